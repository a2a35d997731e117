// The dashboard in a browser, against a real daemon. The tests run in order, on one page.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const { after, before, test } = require('node:test');
const { eventually, Stage, TOKEN } = require('./stage.js');

const FAULTS = 'cpu.page_faults<node>';
const NAME = '=<img src=x onerror=alert(1)> [a "b", c] & <b>d</b> (deleted)';
const NO_ANSWER = /^Failed to load resource: (net::ERR_|.* 503)/;

const UNSHARE = ['unshare', '--mount', ...(process.getuid() ? ['--map-root-user'] : []), 'sh', '-c'];

const stage = new Stage();
/** A few stored seconds, as the parameters from and to. */
let period;

before(() => stage.open());
after(() => stage.close());

/** A test that also fails for anything on the browser's console, but for what it expects. */
function check(name, body, expected = /^$/) {
	test(name, { timeout: 300_000 }, async () => {
		stage.complaints.length = 0; // of a test that failed
		await body(stage.page);
		assert.deepEqual([...new Set(stage.complaints)].filter((text) => !expected.test(text)), []);
	});
}

/** Waits until the store has an interval that ended after that time, in milliseconds. */
const storeReaches = (time) => eventually(async () => {
	const { times } = await stage.api('history', { metrics: 'cpu.page_faults', from: new Date(time + 1).toISOString() });

	assert.ok(times.length > 1);
});

const card = (name) => stage.page.getByRole('region', { name, exact: true });
const tiles = () => stage.page.locator('.tile b').allTextContents();
const pairs = ({ times, series }, index = 0) => times.map((time, i) => [Date.parse(time), series[index].values[i]]);
const parseCsv = (text) => text.trimEnd().split('\r\n').map((line) => line.split(','));
const timesOf = (options) => ['from', 'to'].map((name) => Date.parse(options.get(name)));

function assertNear(value, wanted, tolerance) {
	assert.ok(Math.abs(value - wanted) <= tolerance, `${value} is not within ${tolerance} of ${wanted}`);
}

function assertShows(text, value) {
	const [, number, prefix] = /([\d.]+) ?([kM]?)/.exec(text);

	assertNear(number * { '': 1, k: 1e3, M: 1e6 }[prefix], value, value * 0.0051);
}

/** The pixel of a card's canvas at a time and a share of the height, as [r, g, b, alpha]. */
const pixel = (name, place, height) => card(name).evaluate((element, [x, y]) => {
	const canvas = element.querySelector('canvas'), frame = canvas.getBoundingClientRect();
	const area = element.querySelector('.area').getBoundingClientRect(), copy = new OffscreenCanvas(1, 1).getContext('2d');

	copy.drawImage(canvas, -Math.round(area.left - frame.left + x * area.width), -Math.round(y * area.height));
	return [...copy.getImageData(0, 0, 1, 1).data];
}, [place, height]);

check('the page needs no token, may be linked to, and comes with a strict policy', async (page) => {
	const headers = { 'Sec-Fetch-Site': 'cross-site', Origin: 'http://example.org' };
	const response = await fetch(stage.origin, { headers });
	const policy = response.headers.get('Content-Security-Policy');

	assert.equal(response.status, 200);
	assert.match(policy, /default-src 'none'.*frame-ancestors 'none'/);
	assert.doesNotMatch(policy, /unsafe|\*|data:|http/);
	assert.equal((await fetch(`${stage.origin}/v1/status`, { headers })).status, 403);
	for (const name of ['nothing.js', 'local.mk', '..%2Fdygraph.min.js'])
		assert.equal((await fetch(`${stage.origin}/web/${name}`)).status, 404);

	await page.goto(stage.origin);
	await stage.state('live');
	assert.equal(await page.title(), `${(await stage.api('status')).host} · Node · hwtally`);
});

