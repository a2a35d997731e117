/* Jobs on a fake node: whose counts they get, when they end, and what they leave behind. */
#include "base/log.h"
#include "daemon/jobs/registry.h"
#include "tests/support/soak.h"
#include "tests/unit/jobs_check.h"

#include <pwd.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

static void neighbours_get_their_own_cores_and_share_the_socket(void **state)
{
	struct jobs_world *world = *state;
	size_t n_opens = world->fake->n_perf_opens;

	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	jobs_world_make(world, JOB("2"), STEP, "1-2", 1002);
	jobs_world_make(world, JOB("3"), STEP, "4-7", 1002);
	jobs_world_tick(world, 100);
	assert_near(row(world, "1", "cpu.flops").value, FLOPS_OF_CPU0, 1e-6);
	assert_near(row(world, "2", "cpu.flops").value, 5 * FLOPS_OF_CPU0, 1e-6);
	double wallclock = job(world, "2")->wallclock;

	assert_near(row(world, "2", "cpu.flops").count, 5 * FLOPS_OF_CPU0 * wallclock, 1e-6);
	assert_int_equal(row(world, "2", "cpu.flops").flags, 0);
	assert_int_equal(row(world, "2", "energy.package").flags, 1 << FLAG_SHARED);
	assert_int_equal(row(world, "3", "power.package").flags, 0);
	assert_near(row(world, "3", "power.package").value, 100, 1e-6);
	assert_near(row(world, "3", "time.user").value, 3, 0);
	assert_near(row(world, "3", "memory.peak").value, 4096, 0);
	assert_near(history_count(world, "job:2", "cpu.flops"), 97 * 5 * FLOPS_OF_CPU0, 0.011);
	assert_int_equal(world->fake->n_perf_opens, n_opens);
	assert_int_equal(list(world, "", (struct job_viewer){ .uid = 1002 }), 2);
	assert_int_equal(list(world, "", (struct job_viewer){ .uid = JOB_NO_UID }), 0);
}

static void cpus_are_owned_only_while_nobody_else_holds_them(void **state)
{
	struct jobs_world *world = *state;
	const char *box = "docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

	jobs_world_make(world, JOB("1"), STEP, "0-7", 1);
	jobs_world_make(world, box, "", "1", 0);
	jobs_world_tick(world, 5);
	assert_int_equal(job(world, "1")->attribution, ATTRIBUTION_CPUS);
	assert_int_equal(job(world, "0123456789ab")->attribution, ATTRIBUTION_CGROUP);
	assert_near(row(world, "0123456789ab", "cpu.flops").value, 2 * FLOPS_OF_CPU0, 1e-6);
	assert_contains(row(world, "0123456789ab", "cpu.llc_miss_ratio").detail,
			"only the counters for IPC");
	jobs_world_make(world, JOB("2"), STEP, "7", 2);
	jobs_world_tick(world, 5);
	assert_int_equal(job(world, "1")->attribution, ATTRIBUTION_CGROUP);
	assert_near(row(world, "1", "cpu.flops").value, 36 * FLOPS_OF_CPU0, 1e-6);
	jobs_world_remove(world, JOB("1"), STEP);
	jobs_world_tick(world, 5);
	assert_int_equal(job(world, "2")->attribution, ATTRIBUTION_CPUS);
	assert_int_equal(job(world, "0123456789ab")->attribution, ATTRIBUTION_CPUS);
}

static void a_container_does_not_own_cpus_that_it_only_inherits(void **state)
{
	struct jobs_world *world = *state;

	fake_host_set(world->fake, "2-3\n", WORLD_MOUNT "/docker/cpuset.cpus.effective");
	jobs_world_make(world,
			"docker/aaaaaaaaaaaacdef0123456789abcdef0123456789abcdef0123456789abcdef",
			"", "2-3", 0);
	jobs_world_make(
		world,
		"system.slice/"
		"docker-bbbbbbbbbbbbcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope",
		"", "5", 0);
	jobs_world_tick(world, 5);
	assert_int_equal(job(world, "aaaaaaaaaaaa")->attribution, ATTRIBUTION_CGROUP);
	assert_int_equal(job(world, "bbbbbbbbbbbb")->attribution, ATTRIBUTION_CPUS);
}

