/* Reads and writes the extremes of minutes, and their series. */
#include "store/minute_extremes.h"

#include <math.h>

/* The statement's last three parameters name the series. */
static int64_t run_for_series(struct database *db, struct sql sql, const struct metric *metric,
			      const char *scope)
{
	const char *texts[] = { metric->name, scope, metric->unit };
	sqlite3_stmt *statement = database_query(db, sql);
	int64_t id = 0;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		sqlite3_bind_text(statement, (int)(sql.end + i), texts[i], -1, SQLITE_STATIC);
	while (database_step(db, statement))
		id = sqlite3_column_int64(statement, 0);
	return id;
}

int64_t minute_series_find(struct database *db, const struct metric *metric, const char *scope)
{
	return run_for_series(db,
			      SQL("SELECT id FROM series WHERE (metric, scope, unit) = (?, ?, ?)"),
			      metric, scope);
}

int64_t minute_series_use(struct database *db, const struct metric *metric, const char *scope,
			  int64_t span)
{
	run_for_series(db,
		       SQL("INSERT INTO series (span, metric, scope, unit) VALUES (?1, ?2, ?3, ?4) "
			   "ON CONFLICT (metric, scope, unit) DO UPDATE SET span = ?1",
			   span),
		       metric, scope);
	return minute_series_find(db, metric, scope);
}

void minute_series_expire(struct database *db, int64_t span)
{
	database_run(db, SQL("DELETE FROM series WHERE span < ?", span));
}

bool minute_extremes_exist(struct database *db)
{
	return database_integer(db, SQL("PRAGMA user_version")) > 1;
}

/* SQLite stores NaN as NULL. */
void minute_extremes_write(struct database *db, int64_t seq, int64_t series,
			   struct extremes extremes)
{
	sqlite3_stmt *insert = database_query(
		db, SQL("INSERT INTO minute_extremes VALUES (?, ?, ?, ?)", seq, series));

	sqlite3_bind_double(insert, 3, extremes.min);
	sqlite3_bind_double(insert, 4, extremes.max);
	database_step(db, insert);
}

static double number_at(sqlite3_stmt *select, int column)
{
	return sqlite3_column_type(select, column) == SQLITE_NULL
		       ? NAN
		       : sqlite3_column_double(select, column);
}

static bool read_row(struct database *db, struct sql sql, struct extremes *out)
{
	sqlite3_stmt *select = database_query(db, sql);

	if (!database_step(db, select))
		return false;
	*out = (struct extremes){ .min = number_at(select, 0), .max = number_at(select, 1) };
	sqlite3_reset(select);
	return true;
}

bool minute_extremes_read(struct database *db, int64_t seq, int64_t series, struct extremes *out)
{
	return read_row(db,
			SQL("SELECT min, max FROM minute_extremes WHERE seq = ? AND series = ?",
			    seq, series),
			out);
}

bool minute_values_read(struct database *db, int64_t seq, int64_t series, struct extremes *out)
{
	return read_row(
		db,
		SQL("SELECT min, max FROM minute_values WHERE seq = ? AND series = ?", seq, series),
		out);
}
