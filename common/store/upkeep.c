/* Keeps a database compact, and within its limits of age and size. */
#include "store/upkeep.h"

#include <sys/param.h>
#include <sys/stat.h>

#define MAX_PORTION (32 << 20)
#define MAX_LOG (4 << 20)		/* before a checkpoint, which is the only fsync */
#define SLACK (12 * DATABASE_PAGE_SIZE) /* the pages that a transaction changes beside its data */

/* In percent. The tier that is furthest over its share gives way, so each borrows what is left. */
static const int shares[N_TIERS] = {
	[TIER_RAW] = 40,	 [TIER_RAW_SUMS] = 5, [TIER_MINUTES] = 25,
	[TIER_MINUTE_SUMS] = 10, [TIER_PLAIN] = 10,
};
#define JOBS_SHARE 10

static int64_t max_size(const struct upkeep *upkeep)
{
	return (int64_t)MIN(upkeep->limits.max_size, INT64_MAX / 2);
}

int64_t upkeep_portion(const struct upkeep *upkeep)
{
	return MIN(max_size(upkeep) / 32, MAX_PORTION);
}

/* What max_size keeps free for the log, and for writes that come before the next eviction. */
static int64_t headroom(const struct upkeep *upkeep)
{
	return MIN(8 * MAX(upkeep_portion(upkeep), upkeep->record_bytes), max_size(upkeep) / 4 * 3);
}

static int64_t file_size(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 ? info.st_size : 0;
}

static void measure_files(struct upkeep *upkeep)
{
	const char *path = sqlite3_db_filename(upkeep->tiers->db->sqlite, "main");

	upkeep->file_bytes = file_size(path);
	upkeep->log_bytes = file_size(sqlite3_filename_wal(path));
}

static void measure_pages(struct upkeep *upkeep)
{
	struct database *db = upkeep->tiers->db;
	int64_t pages = database_integer(db, SQL("PRAGMA page_count"));
	int64_t free_pages = database_integer(db, SQL("PRAGMA freelist_count"));

	if (free_pages < 0 || free_pages > pages)
		database_damaged(db, "it has an impossible number of free pages");
	if (db->status < 0)
		return;
	upkeep->pages_bytes = pages * DATABASE_PAGE_SIZE;
	upkeep->free_bytes = free_pages * DATABASE_PAGE_SIZE;
}

void upkeep_commit(struct upkeep *upkeep)
{
	struct database *db = upkeep->tiers->db;

	measure_pages(upkeep);
	if (!sqlite3_get_autocommit(db->sqlite))
		database_run(db, SQL("COMMIT"));
	measure_files(upkeep);
}

/* Writes the log back and empties it. False if a reader is in the way. */
static bool checkpoint(struct upkeep *upkeep)
{
	struct database *db = upkeep->tiers->db;
	bool busy = database_integer(db, SQL("PRAGMA wal_checkpoint(TRUNCATE)"));

	measure_files(upkeep);
	return !busy && db->status == 0;
}

/* The newest raw and minute batches say where to go on after a restart. */
static bool can_drop_oldest(const struct tiers *tiers, enum tier tier)
{
	const struct tier_account *account = &tiers->accounts[tier];

	return account->bytes && (account->oldest.end_seq < account->end_seq ||
				  (tier != TIER_RAW && tier != TIER_MINUTES));
}

/* Age is recorded time, not wall time, so no step of the clock can make anything old. */
static bool has_expired(const struct upkeep *upkeep, enum tier tier)
{
	const struct tiers *tiers = upkeep->tiers;
	const struct batch *oldest = &tiers->accounts[tier].oldest;
	int64_t age_ns = tiers->recorded_ns - oldest->recorded_ns;

	if (tier > TIER_RAW_SUMS)
		return age_ns > upkeep->limits.keep_minutes_ns;
	return age_ns > upkeep->limits.keep_raw_ns &&
	       oldest->end_seq <= tiers->accounts[TIER_MINUTES].end_seq;
}

static bool is_full(const struct upkeep *upkeep)
{
	return upkeep->pages_bytes - upkeep->free_bytes > max_size(upkeep) - headroom(upkeep);
}

