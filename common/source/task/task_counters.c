/* The counters of one process tree or cgroup: their turns, and their totals. */
#include "source/task/task_counters.h"

#include "source/meter.h"
#include "source/perf/group.h"

#include <linux/perf_event.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define BRIEF_VISIT 0.01 /* of a cgroup's time; less is left uncounted if it had no turn */

/* A run is asleep once it has used less than this share of a CPU for so long. */
#define ASLEEP_SHARE 0.01
#define ASLEEP_NS (3 * SECOND_NS)

/* A group's raw totals, over all its CPUs. */
struct group_sample {
	uint64_t enabled_ns, running_ns, values[PERF_GROUP_MAX];
	uint64_t subject_ns;			 /* for which the subject had run by then */
	uint64_t all_enabled_ns, all_running_ns; /* see add_core_types() */
	int64_t mono_ns;
};

/* Some of a group's members, which are one shape of the layout, and how far they are totalled. */
struct group_part {
	uint32_t members; /* a bit for each */
	bool partial;	  /* another core type lacks them */
	struct group_sample accounted;
	uint64_t measured_ns; /* of the subject's time */
};

struct open_group {
	struct task_group plan; /* without its members */
	int *fds;		/* plan.n for each CPU, the leader first */
	size_t n_fds;
	struct idset cpus; /* of a cgroup */
	bool enabled, failed;
	bool stuck;  /* some of its CPUs refused the last switch */
	bool unsure; /* its next reading can only be a baseline */
	bool unread; /* the last attempt failed, so that latest is older */
	struct group_sample latest;

	/*
	 * A cgroup's group on one of several core types. Its enabled time is the cgroup's time on
	 * that type's CPUs, where for a process it is the time of its turns on any CPU.
	 */
	bool has_own_clock;
	struct group_part parts[2];
	size_t n_parts;
};

struct task_counters {
	struct host *host;
	struct perf_subject subject;
	struct idset allowed;
	int *cpus; /* on which it is opened; of a process, just -1 */
	uint64_t *
		cpu_ns; /* for each of those, how long the subject had run there at the last read */
	size_t n_cpus;
	bool user_only, paused, dissolved;
	struct open_group *groups; /* the first is of software events, and always runs */
	size_t n_groups;
	struct frame *totals;

	/* Its lock covers the state of the groups, which it switches from another thread. */
	struct turns *turns;
	struct turn_queue *queues; /* one for each core type */
	size_t n_queues;

	/* Of a run: when its habits were last looked at, its CPU time then, and when it last
	 * worked. */
	int64_t looked_ns, awake_ns;
	uint64_t looked_subject_ns;
};

static bool is_process(const struct task_counters *task)
{
	return !*task->subject.cgroup;
}

struct task_counters *task_counters_new(struct host *host, struct turns *turns,
					const struct perf_subject *subject,
					const struct idset *cpus, bool user_only)
{
	struct task_counters *task = xzalloc(sizeof(*task));

	*task = (struct task_counters){ .host = host,
					.turns = turns,
					.subject = *subject,
					.allowed = idset_copy(cpus),
					.user_only = user_only };
	if (is_process(task))
		*ARRAY_PUSH(task->cpus, task->n_cpus) = -1;
	else
		IDSET_FOR_EACH(cpu, cpus)
			*ARRAY_PUSH(task->cpus, task->n_cpus) = cpu;
	task->cpu_ns = xcalloc(task->n_cpus, sizeof(*task->cpu_ns));
	return task;
}

static void close_group(struct task_counters *task, struct open_group *group)
{
	while (group->n_fds)
		host_close(task->host, group->fds[--group->n_fds]);
	free(group->fds);
	idset_free(&group->cpus);
}

void task_counters_close(struct task_counters *task)
{
	if (!task)
		return;
	ARRAY_FOR_EACH(queue, task->queues, task->n_queues) {
		turns_remove(task->turns, queue);
		free(queue->entries);
	}
	for (size_t i = 0; i < task->n_groups; i++)
		close_group(task, &task->groups[i]);
	frame_unref(task->totals);
	free(task->groups);
	free(task->queues);
	idset_free(&task->allowed);
	free(task->cpu_ns);
	free(task->cpus);
	free(task);
}

static int open_member(struct task_counters *task, const struct event *event, int cpu, int leader)
{
	struct perf_event_attr attr = perf_group_attr(event, leader < 0);

	attr.exclude_kernel = event->exclude_kernel || task->user_only;
	attr.inherit = is_process(task);
	attr.pinned = is_process(task) && leader < 0 && task->n_groups;
	return perf_subject_open(task->host, &attr, &task->subject, cpu, leader);
}

uint32_t task_group_members(const struct task_group *group, bool partial)
{
	return partial ? group->partial
		       : ~group->partial & (uint32_t)((UINT64_C(1) << group->n) - 1);
}

