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

struct scope job_scope(const struct idset *cpus, const struct job_gpus *gpus,
		       const struct topology *topology)
{
	struct scope scope = { 0 };

	IDSET_FOR_EACH(cpu, cpus)
		if (topology_find_cpu(topology, cpu))
			idset_add(&scope.ids[LEVEL_CPU], cpu);
	scope.narrow = scope.ids[LEVEL_CPU].n_words > 0;
	job_gpus_number(gpus, topology, &scope.ids[LEVEL_GPU]);
	return scope;
}

int job_select_metrics(const struct catalog *catalog, const char *list, const struct metric ***out,
		       size_t *n, struct error *err)
{
	int status = catalog_select(catalog, list, out, n, err);
	size_t kept = 0;

	if (list && *list)
		return status;
	for (size_t i = 0; i < *n; i++)
		if (job_can_have((*out)[i]))
			(*out)[kept++] = (*out)[i];
	*n = kept;
	return status;
}

bool job_takes_from_node(const struct metric *metric, bool owns_cpus)
{
	if (!job_can_have(metric))
		return false;
	return owns_cpus || !metric->compiled || metric->level > LEVEL_CORE;
}

bool job_shares(const struct metric *metric, const struct topology *topology,
		const struct idset *cpus, bool owns_cpus, const struct job_gpus *gpus)
{
	struct idset touched = { 0 };
	bool shared = !owns_cpus;

	if (metric->level == LEVEL_GPU && job_gpus_are_known(gpus, topology))
		return gpus->shared;
	if (shared || metric->level == LEVEL_CPU)
		return shared;
	/* First what the job's CPUs are part of, then whether any other CPU is part of the same. */
	for (int inside = 1; inside >= 0; inside--) {
		for (size_t i = 0; i < topology->n_cpus; i++) {
			const int *ids = topology->cpus[i].ids;
			int id = metric->level < N_CPU_LEVELS ? ids[metric->level] : 0;

			if (idset_has(cpus, ids[LEVEL_CPU]) != inside)
				continue;
			if (inside)
				idset_add(&touched, id);
			else
				shared |= idset_has(&touched, id);
		}
	}
	idset_free(&touched);
	return shared;
}