check('each live point is what the store later has for its time', async () => {
	const first = (await stage.plotted(FAULTS)).at(-1)[0];
	const live = await eventually(async () => {
		// The last point may be drawn before its time, at the plot's edge.
		const points = (await stage.plotted(FAULTS)).slice(0, -1).filter(([time, value]) => time > first && value !== null);

		// The first ones, at whole seconds, are the store's steps.
		while (points[0]?.[0] % 1000 === 0) points.shift();
		assert.ok(points.length > 4);
		return points;
	});

	assert.ok(live.some(([, value]) => value > 100));
	await storeReaches(live.at(-1)[0]);
	for (let i = 1; i < live.length; i++) {
		const [from, to] = [live[i - 1][0], live[i][0]].map((time) => new Date(time + 1).toISOString());
		const { series } = await stage.api('history', { metrics: 'cpu.page_faults', from, to, total: 'yes' });

		assertNear(live[i][1], series[0].values[0], live[i][1] * 1e-6);
	}
	period = { from: new Date(first + 1).toISOString(), to: new Date(live.at(-1)[0] + 1).toISOString() };
});

check('what is not measured is one line with the reasons, and gets no plot', async (page) => {
	const missing = (await stage.api('snapshot')).values.filter(({ reason }) => reason === 'unsupported');
	const summary = await page.locator('.missing summary').textContent();
	const details = (await page.locator('.missing dl').textContent()).toLowerCase();

	assert.ok(missing.some(({ detail }) => summary.endsWith(detail)), summary);
	for (const { metric, detail } of missing) {
		assert.ok(details.includes(metric) && details.includes(detail.toLowerCase()), metric);
		assert.ok(!await page.evaluate((key) => Boolean(window.graphOf(key)), `${metric}<node>`), metric);
	}
});

check('a shared URL shows the stored values in plots, the heat map and CSV', async (page) => {
	await page.goto('about:blank');
	await page.goto(`${stage.origin}/#/?${new URLSearchParams({ ...period, heat: 'cpu.page_faults' })}`);
	await stage.state('past');

	for (const metric of ['cpu.page_faults', 'cpu.context_switches', 'memory.used'])
		assert.deepEqual(await stage.plotted(`${metric}<node>`),
			pairs(await stage.api('history', { ...period, metrics: metric })));

	const heat = await stage.api('history', { ...period, metrics: 'cpu.page_faults', by: 'cpu' });
	const cells = heat.series.flatMap((_, row) => pairs(heat, row).map(([time, value], i) =>
		({ row, value, time: time - 500 * heat.seconds[i] })).slice(1, -1)).sort((a, b) => b.value - a.value);
	const [from, to] = [period.from, period.to].map(Date.parse);
	const [high, low] = await Promise.all([cells[0], cells.at(-1)].map(({ row, time }) =>
		pixel('CPUs', (time - from) / (to - from), (row + 0.5) / heat.series.length)));

	assert.ok(high[3] === 255 && low[3] === 255 && high[0] < low[0], `${high} is not darker than ${low}`);

	for (const [button, query] of [[page.locator('#save'), {}],
		[card('CPUs').getByRole('button'), { metrics: 'cpu.page_faults', by: 'cpu' }]]) {
		const normal = (text) => parseCsv(text).map((row, i) => (i ? [Date.parse(row[0]),
			...row.slice(1).map((field) => field && Number(field))] : row));

		assert.deepEqual(normal(await stage.download(button)),
			normal(await stage.api('history', { ...period, ...query, format: 'csv' })));
	}
});

check('a table has the extremes of the intervals, which long steps would hide', async (page) => {
	const day = { from: new Date(Date.parse(period.to) - 86_400_000).toISOString(), to: period.to };
	const stored = async (query) => (await stage.api('history', { ...day, metrics: 'cpu.page_faults', ...query }))
		.series[0].values.filter((value) => value !== null);
	const cells = (name) => card(name).getByRole('row').nth(1).getByRole('cell').allTextContents();
	const samples = await stored({}), url = page.url();

	assert.ok(Math.max(...samples) > 1.05 * Math.max(...await stored({ step: '5m' })));
	await stage.go(`#/?${new URLSearchParams({ ...day, tables: 'yes' })}`, 'past');

	const [, lowest, highest] = await cells('Page faults');

	assertShows(lowest, Math.min(...samples));
	assertShows(highest, Math.max(...samples));

	// Only after a day would the store lack the CPUs' intervals.
	await page.route(/by=cpu.*stat=/, async (route) => {
		const json = await (await route.fetch()).json();

		for (const series of json.series) Object.assign(series, { values: [null], reason: 'lost', detail: 'none was kept' });
		await route.fulfill({ json });
	});
	await page.reload();
	await stage.state('past');
	assert.deepEqual(await cells('CPUs'), ['cpu0', 'lost', 'lost']);
	await page.unrouteAll();
	await stage.go(new URL(url).hash, 'past');
});

