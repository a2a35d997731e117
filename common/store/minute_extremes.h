/*
 * The lowest and highest value of an interval in each minute, and the table of their series. The
 * node and its sockets have them in minute_values, and devices in minute_extremes. A minute is
 * known by the seq of its first interval. Failures stick to the database.
 */
#pragma once

#include "store/database.h"

/* Stands for a series whose values are the lengths of the intervals, in seconds. */
#define MINUTE_SERIES_OF_LENGTHS 0

/* Both are NaN if no interval had a value. */
struct extremes {
	double min, max;
};

/* The id of a series, or 0. A device's scope is its key. */
int64_t minute_series_find(struct database *db, const struct metric *metric, const char *scope);

/* The same, but it adds a new series, and notes that the span uses the series. */
int64_t minute_series_use(struct database *db, const struct metric *metric, const char *scope,
			  int64_t span);

/* Deletes the series that only the spans before this one used. */
void minute_series_expire(struct database *db, int64_t span);

/* False for a database of format 1, which a reader leaves as it is. */
bool minute_extremes_exist(struct database *db);

void minute_extremes_write(struct database *db, int64_t seq, int64_t series,
			   struct extremes extremes);

/* These return false, and leave *out alone, if there is no such row. */
bool minute_extremes_read(struct database *db, int64_t seq, int64_t series, struct extremes *out);
bool minute_values_read(struct database *db, int64_t seq, int64_t series, struct extremes *out);
