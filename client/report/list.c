/* hwtally jobs: the daemon's running and finished jobs. */
#include "base/command.h"
#include "base/host.h"
#include "base/log.h"
#include "base/suggest.h"
#include "client/fetch/cluster/cluster.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "client/render/cells.h"
#include "client/render/footnotes.h"
#include "client/render/table.h"
#include "client/render/units.h"
#include "client/report/summary.h"
#include "client/verb.h"
#include "format/json.h"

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

static const struct field {
	const char *key, *title;
	enum {
		TEXT,
		TIME,
		SECONDS,
		INTEGER
	} type;
} fields[] = {
	{ "job", "JOB" },
	{ "kind" },
	{ "user", "USER" },
	{ "uid", NULL, INTEGER },
	{ "state", "STATE" },
	{ "start", "START", TIME },
	{ "stop", NULL, TIME },
	{ "wallclock", "WALLCLOCK", SECONDS },
	{ "n_cpus", "CPUS", INTEGER },
	{ "exit_status", "EXIT", INTEGER },
};

/* CSV has these after the command. A table has the outcome before the metrics, and marks. */
static const char *const last_columns[][2] = {
	{ "outcome" }, { "signal" }, { "coverage" }, { "flags" }
};

struct list {
	enum format format;
	bool with_hosts;
	bool with_wall; /* ROW_WALL was asked for, and did not come only for its marks */
	struct table table;
	struct strset metrics, legends;
	struct footnotes footnotes;
};

static void mark_cell(struct list *list, const struct result *result)
{
	table_mark(&list->table, result_mark(result));
	result_add_legends(result, &list->legends);
}

static void add_field(struct list *list, const json_t *job, const struct field *field)
{
	const json_t *value = json_object_get(job, field->key);
	double number = reply_number(value);

	if (field->type == TIME && list->format == FORMAT_TABLE)
		table_add_text(&list->table, human_time(reply_time(value), 0).text);
	else if (field->type == INTEGER && fabs(number) < 1e15)
		table_add_integer(&list->table, (int64_t)number);
	else if (field->type == INTEGER || field->type == SECONDS)
		table_add_quantity(&list->table, number, "s");
	else
		table_add_text(&list->table, json_string_value(value));
	if (field->type == SECONDS) {
		struct result wall = result_from_json(reply_row(job, ROW_WALL), "total");

		mark_cell(list, &wall);
	}
}

static void add_figure(struct list *list, const json_t *job, const char *metric)
{
	const json_t *row = reply_row(job, metric);
	struct result result = result_from_json(row, "total");

	if (!isnan(result.value)) {
		table_add_quantity(&list->table, result.value, reply_string(row, "unit"));
		mark_cell(list, &result);
		return;
	}
	table_add_missing(&list->table, row ? reason_name(result.reason) : "-");
	if (row)
		footnotes_add(&list->footnotes, metric, reason_name(result.reason), result.detail);
}

/* Two cells that list what qualifies the values: "time.user=0.75" and "memory.peak=estimated". */
static void add_caveats(struct list *list, const json_t *job)
{
	struct text coverages = { 0 }, flags = { 0 };
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(job, "rows"), i, row) {
		const char *metric = reply_string(row, "metric");
		struct result result = result_from_json(row, "total");

		if (isnan(result.value))
			continue;
		if (result.coverage < 1)
			text_printf(&coverages, "%s%s=%.6g", coverages.length ? " " : "", metric,
				    result.coverage);
		for (enum flag flag = 0; flag < N_FLAGS; flag++)
			if (result.flags >> flag & 1)
				text_printf(&flags, "%s%s=%s", flags.length ? " " : "", metric,
					    flag_name(flag));
	}
	table_add_text(&list->table, coverages.data);
	table_add_text(&list->table, flags.data);
	text_free(&coverages);
	text_free(&flags);
}

static void add_command(struct list *list, const char *command)
{
	char *cut = command && list->format == FORMAT_TABLE
			    ? command_cut(command, LONGEST_SHOWN_COMMAND)
			    : NULL;

	table_add_text(&list->table, cut ?: command);
	free(cut);
}

