/* From counts to values. */
#include "model/fold.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Scaling for multiplexing leaves a share a little outside 0 to 1. Past this, it is a fault. */
#define SHARE_SLACK 0.1

struct operand_sum {
	double rate, count;
	double rows, members;
	double measured_ns, running_ns, expected_ns;
};

struct sums {
	struct operand_sum operands[FORMULA_MAX_OPERANDS];
	size_t n_entities;		/* that had every operand */
	const struct plan_term *absent; /* the row that best explains why there are none */
};

static double measured_ns(const struct delta *delta, const struct plan_term *term)
{
	return delta->words[term->row_word + ROW_MEASURED_NS];
}

/* An offline CPU explains itself, so any other row says more about a whole socket or node. */
static void note_absent(struct sums *sums, const struct delta *delta, const struct plan_term *term)
{
	if (!sums->absent || delta->reasons[sums->absent->row] == REASON_OFFLINE ||
	    (delta->reasons[sums->absent->row] == REASON_UNSUPPORTED &&
	     delta->reasons[term->row] != REASON_OFFLINE))
		sums->absent = term;
}

static void add_term(struct sums *sums, const struct delta *delta, const struct plan_term *term,
		     bool usable, bool is_sum)
{
	struct operand_sum *sum = &sums->operands[term->operand];
	const double *times = &delta->words[term->row_word];
	double members = delta->members ? fmax(delta->members[term->row], 1) : 1;
	double measured = times[ROW_MEASURED_NS];

	if (measured <= 0) {
		note_absent(sums, delta, term);
		if (delta->reasons[term->row] != REASON_OFFLINE)
			sum->expected_ns += members * delta->seconds * 1e9;
		return;
	}
	sum->expected_ns += members * (measured + times[ROW_MISSED_NS]);
	if (!usable)
		return;
	double count = delta->words[term->word] * term->scale;

	/* To a sum, a device adds nothing once it has gone. Its rate until then must not be
	 * extended. */
	if (is_sum && term->shape->level == LEVEL_DEVICE &&
	    delta->reasons[term->row] == REASON_OFFLINE)
		measured = fmax(measured, delta->seconds * 1e9);
	sum->count += count;
	sum->rate += count * 1e9 / measured;
	sum->rows += 1;
	sum->members += members;
	sum->measured_ns += measured;
	sum->running_ns += members * (times[ROW_MEASURED_NS] - times[ROW_ESTIMATED_NS]);
}

/*
 * Whether one entity's terms have every operand. A sum may lack rows, which lowers its coverage. A
 * ratio that lacks rows on one side is wrong, so it needs every row that could have counted.
 */
static bool is_usable(const struct formula *formula, const struct plan_term *terms, size_t n,
		      const struct delta *delta)
{
	uint64_t present = 0;

	for (size_t i = 0; i < n; i++) {
		enum reason reason = delta->reasons[terms[i].row];

		if (measured_ns(delta, &terms[i]) > 0)
			present |= UINT64_C(1) << terms[i].operand;
		else if (!formula->linear && reason != REASON_OFFLINE &&
			 reason != REASON_UNSUPPORTED)
			return false;
	}
	return present == UINT64_MAX >> (64 - formula->n_operands);
}

static void sum_terms(struct sums *sums, const struct formula *formula,
		      const struct plan_terms *all, const struct delta *delta)
{
	bool is_of_several = all->n && all->terms[0].entity != all->terms[all->n - 1].entity;

	memset(sums->operands, 0, formula->n_operands * sizeof(*sums->operands));
	sums->n_entities = 0;
	sums->absent = NULL;
	for (size_t first = 0, end = 0; first < all->n; first = end) {
		while (end < all->n && all->terms[end].entity == all->terms[first].entity)
			end++;
		bool usable = is_usable(formula, &all->terms[first], end - first, delta);

		sums->n_entities += usable;
		for (size_t i = first; i < end; i++)
			add_term(sums, delta, &all->terms[i], usable,
				 is_of_several && !formula->operands[all->terms[i].operand].mean);
	}
}

static double evaluate_rates(const struct formula *formula, const struct sums *sums,
			     double *divisor)
{
	double rates[FORMULA_MAX_OPERANDS];

	for (size_t i = 0; i < formula->n_operands; i++)
		rates[i] = sums->operands[i].rate /
			   (formula->operands[i].mean ? sums->operands[i].members : 1);
	return formula_evaluate(formula, rates, divisor);
}

