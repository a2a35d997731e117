/* Shared memory, from the daemon's sampler to libhwtally. */
#include "client/lib/hwtally.h"
#include "daemon/live/live_eval.h"
#include "daemon/live/shm_plan.h"
#include "daemon/thread.h"
#include "schema/shm_map.h"
#include "tests/support/fake_daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MS 60000

static struct sigaction guard; /* the library's, which cmocka replaces around each test */

static struct hwtally *open_reader(const struct fake_daemon *daemon)
{
	struct hwtally *reader;

	assert_int_equal(hwtally_open(daemon->dir, &reader), HWTALLY_OK);
	return reader;
}

static struct hwtally_metric *find(struct hwtally *reader, const char *name, const char *scope)
{
	struct hwtally_metric *metric;

	assert_int_equal(hwtally_find(reader, name, scope, &metric), HWTALLY_OK);
	return metric;
}

#define read_as(metric, status)                                                                    \
	({                                                                                         \
		struct hwtally_reading reading_;                                                   \
		assert_int_equal(hwtally_read(metric, &reading_), status);                         \
		assert_int_equal(!isnan(reading_.value), (status) == HWTALLY_OK);                  \
		reading_;                                                                          \
	})

static void tick(struct fake_daemon *daemon)
{
	fake_daemon_pass(daemon, daemon->node->settings.interval_ns);
}

static double rate_by_cpu(void *context, const struct perf_event_attr *attr, int cpu)
{
	return 1000.0 * (cpu + 1) * (double)(attr->config + 1);
}

static void compare_level(struct hwtally *reader, struct ring *ring, enum level by)
{
	struct live_eval eval = { .query.by = by };
	struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	struct frame *from = ring_find(ring, GRAIN_TICK, to->seq - 1);
	struct error err;

	assert_ok(live_eval_plan(&eval, ring, &err));
	live_eval_measure(&eval, ring, from, to);
	for (size_t i = 0; i < eval.plan->n_outputs; i++) {
		const struct plan_output *output = &eval.plan->outputs[i];
		const struct result *result = &eval.results[i];
		struct hwtally_metric *metric = find(reader, output->metric->name, output->scope);
		struct hwtally_reading reading =
			read_as(metric, result->reason ? HWTALLY_MISSING : HWTALLY_OK);

		assert_string_equal(hwtally_unit(metric), output->metric->unit);
		assert_int_equal(reading.reason, result->reason);
		assert_int_equal(reading.seq, to->seq);
		assert_int_equal(reading.time_ns, to->wall_ns);
		assert_int_equal(reading.flags, result->flags);
		if (result->reason)
			continue;
		assert_near(reading.value, result->value, 1e-12);
		assert_near(reading.coverage, result->coverage, 1e-12);
		assert_near(reading.seconds, result->seconds, 1e-12);
	}
	frame_unref(from);
	frame_unref(to);
	live_eval_free(&eval);
}

static void every_value_is_the_one_that_http_gives(void **state)
{
	struct fake_daemon *daemon = *state;

	daemon->node->fake->rate = rate_by_cpu;
	daemon->node->settings.interval_ns = 30 * MS_NS; /* faster than /proc can be read */
	fake_host_set_busy(daemon->node->fake, 1, 0.5);
	fake_node_add_event(daemon->node, "clock", "cpu-clock");
	fake_node_add_metric(daemon->node, "ratio", "cpu.page_faults / clock");
	fake_daemon_start(daemon);

	struct hwtally *reader = open_reader(daemon);

	for (int i = 0; i < 12; i++) {
		if (i == 8)
			fake_host_set_online(daemon->node->fake, 3, false);
		tick(daemon);
		for (enum level by = 0; by < N_LEVELS; by++)
			compare_level(reader, sampler_ring(daemon->sampler), by);
	}
	assert_near(read_as(find(reader, "event.clock", "cpu2"), HWTALLY_OK).value, 3000, 1e-9);
	assert_near(read_as(find(reader, "event.clock", "core0"), HWTALLY_OK).value, 3000, 1e-9);
	assert_near(read_as(find(reader, "event.clock", NULL), HWTALLY_OK).value, 6000, 1e-9);
	assert_int_equal(read_as(find(reader, "event.clock", "cpu3"), HWTALLY_MISSING).reason,
			 HWTALLY_REASON_OFFLINE);
	hwtally_close(reader);
}

