/*
 * The file with the jobs' totals as /metrics last showed them. It is never synced: it only has to
 * outlast a daemon that is killed between two saves to the database.
 */
#pragma once

#include "store/job_queue.h"

#include <jansson.h>

/* Replaces the file with the entries' reports and states. After a failure there is none. */
MUST_CHECK int checkpoint_write(const char *path, const struct job_queue *jobs, struct error *err);

json_t *checkpoint_read(const char *path); /* NULL if there is none that can be read */

/* The caller owns the report, which is NULL if there is none. The state is the checkpoint's. */
struct job_record *checkpoint_find(const json_t *checkpoint, int64_t key, const char **state);
