/* Loads and checks the files that describe CPUs, and stacks those that apply to one. */
#include "source/cpu/family.h"

#include "base/embedded.h"
#include "base/suggest.h"
#include "source/cpu/probe_work.h"
#include "source/event/event.h"

#include <assert.h>
#include <fnmatch.h>
#include <string.h>

#define GENERIC "generic"

#define mistake(err, ...) error_mistake(err, "bad_file", __VA_ARGS__)

struct family_checker {
	const struct family_files *all;
	const struct family_file *file;
	struct family family; /* the file and what it includes */
	struct catalog builtin;
};

typedef int check_fn(struct family_checker *checker, const struct definition *entry,
		     struct error *err);

static void add_fault(struct family_files *all, const struct error *err)
{
	*ARRAY_PUSH(all->faults, all->n_faults) = xstrdup(err->text);
}

static void load_custom_file(struct family_files *all, struct host *host, const char *path)
{
	struct family_file *file = NULL;
	struct text text = { 0 };
	struct error err;

	if (host_read_file(host, path, &text, &err) < 0 ||
	    family_file_parse(path, text.data ? text.data : "", &file, &err) < 0) {
		add_fault(all, &err);
	} else {
		file->custom = true;
		*ARRAY_PUSH(all->files, all->n) = file;
	}
	text_free(&text);
}

static void load_custom_dir(struct family_files *all, struct host *host, const char *dir)
{
	char **names = NULL;
	int n = host_list(host, dir, &names);
	struct error err;

	if (n < 0 && n != -ENOENT) {
		error_format(&err, NULL, -n, "cannot list %s", dir);
		add_fault(all, &err);
	}
	for (int i = 0; i < n; i++) {
		char *path = xasprintf("%s/%s", dir, names[i]);

		if (fnmatch("*.ini", names[i], FNM_PERIOD | FNM_CASEFOLD) == 0)
			load_custom_file(all, host, path);
		free(path);
	}
	host_list_free(names, n);
}

/* Dropping a file may break another that includes it, so each time the checks start again. */
static void drop_faulty(struct family_files *all)
{
	for (size_t i = 0; i < all->n && all->files[i]->custom;) {
		struct error err;

		if (family_check(all, all->files[i], &err) == 0) {
			i++;
			continue;
		}
		add_fault(all, &err);
		family_file_free(all->files[i]);
		memmove(&all->files[i], &all->files[i + 1], (--all->n - i) * sizeof(*all->files));
		i = 0;
	}
}

static void load_shipped(struct family_files *all)
{
	for (const struct embedded_file *file = embedded_metrics; file->name; file++) {
		struct error err;
		int status = family_file_parse(file->name, file->text,
					       ARRAY_PUSH(all->files, all->n), &err);

		assert(status == 0);
		(void)status;
	}
}

void family_files_reload(struct family_files *all, struct host *host, const char *custom_dir)
{
	struct family_files old = *all;

	*all = (struct family_files){ 0 };
	if (custom_dir)
		load_custom_dir(all, host, custom_dir);
	if (!old.n)
		load_shipped(all);
	for (size_t i = 0; i < old.n; i++) {
		if (old.files[i]->custom)
			family_file_free(old.files[i]);
		else
			*ARRAY_PUSH(all->files, all->n) = old.files[i];
	}
	old.n = 0;
	family_files_free(&old);
	drop_faulty(all);
}

void family_files_load(struct family_files *all, struct host *host, const char *custom_dir)
{
	*all = (struct family_files){ 0 };
	family_files_reload(all, host, custom_dir);
}

void family_files_free(struct family_files *all)
{
	for (size_t i = 0; i < all->n; i++)
		family_file_free(all->files[i]);
	free(all->files);
	strings_free(all->faults, all->n_faults);
}

static const struct family_file *find_file(const struct family_files *all, const char *name,
					   bool shipped)
{
	for (size_t i = 0; i < all->n; i++)
		if (strcasecmp(all->files[i]->name, name) == 0 &&
		    !(shipped && all->files[i]->custom))
			return all->files[i];
	return NULL;
}

