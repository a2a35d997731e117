// The controls above a page: the time, the level, tables and CSV.
import { byId, el, patch } from './dom.js';
import { clock, localTime } from './format.js';
import { canPlot } from './graph.js';
import { link, parseRange, setOptions, setTime, spellRange, zoom } from './view.js';

const RANGES = ['1m', '5m', '15m', '1h', '6h', '24h', '7d', '30d'];

const picker = byId('picker', HTMLFormElement), pick = byId('pick', HTMLButtonElement);
const from = byId('from', HTMLInputElement), to = byId('to', HTMLInputElement);
const level = byId('level', HTMLSelectElement), tables = byId('tables', HTMLButtonElement);

/** @type {Period | undefined} */
let shown;
/** @type {Page | undefined} */
let current;

/** @param {boolean} open */
function openPicker(open) {
	picker.hidden = !open;
	pick.ariaExpanded = String(open);
	if (open && shown) [from.value, to.value] = [shown.from, shown.to].map((time) => localTime(time).replace(' ', 'T'));
	to.setCustomValidity('');
	(open ? from : pick).focus();
}

/** @param {number} direction */
function pan(direction) {
	if (!shown) return;
	const shift = (direction * (shown.to - shown.from)) / 2;

	setTime({ from: shown.from + shift, to: shown.to + shift });
}

pick.addEventListener('click', () => openPicker(picker.hidden));
picker.addEventListener('keydown', ({ key }) => key === 'Escape' && openPicker(false));
picker.addEventListener('input', () => to.setCustomValidity(to.value > from.value ? '' : 'The end must be after the start.'));
picker.addEventListener('submit', (event) => {
	event.preventDefault();
	setTime({ from: Date.parse(from.value) / 1000, to: Date.parse(to.value) / 1000 });
	openPicker(false);
});
byId('earlier', HTMLButtonElement).addEventListener('click', () => pan(-1));
byId('later', HTMLButtonElement).addEventListener('click', () => pan(1));
byId('wider', HTMLButtonElement).addEventListener('click', () => shown && zoom(shown, 2));
byId('save', HTMLButtonElement).addEventListener('click', () => shown && current?.save());
level.addEventListener('change', () => setOptions({ by: level.value }));
tables.addEventListener('click', () => setOptions({ tables: tables.ariaPressed === 'true' ? '' : 'yes' }));
byId('zone', HTMLElement).textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
byId('no-plots', HTMLElement).hidden = canPlot;

/** @param {View} view @param {Page} page */
export function showControls(view, page) {
	const chosen = view.period ? NaN : view.seconds ?? page.seconds;
	const ranges = new Map([...(page.seconds ? RANGES : []).map((text) => /** @type {const} */ ([parseRange(text), text]))]);

	if (!page.seconds) ranges.set(0, 'Whole job');
	if (chosen && !ranges.has(chosen)) ranges.set(chosen, spellRange(chosen));
	patch(byId('ranges', HTMLElement), [...ranges].sort(([a], [b]) => a - b).map(([seconds, text]) =>
		el('a', { href: link({ ...view, period: undefined, seconds }), 'aria-current': seconds === chosen ? 'true' : undefined },
			text)));
	pick.textContent = view.period ? `${clock(view.period.from)} – ${clock(view.period.to)}` : 'Pick a time';
	pick.classList.toggle('chosen', Boolean(view.period));
	level.hidden = view.path !== '';
	tables.hidden = !canPlot || view.path === 'jobs';
	tables.ariaPressed = String(view.options.has('tables'));
	shown = view.period;
	current = page;
}

/** @param {Period} period @param {string} by */
export function showPlace(period, by) {
	shown = period;
	if (level.value !== by) level.value = by;
}
