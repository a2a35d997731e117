/* Reads a job's report back into its record: the reverse of job_record_add_json(). */
#pragma once

#include "base/json_reader.h"
#include "job/record.h"

/* For a report within a larger document. Its members are private. */
struct report_reader {
	struct job_record *record;
	size_t depth; /* of the report's object */
	enum {
		REPORT_OTHER,
		REPORT_HOSTS,
		REPORT_GPUS,
		REPORT_GPU_HOLDS,
		REPORT_GPU_FAULTS,
		REPORT_NOTES,
		REPORT_ROWS
	} member;
	bool faulty, has_kind, has_attribution, has_start, has_outcome;

	/* The row that is being read. */
	struct text metric, unit, detail;
	struct result result;
	struct spread spread;
	bool additive, in_flags;

	/* The same for the lists about GPUs. */
	struct gpu_hold hold;
	struct gpu_fault fault;
};

/* depth is that of the report's object. Then pass each item within it, none of which is trusted. */
void report_reader_init(struct report_reader *reader, size_t depth);
void report_reader_take(struct report_reader *reader, const struct json_item *item);

/* Frees the reader. Returns the record, which has no key, or NULL if the items were no report. */
struct job_record *report_reader_finish(struct report_reader *reader);

/* All three, for a text that is just a report. */
struct job_record *job_record_from_json(const char *json);
