/* hwtally snapshot and hwtally get: one reading. */
#include "base/log.h"
#include "client/fetch/cluster/cluster.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "client/render/print.h"
#include "client/verb.h"
#include "format/json.h"

#include <string.h>
#include <sys/param.h>

#define LONGEST_INTERVAL_NS MINUTE_NS

static struct api_request request_for(const struct args *args, const char *metrics,
				      const char *timeout)
{
	return (struct api_request){ "/v1/snapshot",
				     { { "metrics", metrics },
				       { "by", args_value(args, &option_by) },
				       { "scope", args_value(args, &option_scope) },
				       { "window", args_value(args, &option_window) },
				       { "after", timeout ? "0" : NULL },
				       { "timeout", timeout } },
				     .wait_ns = timeout ? LONGEST_INTERVAL_NS : 0 };
}

static int ask(struct series_set *snapshot, struct api *api, struct api_request request,
	       struct error *err)
{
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

/* A daemon that has just started is given the time for its first interval. */
static int ask_daemon(struct series_set *snapshot, const struct args *args, const char *metrics,
		      struct error *err)
{
	struct duration_text timeout = duration_format(LONGEST_INTERVAL_NS);
	struct api *api = NULL;
	int status = api_open(args, &api, err);

	if (status == 0)
		status = ask(snapshot, api, request_for(args, metrics, NULL), err);
	if (status == 0 && is_warming_up(snapshot))
		status = ask(snapshot, api, request_for(args, metrics, timeout.text), err);
	api_close(api);
	return status;
}

/* all stays empty for a single daemon. Otherwise the snapshot borrows from it. */
static int fetch(struct series_set *snapshot, struct host_replies *all, const struct args *args,
		 const char *metrics, struct error *err)
{
	const struct api_request request = request_for(args, metrics, NULL);
	int status = host_replies_check_options(args, err);

	if (status < 0)
		return status;
	if (!host_replies_is_asked(args))
		return ask_daemon(snapshot, args, metrics, err);
	status = args_value(args, &option_cluster)
			 ? cluster_snapshot(all, args, metrics, err)
			 : host_replies_ask_values(all, args, &request, SERIES_SNAPSHOT,
						   HOST_REPLY_TIMEOUT_NS, err);
	return status < 0 ? status : merge_hosts_values(all, snapshot, err);
}

static int run_snapshot(const struct args *args, struct error *err)
{
	const char *metrics = args_value(args, &option_metrics);
	struct series_set snapshot = { 0 };
	struct host_replies all = { 0 };
	int status = fetch(&snapshot, &all, args, metrics, err);

	if (status == 0)
		status = print_series_set(args, &snapshot, !metrics, err);
	series_set_free(&snapshot);
	return host_replies_finish(&all, status);
}

/* A bare number has no place for these, so they go to stderr. Returns the exit status. */
static int explain(const struct series *series)
{
	char *flags = flags_join(series->results->flags, ", ");
	char *what = series->host ? xasprintf("%s: %s", series->host, series->metric)
				  : xstrdup(series->metric);

	if (series->reason && !series->stand_in)
		log_error("%s has no value (%s): %s", what,
			  series_reason_name(series, series->reason), series->detail);
	else if (flags)
		log_warning("%s is flagged as %s", what, flags);
	free(what);
	free(flags);
	return series->reason ? EXIT_MISSING : 0;
}

/* The most that one host has. */
static size_t count_values(const struct series_set *snapshot)
{
	const struct series *series = snapshot->series;
	size_t most = 0;

	for (size_t i = 0, first = 0; i < snapshot->n_series; i++) {
		if (snapshot->several && strcmp(series[i].host, series[first].host) != 0)
			first = i;
		most = MAX(most, i + 1 - first);
	}
	return most;
}

static int print_bare(const struct series_set *snapshot, struct error *err)
{
	struct text out = { 0 };

	ARRAY_FOR_EACH(series, snapshot->series, snapshot->n_series) {
		if (series->reason)
			continue;
		if (series->host) {
			text_add_printable(&out, series->host);
			text_add(&out, " ");
		}
		text_add_number(&out, series->results->value);
		text_add(&out, "\n");
	}
	return output_finish(&out, err);
}

static int print_value(const struct args *args, struct series_set *snapshot, struct error *err)
{
	if (count_values(snapshot) != 1)
		return error_mistake(err, "usage",
				     "get prints one value, but this asks for %zu; name one metric "
				     "and one --scope, or use 'hwtally snapshot'",
				     count_values(snapshot));
	int status = args->format == FORMAT_TABLE ? print_bare(snapshot, err)
						  : print_series_set(args, snapshot, false, err);

	for (size_t i = 0; i < snapshot->n_series && status >= 0; i++)
		status |= explain(&snapshot->series[i]);
	return status;
}

static int run_get(const struct args *args, struct error *err)
{
	struct series_set snapshot = { 0 };
	struct host_replies all = { 0 };
	int status = fetch(&snapshot, &all, args, args->operands[0], err);

	if (status == 0)
		status = print_value(args, &snapshot, err);
	series_set_free(&snapshot);
	return host_replies_finish(&all, status);
}

const struct verb verb_snapshot = {
	.name = "snapshot",
	.summary = "show what the node is doing now",
	.description = "Shows the values of the daemon's latest interval.\n"
		       "Example: hwtally snapshot -m cpu.ipc,cpu.frequency --by cpu\n",
	.options = OPTIONS(QUERY_OPTIONS, &option_window, &option_series_format, &option_long,
			   HOSTS_OPTIONS),
	.run = run_snapshot,
};

const struct verb verb_get = {
	.name = "get",
	.operands = "METRIC",
	.summary = "print one value as a bare number, for scripts",
	.description = "Prints one value in base units. If it is missing, the exit status is 3.\n"
		       "Example: hwtally get cpu.busy --scope cpu0-3 --window 10s\n",
	.options = OPTIONS(&option_by, &option_scope, &option_window, &option_series_format,
			   HOSTS_OPTIONS),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_get,
};
