/* hwtally jobs: the daemon's running and finished jobs. */
#include "base/command.h"
#include "base/host.h"
#include "base/log.h"
#include "base/suggest.h"
#include "base/timestamp.h"
#include "client/fetch/cluster/cluster.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "client/fetch/job_reader.h"
#include "client/render/cells.h"
#include "client/render/footnotes.h"
#include "client/render/table.h"
#include "client/render/units.h"
#include "client/report/summary.h"
#include "client/verb.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define USUAL_METRICS ROW_USER "," ROW_PEAK "," ROW_FLOPS ",cpu.ipc"
#define USUAL_LIMIT 100
#define LONGEST_SHOWN_COMMAND 63 /* bytes, with the mark of a cut */

static const struct option_spec option_state = { "state", "running|finished", "only those" };
static const struct option_spec option_kind = { "kind", "slurm|pbs|container|cgroup|run",
						"only those" };
static const struct option_spec option_user = { "user", "USER", "only those of this name or uid" };
static const struct option_spec option_from = { "from", "TIME",
						"only those that ran after it, such as -8h" };
static const struct option_spec option_to = { "to", "TIME", "only those that ran before it" };
static const struct option_spec option_sort = {
	"sort", "KEY", "start, stop, job, user, wallclock, metric; -KEY: down"
};
static const struct option_spec option_limit = { "limit", "N", "at most N jobs (default: 100)" };

/* The key and title of the columns before the metrics, and after them. */
static const char *const first_columns[][2] = {
	{ "job", "JOB" },     { "kind" },
	{ "user", "USER" },   { "uid" },
	{ "state", "STATE" }, { "start", "START" },
	{ "stop" },	      { "wallclock", "WALLCLOCK" },
	{ "n_cpus", "CPUS" }, { "exit_status", "EXIT" },
	{ NULL, "OUTCOME" },
};
static const char *const last_columns[][2] = {
	{ "command", "COMMAND" }, { "outcome" }, { "signal" }, { "coverage" }, { "flags" }
};

/* A job's value of one metric. */
struct list_value {
	double number;	  /* NaN if it is missing */
	const char *mark; /* or the reason why it is missing */
	uint32_t metric;  /* its index in the list's metrics */
	uint32_t unit;
};

/* Jobs differ in their events, so the columns are known only after the last. Until then, this. */
struct list_line {
	struct job_record *job; /* without its rows */
	char *host;
	const char *wall_mark;
	struct list_value *values;
	size_t n_values;
	char *coverages, *flags; /* such as "time.user=0.75" and "memory.peak=estimated" */
};

struct list {
	enum format format;
	bool with_hosts;
	bool with_wall; /* ROW_WALL was asked for, and did not come only for its marks */
	struct job_reader reader;
	struct text json; /* the reply, if it is printed as it is */
	size_t n_jobs;
	struct list_line *lines; /* otherwise */
	size_t n_lines;
	struct table table;
	struct strset metrics, units, legends;
	struct footnotes footnotes;
};

static const char *take_mark(struct list *list, const struct result *result)
{
	if (list->format != FORMAT_TABLE || isnan(result->value))
		return "";
	result_add_legends(result, &list->legends);
	return result_mark(result);
}

static void take_value(struct list *list, struct list_line *line, const struct job_row *row,
		       size_t metric)
{
	const struct result *result = &row->result;
	const char *reason = reason_name(result->reason ?: REASON_LOST);
	bool missing = isnan(result->value);

	line->values[line->n_values++] = (struct list_value){
		.number = result->value,
		.mark = missing ? reason : take_mark(list, result),
		.metric = (uint32_t)metric,
		.unit = (uint32_t)strset_add(&list->units, row->unit),
	};
	if (missing && list->format == FORMAT_TABLE)
		footnotes_add(&list->footnotes, row->metric, reason, result->detail ?: "");
}

