/* The thread that answers history queries, one at a time, so that HTTP never waits for the disk. */
#pragma once

#include "daemon/hub.h"
#include "store/history.h"
#include "store/totals.h"

#include <sys/queue.h>

#define LIBRARIAN_DEADLINE_NS (30 * SECOND_NS) /* in the queue and at work together */

struct librarian;

/* Shared by the asker and the librarian. The second to let go frees it. */
struct inquiry {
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
	TAILQ_ENTRY(inquiry) link;
};

struct inquiry *inquiry_new(void);
void inquiry_release(struct inquiry *inquiry); /* the asker letting go cancels it */

struct librarian *librarian_start(struct hub *hub);
void librarian_stop(struct librarian *librarian); /* after all askers have let go; accepts NULL */

/* An urgent inquiry goes before the others. The hub's HTTP bell rings when it is done. */
void librarian_ask(struct librarian *librarian, struct inquiry *inquiry, bool urgent);
