/* A database of format 1 becomes the present one, whenever a kill or a full disk interrupts that.
 */
#include "store/database.h"
#include "tests/unit/store_disk.h"
#include "tests/unit/store_world.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define N_JOB_ROWS 300

struct fault {
	int calls_left, cause;
};

/* A disk that has filled up stays full. */
static int fail_after_some_calls(void *context, enum disk_call call)
{
	struct fault *fault = context;

	if (call == DISK_READ || (fault->cause == ENOSPC && call != DISK_WRITE))
		return 0;
	return fault->calls_left-- > 0 ? 0 : fault->cause;
}

static void go_back_to_format_1(struct world *world)
{
	world_sql(world->path, "DROP TABLE minute_extremes; ALTER TABLE series DROP COLUMN span");
	world_sql(world->path, "DROP TABLE job_minutes; DROP TABLE cgroup_layouts; DROP INDEX "
			       "job_intervals_by_time; "
			       "CREATE INDEX job_intervals_by_job ON job_intervals (job, end_us); "
			       "DROP TABLE process_stretches; PRAGMA user_version = 1");
}

static void record(struct world *world)
{
	world_start(world, 4);
	world_run(world, 30);
	for (int i = 0; i < N_JOB_ROWS; i++)
		job_queue_add_interval(store_job_queue(world->store),
				       &(struct job_record){ .key = i + 1, .kind = JOB_RUN },
				       world->frame, world->frame);
	world_close(world);
}

static void assert_whole_after_opening(struct world *world)
{
	world_assert_stored(world, WORLD_AT(0), 0);
	world_open(world);
	assert_string_equal(store_stats(world->store).set_aside.text, "");
	world_close(world);
	world_assert_stored(world, WORLD_AT(0), 0);
	assert_near(world_sql(world->path, "PRAGMA user_version"), 2, 0);
	assert_near(world_sql(world->path, "SELECT count(*) FROM job_intervals INDEXED BY "
					   "job_intervals_by_time WHERE end_us > 0"),
		    N_JOB_ROWS, 0);
	assert_near(
		world_sql(world->path, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
		1, 0);
}

/* Returns whether the fault came before the opening was done. */
static bool open_with(struct world *world, struct fault fault)
{
	struct error err;
	int status;
	pid_t child = fork();

	if (child == 0) {
		disk_control(fail_after_some_calls, &fault);
		(void)!store_open(world->path, "n1", &world->limits, &world->store, &err);
		_exit(fault.calls_left < 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(status == SIGKILL || WIFEXITED(status));
	return status != 0;
}

static void interrupt_at_each_call(struct world *world, int cause)
{
	bool interrupted = true;
	int n = 0;

	record(world);
	for (; interrupted; n++) {
		go_back_to_format_1(world);
		interrupted = open_with(world, (struct fault){ n, cause });
		assert_whole_after_opening(world);
	}
	assert_true(n > 10);
}

static void a_kill_at_any_point_loses_nothing(void **state)
{
	interrupt_at_each_call(*state, DISK_KILL);
}

static void a_disk_that_fills_up_at_any_point_loses_nothing(void **state)
{
	interrupt_at_each_call(*state, ENOSPC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_kill_at_any_point_loses_nothing),
		WORLD_TEST(a_disk_that_fills_up_at_any_point_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
