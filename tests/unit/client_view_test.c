/* Snapshots as sheets, timelines and CSV, with values that only real hardware would give. */
#include "base/parse.h"
#include "client/render/snapshot_table.h"
#include "client/render/watch_table.h"
#include "format/csv.h"
#include "format/json.h"
#include "tests/support/check.h"

#include <time.h>

#define START(metric, scope, unit) "{'metric':'" metric "','scope':'" scope "','unit':'" unit "',"
#define VALUE(metric, scope, unit, value)                                                          \
	START(metric, scope, unit) "'value':" #value ",'coverage':1},"
#define DOUBTFUL(metric, scope, unit, value)                                                       \
	START(metric, scope, unit) "'value':" #value ",'coverage':0.5,'flags':['implausible']},"
#define MISSING(metric, scope, reason, detail)                                                     \
	START(metric, scope, "share") "'value':null,'reason':'" reason "','detail':'" detail "'},"
#define HEADLINE "n1, 1.00 s up to 2026-12-25 10:00:01 UTC\n\n"

static struct series_set snapshot = { 0 };
static struct text out;
static struct error err;

/* Single quotes stand for double ones. */
static int parse(const char *json)
{
	struct text body = { 0 };

	text_add(&body, json);
	for (char *quote; (quote = strchr(body.data, '\''));)
		*quote = '"';
	series_set_free(&snapshot);
	int status = series_set_from_json(&snapshot, SERIES_SNAPSHOT, &body, &err);

	text_free(&body);
	return status;
}

static const struct series_set *with(const char *values)
{
	char *json = xasprintf("{'host':'n1','time':'2026-12-25T10:00:01.250000Z','seconds':1.0003,"
			       "'values':[%.*s]}",
			       (int)strlen(values) - 1, values);

	assert_ok(parse(json));
	free(json);
	return &snapshot;
}

static void assert_output(const char *expected)
{
	assert_string_equal(out.data, expected);
	text_clear(&out);
}

static const char node[] = VALUE("cpu.frequency", "node", "Hz", 2.41e9) //
	DOUBTFUL("cpu.ipc", "node", "ratio", 15.2)			//
	MISSING("gpu.busy", "node", "unsupported", "no GPU")		//
	MISSING("gpu.eu_idle", "node", "unsupported", "no GPU");

static void a_sheet_folds_only_what_was_not_asked_for(void **state)
{
	snapshot_table_add(&out, with(node), true, 0);
	assert_output(HEADLINE
		      "cpu  frequency    2.41 GHz  ipc            15.2~!\n"
		      "\n"
		      "~ marks a value that was counted for only part of the time or CPUs\n"
		      "! marks a value that is flagged as implausible\n"
		      "\n"
		      "gpu.busy and 1 more are unsupported: no GPU\n");
	snapshot_table_add(&out, with(node), false, 0);
	assert_contains(out.data, "gpu.eu_idle    unsupported                no GPU\n");
	text_clear(&out);
}

static void many_causes_do_not_bury_the_values(void **state)
{
	static const char values[] = MISSING("a", "node", "unsupported", "rare") //
		MISSING("b", "node", "unsupported", "second")			 //
		MISSING("c", "node", "unsupported", "common")			 //
		MISSING("d", "node", "denied", "ask root")			 //
		MISSING("e", "node", "unsupported", "common")			 //
		MISSING("f", "node", "unsupported", "third");

	snapshot_table_add(&out, with(values), true, 0);
	assert_output(HEADLINE "a is unsupported: rare\n"
			       "c and 1 more are unsupported: common\n"
			       "d is denied: ask root\n"
			       "b and 1 more are unsupported: 'hwtally metrics' says why\n");
}

/* All that the catalog has for a node without GPUs, each with as long a value as is usual. */
static void a_whole_node_fits_about_one_screen(void **state)
{
	size_t n, n_lines = 0;
	const struct builtin *all = builtin_list(&n);
	struct text values = { 0 };

	text_add(&values, "");
	ARRAY_FOR_EACH(metric, all, n) {
		if (metric->figure)
			continue;
		assert_non_null(metric->group);
		if (metric->level == LEVEL_GPU || strcmp(metric->group, "gpu") == 0)
			text_printf(&values, MISSING("%s", "node", "unsupported", "no GPU"),
				    metric->name);
		else
			text_printf(&values, VALUE("%s", "node", "%s", 0.123), metric->name,
				    metric->unit);
	}
	snapshot_table_add(&out, with(values.data), true, 80);
	for (const char *line = out.data, *end; (end = strchr(line, '\n')); line = end + 1) {
		assert_in_range(end - line, 0, 80);
		n_lines++;
	}
	check_that(n_lines <= 28, "%zu lines:\n%s", n_lines, out.data);
	text_clear(&out);
	text_free(&values);
}

