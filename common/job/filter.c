/* Questions about jobs. */
#include "job/filter.h"

#include "base/timestamp.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

int job_unknown(const char *id, struct error *err)
{
	return ERROR_FILL(err, "unknown_job", -ENOENT, 0,
			  "there is no job '%.80s' on this node that you may see", id);
}

static int bad_parameter(struct error *err, const char *name)
{
	error_prefix(err, "%s", name);
	return -EINVAL;
}

static int parse_sort_and_limit(struct job_filter *filter, const struct job_words *words,
				struct error *err)
{
	static const char *const keys[] = { "start", "stop", "job", "user", "wallclock" };
	const char *sort = words->sort ? words->sort : "-start";
	uint64_t limit = JOB_LIST_DEFAULT;

	filter->descending = *sort == '-';
	snprintf(filter->sort, sizeof(filter->sort), "%s", sort + filter->descending);
	int key = strchr(sort, '.') ? -1 : parse_choice(filter->sort, keys, ARRAY_SIZE(keys), err);

	if (key >= 0)
		snprintf(filter->sort, sizeof(filter->sort), "%s", keys[key]);
	else if (!strchr(sort, '.'))
		return error_mistake(err, "bad_value",
				     "sort: '%.80s' is not start, stop, job, user, wallclock or a "
				     "metric such as cpu.flops",
				     sort);
	if (words->limit && parse_u64(words->limit, &limit, err) < 0)
		return bad_parameter(err, "limit");
	if (limit < 1 || limit > JOB_LIST_MAX)
		return error_mistake(err, "bad_value", "limit: it is from 1 to %d", JOB_LIST_MAX);
	filter->limit = limit;
	return 0;
}

int job_filter_parse(struct job_filter *filter, const struct job_words *words, int64_t now_ns,
		     struct error *err)
{
	static const char *const states[] = { "running", "finished" };
	const enum timestamp_zone zone = TIMESTAMP_ZONE_REQUIRED;
	int state = words->state ? parse_choice(words->state, states, ARRAY_SIZE(states), err) : 2;

	*filter = (struct job_filter){ .viewer.uid = JOB_NO_UID,
				       .running = state == 0,
				       .finished = state == 1,
				       .kind = -1,
				       .to_ns = INT64_MAX };
	if (state < 0)
		return bad_parameter(err, "state");
	if (words->kind &&
	    (filter->kind = parse_choice(words->kind, job_kind_names, N_JOB_KINDS, err)) < 0)
		return bad_parameter(err, "kind");
	if (words->from && timestamp_parse(words->from, now_ns, zone, &filter->from_ns, err) < 0)
		return bad_parameter(err, "from");
	if (words->to &&
	    timestamp_parse_end(words->to, words->from, now_ns, zone, &filter->to_ns, err) < 0)
		return bad_parameter(err, "to");
	snprintf(filter->user, sizeof(filter->user), "%s", words->user ? words->user : "");
	return parse_sort_and_limit(filter, words, err);
}

static bool is_user(const struct job_record *record, const char *user)
{
	struct error err;
	uint64_t uid;

	return (record->user && strcmp(record->user, user) == 0) ||
	       (record->uid >= 0 && parse_u64(user, &uid, &err) == 0 &&
		uid == (uint64_t)record->uid);
}

bool job_filter_passes(const struct job_filter *filter, const struct job_record *record)
{
	return job_viewer_sees(filter->viewer, record->uid) &&
	       (!*filter->id || strcmp(filter->id, record->id) == 0) &&
	       !(record->stop_ns ? filter->running : filter->finished) &&
	       (filter->kind < 0 || filter->kind == (int)record->kind) &&
	       (!*filter->user || is_user(record, filter->user)) &&
	       record->start_ns <= filter->to_ns &&
	       (!record->stop_ns || record->stop_ns >= filter->from_ns);
}

static double sort_value(const struct job_record *record, const char *key)
{
	if (strcmp(key, "start") == 0)
		return (double)record->key;
	if (strcmp(key, "stop") == 0)
		return record->stop_ns ? (double)record->stop_ns : NAN;
	if (strcmp(key, "wallclock") == 0)
		return record->wallclock;

	const struct job_row *row = job_record_find(record, key);

	return row && !row->result.reason ? row->result.value : NAN;
}

/* What is missing comes last in either direction, and of equals the newest comes first. */
static bool comes_before(const struct job_filter *filter, const struct job_record *a,
			 const struct job_record *b)
{
	double x = sort_value(a, filter->sort), y = sort_value(b, filter->sort);
	int order = (x > y) - (x < y);

	if (strcmp(filter->sort, "job") == 0)
		order = strverscmp(a->id, b->id);
	if (strcmp(filter->sort, "user") == 0)
		order = strcmp(a->user ? a->user : "", b->user ? b->user : "");
	if (!isnan(x) != !isnan(y))
		return isnan(y);
	if (!order)
		return a->key > b->key;
	return (order < 0) != filter->descending;
}

void job_list_add(struct job_list *list, const struct job_filter *filter, struct job_record *record)
{
	size_t at = 0;

	for (size_t end = list->n; at < end;) {
		size_t middle = (at + end) / 2;

		if (comes_before(filter, record, list->records[middle]))
			end = middle;
		else
			at = middle + 1;
	}
	(void)ARRAY_PUSH(list->records, list->n);
	memmove(&list->records[at + 1], &list->records[at],
		(list->n - 1 - at) * sizeof(struct job_record *));
	list->records[at] = record;
	if (list->n > filter->limit)
		job_record_free(list->records[--list->n]);
}

void job_list_free(struct job_list *list)
{
	for (size_t i = 0; i < list->n; i++)
		job_record_free(list->records[i]);
	free(list->records);
	free(list->known);
	*list = (struct job_list){ 0 };
}
