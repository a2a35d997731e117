/* Which databases a store takes, how it migrates them, and who can read them. */
#include "base/host.h"
#include "store/write/open_writer.h"
#include "tests/unit/store_world.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static bool on_nfs, read_only;

/* These take the place of the C library's. */
int statfs(const char *file, struct statfs *buf)
{
	*buf = (struct statfs){ .f_type = on_nfs ? 0x6969 : 0xef53 };
	return access(file, F_OK);
}

int faccessat(int fd, const char *file, int type, int flag)
{
	if (!read_only || !(type & W_OK))
		return access(file, type);
	errno = EROFS;
	return -1;
}

/* Appends a file's bytes. It drops this process's locks on it, so no store may have it open. */
static void slurp(const char *path, struct text *out)
{
	int fd = open(path, O_RDONLY);
	char buffer[4096];

	assert_true(fd >= 0);
	for (ssize_t n = read(fd, buffer, sizeof(buffer)); n > 0;
	     n = read(fd, buffer, sizeof(buffer)))
		text_add_bytes(out, buffer, (size_t)n);
	close(fd);
}

static void spill(const char *path, const char *bytes, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	assert_int_equal(write(fd, bytes, size), size);
	close(fd);
}

/* The names in the folder, and the bytes of the database. */
static struct text fingerprint(const struct world *world)
{
	struct text print = { 0 };
	char **names;
	int n = host_list(host_linux(), world->folder, &names);

	assert_true(n > 0);
	for (int i = 0; i < n; i++)
		text_printf(&print, "%s\n", names[i]);
	strings_free(names, (size_t)n);
	slurp(world->path, &print);
	return print;
}

static void assert_refused_untouched(struct world *world, int status, const char *words)
{
	struct text before = fingerprint(world), out = { 0 };
	struct error err;

	assert_int_equal(store_open(world->path, "n1", &world->limits, &world->store, &err),
			 status);
	assert_contains(err.text, words);
	assert_contains(err.text, world->path);
	assert_int_equal(world_try(world, "", &out, &err), status);
	assert_contains(err.text, words);

	struct text after = fingerprint(world);

	assert_int_equal(after.length, before.length);
	assert_memory_equal(after.data, before.data, before.length);
	text_free(&before);
	text_free(&after);
	text_free(&out);
}

static void record_and_stop(struct world *world)
{
	world_start(world, 2);
	world_run(world, 70);
	world_close(world);
}

static void foreign_files_are_refused_untouched(void **state)
{
	struct world *world = *state;
	const char *prose = "These are somebody's notes, and not a database of any kind.\n";

	spill(world->path, prose, strlen(prose));
	assert_refused_untouched(world, -EPROTO, "is not a hwtally database");
	unlink(world->path);
	world_sql(world->path, "CREATE TABLE recipes (name)");
	assert_refused_untouched(world, -EPROTO, "is not a hwtally database");
	world_sql(world->path, "PRAGMA journal_mode = WAL; PRAGMA user_version = 1");
	assert_refused_untouched(world, -EPROTO, "is not a hwtally database");
	assert_int_equal(truncate(world->path, 2000), 0);
	assert_refused_untouched(world, -EPROTO, "is not a hwtally database");
}

static void a_newer_database_is_refused_untouched(void **state)
{
	struct world *world = *state;

	record_and_stop(world);
	world_sql(world->path, "PRAGMA user_version = 999");
	assert_refused_untouched(world, -EPROTO, "has format 999, which needs a newer hwtally");
	assert_int_equal(truncate(world->path, 40000), 0);
	assert_refused_untouched(world, -EPROTO, "has format 999, which needs a newer hwtally");
}

static void overwrite(const char *path, off_t at, const char *bytes, size_t size)
{
	int fd = open(path, O_WRONLY);

	assert_int_equal(pwrite(fd, bytes, size, at), size);
	close(fd);
}

static void remove_lock(const struct world *world)
{
	char *lock = xasprintf("%s-lock", world->path);

	assert_int_equal(unlink(lock), 0);
	free(lock);
}

