/*
 * Queues intervals and commits them. The database is the only truth: after any failure, all that is
 * known about it is read again, exactly as after a restart.
 */
#include "store/write/store.h"

#include "base/log.h"
#include "store/write/open_writer.h"
#include "store/write/span_writer.h"
#include "store/write/verify.h"

#include <sys/param.h>

#define QUEUE_MAX_BYTES (2 << 20) /* unless one record is larger; a full queue is committed */

/* An outage of the disk must not cost the history, so only a read that keeps failing is damage. */
#define REREADS 10
#define REREAD_PAUSE_NS MINUTE_NS

struct store {
	struct writer_lock lock;
	char *host_name;
	struct database db;
	bool connected;
	struct error damage;	      /* if not empty, nothing is written before store_mend() */
	struct error set_aside_error; /* empty unless that failed */
	bool only_unreadable;	      /* the damage is a read that keeps failing */
	int rereads_left;	      /* 0 unless a read has failed */
	int64_t reread_in_ns;	      /* of recorded time */
	struct tiers tiers;
	struct retention retention;
	struct span_writer span;
	bool loaded; /* tiers and retention agree with the database */

	struct layout *queue_layout;
	uint64_t *queue;
	size_t n_queued, queue_words;
	struct process_queue processes;
	struct job_queue jobs;
	struct job_progress jobs_written;
	int64_t last_job_key;
	bool has_orphans; /* the jobs that are stored as running could not be given back */

	int status; /* the first failure since the last flush */
	struct error failure;
	struct store_stats stats;
};

static int64_t oldest_ns(const struct tier_stats *stats)
{
	return stats->bytes ? MIN(stats->oldest.min_us, RECORD_MAX_US) * US_NS : 0;
}

static void load(struct store *store)
{
	if (store->loaded)
		return;
	database_run(&store->db, SQL("BEGIN"));
	tiers_load(&store->tiers);
	job_table_load(&store->db, &store->retention.jobs);
	process_table_load(&store->db, &store->retention.processes);
	retention_commit(&store->retention);
	store->loaded = true;
}

/* Commits or rolls back, and after a failure forgets what is cached of the database. */
static int finish_work(struct store *store, struct error *err)
{
	int status = database_finish(&store->db, err);

	store->stats.size = (uint64_t)(store->retention.file_bytes + store->retention.log_bytes);
	if (status == 0) {
		store->stats.raw_from_ns = oldest_ns(&store->tiers.stats[TIER_RAW]);
		store->stats.minutes_from_ns = oldest_ns(&store->tiers.stats[TIER_MINUTES]);
		return 0;
	}
	store->loaded = false;
	span_writer_forget(&store->span);

	/* If the log can be written back, it is used again from its start and need not grow. */
	if (database_fault_may_pass(status))
		sqlite3_wal_checkpoint(store->db.sqlite, NULL);
	return status;
}

/* An unchanged name writes nothing, so that a daemon can start on a full disk. */
static void write_host_name(struct database *db, const char *host_name)
{
	sqlite3_stmt *insert = database_query(
		db, SQL("INSERT INTO node VALUES (1, ?1, abs(random() / 2)) "
			"ON CONFLICT (id) DO UPDATE SET host = ?1 WHERE host <> ?1"));

	sqlite3_bind_text(insert, 1, host_name, -1, SQLITE_STATIC);
	database_step(db, insert);
}

