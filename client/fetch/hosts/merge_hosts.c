/* Joins the hosts' snapshots, histories and lists of jobs. */
#include "client/fetch/hosts/merge_hosts.h"

#include "base/host.h"
#include "client/fetch/snapshot.h"
#include "client/to_json.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define FEWEST_DEFAULT_POINTS 60
#define MOST_VALUES 4000000   /* of a history, which bounds its memory */
#define DELIVERY_NS MINUTE_NS /* from a reading until a history shows it, with room to spare */

typedef int check_fn(json_t *json, struct error *err);

static int check_all(struct host_replies *all, check_fn *check, struct error *err)
{
	for (size_t i = 0; i < all->n; i++) {
		int status = all->replies[i].json ? check(all->replies[i].json, err) : 0;

		if (status < 0)
			host_replies_reject(&all->replies[i], status, fanout_reason(status),
					    err->text);
	}
	return host_replies_require_one(all, err);
}

static int finish(json_t *whole, struct text *body)
{
	text_clear(body);
	reply_add_json(body, whole);
	json_decref(whole);
	return 0;
}

/* Appends a copy of a value or series that starts with its host. */
static json_t *add_item(json_t *list, const char *host, json_t *item)
{
	json_t *copy = json_pack("{s:o}", "host", json_string_nocheck(host));

	json_object_update_missing(copy, item);
	json_array_append_new(list, copy);
	return copy;
}

/* An object with an item for each metric that a host can measure, or for all if none can. */
static json_t *find_models(const struct host_replies *all, const char *key)
{
	json_t *measurable = json_object(), *known = json_object(), *item;
	size_t i;

	for (size_t host = 0; host < all->n; host++) {
		json_array_foreach(json_object_get(all->replies[host].json, key), i, item) {
			const char *reason = reply_string(item, "reason");
			struct reading reading = { 0 };

			if (reason)
				reading_set_missing(&reading, reason, NULL);
			json_object_set(reading.unmeasurable ? known : measurable,
					reply_string(item, "metric"), item);
		}
	}
	bool any = json_object_size(measurable) > 0;

	json_decref(any ? known : measurable);
	return any ? measurable : known;
}

static json_t *add_stand_in(json_t *list, const struct host_reply *failed, const json_t *model)
{
	json_t *item = json_pack("{s:O, s:s, s:O, s:O*, s:s, s:o}", "metric",
				 json_object_get(model, "metric"), "scope", "node", "unit",
				 json_object_get(model, "unit"), "additive",
				 json_object_get(model, "additive"), "reason", failed->reason,
				 "detail", json_string_nocheck(failed->detail));
	json_t *added = add_item(list, failed->host, item);

	json_decref(item);
	return added;
}

static int check_snapshot(json_t *json, struct error *err)
{
	struct snapshot snapshot;
	int status = snapshot_read(&snapshot, json_incref(json), err);

	snapshot_free(&snapshot);
	return status;
}

static void add_values(json_t *values, const struct host_reply *reply)
{
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(reply->json, "values"), i, item) {
		json_t *value = add_item(values, reply->host, item);

		json_object_set(value, "time", json_object_get(reply->json, "time"));
		if (!reply_string(value, "reason") && !json_object_get(value, "seconds"))
			json_object_set(value, "seconds", json_object_get(reply->json, "seconds"));
	}
}

int merge_hosts_snapshots(struct host_replies *all, struct text *body, struct error *err)
{
	int status = check_all(all, check_snapshot, err);

	if (status < 0)
		return status;
	json_t *whole = host_replies_head(all), *models = find_models(all, "values");
	json_t *values = json_array(), *model;
	int64_t latest_ns = 0;
	double longest = 0;
	const char *metric;

	for (const struct host_reply *reply = all->replies; reply < all->replies + all->n;
	     reply++) {
		latest_ns = MAX(latest_ns, reply_time_at(reply->json, "time"));
		longest = fmax(longest, reply_number_at(reply->json, "seconds"));
		add_values(values, reply);
		json_object_foreach(reply->json ? NULL : models, metric, model)
			json_object_set_new(add_stand_in(values, reply, model), "value",
					    json_null());
	}
	json_object_set_new(whole, "time", to_json_time(latest_ns));
	json_object_set_new(whole, "seconds", json_real(longest));
	json_object_set_new(whole, "values", values);
	json_decref(models);
	return finish(whole, body);
}

