/* hwtally processes: who used the node, now or in a stored period. */
#include "base/host.h"
#include "base/json_writer.h"
#include "client/fetch/hosts/host_replies.h"
#include "client/fetch/process_reply.h"
#include "client/render/table.h"
#include "client/render/units.h"
#include "client/verb.h"
#include "store/query/process_history.h"

#include <math.h>

#define HOSTS_TIMEOUT_NS (20 * SECOND_NS)

static const struct option_spec option_from = {
	"from", "TIME", "such as -8h or '2026-12-25 10:00' (default: now)"
};
static const struct option_spec option_to = { "to", "TIME", "the end (default: now)" };
static const struct option_spec option_sort = { "sort", "cpu|memory|io",
						"the largest comes first (default: cpu)" };
static const struct option_spec option_limit = { "limit", "N",
						 "at most N processes (default: 20)" };
static const struct option_spec option_db = { "db", "FILE",
					      "read this database, not the daemon's" };

static bool is_lower_bound(const struct result *result)
{
	return !result->reason && result->flags & 1U << FLAG_PARTIAL;
}

/* The I/O of most processes is denied, and stays blank. */
static void add_amount(struct table *table, const struct result *result, double amount,
		       const char *unit)
{
	if (result->reason)
		table_add_text(table, NULL);
	else
		table_add_quantity(table, amount, unit);
	if (is_lower_bound(result))
		table_mark(table, "+");
}

static void add_text_row(struct table *table, const struct process_row *row)
{
	const struct result *cpu = &row->results[PROCESS_CPU], *peak = &row->results[PROCESS_PEAK];

	table_add_text(table, row->host);
	table_add_integer(table, row->pid);
	if (row->user)
		table_add_text(table, row->user);
	else
		table_printf(table, "%u", row->uid);
	table_add_text(table, row->job);
	table_add_quantity(table, cpu->seconds, "s");
	table_add_quantity(table, round(cpu->value * 1000) / 1000, "");
	add_amount(table, cpu, cpu->count, "s");
	table_add_quantity(table, row->results[PROCESS_MEMORY].value, "B");
	add_amount(table, peak, peak->value, "B");
	for (int i = PROCESS_READ; i <= PROCESS_WRITE; i++)
		add_amount(table, &row->results[i], row->results[i].count, "B");
	table_add_text(table, row->command);
}

static void add_text(const struct process_report *report, struct text *out)
{
	static const char *const titles[] = { "host", "pid",  "user",	  "job",
					      "seen", "CPUs", "CPU time", "memory",
					      "peak", "read", "written",  "command" };
	struct table table = { .hide_empty_columns = true, .width = output_screen().columns };
	bool has_bound = false, has_io = false, lacks_io = false;

	if (!(report->seconds > 0)) {
		text_add(out, "No processes were recorded in that time.\n");
		return;
	}
	text_printf(out, "From %s to %s (%s)\n\n", human_time(report->from_ns, 0).text,
		    human_time(report->to_ns, 0).text, human_quantity(report->seconds, "s").text);
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		table_add_column(&table, NULL, titles[i]);
	ARRAY_FOR_EACH(row, report->rows, report->n_rows) {
		add_text_row(&table, row);
		has_bound |= is_lower_bound(&row->results[PROCESS_CPU]);
		*(row->results[PROCESS_READ].reason ? &lacks_io : &has_io) = true;
	}
	if (report->n_rows)
		table_render(&table, FORMAT_TABLE, out);
	else
		text_add(out, "None of the top processes is one that you may see.\n");
	text_add(out, has_bound || lacks_io ? "\n" : "");
	if (has_bound)
		text_add(out,
			 "+ means at least: it has ended, or was not always among the top few\n");
	if (lacks_io)
		text_printf(out,
			    "%s is missing: the kernel shows it only to a process's own user\n",
			    has_io ? "Some I/O" : "I/O");
	table_free(&table);
}

static void add_csv_row(struct table *table, const struct process_row *row)
{
	const struct result *cpu = &row->results[PROCESS_CPU];
	char *flags = flags_join(cpu->flags, " ");

	table_add_text(table, row->host);
	table_add_integer(table, row->pid);
	table_add_text(table, row->user);
	table_add_integer(table, row->uid);
	table_add_text(table, row->command);
	table_add_text(table, row->job);
	table_add_text(table, row->start_ns ? timestamp_format(row->start_ns).text : NULL);
	table_add_quantity(table, cpu->seconds, "s");
	table_add_quantity(table, cpu->coverage, "");
	table_add_text(table, flags);
	for (int i = 0; i < N_PROCESS_METRICS; i++)
		table_add_quantity(table, row->results[i].value, process_metrics[i].unit);
	free(flags);
}

