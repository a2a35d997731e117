/* A report in memory, and to and from JSON. */
#include "client/report/summary.h"

#include "base/json_writer.h"
#include "base/parse.h"
#include "client/fetch/reply.h"
#include "client/mkl/mkl_json.h"
#include "client/profile/profile_json.h"
#include "job/report_reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_ROWS 1000

struct summary *summary_new(struct job_record *record)
{
	struct summary *summary = xzalloc(sizeof(*summary));

	*summary = (struct summary){ .record = record, .rank = NO_RANK };
	if (record->host)
		strset_add(&summary->hosts, record->host);
	return summary;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	job_record_free(summary->record);
	strset_free(&summary->hosts);
	strset_free(&summary->commands);
	strset_free(&summary->keys);
	strset_free(&summary->host_aliases);
	strset_free(&summary->absences);
	profile_free(summary->profile);
	mkl_tally_free(summary->mkl);
	free(summary);
}

static void reallocate_set(struct strset *set)
{
	struct strset copy = { 0 };

	strset_add_all(&copy, set);
	strset_free(set);
	*set = copy;
}

/*
 * What remains was allocated among the nodes of a large JSON tree. Left there, thousands of reports
 * would cut the free heap into scattered pieces, and each would be slower to parse than the last.
 * Fresh copies fill such gaps instead.
 */
void summary_drop_profiles(struct summary *summary)
{
	struct job_record *scattered = summary->record;

	profile_free(summary->profile);
	mkl_tally_free(summary->mkl);
	summary->profile = NULL;
	summary->mkl = NULL;
	summary->record = job_record_copy(scattered);
	job_record_free(scattered);
	reallocate_set(&summary->hosts);
	reallocate_set(&summary->keys);
}

void summary_note_uncounted(struct summary *summary)
{
	if (job_record_find(summary->record, ROW_UNCOUNTED))
		job_record_note(summary->record,
				"the counters leave out the CPU time in " ROW_UNCOUNTED
				": the kernel "
				"counts no set-user-ID or otherwise privileged program, nor its "
				"children, nor all of a process's exit");
}

bool summary_has_exit_status(const struct summary *summary)
{
	const struct job_record *record = summary->record;

	return record->exit_status > 0 ||
	       (record->exit_status == 0 && record->outcome == OUTCOME_COMPLETED);
}

int summary_rank_of_key(const char *key)
{
	long rank = strtol(key, NULL, 10);

	return rank >= 0 && rank <= RANK_MAX ? (int)rank : -1;
}

static int count_at(const json_t *object, const char *key, int otherwise)
{
	double number = reply_number_at(object, key);

	return number >= 0 && number <= RANK_MAX ? (int)number : otherwise;
}

/* Each row has a name of its own, and either a total or a reason. */
static bool has_sound_rows(const struct job_record *record, size_t n_listed)
{
	ARRAY_FOR_EACH(row, record->rows, record->n_rows)
		if (!*row->metric || isnan(row->result.value) != (row->result.reason != 0))
			return false;
	return n_listed && record->n_rows >= n_listed;
}

static bool take_profile(struct summary *summary, const json_t *profile)
{
	summary->profile = profile ? profile_from_json(profile) : NULL;
	return !profile || summary->profile;
}

static bool take_mkl(struct summary *summary, const json_t *mkl)
{
	summary->mkl = mkl ? mkl_saved_from_json(mkl) : NULL;
	return !mkl || summary->mkl;
}

static void take_launch(struct rank *rank, const json_t *object)
{
	const char *launch = reply_string(object, "launch");

	rank->size = count_at(object, "size", rank->size);
	if (launch && job_id_is_valid(launch))
		snprintf(rank->launch, sizeof(rank->launch), "%s", launch);
}

static void take_merging(struct summary *summary, const json_t *root)
{
	const json_t *merging = json_object_get(root, "merging");

	strset_add_json(&summary->commands, json_object_get(root, "commands"));
	strset_add_json(&summary->keys, json_object_get(merging, "keys"));
	strset_add_json(&summary->host_aliases, json_object_get(merging, "host_aliases"));
	strset_add_json(&summary->absences, json_object_get(merging, "absences"));
	take_launch(&summary->rank, merging);
}

