// Shows the page that the URL names, says whether it is up to date, and keeps trying if it is not.
import { connect, hasToken, Refusal, setToken, sleep } from './api.js';
import { byId, patch } from './dom.js';
import { clock, count, sentence } from './format.js';
import { JobPage } from './page_job.js';
import { JobsPage } from './page_jobs.js';
import { levelOf, NodePage } from './page_node.js';
import { Restart } from './timeline_loader.js';
import { showControls, showPlace } from './toolbar.js';
import { Mistake, readView } from './view.js';

const RETRY_SECONDS = 2;
const GRACE_SECONDS = 4; // by which an update may be late
const STATES = { loading: 'Loading', live: 'Live', past: 'History', stale: 'Not live', locked: 'Locked', wrong: 'Error' };

const content = byId('content', HTMLElement), notice = byId('notice', HTMLElement);
const login = byId('login', HTMLFormElement), token = byId('token', HTMLInputElement);

/** Each is made once, since its plots are costly. */
const fixedPages = new Map(/** @type {[string, Page][]} */ ([['', new NodePage()], ['jobs', new JobsPage()]]));
/** @type {Page | undefined} */
let page;
let visiting = new AbortController();
let watchdog = 0, liveAt = 0;

/** @param {keyof STATES} state @param {string} [text] */
function setState(state, text = '') {
	clearTimeout(watchdog);
	if (state !== 'live' && state !== 'past') page?.expire();
	document.body.dataset.state = state;
	patch(byId('state', HTMLElement), [new Text(STATES[state])]);
	patch(notice, [new Text(text)]);
	notice.hidden = !text;
	login.hidden = state !== 'locked';
	byId('forget', HTMLElement).hidden = !hasToken();
}

/** @param {string} cause */
function setStale(cause) {
	setState('stale', `${sentence(cause)} ${liveAt ? `Last updated at ${clock(liveAt)}. ` : ''}Trying again.`);
}

/** @param {string} path @returns {Page} */
function pageFor(path) {
	const fixed = fixedPages.get(path), id = new URLSearchParams(`id=${path.slice(4)}`).get('id');

	if (fixed) return fixed;
	if (!path.startsWith('job/') || !id) throw new Mistake(`there is no page '${path}'`);
	return page instanceof JobPage && page.id === id ? page : new JobPage(id);
}

/** @param {View} view */
function turnTo(view) {
	const next = pageFor(view.path);

	if (next !== page) {
		content.replaceChildren(next.element);
		next.expire();
		content.classList.add('blank');
		liveAt = 0;
	}
	byId('node-tab', HTMLElement).ariaCurrent = view.path ? null : 'page';
	byId('jobs-tab', HTMLElement).ariaCurrent = view.path ? 'page' : null;
	showControls(view, next);
	return page = next;
}

/** @param {AbortSignal} signal */
async function visit(signal) {
	const view = readView(), shown = turnTo(view), daemon = await connect(signal);
	const { host, cpus, gpus, version, store } = daemon.status;
	/** @type {Visit} */
	const current = {
		view, daemon, signal,
		shown(period, pace) {
			content.classList.remove('blank');
			setState(pace ? 'live' : 'past', store?.error ? `History is not being saved: ${store.error}.` : '');
			showPlace(period, levelOf(current));
			liveAt = daemon.now();
			if (pace) watchdog = setTimeout(setStale, (pace + GRACE_SECONDS) * 1000, 'the daemon is slow to answer');
		},
	};

	document.title = `${host} · ${shown.title} · hwtally`;
	byId('host', HTMLElement).textContent = host;
	byId('hardware', HTMLElement).textContent = count(cpus, 'CPU') + (gpus.length ? `, ${count(gpus.length, 'GPU')}` : '');
	byId('version', HTMLElement).textContent = `hwtally ${version}`;
	await shown.follow(current);
}

/** @param {unknown} error @returns {boolean} whether trying again can help */
function explain(error) {
	if (error instanceof Refusal && [401, 403].includes(error.status)) {
		const offered = hasToken();

		setToken(null);
		setState('locked');
		byId('why', HTMLElement).textContent = error.status === 401 && !offered
			? 'This daemon answers only to callers with a token.' : sentence(error.message);
		token.focus();
		return false;
	}
	// A request that outlives a restart is refused for its sequence number.
	if (error instanceof Restart || (error instanceof Refusal && /^(since:|seq )/.test(error.message))) {
		setState('loading');
	} else if (error instanceof Mistake || (error instanceof Refusal && [400, 404].includes(error.status))) {
		setState('wrong', sentence(error.message));
		return false;
	} else if (error instanceof Refusal) {
		setStale(error.message);
	} else {
		setState('wrong', `The dashboard has failed: ${error}`);
		reportError(error);
		return false;
	}
	return true;
}

/** A tab that nobody sees asks for nothing. */
async function start() {
	visiting.abort();
	visiting = new AbortController();

	const { signal } = visiting;

	setState('loading');
	while (!document.hidden && !signal.aborted) {
		try {
			return await visit(signal);
		} catch (error) {
			if (signal.aborted || !explain(error)) return;
		}
		await sleep(RETRY_SECONDS, signal).catch(() => {});
	}
}

login.addEventListener('submit', (event) => {
	event.preventDefault();
	setToken(token.value.trim());
	login.reset();
	start();
});
byId('forget', HTMLButtonElement).addEventListener('click', () => {
	setToken(null);
	location.reload();
});
addEventListener('hashchange', start);
document.addEventListener('visibilitychange', () => login.hidden && start());
start();