check('the keyboard reads values, zooms, and picks a time', async (page) => {
	const stored = pairs(await stage.api('history', { ...period, metrics: 'cpu.page_faults' }));
	const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? '');

	await page.locator('#save').focus();
	for (let i = 0; i < 60 && !(await focused()).startsWith('Page faults'); i++) await page.keyboard.press('Tab');
	for (const key of ['Home', 'ArrowRight', 'ArrowRight']) await page.keyboard.press(key);
	assertShows(await card('Page faults').locator('.legend b').textContent(), stored[2][1]);

	const [from, to] = timesOf(await stage.change(() => page.keyboard.press('-'), 'past'));

	assertNear(to - from, 2 * (Date.parse(period.to) - Date.parse(period.from)), 2);
	assert.match(await focused(), /^Page faults/);

	await page.locator('#pick').press('Enter');
	await page.getByLabel('From').fill('2020-01-02T05:30');
	await page.getByLabel('To', { exact: true }).fill('2020-01-02T06:30:15');

	const picked = await stage.change(() => page.keyboard.press('Enter'), 'past');

	assert.deepEqual([picked.get('from'), picked.get('to')], ['2020-01-02T00:00:00.000Z', '2020-01-02T01:00:15.000Z']);
	assert.equal(await page.locator('#content').innerText(), 'Nothing was recorded in this time.');
});

check('dragging zooms to the times under the pointer, and Back undoes it', async (page) => {
	const end = Date.parse(period.to), wanted = [end - 40_000, end - 10_000];

	await stage.go(`#/?from=${new Date(end - 60_000).toISOString()}&to=${period.to}`, 'past');
	await card('Page faults').scrollIntoViewIfNeeded();

	const [url, box] = [page.url(), await card('Page faults').locator('.graph').boundingBox()];
	const xs = await page.evaluate(([key, times]) => times.map((time) => window.graphOf(key).toDomXCoord(time / 1000)),
		[FAULTS, wanted]);

	await page.mouse.move(box.x + xs[0], box.y + 50);
	await page.mouse.down();
	await page.mouse.move(box.x + xs[1], box.y + 50);
	timesOf(await stage.change(() => page.mouse.up(), 'past')).forEach((time, i) => assertNear(time, wanted[i], 400));
	await stage.change(() => page.goBack(), 'past');
	assert.equal(page.url(), url);
});

check('a URL with a mistake names it', async (page) => {
	for (const [fragment, words] of [['#/?range=soon', /range 'soon'/], ['#/?range=1M', /minutes or months/],
		['#/?from=2026-01-01', /'to' must be a time/],
		['#/?from=2026-01-02&to=2026-01-01', /start before/], ['#/?by=rack', /not 'rack'/], ['#/nowhere', /no page 'nowhere'/],
		['#/?heat=<b>cpu', /'<b>cpu'/]]) {
		await stage.go(fragment, 'wrong');
		assert.match(await page.getByRole('alert').textContent(), words);
	}
}, /status of 400/);

check('the GPUs have a roofline of their own', async (page) => {
	const series = (metric, unit, values) => ({ metric, scope: 'gpu0', unit, values, coverage: [], reasons: [] });

	await stage.go('#/nowhere', 'wrong');
	await page.evaluate(async (reply) => {
		const [{ Board }, { fromStored }] = await Promise.all(['board', 'timeline'].map((name) => import(`/web/${name}.js`)));
		const board = new Board();

		document.getElementById('content').replaceChildren();
		document.querySelector('main').append(board.element);
		const timeline = fromStored(reply);

		board.show({ timeline: { ...timeline, latest: timeline.points.at(-1) }, period: { from: 0, to: 3 },
			catalog: new Map(), live: true });
	}, { step: 1, seconds: [1, 1, 1], times: [1, 2, 3].map((second) => new Date(second * 1000).toISOString()), series: [
		series('gpu.flops_dp', 'FLOP/s', [3e13, 1e12, 1e12]),
		series('gpu.flops_sp', 'FLOP/s', [0, 0, 0]),
		series('gpu.memory_bandwidth', 'B/s', [1e12, 0, 4e12]),
		series('gpu.throttled_heat', 'share', [0, 1, 0]),
	] });

	assert.deepEqual(await page.locator('.board h2').allTextContents(), ['GPU FLOP/s against FLOPs per byte, if all are FMAs',
		'GPU floating point, if all are FMAs gpu0', 'GPU memory bandwidth gpu0', 'GPU throttling gpu0']);
	assert.deepEqual(await stage.plotted('GPU FLOP/B').then((dots) => dots.map(([, x]) => x)), [0.25, 30]);
	assert.match(await page.locator('.board').textContent(), /gpu0 FP64 1(\.0+)? TFLOP\/s at 0\.250? FLOP\/B/);
	await page.goto('about:blank');
	await page.goto(stage.origin);
});

