/* Gives each metric of a family the best formula that this node can count, or a reason. */
#include "source/cpu/formulas.h"

#include <string.h>

/* What a name stands for on this node. */
struct formula_choice {
	char *name;
	enum reason reason;
	char *detail;		  /* with a reason */
	const char *text;	  /* NULL for a counter */
	struct formula *compiled; /* its operands are the names in text, not yet written out */
	bool linear;
	enum counter_use use;
};

struct chooser {
	struct cpu_counters *counters;
	struct catalog *catalog;
	struct formula_choice **choices;
	size_t n;
	int depth;
};

static struct formula_choice *choose(struct chooser *chooser, const char *name);

static int keep_name(void *user, const void *context, const char *name,
		     struct formula_meaning *meaning, struct error *err)
{
	meaning->operand = name;
	return 0;
}

/* The last alternative is the most general, so its cause is told, unless one was a denial. */
static void refuse(struct formula_choice *choice, enum reason reason, const char *detail)
{
	if (choice->reason == REASON_DENIED)
		return;
	choice->reason = reason;
	string_replace(&choice->detail, xstrdup(detail));
}

static bool try_formula(struct chooser *chooser, struct formula_choice *choice, const char *text)
{
	struct formula *formula = NULL;
	struct error err;

	if (formula_compile(text, keep_name, NULL, NULL, &formula, &err) < 0) {
		refuse(choice, REASON_UNSUPPORTED, err.text);
		return false;
	}
	choice->linear = formula->linear;
	for (size_t i = 0; i < formula->n_operands; i++) {
		const struct formula_choice *operand = choose(chooser, formula->operands[i].name);

		if (operand->reason != REASON_NONE) {
			refuse(choice, operand->reason, operand->detail);
			formula_free(formula);
			return false;
		}
		choice->linear &= operand->linear;
	}
	choice->reason = REASON_NONE;
	choice->text = text;
	choice->compiled = formula;
	return true;
}

static void choose_formula(struct chooser *chooser, struct formula_choice *choice,
			   const struct family_file *file)
{
	const char *missing = family_missing(file, choice->name);

	refuse(choice, REASON_UNSUPPORTED,
	       missing ? missing : "its formula refers to itself, or has too many levels");
	if (chooser->depth == FORMULA_MAX_DEPTH)
		return;
	chooser->depth++;
	for (size_t i = 0; i < file->formulas.n; i++)
		if (strcmp(file->formulas.items[i].name, choice->name) == 0 &&
		    try_formula(chooser, choice, file->formulas.items[i].text))
			break;
	chooser->depth--;
}

/* Opening an event under the name of another kind's counter would add the two together. */
static bool is_counted_already(const struct scan *scan, const char *name)
{
	for (size_t i = 0; i < scan->layout->n_shapes; i++)
		if (shape_find_counter(scan->layout->shapes[i], name) >= 0)
			return true;
	for (size_t i = 0; i < scan->software.n_counters; i++)
		if (strcmp(scan->software.counters[i].name, name) == 0)
			return true;
	return false;
}

/* Whether the topmost file that has the name has it as an event. */
static bool is_event(const struct family *family, const struct family_file *defining_file,
		     const char *name)
{
	for (size_t i = family->n; i-- && family->files[i] != defining_file;)
		if (family_file_has_event(family->files[i], name))
			return true;
	return false;
}

static void decide(struct chooser *chooser, struct formula_choice *choice)
{
	const struct family *family = chooser->counters->family;
	const struct family_file *defining_file = family_defining_file(family, choice->name);
	const struct metric *metric = catalog_find(chooser->catalog, choice->name);
	struct error err;

	if (is_counted_already(chooser->counters->scan, choice->name)) {
		choice->linear = true;
	} else if (is_event(family, defining_file, choice->name)) {
		choice->linear = true;
		choice->reason = counters_find(chooser->counters, choice->name, &err);
		choice->detail = xstrdup(err.text);
	} else if (defining_file) {
		choose_formula(chooser, choice, defining_file);
	} else if (metric) {
		refuse(choice, metric->reason, metric->detail);
	} else {
		error_format(&err, NULL, 0, "hwtally knows no event for %s on this CPU",
			     choice->name);
		refuse(choice, REASON_UNSUPPORTED, err.text);
	}
}

