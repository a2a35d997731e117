/* SIGKILL at random moments, and a failure of each call to the disk in turn. */
#include "base/log.h"
#include "store/write/open_writer.h"
#include "store/write/verify.h"
#include "tests/unit/store_disk.h"
#include "tests/unit/store_world.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TICKS_PER_FLUSH 50

enum phase {
	CREATION,
	MIGRATION,
	COMPACTION,
	RETENTION,
	CHECKPOINT,
	ELSEWHERE,
	N_PHASES
};

static const struct {
	const char *name, *first_statement;
	uint64_t n_moments; /* at least; each is a statement, or a call to the disk */
} phases[N_PHASES] = {
	[CREATION] = { "creation", NULL, 100 },
	[MIGRATION] = { "migration", "CREATE TABLE copy", 18 },
	[COMPACTION] = { "compaction", "INSERT INTO chunks", 50 },
	[RETENTION] = { "retention", "DELETE FROM chunks", 25 },
	[CHECKPOINT] = { "a checkpoint", NULL, 25 },
	[ELSEWHERE] = { "other work", "BEGIN", 0 },
};

/* Shared with the child. */
static struct victim {
	enum phase phase, target;
	uint64_t countdown;
	int n_flushes;
} * victim;

static bool is_the_moment(void)
{
	return victim->phase == victim->target && victim->target != ELSEWHERE &&
	       victim->countdown-- == 0;
}

static int on_statement(unsigned int type, void *context, void *statement, void *text)
{
	for (enum phase phase = 0; phase < N_PHASES && victim->phase != CREATION; phase++)
		if (phases[phase].first_statement &&
		    string_after((char *)text + strspn(text, " "), phases[phase].first_statement))
			victim->phase = phase;
	if (is_the_moment())
		raise(SIGKILL);
	return 0;
}

static int trace_connection(sqlite3 *sqlite, char **message, const void *routines)
{
	return sqlite3_trace_v2(sqlite, SQLITE_TRACE_STMT, on_statement, NULL);
}

static int kill_at_the_moment(void *context, enum disk_call call)
{
	/* Nothing else syncs, once the database exists. */
	if (call == DISK_SYNC && victim->phase != CREATION)
		victim->phase = CHECKPOINT;
	return call != DISK_READ && is_the_moment() ? DISK_KILL : 0;
}

/* A format to come, whose script rewrites all the samples. */
static void migrate_further(const char *path)
{
	struct embedded_file *scripts = NULL;
	struct database db;
	size_t n = 0;

	for (const struct embedded_file *script = embedded_sql; script->name; script++)
		*ARRAY_PUSH(scripts, n) = *script;
	*ARRAY_PUSH(scripts, n) = (struct embedded_file){
		"next.sql", "CREATE TABLE copy AS SELECT * FROM journal; DELETE FROM journal; "
			    "INSERT INTO journal SELECT * FROM copy; DROP TABLE copy;"
	};
	*ARRAY_PUSH(scripts, n) = (struct embedded_file){ 0 };
	database_connect(&db, path, path, SQLITE_OPEN_READWRITE);
	database_migrate(&db, scripts);
	free(scripts);
}

static void work_until_killed(struct world *world, long timer_ns)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	sqlite3_auto_extension((void (*)(void))trace_connection);
	disk_control(kill_at_the_moment, NULL);
	if (victim->target == ELSEWHERE && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
		timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = timer_ns }, NULL);
	if (victim->target == MIGRATION)
		migrate_further(world->path);
	else
		world_open(world);
	victim->phase = ELSEWHERE;
	if (victim->target <= MIGRATION)
		raise(SIGKILL);
	for (; victim->n_flushes < 10000; victim->n_flushes++)
		world_run(world, TICKS_PER_FLUSH);
	_exit(1);
}

