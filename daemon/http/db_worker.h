/* The thread that answers history queries, one at a time, so that HTTP never waits for the disk. */
#pragma once

#include "daemon/state.h"
#include "store/export/totals.h"
#include "store/query/history.h"

#include <sys/queue.h>

#define LIBRARIAN_DEADLINE_NS (30 * SECOND_NS) /* in the queue and at work together */

struct db_worker;

/* Shared by the asker and the db_worker. The second to let go frees it. */
struct db_query {
	struct history_request request;
	struct job_filter filter; /* with a limit, it asks for more of these jobs instead */
	struct job_list jobs;
	struct totals_request totals; /* likewise, for a page of these */

	/* The asker may read these once done is set. */
	int status;
	struct error err;
	struct text answer;
	atomic_bool done;

	atomic_int refs;
	int64_t deadline_ns;
	TAILQ_ENTRY(db_query) link;
};

struct db_query *db_query_new(void);
void db_query_release(struct db_query *db_query); /* the asker letting go cancels it */

struct db_worker *db_worker_start(struct daemon_state *hub);
void db_worker_stop(struct db_worker *db_worker); /* after all askers have let go; accepts NULL */

/* An urgent db_query goes before the others. The hub's HTTP bell rings when it is done. */
void db_worker_ask(struct db_worker *db_worker, struct db_query *db_query, bool urgent);