static void a_cgroup_is_counted_again_after_a_cpu_has_been_offline(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_make(world, JOB("1"), STEP, "0-1", 1001);
	jobs_world_make(world, JOB("2"), STEP, "0-1", 1002);
	jobs_world_tick(world, 10);
	fake_host_set_online(world->fake, 1, false);
	fake_host_set_online(world->fake, 1, true);
	jobs_world_tick(world, 40);
	assert_int_equal(job(world, "1")->attribution, ATTRIBUTION_CGROUP);
	assert_near(row(world, "1", "cpu.flops").value, 3 * FLOPS_OF_CPU0, 1e-6);
	assert_near(row(world, "1", "cpu.flops").coverage, 0.93 * 7 / 8, 0.07);
}

static void steps_are_one_job_and_a_reused_id_is_another(void **state)
{
	struct jobs_world *world = *state;

	for (int step = 0; step < 2; step++) {
		jobs_world_make(world, JOB("5"), STEP, "0", 1001);
		jobs_world_tick(world, 10);
		jobs_world_remove(world, JOB("5"), STEP);
		jobs_world_tick(world, 20);
	}
	assert_int_equal(job(world, "5")->stop_ns, 0);
	jobs_world_tick(world, 60);
	assert_near(job(world, "5")->wallclock, 40, 0.06);
	assert_int_equal(listed.n, 1);
	assert_near(row(world, "5", "time.user").value, 6, 0);
	assert_near(row(world, "5", "cpu.flops").coverage, 0.45, 0.15);
	jobs_world_make(world, JOB("5"), STEP, "1", 1002);
	jobs_world_tick(world, 5);
	assert_int_equal(job(world, "5")->uid, 1002);
	assert_int_equal(listed.n, 2);

	/* The epilog may come before the cgroup has gone. */
	tell(world, "5", JOB_NO_UID, true);
	jobs_world_tick(world, 5);
	assert_true(job(world, "5")->stop_ns);
	assert_int_equal(listed.n, 2);
}

static void a_sluid_is_a_job_before_its_number_is_known(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_make(world, WORLD_SCOPE "/sEKNKTV3WPV500", STEP "/task_0", "0", 1001);
	jobs_world_tick(world, 5);
	assert_int_equal(job(world, "sEKNKTV3WPV500")->uid, 1001);
	jobs_world_spawn(world, 77, 0, 1, "slurmstepd: [4711.0]");
	fake_host_set(world->fake, "77",
		      WORLD_MOUNT "/" WORLD_SCOPE "/sEKNKTV3WPV500/step_0/slurm/cgroup.procs");
	jobs_world_tick(world, 5);
	assert_near(row(world, "4711", "cpu.flops").value, FLOPS_OF_CPU0, 1e-6);
	assert_int_equal(list(world, "", (struct job_viewer){ true }), 1);
}

static void a_sluid_joins_the_job_that_a_prolog_announced(void **state)
{
	struct jobs_world *world = *state;

	tell(world, "4711", 1001, false);
	jobs_world_make(world, WORLD_SCOPE "/sEKNKTV3WPV500", STEP "/task_0", "0", 1001);
	jobs_world_tick(world, 3);
	jobs_world_spawn(world, 77, 0, 1, "slurmstepd: [4711.0]");
	fake_host_set(world->fake, "77",
		      WORLD_MOUNT "/" WORLD_SCOPE "/sEKNKTV3WPV500/step_0/slurm/cgroup.procs");
	jobs_world_tick(world, 10);
	assert_near(row(world, "4711", "cpu.flops").value, FLOPS_OF_CPU0, 1e-6);
	assert_int_equal(listed.n, 1);
	assert_int_equal(jobs_stats(world->daemon.jobs).running, 1);
	tell(world, "4711", JOB_NO_UID, true);
	jobs_world_tick(world, 3);
	assert_int_equal(jobs_stats(world->daemon.jobs).running, 0);
}