/* The child drew the same numbers, so the parent can live through what was stored. */
static void assert_whole_flushes_are_stored(struct world *world)
{
	struct error err;

	assert_ok(verify_database(world->path, &err));
	json_t *total = world_ask(world, "metrics=power.package&total=yes");
	int n = (int)lrint(answer_count(total, 0) / 150) - (int)world->n_intervals;

	json_decref(total);
	check_that(n == TICKS_PER_FLUSH * victim->n_flushes ||
			   n == TICKS_PER_FLUSH * (victim->n_flushes + 1),
		   "%d intervals after %d flushes", n, victim->n_flushes);
	world_run(world, n);
	world_assert_stored(world, 0, 0);
	world_assert_stored(world, world->frame->wall_ns - 100 * SECOND_NS, 0);
}

static void assert_storing_goes_on(struct world *world, size_t n_dropped)
{
	world_open(world);
	world_run(world, TICKS_PER_FLUSH);
	world_flush(world);
	assert_string_equal(store_stats(world->store).set_aside.text, "");
	world_close(world);
	assert_near(
		world_sql(world->path,
			  "SELECT sum(seconds) FROM metric_minutes, pragma_integrity_check, "
			  "pragma_page_size, pragma_auto_vacuum WHERE metric = 'memory.used' AND "
			  "integrity_check = 'ok' AND page_size = 16384 AND auto_vacuum = 2"),
		world->n_intervals - n_dropped, 1e-12);
}

static void prepare(struct world *world)
{
	world->limits.keep_raw_ns = 5 * MINUTE_NS;
	world->limits.max_size = STORE_MIN_SIZE; /* for frequent checkpoints */
	world->ticks_per_flush = TICKS_PER_FLUSH;
	world_configure(world, 8, false);
	disk_control(NULL, NULL);
}

static void kill_once(struct world *world, enum phase target, uint64_t chance)
{
	int format = target == MIGRATION ? (int)world_sql(world->path, "PRAGMA user_version") : 0;
	int status;

	*victim = (struct victim){ target == CREATION ? CREATION : ELSEWHERE, target,
				   target == ELSEWHERE ? 0 : chance % phases[target].n_moments };
	pid_t child = fork();

	if (child == 0)
		work_until_killed(world, 1 + (long)(chance % 15000000));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, SIGKILL);

	/* Before its script or after it, the tables are the same. */
	if (target == MIGRATION)
		assert_near(world_sql(world->path,
				      "PRAGMA user_version = %d; SELECT count(*) FROM "
				      "sqlite_master WHERE name = 'copy'",
				      format),
			    0, 0);
	if (target == CREATION)
		assert_storing_goes_on(world, 0);
	else
		assert_whole_flushes_are_stored(world);
}

