/* Lays out a report's banner. */
#include "client/report/banner.h"

#include "client/mkl/mkl_tables.h"
#include "client/profile/profile_listing.h"
#include "client/render/footnotes.h"
#include "client/render/table.h"
#include "client/render/units.h"
#include "client/report/csv.h"
#include "job/findings.h"

#include <math.h>
#include <string.h>

#define WIDTH 78 /* after the "# " */
#define MAX_HOSTS 3
#define MAX_COMMANDS 5
#define MAX_FAULTS 5
#define RULE "################################################################################"

static const struct flag_mark {
	enum flag flag;
	const char *sign, *meaning;
} flag_marks[] = {
	{ FLAG_ESTIMATED, "?", "is in part estimated, not measured" },
	{ FLAG_PARTIAL, "+", "may be too low: this hardware cannot count all of it" },
	{ FLAG_SHARED, "*", "is shared: it includes other work on the same socket, GPU or node" },
	{ FLAG_IMPLAUSIBLE, "!", "is implausible" },
};

struct banner {
	const struct summary *summary;
	struct text body;
	struct table table;
	struct footnotes footnotes;
	struct strset legends;
};

/* Frees the values. */
static void add_pair(struct banner *banner, const char *key, char *value, const char *second_key,
		     char *second)
{
	struct text line = { 0 };

	text_printf(&line, "%-10s: ", key);
	text_add_printable(&line, value);
	text_add(&banner->body, line.data);
	if (second) {
		size_t width = human_width(line.data);

		text_printf(&banner->body, "%*s%-10s: ", width < 40 ? (int)(42 - width) : 2, "",
			    second_key);
		text_add_printable(&banner->body, second);
	}
	text_add(&banner->body, "\n");
	text_free(&line);
	free(value);
	free(second);
}

struct marks {
	char text[N_FLAGS + 2];
};

/* The signs that follow a value. Each gets its line in the legend. */
static struct marks mark(struct banner *banner, const struct result *result)
{
	struct marks marks = { "" };
	char *end = marks.text;

	if (!result_is_covered(result)) {
		*end++ = '~';
		strset_add(&banner->legends, "~ was measured for only part of the time or tasks");
	}
	for (size_t i = 0; i < ARRAY_SIZE(flag_marks); i++) {
		if (!(result->flags & 1U << flag_marks[i].flag))
			continue;
		*end++ = *flag_marks[i].sign;
		strset_printf(&banner->legends, "%s %s", flag_marks[i].sign, flag_marks[i].meaning);
	}
	return marks;
}

/* NULL if there is no such row. */
static char *format_figure(struct banner *banner, const char *metric, double factor)
{
	const struct job_row *row = job_record_find(banner->summary->record, metric);

	if (!row)
		return NULL;
	if (row->result.reason)
		return xasprintf("%s (see below)", reason_name(row->result.reason));
	return xasprintf("%s%s", human_quantity(row->result.value * factor, "ratio").text,
			 mark(banner, &row->result).text);
}

/* In GB like IPM's, and then as every table spells it. */
static char *peak_memory(struct banner *banner)
{
	char *text = format_figure(banner, ROW_PEAK, 1e-9);
	double bytes = job_record_total(banner->summary->record, ROW_PEAK);

	if (!isnan(bytes))
		string_replace(&text, xasprintf("%s (%s)", text, human_quantity(bytes, "B").text));
	return text ? text : xstrdup("-");
}

/* The row's coverage may be that of polled ranks, but the header's time is measured in full. */
static char *wallclock(struct banner *banner)
{
	const struct job_record *record = banner->summary->record;
	const struct job_row *row = job_record_find(record, ROW_WALL);
	const struct result result = { .coverage = 1, .flags = row ? row->result.flags : 0 };

	return xasprintf("%s%s", human_quantity(record->wallclock, "s").text,
			 mark(banner, &result).text);
}

static void add_commands(struct banner *banner)
{
	const struct strset *commands = &banner->summary->commands;

	if (banner->summary->record->command) {
		add_pair(banner, "command", xstrdup(banner->summary->record->command), NULL, NULL);
		return;
	}
	for (size_t i = 0; i < commands->n && i < MAX_COMMANDS; i++)
		add_pair(banner, "command", xstrdup(commands->list[i]), NULL, NULL);
	if (commands->n > MAX_COMMANDS)
		add_pair(banner, "", xasprintf("and %zu more", commands->n - MAX_COMMANDS), NULL,
			 NULL);
}

