// Round ticks, and the margins that every plot has so that their time axes line up.
import { localTime, tickLabel } from './format.js';

/** @typedef {{v: number, label: string}} Tick */

export const MARGIN = { left: 50, right: 6, bottom: 20 }; // as .area in style.css

const DAY = 86400;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
	...[1, 2, 7, 14, 30, 90, 365, 1460].map((days) => days * DAY)];

/** At round times of the browser's zone, and clear of the edges. @param {Period} period @param {number} width */
export function timeTicks({ from, to }, width) {
	const perPixel = (to - from) / Math.max(width, 1);
	const step = TIME_STEPS.find((each) => each >= 62 * perPixel) ?? Infinity;
	/** @param {number} time */
	const offset = (time) => new Date(time * 1000).getTimezoneOffset() * 60;
	/** @type {Tick[]} */
	const ticks = [];

	for (let local = Math.ceil((from - offset(from)) / step) * step; local + offset(from) <= to; local += step) {
		const v = local + offset(local + offset(from)), text = localTime(v);
		const dated = step >= 90 * DAY ? text.slice(0, 7) : text.slice(5, 10);

		if (v >= from && v <= to - 25 * perPixel)
			ticks.push({ v, label: step >= 60 && local % DAY === 0 ? dated : text.slice(11, step < 60 ? 19 : 16) });
	}
	return ticks;
}

/** From 0 or below, to past the highest value. @param {number[]} values @param {string} unit @returns {Tick[]} */
export function valueTicks(values, unit) {
	const low = values.reduce((a, b) => Math.min(a, b), 0), high = values.reduce((a, b) => Math.max(a, b), 0);
	const rough = (high - low || 1) / 4;
	const base = unit === 'B' ? 2 ** Math.floor(Math.log2(rough)) : 10 ** Math.floor(Math.log10(rough));
	const step = base * ([1, 2, 2.5, 5].find((factor) => factor * base >= rough) ?? 10);
	const first = Math.floor(low / step), last = Math.max(Math.ceil(high / step), first + 1);

	return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step)
		.map((v) => ({ v, label: tickLabel(v, unit) }));
}

/** Powers of ten around these values, which are above 0. @param {number[]} values @returns {Tick[]} */
export function decadeTicks(values) {
	const first = Math.floor(Math.log10(Math.min(...values))), last = Math.floor(Math.log10(Math.max(...values))) + 1;

	return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i))
		.map((v, i) => ({ v, label: (last - first - i) % Math.ceil((last - first) / 6) ? '' : tickLabel(v, '') }));
}
