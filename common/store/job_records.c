/* The tables job_intervals and job_minutes. docs/storage.md describes a row's bytes. */
#include "store/job_records.h"

#include "store/chunk.h"
#include "store/record.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#define ROW_OVERHEAD 64 /* in bytes, with its entry in the index */

#define CHECKED SQL_CHECKED("job, end_us, layout, recorded_ns, record")
#define SOUND SQL_IS_SOUND("job, end_us, layout, recorded_ns, record")
#define COLUMNS "SELECT record, job, layout, end_us, recorded_ns, id"
#define INSERT(table)                                                                              \
	"INSERT INTO " table " VALUES (NULL, " SQL_WITH_CHECKSUM("?1, ?2, ?3, ?4, ?5") ")"
#define OLDEST(table) table " WHERE id < (SELECT min(id) FROM " table ") + 256 AND recorded_ns < ?1"
#define BYTES "SELECT total(length(record) + ?2) FROM "

enum column {
	COLUMN_RECORD,
	COLUMN_JOB,
	COLUMN_LAYOUT,
	COLUMN_END,
	COLUMN_RECORDED,
	COLUMN_ID,
};

struct layout *layout_cache_get(struct layout_cache *cache, struct database *db, int64_t id)
{
	ARRAY_FOR_EACH(cached, cache->list, cache->n)
		if (cached->id == id)
			return cached->layout;
	struct cached_layout fresh = { .id = id, .layout = database_get_layout(db, id) };

	*ARRAY_PUSH(cache->list, cache->n) = fresh;
	return fresh.layout;
}

void layout_cache_free(struct layout_cache *cache)
{
	ARRAY_FOR_EACH(cached, cache->list, cache->n)
		layout_unref(cached->layout);
	free(cache->list);
}

/* The records of a row, for free(). None if its bytes do not fit the layout. */
static uint64_t *unpack(sqlite3_stmt *select, const struct layout *layout, size_t *n)
{
	const uint8_t *bytes = sqlite3_column_blob(select, COLUMN_RECORD);
	size_t size = (size_t)sqlite3_column_bytes(select, COLUMN_RECORD);
	size_t n_columns = layout ? record_columns(layout) : 0;
	uint64_t count = 0, column[CHUNK_MAX_VALUES];

	*n = 0;
	if (!bytes || !layout)
		return NULL;
	struct chunk_reader reader = { .next = bytes, .end = bytes + size };

	if (size == n_columns * sizeof(uint64_t)) {
		uint64_t *record = xmemdup(bytes, size, 1);

		for (size_t i = 0; i < n_columns; i++)
			record[i] = le64toh(record[i]);
		*n = 1;
		return record;
	}
	if (!chunk_read_column(&reader, &count, 1) || count < 1 || count > CHUNK_MAX_VALUES)
		return NULL;
	uint64_t *records = xcalloc(count * n_columns, sizeof(*records));

	for (size_t c = 0; c < n_columns; c++) {
		if (!chunk_read_column(&reader, column, count))
			return records;
		for (size_t i = 0; i < count; i++)
			records[i * n_columns + c] = column[i];
	}
	*n = count;
	return records;
}

/* Returns the bytes written. */
static int64_t insert(struct database *db, const char *sql, const struct job_intervals *row,
		      int64_t layout_id, int64_t recorded_ns)
{
	size_t n_columns = record_columns(row->layout);
	int64_t end_us = (int64_t)row->records[(row->n - 1) * n_columns + RECORD_LAST_US];
	sqlite3_stmt *statement =
		database_query(db, SQL(sql, row->key, end_us, layout_id, recorded_ns));
	struct text chunk = { 0 };

	chunk_add_column(&chunk, &(uint64_t){ row->n }, 1, 1);
	for (size_t c = 0; c < n_columns; c++)
		chunk_add_column(&chunk, &row->records[c], row->n, n_columns);
	if (chunk.length == n_columns * sizeof(uint64_t))
		text_add_bytes(&chunk, "", 1);
	int64_t bytes = (int64_t)chunk.length;

	sqlite3_bind_blob(statement, 5, chunk.data, (int)bytes, SQLITE_STATIC);
	database_step(db, statement);
	text_free(&chunk);
	return bytes + ROW_OVERHEAD;
}

