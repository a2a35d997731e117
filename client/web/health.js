// One line that says whether the node is well, by the limits in the daemon's catalog.
import { el, patch } from './dom.js';
import { count, quantity } from './format.js';
import { keyOf } from './timeline.js';

const MOST_TROUBLES = 4;

/** The metrics that have a limit, and those that the limits are shares of. @param {Map<string, Metric>} catalog */
export const watchedMetrics = (catalog) => [...catalog.values()]
	.flatMap(({ metric, warning, level }) => (warning && level ? [metric, warning.share_of ?? []].flat() : []));

export class Health {
	element = el('p', { class: 'health', hidden: '' });
	/** The series that have been above 0. A port that has no cable has not gone down. @type {Set<string>} */
	#inUse = new Set();

	/** @param {Reading[]} readings of an earlier time */
	remember(readings) {
		for (const reading of readings) if (reading.value) this.#inUse.add(keyOf(reading));
	}

	/** @param {Reading[]} readings by device @param {Map<string, Metric>} catalog @param {string} when they are of */
	show(readings, catalog, when) {
		this.remember(readings);

		const judged = this.#judge(readings, catalog), troubles = judged.flatMap(({ trouble }) => trouble || []);
		const checked = [...new Set(judged.map(({ metric }) => metric))], more = troubles.length - MOST_TROUBLES;
		const named = [...troubles.slice(0, MOST_TROUBLES), ...(more > 0 ? [`and ${more} more`] : [])];

		this.element.hidden = !checked.length;
		this.element.classList.toggle('bad', troubles.length > 0);
		this.element.title = troubles.join('\n') || checked.join(', ');
		patch(this.element, [
			el('b', {}, `${troubles.length ? count(troubles.length, 'warning') : 'No warnings'} ${when}. `),
			el('span', {}, named.join('; ') || `${count(checked.length, 'metric')} checked for faults, pressure and space.`),
		]);
	}

	/**
	 * Each reading that has a limit and a value, with a sentence if it is past that limit.
	 * @param {Reading[]} readings @param {Map<string, Metric>} catalog
	 */
	#judge(readings, catalog) {
		const values = new Map(readings.map((reading) => [keyOf(reading), reading.value]));

		return readings.flatMap((reading) => {
			const { metric, scope, unit, value } = reading, warning = catalog.get(metric)?.warning;
			const whole = warning?.share_of ? values.get(keyOf({ ...reading, metric: warning.share_of })) : 1;

			if (!warning || value === null || !whole) return [];
			const judged = value / whole, shown = quantity(judged, warning.share_of ? 'share' : unit);
			const past = judged > (warning.above ?? Infinity) ||
				(judged < (warning.below ?? -Infinity) && this.#inUse.has(keyOf(reading)));

			return { metric, trouble: past && `${scope === 'node' ? '' : `${scope}: `}${warning.text} (${metric} ${shown})` };
		});
	}

	expire() {
		this.element.hidden = true;
	}
}
