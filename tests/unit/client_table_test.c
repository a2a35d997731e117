/* Tables in their three formats, and numbers for people. */
#include "base/parse.h"
#include "client/render/table.h"
#include "client/render/units.h"
#include "tests/support/check.h"

#include <time.h>

static void assert_rendered(const struct table *table, enum format format, const char *expected)
{
	struct text out = { 0 };

	table_render(table, format, &out);
	assert_string_equal(out.data, expected);
	text_free(&out);
}

static void quantities_get_three_digits_and_a_fitting_unit(void **state)
{
	static const struct {
		double value;
		const char *unit, *text;
	} cases[] = {
		{ 2.4e9, "Hz", "2.40 GHz" },
		{ 12.34e9, "B/s", "12.3 GB/s" },
		{ 0.5, "share", "50 %" },
		{ 0.012345, "share", "1.23 %" },
		{ 0, "share", "0 %" },
		{ -0.0, "W", "0 W" },
		{ 1.523, "ratio", "1.52" },
		{ 9.996, "ratio", "10.0" },
		{ 999.4, "1/s", "999 /s" },
		{ 999.6, "1/s", "1.00 k/s" },
		{ -1500, "1/s", "-1.50 k/s" },
		{ 3.5 * 0x1p30, "B", "3.50 GiB" },
		{ 1000, "B", "0.977 KiB" },
		{ 1.5e12, "FLOP/s", "1.50 TFLOP/s" },
		{ 0.125, "FLOP/B", "0.125 FLOP/B" },
		{ 1e-9, "ratio", "1.00e-09" },
		{ 1e300, "W", "1.00e+282 EW" },
		{ 12345.6, "MiB/s", "12346 MiB/s" },
		{ 42, "", "42" },
		{ 4.2e6, "", "4.20 M" },
		{ NAN, "W", "-" },
		{ INFINITY, "W", "-" },
		{ 0.00025, "s", "250 us" },
		{ 0.9999, "s", "1.00 s" },
		{ 125, "s", "2m 05s" },
		{ 3599.9, "s", "1h 00m" },
		{ 90 * 86400, "s", "90d 00h" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct quantity quantity = human_quantity(cases[i].value, cases[i].unit);

		assert_string_equal(quantity.text, cases[i].text);
	}
}

static void a_shown_number_is_within_half_a_percent(void **state)
{
	uint64_t seed = 1;

	for (int i = 0; i < 10000; i++) {
		double value = pow(10, (double)(random_next(&seed) % 240000) / 1e4 - 8);
		struct quantity quantity = human_quantity(value, "Hz");
		const char *prefixes = "HkMGTP";
		double power = (double)strcspn(prefixes, (char[]){ quantity.unit[0], 0 });

		assert_near(strtod(quantity.number, NULL) * pow(1000, power), value, 0.005);
	}
}

static void a_count_has_its_rate_s_unit_times_seconds(void **state)
{
	static const char *const cases[][2] = { { "W", "J" },  { "B/s", "B" }, { "FLOP/s", "FLOP" },
						{ "1/s", "" }, { "V", "V*s" }, { "share", "s" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *unit = human_count_unit(cases[i][0]);

		assert_string_equal(unit, cases[i][1]);
		free(unit);
	}
}

static void times_are_local_and_name_their_zone(void **state)
{
	int64_t ns = 1798192800 * SECOND_NS + 123456789;

	setenv("TZ", "CET-1", 1);
	tzset();
	struct time_text dated = human_time(ns, 0), clock = human_clock(ns, 3);

	assert_string_equal(dated.text, "2026-12-25 11:00:00 CET");
	assert_string_equal(clock.text, "11:00:00.123");
}

static void one_table_gives_three_formats(void **state)
{
	struct table table = { 0 };

	table_add_column(&table, "name", "NAME");
	table_add_column(&table, "value", "VALUE");
	table_add_column(&table, "ok", NULL);
	table_add_column(&table, NULL, "NOTE");
	table_add_text(&table, "größe");
	table_add_quantity(&table, 2.4e9, "Hz");
	table_add_bool(&table, true);
	table_add_text(&table, "fine");
	table_add_text(&table, "=a,\"b\"\n");
	table_add_quantity(&table, -0.125, "share");
	table_mark(&table, "*");
	table_add_bool(&table, false);
	table_add_text(&table, NULL);
	table_add_text(&table, NULL);
	table_add_missing(&table, "idle");
	table_add_bool(&table, false);
	table_add_text(&table, "\033[2J");

	assert_rendered(&table, FORMAT_TABLE,
			"NAME            VALUE  NOTE\n"
			"größe        2.40 GHz  fine\n"
			"=a,\"b\"\\x0a  -12.5 %*\n"
			"             idle      \\x1b[2J\n");
	assert_rendered(&table, FORMAT_CSV,
			"name,value,ok\r\n"
			"größe,2400000000,true\r\n"
			"\"'=a,\"\"b\"\"\n\",-0.125,false\r\n"
			",,false\r\n");
	assert_rendered(&table, FORMAT_JSON,
			"[{\"name\":\"größe\",\"value\":2400000000,\"ok\":true},\n"
			" {\"name\":\"=a,\\\"b\\\"\\n\",\"value\":-0.125,\"ok\":false},\n"
			" {\"name\":null,\"value\":null,\"ok\":false}]\n");
	table_free(&table);
}

static void a_table_without_rows_is_still_valid(void **state)
{
	struct table table = { 0 };

	table_add_column(&table, "id", "ID");
	assert_rendered(&table, FORMAT_TABLE, "ID\n");
	assert_rendered(&table, FORMAT_CSV, "id\r\n");
	assert_rendered(&table, FORMAT_JSON, "[]\n");
	table_free(&table);
}

static void the_last_column_in_use_wraps(void **state)
{
	struct table table = { .hide_empty_columns = true, .width = 30 };

	for (int i = 0; i < 3; i++)
		table_add_column(&table, NULL, "");
	table_add_integer(&table, 1234);
	table_add_text(&table, "one two three four five six seven");
	table_add_text(&table, "");
	assert_rendered(&table, FORMAT_TABLE, "1234  one two three four five\n      six seven\n");
	table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_get_three_digits_and_a_fitting_unit),
		cmocka_unit_test(a_shown_number_is_within_half_a_percent),
		cmocka_unit_test(a_count_has_its_rate_s_unit_times_seconds),
		cmocka_unit_test(times_are_local_and_name_their_zone),
		cmocka_unit_test(one_table_gives_three_formats),
		cmocka_unit_test(a_table_without_rows_is_still_valid),
		cmocka_unit_test(the_last_column_in_use_wraps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
