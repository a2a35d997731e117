/* Writes a report as CSV. */
#include "client/report/csv.h"

#include "base/timestamp.h"
#include "client/profile/profile_listing.h"
#include "client/render/table.h"

#include <math.h>

#define MAX_HOTSPOTS 50

static void add_job_fields(struct table *table, const struct summary *summary)
{
	const struct job_record *record = summary->record;
	char *hosts = strset_join(&summary->hosts, ",", SIZE_MAX);

	table_add_text(table, record->id);
	table_add_text(table, record->user);
	table_add_text(table, record->command);
	table_add_text(table, hosts);
	table_add_text(table, timestamp_format(record->start_ns).text);
	table_add_text(table, record->stop_ns ? timestamp_format(record->stop_ns).text : NULL);
	table_add_quantity(table, record->wallclock, "s");
	table_add_integer(table, (int64_t)summary->record->tasks);
	table_add_quantity(
		table, summary_has_exit_status(summary) ? (double)record->exit_status : NAN, "");
	table_add_bool(table, summary->record->incomplete);
	free(hosts);
}

static void add_figures(struct table *table, const struct job_row *row)
{
	const struct result *result = &row->result;
	const struct spread spread = job_row_spread(row);
	const double numbers[] = { result->value,
				   spread.avg,
				   spread.min,
				   spread.max,
				   row->additive ? result->count : NAN,
				   result->coverage };
	struct text flags = { 0 };

	table_add_text(table, row->metric);
	table_add_text(table, row->unit);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		table_add_quantity(table, result->reason ? NAN : numbers[i], "");
	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		if (result->flags >> flag & 1)
			text_printf(&flags, "%s%s", flags.length ? " " : "", flag_name(flag));
	table_add_text(table, flags.data);
	table_add_text(table, reason_name(result->reason));
	table_add_text(table, result->detail);
	text_free(&flags);
}

static void add_record(struct table *table, const struct summary *summary,
		       const struct job_row *row)
{
	const struct job_record *record = summary->record;

	add_job_fields(table, summary);
	add_figures(table, row);
	table_add_text(table, record->stop_ns ? job_outcome_names[record->outcome] : NULL);
	table_add_text(table, record->signal ? signal_name(record->signal).text : NULL);
	table_add_integer(table, (int64_t)summary->record->runs);
}

/* Each hot spot is a row whose detail names it. */
static void add_profile(struct table *table, const struct summary *summary)
{
	static char *const metrics[] = { "profile.library", "profile.function", "profile.line",
					 "profile.caller" };
	const struct profile *profile = summary->profile;

	for (enum hotspot_view view = 0; view < N_HOTSPOT_VIEWS; view++) {
		struct hotspots spots = hotspots_find(profile, view);
		struct job_row row = { .metric = metrics[view],
				       .unit = "share",
				       .result =
					       result_missing(profile->reason, profile->detail, 0),
				       .has_spread = true,
				       .spread = SPREAD_UNKNOWN };

		if (profile->reason)
			add_record(table, summary, &row);
		for (size_t i = 0; i < spots.n && i < MAX_HOTSPOTS && spots.list[i].share > 0;
		     i++) {
			char *name = listing_describe(&spots.list[i], view);

			row.result =
				(struct result){ .value = spots.list[i].share,
						 .detail = name,
						 .coverage = profile->samples /
							     (profile->samples + profile->lost) };
			add_record(table, summary, &row);
			free(name);
		}
		free(spots.list);
	}
}

static void add_notes(struct table *table, const struct summary *summary)
{
	for (size_t i = 0; i < summary->record->notes.n; i++) {
		const struct job_row row = { .metric = "note",
					     .unit = "",
					     .result = { .value = NAN,
							 .coverage = NAN,
							 .detail =
								 summary->record->notes.list[i] } };

		add_record(table, summary, &row);
	}
}

void report_csv_add(struct text *out, const struct summary *summary)
{
	static const char *const keys[] = { "job",	   "user",	 "command",   "hosts",
					    "start",	   "stop",	 "wallclock", "tasks",
					    "exit_status", "incomplete", "metric",    "unit",
					    "total",	   "avg",	 "min",	      "max",
					    "cumulative",  "coverage",	 "flags",     "reason",
					    "detail",	   "outcome",	 "signal",    "runs" };
	struct table table = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		table_add_column(&table, keys[i], NULL);
	for (size_t i = 0; i < summary->record->n_rows; i++)
		add_record(&table, summary, &summary->record->rows[i]);
	if (summary->profile)
		add_profile(&table, summary);
	add_notes(&table, summary);
	table_render(&table, FORMAT_CSV, out);
	table_free(&table);
}
