/* A probe that asks a running daemon. */
#include "client/diagnose/probe.h"

#include "base/parse.h"
#include "client/fetch/api.h"
#include "client/fetch/snapshot.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_INTERVAL_NS MINUTE_NS

struct seq_text {
	char text[32];
};

struct daemon_probe {
	struct probe probe;
	struct api *api;
	char *instance;
	struct snapshot last;
};

static struct seq_text last_seq(const struct daemon_probe *daemon)
{
	struct seq_text seq;

	snprintf(seq.text, sizeof(seq.text), "%.0f", reply_number_at(daemon->last.json, "seq"));
	return seq;
}

/* The parameters of a snapshot that vary. It waits for a newer one than after or since. */
struct question {
	const char *metrics, *by, *after, *since, *window;
};

static int fetch(struct daemon_probe *daemon, struct question question, struct error *err)
{
	struct duration_text timeout = duration_format(LONGEST_INTERVAL_NS);
	const struct api_request request = { "/v1/snapshot",
					     { { "metrics", question.metrics },
					       { "by", question.by },
					       { "after", question.after },
					       { "since", question.since },
					       { "window", question.window },
					       { "timeout", timeout.text } },
					     .wait_ns = LONGEST_INTERVAL_NS };
	struct text body = { 0 };
	int status = api_fetch(daemon->api, &request, REPLY_JSON, &body, err);

	snapshot_free(&daemon->last);
	if (status == 0)
		status = snapshot_parse(&daemon->last, &body, err);
	text_free(&body);

	const char *instance = reply_string(daemon->last.json, "instance");

	if (status == 0 && (!instance || strcmp(instance, daemon->instance) != 0))
		return error_say(err, -ECONNRESET, "the daemon has restarted meanwhile; try again");
	return status;
}

static bool has_flag(const struct reading *reading, enum flag flag)
{
	char *flags = reply_join(reading->flags, " ");
	bool found = strstr(flags, flag_name(flag));

	free(flags);
	return found;
}

static int observe(struct daemon_probe *daemon, struct question question, struct observation *out,
		   struct error *err)
{
	question.by = "cpu";
	int status = fetch(daemon, question, err);

	observation_free(out);
	out->seconds = daemon->last.seconds;
	out->end_ns = daemon->last.time_ns;
	for (size_t i = 0; status == 0 && i < daemon->last.n_readings; i++) {
		const struct reading *reading = &daemon->last.readings[i];
		enum reason reason =
			reading->reason ? reason_from_name(reading->reason) : REASON_NONE;

		/* A newer daemon may have reasons that this client lacks. */
		if (reading->reason && reason == REASON_NONE)
			reason = REASON_UNSUPPORTED;
		observation_add(out,
				(struct observed){ reading->metric, reading->scope, reading->value,
						   reading->coverage, reason, reading->detail,
						   has_flag(reading, FLAG_IMPLAUSIBLE) });
	}
	return status;
}

/* Over less than a second, not everyone may read everything. */
static int glance(struct probe *probe, struct observation *out, struct error *err)
{
	struct question question = { .after = "0", .window = probe->interval_s < 1 ? "1s" : NULL };

	return observe((struct daemon_probe *)probe, question, out, err);
}

/* Returns just after a tick. It asks for little, since the answer's cost is counted too. */
static int start(struct probe *probe, struct error *err)
{
	struct daemon_probe *daemon = (struct daemon_probe *)probe;
	int status = fetch(daemon, (struct question){ "cpu.busy", .after = "0" }, err);
	struct seq_text now = last_seq(daemon);

	return status < 0 ? status
			  : fetch(daemon, (struct question){ "cpu.busy", .after = now.text }, err);
}

/* Energy is left out: for an ordinary user, it would round the span to whole seconds. */
static int finish(struct probe *probe, struct observation *out, struct error *err)
{
	struct daemon_probe *daemon = (struct daemon_probe *)probe;
	struct seq_text started = last_seq(daemon);

	return observe(daemon, (struct question){ "cpu.*,memory.*", .since = started.text }, out,
		       err);
}

static void close_daemon(struct probe *probe)
{
	struct daemon_probe *daemon = (struct daemon_probe *)probe;

	snapshot_free(&daemon->last);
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
	static const struct probe_ops ops = { glance, start, finish, close_daemon };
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
