// Pointing at a time and zooming in on it, with a mouse, a finger or the keyboard.
import { el } from './dom.js';
import { timeWithin } from './timeline.js';
import { setTime, zoom } from './view.js';

const LEAST_DRAG = 8; // pixels

/** The time that all plots of a page point at. */
export class Cursor extends EventTarget {
	/** @type {number | undefined} */
	time;

	/** @param {number | undefined} time */
	set(time) {
		this.time = time;
		this.dispatchEvent(new Event('move'));
	}
}

/** Lies over the part of a plot that the time axis spans. */
export class TimeArea {
	#line = el('div', { class: 'cursor', hidden: '' });
	#band = el('div', { class: 'band', hidden: '' });
	#period = { from: 0, to: 1 };
	/** @type {Point[]} */
	#points = [];
	/** @type {number | undefined} where a drag began, from 0 to 1 */
	#anchor;

	/** @param {Cursor} cursor @param {string} title */
	constructor(cursor, title) {
		const label = `${title}. The arrow keys read values; plus and minus zoom.`;
		const area = el('div', { class: 'area', tabindex: '0', role: 'application', 'aria-label': label },
			this.#band, this.#line);

		this.cursor = cursor;
		this.element = area;
		area.addEventListener('pointerdown', (event) => this.#press(event));
		area.addEventListener('pointermove', (event) => this.#move(event));
		area.addEventListener('pointerup', (event) => this.#release(event));
		area.addEventListener('pointercancel', () => this.#leave());
		area.addEventListener('pointerleave', (event) => event.pointerType === 'touch' || this.#leave());
		area.addEventListener('blur', () => this.#anchor === undefined && this.#leave());
		area.addEventListener('dblclick', () => zoom(this.#period, 4));
		area.addEventListener('keydown', (event) => this.#key(event));
	}

	/** @param {Period} period @param {Point[]} points */
	show(period, points) {
		const place = ((this.cursor.time ?? NaN) - period.from) / (period.to - period.from);

		this.#period = period;
		this.#points = points.map((point) => ({ ...point, time: timeWithin(point, period) }))
			.filter(({ time }) => time >= period.from && time <= period.to);
		this.#line.hidden = !(place >= 0 && place <= 1);
		this.#line.style.left = `${100 * place}%`;
	}

	/** @param {PointerEvent} event */
	#place({ clientX }) {
		const { left, width } = this.element.getBoundingClientRect();

		return Math.min(1, Math.max(0, (clientX - left) / width));
	}

	/** @param {number} place */
	#time(place) {
		return this.#period.from + place * (this.#period.to - this.#period.from);
	}

	/** @param {PointerEvent} event */
	#press(event) {
		if (event.button !== 0) return;
		this.#anchor = this.#place(event);
		this.element.setPointerCapture(event.pointerId);
		this.#move(event);
	}

	/** @param {PointerEvent} event */
	#move(event) {
		const place = this.#place(event), anchor = this.#anchor ?? place;

		this.cursor.set(this.#time(place));
		this.#band.hidden = anchor === place;
		this.#band.style.left = `${100 * Math.min(anchor, place)}%`;
		this.#band.style.width = `${100 * Math.abs(anchor - place)}%`;
	}

	/** @param {PointerEvent} event */
	#release(event) {
		const place = this.#place(event), [from, to] = [place, this.#anchor ?? place].sort((a, b) => a - b);

		this.#anchor = undefined;
		this.#band.hidden = true;
		if ((to - from) * this.element.clientWidth >= LEAST_DRAG) setTime({ from: this.#time(from), to: this.#time(to) });
	}

	#leave() {
		this.#anchor = undefined;
		this.#band.hidden = true;
		this.cursor.set(undefined);
	}

	/** @param {KeyboardEvent} event */
	#key(event) {
		const { time } = this.cursor, last = this.#points.length - 1, stride = event.shiftKey ? 10 : 1;
		const at = this.#points.findIndex((point) => point.time >= (time ?? Infinity));
		/** @param {number} index */
		const go = (index) => this.cursor.set(this.#points[Math.min(last, Math.max(0, index))]?.time);
		/** @type {Record<string, () => void>} */
		const keys = {
			ArrowLeft: () => go(at < 0 ? last : at - stride),
			ArrowRight: () => go(at < 0 ? last : at + stride),
			Home: () => go(0),
			End: () => go(last),
			Escape: () => this.#leave(),
			'+': () => zoom(this.#period, 0.5, time),
			'=': () => zoom(this.#period, 0.5, time),
			'-': () => zoom(this.#period, 2, time),
		};

		if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
		event.preventDefault();
		keys[event.key]();
	}
}