static void add_job(struct banner *banner)
{
	const struct summary *summary = banner->summary;
	const struct job_record *record = summary->record;
	struct text job = { 0 }, outcome = { 0 };

	if (summary->record->runs > 1)
		text_printf(&job, "%zu separate runs", summary->record->runs);
	else
		text_printf(&job, "%s%s%s", record->id, record->user ? " of " : "",
			    record->user ?: "");
	text_add(&job, summary->record->incomplete ? " (incomplete)" : "");
	add_pair(banner, "job", text_take(&job), NULL, NULL);
	if (!record->stop_ns)
		return;
	text_add(&outcome, job_outcome_names[record->outcome]);
	if (record->signal)
		text_printf(&outcome, " (%s)", signal_name(record->signal).text);
	add_pair(banner, "outcome", text_take(&outcome), "exit",
		 summary_has_exit_status(summary) ? xasprintf("%d", record->exit_status) : NULL);
}

/* Apart from the CPU's, since they rest on an assumption that those do not. */
static void add_gpu_flops(struct banner *banner)
{
	const struct job_record *record = banner->summary->record;

	if (isnan(job_record_total(record, ROW_GPU_FLOPS_DP)) &&
	    isnan(job_record_total(record, ROW_GPU_FLOPS_SP)))
		return;
	char *dp = format_figure(banner, ROW_GPU_FLOPS_DP, 1e-9);
	char *sp = format_figure(banner, ROW_GPU_FLOPS_SP, 1e-9);

	add_pair(banner, "GPU gflops",
		 xasprintf("%s FP64 and %s FP32, if all are FMAs", dp ?: "-", sp ?: "-"), NULL,
		 NULL);
	free(dp);
	free(sp);
}

static void add_gpu_faults(struct banner *banner)
{
	const struct gpu_faults *faults = &banner->summary->record->gpu_faults;

	for (size_t i = 0; i < faults->n && i < MAX_FAULTS; i++) {
		const struct gpu_fault *fault = &faults->list[i];

		add_pair(banner, "GPU fault",
			 xasprintf("Xid %u on gpu%d%s%s at %s", fault->xid, fault->gpu,
				   *fault->host ? " of " : "", fault->host,
				   human_time(fault->time_ns, 0).text),
			 NULL, NULL);
	}
	if (faults->n > MAX_FAULTS)
		add_pair(banner, "",
			 xasprintf("and %zu more%s", faults->n - MAX_FAULTS,
				   faults->n == JOB_MAX_FAULTS ? ", at least" : ""),
			 NULL, NULL);
}

static void add_header(struct banner *banner)
{
	const struct summary *summary = banner->summary;
	const struct job_record *record = summary->record;

	add_commands(banner);
	add_job(banner);
	add_pair(banner, "start", xstrdup(human_time(record->start_ns, 0).text), "host",
		 strset_join(&summary->hosts, ",", MAX_HOSTS));
	add_pair(banner, "stop",
		 xstrdup(record->stop_ns ? human_time(record->stop_ns, 0).text : "still running"),
		 "wallclock", wallclock(banner));
	add_pair(banner, summary->mpi ? "mpi_tasks" : "tasks",
		 xasprintf("%zu on %zu node%s", summary->record->tasks, summary->hosts.n,
			   summary->hosts.n == 1 ? "" : "s"),
		 "%comm", format_figure(banner, ROW_MPI_SHARE, 100));

	char *memory = peak_memory(banner);

	add_pair(banner, "mem [GB]", memory, "gflop/sec", format_figure(banner, ROW_FLOPS, 1e-9));
	add_gpu_flops(banner);
	add_gpu_faults(banner);
}

static void add_row(struct banner *banner, const struct job_row *row, const char *label)
{
	const struct spread spread = job_row_spread(row);
	const double parts[] = { spread.avg, spread.min, spread.max };
	const struct result *result = &row->result;
	struct table *table = &banner->table;

	table_add_text(table, label);
	if (result->reason) {
		table_add_missing(table, reason_name(result->reason));
		footnotes_add(&banner->footnotes, label, reason_name(result->reason),
			      result->detail);
	} else {
		table_add_quantity(table, result->value, row->unit);
		table_mark(table, mark(banner, result).text);
	}
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (result->reason)
			table_add_missing(table, "");
		else
			table_add_quantity(table, parts[i], row->unit);
	}
}

