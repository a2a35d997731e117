/* Keeps a database compact, and within its limits of age and size. */
#include "store/write/retention.h"

#include "store/write/tiers.h"

#include <sys/param.h>
#include <sys/stat.h>

#define MAX_COMMIT_BYTES (32 << 20)
#define MAX_LOG (4 << 20)		/* before a checkpoint, which is the only fsync */
#define SLACK (12 * DATABASE_PAGE_SIZE) /* the pages that a transaction changes beside its data */

/*
 * In percent of max_size. The tier that is furthest over its share is evicted first, so a tier
 * may use what the others leave free.
 */
static const int shares[N_TIERS] = {
	[TIER_RAW] = 35,	 [TIER_RAW_SUMS] = 5, [TIER_MINUTES] = 25,
	[TIER_MINUTE_SUMS] = 10, [TIER_PLAIN] = 10,
};
#define JOBS_SHARE 10
#define PROCESSES_SHARE 5

void retention_init(struct retention *retention, struct tiers *tiers)
{
	*retention = (struct retention){ .tiers = tiers };
}

static int64_t max_size(const struct retention *retention)
{
	return (int64_t)MIN(retention->limits.max_size, INT64_MAX / 2);
}

int64_t retention_commit_bytes(const struct retention *retention)
{
	return MIN(max_size(retention) / 32, MAX_COMMIT_BYTES);
}

/* What max_size keeps free for the log, and for writes that come before the next eviction. */
static int64_t headroom(const struct retention *retention)
{
	return MIN(8 * MAX(retention_commit_bytes(retention), retention->record_bytes),
		   max_size(retention) / 4 * 3);
}

static int64_t file_size(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 ? info.st_size : 0;
}

static void measure_files(struct retention *retention)
{
	const char *path = sqlite3_db_filename(retention->tiers->db->sqlite, "main");

	retention->file_bytes = file_size(path);
	retention->log_bytes = file_size(sqlite3_filename_wal(path));
}

static void measure_pages(struct retention *retention)
{
	struct database *db = retention->tiers->db;
	int64_t pages = database_integer(db, SQL("PRAGMA page_count"));
	int64_t free_pages = database_integer(db, SQL("PRAGMA freelist_count"));

	if (free_pages < 0 || free_pages > pages)
		database_damaged(db, "it has an impossible number of free pages");
	if (db->status < 0)
		return;
	retention->pages_bytes = pages * DATABASE_PAGE_SIZE;
	retention->free_bytes = free_pages * DATABASE_PAGE_SIZE;
}

void retention_commit(struct retention *retention)
{
	struct database *db = retention->tiers->db;

	measure_pages(retention);
	if (!sqlite3_get_autocommit(db->sqlite))
		database_run(db, SQL("COMMIT"));
	measure_files(retention);
}

/* Writes the log back and empties it. False if a reader is in the way. */
static bool checkpoint(struct retention *retention)
{
	struct database *db = retention->tiers->db;
	bool busy = database_integer(db, SQL("PRAGMA wal_checkpoint(TRUNCATE)"));

	measure_files(retention);
	return !busy && db->status == 0;
}

/* The newest raw and minute batches say where to go on after a restart. */
static bool can_drop_oldest(const struct tiers *tiers, enum tier tier)
{
	const struct tier_stats *stats = &tiers->stats[tier];

	return stats->bytes && (stats->oldest.end_seq < stats->end_seq ||
				(tier != TIER_RAW && tier != TIER_MINUTES));
}

/* Age is recorded time, not wall time, so no step of the clock can make anything old. */
static bool has_expired(const struct retention *retention, enum tier tier)
{
	const struct tiers *tiers = retention->tiers;
	const struct batch *oldest = &tiers->stats[tier].oldest;
	int64_t age_ns = tiers->recorded_ns - oldest->recorded_ns;

	if (tier > TIER_RAW_SUMS)
		return age_ns > retention->limits.keep_minutes_ns;
	return age_ns > retention->limits.keep_raw_ns &&
	       oldest->end_seq <= tiers->stats[TIER_MINUTES].end_seq;
}

static bool is_full(const struct retention *retention)
{
	return retention->pages_bytes - retention->free_bytes >
	       max_size(retention) - headroom(retention);
}

/* A load is bytes for each percent of a share. It is -1 where nothing can be dropped. */
static int64_t jobs_load(const struct retention *retention)
{
	const struct job_table_stats *jobs = &retention->jobs;
	int64_t oldest_ns =
		MIN(MIN(jobs->oldest_job_ns, jobs->oldest_minute_ns), jobs->oldest_interval_ns);

	return oldest_ns < INT64_MAX ? MAX(jobs->bytes, 0) / JOBS_SHARE : -1;
}

static int64_t processes_load(const struct retention *retention)
{
	const struct process_table_stats *processes = &retention->processes;

	return processes->oldest_ns < INT64_MAX ? MAX(processes->bytes, 0) / PROCESSES_SHARE : -1;
}

