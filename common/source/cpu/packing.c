/*
 * Packs events into groups by trial. No table could know how many counters are free: that depends
 * on the firmware's SMT switch, the NMI watchdog, microcode, a hypervisor and other programs.
 */
#include "source/cpu/packing.h"

/* A trial that starves takes up to a tenth of a second. After this many, no more groups are joined.
 */
#define MAX_STARVED 8

static int try_bundle(struct packing *packing, const struct bundle *bundle)
{
	struct event events[PERF_GROUP_MAX];

	for (size_t i = 0; i < bundle->n; i++)
		events[i] = bundle->members[i]->event;
	int status =
		group_probes_run(packing->trials, packing->scan, packing->where, events, bundle->n);

	packing->n_starved += status == TRIAL_STARVED;
	return status;
}

static bool join(struct packing *packing, struct bundle *group, const struct bundle *bundle)
{
	struct bundle both = *group;

	if (group->status != 0 || group->full || group->n + bundle->n > PERF_GROUP_MAX ||
	    packing->n_starved >= MAX_STARVED)
		return false;
	for (size_t i = 0; i < bundle->n; i++)
		both.members[both.n++] = bundle->members[i];
	int status = try_bundle(packing, &both);

	if (status == 0)
		*group = both;
	else
		group->full = status == TRIAL_STARVED && bundle->n == 1;
	return status == 0;
}

static struct bundle member_of(const struct bundle *bundle, size_t index)
{
	return (struct bundle){ { bundle->members[index] }, 1 };
}

/* Where not even one event gets a counter, smaller groups would only cost more reads. */
static bool splitting_helps(struct packing *packing, const struct bundle *bundle, int status)
{
	if (bundle->whole || bundle->n == 1)
		return false;
	for (size_t i = 0; i < bundle->n && status == TRIAL_STARVED; i++) {
		struct bundle single = member_of(bundle, i);

		if (try_bundle(packing, &single) != 0)
			return false;
	}
	return status == TRIAL_STARVED || group_probe_is_refusal(status);
}

void packing_add(struct packing *packing, const struct bundle *bundle)
{
	int status = try_bundle(packing, bundle);

	if (splitting_helps(packing, bundle, status)) {
		for (size_t i = 0; i < bundle->n; i++) {
			struct bundle single = member_of(bundle, i);

			packing_add(packing, &single);
		}
		return;
	}
	for (size_t i = 0; i < packing->n_groups && status == 0 && !bundle->whole; i++)
		if (join(packing, &packing->groups[i], bundle))
			return;

	struct bundle *group = ARRAY_PUSH(packing->groups, packing->n_groups);

	*group = *bundle;
	group->status = status;
}
