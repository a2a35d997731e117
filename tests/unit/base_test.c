/* What users type, and how their text comes out. */
#include "base/idset.h"
#include "base/ini_text.h"
#include "base/strset.h"
#include "base/suggest.h"
#include "base/timestamp.h"
#include "tests/support/check.h"

#include <jansson.h>
#include <time.h>

#define NOW_NS (INT64_C(1798192800) * SECOND_NS) /* 2026-12-25T10:00:00Z */

static void durations(void **state)
{
	static const struct {
		const char *text;
		int64_t ns;
	} good[] = {
		{ "500us", 500 * US_NS },
		{ "10 MS", 10 * MS_NS },
		{ "1.5s", 1500 * MS_NS },
		{ "2", 2 * SECOND_NS },
		{ "1h30m", 90 * MINUTE_NS },
		{ "90d", 90 * DAY_NS },
		{ "2 days", 2 * DAY_NS },
		{ "1 Week", 7 * DAY_NS },
		{ "6mo", 180 * DAY_NS },
		{ "6 months", 180 * DAY_NS },
		{ "5 MIN", 5 * MINUTE_NS },
		{ "1 year", YEAR_NS },
		{ "1 day, 2 hours and 30 mins", 1590 * MINUTE_NS },
	};
	static const char *const bad[] = { "",	    "s",      "-1s",  "1,5s",  "1h30",
					   "1e3s",  "nan",    "101y", "1h30 ", "1 2",
					   "1, 5s", "2 dayz", "1M",   "1H30M" };
	struct error err;
	int64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_ok(parse_duration(good[i].text, &ns, &err));
		assert_int_equal(ns, good[i].ns);
		assert_ok(parse_duration(duration_format(ns).text, &ns, &err));
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_fails(parse_duration(bad[i], &ns, &err), bad[i]);
}

static void minutes_are_not_mistaken_for_months(void **state)
{
	struct error err;
	int64_t ns;

	assert_fails(parse_duration("1y 6 M", &ns, &err),
		     "could be minutes or months; write 6min, or 6mo for 180 days");
	assert_fails(timestamp_parse("-1M", NOW_NS, TIMESTAMP_ZONE_LOCAL, &ns, &err), "write 1min");
	assert_string_equal(err.code, "bad_time");
	assert_fails(timestamp_parse("3M ago", NOW_NS, TIMESTAMP_ZONE_LOCAL, &ns, &err), "or 3mo");
	assert_fails(parse_long_duration("6m", &ns, &err), "minutes or months");
	assert_fails(parse_long_duration("1y6m", &ns, &err), "minutes or months");
	assert_ok(parse_long_duration("1h30m", &ns, &err));
	assert_int_equal(ns, 90 * MINUTE_NS);
}

static void sizes_and_numbers(void **state)
{
	struct error err;
	uint64_t n;

	assert_ok(parse_size("2GiB", &n, &err));
	assert_int_equal(n, UINT64_C(2) << 30);
	assert_ok(parse_size("1.5 mb", &n, &err));
	assert_int_equal(n, 1500000);
	assert_fails(parse_size("2 GiB each", &n, &err), "not a size");
	assert_ok(parse_u64("010", &n, &err));
	assert_int_equal(n, 10);
	assert_fails(parse_u64("-1", &n, &err), "'-1'");
	assert_fails(parse_u64("18446744073709551616", &n, &err), "2^64");
}

static int64_t seconds_from_now(const char *text, enum timestamp_zone zone)
{
	struct error err;
	int64_t ns;

	assert_ok(timestamp_parse(text, NOW_NS, zone, &ns, &err));
	return (ns - NOW_NS) / SECOND_NS;
}

static void times(void **state)
{
	static const char *const ten_minutes_ago[] = {
		"-10m",
		"now-10m",
		"now - 10 min",
		"-10 minutes",
		"10m ago",
		"10 Minutes Ago",
		"09:50Z",
		"10:50 01:00",
		"today 9:50am UTC",
		"today 22:50+13:00",
		"1798192200",
		"2026-12-25T09:50:00Z",
		"2026-12-25t09:50z",
		"2026-12-25 10:50:00+01:00",
		"2026-12-25T10:50:00.000 01:00",
		"2026-12-25T04:20:00-05:30",
	};
	struct error err;
	int64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(ten_minutes_ago); i++)
		assert_int_equal(seconds_from_now(ten_minutes_ago[i], TIMESTAMP_ZONE_REQUIRED),
				 -600);
	assert_ok(timestamp_parse("1798192801.000312", 0, TIMESTAMP_ZONE_REQUIRED, &ns, &err));
	assert_string_equal(timestamp_format(ns).text, "2026-12-25T10:00:01.000312Z");
	assert_fails(timestamp_parse("2026-12-25 10:00", 0, TIMESTAMP_ZONE_REQUIRED, &ns, &err),
		     "needs a zone");
	assert_fails(timestamp_parse("2026-02-30T00:00Z", 0, TIMESTAMP_ZONE_LOCAL, &ns, &err),
		     "no day");
	assert_fails(timestamp_parse("1798192800000", 0, TIMESTAMP_ZONE_LOCAL, &ns, &err),
		     "in seconds");
	assert_fails(timestamp_parse("25/12/2026", 0, TIMESTAMP_ZONE_LOCAL, &ns, &err),
		     "not a time such as '2026-12-25 10:00'");
}

