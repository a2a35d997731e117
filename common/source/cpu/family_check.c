/* Finds the mistakes in a file that describes CPUs. */
#include "source/cpu/family_check.h"

#include "base/suggest.h"
#include "source/cpu/probe_work.h"
#include "source/event/event.h"

#include <fnmatch.h>
#include <string.h>

#define mistake(err, ...) error_mistake(err, "bad_file", __VA_ARGS__)

struct checker {
	const struct family_files *all;
	const struct family_file *file;
	struct family family; /* the file and what it includes */
	struct catalog builtin;
};

typedef int check_fn(struct checker *checker, const struct definition *entry, struct error *err);

static void offer(const struct definitions *list, struct suggestion *suggestion)
{
	for (size_t i = 0; i < list->n; i++)
		suggestion_offer(suggestion, list->items[i].name);
}

static bool defines(const struct family_file *file, const char *name)
{
	return family_file_has_event(file, name) || family_find(&file->formulas, name);
}

/* A part may rest on the family that includes it, so a name from any file will do. */
static int check_known(const struct checker *checker, const char *name, struct error *err)
{
	const struct family_files *all = checker->all;
	struct suggestion suggestion = { .typed = name };

	if (defines(checker->file, name) || catalog_find(&checker->builtin, name) ||
	    strcmp(name, "busy_seconds") == 0)
		return 0;
	for (size_t i = 0; i < all->n; i++)
		if (defines(all->files[i], name))
			return 0;
	for (size_t i = 0; i < all->n; i++) {
		offer(&all->files[i]->formulas, &suggestion);
		for (size_t j = 0; j < all->files[i]->n_groups; j++)
			offer(&all->files[i]->groups[j].events, &suggestion);
	}
	return mistake(err, "unknown event or formula '%.80s'%s", name, suggestion.text);
}

static int look_up(void *user, const void *context, const char *name,
		   struct formula_meaning *meaning, struct error *err)
{
	const struct checker *checker = user;
	const struct family_file *file = family_authority(&checker->family, name);
	const struct definition *formula = file ? family_find(&file->formulas, name) : NULL;

	if (formula) {
		meaning->formula = formula->text;
		return 0;
	}
	meaning->operand = name;
	return check_known(checker, name, err);
}

static bool declares(const struct family_file *file, const char *pattern)
{
	for (size_t i = 0; i < file->units.n; i++)
		if (fnmatch(pattern, file->units.items[i].name, 0) == 0)
			return true;
	return false;
}

static int check_is_metric(const struct checker *checker, const char *pattern, struct error *err)
{
	const struct family_files *all = checker->all;
	const struct catalog *builtin = &checker->builtin;
	struct suggestion suggestion = { .typed = pattern };

	if (family_find(&checker->file->units, pattern))
		return 0;
	for (size_t i = 0; i < builtin->n_metrics; i++)
		if (fnmatch(pattern, builtin->metrics[i]->name, 0) == 0)
			return 0;
	for (size_t i = 0; i < all->n; i++)
		if (declares(all->files[i], pattern))
			return 0;
	for (size_t i = 0; i < builtin->n_metrics; i++)
		suggestion_offer(&suggestion, builtin->metrics[i]->name);
	for (size_t i = 0; i < all->n; i++)
		offer(&all->files[i]->units, &suggestion);
	return mistake(err, "unknown metric '%.80s'%s", pattern,
		       *suggestion.text ? suggestion.text
					: "; a new one needs a [metric NAME] section with a unit");
}

static int check_formula(struct checker *checker, const struct definition *entry, struct error *err)
{
	const struct metric *metric = catalog_find(&checker->builtin, entry->name);
	struct formula *formula = NULL;

	if (strchr(entry->name, '.') && check_is_metric(checker, entry->name, err) < 0)
		return -EINVAL;
	if (family_file_has_event(checker->file, entry->name))
		return mistake(err, "'%s' is the name of an event already", entry->name);
	int status = formula_compile(entry->text, look_up, checker, NULL, &formula, err);

	if (status == 0 && !formula->linear && metric && metric->prometheus &&
	    fnmatch("*_total", metric->prometheus, 0) == 0)
		status = mistake(err, "%s adds up, so its formula must be a weighted sum of events",
				 entry->name);
	formula_free(formula);
	return status;
}

static int check_flag_rule(struct checker *checker, const struct definition *entry,
			   struct error *err)
{
	struct formula *formula = NULL;
	int status = check_is_metric(checker, entry->name, err);

	if (status == 0)
		status = formula_compile(entry->text, look_up, checker, NULL, &formula, err);
	formula_free(formula);
	return status;
}

