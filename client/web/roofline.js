// A card that plots FLOP/s against FLOPs per byte, a dot for each point in time.
import { decadeTicks } from './axes.js';
import { Card, valueText } from './card.js';
import { el, patch } from './dom.js';
import { COLOURS, Graph } from './graph.js';
import { keyOf, valueOf } from './timeline.js';

/** @typedef {import('./card.js').Scene} Scene */
/**
 * The keys of a scope's two series. A GPU has no series of FLOPs per byte, so its x is of bytes per second.
 * @typedef {{label: string, x: string, y: string, ofGpu?: boolean}} Pair
 */

const GPU_PRECISIONS = new Map([['gpu.flops_dp', 'FP64'], ['gpu.flops_sp', 'FP32']]);

/** @param {Point | undefined} point @param {Pair} pair */
function intensityOf(point, pair) {
	const x = valueOf(point, pair.x), y = valueOf(point, pair.y);

	if (!pair.ofGpu) return x;
	return x && y !== null ? y / x : null;
}

/** A logarithmic axis has no place for 0. @param {Point | undefined} point @param {Pair} pair */
function dotOf(point, pair) {
	const x = intensityOf(point, pair), y = valueOf(point, pair.y);

	return x && y && x > 0 && y > 0 ? [{ x, y }] : [];
}

/** Those that have a dot, for a card of the CPUs and one of the GPUs. @param {Timeline} timeline @returns {Pair[][]} */
export function rooflinePairs({ series, points }) {
	const all = [...series.values()];
	const ofCpus = all.filter(({ metric }) => metric === 'cpu.flops_per_byte')
		.map((each) => ({ label: each.scope, x: keyOf(each), y: keyOf({ ...each, metric: 'cpu.flops' }) }));
	const ofGpus = all.filter(({ metric }) => GPU_PRECISIONS.has(metric))
		.map((each) => ({ label: `${each.scope} ${GPU_PRECISIONS.get(each.metric)}`, ofGpu: true,
			x: keyOf({ ...each, metric: 'gpu.memory_bandwidth' }), y: keyOf(each) }));

	return [ofCpus, ofGpus].map((pairs) => pairs.filter((pair) => points.some((point) => dotOf(point, pair).length)))
		.filter((pairs) => pairs.length);
}

export class Roofline extends Card {
	#graph = new Graph(el('div', { class: 'graph', 'aria-hidden': 'true' }));

	/** @param {Pair[]} pairs @param {import('./cursor.js').Cursor} cursor */
	constructor(pairs, cursor) {
		super(pairs[0].ofGpu ? 'GPU FLOP/s against FLOPs per byte, if all are FMAs' : 'FLOP/s against FLOPs per byte', '');
		this.heading.title = 'Dots that rise to the right are limited by memory; those on a level, by the cores.';
		this.pairs = pairs;
		this.cursor = cursor;
		this.figure.append(this.#graph.element);
	}

	/** @param {Scene} scene */
	show(scene) {
		const { points } = scene.timeline;
		const dots = this.pairs.flatMap((pair, line) =>
			points.flatMap((point) => dotOf(point, pair)).map((dot) => ({ ...dot, line }))).sort((a, b) => a.x - b.x);
		const rows = dots.map(({ x, y, line }) => [x, ...this.pairs.map((_, i) => (i === line ? y : NaN))]);
		const xTicks = decadeTicks(dots.map(({ x }) => x)), first = xTicks[0].v, last = xTicks[xTicks.length - 1].v;

		this.choose(false);
		this.flag(scene, this.pairs.flatMap(({ x, y }) => [x, y]));
		this.#graph.draw(rows, () => xTicks, decadeTicks(dots.map(({ y }) => y)), {
			labels: [this.pairs[0].ofGpu ? 'GPU FLOP/B' : 'FLOP/B', ...this.pairs.map(({ y }) => y)],
			colors: this.pairs.map((_, i) => COLOURS[i % COLOURS.length]),
			dateWindow: [first, last * (last / first) ** 0.05], // with room for the last label
			logX: true,
			logscale: true,
			strokeWidth: 0,
			drawPoints: true,
			drawPointCallback: (_graph, _name, context, x, y, colour) => {
				context.fillStyle = `${colour}70`;
				context.beginPath();
				context.arc(x, y, 2.75, 0, 2 * Math.PI);
				context.fill();
			},
		});
	}

	/** @param {Scene} scene */
	point(scene) {
		const point = this.readPoint(scene, this.cursor.time);

		patch(this.legend, this.pairs.map((pair, i) => {
			const x = point?.cells.get(pair.x);

			return el('span', {}, el('i', { class: `colour${i % COLOURS.length}` }), `${pair.label} `,
				...(point ? [valueText(point.cells.get(pair.y), 'FLOP/s'), ' at ',
					valueText(x && { ...x, value: intensityOf(point, pair) }, 'FLOP/B')] : []));
		}));
	}

	destroy() {
		this.#graph.destroy();
	}
}
