/* The client's command line, against a table of verbs made for the test. */
#include "client/verb.h"
#include "tests/support/check.h"

#include <stdio.h>

static const struct option_spec option_from = { "from", "TIME", "the start" };
static const struct option_spec option_for = { "for", "DURATION", "how long" };
static const struct option_spec option_total = { "total", NULL, "one sum" };

static const struct verb history = { .name = "history",
				     .summary = "the past",
				     .options = OPTIONS(QUERY_OPTIONS, &option_format, &option_from,
							&option_total) };
static const struct verb decode = {
	.name = "gpu decode", .operands = "FILE", .min_operands = 1, .max_operands = 1
};
static const struct verb run = { .name = "run",
				 .options = OPTIONS(&option_total, &option_for),
				 .max_operands = SIZE_MAX,
				 .runs_command = true };
static const struct verb *const table[] = { &history, &decode, &run, NULL };

static struct args args;
static struct error err;

/* The words are separated by spaces. */
static int parse(const char *line)
{
	static char buffer[256], *argv[32];
	int argc = 0;

	snprintf(buffer, sizeof(buffer), "hwtally %s", line);
	for (char *word = strtok(buffer, " "); word; word = strtok(NULL, " "))
		argv[argc++] = word;
	argv[argc] = NULL;
	args_free(&args);
	return args_parse(&args, table, argc, argv, &err);
}

static void options_go_on_either_side_of_the_verb(void **state)
{
	assert_ok(parse("--url unix:run --format JSON history --from -10m --total"));
	assert_ptr_equal(args.verb, &history);
	assert_string_equal(args_value(&args, &option_url), "unix:run");
	assert_string_equal(args_value(&args, &option_from), "-10m");
	assert_non_null(args_value(&args, &option_total));
	assert_null(args_value(&args, &option_by));
	assert_int_equal(args.format, FORMAT_JSON);

	assert_ok(parse("--url run history")); /* a value is not a verb */
	assert_ptr_equal(args.verb, &history);
}

static void lists_add_up_and_other_repeats_replace(void **state)
{
	assert_ok(parse("-m a history -mb,c --metrics=d --by cpu --by gpu"));
	assert_string_equal(args_value(&args, &option_metrics), "a,b,c,d");
	assert_string_equal(args_value(&args, &option_by), "gpu");
}

static void a_verb_may_have_two_words(void **state)
{
	assert_ok(parse("gpu decode file --url x"));
	assert_ptr_equal(args.verb, &decode);
	assert_int_equal(args.n_operands, 1);
	assert_string_equal(args.operands[0], "file");
	assert_fails(parse("gpu"), "did you mean 'gpu decode'?");
}

static void a_command_keeps_its_own_options(void **state)
{
	const char *lines[] = { "run --total -- ls --help --", "run --total ls --help --" };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		assert_ok(parse(lines[i]));
		assert_null(args_value(&args, &option_help));
		assert_int_equal(args.n_operands, 3);
		assert_string_equal(args.operands[0], "ls");
		assert_null(args.operands[3]);
	}
}

static void help_needs_nothing_else(void **state)
{
	assert_ok(parse("--help"));
	assert_null(args.verb);
	assert_ok(parse("help gpu decode"));
	assert_ptr_equal(args.verb, &decode);
	assert_non_null(args_value(&args, &option_help));
	assert_int_equal(args.n_operands, 0);
}

static void each_mistake_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "", "name a verb" },
		{ "histroy", "unknown verb 'histroy'; did you mean 'history'?" },
		{ "zzzzzzzzz", "see 'hwtally --help'" },
		{ "history --tutal=1", "option '--tutal' for history; did you mean '--total'?" },
		{ "--urll x history", "unknown option '--urll'; did you mean '--url'?" },
		{ "history -from x", "'-from' for history; did you mean '--from'?" },
		{ "--from x run", "unknown option '--from' for run; it is for history" },
		{ "gpu decode --total", "for gpu decode; it is for history and run" },
		{ "history --from", "--from needs a value: TIME" },
		{ "history -m", "--metrics needs a value" },
		{ "history --total=3", "--total takes no value" },
		{ "history --format xml", "--format: 'xml' is not one of table, json or csv" },
		{ "history cpu.ipc", "unexpected 'cpu.ipc'; metrics go after -m" },
		{ "gpu decode", "gpu decode needs FILE" },
		{ "gpu decode a b", "unexpected 'b'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_fails(parse(cases[i][0]), cases[i][1]);
		assert_non_null(err.code);
	}
}

static void numbers_are_checked_under_their_option(void **state)
{
	int64_t ns = 7;
	uint64_t count;

	assert_ok(parse("history"));
	assert_ok(args_duration(&args, &option_from, &ns, &err));
	assert_int_equal(ns, 7);
	assert_ok(parse("history --from 0"));
	assert_fails(args_duration(&args, &option_from, &ns, &err), "--from: '0'");
	assert_fails(args_count(&args, &option_from, &count, &err), "--from: it must be 1");
}

static void a_number_that_may_be_a_date_is_no_time(void **state)
{
	static const char *const doubtful[] = { "history --from 20261225", "history --from 1030",
						"history --from 2999122510",
						"history --from 11.30" };
	struct timestamp_text buffer;
	const char *word;

	for (size_t i = 0; i < ARRAY_SIZE(doubtful); i++) {
		assert_ok(parse(doubtful[i]));
		assert_fails(args_time(&args, &option_from, &buffer, &word, &err),
			     "write a date as");
	}
	assert_ok(parse("history --from 11:30-12:30"));
	assert_fails(args_time(&args, &option_from, &buffer, &word, &err), "is not a time");
	assert_ok(parse("history --from 1798192800"));
	assert_ok(args_time(&args, &option_from, &buffer, &word, &err));
	assert_string_equal(word, "1798192800");
}

static void a_time_of_several_words_needs_no_quotes(void **state)
{
	assert_ok(parse("--from 1 day 2 hours ago history --total"));
	assert_string_equal(args_value(&args, &option_from), "1 day 2 hours ago");
	assert_ok(parse("history --from=-2 days"));
	assert_string_equal(args_value(&args, &option_from), "-2 days");
	assert_fails(parse("history --from 11:30 12:30"), "unexpected '12:30'");
	assert_ok(parse("run --for 2 hours sleep 1"));
	assert_string_equal(args_value(&args, &option_for), "2 hours");
	assert_string_equal(args.operands[0], "sleep");
	assert_ok(parse("run --for 2 w"));
	assert_string_equal(args.operands[0], "w");
}

static void every_verb_has_help_that_fits_a_terminal(void **state)
{
	struct text out = { 0 };

	help_add_overview(&out, verbs);
	for (const struct verb *const *verb = verbs; *verb; verb++)
		help_add_verb(&out, *verb);
	for (char *line = strtok(out.data, "\n"); line; line = strtok(NULL, "\n"))
		check_that(strlen(line) <= 80, "too long: %s", line);
	text_free(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_go_on_either_side_of_the_verb),
		cmocka_unit_test(lists_add_up_and_other_repeats_replace),
		cmocka_unit_test(a_verb_may_have_two_words),
		cmocka_unit_test(a_command_keeps_its_own_options),
		cmocka_unit_test(help_needs_nothing_else),
		cmocka_unit_test(each_mistake_is_named),
		cmocka_unit_test(numbers_are_checked_under_their_option),
		cmocka_unit_test(a_number_that_may_be_a_date_is_no_time),
		cmocka_unit_test(a_time_of_several_words_needs_no_quotes),
		cmocka_unit_test(every_verb_has_help_that_fits_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