int64_t job_records_write(struct database *db, const struct job_intervals *intervals,
			  int64_t recorded_ns)
{
	int64_t layout_id = (int64_t)intervals->layout->id;

	if (intervals->of_cgroup) {
		database_run(db, SQL("INSERT OR IGNORE INTO cgroup_layouts VALUES (?)", layout_id));
		if (db->status == 0 && sqlite3_changes(db->sqlite))
			database_put_layout(db, intervals->layout);
	}
	return insert(db, INSERT("job_intervals"), intervals, layout_id, recorded_ns);
}

/* Returns the length of the row. */
static int64_t add_row(uint64_t *sum, sqlite3_stmt *select, const struct layout *layout)
{
	size_t n;
	uint64_t *records = unpack(select, layout, &n);

	for (size_t i = 0; i < n; i++)
		record_extend(sum, &records[i * record_columns(layout)], layout);
	free(records);
	return sqlite3_column_bytes(select, COLUMN_RECORD) + ROW_OVERHEAD;
}

/* Replaces the minute of a row of intervals with one that includes the row. */
static int64_t add_to_minute(struct database *db, sqlite3_stmt *row, struct layout *layout)
{
	int64_t layout_id = sqlite3_column_int64(row, COLUMN_LAYOUT), id = 0, bytes = 0;
	int64_t end_us = MIN(MAX(sqlite3_column_int64(row, COLUMN_END), 0), RECORD_MAX_US);
	struct job_intervals minute = { .key = sqlite3_column_int64(row, COLUMN_JOB),
					.layout = layout,
					.records =
						xcalloc(record_columns(layout), sizeof(uint64_t)),
					.n = 1 };
	sqlite3_stmt *select = database_query(
		db, SQL(COLUMNS " FROM job_minutes WHERE end_us > ? AND end_us < ? AND job = ? AND "
				"layout = ? AND " SOUND " ORDER BY end_us DESC LIMIT 1",
			step_end(end_us, MINUTE_US) - MINUTE_US, end_us, minute.key, layout_id));

	while (database_step(db, select)) {
		id = sqlite3_column_int64(select, COLUMN_ID);
		bytes -= add_row(minute.records, select, layout);
	}
	database_run(db, SQL("DELETE FROM job_minutes WHERE id = ?", id));
	add_row(minute.records, row, layout);
	if (minute.records[RECORD_INTERVALS])
		bytes += insert(db, INSERT("job_minutes"), &minute, layout_id,
				sqlite3_column_int64(row, COLUMN_RECORDED));
	free(minute.records);
	return bytes;
}

int64_t job_records_sum_by_minute(struct database *db, int64_t before_ns)
{
	int64_t bytes =
		-database_integer(db, SQL(BYTES OLDEST("job_intervals"), before_ns, ROW_OVERHEAD));
	sqlite3_stmt *select = database_query(
		db, SQL(COLUMNS " FROM " OLDEST("job_intervals") " AND " SOUND " ORDER BY id",
			before_ns));
	struct layout_cache layouts = { 0 };

	while (database_step(db, select)) {
		struct layout *layout =
			layout_cache_get(&layouts, db, sqlite3_column_int64(select, COLUMN_LAYOUT));

		/* A run's layout goes with its report. */
		if (layout)
			bytes += add_to_minute(db, select, layout);
	}
	database_run(db, SQL("DELETE FROM " OLDEST("job_intervals"), before_ns));
	layout_cache_free(&layouts);
	return bytes;
}

int64_t job_records_drop_minutes(struct database *db, int64_t before_ns)
{
	int64_t bytes =
		database_integer(db, SQL(BYTES OLDEST("job_minutes"), before_ns, ROW_OVERHEAD));

	database_run(db, SQL("DELETE FROM " OLDEST("job_minutes"), before_ns));
	return -bytes;
}

int64_t job_records_bytes(struct database *db)
{
	return database_integer(db, SQL(BYTES "job_intervals", 0, ROW_OVERHEAD)) +
	       database_integer(db, SQL(BYTES "job_minutes", 0, ROW_OVERHEAD));
}

#define FIRST(table) "SELECT coalesce((SELECT recorded_ns FROM " table " ORDER BY id LIMIT 1), ?)"

int64_t job_records_oldest(struct database *db, bool minutes)
{
	return database_integer(
		db, SQL(minutes ? FIRST("job_minutes") : FIRST("job_intervals"), INT64_MAX));
}

/* A database of format 1, which a reader leaves as it is, has no minutes. */
static bool has_minutes(struct database *db)
{
	return database_integer(db, SQL("PRAGMA user_version")) > 1;
}