static void use_zone(const char *zone)
{
	setenv("TZ", zone, 1);
	tzset();
}

static void local_times_across_clock_changes(void **state)
{
	struct error err;
	int64_t ns;

	use_zone("CET-1CEST,M3.5.0,M10.5.0/3");
	assert_int_equal(seconds_from_now("2026-12-25 11:00", TIMESTAMP_ZONE_LOCAL), 0);
	assert_int_equal(seconds_from_now("2026-03-30", TIMESTAMP_ZONE_LOCAL) -
				 seconds_from_now("2026-03-29", TIMESTAMP_ZONE_LOCAL),
			 23 * 3600);
	assert_int_equal(seconds_from_now("2026-10-26", TIMESTAMP_ZONE_LOCAL) -
				 seconds_from_now("2026-10-25", TIMESTAMP_ZONE_LOCAL),
			 25 * 3600);
	assert_fails(timestamp_parse("2026-03-29 02:30", 0, TIMESTAMP_ZONE_LOCAL, &ns, &err),
		     "skips");
	assert_fails(timestamp_parse("2026-10-25 02:30", 0, TIMESTAMP_ZONE_LOCAL, &ns, &err),
		     "repeats");
}

static void times_as_people_say_them(void **state)
{
	static const char friday[] = "2026-12-25T11:00+01:00", spring[] = "2026-03-29T12:00+02:00",
			  autumn[] = "2026-10-25T12:00+01:00";
	static const struct {
		const char *now, *start, *text, *meant;
	} cases[] = {
		{ friday, NULL, "9:30", "2026-12-25T09:30+01:00" },
		{ friday, NULL, "11:00", friday },
		{ friday, NULL, "11:00:00.5", "2026-12-24T11:00:00.5+01:00" },
		{ friday, NULL, "11:30", "2026-12-24T11:30+01:00" },
		{ friday, NULL, "today 11:30", "2026-12-25T11:30+01:00" },
		{ friday, NULL, "12:15 AM", "2026-12-25T00:15+01:00" },
		{ friday, NULL, "noon", "2026-12-24T12:00+01:00" },
		{ friday, NULL, "midnight", "2026-12-25T00:00+01:00" },
		{ friday, NULL, "Yesterday", "2026-12-24T00:00+01:00" },
		{ friday, NULL, "yesterday at 3pm", "2026-12-24T15:00+01:00" },
		{ friday, NULL, "yesterday UTC", "2026-12-24T00:00Z" },
		{ friday, NULL, "tomorrow", "2026-12-26T00:00+01:00" },
		{ friday, NULL, "an hour ago", "2026-12-25T10:00+01:00" },
		{ friday, NULL, "-2 days", "2026-12-23T11:00+01:00" },
		{ "2027-01-01T00:30+01:00", NULL, "yesterday", "2026-12-31T00:00+01:00" },
		{ spring, NULL, "13:00", "2026-03-28T13:00+01:00" },
		{ spring, NULL, "today", "2026-03-29T00:00+01:00" },
		{ autumn, NULL, "yesterday", "2026-10-24T00:00+02:00" },
		{ autumn, NULL, "02:30+02:00", "2026-10-25T00:30Z" },
		{ friday, "10:30", "11:30", "2026-12-25T11:30+01:00" },
		{ friday, "-2h", "11:30", "2026-12-25T11:30+01:00" },
		{ friday, "12:00", "17:00", "2026-12-24T17:00+01:00" },
		{ friday, "22:00", "06:00", "2026-12-25T06:00+01:00" },
		{ friday, "10:00", "09:00", "2026-12-25T09:00+01:00" },
		{ friday, "yesterday", "09:00", "2026-12-25T09:00+01:00" },
		{ friday, "2026-12-20 08:00", "09:00", "2026-12-20T09:00+01:00" },
	};
	static const char *const bad[] = {
		"2 ago",  "ago",	"-2h ago", "24:30",	  "13pm",     "11:30:99",
		"11.30h", "yesterdays", "tuesday", "11:30 12:30", "now what", "2026-12-2510:00"
	};
	int64_t now_ns, meant_ns, ns;
	struct error err;

	use_zone("CET-1CEST,M3.5.0,M10.5.0/3");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(timestamp_parse(cases[i].now, 0, TIMESTAMP_ZONE_REQUIRED, &now_ns, &err));
		assert_ok(timestamp_parse(cases[i].meant, 0, TIMESTAMP_ZONE_REQUIRED, &meant_ns,
					  &err));
		assert_ok(timestamp_parse_end(cases[i].text, cases[i].start, now_ns,
					      TIMESTAMP_ZONE_LOCAL, &ns, &err));
		check_that(ns == meant_ns, "'%s' gave %s", cases[i].text,
			   timestamp_format(ns).text);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_fails(timestamp_parse(bad[i], NOW_NS, TIMESTAMP_ZONE_LOCAL, &ns, &err),
			     bad[i]);
	assert_fails(timestamp_parse("11:30", NOW_NS, TIMESTAMP_ZONE_REQUIRED, &ns, &err),
		     "needs a zone");

	/* The clock shows 02:10 for the second time, so it has shown 02:30 today. */
	assert_ok(
		timestamp_parse("2026-10-25T02:10+01:00", 0, TIMESTAMP_ZONE_LOCAL, &now_ns, &err));
	assert_fails(timestamp_parse("02:30", now_ns, TIMESTAMP_ZONE_LOCAL, &ns, &err), "repeats");
}