static double evaluate_counts(const struct formula *formula, const struct sums *sums)
{
	double counts[FORMULA_MAX_OPERANDS];

	for (size_t i = 0; i < formula->n_operands; i++)
		counts[i] = sums->operands[i].count;
	return formula_evaluate(formula, counts, NULL);
}

static struct result explain_absence(const struct sums *sums, const struct delta *delta)
{
	if (!sums->absent)
		return result_missing(REASON_UNSUPPORTED,
				      "not all the events of its formula are counted here",
				      delta->seconds);
	enum reason reason = delta->reasons[sums->absent->row];

	if (reason == REASON_NONE || reason >= N_REASONS)
		return result_missing(REASON_WAITING, NULL, delta->seconds);
	return result_missing(reason, shape_detail(sums->absent->shape, reason), delta->seconds);
}

/* Whether a check, which may be NULL, can be worked out and is not 0. */
static bool holds(const struct formula *check, const struct plan_terms *terms,
		  const struct delta *delta)
{
	struct sums sums;

	if (!check)
		return false;
	sum_terms(&sums, check, terms, delta);
	return sums.n_entities && fabs(evaluate_rates(check, &sums, NULL)) > 0;
}

static bool is_implausible(const struct plan_output *output, const struct delta *delta,
			   double value)
{
	if (output->metric->share && fabs(value - 0.5) > 0.5 + SHARE_SLACK)
		return true;
	return holds(output->metric->compiled_implausible, &output->implausible, delta);
}

/* How much a value counts in a mean. Weighted so, a mean of ratios is the ratio of the sums. */
static double weigh(const struct formula *formula, const struct sums *sums, double divisor)
{
	for (size_t i = 0; i < formula->n_operands; i++)
		if (!formula->operands[i].mean)
			return fabs(divisor);
	return fabs(divisor) * sums->operands->members;
}

struct result fold_output(const struct plan_output *output, const struct delta *delta)
{
	const struct metric *metric = output->metric;
	const struct formula *formula = metric->compiled;
	struct result result = { .seconds = INFINITY, .coverage = 1, .span = delta->seconds };
	struct sums sums;
	double divisor = 1;

	if (!formula)
		return result_missing(metric->reason, metric->detail, delta->seconds);
	sum_terms(&sums, formula, &output->value, delta);
	if (!sums.n_entities)
		return explain_absence(&sums, delta);
	result.value = evaluate_rates(formula, &sums, &divisor);
	if (!isfinite(result.value))
		return result_missing(REASON_UNDEFINED, NULL, delta->seconds);

	for (size_t i = 0; i < formula->n_operands; i++) {
		const struct operand_sum *sum = &sums.operands[i];

		result.coverage = MIN(sum->running_ns / sum->expected_ns, result.coverage);
		result.seconds = MIN(sum->measured_ns / sum->rows / 1e9, result.seconds);
	}
	if (metric->additive) {
		/* Each row has its own measured time. This is the one that gives the count back. */
		result.count = evaluate_counts(formula, &sums);
		if (result.count * result.value > 0)
			result.seconds = result.count / result.value;
	} else {
		result.weight = weigh(formula, &sums, divisor) * result.seconds;
	}
	for (size_t i = 0; i < output->n_checks; i++)
		if (holds(metric->checks[i].term->compiled, &output->checks[i], delta))
			result.flags |= 1U << metric->checks[i].flag;
	if (is_implausible(output, delta, result.value))
		result.flags |= 1U << FLAG_IMPLAUSIBLE;
	else if (metric->share)
		result.value = MIN(MAX(result.value, 0), 1);
	return result;
}

void fold(const struct plan *plan, const struct delta *delta, struct result *results)
{
	for (size_t i = 0; i < plan->n_outputs; i++)
		results[i] = fold_output(&plan->outputs[i], delta);
}

struct result result_missing(enum reason reason, const char *detail, double span)
{
	return (struct result){ .value = NAN,
				.span = span,
				.reason = reason,
				.detail = detail ? detail : reason_detail(reason) };
}

void result_merge(struct result *into, const struct result *later)
{
	struct result earlier = *into;
	double span = earlier.span + later->span;

	if (earlier.seconds <= 0) {
		*into = *later;
	} else if (later->seconds > 0) {
		into->seconds += later->seconds;
		into->value = (earlier.value * earlier.seconds + later->value * later->seconds) /
			      into->seconds;
		into->count += later->count;
		into->weight += later->weight;
		into->flags |= later->flags;
	}
	into->span = span;
	if (span > 0)
		into->coverage =
			(earlier.coverage * earlier.span + later->coverage * later->span) / span;
}
