/*
 * The CPU time and memory of the cgroups that one job has in turn, and the time in which they
 * were not watched. The kernel keeps no peak without the page cache, so that one is polled. A meter
 * is a plain value, which lets its owner read the files into a copy while it holds no lock.
 */
#pragma once

#include "base/parse.h"
#include "daemon/jobs/cgroup.h"
#include "job/usage.h"

#include <jansson.h>

/* So that a level of half a second is seen, even by a poll that is a little late. */
#define CGROUP_POLL_NS (SECOND_NS / 3)

/* Each is NaN until it has been read. */
struct cgroup_usage {
	double user_seconds, system_seconds, peak_with_cache_bytes;
};

struct cgroup_meter {
	struct cgroup_usage present,
		earlier;      /* of the job's cgroup, and of those that it had before */
	double peak_bytes;    /* the most that a poll saw, without the cache; or NaN */
	double bytes, charge; /* at the last read of memory.stat, without and with the cache */
	int64_t stat_read_ns;
	bool has_run; /* since then */
	bool empty;   /* the cgroup had no process at the last full read */

	int64_t times_read_ns, memory_read_ns; /* monotonic */
	int64_t times_gap_ns, memory_gap_ns;   /* the sums of the gaps that have ended */
	double gap_bytes;		       /* the most that the job can have held in a gap */
};

enum cgroup_read {
	READ_MEMORY, /* what the cgroup holds now */
	READ_TOTALS, /* and its CPU time and the kernel's peak */
	READ_FULL,   /* and whether it has a process */
};

void cgroup_meter_init(struct cgroup_meter *meter);

/* Begins with a cgroup, which may have been there since a time. */
void cgroup_meter_open(struct cgroup_meter *meter, int64_t since_ns);

/* It may block. A read that fails with host_transient_error() leaves a gap. */
struct usage_reading cgroup_meter_read(struct cgroup_meter *meter, struct host *host,
				       const struct mounts *mounts, const char *path,
				       enum cgroup_read depth);

/* What the last reads gave, without a time. */
struct usage_reading cgroup_meter_reading(const struct cgroup_meter *meter);

/* Ends with the cgroup, which may have been in use until a time. */
void cgroup_meter_close(struct cgroup_meter *meter, int64_t until_ns);

/*
 * Sets the rows of CPU time and memory. The job has lasted at most longest_seconds. now_ns is 0
 * unless the meter is open.
 */
void cgroup_meter_report(const struct cgroup_meter *meter, int64_t now_ns, double longest_seconds,
			 struct job_record *report);

/* These keep a meter among the members of a job's restart state. */
void cgroup_meter_save(const struct cgroup_meter *meter, json_t *state);
void cgroup_meter_restore(struct cgroup_meter *meter, json_t *state, int64_t start_ns,
			  int64_t seen_ns);
