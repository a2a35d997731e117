/* What a store keeps through faults: stuck readers, full disks and damage. */
#include "base/log.h"
#include "store/chunk.h"
#include "store/database.h"
#include "store/write/verify.h"
#include "tests/unit/store_world.h"

#include <endian.h>
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* Runs until a flush fails. */
static void run_into_failure(struct world *world, int n_per_flush, struct error *err)
{
	world->ticks_per_flush = 0;
	for (int i = 0; i < 1000; i++) {
		world_run(world, n_per_flush);
		if (store_flush(world->store, err) < 0)
			break;
	}
	assert_in_range(world->n_intervals - store_stats(world->store).stored, 1, n_per_flush);
	world->ticks_per_flush = 25;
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
	run_into_failure(world, 1, &err);
	assert_contains(err.text, "keeps a transaction open");
	world_assert_within_size(world);
	sqlite3_close(reader);
	world_run(world, 150);
	world_assert_within_size(world);
	world_assert_stored(world, 0, 0);
}

static void a_disk_that_is_full_for_a_while_costs_nothing(void **state)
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
	run_into_failure(world, 10, &err);
	setrlimit(RLIMIT_FSIZE, &old);
	assert_contains(err.text, world->path);
	world_run(world, 400);
	assert_int_equal(store_stats(world->store).dropped, 0);
	world_assert_stored(world, 0, 0);
	world_close(world);
	assert_near(world_sql(world->path, "SELECT sum(seconds) FROM metric_minutes "
					   "WHERE metric = 'memory.used'"),
		    world->n_intervals, 1e-12);
}

static void a_disk_that_stays_full_costs_only_what_is_counted(void **state)
{
	struct world *world = *state;
	struct rlimit old;
	struct error err;
	int failures = 0;

	world_start(world, 2);
	world_run(world, 50);
	world->ticks_per_flush = 0;
	getrlimit(RLIMIT_FSIZE, &old);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, old.rlim_max });
	for (int i = 0; i < 7; i++) {
		world_run(world, 100);
		failures += store_flush(world->store, &err) < 0;
	}
	setrlimit(RLIMIT_FSIZE, &old);
	assert_int_equal(failures, 7);
	world_flush(world);
	assert_int_equal(store_stats(world->store).dropped, 600);
	world_assert_stored(world, 0, world_sum(world, WORLD_AT(50), WORLD_AT(650)).faults);
}

static void jobs_wait_for_the_disk_in_bounded_memory(void **state)
{
	struct world *world = *state;
	struct rlimit old;
	struct error err;

	world_start(world, 2);
	world_run(world, 5);
	getrlimit(RLIMIT_FSIZE, &old);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, old.rlim_max });
	int failures = 0;

	for (int i = 0; i < 2 * (JOB_QUEUE_MAX_HELD + 5); i++) {
		world_report_job(world, 1 + i / 2, i % 2);
		job_queue_add_interval(store_job_queue(world->store),
				       &(struct job_record){ .key = 1 + i / 2, .kind = JOB_RUN },
				       world->frame, world->frame);
		failures += i % 201 == 200 && store_flush(world->store, &err) < 0;
	}
	setrlimit(RLIMIT_FSIZE, &old);
	assert_int_equal(failures, 10);
	world_flush(world);
	assert_int_equal(store_stats(world->store).dropped_jobs, 5);
	assert_int_equal(store_stats(world->store).dropped, 2 * (JOB_QUEUE_MAX_HELD + 5));
	assert_near(world_sql(world->path, "SELECT count(*) FROM jobs JOIN job_places ON job = key "
					   "WHERE key > 5 AND stop_us AND layout"),
		    JOB_QUEUE_MAX_HELD, 0);
}

/* The last n_waiting intervals could not be written to the old one. */
static void assert_new_database_is_begun(struct world *world, int n_waiting)
{
	int64_t from_ns = world->frame->wall_ns - n_waiting * world->interval_ns;

	assert_true(store_needs_mending(world->store));
	store_mend(world->store);
	world_run(world, 5);
	world_assert_stored(world, 0, world_sum(world, 0, from_ns).faults);
}

