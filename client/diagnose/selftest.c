/* hwtally selftest: known work, compared with what the counters make of it. */
#include "base/parse.h"
#include "client/diagnose/printout.h"
#include "client/diagnose/workload_runner.h"
#include "client/render/footnotes.h"
#include "client/render/units.h"
#include "client/verb.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_DURATION_NS SECOND_NS
#define RETRY_FOR_NS (20 * SECOND_NS)
#define LONGEST_DAEMON_INTERVAL_S 2 /* a try lasts more than two intervals */

static const struct option_spec option_cpu = { "cpu", "N",
					       "work on this CPU (default: the idlest)" };
static const struct option_spec option_duration = { "duration", "DURATION",
						    "of each piece of work (default: 1s)" };
static const struct option_spec option_flops_detail = {
	"flops-detail", NULL, "without a daemon, count each precision apart"
};

struct selftest {
	struct workload_runner runner;
	struct series_set baseline;
	struct checks checks;
	const char *advice;
};

/* Lower is better: CPUs that count FLOPs come first, and among them the idlest. */
static double rank_cpu(const struct series_set *baseline, int cpu)
{
	char scope[16];

	snprintf(scope, sizeof(scope), "cpu%d", cpu);
	const struct series *busy = series_set_find(baseline, "cpu.busy", scope);
	const struct series *flops = series_set_find(baseline, "cpu.flops", scope);

	return (busy && !busy->reason ? busy->results->value : 1) +
	       (flops && !flops->reason ? 0 : 2);
}

/* wanted is a CPU, or -1 for the best allowed one. Returns the CPU, or a negative errno. */
static int pin_to_cpu(int wanted, const struct series_set *baseline, struct error *err)
{
	size_t size = CPU_ALLOC_SIZE(IDSET_MAX_ID + 1);
	cpu_set_t *set = xzalloc(size);
	int cpu = wanted;

	sched_getaffinity(0, size, set);
	for (int other = 0; wanted < 0 && other <= IDSET_MAX_ID; other++)
		if (CPU_ISSET_S((size_t)other, size, set) &&
		    (cpu < 0 || rank_cpu(baseline, other) < rank_cpu(baseline, cpu)))
			cpu = other;
	CPU_ZERO_S(size, set);
	CPU_SET_S((size_t)cpu, size, set);
	if (sched_setaffinity(0, size, set) < 0)
		cpu = error_mistake(err, "usage", "there is no CPU %d that this process may run on",
				    cpu);
	free(set);
	return cpu;
}

static void add_range(struct table *table, const struct check *check)
{
	struct quantity low = human_quantity(check->low, check->unit);
	struct quantity high = human_quantity(check->high, check->unit);
	struct text range = { 0 };

	if (!isnan(check->low))
		text_add(&range, low.text);
	if (strcmp(high.text, low.text) != 0)
		text_printf(&range, " to %s", high.text);
	if (check->tolerance > 0)
		text_printf(&range, " +-%.0f %%", 100 * check->tolerance);
	table_add_text(table, range.data);
	text_free(&range);
}

/* How far the count is outside what was expected. */
static void add_deviation(struct table *table, const struct check *check)
{
	double nearest = fmin(fmax(check->measured, check->low), check->high);
	char text[32] = "";

	if (check->tolerance > 0)
		snprintf(text, sizeof(text), "%+.2f %%", 100 * (check->measured / nearest - 1));
	table_add_text(table, text);
}

static void add_checks(struct text *out, enum format format, const struct checks *checks)
{
	static const char *const columns[][2] = {
		{ "verdict", "VERDICT" },
		{ "metric", "METRIC" },
		{ "scope", "SCOPE" },
		{ "measured", "MEASURED" },
		{ NULL, "EXPECTED" },
		{ NULL, "OFF BY" },
		{ "low" },
		{ "high" },
		{ "tolerance" },
		{ "coverage", "COVERAGE" },
		{ "others" },
		{ "reason" },
		{ "detail" },
		{ "work", "WORK" },
	};
	struct table table = { .hide_empty_columns = true };

	table_add_columns(&table, columns, ARRAY_SIZE(columns));
	ARRAY_FOR_EACH(check, checks->items, checks->n) {
		table_add_text(&table, verdict_name(check->verdict));
		table_add_text(&table, check->metric);
		table_add_text(&table, check->scope);
		table_add_quantity(&table, check->measured, check->unit);
		add_range(&table, check);
		add_deviation(&table, check);
		table_add_quantity(&table, check->low, check->unit);
		table_add_quantity(&table, check->high, check->unit);
		table_add_quantity(&table, check->tolerance, "share");
		table_add_quantity(&table, check->coverage, "share");
		table_add_quantity(&table, check->others, "ratio");
		table_add_text(&table, check->reason);
		table_add_text(&table, check->reason ? check->detail : NULL);
		table_add_text(&table, check->work);
	}
	printout_add_table(out, format, "checks", &table);
}