// No hardware is at hand for these plots, so the page's own modules are given a reply of a large node.
check('GPU shares are stacked, FLOP/s meets FLOPs per byte, and 256 CPUs get a row each', async (page) => {
	const series = (metric, scope, unit, values) => ({ metric, scope, unit, values, coverage: [], reasons: [] });
	const stored = (all) => ({ step: 1, seconds: [1, 1, 1], series: all,
		times: [1, 2, 3].map((second) => new Date(second * 1000).toISOString()) });

	await stage.go('#/nowhere', 'wrong');
	await page.evaluate(async (replies) => {
		const [{ Board }, { Heatmap }, { fromStored }] =
			await Promise.all(['board', 'heatmap', 'timeline'].map((name) => import(`/web/${name}.js`)));
		const [plots, cpus] = replies.map((reply) =>
			({ timeline: fromStored(reply), period: { from: 0, to: 3 }, catalog: new Map(), live: false }));
		const board = new Board();

		document.getElementById('content').replaceChildren();
		document.querySelector('main').append(board.element);
		board.show(plots, [new Heatmap(board.cursor), cpus]);
	}, [stored([
		series('cpu.flops', 'node', 'FLOP/s', [4e9, 0, 1e9]),
		series('cpu.flops_per_byte', 'node', 'FLOP/B', [2, 0, 0.5]),
		series('gpu.eu_active', 'gpu0', 'share', [0.5, 0.5, 0.25]),
		series('gpu.eu_stall', 'gpu0', 'share', [0.25, null, 0.25]),
		series('gpu.eu_idle', 'gpu0', 'share', [0.25, 0.25, 0.5]),
		series('gpu.sm_active', 'gpu0', 'share', [null, null, null]),
		series('gpu.sm_active', 'gpu1', 'share', [1, 1, 0.75]),
		series('gpu.sm_occupancy', 'gpu1', 'share', [0.5, 0.5, 0.5]),
		series('net.receive', 'net:eth0', 'B/s', [1, 2, 3]),
		series('net.receive', 'net:ib0', 'B/s', [4, 5, 6]),
	]), stored(Array.from({ length: 256 }, (_, cpu) => series('cpu.busy', `cpu${cpu}`, 'share', [0, cpu % 2, null])))]);

	assert.deepEqual(await page.locator('.board h2').allTextContents(), ['CPUs', 'FLOP/s against FLOPs per byte',
		'Floating point', 'GPU execution units gpu0', 'GPU activity gpu1', 'FLOPs per byte', 'Network received']);
	assert.deepEqual(await stage.plotted('net.receive<net:ib0>'), [[1000, 4], [2000, 5], [3000, 6]]);
	assert.deepEqual(await stage.plotted('FLOP/B').then((dots) => dots.map(([, x]) => x)), [0.5, 2]);
	assert.deepEqual(await page.evaluate(() => [0, 1].map((row) => window.graphOf('FLOP/B').getValue(row, 1))), [1e9, 4e9]);
	assert.deepEqual(await stage.plotted('gpu.eu_active<gpu0>'), [[1000, 0.5], [2000, null], [3000, 0.25]]);
	assert.deepEqual(await page.evaluate(() => {
		const graph = window.graphOf('gpu.eu_idle<gpu0>');

		graph.setSelection(2);
		return graph.selPoints_.map((point) => [point.name, point.yval_stacked]);
	}), [['gpu.eu_idle<gpu0>', 1], ['gpu.eu_stall<gpu0>', 0.5], ['gpu.eu_active<gpu0>', 0.25]]);

	const [even, odd, gap] = await Promise.all([[0.5, 254], [0.5, 255], [0.9, 255]].map(([x, row]) =>
		pixel('CPUs', x, row / 256)));

	assert.ok(even[3] === 255 && odd[0] < even[0] && gap[3] === 0, `${even} ${odd} ${gap}`);
	await page.goto('about:blank');
	await page.goto(stage.origin);
});

