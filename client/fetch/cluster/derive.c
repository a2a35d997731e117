/* Rates and ratios from the running totals that an engine holds. */
#include "client/fetch/cluster/derive.h"

#include "base/parse.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define ROW_WORDS (ROW_COUNTERS + 1)
#define SHORTEST_GAUGE_REACH 60.0
#define PRECISION 1e-11 /* of a sample: VictoriaMetrics gives equal ones back slightly unequal */

/* The series of a counter on one socket, CPU or the like, which are one row of a delta. */
struct prom_row {
	const struct prom_series *counts, *seconds, *members;
};

/*
 * One of a metric's formulas, planned over the engine's series. A reload, or another model of CPU
 * in the host, brings another.
 */
struct formula_version {
	const struct prom_series *series; /* NULL for a metric that is a counter itself */
	struct metric metric;
	struct plan_output output;
	struct prom_row *rows; /* for each term */
	struct delta delta;
};

struct derivation {
	const struct ticks *ticks;
	const struct metric *metric;
	const struct prom_series **gauges; /* several if they are amounts that the scope adds up */
	struct formula_version *versions;
	const struct prom_series **notes; /* of coverage, plausibility and absence */
	size_t n_gauges, n_versions, n_notes;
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

/* Such as the space of a file system. A node exposes only the parts, which add up to its own. */
static bool is_amount_on_device(const struct prom_series *series)
{
	return series->kind == PROM_GAUGE && scope_is_of_devices(series->part) &&
	       string_equal(builtin_find(series->name)->unit, "B");
}

/* A ratio that is undefined has no samples of its own, but its operands have. */
static void add_scopes_of_operands(const struct prom_instance *instance, const char *text,
				   struct strset *scopes)
{
	struct formula *formula = derive_compile(text);

	ARRAY_FOR_EACH(series, instance->series, formula ? instance->keys.n : 0) {
		size_t n = 0;

		if (series->kind != PROM_COUNTER || !formula->n_operands ||
		    strcmp(series->name, formula->operands[0].name) != 0)
			continue;
		while (n < formula->n_operands &&
		       prom_instance_find(instance, PROM_COUNTER, formula->operands[n].name,
					  series->part))
			n++;
		if (n == formula->n_operands)
			strset_add(scopes, series->part);
	}
	formula_free(formula);
}

void derive_scopes(const struct prom_instance *instance, const char *metric, bool sum,
		   struct strset *scopes)
{
	bool summable = false;