static void scopes_with_the_same_cpus_are_folded_once(void **state)
{
	struct fake_daemon *daemon = *state;
	struct shm_plan plan;

	daemon->node->settings.defaults = false;
	fake_node_add_event(daemon->node, "clock", "cpu-clock");
	fake_daemon_start(daemon);
	shm_plan_init(&plan, daemon->set->layout);
	assert_int_equal(plan.live->n_outputs, 4 + 2 + 1); /* CPUs, sockets and the node */
	shm_plan_free(&plan);
}

/* A ring with one second, in which the first device counted 1, the second 2 and so on. */
static struct ring *count_on_devices(const char *const (*names)[2], size_t n)
{
	struct layout *layout = layout_new();
	struct shape *shape = shape_new(LEVEL_DEVICE);
	struct ring *ring = ring_new(1 << 20);
	struct error err;

	shape_add_counter(shape, "bytes", "", 1, false);
	for (size_t i = 0; i < n; i++)
		shape_add_row(shape, 0, names[i][0]);
	layout_add_shape(layout, shape);
	metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, "fs.read", "B/s"), "bytes");
	assert_ok(layout_finish(layout, NULL, &err));
	struct frame *from = frame_new(layout), *to = frame_new(layout);

	from->baseline = true;
	to->seq = 1;
	to->mono_ns = thread_now();
	from->mono_ns = to->mono_ns - SECOND_NS;
	for (size_t i = 0; i < n; i++) {
		to->words[shape_row_word(shape, i) + ROW_MEASURED_NS] = SECOND_NS;
		to->words[shape_row_word(shape, i) + ROW_COUNTERS] = i + 1;
	}
	ring_publish(ring, from, GRAIN_SECOND);
	ring_publish(ring, to, GRAIN_SECOND);
	layout_unref(layout);
	return ring;
}

static void a_device_is_found_by_a_name_of_any_length(void **state)
{
	static const char *const names[][2] = {
		{ "fs:/scratch/project/b", "fs:/scratch/project/b" },
		{ "fs:/scratch/project", "fs:/scratch/project" },
		{ "fs:/scratch/project/a \"1\",2", "fs:/scratch/project/a\\ \"1\"\\,2" },
		{ "fs:/", "fs:/" },
	};
	struct fake_daemon *daemon = *state;
	struct ring *ring = count_on_devices(names, ARRAY_SIZE(names));
	struct layout *layout = ring_layout(ring);
	struct shm *shm = shm_new(daemon->dir, "run");
	struct hwtally_metric *metric;
	struct error err;

	assert_ok(shm_prepare(shm, layout, daemon->promised_ns, &err));
	shm_publish(shm, ring);
	struct hwtally *reader = open_reader(daemon);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_near(read_as(find(reader, "fs.read", names[i][1]), HWTALLY_OK).value, i + 1,
			    0);
	assert_int_equal(hwtally_find(reader, "fs.read", "fs:/scratch/project/", &metric),
			 HWTALLY_UNKNOWN_SCOPE);
	hwtally_close(reader);
	shm_free(shm);
	layout_unref(layout);
	ring_free(ring);
}

