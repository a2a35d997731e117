/* The rules for findings. A missing figure is NaN and passes no comparison, so it supports none. */
#include "client/report/insights.h"

#include "client/human.h"

#include <math.h>

#define LEAST_SECONDS 1.0 /* below this, starting up outweighs the work */

/* Returns a sentence for free(), or NULL. */
typedef char *rule_fn(const struct summary *summary);

static double cpu_seconds(const struct summary *summary)
{
	return summary_total(summary, ROW_USER) + summary_total(summary, ROW_SYSTEM);
}

static char *idle_cpus(const struct summary *summary)
{
	double outside = summary_total(summary, ROW_OUTSIDE);
	double busy = (cpu_seconds(summary) + (isnan(outside) ? 0 : outside)) /
		      summary->record->wallclock;

	if (summary->incomplete || !(busy < 0.45 * (double)summary->n_cpus))
		return NULL;
	return xasprintf("Idle CPUs: on average %.2f of the %zu that it could use were at work.",
			 busy, summary->n_cpus);
}

/* Ranks that wait in MPI spin, so their CPU times are equal however uneven the work is. */
static char *imbalance(const struct summary *summary)
{
	struct spread mpi = summary_spread(summary, ROW_MPI_SHARE);
	struct spread user = summary_spread(summary, ROW_USER);

	if (mpi.max - mpi.min >= 0.2 && user.max >= LEAST_SECONDS)
		return xasprintf("Imbalance: the ranks spent from %.0f %% to %.0f %% of their CPU "
				 "time in MPI, so some probably wait for others.",
				 mpi.min * 100, mpi.max * 100);
	if (user.max >= LEAST_SECONDS && user.max >= 1.25 * user.avg)
		return xasprintf("Imbalance: the busiest task had %s of user time, and the average "
				 "one %s.",
				 human_quantity(user.max, "s").text,
				 human_quantity(user.avg, "s").text);
	return NULL;
}

static char *communication(const struct summary *summary)
{
	double share = summary_total(summary, ROW_MPI_SHARE);

	if (!(share >= 0.3 && cpu_seconds(summary) >= LEAST_SECONDS))
		return NULL;
	return xasprintf("Communication: %.0f %% of the CPU time was spent in MPI.", share * 100);
}

/* Every program does some floating point. It matters from about 100 million a second. */
static char *scalar_code(const struct summary *summary)
{
	double share = summary_total(summary, "cpu.vector_share");
	double flops = summary_total(summary, ROW_FLOPS) * summary->record->wallclock;

	if (!(share < 0.1 && flops >= 1e8 * fmax(cpu_seconds(summary), LEAST_SECONDS)))
		return NULL;
	return xasprintf("Scalar code: only %.0f %% of the floating-point work used vector "
			 "instructions.",
			 share * 100);
}

static char *kernel_time(const struct summary *summary)
{
	double system = summary_total(summary, ROW_SYSTEM), share = system / cpu_seconds(summary);

	if (!(share >= 0.3 && system >= LEAST_SECONDS))
		return NULL;
	return xasprintf("System time: %.0f %% of the CPU time was spent in the kernel.",
			 share * 100);
}

static char *stalls(const struct summary *summary)
{
	double ipc = summary_total(summary, "cpu.ipc");

	if (!(ipc < 0.5 && summary_total(summary, ROW_USER) >= LEAST_SECONDS))
		return NULL;
	return xasprintf("Stalls: the cores finished only %.2f instructions per cycle, which often "
			 "means waiting for memory.",
			 ipc);
}

void insights_find(const struct summary *summary, struct names *findings)
{
	static rule_fn *const rules[] = { imbalance,   idle_cpus,   communication,
					  scalar_code, kernel_time, stalls };

	if (summary->record->wallclock < LEAST_SECONDS)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(rules) && findings->n < INSIGHTS_MOST; i++) {
		char *sentence = rules[i](summary);

		if (sentence)
			names_add(findings, sentence);
		free(sentence);
	}
}