int task_counters_add(struct task_counters *task, const struct task_group *plan, size_t *refused)
{
	const struct pmu *pmu = plan->members[0]->event.pmu;
	struct open_group group = { .plan = *plan };

	for (size_t c = 0; c < task->n_cpus; c++) {
		int cpu = task->cpus[c], leader = -1;

		if (plan->hybrid && cpu >= 0 && pmu && !idset_has(&pmu->cpus, cpu))
			continue;
		if (cpu >= 0)
			idset_add(&group.cpus, cpu);
		for (*refused = 0; *refused < plan->n; ++*refused) {
			int fd = open_member(task, &plan->members[*refused]->event, cpu, leader);

			if (fd < 0) {
				close_group(task, &group);
				return fd;
			}
			*ARRAY_PUSH(group.fds, group.n_fds) = fd;
			leader = leader < 0 ? fd : leader;
		}
	}
	group.plan.members = NULL;
	group.has_own_clock = plan->hybrid && !is_process(task);
	for (int partial = 0; partial <= 1; partial++) {
		uint32_t members = task_group_members(plan, partial);

		if (members)
			group.parts[group.n_parts++] =
				(struct group_part){ .members = members, .partial = partial };
	}
	*ARRAY_PUSH(task->groups, task->n_groups) = group;
	return 0;
}

static void switch_group(struct task_counters *task, struct open_group *group, bool on)
{
	/* A pinned group that found no room stays off until it is enabled again. */
	if (group->enabled == on && !(on && group->failed) && !group->stuck)
		return;
	group->stuck = false;
	for (size_t i = 0; i < group->n_fds; i += group->plan.n)
		group->stuck |=
			host_ioctl(task->host, group->fds[i],
				   on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, NULL) < 0;
	group->unsure |= group->stuck;
	group->enabled = on;
	group->failed = false;
}

static void set_enabled(void *task, void *group, bool enabled)
{
	switch_group(task, group, enabled);
}

/* The groups of one PMU are next to each other. */
static void make_queues(struct task_counters *task)
{
	struct turn_queue *queue = NULL;

	for (size_t i = 1; i < task->n_groups; i++) {
		const struct task_group *plan = &task->groups[i].plan;

		if (!queue || queue->pmu_type != plan->pmu_type)
			*(queue = ARRAY_PUSH(task->queues, task->n_queues)) = (struct turn_queue){
				.owner = is_process(task) ? TURN_OWNER_RUN : TURN_OWNER_CGROUP,
				.pmu_type = plan->pmu_type,
				.set_enabled = set_enabled,
				.context = task,
				.cpus = &task->allowed,
				.pid = task->subject.process.pid,
			};
		*ARRAY_PUSH(queue->entries, queue->n_entries) =
			(struct turn_entry){ .group = &task->groups[i], .role = plan->role };
	}
}

static void follow_pause(struct task_counters *task)
{
	ARRAY_FOR_EACH(queue, task->queues, task->n_queues) {
		if (task->paused)
			turns_remove(task->turns, queue);
		else
			turns_add(task->turns, queue);
	}
}

void task_counters_set_interval(struct task_counters *task, int64_t interval_ns)
{
	turns_lock(task->turns);
	ARRAY_FOR_EACH(queue, task->queues, task->n_queues)
		queue->interval_ns = interval_ns;
	turns_unlock(task->turns);
}

void task_counters_start(struct task_counters *task, struct layout *layout)
{
	task->totals = frame_new(layout);
	task->looked_ns = task->awake_ns = host_now(task->host, CLOCK_MONOTONIC);
	make_queues(task);
	for (size_t i = 0; i < task->n_groups; i++)
		for (size_t j = 0; j < task->groups[i].n_parts; j++)
			task->groups[i].parts[j].accounted.mono_ns =
				host_now(task->host, CLOCK_MONOTONIC);
	if (task->n_groups)
		switch_group(task, task->groups, true);
	follow_pause(task);
}

static bool read_group(struct task_counters *task, struct open_group *group,
		       struct group_sample *sum)
{
	uint64_t data[3 + PERF_GROUP_MAX];
	size_t size = (3 + group->plan.n) * sizeof(*data);

	for (size_t i = 0, cpu = 0; i < group->n_fds; i += group->plan.n, cpu++) {
		ssize_t got = host_read(task->host, group->fds[i], data, size);

		group->failed |= got == 0;
		task->dissolved |= got > 0 && got != (ssize_t)size;
		if (got != (ssize_t)size)
			return false;
		if (group == task->groups)
			task->cpu_ns[cpu] = data[1];
		sum->enabled_ns += data[1];
		sum->running_ns += data[2];
		for (size_t j = 0; j < group->plan.n; j++)
			sum->values[j] += data[3 + j];
	}
	/* The kernel's clock for the group stands still between its turns. */
	if (group->has_own_clock) {
		sum->enabled_ns = 0;
		for (size_t c = 0; c < task->n_cpus; c++)
			sum->enabled_ns +=
				idset_has(&group->cpus, task->cpus[c]) ? task->cpu_ns[c] : 0;
	}
	return true;
}

