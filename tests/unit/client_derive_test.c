/* Values from an engine's samples, in cases that only real hardware or bad luck would give. */
#include "client/fetch/cluster/derive.h"
#include "tests/support/check.h"

#include <math.h>

#define FIRST_SECOND 1000
#define SPACING 10
#define NONE NAN

static struct prom_api engine;
static struct catalog catalog;
static struct prom_data data;

/* Single quotes in the labels stand for double ones. The samples are SPACING seconds apart. */
static void add_series(const char *family, const char *labels, const double *values, size_t n)
{
	struct text text = { 0 };

	text_printf(&text,
		    "{'data':{'result':[{'metric':{'instance':'n1','__name__':'hwtally_%s'%s%s},'"
		    "values':[",
		    family, *labels ? "," : "", labels);
	for (size_t i = 0; i < n; i++)
		text_printf(&text, "%s[%zu,'%.17g']", i ? "," : "", FIRST_SECOND + i * SPACING,
			    values[i]);
	text_add(&text, "]}]}}");
	for (char *quote; (quote = strchr(text.data, '\''));)
		*quote = '"';
	struct prom_reply reply = { .body = text };

	prom_reply_parse(&reply);
	assert_int_equal(reply.n_results, 1);
	prom_data_add(&data, &engine, &catalog, &reply);
	prom_reply_free(&reply);
}

#define SERIES(family, labels, ...)                                                                \
	add_series(family, labels, (double[]){ __VA_ARGS__ },                                      \
		   ARRAY_SIZE(((double[]){ __VA_ARGS__ })))

/* An operand that was counted all the time, on a clock of 100, 110 and 120. */
#define OPERAND(name, scope, ...)                                                                  \
	(SERIES("operand_total", "'operand':'" name "'" scope, __VA_ARGS__),                       \
	 SERIES("measured_seconds_total", "'metric':'" name "'" scope, 100, 110, 120))

static struct result over(const char *metric, const char *scope, size_t first, size_t end)
{
	struct ticks ticks = derive_ticks(data.instances, (FIRST_SECOND - 60) * SECOND_NS);
	struct derivation *derivation =
		derivation_new(data.instances, &ticks, catalog_find(&catalog, metric), scope);
	struct result result = derive(derivation, first, end);

	derivation_free(derivation);
	free(ticks.list);
	return result;
}

static void assert_result(struct result result, double value, double seconds, double coverage)
{
	check_that(!result.reason && fabs(result.value - value) < 1e-9 * value &&
			   fabs(result.seconds - seconds) < 1e-9 &&
			   fabs(result.coverage - coverage) < 1e-9,
		   "%s %g over %g s with a coverage of %g", reason_name(result.reason),
		   result.value, result.seconds, result.coverage);
}

static int set_up(void **state)
{
	prom_data_know_builtin(&catalog);
	return 0;
}

static int tear_down(void **state)
{
	prom_data_free(&data);
	catalog_free(&catalog);
	return 0;
}

static void a_ratio_is_one_of_sums_over_time_and_sockets(void **state)
{
	SERIES("seconds_total", "", 100, 110, 120);
	SERIES("formula_info", "'metric':'cpu.ipc','formula':'work / cycles'", 1, 1, 1);
	SERIES("cpu_ipc", "'socket':'0'", 9, 4, 1);
	OPERAND("work", ",'socket':'0'", 0, 40, 130);
	OPERAND("cycles", ",'socket':'0'", 0, 10, 100);
	OPERAND("work", ",'socket':'1'", 7, 7, 77);
	OPERAND("cycles", ",'socket':'1'", 5, 5, 705);
	assert_result(over("cpu.ipc", "socket0", 1, 3), 1.3, 20, 1);
	assert_result(over("cpu.ipc", "node", 1, 3), 0.25, 20, 1);
	assert_int_equal(over("cpu.ipc", "socket1", 1, 2).reason, REASON_UNDEFINED);
}

