// Saves what a view shows as CSV, spelled as the API spells it.
import { iso } from './format.js';
import { valueOf } from './timeline.js';

/** @typedef {string | number | null | undefined} Field */

/** A spreadsheet would run text that starts like a formula. @param {Field} field */
function spell(field) {
	if (typeof field !== 'string') return String(field ?? '');
	const text = field.replace(/^[=+\-@\t\r]/, "'$&");

	return /[,"\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {string} name @param {Field[][]} rows */
export function saveRows(name, rows) {
	const text = rows.map((row) => `${row.map(spell).join(',')}\r\n`).join('');
	const link = document.createElement('a');

	link.href = URL.createObjectURL(new Blob([text], { type: 'text/csv' }));
	link.download = `hwtally-${name.replace(/[^\w.-]+/g, '_')}.csv`;
	link.click();
	URL.revokeObjectURL(link.href);
}

/** @param {string} name @param {Timeline} timeline */
export function saveTimeline(name, { series, points }) {
	const keys = [...series.keys()];

	saveRows(name, [
		['time', 'seconds', ...[...series].map(([key, { unit }]) => `${key} [${unit}]`)],
		...points.map((point) => [iso(point.time), point.seconds, ...keys.map((key) => valueOf(point, key))]),
	]);
}
