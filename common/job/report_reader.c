/* A report's JSON, item by item. Unknown members are ignored. */
#include "job/report_reader.h"

#include "base/timestamp.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MOST_TASKS ((1 << 24) - 1)

void report_reader_init(struct report_reader *reader, size_t depth)
{
	*reader = (struct report_reader){ .record = job_record_new(), .depth = depth };
	reader->record->wallclock = NAN;
}

static bool is(const struct json_item *item, const char *key)
{
	return *item->key == *key && strcmp(item->key, key) == 0;
}

static int64_t small_number_of(const struct json_item *item, double most)
{
	double value = json_item_number(item);

	return value >= 0 && value <= most ? (int64_t)value : -1;
}

static size_t count_of(const struct json_item *item)
{
	return (size_t)MAX(small_number_of(item, MOST_TASKS), 0);
}

static double number_or_zero(const struct json_item *item)
{
	double value = json_item_number(item);

	return isnan(value) ? 0 : value;
}

static void set_text(struct text *text, const char *string)
{
	text_clear(text);
	text_add(text, string);
}

static void start_row(struct report_reader *reader)
{
	set_text(&reader->metric, "");
	set_text(&reader->unit, "");
	set_text(&reader->detail, "");
	reader->result = (struct result){ .value = NAN };
	reader->spread = SPREAD_UNKNOWN;
	reader->additive = reader->in_flags = false;
}

static void take_row_member(struct report_reader *reader, const struct json_item *item)
{
	const char *string = json_item_string(item) ?: "";
	struct result *result = &reader->result;

	reader->in_flags = item->type == JSON_ITEM_ARRAY && is(item, "flags");
	if (is(item, "metric")) {
		set_text(&reader->metric, string);
	} else if (is(item, "unit")) {
		set_text(&reader->unit, string);
	} else if (is(item, "total")) {
		result->value = json_item_number(item);
	} else if (is(item, "avg")) {
		reader->spread.avg = json_item_number(item);
	} else if (is(item, "min")) {
		reader->spread.min = json_item_number(item);
	} else if (is(item, "max")) {
		reader->spread.max = json_item_number(item);
	} else if (is(item, "reason")) {
		result->reason = reason_from_name(string);
	} else if (is(item, "detail")) {
		set_text(&reader->detail, string);
	} else if (is(item, "seconds")) {
		result->seconds = number_or_zero(item);
	} else if (is(item, "weight")) {
		result->weight = fmax(json_item_number(item), 0);
	} else if (is(item, "coverage")) {
		result->coverage = number_or_zero(item);
	} else if (is(item, "cumulative")) {
		result->count = number_or_zero(item);
		reader->additive = true;
	}
}

/* level is 2 for a row, 3 for its members and 4 for its flags. */
static void take_of_rows(struct report_reader *reader, const struct json_item *item, size_t level)
{
	if (level == 2 && item->type == JSON_ITEM_END) {
		reader->result.detail = reader->detail.data;
		job_row_set_spread(job_record_set(reader->record, reader->metric.data,
						  reader->unit.data, reader->additive,
						  &reader->result),
				   reader->spread);
	} else if (level == 2) {
		start_row(reader);
		reader->faulty |= item->type != JSON_ITEM_OBJECT;
	} else if (level == 3) {
		take_row_member(reader, item);
	} else if (level == 4 && reader->in_flags) {
		for (enum flag flag = 0; flag < N_FLAGS; flag++)
			reader->result.flags |=
				strcmp(item->text, flag_name(flag)) ? 0 : 1U << flag;
	}
}

static bool take_time(const char *text, int64_t *ns)
{
	struct error err;

	return timestamp_parse(text, 0, TIMESTAMP_ZONE_REQUIRED, ns, &err) == 0;
}

