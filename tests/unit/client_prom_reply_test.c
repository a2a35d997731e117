/* Replies of Prometheus and VictoriaMetrics, whole and broken. */
#include "client/fetch/cluster/prom_reply.h"
#include "tests/support/check.h"

#include <string.h>

static const char whole[] =
	" { \"stats\" : {\"a\":[1,{}]}, \"isPartial\":true, \"warnings\":[\"one\",2,\"two\"],\n"
	"\"data\":{\"result\":[{\"values\":[[1.001,\"2.5\"], [2,\"NaN\"], [-1,\"1\"], [3,\"1x\"],"
	"[4e0,\"-1e3\"]],\"metric\":{\"z\":\"\\u0027\\\"\xc3\xa4\",\"n\":1,\"a\":\"\"}},"
	"{\"value\":[5,\"6\"]}]}}";

static struct prom_reply parse(const char *text, size_t length)
{
	struct prom_reply reply = { 0 };

	text_add_bytes(&reply.body, text, length);
	prom_reply_parse(&reply);
	return reply;
}

static void labels_and_usable_samples_are_kept(void **state)
{
	struct prom_reply reply = parse(whole, strlen(whole));
	const struct prom_result *first = reply.results;

	assert_true(reply.has_results && reply.partial);
	assert_string_equal(reply.warnings.data, "one; two");
	assert_int_equal(reply.n_results, 2);
	assert_string_equal(prom_result_label(first, "z"), "'\"\xc3\xa4");
	assert_string_equal(prom_result_label(first, "a"), "");
	assert_null(prom_result_label(first, "n"));
	assert_int_equal(first->n_samples, 2);
	assert_true(first->samples[0].ms == 1001 && first->samples[0].value == 2.5);
	assert_true(first->samples[1].ms == 4000 && first->samples[1].value == -1000);
	assert_true(reply.results[1].n_samples == 1 && reply.results[1].samples->value == 6);
	prom_reply_free(&reply);
}

static void a_reply_that_is_cut_or_broken_gives_nothing(void **state)
{
	static const char *const broken[] = {
		"{\"data\":{\"result\":[]}} x",	   "{\"data\":{\"result\":[{},]}}",
		"{\"data\":{\"result\":[{} {}]}}", "{\"data\":{\"result\":[]},}",
		"{\"data\":{\"result\":[]},1:2}",  "{\"data\":{\"result\":[]},\"error\":\"\xff\"}",
	};

	for (size_t length = 0; length < strlen(whole); length++)
		assert_false(parse(whole, length).has_results);
	for (size_t i = 0; i < ARRAY_SIZE(broken); i++)
		assert_false(parse(broken[i], strlen(broken[i])).has_results);
}

static void values_are_those_of_strtod(void **state)
{
	static const char digits[] = "90071992547409931234567";

	for (int length = 1; length <= (int)strlen(digits); length++) {
		for (int point = 0; point <= length; point++) {
			char *number = xasprintf("%.*s.%.*s", point, digits, length - point,
						 digits + point);
			char *text = xasprintf("{\"data\":{\"result\":[{\"value\":[1,\"%s\"]}]}}",
					       number);
			struct prom_reply reply = parse(text, strlen(text));

			check_that(reply.results->samples->value == strtod(number, NULL), "%s",
				   number);
			prom_reply_free(&reply);
			free(text);
			free(number);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(labels_and_usable_samples_are_kept),
		cmocka_unit_test(a_reply_that_is_cut_or_broken_gives_nothing),
		cmocka_unit_test(values_are_those_of_strtod),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