static void cgroup_v1_is_read_from_each_controller(void **state)
{
	struct jobs_world *world = *state;
	struct fake_host *fake = world->fake;

	fake_host_set(fake,
		      "1 1 0:1 / /v1/cpuset rw - cgroup cgroup rw,cpuset\n"
		      "2 1 0:2 / /v1/freezer rw - cgroup cgroup rw,freezer\n"
		      "3 1 0:3 / /v1/acct rw - cgroup cgroup rw,cpu,cpuacct\n"
		      "4 1 0:4 / /v1/memory rw - cgroup cgroup rw,memory\n",
		      "/proc/self/mountinfo");
	fake_host_set(fake, "2", "/v1/cpuset/slurm_n1/uid_1000/job_42/cpuset.effective_cpus");
	fake_host_set(fake, "9", "/v1/cpuset/slurm_n1/uid_1000/job_42/step_0/cgroup.procs");
	fake_host_set(fake, "9", "/v1/freezer/slurm_n1/uid_1000/job_42/step_0/cgroup.procs");
	fake_host_set(fake, "user 250\nsystem 50\n",
		      "/v1/acct/slurm_n1/uid_1000/job_42/cpuacct.stat");
	fake_host_set(fake, "512", "/v1/memory/slurm_n1/uid_1000/job_42/memory.max_usage_in_bytes");
	jobs_configure(world->daemon.jobs, &world->job_settings, &world->settings);
	jobs_world_tick(world, 5);
	assert_int_equal(list(world, "", (struct job_viewer){ .uid = 1000 }), 1);
	assert_near(row(world, "42", "cpu.flops").value, 3 * FLOPS_OF_CPU0, 1e-6);
	assert_near(row(world, "42", "time.user").value, 2.5, 0);
	assert_near(row(world, "42", ROW_PEAK_WITH_CACHE).value, 512, 0);
}

/* As after "mount -t cpuset". Were its CPUs not found, the job would get the whole node's. */
static void a_cpuset_is_read_under_noprefix(void **state)
{
	struct jobs_world *world = *state;
	struct fake_host *fake = world->fake;

	fake_host_set(fake, "1 1 0:1 / /v1/cpuset rw - cgroup none rw,cpuset,noprefix\n",
		      "/proc/self/mountinfo");
	fake_host_set(fake, "2", "/v1/cpuset/pbspro/42.head/effective_cpus");
	fake_host_set(fake, "9", "/v1/cpuset/pbspro/42.head/cgroup.procs");
	jobs_configure(world->daemon.jobs, &world->job_settings, &world->settings);
	jobs_world_tick(world, 5);
	assert_near(row(world, "42.head", "cpu.flops").value, 3 * FLOPS_OF_CPU0, 1e-6);
}

#define V1_JOB "/slurm/uid_1000/job_42"

static void set_v1_folder(struct fake_host *fake, const char *hierarchy, const char *number)
{
	fake_host_set(fake, number, "/v1/%s" V1_JOB "/step_0/cgroup.procs", hierarchy);
	fake_host_set(fake, number, "/inode/v1/%s" V1_JOB, hierarchy);
	fake_host_set(fake, number, "/device/v1/%s" V1_JOB, hierarchy);
}

/* Taken for a new cgroup in each hierarchy, its CPU time would count three times. */
static void a_job_is_followed_from_one_v1_hierarchy_to_the_next(void **state)
{
	struct jobs_world *world = *state;
	struct fake_host *fake = world->fake;

	fake_host_set(fake,
		      "1 1 0:1 / /v1/cpuset rw - cgroup cgroup rw,cpuset\n"
		      "2 1 0:2 / /v1/freezer rw - cgroup cgroup rw,freezer\n"
		      "3 1 0:3 / /v1/acct rw - cgroup cgroup rw,cpu,cpuacct\n",
		      "/proc/self/mountinfo");
	jobs_configure(world->daemon.jobs, &world->job_settings, &world->settings);
	fake_host_set(fake, "user 250\nsystem 50\n", "/v1/acct" V1_JOB "/cpuacct.stat");
	set_v1_folder(fake, "freezer", "9");
	jobs_world_tick(world, 4);
	set_v1_folder(fake, "cpuset", "8");
	jobs_world_tick(world, 4);
	set_v1_folder(fake, "cpuset", NULL);
	jobs_world_tick(world, 4);
	set_v1_folder(fake, "freezer", NULL);
	jobs_world_tick(world, 70);
	assert_near(row(world, "42", "time.user").value, 2.5, 0);
	assert_int_equal(listed.n, 1);
	assert_near(job(world, "42")->wallclock, 12, 0.2);
}

