/* hwtally watch: a live timeline. */
#include "base/log.h"
#include "base/parse.h"
#include "client/fetch/api.h"
#include "client/render/snapshot_csv.h"
#include "client/render/units.h"
#include "client/render/watch_table.h"
#include "client/verb.h"

static const struct option_spec option_interval = {
	"interval", "DURATION", "time between values, from 1ms (default: the daemon's)"
};
static const struct option_spec option_count = { "count", "N", "stop after N intervals" };

static volatile sig_atomic_t interrupted;

struct watch {
	enum format format;
	uint64_t remaining;
	struct watch_table ticker;
	struct snapshot_csv records;
	struct text out;
};

static void interrupt(int signal_number)
{
	interrupted = 1;
}

/* The first signal lets the current line finish. A second one kills, in case the output is stuck.
 */
static void catch_signals(void)
{
	const struct sigaction action = { .sa_handler = interrupt,
					  .sa_flags = (int)(SA_RESTART | SA_RESETHAND) };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static int print(struct watch *watch, const struct snapshot *snapshot, const struct text *body,
		 struct error *err)
{
	if (snapshot->skipped > 0)
		log_warning("fell behind and skipped %.0f interval%s; the next values cover %s",
			    snapshot->skipped, snapshot->skipped == 1 ? "" : "s",
			    human_quantity(snapshot->seconds, "s").text);
	if (watch->format == FORMAT_JSON) {
		reply_add_verbatim(&watch->out, body);
	} else if (watch->format == FORMAT_CSV) {
		snapshot_csv_add(&watch->records, snapshot, &watch->out);
	} else {
		if (watch->ticker.step == 0)
			watch->ticker.step = snapshot->seconds;
		watch->ticker.screen = output_screen();
		watch_table_add(&watch->ticker, snapshot, &watch->out);
	}
	return output_write(&watch->out, err);
}

static int take_snapshot(void *context, const char *name, const struct text *body,
			 struct error *err)
{
	struct watch *watch = context;
	struct snapshot snapshot;
	int status = snapshot_parse(&snapshot, body, err);

	if (status == 0)
		status = print(watch, &snapshot, body, err);
	snapshot_free(&snapshot);
	return status < 0 ? status : --watch->remaining == 0 || interrupted;
}

static int run(const struct args *args, struct error *err)
{
	struct watch watch = { .format = args->format,
			       .remaining = UINT64_MAX,
			       .ticker = { .fold = !args_value(args, &option_metrics) },
			       .records = { args_value(args, &option_long) != NULL } };
	const struct api_request request = {
		"/v1/stream",
		{ API_QUERY(args), { "interval", args_value(args, &option_interval) } },
	};
	struct api *api = NULL;
	int64_t interval_ns = 0;
	int status = args_count(args, &option_count, &watch.remaining, err);

	if (status == 0)
		status = args_duration(args, &option_interval, &interval_ns, err);
	if (status == 0)
		status = api_open(args, &api, err);
	if (status < 0)
		return status;
	watch.ticker.step = (double)interval_ns / SECOND_NS;
	catch_signals();
	status = api_stream(api, &request, take_snapshot, &watch, &interrupted, err);
	api_close(api);
	watch_table_free(&watch.ticker);
	snapshot_csv_free(&watch.records);
	text_free(&watch.out);
	return status;
}

const struct verb verb_watch = {
	.name = "watch",
	.summary = "follow the values as they come",
	.description =
		"Prints each interval as it ends, until Ctrl-C. JSON is one snapshot a line.\n"
		"Example: hwtally watch -m 'memory.*' --interval 100ms --format csv\n",
	.options = OPTIONS(QUERY_OPTIONS, &option_interval, &option_count, &option_format,
			   &option_long),
	.run = run,
};
