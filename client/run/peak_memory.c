/* Measures or estimates the memory of a tree of processes, and keeps its peak. */
#include "client/run/peak_memory.h"

#include "base/parse.h"

#include <math.h>
#include <unistd.h>

#define TOLERANCE 0.03 /* of a level that counts as measured */
#define PROMISED_TOLERANCE 0.05
#define READING_NS_PER_BYTE (5.5e6 / (1 << 30))
#define READING_NS_PER_PROCESS 1e5
#define SAMPLE_NS 4e5

/* In bytes. */
struct memory_level {
	double likely, least, most;
	double resident; /* the plain sum */
};

void peak_memory_init(struct peak_memory *peak, bool is_rank)
{
	*peak = (struct peak_memory){ .is_rank = is_rank };
}

static double sum_of(struct resident resident)
{
	return resident.anonymous + resident.mapped;
}

/* What another process may map too. */
static double shareable(const struct descendant *descendant)
{
	return descendant->resident.mapped +
	       (descendant->charge.shares_anonymous ? descendant->resident.anonymous : 0);
}

double peak_memory_charge(const struct descendant *descendant)
{
	return fmax(descendant->charge.anonymous, descendant->charge.exclusive) +
	       descendant->resident.mapped * descendant->charge.mapped_share;
}

void peak_memory_note_exit(struct peak_memory *peak, const struct descendant *descendant)
{
	peak->drift += shareable(descendant);
}

/* A forked child starts out with its parent's pages. Returns how many bytes it has beyond those. */
static double charge_new_process(struct process_tree *tree, struct descendant *child)
{
	struct descendant *parent = (struct descendant *)process_tree_find(tree, child->parent);
	double inherited = 0;

	/* An orphan's parent is not known, so any process may be. */
	for (size_t i = 0; i < tree->n && child->forked; i++) {
		struct descendant *other = &tree->list[i];

		if (parent ? other == parent : other < child) {
			other->charge.shares_anonymous = true;
			other->charge.exclusive = 0;
			inherited = fmax(inherited, other->resident.anonymous);
		}
	}
	child->charge.shares_anonymous = child->forked;
	return fmax(child->resident.anonymous - inherited, 0);
}

static void update_charge(struct peak_memory *peak, struct process_tree *tree,
			  struct descendant *descendant, bool any_forked)
{
	struct memory_charge *charge = &descendant->charge;
	double growth = descendant->resident.anonymous - charge->resident.anonymous;
	double faulted = (descendant->own_faults - charge->faults) * (double)sysconf(_SC_PAGESIZE);

	if (sum_of(descendant->resident) == 0 && !charge->known)
		return;
	double own_growth = charge->known ? growth : charge_new_process(tree, descendant);

	charge->anonymous += own_growth;
	charge->exclusive =
		fmin(fmax(charge->exclusive + own_growth, 0), descendant->resident.anonymous);
	/* An exec ends the sharing, which the process's next forked child starts again. */
	charge->shares_anonymous &= any_forked && (descendant->forked || !charge->forked);
	if (!charge->shares_anonymous) {
		charge->anonymous = charge->exclusive = descendant->resident.anonymous;
		charge->maybe_copied = 0;
	} else {
		peak->drift += fmax(fabs(growth), faulted);
		charge->maybe_copied += fmax(faulted - fmax(own_growth, 0), 0);
	}
	peak->drift += fabs(descendant->resident.mapped - charge->resident.mapped);
	charge->anonymous = fmin(fmax(charge->anonymous, 0), descendant->resident.anonymous);
	charge->resident = descendant->resident;
	charge->faults = descendant->own_faults;
	charge->forked = descendant->forked;
	charge->known = true;
}

static bool is_measured(struct memory_level level)
{
	return level.most - level.least <= TOLERANCE * level.likely;
}

/* The level if the processes that share anonymous pages all share the same ones. */
static double sum_with_copies(const struct process_tree *tree)
{
	double sum = 0, inherited = 0;

	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		sum += one->charge.exclusive + one->resident.mapped * one->charge.mapped_share;
		inherited = fmax(inherited, one->resident.anonymous - one->charge.exclusive);
	}
	return sum + inherited;
}

static struct memory_level find_level(const struct peak_memory *peak,
				      const struct process_tree *tree)
{
	struct memory_level level = { .likely = peak->shared_huge };
	double unshared = 0, largest = 0;

	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		level.resident += sum_of(one->resident);
		level.likely += peak_memory_charge(one);
		unshared += sum_of(one->resident) - shareable(one);
		largest =
			fmax(largest, shareable(one) - (peak->is_rank ? one->resident.mapped : 0));
	}
	level.likely = fmin(fmax(level.likely, unshared + largest), level.resident);
	level.least = fmax(level.likely - peak->drift, unshared + largest);
	level.most = fmin(level.likely + peak->drift, level.resident);
	if (!is_measured(level))
		level.likely = fmin(fmax(level.likely, sum_with_copies(tree)), level.most);
	return level;
}

