/* The two CSV layouts of readings (RFC 4180), shared by live and stored output. */
#pragma once

#include "base/text.h"

#define CSV_END "\r\n"
#define CSV_WIDE_START "time,seconds"
#define CSV_LONG_HEADER "time,seconds,host,metric,scope,value,unit,coverage,reason,flags" CSV_END

struct csv_reading {
	const char *time, *host, *metric, *scope, *unit;
	const char *reason; /* NULL or "" if there is a value */
	const char *flags;  /* names with spaces between them, or NULL */
	double seconds, value, coverage;
};

/* Each of these two starts with its comma. NaN is an empty cell. */
void csv_add_column(struct text *out, const char *metric, const char *scope, const char *unit);
void csv_add_number(struct text *out, double number);

void csv_add_long_row(struct text *out, const struct csv_reading *reading);
