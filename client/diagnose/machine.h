/* The facts about a machine that decide what it can count. */
#pragma once

#include "source/perf/pmu.h"

#include <limits.h>

#define MACHINE_UNKNOWN INT_MIN

/* The strings are NULL where there is no such thing, or it is unknown. */
struct machine_info {
	char *cpu, *kernel;
	char *hypervisor, *container;
	struct pmu_list pmus;
	int paranoid; /* MACHINE_UNKNOWN in a kernel without perf_event */
	int watchdog; /* 0, 1 or MACHINE_UNKNOWN */
	int smt;      /* likewise */

	/* These are about the calling process. */
	bool cap_perfmon, cap_sys_admin, seccomp, user_namespace;
	uint64_t open_files;
};

void machine_read(struct machine_info *machine, struct host *host);
void machine_free(struct machine_info *machine);

/* An uncore PMU's name without its number, or any other PMU's name. The caller frees it. */
char *machine_pmu_family(const struct pmu *pmu);