check('the stall reasons share a plot, each in its own colour, and are never stacked', async (page) => {
	const reasons = ['aluwr', 'barrier', 'control', 'instfetch', 'other', 'pipestall', 'ps_dependency', 'sbid', 'sendwr'];

	await page.goto('about:blank');
	await page.goto(`${stage.origin}/#/nowhere`);
	await stage.state('wrong');
	await page.evaluate(async (reply) => {
		const [{ Board }, { fromStored }] = await Promise.all(['board', 'timeline'].map((name) => import(`/web/${name}.js`)));
		const board = new Board();

		document.getElementById('content').replaceChildren();
		document.querySelector('main').append(board.element);
		board.show({ timeline: fromStored(reply), period: { from: 0, to: 2 }, catalog: new Map(), live: false });
	}, { step: 1, seconds: [1, 1], times: [1, 2].map((second) => new Date(second * 1000).toISOString()),
		series: reasons.map((reason, i) => ({ metric: `gpu.eu_stall_${reason}`, scope: 'gpu0', unit: 'share',
			values: [i / 16, 0.5], coverage: [], reasons: [] })) });

	assert.deepEqual(await page.locator('.board h2').allTextContents(), ['GPU stall reasons, which overlap gpu0']);
	assert.deepEqual(await stage.plotted('gpu.eu_stall_barrier<gpu0>'), [[1000, 0.0625], [2000, 0.5]]);
	assert.deepEqual(await page.evaluate(() => {
		const graph = window.graphOf('gpu.eu_stall_barrier<gpu0>');

		return [graph.getOption('stackedGraph'), new Set(graph.getColors()).size];
	}), [false, 9]);
	await page.goto('about:blank');
	await page.goto(stage.origin);
});

check('the first line says what is wrong with the node, and on which device', async (page) => {
	const reading = (metric, scope, unit, value) => ({ metric, scope, unit, value });
	const line = page.locator('.health');
	let values = [reading('fs.used', 'fs:/', 'B', 10), reading('fs.size', 'fs:/', 'B', 1000),
		reading('net.up', 'net:eth8', 'share', 1), reading('net.up', 'net:unplugged', 'share', 0),
		reading('memory.oom_kills', 'node', '1/s', 0)];

	await line.waitFor();
	await page.route(/window=1m/, (route) => route.fulfill({ json: { values } }));
	await line.getByText('3 metrics checked').waitFor();
	assert.match(await line.textContent(), /^No warnings in the last minute/);

	values = [...values.filter(({ scope }) => scope !== 'net:eth8'),
		reading('fs.used', 'fs:/<b>', 'B', 19), reading('fs.size', 'fs:/<b>', 'B', 20),
		reading('net.up', 'net:eth8', 'share', 0), reading('net.up', 'net:gone', 'share', null)];
	await line.getByText('2 warnings').waitFor();
	assert.equal(await line.locator('span').textContent(),
		'fs:/<b>: nearly full (fs.used 95 %); net:eth8: link down (net.up 0 %)');
	await page.unrouteAll();
});

check('jobs ask for the token, which stays out of every URL', async (page) => {
	await stage.go('#/jobs', 'locked');
	await page.keyboard.type('wrong\n');
	await page.getByText('not a bearer token').waitFor();
	await page.keyboard.type(` ${TOKEN} \n`);
	await stage.state('live');
	await page.getByText('No job ran').waitFor();
	assert.deepEqual([page.url(), ...stage.urls].filter((url) => url.includes(TOKEN) || !url.startsWith(stage.origin)), []);
}, /status of 40[13]/);