static void a_day_has_a_start_where_the_clock_changes_at_midnight(void **state)
{
	use_zone("CST5CDT,M3.2.0/0,M11.1.0/1"); /* Cuba */
	assert_int_equal(seconds_from_now("2026-03-08", TIMESTAMP_ZONE_LOCAL),
			 seconds_from_now("2026-03-08T05:00Z", TIMESTAMP_ZONE_LOCAL));
	assert_int_equal(seconds_from_now("2026-11-01", TIMESTAMP_ZONE_LOCAL),
			 seconds_from_now("2026-11-01T04:00Z", TIMESTAMP_ZONE_LOCAL));
}

static void id_lists_round_trip(void **state)
{
	uint64_t seed = 1;
	struct error err;

	for (int round = 0; round < 200; round++) {
		struct idset set = { 0 }, again = { 0 };
		struct text text = { 0 };

		for (uint64_t n = random_next(&seed) % 100; n > 0; n--)
			idset_add(&set, (int)(random_next(&seed) % 200));
		idset_format(&set, "", &text);
		assert_ok(idset_parse(&again, text.data, &err));
		assert_true(idset_equal(&set, &again));
		assert_fails(idset_parse(&again, "3-1", &err), "'3-1'");
		assert_fails(idset_parse(&again, "0-99999999999", &err), "up to 65535");
		idset_free(&set);
		idset_free(&again);
		text_free(&text);
	}
}

static int list_entry(void *list, const struct ini_entry *entry, struct error *err)
{
	text_printf(list, "%s %s|%s|%s\n", entry->origin, entry->section, entry->key, entry->value);
	return 0;
}

static void ini_text_as_people_save_it(void **state)
{
	static const char *const alike[] = {
		"# title\n[a b]\nkey = 1 s\n",
		"\xef\xbb\xbf# title\r\n[a b]\r\nkey = 1 s\r\n",
		"# title\r[a b]\rkey = 1 s",
		"# Latin-1: \xb5s\n\xef\xbb\xbf[a b]# joined\n\tkey=1 s \t; why\n",
		"\n [ a b ]\u00a0\n\u00a0key\u00a0=\u00a01\u00a0s\u00a0# pasted\n",
		"\n[a b]\nkey = \"1 s\" # quoted\n",
		"\n[a b]\nkey: '1 s'\n",
	};
	struct text list = { 0 };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(alike); i++) {
		text_clear(&list);
		assert_ok(ini_text_parse("f", alike[i], list_entry, &list, &err));
		assert_string_equal(list.data, "f:3 a b|key|1 s\n");
	}
	text_free(&list);
}

static void ini_text_loses_nothing_silently(void **state)
{
	char *section = xasprintf("%0100d", 1), *text = xasprintf("[%s]\nk = 'a' / 'b'", section);
	char *longest = xasprintf("k = %0*d\r\n", INI_TEXT_MAX_LINE - 4, 7);
	char *longer = xasprintf("\n %s", longest);
	struct text list = { 0 };
	struct error err;

	assert_ok(ini_text_parse("f", text, list_entry, &list, &err));
	assert_contains(list.data, section);
	assert_contains(list.data, "|'a' / 'b'\n");
	assert_ok(ini_text_parse("f", longest, list_entry, &list, &err));
	assert_contains(list.data, "007\n");
	assert_fails(ini_text_parse("f", longer, list_entry, &list, &err),
		     "f:2: the line is longer than 4096 bytes");
	assert_fails(ini_text_parse("f", "\n[access] fast = anyone", list_entry, &list, &err),
		     "f:2: 'fast = anyone' needs a line of its own, below [access]");
	assert_fails(ini_text_parse("f", "unit = \xb5s", list_entry, &list, &err),
		     "f:1: the line is not UTF-8");
	text_free(&list);
	free(section);
	free(text);
	free(longest);
	free(longer);
}