static void damage_that_a_reader_meets_is_confirmed_and_set_aside(void **state)
{
	static const char *const harms[] = {
		"UPDATE chunks SET data = substr(data, 2)",
		"DELETE FROM chunks WHERE id = 2",
		"UPDATE journal SET checksum = 1",
		"UPDATE batches SET n_records = n_records + 1",
		"UPDATE batches SET n_records = 1e9",
		"UPDATE batches SET max_us = 9223372036854775807",
		"UPDATE batches SET recorded_ns = 4e18",
		"UPDATE layouts SET json = replace(json, '1000 * power', '9000 * power')",
		"DELETE FROM layouts",
		"DELETE FROM spans",
		"DROP TABLE chunks",
		"UPDATE jobs SET report = '{'",
		"UPDATE jobs SET report = replace(report, 'finished', 'finishee')",
		"UPDATE jobs SET stop_us = stop_us + 1",
		"UPDATE jobs SET uid = 1",
		"UPDATE job_places SET cpus = 'x'",
		"UPDATE job_places SET cpus = '0-3'",
		"UPDATE job_places SET from_us = from_us + 1",
		"UPDATE job_places SET job = 2",
		"UPDATE job_intervals SET end_us = end_us - 1",
		"UPDATE job_intervals SET record = zeroblob(length(record))",
	};
	struct world *world = *state;
	char *sound = xstrdup(world->path);
	struct text out = { 0 };
	struct error err;

	world_start(world, 2);
	world_report_job(world, 1, false);
	world_run(world, 330);
	job_queue_add_interval(store_job_queue(world->store),
			       &(struct job_record){ .key = 1, .kind = JOB_RUN }, world->frame,
			       world->frame);
	world_report_job(world, 1, true);
	world_close(world);
	for (size_t i = 0; i < ARRAY_SIZE(harms); i++) {
		struct job_filter filter = {
			.viewer.all = true, .to_ns = INT64_MAX, .sort = "start", .limit = 9
		};
		struct job_list list = { 0 };

		string_replace(&world->path, xasprintf("%s.%zu", sound, i));
		world_sql(sound, "PRAGMA synchronous = OFF; VACUUM INTO '%s'", world->path);
		world_open(world);
		store_verify(world->store);
		assert_false(store_needs_mending(world->store));
		world_sql(world->path, "PRAGMA synchronous = OFF; %s", harms[i]);
		check_that(world_try(world, "", &out, &err) == -EBADMSG ||
				   world_try(world, "scope=job:1", &out, &err) == -EBADMSG ||
				   job_table_list(world->path, &filter, &list, NULL, NULL, &err) ==
					   -EBADMSG,
			   "unnoticed: %s", harms[i]);
		store_verify(world->store);
		assert_new_database_is_begun(world, 0);
		assert_true(world_file_size(world, ".damaged-1") > 0);
		world_close(world);
		job_list_free(&list);
	}
	text_free(&out);
	free(sound);
}

static void damage_that_the_writer_meets_is_set_aside_and_running_jobs_go_on(void **state)
{
	struct world *world = *state;
	char *aside = xasprintf("%s.damaged-1", world->path);
	struct error err;

	world_start(world, 2);
	world_report_job(world, 1, false);
	world_run(world, 100);
	double identity = world_sql(world->path, "SELECT identity FROM node");

	world_sql(world->path, "UPDATE journal SET checksum = 1 WHERE id = 1");
	world->ticks_per_flush = 0;
	world_run(world, 200);
	assert_fails(store_flush(world->store, &err), "is damaged: a chunk");
	world_run(world, 7);
	assert_fails(store_flush(world->store, &err), "is damaged: a chunk");
	world->ticks_per_flush = 25;
	assert_new_database_is_begun(world, 7);
	assert_contains(store_stats(world->store).set_aside.text, aside);
	assert_true(world_sql(world->path, "SELECT identity FROM node") != identity);
	assert_near(world_sql(world->path,
			      "SELECT count(*) FROM jobs, job_places WHERE state = '{}' "
			      "AND layout AND cpus = '0'"),
		    1, 0);

	/* What was still in its log went with it. */
	assert_near(world_sql(aside, "SELECT max(end_seq) FROM batches"), 301, 0);
	assert_int_equal(unlink(aside), 0);
	world_flush(world);
	assert_string_equal(store_stats(world->store).set_aside.text, "");
	free(aside);
}

static void a_database_that_is_moved_or_deleted_is_begun_again(void **state)
{
	struct world *world = *state;
	char *moved = xasprintf("%s.moved", world->path);

	world_start(world, 2);
	world_run(world, 100);
	assert_int_equal(rename(world->path, moved), 0);
	assert_new_database_is_begun(world, 0);
	assert_near(world_sql(moved, "SELECT max(end_seq) FROM batches"), 101, 0);
	world_forget(world);
	assert_new_database_is_begun(world, 0);
	assert_true(world_file_size(world, "-lock") > 0);
	assert_string_equal(store_stats(world->store).set_aside.text, "");
	free(moved);
}

