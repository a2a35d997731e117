// dygraphs, as every plot here uses it. It only draws: legends and gestures are ours.
import { MARGIN } from './axes.js';

/** @typedef {import('dygraphs').default} Dygraph */

/** These are legible on light and on dark, and style.css has them as .colour0 and so on. */
export const COLOURS = ['#2f7de1', '#ee8422', '#12a58a', '#c558c9', '#e0525c', '#8f9a1c', '#7b6cf0', '#1aa7cf', '#98a1ad'];
export const GRID = 'rgba(128, 138, 152, 0.2)';

/** @type {{Dygraph?: typeof import('dygraphs').default, trustedTypes?: {createPolicy(name: string, rules: object): void}}} */
const { Dygraph: Plotter, trustedTypes } = /** @type {any} */ (window);

export const canPlot = Plotter !== undefined;

// Its own legend sets a style attribute, which the content security policy forbids.
if (canPlot) {
	const inner = /** @type {{PLUGINS: unknown[], Plugins: {Legend: unknown}}} */ (/** @type {unknown} */ (Plotter));

	inner.PLUGINS = inner.PLUGINS.filter((plugin) => plugin !== inner.Plugins.Legend);
}

// dygraphs writes its labels with innerHTML. This makes whatever is written in that way plain text.
trustedTypes?.createPolicy('default', {
	createHTML: (/** @type {string} */ text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;'),
});

export class Graph {
	/** @type {Dygraph | undefined} */
	#dygraph;
	#observer = new ResizeObserver(() => this.#dygraph?.resize());

	/** @param {HTMLElement} element */
	constructor(element) {
		this.element = element;
		this.#observer.observe(element);
	}

	/**
	 * @param {number[][]} rows x, and a y for each line; NaN is a gap
	 * @param {(width: number) => import('./axes.js').Tick[]} xTicks
	 * @param {import('./axes.js').Tick[]} yTicks the first and last are the axis' ends
	 * @param {import('dygraphs').dygraphs.Options & {logX?: boolean}} options
	 */
	draw(rows, xTicks, yTicks, { logX = false, ...options }) {
		/** @type {import('dygraphs').dygraphs.Options} */
		const all = {
			interactionModel: {},
			highlightCircleSize: 0,
			gridLineColor: GRID,
			gridLineWidth: 0.7,
			axisLineColor: GRID,
			axisLabelFontSize: 11,
			axisTickSize: 3,
			xAxisHeight: MARGIN.bottom,
			rightGap: MARGIN.right,
			yRangePad: 5,
			valueRange: [yTicks[0].v, yTicks[yTicks.length - 1].v],
			axes: {
				x: { ticker: (_from, _to, width) => xTicks(width), logscale: logX, drawGrid: logX,
					axisLabelWidth: logX ? 32 : 60 },
				y: { ticker: () => yTicks, axisLabelWidth: MARGIN.left - 6 },
			},
			...options,
		};

		if (this.#dygraph) this.#dygraph.updateOptions({ ...all, file: rows });
		else if (Plotter) this.#dygraph = new Plotter(this.element, rows, all);
	}

	destroy() {
		this.#observer.disconnect();
		this.#dygraph?.destroy();
	}
}
