/* What processes used in a stretch of time. Lists add up, and can be cut to their top few. */
#pragma once

#include "job/filter.h"

/* A process is its pid, owner and start ticks together. */
struct process_usage {
	int32_t pid;
	uint32_t uid;		    /* the effective one */
	uint64_t start_ticks;	    /* since the boot; 0 if unknown */
	int64_t start_ns;	    /* the same as a wall time, or 0 */
	char *user, *command, *job; /* each may be NULL */

	double seconds; /* in which it was measured */
	double cpu_seconds;
	double mean_bytes, peak_bytes; /* resident */

	double io_seconds;     /* in which its I/O was measured */
	enum reason io_reason; /* why not, if that is 0 */
	double read_bytes, written_bytes;
};

/* All zero is empty. It owns the strings of its items. */
struct process_list {
	int64_t from_ns, to_ns; /* wall times */
	double seconds;		/* in which processes were watched */
	struct process_usage *items;
	size_t n;
};

/*
 * Adds a later stretch, with the processes that the viewer may see. The later names of a process
 * replace the earlier ones. The sum must have been built by this call alone, which keeps its order.
 */
void process_list_add(struct process_list *sum, const struct process_list *later,
		      struct job_viewer viewer);

#define VIEWER_OF_ALL ((struct job_viewer){ .all = true })

/*
 * Keeps the top processes by CPU time, by peak memory and by I/O. So that one user's processes do
 * not hide all others, it also keeps the largest of as many further users, unless that is small.
 */
void process_list_trim(struct process_list *list, size_t top);

void process_list_free(struct process_list *list);

/* The items alone, as the JSON that docs/storage.md describes. */
void process_list_encode(const struct process_list *list, struct text *out);

/* Appends the items of a text that is not trusted. False if it is malformed. */
MUST_CHECK bool process_list_decode(struct process_list *list, const char *json);