/* level is 2 for a hold, and 3 for its members. */
static void take_of_holds(struct report_reader *reader, const struct json_item *item, size_t level)
{
	struct job_gpus *gpus = &reader->record->gpus;
	struct gpu_hold *hold = &reader->hold;
	struct error err;

	if (level == 2 && item->type == JSON_ITEM_END) {
		reader->faulty |= gpus->n_holds == JOB_MAX_HOLDS;
		if (!reader->faulty)
			*ARRAY_PUSH(gpus->holds, gpus->n_holds) = *hold;
	} else if (level == 2) {
		*hold = (struct gpu_hold){ .basis = HOLD_ASSUMED };
		reader->faulty |= item->type != JSON_ITEM_OBJECT;
	} else if (level > 3 || item->type != JSON_ITEM_STRING) {
		return;
	} else if (is(item, "address")) {
		snprintf(hold->address, sizeof(hold->address), "%s", item->text);
	} else if (is(item, "basis")) {
		int choice = parse_choice(item->text, hold_basis_names, N_HOLD_BASES, &err);

		hold->basis = choice < 0 ? HOLD_ASSUMED : (enum hold_basis)choice;
	} else if (is(item, "from") || is(item, "to")) {
		reader->faulty |=
			!take_time(item->text, is(item, "to") ? &hold->to_ns : &hold->from_ns);
	}
}

/* The same for faults. One that lacks its time, GPU or code is left out. */
static void take_of_faults(struct report_reader *reader, const struct json_item *item, size_t level)
{
	struct gpu_fault *fault = &reader->fault;
	const char *string = json_item_string(item) ?: "";

	if (level == 2 && item->type == JSON_ITEM_END) {
		if (fault->time_ns && fault->gpu >= 0 && fault->xid != UINT32_MAX)
			gpu_faults_add(&reader->record->gpu_faults, fault);
	} else if (level == 2) {
		*fault = (struct gpu_fault){ .xid = UINT32_MAX, .gpu = -1 };
	} else if (level > 3) {
		return;
	} else if (is(item, "time")) {
		fault->time_ns = take_time(string, &fault->time_ns) ? fault->time_ns : 0;
	} else if (is(item, "xid")) {
		fault->xid = (unsigned int)small_number_of(item, UINT16_MAX);
	} else if (is(item, "host")) {
		snprintf(fault->host, sizeof(fault->host), "%s", string);
	} else if (is(item, "scope")) {
		double number = json_parse_number(string_after(string, "gpu") ?: "");

		fault->gpu = number >= 0 && number <= UINT16_MAX ? (int)number : -1;
	}
}

static void take_string(struct report_reader *reader, const struct json_item *item)
{
	struct job_record *record = reader->record;
	const char *text = item->text;
	struct error err;
	int choice;

	if (is(item, "job")) {
		snprintf(record->id, sizeof(record->id), "%s", job_id_is_valid(text) ? text : "");
	} else if (is(item, "kind")) {
		choice = parse_choice(text, job_kind_names, N_JOB_KINDS, &err);
		reader->has_kind = choice >= 0;
		record->kind = choice < 0 ? JOB_RUN : (enum job_kind)choice;
	} else if (is(item, "attribution")) {
		choice = parse_choice(text, attribution_names, N_ATTRIBUTIONS, &err);
		reader->has_attribution = choice >= 0;
		record->attribution = choice < 0 ? ATTRIBUTION_NONE : (enum attribution)choice;
	} else if (is(item, "outcome")) {
		choice = parse_choice(text, job_outcome_names, N_OUTCOMES, &err);
		record->outcome = choice < 0 ? OUTCOME_UNKNOWN : (enum job_outcome)choice;
	} else if (is(item, "signal")) {
		record->signal = signal_from_name(text);
	} else if (is(item, "start")) {
		reader->has_start = take_time(text, &record->start_ns);
	} else if (is(item, "stop")) {
		reader->faulty |= !take_time(text, &record->stop_ns);
	} else if (is(item, "cpus")) {
		idset_free(&record->cpus);
		reader->faulty |= idset_parse(&record->cpus, text, &err) < 0;
	} else if (is(item, "user")) {
		string_replace(&record->user, xstrdup(text));
	} else if (is(item, "command")) {
		string_replace(&record->command, xstrdup(text));
	} else if (is(item, "allocated_hosts")) {
		string_replace(&record->allocated_hosts, xstrdup(text));
	}
}