static int unknown_include(const struct family_files *all, const struct definition *include,
			   struct error *err)
{
	struct suggestion suggestion = { .typed = include->name };

	for (size_t i = 0; i < all->n; i++)
		suggestion_offer(&suggestion, all->files[i]->name);
	return error_mistake(err, "bad_file", "%s: there is no usable file '%.80s' to include%s",
			     include->origin, include->name, suggestion.text);
}

static bool holds(const struct family *family, const struct family_file *file)
{
	for (size_t i = 0; i < family->n; i++)
		if (family->files[i] == file)
			return true;
	return false;
}

/* begun holds the files on the way here too, so that two that include each other come once. */
static int stack(struct family *family, struct family *begun, const struct family_files *all,
		 const struct family_file *file, struct error *err)
{
	int status = 0;

	if (holds(family, file) || holds(begun, file))
		return 0;
	*ARRAY_PUSH(begun->files, begun->n) = file;
	for (size_t i = 0; i < file->includes.n && status == 0; i++) {
		const struct definition *include = &file->includes.items[i];
		/* A custom file may build on the shipped one that it replaces. */
		const struct family_file *part =
			find_file(all, include->name, strcasecmp(include->name, file->name) == 0);

		status = part ? stack(family, begun, all, part, err)
			      : unknown_include(all, include, err);
	}
	*ARRAY_PUSH(family->files, family->n) = file;
	return status;
}

int family_add(struct family *family, const struct family_files *all,
	       const struct family_file *file, struct error *err)
{
	struct family begun = { 0 };
	int status = stack(family, &begun, all, file, err);

	free(begun.files);
	return status;
}

static bool applies_to_every_cpu(const struct family_files *all, const struct family_file *file)
{
	if (!file->custom || file->n_matches || find_file(all, file->name, true))
		return false;
	for (size_t i = 0; i < all->n; i++)
		for (size_t j = 0; j < all->files[i]->includes.n; j++)
			if (strcasecmp(all->files[i]->includes.items[j].name, file->name) == 0)
				return false;
	return true;
}

/* A custom file without a match of its own takes over that of the shipped one it replaces. */
static const struct family_file *find_match(const struct family_files *all, const struct cpu_id *id)
{
	for (size_t i = 0; i < all->n; i++) {
		const struct family_file *file = all->files[i];
		const struct family_file *used = find_file(all, file->name, false);

		if (family_file_matches(file, id) && (used == file || !used->n_matches))
			return used;
	}
	return NULL;
}

static const struct family_file *find_generic(const struct family_files *all, const char *vendor)
{
	char *name = xasprintf(GENERIC "-%s", vendor);
	const struct family_file *file = find_file(all, name, false);

	free(name);
	return file ? file : find_file(all, GENERIC, false);
}

struct family family_for(const struct family_files *all, const struct cpu_id *id)
{
	const struct family_file *match = find_match(all, id);
	struct family family = { .generic = !match };
	struct error err;
	int status = family_add(&family, all, match ? match : find_generic(all, id->vendor), &err);

	for (size_t i = 0; i < all->n && status == 0; i++)
		if (applies_to_every_cpu(all, all->files[i]))
			status = family_add(&family, all, all->files[i], &err);
	assert(status == 0); /* loading has left out every file with a faulty include */
	return family;
}

const char *family_missing(const struct family_file *file, const char *name)
{
	const struct definition *entry = family_find_pattern(&file->missing, name);

	return entry && !family_find(&file->formulas, name) ? entry->text : NULL;
}

const struct family_file *family_defining_file(const struct family *family, const char *name)
{
	for (size_t i = family->n; i--;)
		if (family_find(&family->files[i]->formulas, name) ||
		    family_missing(family->files[i], name))
			return family->files[i];
	return NULL;
}

