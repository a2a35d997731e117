/* Which CPU a node has. */
#pragma once

#include "base/host.h"

/* On Arm the vendor is "arm", the family is the implementer and the model is the part. */
struct cpu_id {
	char vendor[32]; /* empty if /proc/cpuinfo does not say */
	uint64_t family, model;
	uint64_t revision;   /* x86's stepping; on Arm, r1p2 is 0x12 */
	bool may_be_virtual; /* on Arm always, since no flag tells of a hypervisor there */
};

/* That of the first CPU. */
struct cpu_id cpu_id_read(struct host *host);
