/* Open perf_event groups, shared from one scan to the next. */
#include "source/perf/group.h"

#include "source/meter.h"

#include <assert.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>

/* Left for HTTP connections, SQLite and the files that a scan reads. */
#define RESERVED_FDS 512

/* The kernel moves on to the next group at every tick: each 4 ms in most builds, 10 ms at worst. */
#define TURN_NS (10 * MS_NS)
#define POLL_NS (2 * MS_NS)
#define FOREIGN_GROUPS 3 /* of other programs, that a trial allows for */
#define SILENT_BURSTS 3	 /* of work that count nothing, before an event is taken for withheld */

/* Longer than METER_MAX_CARRY_NS, so that the rescan drops no time that a meter still carries. */
#define STARVED_NS (METER_MAX_CARRY_NS + 500 * MS_NS)
#define STARVED_ENABLED_NS (5 * TURN_NS) /* of that time; with less, the group had no chance */

struct perf_member {
	struct event event; /* without its PMU, which moves */
	int fd;
};

/* What a read gives. */
struct group_data {
	uint64_t nr, enabled_ns, running_ns, values[PERF_GROUP_MAX];
};

struct perf_group {
	struct perf_pool *pool;
	struct perf_group *next; /* on the same CPU */
	int refs, cpu;
	atomic_bool broken, stopped, starved, known_starved;
	bool enabled, was_disabled;		  /* the latter at any time since the last read */
	int64_t read_ns;			  /* of the last read */
	uint64_t enabled_ns, running_ns;	  /* the kernel's, at the last read */
	uint64_t wanted_ns;			  /* enabled_ns and the time between turns */
	uint64_t idle_enabled_ns, idle_wanted_ns; /* how much each has grown since the group ran */
	size_t n;
	struct perf_member members[];
};

struct perf_pool {
	struct host *host;
	struct perf_group **by_cpu;
	size_t n_cpus;
	uint64_t fd_budget, fds_open, fds_wanted;
	bool pins;
};

struct perf_pool *perf_pool_new(struct host *host)
{
	struct perf_pool *pool = xzalloc(sizeof(*pool));
	uint64_t limit = host_raise_fd_limit(host);

	pool->host = host;
	pool->fd_budget = limit - MIN(RESERVED_FDS, limit / 2);
	return pool;
}

void perf_pool_free(struct perf_pool *pool)
{
	if (!pool)
		return;
	assert(pool->fds_open == 0);
	free(pool->by_cpu);
	free(pool);
}

void perf_pool_pin(struct perf_pool *pool)
{
	pool->pins = true;
}

void perf_pool_start_scan(struct perf_pool *pool)
{
	pool->fds_wanted = 0;
	/* A group that awaits its turn cannot tell that its CPU has been offline. Another may. */
	for (size_t cpu = 0; cpu < pool->n_cpus; cpu++) {
		bool stopped = false;

		for (struct perf_group *group = pool->by_cpu[cpu]; group; group = group->next)
			stopped |= group->stopped;
		for (struct perf_group *group = pool->by_cpu[cpu]; group && stopped;
		     group = group->next)
			group->broken = true;
	}
}

void perf_pool_distrust(struct perf_pool *pool)
{
	for (size_t cpu = 0; cpu < pool->n_cpus; cpu++)
		for (struct perf_group *group = pool->by_cpu[cpu]; group; group = group->next)
			group->broken = true;
}

uint64_t perf_pool_limit_needed(const struct perf_pool *pool)
{
	/* Twice over, since new groups open before those that they replace are closed. */
	return 2 * pool->fds_wanted + RESERVED_FDS;
}

bool perf_events_equal(const struct event *a, const struct event *b, size_t n)
{
	for (; n; n--, a++, b++)
		if (a->type != b->type || memcmp(a->config, b->config, sizeof(a->config)) != 0 ||
		    a->exclude_user != b->exclude_user || a->exclude_kernel != b->exclude_kernel)
			return false;
	return true;
}

static bool holds(const struct perf_group *group, const struct event *events, size_t n)
{
	for (size_t i = 0; group->n == n && i < n; i++)
		if (!perf_events_equal(&group->members[i].event, &events[i], 1))
			return false;
	return group->n == n;
}

struct perf_event_attr perf_group_attr(const struct event *event, bool leads)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = event->type,
		.config = event->config[0],
		.config1 = event->config[1],
		.config2 = event->config[2],
		.exclude_user = event->exclude_user,
		.exclude_kernel = event->exclude_kernel,
		.disabled = leads,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
}