static void devices_with_long_names_or_other_metrics_fit_the_terminal(void **state)
{
	static const char values[] =
		VALUE("fs.read", "fs:/a/long/path/to/where/projects/are", "B/s", 1)  //
		VALUE("fs.write", "fs:/a/long/path/to/where/projects/are", "B/s", 2) //
		VALUE("fs.size", "fs:/", "B", 3)				     //
		VALUE("fs.used", "fs:/", "B", 4);

	snapshot_table_add(&out, with(values), true, 70);
	for (char *line = strtok(out.data, "\n"); line; line = strtok(NULL, "\n")) {
		assert_in_range(strlen(line), 1, 70);
		assert_true(!string_after(line, "fs:") || strchr(line, 'B'));
	}
	text_clear(&out);
}

static const char two_cpus[] = VALUE("cpu.busy", "cpu0", "share", 0.25) //
	MISSING("cpu.busy", "cpu1", "offline", "it is \\u001b off")	//
	DOUBTFUL("cpu.ipc", "cpu0", "ratio", 15.2)			//
	VALUE("cpu.ipc", "cpu1", "ratio", 0.5)				//
	VALUE("memory.used", "node", "B", 2147483648);

static void each_level_gets_a_table_of_its_own(void **state)
{
	snapshot_table_add(&out, with(two_cpus), true, 0);
	assert_output(HEADLINE
		      "METRIC      cpu0     cpu1\n"
		      "cpu.busy    25 %  offline\n"
		      "cpu.ipc   15.2~!    0.500\n"
		      "\n"
		      "memory  used         2.00 GiB\n"
		      "\n"
		      "~ marks a value that was counted for only part of the time or CPUs\n"
		      "! marks a value that is flagged as implausible\n"
		      "\n"
		      "cpu.busy is offline: it is \\x1b off\n");
}

static void a_large_node_fits_the_terminal_and_loses_nothing(void **state)
{
	struct text values = { 0 };
	size_t n_cells = 0;

	for (int metric = 0; metric < 20; metric++)
		for (int cpu = 0; cpu < 256; cpu++)
			text_printf(&values, VALUE("metric%d", "cpu%d", "FLOP/s", 1.5e9), metric,
				    2 * cpu);
	snapshot_table_add(&out, with(values.data), true, 80);
	for (const char *at = out.data; (at = strstr(at + 1, "1.50 GFLOP/s"));)
		n_cells++;
	assert_int_equal(n_cells, 20 * 256);
	for (char *line = strtok(out.data, "\n"); line; line = strtok(NULL, "\n"))
		assert_in_range(strlen(line), 1, 80);
	text_clear(&out);
	text_free(&values);
}

static void a_timeline_has_a_new_header_only_for_new_columns(void **state)
{
	struct watch_table table = { .fold = true, .step = 0.25 };

	watch_table_add(&table, with(node), 0, &out);
	watch_table_add(&table, with(node), 0, &out);
	watch_table_add(&table, with(two_cpus), 0, &out);
	assert_output("TIME          cpu.frequency      cpu.ipc\n"
		      "10:00:01.250       2.41 GHz       ~!15.2\n"
		      "10:00:01.250       2.41 GHz       ~!15.2\n"
		      "TIME          SCOPE     cpu.busy      cpu.ipc  memory.used\n"
		      "10:00:01.250  cpu0          25 %       ~!15.2\n"
		      "10:00:01.250  cpu1       offline        0.500\n"
		      "10:00:01.250  node                                2.00 GiB\n");
	assert_contains(table.notes.list[0], "left out 2 metrics that this node cannot measure");
	watch_table_free(&table);
}

static void a_narrow_terminal_keeps_the_headline_metrics(void **state)
{
	struct watch_table table = { .fold = true, .step = 1, .screen = { 30, 4 } };

	for (int i = 0; i < 3; i++)
		watch_table_add(&table, with(node), 0, &out);
	assert_output("TIME          cpu.ipc\n"
		      "10:00:01       ~!15.2\n"
		      "10:00:01       ~!15.2\n"
		      "TIME          cpu.ipc\n"
		      "10:00:01       ~!15.2\n");
	assert_contains(table.notes.list[1], "left out 1 metric to fit the terminal");
	watch_table_free(&table);
}