#define LAST(table) "SELECT max(end_us) FROM " table " WHERE end_us BETWEEN ? AND ? AND job = ?"

int64_t job_records_last_us(struct database *db, int64_t key, int64_t from_us, int64_t to_us)
{
	int64_t last_us = database_integer(db, SQL(LAST("job_intervals"), from_us, to_us, key));

	if (last_us || !has_minutes(db))
		return last_us;
	return database_integer(db, SQL(LAST("job_minutes"), from_us, to_us, key));
}

/* The records of one job that a scan has not passed on yet. */
struct open_sum {
	int64_t key;
	size_t job, point;
	struct layout *layout;
	uint64_t *record; /* or NULL */
};

static int compare_keys(const void *left, const void *right)
{
	int64_t a = ((const struct open_sum *)left)->key, b = ((const struct open_sum *)right)->key;

	return (a > b) - (a < b);
}

static void pass_on(const struct job_scan *scan, struct open_sum *sum)
{
	struct delta delta;

	if (!sum->record)
		return;
	delta_init(&delta, sum->layout);
	record_to_delta(sum->record, sum->layout, &delta);
	scan->take(scan->context, sum->job, sum->point, sum->layout, &delta);
	delta_free(&delta);
	free(sum->record);
	sum->record = NULL;
}

static void add_record(const struct job_scan *scan, struct open_sum *sum, struct layout *layout,
		       const uint64_t *record)
{
	struct stamp stamp;

	if (!record_stamp(record, 1, 0, &stamp) || stamp.last_us > scan->to_us ||
	    (scan->whole ? stamp.first_us : stamp.last_us) <= scan->from_us)
		return;
	size_t point = scan->point_of ? scan->point_of(scan->context, stamp.last_us) : 0;

	if (point != sum->point || layout != sum->layout)
		pass_on(scan, sum);
	sum->point = point;
	sum->layout = layout;
	sum->record = sum->record ?: xcalloc(record_columns(layout), sizeof(*record));
	record_extend(sum->record, record, layout);
}

/* All records of a row end in one minute. */
#define IN_RANGE(table)                                                                            \
	COLUMNS ", " CHECKED " FROM " table                                                        \
		" WHERE end_us > ?1 AND end_us <= ?2 AND job BETWEEN ?3 AND ?4 AND "               \
		"recorded_ns BETWEEN ?5 AND ?6 ORDER BY end_us"

void job_records_scan(struct database *db, struct layout_cache *layouts,
		      const struct job_scan *scan)
{
	size_t n_jobs = scan->n_jobs;
	struct open_sum *sums = xcalloc(n_jobs, sizeof(*sums));

	for (size_t i = 0; i < n_jobs; i++)
		sums[i] = (struct open_sum){ .key = scan->keys[i], .job = i };
	qsort(sums, n_jobs, sizeof(*sums), compare_keys);
	for (int minutes = has_minutes(db); minutes >= 0 && n_jobs; minutes--) {
		sqlite3_stmt *select = database_query(
			db,
			SQL(minutes ? IN_RANGE("job_minutes") : IN_RANGE("job_intervals"),
			    scan->from_us, step_end(scan->to_us, MINUTE_US), sums->key,
			    sums[n_jobs - 1].key, scan->recorded_from_ns, scan->recorded_to_ns));

		while (database_step(db, select)) {
			struct open_sum wanted = { .key = sqlite3_column_int64(select,
									       COLUMN_JOB) };
			struct open_sum *sum =
				bsearch(&wanted, sums, n_jobs, sizeof(*sums), compare_keys);
			int64_t layout_id = sqlite3_column_int64(select, COLUMN_LAYOUT);
			struct layout *layout =
				sum ? layout_cache_get(layouts, db, layout_id) : NULL;
			size_t n;
			uint64_t *records = unpack(select, layout, &n);

			for (size_t i = 0; sum && i < n; i++)
				add_record(scan, sum, layout, &records[i * record_columns(layout)]);
			free(records);
		}
	}
	for (size_t i = 0; i < n_jobs; i++)
		pass_on(scan, &sums[i]);
	free(sums);
}

void job_records_verify(struct database *db)
{
	database_run(db, SQL("SELECT " CHECKED " FROM job_intervals"));
	if (has_minutes(db))
		database_run(db, SQL("SELECT " CHECKED " FROM job_minutes"));
}
