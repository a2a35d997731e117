// The top of a page: a few figures in large type, and one line about what is missing.
import { el, patch } from './dom.js';
import { caveats, count, MISSING, sentence, split } from './format.js';

/** @typedef {Cell & {metric: string, unit: string, name?: string, title?: string}} Figure */

const MOST_TILES = 6;

/** In order of preference. */
export const NAMES = new Map([
	['time.wall', 'Wall clock'],
	['cpu.busy', 'CPU busy'],
	['cpu.ipc', 'IPC'],
	['cpu.flops', 'Floating point'],
	['memory.bandwidth', 'Memory bandwidth'],
	['gpu.sm_active', 'GPU SM active'],
	['gpu.eu_active', 'GPU EU active'],
	['energy.package', 'Package energy'],
	['power.package', 'Package power'],
	['gpu.busy', 'GPU busy'],
	['time.user', 'User time'],
	['energy.gpu', 'GPU energy'],
	['power.gpu', 'GPU power'],
	['cpu.frequency', 'CPU frequency'],
	['time.system', 'System time'],
	['memory.peak', 'Peak memory'],
	['memory.peak_with_cache', 'Peak with cache'],
	['memory.used', 'Memory used'],
	['cpu.context_switches', 'Context switches'],
	['cpu.page_faults', 'Page faults'],
	['cpu.migrations', 'Migrations'],
]);

/** These pass by themselves, and need no remedy. */
const PASSING = ['undefined', 'warming_up', 'idle'];

/** @param {Figure} figure */
const isMissing = ({ value, reason }) => value === null && !PASSING.includes(reason ?? '');

/** @param {Figure} figure */
const nameOf = ({ name, metric }) => name ?? metric;

/** @param {Figure} figure @param {string} [suffix] */
function tile(figure, suffix) {
	const [number, unit] = figure.value === null ? [MISSING, ''] : split(figure.value, figure.unit);

	return el('div', { class: 'tile', title: figure.metric },
		el('dt', {}, figure.title, suffix),
		el('dd', {}, el('b', {}, number), ` ${unit}`),
		el('dd', { class: figure.flags?.includes('implausible') ? 'caveat bad' : 'caveat' }, caveats(figure).join(', ')));
}

/**
 * Each sentence with its metrics. The first is one that the user can act on, or else the commonest.
 * @param {Figure[]} missing
 */
function byCause(missing) {
	/** @type {Map<string, Figure[]>} */
	const causes = new Map();
	/** @param {Figure[]} figures */
	const weight = (figures) => figures.length + (figures[0].reason === 'unsupported' ? 0 : 1000) +
		(figures.some(({ metric }) => metric === 'cpu.ipc') ? 100 : 0);

	for (const figure of missing) {
		const cause = figure.detail ?? figure.reason ?? '';

		causes.set(cause, [...(causes.get(cause) ?? []), figure]);
	}
	return [...causes].sort(([, a], [, b]) => weight(b) - weight(a));
}

/** The metrics that may get a tile, the best first. @param {Map<string, Metric>} [catalog] */
function preferred(catalog) {
	const headlines = [...catalog?.values() ?? []]
		.filter(({ headline, metric, title }) => headline && (title || NAMES.has(metric)))
		.sort((a, b) => Number(a.headline) - Number(b.headline)).map(({ metric }) => metric);

	return [...new Set([...[...NAMES.keys()].filter((name) => headlines.includes(name)), ...headlines, ...NAMES.keys()])];
}

export class Headline {
	#tiles = el('dl', { class: 'tiles' });
	#missing = el('details', { class: 'missing', hidden: '' });
	/** @type {Figure[]} */
	#figures = [];
	element = el('div', {}, this.#tiles, this.#missing);

	/**
	 * @param {Figure[]} figures
	 * @param {Reading[]} [parts] of single GPUs or sockets, whose reasons a figure of the rest would hide
	 * @param {string} [suffix] for the figures' names
	 * @param {Map<string, Metric>} [catalog] its headlines get tiles before any other metric does
	 */
	show(figures, parts = [], suffix, catalog) {
		const whole = figures.filter(isMissing);
		const missing = [...whole, ...parts
			.filter((part) => isMissing(part) && part.scope !== 'node' && !whole.some(({ metric }) => metric === part.metric))
			.map((part) => ({ ...part, name: `${part.metric} of ${part.scope}` }))];
		const causes = byCause(missing), nMetrics = new Set(missing.map(({ metric }) => metric)).size;

		this.#figures = preferred(catalog)
			.flatMap((name) => figures.find((figure) => figure.metric === name && !isMissing(figure)) ?? [])
			.slice(0, MOST_TILES)
			.map((figure) => ({ ...figure, title: NAMES.get(figure.metric) ?? catalog?.get(figure.metric)?.title }));
		patch(this.#tiles, this.#figures.map((figure) => tile(figure, suffix)));
		this.#missing.hidden = !missing.length;
		if (!missing.length) return;

		const [[chief, [first, ...others]]] = causes;
		const verdict = whole.length < missing.length ? 'wholly or partly missing' : 'not measured';

		patch(this.#missing, [
			el('summary', {},
				el('b', {}, `${count(nMetrics, 'metric')} ${verdict}. `),
				`${nameOf(first)}${others.length ? ` and ${others.length} more` : ''}: ${chief}`),
			el('dl', {}, ...causes.flatMap(([cause, own]) => [
				el('dt', {}, sentence(cause)),
				el('dd', {}, own.map(nameOf).join(', ')),
			])),
			el('p', {}, 'On the node, ', el('code', {}, 'hwtally doctor'), ' checks each cause and gives its fix.'),
		]);
	}

	expire() {
		patch(this.#tiles, this.#figures.map(({ metric, unit, title }) => tile({ metric, unit, title, value: null })));
	}
}
