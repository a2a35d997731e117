/*
 * What "hwtally run" measures of its command without counters, and how that corrects a report.
 *
 * Process accounting and counters have opposite blind spots. Accounting misses a process whose
 * parent ignores SIGCHLD. Counters stop, with no error, at a program that gains privileges.
 */
#pragma once

#include "job/record.h"
#include "job/usage.h"
#include "source/task/task_counters.h"

/* A figure that is not known is NaN. */
struct run_usage {
	int64_t start_ns, stop_ns; /* wall times, or 0 */
	double wall_seconds, user_seconds, system_seconds, peak_bytes;
	double page_faults, context_switches;
	double bytes;	       /* that it holds now; once it has ended, on average */
	double bytes_coverage; /* the share of the time that the average is about */

	/* The share of steal and interrupts in the node's busy time. task-clock includes them. */
	double stolen_share;
	int survivors; /* threads that outlived the command, and were still counted */

	/* Below 1 if a process left the accounting: its CPU time is then that of the last poll. */
	double cpu_coverage;
	bool peak_estimated, bytes_estimated;
};

void run_usage_init(struct run_usage *usage);

/* All but the user time, system time and peak, which have parameters of their own in the API. */
NEVER_NULL char *run_usage_to_json(const struct run_usage *usage); /* for free() */
MUST_CHECK int run_usage_from_json(struct run_usage *usage, const char *json, struct error *err);

/* What a job's own frames take of it. Without counters, that is only the memory. */
struct usage_reading run_usage_reading(const struct run_usage *usage,
				       struct task_counters *counters, int64_t now_ns);

/* Sets the report's CPU time and peak memory, where the usage of a running command has them. */
void run_usage_show(const struct run_usage *usage, double coverage, struct job_record *report);

/*
 * The same for a command that has ended, with its CPUs and memory in use, and it fits the counts to
 * the usage. totals is the last frame of the command's task_counters, or NULL if it had none.
 */
void run_usage_apply(const struct run_usage *usage, const struct frame *totals,
		     struct job_record *report);