check('the top processes are named, live and for a period, and their commands stay text', async (page) => {
	const from = new Date().toISOString();
	const program = '<img/src=x/onerror=alert(1)><b>d</b>'; // a reader gets no arguments
	const hog = stage.spawn('bash', ['-c', 'exec -a "$0" perl -e "$1"', program, '$x = "x"; $x x= 600 << 20; 1 while 1']);
	const row = () => card('Top processes').getByRole('row').filter({ hasText: program });

	try {
		await stage.go('#/?processes=memory', 'live');
		await row().filter({ hasText: /6\d\d MiB/ }).waitFor();
	} finally {
		hog.kill();
	}
	await stage.go(`#/?from=${from}&to=${new Date().toISOString()}&processes=memory`, 'past');
	await card('Top processes').getByText('of this period').waitFor();
	assert.equal(await row().getByRole('cell').first().textContent(), String(hog.pid));
	assert.equal(await page.locator('.processes :is(img, .command b)').count(), 0);
	await stage.go('#/jobs', 'live');
});

check('a job named with HTML stays text, and its page has its report and timeline', async (page) => {
	const run = stage.spawn('hwtally', ['run', '--', 'sh', '-c', 'dd if=/dev/zero of=/dev/null bs=9M count=1; cat', NAME],
		['pipe', 'ignore', 'ignore']);

	await page.locator('.badge.running').waitFor();

	const [{ job, command }] = (await stage.api('jobs')).jobs;

	assert.ok(command.includes(NAME));
	assert.equal(await page.locator('td.command').textContent(), command);
	assert.ok((await stage.download(page.locator('#save'))).includes(`,"${command.replaceAll('"', '""')}",`));
	await stage.change(() => page.getByRole('link', { name: job }).click(), 'live');
	run.stdin.end();
	await once(run, 'exit');
	await stage.state('past');
	assert.equal(await page.locator('code.command').textContent(), command);
	assert.equal(await page.locator('#content :is(img, code b)').count(), 0);

	// Before its start the store has no such job, which is no error.
	await stage.go(`#/job/${job}?from=2020-01-01T00:00:00Z&to=2020-01-02T00:00:00Z`, 'past');
	await page.getByText('Nothing was recorded').waitFor();
	await stage.change(() => page.getByRole('link', { name: 'Whole job' }).click(), 'past');

	const faults = (await stage.api(`jobs/${job}`)).rows.find(({ metric }) => metric === 'cpu.page_faults');
	const row = await card('Report').getByRole('row', { name: 'cpu.page_faults' }).getByRole('cell').allTextContents();

	assertShows(row[1], faults.total);
	assertShows(row[2], faults.cumulative);
	await storeReaches(Date.now());

	const some = (points) => points.filter(([, value]) => value !== null);
	const stored = some(pairs(await stage.api('history', { scope: `job:${job}`, metrics: 'cpu.page_faults' })));
	const plotted = await eventually(async () => {
		const points = some(await stage.plotted(`cpu.page_faults<job:${job}>`));

		assert.ok(points.at(-1)[0] >= stored.at(-1)[0]);
		return points;
	});

	assert.ok(stored.some(([, value]) => value > 0));
	assert.deepEqual(plotted, stored);
}, /status of 404/);

check('each job shows how it ended, and which of its figures are uncertain', async (page) => {
	const post = (query) => once(stage.spawn('curl', ['-sf', '--noproxy', '*', '-X', 'POST', '--unix-socket',
		`${stage.dir}/api.sock`, `http://localhost/v1/jobs/${query}`]), 'exit');
	const ends = { 71: 'outcome=timeout&signal=15', 72: 'exit_status=0', 73: 'outcome=completed', 74: 'exit_status=3' };
	const rows = [
		{ metric: 'time.wall', unit: 's', total: 2, coverage: 1, flags: ['estimated'] },
		{ metric: 'memory.peak', unit: 'B', total: 2048, coverage: 0.5 },
		{ metric: 'memory.peak_with_cache', unit: 'B', total: 4096, coverage: 1 },
		{ metric: 'cpu.flops', unit: 'FLOP/s', total: 5, coverage: 1, flags: ['partial'] },
	];
	const cells = (job) => page.locator('tr', { has: page.getByRole('link', { name: job, exact: true }) })
		.getByRole('cell').allTextContents();

	for (const [job, end] of Object.entries(ends)) {
		await post(`${job}?uid=0`);
		await post(`${job}?end=yes&${end}`);
	}
	// This machine's counters give no such rows.
	const list = await stage.api('jobs');

	Object.assign(list.jobs.find(({ job }) => job === '71'), { wallclock: 2, rows });
	await page.route('**/v1/jobs?*', (route) => route.fulfill({ json: list }));
	await stage.go('#/jobs', 'live');
	assert.deepEqual(await Promise.all(Object.keys(ends).map(async (job) => (await cells(job))[1])),
		['timeout (SIGTERM)', 'outcome unknown', 'completed', 'failed (exit 3)']);
	assert.equal(await page.locator('.badge.failed').count(), 2);
	assert.deepEqual((await cells('71')).slice(5).filter((text) => text !== '–'), ['2 s ≈', '5 FLOP/s †', '2 KiB ~', '4 KiB']);

	const csv = await stage.download(page.locator('#save'));

	assert.match(csv, /,memory.peak_with_cache \[B\],outcome,signal,coverage,flags\r\n/);
	assert.match(csv, /,4096,timeout,SIGTERM,memory.peak=0.5,time.wall=estimated cpu.flops=partial\r\n/);
	await page.unrouteAll();
});

