/* Finds by probes which events can stay on their counters, and packs the rest into few turns. */
#include "source/cpu/packing.h"

#include <sys/param.h>

/* A turn costs each CPU two interrupts a second. To stay within this many, residents give way. */
#define MAX_TURNS 5

struct packer {
	struct scan *scan;
	struct packing packing;
	struct bundle resident; /* all resident events, whatever their targets */
	size_t n_resident;	/* bundles in that */

	/* A probe that starves takes up to 0.1 s. So after one, no turn of its size is tried. */
	size_t starved_size;
};

struct perf_spec bundle_to_spec(const struct bundle *bundle)
{
	struct perf_spec spec = { .level = bundle->where->level };

	for (size_t i = 0; i < bundle->n; i++)
		perf_spec_add_counter(&spec, bundle->members[i]->name, bundle->members[i]->spelling,
				      &bundle->members[i]->event);
	ARRAY_FOR_EACH(target, bundle->where->targets, bundle->where->n_targets) {
		perf_spec_add_target(&spec, target->id, target->part, target->cpu, target->box);
		spec.targets[spec.n_targets - 1].alone = target->alone;
	}
	return spec;
}

/* Fails if there are too many events for a group. */
static bool merge(struct bundle *into, const struct bundle *other)
{
	bool leads = other->n_whole && !into->n_whole;
	struct bundle first = leads ? *other : *into, second = leads ? *into : *other;

	if (first.n + second.n > PERF_GROUP_MAX)
		return false;
	for (size_t i = 0; i < second.n; i++)
		first.members[first.n++] = second.members[i];
	first.where = into->where ? into->where : other->where;
	first.additive |= second.additive;
	*into = first;
	return true;
}

static int try_alone(struct packer *packer, const struct bundle *bundle)
{
	struct event events[PERF_GROUP_MAX];

	for (size_t i = 0; i < bundle->n; i++)
		events[i] = bundle->members[i]->event;
	int status = group_probes_run(packer->scan->probes, packer->scan, bundle->where, events,
				      bundle->n);

	packer->packing.n_starved += status == PROBE_STARVED;
	return status;
}

/* Groups fit beside each other if one group of all their events does. */
static bool fits_as_turn(struct packer *packer, const struct bundle *turn)
{
	struct bundle both = packer->resident;
	size_t size = turn->n - turn->n_whole; /* those of top-down take no counter */

	if ((size > 1 && size >= packer->starved_size) || !merge(&both, turn))
		return false;
	int status = try_alone(packer, &both);

	if (status == PROBE_STARVED && !turn->n_whole)
		packer->starved_size = MIN(packer->starved_size, size);
	return status == 0;
}

/* n of its members, or as many as are left. */
static struct bundle part_of(const struct bundle *bundle, size_t first, size_t n)
{
	struct bundle part = *bundle;

	part.n = MIN(n, bundle->n - first);
	for (size_t i = 0; i < part.n; i++)
		part.members[i] = bundle->members[first + i];
	return part;
}

static bool can_split(const struct bundle *bundle)
{
	return bundle->n > 1 && !bundle->n_whole;
}

static bool have_same_targets(const struct perf_spec *a, const struct perf_spec *b)
{
	for (size_t i = 0; a->n_targets == b->n_targets && i < a->n_targets; i++)
		if (a->targets[i].cpu != b->targets[i].cpu ||
		    a->targets[i].box != b->targets[i].box)
			return false;
	return a->level == b->level && a->n_targets == b->n_targets;
}

/* Adds a bundle to the first group of its kind that has room, or else as a new group. */
static void add_to_groups(struct packer *packer, const struct bundle *bundle, bool resident)
{
	struct packing *packing = &packer->packing;
	struct bundle *group = NULL;

	for (size_t i = 0; i < packing->n_groups && !group; i++) {
		struct bundle both = packing->groups[i];

		if ((both.role == TURN_RESIDENT) == resident &&
		    !(both.n_whole && bundle->n_whole) &&
		    have_same_targets(both.where, bundle->where) && merge(&both, bundle) &&
		    (resident || fits_as_turn(packer, &both)))
			*(group = &packing->groups[i]) = both;
	}
	if (!group)
		*(group = ARRAY_PUSH(packing->groups, packing->n_groups)) = *bundle;
	group->role = resident ? TURN_RESIDENT : group->additive ? TURN_LONG : TURN_SHORT;
}

/*
 * Splits the bundle if it must. Fails if the residents leave no room for it even so. A quotient of
 * counts from two turns is wrong by as much as the program's pace differed. So before the events of
 * a ratio are parted, all residents but the first give way.
 */
static bool add_to_turns(struct packer *packer, const struct bundle *bundle)
{
	bool fits = fits_as_turn(packer, bundle);

	if (fits || !can_split(bundle)) {
		add_to_groups(packer, bundle, false);
		return fits || !packer->resident.n;
	}
	if (!bundle->additive && !bundle->extra && packer->n_resident > 1)
		return false;
	/* Formulas divide neighbours. */
	size_t size = bundle->n > 2 && !bundle->additive ? 2 : 1;

	for (size_t i = 0; i < bundle->n; i += size) {
		struct bundle part = part_of(bundle, i, size);

		if (!add_to_turns(packer, &part))
			return false;
	}
	return true;
}