static void vanish_when_asked_for_cpus(void *context, const char *path)
{
	struct jobs_world *world = context;

	if (strcmp(path, WORLD_MOUNT "/" JOB("1") "/cpuset.cpus.effective") != 0)
		return;
	world->fake->opening = NULL;
	jobs_world_remove(world, JOB("1"), STEP);
	fake_host_set(world->fake, "-1", "/inode" WORLD_MOUNT "/" JOB("1"));
}

static void a_cgroup_that_vanishes_does_not_claim_the_node(void **state)
{
	struct jobs_world *world = *state;
	size_t n_opens = world->fake->n_perf_opens;

	fake_host_set(world->fake, "0-7", WORLD_MOUNT "/" WORLD_SCOPE "/cpuset.cpus.effective");
	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	jobs_world_make(world, JOB("2"), STEP, "1", 1002);
	jobs_world_tick(world, 5);
	world->fake->context = world;
	world->fake->opening = vanish_when_asked_for_cpus;
	jobs_world_tick(world, 5);
	assert_null(world->fake->opening);
	assert_int_equal(idset_count(&job(world, "1")->cpus), 1);
	assert_near(row(world, "1", "cpu.flops").value, FLOPS_OF_CPU0, 1e-6);
	assert_int_equal(world->fake->n_perf_opens, n_opens);
}

static void totals_survive_a_restart_and_a_new_layout(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	jobs_world_tick(world, 42);
	restart(world, 40);
	jobs_world_tick(world, 20);
	world->settings.flops_detail = true;
	reconciler_configure(world->reconciler, &world->settings);
	jobs_world_tick(world, 100);
	assert_near(job(world, "1")->wallclock, 201, 0.02);
	assert_int_equal(listed.n, 1);
	assert_near(row(world, "1", "cpu.instructions").count, 161e6, 0.03);
	assert_near(row(world, "1", "cpu.instructions").coverage, 0.79, 0.03);
	assert_near(row(world, "1", "time.user").value, 3, 0);

	jobs_world_stop(world);
	jobs_world_remove(world, JOB("1"), STEP);
	fake_host_set(world->fake, "another", "/proc/sys/kernel/random/boot_id");
	fake_host_advance(world->fake, HOUR_NS);
	jobs_world_start(world);
	assert_true(job(world, "1")->stop_ns);
	assert_near(job(world, "1")->wallclock, 201, 0.02);
}

static void run_job(struct jobs_world *world, const char *path, int before_s, int step_s,
		    int after_s)
{
	jobs_world_make(world, path, STEP, "0", 1001);
	jobs_world_tick(world, before_s);
	fake_host_step(world->fake, CLOCK_REALTIME, step_s * SECOND_NS);
	jobs_world_tick(world, after_s);
	tell(world, strrchr(path, '_') + 1, JOB_NO_UID, true);
	jobs_world_remove(world, path, STEP);
	jobs_world_tick(world, 4);
}

static void a_step_back_gives_no_job_the_counts_of_another(void **state)
{
	struct jobs_world *world = *state;

	run_job(world, JOB("1"), 20, 0, 0);
	run_job(world, JOB("2"), 20, 0, 0);
	fake_host_step(world->fake, CLOCK_REALTIME, -24 * SECOND_NS);
	run_job(world, JOB("3"), 30, 0, 0);
	run_job(world, JOB("4"), 80, -10, 80);
	jobs_world_tick(world, 40);
	run_job(world, JOB("5"), 10, -30, 10);
	jobs_world_tick(world, 50);
	assert_near(history_count(world, "job:1", "cpu.flops"), 18 * FLOPS_OF_CPU0, 0.12);
	assert_true(isnan(history_count(world, "job:2", "cpu.flops")));
	assert_true(isnan(history_count(world, "job:3", "cpu.flops")));
	assert_near(history_count(world, "job:4", "cpu.flops"), 158 * FLOPS_OF_CPU0, 0.015);
	assert_true(isnan(history_count(world, "job:5", "cpu.flops")));
	assert_near(row(world, "5", "cpu.flops").count, job(world, "5")->wallclock * FLOPS_OF_CPU0,
		    0.01);
	assert_near(job(world, "5")->wallclock, 20, 0.12);
}

