// The view, which lives in the URL's fragment so that it can be shared: #/PATH?range=1h&by=socket
import { iso, seconds } from './format.js';

const SHORTEST_PERIOD = 2;
const UNITS = { s: 1, m: 60, h: 3600, d: 86400 };
const LONGEST = 3650 * UNITS.d;

/** A URL or a form that says something impossible. */
export class Mistake extends Error {}

/** @param {string} text such as 15m */
export function parseRange(text) {
	const [, number, unit] = /^(\d+)([smhd])$/.exec(text.trim().toLowerCase()) ?? [];
	const range = Number(number) * UNITS[/** @type {keyof UNITS} */ (unit)];

	if (/\dM$/.test(text.trim()))
		throw new Mistake(`the range '${text}' could be minutes or months; write m for minutes, or days as in 30d`);
	if (!(range >= SHORTEST_PERIOD && range <= LONGEST))
		throw new Mistake(`the range '${text}' is not a duration from 2s to 3650d, such as 15m`);
	return range;
}

/** @param {number} range */
export function spellRange(range) {
	const [unit, size] = Object.entries(UNITS).findLast(([, each]) => range % each === 0) ?? ['s', 1];

	return `${range / size}${unit}`;
}

/** @param {URLSearchParams} options @param {string} name */
function takeTime(options, name) {
	const text = options.get(name) ?? '';
	// A plus sign in a query reads as a space.
	const time = /^\d{4}-\d\d-\d\d/.test(text) ? seconds(text.replace(/(?<=:\d\d(\.\d+)?) /, '+')) : NaN;

	if (!(time >= 0)) throw new Mistake(`'${name}' must be a time such as 2026-12-25T10:00:00Z, not '${text}'`);
	options.delete(name);
	return time;
}

/** @returns {View} */
export function readView() {
	const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
	const options = new URLSearchParams(query), range = options.get('range');

	options.delete('range');
	if (!options.has('from') && !options.has('to'))
		return { path, options, seconds: range === null ? undefined : parseRange(range) };
	const period = { from: takeTime(options, 'from'), to: takeTime(options, 'to') };

	if (period.from >= period.to) throw new Mistake('the range must start before it ends');
	return { path, options, period };
}

/** @param {View} view @param {Record<string, string>} [changes] to its options; '' removes one */
export function link(view, changes = {}) {
	const query = new URLSearchParams({
		...(view.period && { from: iso(view.period.from), to: iso(view.period.to) }),
		...(view.seconds && { range: spellRange(view.seconds) }),
		...Object.fromEntries(view.options),
		...changes,
	});
	const text = String(new URLSearchParams([...query].filter(([, value]) => value))).replaceAll('%3A', ':');

	return `#/${view.path}${text && '?'}${text}`;
}

/** @param {Record<string, string>} changes */
export function setOptions(changes) {
	location.hash = link(readView(), changes);
}

/** @param {Period | number} time a period, seconds up to now, or 0 for the page's own */
export function setTime(time) {
	const { path, options } = readView();

	if (typeof time === 'number') {
		location.hash = link({ path, options, seconds: time });
		return;
	}
	const lack = Math.max(0, SHORTEST_PERIOD - (time.to - time.from)) / 2;

	location.hash = link({ path, options, period: { from: Math.max(0, time.from - lack), to: time.to + lack } });
}

/** @param {Period} period @param {number} factor above 1 shows more @param {number} [centre] */
export function zoom(period, factor, centre = (period.from + period.to) / 2) {
	const half = Math.min((period.to - period.from) * factor, LONGEST) / 2;

	setTime({ from: centre - half, to: centre + half });
}
