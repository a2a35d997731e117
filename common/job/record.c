/* The record of a job. */
#include "job/record.h"

#include <fnmatch.h>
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
