// The values of one query over a period: the stored ones, and in a live view those since.
import { get, Refusal } from './api.js';
import { iso } from './format.js';
import { chooseStep, fromSnapshot, fromStored, fromTotal, indexSeries, join, keyOf, touches } from './timeline.js';

const LONGEST_LIVE_STEP = 20; // the daemon keeps a minute of snapshots
const RELOAD_SECONDS = 2;
const EXTREMES_SECONDS = 10; // about a flush

/** The daemon has restarted, so its sequence numbers and its catalog are new. */
export class Restart extends Error {}

/**
 * All since the one before, or else the latest interval. It holds a connection only while it waits,
 * unlike a stream, of which a browser allows six for all of its tabs.
 * @param {Visit} visit @param {Query} query @param {Snapshot} [before] @returns {Promise<Snapshot>}
 */
export async function nextSnapshot({ daemon, signal }, query, before) {
	const snapshot = await get('snapshot', { ...query, ...(before ? { since: before.seq } : { after: 0 }) }, signal);

	if (snapshot.instance !== daemon.status.instance) throw new Restart();
	return snapshot;
}

/** @param {Visit} visit @param {Query} query @param {Period} period @returns {Promise<Stored>} */
export const getStored = ({ signal }, query, { from, to }) =>
	get('history', { ...query, from: iso(from), to: iso(to) }, signal);

export class TimelineLoader {
	/** @type {Timeline} */
	#stored = { series: new Map(), points: [] };
	/** @type {Point[]} */
	#recent = [];
	/** @type {Snapshot | undefined} */
	#snapshot;
	#loadedAt = -Infinity;
	/** @type {Timeline['extremes']} */
	#extremes;
	#extremesAt = -Infinity;

	/** @param {Visit} visit @param {Query} query @param {number} points at most */
	constructor(visit, query, points) {
		this.visit = visit;
		this.query = query;
		this.points = points;
	}

	/** The stored values alone. @param {Period} period */
	async load(period) {
		const step = this.#step(period);

		return fromStored(await getStored(this.visit, { ...this.query, step: step ? `${step}s` : undefined }, period));
	}

	/**
	 * Call it again and again, with a period that ends now.
	 * @param {Period} period @param {Snapshot} [present] of its query, since a long step's last point is old
	 * @returns {Promise<Timeline>}
	 */
	async advance(period, present) {
		const step = this.#step(period), { store } = this.visit.daemon.status;
		const live = step <= LONGEST_LIVE_STEP || !store;

		if (live) await this.#extend(period, Math.min(step, LONGEST_LIVE_STEP));

		const latest = present ?? this.#snapshot;
		// History is costly: the longer a step is, or the wait for a flush has been, the less often it is asked for.
		const pause = live ? Math.max(RELOAD_SECONDS, (period.to - (this.#recent.at(0)?.time ?? period.to)) / 4)
			: Math.max(LONGEST_LIVE_STEP, step / 4);

		if (store && period.to - this.#loadedAt >= pause && !this.#meets()) {
			this.#stored = await this.load(period);
			this.#loadedAt = period.to;
			if (live && step) this.#stored.points.pop(); // that step has not ended
		}
		return {
			series: new Map([...this.#stored.series, ...indexSeries(latest?.values ?? [])]),
			latest: present && fromSnapshot(present),
			absent: present?.values.filter(({ value }) => value === null),
			points: join(this.#stored.points, this.#recent).filter(({ time }) => time > period.from),
		};
	}

	/** For the tables. In a live view they are fetched anew once in a step. @param {Period} period */
	async extremes(period) {
		const due = this.visit.view.period || period.to - this.#extremesAt >= Math.max(EXTREMES_SECONDS, this.#step(period));
		/** @param {string} stat */
		const ask = async (stat) => new Map(fromTotal(await getStored(this.visit, { ...this.query, total: 'yes', stat }, period))
			.map((reading) => [keyOf(reading), reading]));

		if (!this.visit.daemon.status.store || !due) return this.#extremes;
		this.#extremesAt = period.to;
		try {
			this.#extremes = { min: await ask('min'), max: await ask('max') };
		} catch (error) {
			// A query that runs out of time should not take the means with it.
			if (!(error instanceof Refusal && error.status === 504)) throw error;
			this.#extremes = undefined;
		}
		return this.#extremes;
	}

	/** @param {Period} period */
	#step({ from, to }) {
		return chooseStep(to - from, this.visit.daemon.status.interval, this.points);
	}

	/** The store is a flush behind, so at first a few seconds lie between it and the snapshots. */
	#meets() {
		const last = this.#stored.points.at(-1), first = this.#recent.at(0);

		return Boolean(last && first && touches(last, first));
	}

	/** @param {Period} period @param {number} step */
	async #extend(period, step) {
		const last = this.#recent.at(-1), age = period.to - (last?.time ?? -Infinity);

		// One that is not older than the period's end would have to wait for the next interval.
		if (age > -RELOAD_SECONDS - this.visit.daemon.status.interval && age <= Math.max(step - 0.5, 0)) return;
		this.#snapshot = await nextSnapshot(this.visit, this.query, this.#snapshot);

		const point = fromSnapshot(this.#snapshot);

		if (last && point.time <= last.time) throw new Restart(); // the node's clock has stepped back
		this.#recent.push(point);
		if (this.#recent[0].time <= period.from) this.#stored.points = this.#recent.splice(0, 1);
	}
}
