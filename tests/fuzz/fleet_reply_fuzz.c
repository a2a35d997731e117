/* Any JSON, as the reply of two hosts. Nothing here connects. */
#include "client/fetch/hosts/merge_hosts.h"
#include "format/csv.h"
#include "format/json.h"
#include "job/report_reader.h"
#include "tests/support/fuzz.h"

static void merge_values(const struct text *json, enum series_set_kind kind)
{
	struct series_set merged = { 0 };
	struct host_replies all = { 0 };
	struct csv_writer csv = { .quiet = true };
	struct text out = { 0 };
	struct error err;
	int status = series_set_from_json(&host_replies_add(&all, "n1")->values, kind, json, &err);

	host_replies_reject(host_replies_add(&all, "n2"), -ETIMEDOUT, "timeout", "no answer");
	if (status == 0)
		status = series_set_from_json(&host_replies_add(&all, "n3")->values, kind, json,
					      &err);
	if (status == 0 && merge_hosts_values(&all, &merged, &err) == 0) {
		series_set_to_json(&merged, &out);
		json_t *whole = json_loads(out.data, JSON_DECODE_INT_AS_REAL, NULL);

		if (!whole)
			abort();
		json_decref(whole);
		csv_writer_add(&csv, &merged, &out);
	}
	csv_writer_free(&csv);
	text_free(&out);
	series_set_free(&merged);
	host_replies_free(&all);
}

static void add_job(struct host_replies *all, const char *host, const struct job_record *record)
{
	struct job_list *jobs = &host_replies_add(all, host)->jobs;

	*ARRAY_PUSH(jobs->records, jobs->n) = job_record_copy(record);
}

static void merge_jobs(const struct job_record *record)
{
	struct job_filter filter = { .sort = "start", .limit = 3 };
	struct host_replies all = { 0 };
	struct text body = { 0 };
	struct error err;

	add_job(&all, "n1", record);
	host_replies_reject(host_replies_add(&all, "n2"), -ETIMEDOUT, "timeout", "no answer");
	add_job(&all, "n3", record);
	int status = merge_hosts_jobs(&all, &filter, NULL, &body, &err);
	json_t *whole = status == 0 ? json_loads(body.data, JSON_DECODE_INT_AS_REAL, NULL) : NULL;

	if (status == 0 && !whole)
		abort();
	json_decref(whole);
	text_free(&body);
	host_replies_free(&all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	struct job_record *record = job_record_from_json(text);

	for (enum series_set_kind kind = 0; kind <= SERIES_TOTAL; kind++)
		merge_values(&(struct text){ .data = (char *)data, .length = size }, kind);
	if (record)
		merge_jobs(record);
	job_record_free(record);
	free(text);
	return 0;
}
