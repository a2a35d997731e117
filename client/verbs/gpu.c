/* hwtally gpu decode: a file of i915-perf-recorder or xe-perf-recorder, shown as a history. */
#include "client/fetch/recording.h"
#include "client/render/print.h"
#include "client/verb.h"

#include <string.h>

#define RECORDED_METRICS "gpu.busy,gpu.frequency,gpu.eu_*"

static const struct option_spec option_level = { "by", "node|gpu",
						 "name the series node (default) or gpu0" };
static const struct option_spec option_step = {
	"step", "DURATION", "time between values (default: each pair of reports)"
};
static const struct option_spec option_total = { "total", NULL,
						 "one count and one mean for the whole file" };

static int answer_from(const char *path, const struct history_request *request,
		       struct series_set *history, struct error *err)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");

	if (!file)
		return error_set(err, -errno, "cannot open %s", path);
	int status = recording_read(file, basename(path), request, history, err);

	if (status < 0)
		error_prefix(err, "%s", path);
	fclose(file);
	return status;
}

static int run(const struct args *args, struct error *err)
{
	const char *metrics = args_value(args, &option_metrics);
	bool total = args_value(args, &option_total);
	struct history_words words = {
		.metrics = metrics ? metrics : RECORDED_METRICS,
		.by = args_value(args, &option_level),
		.step = args_value(args, &option_step),
		.total = total ? "yes" : NULL,
	};
	struct history_request request;
	struct series_set history = { 0 };
	int status = history_request_parse(&request, &words, 0, TIMESTAMP_ZONE_REQUIRED, err);

	if (status == 0)
		status = answer_from(args->operands[0], &request, &history, err);
	/* A fault in the file is still the outcome, but costs only the values after it. */
	if (status == 0 || history.n_series)
		status = print_series_set(args, &history, false, err) ?: status;
	history_request_free(&request);
	series_set_free(&history);
	return status;
}

const struct verb verb_gpu_decode = {
	.name = "gpu decode",
	.operands = "FILE",
	.summary = "show a recording of an Intel GPU as a history",
	.description =
		"Reads a file of i915-perf-recorder or xe-perf-recorder, and needs neither a\n"
		"daemon nor a GPU. Times count from the first report.\n"
		"Example: hwtally gpu decode i915_perf.record --step 1s\n",
	.options = OPTIONS(&option_metrics, &option_level, &option_step, &option_total,
			   &option_series_format, &option_long),
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};
