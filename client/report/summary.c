/* A report in memory, and to and from JSON. */
#include "client/report/summary.h"

#include "base/parse.h"
#include "client/fetch/reply.h"
#include "client/mkl/mkl_json.h"
#include "client/profile/profile_json.h"
#include "client/to_json.h"
#include "job/report_reader.h"
#include "source/task/run_usage.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_ROWS 1000

struct spread spread_of_one(double value)
{
	return (struct spread){ .avg = value, .min = value, .max = value };
}

struct summary *summary_new(struct job_record *record)
{
	struct summary *summary = xzalloc(sizeof(*summary));

	*summary = (struct summary){ .record = record,
				     .spreads = xcalloc(record->n_rows, sizeof(struct spread)),
				     .tasks = 1,
				     .n_cpus = idset_count(&record->cpus),
				     .rank = NO_RANK,
				     .runs = 1 };
	for (size_t i = 0; i < record->n_rows; i++)
		summary->spreads[i] = spread_of_one(record->rows[i].result.value);
	if (record->host)
		strset_add(&summary->hosts, record->host);
	return summary;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	job_record_free(summary->record);
	free(summary->spreads);
	strset_free(&summary->hosts);
	strset_free(&summary->notes);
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
	reallocate_set(&summary->notes);
	reallocate_set(&summary->keys);
}

void summary_set(struct summary *summary, const struct job_row *row, struct spread spread)
{
	struct job_record *record = summary->record;
	const struct job_row *old = job_record_find(record, row->metric);
	size_t index = old ? (size_t)(old - record->rows) : record->n_rows;

	job_record_set(record, row->metric, row->unit, row->additive, &row->result);
	summary->spreads = xreallocarray(summary->spreads, record->n_rows, sizeof(spread));
	summary->spreads[index] = spread;
}

void summary_set_figure(struct summary *summary, const char *metric, const char *unit, double value,
			double coverage)
{
	const struct job_row row = { .metric = (char *)metric,
				     .unit = (char *)unit,
				     .result = { .value = value, .coverage = coverage } };

	summary_set(summary, &row, spread_of_one(value));
}

void summary_set_missing(struct summary *summary, const char *metric, const char *unit,
			 enum reason reason, const char *detail)
{
	const struct job_row row = { .metric = (char *)metric,
				     .unit = (char *)unit,
				     .result = result_missing(reason, detail, 0) };

	summary_set(summary, &row, SPREAD_UNKNOWN);
}

static const struct job_row *find_usable(const struct summary *summary, const char *metric)
{
	const struct job_row *row = job_record_find(summary->record, metric);

	return row && !row->result.reason && !(row->result.flags & 1U << FLAG_IMPLAUSIBLE) ? row
											   : NULL;
}

double summary_total(const struct summary *summary, const char *metric)
{
	const struct job_row *row = find_usable(summary, metric);

	return row ? row->result.value : NAN;
}

struct spread summary_spread(const struct summary *summary, const char *metric)
{
	const struct job_row *row = find_usable(summary, metric);

	return row ? summary->spreads[row - summary->record->rows] : SPREAD_UNKNOWN;
}

void summary_note(struct summary *summary, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *note = xvasprintf(format, args);
	va_end(args);
	strset_add(&summary->notes, note);
	free(note);
}

void summary_note_uncounted(struct summary *summary)
{
	if (job_record_find(summary->record, ROW_UNCOUNTED))
		summary_note(summary,
			     "the counters leave out the CPU time in " ROW_UNCOUNTED ": the kernel "
			     "counts no set-user-ID or otherwise privileged program, nor its "
			     "children, nor all of a process's exit");
}

bool summary_has_exit_status(const struct summary *summary)
{
	const struct job_record *record = summary->record;

	return record->exit_status > 0 ||
	       (record->exit_status == 0 && record->outcome == OUTCOME_COMPLETED);
}

bool result_is_covered(const struct result *result)
{
	return result->coverage >= 0.995;
}

int summary_rank_of_key(const char *key)
{
	long rank = strtol(key, NULL, 10);

	return rank >= 0 && rank <= RANK_MAX ? (int)rank : -1;
}

bool row_is_per_host(const struct job_row *row)
{
	static const char *const families[] = { "memory.", "power.", "energy.", "gpu." };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (string_after(row->metric, families[i]))
			return !string_after(row->metric, ROW_PEAK);
	return row->result.flags & 1U << FLAG_SHARED;
}

static int count_at(const json_t *object, const char *key, int otherwise)
{
	double number = reply_number_at(object, key);

	return number >= 0 && number <= RANK_MAX ? (int)number : otherwise;
}

