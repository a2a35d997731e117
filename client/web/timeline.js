// Turns stored series and live snapshots into points on one time axis.
import { seconds } from './format.js';

const STEPS = [1, 2, 5, 10, 20, 60, 120, 300, 600, 1200, 3600, 7200, 21600, 43200, 86400, 604800, 2592000];
const SLACK = 0.05; // seconds by which the ends of two points that touch may differ

/** @param {Series} series */
export const keyOf = ({ metric, scope }) => `${metric}<${scope}>`;

/** @param {Series[]} all */
export const indexSeries = (all) =>
	new Map(all.map(({ metric, scope, unit }) => [keyOf({ metric, scope, unit }), { metric, scope, unit }]));

/**
 * The finest round step that gives at most so many points, or 0 if the samples themselves do.
 * @param {number} duration @param {number} interval @param {number} points
 */
export function chooseStep(duration, interval, points) {
	if (duration / interval <= points) return 0;
	return STEPS.find((step) => duration / step <= points) ?? STEPS[STEPS.length - 1];
}

/** @param {Stored} stored @returns {Timeline} */
export function fromStored({ step, times, seconds: lengths, series }) {
	const keys = series.map(keyOf);
	/** @type {Point[]} */
	const points = [];

	times.forEach((text, i) => {
		// No gap: a record that is longer than the step ends in a later one, and holds this time.
		if (!lengths[i] && series.some(({ reasons }) => reasons[i] === 'waiting')) return;
		const time = seconds(text);
		const cells = new Map(series.map(({ values, coverage, reasons, flags }, s) =>
			[keys[s], { value: values[i], coverage: coverage[i], reason: reasons[i], flags }]));

		points.push({ start: points.at(-1)?.time ?? time - (step ?? lengths[i]), time, seconds: lengths[i], cells });
	});

	const absent = series.filter(({ reason }) => reason).map((each) => ({ ...each, value: null, coverage: 0 }));

	return { series: indexSeries(series), points, absent };
}

/** The one point of a total, unless nothing was recorded. @param {Stored} stored @returns {Reading[]} */
export const fromTotal = ({ series, seconds: [recorded] }) =>
	(recorded ? series.map((each) => ({ ...each, value: each.values[0], coverage: each.coverage[0] })) : []);

/** @param {Snapshot} snapshot @returns {Point} */
export function fromSnapshot({ time, seconds: length, values }) {
	const cells = new Map(values.map((reading) => [keyOf(reading), reading]));

	return { start: seconds(time) - length, time: seconds(time), seconds: length, cells };
}

/** @param {Point} point @param {Point} next */
export const touches = (point, next) => next.start <= point.time + SLACK;

/**
 * Appends the later points that end after the earlier ones, with an empty point for each gap.
 * @param {Point[]} earlier @param {Point[]} later
 */
export function join(earlier, later) {
	const points = [...earlier];

	for (const point of later) {
		const last = points.at(-1);

		if (last && point.time <= last.time + SLACK) continue;
		if (last && !touches(last, point))
			points.push({ start: last.time, time: point.start, seconds: 0, cells: new Map() });
		points.push(point);
	}
	return points;
}

/** Where it is drawn: at its end, but a last step may end after the period. @param {Point} point @param {Period} period */
export const timeWithin = ({ start, time }, { to }) => (start < to && to < time ? to : time);

/** @param {Point[]} points @param {number} time */
export const pointAt = (points, time) => points.find((point) => point.start < time && time <= point.time);

/** @param {Point | undefined} point @param {string} key */
export const valueOf = (point, key) => point?.cells.get(key)?.value ?? null;

/** The values that were measured. @param {Point[]} points @param {string[]} keys */
export const measured = (points, keys) => points.flatMap((point) => keys.flatMap((key) => valueOf(point, key) ?? []));
