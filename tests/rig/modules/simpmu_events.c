// SPDX-License-Identifier: GPL-2.0
/* What the perf core calls: open an event by the real drivers' rules, and count. */
#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/version.h>

#include "simpmu.h"

#define FILTER_BITS (0xff840000 | ANY_THREAD) /* cmask, invert, edge and any-thread */

static bool trace;
module_param(trace, bool, 0644);
MODULE_PARM_DESC(trace, "log every attempt to open an event");

/* hw.config holds the event's code, whichever way it was asked for. These hold its state. */
#define current_rate(event) ((event)->hw.last_tag)
#define counted_until(event) (&(event)->hw.prev_count)

static int choose_core_event(struct sim *sim, struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event->cpu >= 0 && sim->model->cpus && !(sim->model->cpus & BIT(event->cpu)))
		return -ENOENT;
	if (attr->type == PERF_TYPE_HARDWARE) {
		if (attr->config >= PERF_COUNT_HW_MAX)
			return -EINVAL;
		event->hw.config = sim->model->generic[attr->config];
		return event->hw.config ? 0 : -ENOENT;
	}
	if (attr->type != sim->pmu.type)
		return -ENOENT;

	if (is_topdown_event(event) &&
	    (attr->config1 || attr->config2 || attr->config & FILTER_BITS))
		return -EINVAL;
	if (is_topdown_event(event) && event->hw.config != SLOTS) {
		if (event->group_leader->pmu != event->pmu ||
		    event->group_leader->hw.config != SLOTS)
			return -EINVAL;
		event->event_caps |= PERF_EV_CAP_SIBLING;
	}
	return 0;
}

static int choose_other_event(struct sim *sim, struct perf_event *event)
{
	if (event->attr.type != sim->pmu.type)
		return -ENOENT;
	if (is_sampling_event(event))
		return -EINVAL;
	if (!sim->model->counters && !has_alias(sim, event->attr.config))
		return -EINVAL;
	if (sim->model->sharing == PER_CPU)
		return 0;

	/* Any CPU will do, and is silently redirected: opening on all of them multiplies the total.
	 */
	if (event->cpu < 0 || owner_of(sim, event->cpu) >= nr_cpu_ids)
		return -EINVAL;
	event->cpu = owner_of(sim, event->cpu);
	return 0;
}

/* As on hardware, this ignores all other users: a group that opens may still never run. */
static bool group_fits(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *member;
	struct placement placement = { 0 };

	placement_add(&placement, event);
	if (leader == event)
		return placement_fits(&placement);

	if (leader->pmu == event->pmu)
		placement_add(&placement, leader);
	else if (!is_software_event(leader))
		return false; /* two hardware PMUs, such as both kinds of core */
	for_each_sibling_event(member, leader) {
		if (member->pmu == event->pmu)
			placement_add(&placement, member);
	}
	return placement_fits(&placement);
}

static int event_init(struct perf_event *event)
{
	struct sim *sim = to_sim(event->pmu);
	int status;

	event->hw.config = event->attr.config & sim->model->config_mask;
	status = is_core(sim) ? choose_core_event(sim, event) : choose_other_event(sim, event);
	if (!status && sim->model->counters && !group_fits(event))
		status = -EINVAL;
	if (trace && status != -ENOENT)
		pr_info("simpmu: %s type=%u config=%#llx cpu=%d status=%d\n", sim->name,
			event->attr.type, event->attr.config, event->cpu, status);
	return status;
}

/*
 * Count by the very clock readings that make up time_running. A reading of our own would differ
 * from those by however long the host kept this emulated CPU waiting.
 */
static u64 perf_time(const struct perf_event *event)
{
	return event->ctx->timestamp;
}

static void count_until(struct perf_event *event, u64 now)
{
	u64 then = local64_read(counted_until(event)), rate = current_rate(event);

	if (event->hw.state & PERF_HES_STOPPED || now <= then)
		return;
	/* A difference of totals, so that rounding does not add up. */
	local64_add(mul_u64_u64_div_u64(now, rate, NSEC_PER_SEC) -
			    mul_u64_u64_div_u64(then, rate, NSEC_PER_SEC),
		    &event->count);
	local64_set(counted_until(event), now);
}

static void event_read(struct perf_event *event)
{
	count_until(event, perf_time(event));
}

static void event_start(struct perf_event *event, int flags)
{
	current_rate(event) = rate_of(event, smp_processor_id());
	local64_set(counted_until(event), perf_time(event));
	event->hw.state = 0;
}

static void event_stop(struct perf_event *event, int flags)
{
	event_read(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int event_add(struct perf_event *event, int flags)
{
	struct sim *sim = to_sim(event->pmu);
	struct list_head *counting = this_cpu_ptr(sim->counting);
	struct placement placement;
	struct perf_event *other;

	if (sim->model->counters) {
		placement.n = 0;
		list_for_each_entry(other, counting, active_entry)
			placement_add(&placement, other);
		placement_add(&placement, event);
		if (!placement_fits(&placement))
			return -EAGAIN; /* the perf core then multiplexes */
	}
	list_add_tail(&event->active_entry, counting);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		event_start(event, 0);
	return 0;
}

static void event_del(struct perf_event *event, int flags)
{
	event_stop(event, PERF_EF_UPDATE);
	list_del(&event->active_entry);
}

/* Keeps a task's events off the other kind of core. */
static bool is_on(struct pmu *pmu, unsigned int cpu)
{
	unsigned long cpus = to_sim(pmu)->model->cpus;

	return !cpus || cpus & BIT(cpu);
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
static int filter_match(struct perf_event *event)
{
	return is_on(event->pmu, smp_processor_id());
}
#else
static bool filter(struct pmu *pmu, int cpu)
{
	return !is_on(pmu, cpu);
}
#endif

void events_connect(struct pmu *pmu)
{
	pmu->event_init = event_init;
	pmu->add = event_add;
	pmu->del = event_del;
	pmu->start = event_start;
	pmu->stop = event_stop;
	pmu->read = event_read;
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
	pmu->filter_match = filter_match;
#else
	pmu->filter = filter;
#endif
}

static bool is_counting(int cpu, void *data)
{
	struct sim *sim = data;

	return !list_empty(per_cpu_ptr(sim->counting, cpu));
}

static void apply_rates_here(void *data)
{
	struct sim *sim = data;
	struct perf_event *event;
	u64 now = local_clock();

	list_for_each_entry(event, this_cpu_ptr(sim->counting), active_entry) {
		count_until(event, now);
		current_rate(event) = rate_of(event, smp_processor_id());
	}
}

/* What was counted so far stays; the new rates hold from now on. */
void events_apply_rates(struct sim *sim)
{
	on_each_cpu_cond(is_counting, apply_rates_here, sim, true);
}
