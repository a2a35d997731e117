/* Adds the daemon's counts up to running totals, and gives each a time that an engine can take. */
#include "client/push/checkpoint.h"

#include "base/parse.h"
#include "client/fetch/reply.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define FORMAT 1
#define STATE "{s:i, s:s?, s:I, s:f, s:f, s:O, s:O, s:O}"

/* Between two points there is room for the zero of a new counter, and for jobs that share an id. */
#define GAP_MS INT64_C(20)

/* An epilog or "hwtally run" may amend a job's report, whose totals must then not begin again. */
#define KEEP_JOB_MS (10 * 60 * INT64_C(1000))

struct entry {
	struct checkpoint *checkpoint;
	struct shipment *shipment; /* NULL for an early point */
	int64_t start_ms, zero_ms, time_ms;
	json_t *live;
};

struct checkpoint *checkpoint_new(void)
{
	struct checkpoint empty = { .totals = json_object(),
				    .jobs = json_object(),
				    .live = json_object() };

	return xmemdup(&empty, 1, sizeof(empty));
}

struct checkpoint *checkpoint_copy(const struct checkpoint *checkpoint)
{
	struct checkpoint *copy = xmemdup(checkpoint, 1, sizeof(*checkpoint));

	copy->cursor = xstrdup(checkpoint->cursor);
	copy->totals = json_deep_copy(checkpoint->totals);
	copy->jobs = json_deep_copy(checkpoint->jobs);
	copy->live = json_deep_copy(checkpoint->live);
	return copy;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
	if (!checkpoint)
		return;
	free(checkpoint->cursor);
	json_decref(checkpoint->totals);
	json_decref(checkpoint->jobs);
	json_decref(checkpoint->live);
	free(checkpoint);
}

char *checkpoint_to_json(const struct checkpoint *checkpoint)
{
	json_t *state = json_pack(STATE, "format", FORMAT, "cursor", checkpoint->cursor, "sent_ms",
				  (json_int_t)checkpoint->sent_ms, "rejected", checkpoint->rejected,
				  "lost", checkpoint->lost, "totals", checkpoint->totals, "jobs",
				  checkpoint->jobs, "live", checkpoint->live);
	char *text = json_dumps(state, JSON_INDENT(1));

	json_decref(state);
	return text;
}

static bool are_totals(json_t *totals)
{
	const char *series;
	json_t *total;

	json_object_foreach(totals, series, total)
		if (!json_is_number(total))
			return false;
	return json_is_object(totals);
}

static bool is_whole(const struct checkpoint *checkpoint)
{
	const char *key;
	json_t *job;

	json_object_foreach(checkpoint->jobs, key, job)
		if (!are_totals(json_object_get(job, "totals")))
			return false;
	return are_totals(checkpoint->totals) && json_is_object(checkpoint->jobs) &&
	       json_is_object(checkpoint->live) && checkpoint->sent_ms >= 0 &&
	       checkpoint->sent_ms <= INT64_MAX / MS_NS &&
	       fabs(checkpoint->rejected + checkpoint->lost) < 1e99;
}

int checkpoint_from_json(const char *text, struct checkpoint **out, struct error *err)
{
	json_error_t problem;
	json_t *state = json_loads(text, 0, &problem), *cursor = NULL;
	struct checkpoint *checkpoint = xzalloc(sizeof(*checkpoint));
	json_int_t sent_ms = 0;
	int format = FORMAT, status = 0;
	bool read = state &&
		    json_unpack_ex(state, &problem, 0, "{s:i, s:o, s:I, s:F, s:F, s:O, s:O, s:O}",
				   "format", &format, "cursor", &cursor, "sent_ms", &sent_ms,
				   "rejected", &checkpoint->rejected, "lost", &checkpoint->lost,
				   "totals", &checkpoint->totals, "jobs", &checkpoint->jobs, "live",
				   &checkpoint->live) == 0;

	checkpoint->cursor = xstrdup(json_string_value(cursor));
	checkpoint->sent_ms = sent_ms;
	if (format != FORMAT)
		status = error_say(err, -EPROTO, "it has format %d, and this hwtally knows only %d",
				   format, FORMAT);
	else if (!read || !is_whole(checkpoint))
		status = error_say(err, -EBADMSG, "it is damaged, or not a state of push (%s)",
				   read ? "a value is impossible" : problem.text);
	json_decref(state);
	if (status < 0)
		checkpoint_free(checkpoint);
	else
		*out = checkpoint;
	return status;
}

