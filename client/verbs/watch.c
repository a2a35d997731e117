/* hwtally watch: a live timeline. */
#include "base/log.h"
#include "base/parse.h"
#include "client/fetch/api.h"
#include "client/render/print.h"
#include "client/render/units.h"
#include "client/verb.h"
#include "format/json.h"

#include <inttypes.h>

static const struct option_spec option_interval = {
	"interval", "DURATION", "time between values, from 1ms (default: the daemon's)"
};
static const struct option_spec option_count = { "count", "N", "stop after N intervals" };

static volatile sig_atomic_t interrupted;

struct watch {
	uint64_t remaining;
	struct stream_printer printer;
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

static int take_snapshot(void *context, const char *name, const struct text *body,
			 struct error *err)
{
	struct watch *watch = context;
	struct series_set snapshot = { 0 };
	int status = series_set_from_json(&snapshot, SERIES_SNAPSHOT, body, err);

	if (snapshot.skipped)
		log_warning("fell behind and skipped %" PRIu64
			    " interval%s; the next values cover %s",
			    snapshot.skipped, snapshot.skipped == 1 ? "" : "s",
			    human_quantity(snapshot.points->seconds, "s").text);
	if (status == 0)
		status = stream_printer_add(&watch->printer, &snapshot, err);
	series_set_free(&snapshot);
	return status < 0 ? status : --watch->remaining == 0 || interrupted;
}

static int run(const struct args *args, struct error *err)
{
	struct watch watch = { .remaining = UINT64_MAX };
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
	stream_printer_init(&watch.printer, args, !args_value(args, &option_metrics));
	watch.printer.table.step = (double)interval_ns / SECOND_NS;
	catch_signals();
	status = api_stream(api, &request, take_snapshot, &watch, &interrupted, err);
	api_close(api);
	stream_printer_free(&watch.printer);
	return status;
}

const struct verb verb_watch = {
	.name = "watch",
	.summary = "follow the values as they come",
	.description =
		"Prints each interval as it ends, until Ctrl-C. JSON is one snapshot a line.\n"
		"Example: hwtally watch -m 'memory.*' --interval 100ms --format csv\n",
	.options = OPTIONS(QUERY_OPTIONS, &option_interval, &option_count, &option_series_format,
			   &option_long),
	.run = run,
};