static int64_t highest_tier_load(const struct retention *retention)
{
	int64_t load = -1;

	for (enum tier tier = 0; tier < N_TIERS; tier++)
		if (can_drop_oldest(retention->tiers, tier))
			load = MAX(load, retention->tiers->stats[tier].bytes / shares[tier]);
	return load;
}

static bool must_evict_jobs(const struct retention *retention)
{
	return is_full(retention) && jobs_load(retention) > highest_tier_load(retention) &&
	       jobs_load(retention) >= processes_load(retention);
}

static bool must_evict_processes(const struct retention *retention)
{
	return is_full(retention) &&
	       processes_load(retention) > MAX(highest_tier_load(retention), jobs_load(retention));
}

/* The tier whose oldest batch should go next, or N_TIERS. */
static enum tier pick_victim(const struct retention *retention)
{
	const struct tier_stats *stats = retention->tiers->stats;
	enum tier fullest = N_TIERS;

	for (enum tier tier = 0; tier < N_TIERS; tier++) {
		if (!can_drop_oldest(retention->tiers, tier))
			continue;
		if (has_expired(retention, tier))
			return tier;
		if (fullest == N_TIERS ||
		    stats[tier].bytes / shares[tier] > stats[fullest].bytes / shares[fullest])
			fullest = tier;
	}
	if (must_evict_jobs(retention) || must_evict_processes(retention))
		return N_TIERS;
	return is_full(retention) ? fullest : N_TIERS;
}

static void drop_unused_spans(struct tiers *tiers)
{
	int64_t oldest = tiers->span;

	for (enum tier tier = 0; tier < N_TIERS; tier++)
		if (tiers->stats[tier].bytes)
			oldest = MIN(oldest, tiers->stats[tier].oldest.span);
	database_run(tiers->db, SQL("DELETE FROM spans WHERE seq < ?", oldest));
	if (sqlite3_changes(tiers->db->sqlite))
		database_run(tiers->db,
			     SQL("DELETE FROM layouts WHERE id NOT IN (SELECT layout FROM spans "
				 "UNION SELECT coalesce(sums_layout, layout) FROM spans "
				 "UNION SELECT layout FROM jobs WHERE layout IS NOT NULL "
				 "UNION SELECT layout FROM cgroup_layouts)"));
}

static void drop_old_batches(struct retention *retention)
{
	struct tiers *tiers = retention->tiers;
	enum tier tier = pick_victim(retention);

	while (tier != N_TIERS && tiers->db->status == 0) {
		int64_t bytes = 0;

		database_run(tiers->db, SQL("BEGIN IMMEDIATE"));
		while (tier != N_TIERS && tiers->db->status == 0 &&
		       bytes < retention_commit_bytes(retention)) {
			struct batch oldest = tiers->stats[tier].oldest;

			bytes += oldest.bytes;
			tiers_delete(tiers, &oldest);
			measure_pages(retention);
			tier = pick_victim(retention);
		}
		drop_unused_spans(tiers);
		retention_commit(retention);
		tier = pick_victim(retention);
	}
}

/* For room, intervals go first, but for the last hour's; then minutes, and last the reports. */
static struct job_expiry find_job_expiry(const struct retention *retention)
{
	const struct store_limits *limits = &retention->limits;
	int64_t now_ns = retention->tiers->recorded_ns;

	if (!must_evict_jobs(retention))
		return (struct job_expiry){ .intervals_ns = now_ns - limits->keep_raw_ns,
					    .minutes_ns = now_ns - limits->keep_minutes_ns,
					    .jobs_ns = now_ns - limits->keep_jobs_ns };
	return (struct job_expiry){ .intervals_ns = retention->jobs.oldest_minute_ns < INT64_MAX
							    ? now_ns - HOUR_NS
							    : INT64_MAX,
				    .minutes_ns = INT64_MAX,
				    .jobs_ns = INT64_MAX };
}

/* Takes a few jobs or their records, if any are due. */
static int64_t drop_some_jobs(struct retention *retention)
{
	struct database *db = retention->tiers->db;
	struct job_table_stats *jobs = &retention->jobs;
	struct job_expiry before = find_job_expiry(retention);

	if (db->status < 0 ||
	    (jobs->oldest_interval_ns >= before.intervals_ns &&
	     jobs->oldest_minute_ns >= before.minutes_ns && jobs->oldest_job_ns >= before.jobs_ns))
		return 0;
	if (sqlite3_get_autocommit(db->sqlite))
		database_run(db, SQL("BEGIN IMMEDIATE"));
	int64_t bytes = job_table_expire(db, jobs, before);

	measure_pages(retention);
	return bytes;
}