static void send(struct entry *entry, const char *series, double value, bool live)
{
	if (!entry->shipment)
		return;
	shipment_add(entry->shipment, series, entry->time_ms, value);
	if (live)
		json_object_set_new(entry->live, series, json_true());
}

static void send_all(struct entry *entry, json_t *values, bool live)
{
	const char *series;
	json_t *value;

	json_object_foreach(values, series, value)
		if (json_is_number(value))
			send(entry, series, json_number_value(value), live);
}

enum counting {
	COUNT_ADD = 1, /* they add to the totals; otherwise they are totals themselves */
	COUNT_FROM_ZERO =
		2, /* a new series is seen to begin, so that its first counts are in rate() */
	COUNT_LIVE = 4,
};

/* A total never falls: an engine would take that for a restart, and count all of it again. */
static void count_all(struct entry *entry, json_t *totals, json_t *counts, unsigned int how)
{
	const char *series;
	json_t *count;

	json_object_foreach(counts, series, count) {
		const json_t *known = json_object_get(totals, series);
		double before = json_number_value(known);
		double total =
			fmax(before, json_number_value(count) + (how & COUNT_ADD ? before : 0));

		if (!known && how & COUNT_FROM_ZERO && entry->shipment)
			shipment_add(entry->shipment, series, entry->zero_ms, 0);
		json_object_set_new(totals, series, json_real(total));
		send(entry, series, total, how & COUNT_LIVE);
	}
}

static int take_job(struct entry *entry, json_t *job, struct error *err)
{
	json_t *start, *counts, *values, *totals, *summary;
	const char *key;
	int ended;
	int status = reply_unpack(job, err, "{s:s, s:o, s:b, s:o, s:o, s:o, s:o}", "key", &key,
				  "start", &start, "ended", &ended, "counts", &counts, "values",
				  &values, "totals", &totals, "summary", &summary);

	if (status < 0)
		return status;
	json_t *known = json_object_get(entry->checkpoint->jobs, key);
	unsigned int how =
		known || reply_time(start) / MS_NS >= entry->start_ms ? COUNT_FROM_ZERO : 0;

	if (!known) {
		known = json_pack("{s:{}}", "totals");
		json_object_set_new(entry->checkpoint->jobs, key, known);
	}
	json_object_set_new(known, "seen", json_real((double)entry->time_ms));
	count_all(entry, json_object_get(known, "totals"), counts, how | COUNT_ADD | COUNT_LIVE);
	send_all(entry, values, true);
	/* While a job runs, these come only every few minutes, and must not end in between. */
	count_all(entry, json_object_get(known, "totals"), totals, how | (ended ? COUNT_LIVE : 0));
	send_all(entry, summary, ended);
	return 0;
}

static void forget_jobs(struct entry *entry)
{
	const char *key;
	json_t *job;
	void *next;

	json_object_foreach_safe(entry->checkpoint->jobs, next, key,
				 job) if (fabs((double)entry->time_ms -
					       json_number_value(json_object_get(job, "seen"))) >
					  (double)KEEP_JOB_MS)
		json_object_del(entry->checkpoint->jobs, key);
}

/* The daemon's own series are of this moment, so they go only with the newest point. */
static void send_health(struct entry *entry, json_t *page)
{
	send_all(entry, json_object_get(page, "daemon_totals"), false);
	send_all(entry, json_object_get(page, "daemon_values"), false);
	send(entry, "hwtally_push_rejected_samples_total", entry->checkpoint->rejected, false);
	send(entry, "hwtally_push_lost_intervals_total", entry->checkpoint->lost, false);
}

static void end_point(struct entry *entry)
{
	struct checkpoint *checkpoint = entry->checkpoint;
	const char *series;
	json_t *unused;

	json_object_foreach(checkpoint->live, series, unused)
		if (!json_object_get(entry->live, series))
			send(entry, series, series_stale(), false);
	json_object_clear(checkpoint->live);
	json_object_update(checkpoint->live, entry->live);
	*ARRAY_PUSH(entry->shipment->times_ms, entry->shipment->n_times) = entry->time_ms;
	checkpoint->sent_ms = entry->time_ms;
}

