/* hwtally snapshot and hwtally get: one reading. */
#include "base/log.h"
#include "client/fetch/cluster/cluster.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "client/render/snapshot_csv.h"
#include "client/render/snapshot_table.h"
#include "client/verb.h"

#include <string.h>
#include <sys/param.h>

/* all stays empty for a single daemon. */
static int fetch(struct snapshot *snapshot, struct host_replies *all, const struct args *args,
		 const char *metrics, struct text *body, struct error *err)
{
	const struct api_request request = { "/v1/snapshot",
					     { { "metrics", metrics },
					       { "by", args_value(args, &option_by) },
					       { "scope", args_value(args, &option_scope) },
					       { "window", args_value(args, &option_window) } } };
	int status = host_replies_check_options(args, err);

	*snapshot = (struct snapshot){ 0 };
	if (status < 0)
		return status;
	if (!host_replies_is_asked(args))
		return snapshot_fetch(snapshot, args, metrics, body, err);
	status = args_value(args, &option_cluster)
			 ? cluster_snapshot(all, args, metrics, err)
			 : host_replies_ask(all, args, &request, HOST_REPLY_TIMEOUT_NS, err);
	if (status == 0)
		status = merge_hosts_snapshots(all, body, err);
	return status < 0 ? status : snapshot_parse(snapshot, body, err);
}

static void add_for_machines(struct text *out, const struct args *args,
			     const struct snapshot *snapshot, const struct text *body)
{
	struct snapshot_csv records = { args_value(args, &option_long) != NULL };

	if (args->format == FORMAT_JSON)
		reply_add_verbatim(out, body);
	else
		snapshot_csv_add(&records, snapshot, out);
	snapshot_csv_free(&records);
}

static int run_snapshot(const struct args *args, struct error *err)
{
	const char *metrics = args_value(args, &option_metrics);
	struct text body = { 0 }, out = { 0 };
	struct host_replies all = { 0 };
	struct snapshot snapshot;
	int status = fetch(&snapshot, &all, args, metrics, &body, err);

	if (status == 0) {
		if (args->format == FORMAT_TABLE)
			snapshot_table_add(&out, &snapshot, !metrics, output_screen().columns);
		else
			add_for_machines(&out, args, &snapshot, &body);
		status = output_finish(&out, err);
	}
	snapshot_free(&snapshot);
	text_free(&body);
	return host_replies_finish(&all, status);
}

/* A bare number has no place for these, so they go to stderr. Returns the exit status. */
static int explain(const struct reading *reading)
{
	char *flags = reply_join(reading->flags, ", ");
	char *what = reading->host ? xasprintf("%s: %s", reading->host, reading->metric)
				   : xstrdup(reading->metric);

	if (reading->reason && !reading->silent)
		log_error("%s has no value (%s): %s", what, reading->reason, reading->detail);
	else if (*flags)
		log_warning("%s is flagged as %s", what, flags);
	free(what);
	free(flags);
	return reading->reason ? EXIT_MISSING : 0;
}

/* The most that one host has. Its readings stand together. */
static size_t count_values(const struct snapshot *snapshot)
{
	const struct reading *readings = snapshot->readings;
	size_t most = 0;

	for (size_t i = 0, first = 0; i < snapshot->n_readings; i++) {
		if (readings[i].host && readings[first].host &&
		    strcmp(readings[i].host, readings[first].host) != 0)
			first = i;
		most = MAX(most, i + 1 - first);
	}
	return most;
}

static void add_bare(struct text *out, const struct reading *reading)
{
	if (reading->reason)
		return;
	if (reading->host) {
		text_add_printable(out, reading->host);
		text_add(out, " ");
	}
	text_add_number(out, reading->value);
	text_add(out, "\n");
}

static int print_value(const struct args *args, const struct snapshot *snapshot,
		       const struct text *body, struct error *err)
{
	struct text out = { 0 };

	if (count_values(snapshot) != 1)
		return error_mistake(err, "usage",
				     "get prints one value, but this asks for %zu; name one metric "
				     "and one --scope, or use 'hwtally snapshot'",
				     count_values(snapshot));
	if (args->format != FORMAT_TABLE)
		add_for_machines(&out, args, snapshot, body);
	else
		for (size_t i = 0; i < snapshot->n_readings; i++)
			add_bare(&out, &snapshot->readings[i]);
	int status = output_finish(&out, err);

	for (size_t i = 0; i < snapshot->n_readings && status >= 0; i++)
		status |= explain(&snapshot->readings[i]);
	return status;
}

static int run_get(const struct args *args, struct error *err)
{
	struct text body = { 0 };
	struct host_replies all = { 0 };
	struct snapshot snapshot;
	int status = fetch(&snapshot, &all, args, args->operands[0], &body, err);

	if (status == 0)
		status = print_value(args, &snapshot, &body, err);
	snapshot_free(&snapshot);
	text_free(&body);
	return host_replies_finish(&all, status);
}

const struct verb verb_snapshot = {
	.name = "snapshot",
	.summary = "show what the node is doing now",
	.description = "Shows the values of the daemon's latest interval.\n"
		       "Example: hwtally snapshot -m cpu.ipc,cpu.frequency --by cpu\n",
	.options =
		OPTIONS(QUERY_OPTIONS, &option_window, &option_format, &option_long, HOSTS_OPTIONS),
	.run = run_snapshot,
};

const struct verb verb_get = {
	.name = "get",
	.operands = "METRIC",
	.summary = "print one value as a bare number, for scripts",
	.description = "Prints one value in base units. If it is missing, the exit status is 3.\n"
		       "Example: hwtally get cpu.busy --scope cpu0-3 --window 10s\n",
	.options =
		OPTIONS(&option_by, &option_scope, &option_window, &option_format, HOSTS_OPTIONS),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_get,
};
