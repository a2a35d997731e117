// The page of one job: its report and its timeline.
import { get, Refusal, sleep } from './api.js';
import { Board } from './board.js';
import { saveRows, saveTimeline } from './csv.js';
import { button, el, patch, table } from './dom.js';
import { caveats, countUnit, localTime, MISSING, quantity, seconds } from './format.js';
import { Headline } from './headline.js';
import { stateBadge } from './page_jobs.js';
import { measured } from './timeline.js';
import { TimelineLoader } from './timeline_loader.js';

const POINTS = 450;
const PACE = 3;
const LATE_SECONDS = 5;
const FLUSH_SECONDS = 10; // after so long, a job's end is taken to be in the store

const ATTRIBUTIONS = {
	cpus: 'all that ran on its CPUs',
	cgroup: 'the processes of its cgroup',
	task: 'its processes',
	none: 'only CPU time and memory',
};

/** Of the rows that only reports have. */
const MEANINGS = new Map([
	['time.wall', 'Time from start to end'],
	['time.user', 'CPU time in user code'],
	['time.system', 'CPU time in the kernel'],
	['memory.peak', 'The most memory in use at once, without reclaimable cache'],
	['memory.peak_with_cache', 'The most memory in use at once, with the page cache'],
	['energy.package', 'Energy used by the processor packages'],
	['energy.dram', 'Energy used by main memory'],
	['energy.gpu', 'Energy used by the GPUs, with their memory'],
]);

/** @param {Job} job */
function facts(job) {
	const all = {
		User: job.user ?? MISSING,
		Kind: job.kind,
		Start: localTime(seconds(job.start)),
		End: job.stop ? localTime(seconds(job.stop)) : MISSING,
		CPUs: job.cpus || MISSING,
		Counted: ATTRIBUTIONS[job.attribution],
	};

	return [
		el('header', {}, el('h2', {}, `Job ${job.job}`), stateBadge(job)),
		el('code', { class: 'command' }, job.command),
		el('dl', { class: 'facts' }, ...Object.entries(all).map(([name, text]) =>
			el('div', {}, el('dt', {}, name), el('dd', {}, text)))),
	];
}

/** A count of events is whole, though it comes from a rate. @param {number} sum @param {string} unit */
const inAll = (sum, unit) => quantity(unit ? sum : Math.round(sum), unit);

/** @param {JobRow[]} rows @param {Map<string, Metric>} catalog */
const report = (rows, catalog) => table(['Metric', 'Value', 'In all', 'Notes', 'Meaning'],
	rows.filter(({ total }) => total !== null).map((row) => [
		el('code', {}, row.metric),
		el('b', {}, quantity(row.total, row.unit)),
		row.cumulative === undefined ? '' : inAll(row.cumulative, countUnit(row.unit)),
		caveats({ ...row, value: row.total }).join(', '),
		catalog.get(row.metric)?.description ?? MEANINGS.get(row.metric) ?? '',
	]));

/** The store knows a job only from the flush after its start. @param {unknown} error @returns {Timeline} */
function unstored(error) {
	if (error instanceof Refusal && error.status === 404) return { series: new Map(), points: [] };
	throw error;
}

/** Drops the empty points after the end, and gives the time of the last one. @param {Timeline} timeline @param {number} end */
function trim({ series, points }, end) {
	const keys = [...series.keys()];

	points.length = 1 + points.findLastIndex((point) => point.start < end || measured([point], keys).length);
	return Math.max(end, points.at(-1)?.time ?? end);
}

/** @implements {Page} */
export class JobPage {
	seconds = 0;
	#facts = el('section', { class: 'card job' });
	#headline = new Headline();
	#board = new Board();
	#report = el('div', { class: 'scroll', tabindex: '0' });
	/** @type {Job | undefined} */
	#job;
	element = el('div', {}, this.#facts, this.#headline.element, this.#board.element,
		el('section', { class: 'card report', 'aria-label': 'Report' },
			el('header', {}, el('h2', {}, 'Report'), button('CSV', 'Download the report', () => this.#saveReport())),
			this.#report));

	/** @param {string} id */
	constructor(id) {
		this.id = id;
		this.title = `Job ${id}`;
	}

	/** @param {Visit} visit */
	async follow(visit) {
		const { view, daemon, signal } = visit, { catalog } = daemon;
		const loader = new TimelineLoader(visit, { by: 'job', scope: `job:${this.id}` }, POINTS);

		for (;;) {
			/** @type {Job} */
			const job = this.#job = await get(`jobs/${encodeURIComponent(this.id)}`, {}, signal);
			const now = daemon.now(), start = seconds(job.start);
			const end = start + Math.max(job.wallclock, 1), whole = !view.period && !view.seconds;
			const period = view.period ?? (view.seconds ? { from: now - view.seconds, to: now } : { from: start, to: end });

			patch(this.#facts, facts(job));
			patch(this.#report, [report(job.rows, catalog)]);
			this.#headline.show(job.rows.map((row) => ({ ...row, value: row.total })));
			if (daemon.status.store) {
				// A job's last counts are stored once the daemon has seen its end, which on a busy node takes a while.
				const slack = whole && job.stop ? daemon.status.interval + LATE_SECONDS : 0;
				const timeline = await loader.load({ ...period, to: period.to + slack }).catch(unstored);

				if (slack) period.to = trim(timeline, end);
				this.#board.show({ timeline, period, catalog, live: false, tables: view.options.has('tables') });
			}
			visit.shown(period, job.stop ? undefined : PACE);
			if (job.stop && end + daemon.status.interval < now - FLUSH_SECONDS) return;
			await sleep(PACE, signal);
		}
	}

	expire() {
		this.#facts.querySelector('.badge.running')?.replaceWith(el('span', { class: 'badge' }, 'was running'));
	}

	save() {
		saveTimeline(`job-${this.id}`, this.#board.timeline);
	}

	#saveReport() {
		const fields = /** @type {const} */ (['metric', 'unit', 'total', 'cumulative', 'coverage', 'reason']);

		saveRows(`job-${this.id}-report`, [[...fields, 'flags'],
			...(this.#job?.rows ?? []).map((row) => [...fields.map((field) => row[field]), row.flags?.join(' ')])]);
	}
}