/* Reads each PSS. The pages of an unreadable process, such as a set-user-ID one, count as drift. */
static void read_shares(struct peak_memory *peak, struct process_tree *tree)
{
	double unread = 0;

	peak->shared_huge = 0;
	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		struct resident share;
		double huge;

		if (!one->charge.known || sum_of(one->resident) == 0)
			continue;
		if (!process_tree_read_share(tree, one, &share, &huge)) {
			unread += shareable(one);
			continue;
		}
		one->charge.anonymous = share.anonymous;
		one->charge.exclusive = fmin(one->charge.exclusive, share.anonymous);
		one->charge.mapped_share =
			one->resident.mapped > 0 ? fmin(share.mapped / one->resident.mapped, 1) : 0;
		peak->shared_huge = fmax(peak->shared_huge, huge);
		if (peak->is_rank)
			peak->with_others =
				fmax(peak->with_others, one->resident.mapped - share.mapped - huge);
	}
	peak->drift = unread;
}

/*
 * Samples the processes that may have copied the most, for as long as the budget lasts. One sample
 * costs less than a pause between walks earns, so it is taken even after a reading has overspent.
 */
static void sample_copies(struct process_tree *tree, double least_bytes, int64_t budget_ns)
{
	double affordable = fmin(fmax((double)budget_ns / SAMPLE_NS, 1), (double)tree->n);

	for (int left = (int)affordable; left > 0; left--) {
		struct descendant *most = tree->list;

		ARRAY_FOR_EACH(one, tree->list, tree->n)
			if (one->charge.maybe_copied > most->charge.maybe_copied)
				most = one;
		if (most->charge.maybe_copied <= least_bytes)
			return;
		double fraction = process_tree_sample_exclusive(tree, most);

		if (!isnan(fraction))
			most->charge.exclusive =
				fmin(fraction * most->resident.anonymous,
				     most->charge.exclusive + most->charge.maybe_copied);
		most->charge.maybe_copied = 0;
	}
}

static void update_charges(struct peak_memory *peak, struct process_tree *tree)
{
	bool any_forked = false;

	for (size_t i = 0; i < tree->n; i++)
		any_forked |= tree->list[i].forked && sum_of(tree->list[i].resident) > 0;
	for (size_t i = 0; i < tree->n; i++)
		update_charge(peak, tree, &tree->list[i], any_forked);
}

static bool may_be_peak(const struct peak_memory *peak, struct memory_level level)
{
	return !is_measured(level) && level.most > peak->measured * (1 + TOLERANCE);
}

static double reading_cost_ns(const struct process_tree *tree, struct memory_level level)
{
	return level.resident * READING_NS_PER_BYTE + (double)tree->n * READING_NS_PER_PROCESS;
}

/* While the tree still grows, the budget is saved for the level at which it will stay. */
static bool is_worth_reading(const struct peak_memory *peak, const struct process_tree *tree,
			     struct memory_level level, int64_t budget_ns)
{
	bool steady = fabs(level.resident - peak->last_resident) <= TOLERANCE * level.resident;

	return reading_cost_ns(tree, level) * (steady ? 1 : 20) <= (double)budget_ns;
}

void peak_memory_update(struct peak_memory *peak, struct process_tree *tree, int64_t budget_ns,
			int64_t spare_ns)
{
	update_charges(peak, tree);
	struct memory_level level = find_level(peak, tree);

	if (!is_measured(level) &&
	    is_worth_reading(peak, tree, level, may_be_peak(peak, level) ? budget_ns : spare_ns)) {
		read_shares(peak, tree);
		/* A process that has changed meanwhile has shifted the shares of the others. */
		process_tree_walk(tree);
		update_charges(peak, tree);
		level = find_level(peak, tree);
	} else if (may_be_peak(peak, level) && reading_cost_ns(tree, level) > (double)budget_ns) {
		sample_copies(tree, TOLERANCE * level.likely / (double)tree->n, budget_ns);
		level = find_level(peak, tree);
	}
	peak->measured = fmax(peak->measured, is_measured(level) ? level.likely : level.least);
	if (is_measured(level) && level.resident >= peak->estimated_resident * (1 - TOLERANCE))
		peak->estimated = peak->estimated_bound = peak->estimated_resident = 0;
	if (may_be_peak(peak, level) && peak->in_doubt) {
		peak->estimated = fmax(peak->estimated, level.likely);
		peak->estimated_bound = fmax(peak->estimated_bound, level.most);
		peak->estimated_resident = fmax(peak->estimated_resident, level.resident);
	}
	peak->in_doubt = may_be_peak(peak, level);
	peak->last_resident = level.resident;
	peak->level = level.likely;
	peak->level_estimated = fmax(level.most - level.likely, level.likely - level.least) >
				PROMISED_TOLERANCE * level.likely;
}

double peak_memory_result(const struct peak_memory *peak, double max_resident, bool *estimated)
{
	double certain = fmax(peak->measured, max_resident - peak->with_others);

	*estimated = peak->estimated_bound > certain * (1 + PROMISED_TOLERANCE);
	return fmax(certain, peak->estimated);
}