/*
 * A point keeps its own time if it can. If the node's clock has stepped back or is far ahead, it
 * goes just behind the last one instead, and the newest goes by the engine's clock. 0 if none
 * suits.
 */
static int64_t choose_time(const struct checkpoint *checkpoint, int64_t own_ms, int64_t engine_ms,
			   bool by_engine)
{
	int64_t least_ms = checkpoint->sent_ms + GAP_MS;

	if (by_engine)
		return MAX(least_ms, engine_ms);
	if (own_ms >= least_ms && own_ms <= engine_ms + LEDGER_MAX_SKEW_MS)
		return own_ms;
	return checkpoint->sent_ms ? least_ms : 0;
}

static int take_point(struct entry entry, json_t *page, size_t index, int64_t engine_ms,
		      struct page_news *news, struct error *err)
{
	json_t *points = json_object_get(page, "points"), *start, *time, *counts, *values, *jobs;
	bool newest = !news->more && index + 1 == json_array_size(points);
	struct checkpoint *checkpoint = entry.checkpoint;
	int early;
	int status =
		reply_unpack(json_array_get(points, index), err, "{s:o, s:o, s:b, s:o, s:o, s:o}",
			     "start", &start, "time", &time, "early", &early, "counts", &counts,
			     "values", &values, "jobs", &jobs);

	if (status < 0)
		return status;
	int64_t own_ms = reply_time(time) / MS_NS;

	entry.start_ms = reply_time(start) / MS_NS;
	entry.time_ms = choose_time(checkpoint, own_ms, engine_ms,
				    newest && llabs(news->skew_ms) > LEDGER_MAX_SKEW_MS);
	if (early || !entry.time_ms) {
		entry.shipment = NULL;
		entry.time_ms = own_ms;
		news->n_early++;
	}
	news->n_moved += entry.time_ms != own_ms;
	entry.zero_ms =
		MIN(MAX(entry.start_ms + entry.time_ms - own_ms, checkpoint->sent_ms) + GAP_MS / 2,
		    entry.time_ms - 1);
	entry.live = json_object();
	count_all(&entry, checkpoint->totals, counts, COUNT_ADD | COUNT_FROM_ZERO | COUNT_LIVE);
	send_all(&entry, values, true);
	for (size_t i = 0; i < json_array_size(jobs) && status == 0; i++)
		status = take_job(&entry, json_array_get(jobs, i), err);
	forget_jobs(&entry);
	if (newest)
		send_health(&entry, page);
	if (entry.shipment)
		end_point(&entry);
	json_decref(entry.live);
	return status;
}

int checkpoint_take(struct checkpoint *checkpoint, json_t *page, int64_t engine_ms,
		    struct shipment *shipment, struct page_news *news, struct error *err)
{
	const char *cursor;
	json_t *now, *points;
	int more;

	*news = (struct page_news){ 0 };
	int status =
		reply_unpack(page, err, "{s:s, s:o, s:s, s:b, s:F, s:s, s:o}", "host", &news->host,
			     "now", &now, "cursor", &cursor, "more", &more, "lost", &news->lost,
			     "database", &news->database, "points", &points);

	if (status < 0)
		return status;
	if (!engine_ms)
		engine_ms = reply_time(now) / MS_NS;
	news->skew_ms = reply_time(now) / MS_NS - engine_ms;
	news->more = more && json_array_size(points);
	news->lost = fmin(fmax(news->lost, 0), 1e18);
	checkpoint->lost += news->lost;
	/* So totals are always those of one database, and come out the same without this state. */
	if (strcmp(news->database, "new") == 0)
		json_object_clear(checkpoint->totals);
	for (size_t i = 0; i < json_array_size(points) && status == 0; i++)
		status = take_point((struct entry){ checkpoint, shipment }, page, i, engine_ms,
				    news, err);
	string_replace(&checkpoint->cursor, xstrdup(cursor));
	return status;
}
