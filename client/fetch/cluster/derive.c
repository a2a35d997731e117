/* Rates and ratios from the running totals that an engine holds. */
#include "client/fetch/cluster/derive.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SHARE_SLACK 0.1 /* as on the node */
#define SHORTEST_GAUGE_REACH 60.0
#define PRECISION 1e-11 /* of a sample: VictoriaMetrics gives equal ones back slightly unequal */

/* A counter on one socket, CPU or the like. */
struct term {
	const struct prom_series *counts, *seconds, *rows;
};

struct sum {
	struct term *terms;
	size_t n;
};

/* One of a metric's formulas. A reload, or another model of CPU in the host, brings another. */
struct formula_version {
	const struct prom_series *series;
	struct formula *formula;
	struct sum *operands;
};

struct derivation {
	const struct ticks *ticks;
	const struct metric *metric;
	struct sum own;
	const struct prom_series *gauge;
	struct formula_version *versions;
	const struct prom_series **notes; /* of coverage, plausibility and absence */
	size_t n_versions, n_notes;
};

static double change(const struct prom_point *from, const struct prom_point *to)
{
	double difference = to->value - from->value;

	return fabs(difference) > PRECISION * fabs(from->value) ? difference : 0;
}

static int compare_numbers(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double find_spacing(const struct ticks *ticks)
{
	double *gaps = xcalloc(ticks->n, sizeof(*gaps));
	size_t n = 0;

	for (size_t i = 0; i < ticks->n; i++)
		if (ticks->list[i].seconds > 0 && ticks->list[i].zero_ms != ticks->list[i].ms)
			gaps[n++] = ticks->list[i].seconds;
	qsort(gaps, n, sizeof(*gaps), compare_numbers);
	double median = n ? gaps[(n - 1) / 2] : 0;

	free(gaps);
	return median;
}

struct ticks derive_ticks(const struct prom_instance *instance, int64_t from_ns)
{
	const struct prom_series *clock = prom_instance_find(instance, PROM_CLOCK, "", "node");
	const struct prom_series *starts = prom_instance_find(instance, PROM_START, "", "node");
	struct ticks ticks = { .scraped = starts != NULL };
	int64_t zero_ms = -1;

	for (size_t i = 0; clock && i < clock->n; i++) {
		const struct prom_point *now = &clock->samples[i], *before = i ? now - 1 : now;
		const struct prom_point *start = prom_series_at(starts, now->ms);
		const struct prom_point *old_start = prom_series_at(starts, before->ms);
		bool fresh = change(before, now) < 0 ||
			     (start && old_start && change(old_start, start) != 0) ||
			     (start && i == 0 && start->value * 1e9 >= (double)from_ns);

		if (fresh)
			zero_ms = now->ms;
		*ARRAY_PUSH(ticks.list, ticks.n) =
			(struct tick){ .ms = now->ms,
				       .seconds = fresh ? fmax(now->value, 0) : change(before, now),
				       .zero_ms = zero_ms };
	}
	ticks.spacing = find_spacing(&ticks);
	return ticks;
}

size_t ticks_until(const struct ticks *ticks, int64_t ns)
{
	size_t low = 0, high = ticks->n;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ticks->list[middle].ms * MS_NS <= ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

double ticks_seconds(const struct ticks *ticks, size_t first, size_t end)
{
	double seconds = 0;

	for (size_t i = first; i < end; i++)
		seconds += ticks->list[i].seconds;
	return seconds;
}

static int as_operand(void *user, const void *context, const char *name,
		      struct formula_meaning *meaning, struct error *err)
{
	meaning->operand = name;
	return 0;
}

struct formula *derive_compile(const char *text)
{
	struct formula *formula = NULL;
	struct error ignored;

	return formula_compile(text, as_operand, NULL, NULL, &formula, &ignored) == 0 ? formula
										      : NULL;
}

void derive_scopes(const struct prom_instance *instance, const char *metric, bool sum,
		   struct strset *scopes)
{
	bool summable = false;

	for (size_t i = 0; i < instance->keys.n; i++) {
		const struct prom_series *series = &instance->series[i];

		if (strcmp(series->name, metric) != 0)
			continue;
		summable |= series->kind == PROM_COUNTER || series->kind == PROM_FORMULA;
		if (series->kind == PROM_COUNTER || series->kind == PROM_GAUGE)
			strset_add(scopes, series->part);
	}
	if (sum && summable)
		strset_free(scopes);
	if (!scopes->n)
		strset_add(scopes, "node");
}

static bool is_within(const struct prom_series *series, const char *scope)
{
	return strcmp(scope, "node") == 0 || strcmp(series->part, scope) == 0;
}

static struct sum find_sum(const struct prom_instance *instance, const char *name,
			   const char *scope)
{
	struct sum sum = { 0 };

	for (size_t i = 0; i < instance->keys.n; i++) {
		const struct prom_series *series = &instance->series[i];

		if (series->kind == PROM_COUNTER && strcmp(series->name, name) == 0 &&
		    is_within(series, scope))
			*ARRAY_PUSH(sum.terms, sum.n) =
				(struct term){ .counts = series,
					       .seconds = prom_instance_find(instance, PROM_SECONDS,
									     name, series->part),
					       .rows = prom_instance_find(instance, PROM_ROWS, name,
									  series->part) };
	}
	return sum;
}

static void add_version(struct derivation *derivation, const struct prom_instance *instance,
			const struct prom_series *series, const char *scope)
{
	struct formula_version version = { .series = series,
					   .formula = derive_compile(series->part) };

	if (!version.formula)
		return;
	version.operands = xcalloc(version.formula->n_operands, sizeof(*version.operands));
	for (size_t i = 0; i < version.formula->n_operands; i++)
		version.operands[i] = find_sum(instance, version.formula->operands[i].name, scope);
	*ARRAY_PUSH(derivation->versions, derivation->n_versions) = version;
}

struct derivation *derivation_new(const struct prom_instance *instance, const struct ticks *ticks,
				  const struct metric *metric, const char *scope)
{
	struct derivation *derivation = xzalloc(sizeof(*derivation));

	*derivation = (struct derivation){ .ticks = ticks,
					   .metric = metric,
					   .own = find_sum(instance, metric->name, scope),
					   .gauge = prom_instance_find(instance, PROM_GAUGE,
								       metric->name, scope) };
	for (size_t i = 0; i < instance->keys.n; i++) {
		const struct prom_series *series = &instance->series[i];
		bool remark = series->kind == PROM_COVERAGE || series->kind == PROM_IMPLAUSIBLE ||
			      series->kind == PROM_PARTIAL;

		if (strcmp(series->name, metric->name) != 0)
			continue;
		if (series->kind == PROM_FORMULA)
			add_version(derivation, instance, series, scope);
		else if (series->kind == PROM_UNAVAILABLE || (remark && is_within(series, scope)))
			*ARRAY_PUSH(derivation->notes, derivation->n_notes) = series;
	}
	return derivation;
}

void derivation_free(struct derivation *derivation)
{
	for (size_t i = 0; i < derivation->n_versions; i++) {
		struct formula_version *version = &derivation->versions[i];

		for (size_t j = 0; j < version->formula->n_operands; j++)
			free(version->operands[j].terms);
		free(version->operands);
		formula_free(version->formula);
	}
	free(derivation->versions);
	free(derivation->notes);
	free(derivation->own.terms);
	free(derivation);
}

/* What a term has counted since its sample before, unless that is not known. */
static void add_increase(const struct term *term, const struct tick *tick, struct result *into)
{
	const struct prom_point *count = prom_series_at(term->counts, tick->ms);
	const struct prom_point *time = prom_series_at(term->seconds, tick->ms);
	const struct prom_point *old_count = prom_series_until(term->counts, tick->ms - 1);
	const struct prom_point *old_time =
		old_count ? prom_series_at(term->seconds, old_count->ms) : NULL;

	if (!count || !time)
		return;
	bool from_zero = (old_count ? old_count->ms < tick->zero_ms : tick->zero_ms >= 0) ||
			 (old_time && change(old_time, time) < 0);

	if (from_zero) {
		into->count += count->value;
		into->seconds += time->value;
	} else if (old_time && change(old_count, count) >= 0) {
		into->count += fmax(count->value - old_count->value, 0);
		into->seconds += change(old_time, time);
	}
}

/*
 * Each term has its own measured time, and seconds is their mean. With mean, the value is that of
 * one row.
 */
static struct result add_up(const struct sum *sum, bool mean, const struct ticks *ticks,
			    size_t first, size_t end)
{
	struct result whole = { 0 };
	double n_rows = 0, n_measured = 0;

	for (size_t i = 0; i < sum->n; i++) {
		const struct prom_point *rows =
			prom_series_until(sum->terms[i].rows, ticks->list[end - 1].ms);
		struct result part = { 0 };

		for (size_t tick = first; tick < end; tick++)
			add_increase(&sum->terms[i], &ticks->list[tick], &part);
		if (part.seconds <= 0)
			continue;
		whole.value += part.count / part.seconds;
		whole.count += part.count;
		whole.seconds += part.seconds;
		n_rows += rows ? rows->value : NAN;
		n_measured++;
	}
	if (n_measured > 0) {
		whole.seconds /= n_measured;
		whole.coverage = n_measured / (double)sum->n;
		whole.value /= mean ? n_rows : 1;
	}
	return whole;
}

static struct result apply(const struct formula_version *version, const struct ticks *ticks,
			   size_t first, size_t end)
{
	const struct formula *formula = version->formula;
	struct result result = { .seconds = INFINITY, .coverage = 1 };
	double rates[FORMULA_MAX_OPERANDS], counts[FORMULA_MAX_OPERANDS];

	for (size_t i = 0; i < formula->n_operands; i++) {
		struct result operand =
			add_up(&version->operands[i], formula->operands[i].mean, ticks, first, end);

		/* Part of one side of a ratio is a wrong ratio. */
		if (operand.seconds <= 0 || (i && operand.coverage != result.coverage))
			return (struct result){ 0 };
		rates[i] = operand.value;
		counts[i] = operand.count;
		result.coverage = operand.coverage;
		result.seconds = fmin(result.seconds, operand.seconds);
	}
	result.value = formula_evaluate(formula, rates);
	result.count = formula->linear ? formula_evaluate(formula, counts) : 0;
	return isfinite(result.value) ? result : result_missing(REASON_UNDEFINED, NULL, 0);
}

/* A sample stands for the time since the one before, but not for a whole outage. */
static struct result average(const struct prom_series *gauge, const struct ticks *ticks,
			     size_t first, size_t end)
{
	double reach = fmax(2 * ticks->spacing, SHORTEST_GAUGE_REACH);
	struct result result = { .coverage = 1 };

	for (size_t i = first; i < end; i++) {
		const struct prom_point *sample = prom_series_at(gauge, ticks->list[i].ms);
		double seconds = sample ? fmin(ticks->list[i].seconds, reach) : 0;

		result.value += sample ? sample->value * seconds : 0;
		result.seconds += seconds;
	}
	result.value = result.seconds > 0 ? result.value / result.seconds : 0;
	if (ticks->scraped && end - first > 1)
		result.flags = 1U << FLAG_ESTIMATED;
	return result;
}

/* The formula that was last announced by then, or else the first. NULL if there is none. */
static const struct formula_version *version_at(const struct derivation *derivation, size_t tick)
{
	const struct formula_version *found = derivation->n_versions ? derivation->versions : NULL;
	int64_t latest_ms = -1;

	for (size_t i = 0; derivation->n_versions > 1 && i < derivation->n_versions; i++) {
		const struct prom_point *sample = prom_series_until(
			derivation->versions[i].series, derivation->ticks->list[tick].ms);

		if (sample && sample->ms > latest_ms) {
			latest_ms = sample->ms;
			found = &derivation->versions[i];
		}
	}
	return found;
}

static struct result explain_absence(const struct derivation *derivation, size_t first, size_t end)
{
	const struct tick *list = derivation->ticks->list;
	bool known = derivation->own.n || derivation->gauge || derivation->n_versions;
	enum reason reason = known ? REASON_WAITING : REASON_UNSUPPORTED;
	int64_t latest_ms = list[first].ms;

	for (size_t i = 0; i < derivation->n_notes; i++) {
		const struct prom_series *note = derivation->notes[i];
		const struct prom_point *sample = prom_series_until(note, list[end - 1].ms);

		if (note->kind == PROM_UNAVAILABLE && reason_from_name(note->part) && sample &&
		    sample->ms >= latest_ms) {
			latest_ms = sample->ms;
			reason = reason_from_name(note->part);
		}
	}
	return result_missing(reason, NULL, 0);
}

/* Adds the coverage under multiplexing and the flags, as the node has reported them. */
static void apply_notes(const struct derivation *derivation, size_t first, size_t end,
			struct result *result)
{
	for (size_t i = 0; i < derivation->n_notes; i++) {
		const struct prom_series *note = derivation->notes[i];
		double uncounted = 0;

		for (size_t j = first; j < end && note->kind != PROM_UNAVAILABLE; j++) {
			const struct tick *tick = &derivation->ticks->list[j];
			const struct prom_point *sample = prom_series_at(note, tick->ms);

			if (sample && note->kind == PROM_IMPLAUSIBLE)
				result->flags |= 1U << FLAG_IMPLAUSIBLE;
			else if (sample && note->kind == PROM_PARTIAL)
				result->flags |= 1U << FLAG_PARTIAL;
			else if (sample)
				uncounted += (1 - sample->value) * tick->seconds;
		}
		result->coverage = fmin(result->coverage, 1 - uncounted / result->span);
	}
	result->coverage = fmax(result->coverage, 0);
}

static struct result derive_piece(const struct derivation *derivation, size_t first, size_t end)
{
	const struct formula_version *version = version_at(derivation, first);
	const struct ticks *ticks = derivation->ticks;
	double span = ticks_seconds(ticks, first, end);
	struct result result = derivation->own.n
				       ? add_up(&derivation->own, false, ticks, first, end)
			       : version ? apply(version, ticks, first, end)
					 : average(derivation->gauge, ticks, first, end);

	if (!result.reason && (result.seconds <= 0 || span <= 0))
		result = explain_absence(derivation, first, end);
	result.span = span;
	if (result.reason)
		return result;
	result.coverage *= fmin(result.seconds / span, 1);
	if (result.count * result.value > 0)
		result.seconds = result.count / result.value;
	apply_notes(derivation, first, end, &result);
	return result;
}

struct result derive(const struct derivation *derivation, size_t first, size_t end)
{
	struct result result = result_missing(REASON_OFFLINE, "the engine has no samples of it", 0);

	for (size_t next; first < end; first = next) {
		const struct formula_version *version = version_at(derivation, first);

		for (next = first + 1; next < end && version_at(derivation, next) == version;)
			next++;
		struct result piece = derive_piece(derivation, first, next);

		result_merge(&result, &piece);
	}
	if (result.reason || strcmp(derivation->metric->unit, "share") != 0)
		return result;
	if (fabs(result.value - 0.5) > 0.5 + SHARE_SLACK)
		result.flags |= 1U << FLAG_IMPLAUSIBLE;
	else
		result.value = MIN(MAX(result.value, 0), 1);
	return result;
}