static void mistakes_are_named(void **state)
{
	struct fake_daemon *daemon = *state;
	struct hwtally_reading reading;
	struct hwtally_metric *metric;
	struct hwtally *reader;

	assert_int_equal(hwtally_open(daemon->dir, &reader), HWTALLY_NO_DAEMON);
	assert_null(reader);
	fake_daemon_start(daemon);
	reader = open_reader(daemon);
	assert_int_equal(hwtally_find(reader, "cpu.bus", NULL, &metric), HWTALLY_UNKNOWN_METRIC);
	assert_int_equal(hwtally_find(reader, "zzz", NULL, &metric), HWTALLY_UNKNOWN_METRIC);
	assert_int_equal(hwtally_find(reader, "cpu.busy", "cpu4", &metric), HWTALLY_UNKNOWN_SCOPE);
	assert_int_equal(hwtally_find(reader, "cpu.busy", "", &metric), HWTALLY_UNKNOWN_SCOPE);
	assert_int_equal(hwtally_find(reader, "memory.used", "cpu0", &metric),
			 HWTALLY_UNKNOWN_SCOPE);
	assert_int_equal(hwtally_find(reader, NULL, NULL, &metric), HWTALLY_INVALID);
	assert_int_equal(hwtally_read(metric, &reading), HWTALLY_INVALID);
	assert_true(isnan(reading.value));
	assert_int_equal(hwtally_wait(reader, -1), HWTALLY_INVALID);
	assert_int_equal(hwtally_wait(NULL, 0), HWTALLY_INVALID);
	assert_int_equal(read_as(find(reader, "gpu.eu_stall", "gpu0"), HWTALLY_MISSING).reason,
			 HWTALLY_REASON_UNSUPPORTED);
	assert_int_equal(read_as(find(reader, "cpu.busy", NULL), HWTALLY_MISSING).reason,
			 HWTALLY_REASON_WARMING_UP);
	hwtally_close(reader);
}

static void the_library_spells_reasons_as_the_daemon_does(void **state)
{
	for (enum reason reason = 0; reason < N_REASONS; reason++)
		assert_string_equal(hwtally_reason_name(reason), reason_name(reason));
	assert_int_equal(HWTALLY_REASON_UNDEFINED, REASON_UNDEFINED);
	assert_int_equal(HWTALLY_FLAG_IMPLAUSIBLE, 1 << FLAG_IMPLAUSIBLE);
	assert_int_equal(HWTALLY_FLAG_PARTIAL, 1 << FLAG_PARTIAL);
	assert_string_equal(hwtally_reason_name(N_REASONS), "unknown");
	for (enum hwtally_status status = 0; status <= HWTALLY_SYSTEM + 1; status++)
		assert_non_null(hwtally_status_text(status));
}

static void a_wait_returns_once_for_each_sample(void **state)
{
	struct fake_daemon *daemon = *state;

	fake_daemon_start(daemon);
	tick(daemon);

	struct hwtally *reader = open_reader(daemon);
	int64_t start_ns = thread_now();

	assert_int_equal(hwtally_wait(reader, 20), HWTALLY_TIMEOUT);
	assert_true(thread_now() - start_ns >= 20 * MS_NS);
	tick(daemon);
	assert_int_equal(hwtally_wait(reader, 0), HWTALLY_OK);
	assert_int_equal(hwtally_wait(reader, 0), HWTALLY_TIMEOUT);
	tick(daemon);
	assert_int_equal(read_as(find(reader, "cpu.busy", NULL), HWTALLY_OK).seq, 3);
	assert_int_equal(hwtally_wait(reader, 0), HWTALLY_TIMEOUT);
	hwtally_close(reader);
}

