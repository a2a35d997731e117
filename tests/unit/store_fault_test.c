/* What a store keeps through faults: stuck readers, full disks, SIGKILL and damage. */
#include "tests/unit/store_world.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs until a flush fails. Returns the page faults that went with it. */
static double run_into_failure(struct world *world, int n_per_flush, struct error *err)
{
	world->ticks_per_flush = 0;
	for (int i = 0; i < 1000; i++) {
		world_run(world, n_per_flush);
		if (store_flush(world->store, err) < 0)
			break;
	}
	size_t dropped = store_stats(world->store).dropped;

	assert_in_range(dropped, 1, n_per_flush);
	assert_int_equal(store_stats(world->store).stored + dropped, world->n_intervals);
	world->ticks_per_flush = 25;
	return world_sum(world, world->intervals[world->n_intervals - dropped - 1].end_ns,
			 INT64_MAX)
		.faults;
}

static void a_stuck_reader_cannot_push_it_past_max_size(void **state)
{
	struct world *world = *state;
	struct error err;
	sqlite3 *reader;

	world->limits.max_size = STORE_MIN_SIZE;
	world_start(world, 2);
	world_run(world, 5);
	sqlite3_open_v2(world->path, &reader, SQLITE_OPEN_READONLY, NULL);
	assert_int_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM spans", NULL, NULL, NULL),
			 SQLITE_OK);
	double lost = run_into_failure(world, 1, &err);

	assert_contains(err.text, "keeps a transaction open");
	world_assert_within_size(world);
	sqlite3_close(reader);
	world_run(world, 150);
	world_assert_within_size(world);
	world_assert_stored(world, 0, lost);
}

static void a_full_disk_costs_only_what_is_counted(void **state)
{
	struct world *world = *state;
	struct rlimit old, low;
	struct error err;

	world_start(world, 24);
	world_run(world, 45);
	getrlimit(RLIMIT_FSIZE, &old);
	low = (struct rlimit){ (rlim_t)world_file_size(world, "-wal") + 100000, old.rlim_max };
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &low);
	double lost = run_into_failure(world, 10, &err);

	setrlimit(RLIMIT_FSIZE, &old);
	assert_contains(err.text, world->path);
	world_run(world, 400);
	assert_int_equal(store_stats(world->store).dropped, 10);
	world_assert_stored(world, 0, lost);
	world_close(world);
	assert_near(world_sql(world->path, "SELECT sum(seconds) FROM metric_minutes "
					   "WHERE metric = 'memory.used'"),
		    world->n_intervals - 10, 1e-12);
}

static void record_until_killed(struct world *world, int pipe)
{
	world_open(world);
	do
		world_run(world, world->ticks_per_flush);
	while (write(pipe, "", 1) == 1);
	_exit(1);
}

