// Which metrics share a plot, and what people call them. Other metrics share one by group and unit.
import { valueOf } from './timeline.js';

/**
 * @typedef {object} Recipe
 * @property {string} title
 * @property {Record<string, string>} metrics each with its label; in a stack, from the bottom
 * @property {boolean} [stacked] the parts of a whole
 * @property {boolean} [whole] the axis runs to 100 %, whatever the values are
 *
 * @typedef {{key: string, metric: string, label: string, number?: number}} Line its number keeps its colour from plot to plot
 * @typedef {Omit<Recipe, 'metrics'> & {scope: string, unit: string, lines: Line[]}} Panel
 */

/** @param {string} title @param {string} metric @param {boolean} [whole] @returns {Recipe} */
const single = (title, metric, whole) => ({ title, metrics: { [metric]: '' }, whole });

/** @type {Recipe[]} */
const RECIPES = [
	{ title: 'Floating point', metrics: { 'cpu.flops': 'all', 'cpu.flops_dp': 'double', 'cpu.flops_sp': 'single' } },
	{ title: 'Memory bandwidth', metrics: { 'memory.bandwidth': 'all', 'memory.read': 'read', 'memory.write': 'write' } },
	{ title: 'GPU execution units', stacked: true,
		metrics: { 'gpu.eu_active': 'active', 'gpu.eu_stall': 'stall', 'gpu.eu_idle': 'idle' } },
	// A unit can wait for several things at once, so these are not the parts of a whole.
	{ title: 'GPU stall reasons, which overlap',
		metrics: { 'gpu.eu_stall_sbid': 'scoreboard', 'gpu.eu_stall_sendwr': 'send', 'gpu.eu_stall_barrier': 'barrier',
			'gpu.eu_stall_aluwr': 'result', 'gpu.eu_stall_pipestall': 'pipe', 'gpu.eu_stall_control': 'branch',
			'gpu.eu_stall_instfetch': 'fetch', 'gpu.eu_stall_ps_dependency': 'pixel order', 'gpu.eu_stall_other': 'other' } },
	{ title: 'GPU activity', whole: true,
		metrics: { 'gpu.sm_active': 'SM active', 'gpu.sm_occupancy': 'occupancy', 'gpu.dram_active': 'memory' } },
	{ title: 'GPU arithmetic', whole: true,
		metrics: { 'gpu.tensor_active': 'tensor', 'gpu.fp64_active': 'FP64', 'gpu.fp32_active': 'FP32' } },
	{ title: 'GPU floating point, if all are FMAs', metrics: { 'gpu.flops_dp': 'double', 'gpu.flops_sp': 'single' } },
	single('GPU memory bandwidth', 'gpu.memory_bandwidth'),
	single('Instructions per cycle', 'cpu.ipc'),
	{ title: 'Pipeline slots', stacked: true,
		metrics: { 'topdown.retiring': 'retiring', 'topdown.backend': 'back end', 'topdown.frontend': 'front end',
			'topdown.bad_speculation': 'speculation' } },
	{ title: 'Power', metrics: { 'power.package': 'package', 'power.dram': 'DRAM' } },
	single('CPU busy', 'cpu.busy', true),
	single('CPUs used', 'cpu.used'),
	single('CPU frequency', 'cpu.frequency'),
	single('Memory used', 'memory.used'),
	single('Vector share', 'cpu.vector_share', true),
	single('FLOPs per byte', 'cpu.flops_per_byte'),
	{ title: 'Miss ratios', metrics: { 'cpu.llc_miss_ratio': 'last-level cache', 'cpu.branch_miss_ratio': 'branches' } },
	{ title: 'Instructions and cycles', metrics: { 'cpu.instructions': 'instructions', 'cpu.cycles': 'cycles' } },
	single('GPU busy', 'gpu.busy', true),
	{ title: 'GPU engines', whole: true,
		metrics: { 'gpu.render_busy': 'render', 'gpu.compute_busy': 'compute', 'gpu.copy_busy': 'copy',
			'gpu.video_busy': 'video', 'gpu.video_enhance_busy': 'enhance', 'gpu.sleep': 'asleep' } },
	single('GPU occupancy', 'gpu.eu_occupancy', true),
	single('GPU stalled cycles', 'gpu.eu_stall_cycles'),
	single('GPU frequency', 'gpu.frequency'),
	{ title: 'GPU memory', metrics: { 'gpu.memory_used': 'used', 'gpu.memory_total': 'total' } },
	single('GPU power', 'power.gpu'),
	single('GPU temperature', 'gpu.temperature'),
	{ title: 'GPU throttling', whole: true,
		metrics: { 'gpu.throttled': 'any', 'gpu.throttled_power': 'power', 'gpu.throttled_heat': 'heat' } },
	{ title: 'GPU PCIe', metrics: { 'gpu.pcie_receive': 'received', 'gpu.pcie_transmit': 'sent' } },
	{ title: 'GPU links', metrics: { 'gpu.link_receive': 'received', 'gpu.link_transmit': 'sent' } },
	{ title: 'GPU faults', metrics: { 'gpu.errors': 'ECC', 'gpu.xid_errors': 'Xid' } },
	{ title: 'Network', metrics: { 'net.receive': 'received', 'net.transmit': 'sent' } },
	{ title: 'Network faults', metrics: { 'net.errors': 'errors', 'net.drops': 'drops' } },
	single('Context switches', 'cpu.context_switches'),
	single('Page faults', 'cpu.page_faults'),
	single('Migrations', 'cpu.migrations'),
];

