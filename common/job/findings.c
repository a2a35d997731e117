/* The rules for findings. A figure that is missing or has a gap is NaN, so it supports no rule. */
#include "job/findings.h"

#include <math.h>

#define MIN_SECONDS 1.0	  /* below this, starting up outweighs the work */
#define MIN_COVERAGE 0.95 /* polling always misses a rank's last moments */

/* Returns a sentence for free(), or NULL. */
typedef char *rule_fn(const struct job_record *report);

static const struct result *result_of(const struct job_record *report, const char *metric)
{
	static const struct result none = { .value = NAN };
	const struct job_row *row = job_record_find(report, metric);

	return row ? &row->result : &none;
}

static bool is_estimated(const struct job_record *report, const char *metric)
{
	return result_of(report, metric)->flags & 1U << FLAG_ESTIMATED;
}

/* Counters that were multiplexed throughout are a fair sample, although their coverage is low. */
static bool has_gap(const struct job_record *report, const char *metric)
{
	const struct result *result = result_of(report, metric);
	bool multiplexed = !builtin_find(metric)->figure &&
			   result->seconds >= MIN_COVERAGE * report->wallclock &&
			   !job_record_find(report, ROW_UNCOUNTED);

	return result->flags & 1U << FLAG_PARTIAL ||
	       (result->coverage < MIN_COVERAGE && !multiplexed);
}

static double total(const struct job_record *report, const char *metric)
{
	return has_gap(report, metric) ? NAN : job_record_total(report, metric);
}

static struct spread spread(const struct job_record *report, const char *metric)
{
	return has_gap(report, metric) ? SPREAD_UNKNOWN : job_record_spread(report, metric);
}

static double cpu_seconds(const struct job_record *report)
{
	return total(report, ROW_USER) + total(report, ROW_SYSTEM);
}

/* What polling missed of the ranks is in the time outside them. */
static double all_cpu_seconds(const struct job_record *report)
{
	if (job_record_find(report, ROW_OUTSIDE))
		return result_is_covered(result_of(report, ROW_OUTSIDE))
			       ? cpu_seconds(report) + total(report, ROW_OUTSIDE)
			       : NAN;
	return result_is_covered(result_of(report, ROW_USER)) &&
			       result_is_covered(result_of(report, ROW_SYSTEM))
		       ? cpu_seconds(report)
		       : NAN;
}

static char *idle_cpus(const struct job_record *report)
{
	double busy = all_cpu_seconds(report) / report->wallclock;

	if (report->incomplete || report->runs > 1 || is_estimated(report, ROW_WALL) ||
	    !(busy < 0.45 * (double)job_record_n_cpus(report)))
		return NULL;
	return xasprintf("Idle CPUs: on average %.2f of the %zu that it could use were at work.",
			 busy, job_record_n_cpus(report));
}

/* Ranks that wait in MPI spin, so their CPU times are equal however uneven the work is. */
static char *imbalance(const struct job_record *report)
{
	struct spread mpi = spread(report, ROW_MPI_SHARE);
	struct spread user = spread(report, ROW_USER);

	if (report->runs > 1)
		return NULL;
	if (mpi.max - mpi.min >= 0.2 && user.max >= MIN_SECONDS)
		return xasprintf("Imbalance: the ranks spent from %.0f %% to %.0f %% of their CPU "
				 "time in MPI, so some probably wait for others.",
				 mpi.min * 100, mpi.max * 100);
	if (user.max >= MIN_SECONDS && user.max >= 1.25 * user.avg)
		return xasprintf(
			"Imbalance: the busiest task had %.2f s of user time, and the average "
			"one %.2f s.",
			user.max, user.avg);
	return NULL;
}

static char *communication(const struct job_record *report)
{
	double share = total(report, ROW_MPI_SHARE);

	if (!(share >= 0.3 && cpu_seconds(report) >= MIN_SECONDS))
		return NULL;
	return xasprintf("Communication: %.0f %% of the CPU time was spent in MPI.", share * 100);
}

/* Every program does some floating point. It matters from about 100 million a second. */
static char *scalar_code(const struct job_record *report)
{
	double share = total(report, "cpu.vector_share");
	double flops = total(report, ROW_FLOPS) * report->wallclock;

	if (!(share < 0.1 && flops >= 1e8 * fmax(cpu_seconds(report), MIN_SECONDS)))
		return NULL;
	return xasprintf("Scalar code: only %.0f %% of the floating-point work used vector "
			 "instructions.",
			 share * 100);
}

static char *kernel_time(const struct job_record *report)
{
	double system = total(report, ROW_SYSTEM), share = system / cpu_seconds(report);

	if (is_estimated(report, ROW_SYSTEM) || !(share >= 0.3 && system >= MIN_SECONDS))
		return NULL;
	return xasprintf("System time: %.0f %% of the CPU time was spent in the kernel.",
			 share * 100);
}

static char *stalls(const struct job_record *report)
{
	double ipc = total(report, "cpu.ipc");

	if (!(ipc < 0.5 && total(report, ROW_USER) >= MIN_SECONDS))
		return NULL;
	return xasprintf("Stalls: the cores finished only %.2f instructions per cycle, which often "
			 "means waiting for memory.",
			 ipc);
}

/* The most important first. */
static rule_fn *const rules[] = {
	imbalance, idle_cpus, communication, scalar_code, kernel_time, stalls,
};

void findings_of_report(const struct job_record *report, struct strset *findings)
{
	if (report->wallclock < MIN_SECONDS)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(rules) && findings->n < FINDINGS_MAX; i++) {
		char *sentence = rules[i](report);

		if (sentence)
			strset_add(findings, sentence);
		free(sentence);
	}
}