static int open_member(struct perf_group *group, const struct event *event)
{
	struct perf_event_attr attr = perf_group_attr(event, group->n == 0);

	attr.pinned = group->pool->pins && group->n == 0;
	int fd = host_perf_open(group->pool->host, &attr, group->cpu,
				group->n ? group->members[0].fd : -1);

	if (fd < 0)
		return fd;
	group->members[group->n] = (struct perf_member){ *event, fd };
	group->members[group->n++].event.pmu = NULL;
	group->pool->fds_open++;
	return 0;
}

static struct perf_group *groups_on(struct perf_pool *pool, int cpu)
{
	while (pool->n_cpus <= (size_t)cpu)
		*ARRAY_PUSH(pool->by_cpu, pool->n_cpus) = NULL;
	return pool->by_cpu[cpu];
}

static int open_group(struct perf_pool *pool, const struct event *events, size_t n, int cpu,
		      bool enable, struct perf_group **out, size_t *refused)
{
	struct perf_group *group = xzalloc(sizeof(*group) + n * sizeof(group->members[0]));
	int status = 0;

	assert(n > 0 && n <= PERF_GROUP_MAX && cpu >= 0);
	group->pool = pool;
	group->cpu = cpu;
	group->refs = 1;
	group->next = groups_on(pool, cpu);
	pool->by_cpu[cpu] = group;
	while (group->n < n && status == 0) {
		*refused = group->n;
		status = open_member(group, &events[group->n]);
	}
	/* A member that joins a running group does not count until the group is next scheduled. */
	if (status == 0 && enable)
		status = host_ioctl(pool->host, group->members[0].fd, PERF_EVENT_IOC_ENABLE, NULL);
	group->enabled = enable;
	group->read_ns = host_now(pool->host, CLOCK_MONOTONIC);
	if (status < 0)
		perf_group_close(group);
	else
		*out = group;
	return status;
}

int perf_group_open(struct perf_pool *pool, const struct event *events, size_t n, int cpu,
		    struct perf_group **out, size_t *refused)
{
	*refused = 0;
	pool->fds_wanted += n;
	for (struct perf_group *group = groups_on(pool, cpu); group; group = group->next) {
		if (!group->broken && holds(group, events, n)) {
			group->refs++;
			*out = group;
			return 0;
		}
	}
	if (pool->fds_open + n > pool->fd_budget)
		return -EMFILE;
	return open_group(pool, events, n, cpu, true, out, refused);
}

void perf_group_close(struct perf_group *group)
{
	if (!group || --group->refs > 0)
		return;

	struct perf_pool *pool = group->pool;
	struct perf_group **link = &pool->by_cpu[group->cpu];

	while (*link != group)
		link = &(*link)->next;
	*link = group->next;
	pool->fds_open -= group->n;
	/* Members first: closing the leader would turn each into a group of its own. */
	while (group->n)
		host_close(pool->host, group->members[--group->n].fd);
	free(group);
}

void perf_group_set_enabled(struct perf_group *group, bool enabled)
{
	if (enabled == group->enabled || group->stopped ||
	    host_ioctl(group->pool->host, group->members[0].fd,
		       enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, NULL) < 0)
		return;
	group->enabled = enabled;
	group->was_disabled = true;
}

static enum reason read_data(const struct perf_group *group, struct group_data *data)
{
	size_t size = (3 + group->n) * sizeof(uint64_t);
	ssize_t got = host_read(group->pool->host, group->members[0].fd, data, size);

	if (got <= 0)
		return REASON_LOST;
	/* Taking a CPU offline dissolves its groups and stops their clocks, with no error. */
	if ((size_t)got != size || data->nr != group->n ||
	    (!group->was_disabled && data->enabled_ns && data->enabled_ns == group->enabled_ns))
		return REASON_OFFLINE;
	return REASON_NONE;
}

/* The kernel's clock for a group stands still between the group's turns. */
static void advance_clocks(struct perf_group *group, const struct group_data *data)
{
	int64_t now_ns = host_now(group->pool->host, CLOCK_MONOTONIC);
	uint64_t enabled_ns = data->enabled_ns - group->enabled_ns;
	uint64_t wanted_ns = group->was_disabled
				     ? MAX(enabled_ns, (uint64_t)(now_ns - group->read_ns))
				     : enabled_ns;
	bool ran = data->running_ns != group->running_ns;

	group->wanted_ns += wanted_ns;
	group->idle_wanted_ns = ran ? 0 : group->idle_wanted_ns + wanted_ns;
	group->idle_enabled_ns = ran ? 0 : group->idle_enabled_ns + enabled_ns;
	group->enabled_ns = data->enabled_ns;
	group->running_ns = data->running_ns;
	group->read_ns = now_ns;
	group->was_disabled = !group->enabled;
}

