// A card that plots some series over time.
import { timeTicks, valueTicks } from './axes.js';
import { Card, valueText } from './card.js';
import { TimeArea } from './cursor.js';
import { el, patch } from './dom.js';
import { canPlot, COLOURS, Graph } from './graph.js';
import { measured, timeWithin, valueOf } from './timeline.js';

/** @typedef {import('./card.js').Scene} Scene */

const GREY = COLOURS.length - 1;

export class Plot extends Card {
	#graph = new Graph(el('div', { class: 'graph', 'aria-hidden': 'true' }));

	/** @param {import('./panels.js').Panel} panel @param {import('./cursor.js').Cursor} cursor */
	constructor(panel, cursor) {
		super(panel.title, panel.scope);
		this.panel = panel;
		this.lines = panel.lines.map((line, i) =>
			({ ...line, colour: ['idle', 'other'].includes(line.label) ? GREY : (line.number ?? i) % GREY }));
		this.area = new TimeArea(cursor, panel.title);
		this.figure.append(this.#graph.element, this.area.element);
	}

	/** @param {Scene} scene */
	show(scene) {
		const tables = scene.tables || !canPlot;

		this.heading.title = this.lines.map(({ metric }) => `${metric}: ${scene.catalog.get(metric)?.description ?? ''}`)
			.filter((text, i, all) => all.indexOf(text) === i).join('\n');
		this.choose(tables);
		this.flag(scene, this.lines.map(({ key }) => key));
		if (tables) this.tabulate(scene, this.lines, this.panel.unit);
		else this.#draw(scene);
	}

	/** @param {Scene} scene */
	point(scene) {
		const { time } = this.area.cursor, point = this.readPoint(scene, time);

		this.area.show(scene.period, scene.timeline.points);
		patch(this.legend, this.lines.map(({ key, label, colour }) =>
			el('span', {}, el('i', { class: `colour${colour}` }), `${label} `,
				(scene.live || time !== undefined) && valueText(point?.cells.get(key), this.panel.unit))));
	}

	/** @param {Scene} scene */
	#draw({ timeline: { points }, period }) {
		const { stacked = false, whole, unit } = this.panel;
		const lines = stacked ? this.lines.toReversed() : this.lines; // dygraphs stacks from the top
		const keys = lines.map(({ key }) => key);
		const rows = points.map((point) => {
			const values = keys.map((key) => valueOf(point, key) ?? NaN);

			// A stack that lacks a layer would show the others in the wrong place.
			return [timeWithin(point, period), ...(stacked && values.includes(NaN) ? values.fill(NaN) : values)];
		});
		const ticks = valueTicks(stacked ? [1] : [...measured(points, keys), whole ? 1 : 0], unit);

		this.#graph.draw(rows, (width) => timeTicks(period, width), ticks, {
			labels: ['time', ...keys],
			colors: lines.map(({ colour }) => COLOURS[colour]),
			dateWindow: [period.from, period.to],
			stackedGraph: stacked,
			stackedGraphNaNFill: 'none',
			fillGraph: stacked || lines.length === 1,
			fillAlpha: stacked ? 0.6 : 0.1,
			strokeWidth: stacked ? 1 : 1.5,
			pointSize: 1.5,
		});
	}

	destroy() {
		this.#graph.destroy();
	}
}
