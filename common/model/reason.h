/* Why a value is missing, and what to keep in mind about one that is not. */
#pragma once

#include "base/text.h"

/* The numbers are stored in databases and shared memory: add new ones at the end. */
enum reason {
	REASON_NONE,
	REASON_UNSUPPORTED,
	REASON_DENIED,
	REASON_BUSY,
	REASON_WAITING,
	REASON_PAUSED,
	REASON_IDLE,
	REASON_NOT_SCHEDULED,
	REASON_OFFLINE,
	REASON_LOST,
	REASON_WARMING_UP,
	REASON_UNDEFINED,
	N_REASONS
};

/* Codes for the causes that have a remedy. They say more than a reason, and outlast any wording. */
#define CAUSE_NO_CORE_PMU "no_core_pmu"
#define CAUSE_NO_MODULE "no_module:" /* followed by the module's name */
#define CAUSE_WITHHELD "withheld"    /* by a hypervisor */
#define CAUSE_PARANOID "paranoid"    /* kernel.perf_event_paranoid */
#define CAUSE_FORBIDDEN "forbidden"  /* by a container, seccomp or a security module */

/* Bit numbers in a result's flags. */
enum flag {
	FLAG_IMPLAUSIBLE,
	FLAG_SHARED,	/* others than the job contributed */
	FLAG_ESTIMATED, /* a part of it was inferred, not measured */
	FLAG_PARTIAL,	/* it leaves out a part of what it names, which could not be counted */
	N_FLAGS
};

const char *reason_name(enum reason reason);	/* "" for REASON_NONE */
enum reason reason_from_name(const char *name); /* REASON_NONE if it is not one */

/* A true sentence for when the source has no better one. */
const char *reason_detail(enum reason reason);

const char *flag_name(enum flag flag);

/* The names of the flags with a separator between them, for free(); NULL if there are none. */
char *flags_join(unsigned int flags, const char *separator);

/* Appends `,"flags":[NAME,..]` to a JSON object, unless there are none. */
void flags_add_json(struct text *out, unsigned int flags);
