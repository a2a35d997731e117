/* Compares the CPU time that a command's counters saw with what it used. */
#include "source/task/uncounted.h"

#include <math.h>

static double seconds_of(const struct job_record *report, const char *metric)
{
	const struct job_row *row = job_record_find(report, metric);

	return row ? row->result.value : NAN;
}

static double counted_seconds(const struct frame *totals)
{
	const struct shape *software = totals->layout->n_shapes ? totals->layout->shapes[0] : NULL;
	int clock = software ? shape_find_counter(software, "busy_seconds") : -1;

	if (clock < 0)
		return NAN;
	return (double)totals->words[software->first_word + ROW_COUNTERS + (size_t)clock] / 1e9;
}

/* Every exit is partly uncounted: some hundredths of a script's time, and more of a short run's. */
static bool matters(double missed, double used)
{
	return missed > 0.01 && missed > (missed > 0.1 ? 0.1 : 0.5) * used;
}

void uncounted_mark(struct job_record *report, const struct frame *totals)
{
	double used = seconds_of(report, "time.user") + seconds_of(report, "time.system");
	double missed = used - counted_seconds(totals);

	if (!matters(missed, used))
		return;
	for (struct job_row *row = report->rows; row < report->rows + report->n_rows; row++) {
		const struct metric *metric = catalog_find(&totals->layout->catalog, row->metric);

		if (metric && metric->compiled)
			row->result.coverage *= 1 - missed / used;
	}
	job_record_set(report, ROW_UNCOUNTED, "s", false,
		       &(struct result){ missed, .coverage = 1 });
}
