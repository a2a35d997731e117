/* The thread that moves frames into the database. */
#include "daemon/sampling/recorder.h"

#include "base/log.h"
#include "daemon/thread.h"

#define CATCH_UP_WAIT_NS (2 * SECOND_NS)
#define STALL_NS (10 * SECOND_NS)
#define VERIFY_PAUSE_NS (10 * MINUTE_NS) /* after it has found nothing */
#define FLUSHES_TO_RECOVER 10 /* in a row end a fault, since one may get through on a full disk */

struct recorder {
	struct store *store;
	struct ring *ring;
	struct frame *last; /* the end of what has been stored */
	uint64_t unseen;    /* intervals that left the ring before they were stored */
	int flushes_to_recover;
	int64_t next_verify_ns, next_drop_log_ns;
	uint64_t logged_drops; /* of jobs */
	pthread_t thread;
	pthread_rwlock_t files; /* readers of the database against its being renamed */

	pthread_mutex_t lock; /* covers the rest */
	pthread_cond_t wake, flushed;
	bool stopping, hurry, suspect;
	int64_t flush_ns, busy_since_ns;
	struct store_limits limits;
	uint64_t stored_seq;
	struct recorder_status status;
	void (*before_flush)(void *context, struct store *store);
	void *before_flush_context;
};

static void add_interval(void *context, const struct frame *from, const struct frame *to)
{
	struct recorder *recorder = context;

	recorder->unseen -= to->seq - from->seq;
	store_add(recorder->store, from, to);
}

static void add_new_intervals(struct recorder *recorder)
{
	struct frame *latest = ring_latest(recorder->ring, GRAIN_TICK, UINT64_MAX);

	recorder->unseen += latest->seq - recorder->last->seq;
	ring_visit(recorder->ring, recorder->last, latest, true, add_interval, recorder);
	frame_unref(recorder->last);
	recorder->last = latest;
}

static void repair_if_needed(struct recorder *recorder, bool suspect)
{
	bool verify = suspect && thread_now() >= recorder->next_verify_ns;

	if (verify)
		store_verify(recorder->store);
	if (store_needs_mending(recorder->store)) {
		pthread_rwlock_wrlock(&recorder->files);
		store_mend(recorder->store);
		pthread_rwlock_unlock(&recorder->files);
	} else if (verify) {
		recorder->next_verify_ns = thread_now() + VERIFY_PAUSE_NS;
	}
}

/* A flush that had nothing to store is no sign that a fault has passed. */
static void record_flush_result(struct recorder *recorder, const struct error *failure,
				bool has_stored, struct error *shown)
{
	if (failure) {
		if (!recorder->flushes_to_recover)
			log_error("cannot store history, and will keep trying: %s", failure->text);
		recorder->flushes_to_recover = FLUSHES_TO_RECOVER;
		*shown = *failure;
	} else if (has_stored) {
		if (recorder->flushes_to_recover && --recorder->flushes_to_recover == 0)
			log_info("storing history again");
		shown->text[0] = '\0';
	}
}

/* While a fault lasts, once a minute at most. */
static void log_dropped_jobs(struct recorder *recorder, uint64_t dropped, bool fault_is_over)
{
	if (dropped == recorder->logged_drops ||
	    (!fault_is_over && thread_now() < recorder->next_drop_log_ns))
		return;
	log_error("dropped the reports of %llu jobs, since the database could not be written",
		  (unsigned long long)(dropped - recorder->logged_drops));
	recorder->logged_drops = dropped;
	recorder->next_drop_log_ns = thread_now() + MINUTE_NS;
}

/* Called and left with the lock held. */
static void flush(struct recorder *recorder)
{
	struct store_limits limits = recorder->limits;
	struct recorder_status status = recorder->status;
	void (*before_flush)(void *context, struct store *store) = recorder->before_flush;
	void *before_flush_context = recorder->before_flush_context;
	bool suspect = recorder->suspect, last = recorder->stopping;
	struct error err;

	recorder->suspect = false;
	recorder->busy_since_ns = thread_now();
	pthread_mutex_unlock(&recorder->lock);
	store_set_limits(recorder->store, &limits);
	repair_if_needed(recorder, suspect);
	add_new_intervals(recorder);
	if (before_flush)
		before_flush(before_flush_context, recorder->store);
	bool failed = store_flush(recorder->store, &err) < 0;
	struct store_stats stats = store_stats(recorder->store);

	record_flush_result(recorder, failed ? &err : NULL, stats.stored > status.stats.stored,
			    &status.error);
	stats.dropped += recorder->unseen;
	if (last) /* no later flush writes what still waits */
		stats.dropped_jobs += store_job_queue(recorder->store)->n_entries;
	log_dropped_jobs(recorder, stats.dropped_jobs, last || !failed);

	pthread_mutex_lock(&recorder->lock);
	recorder->busy_since_ns = 0;
	recorder->status.stats = stats;
	recorder->status.error = status.error;
	recorder->stored_seq = recorder->last->seq;
	pthread_cond_broadcast(&recorder->flushed);
}

