/* The sampler, the recorder and a store together, on a fake host and a disk that misbehaves. */
#include "daemon/http/db_worker.h"
#include "daemon/live/live_eval.h"
#include "daemon/sampling/recorder.h"
#include "tests/support/fake_daemon.h"
#include "tests/unit/store_disk.h"
#include "tests/unit/store_world.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#define RATE 4000 /* of event.work: four CPUs at 1000 a second */

struct bench {
	struct fake_daemon *daemon;
	struct world *world; /* for its folder and its queries */
	struct recorder *recorder;
	char *log_path;
	int real_stderr;

	atomic_int disk_error;
	pthread_mutex_t disk; /* writes, or else reads, stall while a test holds it */
	atomic_bool of_reads, called;
};

static int misbehave(void *context, enum disk_call call)
{
	struct bench *bench = context;

	if (call != (bench->of_reads ? DISK_READ : DISK_WRITE))
		return 0;
	bench->called = true;
	pthread_mutex_lock(&bench->disk);
	pthread_mutex_unlock(&bench->disk);
	return bench->disk_error;
}

static struct ring *ring_of(const struct bench *bench)
{
	return sampler_ring(bench->daemon->sampler);
}

static int setup(void **state)
{
	struct bench *bench = xzalloc(sizeof(*bench));

	fake_daemon_setup((void **)&bench->daemon);
	world_setup((void **)&bench->world);
	struct fake_node *node = bench->daemon->node;
	struct world *world = bench->world;

	fake_host_step(node->fake, CLOCK_REALTIME,
		       WORLD_START_NS - host_now(node->host, CLOCK_REALTIME));
	node->settings.defaults = false;
	node->settings.interval_ns = SECOND_NS;
	fake_node_add_event(node, "work", "page-faults");
	fake_daemon_start(bench->daemon);
	pthread_mutex_init(&bench->disk, NULL);
	disk_control(misbehave, bench);
	world->limits.keep_raw_ns = world->limits.keep_minutes_ns = 10 * MINUTE_NS;
	world_open(world);
	bench->recorder =
		recorder_start(world->store, ring_of(bench), MINUTE_NS / 2, &world->limits);
	world->store = NULL;
	bench->log_path = xasprintf("%s/log", world->folder);
	bench->real_stderr = -1;
	*state = bench;
	return 0;
}

static int teardown(void **state)
{
	struct bench *bench = *state;

	recorder_stop(bench->recorder);
	disk_control(NULL, NULL);
	if (bench->real_stderr >= 0 && dup2(bench->real_stderr, STDERR_FILENO) >= 0)
		close(bench->real_stderr);
	world_teardown((void **)&bench->world);
	fake_daemon_teardown((void **)&bench->daemon);
	free(bench->log_path);
	free(bench);
	return 0;
}

static void capture_log(struct bench *bench)
{
	int fd = open(bench->log_path, O_WRONLY | O_CREAT, 0600);

	bench->real_stderr = dup(STDERR_FILENO);
	assert_true(fd >= 0 && dup2(fd, STDERR_FILENO) >= 0);
	close(fd);
}

static int times_logged(const struct bench *bench, const char *words)
{
	struct text log = { 0 };
	struct error err;
	int n = 0;

	assert_ok(host_read_file(host_linux(), bench->log_path, &log, &err));
	for (const char *rest = log.data; rest && (rest = strstr(rest, words)); rest++)
		n++;
	text_free(&log);
	return n;
}

static double live_rate(const struct bench *bench)
{
	struct frame *to = ring_latest(ring_of(bench), GRAIN_TICK, UINT64_MAX);
	struct frame *from = ring_nearest(ring_of(bench), GRAIN_TICK, to->mono_ns - SECOND_NS, to);
	struct live_eval eval = { 0 };
	struct error err;

	assert_ok(query_parse(&eval.query, "event.work", NULL, NULL, &err));
	assert_ok(live_eval_plan(&eval, ring_of(bench), &err));
	live_eval_measure(&eval, ring_of(bench), from, to);
	double rate = eval.results[0].value;

	live_eval_free(&eval);
	frame_unref(from);
	frame_unref(to);
	return rate;
}

