// A card with a row for each CPU, time from left to right, and a metric's value as colour.
import { MARGIN, timeTicks } from './axes.js';
import { Card, valueText } from './card.js';
import { saveTimeline } from './csv.js';
import { TimeArea } from './cursor.js';
import { button, el, patch } from './dom.js';
import { quantity } from './format.js';
import { measured, valueOf } from './timeline.js';
import { setOptions } from './view.js';

/** @typedef {import('./card.js').Scene} Scene */

const LABEL_HEIGHT = 14;
const N_SHADES = 64;

/** From low to high, between the theme's three colours. @param {CSSStyleDeclaration} style */
function mixShades(style) {
	const stops = ['--low', '--middle', '--high'].map((name) => style.getPropertyValue(name).trim().split(' ').map(Number));

	return Array.from({ length: N_SHADES + 1 }, (_, shade) => {
		const place = (2 * shade) / N_SHADES, low = stops[Math.floor(place)], high = stops[Math.ceil(place)];

		return `rgb(${low.map((part, i) => Math.round(part + (high[i] - part) * (place % 1))).join(' ')})`;
	});
}

export class Heatmap extends Card {
	#canvas = el('canvas', { 'aria-hidden': 'true' });
	#picker = el('select', { 'aria-label': 'Metric of the heat map' });
	/** @type {Scene | undefined} */
	#scene;
	#row = 0;
	#top = 1;

	/** @param {import('./cursor.js').Cursor} cursor */
	constructor(cursor) {
		super('CPUs', '');
		this.area = new TimeArea(cursor, 'Heat map of the CPUs');
		this.element.classList.add('heatmap');
		this.figure.append(this.#canvas, this.area.element);
		this.moment.after(this.#picker, button('CSV', 'Download the values of each CPU',
			() => this.#scene && saveTimeline(`cpus-${this.#picker.value}`, this.#scene.timeline)));
		this.#picker.addEventListener('change', () => setOptions({ heat: this.#picker.value }));
		for (const type of /** @type {const} */ (['pointerdown', 'pointermove']))
			this.area.element.addEventListener(type, ({ clientY }) => {
				const { top, height } = this.area.element.getBoundingClientRect();

				this.#select(Math.floor(((clientY - top) / height) * (this.#scene?.timeline.series.size ?? 0)));
			});
		this.area.element.addEventListener('keydown', (event) => {
			if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return;
			event.preventDefault();
			cursor.time ??= this.#scene?.timeline.points.at(-1)?.time;
			this.#select(this.#row + (event.key === 'ArrowUp' ? -1 : 1) * (event.shiftKey ? 10 : 1));
		});

		const redraw = () => this.#scene && this.#draw(this.#scene);

		new ResizeObserver(redraw).observe(this.#canvas);
		matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
	}

	/** @param {string[]} metrics @param {string} chosen */
	offer(metrics, chosen) {
		patch(this.#picker, [...new Set([...metrics, chosen])].map((metric) => el('option', {}, metric)));
		this.#picker.value = chosen;
	}

	/** @param {Scene} scene */
	show(scene) {
		const all = [...scene.timeline.series];

		this.#scene = scene;
		this.heading.title = scene.catalog.get(this.#picker.value)?.description ?? '';
		this.figure.style.minHeight = `${Math.min(all.length, 512) + MARGIN.bottom}px`;
		this.choose(scene.tables);
		this.flag(scene, all.map(([key]) => key));
		if (scene.tables) this.tabulate(scene, all.map(([key, { scope }]) => ({ key, label: scope })), all[0]?.[1].unit);
		else this.#draw(scene);
	}

	/** @param {Scene} scene */
	point(scene) {
		const { time } = this.area.cursor, point = this.readPoint(scene, time), all = [...scene.timeline.series];
		const [key, { scope, unit }] = all[this.#row] ?? all[0] ?? ['', { scope: '', unit: '' }];

		this.area.show(scene.period, scene.timeline.points);
		patch(this.legend, [
			el('span', {}, '0', el('i', { class: 'ramp' }), quantity(this.#top, unit)),
			el('span', {}, el('i', { class: 'gap' }), 'not measured'),
			el('span', { class: 'reading' },
				...(time === undefined ? [] : [`${scope} `, valueText(point?.cells.get(key), unit)])),
		]);
	}

	/** @param {number} row */
	#select(row) {
		if (!this.#scene) return;
		this.#row = Math.max(0, Math.min(row, this.#scene.timeline.series.size - 1));
		this.point(this.#scene);
	}

	/** It works in the screen's own pixels, so that cells meet without seams. @param {Scene} scene */
	#draw({ timeline: { series, points }, period }) {
		const canvas = this.#canvas, context = canvas.getContext('2d'), scale = devicePixelRatio;
		const keys = [...series.keys()], all = [...series.values()];
		const width = canvas.clientWidth - MARGIN.left - MARGIN.right, height = canvas.clientHeight - MARGIN.bottom;
		/** @param {number} time */
		const x = (time) => Math.round(scale * (MARGIN.left +
			width * Math.min(1, Math.max(0, (time - period.from) / (period.to - period.from)))));
		/** @param {number} row */
		const y = (row) => Math.round((scale * height * row) / keys.length);
		const rowsPerLabel = 2 ** Math.max(0, Math.ceil(Math.log2((LABEL_HEIGHT * keys.length) / height)));

		canvas.width = canvas.clientWidth * scale;
		canvas.height = canvas.clientHeight * scale;
		if (!context || !keys.length || width <= 0) return;

		const style = getComputedStyle(canvas), shades = mixShades(style);

		this.#top = all[0].metric === 'cpu.busy' ? 1 : measured(points, keys).reduce((a, b) => Math.max(a, b), 0) || 1;
		for (const point of points)
			keys.forEach((key, row) => {
				const value = valueOf(point, key);

				if (value === null) return;
				context.fillStyle = shades[Math.round(N_SHADES * Math.min(1, Math.max(0, value / this.#top)))];
				context.fillRect(x(point.start), y(row), x(point.time) - x(point.start), y(row + 1) - y(row));
			});
		context.fillStyle = style.getPropertyValue('--card');
		for (let row = 1; row < keys.length && height / keys.length >= 8; row++) context.fillRect(0, y(row), canvas.width, 1);

		context.font = `${11 * scale}px ${style.fontFamily}`;
		context.fillStyle = style.color;
		context.textBaseline = 'middle';
		context.textAlign = 'right';
		for (let row = 0; row < all.length; row += rowsPerLabel)
			context.fillText(all[row].scope, (MARGIN.left - 6) * scale, Math.max(y(row + 0.5), 6 * scale));
		context.textAlign = 'center';
		for (const { v, label } of timeTicks(period, width)) context.fillText(label, x(v), (height + 11) * scale);
	}
}
