/* Fetches a snapshot. */
#include "client/fetch/snapshot.h"

#include "base/parse.h"
#include "client/fetch/api.h"
#include "format/json.h"

#define LONGEST_INTERVAL_NS MINUTE_NS

const struct option_spec option_window = { "window", "DURATION",
					   "the last DURATION, up to 60s, not the last interval" };

static int fetch(struct series_set *snapshot, struct api *api, const struct args *args,
		 const char *metrics, int64_t wait_ns, struct error *err)
{
	struct duration_text timeout = duration_format(wait_ns);
	const struct api_request request = { "/v1/snapshot",
					     { { "metrics", metrics },
					       { "by", args_value(args, &option_by) },
					       { "scope", args_value(args, &option_scope) },
					       { "window", args_value(args, &option_window) },
					       { "after", wait_ns ? "0" : NULL },
					       { "timeout", wait_ns ? timeout.text : NULL } },
					     .wait_ns = wait_ns };
	struct text body = { 0 };
	int status = api_fetch(api, &request, REPLY_JSON, &body, err);

	if (status == 0)
		status = series_set_from_json(snapshot, SERIES_SNAPSHOT, &body, err);
	text_free(&body);
	return status;
}

static bool is_warming_up(const struct series_set *snapshot)
{
	for (size_t i = 0; i < snapshot->n_series; i++)
		if (snapshot->series[i].reason == REASON_WARMING_UP)
			return snapshot->seq == 0;
	return false;
}

int snapshot_fetch(struct series_set *snapshot, const struct args *args, const char *metrics,
		   struct error *err)
{
	struct api *api = NULL;
	int status = api_open(args, &api, err);

	if (status == 0)
		status = fetch(snapshot, api, args, metrics, 0, err);
	if (status == 0 && is_warming_up(snapshot))
		status = fetch(snapshot, api, args, metrics, LONGEST_INTERVAL_NS, err);
	api_close(api);
	return status;
}