static void pass(struct bench *bench, int seconds)
{
	for (int i = 0; i < seconds; i++)
		fake_daemon_pass(bench->daemon, SECOND_NS);
	assert_near(live_rate(bench), RATE, 1e-6);
	assert_int_equal(sampler_stats(bench->daemon->sampler).late_ticks, 0);
}

static void count_flush(void *n_flushes, struct store *store)
{
	++*(atomic_int *)n_flushes;
}

static void hurry(struct bench *bench)
{
	recorder_configure(bench->recorder, MINUTE_NS / 2, &bench->world->limits);
}

/* One may be under way; the next stores all there is, and has ended once a third has begun. */
static struct recorder_status flush(struct bench *bench)
{
	static atomic_int n_flushes;

	recorder_set_feeder(bench->recorder, count_flush, &n_flushes);
	for (int goal = n_flushes + 3; n_flushes < goal; usleep(200))
		hurry(bench);
	return recorder_status(bench->recorder);
}

static double stored_count(const struct bench *bench)
{
	json_t *answer = world_ask(bench->world, "metrics=event.work&total=yes");
	double count = answer_count(answer, 0);

	json_decref(answer);
	return count;
}

static void a_full_disk_is_waited_for_and_logged_once(void **state)
{
	struct bench *bench = *state;

	capture_log(bench);

	/* Now and then a flush gets through. */
	for (int i = 0; i < 9; i++) {
		bench->disk_error = i % 3 ? ENOSPC : 0;
		pass(bench, 5);
		struct recorder_status status = flush(bench);

		if (i % 3)
			assert_contains(status.error.text, "disk is full");
		else
			assert_string_equal(status.error.text, "");
	}
	bench->disk_error = 0;
	for (int i = 0; i < 12; i++) {
		pass(bench, 5);
		assert_string_equal(flush(bench).error.text, "");
	}
	assert_int_equal(flush(bench).stats.dropped, 0);
	assert_int_equal(flush(bench).stats.stored, 105);
	assert_near(stored_count(bench), 105 * RATE, 1e-6);
	assert_int_equal(times_logged(bench, "cannot store history"), 1);
	assert_int_equal(times_logged(bench, "storing history again"), 1);
}

static void stall(struct bench *bench)
{
	pthread_mutex_lock(&bench->disk);
	bench->called = false;
	pass(bench, 5);
	for (hurry(bench); !bench->called; usleep(200))
		continue;
}

static void a_stalled_disk_costs_no_count_and_no_memory(void **state)
{
	struct bench *bench = *state;

	stall(bench);
	pass(bench, 60);
	pthread_mutex_unlock(&bench->disk);
	assert_int_equal(flush(bench).stats.stored, 65);

	/* Beyond the minute that the ring keeps, intervals are stored as one long one. */
	stall(bench);
	pass(bench, 100);
	size_t heap = soak_heap_bytes();

	pass(bench, 400);
	size_t later_heap = soak_heap_bytes();

	pthread_mutex_unlock(&bench->disk);
	assert_in_range(later_heap, 1, heap + 8192);
	assert_int_equal(flush(bench).stats.dropped, 0);
	assert_near(stored_count(bench), 570 * RATE, 1e-6);
}

static void what_a_reload_in_a_long_stall_loses_is_counted(void **state)
{
	struct bench *bench = *state;

	stall(bench);
	pass(bench, 20);
	fake_node_add_event(bench->daemon->node, "other", "context-switches");
	fake_daemon_reload(bench->daemon);
	pass(bench, 100);
	pthread_mutex_unlock(&bench->disk);
	struct store_stats stats = flush(bench).stats;

	assert_true(stats.dropped > 20);
	assert_int_equal(stats.stored + stats.dropped, 126);
	assert_near(stored_count(bench), stats.stored * RATE, 1e-6);
}

