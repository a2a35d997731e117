/* hwtally history: stored values, from the daemon or straight from a database file. */
#include "store/history.h"

#include "base/host.h"
#include "client/api.h"
#include "client/verb.h"
#include "client/view/past.h"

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

static int ask_daemon(const struct args *args, const struct history_words *words, struct text *body,
		      struct error *err)
{
	const struct api_request request = { "/v1/history",
					     { API_QUERY(args),
					       { "from", words->from },
					       { "to", words->to },
					       { "step", words->step },
					       { "total", words->total },
					       { "format", words->format },
					       { "layout", words->layout } },
					     .wait_ns = MINUTE_NS };

	return api_ask(args, &request, words->format ? "text/csv" : REPLY_JSON, body, err);
}

static int print(const struct args *args, const struct history_words *words, struct text *body,
		 struct error *err)
{
	if (words->format)
		return output_write(body, err);
	if (args->format == FORMAT_JSON)
		return past_print_json(body, err);
	if (words->total)
		return past_print_totals(body, !words->metrics, args->format, err);
	return past_print_timeline(body, !words->metrics, err);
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
	struct text body = { 0 };
	int status = args_time(args, &option_from, &from, &words.from, err);

	if (status == 0)
		status = args_time(args, &option_to, &to, &words.to, err);
	if (status < 0)
		return status;
	if (path && args_value(args, &option_url))
		return error_mistake(err, "usage", "give either --db or --url, not both");
	/* The CSV of totals is made here, because it has a place for the counts. */
	if (args->format == FORMAT_CSV && !words.total) {
		words.format = "csv";
		words.layout = args_value(args, &option_long) ? "long" : NULL;
	}
	status = path ? ask_file(path, &words, &body, err) : ask_daemon(args, &words, &body, err);
	if (status == 0)
		status = print(args, &words, &body, err);
	text_free(&body);
	return status;
}

const struct verb verb_history = {
	.name = "history",
	.summary = "show stored values, or their totals",
	.description = "Shows what the daemon has stored. A time without a zone is local.\n"
		       "Example: hwtally history -m power.package --from -24h --total\n",
	.options = OPTIONS(QUERY_OPTIONS, &option_from, &option_to, &option_step, &option_total,
			   &option_db, &option_format, &option_long),
	.run = run,
};