/* Each row has a name of its own, and either a total or a reason. */
static bool take_spreads(struct summary *summary, const json_t *rows)
{
	const struct job_record *record = summary->record;

	if (!json_array_size(rows) || record->n_rows < json_array_size(rows))
		return false;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const struct job_row *known = &record->rows[i];
		const json_t *row = json_array_get(rows, i);
		const char *metric = reply_string(row, "metric");

		if (!metric || !*metric || strcmp(metric, known->metric) != 0)
			return false;
		/* A batch job's peak from the first release is read as ROW_PEAK_WITH_CACHE. */
		if (strcmp(metric, ROW_PEAK) == 0 && known->result.reason &&
		    !reply_string(row, "reason"))
			known = job_record_find(record, ROW_PEAK_WITH_CACHE);
		if (!known || isnan(known->result.value) != (known->result.reason != 0))
			return false;
		summary->spreads[known - record->rows] =
			(struct spread){ .avg = reply_number_at(row, "avg"),
					 .min = reply_number_at(row, "min"),
					 .max = reply_number_at(row, "max"),
					 .weight = fmax(reply_number_at(row, "weight"), 0) };
	}
	return true;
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
	const struct job_record *record = summary->record;

	summary->runs = (size_t)(count_at(root, "runs", 1) ?: 1);
	strset_add_json(&summary->commands, json_object_get(root, "commands"));
	strset_add_json(&summary->keys, json_object_get(merging, "keys"));
	strset_add_json(&summary->host_aliases, json_object_get(merging, "host_aliases"));
	strset_add_json(&summary->absences, json_object_get(merging, "absences"));
	take_launch(&summary->rank, merging);
	if (!summary->keys.n)
		strset_printf(&summary->keys, "%d %s %" PRId64 " %s", summary->rank.number,
			      record->id, record->start_ns / US_NS, record->host ?: "");
}

static bool take_rest(struct summary *summary, const json_t *root)
{
	struct rank *rank = &summary->rank;

	summary->tasks = (size_t)count_at(root, "tasks", 0);
	summary->n_cpus = (size_t)count_at(root, "n_cpus", 0);
	summary->mpi = json_is_true(json_object_get(root, "mpi"));
	summary->incomplete = json_is_true(json_object_get(root, "incomplete"));
	rank->number = count_at(root, "rank", -1);
	take_launch(rank, root);
	take_merging(summary, root);
	strset_add_json(&summary->hosts, json_object_get(root, "hosts"));
	strset_add_json(&summary->notes, json_object_get(root, "notes"));
	summary_note_uncounted(summary);
	return summary->tasks && summary->record->host && summary->record->wallclock >= 0 &&
	       (!rank->size || rank->number < rank->size) &&
	       take_spreads(summary, json_object_get(root, "rows")) &&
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

static void put_spreads(const struct summary *summary, json_t *rows)
{
	for (size_t i = 0; i < summary->record->n_rows; i++) {
		json_t *row = json_array_get(rows, i);

		if (summary->record->rows[i].result.reason)
			continue;
		json_object_set_new(row, "avg", to_json_number(summary->spreads[i].avg));
		json_object_set_new(row, "min", to_json_number(summary->spreads[i].min));
		json_object_set_new(row, "max", to_json_number(summary->spreads[i].max));
		if (summary->spreads[i].weight > 0)
			json_object_set_new(row, "weight",
					    to_json_number(summary->spreads[i].weight));
	}
}

static void put_merging(const struct summary *summary, json_t *root)
{
	json_object_set_new(root, "runs", json_integer((json_int_t)summary->runs));
	if (summary->runs > 1)
		json_object_set_new(root, "commands", to_json_names(&summary->commands));
	if (summary->keys.n > 1 || summary->host_aliases.n || summary->absences.n)
		json_object_set_new(root, "merging",
				    json_pack("{s:o, s:o, s:o, s:i, s:s}", "keys",
					      to_json_names(&summary->keys), "host_aliases",
					      to_json_names(&summary->host_aliases), "absences",
					      to_json_names(&summary->absences), "size",
					      summary->rank.size, "launch", summary->rank.launch));
}

/* The record's own JSON, and what a record does not know. */
void summary_add_json(const struct summary *summary, const struct strset *findings,
		      struct text *out)
{
	struct text plain = { 0 };

	job_record_add_json(summary->record, NULL, &plain);
	json_t *root = json_loads(plain.data, 0, NULL);

	json_object_set_new(root, "hosts", to_json_names(&summary->hosts));
	json_object_set_new(root, "tasks", json_integer((json_int_t)summary->tasks));
	json_object_set_new(root, "n_cpus", json_integer((json_int_t)summary->n_cpus));
	put_spreads(summary, json_object_get(root, "rows"));
	json_object_set_new(root, "mpi", json_boolean(summary->mpi));
	if (summary->rank.number >= 0) {
		json_object_set_new(root, "rank", json_integer(summary->rank.number));
		json_object_set_new(
			root, "size",
			to_json_number(summary->rank.size ? (double)summary->rank.size : NAN));
		json_object_set_new(root, "launch", json_string(summary->rank.launch));
	}
	json_object_set_new(root, "incomplete", json_boolean(summary->incomplete));
	json_object_set_new(root, "notes", to_json_names(&summary->notes));
	json_object_set_new(root, "findings", to_json_names(findings));
	put_merging(summary, root);
	if (summary->profile)
		json_object_set_new(root, "profile", profile_to_json(summary->profile));
	if (summary->mkl)
		json_object_set_new(root, "mkl", mkl_saved_to_json(summary->mkl));

	char *json = json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(12));

	text_printf(out, "%s\n", json);
	free(json);
	json_decref(root);
	text_free(&plain);
}
