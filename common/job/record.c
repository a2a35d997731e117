/* The record of a job, and its report: the record as JSON. */
#include "job/record.h"

#include "base/json_writer.h"
#include "base/timestamp.h"

#include <fnmatch.h>
#include <jansson.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

const char *const job_outcome_names[N_OUTCOMES] = { "completed",    "unknown",	 "failed",
						    "signalled",    "cancelled", "timeout",
						    "out_of_memory" };
const char *const job_kind_names[N_JOB_KINDS] = { "slurm", "pbs", "container", "cgroup", "run" };
const char *const attribution_names[N_ATTRIBUTIONS] = { "none", "cpus", "cgroup", "task" };

struct job_record *job_record_new(void)
{
	struct job_record *record = xzalloc(sizeof(*record));

	record->uid = JOB_NO_UID;
	record->outcome = OUTCOME_UNKNOWN;
	record->exit_status = JOB_NO_STATUS;
	return record;
}

struct job_record *job_record_copy(const struct job_record *record)
{
	struct job_record *copy = xmemdup(record, 1, sizeof(*record));

	copy->user = xstrdup(record->user);
	copy->command = xstrdup(record->command);
	copy->host = xstrdup(record->host);
	copy->allocated_hosts = xstrdup(record->allocated_hosts);
	copy->cpus = idset_copy(&record->cpus);
	copy->gpus = job_gpus_copy(&record->gpus);
	copy->rows = NULL;
	copy->n_rows = 0;
	for (const struct job_row *row = record->rows; copy->n_rows < record->n_rows; row++)
		job_record_set(copy, row->metric, row->unit, row->additive, &row->result);
	return copy;
}

static void free_row(struct job_row *row)
{
	free(row->metric);
	free(row->unit);
	free((char *)row->result.detail);
}

void job_record_clear_rows(struct job_record *record)
{
	while (record->n_rows)
		free_row(&record->rows[--record->n_rows]);
	free(record->rows);
	record->rows = NULL;
}

void job_record_free(struct job_record *record)
{
	if (!record)
		return;
	job_record_clear_rows(record);
	idset_free(&record->cpus);
	job_gpus_free(&record->gpus);
	free(record->user);
	free(record->command);
	free(record->host);
	free(record->allocated_hosts);
	free(record);
}

const struct job_row *job_record_find(const struct job_record *record, const char *metric)
{
	for (size_t i = 0; i < record->n_rows; i++)
		if (strcmp(record->rows[i].metric, metric) == 0)
			return &record->rows[i];
	return NULL;
}

void job_record_set(struct job_record *record, const char *metric, const char *unit, bool additive,
		    const struct result *result)
{
	struct job_row *slot = (struct job_row *)job_record_find(record, metric);
	struct job_row row = { .metric = xstrdup(metric),
			       .unit = xstrdup(unit),
			       .result = *result,
			       .additive = additive };

	row.result.detail = result->reason ? xstrdup(result->detail) : NULL;
	if (!slot)
		slot = ARRAY_PUSH(record->rows, record->n_rows);
	free_row(slot);
	*slot = row;
}

enum job_outcome job_outcome_of_status(enum job_kind kind, int exit_status)
{
	if (exit_status > 0)
		return OUTCOME_FAILED;
	return exit_status == 0 && kind == JOB_RUN ? OUTCOME_COMPLETED : OUTCOME_UNKNOWN;
}

struct signal_name signal_name(int signal)
{
	struct signal_name name;

	if (sigabbrev_np(signal))
		snprintf(name.text, sizeof(name.text), "SIG%s", sigabbrev_np(signal));
	else
		snprintf(name.text, sizeof(name.text), "SIG%d", signal);
	return name;
}

int signal_from_name(const char *name)
{
	for (int signal = 1; *name && signal < NSIG; signal++)
		if (strcmp(name, signal_name(signal).text) == 0)
			return signal;
	return 0;
}

bool job_row_is_picked(const char *patterns, const char *name)
{
	char *list = xstrdup(patterns ? patterns : "*"), *rest = NULL;
	bool picked = false;

	for (char *item = strtok_r(list, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest))
		picked |= fnmatch(item, name, 0) == 0;
	free(list);
	return picked;
}

