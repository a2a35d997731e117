/* A batch job's peak memory, CPU time and wallclock, and how each shows what was not watched. */
#include "daemon/jobs/cgroup.h"
#include "store/database.h"
#include "tests/unit/jobs_check.h"

#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#define MIB 1048576.0
#define ESTIMATED (1U << FLAG_ESTIMATED)
#define BOX "docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define BOX_ID "0123456789ab"
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

static void set_bytes(struct jobs_world *world, const char *path, const char *file, long mib)
{
	char *text = xasprintf("%ld\n", mib << 20);

	fake_host_set(world->fake, text, WORLD_MOUNT "/%s/%s", path, file);
	free(text);
}

/* In MiB. As in the kernel, shared memory counts as a file, but is not listed for reclaim. */
static void hold(struct jobs_world *world, const char *path, long anon, long shmem, long cache)
{
	long total = anon + shmem + cache;
	char *stat = xasprintf("anon %ld\nfile %ld\nshmem %ld\ninactive_anon %ld\n"
			       "inactive_file %ld\nactive_file 0\nunevictable 0\n",
			       anon << 20, (shmem + cache) << 20, shmem << 20, (anon + shmem) << 20,
			       cache << 20);

	fake_host_set(world->fake, stat, WORLD_MOUNT "/%s/memory.stat", path);
	set_bytes(world, path, "memory.current", total);
	if (total << 20 > host_read_int(world->host, 0, WORLD_MOUNT "/%s/memory.peak", path))
		set_bytes(world, path, "memory.peak", total);
	free(stat);
}

/* As the main loop does: it steps the jobs only at the times that they ask for. */
static void pass_ms(struct jobs_world *world, int64_t ms)
{
	int64_t end_ns = host_now(world->host, CLOCK_MONOTONIC) + ms * MS_NS;

	for (int64_t now_ns; (now_ns = host_now(world->host, CLOCK_MONOTONIC)) < end_ns;) {
		int64_t due_ns = jobs_step(world->daemon.jobs, false);
		int64_t tick_ns = sampler_tick(world->daemon.sampler);

		due_ns = due_ns < tick_ns ? due_ns : tick_ns;
		fake_host_advance(world->fake, (due_ns < end_ns ? due_ns : end_ns) - now_ns);
	}
}

/* As if inotify had told of a change. */
static void notify(struct jobs_world *world)
{
	jobs_configure(world->daemon.jobs, &world->job_settings, &world->settings);
	jobs_step(world->daemon.jobs, false);
}

static void begin(struct jobs_world *world, const char *path, const char *inner)
{
	jobs_world_make(world, path, inner, "0", 1001);
	notify(world);
}

static void assert_row(struct jobs_world *world, const char *id, const char *metric, double value,
		       double coverage, unsigned int flags)
{
	struct result result = row(world, id, metric);

	check_that(!result.reason && fabs(result.value - value) <= 0.01 * value &&
			   fabs(result.coverage - coverage) <= (coverage < 1 ? 0.02 : 0) &&
			   result.flags == flags,
		   "%s is %g with coverage %g and flags %u", metric, result.value, result.coverage,
		   result.flags);
}

static void half_a_second_is_seen_at_any_phase_without_the_cache(void **state)
{
	struct jobs_world *world = *state;
	long anon = 100;

	begin(world, JOB("1"), STEP);
	for (int i = 0; i < 12; i++, anon += anon / 10) {
		hold(world, JOB("1"), 10, 0, 4000);
		pass_ms(world, 583);
		hold(world, JOB("1"), anon, 50, 4000 - anon - 40); /* the charge stays the same */
		pass_ms(world, 500);
		assert_row(world, "1", ROW_PEAK, (double)(anon + 50) * MIB, 1, 0);
	}
	assert_row(world, "1", ROW_PEAK_WITH_CACHE, 4010 * MIB, 1, 0);
}

static double held(struct jobs_world *world, enum hierarchy hierarchy, const char *stat)
{
	struct mounts mounts = { 0 };

	mounts.folders[hierarchy] = (char *)"/cg";
	fake_host_set(world->fake, stat, "/cg/job/memory.stat");
	return cgroup_read_memory(world->host, &mounts, "job");
}