/* Job 1 moves from one CPU to another, and job 2 has events of its own. */
static void record_with_jobs(struct world *world, int n_cpus, int n_intervals)
{
	world->ticks_per_flush = 110;
	world_start(world, n_cpus);
	struct job_queue *queue = store_job_queue(world->store);

	for (int i = 0; i < 2; i++) {
		world_report_job(world, 1, false);
		struct job_entry *entry = &queue->entries[queue->n_entries - 1];

		layout_unref(entry->layout);
		entry->layout = NULL;
		entry->segments->from_ns = world->frame->wall_ns;
		idset_free(&entry->segments->cpus);
		idset_add(&entry->segments->cpus, 3 * i);
		world_run(world, n_intervals / 3);
	}
	world_report_job(world, 1, true);
	world_report_job(world, 2, false);
	queue->entries[queue->n_entries - 1].segments->owned = false;
	for (int i = 0; i < 10; i++) {
		struct frame *from = frame_ref(world->frame);

		world_run(world, 1);
		job_queue_add_interval(queue, &(struct job_record){ .key = 2, .kind = JOB_RUN },
				       from, world->frame);
		frame_unref(from);
	}
	world_report_job(world, 2, true);
	world_run(world, n_intervals / 3);
	world_close(world);
}

struct image {
	uint8_t *sound, *harmed;
	size_t size;
};

static struct image take_image(const struct world *world)
{
	size_t size = (size_t)world_file_size(world, "");
	struct image image = { xzalloc(size), xzalloc(size), size };
	int fd = open(world->path, O_RDONLY);

	assert_int_equal(read(fd, image.sound, size), size);
	close(fd);
	return image;
}

/* The files as a daemon leaves them, and no others. */
static void put_harmed(struct world *world, const struct image *image)
{
	static const char *const suffixes[] = { "", "-wal", "-shm", "-lock" };
	size_t n_intervals = world->n_intervals;

	world_forget(world);
	world->n_intervals = n_intervals;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *name = xasprintf("%s%s", world->path, suffixes[i]);
		int fd = open(name, O_WRONLY | O_CREAT, 0640);
		size_t size = *suffixes[i] ? 0 : image->size;

		assert_int_equal(write(fd, image->harmed, size), size);
		close(fd);
		free(name);
	}
}

/* It stores, in that file or else in a new one. Returns whether it set the file aside. */
static bool assert_writer_copes(struct world *world)
{
	struct error err;

	world_open(world);
	world->ticks_per_flush = 0;
	for (int i = 0; i < 2; i++) {
		world_report_job(world, 3 + i, false);
		job_queue_add_interval(store_job_queue(world->store),
				       &(struct job_record){ .key = 3, .kind = JOB_RUN },
				       world->frame, world->frame);
		world_run(world, 2);
		if (store_flush(world->store, &err) == 0)
			continue;
		check_that(store_needs_mending(world->store), "it is stuck: %s", err.text);
		store_mend(world->store);
	}
	world_close(world);
	return world_file_size(world, ".damaged-1") > 0;
}

static void assert_writer_copes_with_bit(struct world *world, struct image *image, size_t at,
					 int bit)
{
	memcpy(image->harmed, image->sound, image->size);
	image->harmed[at] ^= (uint8_t)(1 << bit);
	put_harmed(world, image);
	assert_writer_copes(world);
}

/* Returns whether the file was set aside. If not, all its history is there, and more is added. */
static bool assert_header_byte_is_survived(struct world *world, struct image *image, size_t at,
					   uint8_t value)
{
	size_t n_intervals = world->n_intervals;

	memcpy(image->harmed, image->sound, image->size);
	image->harmed[at] = value;
	put_harmed(world, image);
	bool aside = assert_writer_copes(world);

	if (!aside) {
		world_open(world);
		store_verify(world->store);
		if (store_needs_mending(world->store))
			store_mend(world->store);
		world_close(world);
		aside = world_file_size(world, ".damaged-1") > 0;
	}
	if (!aside)
		world_assert_stored(world, 0, 0);
	world->n_intervals = n_intervals;
	return aside;
}

static void any_byte_of_the_header_is_harmless_or_set_aside(void **state)
{
	struct world *world = *state;
	long stride = soak_setting("SOAK_STRIDE", 255), n_harms = 0, n_aside = 0;

	record_with_jobs(world, 2, 6);
	struct image image = take_image(world);

	for (size_t at = 0; at < 100; at++) {
		bool names_format = (at >= 60 && at < 64) || (at >= 68 && at < 72);
		long step = names_format ? MIN(stride, 63) : stride;

		for (long flip = 1 + (long)at * 37 % step; flip < 256; flip += step, n_harms++) {
			bool aside = assert_header_byte_is_survived(
				world, &image, at, (uint8_t)(image.sound[at] ^ flip));

			assert_true(aside || !names_format);
			n_aside += aside;
		}
	}
	print_message("# %ld headers: %ld were set aside, and the rest lost nothing\n", n_harms,
		      n_aside);
	free(image.sound);
	free(image.harmed);
}

