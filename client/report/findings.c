/* The rules for findings. A figure that is missing or has a gap is NaN, so it supports no rule. */
#include "client/report/findings.h"

#include "client/mkl/tally.h"
#include "client/render/units.h"
#include "source/task/run_usage.h"

#include <math.h>

#define MIN_SECONDS 1.0	  /* below this, starting up outweighs the work */
#define MIN_COVERAGE 0.95 /* polling always misses a rank's last moments */

/* Returns a sentence for free(), or NULL. */
typedef char *rule_fn(const struct summary *summary);

static const struct result *result_of(const struct summary *summary, const char *metric)
{
	static const struct result none = { .value = NAN };
	const struct job_row *row = job_record_find(summary->record, metric);

	return row ? &row->result : &none;
}

static bool is_estimated(const struct summary *summary, const char *metric)
{
	return result_of(summary, metric)->flags & 1U << FLAG_ESTIMATED;
}

/* Counters that were multiplexed throughout are a fair sample, although their coverage is low. */
static bool has_gap(const struct summary *summary, const char *metric)
{
	const struct result *result = result_of(summary, metric);
	bool multiplexed = string_after(metric, "cpu.") &&
			   result->seconds >= MIN_COVERAGE * summary->record->wallclock &&
			   !job_record_find(summary->record, ROW_UNCOUNTED);

	return result->flags & 1U << FLAG_PARTIAL ||
	       (result->coverage < MIN_COVERAGE && !multiplexed);
}

static double total(const struct summary *summary, const char *metric)
{
	return has_gap(summary, metric) ? NAN : summary_total(summary, metric);
}

static struct spread spread(const struct summary *summary, const char *metric)
{
	return has_gap(summary, metric) ? SPREAD_UNKNOWN : summary_spread(summary, metric);
}

static double cpu_seconds(const struct summary *summary)
{
	return total(summary, ROW_USER) + total(summary, ROW_SYSTEM);
}

/* What polling missed of the ranks is in the time outside them. */
static double all_cpu_seconds(const struct summary *summary)
{
	if (job_record_find(summary->record, ROW_OUTSIDE))
		return result_is_covered(result_of(summary, ROW_OUTSIDE))
			       ? cpu_seconds(summary) + total(summary, ROW_OUTSIDE)
			       : NAN;
	return result_is_covered(result_of(summary, ROW_USER)) &&
			       result_is_covered(result_of(summary, ROW_SYSTEM))
		       ? cpu_seconds(summary)
		       : NAN;
}

static char *idle_cpus(const struct summary *summary)
{
	double busy = all_cpu_seconds(summary) / summary->record->wallclock;

	if (summary->incomplete || summary->runs > 1 || is_estimated(summary, ROW_WALL) ||
	    !(busy < 0.45 * (double)summary->n_cpus))
		return NULL;
	return xasprintf("Idle CPUs: on average %.2f of the %zu that it could use were at work.",
			 busy, summary->n_cpus);
}

/* Ranks that wait in MPI spin, so their CPU times are equal however uneven the work is. */
static char *imbalance(const struct summary *summary)
{
	struct spread mpi = spread(summary, ROW_MPI_SHARE);
	struct spread user = spread(summary, ROW_USER);

	if (summary->runs > 1)
		return NULL;
	if (mpi.max - mpi.min >= 0.2 && user.max >= MIN_SECONDS)
		return xasprintf("Imbalance: the ranks spent from %.0f %% to %.0f %% of their CPU "
				 "time in MPI, so some probably wait for others.",
				 mpi.min * 100, mpi.max * 100);
	if (user.max >= MIN_SECONDS && user.max >= 1.25 * user.avg)
		return xasprintf("Imbalance: the busiest task had %s of user time, and the average "
				 "one %s.",
				 human_quantity(user.max, "s").text,
				 human_quantity(user.avg, "s").text);
	return NULL;
}

static char *communication(const struct summary *summary)
{
	double share = total(summary, ROW_MPI_SHARE);

	if (!(share >= 0.3 && cpu_seconds(summary) >= MIN_SECONDS))
		return NULL;
	return xasprintf("Communication: %.0f %% of the CPU time was spent in MPI.", share * 100);
}

/* Every program does some floating point. It matters from about 100 million a second. */
static char *scalar_code(const struct summary *summary)
{
	double share = total(summary, "cpu.vector_share");
	double flops = total(summary, ROW_FLOPS) * summary->record->wallclock;

	if (!(share < 0.1 && flops >= 1e8 * fmax(cpu_seconds(summary), MIN_SECONDS)))
		return NULL;
	return xasprintf("Scalar code: only %.0f %% of the floating-point work used vector "
			 "instructions.",
			 share * 100);
}

static char *kernel_time(const struct summary *summary)
{
	double system = total(summary, ROW_SYSTEM), share = system / cpu_seconds(summary);

	if (is_estimated(summary, ROW_SYSTEM) || !(share >= 0.3 && system >= MIN_SECONDS))
		return NULL;
	return xasprintf("System time: %.0f %% of the CPU time was spent in the kernel.",
			 share * 100);
}

static char *stalls(const struct summary *summary)
{
	double ipc = total(summary, "cpu.ipc");

	if (!(ipc < 0.5 && total(summary, ROW_USER) >= MIN_SECONDS))
		return NULL;
	return xasprintf("Stalls: the cores finished only %.2f instructions per cycle, which often "
			 "means waiting for memory.",
			 ipc);
}

/* Whether MKL's logging took so much time that the figures describe the log, not the program. */
static bool is_distorted_by_mkl_log(const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (profile && profile->mkl_logging > 0)
		return profile->mkl_logging >= (profile->mkl_logging + profile->seconds) / 10;
	return mkl_tally_distorts(summary->mkl, summary_total(summary, ROW_USER) +
							summary_total(summary, ROW_SYSTEM));
}

void findings_of_summary(const struct summary *summary, struct strset *findings)
{
	static rule_fn *const rules[] = { imbalance,   idle_cpus,   communication,
					  scalar_code, kernel_time, stalls };

	if (summary->record->wallclock < MIN_SECONDS || is_distorted_by_mkl_log(summary))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(rules) && findings->n < FINDINGS_MAX; i++) {
		char *sentence = rules[i](summary);

		if (sentence)
			strset_add(findings, sentence);
		free(sentence);
	}
}