check('a daemon that hangs or stops is not shown as live, and its absence is a gap', async (page) => {
	const assertExpired = async () => {
		await stage.state('stale');
		assert.deepEqual([...new Set(await tiles())], ['–']);
		assert.ok(await page.locator('.health').isHidden());
		assert.equal(await page.locator('.legend b').count(), 0);
	};

	await page.mouse.move(0, 0);
	await stage.go('#/?range=1m', 'live');

	const up = Date.now() - 500;

	stage.daemon.kill('SIGSTOP');
	await assertExpired();
	stage.daemon.kill('SIGCONT');
	await stage.state('live');

	await stage.stopDaemon();

	const down = Date.now();

	await page.getByText('does not answer').waitFor();
	await assertExpired();
	await eventually(() => assert.ok(Date.now() > down + 2500)); // wide enough to see

	await stage.startDaemon(['metrics.site.double=2 * cpu.page_faults']);
	await stage.state('live');
	assert.notEqual((await tiles())[0], '–');
	await card('site.double').waitFor();

	const from = up - 4000, to = Date.now() + 1000;
	const [there, gone] = [up, down + 1250].map((time) => (time - from) / (to - from));

	await stage.go(`#/?from=${new Date(from).toISOString()}&to=${new Date(to).toISOString()}`, 'past');
	await eventually(async () => assert.ok((await stage.plotted(FAULTS)).some(([time, value]) => time > down && value)));
	assert.equal((await stage.plotted(FAULTS)).find(([time]) => time > down)[1], null);
	assert.equal((await pixel('CPUs', gone, 0.01))[3], 0);
	assert.equal((await pixel('CPUs', there, 0.01))[3], 255);
	assert.equal((await pixel('Memory used', gone, 0.88))[3], 0);
	assert.notEqual((await pixel('Memory used', there, 0.88))[3], 0);
}, NO_ANSWER);

check('while the sampler is stuck nothing is live, and the history can be read', async (page) => {
	const tasks = `/proc/${stage.daemon.pid}/task`;
	const thread = fs.readdirSync(tasks).find((id) => fs.readFileSync(`${tasks}/${id}/comm`, 'utf8') === 'sampler\n');
	const holder = stage.spawn('python3', ['tests/cli/privilege_manager.py', 'hold', thread]);

	try {
		await eventually(async () => assert.equal((await fetch(`${stage.origin}/healthz`)).status, 503));
		await stage.go(`#/?${new URLSearchParams(period)}`, 'past');
		await page.evaluate(() => {
			window.states = new Set();
			new MutationObserver(() => window.states.add(document.body.dataset.state))
				.observe(document.body, { attributes: true });
		});
		await stage.go('#/', 'stale');
		assert.match(await page.getByRole('alert').textContent(), /sampling has stalled/);
		assert.deepEqual(await page.evaluate(() => [...window.states]), ['loading', 'stale']);
	} finally {
		holder.kill(); // or no later test could stop the daemon
	}
	await stage.state('live');
}, NO_ANSWER);

check('it is dark when asked, and fits a phone', async (page) => {
	const brightness = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));

	assert.ok(await brightness() > 200);
	await page.emulateMedia({ colorScheme: 'dark' });
	assert.ok(await brightness() < 50);
	await page.setViewportSize({ width: 340, height: 700 });
	await eventually(async () => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340));
	await stage.go('#/jobs', 'live');
	assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340);
});

