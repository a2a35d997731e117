// A card that plots FLOP/s against FLOPs per byte, a dot for each point in time.
import { decadeTicks } from './axes.js';
import { Card, valueText } from './card.js';
import { el, patch } from './dom.js';
import { COLOURS, Graph } from './graph.js';
import { keyOf, valueOf } from './timeline.js';

/** @typedef {import('./card.js').Scene} Scene */
/** @typedef {{scope: string, x: string, y: string}} Pair the keys of a scope's two series */

/** A logarithmic axis has no place for 0. @param {Point | undefined} point @param {Pair} pair */
function dotOf(point, pair) {
	const x = valueOf(point, pair.x), y = valueOf(point, pair.y);

	return x && y && x > 0 && y > 0 ? [{ x, y }] : [];
}

/** Those that have a dot. @param {Timeline} timeline @returns {Pair[]} */
export const rooflinePairs = ({ series, points }) => [...series.values()]
	.filter(({ metric }) => metric === 'cpu.flops_per_byte')
	.map((each) => ({ scope: each.scope, x: keyOf(each), y: keyOf({ ...each, metric: 'cpu.flops' }) }))
	.filter((pair) => points.some((point) => dotOf(point, pair).length));

export class Roofline extends Card {
	#graph = new Graph(el('div', { class: 'graph', 'aria-hidden': 'true' }));

	/** @param {Pair[]} pairs @param {import('./cursor.js').Cursor} cursor */
	constructor(pairs, cursor) {
		super('FLOP/s against FLOPs per byte', '');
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
			labels: ['FLOP/B', ...this.pairs.map(({ y }) => y)],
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

		patch(this.legend, this.pairs.map(({ scope, x, y }, i) =>
			el('span', {}, el('i', { class: `colour${i % COLOURS.length}` }), `${scope} `,
				...(point ? [valueText(point.cells.get(y), 'FLOP/s'), ' at ', valueText(point.cells.get(x), 'FLOP/B')] : []))));
	}

	destroy() {
		this.#graph.destroy();
	}
}
