/*
 * Corrections to what some kernels say about their PMUs.
 *
 * Since commit 63edbaa48a57, Linux takes each CCD of Zen 4 and later for a die. Until their drivers
 * were mended, a package's energy counter, data fabric and memory controllers appeared once for
 * each CCD: as further CPUs in a cpumask, or for amd_umc as further PMUs.
 */
#include "source/perf/pmu_quirks.h"

#include "source/cpu/cpu_id.h"

#include <string.h>

#define ZEN_3_AND_4 0x19 /* the family; the first EPYCs do have a fabric on each of their dies */

static const char *const package_wide[] = { "power", "amd_df", "amd_umc" };

static int socket_of(const struct topology *topology, int cpu)
{
	return topology_enclosing(topology, LEVEL_CPU, cpu, LEVEL_SOCKET);
}

/* Of the CPUs in a family's cpumasks, all but the first in each socket. */
static struct idset find_repeats(const struct pmu_list *list, const struct topology *topology,
				 const char *family)
{
	struct idset named = { 0 }, sockets = { 0 }, repeats = { 0 };

	for (const struct pmu *pmu = list->pmus; pmu < list->pmus + list->n; pmu++)
		if (pmu_in_family(pmu, family))
			IDSET_FOR_EACH(cpu, &pmu->cpus)
				idset_add(&named, cpu);
	IDSET_FOR_EACH(cpu, &named) {
		int socket = socket_of(topology, cpu);

		if (socket >= 0 && idset_has(&sockets, socket))
			idset_add(&repeats, cpu);
		else if (socket >= 0)
			idset_add(&sockets, socket);
	}
	idset_free(&named);
	idset_free(&sockets);
	return repeats;
}

/* Returns whether those were all of the PMU's CPUs. */
static bool remove_cpus(struct pmu *pmu, const struct idset *cpus)
{
	struct idset kept = { 0 };

	IDSET_FOR_EACH(cpu, &pmu->cpus)
		if (!idset_has(cpus, cpu))
			idset_add(&kept, cpu);
	bool emptied = idset_count(&pmu->cpus) && !idset_count(&kept);

	idset_free(&pmu->cpus);
	pmu->cpus = kept;
	return emptied;
}

static void drop_repeats(struct pmu_list *list, const struct topology *topology, const char *family)
{
	struct idset repeats = find_repeats(list, topology, family);
	size_t n_kept = 0;

	for (struct pmu *pmu = list->pmus; pmu < list->pmus + list->n; pmu++) {
		if (pmu_in_family(pmu, family) && remove_cpus(pmu, &repeats))
			free(pmu->name);
		else
			list->pmus[n_kept++] = *pmu;
	}
	list->n = n_kept;
	idset_free(&repeats);
}

void pmu_quirks_drop_repeats(struct pmu_list *list, const struct topology *topology)
{
	struct cpu_id id = cpu_id_read(list->host);

	if (strcmp(id.vendor, "AuthenticAMD") != 0 || id.family < ZEN_3_AND_4)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(package_wide); i++)
		drop_repeats(list, topology, package_wide[i]);
}
