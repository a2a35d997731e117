/* The thread that moves frames into the database. It wakes for each flush, not for each tick. */
#pragma once

#include "daemon/sampling/ring.h"
#include "store/write/store.h"

/* Frames, of the node and of jobs, must still be in their rings when a late flush comes. */
#define RECORDER_MAX_FLUSH_NS (RING_WINDOW_NS / 2)

struct recorder;

struct recorder_status {
	struct store_stats stats;
	uint64_t max_size;
	struct error error; /* why storing fails or stalls; its text is empty if all is well */
};

/* Takes over the store, and records from the ring's first frame on. */
struct recorder *recorder_start(struct store *store, struct ring *ring, int64_t flush_ns,
				const struct store_limits *limits);
void recorder_stop(struct recorder *recorder); /* stores the rest and frees it; accepts NULL */

/* Any thread may call these. */

/* Has each flush first call before_flush, from the recorder's thread. */
void recorder_set_feeder(struct recorder *recorder,
			 void (*before_flush)(void *context, struct store *store), void *context);
void recorder_configure(struct recorder *recorder, int64_t flush_ns,
			const struct store_limits *limits);
void recorder_hurry(struct recorder *recorder); /* asks for a flush, and does not wait for it */
struct recorder_status recorder_status(struct recorder *recorder);

/*
 * Put these round each query of the database. recorder_begin_read() asks for a flush and waits a
 * moment for it, so that the query sees the newest intervals. If the query's status is -EBADMSG,
 * recorder_end_read() has the database checked, and set aside if it is damaged.
 */
void recorder_begin_read(struct recorder *recorder);
void recorder_end_read(struct recorder *recorder, int status);
