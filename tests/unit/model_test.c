/* Formulas, layouts, scopes and the fold, with no source behind them. */
#include "job/filter.h"
#include "model/fold.h"
#include "tests/support/check.h"

static int any_name(void *user, const void *context, const char *name,
		    struct formula_meaning *meaning, struct error *err)
{
	meaning->operand = name;
	return 0;
}

static void formulas_follow_arithmetic(void **state)
{
	static const struct {
		const char *text;
		double value; /* with 6 and 3 for the names, in order of appearance */
		bool linear;
	} cases[] = {
		{ "a + b * 2", 12, true },
		{ "(a + b) * 2", 18, true },
		{ "a - b - a", -3, true },
		{ "a / 2 / 3", 1, true },
		{ "-a * -2e0", 12, true },
		{ "a / b", 2, false },
		{ "a + 1", 7, false },
		{ "1 / a * 12", 2, false },
		{ "MAX(a, b) - min(a, b)", 3, false },
		{ "(a > b) * (a < 7)", 1, false },
		{ "'a-b' - b", 3, true },
	};
	const double values[] = { 6, 3 };
	struct formula *formula;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(formula_compile(cases[i].text, any_name, NULL, NULL, &formula, &err));
		assert_near(formula_evaluate(formula, values, NULL), cases[i].value, 1e-12);
		assert_int_equal(formula->linear, cases[i].linear);
		formula_free(formula);
	}
	/* Neither max() nor a second division may turn "unknown" into a number. */
	assert_ok(
		formula_compile("max(0, 1 / (a / (b - 3)))", any_name, NULL, NULL, &formula, &err));
	assert_true(isnan(formula_evaluate(formula, values, NULL)));
	formula_free(formula);
}

static void formula_mistakes_are_named(void **state)
{
	static const char *const cases[][2] = {
		{ "", "at the end" },
		{ "a +", "a name, a number or '('" },
		{ "a b", "an operator before 'b'" },
		{ "a * 1,5", "before ',5'" },
		{ "sqrt(a)", "function 'sqrt'" },
		{ "min(a)", "','" },
		{ "1 + 2", "names no event" },
		{ "a * 1e999", "finite" },
	};
	char deep[200] = { 0 };
	struct formula *formula;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_fails(formula_compile(cases[i][0], any_name, NULL, NULL, &formula, &err),
			     cases[i][1]);
	memset(deep, '(', sizeof(deep) - 1);
	assert_fails(formula_compile(deep, any_name, NULL, NULL, &formula, &err), "32 levels");
}

static void add_shape(struct layout *layout, enum level level, const char *counter, int n_rows)
{
	struct shape *shape = shape_new(level);

	shape_add_counter(shape, counter, "test", 1, false);
	for (int id = 0; id < n_rows; id++)
		shape_add_row(shape, id, "");
	layout_add_shape(layout, shape);
}

static struct metric *add_metric(struct layout *layout, const char *name, const char *unit,
				 const char *formula)
{
	struct metric *metric = catalog_add(&layout->catalog, METRIC_BUILTIN, name, unit);

	metric_define(metric, formula);
	return metric;
}

/* Four CPUs, each a NUMA node, in two sockets; and two GPUs. */
static int make_layout(void **state)
{
	struct layout *layout = layout_new();
	struct error err;

	for (int cpu = 0; cpu < 4; cpu++)
		topology_add_cpu(&layout->topology,
				 (struct topology_cpu){ { cpu, cpu, cpu, cpu / 2 } });
	strset_add(&layout->topology.gpus, "0000:00:02.0");
	strset_add(&layout->topology.gpus, "0000:03:00.0");
	add_shape(layout, LEVEL_CPU, "flops", 4);
	add_shape(layout, LEVEL_SOCKET, "joules", 2);
	add_shape(layout, LEVEL_GPU, "busy", 2);
	add_metric(layout, "m.flops", "FLOP/s", "flops")->implausible = xstrdup("avg(flops) < 20");
	add_metric(layout, "m.power", "W", "joules");
	add_metric(layout, "m.efficiency", "ratio", "m.flops / m.power");
	add_metric(layout, "m.gpu", "share", "avg(busy) / 100");
	add_metric(layout, "m.absent", "1/s", "flops + nothing");
	assert_ok(layout_finish(layout, NULL, &err));
	*state = layout;
	return 0;
}

static int free_layout(void **state)
{
	layout_unref(*state);
	return 0;
}