static void a_damaged_schema_does_not_leave_the_writer_stuck(void **state)
{
	static const char *const in_schema[] = { "PRIMARY KEY CHECK", "1),\n\thost" };
	struct world *world = *state;

	record_with_jobs(world, 2, 6);
	struct image image = take_image(world);

	for (size_t i = 0; i < ARRAY_SIZE(in_schema); i++) {
		const uint8_t *text =
			memmem(image.sound, image.size, in_schema[i], strlen(in_schema[i]));

		assert_non_null(text);
		assert_writer_copes_with_bit(world, &image, (size_t)(text - image.sound), 0);
	}
	free(image.sound);
	free(image.harmed);
}

static void a_batch_that_is_out_of_order_does_not_hang_the_writer(void **state)
{
	static const uint8_t key[] = { 4, 361 >> 8, 361 & 0xff, 421 >> 8, 421 & 0xff };
	struct world *world = *state;

	record_with_jobs(world, 8, 430);
	struct image image = take_image(world);
	const uint8_t *row = memmem(image.sound, image.size, key, sizeof(key));

	assert_non_null(row);
	world_pass(world, MINUTE_NS); /* so that the open minute is replaced */
	assert_writer_copes_with_bit(world, &image, (size_t)(row + 1 - image.sound), 4);
	assert_true(world_file_size(world, ".damaged-1") > 0);
	free(image.sound);
	free(image.harmed);
}

/*
 * Zeroes a block of the disk, or flips a bit: in the header, in any byte that is in use, or in one
 * of any page, which gives small tables their share.
 */
static void harm(struct image *image, uint64_t *seed)
{
	uint8_t *bytes = memcpy(image->harmed, image->sound, image->size);
	uint64_t where = random_next(seed) % 8;
	size_t at = random_next(seed) % (where ? image->size : 100);

	while (where >= 4 && !bytes[at])
		at = random_next(seed) % image->size;
	for (int i = 0; where && !bytes[at] && i < DATABASE_PAGE_SIZE; i++)
		at += random_next(seed) % DATABASE_PAGE_SIZE - at % DATABASE_PAGE_SIZE;
	if (random_next(seed) % 4)
		bytes[at] ^= (uint8_t)(1 << random_next(seed) % 8);
	else
		memset(bytes + at / 4096 * 4096, 0, 4096);
}

static const char *after_host(const struct text *answer)
{
	return strstr(answer->data, "\"from\":");
}

/* A batch whose key is altered cannot be found, so its checksum is never looked at. */
static void assert_only_gaps(const struct world *world)
{
	json_t *answer = world_ask(world, "metrics=cpu.page_faults");

	for (size_t i = 0; i < answer_points(answer); i++) {
		int64_t end_ns = answer_time(answer, i);
		double seconds = answer_number(answer, 0, "seconds", i);

		if (seconds > 0)
			assert_near(answer_number(answer, 0, "values", i) * seconds,
				    world_sum(world, end_ns - lrint(seconds) * SECOND_NS, end_ns)
					    .faults,
				    1e-9);
	}
	json_decref(answer);
}

/* A job or an interval of it that is not found leaves a gap too. */
static void assert_only_gaps_in_job(const struct text *answer_text, const struct text *sound_text)
{
	json_t *answer = json_loads(answer_text->data, 0, NULL);
	json_t *sound = json_loads(sound_text->data, 0, NULL);

	for (size_t i = 0; i < answer_points(answer); i++) {
		size_t same =
			(size_t)((answer_time(answer, i) - answer_time(sound, 0)) / SECOND_NS);

		if (answer_number(answer, 0, "seconds", i) == 1)
			assert_near(answer_number(answer, 0, "values", i),
				    answer_number(sound, 0, "values", same), 0);
	}
	json_decref(answer);
	json_decref(sound);
}

