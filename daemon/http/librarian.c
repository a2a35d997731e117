/* The thread that answers history queries. */
#include "daemon/http/librarian.h"

#include "daemon/thread.h"

#include <malloc.h>

TAILQ_HEAD(queue, inquiry);

struct librarian {
	struct hub *hub;
	pthread_t thread;

	pthread_mutex_t lock; /* covers the rest */
	pthread_cond_t asked;
	struct queue urgent, other;
	bool stopping;
};

struct inquiry *inquiry_new(void)
{
	struct inquiry *inquiry = xzalloc(sizeof(*inquiry));

	atomic_init(&inquiry->refs, 1);
	inquiry->deadline_ns = thread_now() + LIBRARIAN_DEADLINE_NS;
	return inquiry;
}

void inquiry_release(struct inquiry *inquiry)
{
	if (atomic_fetch_sub(&inquiry->refs, 1) > 1)
		return;
	history_request_free(&inquiry->request);
	text_free(&inquiry->answer);
	job_list_free(&inquiry->jobs);
	free(inquiry);
}

static bool is_cancelled(void *context)
{
	const struct inquiry *inquiry = context;

	return inquiry->refs < 2 || thread_now() > inquiry->deadline_ns;
}

static int look_up(const char *path, struct inquiry *inquiry)
{
	inquiry->totals.live = inquiry->request.live;
	if (inquiry->totals.limit)
		return totals_answer(path, &inquiry->totals, &inquiry->answer, &inquiry->err);
	if (inquiry->filter.limit)
		return job_table_list(path, &inquiry->filter, &inquiry->jobs, is_cancelled, inquiry,
				      &inquiry->err);
	return history_answer(path, &inquiry->request, &inquiry->answer, &inquiry->err);
}

static void answer(struct hub *hub, struct inquiry *inquiry)
{
	inquiry->request.cancelled = is_cancelled;
	inquiry->request.context = inquiry;
	if (!is_cancelled(inquiry)) {
		recorder_begin_read(hub->recorder);
		inquiry->request.live = ring_layout(sampler_ring(hub->sampler));
		inquiry->status = look_up(hub->db_path, inquiry);
		/* A read that failed is looked into like damage: it may be a bad sector. */
		recorder_end_read(hub->recorder,
				  inquiry->status == -ENODATA ? -EBADMSG : inquiry->status);
		layout_unref(inquiry->request.live);
		inquiry->done = inquiry->status != -ECANCELED;
		hub_wake_http(hub);
	}
	inquiry_release(inquiry);
	malloc_trim(0);
}

static void *run(void *argument)
{
	struct librarian *librarian = argument;

	pthread_mutex_lock(&librarian->lock);
	for (;;) {
		struct queue *queue =
			TAILQ_EMPTY(&librarian->urgent) ? &librarian->other : &librarian->urgent;
		struct inquiry *inquiry = TAILQ_FIRST(queue);

		if (!inquiry && librarian->stopping)
			break;
		if (!inquiry) {
			pthread_cond_wait(&librarian->asked, &librarian->lock);
			continue;
		}
		TAILQ_REMOVE(queue, inquiry, link);
		pthread_mutex_unlock(&librarian->lock);
		answer(librarian->hub, inquiry);
		pthread_mutex_lock(&librarian->lock);
	}
	pthread_mutex_unlock(&librarian->lock);
	return NULL;
}

struct librarian *librarian_start(struct hub *hub)
{
	struct librarian *librarian = xzalloc(sizeof(*librarian));

	librarian->hub = hub;
	pthread_mutex_init(&librarian->lock, NULL);
	pthread_cond_init(&librarian->asked, NULL);
	TAILQ_INIT(&librarian->urgent);
	TAILQ_INIT(&librarian->other);
	librarian->thread = thread_start("history", run, librarian);
	return librarian;
}

void librarian_stop(struct librarian *librarian)
{
	if (!librarian)
		return;
	pthread_mutex_lock(&librarian->lock);
	librarian->stopping = true;
	pthread_cond_signal(&librarian->asked);
	pthread_mutex_unlock(&librarian->lock);
	pthread_join(librarian->thread, NULL);
	free(librarian);
}

/* While a read stalls, nothing else takes them out. */
static void drop_cancelled(struct queue *queue)
{
	for (struct inquiry *inquiry = TAILQ_FIRST(queue), *next; inquiry; inquiry = next) {
		next = TAILQ_NEXT(inquiry, link);
		if (is_cancelled(inquiry)) {
			TAILQ_REMOVE(queue, inquiry, link);
			inquiry_release(inquiry);
		}
	}
}

void librarian_ask(struct librarian *librarian, struct inquiry *inquiry, bool urgent)
{
	struct queue *queue = urgent ? &librarian->urgent : &librarian->other;

	inquiry->refs++;
	pthread_mutex_lock(&librarian->lock);
	drop_cancelled(&librarian->urgent);
	drop_cancelled(&librarian->other);
	TAILQ_INSERT_TAIL(queue, inquiry, link);
	pthread_cond_signal(&librarian->asked);
	pthread_mutex_unlock(&librarian->lock);
}
