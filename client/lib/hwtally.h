/*
 * libhwtally: reads hwtallyd's values from shared memory. See libhwtally(3).
 *
 * A connection and its metrics are for one thread at a time. No call prints, aborts, or waits for
 * longer than it is told to.
 */
#ifndef HWTALLY_H
#define HWTALLY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hwtally;
struct hwtally_metric;

enum hwtally_status {
	HWTALLY_OK,
	HWTALLY_MISSING, /* the daemon did not measure it; the reading says why */
	HWTALLY_TIMEOUT,
	HWTALLY_INTERRUPTED, /* by a signal */
	HWTALLY_STALE,	     /* the daemon is there, but its next sample is overdue */
	HWTALLY_STOPPED,
	HWTALLY_DEAD,
	HWTALLY_NO_DAEMON,
	HWTALLY_DENIED,
	HWTALLY_BAD_FILE,
	HWTALLY_BAD_VERSION,
	HWTALLY_UNKNOWN_METRIC,
	HWTALLY_UNKNOWN_SCOPE,
	HWTALLY_INVALID, /* an argument is NULL or negative */
	HWTALLY_SYSTEM	 /* errno has the cause */
};

/* A newer daemon may give further ones. */
enum hwtally_reason {
	HWTALLY_REASON_NONE,
	HWTALLY_REASON_UNSUPPORTED,
	HWTALLY_REASON_DENIED,
	HWTALLY_REASON_BUSY,
	HWTALLY_REASON_WAITING,
	HWTALLY_REASON_PAUSED,
	HWTALLY_REASON_IDLE,
	HWTALLY_REASON_NOT_SCHEDULED,
	HWTALLY_REASON_OFFLINE,
	HWTALLY_REASON_LOST,
	HWTALLY_REASON_WARMING_UP,
	HWTALLY_REASON_UNDEFINED
};

enum hwtally_flag {
	HWTALLY_FLAG_IMPLAUSIBLE = 1, /* the value cannot be true */
	HWTALLY_FLAG_PARTIAL = 8      /* the value leaves out a part that could not be counted */
};

struct hwtally_reading {
	double value;	     /* in base units; NaN unless the status is HWTALLY_OK */
	double seconds;	     /* in which it was measured */
	double coverage;     /* the share of the time and of the CPUs that was really counted */
	uint64_t seq;	     /* of the sample; it starts again with each run of the daemon */
	int64_t age_ns;	     /* since the sample's end */
	int64_t time_ns;     /* of that end, since the Unix epoch */
	int64_t interval_ns; /* the daemon's */
	uint32_t reason;     /* enum hwtally_reason, with HWTALLY_MISSING */
	uint32_t flags;	     /* enum hwtally_flag */
	char instance[16];   /* of the daemon; it changes with each run */
	uint64_t reserved[6];
};

/* run_dir is the daemon's --run-dir, or NULL for $HWTALLY_RUN_DIR or else the default folders. */
enum hwtally_status hwtally_open(const char *run_dir, struct hwtally **out);
void hwtally_close(struct hwtally *connection); /* frees its metrics too; accepts NULL */

/*
 * scope is "node" or NULL, or such as "socket0", "numa1", "core2", "cpu3" or "gpu0". The connection
 * owns *out, which stays valid through reloads and restarts of the daemon.
 */
enum hwtally_status hwtally_find(struct hwtally *connection, const char *name, const char *scope,
				 struct hwtally_metric **out);
const char *hwtally_unit(const struct hwtally_metric *metric); /* lasts as long as the metric */

/* The newest value. While the daemon is well, this makes no system call. */
enum hwtally_status hwtally_read(struct hwtally_metric *metric, struct hwtally_reading *reading);

/*
 * Waits for a sample that is newer than the last one that the connection has read or waited for.
 * It returns early when the daemon goes away; the calls after that wait for it to come back.
 */
enum hwtally_status hwtally_wait(struct hwtally *connection, int timeout_ms);

/* These give static strings, and never NULL. */
const char *hwtally_status_text(enum hwtally_status status);
const char *hwtally_reason_name(uint32_t reason);

#ifdef __cplusplus
}
#endif

#endif
