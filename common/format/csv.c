/* Encodes series sets as CSV. */
#include "format/csv.h"

#include "base/log.h"
#include "base/timestamp.h"

#include <math.h>
#include <string.h>

#define LONG_HEADER "time,seconds,host,metric,scope,value,unit,coverage,reason,flags" CSV_END

void csv_writer_init(struct csv_writer *writer, bool long_layout, bool quiet)
{
	*writer = (struct csv_writer){ .long_layout = long_layout, .quiet = quiet };
}

void csv_writer_free(struct csv_writer *writer)
{
	strset_free(&writer->columns);
	strset_free(&writer->warnings);
}

/* Each of these two starts with its comma. NULL and NaN are empty cells. */
static void add_field(struct text *out, const char *string)
{
	text_add(out, ",");
	text_add_csv(out, string ? string : "");
}

static void add_number(struct text *out, double number)
{
	text_add(out, ",");
	if (!isnan(number))
		text_add_number(out, number);
}

static void add_time(struct text *out, const struct series *series,
		     const struct timestamp_text *of_point)
{
	text_add(out, series->time_ns ? timestamp_format(series->time_ns).text : of_point->text);
}

static void add_long_rows(const struct series_set *set, size_t point, struct text *out)
{
	struct timestamp_text time = timestamp_format(set->points[point].time_ns);

	ARRAY_FOR_EACH(series, set->series, set->n_series) {
		const struct result *result = &series->results[point];
		char *flags = flags_join(result->flags, " ");

		add_time(out, series, &time);
		add_number(out, result->seconds);
		add_field(out, series->host ? series->host : set->host);
		add_field(out, series->metric);
		add_field(out, series->scope);
		add_number(out, result->value);
		add_field(out, series->unit);
		add_number(out, result->coverage);
		add_field(out, series_reason_name(series, result->reason));
		add_field(out, flags);
		text_add(out, CSV_END);
		free(flags);
	}
}

/* Returns each series' column, for free(). A stand-in has none. */
static size_t *find_columns(struct csv_writer *writer, const struct series_set *set)
{
	size_t *columns = xcalloc(set->n_series, sizeof(*columns));

	for (size_t i = 0; i < set->n_series; i++) {
		const struct series *series = &set->series[i];

		columns[i] = series->stand_in
				     ? SIZE_MAX
				     : strset_printf(&writer->columns, "%s<%s> [%s]",
						     series->metric, series->scope, series->unit);
	}
	return columns;
}

static void add_wide_header(struct csv_writer *writer, const struct series_set *set,
			    struct text *out)
{
	writer->n_in_header = writer->columns.n;
	text_add(out, set->several ? CSV_WIDE_START ",host" : CSV_WIDE_START);
	for (size_t i = 0; i < writer->n_in_header; i++)
		add_field(out, writer->columns.list[i]);
	text_add(out, CSV_END);
}

/* Takes the series of one host, from first on, and returns the next. */
static size_t add_wide_row(const struct csv_writer *writer, const struct series_set *set,
			   const size_t *columns, size_t point, size_t first, struct text *out)
{
	const struct result **cells = xcalloc(writer->n_in_header, sizeof(*cells));
	struct timestamp_text time = timestamp_format(set->points[point].time_ns);
	double seconds = 0;
	size_t end = first;

	for (; end < set->n_series &&
	       (!set->several || strcmp(set->series[end].host, set->series[first].host) == 0);
	     end++) {
		if (columns[end] < writer->n_in_header)
			cells[columns[end]] = &set->series[end].results[point];
		seconds = fmax(seconds, set->series[end].results[point].seconds);
	}
	if (set->several) {
		add_time(out, &set->series[first], &time);
		add_number(out, seconds);
		add_field(out, set->series[first].host);
	} else {
		text_add(out, time.text);
		add_number(out, set->points[point].seconds);
	}
	for (size_t i = 0; i < writer->n_in_header; i++)
		add_number(out, cells[i] ? cells[i]->value : NAN);
	text_add(out, CSV_END);
	free(cells);
	return end;
}

static void warn_of_changes(struct csv_writer *writer, const struct series_set *set,
			    const size_t *columns, size_t n_known)
{
	struct timestamp_text time = timestamp_format(set->n_points ? set->points->time_ns : 0);
	bool *present = xcalloc(writer->columns.n, sizeof(*present));
	size_t n_absent = 0, absent = 0;

	for (size_t i = 0; i < set->n_series; i++)
		if (columns[i] != SIZE_MAX)
			present[columns[i]] = true;
	for (size_t i = 0; i < writer->n_in_header; i++)
		if (!present[i] && n_absent++ == 0)
			absent = i;
	if (writer->columns.n > n_known)
		log_warning("%s%s appeared at %s, too late for the header; --long would include it",
			    writer->columns.list[n_known],
			    writer->columns.n > n_known + 1 ? " and more" : "", time.text);
	if (n_absent > writer->n_absent)
		log_warning("%s%s is gone at %s, so its cells are empty",
			    writer->columns.list[absent], n_absent > 1 ? " and more" : "",
			    time.text);
	writer->n_absent = n_absent;
	free(present);
}

static void warn_of_flags(struct csv_writer *writer, const struct series_set *set)
{
	for (size_t i = 0; i < set->n_series; i++) {
		char *flags = flags_join(series_flags(set, &set->series[i]), " and ");
		size_t n_given = writer->warnings.n;

		if (flags && strset_printf(&writer->warnings, "some values of %s are flagged as %s",
					   set->series[i].metric, flags) == n_given)
			log_warning("%s", writer->warnings.list[n_given]);
		free(flags);
	}
}

static void add_wide(struct csv_writer *writer, const struct series_set *set, struct text *out)
{
	size_t n_known = writer->columns.n, *columns = find_columns(writer, set);

	if (writer->started)
		warn_of_changes(writer, set, columns, n_known);
	else
		add_wide_header(writer, set, out);
	if (!writer->quiet)
		warn_of_flags(writer, set);
	for (size_t point = 0; point < set->n_points && (set->n_series || !set->several); point++)
		for (size_t next = 0;
		     (next = add_wide_row(writer, set, columns, point, next, out)) < set->n_series;)
			continue;
	free(columns);
}

void csv_writer_add(struct csv_writer *writer, const struct series_set *set, struct text *out)
{
	if (!writer->long_layout) {
		add_wide(writer, set, out);
	} else {
		text_add(out, writer->started ? "" : LONG_HEADER);
		for (size_t point = 0; point < set->n_points; point++)
			add_long_rows(set, point, out);
	}
	writer->started = true;
}