void family_declare(const struct family_file *file, struct catalog *catalog)
{
	for (size_t i = 0; i < file->units.n; i++) {
		const struct definition *unit = &file->units.items[i];
		const struct definition *about = family_find(&file->descriptions, unit->name);

		if (!catalog_find(catalog, unit->name))
			catalog_add(catalog, METRIC_BUILTIN, unit->name, unit->text)->description =
				xstrdup(about ? about->text : unit->name);
	}
}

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
static int check_known(const struct family_checker *checker, const char *name, struct error *err)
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

static int resolve_name(void *user, const void *context, const char *name,
			struct formula_meaning *meaning, struct error *err)
{
	const struct family_checker *checker = user;
	const struct family_file *file = family_defining_file(&checker->family, name);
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

static int check_is_metric(const struct family_checker *checker, const char *pattern,
			   struct error *err)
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

static int check_formula(struct family_checker *checker, const struct definition *entry,
			 struct error *err)
{
	const struct metric *metric = catalog_find(&checker->builtin, entry->name);
	struct formula *formula = NULL;

	if (strchr(entry->name, '.') && check_is_metric(checker, entry->name, err) < 0)
		return -EINVAL;
	if (family_file_has_event(checker->file, entry->name))
		return mistake(err, "'%s' is the name of an event already", entry->name);
	int status = formula_compile(entry->text, resolve_name, checker, NULL, &formula, err);

	if (status == 0 && !formula->linear && metric && metric->prometheus &&
	    fnmatch("*_total", metric->prometheus, 0) == 0)
		status = mistake(err, "%s adds up, so its formula must be a weighted sum of events",
				 entry->name);
	formula_free(formula);
	return status;
}

static int check_flag_rule(struct family_checker *checker, const struct definition *entry,
			   struct error *err)
{
	struct formula *formula = NULL;
	int status = check_is_metric(checker, entry->name, err);

	if (status == 0)
		status = formula_compile(entry->text, resolve_name, checker, NULL, &formula, err);
	formula_free(formula);
	return status;
}

static int check_probe(struct family_checker *checker, const struct definition *entry,
		       struct error *err)
{
	const struct family_file *file = checker->file;
	probe_work_fn *work;

	for (size_t g = 0; g < file->n_groups; g++)
		for (size_t i = 0; i < file->groups[g].events.n; i++)
			if (fnmatch(entry->name, file->groups[g].events.items[i].name, 0) == 0)
				return probe_work_find(entry->text, &work, err);
	return mistake(err, "this file has no event '%.80s' to probe", entry->name);
}

static int check_missing(struct family_checker *checker, const struct definition *entry,
			 struct error *err)
{
	return check_is_metric(checker, entry->name, err);
}

static int check_declared(struct family_checker *checker, const struct definition *entry,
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

/* Whether the names are equal once dots are underscores. other may also end with "_total". */
static bool is_same_series(const char *name, const char *other)
{
	for (; *name; name++, other++)
		if (*name != *other && !(*other && strchr("._", *name) && strchr("._", *other)))
			return false;
	return !*other || strcmp(other, "_total") == 0;
}

/* A Prometheus page must not hold a series twice. */
static int check_series(struct family_checker *checker, const struct definition *entry,
			struct error *err)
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

static int check_each(struct family_checker *checker, const struct definitions *list,
		      check_fn *check, struct error *err)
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
	struct family_checker checker = { .all = all, .file = file };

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

/* Checks a group's event specs. Raw terms can be checked only on a node that has their PMU. */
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

int family_check_custom(const struct pmu_list *pmus, const struct settings *settings,
			struct catalog *catalog, struct error *err)
{
	struct family_files all;

	family_files_load(&all, pmus->host, settings->metrics_dir);
	int status = all.n_faults ? mistake(err, "%s", all.faults[0]) : 0;

	for (size_t i = 0; i < all.n && all.files[i]->custom; i++) {
		for (size_t j = 0; j < all.files[i]->n_groups && status == 0; j++)
			status = check_specs(pmus, &all.files[i]->groups[j], err);
		if (catalog)
			family_declare(all.files[i], catalog);
	}
	family_files_free(&all);
	return status;
}
