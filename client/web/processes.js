// The table of the processes that used most, now or in the period that the page shows.
import { get, Refusal, sleep } from './api.js';
import { valueText } from './card.js';
import { el, patch, table } from './dom.js';
import { iso, MISSING, sentence } from './format.js';
import { link } from './view.js';

/**
 * @typedef {object} Process
 * @property {number} pid
 * @property {number} uid
 * @property {string | null} user
 * @property {string | null} command
 * @property {string | null} job
 * @property {Job['rows']} rows
 */

const LIMIT = 12;
const PACE = 3;
const REFUSED_PACE = 60;

/** @param {Process} process @param {string} metric @param {string} [countUnit] shows the count, not the rate */
function cell({ rows }, metric, countUnit) {
	const row = rows.find((each) => each.metric === metric);

	if (typeof row?.total !== 'number') return MISSING;
	return valueText({ ...row, value: countUnit ? row.cumulative ?? null : row.total }, countUnit ?? row.unit);
}

export class ProcessTable {
	element = el('section', { class: 'card jobs processes', 'aria-label': 'Top processes', hidden: '' });
	/** The latest; a page that has lost the daemon begins another under the same signal. @type {Visit | undefined} */
	#visit;

	/** It never fails, since the page is of use without it. @param {Visit} visit */
	async follow(visit) {
		const { view: { period, options }, daemon, signal } = visit, sort = options.get('processes') ?? 'cpu';

		this.#visit = visit;
		this.expire();
		if (!daemon.status.may_see_jobs) {
			if (!period) this.#show(visit.view, el('p', { class: 'scope' }, 'These need a token, which the ',
				el('a', { href: '#/jobs' }, 'page of the jobs'), ' asks for.'));
			return;
		}
		while (this.#visit === visit && !signal.aborted) {
			let pace = period && period.to < daemon.now() ? 0 : PACE;

			try {
				const { processes } = await get('processes',
					{ from: period && iso(period.from), to: period && iso(period.to), sort, limit: LIMIT }, signal);

				if (processes.length) this.#show(visit.view, this.#table(visit.view, sort, processes));
				else this.expire();
			} catch (error) {
				if (signal.aborted) return;
				const refused = error instanceof Refusal && error.status >= 400 && error.status < 500;

				if (refused) this.#show(visit.view, el('p', { class: 'scope' }, sentence(error.message)));
				else this.expire();
				pace = refused ? REFUSED_PACE : PACE;
			}
			if (!pace) return;
			await sleep(pace, signal).catch(() => {});
		}
	}

	/** @param {View} view @param {string} sort @param {Process[]} processes */
	#table(view, sort, processes) {
		/** @param {string} label @param {string} key */
		const head = (label, key) => el('th', { 'aria-sort': key === sort ? 'descending' : undefined },
			el('a', { href: link(view, { processes: key }) }, label));
		const hasIo = processes.some(({ rows }) => rows.some(({ metric, total }) => metric === 'io.read' && total !== null));
		const heads = ['Process', 'User', 'Job', 'Command', head(view.period ? 'CPU time' : 'CPUs used', 'cpu'),
			head(view.period ? 'Peak memory' : 'Memory', 'memory'),
			...(hasIo ? [head('Read', 'io.read'), head('Written', 'io.write')] : [])];

		return el('div', { class: 'scroll', tabindex: '0' }, table(heads, processes.map((process) => [
			String(process.pid),
			process.user ?? String(process.uid),
			process.job ? el('a', { href: `#/job/${encodeURIComponent(process.job)}` }, process.job) : MISSING,
			el('td', { class: 'command', title: process.command ?? undefined }, process.command ?? MISSING),
			cell(process, 'cpu.used', view.period && 's'),
			cell(process, 'memory.peak'),
			...(hasIo ? ['io.read', 'io.write'].map((metric) => cell(process, metric, view.period && 'B')) : []),
		])));
	}

	/** @param {View} view @param {HTMLElement} body */
	#show(view, body) {
		patch(this.element, [
			el('header', {}, el('h2', {}, 'Top processes',
				el('span', { class: 'scope' }, view.period ? ' of this period' : ' now'))),
			body,
		]);
		this.element.hidden = false;
	}

	expire() {
		this.element.hidden = true;
		this.element.replaceChildren();
	}
}
