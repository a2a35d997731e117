/* The metrics that a node knows. */
#include "model/catalog.h"

#include "base/parse.h"

#include <fnmatch.h>
#include <string.h>

void catalog_add_builtin(struct catalog *catalog)
{
	size_t n;
	const struct builtin *list = builtin_list(&n);

	ARRAY_FOR_EACH(builtin, list, n) {
		if (builtin->figure)
			continue;
		struct metric *metric =
			catalog_add(catalog, METRIC_BUILTIN, builtin->name, builtin->unit);

		metric->absent = builtin->absent;
		if (builtin->missing)
			metric_refuse(metric, REASON_UNSUPPORTED, builtin->missing);
	}
}

struct metric *catalog_add(struct catalog *catalog, enum metric_kind kind, const char *name,
			   const char *unit)
{
	struct metric *metric = xzalloc(sizeof(*metric));

	metric->name = xstrdup(name);
	metric->unit = xstrdup(unit);
	metric->kind = kind;
	metric->builtin = builtin_find(kind == METRIC_BUILTIN ? name : NULL);
	metric->description = xstrdup(metric->builtin->description);
	metric->prometheus = xstrdup(metric->builtin->prometheus);
	metric_refuse(metric, REASON_UNSUPPORTED, reason_detail(REASON_UNSUPPORTED));
	*ARRAY_PUSH(catalog->metrics, catalog->n_metrics) = metric;
	return metric;
}

struct metric *catalog_find(const struct catalog *catalog, const char *name)
{
	for (size_t i = 0; i < catalog->n_metrics; i++)
		if (strcmp(catalog->metrics[i]->name, name) == 0)
			return catalog->metrics[i];
	return NULL;
}

const struct metric *catalog_find_measured(const struct catalog *catalog, const char *name)
{
	const struct metric *metric = catalog_find(catalog, name);

	return metric && metric->compiled ? metric : NULL;
}

void catalog_borrow(struct catalog *catalog, const struct catalog *lender)
{
	for (size_t i = 0; i < lender->n_metrics; i++) {
		struct metric *metric = lender->metrics[i];
		size_t at = 0;

		while (at < catalog->n_metrics &&
		       strcmp(catalog->metrics[at]->name, metric->name) != 0)
			at++;
		if (at == catalog->n_metrics)
			*ARRAY_PUSH(catalog->metrics, catalog->n_metrics) = metric;
		else if (catalog->metrics[at]->absent && !metric->absent)
			catalog->metrics[at] = metric;
	}
}

void catalog_free(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->n_metrics; i++) {
		struct metric *metric = catalog->metrics[i];

		free(metric->name);
		free(metric->unit);
		free(metric->description);
		free(metric->prometheus);
		free(metric->formula);
		free(metric->implausible);
		free(metric->detail);
		formula_free(metric->compiled);
		formula_free(metric->compiled_implausible);
		free(metric->checks);
		free(metric);
	}
	free(catalog->metrics);
	*catalog = (struct catalog){ 0 };
}

void catalog_add_check(struct catalog *catalog, enum flag flag, const char *metric,
		       const char *formula)
{
	char *name = xasprintf("%s:%s", flag_name(flag), metric);

	metric_define(catalog_add(catalog, METRIC_TERM, name, "ratio"), formula);
	free(name);
}

void metric_define(struct metric *metric, const char *formula)
{
	string_replace(&metric->formula, xstrdup(formula));
	string_replace(&metric->detail, NULL);
	metric->reason = REASON_NONE;
	metric->absent = false;
}

void metric_refuse(struct metric *metric, enum reason reason, const char *detail)
{
	string_replace(&metric->detail, xstrdup(detail));
	string_replace(&metric->formula, NULL);
	metric->reason = reason;
}

struct suggestion catalog_suggest(const struct catalog *catalog, const char *typed)
{
	struct suggestion suggestion = { .typed = typed };

	for (size_t i = 0; i < catalog->n_metrics; i++)
		if (metric_is_public(catalog->metrics[i]))
			suggestion_offer(&suggestion, catalog->metrics[i]->name);
	return suggestion;
}

static int unknown_metric(const struct catalog *catalog, const char *item, struct error *err)
{
	struct suggestion suggestion = catalog_suggest(catalog, item);

	return error_mistake(err, "unknown_metric", "%s '%.80s'%s",
			     strpbrk(item, "*?[") ? "no metric matches" : "unknown metric", item,
			     *suggestion.text ? suggestion.text : "; 'hwtally metrics' lists them");
}

static bool matches(const struct metric *metric, const char *item, bool absent)
{
	return metric_is_public(metric) && metric->absent == absent &&
	       fnmatch(item, metric->name, 0) == 0;
}

int catalog_select(const struct catalog *catalog, const char *list, const struct metric ***out,
		   size_t *n, struct error *err)
{
	char *items = xstrdup(list && list[strspn(list, ", ")] ? list : "*");
	bool *picked = xcalloc(catalog->n_metrics, sizeof(*picked));
	char *rest = NULL;
	int status = 0;

	*out = NULL;
	*n = 0;
	for (char *item = strtok_r(items, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest)) {
		bool found = false;

		for (int absent = 0; absent <= 1 && !found; absent++) {
			for (size_t i = 0; i < catalog->n_metrics; i++) {
				if (!matches(catalog->metrics[i], item, absent))
					continue;
				if (!picked[i])
					*ARRAY_PUSH(*out, *n) = catalog->metrics[i];
				picked[i] = found = true;
			}
		}
		if (!found && status == 0)
			status = unknown_metric(catalog, item, err);
	}
	free(picked);
	free(items);
	return status;
}
