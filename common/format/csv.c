/* The two CSV layouts of readings. */
#include "format/csv.h"

#include <math.h>

static void add_field(struct text *out, const char *string)
{
	text_add(out, ",");
	text_add_csv(out, string ? string : "");
}

void csv_add_column(struct text *out, const char *metric, const char *scope, const char *unit)
{
	char *name = xasprintf("%s<%s> [%s]", metric, scope, unit);

	add_field(out, name);
	free(name);
}

void csv_add_number(struct text *out, double number)
{
	text_add(out, ",");
	if (!isnan(number))
		text_add_number(out, number);
}

void csv_add_long_row(struct text *out, const struct csv_reading *reading)
{
	text_add_csv(out, reading->time);
	csv_add_number(out, reading->seconds);
	add_field(out, reading->host);
	add_field(out, reading->metric);
	add_field(out, reading->scope);
	csv_add_number(out, reading->value);
	add_field(out, reading->unit);
	csv_add_number(out, reading->coverage);
	add_field(out, reading->reason);
	add_field(out, reading->flags);
	text_add(out, CSV_END);
}
