/* hwtally snapshot and hwtally get: one reading. */
#include "base/log.h"
#include "client/verb.h"
#include "client/view/records.h"
#include "client/view/sheet.h"

static void add_for_machines(struct text *out, const struct args *args,
			     const struct snapshot *snapshot, const struct text *body)
{
	struct records records = { args_value(args, &option_long) != NULL };

	if (args->format == FORMAT_JSON)
		reply_add_verbatim(out, body);
	else
		records_add(&records, snapshot, out);
	records_free(&records);
}

static int run_snapshot(const struct args *args, struct error *err)
{
	const char *metrics = args_value(args, &option_metrics);
	struct text body = { 0 }, out = { 0 };
	struct snapshot snapshot;
	int status = snapshot_fetch(&snapshot, args, metrics, &body, err);

	if (status == 0) {
		if (args->format == FORMAT_TABLE)
			sheet_add(&out, &snapshot, !metrics, output_screen().columns);
		else
			add_for_machines(&out, args, &snapshot, &body);
		status = output_finish(&out, err);
	}
	snapshot_free(&snapshot);
	text_free(&body);
	return status;
}

/* A bare number has no place for these, so they go to stderr. Returns the exit status. */
static int explain(const struct reading *reading)
{
	char *flags = reply_join(reading->flags, ", ");

	if (reading->reason)
		log_error("%s has no value (%s): %s", reading->metric, reading->reason,
			  reading->detail);
	else if (*flags)
		log_warning("%s is flagged as %s", reading->metric, flags);
	free(flags);
	return reading->reason ? EXIT_MISSING : 0;
}

static int print_value(const struct args *args, const struct snapshot *snapshot,
		       const struct text *body, struct error *err)
{
	struct text out = { 0 };

	if (snapshot->n_readings != 1)
		return error_mistake(err, "usage",
				     "get prints one value, but this asks for %zu; name one metric "
				     "and one --scope, or use 'hwtally snapshot'",
				     snapshot->n_readings);
	if (args->format != FORMAT_TABLE) {
		add_for_machines(&out, args, snapshot, body);
	} else if (!snapshot->readings->reason) {
		text_add_number(&out, snapshot->readings->value);
		text_add(&out, "\n");
	}
	int status = output_finish(&out, err);

	return status < 0 ? status : explain(snapshot->readings);
}

static int run_get(const struct args *args, struct error *err)
{
	struct text body = { 0 };
	struct snapshot snapshot;
	int status = snapshot_fetch(&snapshot, args, args->operands[0], &body, err);

	if (status == 0)
		status = print_value(args, &snapshot, &body, err);
	snapshot_free(&snapshot);
	text_free(&body);
	return status;
}

const struct verb verb_snapshot = {
	.name = "snapshot",
	.summary = "show what the node is doing now",
	.description = "Shows the values of the daemon's latest interval.\n"
		       "Example: hwtally snapshot -m cpu.ipc,cpu.frequency --by cpu\n",
	.options = OPTIONS(QUERY_OPTIONS, &option_window, &option_format, &option_long),
	.run = run_snapshot,
};

const struct verb verb_get = {
	.name = "get",
	.operands = "METRIC",
	.summary = "print one value as a bare number, for scripts",
	.description = "Prints one value in base units. If it is missing, the exit status is 3.\n"
		       "Example: hwtally get cpu.busy --scope cpu0-3 --window 10s\n",
	.options = OPTIONS(&option_by, &option_scope, &option_window, &option_format),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_get,
};
