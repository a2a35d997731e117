/*
 * What callers type, a word on each line: as the client's command line, and as the parameters of
 * the routes for jobs and metrics. Nothing here connects or runs a verb.
 */
#include "client/fetch/endpoint.h"
#include "client/run/event_options.h"
#include "client/verb.h"
#include "daemon/jobs/job_commands.h"
#include "job/filter.h"
#include "store/export/totals.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>

#define MOST_WORDS 16

static void read_command_line(int argc, char **argv)
{
	struct definitions events = { 0 };
	struct endpoints endpoints = { 0 };
	struct error err = { 0 };
	struct args args;
	int status = args_parse(&args, verbs, argc, argv, &err);

	if (status == 0)
		status = event_options_read(&args, &events, &err);
	if (status == 0 && args_value(&args, &option_url))
		status = endpoints_init(&endpoints, args_value(&args, &option_url), &err);
	assert(status >= 0 || err.code);
	endpoints_free(&endpoints);
	event_options_free(&events);
	args_free(&args);
}

static void read_parameters(char *const *word)
{
	struct job_words jobs = { word[0], word[1], word[2], word[3], word[4], word[5], word[6] };
	struct totals_words totals = { word[0], word[1], word[2], word[3] };
	struct totals_request request;
	struct job_filter filter;
	struct error err;

	if (job_filter_parse(&filter, &jobs, 57 * YEAR_NS, &err) == 0)
		assert(filter.limit >= 1 && filter.limit <= JOB_LIST_MAX);
	if (totals_request_parse(&request, &totals, 57 * YEAR_NS, &err) == 0)
		assert(request.limit >= 1 && request.limit <= TOTALS_MAX_POINTS);
}

static void read_lists(const char *text)
{
	struct job_command *order = job_command_new();
	struct catalog catalog = { 0 };
	const struct metric **metrics;
	struct error err;
	size_t n;

	if (job_command_add_events(order, text, &err) < 0)
		assert(err.code);
	catalog_add(&catalog, METRIC_BUILTIN, "cpu.busy", "share");
	catalog_add(&catalog, METRIC_EVENT, "event.page-faults", "1/s");
	if (catalog_select(&catalog, text, &metrics, &n, &err) == 0)
		assert(n == 1 || n == 2);
	free(metrics);
	catalog_free(&catalog);
	job_command_release(order);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size), *argv[1 + MOST_WORDS + 1] = { (char *)"hwtally" };
	int argc = 1;

	read_lists(text);
	for (char *rest = text; rest && argc <= MOST_WORDS;)
		argv[argc++] = strsep(&rest, "\n");
	read_parameters(argv + 1);
	read_command_line(argc, argv);
	free(text);
	return 0;
}