static void a_header_that_a_program_changed_by_one_byte_is_no_damage(void **state)
{
	struct world *world = *state;

	record_and_stop(world);
	world_sql(world->path, "PRAGMA user_version = 3");
	assert_refused_untouched(world, -EPROTO, "has format 3, which needs a newer hwtally");
	world_sql(world->path, "PRAGMA user_version = 2; PRAGMA application_id = %d",
		  DATABASE_APPLICATION_ID + 1);
	assert_refused_untouched(world, -EPROTO, "is not a hwtally database");

	/* A copy has only its tables to go by. */
	remove_lock(world);
	world_sql(world->path, "ALTER TABLE node ADD COLUMN rack");
	assert_refused_untouched(world, -EPROTO, "is not a hwtally database");
	world_sql(world->path, "PRAGMA user_version = 3; PRAGMA application_id = %d",
		  DATABASE_APPLICATION_ID);
	assert_refused_untouched(world, -EPROTO, "has format 3, which needs a newer hwtally");
}

static void assert_set_aside_as_it_is(struct world *world, int number)
{
	char *aside = xasprintf("%s.damaged-%d", world->path, number);
	struct text before = { 0 }, after = { 0 };

	slurp(world->path, &before);
	world->n_intervals = 0;
	world_open(world);
	world_run(world, 5);
	world_assert_stored(world, 0, 0);
	world_close(world);
	world_open(world); /* a later run still says so */
	assert_contains(store_stats(world->store).set_aside.text, aside);
	world_close(world);
	slurp(aside, &after);
	assert_int_equal(after.length, before.length);
	assert_memory_equal(after.data, before.data, before.length);
	text_free(&before);
	text_free(&after);
	free(aside);
}

static void damaged_databases_are_set_aside_up_to_a_limit(void **state)
{
	struct world *world = *state;
	char *log = xasprintf("%s-wal", world->path),
	     *first = xasprintf("%s.damaged-1", world->path);
	struct error err;

	record_and_stop(world);
	assert_int_equal(truncate(world->path, 40000), 0);
	assert_set_aside_as_it_is(world, 1);
	assert_int_equal(truncate(world->path, 50), 0);
	assert_set_aside_as_it_is(world, 2);
	spill(world->path, "overwritten", 11);
	assert_set_aside_as_it_is(world, 3);
	spill(world->path, "", 0);
	spill(log, "all that is left", 16);
	assert_set_aside_as_it_is(world, WRITER_MAX_SET_ASIDE);
	assert_int_equal(world_file_size(world, ".damaged-4-wal"), 16);

	assert_int_equal(truncate(world->path, 30000), 0);
	world_open(world);
	assert_fails(store_flush(world->store, &err), "4 are set aside already");
	assert_int_equal(world_file_size(world, ""), 30000);
	assert_int_equal(unlink(first), 0);
	store_mend(world->store);
	world_run(world, 5);
	assert_int_equal(world_file_size(world, ".damaged-1"), 30000);
	free(first);
	free(log);
}

static void a_header_that_only_looks_newer_or_foreign_is_set_aside(void **state)
{
	struct world *world = *state;
	struct text out = { 0 };
	struct error err;

	record_and_stop(world);
	overwrite(world->path, 63, "\3", 1);
	assert_fails(world_try(world, "", &out, &err), "is damaged: its header has been altered");
	assert_set_aside_as_it_is(world, 1);
	overwrite(world->path, 60, "twelve bytes", 12);
	assert_set_aside_as_it_is(world, 2);
	remove_lock(world);
	overwrite(world->path, 63, "\3", 1);
	assert_set_aside_as_it_is(world, 3);
	text_free(&out);
}

/* Otherwise a copy of the newer format would be taken for a damaged one of the older. */
static void each_format_changes_the_schema(void **state)
{
	struct world *world = *state;
	double before = 0;

	for (const struct embedded_file *script = embedded_sql; script->name; script++) {
		double after =
			world_sql(world->path, "%s\n; SELECT total(length(sql)) FROM sqlite_master",
				  script->text);

		assert_true(after != before);
		before = after;
	}
}

static void a_link_leads_to_the_new_database(void **state)
{
	struct world *world = *state;
	char *link = xasprintf("%s/link.db", world->folder);

	record_and_stop(world);
	assert_int_equal(truncate(world->path, 40000), 0);
	assert_int_equal(symlink("history.db", link), 0);
	string_replace(&world->path, link);
	world_open(world);
	world_run(world, 5);
	world_assert_stored(world, WORLD_AT(70), 0);
	assert_contains(store_stats(world->store).set_aside.text, "/history.db.damaged-1");
}