void summary_complete(struct summary *summary)
{
	const struct job_record *record = summary->record;

	if (!summary->keys.n)
		strset_printf(&summary->keys, "%d %s %" PRId64 " %s", summary->rank.number,
			      record->id, record->start_ns / US_NS, record->host ?: "");
	summary_note_uncounted(summary);
}

static bool take_rest(struct summary *summary, const json_t *root)
{
	struct rank *rank = &summary->rank;

	summary->mpi = json_is_true(json_object_get(root, "mpi"));
	rank->number = count_at(root, "rank", -1);
	take_launch(rank, root);
	take_merging(summary, root);
	strset_add_json(&summary->hosts, json_object_get(root, "hosts"));
	summary_complete(summary);
	return summary->record->tasks && summary->record->host && summary->record->wallclock >= 0 &&
	       (!rank->size || rank->number < rank->size) &&
	       has_sound_rows(summary->record, json_array_size(json_object_get(root, "rows"))) &&
	       take_mkl(summary, json_object_get(root, "mkl")) &&
	       take_profile(summary, json_object_get(root, "profile"));
}

int summary_parse(const char *text, struct summary **out, struct error *err)
{
	const char *json = string_skip_bom(text);
	json_error_t problem;
	json_t *root = json_loads(json, JSON_DECODE_INT_AS_REAL, &problem);

	if (!root)
		return error_say(err, -EPROTO, "it is damaged, or not JSON (line %d: %s)",
				 problem.line, problem.text);
	struct job_record *record = json_array_size(json_object_get(root, "rows")) <= MAX_ROWS
					    ? job_record_from_json(json)
					    : NULL;
	struct summary *summary = record ? summary_new(record) : NULL;
	bool valid = summary && take_rest(summary, root);

	json_decref(root);
	if (!valid) {
		summary_free(summary);
		return error_say(err, -EPROTO, "it is JSON, but not a whole report of hwtally");
	}
	*out = summary;
	return 0;
}

int summary_parse_reply(const struct text *body, struct summary **out, struct error *err)
{
	int status = summary_parse(body->length ? body->data : "", out, err);

	if (status < 0)
		error_prefix(err, "cannot read the daemon's reply");
	return status;
}

static void add_names(struct text *out, const char *key, const struct strset *names)
{
	json_add_strings(out, key, names->list, names->n);
}

/* Takes over the value. */
static void add_value(struct text *out, const char *key, json_t *value)
{
	char *json = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12));

	text_printf(out, ",\"%s\":%s", key, json);
	free(json);
	json_decref(value);
}

void summary_add_json(const struct summary *summary, const struct strset *findings,
		      struct text *out)
{
	const struct rank *rank = &summary->rank;

	job_record_start_json(summary->record, NULL, &summary->hosts, out);
	json_add_bool(out, "mpi", summary->mpi);
	if (rank->number >= 0) {
		json_add_number(out, "rank", rank->number);
		json_add_number(out, "size", rank->size ? (double)rank->size : NAN);
		json_add_string(out, "launch", rank->launch);
	}
	add_names(out, "findings", findings);
	json_add_number(out, "runs", (double)summary->record->runs);
	if (summary->record->runs > 1)
		add_names(out, "commands", &summary->commands);
	if (summary->keys.n > 1 || summary->host_aliases.n || summary->absences.n) {
		text_printf(out, ",\"merging\":{\"size\":%d", rank->size);
		json_add_string(out, "launch", rank->launch);
		add_names(out, "keys", &summary->keys);
		add_names(out, "host_aliases", &summary->host_aliases);
		add_names(out, "absences", &summary->absences);
		text_add(out, "}");
	}
	if (summary->profile)
		add_value(out, "profile", profile_to_json(summary->profile));
	if (summary->mkl)
		add_value(out, "mkl", mkl_saved_to_json(summary->mkl));
	text_add(out, "}\n");
}
