/* The counters of one process tree or cgroup: their turns, and their totals. */
#include "source/task/task_counters.h"

#include "base/parse.h"
#include "source/perf/group.h"

#include <linux/perf_event.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Long enough for each of the CPUs' own groups to run in a turn that is left to them. */
#define TURN_NS (40 * MS_NS)
#define ROUNDS 3	 /* in which the urgent turns come, for each time that the others do */
#define BRIEF_VISIT 0.01 /* of a cgroup's time; less is left uncounted if it had no turn */
#define NO_TURN SIZE_MAX

/* A group's raw totals, over all its CPUs. */
struct sample {
	uint64_t enabled_ns, running_ns, values[PERF_GROUP_MAX];
	uint64_t subject_ns;			 /* for which the subject had run by then */
	uint64_t all_enabled_ns, all_running_ns; /* see add_core_types() */
	int64_t mono_ns;
};

/* What the totals hold of some of a group's members. It is one shape of the layout. */
struct account {
	uint32_t members; /* a bit for each */
	bool partial;	  /* another core type lacks them */
	struct sample accounted;
	uint64_t measured_ns; /* of the subject's time */
};

struct group {
	struct task_group plan; /* without its members */
	int *fds;		/* plan.n for each CPU, the leader first */
	size_t n_fds;
	bool enabled, failed;
	bool stuck;  /* some of its CPUs refused the last switch */
	bool unsure; /* its next reading can only be a baseline */
	bool unread; /* the last attempt failed, so that latest is older */
	struct sample latest;

	/*
	 * A cgroup's group on one of several core types. The kernel's clock for the group is the
	 * cgroup's time on that type's CPUs, where for a process it is the time on any CPU.
	 */
	bool has_own_clock;
	struct account accounts[2];
	size_t n_accounts;
};

struct task_counters {
	struct host *host;
	struct perf_subject subject;
	int *cpus; /* of a process, just -1 */
	size_t n_cpus;
	bool user_only, share_pmu, paused, dissolved;
	struct group *groups; /* the first is of software events, and always runs */
	size_t n_groups;
	size_t *schedule; /* of turns; empty if all groups run at once */
	size_t n_slots;
	struct frame *totals;
};

struct task_counters *task_counters_new(struct host *host, const struct perf_subject *subject,
					const struct idset *cpus, bool user_only, bool share_pmu)
{
	struct task_counters *tally = xzalloc(sizeof(*tally));

	*tally = (struct task_counters){ host, *subject, .user_only = user_only,
					 .share_pmu = share_pmu };
	if (!cpus) {
		*ARRAY_PUSH(tally->cpus, tally->n_cpus) = -1;
		return tally;
	}
	IDSET_FOR_EACH(cpu, cpus)
		*ARRAY_PUSH(tally->cpus, tally->n_cpus) = cpu;
	return tally;
}

static void close_group(struct task_counters *tally, struct group *group)
{
	while (group->n_fds)
		host_close(tally->host, group->fds[--group->n_fds]);
	free(group->fds);
}

void task_counters_close(struct task_counters *tally)
{
	if (!tally)
		return;
	for (size_t i = 0; i < tally->n_groups; i++)
		close_group(tally, &tally->groups[i]);
	frame_unref(tally->totals);
	free(tally->groups);
	free(tally->schedule);
	free(tally->cpus);
	free(tally);
}

static bool is_process(const struct task_counters *tally)
{
	return !*tally->subject.cgroup;
}

static int open_member(struct task_counters *tally, const struct event *event, int cpu, int leader)
{
	struct perf_event_attr attr = perf_group_attr(event, leader < 0);

	attr.exclude_kernel = event->exclude_kernel || tally->user_only;
	attr.inherit = is_process(tally);
	attr.pinned = is_process(tally) && leader < 0 && tally->n_groups;
	return perf_subject_open(tally->host, &attr, &tally->subject, cpu, leader);
}

