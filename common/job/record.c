/* The record of a job, and its report: the record as JSON. */
#include "job/record.h"

#include "base/json_writer.h"
#include "base/timestamp.h"

#include <fnmatch.h>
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
	record->tasks = record->runs = 1;
	return record;
}

void job_record_copy_gpus(struct job_record *record, const struct job_record *from)
{
	job_gpus_free(&record->gpus);
	record->gpus = job_gpus_copy(&from->gpus);
	free(record->gpu_faults.list);
	record->gpu_faults = (struct gpu_faults){ 0 };
	ARRAY_FOR_EACH(fault, from->gpu_faults.list, from->gpu_faults.n)
		gpu_faults_add(&record->gpu_faults, fault);
}

struct job_record *job_record_copy(const struct job_record *record)
{
	struct job_record *copy = xmemdup(record, 1, sizeof(*record));

	copy->user = xstrdup(record->user);
	copy->command = xstrdup(record->command);
	copy->host = xstrdup(record->host);
	copy->allocated_hosts = xstrdup(record->allocated_hosts);
	copy->cpus = idset_copy(&record->cpus);
	copy->gpus = (struct job_gpus){ 0 };
	copy->gpu_faults = (struct gpu_faults){ 0 };
	job_record_copy_gpus(copy, record);
	copy->rows = NULL;
	copy->n_rows = 0;
	copy->notes = (struct strset){ 0 };
	strset_add_all(&copy->notes, &record->notes);
	ARRAY_FOR_EACH(row, record->rows, record->n_rows)
		job_record_put(copy, row);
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
	free(record->gpu_faults.list);
	strset_free(&record->notes);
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

struct spread job_row_spread(const struct job_row *row)
{
	double value = row->result.value;

	return row->has_spread ? row->spread
			       : (struct spread){ .avg = value, .min = value, .max = value };
}

void job_row_set_spread(struct job_row *row, struct spread spread)
{
	double value = row->result.value;

	row->spread = spread;
	row->has_spread = !(spread.avg == value && spread.min == value && spread.max == value);
}

size_t job_record_n_cpus(const struct job_record *record)
{
	return idset_count(&record->cpus) ?: record->n_cpus;
}

void job_record_note(struct job_record *record, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *note = xvasprintf(format, args);
	va_end(args);
	strset_add(&record->notes, note);
	free(note);
}

struct job_row *job_record_put(struct job_record *record, const struct job_row *row)
{
	struct job_row *slot = (struct job_row *)job_record_find(record, row->metric), copy = *row;

	copy.metric = xstrdup(row->metric);
	copy.unit = xstrdup(row->unit);
	copy.result.detail = row->result.reason ? xstrdup(row->result.detail) : NULL;
	if (!slot)
		slot = ARRAY_PUSH(record->rows, record->n_rows);
	free_row(slot);
	*slot = copy;
	return slot;
}

struct job_row *job_record_set(struct job_record *record, const char *metric, const char *unit,
			       bool additive, const struct result *result)
{
	return job_record_put(record, &(struct job_row){ .metric = (char *)metric,
							 .unit = (char *)unit,
							 .result = *result,
							 .additive = additive });
}

struct job_row *job_record_set_figure(struct job_record *record, const char *name,
				      struct result result)
{
	return job_record_set(record, name, builtin_find(name)->unit, false, &result);
}

static const struct job_row *find_usable(const struct job_record *record, const char *metric)
{
	const struct job_row *row = job_record_find(record, metric);

	return row && !row->result.reason && !(row->result.flags & 1U << FLAG_IMPLAUSIBLE) ? row
											   : NULL;
}

double job_record_total(const struct job_record *record, const char *metric)
{
	const struct job_row *row = find_usable(record, metric);

	return row ? row->result.value : NAN;
}

struct spread job_record_spread(const struct job_record *record, const char *metric)
{
	const struct job_row *row = find_usable(record, metric);