static void add_row(struct text *out, const struct job_row *row)
{
	const struct result *result = &row->result;

	text_add(out, "{\"metric\":");
	text_add_json(out, row->metric);
	json_add_string(out, "unit", row->unit);
	json_add_number(out, "total", result->reason ? NAN : result->value);
	if (result->reason) {
		json_add_string(out, "reason", reason_name(result->reason));
		json_add_string(out, "detail", result->detail);
		text_add(out, "}");
		return;
	}
	json_add_number(out, "avg", result->value);
	json_add_number(out, "min", result->value);
	json_add_number(out, "max", result->value);
	if (row->additive)
		json_add_number(out, "cumulative", result->count);
	if (result->seconds > 0)
		json_add_number(out, "seconds", result->seconds);
	json_add_number(out, "coverage", result->coverage);
	flags_add_json(out, result->flags);
	text_add(out, "}");
}

static void add_gpus(struct text *out, const struct job_gpus *gpus)
{
	for (size_t i = 0; i < gpus->n; i++) {
		text_add(out, i ? "," : ",\"gpus\":[");
		text_add_json(out, gpus->addresses[i]);
	}
	if (gpus->n)
		text_printf(out, "],\"gpus_shared\":%s", gpus->shared ? "true" : "false");
}

void job_record_add_json(const struct job_record *record, const char *metrics, struct text *out)
{
	struct text cpus = { 0 };
	const char *comma = "";

	idset_format(&record->cpus, "", &cpus);
	text_add(out, "{\"job\":");
	text_add_json(out, record->id);
	json_add_string(out, "kind", job_kind_names[record->kind]);
	json_add_string(out, "state", record->stop_ns ? "finished" : "running");
	json_add_string(out, "user", record->user);
	json_add_number(out, "uid", record->uid < 0 ? NAN : (double)record->uid);
	json_add_string(out, "command", record->command);
	text_add(out, ",\"hosts\":[");
	text_add_json(out, record->host ? record->host : "");
	text_add(out, "]");
	json_add_string(out, "start", timestamp_format(record->start_ns).text);
	json_add_time(out, "stop", record->stop_ns);
	json_add_number(out, "wallclock", record->wallclock);
	json_add_number(out, "tasks", 1);
	json_add_number(out, "exit_status",
			record->exit_status < 0 ? NAN : (double)record->exit_status);
	json_add_string(out, "outcome",
			record->stop_ns ? job_outcome_names[record->outcome] : NULL);
	json_add_string(out, "signal", record->signal ? signal_name(record->signal).text : NULL);
	if (record->allocated_hosts)
		json_add_string(out, "allocated_hosts", record->allocated_hosts);
	json_add_string(out, "attribution", attribution_names[record->attribution]);
	json_add_string(out, "cpus", cpus.length ? cpus.data : "");
	json_add_number(out, "n_cpus", (double)idset_count(&record->cpus));
	add_gpus(out, &record->gpus);
	text_add(out, ",\"rows\":[");
	for (size_t i = 0; i < record->n_rows; i++) {
		if (!job_row_is_picked(metrics, record->rows[i].metric))
			continue;
		text_add(out, comma);
		add_row(out, &record->rows[i]);
		comma = ",";
	}
	text_add(out, "]}");
	text_free(&cpus);
}

static const char *string_of(const json_t *object, const char *key, const char *otherwise)
{
	const char *value = json_string_value(json_object_get(object, key));

	return value ? value : otherwise;
}

static double number_of(const json_t *object, const char *key, double otherwise)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : otherwise;
}

static int64_t small_number_of(const json_t *object, const char *key, double most)
{
	double value = number_of(object, key, -1);

	return value >= 0 && value <= most ? (int64_t)value : -1;
}

static void take_row(struct job_record *record, const json_t *row)
{
	const json_t *flags = json_object_get(row, "flags");
	struct result result = {
		.value = number_of(row, "total", NAN),
		.seconds = number_of(row, "seconds", 0),
		.count = number_of(row, "cumulative", 0),
		.coverage = number_of(row, "coverage", 0),
		.span = record->wallclock,
		.reason = reason_from_name(string_of(row, "reason", "")),
		.detail = string_of(row, "detail", ""),
	};

	for (size_t i = 0; i < json_array_size(flags); i++) {
		const char *name = json_string_value(json_array_get(flags, i));

		for (enum flag flag = 0; name && flag < N_FLAGS; flag++)
			result.flags |= strcmp(name, flag_name(flag)) ? 0 : 1U << flag;
	}
	job_record_set(record, string_of(row, "metric", ""), string_of(row, "unit", ""),
		       json_object_get(row, "cumulative") != NULL, &result);
}