static void handles_follow_a_reload_and_a_restart(void **state)
{
	struct fake_daemon *daemon = *state;

	daemon->node->fake->rate = rate_by_cpu;
	fake_node_add_event(daemon->node, "b", "cpu-clock");
	fake_daemon_start(daemon);

	struct hwtally *reader = open_reader(daemon);
	struct hwtally_metric *b = find(reader, "event.b", "cpu1");

	fake_node_add_event(daemon->node, "a", "task-clock");
	fake_daemon_reload(daemon);
	assert_int_equal(hwtally_wait(reader, 0), HWTALLY_OK);
	assert_near(read_as(b, HWTALLY_OK).value, 2000, 1e-6); /* from before the reload */

	struct hwtally_metric *a = find(reader, "event.a", "cpu1");

	assert_int_equal(read_as(a, HWTALLY_MISSING).reason, HWTALLY_REASON_WARMING_UP);
	tick(daemon);
	assert_near(read_as(a, HWTALLY_OK).value, 4000, 1e-6);
	assert_near(read_as(b, HWTALLY_OK).value, 2000, 1e-6);

	fake_daemon_stop(daemon);
	read_as(b, HWTALLY_STOPPED);
	assert_int_equal(hwtally_wait(reader, PATIENCE_MS), HWTALLY_STOPPED);
	int64_t start_ns = thread_now();

	assert_int_equal(hwtally_wait(reader, 20), HWTALLY_STOPPED);
	assert_true(thread_now() - start_ns >= 20 * MS_NS);

	daemon->node->settings.events.n--;
	fake_daemon_start(daemon);
	assert_int_equal(hwtally_wait(reader, 0), HWTALLY_TIMEOUT);
	tick(daemon);
	tick(daemon); /* to the very seq that the reader saw last */
	assert_int_equal(hwtally_wait(reader, 0), HWTALLY_OK);
	read_as(a, HWTALLY_UNKNOWN_METRIC);
	assert_string_equal(read_as(b, HWTALLY_OK).instance, "run2");
	hwtally_close(reader);
}

static void an_overdue_sample_is_stale(void **state)
{
	struct fake_daemon *daemon = *state;

	daemon->promised_ns = SECOND_NS;
	fake_daemon_start(daemon);
	tick(daemon);

	struct hwtally *reader = open_reader(daemon);
	struct hwtally_metric *busy = find(reader, "cpu.busy", NULL);

	assert_true(read_as(busy, HWTALLY_STALE).age_ns > 19 * SECOND_NS);
	assert_int_equal(hwtally_wait(reader, 1), HWTALLY_STALE);
	hwtally_close(reader);
}

static void no_cut_gives_a_signal_or_a_value(void **state)
{
	struct fake_daemon *daemon = *state;
	struct stat file;

	sigaction(SIGBUS, &guard, NULL);
	fake_daemon_start(daemon);
	assert_int_equal(stat(daemon->path, &file), 0);
	assert_int_equal(file.st_mode & 0777, 0640);

	struct hwtally *reader = open_reader(daemon), *late;
	struct hwtally_metric *busy = find(reader, "cpu.busy", NULL);
	const off_t sizes[] = { 0, 20, 300, 4096, file.st_size - 8, file.st_size - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		tick(daemon);
		read_as(busy, HWTALLY_OK);
		assert_int_equal(truncate(daemon->path, sizes[i]), 0);
		tick(daemon);
		read_as(busy, HWTALLY_BAD_FILE);
		assert_int_equal(hwtally_wait(reader, PATIENCE_MS), HWTALLY_BAD_FILE);
		assert_int_equal(hwtally_wait(reader, 1), HWTALLY_BAD_FILE);
		assert_int_equal(hwtally_open(daemon->dir, &late), HWTALLY_BAD_FILE);
		fake_daemon_reload(daemon);
	}
	hwtally_close(reader);
}

static void exit_with_7(int number)
{
	_exit(7);
}

/* Before anything has been mapped. Returns the wait status of a child that touches a cut file. */
static int fault_in_another_mapping(void (*handler)(int))
{
	int status = 0;

	if (fork() == 0) {
		int fd = memfd_create("empty", 0);

		signal(SIGBUS, handler);
		shm_map(fd, 1, PROT_READ);
		_exit(*(volatile char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0));
	}
	wait(&status);
	return status;
}

static int status_with_handler, status_without;

static void a_fault_of_the_programs_own_is_passed_on(void **state)
{
	assert_true(WIFEXITED(status_with_handler) && WEXITSTATUS(status_with_handler) == 7);
	assert_true(WIFSIGNALED(status_without) && WTERMSIG(status_without) == SIGBUS);
}