static uint64_t growth(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}

static enum reason mark_missed(struct group_part *part, const struct group_sample *now,
			       uint64_t *words, enum reason reason)
{
	words[ROW_MISSED_NS] += (uint64_t)(now->mono_ns - part->accounted.mono_ns);
	part->accounted = *now;
	return reason;
}

/* Fills the subject's time since the group's last turn with the mean of what it has counted. */
static enum reason extrapolate(struct group_part *part, const struct group_sample *now,
			       uint64_t *words, uint64_t uncounted_ns)
{
	uint64_t wall_ns = (uint64_t)(now->mono_ns - part->accounted.mono_ns);
	uint64_t *counts = &words[ROW_COUNTERS];

	if (!part->measured_ns)
		return mark_missed(part, now, words, REASON_NOT_SCHEDULED);
	for (int i = 0; i < __builtin_popcount(part->members); i++)
		counts[i] += (uint64_t)round((double)counts[i] * (double)uncounted_ns /
					     (double)part->measured_ns);
	words[ROW_MEASURED_NS] += wall_ns;
	words[ROW_ESTIMATED_NS] += wall_ns;
	part->accounted = *now;
	return REASON_NONE;
}

static double share_of(uint64_t part, uint64_t whole)
{
	return part < whole ? (double)part / (double)whole : 1;
}

/* Counts are scaled by the time for which the subject ran, and not by the wall time. */
static enum reason add_counts(const struct open_group *group, struct group_part *part,
			      const struct group_sample *now, uint64_t *words, bool last)
{
	const struct group_sample *before = &part->accounted;
	uint64_t wall_ns = (uint64_t)(now->mono_ns - before->mono_ns);
	uint64_t subject_ns = growth(now->subject_ns, before->subject_ns);
	uint64_t enabled_ns = growth(now->enabled_ns, before->enabled_ns);
	uint64_t running_ns = growth(now->running_ns, before->running_ns);
	/* Time on another core type is not lost: that type's own group counts it. */
	uint64_t due_ns = group->has_own_clock ? enabled_ns : subject_ns;
	uint64_t seen_ns = group->plan.hybrid && !group->has_own_clock ? enabled_ns : running_ns;
	/* A cgroup's brief visit to a core type may bring no turn, and the next may never come. */
	bool only_elsewhere = !running_ns &&
			      (group->has_own_clock ? share_of(enabled_ns, subject_ns) < BRIEF_VISIT
						    : enabled_ns > 0);
	/* A core type that a cgroup has never used adds zero to what the other types count. */
	bool needs_a_turn = !part->measured_ns && (!group->has_own_clock || part->partial);

	if (only_elsewhere && part->partial)
		return mark_missed(part, now, words, REASON_UNSUPPORTED);
	if (only_elsewhere && group->has_own_clock)
		due_ns = 0;
	if (!seen_ns && (due_ns || (needs_a_turn && !last)))
		return last ? extrapolate(part, now, words, due_ns) : REASON_NOT_SCHEDULED;

	double seen = share_of(seen_ns, due_ns);
	double covered = seen;
	uint64_t *count = &words[ROW_COUNTERS];

	if (part->partial)
		covered = share_of(running_ns, subject_ns);
	else if (group->has_own_clock)
		covered = share_of(growth(now->all_running_ns, before->all_running_ns),
				   growth(now->all_enabled_ns, before->all_enabled_ns));
	for (size_t i = 0; i < group->plan.n; i++)
		if (part->members >> i & 1)
			*count++ += (uint64_t)round(
				(double)growth(now->values[i], before->values[i]) / seen);
	words[ROW_MEASURED_NS] += wall_ns;
	words[ROW_ESTIMATED_NS] += (uint64_t)((double)wall_ns * (1 - covered));
	part->measured_ns += due_ns;
	part->accounted = *now;
	return REASON_NONE;
}

static void read_groups(struct task_counters *task)
{
	for (size_t i = 0; i < task->n_groups; i++) {
		struct open_group *group = &task->groups[i];
		struct group_sample fresh = { 0 };

		group->unread = !read_group(task, group, &fresh);
		if (!group->unread)
			group->latest = fresh;
	}
}

/*
 * Adds up the times of a group and of its counterparts on the other core types. A value's coverage
 * is the mean of its rows', so the row of each type must have the coverage of all types together.
 */