	for (size_t i = 0; i < instance->keys.n; i++) {
		const struct prom_series *series = &instance->series[i];

		if (strcmp(series->name, metric) != 0)
			continue;
		summable |= series->kind == PROM_COUNTER || series->kind == PROM_FORMULA ||
			    is_amount_on_device(series);
		if (series->kind == PROM_COUNTER || series->kind == PROM_GAUGE)
			strset_add(scopes, series->part);
		else if (series->kind == PROM_FORMULA && !sum)
			add_scopes_of_operands(instance, series->part, scopes);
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

static void add_terms(struct formula_version *version, const struct prom_instance *instance,
		      uint32_t operand, const char *scope, struct strset *parts)
{
	static const struct shape unexplained;
	const char *name = version->metric.compiled->operands[operand].name;
	struct plan_terms *terms = &version->output.value;

	ARRAY_FOR_EACH(series, instance->series, instance->keys.n) {
		size_t n = terms->n;
		uint32_t row = (uint32_t)n;

		if (series->kind != PROM_COUNTER || strcmp(series->name, name) != 0 ||
		    !is_within(series, scope))
			continue;
		*ARRAY_PUSH(version->rows, n) = (struct prom_row){
			.counts = series,
			.seconds = prom_instance_find(instance, PROM_SECONDS, name, series->part),
			.members = prom_instance_find(instance, PROM_ROWS, name, series->part)
		};
		*ARRAY_PUSH(terms->terms, terms->n) =
			(struct plan_term){ .shape = &unexplained,
					    .scale = 1,
					    .row = row,
					    .row_word = row * ROW_WORDS,
					    .word = row * ROW_WORDS + ROW_COUNTERS,
					    .operand = operand,
					    .entity = (int)strset_add(parts, series->part) };
	}
}

static int compare_entities(const void *left, const void *right)
{
	return ((const struct plan_term *)left)->entity - ((const struct plan_term *)right)->entity;
}

/* Takes over the formula, which may be NULL. */
static void add_version(struct derivation *derivation, const struct prom_instance *instance,
			const struct prom_series *series, struct formula *formula,
			const char *scope)
{
	struct formula_version version = { .series = series, .metric.compiled = formula };
	struct plan_terms *terms = &version.output.value;
	struct strset parts = { 0 };

	if (!formula)
		return;
	version.metric.additive = formula->linear;
	version.metric.share = strcmp(derivation->metric->unit, "share") == 0;
	for (uint32_t i = 0; i < formula->n_operands; i++)
		add_terms(&version, instance, i, scope, &parts);
	/* Operands of different levels meet only in the whole. */
	for (size_t i = 0; terms->n != parts.n * formula->n_operands && i < terms->n; i++)
		terms->terms[i].entity = 0;
	if (terms->n)
		qsort(terms->terms, terms->n, sizeof(*terms->terms), compare_entities);
	version.delta = (struct delta){ .words = xcalloc(terms->n, ROW_WORDS * sizeof(double)),
					.reasons = xzalloc(terms->n),
					.members = xcalloc(terms->n, sizeof(double)) };
	*ARRAY_PUSH(derivation->versions, derivation->n_versions) = version;
	strset_free(&parts);
}

struct derivation *derivation_new(const struct prom_instance *instance, const struct ticks *ticks,
				  const struct metric *metric, const char *scope)
{
	struct derivation *derivation = xzalloc(sizeof(*derivation));
	bool counter = false;

	*derivation = (struct derivation){ .ticks = ticks, .metric = metric };
	ARRAY_FOR_EACH(series, instance->series, instance->keys.n)
		counter |= series->kind == PROM_COUNTER &&
			   strcmp(series->name, metric->name) == 0 && is_within(series, scope);
	if (counter) {
		char *itself = xasprintf("'%s'", metric->name);

		add_version(derivation, instance, NULL, derive_compile(itself), scope);
		free(itself);
	}
	ARRAY_FOR_EACH(series, instance->series, instance->keys.n) {
		bool remark = series->kind == PROM_COVERAGE || series->kind == PROM_IMPLAUSIBLE ||
			      series->kind == PROM_PARTIAL;

		if (strcmp(series->name, metric->name) != 0)
			continue;
		if (series->kind == PROM_GAUGE &&
		    (is_amount_on_device(series) ? is_within(series, scope)
						 : strcmp(series->part, scope) == 0))
			*ARRAY_PUSH(derivation->gauges, derivation->n_gauges) = series;
		else if (series->kind == PROM_FORMULA && !counter)
			add_version(derivation, instance, series, derive_compile(series->part),
				    scope);
		else if (series->kind == PROM_UNAVAILABLE || (remark && is_within(series, scope)))
			*ARRAY_PUSH(derivation->notes, derivation->n_notes) = series;
	}
	return derivation;
}

void derivation_free(struct derivation *derivation)
{
	ARRAY_FOR_EACH(version, derivation->versions, derivation->n_versions) {
		formula_free(version->metric.compiled);
		free(version->output.value.terms);
		free(version->rows);
		delta_free(&version->delta);
	}
	free(derivation->versions);
	free(derivation->gauges);
	free(derivation->notes);
	free(derivation);
}

/* What a row has counted since its sample before, unless that is not known. */
static void add_increase(const struct prom_row *row, const struct tick *tick, double *words)
{
	const struct prom_point *count = prom_series_at(row->counts, tick->ms);
	const struct prom_point *time = prom_series_at(row->seconds, tick->ms);
	const struct prom_point *old_count = prom_series_until(row->counts, tick->ms - 1);
	const struct prom_point *old_time =
		old_count ? prom_series_at(row->seconds, old_count->ms) : NULL;

	if (!count || !time)
		return;
	bool from_zero = (old_count ? old_count->ms < tick->zero_ms : tick->zero_ms >= 0) ||
			 (old_time && change(old_time, time) < 0);

	if (from_zero) {
		words[ROW_COUNTERS] += count->value;
		words[ROW_MEASURED_NS] += time->value * 1e9;
	} else if (old_time && change(old_count, count) >= 0) {
		words[ROW_COUNTERS] += fmax(count->value - old_count->value, 0);
		words[ROW_MEASURED_NS] += change(old_time, time) * 1e9;
	}
}

static struct result fold_ticks(struct formula_version *version, const struct ticks *ticks,
				size_t first, size_t end)
{
	struct delta *delta = &version->delta;

	delta->seconds = ticks_seconds(ticks, first, end);
	for (size_t row = 0; row < version->output.value.n; row++) {
		const struct prom_point *members =
			prom_series_until(version->rows[row].members, ticks->list[end - 1].ms);
		double *words =
			memset(&delta->words[row * ROW_WORDS], 0, ROW_WORDS * sizeof(*words));

		for (size_t tick = first; tick < end; tick++)
			add_increase(&version->rows[row], &ticks->list[tick], words);
		words[ROW_MISSED_NS] = fmax(delta->seconds * 1e9 - words[ROW_MEASURED_NS], 0);
		delta->members[row] = members ? members->value : 1;
	}
	/* A mean over rows whose number is not known is not known either. */
	ARRAY_FOR_EACH(term, version->output.value.terms, version->output.value.n)
		if (version->metric.compiled->operands[term->operand].mean &&
		    !prom_series_until(version->rows[term->row].members, ticks->list[end - 1].ms))
			delta->words[term->row_word + ROW_MEASURED_NS] = 0;
	version->output.metric = &version->metric;
	return fold_output(&version->output, delta);
}

/* A sample stands for the time since the one before, but not for a whole outage. */
static struct result average(const struct derivation *derivation, size_t first, size_t end)
{
	const struct ticks *ticks = derivation->ticks;
	double reach = fmax(2 * ticks->spacing, SHORTEST_GAUGE_REACH);
	struct result result = { 0 };

	for (size_t i = first; i < end; i++) {
		double seconds = fmin(ticks->list[i].seconds, reach);
		bool sampled = false;

		for (size_t g = 0; g < derivation->n_gauges; g++) {
			const struct prom_point *sample =
				prom_series_at(derivation->gauges[g], ticks->list[i].ms);

			result.value += sample ? sample->value * seconds : 0;
			sampled |= sample != NULL;
		}
		result.seconds += sampled ? seconds : 0;
	}
	result.value = result.seconds > 0 ? result.value / result.seconds : 0;
	result.coverage = fmin(result.seconds / ticks_seconds(ticks, first, end), 1);
	if (ticks->scraped && end - first > 1)
		result.flags = 1U << FLAG_ESTIMATED;
	return result;
}

/* The formula that was last announced by then, or else the first. NULL if there is none. */
static struct formula_version *version_at(const struct derivation *derivation, size_t tick)
{
	struct formula_version *found = derivation->n_versions ? derivation->versions : NULL;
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
	bool known = derivation->n_gauges || derivation->n_versions;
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
	struct formula_version *version = version_at(derivation, first);
	const struct ticks *ticks = derivation->ticks;
	double span = ticks_seconds(ticks, first, end);
	struct result result =
		version ? fold_ticks(version, ticks, first, end) : average(derivation, first, end);

	if (result.reason != REASON_UNDEFINED && (result.seconds <= 0 || span <= 0))
		result = explain_absence(derivation, first, end);
	result.span = span;
	if (result.reason)
		return result;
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
	return result;
}
