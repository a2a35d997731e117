/* A fake node with jobs. */
#include "tests/unit/jobs_world.h"

#include "base/log.h"
#include "tests/support/scratch.h"

#include <stdio.h>
#include <unistd.h>

#define POWER_TYPE 9

static void must(int status, const struct error *err)
{
	if (status >= 0)
		return;
	fprintf(stderr, "%s\n", err->text);
	abort();
}

static double rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	return attr->type == POWER_TYPE ? 100 : (cpu + 1) * 1e6;
}

/* Room for IPC and FLOPs, and for ratios in turns beside them. */
static int refuse(void *context, const struct perf_event_attr *attr, int cpu,
		  const struct perf_event_attr *members, size_t n_members)
{
	return attr->type == PERF_TYPE_RAW && n_members == 11 ? -EINVAL : 0;
}

struct jobs_world *jobs_world_new(int n_cpus)
{
	struct jobs_world *world = xzalloc(sizeof(*world));
	struct fake_host *fake = world->fake = fake_host_new();
	char *mask = xasprintf("0,%d", n_cpus / 2);

	log_configure(LOG_ERR, false);
	for (int cpu = 0; cpu < n_cpus; cpu++)
		fake_host_add_cpu(fake, cpu, 2 * cpu / n_cpus, 2 * cpu / n_cpus, NULL);
	world->host = &fake->host;
	fake->rate = rate;
	fake->refuse = refuse;
	fake_host_set(fake, "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\n",
		      "/proc/cpuinfo");
	fake_host_add_pmu(fake, "cpu", PERF_TYPE_RAW, NULL, NULL);
	fake_host_add_pmu(fake, "power", POWER_TYPE, "cpumask", mask);
	fake_host_set(fake, "event=2", PMU_DIR "/power/events/energy-pkg");
	fake_host_set(fake, "30 1 0:26 / " WORLD_MOUNT " rw shared:4 - cgroup2 cgroup2 rw\n",
		      "/proc/self/mountinfo");
	world->settings = (struct settings){ .interval_ns = SECOND_NS, .defaults = true };
	world->job_settings = (struct job_settings){ { true, true }, .max_counted = 4 };
	world->limits = (struct store_limits){ DAY_NS, DAY_NS, UINT64_C(1) << 30, DAY_NS };
	world->inotify = -1;
	world->folder = scratch_new("hwtally-jobs");
	world->db_path = xasprintf("%s/db", world->folder);
	free(mask);
	return world;
}

void jobs_world_free(struct jobs_world *world)
{
	if (world->scanner)
		jobs_world_stop(world);
	scratch_remove(world->folder);
	fake_host_free(world->fake);
	track_rules_free(&world->job_settings.track);
	free(world->folder);
	free(world->db_path);
	free(world);
}

void jobs_world_start(struct jobs_world *world)
{
	struct host *host = world->host;
	struct daemon_state *daemon = &world->daemon;
	char *pauses = xasprintf("%s/pauses", world->folder);
	struct error err;

	daemon_state_init(daemon);
	daemon->pauses = pauses_open(host, pauses);
	world->scanner = scanner_new(host);
	world->reconciler = daemon_state_new_reconciler(
		daemon, host, world->scanner, &world->settings, &(struct sampler_hooks){ 0 });
	if (world->db_path)
		must(store_open(world->db_path, "n1", &world->limits, &world->store, &err), &err);
	world->stored = ring_latest(sampler_ring(daemon->sampler), GRAIN_TICK, 0);
	daemon->jobs = jobs_new(host, "n1", sampler_ring(daemon->sampler),
				sampler_turns(daemon->sampler), world->inotify);
	jobs_configure(daemon->jobs, &world->job_settings, &world->settings);
	if (world->store)
		jobs_restore(daemon->jobs, world->store, world->folder);
	jobs_step(daemon->jobs, false);
	free(pauses);
}

static void store_interval(void *store, const struct frame *from, const struct frame *to)
{
	store_add(store, from, to);
}

void jobs_world_flush(struct jobs_world *world)
{
	if (!world->store)
		return;

	struct ring *ring = sampler_ring(world->daemon.sampler);
	struct frame *latest = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	struct error err;

	ring_visit(ring, world->stored, latest, true, store_interval, world->store);
	frame_unref(world->stored);
	world->stored = latest;
	jobs_save(world->daemon.jobs, world->store);
	must(store_flush(world->store, &err), &err);
}