static void *run(void *argument)
{
	struct recorder *recorder = argument;
	int64_t began_ns = thread_now();
	bool stopping = false;

	pthread_mutex_lock(&recorder->lock);
	while (!stopping) {
		/* From the last flush's start, so a slow disk adds nothing to what a kill loses. */
		int64_t due_ns = began_ns + recorder->flush_ns;

		while (!recorder->stopping && !recorder->hurry &&
		       thread_wait(&recorder->wake, &recorder->lock, due_ns))
			continue;
		stopping = recorder->stopping;
		recorder->hurry = false;
		began_ns = thread_now();
		flush(recorder);
	}
	pthread_mutex_unlock(&recorder->lock);
	return NULL;
}

static void set_limits(struct recorder *recorder, int64_t flush_ns,
		       const struct store_limits *limits)
{
	recorder->flush_ns = flush_ns;
	recorder->limits = *limits;
	recorder->status.max_size = limits->max_size;
}

struct recorder *recorder_start(struct store *store, struct ring *ring, int64_t flush_ns,
				const struct store_limits *limits)
{
	struct recorder *recorder = xzalloc(sizeof(*recorder));

	recorder->store = store;
	recorder->ring = ring;
	recorder->last = ring_latest(ring, GRAIN_TICK, 0);
	recorder->status.stats = store_stats(store);
	set_limits(recorder, flush_ns, limits);
	pthread_mutex_init(&recorder->lock, NULL);
	pthread_rwlock_init(&recorder->files, NULL);
	pthread_cond_init(&recorder->wake, NULL);
	pthread_cond_init(&recorder->flushed, NULL);
	recorder->thread = thread_start("store", run, recorder);
	return recorder;
}

void recorder_stop(struct recorder *recorder)
{
	if (!recorder)
		return;
	pthread_mutex_lock(&recorder->lock);
	recorder->stopping = true;
	pthread_cond_signal(&recorder->wake);
	pthread_mutex_unlock(&recorder->lock);
	pthread_join(recorder->thread, NULL);
	store_close(recorder->store);
	frame_unref(recorder->last);
	free(recorder);
}

void recorder_set_feeder(struct recorder *recorder,
			 void (*before_flush)(void *context, struct store *store), void *context)
{
	pthread_mutex_lock(&recorder->lock);
	recorder->before_flush = before_flush;
	recorder->before_flush_context = context;
	pthread_mutex_unlock(&recorder->lock);
}

void recorder_configure(struct recorder *recorder, int64_t flush_ns,
			const struct store_limits *limits)
{
	pthread_mutex_lock(&recorder->lock);
	set_limits(recorder, flush_ns, limits);
	pthread_mutex_unlock(&recorder->lock);
	recorder_hurry(recorder);
}

void recorder_hurry(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->lock);
	recorder->hurry = true;
	pthread_cond_signal(&recorder->wake);
	pthread_mutex_unlock(&recorder->lock);
}

struct recorder_status recorder_status(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->lock);
	struct recorder_status status = recorder->status;
	int64_t busy_ns = recorder->busy_since_ns ? thread_now() - recorder->busy_since_ns : 0;

	pthread_mutex_unlock(&recorder->lock);
	if (busy_ns > STALL_NS)
		error_format(&status.error, NULL, 0,
			     "a flush has been waiting for the disk for %lld s",
			     (long long)(busy_ns / SECOND_NS));
	return status;
}

static void catch_up(struct recorder *recorder)
{
	uint64_t seq = ring_seq(recorder->ring);
	int64_t deadline_ns = thread_now() + CATCH_UP_WAIT_NS;

	pthread_mutex_lock(&recorder->lock);
	if (recorder->stored_seq < seq) {
		recorder->hurry = true;
		pthread_cond_signal(&recorder->wake);
	}
	while (recorder->stored_seq < seq &&
	       thread_wait(&recorder->flushed, &recorder->lock, deadline_ns))
		continue;
	pthread_mutex_unlock(&recorder->lock);
}

void recorder_begin_read(struct recorder *recorder)
{
	catch_up(recorder);
	pthread_rwlock_rdlock(&recorder->files);
}

void recorder_end_read(struct recorder *recorder, int status)
{
	pthread_mutex_lock(&recorder->lock);
	if (status == -EBADMSG) {
		recorder->suspect = recorder->hurry = true;
		pthread_cond_signal(&recorder->wake);
	}
	pthread_mutex_unlock(&recorder->lock);
	pthread_rwlock_unlock(&recorder->files);
}
