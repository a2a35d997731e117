/* hwtally report: the report of a job or of saved runs. */
#include "base/log.h"
#include "client/fetch/hosts/host_replies.h"
#include "client/report/banner.h"
#include "client/report/flamegraph_files.h"
#include "client/report/lookup.h"
#include "client/verb.h"

#include <string.h>
#include <unistd.h>

static bool names_job(const char *word)
{
	const char *suffix = strrchr(word, '.');

	return (job_id_is_valid(word) || strcmp(word, "self") == 0) && access(word, F_OK) < 0 &&
	       !(suffix && strcasecmp(suffix, ".json") == 0);
}

static int run(const struct args *args, struct error *err)
{
	struct summary *whole = NULL;
	struct saved saved = { 0 };
	struct text out = { 0 };
	int status = host_replies_check_options(args, err), exit_status = 0;

	for (size_t i = 0; i < args->n_operands && status >= 0; i++) {
		if (host_replies_is_asked(args))
			status = lookup_job_on_hosts(args, args->operands[i], &saved, err);
		else if (names_job(args->operands[i]))
			status = lookup_job(args, args->operands[i], &saved, err);
		else
			saved_read(&saved, args->operands[i]);
		exit_status = status > 0 ? status : exit_status;
	}
	if (status >= 0)
		status = saved_merge(&saved, &whole, err);
	if (status == 0)
		status = flamegraph_files_save(args, whole, err);
	if (status == 0) {
		/* A banner shows its notes, but a program may not look for them. */
		for (size_t i = 0; i < whole->record->notes.n; i++)
			if (args->format != FORMAT_TABLE && whole->record->incomplete)
				log_warning("%s", whole->record->notes.list[i]);
		banner_add(&out, whole, args->format);
		status = output_finish(&out, err);
	}
	summary_free(whole);
	saved_free(&saved);
	return status < 0 ? status : exit_status;
}

const struct verb verb_report = {
	.name = "report",
	.operands = "JOB|PATH...",
	.summary = "the report of a job or of saved runs",
	.description = "Merges the reports of a job's hosts, or those in files and folders.\n"
		       "Example: hwtally report 4711\n",
	.options = OPTIONS(HOSTS_OPTIONS, &option_format, &option_folded, &option_flamegraph),
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.run = run,
};
