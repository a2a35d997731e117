/* A list of jobs, read as it arrives. */
#include "client/fetch/job_reader.h"
#include "tests/support/check.h"

#include <string.h>

#define JOB_START                                                                                  \
	"{\"job\":\"7\",\"kind\":\"slurm\",\"attribution\":\"cpus\",\"wallclock\":2,"              \
	"\"start\":\"2026-01-01T00:00:00Z\",\"outcome\":null"

static void print_job(void *out, const struct listed_job *job)
{
	const struct job_record *record = job->record;
	char *notes = strset_join(&record->notes, "; ", SIZE_MAX);

	text_printf(out, "%s %s %zu [%s] %s:", record->id, job->host ?: "-",
		    job_record_n_cpus(record), notes ?: "", record->command ?: "-");
	free(notes);
	ARRAY_FOR_EACH(row, record->rows, record->n_rows)
		text_printf(out, " %s=%g/%g/%u/%s", row->metric, row->result.value,
			    row->result.coverage, row->result.flags, row->result.detail ?: "");
	text_add(out, "\n");
}

static int read_cut(const char *text, size_t cut, struct text *out, struct error *err)
{
	struct job_reader reader;

	job_reader_init(&reader, print_job, out);
	int status = job_reader_feed(&reader, text, cut, err);

	if (status == 0)
		status = job_reader_feed(&reader, text + cut, strlen(text) - cut, err);
	if (status == 0)
		status = job_reader_end(&reader, err);
	text_printf(out, "%zu failed", reader.n_failed);
	job_reader_free(&reader);
	return status;
}

static void a_list_may_be_cut_anywhere_and_have_unknown_members(void **state)
{
	const char *list =
		"{\"new\":{\"jobs\":[1]},\"failed\":[{\"host\":\"a\"},{\"host\":\"b\"}],\"jobs\":"
		"[" JOB_START ",\"host\":\"n1\",\"n_cpus\":4,\"notes\":[\"x\",\"y\"],\"command\":"
		"\"\\u00e9\\\"語\","
		"\"new\":{\"job\":\"8\",\"rows\":[{\"metric\":\"no\"}]},\"rows\":["
		"{\"metric\":\"a\",\"new\":[\"shared\"],\"total\":1.5e3,\"coverage\":0.5},"
		"{\"metric\":\"b\",\"total\":null,\"reason\":\"lost\",\"detail\":\"why\"}]}"
		"," JOB_START "}]}";

	for (size_t cut = 0; cut <= strlen(list); cut++) {
		struct text out = { 0 };
		struct error err;

		assert_int_equal(read_cut(list, cut, &out, &err), 0);
		assert_string_equal(out.data, "7 n1 4 [x; y] é\"語: a=1500/0.5/0/ b=nan/0/0/why\n"
					      "7 - 0 [] -:\n2 failed");
		text_free(&out);
	}
}

static void what_is_no_list_is_refused_with_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "is cut off" },
		{ "{\"jobs\":[" JOB_START, "is cut off" },
		{ "{\"jobs\":[]} x", "out of place" },
		{ "{\"jobs\":{}}", "no list of jobs" },
		{ "[[]]", "no list of jobs" },
		{ "{\"jobs\":[1]}", "not a report" },
		{ "{\"jobs\":[[]]}", "not a report" },
		{ "{\"jobs\":[{\"job\":\"7\"}]}", "not a report" },
		{ "{\"jobs\":[" JOB_START ",\"rows\":[1]}]}", "not a report" },
		{ "{\"jobs\":[" JOB_START ",\"user\":\"a\\u0000b\"}]}", "\\u0000 is not allowed" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct text out = { 0 };
		struct error err;

		assert_int_equal(read_cut(cases[i][0], 0, &out, &err), -EPROTO);
		assert_non_null(strstr(err.text, cases[i][1]));
		text_free(&out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_may_be_cut_anywhere_and_have_unknown_members),
		cmocka_unit_test(what_is_no_list_is_refused_with_its_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