// With the NVML of tests/support/fake_nvml.c.
check('NVIDIA GPUs are compared in one plot, and one that has no values is named with its cause', async (page) => {
	const tell = (gpu, words) => {
		fs.mkdirSync(`${stage.dir}/drivers/nvidia/0000:0${gpu}:00.0`, { recursive: true });
		fs.writeFileSync(`${stage.dir}/draft`, words);
		fs.renameSync(`${stage.dir}/draft`, `${stage.dir}/0000:0${gpu}:00.0`);
	};
	const legend = (name) => card(name).locator('.legend span').evaluateAll((all) =>
		all.map((span) => `${span.firstChild.className} ${span.textContent}`));

	['blocks=33 no_gpm=1', 'blocks=33', 'error=15', 'blocks=66', 'blocks=132', 'blocks=0']
		.forEach((words, gpu) => tell(gpu, words));
	await page.goto('about:blank');
	await stage.stopDaemon();
	await stage.startDaemon([], [...UNSHARE, 'mount --bind "$0" /sys/bus/pci/drivers && exec "$@"', `${stage.dir}/drivers`,
		'env', `LD_LIBRARY_PATH=${process.env.HWTALLY_BUILD}/tests/nvml`, `FAKE_NVML=${stage.dir}`]);

	// The last step of so long a time is a mean with what came before, and may end in the future.
	for (const scope of ['gpu1', 'gpu3', 'gpu4', 'gpu5']) {
		await eventually(async () => assert.ok((await stage.api('history',
			{ metrics: 'gpu.sm_active', scope, from: '-1d', step: '5m' })).series[0].values.some((value) => value !== null)));
	}
	// This view reads the store only every 75 s, so open it until its first read has the GPUs.
	await eventually(async () => {
		await page.goto('about:blank');
		await page.goto(`${stage.origin}/#/?range=1d`);
		await stage.state('live');
		await card('GPU activity SM active').waitFor({ timeout: 3000 });
	});
	tell(1, 'blocks=99');

	const changed = await eventually(async () => {
		const { seq, values } = await stage.api('snapshot', { metrics: 'gpu.sm_active', scope: 'gpu1' });

		assert.ok(values[0].value > 0.26);
		return seq;
	});

	// The page asks for at most three snapshots before it draws, so by the fourth it has drawn a later interval.
	for (let i = 0; i < 4; i++)
		await page.waitForResponse(async (reply) => reply.url().includes('/v1/snapshot') && (await reply.json()).seq > changed);
	assert.deepEqual(await legend('GPU activity SM active'),
		['colour1 gpu1 75.0 %', 'colour3 gpu3 50.0 %', 'colour4 gpu4 100 %', 'colour5 gpu5 0 %']);
	assert.ok((await stage.plotted('gpu.sm_active<gpu1>')).findLast(([, value]) => value)[0] <= Date.now());
	assert.match(await page.locator('.missing summary').textContent(), /gpu.busy of gpu2 .*fallen off the bus/);
	assert.match(await page.locator('.missing dl').textContent(), /Hopper or newer\.gpu.sm_active of gpu0/);

	await once(stage.spawn('hwtally', ['run', '--', 'sh', '-c', 'echo blocks=66 pids=$$ >$0.new; mv $0.new $0; sleep 2.5',
		`${stage.dir}/0000:03:00.0`]), 'exit');
	await stage.go('#/jobs?sort=-gpu.sm_active', 'live');
	assert.match(await page.locator('tbody tr').first().textContent(), /sleep 2.5.*50\.0 %/);
});

check('without dygraphs and without a store there are live tables', async (page) => {
	await page.goto('about:blank');
	await stage.stopDaemon();
	await stage.startDaemon([], [...UNSHARE,
		'mount -t tmpfs none /usr/share/javascript/dygraphs && exec "$@" --db none', 'sh']);
	await page.goto(stage.origin);
	await stage.state('live');
	assert.ok(await page.getByText('libjs-dygraphs').isVisible());
	assert.equal(await page.locator('.graph canvas').count(), 0);

	const [tile, cell] = await page.evaluate(() => ['.tile[title="memory.used"] dd', '[aria-label="Memory used"] td b']
		.map((selector) => document.querySelector(selector).textContent));

	assert.match(cell, /^[\d.]+ [MG]iB$/);
	assert.equal(cell, tile);
});