static void take_caveats(struct list_line *line, const struct job_record *job)
{
	struct text coverages = { 0 }, flags = { 0 };

	ARRAY_FOR_EACH(row, job->rows, job->n_rows) {
		if (isnan(row->result.value))
			continue;
		if (row->result.coverage < 1)
			text_printf(&coverages, "%s%s=%.6g", coverages.length ? " " : "",
				    row->metric, row->result.coverage);
		for (enum flag flag = 0; flag < N_FLAGS; flag++)
			if (row->result.flags >> flag & 1)
				text_printf(&flags, "%s%s=%s", flags.length ? " " : "", row->metric,
					    flag_name(flag));
	}
	line->coverages = coverages.data;
	line->flags = flags.data;
}

static struct list_line *add_line(struct list *list, const struct listed_job *listed)
{
	const struct job_row *wall = job_record_find(listed->record, ROW_WALL);
	struct list_line *line = ARRAY_PUSH(list->lines, list->n_lines);
	struct job_record head = *listed->record;

	head.n_rows = 0;
	*line = (struct list_line){
		.job = job_record_copy(&head),
		.host = xstrdup(listed->host),
		.wall_mark = wall ? take_mark(list, &wall->result) : "",
		.values = xcalloc(listed->record->n_rows, sizeof(*line->values)),
	};
	take_caveats(line, listed->record);
	return line;
}

static void take_job(void *context, const struct listed_job *listed)
{
	struct list *list = context;
	const struct job_record *job = listed->record;
	struct list_line *line = list->format == FORMAT_JSON ? NULL : add_line(list, listed);

	list->n_jobs++;
	for (size_t i = 0; job->incomplete && i < job->notes.n; i++)
		log_warning("%s", job->notes.list[i]);
	ARRAY_FOR_EACH(row, job->rows, job->n_rows) {
		if (!list->with_wall && strcmp(row->metric, ROW_WALL) == 0)
			continue;
		size_t n_known = list->metrics.n, metric = strset_add(&list->metrics, row->metric);

		if (metric == n_known) {
			char *key = xasprintf("%s [%s]", row->metric, row->unit);

			table_add_column(&list->table, key, row->metric);
			free(key);
		}
		if (line)
			take_value(list, line, row, metric);
	}
}

static int take_piece(void *context, const char *bytes, size_t n, struct error *err)
{
	struct list *list = context;

	if (list->format == FORMAT_JSON)
		text_add_bytes(&list->json, bytes, n);
	return job_reader_feed(&list->reader, bytes, n, err);
}

static void add_count(struct table *table, double number)
{
	if (number >= 0 && number < 1e15)
		table_add_integer(table, (int64_t)number);
	else
		table_add_missing(table, "-");
}

static void add_time(struct list *list, int64_t wall_ns)
{
	if (list->format == FORMAT_TABLE)
		table_add_text(&list->table, human_time(wall_ns, 0).text);
	else
		table_add_text(&list->table, wall_ns ? timestamp_format(wall_ns).text : NULL);
}

static void add_values(struct list *list, const struct list_line *line)
{
	const struct list_value **values = xcalloc(list->metrics.n, sizeof(*values));

	for (size_t i = 0; i < line->n_values; i++)
		values[line->values[i].metric] = &line->values[i];
	for (size_t i = 0; i < list->metrics.n; i++) {
		if (!values[i] || isnan(values[i]->number)) {
			table_add_missing(&list->table, values[i] ? values[i]->mark : "-");
		} else {
			table_add_quantity(&list->table, values[i]->number,
					   list->units.list[values[i]->unit]);
			table_mark(&list->table, values[i]->mark);
		}
	}
	free(values);
}