static void foreign_files_are_refused(void **state)
{
	struct fake_daemon *daemon = *state;
	const struct shm_header newer = { SHM_MAGIC, SHM_VERSION + 1 }, other = { "SQLite" };
	struct hwtally *reader;

	assert_int_equal(mkfifo(daemon->path, 0600), 0);
	assert_int_equal(hwtally_open(daemon->dir, &reader), HWTALLY_BAD_FILE);
	unlink(daemon->path);
	int fd = creat(daemon->path, 0600);

	assert_int_equal(pwrite(fd, &other, sizeof(other), 0), sizeof(other));
	assert_int_equal(hwtally_open(daemon->dir, &reader), HWTALLY_BAD_FILE);
	assert_int_equal(pwrite(fd, &newer, sizeof(newer), 0), sizeof(newer));
	assert_int_equal(hwtally_open(daemon->dir, &reader), HWTALLY_BAD_VERSION);
	close(fd);
}

static void the_daemon_goes_on_without_a_file(void **state)
{
	struct fake_daemon *daemon = *state;

	assert_int_equal(mkdir(daemon->path, 0700), 0);
	fake_daemon_start(daemon);
	assert_contains(daemon->note.text, "values.shm: Is a directory");
	tick(daemon);
	rmdir(daemon->path);
	fake_daemon_reload(daemon);
	assert_string_equal(daemon->note.text, "");
	tick(daemon);

	struct hwtally *reader = open_reader(daemon);

	assert_int_equal(read_as(find(reader, "cpu.busy", NULL), HWTALLY_OK).seq, 2);
	hwtally_close(reader);
}

/* In sample number N each CPU counts 1000 N, and runs for all or for half of the time. */
#define RACE_TICK_NS 100000

static uint64_t race_seq;

static double rate_by_seq(void *context, const struct perf_event_attr *attr, int cpu)
{
	return (double)race_seq * 1e7;
}

static double running_by_seq(void *context, const struct perf_event_attr *members, size_t n,
			     int cpu)
{
	return race_seq % 2 ? 0.5 : 1;
}

static bool is_torn(const struct hwtally_reading *reading)
{
	return fabs(reading->value / 1e7 - (double)reading->seq) > 0.1 ||
	       fabs(reading->coverage - (reading->seq % 2 ? 0.5 : 1)) > 0.1;
}

static void start_race(struct fake_daemon *daemon)
{
	daemon->node->fake->rate = rate_by_seq;
	daemon->node->fake->running = running_by_seq;
	daemon->node->settings.interval_ns = RACE_TICK_NS;
	daemon->node->settings.defaults = false;
	fake_node_add_event(daemon->node, "n", "cpu-clock");
	fake_daemon_start(daemon);
	race_seq = 1;
	tick(daemon);
}

struct racer {
	struct hwtally *reader;
	struct hwtally_metric *metric;
	bool waits;
	atomic_int samples;
	int faults;
	pthread_t thread;
};

static void *read_until_stopped(void *argument)
{
	struct racer *racer = argument;
	struct hwtally_reading reading;
	enum hwtally_status status;
	uint64_t last = 0;

	while ((status = hwtally_read(racer->metric, &reading)) != HWTALLY_STOPPED) {
		racer->faults += status != HWTALLY_OK || is_torn(&reading) || reading.seq < last;
		racer->samples += reading.seq != last || status != HWTALLY_OK;
		last = reading.seq;
		if (racer->waits)
			racer->faults +=
				hwtally_wait(racer->reader, PATIENCE_MS) == HWTALLY_TIMEOUT;
	}
	return NULL;
}

static void readers_that_race_the_writer_see_no_torn_value(void **state)
{
	struct fake_daemon *daemon = *state;
	struct racer racers[2] = { { .waits = true }, { .waits = false } };

	start_race(daemon);
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++) {
		racers[i].reader = open_reader(daemon);
		racers[i].metric = find(racers[i].reader, "event.n", "cpu3");
		racers[i].thread = thread_start("reader", read_until_stopped, &racers[i]);
	}
	while (race_seq < 20000 || racers[0].samples < 20 || racers[1].samples < 20) {
		if (++race_seq % 500 == 0) { /* a new file, too */
			daemon->promised_ns++;
			fake_daemon_reload(daemon);
		}
		tick(daemon);
		if (race_seq >= 20000)
			usleep(1000);
	}
	fake_daemon_stop(daemon);
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++) {
		pthread_join(racers[i].thread, NULL);
		assert_int_equal(racers[i].faults, 0);
		hwtally_close(racers[i].reader);
	}
}