static void a_devices_ratio_that_is_undefined_keeps_its_scope(void **state)
{
	struct strset scopes = { 0 };

	SERIES("seconds_total", "", 100, 110, 120);
	SERIES("formula_info", "'metric':'cpu.ipc','formula':'waited / done'", 1, 1, 1);
	SERIES("cpu_ipc", "'scope':'disk:busy'", 2, 2, 2);
	OPERAND("waited", ",'scope':'disk:busy'", 0, 2, 4);
	OPERAND("done", ",'scope':'disk:busy'", 0, 1, 2);
	OPERAND("waited", ",'scope':'disk:idle'", 5, 5, 5);
	OPERAND("done", ",'scope':'disk:idle'", 3, 3, 3);
	derive_scopes(data.instances, "cpu.ipc", false, &scopes);
	assert_int_equal(scopes.n, 2);
	assert_true(strset_has(&scopes, "disk:idle"));
	assert_int_equal(over("cpu.ipc", "disk:idle", 1, 3).reason, REASON_UNDEFINED);
	strset_free(&scopes);
}

static void the_space_of_devices_adds_up_to_the_nodes(void **state)
{
	struct strset scopes = { 0 };

	SERIES("seconds_total", "", 100, 110, 120);
	SERIES("fs_used_bytes", "'device':'/'", 1, 2, 4);
	SERIES("fs_used_bytes", "'device':'/a b,c'", NONE, NONE, 10);
	derive_scopes(data.instances, "fs.used", true, &scopes);
	assert_int_equal(scopes.n, 1);
	assert_result(over("fs.used", scopes.list[0], 1, 3), 8, 20, 1);
	assert_result(over("fs.used", "fs:/a\\ b\\,c", 1, 3), 10, 10, 0.5);
	strset_free(&scopes);
}

static void a_mean_divides_by_the_rows(void **state)
{
	SERIES("seconds_total", "", 100, 110, 120);
	SERIES("formula_info", "'metric':'gpu.busy','formula':'avg(busy)'", 1, 1, 1);
	OPERAND("busy", "", 0, 10, 90);
	assert_int_not_equal(over("gpu.busy", "node", 1, 2).reason, REASON_NONE);
	SERIES("operand_rows", "'operand':'busy'", 4, 4, 4);
	assert_result(over("gpu.busy", "node", 1, 2), 0.25, 10, 1);
	assert_int_equal(over("gpu.busy", "node", 2, 3).flags, 1U << FLAG_IMPLAUSIBLE);
}

static void each_formula_holds_for_its_own_time(void **state)
{
	SERIES("seconds_total", "", 100, 110, 120);
	SERIES("formula_info", "'metric':'cpu.ipc','formula':'a / b'", 1, 1);
	SERIES("formula_info", "'metric':'cpu.ipc','formula':'b / a'", NONE, NONE, 1);
	OPERAND("a", "", 0, 20, 30);
	OPERAND("b", "", 0, 10, 50);
	assert_result(over("cpu.ipc", "node", 1, 3), 3, 20, 1);
}

static void a_restart_is_seen_even_if_no_counter_falls(void **state)
{
	SERIES("start_time_seconds", "", 998, 1003, 1003, 1027);
	SERIES("seconds_total", "", 2, 7, 17, 3);
	SERIES("measured_seconds_total", "'metric':'cpu.page_faults'", 2, 7, 17, 3);
	SERIES("cpu_page_faults_total", "", 20, 70, 170, 300);
	assert_result(over("cpu.page_faults", "node", 1, 2), 10, 7, 1);
	assert_result(over("cpu.page_faults", "node", 0, 4), 490.0 / 22, 22, 1);
	assert_true(over("cpu.page_faults", "node", 0, 4).count == 490);
}

static void an_engines_rounding_is_no_restart_and_no_interval(void **state)
{
	SERIES("start_time_seconds", "", 5.02, nextafter(5.02, 6), 5.02, 5.02);
	SERIES("seconds_total", "", 990, 1000, nextafter(1000, 0), 1000);
	SERIES("measured_seconds_total", "'metric':'cpu.page_faults'", 990, 1000,
	       nextafter(1000, 0), 1000);
	SERIES("cpu_page_faults_total", "", 500, 600, nextafter(600, 0), 600);
	assert_result(over("cpu.page_faults", "node", 0, 4), 10, 10, 1);
	assert_int_equal(over("cpu.page_faults", "node", 3, 4).reason, REASON_WAITING);
}

static void what_came_before_the_first_sample_is_not_counted(void **state)
{
	SERIES("start_time_seconds", "", 5, 5, 5);
	SERIES("seconds_total", "", 995, 1005, 1015);
	SERIES("measured_seconds_total", "'metric':'cpu.page_faults'", NONE, 1005, 1015);
	SERIES("cpu_page_faults_total", "", NONE, 1e9, 1e9 + 50);
	assert_result(over("cpu.page_faults", "node", 0, 3), 5, 10, 0.5);
}