/* For room, stretches are merged first, but for the last hour's; then the oldest rows go. */
static int64_t drop_some_processes(struct retention *retention)
{
	struct database *db = retention->tiers->db;
	struct process_table_stats *stats = &retention->processes;
	const struct store_limits *limits = &retention->limits;
	int64_t now_ns = retention->tiers->recorded_ns;
	bool for_room = must_evict_processes(retention);
	int64_t keep_ns = for_room ? MIN(limits->keep_raw_ns, HOUR_NS) : limits->keep_raw_ns;
	bool expired =
		stats->oldest_ns < now_ns - MAX(limits->keep_minutes_ns, limits->keep_raw_ns);
	bool merge = !expired && stats->oldest_unmerged_ns < now_ns - keep_ns - PROCESS_MERGE_NS;

	if (db->status < 0 || !(expired || merge || for_room))
		return 0;
	if (sqlite3_get_autocommit(db->sqlite))
		database_run(db, SQL("BEGIN IMMEDIATE"));
	int64_t bytes = (merge ? process_table_merge_oldest : process_table_drop_oldest)(db, stats);

	measure_pages(retention);
	return MAX(bytes, 1);
}

/* Of the jobs' and the processes' tables. Returns whether it deleted any. */
static bool drop_old_rows(struct retention *retention)
{
	int64_t bytes = 0, more = 1;

	while (more > 0 && bytes < retention_commit_bytes(retention) / 2) {
		more = drop_some_jobs(retention) ?: drop_some_processes(retention);
		bytes += more;
	}
	if (!sqlite3_get_autocommit(retention->tiers->db->sqlite))
		retention_commit(retention);
	return bytes > 0;
}

void retention_shrink(struct retention *retention, int64_t largest)
{
	/* A file that is over max_size anyway goes in large steps, since each costs an fsync. */
	int64_t step = retention->pages_bytes > max_size(retention)
			       ? MAX_COMMIT_BYTES
			       : retention_commit_bytes(retention);
	int64_t before = INT64_MAX;

	while (checkpoint(retention) && retention->free_bytes && retention->pages_bytes > largest &&
	       retention->pages_bytes < before) {
		int64_t bytes = MIN(retention->pages_bytes - largest, step);

		before = retention->pages_bytes;
		database_script(retention->tiers->db, "PRAGMA incremental_vacuum(%lld)",
				(long long)bytes / DATABASE_PAGE_SIZE + 1);
		retention_commit(retention);
	}
}

static void apply_limits(struct retention *retention)
{
	struct database *db = retention->tiers->db;
	int64_t largest = max_size(retention) - headroom(retention) / 2;
	long long log_bytes = MIN(2 * retention_commit_bytes(retention), MAX_LOG);

	if (!retention->limits_applied)
		database_script(
			db, "PRAGMA wal_autocheckpoint = %lld; PRAGMA journal_size_limit = %lld",
			log_bytes / DATABASE_PAGE_SIZE, log_bytes + SLACK);
	retention->limits_applied = db->status == 0;
	do
		drop_old_batches(retention);
	while (db->status == 0 && drop_old_rows(retention));

	/* Freed pages are used again, so the file needs to shrink only when max_size has. */
	if (retention->pages_bytes > largest && retention->free_bytes)
		retention_shrink(retention, largest);
}

/* What is written goes to the log, and from there to free pages or the end of the file. */
static bool has_room(const struct retention *retention, int64_t bytes)
{
	int64_t file_bytes = MAX(retention->file_bytes, retention->pages_bytes) +
			     MAX(bytes + SLACK - retention->free_bytes, 0);

	return file_bytes + retention->log_bytes + bytes + SLACK <= max_size(retention);
}

void retention_make_room(struct retention *retention, int64_t bytes)
{
	struct database *db = retention->tiers->db;

	if (has_room(retention, bytes))
		return;
	if (!checkpoint(retention)) {
		database_fail(db, -ENOSPC,
			      "the database %s is at max_size, because another program keeps a "
			      "transaction open on it",
			      db->path);
		return;
	}
	apply_limits(retention);
	if (!has_room(retention, bytes) && !(checkpoint(retention) && has_room(retention, bytes)))
		database_fail(db, -ENOSPC, "max_size is too small for this node's database %s",
			      db->path);
}

void retention_run(struct retention *retention)
{
	struct tiers *tiers = retention->tiers;
	int64_t commit_bytes = retention_commit_bytes(retention);

	apply_limits(retention);
	for (enum tier tier = 0; tier < TIER_PLAIN; tier++) {
		while (tiers->db->status == 0 && tiers_compaction_due(tiers, tier, commit_bytes)) {
			retention_make_room(retention,
					    MIN(tiers->stats[tier].waiting_bytes,
						MAX(commit_bytes, retention->record_bytes)));
			database_run(tiers->db, SQL("BEGIN IMMEDIATE"));
			if (tiers_compaction_due(tiers, tier, commit_bytes))
				tiers_compact(tiers, tier, commit_bytes);
			retention_commit(retention);
		}
	}
}