static struct shm_header *find_own_mapping(const char *path)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	void *start = NULL;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, path))
			sscanf(line, "%p", &start);
	fclose(maps);
	return start;
}

static void kill_self(int number)
{
	raise(SIGKILL);
}

/* Publishes sample 1, stops, and is killed at the store that reaches sample 2's second page. */
static void write_until_killed(struct fake_daemon *daemon)
{
	size_t page = (size_t)getpagesize();

	for (int cpu = 4; cpu < (int)(page / sizeof(struct shm_value)) + 8; cpu++)
		fake_host_add_cpu(daemon->node->fake, cpu, 1, 1, NULL);
	start_race(daemon);
	raise(SIGSTOP);
	signal(SIGSEGV, kill_self);
	mprotect((char *)find_own_mapping(daemon->path) + page, page, PROT_READ);
	race_seq++;
	tick(daemon);
	_exit(0);
}

static void a_writer_killed_in_mid_update_leaves_a_whole_sample(void **state)
{
	struct fake_daemon *daemon = *state;
	pid_t writer = fork();
	uint64_t unfinished;
	int status;

	if (writer == 0)
		write_until_killed(daemon);
	assert_int_equal(waitpid(writer, &status, WUNTRACED), writer);

	struct hwtally *reader = open_reader(daemon), *late;
	struct hwtally_metric *metric = find(reader, "event.n", "cpu0");
	int fd = open(daemon->path, O_RDONLY);

	kill(writer, SIGCONT);
	assert_int_equal(waitpid(writer, &status, 0), writer);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	assert_int_equal(pread(fd, &unfinished, 8, sizeof(struct shm_header)), 8);
	assert_int_equal(unfinished, 2);
	close(fd);

	struct hwtally_reading reading = read_as(metric, HWTALLY_OK);

	assert_int_equal(reading.seq, 1);
	assert_false(is_torn(&reading));
	assert_int_equal(hwtally_wait(reader, PATIENCE_MS), HWTALLY_DEAD);
	read_as(metric, HWTALLY_DEAD);
	assert_int_equal(hwtally_open(daemon->dir, &late), HWTALLY_DEAD);

	daemon->runs++;
	start_race(daemon);
	assert_int_equal(hwtally_wait(reader, PATIENCE_MS), HWTALLY_OK);
	assert_string_equal(read_as(metric, HWTALLY_OK).instance, "run2");
	hwtally_close(reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_DAEMON_TEST(every_value_is_the_one_that_http_gives),
		FAKE_DAEMON_TEST(scopes_with_the_same_cpus_are_folded_once),
		FAKE_DAEMON_TEST(a_device_is_found_by_a_name_of_any_length),
		FAKE_DAEMON_TEST(mistakes_are_named),
		cmocka_unit_test(the_library_spells_reasons_as_the_daemon_does),
		FAKE_DAEMON_TEST(a_wait_returns_once_for_each_sample),
		FAKE_DAEMON_TEST(handles_follow_a_reload_and_a_restart),
		FAKE_DAEMON_TEST(an_overdue_sample_is_stale),
		FAKE_DAEMON_TEST(no_cut_gives_a_signal_or_a_value),
		cmocka_unit_test(a_fault_of_the_programs_own_is_passed_on),
		FAKE_DAEMON_TEST(foreign_files_are_refused),
		FAKE_DAEMON_TEST(the_daemon_goes_on_without_a_file),
		FAKE_DAEMON_TEST(readers_that_race_the_writer_see_no_torn_value),
		FAKE_DAEMON_TEST(a_writer_killed_in_mid_update_leaves_a_whole_sample),
	};

	status_with_handler = fault_in_another_mapping(exit_with_7);
	status_without = fault_in_another_mapping(SIG_DFL);
	shm_map(-1, 1, PROT_READ);
	sigaction(SIGBUS, NULL, &guard);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
