/* Snapshots as CSV. */
#include "client/view/records.h"

#include "base/log.h"
#include "model/csv.h"

#include <math.h>

static void add_long(const struct snapshot *snapshot, struct text *out)
{
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];

		csv_add_long_row(out, &(struct csv_reading){ .time = snapshot->time,
							     .host = snapshot->host,
							     .metric = reading->metric,
							     .scope = reading->scope,
							     .unit = reading->unit,
							     .reason = reading->reason,
							     .seconds = snapshot->seconds,
							     .value = reading->value,
							     .coverage = reading->coverage });
	}
}

/* A column is known by its header field, which starts with a comma. */
static size_t find_column(struct records *records, const struct reading *reading)
{
	struct text name = { 0 };

	csv_add_column(&name, reading->metric, reading->scope, reading->unit);
	size_t column = names_add(&records->columns, name.data);

	text_free(&name);
	return column;
}

static void add_wide_header(struct records *records, const struct snapshot *snapshot,
			    struct text *out)
{
	for (size_t i = 0; i < snapshot->n_readings; i++)
		find_column(records, &snapshot->readings[i]);
	records->n_in_header = records->columns.n;
	text_add(out, CSV_WIDE_START);
	for (size_t i = 0; i < records->n_in_header; i++)
		text_add(out, records->columns.list[i]);
	text_add(out, CSV_END);
}

static void add_wide(struct records *records, const struct snapshot *snapshot, struct text *out)
{
	const struct reading **cells = xcalloc(records->n_in_header, sizeof(*cells));
	size_t n_known = records->columns.n, n_absent = 0, absent = 0;

	for (size_t i = 0; i < snapshot->n_readings; i++) {
		size_t column = find_column(records, &snapshot->readings[i]);

		if (column < records->n_in_header)
			cells[column] = &snapshot->readings[i];
	}
	text_add_csv(out, snapshot->time);
	csv_add_number(out, snapshot->seconds);
	for (size_t i = 0; i < records->n_in_header; i++) {
		csv_add_number(out, cells[i] ? cells[i]->value : NAN);
		if (!cells[i] && n_absent++ == 0)
			absent = i;
	}
	text_add(out, CSV_END);
	free(cells);

	if (records->columns.n > n_known)
		log_warning("%s%s appeared at %s, too late for the header; --long would include it",
			    records->columns.list[n_known] + 1,
			    records->columns.n > n_known + 1 ? " and more" : "", snapshot->time);
	if (n_absent > records->n_absent)
		log_warning("%s%s is gone at %s, so its cells are empty",
			    records->columns.list[absent] + 1, n_absent > 1 ? " and more" : "",
			    snapshot->time);
	records->n_absent = n_absent;
}

void records_add(struct records *records, const struct snapshot *snapshot, struct text *out)
{
	if (records->long_layout) {
		text_add(out, records->started ? "" : CSV_LONG_HEADER);
		add_long(snapshot, out);
	} else {
		if (!records->started)
			add_wide_header(records, snapshot, out);
		add_wide(records, snapshot, out);
	}
	records->started = true;
}

void records_free(struct records *records)
{
	names_free(&records->columns);
}