static void clock_steps_and_suspend_change_no_rate_and_erase_nothing(void **state)
{
	static const struct {
		int64_t wall_ns, boot_ns;
	} steps[] = { { 0 }, { -HOUR_NS }, { YEAR_NS }, { DAY_NS, DAY_NS }, { -YEAR_NS } };
	struct bench *bench = *state;
	struct fake_host *fake = bench->daemon->node->fake;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		fake_host_step(fake, CLOCK_REALTIME, steps[i].wall_ns);
		fake_host_step(fake, CLOCK_BOOTTIME, steps[i].boot_ns);
		pass(bench, steps[i].boot_ns ? 2 : 1);
		pass(bench, steps[i].boot_ns ? 48 : 49);
		assert_int_equal(flush(bench).stats.raw_from_ns, WORLD_AT(1));
	}

	/* Only the interval that held the suspend is lost. */
	json_t *answer = world_ask(bench->world, "metrics=event.work");
	int n_lost = 0, n_right = 0;

	for (size_t i = 0; i < answer_points(answer); i++) {
		n_lost += strcmp(answer_reason(answer, 0, i), "lost") == 0;
		n_right += fabs(answer_number(answer, 0, "values", i) - RATE) < 0.01;
	}
	json_decref(answer);
	assert_int_equal(n_lost, 1);
	assert_int_equal(n_right, 249);
	assert_near(stored_count(bench), 249 * RATE, 1e-6);
	assert_near(world_sql(bench->world->path,
			      "SELECT max(max(max - %d, %d - min)) < 0.01 FROM "
			      "metric_minutes WHERE metric = 'event.work' AND scope = 'node'",
			      RATE, RATE),
		    1, 0);
}

static void a_false_alarm_sets_nothing_aside(void **state)
{
	struct bench *bench = *state;

	pass(bench, 5);
	recorder_begin_read(bench->recorder);
	recorder_end_read(bench->recorder, -EBADMSG);
	assert_string_equal(flush(bench).stats.set_aside.text, "");
	assert_near(stored_count(bench), 5 * RATE, 1e-6);
}

static struct db_query *ask(struct db_worker *db_worker, bool urgent)
{
	struct db_query *db_query = db_query_new(DB_QUERY_HISTORY);
	struct error err;

	assert_ok(world_parse("metrics=event.work", &db_query->request, &err));
	assert_ok(format_choice_parse(&db_query->format, NULL, NULL, &err));
	db_worker_ask(db_worker, db_query, urgent);
	return db_query;
}

static void abandoned_queries_do_not_pile_up_behind_a_stalled_read(void **state)
{
	struct bench *bench = *state;
	struct daemon_state daemon_state = { .sampler = bench->daemon->sampler,
					     .recorder = bench->recorder,
					     .db_path = bench->world->path,
					     .http_wakeup = -1 };
	struct db_worker *db_worker = db_worker_start(&daemon_state);

	pass(bench, 5);
	flush(bench);
	bench->of_reads = true;
	pthread_mutex_lock(&bench->disk);
	bench->called = false;
	struct db_query *stalled = ask(db_worker, false), *patient = ask(db_worker, false);

	while (!bench->called)
		usleep(200);
	size_t heap = soak_heap_bytes();

	for (int i = 0; i < 1000; i++)
		db_query_release(ask(db_worker, i % 2));
	size_t later_heap = soak_heap_bytes();

	pthread_mutex_unlock(&bench->disk);
	while (!patient->done)
		usleep(200);
	assert_int_equal(patient->status, 0);
	db_query_release(stalled);
	db_query_release(patient);
	db_worker_stop(db_worker);
	assert_in_range(later_heap, 1, heap + 100 * sizeof(struct db_query));
}

#define BENCH_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		BENCH_TEST(a_full_disk_is_waited_for_and_logged_once),
		BENCH_TEST(a_stalled_disk_costs_no_count_and_no_memory),
		BENCH_TEST(what_a_reload_in_a_long_stall_loses_is_counted),
		BENCH_TEST(clock_steps_and_suspend_change_no_rate_and_erase_nothing),
		BENCH_TEST(a_false_alarm_sets_nothing_aside),
		BENCH_TEST(abandoned_queries_do_not_pile_up_behind_a_stalled_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