static void add_summary(struct text *out, const struct selftest *test)
{
	const struct checks *checks = &test->checks;
	struct table table = printout_topics();
	struct footnotes footnotes = { 0 };
	size_t failed = checks_count(checks, VERDICT_FAILED);

	ARRAY_FOR_EACH(check, checks->items, checks->n)
		if (check->reason)
			footnotes_add(&footnotes, check->metric, check->reason, check->detail);
	footnotes_finish(&footnotes, table.width, out);
	table_add_topic(&table, "Result", "%zu passed, %zu failed, %zu not checked",
			checks_count(checks, VERDICT_PASSED), failed,
			checks_count(checks, VERDICT_NOT_CHECKED));
	printout_add_topic(&table, "",
			   failed ? "Do not trust the metrics that failed, and please send this "
				    "report to hwtally's maintainers."
				  : NULL);
	printout_add_topic(&table, "GPU", test->advice);
	printout_add_table(out, FORMAT_TABLE, NULL, &table);
}

static int print_checks(enum format format, const struct selftest *test, struct error *err)
{
	struct machine_info machine;
	struct text out = { 0 };

	machine_read(&machine, host_linux());
	printout_add_head(&out, format, test->runner.probe, &machine);
	machine_free(&machine);
	add_checks(&out, format, &test->checks);
	if (format == FORMAT_TABLE)
		add_summary(&out, test);
	else if (format == FORMAT_JSON)
		text_add(&out, "}\n");
	return output_finish(&out, err);
}

static int read_options(const struct args *args, struct workload_runner *runner, struct error *err)
{
	const char *cpu = args_value(args, &option_cpu);
	uint64_t number = 0;

	if (cpu && (parse_u64(cpu, &number, err) < 0 || number > IDSET_MAX_ID))
		return error_mistake(err, "usage", "--cpu: '%.80s' is not the number of a CPU",
				     cpu);
	runner->cpu = cpu ? (int)number : -1;
	runner->duration_ns = DEFAULT_DURATION_NS;
	return args_duration_within(args, &option_duration, 100 * MS_NS, 30 * SECOND_NS,
				    &runner->duration_ns, err);
}

static int check_probe(const struct probe *probe, struct error *err)
{
	if (probe->remote)
		return error_say(err, -EREMOTE, "the daemon counts on %.80s, so run selftest there",
				 probe->host_name);
	if (probe->interval_s > LONGEST_DAEMON_INTERVAL_S)
		return error_say(
			err, -ETIME,
			"the daemon samples only every %g s, too seldom for this; use --local",
			probe->interval_s);
	return 0;
}

static int run_checks(struct selftest *test, struct error *err)
{
	struct workload_runner *runner = &test->runner;
	int status = runner->probe->ops->sample(runner->probe, &test->baseline, err);

	if (status < 0)
		return status;
	runner->cpu = pin_to_cpu(runner->cpu, &test->baseline, err);
	if (runner->cpu < 0)
		return runner->cpu;
	runner->baseline = &test->baseline;
	runner->retry_until_ns = host_now(host_linux(), CLOCK_MONOTONIC) + RETRY_FOR_NS;

	struct workload *workloads;
	size_t n = workload_list(&workloads);

	for (size_t i = 0; i < n && status == 0; i++)
		status = workload_runner_run(runner, &workloads[i], &test->checks, err);
	free(workloads);
	test->advice = checks_add_gpus(&test->baseline, &test->checks);
	return status;
}

static int run(const struct args *args, struct error *err)
{
	const struct settings settings = { .defaults = true,
					   .flops_detail = args_value(args, &option_flops_detail),
					   .oa = OA_ALWAYS };
	struct selftest test = { 0 };
	int status = read_options(args, &test.runner, err);

	if (status == 0)
		status = probe_open(args, &settings, &test.runner.probe, err);
	if (status == 0)
		status = check_probe(test.runner.probe, err);
	if (status == 0)
		status = run_checks(&test, err);
	if (status == 0)
		status = print_checks(args->format, &test, err);
	if (status == 0)
		status = checks_exit_status(&test.checks);
	free(test.checks.items);
	series_set_free(&test.baseline);
	probe_close(test.runner.probe);
	return status;
}

const struct verb verb_selftest = {
	.name = "selftest",
	.summary = "compare the counters with known work",
	.description =
		"Runs known work on one CPU and compares it with what the daemon counts, or\n"
		"without one with counters of its own. It exits with 1 if they disagree, and\n"
		"with 3 if nothing could be checked. Use an idle node.\n",
	.options = OPTIONS(&option_local, &option_cpu, &option_duration, &option_flops_detail,
			   &option_format),
	.run = run,
};
