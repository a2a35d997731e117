// The grid of cards. It keeps a card for as long as its series are there, and with it the focus.
import { Cursor } from './cursor.js';
import { arrange, el } from './dom.js';
import { canPlot } from './graph.js';
import { choosePanels } from './panels.js';
import { Plot } from './plot.js';
import { Roofline, rooflinePairs } from './roofline.js';

/** @typedef {import('./card.js').Scene} Scene */
/** @typedef {import('./heatmap.js').Heatmap} Heatmap */

export class Board {
	element = el('div', { class: 'board' });
	cursor = new Cursor();
	/** @type {Timeline} */
	timeline = { series: new Map(), points: [] };
	#empty = el('p', { class: 'empty' }, 'Nothing was recorded in this time.');
	/** @type {Map<string, Plot | Roofline>} */
	#cards = new Map();
	/** @type {[Plot | Roofline | Heatmap, Scene][]} */
	#shown = [];

	constructor() {
		this.cursor.addEventListener('move', () => this.#shown.forEach(([card, scene]) => card.point(scene)));
	}

	/** @param {Scene} scene @param {[Heatmap, Scene]} [first] a card with values of its own */
	show(scene, first) {
		const before = this.#cards, panels = choosePanels(scene.timeline, scene.catalog);
		const pairs = canPlot && !scene.tables ? rooflinePairs(scene.timeline) : [];
		/** @param {object} what @param {() => Plot | Roofline} make */
		const keep = (what, make) => {
			const key = JSON.stringify(what);

			this.#cards.set(key, before.get(key) ?? make());
			before.delete(key);
		};

		this.#cards = new Map();
		for (const each of pairs) keep(each, () => new Roofline(each, this.cursor));
		for (const panel of panels) keep(panel, () => new Plot(panel, this.cursor));
		for (const card of before.values()) card.destroy();

		this.timeline = scene.timeline;
		this.#shown = [...this.#cards.values()].map((card) => [card, scene]);
		if (first && panels.length) this.#shown.unshift(first);
		arrange(this.element, panels.length ? this.#shown.map(([card]) => card.element) : [this.#empty]);
		this.#draw();
	}

	/** The plots stay, as history. */
	expire() {
		if (!this.#shown.some(([, scene]) => scene.live)) return;
		for (const [, scene] of this.#shown) scene.live = false;
		this.#draw();
	}

	#draw() {
		for (const [card, scene] of this.#shown) {
			card.show(scene);
			card.point(scene);
		}
	}
}