static void add_core_types(const struct task_counters *task, const struct open_group *group,
			   struct group_sample *now)
{
	now->all_enabled_ns = now->all_running_ns = 0;
	for (size_t i = 0; i < task->n_groups; i++) {
		const struct open_group *other = &task->groups[i];

		if (other->has_own_clock && other->plan.index == group->plan.index) {
			now->all_enabled_ns += other->latest.enabled_ns;
			now->all_running_ns += other->latest.running_ns;
		}
	}
}

static void update_totals(struct task_counters *task, bool last)
{
	struct frame *totals = task->totals;
	uint64_t subject_ns = 0;
	bool subject_unsure = false;

	totals->mono_ns = host_now(task->host, CLOCK_MONOTONIC);
	totals->wall_ns = host_now(task->host, CLOCK_REALTIME);
	memset(totals->reasons, REASON_LOST, totals->layout->n_rows);
	read_groups(task);
	for (size_t i = 0, row = 0; i < task->n_groups; i++) {
		struct open_group *group = &task->groups[i];
		struct group_sample fresh = group->latest;
		bool unread = group->unread;
		enum reason gap = i && task->paused ? REASON_PAUSED : REASON_NONE;

		/* The next read makes up for it, if there is one. */
		if (unread && i == 0 && !last && !task->dissolved)
			return;
		/* The first group's time scales all the others. */
		if (i == 0) {
			subject_ns = (unread ? &group->parts->accounted : &fresh)->enabled_ns;
			subject_unsure = unread || group->unsure;
		}
		if (group->unsure || subject_unsure) {
			switch_group(task, group, group->enabled);
			group->unsure = group->stuck || unread;
			gap = REASON_LOST;
		}
		for (size_t j = 0; j < group->n_parts; j++, row++) {
			struct group_part *part = &group->parts[j];
			uint64_t *words = &totals->words[totals->layout->shapes[row]->first_word];
			struct group_sample now = unread ? part->accounted : fresh;

			now.mono_ns = totals->mono_ns;
			now.subject_ns = subject_ns;
			if (group->has_own_clock)
				add_core_types(task, group, &now);
			/* By its own clock, a group that was not read would seem unused. */
			if (unread && group->has_own_clock && !gap) {
				if (last)
					mark_missed(part, &now, words, REASON_LOST);
				continue;
			}
			/* An idle subject makes no software events, and that is known at once. */
			totals->reasons[row] =
				(uint8_t)(gap ? mark_missed(part, &now, words, gap)
					      : add_counts(group, part, &now, words, last || !i));
		}
	}
}

/* Tells the scheduler where a run needs room: on each CPU that it was seen to use, while it works.
 */
static void follow_run(struct task_counters *task)
{
	int64_t now_ns = task->totals->mono_ns, wall_ns = now_ns - task->looked_ns;
	uint64_t subject_ns = task->groups->latest.enabled_ns;
	struct idset affinity = { 0 };

	if (wall_ns < SECOND_NS / 2)
		return;
	/* Where it is read so seldom, its waking would starve the node's groups before it was seen.
	 */
	if (wall_ns > METER_MAX_CARRY_NS ||
	    share_of(growth(subject_ns, task->looked_subject_ns), (uint64_t)wall_ns) > ASLEEP_SHARE)
		task->awake_ns = now_ns;
	ARRAY_FOR_EACH(queue, task->queues, task->n_queues)
		queue->asleep = now_ns - task->awake_ns >= ASLEEP_NS;
	process_read_affinity(task->host, task->subject.process.pid, &affinity);
	idset_add_all(&task->allowed, &affinity);
	idset_free(&affinity);
	task->looked_ns = now_ns;
	task->looked_subject_ns = subject_ns;
}

static void update(struct task_counters *task, bool last)
{
	turns_lock(task->turns);
	update_totals(task, last);
	if (task->n_queues && is_process(task) && !last)
		follow_run(task);
	turns_unlock(task->turns);
}

struct frame *task_counters_read(struct task_counters *task, bool last)
{
	update(task, last);
	return frame_copy(task->totals);
}

void task_counters_pause(struct task_counters *task, bool paused)
{
	if (paused == task->paused)
		return;
	if (task->totals)
		update(task, true);
	task->paused = paused;
	if (task->totals)
		follow_pause(task);
}

double task_counters_clock_seconds(struct task_counters *task)
{
	struct group_sample sample = { 0 };

	if (task->n_groups && !read_group(task, task->groups, &sample))
		return NAN;
	return (double)sample.values[0] / 1e9;
}

size_t task_counters_descriptors(const struct task_counters *task)
{
	size_t n = 0;

	for (size_t i = 0; i < task->n_groups; i++)
		n += task->groups[i].n_fds;
	return n;
}

bool task_counters_is_dissolved(const struct task_counters *task)
{
	return task->dissolved;
}

bool task_counters_is_user_only(const struct task_counters *task)
{
	return task->user_only;
}
