/* Turns what processes used into values with their coverage, sorts those, and writes them. */
#include "job/process_report.h"

#include "base/json_writer.h"
#include "base/parse.h"

#include <math.h>
#include <sys/param.h>

#define START_SLACK_SECONDS 0.02 /* the kernel tells a start in ticks of 10 ms */

const struct process_metric_spec process_metrics[N_PROCESS_METRICS] = {
	[PROCESS_CPU] = { .name = ROW_CPUS_USED, .unit = "CPUs", .additive = true },
	[PROCESS_MEMORY] = { .name = ROW_MEMORY_USED, .unit = "B" },
	[PROCESS_PEAK] = { .name = ROW_PEAK, .unit = "B" },
	[PROCESS_READ] = { .name = "io.read", .unit = "B/s", .additive = true },
	[PROCESS_WRITE] = { .name = "io.write", .unit = "B/s", .additive = true },
};

static int parse_sort(const char *sort, unsigned int *metrics, struct error *err)
{
	static const unsigned int of_topic[] = { 1U << PROCESS_CPU, 1U << PROCESS_PEAK,
						 1U << PROCESS_READ | 1U << PROCESS_WRITE };
	const int n_topics = ARRAY_SIZE(of_topic);
	const char *names[ARRAY_SIZE(of_topic) + N_PROCESS_METRICS] = { "cpu", "memory", "io" };

	for (int i = 0; i < N_PROCESS_METRICS; i++)
		names[n_topics + i] = process_metrics[i].name;
	/* A list of jobs needs the minus for this order, so it is allowed here. */
	int index = parse_choice(sort + (*sort == '-'), names, ARRAY_SIZE(names), err);

	if (index >= 0)
		*metrics = index < n_topics ? of_topic[index] : 1U << (index - n_topics);
	return index;
}

int process_order_parse(struct process_order *order, const char *sort, const char *limit,
			struct error *err)
{
	uint64_t number = PROCESS_LIMIT_DEFAULT;

	if (parse_sort(sort ?: "cpu", &order->metrics, err) < 0) {
		error_prefix(err, "sort");
		return -EINVAL;
	}
	if (limit && (parse_u64(limit, &number, err) < 0 || !number || number > PROCESS_LIMIT_MAX))
		return error_mistake(err, "bad_value", "limit: '%.80s' is not from 1 to %d", limit,
				     PROCESS_LIMIT_MAX);
	order->limit = number;
	return 0;
}

struct result process_result_missing(enum reason reason)
{
	return result_missing(reason,
			      reason == REASON_DENIED
				      ? "the kernel shows a process's I/O only to its own user"
				      : reason_detail(reason),
			      0);
}

/* span is the time in which the process may have run. What it did in the rest is left out. */
static struct result result_of(double value, double count, double seconds, double span)
{
	bool whole = seconds >= span - START_SLACK_SECONDS;

	return (struct result){ .value = value,
				.count = count,
				.seconds = seconds,
				.span = span,
				.coverage = whole ? 1 : seconds / span,
				.flags = whole ? 0 : 1U << FLAG_PARTIAL };
}

static struct result rate_of(double count, double seconds, double span)
{
	return result_of(count / seconds, count, seconds, span);
}

static void fill_row(struct process_row *row, const struct process_usage *process,
		     const struct process_list *list)
{
	double span = MIN(list->seconds, (double)(list->to_ns - process->start_ns) / SECOND_NS);
	struct result *results = row->results;

	*row = (struct process_row){ .pid = process->pid,
				     .uid = process->uid,
				     .start_ns = process->start_ns,
				     .user = xstrdup(process->user),
				     .command = xstrdup(process->command),
				     .job = xstrdup(process->job),
				     .period_seconds = list->seconds };
	/* After a step back of the clock, the start says nothing. */
	if (span < process->seconds - START_SLACK_SECONDS)
		span = list->seconds;
	results[PROCESS_CPU] = rate_of(process->cpu_seconds, process->seconds, span);
	results[PROCESS_MEMORY] = result_of(round(process->mean_bytes), 0, process->seconds, span);
	results[PROCESS_PEAK] = result_of(process->peak_bytes, 0, process->seconds, span);
	if (process->io_seconds > 0) {
		results[PROCESS_READ] = rate_of(process->read_bytes, process->io_seconds, span);
		results[PROCESS_WRITE] = rate_of(process->written_bytes, process->io_seconds, span);
	} else {
		results[PROCESS_READ] = process_result_missing(process->io_reason ?: REASON_LOST);
		results[PROCESS_WRITE] = results[PROCESS_READ];
	}
}

