// The list of jobs.
import { get, sleep } from './api.js';
import { valueText } from './card.js';
import { saveRows } from './csv.js';
import { el, patch, table } from './dom.js';
import { clock, count, iso, MISSING, seconds } from './format.js';
import { NAMES } from './headline.js';
import { link } from './view.js';

const LIMIT = 200;
const PACE = 3;
const METRICS = ['time.user', 'cpu.ipc', 'cpu.flops', 'memory.bandwidth', 'memory.peak', 'memory.peak_with_cache',
	'energy.package', 'gpu.busy', 'gpu.sm_active', 'gpu.eu_active', 'energy.gpu'];
/** A CSV has these after its other metrics, whose columns were there first. */
const LATER_METRICS = ['memory.peak_with_cache'];
const FIELDS = /** @type {const} */ (['job', 'kind', 'state', 'user', 'command', 'start', 'stop', 'wallclock', 'exit_status']);

/** @param {Job} job */
export function stateBadge({ state, outcome, signal, exit_status: status }) {
	if (!outcome) return el('span', { class: `badge ${state}` }, state);
	if (outcome === 'unknown') return el('span', { class: 'badge' }, 'outcome unknown');
	const cause = signal ?? (status ? `exit ${status}` : '');

	return el('span', { class: `badge ${outcome === 'completed' ? outcome : 'failed'}` },
		outcome.replaceAll('_', ' ') + (cause && ` (${cause})`));
}

/** @param {Job} job @param {string} metric */
const rowOf = (job, metric) => job.rows.find((row) => row.metric === metric);

/** @param {Job} job @param {string[]} metrics */
const cells = (job, metrics) => [
	el('a', { href: `#/job/${encodeURIComponent(job.job)}` }, job.job),
	stateBadge(job),
	job.user ?? MISSING,
	el('td', { class: 'command', title: job.command ?? undefined }, job.command ?? MISSING),
	clock(seconds(job.start)),
	valueText({ ...rowOf(job, 'time.wall'), value: job.wallclock }, 's'),
	...metrics.map((metric) => rowOf(job, metric))
		.map((row) => (row ? valueText({ ...row, value: row.total, reason: null }, row.unit) : MISSING)),
];

/** The cells "coverage" and "flags" of a CSV, as hwtally jobs has them. @param {Job} job */
function caveatCells(job) {
	const rows = job.rows.filter(({ total }) => total !== null);

	return [
		rows.filter(({ coverage }) => (coverage ?? 1) < 1).map(({ metric, coverage }) => `${metric}=${coverage}`),
		rows.flatMap(({ metric, flags }) => (flags ?? []).map((flag) => `${metric}=${flag}`)),
	].map((words) => words.join(' '));
}

/** A head that sorts by its column, largest first unless it already does. @param {View} view @param {string} sort */
const sorter = (view, sort) => (/** @type {string} */ label, /** @type {string} */ key) =>
	el('th', { 'aria-sort': { [key]: 'ascending', [`-${key}`]: 'descending' }[sort] },
		el('a', { href: link(view, { sort: sort === `-${key}` ? key : `-${key}` }) }, label));

/** @implements {Page} */
export class JobsPage {
	title = 'Jobs';
	seconds = 86400;
	element = el('section', { class: 'card jobs' });
	/** @type {Job[]} */
	#jobs = [];

	/** @param {Visit} visit */
	async follow({ view, daemon, signal, shown }) {
		const sort = view.options.get('sort') ?? '-start';

		for (;;) {
			const period = view.period ?? { from: daemon.now() - (view.seconds ?? this.seconds), to: daemon.now() };
			const { jobs } = await get('jobs', { from: iso(period.from), to: view.period && iso(period.to), sort,
				limit: LIMIT, metrics: ['time.wall', ...METRICS].join(',') }, signal);

			this.#jobs = jobs;
			this.#show(sorter(view, sort));
			shown(period, PACE);
			await sleep(PACE, signal);
		}
	}

	/** @param {ReturnType<typeof sorter>} head */
	#show(head) {
		const jobs = this.#jobs, running = jobs.filter(({ state }) => state === 'running').length;
		const metrics = METRICS.filter((metric) => jobs.some((job) => typeof rowOf(job, metric)?.total === 'number'));
		const heads = [head('Job', 'job'), 'State', head('User', 'user'), 'Command', head('Start', 'start'),
			head('Wall clock', 'wallclock'), ...metrics.map((metric) => head(NAMES.get(metric) ?? metric, metric))];

		patch(this.element, jobs.length ? [
			el('header', {}, el('h2', {}, `${jobs.length === LIMIT ? 'The first ' : ''}${count(jobs.length, 'job')}`,
				el('span', { class: 'scope' }, ` ${running} running`))),
			el('div', { class: 'scroll' }, table(heads, jobs.map((job) => cells(job, metrics)))),
		] : [
			el('p', { class: 'empty' }, 'No job ran in this time. Batch jobs and containers appear here, and so does ',
				el('code', {}, 'hwtally run -- COMMAND'), '.'),
		]);
	}

	expire() {
		for (const badge of this.element.querySelectorAll('.badge.running'))
			badge.replaceWith(el('span', { class: 'badge' }, 'was running'));
	}

	save() {
		const rows = [...METRICS.filter((metric) => !LATER_METRICS.includes(metric)), ...LATER_METRICS]
			.flatMap((metric) => this.#jobs.flatMap((job) => rowOf(job, metric) ?? []).slice(0, 1));

		saveRows('jobs', [
			[...FIELDS, ...rows.map(({ metric, unit }) => `${metric} [${unit}]`), 'outcome', 'signal', 'coverage', 'flags'],
			...this.#jobs.map((job) => [...FIELDS.map((field) => job[field]),
				...rows.map(({ metric }) => rowOf(job, metric)?.total), job.outcome, job.signal, ...caveatCells(job)]),
		]);
	}
}
