/* The thread that answers history queries, one at a time, so that HTTP never waits for the disk. */
#pragma once

#include "daemon/state.h"
#include "format/formats.h"
#include "store/export/totals.h"
#include "store/query/history.h"
#include "store/query/process_history.h"

#include <sys/queue.h>

#define DB_QUERY_DEADLINE_NS (30 * SECOND_NS) /* in the queue and at work together */

struct db_worker;

enum db_query_kind {
	DB_QUERY_HISTORY,
	DB_QUERY_JOBS,
	DB_QUERY_TOTALS,
	DB_QUERY_PROCESSES,
};

/* Shared by the request and the worker. The second to release it frees it. */
struct db_query {
	enum db_query_kind kind; /* which says which of the next four groups is filled in */

	struct history_request request;
	struct format_choice format;

	struct job_filter filter;
	struct job_list jobs; /* those in memory, to which the stored ones are added */

	struct totals_request totals;

	struct process_request processes;
	struct process_report process_report; /* the answer */

	/* The request may read these once done is set. */
	int status;
	struct error err;
	struct text answer;
	atomic_bool done;

	bool is_submitted;
	atomic_int refs;
	int64_t deadline_ns;
	TAILQ_ENTRY(db_query) link;
};

struct db_query *db_query_new(enum db_query_kind kind);
void db_query_release(struct db_query *db_query); /* by the request, this cancels the query */

struct db_worker *db_worker_start(struct daemon_state *daemon);
void db_worker_stop(
	struct db_worker *db_worker); /* after the last request has ended; accepts NULL */

/* An urgent query goes before the others. The HTTP thread is woken when it is done. */
void db_worker_ask(struct db_worker *db_worker, struct db_query *db_query, bool urgent);
