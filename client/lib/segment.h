/* One mapped file of the daemon's. Nothing in it is trusted, not even what was checked before. */
#pragma once

#include "client/lib/hwtally.h"
#include "schema/shm.h"

#include <stdbool.h>
#include <stddef.h>

#define SEGMENT_NO_VALUE UINT32_MAX

struct segment {
	int fd;
	char *map;
	struct shm_header header; /* a copy, whose offsets and sizes all lie within the mapping */
};

/* It holds nothing after a failure. It does not look at whether the daemon lives. */
enum hwtally_status segment_open(struct segment *segment, const char *path);
void segment_close(struct segment *segment);

/* Asks the kernel whether the daemon lives. A file that it has replaced counts as stopped. */
enum hwtally_status segment_probe(const struct segment *segment);

/* Gives the index of a value, and its unit. */
enum hwtally_status segment_find(const struct segment *segment, const char *metric,
				 const char *scope, uint32_t *value, char *unit, size_t unit_size);

/*
 * Copies the newest sample and one of its values, or with SEGMENT_NO_VALUE none. It sets *turn for
 * segment_wait(). Without a system call, it cannot tell a dead daemon from a stale one.
 */
enum hwtally_status segment_read(const struct segment *segment, uint32_t value,
				 struct hwtally_reading *reading, uint32_t *turn);

/* Sleeps until that turn is over, for at most ns. */
enum hwtally_status segment_wait(const struct segment *segment, uint32_t turn, int64_t ns);

int64_t segment_now(void); /* CLOCK_MONOTONIC */