static int check_probe(struct checker *checker, const struct definition *entry, struct error *err)
{
	const struct family_file *file = checker->file;
	probe_work_fn *work;

	for (size_t g = 0; g < file->n_groups; g++)
		for (size_t i = 0; i < file->groups[g].events.n; i++)
			if (fnmatch(entry->name, file->groups[g].events.items[i].name, 0) == 0)
				return probe_work_find(entry->text, &work, err);
	return mistake(err, "this file has no event '%.80s' to probe", entry->name);
}

static int check_missing(struct checker *checker, const struct definition *entry, struct error *err)
{
	return check_is_metric(checker, entry->name, err);
}

static int check_declared(struct checker *checker, const struct definition *entry,
			  struct error *err)
{
	if (catalog_find(&checker->builtin, entry->name))
		return mistake(err, "%s is built in; give its formula under [formulas]",
			       entry->name);
	if (!family_find(&checker->file->units, entry->name) ||
	    !family_find(&checker->file->formulas, entry->name))
		return mistake(err, "the metric %s needs a unit and a formula", entry->name);
	return 0;
}

/* Whether they are one once dots are underscores, with or without "_total" after the second. */
static bool is_same_series(const char *name, const char *other)
{
	for (; *name; name++, other++)
		if (*name != *other && !(*other && strchr("._", *name) && strchr("._", *other)))
			return false;
	return !*other || strcmp(other, "_total") == 0;
}

/* A Prometheus page must not hold a series twice. */
static int check_series(struct checker *checker, const struct definition *entry, struct error *err)
{
	const char *twin = NULL;

	for (size_t i = 0; i < checker->builtin.n_metrics; i++) {
		const struct metric *metric = checker->builtin.metrics[i];

		if (metric->prometheus &&
		    is_same_series(entry->name, metric->prometheus + strlen("hwtally_")))
			twin = metric->name;
	}
	for (size_t i = 0; i < checker->all->n; i++) {
		const struct definitions *units = &checker->all->files[i]->units;

		for (size_t j = 0; j < units->n; j++)
			if (is_same_series(entry->name, units->items[j].name) &&
			    strcmp(entry->name, units->items[j].name) != 0)
				twin = units->items[j].name;
	}
	return twin ? mistake(err, "%s and %s would have one name in Prometheus", entry->name, twin)
		    : 0;
}

static int check_each(struct checker *checker, const struct definitions *list, check_fn *check,
		      struct error *err)
{
	for (size_t i = 0; i < list->n; i++) {
		if (check(checker, &list->items[i], err) < 0) {
			error_prefix(err, "%s", list->items[i].origin);
			return -EINVAL;
		}
	}
	return 0;
}

int family_check(const struct family_files *all, const struct family_file *file, struct error *err)
{
	struct checker checker = { all, file };

	catalog_add_builtin(&checker.builtin);

	bool faulty = family_add(&checker.family, all, file, err) < 0 ||
		      check_each(&checker, &file->units, check_declared, err) < 0 ||
		      check_each(&checker, &file->units, check_series, err) < 0 ||
		      check_each(&checker, &file->descriptions, check_declared, err) < 0 ||
		      check_each(&checker, &file->formulas, check_formula, err) < 0 ||
		      check_each(&checker, &file->implausible, check_flag_rule, err) < 0 ||
		      check_each(&checker, &file->partial, check_flag_rule, err) < 0 ||
		      check_each(&checker, &file->probes, check_probe, err) < 0 ||
		      check_each(&checker, &file->missing, check_missing, err) < 0;

	catalog_free(&checker.builtin);
	free(checker.family.files);
	return faulty ? -EINVAL : 0;
}

/* Terms are another matter: only the node that has their PMU can judge them. */
static int check_specs(const struct pmu_list *pmus, const struct family_group *group,
		       struct error *err)
{
	for (size_t i = 0; i < group->events.n && !group->pmus.n; i++) {
		struct event_list list;
		int status = event_encode(pmus, group->events.items[i].text, &list, err);

		free(list.events);
		if (status == -EINVAL) {
			error_prefix(err, "%s", group->events.items[i].origin);
			return status;
		}
	}
	return 0;
}

int family_check_site(const struct pmu_list *pmus, const struct settings *settings,
		      struct catalog *catalog, struct error *err)
{
	struct family_files all;

	family_files_load(&all, pmus->host, settings->metrics_dir);
	int status = all.n_faults ? mistake(err, "%s", all.faults[0]) : 0;

	for (size_t i = 0; i < all.n && all.files[i]->site; i++) {
		for (size_t j = 0; j < all.files[i]->n_groups && status == 0; j++)
			status = check_specs(pmus, &all.files[i]->groups[j], err);
		if (catalog)
			family_declare(all.files[i], catalog);
	}
	family_files_free(&all);
	return status;
}
