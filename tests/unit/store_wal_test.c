/* What a store keeps when the files of its write-ahead log are deleted or replaced. */
#include "base/log.h"
#include "store/write/verify.h"
#include "tests/unit/store_disk.h"
#include "tests/unit/store_world.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

/* In another process, so that this one keeps its locks. $DB is the database. */
static void shell(const struct world *world, const char *command)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		setenv("DB", world->path, 1);
		execlp("sh", "sh", "-ec", command, NULL);
		_exit(127);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void mend(struct world *world)
{
	if (store_needs_mending(world->store))
		store_mend(world->store);
}

static int setup(void **state)
{
	world_setup(state);
	struct world *world = *state;

	world->ticks_per_flush = 0;
	world_configure(world, 2, false);
	disk_control(NULL, NULL);
	return 0;
}

static void record(struct world *world, int n_intervals)
{
	world_run(world, n_intervals);
	if (world->store) {
		mend(world);
		world_flush(world);
	}
}

/* Leaves 10 intervals in the database and 10 in its log, and an outdated log as $DB.old. */
static void fill_database_and_log(struct world *world)
{
	if (!world->store) {
		world_run(world, 20);
		return;
	}
	record(world, 5);
	shell(world, "cp \"$DB-wal\" \"$DB.old\"");
	record(world, 5);
	world_close(world);
	world_open(world);
	usleep(20000); /* a tick of the file system's clock, which orders the two files */
	record(world, 10);
}

/* A child fills the database, meets the harm, records n_after more intervals and is killed. */
static void kill_after(struct world *world, const char *harm, int n_after)
{
	int status;

	world_forget(world);
	pid_t child = fork();

	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		world_open(world);
	}
	fill_database_and_log(world);
	if (child == 0)
		shell(world, harm);
	if (n_after)
		record(world, n_after);
	if (child == 0)
		raise(SIGKILL);
	assert_int_equal(waitpid(child, &status, 0), child);
	check_that(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "it failed after: %s", harm);
}

static void assert_sound(struct world *world, double lost)
{
	struct error err;

	world_assert_stored(world, 0, lost);
	assert_ok(verify_database(world->path, &err));
	assert_true(world_file_size(world, ".damaged-1") <= 0);
}

static void restart(struct world *world)
{
	world_open(world);
	record(world, 5);
	world_close(world);
}

/* Each of these leaves the log its spare name. */
static const char *const harms[] = {
	"rm \"$DB-wal\"",
	"rm \"$DB-shm\"",
	"rm \"$DB-wal\" \"$DB-shm\"",
	"mv \"$DB.old\" \"$DB-wal\"",
	"rm \"$DB-wal\"; touch \"$DB-wal\"",
	"rm \"$DB-shm\"; yes | head -c 32768 >\"$DB-shm\"",
	": >\"$DB-shm\"",
};

static void a_running_writer_loses_nothing(void **state)
{
	static const char *const worse[] = {
		"rm \"$DB\"-*",
		"rm \"$DB-spare\"; mv \"$DB.old\" \"$DB-wal\"",
	};
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(harms) + ARRAY_SIZE(worse); i++) {
		kill_after(world, i < ARRAY_SIZE(harms) ? harms[i] : worse[i - ARRAY_SIZE(harms)],
			   5);
		assert_sound(world, 0);
		shell(world, "test \"$DB-wal\" -ef \"$DB-spare\"; test -e \"$DB-lock\"");
	}
}

static void a_writer_that_is_killed_before_it_notices_loses_nothing(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(harms); i++) {
		struct text out = { 0 };
		struct error err;

		kill_after(world, harms[i], 0);
		if (strstr(harms[i], "-wal"))
			assert_fails(world_try(world, "", &out, &err), "was deleted or replaced");
		restart(world);
		assert_sound(world, 0);
		text_free(&out);
	}
}

static void a_log_that_is_overwritten_costs_only_what_was_in_it(void **state)
{
	static const char *const overwrites[] = { ": >\"$DB-wal\"", "cp \"$DB.old\" \"$DB-wal\"",
						  "truncate -s 20000 \"$DB-wal\"" };
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(overwrites); i++) {
		kill_after(world, overwrites[i], 5);
		assert_sound(world, world_sum(world, world->intervals[9].end_ns,
					      world->intervals[19].end_ns)
					    .faults);
	}
}

static void a_restored_backup_does_not_get_the_log_of_its_successor(void **state)
{
	struct world *world = *state;

	kill_after(world, "cp \"$DB\" \"$DB.backup\"", 0);
	shell(world, "sleep 0.02; rm \"$DB-wal\" \"$DB-shm\"; cp -p \"$DB.backup\" \"$DB\"");
	double lost = world_sum(world, world->intervals[9].end_ns, INT64_MAX).faults;

	restart(world);
	assert_sound(world, lost);
}

