/* Adds the daemon's counts up to running totals, and gives each a time that an engine can take. */
#include "client/push/checkpoint.h"

#include "base/host.h"
#include "base/parse.h"
#include "base/paths.h"
#include "client/fetch/reply.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define STATE "{s:i, s:s?, s:I, s:f, s:f, s:O, s:O, s:O, s:O}"

/* Between two points there is room for the zero of a new counter, and for jobs that share an id. */
#define GAP_MS INT64_C(20)

/* An epilog or "hwtally run" may amend a job's report, whose totals must then not begin again. */
#define KEEP_JOB_MS (10 * 60 * INT64_C(1000))

/* So that devices which come and go leave the state bounded. One that returns later begins at 0. */
#define KEEP_ENDED_MS (24 * 60 * 60 * INT64_C(1000))

/* The point of a page that is being added. */
struct point_state {
	struct checkpoint *checkpoint;
	struct write_batch *batch; /* NULL for an early point */
	int64_t start_ms, zero_ms, time_ms;
	json_t *labels; /* of each series */
	json_t *live;
};

struct checkpoint *checkpoint_new(void)
{
	struct checkpoint empty = { .totals = json_object(),
				    .ended = json_object(),
				    .jobs = json_object(),
				    .live = json_object() };

	return xmemdup(&empty, 1, sizeof(empty));
}

struct checkpoint *checkpoint_copy(const struct checkpoint *checkpoint)
{
	struct checkpoint *copy = xmemdup(checkpoint, 1, sizeof(*checkpoint));

	copy->cursor = xstrdup(checkpoint->cursor);
	copy->totals = json_deep_copy(checkpoint->totals);
	copy->ended = json_deep_copy(checkpoint->ended);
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
	json_decref(checkpoint->ended);
	json_decref(checkpoint->jobs);
	json_decref(checkpoint->live);
	free(checkpoint);
}

