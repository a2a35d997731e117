/* The reverse of process_report_add_json(). */
#include "client/fetch/process_reply.h"

#include <math.h>
#include <sys/param.h>

static struct result read_result(const json_t *row)
{
	const json_t *flags = json_object_get(row, "flags");
	struct result result = { .value = reply_number_at(row, "total"),
				 .count = reply_number_at(row, "cumulative"),
				 .seconds = reply_number_at(row, "seconds"),
				 .coverage = reply_number_at(row, "coverage") };

	if (isnan(result.value))
		return process_result_missing(reason_from_name(reply_string(row, "reason") ?: "")
						      ?: REASON_LOST);
	for (size_t i = 0; i < json_array_size(flags); i++)
		for (enum flag flag = 0; flag < N_FLAGS; flag++)
			if (string_equal(json_string_value(json_array_get(flags, i)),
					 flag_name(flag)))
				result.flags |= 1U << flag;
	return result;
}

static const json_t *find_row(const json_t *rows, const char *metric)
{
	for (size_t i = 0; i < json_array_size(rows); i++)
		if (string_equal(reply_string(json_array_get(rows, i), "metric"), metric))
			return json_array_get(rows, i);
	return NULL;
}

int process_reply_add(struct process_report *report, json_t *json, const char *host,
		      struct error *err)
{
	const json_t *processes = json_object_get(json, "processes");
	double seconds = reply_number_at(json, "seconds");
	int64_t from_ns = reply_time_at(json, "from");

	if (!json_is_array(processes) || !(seconds >= 0))
		return reply_reject("it is no list of processes", err);
	if (from_ns)
		report->from_ns = report->from_ns ? MIN(report->from_ns, from_ns) : from_ns;
	report->to_ns = MAX(report->to_ns, reply_time_at(json, "to"));
	report->seconds = MAX(report->seconds, seconds);
	for (size_t i = 0; i < json_array_size(processes); i++) {
		const json_t *process = json_array_get(processes, i);
		double pid = reply_number_at(process, "pid"), uid = reply_number_at(process, "uid");

		if (!(pid >= 0 && pid <= INT32_MAX && uid >= 0 && uid <= UINT32_MAX))
			return reply_reject("a process has no pid or uid", err);

		struct process_row *row = ARRAY_PUSH(report->rows, report->n_rows);

		*row = (struct process_row){ .pid = (int32_t)pid,
					     .uid = (uint32_t)uid,
					     .start_ns = reply_time_at(process, "start"),
					     .user = xstrdup(reply_string(process, "user")),
					     .command = xstrdup(reply_string(process, "command")),
					     .job = xstrdup(reply_string(process, "job")),
					     .host = xstrdup(host),
					     .period_seconds = seconds };
		for (int metric = 0; metric < N_PROCESS_METRICS; metric++)
			row->results[metric] = read_result(find_row(
				json_object_get(process, "rows"), process_metrics[metric].name));
	}
	return 0;
}