static void id_ranges_hold_just_their_ids(void **state)
{
	struct error err;

	for (int first = 0; first < 200; first += 3) {
		for (int last = first; last < 200; last++) {
			char *text = xasprintf("%d-%d", first, last);
			struct idset set = { 0 };

			assert_ok(idset_parse(&set, text, &err));
			assert_int_equal(idset_count(&set), last - first + 1);
			assert_int_equal(idset_next(&set, 0), first);
			assert_int_equal(idset_next(&set, last + 1), -1);
			idset_free(&set);
			free(text);
		}
	}
}

static void assert_escaped(void (*add)(struct text *, const char *), const char *in,
			   const char *out)
{
	struct text text = { 0 };

	add(&text, in);
	assert_string_equal(text.data, out);
	text_free(&text);
}

static void users_text_stays_text(void **state)
{
	assert_escaped(text_add_json, "a\"\\\n\x1b\xc3\xa9\xff",
		       "\"a\\\"\\\\\\n\\u001b\xc3\xa9\xef\xbf\xbd\"");
	assert_escaped(text_add_label, "ceph\\x2dosd\n", "\"ceph\\\\x2dosd\\n\"");
	assert_escaped(text_add_csv, "a,\"b\"\n", "\"a,\"\"b\"\"\n\"");
	assert_escaped(text_add_csv, "=1+1", "'=1+1");
	assert_escaped(text_add_printable, "\x1b[2J\xc2\x9b", "\\x1b[2J\\x9b");
}

static void any_bytes_make_valid_json(void **state)
{
	uint64_t seed = 2;

	for (int round = 0; round < 20000; round++) {
		uint64_t bytes[2] = { random_next(&seed) | (round % 2 ? 0x80808080 : 0), 0 };
		struct text text = { 0 };

		text_add_json(&text, (const char *)bytes);

		json_t *json = json_loads(text.data, JSON_DECODE_ANY, NULL);

		assert_true(json_is_string(json));
		json_decref(json);
		text_free(&text);
	}
}

static void suggestions_are_near_or_absent(void **state)
{
	struct suggestion near = { .typed = "cpu.ipx" }, far = { .typed = "temperature" };
	static const char *const names[] = { "cpu.busy", "cpu.ipc", "gpu.busy" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		suggestion_offer(&near, names[i]);
		suggestion_offer(&far, names[i]);
	}
	assert_string_equal(near.text, "; did you mean 'cpu.ipc'?");
	assert_string_equal(far.text, "");
}

static void strings_keep_index_and_address_as_a_set_grows(void **state)
{
	struct strset set = { 0 };
	const char *first[1000];

	assert_false(strset_has(&set, ""));
	for (size_t i = 0; i < ARRAY_SIZE(first); i++) {
		assert_int_equal(strset_printf(&set, "cpu%zu", i), i);
		assert_false(strset_has(&set, "cpu"));
		first[i] = set.list[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(first); i++) {
		assert_int_equal(strset_printf(&set, "cpu%zu", i), i);
		assert_int_equal(strset_find(&set, first[i]), i);
		assert_ptr_equal(set.list[i], first[i]);
	}
	assert_int_equal(set.n, ARRAY_SIZE(first));
	assert_false(strset_has(&set, NULL));
	assert_true(strset_add_new(&set, ""));
	assert_false(strset_add_new(&set, ""));
	strset_free(&set);
	assert_false(strset_has(&set, "cpu0"));
}

static void the_hash_of_strings_is_fnv_1a(void **state)
{
	assert_int_equal(string_hash("foobar"), UINT64_C(0x85944171f73967e8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations),
		cmocka_unit_test(sizes_and_numbers),
		cmocka_unit_test(times),
		cmocka_unit_test(local_times_across_clock_changes),
		cmocka_unit_test(minutes_are_not_mistaken_for_months),
		cmocka_unit_test(times_as_people_say_them),
		cmocka_unit_test(a_day_has_a_start_where_the_clock_changes_at_midnight),
		cmocka_unit_test(id_lists_round_trip),
		cmocka_unit_test(id_ranges_hold_just_their_ids),
		cmocka_unit_test(ini_text_as_people_save_it),
		cmocka_unit_test(ini_text_loses_nothing_silently),
		cmocka_unit_test(users_text_stays_text),
		cmocka_unit_test(any_bytes_make_valid_json),
		cmocka_unit_test(suggestions_are_near_or_absent),
		cmocka_unit_test(strings_keep_index_and_address_as_a_set_grows),
		cmocka_unit_test(the_hash_of_strings_is_fnv_1a),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