static void a_step_forward_leaves_a_job_its_whole_history(void **state)
{
	struct jobs_world *world = *state;

	run_job(world, JOB("1"), 40, 3600, 40);
	assert_near(history_count(world, "job:1", "cpu.flops"), 78 * FLOPS_OF_CPU0, 0.03);
	assert_near(job(world, "1")->wallclock, 80, 0.03);
	assert_in_range(host_now(world->host, CLOCK_REALTIME) - job(world, "1")->stop_ns,
			3 * SECOND_NS, 5 * SECOND_NS);
}

static void a_step_back_and_a_restart_overwrite_no_job(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_make(world, JOB("1"), STEP, "1", 1001);
	jobs_world_tick(world, 4);
	fake_host_step(world->fake, CLOCK_REALTIME, -HOUR_NS);
	run_job(world, JOB("2"), 4, 0, 0);
	restart(world, 0);
	run_job(world, JOB("3"), 4, 0, 0);
	jobs_world_flush(world);
	assert_int_equal(list(world, "", (struct job_viewer){ true }), 3);
}

static void a_job_that_ends_behind_a_killed_daemon_gets_no_later_counts(void **state)
{
	struct jobs_world *world = *state;

	tell(world, "1", 1001, false);
	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	jobs_world_tick(world, 20);
	jobs_world_kill(world);
	jobs_world_remove(world, JOB("1"), STEP);
	jobs_world_start(world);
	jobs_world_tick(world, 60);
	assert_near(history_count(world, "job:1", "cpu.flops"), 18 * FLOPS_OF_CPU0, 0.12);
}

static void make_many(struct jobs_world *world, int first, int n, bool make)
{
	for (int i = first; i < first + n; i++) {
		char *path = xasprintf("docker/%012x%052x", i, 0);

		if (make)
			jobs_world_make(world, path, "", "0-7", 0);
		else
			jobs_world_remove(world, path, "");
		free(path);
	}
}

static void five_hundred_cgroups_stay_under_the_cap(void **state)
{
	struct jobs_world *world = *state;
	size_t before = fake_host_open_fds(world->fake);

	make_many(world, 1, 500, true);
	jobs_world_tick(world, 3);
	assert_int_equal(jobs_stats(world->daemon.jobs).untracked, 496);
	assert_int_equal(fake_host_open_fds(world->fake) - before, 4 * 8 * (4 + 7));
	assert_contains(row(world, "0000000001f4", "cpu.ipc").detail, "max_counted");
	assert_near(row(world, "0000000001f4", "time.user").value, 3, 0);
	make_many(world, 1, 500, false);
	jobs_world_tick(world, 3);
	assert_int_equal(jobs_stats(world->daemon.jobs).running, 0);
	assert_int_equal(fake_host_open_fds(world->fake), before);
}

static void ten_thousand_short_jobs_leave_everything_bounded(void **state)
{
	struct jobs_world *world = *state;
	size_t before = fake_host_open_fds(world->fake), heap[2] = { 0 };
	int real_stderr = dup(STDERR_FILENO);
	FILE *log = tmpfile();

	check_that(log && real_stderr >= 0, "cannot catch the log");
	world->limits.max_size = STORE_MIN_SIZE;
	store_set_limits(world->store, &world->limits);
	world->job_settings.max_counted = 1;
	log_configure(LOG_DEBUG, false);
	dup2(fileno(log), STDERR_FILENO);
	for (int first = 1; first <= 10000; first += 100) {
		make_many(world, first, 100, true);
		jobs_world_tick(world, 2);
		make_many(world, first, 100, false);
		heap[first > 2000] = MAX(heap[first > 2000], soak_heap_bytes());
	}
	jobs_world_tick(world, 10);
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	long log_bytes = lseek(fileno(log), 0, SEEK_END);

	fclose(log);
	printf("# heap: %zu KiB in the first 2,000 jobs, %zu KiB in the rest; log: %ld bytes\n",
	       heap[0] >> 10, heap[1] >> 10, log_bytes);
	assert_true(heap[1] < heap[0] + (256 << 10));
	assert_int_equal(log_bytes, 0);
	assert_int_equal(fake_host_open_fds(world->fake), before);
	assert_true(store_stats(world->store).size <= STORE_MIN_SIZE);
	assert_int_equal(store_stats(world->store).dropped, 0);
	assert_true(store_stats(world->store).raw_from_ns <
		    host_now(&world->fake->host, CLOCK_REALTIME) - 200 * SECOND_NS);
	assert_in_range(list(world, "", (struct job_viewer){ true }), 200, 1000);
	assert_in_range(listed.n_known, 1, 128);
	assert_string_equal((*listed.records)->id, "000000002710");

	world->limits.keep_jobs_ns = 20 * SECOND_NS;
	store_set_limits(world->store, &world->limits);
	jobs_world_tick(world, 30);
	assert_int_equal(list(world, "", (struct job_viewer){ true }), 128);
}

