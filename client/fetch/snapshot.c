/* Fetches and reads snapshots. */
#include "client/fetch/snapshot.h"

#include "base/parse.h"
#include "client/fetch/api.h"
#include "model/reason.h"

#include <math.h>
#include <string.h>

#define LONGEST_INTERVAL_NS MINUTE_NS

const struct option_spec option_window = { "window", "DURATION",
					   "the last DURATION, up to 60s, not the last interval" };

void reading_set_missing(struct reading *reading, const char *reason, const char *detail)
{
	reading->value = NAN;
	reading->coverage = 0;
	reading->reason = reason ? reason : "-";
	reading->detail = detail ? detail : "";

	enum reason known = reason_from_name(reading->reason);

	reading->unmeasurable = known == REASON_UNSUPPORTED || known == REASON_DENIED;
}

struct reading reading_of_row(const json_t *row)
{
	return (struct reading){ .metric = reply_string(row, "metric"),
				 .unit = reply_string(row, "unit"),
				 .value = reply_number_at(row, "total"),
				 .coverage = reply_number_at(row, "coverage"),
				 .flags = json_object_get(row, "flags") };
}

bool reading_is_partial(const struct reading *reading)
{
	return !reading->reason && reading->coverage < 0.995;
}

const char *reading_mark(const struct reading *reading)
{
	if (json_array_size(reading->flags))
		return reading_is_partial(reading) ? "~!" : "!";
	return reading_is_partial(reading) ? "~" : "";
}

void reading_add_legends(const struct reading *reading, struct strset *legends)
{
	if (reading_is_partial(reading))
		strset_add(legends,
			   "~ marks a value that was counted for only part of the time or CPUs");
	if (json_array_size(reading->flags)) {
		char *flags = reply_join(reading->flags, " and ");

		strset_printf(legends, "! marks a value that is flagged as %s", flags);
		free(flags);
	}
}

void reading_set_origin(struct reading *reading, const struct snapshot *snapshot,
			const json_t *json)
{
	const json_t *failed = json_object_get(snapshot->json, "failed");
	const char *host = reply_string(json, "host");

	if (!failed)
		return;
	reading->host = host ? host : "";
	reading->time = reply_string(json, "time");
	for (size_t i = 0; json_object_get(json, "reason") && i < json_array_size(failed); i++)
		reading->silent |= json_equal(json_object_get(json_array_get(failed, i), "host"),
					      json_object_get(json, "host")) != 0;
}

void snapshot_add_hosts(const struct snapshot *snapshot, struct text *out)
{
	size_t n = json_array_size(json_object_get(snapshot->json, "hosts"));
	size_t n_failed = json_array_size(json_object_get(snapshot->json, "failed"));

	if (n_failed)
		text_printf(out, "%zu of %zu hosts", n, n + n_failed);
	else if (n > 1)
		text_printf(out, "%zu hosts", n);
	else
		text_add_printable(out, snapshot->host);
}

static int parse_reading(struct snapshot *snapshot, json_t *json, struct error *err)
{
	struct reading *reading = ARRAY_PUSH(snapshot->readings, snapshot->n_readings);
	json_t *value;
	int status =
		reply_unpack(json, err, "{s:s, s:s, s:s, s:o}", "metric", &reading->metric, "scope",
			     &reading->scope, "unit", &reading->unit, "value", &value);

	if (status < 0)
		return status;
	reading->flags = json_object_get(json, "flags");
	reading_set_origin(reading, snapshot, json);
	if (!json_is_null(value))
		return reply_unpack(json, err, "{s:F, s:F, s?F}", "value", &reading->value,
				    "coverage", &reading->coverage, "seconds", &reading->seconds);
	reading_set_missing(reading, reply_string(json, "reason"), reply_string(json, "detail"));
	return 0;
}

int snapshot_read(struct snapshot *snapshot, json_t *json, struct error *err)
{
	*snapshot = (struct snapshot){ json };
	int status = reply_unpack(snapshot->json, err, "{s:s, s:s, s:F, s?F, s:[]}", "host",
				  &snapshot->host, "time", &snapshot->time, "seconds",
				  &snapshot->seconds, "skipped", &snapshot->skipped, "values");

	if (status < 0)
		return status;
	json_t *values = json_object_get(snapshot->json, "values");

	snapshot->time_ns = reply_time_at(snapshot->json, "time");
	for (size_t i = 0; i < json_array_size(values) && status == 0; i++)
		status = parse_reading(snapshot, json_array_get(values, i), err);
	return status;
}

int snapshot_parse(struct snapshot *snapshot, const struct text *body, struct error *err)
{
	*snapshot = (struct snapshot){ 0 };
	int status = reply_parse(body, &snapshot->json, err);

	return status < 0 ? status : snapshot_read(snapshot, snapshot->json, err);
}

static int fetch(struct snapshot *snapshot, struct api *api, const struct args *args,
		 const char *metrics, int64_t wait_ns, struct text *body, struct error *err)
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
	int status = api_fetch(api, &request, REPLY_JSON, body, err);

	snapshot_free(snapshot);
	return status < 0 ? status : snapshot_parse(snapshot, body, err);
}

static bool is_warming_up(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const char *reason = snapshot->readings[i].reason;

		if (reason && reason_from_name(reason) == REASON_WARMING_UP)
			return reply_number_at(snapshot->json, "seq") == 0;
	}
	return false;
}

int snapshot_fetch(struct snapshot *snapshot, const struct args *args, const char *metrics,
		   struct text *body, struct error *err)
{
	struct api *api = NULL;
	int status = api_open(args, &api, err);

	*snapshot = (struct snapshot){ 0 };
	if (status == 0)
		status = fetch(snapshot, api, args, metrics, 0, body, err);
	if (status == 0 && is_warming_up(snapshot))
		status = fetch(snapshot, api, args, metrics, LONGEST_INTERVAL_NS, body, err);
	api_close(api);
	return status;
}

void snapshot_free(struct snapshot *snapshot)
{
	json_decref(snapshot->json);
	free(snapshot->readings);
	*snapshot = (struct snapshot){ 0 };
}