/* Additive ones first, so that they fill few turns. Then the largest, which leaves the fewest. */
static bool is_packed_before(const struct bundle *a, const struct bundle *b)
{
	if (a->extra != b->extra)
		return b->extra;
	return a->additive != b->additive ? a->additive : a->n > b->n;
}

/* Starts a packing afresh. Fails if the first n bundles cannot all be on the counters at once. */
static bool make_resident(struct packer *packer, const struct bundle *bundles, size_t n)
{
	free(packer->packing.groups);
	packer->packing.groups = NULL;
	packer->packing.n_groups = 0;
	packer->resident = (struct bundle){ 0 };
	packer->n_resident = n;
	packer->starved_size = SIZE_MAX;
	for (size_t i = 0; i < n; i++) {
		if (!merge(&packer->resident, &bundles[i]))
			return false;
		add_to_groups(packer, &bundles[i], true);
	}
	return !n || try_alone(packer, &packer->resident) == 0;
}

/* Packs all but the first n_resident bundles into turns. Fails if the residents are in the way. */
static bool make_turns(struct packer *packer, const struct bundle *bundles, size_t n,
		       size_t n_resident)
{
	size_t most_groups = n_resident > 1 ? packer->packing.n_groups + MAX_TURNS : SIZE_MAX;
	struct bundle *sorted = xcalloc(n, sizeof(*sorted));
	bool fit = true;

	for (size_t i = n_resident; i < n; i++) {
		size_t at = i;

		for (; at > n_resident && is_packed_before(&bundles[i], &sorted[at - 1]); at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = bundles[i];
	}
	for (size_t i = n_resident; i < n && fit; i++)
		fit = add_to_turns(packer, &sorted[i]) &&
		      (sorted[i].extra || packer->packing.n_groups <= most_groups);
	free(sorted);
	return fit;
}

static bool make_all_resident(struct packer *packer, const struct bundle *bundles, size_t n,
			      bool leave_one)
{
	if (!make_resident(packer, bundles, n))
		return false;
	for (size_t i = n; leave_one && i-- > 1;) {
		struct bundle one_more = part_of(&bundles[i], 0, 1);

		if (!bundles[i].extra && !bundles[i].n_whole)
			return fits_as_turn(packer, &one_more);
	}
	return true;
}

/* Whether the bundle gets counters when nothing else is enabled, if only event by event. */
static bool can_run(struct packer *packer, const struct bundle *bundle)
{
	int status = try_alone(packer, bundle);
	bool in_parts =
		can_split(bundle) && (status == PROBE_STARVED || group_probe_is_refusal(status));

	for (size_t i = 0; i < bundle->n && in_parts; i++) {
		struct bundle single = part_of(bundle, i, 1);

		in_parts = try_alone(packer, &single) == 0;
	}
	return status == 0 || in_parts;
}

/* It gets a group of its own, which holds no other back, and which counts as soon as it can. */
static void add_unable(struct packer *packer, const struct bundle *bundle)
{
	struct packing *packing = &packer->packing;
	int status = try_alone(packer, bundle);

	if (can_split(bundle) && group_probe_is_refusal(status)) {
		for (size_t i = 0; i < bundle->n; i++) {
			struct bundle single = part_of(bundle, i, 1);

			add_unable(packer, &single);
		}
		return;
	}

	struct bundle *group = ARRAY_PUSH(packing->groups, packing->n_groups);

	*group = *bundle;
	group->role = TURN_SHORT;
	group->status = status;
}

/* Copies the bundles, and joins those that the user has put in one group. Returns their number. */
static size_t join_users_groups(const struct bundle *bundles, size_t n, struct bundle *joined)
{
	size_t n_joined = 0;

	ARRAY_FOR_EACH(bundle, bundles, n) {
		const struct event *event = &bundle->members[0]->event;
		struct bundle *into = joined;

		while (into < joined + n_joined &&
		       !(event->group && into->members[0]->event.group == event->group &&
			 have_same_targets(into->where, bundle->where) && merge(into, bundle)))
			into++;
		if (into == joined + n_joined)
			joined[n_joined++] = *bundle;
		else if (!event->weak_group)
			into->n_whole = into->n;
	}
	return n_joined;
}

struct packing packing_make(struct scan *scan, const struct bundle *bundles, size_t n,
			    bool leave_one)
{
	struct packer packer = { .scan = scan };
	struct bundle *all = xcalloc(n, sizeof(*all)), *able = xcalloc(n, sizeof(*able));
	bool *runs = xcalloc(n, sizeof(*runs));
	size_t n_all = join_users_groups(bundles, n, all), n_able = 0, n_resident = 0;

	/* Once for each, since a probe that failed for a passing reason may succeed the next time.
	 */
	for (size_t i = 0; i < n_all; i++)
		runs[i] = can_run(&packer, &all[i]);
	for (int additive = 1; additive >= 0; additive--) {
		n_resident = n_able;
		for (size_t i = 0; i < n_all; i++)
			if (all[i].additive == additive && runs[i])
				able[n_able++] = all[i];
	}
	if (!make_all_resident(&packer, able, n_able, leave_one)) {
		n_resident = MIN(n_resident, n_able - 1);
		while (!make_resident(&packer, able, n_resident) ||
		       !make_turns(&packer, able, n_able, n_resident))
			n_resident--;
	}
	for (size_t i = 0; i < n_all; i++)
		if (!runs[i])
			add_unable(&packer, &all[i]);
	free(runs);
	free(able);
	free(all);
	return packer.packing;
}
