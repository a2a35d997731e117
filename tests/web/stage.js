// What the tests act on: one real daemon under a real load, and one page in headless Chromium.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { chromium } = require('playwright-core');

const PATIENCE_MS = 60_000;
const TOKEN = 'a-token-for-the-dashboard-tests';

/** Page faults in bursts, so that no two intervals are alike. */
const LOAD = 'while dd if=/dev/zero of=/dev/null bs=$((RANDOM % 900 + 100))K count=1 status=none; do sleep 0.2; done';

/** Tries until the check no longer throws, and gives its result. */
async function eventually(check) {
	for (const end = Date.now() + PATIENCE_MS; ; await sleep(150)) {
		try {
			return await check();
		} catch (error) {
			if (Date.now() > end) throw error;
		}
	}
}

/** In the page: notes each plot that dygraphs makes, and reports each breach of the policy. */
function spy() {
	const graphs = [];
	let Watched;

	Object.defineProperty(window, 'Dygraph', {
		get: () => Watched,
		set(real) {
			Watched = new Proxy(real, { construct: (Real, words) => graphs[graphs.push(new Real(...words)) - 1] });
		},
	});
	window.graphOf = (key) =>
		graphs.findLast((graph) => graph.graphDiv?.isConnected && graph.getLabels().includes(key));
	document.addEventListener('securitypolicyviolation', (event) => console.error(`CSP: ${event.violatedDirective}`));
}

class Stage {
	dir = fs.mkdtempSync('/tmp/hwtally-test.');
	port = 0;
	complaints = [];
	urls = [];
	#children = [];

	spawn(program, words, stdio = 'ignore') {
		const child = spawn(program, words, { stdio, env: { ...process.env, HWTALLY_URL: `unix:${this.dir}/api.sock` } });

		this.#children.push(child);
		return child;
	}

	async open() {
		fs.writeFileSync(`${this.dir}/token`, TOKEN, { mode: 0o600 });
		this.spawn('bash', ['-c', LOAD]);
		await this.startDaemon();
		this.browser = await chromium.launch({
			executablePath: process.env.CHROMIUM,
			args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
				'--disable-component-update', '--disable-sync', '--no-proxy-server'],
		});
		// A zone whose offset is not whole hours shows any mix-up with UTC.
		this.page = await this.browser.newPage({ timezoneId: 'Asia/Kolkata', viewport: { width: 1100, height: 800 },
			reducedMotion: 'reduce' });
		this.page.setDefaultTimeout(PATIENCE_MS);
		this.page.on('console', (message) => this.complaints.push(message.text()));
		this.page.on('pageerror', (error) => this.complaints.push(error.stack));
		this.page.on('request', (request) => this.urls.push(request.url()));
		await this.page.addInitScript(spy);
	}

	/** Always on the same port and database. */
	async startDaemon(settings = [], launcher = []) {
		const [program, ...words] = [...launcher, 'hwtallyd', '-c', '/dev/null', '--run-dir', `${this.dir}/run`,
			'--db', `${this.dir}/history.db`, '--listen', `unix:${this.dir}/api.sock`, '--listen', `127.0.0.1:${this.port}`,
			...['sample.interval=250ms', 'store.flush=1s', `http.read_token_file=${this.dir}/token`, ...settings]
				.flatMap((setting) => ['--set', setting])];
		let log = '';

		this.daemon = this.spawn(program, words, ['ignore', 'ignore', 'pipe']);
		this.daemon.stderr.on('data', (text) => { log += text; });
		await eventually(async () => {
			this.port = log.match(/listening on 127.0.0.1:(\d+)/)?.[1] ?? this.port;
			if (!this.port || !(await fetch(`${this.origin}/healthz`)).ok) throw new Error(`the daemon is not up: ${log}`);
		});
	}

	async stopDaemon() {
		this.daemon.kill();
		await once(this.daemon, 'exit');
	}

	get origin() {
		return `http://127.0.0.1:${this.port}`;
	}

	async api(route, query = {}) {
		const response = await fetch(`${this.origin}/v1/${route}?${new URLSearchParams(query)}`,
			{ headers: { Authorization: `Bearer ${TOKEN}` } });

		if (!response.ok) throw new Error(await response.text());
		return query.format === 'csv' ? response.text() : response.json();
	}

	state(name) {
		return this.page.locator(`body[data-state=${name}]`).waitFor();
	}

	/** Does something that changes the URL, and waits until the page has dealt with it. */
	async change(act, state) {
		await this.page.evaluate(() => {
			window.changed = new Promise((resolve) => addEventListener('hashchange', () => resolve(), { once: true }));
		});
		await act();
		await this.page.evaluate(() => window.changed);
		await this.state(state);
		return new URLSearchParams(this.page.url().split('?')[1]);
	}

	go(fragment, state) {
		return this.change(() => this.page.evaluate((hash) => { location.hash = hash; }, fragment), state);
	}

	/** What dygraphs holds of a series, as [milliseconds, value or null]. */
	plotted(key) {
		return this.page.evaluate((label) => {
			const graph = window.graphOf(label), column = graph.getLabels().indexOf(label);

			return Array.from({ length: graph.numRows() }, (_, row) => [graph.getValue(row, 0), graph.getValue(row, column)])
				.map(([time, value]) => [Math.round(time * 1000), Number.isNaN(value) ? null : value]);
		}, key);
	}

	async download(button) {
		const [file] = await Promise.all([this.page.waitForEvent('download'), button.click()]);

		return fs.readFileSync(await file.path(), 'utf8');
	}

	async close() {
		await this.browser?.close();
		await Promise.all(this.#children.filter((child) => child.kill('SIGKILL')).map((child) => once(child, 'exit')));
		fs.rmSync(this.dir, { recursive: true });
	}
}

module.exports = { eventually, Stage, TOKEN };