static void a_network_file_system_is_refused(void **state)
{
	struct world *world = *state;
	char *deep = xasprintf("%s/a/b/history.db", world->folder);
	struct error err;

	on_nfs = true;
	int status = store_open(deep, "n1", &world->limits, &world->store, &err);

	on_nfs = false;
	assert_int_equal(status, -EREMOTE);
	assert_contains(err.text, "network file system (NFS)");
	assert_int_equal(rmdir(world->folder), 0); /* so nothing was made in it */
	assert_ok(store_open(deep, "n1", &world->limits, &world->store, &err));
	free(deep);
}

static void a_read_only_file_system_is_waited_for(void **state)
{
	struct world *world = *state;
	struct error err;

	record_and_stop(world);
	read_only = true;
	int opened = store_open(world->path, "n1", &world->limits, &world->store, &err);
	int flushed = opened < 0 ? 0 : store_flush(world->store, &err);

	read_only = false;
	assert_ok(opened);
	assert_fails(flushed, "Read-only file system");
	world_run(world, 5);
	world_assert_stored(world, 0, 0);
}

static void count_restored(void *n, struct job_record *record, const char *job_state)
{
	++*(int *)n;
	job_record_free(record);
}

static void jobs_that_a_start_cannot_restore_are_ended_later(void **state)
{
	struct world *world = *state;
	int n_restored = 0;

	world_start(world, 2);
	world_report_job(world, 7, false);
	world_close(world);
	world_open(world);
	store_running_jobs(world->store, count_restored, &n_restored);
	assert_int_equal(n_restored, 1);
	assert_int_equal(store_last_job_key(world->store), 7);
	world_close(world);

	read_only = true;
	world_open(world);
	store_running_jobs(world->store, count_restored, &n_restored);
	read_only = false;
	assert_int_equal(n_restored, 1);
	world_report_job(world, 8, false);
	world_run(world, 50);
	assert_near(world_sql(world->path, "SELECT sum(key) FROM jobs WHERE stop_us IS NULL"), 8,
		    0);
	assert_near(world_sql(world->path, "SELECT key FROM jobs WHERE state IS NULL AND "
					   "json_extract(report, '$.state') = 'finished'"),
		    7, 0);
}

static void assert_in_child(bool (*holds)(struct world *world), struct world *world)
{
	int status;
	pid_t child = fork();

	if (child == 0)
		_exit(!holds(world));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static bool sqlite_holds_its_lock(struct world *world)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = open(world->path, O_RDWR);

	return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_pid == getppid();
}

static void a_second_daemon_is_refused(void **state)
{
	struct world *world = *state;
	char *link = xasprintf("%s/link.db", world->folder);
	struct store *second = NULL;
	struct error err;

	world_start(world, 2);
	world_run(world, 5);
	assert_int_equal(symlink(world->path, link), 0);
	assert_int_equal(store_open(world->path, "n2", &world->limits, &second, &err), -EBUSY);
	assert_contains(err.text, "in use by another hwtallyd");
	assert_int_equal(store_open(link, "n2", &world->limits, &second, &err), -EBUSY);
	assert_true(world_stored_faults(world, 0, WORLD_START_NS + HOUR_NS) > 0);
	assert_in_child(sqlite_holds_its_lock, world);
	world_close(world);
	world_open(world);
	free(link);
}

static void for_each_file(const struct world *world, mode_t expected, mode_t next)
{
	static const char *const suffixes[] = { "", "-wal", "-shm", "-lock" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *name = xasprintf("%s%s", world->path, suffixes[i]);
		struct stat info;

		assert_int_equal(stat(name, &info), 0);
		assert_int_equal(info.st_mode & 0777, expected);
		assert_int_equal(chmod(name, next), 0);
		free(name);
	}
}

static bool reads_without_privilege(struct world *world)
{
	struct text out = { 0 };
	struct error err;

	if (geteuid() == 0 && setuid(NOBODY) < 0)
		return false;
	if (world_try(world, "metrics=power.package&total=yes", &out, &err) < 0)
		fprintf(stderr, "%s\n", err.text);
	return access(world->folder, W_OK) < 0 &&
	       store_open(world->path, "n1", &world->limits, &world->store, &err) == -EACCES &&
	       strstr(out.data, "\"count\":10500}");
}