static void what_cannot_be_reclaimed_counts_once(void **state)
{
	/* Of the locked 700, 500 are anonymous and 200 a file's. */
	assert_near(held(*state, HIERARCHY_UNIFIED,
			 "anon 1000\nfile 9230\nkernel 1111\nkernel_stack 1\npagetables 2\nsock 4\n"
			 "shmem 30\nfile_mapped 5\nanon_thp 800\ninactive_file 4000\n"
			 "active_file 5000\nunevictable 700\nslab_reclaimable 1100\n"
			 "slab_unreclaimable 8\n"),
		    1000 + 30 + 200 + 15, 0);
	/* The keys without total_ leave out the steps' cgroups. */
	assert_near(held(*state, HIERARCHY_MEMORY,
			 "cache 0\nrss 0\nshmem 0\ntotal_cache 9094\ntotal_rss 1000\n"
			 "total_rss_huge 800\ntotal_shmem 30\ntotal_inactive_file 4000\n"
			 "total_active_file 5000\ntotal_unevictable 0\n"),
		    1030, 0);
	assert_near(held(*state, HIERARCHY_MEMORY,
			 "total_cache 9030\ntotal_rss 1000\ntotal_inactive_file 4000\n"
			 "total_active_file 5000\n"),
		    1030, 0);
	assert_true(isnan(held(*state, HIERARCHY_UNIFIED, NULL)));
}

static int n_stat_reads;

static void count_stat_reads(void *context, const char *path)
{
	n_stat_reads += strstr(path, "memory.stat") != NULL;
}

static void nothing_is_read_that_cannot_matter(void **state)
{
	struct jobs_world *world = *state;

	begin(world, BOX, "");
	hold(world, BOX, 100, 0, 0);
	jobs_world_tick(world, 2);
	hold(world, BOX, 60, 0, 30);
	world->fake->opening = count_stat_reads;
	jobs_world_tick(world, 5);
	assert_int_equal(n_stat_reads, 1); /* for the change */
	jobs_world_remove(world, BOX, "");
	notify(world);
	assert_true(jobs_step(world->daemon.jobs, false) >
		    host_now(world->host, CLOCK_MONOTONIC) + MINUTE_NS);
}

static struct jobs *asked;

/* It hangs if the lock is held, which the sampler needs at each tick. */
static void take_the_lock(void *context, const char *path)
{
	if (strstr(path, "/memory.") || strstr(path, "/cpu.stat"))
		jobs_stats(asked);
}

static void no_cgroup_is_read_under_the_lock(void **state)
{
	struct jobs_world *world = *state;

	asked = world->daemon.jobs;
	world->fake->opening = take_the_lock;
	alarm(60);
	begin(world, JOB("1"), STEP);
	hold(world, JOB("1"), 100, 0, 100);
	jobs_world_tick(world, 6);
	tell(world, "1", JOB_NO_UID, true);
	alarm(0);
	world->fake->opening = NULL;
	assert_row(world, "1", ROW_PEAK, 100 * MIB, 1, 0);
}

static void a_restart_marks_the_peak_only_while_it_can_hide_one(void **state)
{
	struct jobs_world *world = *state;

	begin(world, JOB("1"), STEP);
	hold(world, JOB("1"), 100, 0, 2);
	jobs_world_tick(world, 10);
	hold(world, JOB("1"), 20, 0, 2);
	restart(world, 10);
	assert_row(world, "1", ROW_PEAK, 100 * MIB, 1, 0);

	jobs_world_stop(world);
	hold(world, JOB("1"), 300, 0, 2);
	fake_host_advance(world->fake, 20 * SECOND_NS);
	hold(world, JOB("1"), 20, 0, 2);
	jobs_world_start(world);
	restart(world, 0);
	assert_row(world, "1", ROW_PEAK, 100 * MIB, 0.25, ESTIMATED);
	assert_row(world, "1", ROW_PEAK_WITH_CACHE, 302 * MIB, 1, 0);

	hold(world, JOB("1"), 400, 0, 900);
	jobs_world_tick(world, 2);
	assert_row(world, "1", ROW_PEAK, 400 * MIB, 1, 0);
	assert_row(world, "1", ROW_USER, 3, 1, 0);
}