/** @param {Recipe} recipe @param {[string, Series][]} present @returns {Panel[]} */
function follow({ metrics, ...look }, present) {
	const own = Object.keys(metrics).flatMap((name) => present.filter(([, { metric }]) => metric === name));
	const scopes = [...new Set(own.map(([, { scope }]) => scope))];
	const names = [...new Set(own.map(([, { metric }]) => metric))], alone = names.length === 1;

	// With more GPUs or sockets than metrics, a plot for each metric takes less room, and compares them.
	if (scopes.length > names.length && (alone || !look.stacked))
		return names.map((name) => ({ ...look, stacked: false, unit: own[0][1].unit,
			scope: alone && metrics[name] === 'all' ? '' : metrics[name],
			lines: own.filter(([, { metric }]) => metric === name).map(([key, { metric, scope }]) =>
				({ key, metric, label: scope,
					number: scope.includes(':') ? scopes.indexOf(scope) : Number(/\d*$/.exec(scope)) })) }));
	return scopes.map((scope) => {
		const lines = own.filter(([, series]) => series.scope === scope)
			.map(([key, { metric }]) => ({ key, metric, label: alone ? metric : metrics[metric] }));

		return { ...look, scope: /^(node|job:.*)$/.test(scope) ? '' : scope, unit: own[0][1].unit, lines };
	});
}

/** A site's own metrics have no group, and get a plot each. @param {Series[]} all @param {Map<string, Metric>} catalog */
function improvise(all, catalog) {
	/** @type {Map<string, Record<string, string>>} */
	const plots = new Map();

	for (const { metric, unit } of all) {
		const group = catalog.get(metric)?.group, key = group ? `${group} ${unit}` : metric;

		plots.set(key, { ...plots.get(key), [metric]: metric.replace(`${group}.`, '') });
	}
	return [...plots.values()].map((metrics) => {
		const [first, ...others] = Object.keys(metrics);

		return others.length ? { title: `${catalog.get(first)?.group}: ${Object.values(metrics).join(', ')}`, metrics }
			: single(first, first);
	});
}

/** Plots for the series that have a value. @param {Timeline} timeline @param {Map<string, Metric>} catalog */
export function choosePanels({ series, points }, catalog) {
	const present = [...series].filter(([key]) => points.some((point) => valueOf(point, key) !== null));
	const others = present.map(([, each]) => each)
		.filter(({ metric }) => !RECIPES.some(({ metrics }) => Object.hasOwn(metrics, metric)));

	return [...RECIPES, ...improvise(others, catalog)].flatMap((recipe) => follow(recipe, present));
}
