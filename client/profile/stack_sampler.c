/*
 * Opens inherited perf events and merges their rings. The kernel gives an inherited event a ring
 * only if it is bound to a CPU, so each CPU has two events. The tracker reports forks, execs,
 * mappings and exits into a small ring. The clock is off and has no ring until samples are wanted.
 */
#include "client/profile/stack_sampler.h"

#include "base/host.h"
#include "base/parse.h"
#include "client/profile/perf_ring.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRACKER_RING_SIZE (128 << 10)
#define FOREIGN_TRACKER_RING_SIZE (16 << 10)
#define SMALLEST_CLOCK_RING_SIZE (128 << 10)
#define FEW_CPUS 8 /* all rings together get at most this many times ring_size */

/* One thread unwinds the samples of all CPUs, so with many CPUs each gives fewer. */
#define MOST_HZ_IN_ALL 4001

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, from Linux 6.0 on */

struct perf_channel {
	int fd;
	struct perf_ring ring;
};

struct sampled_cpu {
	int id;
	/*
	 * Outside our affinity, as most are for one bound rank. A descendant may still move there,
	 * and only then is its clock worth a ring.
	 */
	bool foreign;
	struct perf_channel tracker, clock;
	uint64_t overflowed; /* samples that the clock's ring said it had no room for */
	uint64_t ringless;   /* samples that were due before the clock had a ring */
};

struct clock_reading {
	uint64_t ns, lost;
};

struct stack_sampler {
	struct stack_sampler_plan plan;
	struct sampled_cpu *cpus;
	size_t n_cpus, n_own;
	struct perf_event_attr clock;
	size_t clock_ring_size; /* 0 until the start */
	int epoll;
};

static void find_cpus(struct stack_sampler *sampler)
{
	cpu_set_t own[8192 / CPU_SETSIZE] = { 0 }; /* the most that the kernel can be built for */
	struct idset online = { 0 };

	sched_getaffinity(0, sizeof(own), own);
	host_read_idset(host_linux(), &online, "/sys/devices/system/cpu/online");
	for (int id = 0; id < (int)sizeof(own) * 8; id++) {
		bool foreign = !CPU_ISSET_S((size_t)id, sizeof(own), own);

		if (foreign && !idset_has(&online, id))
			continue;
		*ARRAY_PUSH(sampler->cpus, sampler->n_cpus) = (struct sampled_cpu){
			.id = id, .foreign = foreign, .tracker.fd = -1, .clock.fd = -1
		};
		sampler->n_own += !foreign;
	}
	idset_free(&online);
}

static struct perf_event_attr software_event(uint64_t config, uint32_t stack_size, uint32_t wake_at)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = config,
					.inherit = 1,
					.exclude_hv = 1,
					.watermark = 1,
					.wakeup_watermark = wake_at };

	perf_ring_choose_layout(&attr, stack_size);
	return attr;
}

static int open_channel(struct perf_channel *channel, const struct perf_event_attr *attr, pid_t pid,
			int cpu)
{
	channel->fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return channel->fd < 0 ? -errno : 0;
}

static int open_tracker(struct sampled_cpu *cpu, pid_t pid)
{
	struct perf_event_attr attr =
		software_event(PERF_COUNT_SW_DUMMY, 0, FOREIGN_TRACKER_RING_SIZE / 2);

	attr.exclude_kernel = attr.mmap = attr.comm = attr.comm_exec = attr.task = 1;
	return open_channel(&cpu->tracker, &attr, pid, cpu->id);
}

/* Drops from attr what this kernel or this user cannot have, also for the CPUs that follow. */
static int open_clock(struct sampled_cpu *cpu, pid_t pid, struct perf_event_attr *attr)
{
	for (;;) {
		int status = open_channel(&cpu->clock, attr, pid, cpu->id);

		if (status == -EINVAL && attr->read_format)
			attr->read_format = 0;
		else if (status == -EACCES && !attr->exclude_kernel)
			attr->exclude_kernel = 1;
		else
			return status;
	}
}

