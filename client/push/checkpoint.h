/*
 * What push has to remember: its cursor, and the totals up to there. They change together, and a
 * point of the daemon is the same whenever it is read, so a page that is sent twice counts once.
 */
#pragma once

#include "client/push/write_batch.h"

#include <jansson.h>

/*
 * Prometheus 3 refuses a sample that is further ahead of its clock. Prometheus 2 takes it, and
 * then refuses the samples that follow with the right time.
 */
#define CHECKPOINT_MAX_SKEW_MS (10 * 60 * INT64_C(1000))

struct checkpoint {
	char *cursor;	 /* NULL before the first page */
	int64_t sent_ms; /* the time of the last point sent */
	double rejected, lost;

	json_t *totals; /* of the node: series to numbers */
	json_t *ended;	/* those of its series that the last point lacked, and since when, in ms */
	json_t *jobs;	/* keys to { "seen": ms, "totals": as above } */
	json_t *live;	/* the series of the last point and their labels; they end if the next lacks
			   them */
};

struct checkpoint *checkpoint_new(void);
struct checkpoint *checkpoint_copy(const struct checkpoint *checkpoint);
void checkpoint_free(struct checkpoint *checkpoint); /* accepts NULL */

char *checkpoint_to_json(const struct checkpoint *checkpoint);
MUST_CHECK int checkpoint_from_json(const char *text, struct checkpoint **out, struct error *err);

/* The state file, which holds a checkpoint. */
struct checkpoint_file;

/*
 * Locks the file against another push, and gives its checkpoint, or a new one if there is no file.
 * It also saves the checkpoint, so a path that cannot be written is refused now. path is NULL for
 * the default.
 */
MUST_CHECK int checkpoint_file_open(const char *path, struct checkpoint_file **out,
				    struct checkpoint **checkpoint, struct error *err);
void checkpoint_file_close(struct checkpoint_file *file); /* accepts NULL */

/* After any crash, the file holds either the checkpoint from before or this one. */
MUST_CHECK int checkpoint_file_save(struct checkpoint_file *file,
				    const struct checkpoint *checkpoint, struct error *err);

/* What was unusual about a page. The strings belong to the page. */
struct page_summary {
	const char *host;
	const char *database; /* "same", "new" or "rewound" */
	bool more;
	double lost;	 /* intervals */
	size_t n_early;	 /* points that were counted, but are too old to send */
	size_t n_moved;	 /* points that are sent under another time than their own */
	int64_t skew_ms; /* by which the node's clock is ahead of the engine's */
};

/*
 * Moves past a page of /v1/totals, which is not trusted, and adds its samples to an empty batch.
 * engine_ms is the engine's clock, or 0 if that is not known. After a failure, discard the
 * checkpoint.
 */
MUST_CHECK int checkpoint_take(struct checkpoint *checkpoint, json_t *page, int64_t engine_ms,
			       struct write_batch *batch, struct page_summary *summary,
			       struct error *err);
