/* Adds the daemon's counts up to running totals, and gives each a time that an engine can take. */
#include "client/push/ledger.h"

#include "base/parse.h"
#include "client/reply.h"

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
	struct ledger *ledger;
	struct shipment *shipment; /* NULL for an early point */
	int64_t start_ms, zero_ms, time_ms;
	json_t *live;
};

struct ledger *ledger_new(void)
{
	struct ledger empty = { .totals = json_object(),
				.jobs = json_object(),
				.live = json_object() };

	return xmemdup(&empty, 1, sizeof(empty));
}

struct ledger *ledger_copy(const struct ledger *ledger)
{
	struct ledger *copy = xmemdup(ledger, 1, sizeof(*ledger));

	copy->cursor = xstrdup(ledger->cursor);
	copy->totals = json_deep_copy(ledger->totals);
	copy->jobs = json_deep_copy(ledger->jobs);
	copy->live = json_deep_copy(ledger->live);
	return copy;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	free(ledger->cursor);
	json_decref(ledger->totals);
	json_decref(ledger->jobs);
	json_decref(ledger->live);
	free(ledger);
}

char *ledger_to_json(const struct ledger *ledger)
{
	json_t *state = json_pack(STATE, "format", FORMAT, "cursor", ledger->cursor, "sent_ms",
				  (json_int_t)ledger->sent_ms, "rejected", ledger->rejected, "lost",
				  ledger->lost, "totals", ledger->totals, "jobs", ledger->jobs,
				  "live", ledger->live);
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

static bool is_whole(const struct ledger *ledger)
{
	const char *key;
	json_t *job;

	json_object_foreach(ledger->jobs, key, job)
		if (!are_totals(json_object_get(job, "totals")))
			return false;
	return are_totals(ledger->totals) && json_is_object(ledger->jobs) &&
	       json_is_object(ledger->live) && ledger->sent_ms >= 0 &&
	       ledger->sent_ms <= INT64_MAX / MS_NS && fabs(ledger->rejected + ledger->lost) < 1e99;
}

int ledger_from_json(const char *text, struct ledger **out, struct error *err)
{
	json_error_t problem;
	json_t *state = json_loads(text, 0, &problem), *cursor = NULL;
	struct ledger *ledger = xzalloc(sizeof(*ledger));
	json_int_t sent_ms = 0;
	int format = FORMAT, status = 0;
	bool read =
		state &&
		json_unpack_ex(state, &problem, 0, "{s:i, s:o, s:I, s:F, s:F, s:O, s:O, s:O}",
			       "format", &format, "cursor", &cursor, "sent_ms", &sent_ms,
			       "rejected", &ledger->rejected, "lost", &ledger->lost, "totals",
			       &ledger->totals, "jobs", &ledger->jobs, "live", &ledger->live) == 0;

	ledger->cursor = xstrdup(json_string_value(cursor));
	ledger->sent_ms = sent_ms;
	if (format != FORMAT)
		status = error_say(err, -EPROTO, "it has format %d, and this hwtally knows only %d",
				   format, FORMAT);
	else if (!read || !is_whole(ledger))
		status = error_say(err, -EBADMSG, "it is damaged, or not a state of push (%s)",
				   read ? "a value is impossible" : problem.text);
	json_decref(state);
	if (status < 0)
		ledger_free(ledger);
	else
		*out = ledger;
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
	json_t *known = json_object_get(entry->ledger->jobs, key);
	unsigned int how =
		known || reply_time(start) / MS_NS >= entry->start_ms ? COUNT_FROM_ZERO : 0;

	if (!known) {
		known = json_pack("{s:{}}", "totals");
		json_object_set_new(entry->ledger->jobs, key, known);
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

	json_object_foreach_safe(entry->ledger->jobs, next, key,
				 job) if (fabs((double)entry->time_ms -
					       json_number_value(json_object_get(job, "seen"))) >
					  (double)KEEP_JOB_MS)
		json_object_del(entry->ledger->jobs, key);
}

/* The daemon's own series are of this moment, so they go only with the newest point. */
static void send_health(struct entry *entry, json_t *page)
{
	send_all(entry, json_object_get(page, "daemon_totals"), false);
	send_all(entry, json_object_get(page, "daemon_values"), false);
	send(entry, "hwtally_push_rejected_samples_total", entry->ledger->rejected, false);
	send(entry, "hwtally_push_lost_intervals_total", entry->ledger->lost, false);
}

static void end_point(struct entry *entry)
{
	struct ledger *ledger = entry->ledger;
	const char *series;
	json_t *unused;

	json_object_foreach(ledger->live, series, unused)
		if (!json_object_get(entry->live, series))
			send(entry, series, series_stale(), false);
	json_object_clear(ledger->live);
	json_object_update(ledger->live, entry->live);
	*ARRAY_PUSH(entry->shipment->times_ms, entry->shipment->n_times) = entry->time_ms;
	ledger->sent_ms = entry->time_ms;
}

/*
 * A point keeps its own time if it can. If the node's clock has stepped back or is far ahead, it
 * goes just behind the last one instead, and the newest goes by the engine's clock. 0 if none
 * suits.
 */
static int64_t choose_time(const struct ledger *ledger, int64_t own_ms, int64_t engine_ms,
			   bool by_engine)
{
	int64_t least_ms = ledger->sent_ms + GAP_MS;

	if (by_engine)
		return MAX(least_ms, engine_ms);
	if (own_ms >= least_ms && own_ms <= engine_ms + LEDGER_MAX_SKEW_MS)
		return own_ms;
	return ledger->sent_ms ? least_ms : 0;
}

static int take_point(struct entry entry, json_t *page, size_t index, int64_t engine_ms,
		      struct page_news *news, struct error *err)
{
	json_t *points = json_object_get(page, "points"), *start, *time, *counts, *values, *jobs;
	bool newest = !news->more && index + 1 == json_array_size(points);
	struct ledger *ledger = entry.ledger;
	int early;
	int status =
		reply_unpack(json_array_get(points, index), err, "{s:o, s:o, s:b, s:o, s:o, s:o}",
			     "start", &start, "time", &time, "early", &early, "counts", &counts,
			     "values", &values, "jobs", &jobs);

	if (status < 0)
		return status;
	int64_t own_ms = reply_time(time) / MS_NS;

	entry.start_ms = reply_time(start) / MS_NS;
	entry.time_ms = choose_time(ledger, own_ms, engine_ms,
				    newest && llabs(news->skew_ms) > LEDGER_MAX_SKEW_MS);
	if (early || !entry.time_ms) {
		entry.shipment = NULL;
		entry.time_ms = own_ms;
		news->n_early++;
	}
	news->n_moved += entry.time_ms != own_ms;
	entry.zero_ms =
		MIN(MAX(entry.start_ms + entry.time_ms - own_ms, ledger->sent_ms) + GAP_MS / 2,
		    entry.time_ms - 1);
	entry.live = json_object();
	count_all(&entry, ledger->totals, counts, COUNT_ADD | COUNT_FROM_ZERO | COUNT_LIVE);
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

int ledger_take(struct ledger *ledger, json_t *page, int64_t engine_ms, struct shipment *shipment,
		struct page_news *news, struct error *err)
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
	ledger->lost += news->lost;
	/* So totals are always those of one database, and come out the same without this state. */
	if (strcmp(news->database, "new") == 0)
		json_object_clear(ledger->totals);
	for (size_t i = 0; i < json_array_size(points) && status == 0; i++)
		status = take_point((struct entry){ ledger, shipment }, page, i, engine_ms, news,
				    err);
	string_replace(&ledger->cursor, xstrdup(cursor));
	return status;
}