static int explain_refusal(int status, struct error *err)
{
	int paranoid = (int)host_read_int(host_linux(), 2, "/proc/sys/kernel/perf_event_paranoid");

	if (status == -EACCES && paranoid > 2)
		return error_say(err, status,
				 "sampling stacks needs kernel.perf_event_paranoid 2 or less, and "
				 "it is %d; ask an administrator to lower it",
				 paranoid);
	if (status == -EACCES || status == -EPERM || status == -ENOSYS)
		return error_say(err, -EACCES,
				 "a container, seccomp filter or security module forbids sampling "
				 "stacks; allow perf_event_open");
	return error_set(err, status, "the kernel cannot sample stacks");
}

static int map_channel(struct stack_sampler *sampler, struct perf_channel *channel, size_t size)
{
	int status = perf_ring_map(&channel->ring, channel->fd, size);

	/* Edge-triggered, because an event whose processes have all ended stays ready for good. */
	if (status == 0)
		epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, channel->fd,
			  &(struct epoll_event){ EPOLLIN | EPOLLET });
	return status;
}

static int explain_no_ring(int status, struct error *err)
{
	if (status != -EPERM)
		return error_set(err, status, "cannot map a buffer for sampled stacks");
	return error_say(err, status,
			 "sampling stacks needs more locked memory; raise 'ulimit -l' or "
			 "kernel.perf_event_mlock_kb");
}

static int open_cpu(struct stack_sampler *sampler, struct sampled_cpu *cpu, pid_t pid,
		    struct error *err)
{
	int status = open_tracker(cpu, pid);

	if (status == 0)
		status = open_clock(cpu, pid, &sampler->clock);
	if (status < 0)
		return explain_refusal(status, err);
	status = map_channel(sampler, &cpu->tracker,
			     cpu->foreign ? FOREIGN_TRACKER_RING_SIZE : TRACKER_RING_SIZE);
	return status < 0 ? explain_no_ring(status, err) : 0;
}

int stack_sampler_open(pid_t pid, const struct stack_sampler_plan *plan, struct stack_sampler **out,
		       struct error *err)
{
	struct stack_sampler *sampler = xzalloc(sizeof(*sampler));

	sampler->plan = *plan;
	host_raise_fd_limit(host_linux());
	find_cpus(sampler);
	sampler->clock = software_event(PERF_COUNT_SW_CPU_CLOCK, plan->stack_size,
					SMALLEST_CLOCK_RING_SIZE / 2);
	sampler->clock.disabled = 1;
	sampler->clock.read_format = FORMAT_LOST;
	sampler->clock.sample_period =
		MAX(SECOND_NS / plan->hz, SECOND_NS * sampler->n_own / MOST_HZ_IN_ALL);
	/* Each wakeup costs as much as a sample, and a few CPUs have room to batch them. */
	if (sampler->n_own <= FEW_CPUS)
		sampler->clock.wakeup_watermark = 0; /* half the ring */
	sampler->epoll = epoll_create1(EPOLL_CLOEXEC);

	int status = sampler->epoll < 0 ? explain_refusal(-errno, err) : 0;

	for (size_t i = 0; i < sampler->n_cpus && status == 0; i++)
		status = open_cpu(sampler, &sampler->cpus[i], pid, err);
	if (status < 0) {
		stack_sampler_close(sampler);
		return status;
	}
	*out = sampler;
	return 0;
}

static void close_channel(struct perf_channel *channel)
{
	perf_ring_unmap(&channel->ring);
	if (channel->fd >= 0)
		close(channel->fd);
}

void stack_sampler_close(struct stack_sampler *sampler)
{
	if (!sampler)
		return;
	for (size_t i = 0; i < sampler->n_cpus; i++) {
		close_channel(&sampler->cpus[i].tracker);
		close_channel(&sampler->cpus[i].clock);
	}
	if (sampler->epoll >= 0)
		close(sampler->epoll);
	free(sampler->cpus);
	free(sampler);
}

/* For all our own CPUs or for none. */
static int map_clocks(struct stack_sampler *sampler, size_t size)
{
	int status = 0;

	for (size_t i = 0; i < sampler->n_cpus && status == 0; i++)
		if (!sampler->cpus[i].foreign)
			status = map_channel(sampler, &sampler->cpus[i].clock, size);
	for (size_t i = 0; i < sampler->n_cpus && status < 0; i++)
		perf_ring_unmap(&sampler->cpus[i].clock.ring);
	return status;
}

