/* The record of a job. */
#include "model/job.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

const char *const job_kind_names[N_JOB_KINDS] = { "slurm", "pbs", "container", "cgroup", "run" };
const char *const attribution_names[N_ATTRIBUTIONS] = { "none", "cpus", "cgroup", "task" };

struct job_record *job_record_new(void)
{
	struct job_record *record = xzalloc(sizeof(*record));

	record->uid = JOB_NO_UID;
	record->exit_status = JOB_NO_STATUS;
	return record;
}

struct job_record *job_record_copy(const struct job_record *record)
{
	struct job_record *copy = xmemdup(record, 1, sizeof(*record));

	copy->user = xstrdup(record->user);
	copy->command = xstrdup(record->command);
	copy->host = xstrdup(record->host);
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
	struct job_row row = { xstrdup(metric), xstrdup(unit), *result, additive };

	row.result.detail = result->reason ? xstrdup(result->detail) : NULL;
	if (!slot)
		slot = ARRAY_PUSH(record->rows, record->n_rows);
	free_row(slot);
	*slot = row;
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

bool job_id_is_valid(const char *id)
{
	for (const char *c = id; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("_.@+-[]", *c))
			return false;
	return *id && strlen(id) < JOB_ID_SIZE && strcmp(id, "self") != 0;
}