static void add_cells(struct list *list, const struct list_line *line)
{
	const struct job_record *job = line->job;
	const struct signal_name signal = signal_name(job->signal);
	const char *outcome = job->stop_ns ? job_outcome_names[job->outcome] : NULL;
	char *ending = outcome && job->signal ? xasprintf("%s (%s)", outcome, signal.text) : NULL;
	char *cut = job->command && list->format == FORMAT_TABLE
			    ? command_cut(job->command, LONGEST_SHOWN_COMMAND)
			    : NULL;
	struct table *table = &list->table;

	if (list->with_hosts)
		table_add_text(table, line->host);
	table_add_text(table, job->id);
	table_add_text(table, job_kind_names[job->kind]);
	table_add_text(table, job->user);
	add_count(table, (double)job->uid);
	table_add_text(table, job->stop_ns ? "finished" : "running");
	add_time(list, job->start_ns);
	add_time(list, job->stop_ns);
	table_add_quantity(table, job->wallclock, "s");
	table_mark(table, line->wall_mark);
	add_count(table, (double)job_record_n_cpus(line->job));
	add_count(table, job->exit_status);
	table_add_text(table, ending ?: outcome);
	add_values(list, line);
	table_add_text(table, cut ?: job->command);
	table_add_text(table, outcome);
	table_add_text(table, job->signal ? signal.text : NULL);
	table_add_text(table, line->coverages);
	table_add_text(table, line->flags);
	free(ending);
	free(cut);
}

static void add_remarks(struct text *out, struct list *list, const struct args *args)
{
	if (list->reader.n_failed)
		text_printf(out,
			    "\nHosts that did not answer, so that their jobs are missing: %zu\n",
			    list->reader.n_failed);
	if (list->reader.untracked > 0)
		text_printf(out, "\nJobs that the daemon had no room to count: %.0f\n",
			    list->reader.untracked);
	if (!args_value(args, &option_limit) && list->n_jobs == USUAL_LIMIT)
		text_printf(out, "\nThese are the first %d; --limit shows more.\n", USUAL_LIMIT);
	footnotes_add_legends(&list->legends, out);
}

/* A table has room for only a few metrics. The one that it is sorted by is always among them. */
static char *choose_metrics(const struct args *args)
{
	const char *metrics = args_value(args, &option_metrics);
	const char *key = args_value(args, &option_sort);

	if (!metrics)
		metrics = args->format == FORMAT_TABLE ? USUAL_METRICS : "*";
	if (!key || !strchr(key, '.'))
		return xstrdup(metrics);
	return xasprintf("%s,%s", metrics, key + (*key == '-'));
}

/* Each job has events of its own, so the daemon cannot call any name a mistake. */
static void warn_of_unknown_metrics(const struct args *args, const struct strset *found)
{
	char *metrics = choose_metrics(args), *rest = NULL;
	struct catalog known = { 0 };

	catalog_add_builtin(&known);
	for (char *item = strtok_r(metrics, ", ", &rest); item;
	     item = strtok_r(NULL, ", ", &rest)) {
		struct suggestion suggestion = { .typed = item };
		bool matches = catalog_find(&known, item);

		for (size_t i = 0; i < found->n; i++)
			matches |= fnmatch(item, found->list[i], 0) == 0;
		for (size_t i = 0; i < known.n_metrics; i++)
			suggestion_offer(&suggestion, known.metrics[i]->name);
		if (!matches)
			log_warning("none of these jobs has a metric '%s'%s", item,
				    suggestion.text);
	}
	catalog_free(&known);
	free(metrics);
}

static void list_init(struct list *list, const struct args *args, const char *metrics)
{
	*list = (struct list){ .format = args->format,
			       .with_hosts = host_replies_is_asked(args),
			       .with_wall = job_row_is_picked(metrics, ROW_WALL) };
	job_reader_init(&list->reader, take_job, list);
	if (list->with_hosts)
		table_add_column(&list->table, "host", "HOST");
	table_add_columns(&list->table, first_columns, ARRAY_SIZE(first_columns));
}

static void list_free(struct list *list)
{
	ARRAY_FOR_EACH(line, list->lines, list->n_lines) {
		job_record_free(line->job);
		free(line->host);
		free(line->values);
		free(line->coverages);
		free(line->flags);
	}
	free(list->lines);
	job_reader_free(&list->reader);
	text_free(&list->json);
	table_free(&list->table);
	strset_free(&list->metrics);
	strset_free(&list->units);
	strset_free(&list->legends);
	footnotes_free(&list->footnotes);
}

