// The page of the whole node, live or for a period in the past.
import { get, Refusal, sleep } from './api.js';
import { Board } from './board.js';
import { saveTimeline } from './csv.js';
import { el } from './dom.js';
import { seconds } from './format.js';
import { canPlot } from './graph.js';
import { Headline } from './headline.js';
import { Health, watchedMetrics } from './health.js';
import { Heatmap } from './heatmap.js';
import { ProcessTable } from './processes.js';
import { fromTotal } from './timeline.js';
import { getStored, nextSnapshot, TimelineLoader } from './timeline_loader.js';
import { Mistake } from './view.js';

const PLOT_POINTS = 450;
const HEAT_POINTS = 180;
const DAY_SECONDS = 86_400;
const FLUSH_SECONDS = 10; // after so long, a time is taken to be in the store

/** @param {Visit} visit */
export const levelOf = ({ view, daemon }) =>
	view.options.get('by') ?? (daemon.status.gpus.length > 1 ? 'gpu' : 'node');

/** By device, since the node's sum would hide one that is full. @param {Visit} visit */
function healthQuery({ daemon }) {
	const metrics = watchedMetrics(daemon.catalog).join();

	return metrics ? { metrics, by: 'device' } : undefined;
}

/** @param {Visit} visit @param {Period} period */
async function storedChecks(visit, period) {
	const query = healthQuery(visit);

	try {
		return query && visit.daemon.status.store ? fromTotal(await getStored(visit, { ...query, total: 'yes' }, period)) : [];
	} catch (error) {
		// The store may not have those metrics yet.
		if (error instanceof Refusal && error.status === 400) return [];
		throw error;
	}
}

/** @implements {Page} */
export class NodePage {
	title = 'Node';
	seconds = 300;
	#host = '';
	#health = new Health();
	#headline = new Headline();
	#board = new Board();
	#heatmap = new Heatmap(this.#board.cursor);
	#processes = new ProcessTable();
	element = el('div', {}, this.#health.element, this.#headline.element, this.#board.element, this.#processes.element);

	/** @param {Visit} visit */
	async follow(visit) {
		const { view, daemon } = visit, by = levelOf(visit), metric = view.options.get('heat') ?? 'cpu.busy';

		if (!['node', 'socket', 'numa', 'gpu', 'device'].includes(by))
			throw new Mistake(`'by' must be node, socket, numa, gpu or device, not '${by}'`);
		const perCpu = [...daemon.catalog.values()].filter(({ level }) => level === 'cpu' || level === 'core');
		const plots = new TimelineLoader(visit, { by }, PLOT_POINTS);
		const heat = new TimelineLoader(visit, { metrics: metric, by: 'cpu' }, HEAT_POINTS);

		this.#host = daemon.status.host;
		this.#heatmap.offer(perCpu.map((each) => each.metric), metric);
		this.#processes.follow(visit);

		const start = view.period?.from ?? daemon.now();

		this.#health.remember(await storedChecks(visit, { from: Math.max(start - DAY_SECONDS, 0), to: Math.max(start, 1) }));
		await (view.period ? this.#recall(visit, view.period, plots, heat) : this.#watch(visit, plots, heat));
	}

	/** @param {Visit} visit @param {TimelineLoader} plots @param {TimelineLoader} heat */
	async #watch(visit, plots, heat) {
		const { interval } = visit.daemon.status, watched = healthQuery(visit);
		/** @type {Snapshot | undefined} */
		let snapshot;

		for (;;) {
			const began = performance.now(), before = snapshot;

			snapshot = await nextSnapshot(visit, {}, before);

			// The legends are of the same time as the figures. The heat map has none, but its table has.
			const parts = plots.query.by === 'node' ? snapshot : await nextSnapshot(visit, plots.query, before);
			const cpus = visit.view.options.has('tables') ? await nextSnapshot(visit, heat.query, before) : undefined;
			const to = seconds(snapshot.time), period = { from: to - (visit.view.seconds ?? this.seconds), to };
			const checks = watched ? (await get('snapshot', { ...watched, window: '1m' }, visit.signal)).values : [];

			await this.#show(visit, period, snapshot.values, checks,
				[plots, await plots.advance(period, parts)], [heat, await heat.advance(period, cpus)]);
			visit.shown(period, Math.max(interval, 1));
			// Otherwise the next snapshot does the waiting.
			if (interval < 1) await sleep(1 - (performance.now() - began) / 1000, visit.signal);
		}
	}

	/** @param {Visit} visit @param {Period} period @param {TimelineLoader} plots @param {TimelineLoader} heat */
	async #recall(visit, period, plots, heat) {
		for (;;) {
			const complete = period.to < visit.daemon.now() - FLUSH_SECONDS;
			const means = fromTotal(await getStored(visit, { total: 'yes' }, period));
			const checks = await storedChecks(visit, period);

			await this.#show(visit, period, means, checks, [plots, await plots.load(period)], [heat, await heat.load(period)]);
			visit.shown(period);
			if (complete) return;
			await sleep(FLUSH_SECONDS / 2, visit.signal);
		}
	}

	/**
	 * @param {Visit} visit @param {Period} period @param {Reading[]} figures @param {Reading[]} checks
	 * @param {[TimelineLoader, Timeline]} ofPlots @param {[TimelineLoader, Timeline]} ofHeat
	 */
	async #show({ view, daemon: { catalog } }, period, figures, checks, [plotLoader, plots], [heatLoader, heat]) {
		const scene = { period, catalog, tables: view.options.has('tables'), live: !view.period };

		if (scene.tables || !canPlot) plots.extremes = await plotLoader.extremes(period);
		if (scene.tables) heat.extremes = await heatLoader.extremes(period);
		this.#health.show(checks, catalog, view.period ? 'over this time' : 'in the last minute');
		this.#headline.show(figures, figures.length ? plots.absent : [], view.period && ', mean', catalog);
		this.#board.show({ ...scene, timeline: plots }, [this.#heatmap, { ...scene, timeline: heat }]);
	}

	expire() {
		this.#health.expire();
		this.#headline.expire();
		this.#board.expire();
		this.#processes.expire();
	}

	save() {
		saveTimeline(this.#host, this.#board.timeline);
	}
}
