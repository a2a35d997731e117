/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Simulated PMUs, for tests only. Load them in a disposable guest, never on a real host.
 *
 * An event counts at a programmed rate while it holds a counter. Groups, multiplexing, tasks,
 * cgroups and permissions are left to the kernel's perf core.
 */
#pragma once

#include <linux/perf_event.h>

/* A set of counters has the layout of Intel's global control register. */
#define FIXED(n) BIT_ULL(32 + (n))
#define METRIC(n) BIT_ULL(48 + (n))
#define GENERAL_COUNTERS GENMASK_ULL(31, 0)

#define ANY_THREAD BIT_ULL(21)
#define SLOTS 0x400
#define EVENT_CODE 0xff
#define UMASK 0xff00

#define MAX_RATES 48

/* Events with first <= (config & mask) <= last may use only these counters. The first match wins.
 */
struct constraint {
	u64 mask, first, last, counters;
	bool takes_two; /* also occupies the next counter */
};

/* Which CPUs share one instance of a PMU. */
enum sharing {
	PER_CPU,
	PER_SOCKET,
	PER_L3
};

/* One kind of PMU, as its real driver presents it. */
struct model {
	const char *name;
	unsigned int boxes; /* if not 0, that many PMUs named NAME_0, NAME_1, ... */
	unsigned int
		first_box; /* the number of the first, where another model has the lower ones */
	enum sharing sharing;
	const char *const
		*files;	       /* in sysfs, each "format/NAME=TEXT", "events/..." or "caps/..." */
	u64 config_mask;       /* the bits that select an event; the others are ignored */
	unsigned int counters; /* general ones; 0: free-running, and only the aliases exist */
	unsigned long cpus;    /* if not all: the CPUs of this core type, or of this box's socket */

	/* Core PMUs only. */
	const u64 *generic;		      /* by PERF_COUNT_HW_*; 0 for none */
	const struct constraint *constraints; /* ends with an empty one */
	unsigned int counters_without_smt;    /* if that differs */
	u64 summed_event;		      /* the event code whose umask bits add up */

	/* Instead, on a machine with SMT: each replaces the file of its name. */
	const char *const *smt_files;
};

/* Counts per second: base + step * the number of the CPU, socket or L3 cache. */
struct rate {
	u64 config;
	s64 base, step;
};

struct sim {
	struct pmu pmu;
	const struct model *model;
	char name[32];
	struct list_head entry;
	bool hidden;	/* left out: it takes its rates, but the perf core does not know it */
	cpumask_t cpus; /* online CPUs that have this PMU, or that own its shared instances */
	struct rate rates[MAX_RATES];
	unsigned int n_rates;
	struct list_head __percpu *counting; /* events that hold a counter */
};

#define to_sim(p) container_of(p, struct sim, pmu)

static inline bool is_core(const struct sim *sim)
{
	return sim->model->generic;
}

/* simpmu_main.c */
extern struct list_head sims;
bool smt_is_on(void);
bool is_left_out(const char *name, size_t length);
unsigned int instance_of(const struct sim *sim, unsigned int cpu);
unsigned int owner_of(const struct sim *sim, unsigned int cpu); /* nr_cpu_ids if there is none */

/* simpmu_machines.c: the PMUs of a machine, up to a NULL; or NULL. */
const struct model *const *machine_find(const char *name);

/* simpmu_sysfs.c */
int sysfs_describe(struct sim *sim);
bool has_alias(const struct sim *sim, u64 config);

/* simpmu_events.c */
void events_connect(struct pmu *pmu);
void events_apply_rates(struct sim *sim);

/* simpmu_counters.c */
#define MAX_EVENTS 32
struct placement {
	unsigned int n;
	struct wish {
		u64 counters;
		bool takes_two;
	} wishes[MAX_EVENTS];
};
void placement_add(struct placement *placement, const struct perf_event *event);
bool placement_fits(const struct placement *placement);
bool is_topdown_event(const struct perf_event *event);

/* simpmu_rates.c */
u64 rate_of(const struct perf_event *event, unsigned int cpu);

/* simpmu_watchdog.c: the caller holds the CPU hotplug lock. */
int watchdog_cpu_online(unsigned int cpu);
void watchdog_cpu_offline(unsigned int cpu);