static void sigkill_loses_at_most_one_flush(void **state)
{
	static const enum phase life[] = {
		CREATION,  COMPACTION, ELSEWHERE,  RETENTION, CHECKPOINT,
		MIGRATION, ELSEWHERE,  COMPACTION, RETENTION, ELSEWHERE
	};
	struct world *world = *state;
	uint64_t seed = (uint64_t)soak_setting("SOAK_SEED", 1);
	int hits[N_PHASES] = { 0 };

	victim = mmap(NULL, sizeof(*victim), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	prepare(world);
	for (size_t i = 0; i < (size_t)soak_setting("SOAK_KILLS", 20); i++) {
		if (i && i % ARRAY_SIZE(life) == 0) {
			assert_storing_goes_on(world, 0);
			world_forget(world);
		}
		kill_once(world, life[i % ARRAY_SIZE(life)], random_next(&seed));
		hits[victim->phase]++;
	}
	assert_storing_goes_on(world, 0);
	for (enum phase phase = 0; phase < N_PHASES; phase++) {
		print_message("# %d kills in %s\n", hits[phase], phases[phase].name);
		assert_true(hits[phase] > 0 || phase == ELSEWHERE);
	}
	munmap(victim, sizeof(*victim));
}

struct fault {
	const char *name;
	int error;
	int flushes; /* that it lasts for; with 0, one call fails */
	bool of_reads, struck;
	long countdown;
};

static int fail_in_turn(void *context, enum disk_call call)
{
	struct fault *fault = context;

	if ((call == DISK_READ) != fault->of_reads)
		return 0;
	if (fault->struck)
		return fault->flushes > 0 ? fault->error : 0;
	fault->struck = fault->countdown-- == 0;
	return fault->struck ? fault->error : 0;
}

/* The intervals that are not stored. */
struct unstored {
	size_t n_waiting, n_dropped;
	double dropped_faults;
};

static void drop_oldest_waiting(const struct world *world, struct unstored *unstored, size_t n)
{
	assert_true(n <= unstored->n_waiting);
	unstored->n_dropped += n;
	for (; n > 0; n--)
		unstored->dropped_faults +=
			world->intervals[world->n_intervals - unstored->n_waiting--].faults;
}

static void flush_through(struct world *world, struct fault *fault, struct unstored *unstored)
{
	struct error err;

	for (int i = 0; i < 2 * TICKS_PER_FLUSH; i++) {
		struct store_stats before = store_stats(world->store);

		world_run(world, 1);
		unstored->n_waiting += 1 - (store_stats(world->store).stored - before.stored);
		drop_oldest_waiting(world, unstored,
				    store_stats(world->store).dropped - before.dropped);
	}
	uint64_t stored = store_stats(world->store).stored;
	int status = store_flush(world->store, &err);

	if (fault->flushes <= 0 || !fault->struck)
		assert_ok(status);
	if (status < 0)
		assert_contains(err.text, world->path);
	assert_false(store_needs_mending(world->store));
	unstored->n_waiting -= store_stats(world->store).stored - stored;
	assert_true(status < 0 || unstored->n_waiting == 0);
	fault->flushes -= fault->struck;
}

/* It is created, compacts, expires, checkpoints, sees a job start and end, and restarts. */
static bool live_with_fault(struct world *world, struct fault fault)
{
	struct unstored unstored = { 0 };
	struct error err;

	disk_control(fail_in_turn, &fault);
	world_open(world);
	for (int i = 0; i < 8; i++) {
		if (i == 2) {
			drop_oldest_waiting(world, &unstored, unstored.n_waiting);
			store_close(world->store);
			world_open(world);
		}
		if (i == 3 || i == 4)
			world_report_job(world, 1, i == 4);
		flush_through(world, &fault, &unstored);
	}
	disk_control(NULL, NULL);
	fault.flushes = 0;
	flush_through(world, &fault, &unstored);
	world_close(world);
	assert_ok(verify_database(world->path, &err));
	world_assert_stored(world, 0, unstored.dropped_faults);
	assert_near(
		world_sql(world->path, "SELECT count(*) FROM jobs, job_places WHERE stop_us > 0"),
		1, 0);
	assert_storing_goes_on(world, unstored.n_dropped);
	world_forget(world);
	return fault.struck;
}

static void each_call_to_the_disk_may_fail(void **state)
{
	static const struct fault faults[] = {
		{ "one I/O error", EIO, 0 },
		{ "lasting I/O errors", EIO, 2 },
		{ "a disk that stays full", ENOSPC, 2 },
		{ "one read error", EIO, 0, .of_reads = true },
		{ "lasting read errors", EIO, 2, .of_reads = true },
	};
	struct world *world = *state;
	long stride = soak_setting("SOAK_STRIDE", 71);

	prepare(world);
	world->ticks_per_flush = 0;
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct fault fault = faults[i];
		int n = 0;

		fault.countdown = (long)(i * 20) % stride;
		for (; live_with_fault(world, fault); fault.countdown += stride)
			n++;
		print_message("# %s, at %d places\n", fault.name, n);
		assert_true(n * stride > 50);
	}
}

/* As the recorder does. Returns whether a database has been set aside. */
static bool record_minutes(struct world *world, int n)
{
	struct error err;

	for (int i = 0; i < n; i++) {
		if (store_needs_mending(world->store))
			store_mend(world->store);
		world_run(world, 2);
		if (store_flush(world->store, &err) < 0)
			assert_contains(err.text, world->path);
	}
	return world_file_size(world, ".damaged-1") > 0;
}

