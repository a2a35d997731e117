// Numbers and times for people.

export const MISSING = '–';

const MARKS = new Map([['shared', '*'], ['estimated', '≈'], ['partial', '†'], ['implausible', '!']]);

/** What is shown for each unit that takes a prefix. */
const PREFIXED = new Map([['', ''], ['1/s', '/s'], ...['Hz', 'B', 'B/s', 'FLOP/s', 'FLOP', 'W', 'J'].map(
	(unit) => /** @type {const} */ ([unit, unit]))]);

/** @param {string} time RFC 3339 @returns {number} Unix seconds */
export const seconds = (time) => Date.parse(time) / 1000;

/** @param {number} time */
export const iso = (time) => new Date(Math.round(time * 1000)).toISOString();

/** @param {number} number */
const two = (number) => String(Math.floor(number)).padStart(2, '0');

/** @param {number} time @returns {string} such as 2026-12-25 10:00:00, in the browser's zone */
export function localTime(time) {
	const date = new Date(time * 1000);

	return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ` +
		`${two(date.getHours())}:${two(date.getMinutes())}:${two(date.getSeconds())}`;
}

/** Without the date if that is today's. @param {number} time */
export function clock(time) {
	const text = localTime(time);

	return text.startsWith(localTime(Date.now() / 1000).slice(0, 10)) ? text.slice(11) : text;
}

/** @param {number} value */
function threeDigits(value) {
	const rounded = Number(value.toPrecision(3)), size = Math.abs(rounded);

	if (size >= 1e6 || (size < 1e-4 && size > 0)) return value.toExponential(2);
	return size >= 1000 || Number.isInteger(value) ? String(rounded) : rounded.toPrecision(3);
}

/** @param {number} value @returns {[string, string]} */
function duration(value) {
	if (value > 0 && value < 0.9995) return [threeDigits(value * 1000), 'ms'];
	if (value < 99.95) return [threeDigits(value), 's'];
	const whole = Math.round(value);

	if (whole < 3600) return [`${Math.floor(whole / 60)}m ${two(whole % 60)}s`, ''];
	if (whole < 48 * 3600) return [`${Math.floor(whole / 3600)}h ${two((whole / 60) % 60)}m`, ''];
	return [`${Math.floor(whole / 86400)}d ${two((whole / 3600) % 24)}h`, ''];
}

/** @param {number} value @param {string} unit @returns {[number: string, unit: string, prefix?: string]} */
export function split(value, unit) {
	if (unit === 'share') return [threeDigits(value * 100), '%', '%'];
	if (unit === 's') return duration(value);
	if (!PREFIXED.has(unit)) return [threeDigits(value), unit === 'ratio' ? '' : unit];

	const prefixes = unit === 'B' ? ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi'] : ['', 'k', 'M', 'G', 'T', 'P', 'E'];
	let power = 0;

	for (; Math.abs(value) >= 999.5 && power + 1 < prefixes.length; power++) value /= unit === 'B' ? 1024 : 1000;
	return [threeDigits(value), prefixes[power] + PREFIXED.get(unit), prefixes[power]];
}

/** @param {number | null | undefined} value @param {string} unit */
export const quantity = (value, unit) =>
	(value === null || value === undefined ? MISSING : split(value, unit).slice(0, 2).join(' ').trim());

/** Short, for an axis. @param {number} value @param {string} unit */
export function tickLabel(value, unit) {
	const [number, , prefix = ''] = split(value, unit === 'share' || unit === 'B' ? unit : '');

	return `${Number(number)} ${prefix}`.trim();
}

/** The unit of what a rate adds up to. @param {string} unit */
export const countUnit = (unit) => ({ W: 'J', CPUs: 's' })[unit] ?? unit.replace(/^(1\/s|Hz)$|\/s$/, '');

/** @param {Cell} cell */
const hasGap = ({ coverage }) => (coverage ?? 1) < 0.995;

/** What qualifies a value, or explains its absence. @param {Cell | undefined} cell */
export function caveats(cell) {
	if (!cell) return [];
	if (cell.value === null) return cell.reason ? [cell.reason.replace('_', ' ')] : [];
	return [...(cell.flags ?? []), ...(hasGap(cell) ? [`${Math.round((cell.coverage ?? 1) * 100)} % counted`] : [])];
}

/** With a mark for each caveat; the footer explains them. @param {Cell | undefined} cell @param {string} unit */
export function marked(cell, unit) {
	if (typeof cell?.value !== 'number') return MISSING;
	const flags = cell.flags ?? [];
	const marks = [...MARKS].filter(([flag]) => flags.includes(flag)).map(([, mark]) => mark);

	return [quantity(cell.value, unit), ...(hasGap(cell) ? ['~'] : []), ...marks].join(' ');
}

/** @param {string} text one of the daemon's sentences */
export const sentence = (text) =>
	text.replace(/^(?!hwtally)[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, '.');

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;