uint32_t task_group_members(const struct task_group *group, bool partial)
{
	return partial ? group->partial
		       : ~group->partial & (uint32_t)((UINT64_C(1) << group->n) - 1);
}

int task_counters_add(struct task_counters *tally, const struct task_group *plan, size_t *refused)
{
	const struct pmu *pmu = plan->members[0]->event.pmu;
	struct group group = { *plan };

	for (size_t c = 0; c < tally->n_cpus; c++) {
		int cpu = tally->cpus[c], leader = -1;

		if (plan->hybrid && cpu >= 0 && pmu && !idset_has(&pmu->cpus, cpu))
			continue;
		for (*refused = 0; *refused < plan->n; ++*refused) {
			int fd = open_member(tally, &plan->members[*refused]->event, cpu, leader);

			if (fd < 0) {
				close_group(tally, &group);
				return fd;
			}
			*ARRAY_PUSH(group.fds, group.n_fds) = fd;
			leader = leader < 0 ? fd : leader;
		}
	}
	group.plan.members = NULL;
	group.has_own_clock = plan->hybrid && !is_process(tally);
	for (int partial = 0; partial <= 1; partial++) {
		uint32_t members = task_group_members(plan, partial);

		if (members)
			group.accounts[group.n_accounts++] =
				(struct account){ .members = members, .partial = partial };
	}
	*ARRAY_PUSH(tally->groups, tally->n_groups) = group;
	return 0;
}

static void switch_group(struct task_counters *tally, struct group *group, bool on)
{
	/* A pinned group that found no room stays off until it is enabled again. */
	if (group->enabled == on && !(on && group->failed) && !group->stuck)
		return;
	group->stuck = false;
	for (size_t i = 0; i < group->n_fds; i += group->plan.n)
		group->stuck |=
			host_ioctl(tally->host, group->fds[i],
				   on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, NULL) < 0;
	group->unsure |= group->stuck;
	group->enabled = on;
	group->failed = false;
}

/* The clock picks the turn, so that all tallies change together, in one wake-up. */
int64_t task_counters_turn(struct task_counters *tally)
{
	int64_t slot = host_now(tally->host, CLOCK_MONOTONIC) / TURN_NS;
	size_t turn = tally->n_slots ? tally->schedule[(size_t)slot % tally->n_slots] : NO_TURN;

	/* Off first, to make room. */
	for (int on = 0; on <= 1; on++) {
		for (size_t i = 1; i < tally->n_groups; i++) {
			struct group *group = &tally->groups[i];

			if ((!tally->paused && (!tally->n_slots || group->plan.turn == turn)) == on)
				switch_group(tally, group, on);
		}
	}
	return tally->n_slots && !tally->paused ? (slot + 1) * TURN_NS : INT64_MAX;
}

/* Each round has the urgent turns and its share of the others. */
static void make_schedule(struct task_counters *tally)
{
	size_t n_turns = 0, n_urgent = 1;

	for (size_t i = 1; i < tally->n_groups; i++) {
		const struct task_group *plan = &tally->groups[i].plan;

		n_turns = MAX(n_turns, plan->turn + 1);
		n_urgent = MAX(n_urgent, plan->urgent ? plan->turn + 1 : 0);
	}
	if (!is_process(tally) || !n_turns || (n_turns == 1 && !tally->share_pmu))
		return;
	for (size_t round = 0; round < ROUNDS; round++)
		for (size_t turn = 0; turn < n_turns; turn++)
			if (turn < n_urgent || (turn - n_urgent) % ROUNDS == round)
				*ARRAY_PUSH(tally->schedule, tally->n_slots) = turn;
	if (tally->share_pmu)
		*ARRAY_PUSH(tally->schedule, tally->n_slots) = NO_TURN;
}

