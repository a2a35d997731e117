/* The leases under which the hardware counters are lent out. Any thread may call these. */
#pragma once

#include "base/host.h"
#include "base/parse.h"
#include "job/record.h"

#define PAUSES_MAX 256
#define PAUSES_MAX_NS (30 * DAY_NS)
#define PAUSE_NO_UID (-1)    /* the caller came over TCP */
#define PAUSE_TOKEN_UID (-2) /* and had the operator's token */

struct pause {
	char id[17];
	int64_t uid;
	int64_t from_ns, until_ns; /* wall times, for people */
	int64_t expires_ns;	   /* CLOCK_BOOTTIME, which no change of the date moves */
	char job[JOB_ID_SIZE]; /* whose CPUs' core counters it is about, or "" for all counters */
};

struct pauses;

/* Takes up the pauses that an earlier daemon left in the file since the node was booted. */
struct pauses *pauses_open(struct host *host, const char *path);
void pauses_free(struct pauses *pauses); /* accepts NULL */

/* Each change gets a ticket, for pauses_settled(). -EBUSY means too many. */
MUST_CHECK int pauses_add(struct pauses *pauses, int64_t uid, const char *job, int64_t duration_ns,
			  struct pause *out, uint64_t *ticket, struct error *err);
MUST_CHECK int pauses_remove(struct pauses *pauses, const char *id, struct pause *out,
			     uint64_t *ticket, struct error *err);

/* A copy for the caller to free. Returns how many there are. */
size_t pauses_list(struct pauses *pauses, struct pause **out);

/* Whether the counters are as that change wanted them. */
bool pauses_settled(struct pauses *pauses, uint64_t ticket);

/* What the main thread must bring about, and then acknowledge. */
struct pauses_state {
	bool paused;		/* the whole node */
	int64_t next_expiry_ns; /* from now, or INT64_MAX */
	uint64_t ticket;
};

/* Drops those that have expired, and saves any change. Only the main thread may call it. */
struct pauses_state pauses_update(struct pauses *pauses);
void pauses_acknowledge(struct pauses *pauses, uint64_t ticket);