static void a_pause_lowers_the_coverage_and_not_the_rate(void **state)
{
	SERIES("seconds_total", "", 100, 110, 120, 130, 140);
	SERIES("measured_seconds_total", "'metric':'cpu.cycles'", 100, 102, NONE, 107, 117);
	SERIES("cpu_cycles_total", "", 0, 20, NONE, 70, 170);
	SERIES("unavailable", "'metric':'cpu.cycles','reason':'paused'", NONE, NONE, 1);
	SERIES("coverage", "'metric':'cpu.cycles'", NONE, NONE, NONE, NONE, 0.25);
	SERIES("implausible", "'metric':'cpu.cycles'", NONE, NONE, NONE, NONE, 1);
	SERIES("partial", "'metric':'cpu.cycles'", NONE, NONE, NONE, NONE, 1);
	assert_result(over("cpu.cycles", "node", 1, 2), 10, 2, 0.2);
	assert_int_equal(over("cpu.cycles", "node", 2, 3).reason, REASON_PAUSED);
	assert_true(isnan(over("cpu.cycles", "node", 2, 3).value));
	assert_result(over("cpu.cycles", "node", 1, 4), 10, 7, 7.0 / 30);
	assert_int_equal(over("cpu.cycles", "node", 1, 4).flags, 0);
	assert_result(over("cpu.cycles", "node", 4, 5), 10, 10, 0.25);
	assert_int_equal(over("cpu.cycles", "node", 4, 5).flags,
			 1U << FLAG_IMPLAUSIBLE | 1U << FLAG_PARTIAL);
	assert_int_equal(over("cpu.cycles", "node", 3, 3).reason, REASON_OFFLINE);
	assert_int_equal(over("cpu.flops", "node", 1, 5).reason, REASON_UNSUPPORTED);
}

static void a_level_is_weighted_by_time_but_covers_no_outage(void **state)
{
	SERIES("seconds_total", "", 100, 110, 140, 150, 750);
	SERIES("memory_used_bytes", "", 9, 1, 5, 1, 2);
	assert_result(over("memory.used", "node", 1, 3), 4, 40, 1);
	assert_result(over("memory.used", "node", 4, 5), 2, 60, 0.1);
	assert_int_equal(over("memory.used", "node", 1, 3).flags, 0);

	/* Scrapes miss what happens between them. */
	SERIES("start_time_seconds", "", 1, 1, 1, 1, 1);
	assert_int_equal(over("memory.used", "node", 1, 3).flags, 1U << FLAG_ESTIMATED);
	assert_int_equal(over("memory.used", "node", 1, 2).flags, 0);
}

static void two_daemons_under_one_name_stay_apart(void **state)
{
	SERIES("seconds_total", "'cluster':'a'", 1, 2);
	SERIES("cpu_ipc", "'cluster':'a','socket':'0'", 1, 2);
	SERIES("seconds_total", "'cluster':'b'", 1, 2);
	assert_int_equal(data.keys.n, 2);
}

static void text_has_no_meaning_in_a_selector(void **state)
{
	struct strset texts = { 0 };
	struct text selector = { 0 };

	strset_add(&texts, "a.b|[1]\"} or {\\\n");
	strset_add(&texts, "");
	prom_api_match(&selector, "metric", &texts);
	assert_string_equal(selector.data,
			    ",metric=~\"a\\\\.b\\\\|\\\\[1\\\\]\\\"\\\\} or \\\\{\\\\\\\\\\n|\"");
	text_free(&selector);
	strset_free(&texts);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_ratio_is_one_of_sums_over_time_and_sockets),
		TEST(a_devices_ratio_that_is_undefined_keeps_its_scope),
		TEST(the_space_of_devices_adds_up_to_the_nodes),
		TEST(a_mean_divides_by_the_rows),
		TEST(each_formula_holds_for_its_own_time),
		TEST(a_restart_is_seen_even_if_no_counter_falls),
		TEST(an_engines_rounding_is_no_restart_and_no_interval),
		TEST(what_came_before_the_first_sample_is_not_counted),
		TEST(a_pause_lowers_the_coverage_and_not_the_rate),
		TEST(a_level_is_weighted_by_time_but_covers_no_outage),
		TEST(two_daemons_under_one_name_stay_apart),
		TEST(text_has_no_meaning_in_a_selector),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