int stack_sampler_start(struct stack_sampler *sampler, struct error *err)
{
	for (size_t size = sampler->plan.ring_size; !sampler->clock_ring_size; size /= 2) {
		bool last = size == SMALLEST_CLOCK_RING_SIZE;

		if (size * sampler->n_own > FEW_CPUS * sampler->plan.ring_size && !last)
			continue;
		int status = map_clocks(sampler, size);

		if (status == 0)
			sampler->clock_ring_size = size;
		else if (last)
			return explain_no_ring(status, err);
	}
	for (size_t i = 0; i < sampler->n_cpus; i++)
		if (ioctl(sampler->cpus[i].clock.fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
			return explain_refusal(-errno, err);
	return 0;
}

int64_t stack_sampler_period_ns(const struct stack_sampler *sampler)
{
	return (int64_t)sampler->clock.sample_period;
}

int stack_sampler_fd(const struct stack_sampler *sampler)
{
	return sampler->epoll;
}

static struct clock_reading read_clock(const struct sampled_cpu *cpu)
{
	struct clock_reading reading = { 0 };

	return read(cpu->clock.fd, &reading, sizeof(reading)) > 0 ? reading
								  : (struct clock_reading){ 0 };
}

static void follow_to_foreign_cpus(struct stack_sampler *sampler)
{
	ARRAY_FOR_EACH(cpu, sampler->cpus, sampler->n_cpus) {
		uint64_t ns = cpu->clock.ring.control ? 0 : read_clock(cpu).ns;

		if (!ns)
			continue;
		cpu->ringless = ns / sampler->clock.sample_period;
		for (size_t size = sampler->clock_ring_size; size >= SMALLEST_CLOCK_RING_SIZE;
		     size /= 2)
			if (map_channel(sampler, &cpu->clock, size) == 0)
				break;
	}
}

/* The ring with the oldest record of those before the horizon, or NULL. */
static struct perf_ring *find_oldest(struct stack_sampler *sampler, uint64_t horizon_ns,
				     struct sampled_cpu **owner)
{
	struct perf_ring *oldest = NULL;

	ARRAY_FOR_EACH(cpu, sampler->cpus, sampler->n_cpus) {
		struct perf_ring *rings[] = { &cpu->tracker.ring, &cpu->clock.ring };

		for (size_t i = 0; i < ARRAY_SIZE(rings); i++) {
			const struct perf_record *record = perf_ring_peek(rings[i]);

			if (record && record->time_ns < horizon_ns) {
				horizon_ns = record->time_ns;
				oldest = rings[i];
				*owner = cpu;
			}
		}
	}
	return oldest;
}

void stack_sampler_drain(struct stack_sampler *sampler, perf_record_fn *take, void *context)
{
	struct epoll_event ready[64];
	struct sampled_cpu *cpu = NULL;

	while (epoll_wait(sampler->epoll, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;
	if (sampler->clock_ring_size)
		follow_to_foreign_cpus(sampler);

	/* A newer record could overtake its cause, in a ring that was empty a moment ago. */
	uint64_t horizon_ns = (uint64_t)host_now(host_linux(), CLOCK_MONOTONIC);

	for (struct perf_ring *ring; (ring = find_oldest(sampler, horizon_ns, &cpu));
	     perf_ring_pop(ring)) {
		const struct perf_record *record = perf_ring_peek(ring);

		if (record->kind == RECORD_LOST && ring == &cpu->clock.ring)
			cpu->overflowed += record->lost;
		else if (record->kind != RECORD_OTHER)
			take(context, record);
	}
}

struct stack_sampler_totals stack_sampler_totals(const struct stack_sampler *sampler)
{
	struct stack_sampler_totals totals = { sampler->clock.exclude_kernel };

	/* A ring tells of a loss only before its next record, and there may have been none. */
	ARRAY_FOR_EACH(cpu, sampler->cpus, sampler->n_cpus) {
		uint64_t counted = read_clock(cpu).lost;

		totals.lost_samples += cpu->ringless + MAX(cpu->overflowed, counted);
	}
	return totals;
}