void perf_group_read(struct perf_group *group, struct raw_reading *reading)
{
	struct group_data data;

	reading->reason = group->stopped ? REASON_OFFLINE : read_data(group, &data);
	if (reading->reason != REASON_NONE) {
		group->stopped = reading->reason == REASON_OFFLINE;
		group->broken = reading->broken = true;
		return;
	}
	advance_clocks(group, &data);
	reading->enabled_ns = group->wanted_ns;
	reading->running_ns = group->running_ns;
	memcpy(reading->values, data.values, group->n * sizeof(uint64_t));

	bool starved =
		group->idle_wanted_ns > STARVED_NS && group->idle_enabled_ns > STARVED_ENABLED_NS;

	if (starved != group->starved)
		group->starved = starved;
	reading->broken = starved != group->known_starved;
}

bool perf_group_check_starved(struct perf_group *group)
{
	bool starved = group->starved;

	group->known_starved = starved;
	return starved;
}

int perf_pool_find_change(const struct perf_pool *pool, uint32_t type, bool starved)
{
	for (size_t cpu = 0; cpu < pool->n_cpus; cpu++)
		for (struct perf_group *group = pool->by_cpu[cpu]; group; group = group->next)
			if (group->starved == starved && group->known_starved != starved &&
			    group->members[0].event.type == type)
				return group->cpu;
	return -1;
}

/* How long the groups before a trial may keep it from the counters. */
static int64_t turn_timeout_ns(const struct perf_group *trial)
{
	int64_t ns = FOREIGN_GROUPS * TURN_NS;

	for (const struct perf_group *other = trial; other; other = other->next)
		if (other->members[0].event.type == trial->members[0].event.type)
			ns += TURN_NS;
	return ns;
}

/*
 * A pinned group would get its answer at once, but it would also put another program's pinned
 * per-task events into their error state for good. So a trial on a CPU queues like any other group.
 */
static int await_turn(const struct perf_group *trial)
{
	struct group_data data;

	for (int64_t left_ns = turn_timeout_ns(trial); left_ns > 0; left_ns -= POLL_NS) {
		ssize_t got =
			host_read(trial->pool->host, trial->members[0].fd, &data, sizeof(data));

		/* A pinned group without room reads as the end of a file. */
		if (got <= 0)
			return got ? -EIO : -EAGAIN;
		if (data.running_ns || trial->pool->pins)
			return data.running_ns ? 0 : -EXDEV;
		host_sleep(trial->pool->host, POLL_NS);
	}
	return -EAGAIN;
}

int perf_group_try(struct perf_pool *pool, const struct event *events, size_t n, int cpu, bool run)
{
	struct perf_group *trial = NULL;
	size_t refused;
	int status = open_group(pool, events, n, cpu, run, &trial, &refused);

	if (trial && run)
		status = await_turn(trial);
	perf_group_close(trial);
	return status;
}

/*
 * A burst of work says something only if the event had a counter throughout. So an event that gets
 * turns at all is given several rounds of them.
 */
static int await_count(const struct perf_group *trial, void (*work)(void))
{
	struct group_data before, after = { 0 };
	int64_t round_ns = turn_timeout_ns(trial);
	int n_silent = 0;

	for (int64_t ns = 0; ns < round_ns * (after.running_ns ? 2 * SILENT_BURSTS : 1);
	     ns += POLL_NS) {
		if (read_data(trial, &before) != REASON_NONE)
			return -EIO;
		work();
		if (read_data(trial, &after) != REASON_NONE)
			return -EIO;
		if (after.values[0])
			return 0;
		uint64_t running_ns = after.running_ns - before.running_ns;

		n_silent += running_ns && running_ns == after.enabled_ns - before.enabled_ns;
		if (n_silent == SILENT_BURSTS)
			return -ENODATA;
		host_sleep(trial->pool->host, POLL_NS);
	}
	return -EAGAIN;
}

struct work_probe {
	struct perf_pool *pool;
	const struct event *event;
	void (*work)(void);
};

static int probe_on(void *context, int cpu)
{
	const struct work_probe *probe = context;
	struct perf_group *trial = NULL;
	size_t refused;
	int status = open_group(probe->pool, probe->event, 1, cpu, true, &trial, &refused);

	if (trial)
		status = await_count(trial, probe->work);
	perf_group_close(trial);
	return status;
}

int perf_group_probe(struct perf_pool *pool, const struct event *event, void (*work)(void))
{
	struct work_probe probe = { .pool = pool, .event = event, .work = work };
	struct host *host = pool->host;

	return host->ops->run_pinned ? host->ops->run_pinned(host, probe_on, &probe) : -EOPNOTSUPP;
}