/* Announces and ends them, all in one step. */
static void end_many(struct jobs_world *world, int first, int n)
{
	for (int i = 0; i < 2 * n; i++) {
		struct job_command *command = job_command_new();

		command->caller.all = true;
		command->end = i % 2;
		command->uid = command->end ? JOB_NO_UID : 1001;
		snprintf(command->id, sizeof(command->id), "%d", first + i / 2);
		jobs_submit(world->daemon.jobs, command);
		job_command_release(command);
	}
	jobs_step(world->daemon.jobs, false);
}

static void many_ended_jobs_ask_for_a_flush(void **state)
{
	struct jobs_world *world = *state;

	end_many(world, 0, 100);
	assert_false(jobs_want_flush(world->daemon.jobs));
	end_many(world, 100, 200);
	assert_true(jobs_want_flush(world->daemon.jobs));
	jobs_world_flush(world);
	jobs_step(world->daemon.jobs, false);
	assert_false(jobs_want_flush(world->daemon.jobs));
}

static void jobs_beyond_what_can_wait_for_the_disk_are_counted_and_logged(void **state)
{
	struct jobs_world *world = *state;
	int real_stderr = dup(STDERR_FILENO);
	FILE *log = tmpfile();
	char said[512] = "";

	check_that(log && real_stderr >= 0, "cannot catch the log");
	tell(world, "long", 1001, false);
	jobs_world_flush(world);
	tell(world, "long", JOB_NO_UID, true);
	dup2(fileno(log), STDERR_FILENO);
	end_many(world, 0, JOBS_MAX_WAITING);
	end_many(world, JOBS_MAX_WAITING, 76);
	uint64_t dropped = jobs_stats(world->daemon.jobs).dropped;

	restart(world, 0);
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	assert_true(pread(fileno(log), said, sizeof(said) - 1, 0) > 0);
	fclose(log);
	assert_int_equal(dropped, 1 + 76);
	assert_contains(said, "reports of 1 jobs");
	assert_contains(said, "reports of 76 jobs");
	assert_int_equal(list(world, "", (struct job_viewer){ true }), JOBS_MAX_WAITING);
	assert_true(job(world, "long")->stop_ns);
}

/* Job 1 owns CPU 0 but for the time in which job 2 is there too, and then has events of its own. */
static void only_the_nodes_counts_are_extended_whichever_came_last(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	for (int turn = 0; turn < 5; turn++) {
		jobs_world_tick(world, 6);
		assert_int_equal(job(world, "1")->attribution,
				 turn % 2 ? ATTRIBUTION_CGROUP : ATTRIBUTION_CPUS);
		double wallclock = job(world, "1")->wallclock;

		assert_near(row(world, "1", "cpu.instructions").count, wallclock * 1e6, 1e-6);
		if (turn % 2)
			jobs_world_remove(world, JOB("2"), STEP);
		else
			jobs_world_make(world, JOB("2"), STEP, "0", 1002);
	}
}

static void a_time_without_a_cgroup_is_not_extended_over(void **state)
{
	struct jobs_world *world = *state;

	tell(world, "1", 1001, false);
	jobs_world_tick(world, 20);
	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	tell(world, "2", 1002, false); /* which makes the daemon scan */
	jobs_world_tick(world, 5);
	assert_near(row(world, "1", "cpu.instructions").count, 5e6, 1e-6);
}

static sem_t directory_is_back;