char *checkpoint_to_json(const struct checkpoint *checkpoint)
{
	json_t *state =
		json_pack(STATE, "format", FORMAT, "cursor", checkpoint->cursor, "sent_ms",
			  (json_int_t)checkpoint->sent_ms, "rejected", checkpoint->rejected, "lost",
			  checkpoint->lost, "totals", checkpoint->totals, "jobs", checkpoint->jobs,
			  "live", checkpoint->live, "ended", checkpoint->ended);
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

static bool is_valid(const struct checkpoint *checkpoint)
{
	const char *key;
	json_t *job;

	json_object_foreach(checkpoint->jobs, key, job)
		if (!are_totals(json_object_get(job, "totals")))
			return false;
	return are_totals(checkpoint->totals) && are_totals(checkpoint->ended) &&
	       json_is_object(checkpoint->jobs) && json_is_object(checkpoint->live) &&
	       checkpoint->sent_ms >= 0 && checkpoint->sent_ms <= INT64_MAX / MS_NS &&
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
	checkpoint->ended = json_incref(json_object_get(state, "ended")) ?: json_object();
	if (format != FORMAT)
		status = error_say(err, -EPROTO, "it has format %d, and this hwtally knows only %d",
				   format, FORMAT);
	else if (!read || !is_valid(checkpoint))
		status = error_say(err, -EBADMSG, "it is damaged, or not a state of push (%s)",
				   read ? "a value is impossible" : problem.text);
	json_decref(state);
	if (status < 0)
		checkpoint_free(checkpoint);
	else
		*out = checkpoint;
	return status;
}

struct checkpoint_file {
	char *path, *temporary;
	int lock_fd;
};

/* The file itself is replaced at each save, so the lock is on a second file. */
static int take_lock(struct checkpoint_file *file, struct error *err)
{
	char *path = xasprintf("%s.lock", file->path);
	int status = 0;

	file->lock_fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (file->lock_fd < 0)
		status = error_set(err, -errno, "cannot create %s", path);
	else if (flock(file->lock_fd, LOCK_EX | LOCK_NB) < 0)
		status =
			errno == EWOULDBLOCK
				? error_say(err, -EBUSY,
					    "another push is using %s; each engine needs a --state "
					    "of its own",
					    file->path)
				: error_set(err, -errno, "cannot lock %s", path);
	free(path);
	return status;
}

/* An empty file, such as mktemp makes, is a new one. */
static int read_file(const struct checkpoint_file *file, struct checkpoint **checkpoint,
		     struct error *err)
{
	struct text text = { 0 };
	int status = host_read_file(host_linux(), file->path, &text, err);

	if (status == -ENOENT || (status == 0 && !text.length)) {
		*checkpoint = checkpoint_new();
		status = 0;
	} else if (status == 0 && (status = checkpoint_from_json(text.data, checkpoint, err)) < 0) {
		error_prefix(err, "cannot use %s, which must be removed to start anew", file->path);
	}
	text_free(&text);
	return status;
}

int checkpoint_file_open(const char *path, struct checkpoint_file **out,
			 struct checkpoint **checkpoint, struct error *err)
{
	struct checkpoint_file *file = xzalloc(sizeof(*file));
	char *folder = paths_state_dir();
	struct stat info;

	file->path = path ? xstrdup(path) : xasprintf("%s/push.json", folder);
	file->temporary = xasprintf("%s.new", file->path);
	file->lock_fd = -1;
	free(folder);
	*checkpoint = NULL;
	/* Saving renames another file into its place, which must not befall /dev/null. */
	int status = stat(file->path, &info) == 0 && !S_ISREG(info.st_mode)
			     ? error_mistake(err, "usage", "--state: %s is not a file", file->path)
			     : paths_make_parent(file->path, 0750, err);

	if (status == 0)
		status = take_lock(file, err);
	if (status == 0)
		status = read_file(file, checkpoint, err);
	if (status == 0)
		status = checkpoint_file_save(file, *checkpoint, err);
	if (status == 0) {
		*out = file;
		return 0;
	}
	checkpoint_free(*checkpoint);
	*checkpoint = NULL;
	checkpoint_file_close(file);
	return status;
}

void checkpoint_file_close(struct checkpoint_file *file)
{
	if (!file)
		return;
	if (file->lock_fd >= 0)
		close(file->lock_fd);
	free(file->path);
	free(file->temporary);
	free(file);
}

/* The folder is not synced: if the rename is lost, the older checkpoint just sends a page again. */
int checkpoint_file_save(struct checkpoint_file *file, const struct checkpoint *checkpoint,
			 struct error *err)
{
	char *text = checkpoint_to_json(checkpoint);
	int fd = open(file->temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	int status = 0;

	if (fd < 0 || dprintf(fd, "%s\n", text) < 0 || fdatasync(fd) < 0 ||
	    rename(file->temporary, file->path) < 0)
		status = error_set(err, -errno, "cannot write %s", file->path);
	if (fd >= 0)
		close(fd);
	free(text);
	return status;
}

static void send_at(struct point_state *point, const char *series, int64_t time_ms, double value)
{
	json_t *labels = json_object_get(point->labels, series);

	/* The first release's state has none for a series that has ended. It lapses by itself. */
	if (point->batch && json_is_object(labels))
		write_batch_add(point->batch, series, labels, time_ms, value);
}

static void send(struct point_state *point, const char *series, double value, bool live)
{
	send_at(point, series, point->time_ms, value);
	if (live && point->batch)
		json_object_set(point->live, series, json_object_get(point->labels, series));
}

static void send_own(struct point_state *point, const char *family, double value)
{
	json_object_set_new(point->labels, family, json_pack("{s:s}", "__name__", family));
	send(point, family, value, false);
}

static void send_all(struct point_state *point, json_t *values, bool live)
{
	const char *series;
	json_t *value;

	json_object_foreach(values, series, value)
		if (json_is_number(value))
			send(point, series, json_number_value(value), live);
}

enum count_flags {
	COUNT_ADD = 1,	     /* the counts add to the totals, rather than replace them */
	COUNT_FROM_ZERO = 2, /* a new series starts with a 0, so rate() sees its first counts */
	COUNT_LIVE = 4,	     /* the series ends at the first point that lacks it */
};

/* A total never falls: an engine would take that for a restart, and count all of it again. */
static void count_all(struct point_state *point, json_t *totals, json_t *counts, unsigned int flags)
{
	const char *series;
	json_t *count;

	json_object_foreach(counts, series, count) {
		const json_t *known = json_object_get(totals, series);
		double before = json_number_value(known);
		double total =
			fmax(before, json_number_value(count) + (flags & COUNT_ADD ? before : 0));

		if (!known && flags & COUNT_FROM_ZERO)
			send_at(point, series, point->zero_ms, 0);
		json_object_set_new(totals, series, json_real(total));
		send(point, series, total, flags & COUNT_LIVE);
	}
}

static int take_job(struct point_state *point, json_t *job, struct error *err)
{
	json_t *start, *counts, *values, *totals, *report;
	const char *key;
	int ended;
	int status = reply_unpack(job, err, "{s:s, s:o, s:b, s:o, s:o, s:o, s:o}", "key", &key,
				  "start", &start, "ended", &ended, "counts", &counts, "values",
				  &values, "totals", &totals, "summary", &report);

	if (status < 0)
		return status;
	json_t *known = json_object_get(point->checkpoint->jobs, key);
	unsigned int flags =
		known || reply_time(start) / MS_NS >= point->start_ms ? COUNT_FROM_ZERO : 0;

	if (!known) {
		known = json_pack("{s:{}}", "totals");
		json_object_set_new(point->checkpoint->jobs, key, known);
	}
	json_object_set_new(known, "seen", json_real((double)point->time_ms));
	count_all(point, json_object_get(known, "totals"), counts, flags | COUNT_ADD | COUNT_LIVE);
	send_all(point, values, true);
	/* While a job runs, these come only every few minutes, and must not end in between. */
	count_all(point, json_object_get(known, "totals"), totals,
		  flags | (ended ? COUNT_LIVE : 0));
	send_all(point, report, ended);
	return 0;
}

static void forget_jobs(struct point_state *point)
{
	const char *key;
	json_t *job;
	void *next;

	json_object_foreach_safe(point->checkpoint->jobs, next, key, job)
		if (fabs((double)point->time_ms - json_number_value(json_object_get(job, "seen"))) >
		    (double)KEEP_JOB_MS)
			json_object_del(point->checkpoint->jobs, key);
}

static void forget_ended_series(struct point_state *point, json_t *counts)
{
	struct checkpoint *checkpoint = point->checkpoint;
	json_t *ended = json_object(), *unused;
	const char *series;
	void *next;

	json_object_foreach_safe(checkpoint->totals, next, series, unused) {
		if (json_object_get(counts, series))
			continue;
		const json_t *since = json_object_get(checkpoint->ended, series);
		double since_ms = since ? json_number_value(since) : (double)point->time_ms;

		if (fabs((double)point->time_ms - since_ms) > (double)KEEP_ENDED_MS)
			json_object_del(checkpoint->totals, series);
		else
			json_object_set_new(ended, series, json_real(since_ms));
	}
	json_decref(checkpoint->ended);
	checkpoint->ended = ended;
}

/* The daemon's own series are of this moment, so they go only with the newest point. */
static void send_health(struct point_state *point, json_t *page)
{
	send_all(point, json_object_get(page, "daemon_totals"), false);
	send_all(point, json_object_get(page, "daemon_values"), false);
	send_own(point, "hwtally_push_rejected_samples_total", point->checkpoint->rejected);
	send_own(point, "hwtally_push_lost_intervals_total", point->checkpoint->lost);
}

static void end_point(struct point_state *point)
{
	struct checkpoint *checkpoint = point->checkpoint;
	const char *series;
	json_t *unused;

	json_object_foreach(checkpoint->live, series, unused)
		if (!json_object_get(point->live, series))
			send(point, series, series_stale(), false);
	json_object_clear(checkpoint->live);
	json_object_update(checkpoint->live, point->live);
	*ARRAY_PUSH(point->batch->times_ms, point->batch->n_times) = point->time_ms;
	checkpoint->sent_ms = point->time_ms;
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
	if (own_ms >= least_ms && own_ms <= engine_ms + CHECKPOINT_MAX_SKEW_MS)
		return own_ms;
	return checkpoint->sent_ms ? least_ms : 0;
}

static int take_point(struct point_state point, json_t *page, size_t index, int64_t engine_ms,
		      struct page_summary *summary, struct error *err)
{
	json_t *points = json_object_get(page, "points"), *start, *time, *counts, *values, *jobs;
	bool newest = !summary->more && index + 1 == json_array_size(points);
	struct checkpoint *checkpoint = point.checkpoint;
	int early;
	int status =
		reply_unpack(json_array_get(points, index), err, "{s:o, s:o, s:b, s:o, s:o, s:o}",
			     "start", &start, "time", &time, "early", &early, "counts", &counts,
			     "values", &values, "jobs", &jobs);

	if (status < 0)
		return status;
	int64_t own_ms = reply_time(time) / MS_NS;

	point.start_ms = reply_time(start) / MS_NS;
	point.time_ms = choose_time(checkpoint, own_ms, engine_ms,
				    newest && llabs(summary->skew_ms) > CHECKPOINT_MAX_SKEW_MS);
	if (early || !point.time_ms) {
		point.batch = NULL;
		point.time_ms = own_ms;
		summary->n_early++;
	}
	summary->n_moved += point.time_ms != own_ms;
	point.zero_ms =
		MIN(MAX(point.start_ms + point.time_ms - own_ms, checkpoint->sent_ms) + GAP_MS / 2,
		    point.time_ms - 1);
	point.live = json_object();
	count_all(&point, checkpoint->totals, counts, COUNT_ADD | COUNT_FROM_ZERO | COUNT_LIVE);
	send_all(&point, values, true);
	for (size_t i = 0; i < json_array_size(jobs) && status == 0; i++)
		status = take_job(&point, json_array_get(jobs, i), err);
	forget_jobs(&point);
	forget_ended_series(&point, counts);
	if (newest)
		send_health(&point, page);
	if (point.batch)
		end_point(&point);
	json_decref(point.live);
	return status;
}

int checkpoint_take(struct checkpoint *checkpoint, json_t *page, int64_t engine_ms,
		    struct write_batch *batch, struct page_summary *summary, struct error *err)
{
	const char *cursor;
	json_t *now, *points, *labels, *daemon_labels;
	int more;

	*summary = (struct page_summary){ 0 };
	int status =
		reply_unpack(page, err, "{s:s, s:o, s:s, s:b, s:F, s:s, s:o, s:o, s:o}", "host",
			     &summary->host, "now", &now, "cursor", &cursor, "more", &more, "lost",
			     &summary->lost, "database", &summary->database, "points", &points,
			     "labels", &labels, "daemon_labels", &daemon_labels);

	if (status < 0)
		return status;
	json_t *known = json_copy(checkpoint->live);

	json_object_update(known, labels);
	json_object_update(known, daemon_labels);
	if (!engine_ms)
		engine_ms = reply_time(now) / MS_NS;
	summary->skew_ms = reply_time(now) / MS_NS - engine_ms;
	summary->more = more && json_array_size(points);
	summary->lost = fmin(fmax(summary->lost, 0), 1e18);
	checkpoint->lost += summary->lost;
	/* Totals are those of one database, so they can be rebuilt if the state file is lost. */
	if (strcmp(summary->database, "new") == 0)
		json_object_clear(checkpoint->totals);
	for (size_t i = 0; i < json_array_size(points) && status == 0; i++)
		status = take_point((struct point_state){ .checkpoint = checkpoint,
							  .batch = batch,
							  .labels = known },
				    page, i, engine_ms, summary, err);
	string_replace(&checkpoint->cursor, xstrdup(cursor));
	json_decref(known);
	return status;
}
