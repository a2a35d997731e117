/* hwtally history: stored values, from the daemon or straight from a database file. */
#include "store/query/history.h"

#include "base/host.h"
#include "client/fetch/cluster/cluster.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "client/render/history.h"
#include "client/verb.h"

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
static const struct option_spec option_db = { "db", "FILE",
					      "read this database, not the daemon's" };

static int ask_file(const char *path, const struct history_words *words, struct text *body,
		    struct error *err)
{
	struct history_request request;
	int status = history_request_parse(&request, words, host_now(host_linux(), CLOCK_REALTIME),
					   TIMESTAMP_ZONE_REQUIRED, err);

	if (status == 0)
		status = history_answer(path, &request, body, err);
	history_request_free(&request);
	return status;
}

static struct api_request request_for(const struct args *args, const struct history_words *words)
{
	return (struct api_request){ "/v1/history",
				     { API_QUERY(args),
				       { "from", words->from },
				       { "to", words->to },
				       { "step", words->step },
				       { "total", words->total },
				       { "format", words->format },
				       { "layout", words->layout } },
				     .wait_ns = MINUTE_NS };
}

static int ask_daemon(const struct args *args, const struct history_words *words, struct text *body,
		      struct error *err)
{
	const struct api_request request = request_for(args, words);

	return api_ask(args, &request, words->format ? "text/csv" : REPLY_JSON, body, err);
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
	if (request->total)
		words.total = "yes";
	else
		words.step = step.text;
	const struct api_request question = request_for(args, &words);

	return status < 0 ? status : host_replies_ask(all, args, &question, HOSTS_TIMEOUT_NS, err);
}

static int ask_many(struct host_replies *all, const struct args *args,
		    const struct history_words *words, struct text *body, struct error *err)
{
	struct history_request request;
	int status = history_request_parse(&request, words, host_now(host_linux(), CLOCK_REALTIME),
					   TIMESTAMP_ZONE_REQUIRED, err);

	if (status == 0)
		status = args_value(args, &option_cluster)
				 ? cluster_history(all, args, &request, err)
				 : ask_hosts(all, args, &request, err);
	history_request_free(&request);
	return status < 0 ? status : merge_hosts_histories(all, body, err);
}

static int print(const struct args *args, const struct history_words *words, struct text *body,
		 struct error *err)
{
	if (words->format)
		return output_write(body, err);
	if (args->format == FORMAT_JSON)
		return history_print_json(body, err);
	if (words->total)
		return history_print_totals(body, !words->metrics, args->format, err);
	if (args->format == FORMAT_CSV)
		return history_print_csv(body, args_value(args, &option_long) != NULL, err);
	return history_print_timeline(body, !words->metrics, err);
}

static int run(const struct args *args, struct error *err)
{
	const char *path = args_value(args, &option_db);
	struct history_words words = { .metrics = args_value(args, &option_metrics),
				       .by = args_value(args, &option_by),
				       .scope = args_value(args, &option_scope),
				       .step = args_value(args, &option_step),
				       .total = args_value(args, &option_total) ? "yes" : NULL };
	struct timestamp_text from, to;
	struct host_replies all = { 0 };
	struct text body = { 0 };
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
	/* Other CSV is made here: the daemon's has no counts, and only its long one has flags. */
	if (args->format == FORMAT_CSV && args_value(args, &option_long) && !words.total && !many) {
		words.format = "csv";
		words.layout = "long";
	}
	if (many)
		status = ask_many(&all, args, &words, &body, err);
	else
		status = path ? ask_file(path, &words, &body, err)
			      : ask_daemon(args, &words, &body, err);
	if (status == 0)
		status = print(args, &words, &body, err);
	text_free(&body);
	return host_replies_finish(&all, status);
}

const struct verb verb_history = {
	.name = "history",
	.summary = "show stored values, or their totals",
	.description = "Shows what the daemon has stored. A time without a zone is local.\n"
		       "Example: hwtally history -m power.package --from -24h --total\n",
	.options = OPTIONS(QUERY_OPTIONS, &option_from, &option_to, &option_step, &option_total,
			   &option_db, &option_format, &option_long, HOSTS_OPTIONS),
	.run = run,
};