/* Once the whole reply has gone through take_piece(). */
static int print_list(struct list *list, const struct args *args, struct error *err)
{
	struct text out = { 0 };
	int status = job_reader_end(&list->reader, err);

	if (status < 0)
		return status;
	if (list->n_jobs)
		warn_of_unknown_metrics(args, &list->metrics);
	if (list->format == FORMAT_JSON) {
		reply_end_line(&list->json);
		return output_write(&list->json, err);
	}
	table_add_columns(&list->table, last_columns, ARRAY_SIZE(last_columns));
	for (size_t i = 0; i < list->n_lines; i++)
		add_cells(list, &list->lines[i]);
	table_render(&list->table, list->format, &out);
	if (list->format == FORMAT_TABLE) {
		add_remarks(&out, list, args);
		footnotes_finish(&list->footnotes, output_screen().columns, &out);
	}
	return output_finish(&out, err);
}

static int show_one(const struct args *args, const struct api_request *request, struct list *list,
		    struct error *err)
{
	struct api_request in_pieces = *request;
	struct text refusal = { 0 };

	in_pieces.take_piece = take_piece;
	in_pieces.context = list;
	int status = api_ask(args, &in_pieces, REPLY_JSON, &refusal, err);

	text_free(&refusal);
	return status < 0 ? status : print_list(list, args, err);
}

static int show_many(const struct args *args, const struct api_request *request,
		     const struct job_words *words, const char *metrics, struct list *list,
		     struct error *err)
{
	struct host_replies all = { 0 };
	struct job_filter filter;
	struct text body = { 0 };
	int status = job_filter_parse(&filter, words, host_now(host_linux(), CLOCK_REALTIME), err);

	if (status == 0)
		status = args_value(args, &option_cluster)
				 ? cluster_jobs(&all, args, &filter, metrics, err)
				 : host_replies_ask_distinct(&all, args, request, true, err);
	if (status == 0)
		status = merge_hosts_jobs(&all, &filter, metrics, &body, err);
	if (status == 0)
		status = take_piece(list, body.data, body.length, err);
	if (status == 0)
		status = print_list(list, args, err);
	text_free(&body);
	return host_replies_finish(&all, status);
}

static int run(const struct args *args, struct error *err)
{
	struct job_words words = { .state = args_value(args, &option_state),
				   .kind = args_value(args, &option_kind),
				   .user = args_value(args, &option_user),
				   .sort = args_value(args, &option_sort),
				   .limit = args_value(args, &option_limit) };
	struct timestamp_text from, to;
	int status = host_replies_check_options(args, err);

	if (status < 0 || (status = args_time(args, &option_from, &from, &words.from, err)) < 0 ||
	    (status = args_time(args, &option_to, &to, &words.to, err)) < 0)
		return status;

	char *metrics = choose_metrics(args);
	struct list list;

	list_init(&list, args, metrics);
	/* That row says how certain the wallclock is. */
	if (args->format != FORMAT_JSON)
		string_replace(&metrics, xasprintf("%s," ROW_WALL, metrics));
	const struct api_request request = { "/v1/jobs",
					     { { "state", words.state },
					       { "kind", words.kind },
					       { "user", words.user },
					       { "from", words.from },
					       { "to", words.to },
					       { "sort", words.sort },
					       { "limit", words.limit },
					       { "metrics", metrics } },
					     .wait_ns = MINUTE_NS };

	status = list.with_hosts ? show_many(args, &request, &words, metrics, &list, err)
				 : show_one(args, &request, &list, err);
	list_free(&list);
	free(metrics);
	return status;
}

const struct verb verb_jobs = {
	.name = "jobs",
	.summary = "list running and finished jobs",
	.description =
		"Lists your jobs on this node, the latest first. An operator sees everybody's.\n"
		"Example: hwtally jobs --from -24h --sort -cpu.flops\n",
	.options = OPTIONS(&option_state, &option_kind, &option_user, &option_from, &option_to,
			   &option_sort, &option_limit, &option_metrics, &option_format,
			   HOSTS_OPTIONS),
	.run = run,
};