void process_report_init(struct process_report *report, const struct process_list *list)
{
	*report = (struct process_report){ .from_ns = list->from_ns,
					   .to_ns = list->to_ns,
					   .seconds = list->seconds };
	ARRAY_FOR_EACH(process, list->items, list->n)
		fill_row(ARRAY_PUSH(report->rows, report->n_rows), process, list);
}

/* A rate ranks by its count, over a period that may differ from host to host. Missing is last. */
static double rank_of(const struct process_row *row, unsigned int metrics)
{
	double sum = 0;

	for (int i = 0; i < N_PROCESS_METRICS; i++) {
		const struct result *result = &row->results[i];

		if (metrics & 1U << i)
			sum += result->reason		     ? NAN
			       : process_metrics[i].additive ? result->count / row->period_seconds
							     : result->value;
	}
	return isnan(sum) ? -1 : sum;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct process_row *a = left, *b = right;
	const unsigned int keys[] = { *(unsigned int *)context, 1U << PROCESS_CPU,
				      1U << PROCESS_PEAK };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		double x = rank_of(a, keys[i]), y = rank_of(b, keys[i]);

		if (x != y)
			return x > y ? -1 : 1;
	}
	return (a->pid > b->pid) - (a->pid < b->pid);
}

static void drop_rows_from(struct process_report *report, size_t first)
{
	while (report->n_rows > first) {
		struct process_row *row = &report->rows[--report->n_rows];

		free(row->user);
		free(row->command);
		free(row->job);
		free(row->host);
	}
}

void process_report_sort(struct process_report *report, struct process_order order)
{
	if (report->n_rows)
		qsort_r(report->rows, report->n_rows, sizeof(*report->rows), compare_rows,
			&order.metrics);
	drop_rows_from(report, order.limit);
}

void process_report_free(struct process_report *report)
{
	drop_rows_from(report, 0);
	free(report->rows);
	*report = (struct process_report){ 0 };
}

static void add_row_json(const struct process_row *row, struct text *out)
{
	text_printf(out, "{\"pid\":%d", row->pid);
	if (row->host)
		json_add_string(out, "host", row->host);
	json_add_string(out, "user", row->user);
	json_add_number(out, "uid", row->uid);
	json_add_string(out, "command", row->command);
	json_add_string(out, "job", row->job);
	json_add_time(out, "start", row->start_ns);
	text_add(out, ",\"rows\":[");
	for (int i = 0; i < N_PROCESS_METRICS; i++) {
		text_add(out, i ? "," : "");
		job_row_add_json(out, &(struct job_row){ .metric = (char *)process_metrics[i].name,
							 .unit = (char *)process_metrics[i].unit,
							 .additive = process_metrics[i].additive,
							 .result = row->results[i] });
	}
	text_add(out, "]}");
}

void process_report_add_json(const struct process_report *report, struct text *out)
{
	json_add_time(out, "from", report->from_ns);
	json_add_time(out, "to", report->to_ns);
	json_add_number(out, "seconds", report->seconds);
	text_add(out, ",\"processes\":[");
	for (size_t i = 0; i < report->n_rows; i++) {
		text_add(out, i ? "," : "");
		add_row_json(&report->rows[i], out);
	}
	text_add(out, "]");
}
