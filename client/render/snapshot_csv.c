/* Snapshots as CSV. */
#include "client/render/snapshot_csv.h"

#include "base/log.h"
#include "format/csv.h"

#include <math.h>
#include <string.h>

static const char *time_of(const struct snapshot *snapshot, const struct reading *reading)
{
	return reading->time ? reading->time : snapshot->time;
}

/* As in a history: a rate times this is its count. */
static double seconds_measured(const struct snapshot *snapshot, const struct reading *reading)
{
	if (reading->reason)
		return 0;
	return reading->seconds > 0 ? reading->seconds : snapshot->seconds;
}

static void add_long(const struct snapshot *snapshot, struct text *out)
{
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];
		char *flags = reply_join(reading->flags, " ");

		csv_add_long_row(out,
				 &(struct csv_reading){
					 .time = time_of(snapshot, reading),
					 .host = reading->host ? reading->host : snapshot->host,
					 .metric = reading->metric,
					 .scope = reading->scope,
					 .unit = reading->unit,
					 .reason = reading->reason,
					 .flags = flags,
					 .seconds = seconds_measured(snapshot, reading),
					 .value = reading->value,
					 .coverage = reading->coverage });
		free(flags);
	}
}

/* A column is known by its header field, which starts with a comma. */
static size_t find_column(struct snapshot_csv *records, const struct reading *reading)
{
	struct text name = { 0 };

	csv_add_column(&name, reading->metric, reading->scope, reading->unit);
	size_t column = strset_add(&records->columns, name.data);

	text_free(&name);
	return column;
}

static bool has_hosts(const struct snapshot *snapshot)
{
	return snapshot->n_readings && snapshot->readings->host;
}

static void add_wide_header(struct snapshot_csv *records, const struct snapshot *snapshot,
			    struct text *out)
{
	for (size_t i = 0; i < snapshot->n_readings; i++)
		if (!snapshot->readings[i].silent)
			find_column(records, &snapshot->readings[i]);
	records->n_in_header = records->columns.n;
	text_add(out, CSV_WIDE_START);
	text_add(out, has_hosts(snapshot) ? ",host" : "");
	for (size_t i = 0; i < records->n_in_header; i++)
		text_add(out, records->columns.list[i]);
	text_add(out, CSV_END);
}

static void add_wide(struct snapshot_csv *records, const struct snapshot *snapshot,
		     struct text *out)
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

/* Takes the readings of one host, from first on, and returns the next. */
static size_t add_host_row(struct snapshot_csv *records, const struct snapshot *snapshot,
			   size_t first, struct text *out)
{
	const struct reading **cells = xcalloc(records->n_in_header, sizeof(*cells));
	const struct reading *head = &snapshot->readings[first];
	double seconds = 0;
	size_t end = first;

	for (; end < snapshot->n_readings && strcmp(snapshot->readings[end].host, head->host) == 0;
	     end++) {
		const struct reading *reading = &snapshot->readings[end];
		size_t column = reading->silent ? SIZE_MAX : find_column(records, reading);

		if (column < records->n_in_header)
			cells[column] = reading;
		seconds = fmax(seconds, seconds_measured(snapshot, reading));
	}
	text_add_csv(out, time_of(snapshot, head));
	csv_add_number(out, seconds);
	text_add(out, ",");
	text_add_csv(out, head->host);
	for (size_t i = 0; i < records->n_in_header; i++)
		csv_add_number(out, cells[i] ? cells[i]->value : NAN);
	text_add(out, CSV_END);
	free(cells);
	return end;
}

/* The wide layout has no place for flags. */
static void warn_of_flags(struct snapshot_csv *records, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];

		if (!json_array_size(reading->flags))
			continue;
		char *flags = reply_join(reading->flags, " and ");
		char *warning =
			xasprintf("some values of %s are flagged as %s", reading->metric, flags);

		if (strset_add_new(&records->warnings, warning))
			log_warning("%s", warning);
		free(warning);
		free(flags);
	}
}

void snapshot_csv_start(struct snapshot_csv *records, const struct snapshot *snapshot,
			struct text *out)
{
	if (records->started)
		return;
	if (records->long_layout)
		text_add(out, CSV_LONG_HEADER);
	else
		add_wide_header(records, snapshot, out);
	records->started = true;
}

void snapshot_csv_add(struct snapshot_csv *records, const struct snapshot *snapshot,
		      struct text *out)
{
	snapshot_csv_start(records, snapshot, out);
	if (!records->long_layout && !records->quiet)
		warn_of_flags(records, snapshot);
	if (records->long_layout)
		add_long(snapshot, out);
	else if (!has_hosts(snapshot))
		add_wide(records, snapshot, out);
	else
		for (size_t next = 0; next < snapshot->n_readings;)
			next = add_host_row(records, snapshot, next, out);
}

void snapshot_csv_free(struct snapshot_csv *records)
{
	strset_free(&records->columns);
	strset_free(&records->warnings);
}