static void a_narrow_terminal_keeps_the_level_that_was_asked_for(void **state)
{
	struct watch_table table = { .fold = true, .step = 1, .screen = { 34, 24 } };

	watch_table_add(&table,
			with(VALUE("cpu.busy", "node", "share", 1)
				     VALUE("net.drops", "net:eth0", "1/s", 3)),
			0, &out);
	assert_contains(out.data, "net:eth0");
	text_clear(&out);
	watch_table_free(&table);
}

static void wide_csv_keeps_its_columns_when_series_come_and_go(void **state)
{
	struct csv_writer csv = { 0 };

	csv_writer_add(&csv, with(VALUE("a", "cpu0,cpu2", "W", 1) VALUE("b", "node", "B", 2)),
		       &out);
	csv_writer_add(&csv, with(VALUE("new", "node", "W", 3) VALUE("b", "node", "B", 4)), &out);
	csv_writer_add(&csv, with(VALUE("b", "node", "B", 6.1e-5) VALUE("a", "cpu0,cpu2", "W", 5)),
		       &out);
	assert_output("time,seconds,\"a<cpu0,cpu2> [W]\",b<node> [B]\r\n"
		      "2026-12-25T10:00:01.250000Z,1.0003,1,2\r\n"
		      "2026-12-25T10:00:01.250000Z,1.0003,,4\r\n"
		      "2026-12-25T10:00:01.250000Z,1.0003,5,6.1e-05\r\n");
	csv_writer_free(&csv);
}

static void long_csv_keeps_text_as_text_and_missing_as_missing(void **state)
{
	struct csv_writer csv = { .long_layout = true };

	csv_writer_add(&csv, with(VALUE("a", "job:a,\\'b\\'\\n", "W", 1)), &out);
	csv_writer_add(&csv, with(MISSING("b", "node", "paused", "lent")), &out);
	assert_output("time,seconds,host,metric,scope,value,unit,coverage,reason,flags\r\n"
		      "2026-12-25T10:00:01.250000Z,1.0003,n1,a,\"job:a,\"\"b\"\"\n\",1,W,1,,\r\n"
		      "2026-12-25T10:00:01.250000Z,0,n1,b,node,,share,0,paused,\r\n");
	csv_writer_add(&csv, with(START("c", "node", "W") "'value':2,'coverage':1,'seconds':3},"),
		       &out);
	assert_output("2026-12-25T10:00:01.250000Z,3,n1,c,node,2,W,1,,\r\n");
	csv_writer_add(&csv,
		       with(START("d", "node",
				  "W") "'value':2,'coverage':1,'flags':['shared','partial']},"),
		       &out);
	assert_output("2026-12-25T10:00:01.250000Z,1.0003,n1,d,node,2,W,1,,shared partial\r\n");
	csv_writer_free(&csv);
}

static void what_is_not_a_snapshot_is_refused(void **state)
{
	static const char *const replies[] = {
		"",
		"<html>",
		"[]",
		"{'host':'n','time':'now','seconds':1,'values':{}}",
		"{'host':'n','time':'now','seconds':1,'values':[7]}",
		"{'host':'n','time':'now','seconds':1,'values':[" START("a", "b",
									"c") "'value':'1'}]}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(replies); i++)
		assert_fails(parse(replies[i]), "not one that hwtallyd would give");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sheet_folds_only_what_was_not_asked_for),
		cmocka_unit_test(many_causes_do_not_bury_the_values),
		cmocka_unit_test(a_whole_node_fits_about_one_screen),
		cmocka_unit_test(devices_with_long_names_or_other_metrics_fit_the_terminal),
		cmocka_unit_test(a_narrow_terminal_keeps_the_level_that_was_asked_for),
		cmocka_unit_test(each_level_gets_a_table_of_its_own),
		cmocka_unit_test(a_large_node_fits_the_terminal_and_loses_nothing),
		cmocka_unit_test(a_timeline_has_a_new_header_only_for_new_columns),
		cmocka_unit_test(a_narrow_terminal_keeps_the_headline_metrics),
		cmocka_unit_test(wide_csv_keeps_its_columns_when_series_come_and_go),
		cmocka_unit_test(long_csv_keeps_text_as_text_and_missing_as_missing),
		cmocka_unit_test(what_is_not_a_snapshot_is_refused),
	};

	setenv("TZ", "UTC", 1);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
