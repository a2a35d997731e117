/* The thread that answers history queries. */
#include "daemon/http/db_worker.h"

#include "daemon/thread.h"

#include <malloc.h>

TAILQ_HEAD(queue, db_query);

struct db_worker {
	struct daemon_state *daemon;
	pthread_t thread;

	pthread_mutex_t lock; /* covers the rest */
	pthread_cond_t asked;
	struct queue urgent, other;
	bool stopping;
};

struct db_query *db_query_new(enum db_query_kind kind)
{
	struct db_query *db_query = xzalloc(sizeof(*db_query));

	db_query->kind = kind;
	atomic_init(&db_query->refs, 1);
	db_query->deadline_ns = thread_now() + DB_QUERY_DEADLINE_NS;
	return db_query;
}

void db_query_release(struct db_query *db_query)
{
	if (atomic_fetch_sub(&db_query->refs, 1) > 1)
		return;
	history_request_free(&db_query->request);
	text_free(&db_query->answer);
	job_list_free(&db_query->jobs);
	process_request_free(&db_query->processes);
	process_report_free(&db_query->process_report);
	free(db_query);
}

static bool is_cancelled(void *context)
{
	const struct db_query *db_query = context;

	return db_query->refs < 2 || thread_now() > db_query->deadline_ns;
}

/* It is encoded here too, so that a long answer does not hold up the HTTP thread. */
static int read_history(const char *path, struct db_query *db_query)
{
	struct series_set history = { 0 };
	int status = history_answer(path, &db_query->request, &history, &db_query->err);

	if (status == 0)
		db_query->format.format->encode(&history, db_query->format.long_layout,
						&db_query->answer);
	series_set_free(&history);
	return status;
}

static int look_up(const char *path, struct db_query *db_query)
{
	db_query->totals.live = db_query->request.live;
	if (db_query->kind == DB_QUERY_TOTALS)
		return totals_answer(path, &db_query->totals, &db_query->answer, &db_query->err);
	if (db_query->kind == DB_QUERY_JOBS)
		return job_table_list(path, &db_query->filter, &db_query->jobs, is_cancelled,
				      db_query, &db_query->err);
	if (db_query->kind == DB_QUERY_PROCESSES)
		return process_history_answer(path, &db_query->processes, &db_query->process_report,
					      &db_query->err);
	return read_history(path, db_query);
}

static void answer(struct daemon_state *daemon, struct db_query *db_query)
{
	db_query->request.cancelled = db_query->processes.cancelled = is_cancelled;
	db_query->request.context = db_query->processes.context = db_query;
	if (!is_cancelled(db_query)) {
		recorder_begin_read(daemon->recorder);
		db_query->request.live = ring_layout(sampler_ring(daemon->sampler));
		db_query->status = look_up(daemon->db_path, db_query);
		/* A read that failed is looked into like damage: it may be a bad sector. */
		recorder_end_read(daemon->recorder,
				  db_query->status == -ENODATA ? -EBADMSG : db_query->status);
		layout_unref(db_query->request.live);
		db_query->done = db_query->status != -ECANCELED;
		daemon_state_wake_http(daemon);
	}
	db_query_release(db_query);
	malloc_trim(0);
}

static void *run(void *argument)
{
	struct db_worker *db_worker = argument;

	pthread_mutex_lock(&db_worker->lock);
	for (;;) {
		struct queue *queue =
			TAILQ_EMPTY(&db_worker->urgent) ? &db_worker->other : &db_worker->urgent;
		struct db_query *db_query = TAILQ_FIRST(queue);

		if (!db_query && db_worker->stopping)
			break;
		if (!db_query) {
			pthread_cond_wait(&db_worker->asked, &db_worker->lock);
			continue;
		}
		TAILQ_REMOVE(queue, db_query, link);
		pthread_mutex_unlock(&db_worker->lock);
		answer(db_worker->daemon, db_query);
		pthread_mutex_lock(&db_worker->lock);
	}
	pthread_mutex_unlock(&db_worker->lock);
	return NULL;
}

struct db_worker *db_worker_start(struct daemon_state *daemon)
{
	struct db_worker *db_worker = xzalloc(sizeof(*db_worker));

	db_worker->daemon = daemon;
	pthread_mutex_init(&db_worker->lock, NULL);
	pthread_cond_init(&db_worker->asked, NULL);
	TAILQ_INIT(&db_worker->urgent);
	TAILQ_INIT(&db_worker->other);
	db_worker->thread = thread_start("history", run, db_worker);
	return db_worker;
}

void db_worker_stop(struct db_worker *db_worker)
{
	if (!db_worker)
		return;
	pthread_mutex_lock(&db_worker->lock);
	db_worker->stopping = true;
	pthread_cond_signal(&db_worker->asked);
	pthread_mutex_unlock(&db_worker->lock);
	pthread_join(db_worker->thread, NULL);
	free(db_worker);
}

/* While a read stalls, nothing else takes cancelled queries out of the queue. */
static void drop_cancelled(struct queue *queue)
{
	for (struct db_query *db_query = TAILQ_FIRST(queue), *next; db_query; db_query = next) {
		next = TAILQ_NEXT(db_query, link);
		if (is_cancelled(db_query)) {
			TAILQ_REMOVE(queue, db_query, link);
			db_query_release(db_query);
		}
	}
}

void db_worker_ask(struct db_worker *db_worker, struct db_query *db_query, bool urgent)
{
	struct queue *queue = urgent ? &db_worker->urgent : &db_worker->other;

	db_query->is_submitted = true;
	db_query->refs++;
	pthread_mutex_lock(&db_worker->lock);
	drop_cancelled(&db_worker->urgent);
	drop_cancelled(&db_worker->other);
	TAILQ_INSERT_TAIL(queue, db_query, link);
	pthread_cond_signal(&db_worker->asked);
	pthread_mutex_unlock(&db_worker->lock);
}
