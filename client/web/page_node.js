// The page of the whole node, live or for a period in the past.
import { sleep } from './api.js';
import { Board } from './board.js';
import { saveTimeline } from './csv.js';
import { el } from './dom.js';
import { seconds } from './format.js';
import { Headline } from './headline.js';
import { Heatmap } from './heatmap.js';
import { getStored, nextSnapshot, TimelineLoader } from './timeline_loader.js';
import { Mistake } from './view.js';

const PLOT_POINTS = 450;
const HEAT_POINTS = 180;
const FLUSH_SECONDS = 10; // after so long, a time is taken to be in the store

/** @param {Visit} visit */
export const levelOf = ({ view, daemon }) =>
	view.options.get('by') ?? (daemon.status.gpus.length > 1 ? 'gpu' : 'node');

/** @implements {Page} */
export class NodePage {
	title = 'Node';
	seconds = 300;
	#host = '';
	#headline = new Headline();
	#board = new Board();
	#heatmap = new Heatmap(this.#board.cursor);
	element = el('div', {}, this.#headline.element, this.#board.element);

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
		await (view.period ? this.#recall(visit, view.period, plots, heat) : this.#watch(visit, plots, heat));
	}

	/** @param {Visit} visit @param {TimelineLoader} plots @param {TimelineLoader} heat */
	async #watch(visit, plots, heat) {
		const { interval } = visit.daemon.status;
		/** @type {Snapshot | undefined} */
		let snapshot;

		for (;;) {
			const began = performance.now(), before = snapshot;

			snapshot = await nextSnapshot(visit, {}, before);

			// The legends are of the same time as the figures. The heat map has none, but its table has.
			const parts = plots.query.by === 'node' ? snapshot : await nextSnapshot(visit, plots.query, before);
			const cpus = visit.view.options.has('tables') ? await nextSnapshot(visit, heat.query, before) : undefined;
			const to = seconds(snapshot.time), period = { from: to - (visit.view.seconds ?? this.seconds), to };

			this.#show(visit, period, snapshot.values, await plots.advance(period, parts), await heat.advance(period, cpus));
			visit.shown(period, Math.max(interval, 1));
			// Otherwise the next snapshot does the waiting.
			if (interval < 1) await sleep(1 - (performance.now() - began) / 1000, visit.signal);
		}
	}

	/** @param {Visit} visit @param {Period} period @param {TimelineLoader} plots @param {TimelineLoader} heat */
	async #recall(visit, period, plots, heat) {
		for (;;) {
			const complete = period.to < visit.daemon.now() - FLUSH_SECONDS;
			const { series, seconds: [recorded] } = await getStored(visit, { total: 'yes' }, period);
			const means = series.map((each) => ({ ...each, value: each.values[0], coverage: each.coverage[0] }));

			this.#show(visit, period, recorded ? means : [], await plots.load(period), await heat.load(period));
			visit.shown(period);
			if (complete) return;
			await sleep(FLUSH_SECONDS / 2, visit.signal);
		}
	}

	/** @param {Visit} visit @param {Period} period @param {Reading[]} figures @param {Timeline} plots @param {Timeline} heat */
	#show({ view, daemon: { catalog } }, period, figures, plots, heat) {
		const scene = { period, catalog, tables: view.options.has('tables'), live: !view.period };

		this.#headline.show(figures, figures.length ? plots.absent : [], view.period && ', mean');
		this.#board.show({ ...scene, timeline: plots }, [this.#heatmap, { ...scene, timeline: heat }]);
	}

	expire() {
		this.#headline.expire();
		this.#board.expire();
	}

	save() {
		saveTimeline(this.#host, this.#board.timeline);
	}
}