static bool jobs_must_give_way(const struct upkeep *upkeep)
{
	const struct job_account *jobs = &upkeep->jobs;

	for (enum tier tier = 0; tier < N_TIERS; tier++)
		if (can_drop_oldest(upkeep->tiers, tier) &&
		    upkeep->tiers->accounts[tier].bytes / shares[tier] >= jobs->bytes / JOBS_SHARE)
			return false;
	return is_full(upkeep) && MIN(jobs->oldest_job_ns, jobs->oldest_interval_ns) < INT64_MAX;
}

/* The tier whose oldest batch should go next, or N_TIERS. */
static enum tier pick_victim(const struct upkeep *upkeep)
{
	const struct tier_account *accounts = upkeep->tiers->accounts;
	enum tier fullest = N_TIERS;

	for (enum tier tier = 0; tier < N_TIERS; tier++) {
		if (!can_drop_oldest(upkeep->tiers, tier))
			continue;
		if (has_expired(upkeep, tier))
			return tier;
		if (fullest == N_TIERS ||
		    accounts[tier].bytes / shares[tier] > accounts[fullest].bytes / shares[fullest])
			fullest = tier;
	}
	return is_full(upkeep) && !jobs_must_give_way(upkeep) ? fullest : N_TIERS;
}

static void drop_unused_spans(struct tiers *tiers)
{
	int64_t oldest = tiers->span;

	for (enum tier tier = 0; tier < N_TIERS; tier++)
		if (tiers->accounts[tier].bytes)
			oldest = MIN(oldest, tiers->accounts[tier].oldest.span);
	database_run(tiers->db, SQL("DELETE FROM spans WHERE seq < ?", oldest));
	if (sqlite3_changes(tiers->db->sqlite))
		database_run(tiers->db,
			     SQL("DELETE FROM layouts WHERE id NOT IN (SELECT layout FROM spans "
				 "UNION SELECT coalesce(sums_layout, layout) FROM spans "
				 "UNION SELECT layout FROM jobs WHERE layout IS NOT NULL)"));
}

static void drop_old_batches(struct upkeep *upkeep)
{
	struct tiers *tiers = upkeep->tiers;
	enum tier tier = pick_victim(upkeep);

	while (tier != N_TIERS && tiers->db->status == 0) {
		int64_t bytes = 0;

		database_run(tiers->db, SQL("BEGIN IMMEDIATE"));
		while (tier != N_TIERS && tiers->db->status == 0 &&
		       bytes < upkeep_portion(upkeep)) {
			struct batch oldest = tiers->accounts[tier].oldest;

			bytes += oldest.bytes;
			tiers_delete(tiers, &oldest);
			measure_pages(upkeep);
			tier = pick_victim(upkeep);
		}
		drop_unused_spans(tiers);
		upkeep_commit(upkeep);
		tier = pick_victim(upkeep);
	}
}

/* Deletes a few, if any are due. Intervals go before reports, which say more in less space. */
static int64_t drop_some_jobs(struct upkeep *upkeep)
{
	struct database *db = upkeep->tiers->db;
	struct job_account *jobs = &upkeep->jobs;
	bool crowded = jobs_must_give_way(upkeep);
	int64_t now_ns = upkeep->tiers->recorded_ns;
	int64_t intervals_ns = crowded ? INT64_MAX : now_ns - upkeep->limits.keep_raw_ns;
	int64_t jobs_ns = crowded ? INT64_MAX : now_ns - upkeep->limits.keep_jobs_ns;

	if (jobs->oldest_interval_ns >= intervals_ns && jobs->oldest_job_ns >= jobs_ns)
		return 0;
	if (sqlite3_get_autocommit(db->sqlite))
		database_run(db, SQL("BEGIN IMMEDIATE"));
	int64_t bytes = jobs->oldest_interval_ns < intervals_ns
				? job_table_drop_intervals(db, jobs, intervals_ns)
				: job_table_drop_jobs(db, jobs, jobs_ns);

	measure_pages(upkeep);
	return bytes;
}