static void the_peak_is_that_of_the_largest_step(void **state)
{
	struct jobs_world *world = *state;

	for (long mib = 200; mib; mib -= 100) {
		begin(world, JOB("1"), STEP);
		hold(world, JOB("1"), mib, 0, 500);
		jobs_world_tick(world, 3);
		jobs_world_remove(world, JOB("1"), STEP);
		notify(world);
		jobs_world_tick(world, 3);
	}
	assert_row(world, "1", ROW_PEAK, 200 * MIB, 1, 0);
}

static void cpu_time_shows_the_moments_before_its_cgroup_vanished(void **state)
{
	struct jobs_world *world = *state;

	begin(world, BOX, "");
	pass_ms(world, 3900);
	fake_host_set(world->fake, "user_usec 3900000\nsystem_usec 0\n",
		      WORLD_MOUNT "/" BOX "/cpu.stat");
	pass_ms(world, 1600); /* the last read is a third of a second before the tick at 5 s */
	jobs_world_remove(world, BOX, "");
	notify(world);
	assert_row(world, BOX_ID, ROW_USER, 3.9, 4.67 / 5.5, 0);
	assert_row(world, BOX_ID, ROW_WALL, 5.5, 1, 0);

	/* A cgroup that was seen empty has used no more. */
	begin(world, BOX, "");
	pass_ms(world, 2000);
	fake_host_set(world->fake, "populated 0\nfrozen 0\n", WORLD_MOUNT "/" BOX "/cgroup.events");
	notify(world);
	pass_ms(world, 500);
	jobs_world_remove(world, BOX, "");
	fake_host_set(world->fake, NULL, WORLD_MOUNT "/" BOX "/cgroup.events");
	notify(world);
	assert_true(job(world, BOX_ID)->stop_ns);
	assert_row(world, BOX_ID, ROW_USER, 3, 1, 0);
}

static void assert_half_unseen(struct jobs_world *world, double wallclock)
{
	assert_true(job(world, "1")->stop_ns);
	assert_row(world, "1", ROW_WALL, wallclock, 0.5, ESTIMATED);
	assert_row(world, "1", ROW_USER, 3, 0.5, 0);
	assert_row(world, "1", ROW_PEAK, 4096, 0.5, ESTIMATED);
}

static void an_end_while_the_daemon_was_down_is_marked(void **state)
{
	struct jobs_world *world = *state;

	tell(world, "1", 1001, false);
	begin(world, JOB("1"), STEP);
	jobs_world_tick(world, 20);
	jobs_world_stop(world);
	jobs_world_remove(world, JOB("1"), STEP);
	fake_host_advance(world->fake, 20 * SECOND_NS);
	jobs_world_start(world);
	restart(world, 0); /* while it waits for the epilog */
	tell(world, "1", JOB_NO_UID, true);
	assert_half_unseen(world, 20);
}

static void an_end_during_a_stall_is_marked(void **state)
{
	struct jobs_world *world = *state;

	begin(world, JOB("1"), STEP);
	jobs_world_tick(world, 40);
	jobs_world_remove(world, JOB("1"), STEP);
	fake_host_advance(world->fake, 40 * SECOND_NS);
	jobs_world_tick(world, 70);
	assert_half_unseen(world, 80);
}

static void reboot(struct jobs_world *world, int down_s)
{
	fake_host_set(world->fake, "another", BOOT_ID);
	fake_host_advance(world->fake, down_s * SECOND_NS);
	fake_host_step(world->fake, CLOCK_BOOTTIME, -host_now(world->host, CLOCK_BOOTTIME));
	jobs_world_start(world);
}

static void an_end_by_a_reboot_is_marked(void **state)
{
	struct jobs_world *world = *state;

	begin(world, JOB("1"), STEP);
	jobs_world_tick(world, 20);
	jobs_world_stop(world);
	jobs_world_remove(world, JOB("1"), STEP);
	reboot(world, 20);
	assert_half_unseen(world, 20);
}

