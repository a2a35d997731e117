/* What users type, and how their text comes out. */
#include "base/idset.h"
#include "base/ini_text.h"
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
		{ "500us", 500 * US_NS }, { "10 MS", 10 * MS_NS },     { "1.5s", 1500 * MS_NS },
		{ "2", 2 * SECOND_NS },	  { "1h30m", 90 * MINUTE_NS }, { "90d", 90 * DAY_NS },
	};
	static const char *const bad[] = { "", "s", "-1s", "1,5s", "1h30", "1e3s", "nan", "101y" };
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

static void local_times_across_clock_changes(void **state)
{
	struct error err;
	int64_t ns;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations),
		cmocka_unit_test(sizes_and_numbers),
		cmocka_unit_test(times),
		cmocka_unit_test(local_times_across_clock_changes),
		cmocka_unit_test(id_lists_round_trip),
		cmocka_unit_test(id_ranges_hold_just_their_ids),
		cmocka_unit_test(ini_text_as_people_save_it),
		cmocka_unit_test(ini_text_loses_nothing_silently),
		cmocka_unit_test(users_text_stays_text),
		cmocka_unit_test(any_bytes_make_valid_json),
		cmocka_unit_test(suggestions_are_near_or_absent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