static void add_csv(const struct process_report *report, bool with_hosts, struct text *out)
{
	static const char *const keys[] = { "pid",   "user",	"uid",	    "command", "job",
					    "start", "seconds", "coverage", "flags" };
	struct table table = { 0 };

	table_add_column(&table, with_hosts ? "host" : NULL, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		table_add_column(&table, keys[i], NULL);
	for (int i = 0; i < N_PROCESS_METRICS; i++) {
		char *key = xasprintf("%s [%s]", process_metrics[i].name, process_metrics[i].unit);

		table_add_column(&table, key, NULL);
		free(key);
	}
	ARRAY_FOR_EACH(row, report->rows, report->n_rows)
		add_csv_row(&table, row);
	table_render(&table, FORMAT_CSV, out);
	table_free(&table);
}

static void add_report(const struct process_report *report, const struct args *args,
		       struct text *out)
{
	if (args->format == FORMAT_TABLE) {
		add_text(report, out);
	} else if (args->format == FORMAT_CSV) {
		add_csv(report, host_replies_is_asked(args), out);
	} else {
		text_add(out, "{\"host\":");
		text_add_json(out, args_value(args, &option_hosts));
		process_report_add_json(report, out);
		text_add(out, "}\n");
	}
}

static int render(struct text *out, const struct args *args, json_t *json, struct error *err)
{
	struct process_report report = { 0 };
	int status = process_reply_add(&report, json, NULL, err);

	if (status == 0 && args->format != FORMAT_JSON)
		add_report(&report, args, out);
	process_report_free(&report);
	return status;
}

/* A daemon that has several of the names counts once. */
static void take_reply(struct host_replies *all, struct fanout_node *node, struct strset *instances,
		       struct process_report *report)
{
	struct host_reply *reply = host_replies_add(all, node->name);
	json_t *json = NULL;
	int status = node->status ?: reply_parse(&node->body, &json, &node->err);

	if (status == 0 && strset_add_new(instances, reply_string(json, "instance") ?: node->name))
		status = process_reply_add(report, json, node->name, &node->err);
	if (status < 0)
		host_replies_reject(reply, status, fanout_reason(status), node->err.text);
	json_decref(json);
}

static int ask_hosts(struct host_replies *all, const struct args *args,
		     const struct api_request *request, struct process_report *report,
		     struct error *err)
{
	struct strset instances = { 0 };
	struct fanout fanout;
	int status = fanout_open(&fanout, args, HOSTS_TIMEOUT_NS, err);

	if (status == 0) {
		fanout_ask_all(&fanout, request);
		while (fanout_next(&fanout))
			continue;
		ARRAY_FOR_EACH(node, fanout.nodes, fanout.n)
			take_reply(all, node, &instances, report);
		status = host_replies_require_one(all, err);
	}
	fanout_close(&fanout);
	strset_free(&instances);
	return status;
}

/* From the database at path or, without one, from several hosts. */
static int show(const struct args *args, const char *path, const struct process_words *words,
		const struct api_request *request, struct error *err)
{
	struct process_report report = { 0 };
	struct host_replies all = { 0 };
	struct process_request question;
	struct text out = { 0 };
	int status = process_request_parse(&question, words, host_now(host_linux(), CLOCK_REALTIME),
					   err);

	if (status == 0)
		status = path ? process_history_answer(path, &question, &report, err)
			      : ask_hosts(&all, args, request, &report, err);
	if (status == 0) {
		process_report_sort(&report, question.order);
		add_report(&report, args, &out);
		status = output_finish(&out, err);
	}
	process_report_free(&report);
	process_request_free(&question);
	return host_replies_finish(&all, status);
}

static int run(const struct args *args, struct error *err)
{
	const char *path = args_value(args, &option_db);
	struct process_words words = { .sort = args_value(args, &option_sort),
				       .limit = args_value(args, &option_limit) };
	struct timestamp_text from, to;
	bool many = host_replies_is_asked(args);
	int status = host_replies_check_options(args, err);

	if (status < 0 || (status = args_time(args, &option_from, &from, &words.from, err)) < 0 ||
	    (status = args_time(args, &option_to, &to, &words.to, err)) < 0)
		return status;
	if (path && (many || args_value(args, &option_url)))
		return error_mistake(err, "usage", "--db cannot go with --url or --hosts");

	const struct api_request request = { "/v1/processes",
					     { { "from", words.from },
					       { "to", words.to },
					       { "sort", words.sort },
					       { "limit", words.limit } },
					     .wait_ns = MINUTE_NS };

	return path || many ? show(args, path, &words, &request, err)
			    : api_show(args, &request, render, err);
}

const struct verb verb_processes = {
	.name = "processes",
	.summary = "show the processes that used most CPU, memory and I/O",
	.description = "Shows the top processes of now, or with --from of a stored period.\n"
		       "Example: hwtally processes --from 03:00 --to 03:10 --sort memory\n",
	.options = OPTIONS(&option_from, &option_to, &option_sort, &option_limit, &option_db,
			   &option_format, &option_hosts, &option_timeout),
	.run = run,
};