/* Unlike an orderly close, this does not write the log back into what may be a damaged file. */
static void disconnect(struct store *store)
{
	span_writer_forget(&store->span);
	if (store->db.sqlite)
		sqlite3_db_config(store->db.sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	database_close(&store->db);
	store->connected = store->loaded = store->retention.limits_applied = false;
}

static int connect_to_write(struct store *store, struct error *err)
{
	int status = writer_open(&store->lock, &store->db, err);

	if (status == 0) {
		load(store);
		write_host_name(&store->db, store->host_name);
		status = finish_work(store, err);
	}
	if (status < 0) {
		disconnect(store);
		return status;
	}
	sqlite3_wal_checkpoint(store->db.sqlite, NULL); /* the file alone is now a database */
	store->connected = true;
	return 0;
}

typedef void work_fn(struct store *store);

static int try_once(struct store *store, work_fn *work, struct error *err)
{
	int status = store->connected ? 0 : connect_to_write(store, err);

	if (status < 0)
		return status;
	load(store);
	work(store);
	status = finish_work(store, err);
	writer_note_fingerprint(&store->lock, &store->db);
	if (status == -EBADF)
		disconnect(store);
	return status;
}

static void note_failed_read(struct store *store)
{
	if (store->rereads_left)
		return;
	store->rereads_left = REREADS;
	store->reread_in_ns = REREAD_PAUSE_NS;
}

/* Returns whether it succeeded. Work must be safe to repeat after a failure. */
static bool attempt(struct store *store, work_fn *work)
{
	struct error err = *store->set_aside_error.text ? store->set_aside_error : store->damage;
	int status = -EBADMSG;

	if (!*store->damage.text)
		status = try_once(store, work, &err);

	/*
	 * Damage counts only if it is met twice. And on a full disk, the checkpoint after a failure
	 * may have made room in the log.
	 */
	if (!*store->damage.text && (status == -EBADMSG || database_fault_may_pass(status)))
		status = try_once(store, work, &err);
	if (status == -EBADMSG && !*store->damage.text)
		store->damage = err;
	if (status == -ENODATA)
		note_failed_read(store);
	if (status < 0 && store->status == 0) {
		store->status = status;
		store->failure = err;
	}
	return status == 0;
}

/* The processes share the intervals' transaction, since one of their own would cost far more. */
static void commit_queue(struct store *store)
{
	struct retention *retention = &store->retention;
	int64_t bytes = store->processes.n ? store->processes.bytes + 2 * DATABASE_PAGE_SIZE : 0;

	if (store->n_queued)
		retention->record_bytes =
			(int64_t)(record_columns(store->queue_layout) * sizeof(uint64_t));
	retention_make_room(retention,
			    bytes + (int64_t)(store->n_queued + 1) * retention->record_bytes);
	database_run(&store->db, SQL("BEGIN IMMEDIATE"));
	if (store->db.status == 0 && store->n_queued)
		span_writer_append(&store->span, store->queue_layout, store->queue,
				   store->n_queued);
	process_table_write(&store->db, &retention->processes, &store->processes,
			    store->tiers.recorded_ns);
	retention_commit(retention);
}

static void run_retention(struct store *store)
{
	retention_run(&store->retention);
}

/* After a failure the intervals stay in the queue, for a later flush. */
static void commit(struct store *store)
{
	if ((store->n_queued || store->processes.n) && attempt(store, commit_queue)) {
		store->stats.stored += store->n_queued;
		store->n_queued = 0;
		process_queue_free(&store->processes);
	}
	attempt(store, run_retention);
}

static void empty_queue(struct store *store)
{
	commit(store);
	store->stats.dropped += store->n_queued;
	store->n_queued = 0;
}

static bool queue_is_full(const struct store *store)
{
	size_t bytes =
		(store->n_queued + 1) * record_columns(store->queue_layout) * sizeof(uint64_t);

	return store->n_queued == TIERS_RAW_BATCH ||
	       (int64_t)bytes > MIN(QUEUE_MAX_BYTES, retention_commit_bytes(&store->retention));
}

void store_add(struct store *store, const struct frame *from, const struct frame *to)
{
	size_t n_columns = record_columns(to->layout);

	if (store->rereads_left)
		store->reread_in_ns -= to->mono_ns - from->mono_ns;
	if (store->n_queued && (to->layout->id != store->queue_layout->id || queue_is_full(store)))
		empty_queue(store);
	if (to->layout != store->queue_layout) {
		layout_unref(store->queue_layout);
		store->queue_layout = layout_ref(to->layout);
	}
	if ((store->n_queued + 1) * n_columns > store->queue_words) {
		store->queue_words = (store->n_queued + 1 + store->n_queued / 4) * n_columns;
		store->queue =
			xreallocarray(store->queue, store->queue_words, sizeof(*store->queue));
	}
	record_between(&store->queue[store->n_queued++ * n_columns], from, to);
}

void store_add_processes(struct store *store, const struct process_list *stretch)
{
	process_queue_add(&store->processes, stretch,
			  MIN(QUEUE_MAX_BYTES, retention_commit_bytes(&store->retention)) / 2);
}

static int take_failure(struct store *store, struct error *err)
{
	int status = store->status;

	if (status < 0)
		*err = store->failure;
	store->status = 0;
	return status;
}

static void commit_some_jobs(struct store *store)
{
	struct retention *retention = &store->retention;

	/* End them before a job of this run is written, which would be taken for an orphan. */
	if (store->has_orphans) {
		job_table_end_running(&store->db, &store->jobs);
		store->has_orphans = store->db.status < 0;
	}
	retention_make_room(retention, retention_commit_bytes(retention));
	database_run(&store->db, SQL("BEGIN IMMEDIATE"));
	store->jobs_written =
		job_table_write(&store->db, &retention->jobs, &store->jobs,
				store->tiers.recorded_ns, retention_commit_bytes(retention) / 2);
	retention_commit(retention);
}

static void commit_jobs(struct store *store)
{
	while (store->has_orphans || store->jobs.n_entries || store->jobs.n_intervals) {
		/* A job's last report comes only once, and without it the job would never end. */
		if (!attempt(store, commit_some_jobs)) {
			for (size_t i = 0; i < store->jobs.n_intervals; i++)
				store->stats.dropped += store->jobs.intervals[i].n;
			store->stats.dropped_jobs += job_queue_hold(&store->jobs);
			return;
		}
		job_queue_take_out(&store->jobs, store->jobs_written);
		attempt(store, run_retention);
	}
	job_queue_free(&store->jobs);
}

struct job_queue *store_job_queue(struct store *store)
{
	return &store->jobs;
}

void store_running_jobs(struct store *store, job_restore_fn *restore, void *context)
{
	struct job_queue running = { 0 };

	if (store->connected)
		job_table_running(&store->db, &running);
	store->has_orphans = !store->connected || store->db.status < 0;
	if (store->db.status < 0)
		store->status = finish_work(store, &store->failure);
	for (size_t i = 0; i < running.n_entries && !store->has_orphans; i++) {
		restore(context, running.entries[i].report, running.entries[i].state);
		running.entries[i].report = NULL;
	}
	job_queue_free(&running);
}

int64_t store_last_job_key(const struct store *store)
{
	return store->last_job_key;
}

/* A flush calls this only while files are set aside, so that a sound store pays nothing. */
static void note_aside(struct store *store)
{
	struct text paths = { 0 };

	writer_list_aside(&store->lock, &paths);
	store->stats.set_aside.text[0] = '\0';
	if (paths.length)
		error_format(&store->stats.set_aside, NULL, 0,
			     "a damaged database was set aside as %s", paths.data);
	text_free(&paths);
}

static int verify(struct store *store, struct error *err)
{
	int status = verify_database(store->lock.path, err);

	if (status == -EBADMSG) /* twice, as in attempt() */
		status = verify_database(store->lock.path, err);
	if (status == -EBADMSG)
		store->damage = *err;
	return status;
}

static void reread(struct store *store)
{
	struct error err;

	store->reread_in_ns = REREAD_PAUSE_NS;
	if (verify(store, &err) != -ENODATA) {
		store->rereads_left = 0;
	} else if (--store->rereads_left == 0) {
		error_prefix(&err, "%d times in a row", REREADS);
		store->damage = err;
		store->only_unreadable = true;
	}
}

int store_flush(struct store *store, struct error *err)
{
	if (store->rereads_left && store->reread_in_ns <= 0 && !*store->damage.text)
		reread(store);
	commit(store);
	commit_jobs(store);
	if (*store->stats.set_aside.text)
		note_aside(store);
	return take_failure(store, err);
}

void store_verify(struct store *store)
{
	struct error err;

	if (store->connected && verify(store, &err) == -ENODATA)
		note_failed_read(store);
}

static bool has_moved(const struct store *store)
{
	return store->connected && database_has_moved(&store->db);
}

static enum wal_fault check_log(const struct store *store)
{
	if (!store->connected || has_moved(store))
		return WAL_SOUND;
	return wal_check(&store->lock.wal, store->lock.real_path, store->db.sqlite);
}

bool store_needs_mending(const struct store *store)
{
	return *store->damage.text || has_moved(store) || check_log(store) != WAL_SOUND ||
	       (store->connected && !writer_holds_lock(&store->lock));
}

/* A log without a name ends with the connection, so all of it must go into the database first. */
static bool write_log_back(struct store *store)
{
	if (sqlite3_wal_checkpoint_v2(store->db.sqlite, NULL, SQLITE_CHECKPOINT_FULL, NULL, NULL) ==
	    SQLITE_OK)
		return true;
	store->status = error_say(&store->failure, -EIO,
				  "the write-ahead log %s-wal was deleted or replaced, and what is "
				  "in it cannot be saved yet: %s",
				  store->lock.real_path, sqlite3_errmsg(store->db.sqlite));
	return false;
}

/* If this leaves the store disconnected, the next flush connects anew. */
static void repair_log(struct store *store)
{
	const char *path = store->lock.real_path;

	if (check_log(store) == WAL_NAME_LOST)
		wal_restore_name(&store->lock.wal, path);
	enum wal_fault fault = check_log(store);

	switch (fault) {
	case WAL_SOUND:
		return;
	case WAL_NAME_LOST:
	case WAL_NAMES_LOST:
		if (!write_log_back(store))
			return;
		log_warning("the write-ahead log %s-wal was deleted or replaced; what was in it is "
			    "saved in the database, and nothing is lost",
			    path);
		break;
	case WAL_INDEX_LOST:
		log_warning("the index %s-shm was deleted or replaced; it is rebuilt, and nothing "
			    "is lost",
			    path);
		break;
	case WAL_CUT:
	case WAL_OVERWRITTEN:
		log_error("the write-ahead log %s-wal was cut short or overwritten, so the latest "
			  "history is lost; the older history is kept",
			  path);
		break;
	}
	disconnect(store);
	wal_discard(path, fault);
}

static void set_aside(struct store *store)
{
	char *path = NULL;

	if (writer_set_aside(&store->lock, &path, &store->set_aside_error) == 0) {
		log_error("%s; it is set aside as %s, and a new one begun", store->damage.text,
			  path);
		store->damage.text[0] = store->set_aside_error.text[0] = '\0';
		note_aside(store);
	} else {
		error_prefix(&store->set_aside_error, "%s; it cannot be set aside",
			     store->damage.text);
	}
	free(path);
}

void store_mend(struct store *store)
{
	struct error err;

	repair_log(store);
	if (!*store->damage.text && !has_moved(store)) {
		if (store->connected && !writer_holds_lock(&store->lock) &&
		    check_log(store) == WAL_SOUND)
			disconnect(store);
		return;
	}
	if (store->connected && !store->has_orphans) {
		job_table_salvage(&store->db, &store->jobs);
		finish_work(store, &err); /* what cannot be read is saved again within minutes */
	}
	/* A moved database's log stays behind, and must not be applied to the next one. */
	if (has_moved(store)) {
		log_warning("the database %s was moved or deleted; opening that path again",
			    store->lock.path);
		sqlite3_wal_checkpoint_v2(store->db.sqlite, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
					  NULL);
		store->damage.text[0] = '\0';
	}
	disconnect(store);
	if (*store->damage.text)
		set_aside(store);
	if (!*store->damage.text)
		store->stats.raw_from_ns = store->stats.minutes_from_ns = 0;

	/* A disk that cannot rename either may come back, with a sound database on it. */
	if (store->only_unreadable && *store->damage.text) {
		log_error("%s", store->set_aside_error.text);
		store->damage.text[0] = store->set_aside_error.text[0] = '\0';
	}
	store->only_unreadable = false;
	store->rereads_left = 0;
}

static void find_last_job_key(struct store *store)
{
	store->last_job_key = database_integer(&store->db, SQL("SELECT max(key) FROM jobs"));
}

int store_open(const char *path, const char *host_name, const struct store_limits *limits,
	       struct store **out, struct error *err)
{
	struct store *store = xzalloc(sizeof(*store));

	writer_init(&store->lock, path);
	store->host_name = xstrdup(host_name);
	store->tiers.db = &store->db;
	retention_init(&store->retention, &store->tiers);
	span_writer_init(&store->span, &store->tiers);
	store_set_limits(store, limits);
	if (!attempt(store, find_last_job_key) && store_needs_mending(store)) {
		store->status = 0;
		disconnect(store); /* so that no job is salvaged, which nobody would end */
		store_mend(store);
		attempt(store, find_last_job_key);
	}
	int status = take_failure(store, err);

	if (status < 0 && status != -EBADMSG && !database_fault_may_pass(status)) {
		store_close(store);
		return status;
	}
	note_aside(store);
	*out = store;
	return 0;
}

static void commit_open_minute(struct store *store)
{
	retention_make_room(&store->retention, 0);
	database_run(&store->db, SQL("BEGIN IMMEDIATE"));
	span_writer_preview(&store->span);
	retention_commit(&store->retention);
}

void store_close(struct store *store)
{
	if (!store)
		return;
	if (store->span.minutes)
		attempt(store, commit_open_minute);
	if (*store->damage.text)
		disconnect(store);
	if (store->loaded)
		retention_shrink(&store->retention,
				 store->retention.pages_bytes -
					 retention_commit_bytes(&store->retention));
	if (store->connected && store->retention.log_bytes == 0)
		writer_note_close(&store->lock, &store->db);
	span_writer_forget(&store->span);
	database_close(&store->db);
	writer_release(&store->lock);
	layout_unref(store->queue_layout);
	free(store->queue);
	free(store->host_name);
	process_queue_free(&store->processes);
	job_queue_free(&store->jobs);
	free(store);
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
	store->retention.limits = *limits;
	store->retention.limits.max_size = MAX(limits->max_size, STORE_MIN_SIZE);
	store->retention.limits_applied = false;
}

struct store_stats store_stats(const struct store *store)
{
	return store->stats;
}