static void sigkill_loses_at_most_one_flush(void **state)
{
	struct world *world = *state;
	uint64_t seed = 3;
	double before = 0;

	world->limits.keep_raw_ns = 10 * MINUTE_NS;
	world_configure(world, 24, false);
	for (int round = 0; round < 12; round++) {
		int ends[2], flushes = 0, wanted = 1 + (int)(random_next(&seed) % 15);
		char byte;

		assert_int_equal(pipe(ends), 0);
		pid_t child = fork();

		if (child == 0)
			record_until_killed(world, ends[1]);
		close(ends[1]);
		while (read(ends[0], &byte, 1) == 1) {
			if (++flushes != wanted)
				continue;
			usleep((useconds_t)(random_next(&seed) % 1500));
			kill(child, SIGKILL);
		}
		waitpid(child, NULL, 0);
		close(ends[0]);
		assert_true(flushes >= wanted);

		/* Each interval is a second at 150 W. The flush under way is there whole, or not at
		 * all. */
		json_t *total = world_ask(world, "metrics=power.package&total=yes");
		double seconds = rint(answer_count(total, 0) / 150) - before;

		assert_true(seconds == 25 * flushes || seconds == 25 * (flushes + 1));
		before += seconds;
		world_pass(world, (int64_t)seconds * SECOND_NS);
		json_decref(total);
	}
	assert_near(
		world_sql(world->path, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
		1, 0);
}

static void damage_is_reported_and_storing_goes_on(void **state)
{
	static const char *const harms[] = {
		"UPDATE chunks SET data = substr(data, 2)",
		"DELETE FROM chunks WHERE id = 2",
		"UPDATE journal SET checksum = 1",
		"UPDATE batches SET n_records = n_records + 1",
		"UPDATE batches SET n_records = 1e9",
		"UPDATE batches SET n_columns = n_columns - 1",
		"UPDATE batches SET end_seq = end_seq + 1",
		"UPDATE batches SET max_us = 9223372036854775807",
		"UPDATE layouts SET json = '{}'",
		"DELETE FROM layouts",
		"DELETE FROM spans",
	};
	struct world *world = *state;
	char *sound = xstrdup(world->path);
	struct text out = { 0 };
	struct error err;

	world_start(world, 2);
	world_run(world, 330);
	world_close(world);
	for (size_t i = 0; i < ARRAY_SIZE(harms); i++) {
		string_replace(&world->path, xasprintf("%s.%zu", sound, i));
		world_sql(sound, "VACUUM INTO '%s'", world->path);
		world_sql(world->path, "%s", harms[i]);
		check_that(world_try(world, "", &out, &err) == -EBADMSG, "unnoticed: %s", harms[i]);
	}

	/* A damaged journal can be neither resumed nor compacted, and says so once for each. */
	string_replace(&world->path, sound);
	world_sql(sound,
		  "UPDATE journal SET checksum = 1 WHERE id = (SELECT max(id) FROM journal)");
	world_open(world);
	world->ticks_per_flush = 0;
	int failures = 0;

	for (int i = 0; i < 40; i++) {
		world_run(world, 25);
		failures += store_flush(world->store, &err) == -EBADMSG;
	}
	assert_int_equal(failures, 2);
	world_assert_stored(world, WORLD_AT(360), 0);
	text_free(&out);
}

/* Whatever comes of it, the sanitizers see no fault, and nothing hangs or blames the user. */
static void any_number_in_a_batch_is_survived(void **state)
{
	static const char *const fields[] = { "tier",	   "seq",	 "end_seq",	"span",
					      "min_us",	   "max_us",	 "recorded_ns", "n_records",
					      "n_columns", "in_journal", "chunk",	"bytes" };
	static const char *const changes[] = { "* 0",
					       "+ 1",
					       "- 1",
					       "* 0 - 9223372036854775807",
					       "* 0 + 9223372036854775807",
					       "* 0 + 4000000000000000000" };
	static const char *const queries[] = { "by=cpu&scope=cpu3&metrics=cpu.ipc", "total=yes",
					       "metrics=cpu.ipc&from=now&to=+1h&step=45s" };
	struct world *world = *state;
	char *sound = xstrdup(world->path);
	struct text out = { 0 };
	struct error err;
	uint64_t seed = 5;

	world->interval_ns = 400 * MS_NS;
	world->ticks_per_flush = 100;
	world_start(world, 16);
	world_run(world, 590);
	world_close(world);
	world->ticks_per_flush = 0;
	for (size_t i = 0; i < ARRAY_SIZE(fields) * ARRAY_SIZE(changes); i++) {
		const char *field = fields[i / ARRAY_SIZE(changes)];

		string_replace(&world->path, xasprintf("%s.%zu", sound, i));
		world_sql(sound, "PRAGMA synchronous = OFF; VACUUM INTO '%s'", world->path);
		world_sql(
			world->path,
			"PRAGMA synchronous = OFF; UPDATE OR REPLACE batches SET %s = %s %s WHERE "
			"(tier, seq) = (SELECT tier, seq FROM batches LIMIT 1 OFFSET %d)",
			field, field, changes[i % ARRAY_SIZE(changes)],
			(int)(random_next(&seed) % 8));
		for (size_t q = 0; q < ARRAY_SIZE(queries); q++) {
			int status = world_try(world, queries[q], &out, &err);

			check_that(status == 0 || status == -EBADMSG, "%s: %s", field, err.text);
		}
		if (store_open(world->path, "n1", &world->limits, &world->store, &err) < 0)
			continue;
		world_run(world, 20);
		if (store_flush(world->store, &err) < 0)
			assert_contains(err.text, world->path);
		store_close(world->store);
		world->store = NULL;
	}
	text_free(&out);
	free(sound);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_stuck_reader_cannot_push_it_past_max_size),
		WORLD_TEST(a_full_disk_costs_only_what_is_counted),
		WORLD_TEST(sigkill_loses_at_most_one_flush),
		WORLD_TEST(damage_is_reported_and_storing_goes_on),
		WORLD_TEST(any_number_in_a_batch_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
