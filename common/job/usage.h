/*
 * The part of a job's own frames that needs no events: its CPU time and its memory. They are read
 * from its cgroup, or told by the client of a run, at times of their own. This turns such readings
 * into running totals at the times of the frames.
 */
#pragma once

#include "base/parse.h"
#include "model/frame.h"

#include <sys/param.h>

/* For how long a reading of memory stands. Whoever reads it must do so each second. */
#define USAGE_VALID_NS (2500 * MS_NS)

/* When the next reading of a run's CPU time is due. They come faster in its first second. */
static inline int64_t usage_next_reading_ns(int64_t start_ns, int64_t read_ns)
{
	return read_ns + MIN(MAX(read_ns - start_ns, 100 * MS_NS), 900 * MS_NS);
}

#define USAGE_WORDS (2 * ROW_COUNTERS + 3)

/* A figure that was not read is NaN. */
struct usage_reading {
	int64_t mono_ns;
	double cpu_seconds; /* so far, less what a task clock had counted by then */
	double bytes;
	bool estimated; /* the bytes */
};

struct job_usage {
	uint64_t words[USAGE_WORDS];
	int64_t frame_ns; /* the time of the last frame */

	/* CPU time: how far the readings go, and the part of them that no frame has yet. */
	double cpu_seconds, owed_seconds;
	int64_t cpu_ns, owed_ns;
	bool has_clock;
	bool beyond_clock; /* the last reading had CPU time that the task clock has not */

	struct usage_reading memory;
	int64_t memory_ns; /* how far its totals go */
};

/*
 * Adds two shapes and their metrics, as the last step before layout_finish(). With has_clock, the
 * layout has the counter busy_seconds, and readings add only the CPU time which that lacks.
 */
void job_usage_define(struct layout *layout, bool has_clock);

/* The layout of a job that has no events. The caller gets a reference. */
struct layout *job_usage_layout(void);

/* The totals start at this frame, with the figures of the last reading before it. */
void job_usage_init(struct job_usage *usage, const struct frame *start, struct usage_reading first);
void job_usage_take(struct job_usage *usage, struct usage_reading reading);

/* Fills in the two shapes of a frame that has its time and its events. last ends the totals. */
void job_usage_fill(struct job_usage *usage, struct frame *frame, bool last);

/* The CPU time that a frame's task clock has counted; NaN if it has none. */
double job_usage_clock_seconds(const struct frame *frame);