static void take_member(struct report_reader *reader, const struct json_item *item)
{
	struct job_record *record = reader->record;

	reader->member = item->type != JSON_ITEM_ARRAY ? REPORT_OTHER
			 : is(item, "rows")	       ? REPORT_ROWS
			 : is(item, "hosts")	       ? REPORT_HOSTS
			 : is(item, "notes")	       ? REPORT_NOTES
			 : is(item, "gpus")	       ? REPORT_GPUS
			 : is(item, "gpu_holds")       ? REPORT_GPU_HOLDS
			 : is(item, "gpu_faults")      ? REPORT_GPU_FAULTS
						       : REPORT_OTHER;
	record->gpus.has_holds |= reader->member == REPORT_GPU_HOLDS;
	reader->has_outcome |= is(item, "outcome");
	if (item->type == JSON_ITEM_STRING)
		take_string(reader, item);
	else if (is(item, "uid"))
		record->uid = small_number_of(item, UINT32_MAX);
	else if (is(item, "exit_status"))
		record->exit_status = (int)small_number_of(item, INT32_MAX);
	else if (is(item, "wallclock"))
		record->wallclock = json_item_number(item);
	else if (is(item, "tasks"))
		record->tasks = count_of(item);
	else if (is(item, "runs"))
		record->runs = count_of(item) ?: 1;
	else if (is(item, "n_cpus"))
		record->n_cpus = count_of(item);
	else if (is(item, "incomplete"))
		record->incomplete = item->type == JSON_ITEM_TRUE;
	else if (is(item, "gpus_shared"))
		record->gpus.shared = item->type == JSON_ITEM_TRUE;
}

void report_reader_take(struct report_reader *reader, const struct json_item *item)
{
	struct job_record *record = reader->record;
	size_t level = item->depth - reader->depth;
	struct error err;

	if (level == 1)
		take_member(reader, item);
	else if (reader->member == REPORT_ROWS)
		take_of_rows(reader, item, level);
	else if (reader->member == REPORT_GPU_HOLDS)
		take_of_holds(reader, item, level);
	else if (reader->member == REPORT_GPU_FAULTS)
		take_of_faults(reader, item, level);
	else if (reader->member == REPORT_HOSTS && !record->host)
		record->host = xstrdup(json_item_string(item));
	else if (reader->member == REPORT_NOTES && item->type == JSON_ITEM_STRING)
		strset_add(&record->notes, item->text);
	else if (reader->member == REPORT_GPUS)
		reader->faulty |= item->type != JSON_ITEM_STRING ||
				  job_gpus_add(&record->gpus, item->text, &err) < 0;
}

/*
 * A report without "outcome" is of the first release. Its memory in use is the node's, and its peak
 * of a cgroup has the page cache.
 */
static void migrate_first_release(struct job_record *record)
{
	const struct job_row *peak = job_record_find(record, ROW_PEAK);
	const struct result missing = result_missing(
		REASON_UNSUPPORTED,
		"this report was stored by a release that measured only " ROW_PEAK_WITH_CACHE, 0);

	ARRAY_FOR_EACH(row, record->rows, record->n_rows)
		if (builtin_find(row->metric)->own && !row->result.reason)
			row->result.flags |= 1U << FLAG_SHARED;
	if (record->stop_ns)
		record->outcome = job_outcome_of_status(record->kind, record->exit_status);
	if (!peak || peak->result.reason || record->kind == JOB_RUN)
		return;
	struct job_row with_cache = *peak;

	with_cache.metric = ROW_PEAK_WITH_CACHE;
	job_record_put(record, &with_cache);
	job_record_set_figure(record, ROW_PEAK, missing);
}

struct job_record *report_reader_finish(struct report_reader *reader)
{
	struct job_record *record = reader->record;
	bool sound = !reader->faulty && *record->id && reader->has_kind &&
		     reader->has_attribution && reader->has_start && record->wallclock >= 0;

	text_free(&reader->metric);
	text_free(&reader->unit);
	text_free(&reader->detail);
	reader->record = NULL;
	if (!sound) {
		job_record_free(record);
		return NULL;
	}
	for (size_t i = 0; i < record->n_rows; i++)
		record->rows[i].result.span = record->wallclock;
	if (!reader->has_outcome)
		migrate_first_release(record);
	return record;
}

static int take_item(void *reader, const struct json_item *item, struct error *err)
{
	if (item->depth)
		report_reader_take(reader, item);
	return 0;
}

struct job_record *job_record_from_json(const char *json)
{
	struct report_reader reader;
	struct json_reader *parser = json_reader_new(take_item, &reader);
	struct error err;

	report_reader_init(&reader, 0);
	if (json_reader_feed(parser, json, strlen(json), &err) < 0 ||
	    json_reader_end(parser, &err) < 0)
		reader.faulty = true;
	json_reader_free(parser);
	return report_reader_finish(&reader);
}