static void files_are_private_and_need_no_write_access_to_read(void **state)
{
	struct world *world = *state;
	mode_t mask = umask(077);
	struct text copy = { 0 };

	record_and_stop(world);
	umask(mask);
	for_each_file(world, 0640, 0444);
	chmod(world->folder, 0555);
	assert_in_child(reads_without_privilege, world);

	slurp(world->path, &copy);
	string_replace(&world->path, xasprintf("%s/copy.db", world->folder));
	chmod(world->folder, 0755);
	spill(world->path, copy.data, copy.length);
	chmod(world->path, 0444);
	chmod(world->folder, 0555);
	assert_in_child(reads_without_privilege, world);
	text_free(&copy);
}

static void what_is_no_database_is_named(void **state)
{
	struct world *world = *state;
	struct text out = { 0 };
	struct error err;

	assert_fails(world_try(world, "", &out, &err), "No such file");
	spill(world->path, "", 0);
	assert_fails(world_try(world, "", &out, &err), "is empty");
	world_open(world); /* a daemon may use an empty file */
	assert_ok(world_try(world, "", &out, &err));
	string_replace(&world->path, xstrdup(world->folder));
	assert_fails(world_try(world, "", &out, &err), "or even a file");
	text_free(&out);
}

static int migrate(const char *path, const struct embedded_file *scripts, struct error *err)
{
	struct database db;

	database_connect(&db, path, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
	database_migrate(&db, scripts);
	int status = database_finish(&db, err);

	database_close(&db);
	return status;
}

static void each_migration_runs_once_and_whole(void **state)
{
	struct world *world = *state;
	struct embedded_file scripts[5] = {
		{ "001.sql", "CREATE TABLE t (n); INSERT INTO t VALUES (1) -- no final newline" }
	};
	struct error err;

	assert_ok(migrate(world->path, scripts, &err));
	scripts[1] = (struct embedded_file){ "002.sql", "UPDATE t SET n = n * 10 + 2;" };
	scripts[2] = (struct embedded_file){ "003.sql", "UPDATE t SET n = 0; DROP TABLE nothing;" };
	scripts[3] = (struct embedded_file){ "004.sql", "UPDATE t SET n = n * 10 + 4;" };
	assert_fails(migrate(world->path, scripts, &err), "003.sql");
	assert_near(world_sql(world->path, "SELECT n FROM t"), 12, 0);
	assert_near(world_sql(world->path, "PRAGMA user_version"), 2, 0);

	scripts[2].text = "UPDATE t SET n = n * 10 + 3;";
	assert_ok(migrate(world->path, scripts, &err));
	assert_ok(migrate(world->path, scripts, &err));
	assert_near(world_sql(world->path, "SELECT n FROM t"), 1234, 0);
	assert_near(world_sql(world->path, "PRAGMA user_version"), 4, 0);
}

static void scripts_are_numbered_without_gaps(void **state)
{
	struct world *world = *state;
	long n = 0;

	for (; embedded_sql[n].name; n++)
		assert_int_equal(strtol(embedded_sql[n].name, NULL, 10), n + 1);
	world_sql(world->path,
		  "PRAGMA journal_mode = WAL"); /* empty, but with pages of another size */
	record_and_stop(world);
	assert_near(world_sql(world->path, "PRAGMA user_version"), n, 0);
	assert_near(world_sql(world->path, "PRAGMA page_size"), DATABASE_PAGE_SIZE, 0);
	assert_near(world_sql(world->path, "PRAGMA auto_vacuum"), 2, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(foreign_files_are_refused_untouched),
		WORLD_TEST(a_newer_database_is_refused_untouched),
		WORLD_TEST(damaged_databases_are_set_aside_up_to_a_limit),
		WORLD_TEST(a_header_that_a_program_changed_by_one_byte_is_no_damage),
		WORLD_TEST(a_header_that_only_looks_newer_or_foreign_is_set_aside),
		WORLD_TEST(each_format_changes_the_schema),
		WORLD_TEST(a_link_leads_to_the_new_database),
		WORLD_TEST(a_network_file_system_is_refused),
		WORLD_TEST(a_read_only_file_system_is_waited_for),
		WORLD_TEST(jobs_that_a_start_cannot_restore_are_ended_later),
		WORLD_TEST(a_second_daemon_is_refused),
		WORLD_TEST(files_are_private_and_need_no_write_access_to_read),
		WORLD_TEST(what_is_no_database_is_named),
		WORLD_TEST(each_migration_runs_once_and_whole),
		WORLD_TEST(scripts_are_numbered_without_gaps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