/* A query meets it in the old chunks, or a start in one of the others. */
static const char *const tables[] = { "chunks", "batches", "sqlite_master" };

static void meet_bad_sector(struct world *world, const char *table)
{
	struct text out = { 0 };
	struct error err;

	world_close(world);
	double page = world_sql(
		world->path,
		"SELECT coalesce(max(rootpage), 1) FROM sqlite_master WHERE name = '%s'", table);

	disk_spoil(world->path, ((off_t)page - 1) * DATABASE_PAGE_SIZE);
	world_open(world);
	assert_fails(world_try(world, "metrics=cpu.ipc", &out, &err), "Input/output error");
	store_verify(world->store);
	text_free(&out);
}

static void begin_with_chunks(struct world *world)
{
	disk_control(NULL, NULL);
	world_forget(world);
	world->interval_ns = MINUTE_NS / 2;
	world->ticks_per_flush = 0;
	world_start(world, 2);
	world_run(world, 310);
}

static void end_outage(struct world *world)
{
	disk_control(NULL, NULL);
	assert_false(record_minutes(world, 3));
	world_flush(world);
	assert_near(world_stored_faults(world, 0, WORLD_AT(9000)),
		    world_sum(world, 0, WORLD_AT(9000)).faults, 0);
}

static void reads_that_fail_for_minutes_set_nothing_aside(void **state)
{
	struct world *world = *state;

	begin_with_chunks(world);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		meet_bad_sector(world, tables[i]);
		assert_false(record_minutes(world, 9));
		end_outage(world);
	}

	/* Outages do not add up. */
	for (int i = 0; i < 2; i++) {
		disk_spoil(world->path, 0);
		store_verify(world->store);
		assert_false(record_minutes(world, 7));
		end_outage(world);
	}
}

static void a_sector_that_stays_unreadable_is_damage(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		begin_with_chunks(world);
		meet_bad_sector(world, tables[i]);
		assert_true(record_minutes(world, 11));
		int64_t from_ns = world->frame->wall_ns;

		record_minutes(world, 1);
		world_assert_stored(world, from_ns, 0);
		world_close(world);
	}
	disk_control(NULL, NULL);
}

static void an_outage_that_also_prevents_renaming_is_forgotten(void **state)
{
	struct world *world = *state;
	char *obstacle = NULL;

	begin_with_chunks(world);
	meet_bad_sector(world, "chunks");
	for (int number = 1; number <= WRITER_MAX_SET_ASIDE; number++) {
		string_replace(&obstacle, xasprintf("%s.damaged-%d", world->path, number));
		assert_int_equal(mknod(obstacle, S_IFREG | 0600, 0), 0);
	}
	record_minutes(world, 12);
	assert_int_equal(unlink(obstacle), 0);
	end_outage(world);
	free(obstacle);
}

static void retention_needs_no_temporary_folder(void **state)
{
	struct world *world = *state;

	prepare(world);
	world_open(world);
	world_run(world, TICKS_PER_FLUSH);
	sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);

	/* Once its files are open, it can open no other. */
	vfs->xSetSystemCall(vfs, "open", (sqlite3_syscall_ptr)abort);
	world_run(world, 1000);
	disk_control(NULL, NULL);
	assert_true(store_stats(world->store).raw_from_ns > WORLD_AT(300));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(sigkill_loses_at_most_one_flush),
		WORLD_TEST(each_call_to_the_disk_may_fail),
		WORLD_TEST(reads_that_fail_for_minutes_set_nothing_aside),
		WORLD_TEST(a_sector_that_stays_unreadable_is_damage),
		WORLD_TEST(an_outage_that_also_prevents_renaming_is_forgotten),
		WORLD_TEST(retention_needs_no_temporary_folder),
	};

	cmocka_set_test_filter(argv[1]);
	log_configure(LOG_CRIT, false);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