static bool take_gpus(struct job_gpus *gpus, const json_t *root)
{
	const json_t *addresses = json_object_get(root, "gpus");
	struct error err;

	gpus->shared = json_is_true(json_object_get(root, "gpus_shared"));
	for (size_t i = 0; i < json_array_size(addresses); i++) {
		const char *address = json_string_value(json_array_get(addresses, i));

		if (!address || job_gpus_add(gpus, address, &err) < 0)
			return false;
	}
	return true;
}

/* A report without "outcome" is of the first release, whose peak of a cgroup has the page cache. */
static void migrate_first_release(struct job_record *record)
{
	const struct job_row *peak = job_record_find(record, ROW_PEAK);
	const struct result missing = result_missing(
		REASON_UNSUPPORTED,
		"this report was stored by a release that measured only " ROW_PEAK_WITH_CACHE, 0);

	if (record->stop_ns)
		record->outcome = job_outcome_of_status(record->kind, record->exit_status);
	if (!peak || peak->result.reason || record->kind == JOB_RUN)
		return;
	job_record_set(record, ROW_PEAK_WITH_CACHE, peak->unit, false, &peak->result);
	job_record_set(record, ROW_PEAK, "B", false, &missing);
}

static void take_outcome(struct job_record *record, const json_t *root)
{
	struct error err;
	int outcome = parse_choice(string_of(root, "outcome", "unknown"), job_outcome_names,
				   N_OUTCOMES, &err);

	record->outcome = outcome < 0 ? OUTCOME_UNKNOWN : (enum job_outcome)outcome;
	record->signal = signal_from_name(string_of(root, "signal", ""));
	if (!json_object_get(root, "outcome"))
		migrate_first_release(record);
}

static bool take_report(struct job_record *record, const json_t *root)
{
	const char *id = string_of(root, "job", ""), *stop = string_of(root, "stop", NULL);
	const json_t *rows = json_object_get(root, "rows");
	struct error err;
	int kind = parse_choice(string_of(root, "kind", ""), job_kind_names, N_JOB_KINDS, &err);
	int attribution = parse_choice(string_of(root, "attribution", ""), attribution_names,
				       N_ATTRIBUTIONS, &err);

	if (!job_id_is_valid(id) || kind < 0 || attribution < 0 ||
	    !take_gpus(&record->gpus, root) ||
	    idset_parse(&record->cpus, string_of(root, "cpus", ""), &err) < 0 ||
	    timestamp_parse(string_of(root, "start", ""), 0, TIMESTAMP_ZONE_REQUIRED,
			    &record->start_ns, &err) < 0 ||
	    (stop && timestamp_parse(stop, 0, TIMESTAMP_ZONE_REQUIRED, &record->stop_ns, &err) < 0))
		return false;
	snprintf(record->id, sizeof(record->id), "%s", id);
	record->kind = (enum job_kind)kind;
	record->attribution = (enum attribution)attribution;
	record->uid = small_number_of(root, "uid", UINT32_MAX);
	record->exit_status = (int)small_number_of(root, "exit_status", INT32_MAX);
	record->wallclock = number_of(root, "wallclock", -1);
	record->user = xstrdup(string_of(root, "user", NULL));
	record->command = xstrdup(string_of(root, "command", NULL));
	record->host =
		xstrdup(json_string_value(json_array_get(json_object_get(root, "hosts"), 0)));
	for (size_t i = 0; i < json_array_size(rows); i++)
		take_row(record, json_array_get(rows, i));
	record->allocated_hosts = xstrdup(string_of(root, "allocated_hosts", NULL));
	take_outcome(record, root);
	return record->wallclock >= 0;
}

struct job_record *job_record_from_json(const char *json)
{
	json_t *root = json_loads(json, JSON_DECODE_INT_AS_REAL, NULL);
	struct job_record *record = job_record_new();

	if (!take_report(record, root)) {
		job_record_free(record);
		record = NULL;
	}
	json_decref(root);
	return record;
}
