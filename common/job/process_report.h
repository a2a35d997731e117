/* The answer to "who used the node": processes with their values, in an order. */
#pragma once

#include "job/process_list.h"

enum process_metric {
	PROCESS_CPU,
	PROCESS_MEMORY,
	PROCESS_PEAK,
	PROCESS_READ,
	PROCESS_WRITE,
	N_PROCESS_METRICS
};

struct process_metric_spec {
	const char *name, *unit;
	bool additive;
};

extern const struct process_metric_spec process_metrics[N_PROCESS_METRICS];

struct process_row {
	int32_t pid;
	uint32_t uid;
	int64_t start_ns; /* or 0 */
	char *user, *command, *job,
		*host;	       /* each may be NULL; a host is named if there are several */
	double period_seconds; /* of its host's report */
	struct result results[N_PROCESS_METRICS];
};

/* All zero is empty. It owns the strings of its rows. */
struct process_report {
	int64_t from_ns, to_ns; /* 0 if no time is covered */
	double seconds;
	struct process_row *rows;
	size_t n_rows;
};

#define PROCESS_LIMIT_DEFAULT 20
#define PROCESS_LIMIT_MAX 500

struct process_order {
	unsigned int metrics; /* 1 << enum process_metric; the largest sum of these comes first */
	size_t limit;
};

/* Each word may be NULL. */
MUST_CHECK int process_order_parse(struct process_order *order, const char *sort, const char *limit,
				   struct error *err);

void process_report_init(struct process_report *report, const struct process_list *list);
void process_report_sort(struct process_report *report, struct process_order order);
void process_report_free(struct process_report *report);

/* A value of I/O that is missing, with the sentence for its reason. */
struct result process_result_missing(enum reason reason);

/* Appends its members to a JSON object that has some already. */
void process_report_add_json(const struct process_report *report, struct text *out);