/* Stands in for the C library's. Only one user has a name, and it comes late. */
int getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **found)
{
	*entry = (struct passwd){ "ada" };
	*found = uid == 7007 && sem_wait(&directory_is_back) == 0 ? entry : NULL;
	return 0;
}

static void a_directory_that_hangs_delays_only_the_name(void **state)
{
	struct jobs_world *world = *state;

	sem_init(&directory_is_back, 0, 0);
	jobs_world_make(world, JOB("1"), STEP, "0", 7007);
	jobs_world_tick(world, 10);
	assert_near(row(world, "1", "cpu.flops").value, FLOPS_OF_CPU0, 1e-6);
	assert_int_equal(job(world, "1")->uid, 7007);
	assert_null(job(world, "1")->user);
	sem_post(&directory_is_back);
	for (int i = 0; i < 1000 && !job(world, "1")->user; i++) {
		usleep(10000);
		jobs_world_tick(world, 1);
	}
	assert_non_null(job(world, "1")->user);
	assert_string_equal(job(world, "1")->user, "ada");
}

static void a_job_pauses_only_its_own_cores(void **state)
{
	struct jobs_world *world = *state;
	struct jobs *jobs = world->daemon.jobs;
	struct pause pause;
	struct error err;
	uint64_t ticket;

	tell(world, "1", 1001, false);
	assert_ok(pauses_add(world->daemon.pauses, 0, "1", HOUR_NS, &pause, &ticket, &err));
	jobs_world_make(world, JOB("1"), STEP, "0-1", 1001);
	jobs_world_make(world, JOB("2"), STEP, "2", 1002);
	jobs_world_tick(world, 10);
	assert_int_equal(row(world, "1", "cpu.ipc").reason, REASON_PAUSED);
	assert_near(row(world, "1", "power.package").value, 100, 1e-6);
	assert_near(row(world, "2", "cpu.flops").value, 3 * FLOPS_OF_CPU0, 1e-6);
	assert_ok(jobs_check_pause(jobs, "1", (struct job_viewer){ .uid = 1001 }, false, &err));
	assert_fails(jobs_check_pause(jobs, "1", (struct job_viewer){ .uid = 1002 }, false, &err),
		     "no job");
	size_t paused = fake_host_open_events(world->fake, PERF_TYPE_RAW);

	tell(world, "1", JOB_NO_UID, true);
	jobs_world_tick(world, 2);
	assert_int_equal(fake_host_open_events(world->fake, PERF_TYPE_RAW), paused / 6 * 8);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(neighbours_get_their_own_cores_and_share_the_socket),
		TEST(cpus_are_owned_only_while_nobody_else_holds_them),
		TEST(a_container_does_not_own_cpus_that_it_only_inherits),
		TEST(a_cgroup_is_counted_again_after_a_cpu_has_been_offline),
		TEST(steps_are_one_job_and_a_reused_id_is_another),
		TEST(a_sluid_is_a_job_before_its_number_is_known),
		TEST(a_sluid_joins_the_job_that_a_prolog_announced),
		TEST(cgroup_v1_is_read_from_each_controller),
		TEST(a_cpuset_is_read_under_noprefix),
		TEST(a_job_is_followed_from_one_v1_hierarchy_to_the_next),
		TEST(a_cgroup_that_vanishes_does_not_claim_the_node),
		TEST(totals_survive_a_restart_and_a_new_layout),
		TEST(a_step_back_gives_no_job_the_counts_of_another),
		TEST(a_step_forward_leaves_a_job_its_whole_history),
		TEST(a_step_back_and_a_restart_overwrite_no_job),
		TEST(a_job_that_ends_behind_a_killed_daemon_gets_no_later_counts),
		TEST(five_hundred_cgroups_stay_under_the_cap),
		TEST(ten_thousand_short_jobs_leave_everything_bounded),
		TEST(many_ended_jobs_ask_for_a_flush),
		TEST(jobs_beyond_what_can_wait_for_the_disk_are_counted_and_logged),
		TEST(only_the_nodes_counts_are_extended_whichever_came_last),
		TEST(a_time_without_a_cgroup_is_not_extended_over),
		TEST(a_directory_that_hangs_delays_only_the_name),
		TEST(a_job_pauses_only_its_own_cores),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