/* As the store does with the jobs that it could not read at the start. */
static void a_job_that_the_store_must_end_is_marked(void **state)
{
	struct jobs_world *world = *state;
	struct job_queue queue = { 0 };
	struct database db;

	begin(world, JOB("1"), STEP);
	jobs_world_tick(world, 5);
	assert_true(database_inspect(&db, world->db_path, embedded_sql) > 0);
	job_table_end_running(&db, &queue);
	database_close(&db);
	assert_int_equal(queue.n_entries, 1);
	assert_int_equal(job_record_find(queue.entries->report, ROW_WALL)->result.flags, ESTIMATED);
	assert_int_equal(job_record_find(queue.entries->report, ROW_USER)->result.flags, ESTIMATED);
	job_queue_free(&queue);
}

static void a_job_that_only_its_prolog_told_of_is_marked(void **state)
{
	struct jobs_world *world = *state;

	tell(world, "1", 1001, false);
	jobs_world_tick(world, 5);
	tell(world, "1", 1002, false);
	assert_int_equal(list(world, "1", (struct job_viewer){ .uid = 1001 }), 1);
	assert_int_equal(job_record_find(*listed.records, ROW_WALL)->result.flags, ESTIMATED);
}

static void a_job_that_is_older_than_the_daemon_is_marked(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_stop(world);
	int pid = jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	int64_t born_s = host_now(world->host, CLOCK_BOOTTIME) / SECOND_NS - 30;

	jobs_world_spawn(world, pid, 1001, (int)(born_s * sysconf(_SC_CLK_TCK)), "./xnet");
	hold(world, JOB("1"), 500, 0, 0);
	hold(world, JOB("1"), 100, 0, 0);
	jobs_world_start(world);
	jobs_world_tick(world, 10);
	assert_row(world, "1", ROW_WALL, 10, 0.25, ESTIMATED);
	assert_row(world, "1", ROW_PEAK, 100 * MIB, 0.25, ESTIMATED);
	assert_row(world, "1", ROW_USER, 3, 1, 0);
}

/* The sampler's frames show no gap, and neither do they for a stall within a long interval. */
static void a_stall_of_the_main_thread_alone_is_marked(void **state)
{
	struct jobs_world *world = *state;

	begin(world, BOX, "");
	jobs_world_tick(world, 40);
	jobs_world_remove(world, BOX, "");
	for (int i = 0; i < 40; i++) {
		fake_host_advance(world->fake, SECOND_NS);
		sampler_tick(world->daemon.sampler);
	}
	notify(world);
	assert_row(world, BOX_ID, ROW_WALL, 80, 0.5, ESTIMATED);
}

static void an_empty_cgroup_may_be_used_during_a_stall(void **state)
{
	struct jobs_world *world = *state;

	fake_host_set(world->fake, "populated 0\n", WORLD_MOUNT "/" BOX "/cgroup.events");
	begin(world, BOX, "");
	jobs_world_tick(world, 40);
	fake_host_advance(world->fake, 40 * SECOND_NS);
	jobs_world_remove(world, BOX, "");
	fake_host_set(world->fake, NULL, WORLD_MOUNT "/" BOX "/cgroup.events");
	notify(world);
	assert_row(world, BOX_ID, ROW_USER, 3, 0.5, 0);
	assert_row(world, BOX_ID, ROW_PEAK, 4096, 0.5, ESTIMATED);
}

static void a_prolog_that_is_heard_late_is_marked(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_tick(world, 2);
	fake_host_advance(world->fake, 30 * SECOND_NS);
	tell(world, "1", 1001, false);
	jobs_world_tick(world, 10);
	assert_row(world, "1", ROW_WALL, 10, 0.25, ESTIMATED);
}

/* As under salloc, between two steps. */
static void an_old_job_without_a_users_process_is_marked(void **state)
{
	struct jobs_world *world = *state;

	jobs_world_stop(world);
	int pid = jobs_world_make(world, JOB("1"), "/step_extern/user", "0", 0);
	int64_t born_s = host_now(world->host, CLOCK_BOOTTIME) / SECOND_NS - 30;

	jobs_world_spawn(world, pid, 0, (int)(born_s * sysconf(_SC_CLK_TCK)), "sleep");
	jobs_world_start(world);
	jobs_world_tick(world, 10);
	assert_row(world, "1", ROW_WALL, 10, 0.25, ESTIMATED);
}

