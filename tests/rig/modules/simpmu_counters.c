// SPDX-License-Identifier: GPL-2.0
/* Decides whether a set of events can have a counter each at the same time. */
#include "simpmu.h"

/* The counters that this PMU has and that the event may use. */
static struct wish wish_of(const struct perf_event *event, u64 config)
{
	const struct model *model = to_sim(event->pmu)->model;
	unsigned int n = smt_is_on() ? model->counters : model->counters_without_smt ?: model->counters;
	struct wish wish = { .counters = GENERAL_COUNTERS };

	for (const struct constraint *c = model->constraints; c && c->counters; c++) {
		if ((config & c->mask) >= c->first && (config & c->mask) <= c->last) {
			wish = (struct wish){ c->counters, c->takes_two };
			break;
		}
	}
	wish.counters &= ~GENERAL_COUNTERS | GENMASK_ULL(n - 1, 0);
	return wish;
}

/* Slots, or one of its shares, on a core that has those. */
bool is_topdown_event(const struct perf_event *event)
{
	return wish_of(event, event->hw.config & (EVENT_CODE | UMASK)).counters >= FIXED(3);
}

/* Keeps the wishes in order, the choosiest first, which is the order in which x86 grants them. */
void placement_add(struct placement *placement, const struct perf_event *event)
{
	struct wish wish = wish_of(event, event->hw.config), *wishes = placement->wishes;
	unsigned int i = placement->n;

	if (i == MAX_EVENTS) /* too many for any PMU already */
		return;
	for (; i && hweight64(wishes[i - 1].counters) > hweight64(wish.counters); i--)
		wishes[i] = wishes[i - 1];
	wishes[i] = wish;
	placement->n++;
}

bool placement_fits(const struct placement *placement)
{
	u64 taken = 0;

	for (unsigned int i = 0; i < placement->n; i++) {
		u64 free = placement->wishes[i].counters & ~taken, counter;

		if (!free)
			return false;
		counter = BIT_ULL(__ffs64(free & ~GENERAL_COUNTERS ?: free));
		taken |= placement->wishes[i].takes_two ? counter * 3 : counter;
	}
	return true;
}