void task_counters_start(struct task_counters *tally, struct layout *layout)
{
	tally->totals = frame_new(layout);
	make_schedule(tally);
	for (size_t i = 0; i < tally->n_groups; i++)
		for (size_t j = 0; j < tally->groups[i].n_accounts; j++)
			tally->groups[i].accounts[j].accounted.mono_ns =
				host_now(tally->host, CLOCK_MONOTONIC);
	if (tally->n_groups)
		switch_group(tally, tally->groups, true);
	task_counters_turn(tally);
}

static bool read_group(struct task_counters *tally, struct group *group, struct sample *sum)
{
	uint64_t data[3 + PERF_GROUP_MAX];
	size_t size = (3 + group->plan.n) * sizeof(*data);

	for (size_t i = 0; i < group->n_fds; i += group->plan.n) {
		ssize_t got = host_read(tally->host, group->fds[i], data, size);

		group->failed |= got == 0;
		tally->dissolved |= got > 0 && got != (ssize_t)size;
		if (got != (ssize_t)size)
			return false;
		sum->enabled_ns += data[1];
		sum->running_ns += data[2];
		for (size_t j = 0; j < group->plan.n; j++)
			sum->values[j] += data[3 + j];
	}
	return true;
}

static uint64_t growth(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}

static enum reason give_up(struct account *account, const struct sample *now, uint64_t *words,
			   enum reason reason)
{
	words[ROW_MISSED_NS] += (uint64_t)(now->mono_ns - account->accounted.mono_ns);
	account->accounted = *now;
	return reason;
}

/* Fills the subject's time since the group's last turn with the mean of what it has counted. */
static enum reason extrapolate(struct account *account, const struct sample *now, uint64_t *words,
			       uint64_t uncounted_ns)
{
	uint64_t wall_ns = (uint64_t)(now->mono_ns - account->accounted.mono_ns);
	uint64_t *counts = &words[ROW_COUNTERS];

	if (!account->measured_ns)
		return give_up(account, now, words, REASON_NOT_SCHEDULED);
	for (int i = 0; i < __builtin_popcount(account->members); i++)
		counts[i] += (uint64_t)round((double)counts[i] * (double)uncounted_ns /
					     (double)account->measured_ns);
	words[ROW_MEASURED_NS] += wall_ns;
	words[ROW_ESTIMATED_NS] += wall_ns;
	account->accounted = *now;
	return REASON_NONE;
}

static double share_of(uint64_t part, uint64_t whole)
{
	return part < whole ? (double)part / (double)whole : 1;
}

/* Counts are scaled by the time for which the subject ran, and not by the wall time. */
static enum reason add_counts(const struct group *group, struct account *account,
			      const struct sample *now, uint64_t *words, bool last)
{
	const struct sample *before = &account->accounted;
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
	bool needs_a_turn = !account->measured_ns && (!group->has_own_clock || account->partial);

	if (only_elsewhere && account->partial)
		return give_up(account, now, words, REASON_UNSUPPORTED);
	if (only_elsewhere && group->has_own_clock)
		due_ns = 0;
	if (!seen_ns && (due_ns || (needs_a_turn && !last)))
		return last ? extrapolate(account, now, words, due_ns) : REASON_NOT_SCHEDULED;

	double seen = share_of(seen_ns, due_ns);
	double covered = seen;
	uint64_t *count = &words[ROW_COUNTERS];

	if (account->partial)
		covered = share_of(running_ns, subject_ns);
	else if (group->has_own_clock)
		covered = share_of(growth(now->all_running_ns, before->all_running_ns),
				   growth(now->all_enabled_ns, before->all_enabled_ns));
	for (size_t i = 0; i < group->plan.n; i++)
		if (account->members >> i & 1)
			*count++ += (uint64_t)round(
				(double)growth(now->values[i], before->values[i]) / seen);
	words[ROW_MEASURED_NS] += wall_ns;
	words[ROW_ESTIMATED_NS] += (uint64_t)((double)wall_ns * (1 - covered));
	account->measured_ns += due_ns;
	account->accounted = *now;
	return REASON_NONE;
}