static void an_end_that_only_the_first_scrape_saw_outlasts_a_kill(void **state)
{
	struct jobs_world *world = *state;

	begin(world, BOX, "");
	jobs_world_tick(world, 6);
	fake_host_set(world->fake, "user_usec 5000000\nsystem_usec 0\n",
		      WORLD_MOUNT "/" BOX "/cpu.stat");
	jobs_world_tick(world, 2);
	jobs_world_remove(world, BOX, "");
	notify(world);
	jobs_checkpoint(world->daemon.jobs);
	jobs_world_kill(world);
	jobs_world_start(world);
	jobs_world_flush(world);
	assert_near(row(world, BOX_ID, ROW_USER).value, 5, 0);
}

/*
 * The first release wrote the database, on this fake node with 2 CPUs and the boot id "release".
 * Job 1 had run for 18 s, in the first cgroup made, and its kernel's peak was 9,000,000 bytes.
 */
static void a_job_that_the_first_release_saved_goes_on(void **state)
{
	struct jobs_world *world = *state = jobs_world_new(2);
	char *command = xasprintf("gunzip <tests/fixtures/format1/jobs.db.gz >%s", world->db_path);

	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
	free(command);
	fake_host_set(world->fake, "release", BOOT_ID);
	fake_host_advance(world->fake, 20 * SECOND_NS);
	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	hold(world, JOB("1"), 2, 0, 1);
	jobs_world_start(world);
	jobs_world_tick(world, 18);
	assert_int_equal(job(world, "1")->stop_ns, 0);
	assert_int_equal(listed.n, 1);
	assert_row(world, "1", ROW_WALL, 36, 1, 0);
	assert_row(world, "1", ROW_USER, 3, 1, 0);
	assert_row(world, "1", ROW_PEAK, 2 * MIB, 0.5, ESTIMATED);
	assert_row(world, "1", ROW_PEAK_WITH_CACHE, 9e6, 1, 0);
}

/* With inotify, the cgroups are not looked for unasked. */
static int setup_notified(void **state)
{
	struct jobs_world *world = *state = jobs_world_new(8);

	world->inotify = inotify_init1(IN_NONBLOCK);
	jobs_world_start(world);
	return world->inotify < 0;
}

static int teardown_notified(void **state)
{
	int inotify = ((struct jobs_world *)*state)->inotify;

	teardown(state);
	return close(inotify);
}

#define NOTIFIED(test) cmocka_unit_test_setup_teardown(test, setup_notified, teardown_notified)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		NOTIFIED(half_a_second_is_seen_at_any_phase_without_the_cache),
		NOTIFIED(what_cannot_be_reclaimed_counts_once),
		NOTIFIED(nothing_is_read_that_cannot_matter),
		NOTIFIED(no_cgroup_is_read_under_the_lock),
		NOTIFIED(a_restart_marks_the_peak_only_while_it_can_hide_one),
		NOTIFIED(the_peak_is_that_of_the_largest_step),
		NOTIFIED(cpu_time_shows_the_moments_before_its_cgroup_vanished),
		NOTIFIED(an_end_while_the_daemon_was_down_is_marked),
		NOTIFIED(an_end_during_a_stall_is_marked),
		NOTIFIED(an_end_by_a_reboot_is_marked),
		NOTIFIED(a_job_that_the_store_must_end_is_marked),
		NOTIFIED(a_job_that_only_its_prolog_told_of_is_marked),
		NOTIFIED(a_job_that_is_older_than_the_daemon_is_marked),
		NOTIFIED(a_stall_of_the_main_thread_alone_is_marked),
		NOTIFIED(an_empty_cgroup_may_be_used_during_a_stall),
		NOTIFIED(a_prolog_that_is_heard_late_is_marked),
		NOTIFIED(an_old_job_without_a_users_process_is_marked),
		NOTIFIED(an_end_that_only_the_first_scrape_saw_outlasts_a_kill),
		cmocka_unit_test_teardown(a_job_that_the_first_release_saved_goes_on, teardown),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