/* Returns whether it deleted any. */
static bool drop_old_jobs(struct upkeep *upkeep)
{
	int64_t bytes = 0, more = 1;

	while (more > 0 && bytes < upkeep_portion(upkeep) / 2) {
		more = drop_some_jobs(upkeep);
		bytes += more;
	}
	if (!sqlite3_get_autocommit(upkeep->tiers->db->sqlite))
		upkeep_commit(upkeep);
	return bytes > 0;
}

void upkeep_shrink(struct upkeep *upkeep, int64_t largest)
{
	/* A file that is over max_size anyway goes in large steps, since each costs an fsync. */
	int64_t step =
		upkeep->pages_bytes > max_size(upkeep) ? MAX_PORTION : upkeep_portion(upkeep);
	int64_t before = INT64_MAX;

	while (checkpoint(upkeep) && upkeep->free_bytes && upkeep->pages_bytes > largest &&
	       upkeep->pages_bytes < before) {
		int64_t bytes = MIN(upkeep->pages_bytes - largest, step);

		before = upkeep->pages_bytes;
		database_script(upkeep->tiers->db, "PRAGMA incremental_vacuum(%lld)",
				(long long)bytes / DATABASE_PAGE_SIZE + 1);
		upkeep_commit(upkeep);
	}
}

static void apply_limits(struct upkeep *upkeep)
{
	struct database *db = upkeep->tiers->db;
	int64_t largest = max_size(upkeep) - headroom(upkeep) / 2;
	long long log_bytes = MIN(2 * upkeep_portion(upkeep), MAX_LOG);

	if (!upkeep->limits_applied)
		database_script(
			db, "PRAGMA wal_autocheckpoint = %lld; PRAGMA journal_size_limit = %lld",
			log_bytes / DATABASE_PAGE_SIZE, log_bytes + SLACK);
	upkeep->limits_applied = db->status == 0;
	do
		drop_old_batches(upkeep);
	while (db->status == 0 && drop_old_jobs(upkeep));

	/* Freed pages are used again, so the file needs to shrink only when max_size has. */
	if (upkeep->pages_bytes > largest && upkeep->free_bytes)
		upkeep_shrink(upkeep, largest);
}

/* What is written goes to the log, and from there to free pages or the end of the file. */
static bool has_room(const struct upkeep *upkeep, int64_t bytes)
{
	int64_t file_bytes = MAX(upkeep->file_bytes, upkeep->pages_bytes) +
			     MAX(bytes + SLACK - upkeep->free_bytes, 0);

	return file_bytes + upkeep->log_bytes + bytes + SLACK <= max_size(upkeep);
}

void upkeep_make_room(struct upkeep *upkeep, int64_t bytes)
{
	struct database *db = upkeep->tiers->db;

	if (has_room(upkeep, bytes))
		return;
	if (!checkpoint(upkeep)) {
		database_fail(db, -ENOSPC,
			      "the database %s is at max_size, because another program keeps a "
			      "transaction open on it",
			      db->path);
		return;
	}
	apply_limits(upkeep);
	if (!has_room(upkeep, bytes) && !(checkpoint(upkeep) && has_room(upkeep, bytes)))
		database_fail(db, -ENOSPC, "max_size is too small for this node's database %s",
			      db->path);
}

void upkeep_run(struct upkeep *upkeep)
{
	struct tiers *tiers = upkeep->tiers;
	int64_t portion = upkeep_portion(upkeep);

	apply_limits(upkeep);
	for (enum tier tier = 0; tier < TIER_PLAIN; tier++) {
		while (tiers->db->status == 0 && tiers_compaction_due(tiers, tier, portion)) {
			upkeep_make_room(upkeep, MIN(tiers->accounts[tier].waiting_bytes,
						     MAX(portion, upkeep->record_bytes)));
			database_run(tiers->db, SQL("BEGIN IMMEDIATE"));
			if (tiers_compaction_due(tiers, tier, portion))
				tiers_compact(tiers, tier, portion);
			upkeep_commit(upkeep);
		}
	}
}