static void random_damage_never_changes_a_value(void **state)
{
	static const char *const queries[] = { "metrics=cpu.ipc&by=cpu&scope=cpu3", "total=yes",
					       "metrics=cpu.page_faults&scope=job:1",
					       "metrics=cpu.page_faults&scope=job:2" };
	struct world *world = *state;
	struct text sound[ARRAY_SIZE(queries)] = { 0 }, out = { 0 };
	uint64_t seed = (uint64_t)soak_setting("SOAK_SEED", 1);
	long n_harms = soak_setting("SOAK_HARMS", 30), n_noticed = 0, n_hidden = 0;
	long n_aside = 0;
	struct error err;

	record_with_jobs(world, 8, 430);
	for (size_t q = 0; q < ARRAY_SIZE(queries); q++)
		assert_ok(world_try(world, queries[q], &sound[q], &err));
	struct image image = take_image(world);

	for (long i = 0; i < n_harms; i++) {
		bool noticed = false, hidden = false;

		harm(&image, &seed);
		put_harmed(world, &image);
		for (size_t q = 0; q < ARRAY_SIZE(queries); q++) {
			int status = world_try(world, queries[q], &out, &err);
			bool of_job = strstr(queries[q], "job");
			bool differs =
				status == 0 && strcmp(after_host(&out), after_host(&sound[q])) != 0;

			check_that(status == 0 || status == -EBADMSG ||
					   (of_job && status == -ENOENT),
				   "harm %ld: %s", i, err.text);
			if (differs && of_job)
				assert_only_gaps_in_job(&out, &sound[q]);
			else if (differs)
				assert_only_gaps(world);
			noticed |= status == -EBADMSG;
			hidden |= differs || status == -ENOENT;
		}
		if (noticed || hidden)
			assert_int_equal(verify_database(world->path, &err), -EBADMSG);
		n_noticed += noticed;
		n_hidden += hidden && !noticed;
		n_aside += assert_writer_copes(world);
	}
	print_message(
		"# %ld harms: %ld failed a query, %ld left a gap, and the rest changed no answer; "
		"the writer set %ld aside\n",
		n_harms, n_noticed, n_hidden, n_aside);
	assert_true(n_hidden <= 1 + n_harms / 25);
	assert_true(n_noticed > n_harms / 4);
	for (size_t q = 0; q < ARRAY_SIZE(queries); q++)
		text_free(&sound[q]);
	text_free(&out);
	free(image.sound);
	free(image.harmed);
}

static void row_checksum(sqlite3_context *context, int n, sqlite3_value **values)
{
	uint64_t words[12];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = htole64((uint64_t)sqlite3_value_int64(values[i]));
	sqlite3_result_int64(context, (int64_t)chunk_checksum(words, sizeof(words)));
}

static int add_row_checksum(sqlite3 *sqlite, char **message, const void *routines)
{
	return sqlite3_create_function(sqlite, "row_checksum", 12, SQLITE_UTF8, NULL, row_checksum,
				       NULL, NULL);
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

	sqlite3_auto_extension((void (*)(void))add_row_checksum);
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
			"(tier, seq) = (SELECT tier, seq FROM batches LIMIT 1 OFFSET %d); "
			"UPDATE batches SET checksum = row_checksum(tier, seq, end_seq, span, "
			"min_us, max_us, recorded_ns, n_records, n_columns, in_journal, chunk, "
			"bytes)",
			field, field, changes[i % ARRAY_SIZE(changes)],
			(int)(random_next(&seed) % 8));
		for (size_t q = 0; q < ARRAY_SIZE(queries); q++) {
			int status = world_try(world, queries[q], &out, &err);

			check_that(status == 0 || status == -EBADMSG, "%s: %s", field, err.text);
		}
		world_open(world);
		store_verify(world->store);
		world_run(world, 20);
		if (store_flush(world->store, &err) < 0)
			assert_contains(err.text, world->path);
		store_close(world->store);
		world->store = NULL;
	}
	text_free(&out);
	free(sound);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_stuck_reader_cannot_push_it_past_max_size),
		WORLD_TEST(a_disk_that_is_full_for_a_while_costs_nothing),
		WORLD_TEST(a_disk_that_stays_full_costs_only_what_is_counted),
		WORLD_TEST(jobs_wait_for_the_disk_in_bounded_memory),
		WORLD_TEST(damage_that_a_reader_meets_is_confirmed_and_set_aside),
		WORLD_TEST(damage_that_the_writer_meets_is_set_aside_and_running_jobs_go_on),
		WORLD_TEST(a_database_that_is_moved_or_deleted_is_begun_again),
		WORLD_TEST(any_byte_of_the_header_is_harmless_or_set_aside),
		WORLD_TEST(a_damaged_schema_does_not_leave_the_writer_stuck),
		WORLD_TEST(a_batch_that_is_out_of_order_does_not_hang_the_writer),
		WORLD_TEST(random_damage_never_changes_a_value),
		WORLD_TEST(any_number_in_a_batch_is_survived),
	};

	cmocka_set_test_filter(argv[1]);
	log_configure(LOG_CRIT, false);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
