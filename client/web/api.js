// Requests to the daemon, and the token that goes with them.
import { seconds } from './format.js';

const TOKEN_KEY = 'hwtally-token';
const PATIENCE_MS = 75_000; // the longest interval, and some

/** The node's clock less the browser's, to a second. */
let skew = 0;

/** A request that failed. Its status is 0 if nothing answered. */
export class Refusal extends Error {
	/** @param {number} status @param {string} sentence */
	constructor(status, sentence) {
		super(sentence);
		this.status = status;
	}
}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** Keeps it for this tab alone. @param {string | null} token */
export function setToken(token) {
	if (token === null) sessionStorage.removeItem(TOKEN_KEY);
	else sessionStorage.setItem(TOKEN_KEY, token);
}

/**
 * The path is relative, so that a reverse proxy may put the dashboard in a folder.
 * @param {string} route @param {Query} query @param {AbortSignal} signal @returns {Promise<any>}
 */
export async function get(route, query, signal) {
	const given = Object.entries(query).filter(([, value]) => value !== undefined);
	const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
	const unanswered = () => Promise.reject(new Refusal(0, 'the daemon does not answer'));
	const response = await fetch(`v1/${route}?${search}`, {
		headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` } : {},
		signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
	}).catch(unanswered);
	const ours = response.headers.get('Content-Type') === 'application/json';
	const body = ours ? await response.json().catch(unanswered) : { error: `the reply was HTTP ${response.status}` };

	signal.throwIfAborted();
	if (!response.ok || !ours) throw new Refusal(response.status, body.error);
	skew = seconds(response.headers.get('Date') ?? '') + 0.5 - Date.now() / 1000 || 0;
	return body;
}

/**
 * It asks for no live value, so that the history can be read while the sampler is stalled.
 * @param {AbortSignal} signal @returns {Promise<Daemon>}
 */
export async function connect(signal) {
	/** @type {Status} */
	const status = await get('status', {}, signal);
	const offset = skew;
	/** @type {{metrics: Metric[]}} */
	const { metrics } = await get('metrics', {}, signal);

	return {
		status,
		catalog: new Map(metrics.map((metric) => [metric.metric, metric])),
		now: () => Date.now() / 1000 + offset,
	};
}

/** @param {number} duration in seconds @param {AbortSignal} signal */
export async function sleep(duration, signal) {
	await new Promise((resolve) => setTimeout(resolve, duration * 1000));
	signal.throwIfAborted();
}
