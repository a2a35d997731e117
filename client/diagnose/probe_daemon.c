/* A probe that asks a running daemon. */
#include "client/diagnose/probe.h"

#include "base/parse.h"
#include "client/fetch/api.h"
#include "format/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_INTERVAL_NS MINUTE_NS

struct daemon_probe {
	struct probe probe;
	struct api *api;
	char *instance;
	char seq[24]; /* of the last snapshot */
};

/* The parameters of a snapshot that vary. It waits for a newer one than after or since. */
struct snapshot_query {
	const char *metrics, *by, *after, *since, *window;
};

static int fetch(struct daemon_probe *daemon, struct snapshot_query query, struct series_set *out,
		 struct error *err)
{
	struct duration_text timeout = duration_format(LONGEST_INTERVAL_NS);
	const struct api_request request = { "/v1/snapshot",
					     { { "metrics", query.metrics },
					       { "by", query.by },
					       { "after", query.after },
					       { "since", query.since },
					       { "window", query.window },
					       { "timeout", timeout.text } },
					     .wait_ns = LONGEST_INTERVAL_NS };
	struct text body = { 0 };
	int status = api_fetch(daemon->api, &request, REPLY_JSON, &body, err);

	if (status == 0)
		status = series_set_from_json(out, SERIES_SNAPSHOT, &body, err);
	text_free(&body);
	if (status == 0 && (!out->instance || strcmp(out->instance, daemon->instance) != 0))
		return error_say(err, -ECONNRESET, "the daemon has restarted meanwhile; try again");
	snprintf(daemon->seq, sizeof(daemon->seq), "%" PRIu64, out->seq);
	return status;
}

/* Over less than a second, not everyone may read everything. */
static int sample(struct probe *probe, struct series_set *out, struct error *err)
{
	struct snapshot_query query = { .by = "cpu",
					.after = "0",
					.window = probe->interval_s < 1 ? "1s" : NULL };

	return fetch((struct daemon_probe *)probe, query, out, err);
}

/* Returns just after a tick. It asks for little, since the answer's cost is counted too. */
static int start(struct probe *probe, struct error *err)
{
	struct daemon_probe *daemon = (struct daemon_probe *)probe;
	struct series_set unused = { 0 };
	int status = fetch(daemon, (struct snapshot_query){ .metrics = "cpu.busy", .after = "0" },
			   &unused, err);

	if (status == 0)
		status = fetch(
			daemon,
			(struct snapshot_query){ .metrics = "cpu.busy", .after = daemon->seq },
			&unused, err);
	series_set_free(&unused);
	return status;
}

/* Energy is left out: for an ordinary user, it would round the span to whole seconds. */
static int finish(struct probe *probe, struct series_set *out, struct error *err)
{
	struct daemon_probe *daemon = (struct daemon_probe *)probe;

	return fetch(daemon,
		     (struct snapshot_query){
			     .metrics = "cpu.*,memory.*", .by = "cpu", .since = daemon->seq },
		     out, err);
}

static void close_daemon(struct probe *probe)
{
	struct daemon_probe *daemon = (struct daemon_probe *)probe;

	api_close(daemon->api);
	free(daemon->instance);
	free(daemon);
}

static int take_status(struct daemon_probe *daemon, json_t *json, struct error *err)
{
	const char *host, *instance, *version;
	double pid, interval;
	json_t *notes;
	int status = reply_unpack(json, err, "{s:s, s:s, s:s, s:F, s:F, s:o}", "host", &host,
				  "instance", &instance, "version", &version, "pid", &pid,
				  "interval", &interval, "notes", &notes);

	if (status < 0)
		return status;
	daemon->instance = xstrdup(instance);
	daemon->probe.host_name = xstrdup(host);
	daemon->probe.daemon = xasprintf("hwtallyd %s, pid %.0f", version, pid);
	daemon->probe.interval_s = interval;
	strset_add_json(&daemon->probe.notes, notes);
	return 0;
}

int probe_open_daemon(const struct args *args, struct probe **out, struct error *err)
{
	static const struct probe_ops ops = {
		.sample = sample, .start = start, .finish = finish, .close = close_daemon
	};
	struct daemon_probe *daemon = xzalloc(sizeof(*daemon));
	json_t *json = NULL;
	int status = api_open(args, &daemon->api, err);

	daemon->probe.ops = &ops;
	if (status == 0)
		status = api_fetch_json(daemon->api, &(struct api_request){ "/v1/status" }, &json,
					err);
	if (status == 0)
		status = take_status(daemon, json, err);
	if (status == 0)
		*out = &daemon->probe;
	else
		probe_close(&daemon->probe);
	json_decref(json);
	return status;
}