static int check_history(json_t *json, struct error *err)
{
	const char *text;
	json_t *item;
	size_t i;
	int status = reply_unpack(json, err, "{s:[], s:[], s:[]}", "times", "seconds", "series");

	json_array_foreach(json_object_get(json, "times"), i, item)
		if (status == 0)
			status = reply_unpack(item, err, "s", &text);
	json_array_foreach(json_object_get(json, "series"), i, item)
		if (status == 0)
			status = reply_unpack(item, err, "{s:s, s:s, s:s, s:[], s:[]}", "metric",
					      &text, "scope", &text, "unit", &text, "values",
					      "coverage");
	return status;
}

static int compare_strings(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The hosts share their steps, but each leaves out those before and after what it has stored. */
static void unite_times(const struct host_replies *all, struct strset *times)
{
	struct strset found = { 0 };

	for (size_t host = 0; host < all->n; host++)
		strset_add_json(&found, json_object_get(all->replies[host].json, "times"));
	if (found.n)
		qsort(found.list, found.n, sizeof(*found.list), compare_strings);
	strset_add_all(times, &found);
	strset_free(&found);
}

/* Replaces a list by one with a place for each of all the times. It takes over filler. */
static void stretch(json_t *object, const char *key, const json_t *own_times, struct strset *times,
		    json_t *filler)
{
	json_t *list = json_array(), *time;
	size_t i;

	for (i = 0; i < times->n; i++)
		json_array_append(list, filler);
	json_array_foreach(own_times, i, time)
		json_array_set(list, strset_add(times, json_string_value(time)),
			       json_array_get(json_object_get(object, key), i));
	json_object_set_new(object, key, list);
	json_decref(filler);
}

/* A host whose last step has only just ended is not offline: its next one is on the way. */
static void await_last_steps(json_t *reasons, const json_t *own_times, struct strset *times)
{
	const json_t *last = json_array_get(own_times, json_array_size(own_times) - 1);

	if (!last || reply_time(last) < host_now(host_linux(), CLOCK_REALTIME) - DELIVERY_NS)
		return;
	for (size_t i = strset_add(times, json_string_value(last)) + 1; i < times->n; i++)
		json_array_set_new(reasons, i, json_string(reason_name(REASON_WAITING)));
}

static void stretch_series(json_t *series, const struct host_reply *reply, struct strset *times)
{
	const json_t *own = json_object_get(reply->json, "times");

	stretch(series, "values", own, times, json_null());
	stretch(series, "seconds", own, times, json_real(0));
	stretch(series, "coverage", own, times, json_real(0));
	stretch(series, "reasons", own, times,
		json_string(reply->json ? reason_name(REASON_OFFLINE) : reply->reason));
	await_last_steps(json_object_get(series, "reasons"), own, times);
}

static void add_times(json_t *whole, const struct host_replies *all, struct strset *times)
{
	static const char *const shared[] = { "from", "to", "step" };
	json_t *seconds = json_array();
	double *longest = xcalloc(times->n, sizeof(*longest));

	for (const struct host_reply *reply = all->replies; reply < all->replies + all->n;
	     reply++) {
		if (!reply->json)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
			json_object_set(whole, shared[i], json_object_get(reply->json, shared[i]));
		stretch(reply->json, "seconds", json_object_get(reply->json, "times"), times,
			json_real(0));
		for (size_t i = 0; i < times->n; i++)
			longest[i] = fmax(longest[i],
					  reply_number(json_array_get(
						  json_object_get(reply->json, "seconds"), i)));
	}
	for (size_t i = 0; i < times->n; i++)
		json_array_append_new(seconds, json_real(longest[i]));
	json_object_set_new(whole, "times", to_json_names(times));
	json_object_set_new(whole, "seconds", seconds);
	free(longest);
}

static int join_histories(const struct host_replies *all, json_t *models, struct strset *times,
			  struct text *body)
{
	json_t *whole = host_replies_head(all), *series = json_array(), *item;
	const char *metric;
	size_t i;

	add_times(whole, all, times);
	for (const struct host_reply *reply = all->replies; reply < all->replies + all->n;
	     reply++) {
		json_array_foreach(json_object_get(reply->json, "series"), i, item)
			stretch_series(add_item(series, reply->host, item), reply, times);
		json_object_foreach(reply->json ? NULL : models, metric, item)
			stretch_series(add_stand_in(series, reply, item), reply, times);
	}
	json_object_set_new(whole, "series", series);
	return finish(whole, body);
}

int merge_hosts_check_size(size_t n_series, size_t n_points, struct error *err)
{
	if (n_series && n_points > MOST_VALUES / n_series)
		return error_mistake(
			err, "too_many_points",
			"%zu series of %zu points are over the limit of %d values; ask "
			"for fewer metrics or hosts, or a longer --step",
			n_series, n_points, MOST_VALUES);
	return 0;
}

int merge_hosts_histories(struct host_replies *all, struct text *body, struct error *err)
{
	int status = check_all(all, check_history, err);

	if (status < 0)
		return status;
	json_t *models = find_models(all, "series");
	struct strset times = { 0 };
	size_t n_series = 0;

	unite_times(all, &times);
	for (const struct host_reply *reply = all->replies; reply < all->replies + all->n; reply++)
		n_series += reply->json ? json_array_size(json_object_get(reply->json, "series"))
					: json_object_size(models);
	status = merge_hosts_check_size(n_series, times.n, err);
	if (status == 0)
		status = join_histories(all, models, &times, body);
	strset_free(&times);
	json_decref(models);
	return status;
}

int64_t merge_hosts_default_step(const struct history_request *request, size_t n_hosts,
				 int64_t at_least_ns)
{
	static const int seconds[] = { 1,   2,	  5,	10,   20,    60,    120,  300,
				       600, 1200, 3600, 7200, 21600, 43200, 86400 };
	size_t n_points = MAX(HISTORY_DEFAULT_POINTS / MAX(n_hosts, 1), FEWEST_DEFAULT_POINTS);
	int64_t least_ns =
		MAX((request->to_ns - request->from_ns) / (int64_t)n_points, at_least_ns);

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
		if (seconds[i] * SECOND_NS >= least_ns)
			return seconds[i] * SECOND_NS;
	return roundup(least_ns, DAY_NS);
}

/* NULL if it is no report. */
static struct job_record *read_job(const json_t *job)
{
	struct text text = { 0 };

	reply_add_json(&text, job);
	struct job_record *record = job_record_from_json(text.data);

	text_free(&text);
	return record;
}

static int compare_starts(const void *left, const void *right)
{
	const struct job_record *a = *(struct job_record *const *)left;
	const struct job_record *b = *(struct job_record *const *)right;

	return a->start_ns != b->start_ns
		       ? (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns)
		       : (a->key < b->key) - (a->key > b->key);
}

/* Adds to jobs, and to records, whose keys are the places in jobs. */
static int list_jobs(json_t *jobs, struct job_list *records, const struct host_reply *reply,
		     struct error *err)
{
	int status = reply_unpack(reply->json, err, "{s:[]}", "jobs");
	json_t *job;
	size_t i;

	json_array_foreach(json_object_get(reply->json, "jobs"), i, job) {
		struct job_record *record = read_job(job);

		if (!record)
			return error_say(err, -EPROTO,
					 "one of its jobs is not a report of hwtally");
		record->key = (int64_t)json_array_size(jobs);
		*ARRAY_PUSH(records->records, records->n) = record;
		add_item(jobs, reply->host, job);
	}
	return status;
}

/* A job_list takes the key for the order of the starts. It takes over the records. */
static json_t *rank_jobs(const json_t *jobs, struct job_list *records,
			 const struct job_filter *filter)
{
	json_t *by_start = json_array(), *ranked = json_array();
	struct job_list list = { 0 };

	if (records->n)
		qsort(records->records, records->n, sizeof(struct job_record *), compare_starts);
	for (size_t i = 0; i < records->n; i++) {
		json_array_append(by_start, json_array_get(jobs, (size_t)records->records[i]->key));
		records->records[i]->key = (int64_t)i;
	}
	while (records->n)
		job_list_add(&list, filter, records->records[--records->n]);
	for (size_t i = 0; i < list.n; i++)
		json_array_append(ranked, json_array_get(by_start, (size_t)list.records[i]->key));
	job_list_free(&list);
	json_decref(by_start);
	return ranked;
}

int merge_hosts_jobs(struct host_replies *all, const struct job_filter *filter, struct text *body,
		     struct error *err)
{
	struct job_list records = { 0 };
	json_t *jobs = json_array();
	double untracked = 0;

	for (size_t i = 0; i < all->n; i++) {
		struct host_reply *reply = &all->replies[i];
		int status = reply->json ? list_jobs(jobs, &records, reply, err) : 0;

		if (status < 0)
			host_replies_reject(reply, status, fanout_reason(status), err->text);
		untracked += fmax(reply_number_at(reply->json, "untracked"), 0);
	}
	int status = host_replies_require_one(all, err);

	if (status == 0) {
		json_t *whole = host_replies_head(all);

		json_object_set_new(whole, "jobs", rank_jobs(jobs, &records, filter));
		if (untracked > 0)
			json_object_set_new(whole, "untracked", json_real(untracked));
		status = finish(whole, body);
	}
	job_list_free(&records);
	json_decref(jobs);
	return status;
}