/* What people want of an event is how many there were. */
static void add_count(struct banner *banner, const struct job_row *row)
{
	char *unit = human_count_unit(row->unit);

	table_add_text(&banner->table, "  in all");
	table_add_quantity(&banner->table, row->result.count, unit);
	table_mark(&banner->table, mark(banner, &row->result).text);
	for (int i = 0; i < 3; i++)
		table_add_missing(&banner->table, "");
	free(unit);
}

/* The catalog names those that come first, even if missing. Of the rest, values and events show. */
static void add_rows(struct banner *banner)
{
	static const char *const titles[] = { "", "[total]", "<avg>", "min", "max" };
	const struct job_record *record = banner->summary->record;
	size_t n_builtins;
	const struct builtin *builtins = builtin_list(&n_builtins);

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		table_add_column(&banner->table, NULL, titles[i]);
	for (int place = 1; place < NO_RANKING; place++)
		ARRAY_FOR_EACH(builtin, builtins, n_builtins)
			if (builtin->banner == place && job_record_find(record, builtin->name))
				add_row(banner, job_record_find(record, builtin->name),
					builtin->label);
	for (size_t i = 0; i < record->n_rows; i++) {
		const struct job_row *row = &record->rows[i];
		bool event = string_after(row->metric, CATALOG_EVENT_PREFIX);

		if (!builtin_find(row->metric)->label && (event || !row->result.reason))
			add_row(banner, row, row->metric);
		if (event && row->additive && !row->result.reason)
			add_count(banner, row);
	}
	text_add(&banner->body, "\n");
	table_render(&banner->table, FORMAT_TABLE, &banner->body);
	table_free(&banner->table);
}

static void add_sentences(struct text *body, const char *prefix, const struct strset *sentences)
{
	for (size_t i = 0; i < sentences->n; i++) {
		text_printf(body, "%s%s", i ? "" : "\n", prefix);
		human_add_wrapped(body, sentences->list[i], strlen(prefix), WIDTH);
		text_add(body, "\n");
	}
}

static void add_banner(struct text *out, const struct summary *summary,
		       const struct strset *findings)
{
	struct banner banner = { .summary = summary };

	text_add(&banner.body, "\n");
	add_header(&banner);
	add_rows(&banner);
	add_sentences(&banner.body, "", &banner.legends);
	footnotes_finish(&banner.footnotes, WIDTH, &banner.body);
	if (summary->profile)
		listing_add(&banner.body, summary->profile, WIDTH);
	if (summary->mkl)
		mkl_view_brief(&banner.body, summary->mkl, WIDTH);
	add_sentences(&banner.body, "Note: ", &summary->record->notes);
	add_sentences(&banner.body, "> ", findings);
	text_printf(out, "%.*s\n", WIDTH + 2, BANNER_START PACKAGE_VERSION RULE);
	for (char *rest = banner.body.data, *line; (line = strsep(&rest, "\n"));)
		text_printf(out, "#%s%s\n", *line ? " " : "", line);
	text_add(out, RULE "\n");
	text_free(&banner.body);
	strset_free(&banner.legends);
}

/* Whether MKL's logging took so much time that the figures describe the log, not the program. */
static bool is_distorted_by_mkl_log(const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (profile && profile->mkl_logging > 0)
		return profile->mkl_logging >= (profile->mkl_logging + profile->seconds) / 10;
	return mkl_tally_distorts(summary->mkl,
				  job_record_total(summary->record, ROW_USER) +
					  job_record_total(summary->record, ROW_SYSTEM));
}

void banner_add(struct text *out, const struct summary *summary, enum format format)
{
	struct strset findings = { 0 };

	if (!is_distorted_by_mkl_log(summary))
		findings_of_report(summary->record, &findings);
	if (format == FORMAT_JSON)
		summary_add_json(summary, &findings, out);
	else if (format == FORMAT_CSV)
		report_csv_add(out, summary);
	else
		add_banner(out, summary, &findings);
	strset_free(&findings);
}