static struct formula_choice *choose(struct chooser *chooser, const char *name)
{
	for (size_t i = 0; i < chooser->n; i++)
		if (strcmp(chooser->choices[i]->name, name) == 0)
			return chooser->choices[i];

	struct formula_choice *choice = xzalloc(sizeof(*choice));

	choice->name = xstrdup(name);
	*ARRAY_PUSH(chooser->choices, chooser->n) = choice;
	decide(chooser, choice);
	return choice;
}

static void use_operands(struct chooser *chooser, const struct formula *formula,
			 enum counter_use use)
{
	for (size_t i = 0; i < formula->n_operands; i++) {
		struct formula_choice *choice = choose(chooser, formula->operands[i].name);

		if (choice->use >= use)
			continue;
		choice->use = use;
		if (!choice->compiled) {
			counters_need(chooser->counters, choice->name, use);
			continue;
		}
		if (!catalog_find(chooser->catalog, choice->name))
			metric_define(
				catalog_add(chooser->catalog, METRIC_TERM, choice->name, "1/s"),
				choice->text);
		use_operands(chooser, choice->compiled, use);
	}
}

/* Asks for the events of a check, which may be NULL. Returns whether they can all be counted. */
static bool use_check(struct chooser *chooser, const struct definition *entry, enum counter_use use)
{
	struct formula_choice check = { 0 };
	bool usable = entry && try_formula(chooser, &check, entry->text);

	if (usable)
		use_operands(chooser, check.compiled, use);
	formula_free(check.compiled);
	free(check.detail);
	return usable;
}

static void add_checks(struct chooser *chooser, struct metric *metric, enum counter_use use)
{
	const struct family *family = chooser->counters->family;
	const struct definition *implausible = NULL, *partial = NULL;

	for (size_t i = family->n; i--;) {
		const struct family_file *file = family->files[i];

		if (!implausible)
			implausible = family_find_pattern(&file->implausible, metric->name);
		if (!partial)
			partial = family_find_pattern(&file->partial, metric->name);
	}
	if (use_check(chooser, implausible, use))
		string_replace(&metric->implausible, xstrdup(implausible->text));
	if (use_check(chooser, partial, use))
		catalog_add_check(chooser->catalog, FLAG_PARTIAL, metric->name, partial->text);
}

static char *prometheus_name(const char *metric, bool adds_up)
{
	char *name = xasprintf("hwtally_%s%s", metric, adds_up ? "_total" : "");

	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot, '.'))
		*dot = '_';
	return name;
}

static void fill_metric(struct chooser *chooser, struct metric *metric)
{
	const struct formula_choice *choice = choose(chooser, metric->name);

	if (!choice->compiled) {
		metric_refuse(metric, choice->reason, choice->detail);
		return;
	}
	metric_define(metric, choice->text);
	use_operands(chooser, choice->compiled, choice->linear ? USE_SUM : USE_RATIO);
	add_checks(chooser, metric, choice->linear ? USE_CHECK_OF_SUM : USE_RATIO);
	if (!metric->prometheus)
		metric->prometheus = prometheus_name(metric->name, choice->linear);
}

void formulas_choose(struct cpu_counters *counters)
{
	const struct family *family = counters->family;
	struct chooser chooser = { .counters = counters,
				   .catalog = &counters->scan->layout->catalog };

	for (size_t i = family->n; i--;)
		family_declare(family->files[i], chooser.catalog);
	for (size_t i = 0; i < chooser.catalog->n_metrics; i++) {
		struct metric *metric = chooser.catalog->metrics[i];

		/* A pattern under [missing] must not catch what another kind measures. */
		if (metric->kind == METRIC_BUILTIN && !metric->formula &&
		    family_defining_file(family, metric->name))
			fill_metric(&chooser, metric);
	}
	for (size_t i = 0; i < chooser.n; i++) {
		formula_free(chooser.choices[i]->compiled);
		free(chooser.choices[i]->detail);
		free(chooser.choices[i]->name);
		free(chooser.choices[i]);
	}
	free(chooser.choices);
}