/* As after the clock was set back, or the folder was copied without its times. */
static void a_restored_backup_does_not_get_a_log_that_seems_newer(void **state)
{
	struct world *world = *state;

	kill_after(world, "cp \"$DB\" \"$DB.backup\"", 0);
	shell(world, "rm \"$DB-wal\" \"$DB-shm\"; mv \"$DB.backup\" \"$DB\"; "
		     "touch -d tomorrow \"$DB-spare\"");
	double lost = world_sum(world, world->intervals[9].end_ns, INT64_MAX).faults;

	restart(world);
	assert_sound(world, lost);
}

static void a_deleted_log_is_put_back_after_a_chmod_or_without_the_lock(void **state)
{
	static const char *const chores[] = { "chmod 640 \"$DB\"", "rm \"$DB-lock\"" };
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(chores); i++) {
		kill_after(world, "rm \"$DB-wal\"", 0);
		shell(world, chores[i]);
		restart(world);
		assert_sound(world, 0);
	}
}

/* Such as a release that keeps no spare, after sqlite3 has removed the empty log. */
static void the_log_of_a_later_writer_is_kept(void **state)
{
	struct world *world = *state;
	int status;

	world_open(world);
	record(world, 5);
	world_close(world);
	shell(world, "rm \"$DB-wal\" \"$DB-shm\"; sleep 0.02");
	pid_t child = fork();

	if (child == 0) {
		sqlite3 *db;

		_exit(sqlite3_open(world->path, &db) ||
		      sqlite3_exec(db, "CREATE TABLE later AS SELECT 7 AS n", NULL, NULL, NULL));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_sound(world, 0);
	restart(world);
	assert_near(world_sql(world->path, "SELECT n FROM later"), 7, 0);
}

static void a_log_that_is_put_beside_a_closed_database_is_not_applied(void **state)
{
	struct world *world = *state;

	world_open(world);
	fill_database_and_log(world);
	world_close(world);
	shell(world, "mv \"$DB.old\" \"$DB-wal\"");
	restart(world);
	assert_sound(world, 0);
}

static void a_copy_of_the_folder_is_read_whole(void **state)
{
	struct world *world = *state;

	kill_after(world, ":", 0);
	shell(world, "for s in '' -wal -shm -spare; do cp \"$DB$s\" \"$DB.copy$s\"; done");
	string_replace(&world->path, xasprintf("%s.copy", world->path));
	assert_sound(world, 0);
}

static int fail_to_write(void *context, enum disk_call call)
{
	return call == DISK_WRITE ? ENOSPC : 0;
}

static void a_log_without_a_name_is_held_until_it_can_be_saved(void **state)
{
	struct world *world = *state;
	struct error err;

	world_open(world);
	fill_database_and_log(world);
	shell(world, "rm \"$DB\"-*");
	disk_control(fail_to_write, NULL);
	mend(world);
	disk_control(NULL, NULL);
	assert_fails(store_flush(world->store, &err), "cannot be saved yet");
	record(world, 5);
	assert_sound(world, 0);
}

static void a_deleted_spare_or_lock_is_made_again(void **state)
{
	struct world *world = *state;
	struct store *second = NULL;
	struct error err;

	world_open(world);
	shell(world, "rm \"$DB-spare\" \"$DB-lock\"");
	record(world, 5);
	shell(world, "test \"$DB-wal\" -ef \"$DB-spare\"");
	assert_int_equal(store_open(world->path, "n2", &world->limits, &second, &err), -EBUSY);
}

static void another_programs_checkpoint_is_no_fault(void **state)
{
	struct world *world = *state;

	world_open(world);
	record(world, 5);
	assert_false(store_needs_mending(world->store));
	world_sql(world->path, "SELECT * FROM node; PRAGMA wal_checkpoint(TRUNCATE)");
	assert_int_equal(world_file_size(world, "-wal"), 0);
	assert_false(store_needs_mending(world->store));
}

#define WAL_TEST(test) cmocka_unit_test_setup_teardown(test, setup, world_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WAL_TEST(a_running_writer_loses_nothing),
		WAL_TEST(a_writer_that_is_killed_before_it_notices_loses_nothing),
		WAL_TEST(a_log_that_is_overwritten_costs_only_what_was_in_it),
		WAL_TEST(a_restored_backup_does_not_get_the_log_of_its_successor),
		WAL_TEST(a_restored_backup_does_not_get_a_log_that_seems_newer),
		WAL_TEST(a_deleted_log_is_put_back_after_a_chmod_or_without_the_lock),
		WAL_TEST(the_log_of_a_later_writer_is_kept),
		WAL_TEST(a_log_that_is_put_beside_a_closed_database_is_not_applied),
		WAL_TEST(a_copy_of_the_folder_is_read_whole),
		WAL_TEST(a_log_without_a_name_is_held_until_it_can_be_saved),
		WAL_TEST(a_deleted_spare_or_lock_is_made_again),
		WAL_TEST(another_programs_checkpoint_is_no_fault),
	};

	log_configure(LOG_CRIT, false);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
