/* The kernel's PMUs, and events in the terms that each describes in sysfs. */
#pragma once

#include "base/host.h"
#include "model/topology.h"

#define PMU_DIR "/sys/bus/event_source/devices"
#define EVENT_WARNING_SIZE 256

enum pmu_kind {
	PMU_SOFTWARE, /* on each CPU, and needs no hardware counter */
	PMU_CORE,     /* on each CPU of one core type */
	PMU_BOX,      /* an uncore unit: shared by many CPUs, and opened on one of them */
};

struct pmu {
	char *name;
	uint32_t type;
	enum pmu_kind kind;

	/* A box's cpumask. For a core type, every CPU seen in it; empty means all. */
	struct idset cpus;
};

/* All zero is empty. A refresh moves the PMUs, so keep no pointer to one from scan to scan. */
struct pmu_list {
	struct host *host;
	struct pmu *pmus;
	size_t n;
};

struct event {
	const struct pmu *pmu; /* NULL if the type alone says where it counts */
	double scale;	       /* base units for one count */
	uint64_t config[3];
	uint32_t type;
	bool exclude_user, exclude_kernel;
	bool foreign;  /* from the table of another CPU: fit to show, not to count */
	char unit[32]; /* of its rate */

	bool weak_group; /* its group may be split, if it does not fit the counters */
	uint64_t group;	 /* the user's events that have the same, if not 0, are counted at once */
};

#define EVENT_INIT(...) ((struct event){ .scale = 1, .unit = "1/s", __VA_ARGS__ })

void pmu_list_refresh(struct pmu_list *list, struct host *host);
void pmu_list_free(struct pmu_list *list);
const struct pmu *pmu_find(const struct pmu_list *list, const char *name); /* or NULL */
const struct pmu *pmu_find_type(const struct pmu_list *list, uint32_t type);
size_t pmu_count(const struct pmu_list *list, enum pmu_kind kind);

/* Whether it is the family or its box N: "uncore_imc" has uncore_imc_2, but no free-running box. */
bool pmu_in_family(const struct pmu *pmu, const char *family);

/* The names in its events/ folder, for strings_free(). Returns their number. */
size_t pmu_aliases(const struct pmu_list *list, const struct pmu *pmu, char ***names);
bool pmu_has_alias(const struct pmu_list *list, const struct pmu *pmu, const char *alias);

/* Encodes "event=0x3c,umask=1,edge", in which a bare word may also be an alias. */
MUST_CHECK int pmu_encode(const struct pmu_list *list, const struct pmu *pmu, const char *terms,
			  struct event *event, struct error *err);

/* Applies such terms, which may be "", to an event. Without a PMU it takes only config words. */
MUST_CHECK int pmu_amend(const struct pmu_list *list, const char *terms, struct event *event,
			 struct error *err);

/* Removes the boxes that only repeat another's counters, so that a sum over boxes is right. */
void pmu_list_drop_duplicates(struct pmu_list *list, const struct topology *topology);