	return row ? job_row_spread(row) : SPREAD_UNKNOWN;
}

void job_record_add_counted(struct job_record *record, const struct job_record *counted)
{
	size_t n;
	const struct builtin *list = builtin_list(&n);

	ARRAY_FOR_EACH(figure, list, n) {
		const struct job_row *rate =
			figure->count_of ? job_record_find(counted, figure->count_of) : NULL;
		struct result count = rate ? rate->result : (struct result){ 0 };

		count.value = count.reason ? NAN : count.count;
		if (rate)
			job_record_set_figure(record, figure->name, count);
	}
	ARRAY_FOR_EACH(row, counted->rows, counted->n_rows)
		if (!job_record_find(record, row->metric))
			job_record_set(record, row->metric, row->unit, row->additive, &row->result);
}

bool job_row_is_amount(const struct job_row *row)
{
	return strcmp(row->unit, "s") == 0 || strcmp(row->unit, "B") == 0 ||
	       strcmp(row->unit, "J") == 0;
}

bool job_row_is_per_host(const struct job_row *row)
{
	const struct builtin *builtin = builtin_find(row->metric);

	return builtin->level >= LEVEL_SOCKET || builtin->device_kind ||
	       row->result.flags & 1U << FLAG_SHARED;
}

bool job_row_is_measured_figure(const struct job_row *row)
{
	const struct builtin *builtin = builtin_find(row->metric);

	return builtin->figure && !builtin->count_of;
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
	if (!patterns || strcmp(patterns, "*") == 0)
		return true;
	char *list = xstrdup(patterns), *rest = NULL;
	bool picked = false;

	for (char *item = strtok_r(list, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest))
		picked |= fnmatch(item, name, 0) == 0;
	free(list);
	return picked;
}

void job_row_add_json(struct text *out, const struct job_row *row)
{
	const struct result *result = &row->result;
	const struct spread spread = job_row_spread(row);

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
	json_add_number(out, "avg", spread.avg);
	json_add_number(out, "min", spread.min);
	json_add_number(out, "max", spread.max);
	if (row->additive)
		json_add_number(out, "cumulative", result->count);
	if (result->seconds > 0)
		json_add_number(out, "seconds", result->seconds);
	if (result->weight > 0 && !job_row_is_amount(row))
		json_add_number(out, "weight", result->weight);
	json_add_number(out, "coverage", result->coverage);
	flags_add_json(out, result->flags);
	text_add(out, "}");
}

void job_record_start_json(const struct job_record *record, const char *metrics,
			   const struct strset *hosts, struct text *out)
{
	const char *host = record->host ?: "";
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
	json_add_strings(out, "hosts", hosts ? hosts->list : (char **)&host, hosts ? hosts->n : 1);
	json_add_string(out, "start", timestamp_format(record->start_ns).text);
	json_add_time(out, "stop", record->stop_ns);
	json_add_number(out, "wallclock", record->wallclock);
	json_add_number(out, "tasks", (double)record->tasks);
	json_add_number(out, "exit_status",
			record->exit_status < 0 ? NAN : (double)record->exit_status);
	json_add_string(out, "outcome",
			record->stop_ns ? job_outcome_names[record->outcome] : NULL);
	json_add_string(out, "signal", record->signal ? signal_name(record->signal).text : NULL);
	if (record->allocated_hosts)
		json_add_string(out, "allocated_hosts", record->allocated_hosts);
	json_add_string(out, "attribution", attribution_names[record->attribution]);
	/* A Prometheus server knows their number, but not which they are. */
	json_add_string(out, "cpus",
			cpus.length		   ? cpus.data
			: record->n_cpus && !hosts ? NULL
						   : "");
	json_add_number(out, "n_cpus", (double)job_record_n_cpus(record));
	job_gpus_add_json(&record->gpus, &record->gpu_faults, out);
	text_add(out, ",\"rows\":[");
	for (size_t i = 0; i < record->n_rows; i++) {
		if (!job_row_is_picked(metrics, record->rows[i].metric))
			continue;
		text_add(out, comma);
		job_row_add_json(out, &record->rows[i]);
		comma = ",";
	}
	text_add(out, "]");
	if (hosts || record->notes.n) {
		json_add_bool(out, "incomplete", record->incomplete);
		json_add_strings(out, "notes", record->notes.list, record->notes.n);
	}
	text_free(&cpus);
}

void job_record_add_json(const struct job_record *record, const char *metrics, struct text *out)
{
	job_record_start_json(record, metrics, NULL, out);
	text_add(out, "}");
}