void jobs_world_stop(struct jobs_world *world)
{
	jobs_stop(world->daemon.jobs);
	jobs_world_flush(world);
	jobs_world_kill(world);
}

void jobs_world_kill(struct jobs_world *world)
{
	frame_unref(world->stored);
	store_close(world->store);
	jobs_free(world->daemon.jobs);
	reconciler_free(world->reconciler);
	scanner_free(world->scanner);
	pauses_free(world->daemon.pauses);
	daemon_state_free(&world->daemon);
	world->scanner = NULL;
}

static uint64_t latest_seq(const struct daemon_state *daemon)
{
	struct frame *latest = ring_latest(sampler_ring(daemon->sampler), GRAIN_TICK, UINT64_MAX);
	uint64_t seq = latest->seq;

	frame_unref(latest);
	return seq;
}

void jobs_world_tick(struct jobs_world *world, int n)
{
	struct host *host = &world->fake->host;
	struct daemon_state *daemon = &world->daemon;

	for (int i = 0; i < n; i++) {
		sampler_tick(daemon->sampler);
		for (uint64_t seq = latest_seq(daemon); latest_seq(daemon) == seq;) {
			int64_t due_ns = jobs_step(daemon->jobs, false);

			reconciler_step(world->reconciler);
			seq = latest_seq(daemon); /* a new layout ends an interval early */
			int64_t tick_ns = sampler_tick(daemon->sampler);
			int64_t now_ns = host_now(host, CLOCK_MONOTONIC);

			due_ns = due_ns < tick_ns ? due_ns : tick_ns;
			fake_host_advance(world->fake, due_ns > now_ns ? due_ns - now_ns : 0);
			sampler_tick(daemon->sampler);
		}
		jobs_sample(daemon->jobs);
		if (++world->n_ticks % 5 == 0)
			jobs_world_flush(world);
	}
}

void jobs_world_spawn(struct jobs_world *world, int pid, int uid, int start_ticks,
		      const char *command)
{
	char *status = xasprintf("Name:\tx\nUid:\t%d\t%d\t%d\t%d\nCpus_allowed_list:\t0\n", uid,
				 uid, uid, uid);
	char *stat = xasprintf("%d (a) 1 (b) S 1000 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 %d 0", pid,
			       start_ticks);
	char *owner = xasprintf("%d", uid);

	fake_host_set(world->fake, command ? status : NULL, "/proc/%d/status", pid);
	fake_host_set(world->fake, command ? stat : NULL, "/proc/%d/stat", pid);
	fake_host_set(world->fake, command ? owner : NULL, "/owner/proc/%d/status", pid);
	fake_host_set(world->fake, command, "/proc/%d/cmdline", pid);
	free(status);
	free(stat);
	free(owner);
}

static void set_files(struct jobs_world *world, const char *path, const char *inner,
		      const char *cpus, const char *number)
{
	fake_host_set(world->fake, cpus, WORLD_MOUNT "/%s/cpuset.cpus.effective", path);
	fake_host_set(world->fake, number ? "user_usec 3000000\nsystem_usec 1000000\n" : NULL,
		      WORLD_MOUNT "/%s/cpu.stat", path);
	fake_host_set(world->fake, number ? "4096" : NULL, WORLD_MOUNT "/%s/memory.peak", path);
	fake_host_set(world->fake, number ? "4096" : NULL, WORLD_MOUNT "/%s/memory.current", path);
	fake_host_set(world->fake, number ? "anon 4096\n" : NULL, WORLD_MOUNT "/%s/memory.stat",
		      path);
	fake_host_set(world->fake, number, WORLD_MOUNT "/%s%s/cgroup.procs", path, inner);
	fake_host_set(world->fake, number, "/inode" WORLD_MOUNT "/%s", path);
}

int jobs_world_make(struct jobs_world *world, const char *path, const char *inner, const char *cpus,
		    int uid)
{
	int pid = 2000 + ++world->n_made;
	char *number = xasprintf("%d", pid);

	set_files(world, path, inner, cpus, number);
	jobs_world_spawn(world, pid, uid, 1, "./xnet");
	free(number);
	return pid;
}

void jobs_world_remove(struct jobs_world *world, const char *path, const char *inner)
{
	int64_t pid = host_read_int(&world->fake->host, 0, "/inode" WORLD_MOUNT "/%s", path);

	jobs_world_spawn(world, (int)pid, 0, 0, NULL);
	set_files(world, path, inner, NULL, NULL);
}