static void add_job(struct list *list, const json_t *job)
{
	char *outcome = reply_outcome(job);

	if (json_is_true(json_object_get(job, "incomplete"))) {
		char *notes = reply_join(json_object_get(job, "notes"), "; ");

		log_warning("%s", notes);
		free(notes);
	}
	if (list->with_hosts)
		table_add_text(&list->table, reply_string(job, "host"));
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		add_field(list, job, &fields[i]);
	table_add_text(&list->table, outcome);
	free(outcome);
	for (size_t i = 0; i < list->metrics.n; i++)
		add_figure(list, job, list->metrics.list[i]);
	add_command(list, reply_string(job, "command"));
	table_add_text(&list->table, reply_string(job, "outcome"));
	table_add_text(&list->table, reply_string(job, "signal"));
	add_caveats(list, job);
}

/* Jobs differ in their events, so the header is made from all of them. */
static int add_columns(struct list *list, const json_t *jobs, struct error *err)
{
	if (list->with_hosts)
		table_add_column(&list->table, "host", "HOST");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		table_add_column(&list->table, fields[i].key, fields[i].title);
	table_add_column(&list->table, NULL, "OUTCOME");
	for (size_t i = 0; i < json_array_size(jobs); i++) {
		const json_t *rows = json_object_get(json_array_get(jobs, i), "rows");

		for (size_t j = 0; j < json_array_size(rows); j++) {
			const char *metric, *unit;
			int status = reply_unpack(json_array_get(rows, j), err, "{s:s, s:s}",
						  "metric", &metric, "unit", &unit);

			if (status < 0)
				return status;
			if (!list->with_wall && strcmp(metric, ROW_WALL) == 0)
				continue;
			char *key = xasprintf("%s [%s]", metric, unit);

			if (strset_add_new(&list->metrics, metric))
				table_add_column(&list->table, key, metric);
			free(key);
		}
	}
	table_add_column(&list->table, "command", "COMMAND");
	table_add_columns(&list->table, last_columns, ARRAY_SIZE(last_columns));
	return 0;
}

static void add_remarks(struct text *out, struct list *list, const struct args *args,
			const json_t *reply)
{
	double untracked = reply_number_at(reply, "untracked");
	size_t n_failed = json_array_size(json_object_get(reply, "failed"));

	if (n_failed)
		text_printf(out,
			    "\nHosts that did not answer, so that their jobs are missing: %zu\n",
			    n_failed);
	if (untracked > 0)
		text_printf(out, "\nJobs that the daemon had no room to count: %.0f\n", untracked);
	if (!args_value(args, &option_limit) &&
	    json_array_size(json_object_get(reply, "jobs")) == USUAL_LIMIT)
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
static void warn_of_strangers(const struct args *args, const struct strset *found)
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

static int view(struct text *out, const struct args *args, json_t *reply, struct error *err)
{
	const json_t *jobs = json_object_get(reply, "jobs");
	char *metrics = choose_metrics(args);
	struct list list = { args->format, host_replies_is_asked(args),
			     job_row_is_picked(metrics, ROW_WALL) };
	struct text remarks = { 0 };
	int status = reply_unpack(reply, err, "{s:[]}", "jobs");

	if (status == 0)
		status = add_columns(&list, jobs, err);
	for (size_t i = 0; i < json_array_size(jobs) && status == 0; i++)
		add_job(&list, json_array_get(jobs, i));
	if (status == 0 && json_array_size(jobs))
		warn_of_strangers(args, &list.metrics);
	if (status == 0 && args->format != FORMAT_JSON)
		table_render(&list.table, args->format, out);
	add_remarks(&remarks, &list, args, reply);
	footnotes_finish(&list.footnotes, output_screen().columns, &remarks);
	if (args->format == FORMAT_TABLE && remarks.length)
		text_add(out, remarks.data);
	text_free(&remarks);
	table_free(&list.table);
	strset_free(&list.metrics);
	strset_free(&list.legends);
	free(metrics);
	return status;
}

static int show_many(const struct args *args, const struct api_request *request,
		     const struct job_words *words, const char *metrics, struct error *err)
{
	struct host_replies all = { 0 };
	struct job_filter filter;
	struct text body = { 0 };
	int status = job_filter_parse(&filter, words, host_now(host_linux(), CLOCK_REALTIME), err);

	if (status == 0)
		status = args_value(args, &option_cluster)
				 ? cluster_jobs(&all, args, &filter, metrics, err)
				 : host_replies_ask_distinct(&all, args, request, err);
	if (status == 0)
		status = merge_hosts_jobs(&all, &filter, &body, err);
	if (status == 0)
		status = api_print(args, &body, view, err);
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

	status = host_replies_is_asked(args) ? show_many(args, &request, &words, metrics, err)
					     : api_show(args, &request, view, err);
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
