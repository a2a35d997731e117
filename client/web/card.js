// The frame around a plot: its title, its legend, and the table that can stand in for it.
import { el, patch, table } from './dom.js';
import { caveats, clock, marked, quantity } from './format.js';
import { measured, pointAt } from './timeline.js';

/** Why the store may have a series' mean, and not its extremes. */
const NOT_KEPT = ['lost', 'denied'];

/**
 * What the cards of a page show.
 * @typedef {object} Scene
 * @property {Timeline} timeline
 * @property {Period} period
 * @property {Map<string, Metric>} catalog
 * @property {boolean} tables instead of plots
 * @property {boolean} live the timeline's latest values are of this moment
 */

export class Card {
	#flags = el('span', { class: 'flags' });
	moment = el('span', { class: 'moment' });
	figure = el('div', { class: 'figure' });
	legend = el('div', { class: 'legend' });
	table = el('div', { class: 'scroll', tabindex: '0' });

	/** @param {string} title @param {string} scope @param {...HTMLElement} controls */
	constructor(title, scope, ...controls) {
		this.heading = el('h2', {}, title, scope && el('span', { class: 'scope' }, ` ${scope}`));
		this.element = el('section', { class: 'card', 'aria-label': `${title} ${scope}`.trim() },
			el('header', {}, this.heading, this.#flags, this.moment, ...controls), this.figure, this.legend, this.table);
		// A screen reader is told the values only of the plot that has the keyboard.
		this.figure.addEventListener('keydown', () => this.legend.setAttribute('aria-live', 'polite'));
		this.figure.addEventListener('focusout', () => this.legend.removeAttribute('aria-live'));
	}

	/** @param {boolean} tables */
	choose(tables) {
		this.figure.hidden = this.legend.hidden = tables;
		this.table.hidden = !tables;
	}

	/** Says beside the title what any of the values is flagged as. @param {Scene} scene @param {string[]} keys */
	flag({ timeline: { points } }, keys) {
		const flags = new Set(points.flatMap(({ cells }) => keys.flatMap((key) => cells.get(key)?.flags ?? [])));

		patch(this.#flags, [...flags].sort().map((flag) => el('span', { class: `badge ${flag}` }, flag)));
	}

	/**
	 * The point under the cursor, or else the latest of a live view.
	 * @param {Scene} scene @param {number | undefined} time
	 */
	readPoint({ timeline, live }, time) {
		const latest = live ? timeline.latest : undefined;
		const point = time === undefined ? latest : pointAt(timeline.points, time);

		this.moment.textContent = time === undefined ? '' : clock(point?.time ?? time);
		return point;
	}

	/** @param {Scene} scene @param {{key: string, label: string}[]} lines @param {string} unit */
	tabulate({ timeline: { points, latest, extremes }, live }, lines, unit) {
		const rows = lines.map(({ key, label }) => {
			const shown = measured(points, [key]);
			/** The points may be newer than the store. @param {'min' | 'max'} stat */
			const extreme = (stat) => {
				const stored = extremes?.[stat].get(key), values = [...shown, stored?.value ?? []].flat();

				if (stored && NOT_KEPT.includes(stored.reason ?? '')) return valueText(stored, unit);
				return quantity(values.length ? Math[stat](...values) : null, unit);
			};

			return [label, ...(live ? [valueText(latest?.cells.get(key), unit)] : []), extreme('min'), extreme('max')];
		});
		const heads = ['Lowest', 'Highest'].map((head) => (extremes ? head : `${head} point`));

		patch(this.table, [table(['', ...(live ? ['Latest'] : []), ...heads], rows)]);
	}
}

/** A value, or in its place the reason. @param {Cell | undefined} cell @param {string} unit */
export function valueText(cell, unit) {
	const notes = caveats(cell).join(', ');

	return el('b', { title: cell?.detail ?? (notes || undefined) }, (cell?.value === null && notes) || marked(cell, unit));
}
