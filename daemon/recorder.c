/* The thread that moves frames into the database. */
#include "daemon/recorder.h"

#include "base/log.h"
#include "daemon/thread.h"

#define CATCH_UP_WAIT_NS (2 * SECOND_NS)

struct recorder {
	struct store *store;
	struct ring *ring;
	struct frame *last; /* the end of what has been stored */
	pthread_t thread;

	pthread_mutex_t lock; /* covers the rest */
	pthread_cond_t wake, flushed;
	bool stopping, hurry;
	int64_t flush_ns;
	struct store_limits limits;
	uint64_t stored_seq;
	struct recorder_status status;
	void (*feed)(void *context, struct store *store);
	void *feed_context;
};

static void add_interval(void *store, const struct frame *from, const struct frame *to)
{
	store_add(store, from, to);
}

/* Called and left with the lock held. */
static void flush(struct recorder *recorder)
{
	struct store_limits limits = recorder->limits;
	bool was_failing = *recorder->status.error.text;
	void (*feed)(void *context, struct store *store) = recorder->feed;
	void *feed_context = recorder->feed_context;
	struct error err;

	pthread_mutex_unlock(&recorder->lock);
	struct frame *latest = ring_latest(recorder->ring, GRAIN_TICK, UINT64_MAX);

	store_set_limits(recorder->store, &limits);
	ring_visit(recorder->ring, recorder->last, latest, true, add_interval, recorder->store);
	frame_unref(recorder->last);
	recorder->last = latest;
	if (feed)
		feed(feed_context, recorder->store);
	bool failing = store_flush(recorder->store, &err) < 0;

	if (failing && !was_failing)
		log_error("cannot store history, and will keep trying: %s", err.text);
	else if (was_failing && !failing)
		log_info("storing history again");

	pthread_mutex_lock(&recorder->lock);
	recorder->status.stats = store_stats(recorder->store);
	if (failing)
		recorder->status.error = err;
	else
		recorder->status.error.text[0] = '\0';
	recorder->stored_seq = latest->seq;
	pthread_cond_broadcast(&recorder->flushed);
}

static void *run(void *argument)
{
	struct recorder *recorder = argument;
	bool stopping = false;

	pthread_mutex_lock(&recorder->lock);
	while (!stopping) {
		int64_t due_ns = thread_now() + recorder->flush_ns;

		while (!recorder->stopping && !recorder->hurry &&
		       thread_wait(&recorder->wake, &recorder->lock, due_ns))
			continue;
		stopping = recorder->stopping;
		recorder->hurry = false;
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
	ring_keep(recorder->ring, 2 * flush_ns);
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
			 void (*feed)(void *context, struct store *store), void *context)
{
	pthread_mutex_lock(&recorder->lock);
	recorder->feed = feed;
	recorder->feed_context = context;
	pthread_mutex_unlock(&recorder->lock);
}

void recorder_configure(struct recorder *recorder, int64_t flush_ns,
			const struct store_limits *limits)
{
	pthread_mutex_lock(&recorder->lock);
	set_limits(recorder, flush_ns, limits);
	recorder->hurry = true;
	pthread_cond_signal(&recorder->wake);
	pthread_mutex_unlock(&recorder->lock);
}

struct recorder_status recorder_status(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->lock);
	struct recorder_status status = recorder->status;

	pthread_mutex_unlock(&recorder->lock);
	return status;
}

void recorder_catch_up(struct recorder *recorder)
{
	struct frame *latest = ring_latest(recorder->ring, GRAIN_TICK, UINT64_MAX);
	int64_t deadline_ns = thread_now() + CATCH_UP_WAIT_NS;

	pthread_mutex_lock(&recorder->lock);
	if (recorder->stored_seq < latest->seq) {
		recorder->hurry = true;
		pthread_cond_signal(&recorder->wake);
	}
	while (recorder->stored_seq < latest->seq &&
	       thread_wait(&recorder->flushed, &recorder->lock, deadline_ns))
		continue;
	pthread_mutex_unlock(&recorder->lock);
	frame_unref(latest);
}
