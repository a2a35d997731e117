/* hwtally history: stored values, from the daemon or straight from a database file. */
#include "store/query/history.h"

#include "base/host.h"
#include "client/fetch/cluster/cluster.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "client/render/print.h"
#include "client/verb.h"
#include "format/json.h"

#define HOSTS_TIMEOUT_NS (20 * SECOND_NS)

static const struct option_spec option_from = {
	"from", "TIME", "such as -8h or '2026-12-25 10:00' (default: 1h back)"
};
static const struct option_spec option_to = { "to", "TIME", "the end (default: now)" };
static const struct option_spec option_step = {
	"step", "DURATION", "time between values (default: the finest that fits)"
};
static const struct option_spec option_total = { "total", NULL,
						 "one count and one mean for the whole range" };
static const struct option_spec option_stat = { "stat", "mean|min|max",
						"of the intervals in each step (default: mean)" };
static const struct option_spec option_db = { "db", "FILE",
					      "read this database, not the daemon's" };

static enum series_set_kind kind_of(const struct history_words *words)
{
	return words->total ? SERIES_TOTAL : SERIES_HISTORY;
}

static struct api_request request_for(const struct args *args, const struct history_words *words,
				      bool long_csv)
{
	return (struct api_request){ "/v1/history",
				     { API_QUERY(args),
				       { "from", words->from },
				       { "to", words->to },
				       { "step", words->step },
				       { "total", words->total },
				       { "stat", words->stat },
				       { "format", long_csv ? "csv" : NULL },
				       { "layout", long_csv ? "long" : NULL } },
				     .wait_ns = MINUTE_NS };
}

/* Long CSV has the flags of each value, which JSON lacks, so the daemon's own is passed on. */
static int show_from_daemon(const struct args *args, const struct history_words *words,
			    struct error *err)
{
	bool long_csv = args_value(args, &option_long) && !words->total;
	const struct api_request request = request_for(args, words, long_csv);
	struct series_set history = { 0 };
	struct text body = { 0 };
	int status = api_ask(args, &request, long_csv ? "text/csv" : REPLY_JSON, &body, err);

	if (status == 0 && long_csv)
		return output_finish(&body, err);
	if (status == 0)
		status = series_set_from_json(&history, kind_of(words), &body, err);
	text_free(&body);
	if (status == 0)
		status = print_series_set(args, &history, !words->metrics, err);
	series_set_free(&history);
	return status;
}

/* Every host gets the same range and step, so that their points line up. */
static int ask_hosts(struct host_replies *all, const struct args *args,
		     const struct history_request *request, struct error *err)
{
	struct timestamp_text from = timestamp_format(request->from_ns);
	struct timestamp_text to = timestamp_format(request->to_ns);
	struct history_words words = { .from = from.text, .to = to.text };
	struct hostlist hosts;
	int status = fanout_list(&hosts, args, err);
	struct duration_text step = duration_format(
		request->step_ns ? request->step_ns
				 : merge_hosts_default_step(request, hosts.names.n, 0));

	hostlist_free(&hosts);
	if (request->statistic != STATISTIC_MEAN)
		words.stat = statistic_names[request->statistic];
	if (request->total)
		words.total = "yes";
	else
		words.step = step.text;
	const struct api_request question = request_for(args, &words, false);

	return status < 0 ? status
			  : host_replies_ask_values(all, args, &question, kind_of(&words),
						    HOSTS_TIMEOUT_NS, err);
}

static int ask_many(struct host_replies *all, const struct args *args,
		    const struct history_request *request, struct series_set *history,
		    struct error *err)
{
	int status = (args_value(args, &option_cluster) ? cluster_history
							: ask_hosts)(all, args, request, err);

	return status < 0 ? status : merge_hosts_values(all, history, err);
}

/* From the database at path or, without one, from several hosts. */
static int show(const struct args *args, const char *path, const struct history_words *words,
		struct error *err)
{
	struct series_set history = { 0 };
	struct host_replies all = { 0 };
	struct history_request request;
	int status = history_request_parse(&request, words, host_now(host_linux(), CLOCK_REALTIME),
					   TIMESTAMP_ZONE_REQUIRED, err);

	if (status == 0)
		status = path ? history_answer(path, &request, &history, err)
			      : ask_many(&all, args, &request, &history, err);
	if (status == 0)
		status = print_series_set(args, &history, !words->metrics, err);
	series_set_free(&history);
	history_request_free(&request);
	return host_replies_finish(&all, status);
}

static int run(const struct args *args, struct error *err)
{
	const char *path = args_value(args, &option_db);
	struct history_words words = { .metrics = args_value(args, &option_metrics),
				       .by = args_value(args, &option_by),
				       .scope = args_value(args, &option_scope),
				       .step = args_value(args, &option_step),
				       .stat = args_value(args, &option_stat),
				       .total = args_value(args, &option_total) ? "yes" : NULL };
	struct timestamp_text from, to;
	bool many = host_replies_is_asked(args);
	int status = host_replies_check_options(args, err);

	if (status == 0)
		status = args_time(args, &option_from, &from, &words.from, err);
	if (status == 0)
		status = args_time(args, &option_to, &to, &words.to, err);
	if (status < 0)
		return status;
	if (path && args_value(args, &option_url))
		return error_mistake(err, "usage", "give either --db or --url, not both");
	if (path && many)
		return error_mistake(
			err, "usage",
			"--db is one node's, so it cannot go with --hosts or --cluster");
	return path || many ? show(args, path, &words, err) : show_from_daemon(args, &words, err);
}

const struct verb verb_history = {
	.name = "history",
	.summary = "show stored values, or their totals",
	.description = "Shows what the daemon has stored. A time without a zone is local.\n"
		       "Example: hwtally history -m power.package --from -24h --total\n",
	.options = OPTIONS(QUERY_OPTIONS, &option_from, &option_to, &option_step, &option_total,
			   &option_stat, &option_db, &option_series_format, &option_long,
			   HOSTS_OPTIONS),
	.run = run,
};