/* Row n of the frame counts 10 (n + 1) a second. Each is measured for a time of its own. */
static void assert_answer(struct layout *layout, const char *metrics, const char *by,
			  const char *scope, const char *expected)
{
	struct result results[16];
	struct text text = { 0 };
	struct query query;
	struct plan *plan;
	struct delta delta;
	struct error err;

	delta_init(&delta, layout);
	for (size_t row = 0; row < layout->n_rows; row++) {
		double seconds = 1 + (double)row / 4;

		delta.words[row * (ROW_COUNTERS + 1) + ROW_MEASURED_NS] = seconds * 1e9;
		delta.words[row * (ROW_COUNTERS + 1) + ROW_COUNTERS] =
			seconds * 10 * (double)(row + 1);
	}
	assert_ok(query_parse(&query, metrics, by, scope, &err));
	assert_ok(plan_new(layout, &query, &plan, &err));
	fold(plan, &delta, results);
	for (size_t i = 0; i < plan->n_outputs; i++) {
		text_printf(&text, "%s%s=%.3g%s", i ? " " : "", plan->outputs[i].scope,
			    results[i].value, results[i].flags ? "!" : "");
		if (plan->outputs[i].metric->additive)
			assert_near(results[i].value * results[i].seconds, results[i].count, 1e-12);
	}
	assert_string_equal(text.data, expected);
	text_free(&text);
	delta_free(&delta);
	plan_free(plan);
	query_free(&query);
}

static void each_metric_comes_at_the_finest_level_that_it_has(void **state)
{
	assert_answer(*state, "m.flops,m.power,m.gpu", NULL, NULL, "node=100 node=110 node=0.75");
	assert_answer(*state, "m.flops", "cpu", NULL, "cpu0=10! cpu1=20 cpu2=30 cpu3=40");
	assert_answer(*state, "m.power", "numa", NULL, "socket0=50 socket1=60");
	assert_answer(*state, "m.efficiency", "cpu", NULL, "socket0=0.6 socket1=1.17");
	assert_answer(*state, "m.gpu,m.flops", "gpu", NULL, "gpu0=0.7 gpu1=0.8 node=100");
	assert_answer(*state, "m.absent", "cpu", NULL, "node=nan");
}

static void part_of_something_is_never_named_as_the_whole(void **state)
{
	assert_answer(*state, "m.flops", NULL, "cpu1-2", "cpu1-2=50");
	assert_answer(*state, "m.flops", "socket", "CPU1,2, cpu3", "cpu1=20 socket1=70");
	assert_answer(*state, "m.flops,m.power,m.gpu", NULL, "cpu3,gpu1",
		      "cpu3=40 socket1=60 gpu1=0.8");
	assert_answer(*state, "m.flops,m.gpu", NULL, "socket1", "socket1=70");
	assert_answer(*state, "m.flops", NULL, "cpu0,node", "node=100");
}

static void what_rests_on_energy_is_marked(void **state)
{
	const struct catalog *catalog = &((struct layout *)*state)->catalog;

	assert_true(catalog_find(catalog, "m.efficiency")->energy);
	assert_true(catalog_find(catalog, "joules")->energy);
	assert_false(catalog_find(catalog, "m.flops")->energy);
}

static void stored_layout_gives_the_same_answers(void **state)
{
	struct layout *layout = *state, *again;
	char *json = layout_to_json(layout);
	struct error err;

	assert_ok(layout_from_json(json, &again, &err));
	assert_int_equal(again->id, layout->id);
	assert_answer(again, "m.efficiency,m.flops", "socket", "socket0",
		      "socket0=0.6 socket0=30!");
	layout_unref(again);
	json[strlen(json) / 2] = '\0';
	assert_fails(layout_from_json(json, &again, &err), "damaged");
	free(json);
}

static void merged_results_keep_the_count(void **state)
{
	struct result whole = { 0 };
	const struct result parts[] = {
		{ .value = 10, .seconds = 1, .count = 10, .coverage = 1, .span = 1 },
		result_missing(REASON_PAUSED, NULL, 4),
		{ .value = 30, .seconds = 3, .count = 90, .coverage = 1, .span = 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		result_merge(&whole, &parts[i]);
	assert_int_equal(whole.reason, REASON_NONE);
	assert_near(whole.value, 25, 1e-12);
	assert_near(whole.count, 100, 1e-12);
	assert_near(whole.coverage, 0.5, 1e-12);
}

static void job_list_keeps_the_first_in_order(void **state)
{
	struct job_list list = { 0 };
	struct job_filter filter;
	struct error err;

	assert_ok(job_filter_parse(
		&filter, &(struct job_words){ .sort = "wallclock", .limit = "60" }, 0, &err));
	for (int64_t i = 0; i < 200; i++) {
		struct job_record *record = job_record_new();

		record->key = i * 77 % 200;
		record->wallclock = floor((double)record->key / 2);
		job_list_add(&list, &filter, record);
	}
	assert_int_equal(list.n, 60);
	for (size_t i = 0; i < list.n; i++) /* of two equals, the newer comes first */
		assert_int_equal(list.records[i]->key, i ^ 1);
	job_list_free(&list);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formulas_follow_arithmetic),
		cmocka_unit_test(formula_mistakes_are_named),
		cmocka_unit_test(each_metric_comes_at_the_finest_level_that_it_has),
		cmocka_unit_test(part_of_something_is_never_named_as_the_whole),
		cmocka_unit_test(what_rests_on_energy_is_marked),
		cmocka_unit_test(stored_layout_gives_the_same_answers),
		cmocka_unit_test(merged_results_keep_the_count),
		cmocka_unit_test(job_list_keeps_the_first_in_order),
	};

	return cmocka_run_group_tests(tests, make_layout, free_layout);
}