static void read_groups(struct task_counters *tally)
{
	for (size_t i = 0; i < tally->n_groups; i++) {
		struct group *group = &tally->groups[i];
		struct sample fresh = { 0 };

		group->unread = !read_group(tally, group, &fresh);
		if (!group->unread)
			group->latest = fresh;
	}
}

/*
 * Adds up the times of a group and of its counterparts on the other core types. A value's coverage
 * is the mean of its rows', so the row of each type must have the coverage of all types together.
 */
static void add_core_types(const struct task_counters *tally, const struct group *group,
			   struct sample *now)
{
	now->all_enabled_ns = now->all_running_ns = 0;
	for (size_t i = 0; i < tally->n_groups; i++) {
		const struct group *other = &tally->groups[i];

		if (other->has_own_clock && other->plan.turn == group->plan.turn) {
			now->all_enabled_ns += other->latest.enabled_ns;
			now->all_running_ns += other->latest.running_ns;
		}
	}
}

static void update(struct task_counters *tally, bool last)
{
	struct frame *totals = tally->totals;
	uint64_t subject_ns = 0;
	bool subject_unsure = false;

	totals->mono_ns = host_now(tally->host, CLOCK_MONOTONIC);
	totals->wall_ns = host_now(tally->host, CLOCK_REALTIME);
	memset(totals->reasons, REASON_LOST, totals->layout->n_rows);
	read_groups(tally);
	for (size_t i = 0, row = 0; i < tally->n_groups; i++) {
		struct group *group = &tally->groups[i];
		struct sample fresh = group->latest;
		bool unread = group->unread;
		enum reason gap = i && tally->paused ? REASON_PAUSED : REASON_NONE;

		/* The next read makes up for it, if there is one. */
		if (unread && i == 0 && !last && !tally->dissolved)
			return;
		/* The first group's time scales all the others. */
		if (i == 0) {
			subject_ns = (unread ? &group->accounts->accounted : &fresh)->enabled_ns;
			subject_unsure = unread || group->unsure;
		}
		if (group->unsure || subject_unsure) {
			switch_group(tally, group, group->enabled);
			group->unsure = group->stuck || unread;
			gap = REASON_LOST;
		}
		for (size_t j = 0; j < group->n_accounts; j++, row++) {
			struct account *account = &group->accounts[j];
			uint64_t *words = &totals->words[totals->layout->shapes[row]->first_word];
			struct sample now = unread ? account->accounted : fresh;

			now.mono_ns = totals->mono_ns;
			now.subject_ns = subject_ns;
			if (group->has_own_clock)
				add_core_types(tally, group, &now);
			/* By its own clock, a group that was not read would seem unused. */
			if (unread && group->has_own_clock && !gap) {
				if (last)
					give_up(account, &now, words, REASON_LOST);
				continue;
			}
			/* An idle subject makes no software events, and that is known at once. */
			totals->reasons[row] = (uint8_t)(gap ? give_up(account, &now, words, gap)
							     : add_counts(group, account, &now,
									  words, last || !i));
		}
	}
}

struct frame *task_counters_read(struct task_counters *tally, bool last)
{
	update(tally, last);
	return frame_copy(tally->totals);
}

void task_counters_pause(struct task_counters *tally, bool paused)
{
	if (paused == tally->paused)
		return;
	if (tally->totals)
		update(tally, true);
	tally->paused = paused;
	if (tally->totals)
		task_counters_turn(tally);
}

size_t task_counters_descriptors(const struct task_counters *tally)
{
	size_t n = 0;

	for (size_t i = 0; i < tally->n_groups; i++)
		n += tally->groups[i].n_fds;
	return n;
}

bool task_counters_is_dissolved(const struct task_counters *tally)
{
	return tally->dissolved;
}

bool task_counters_is_user_only(const struct task_counters *tally)
{
	return tally->user_only;
}
