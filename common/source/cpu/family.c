/* Loads the files that describe CPUs, and stacks those that apply to one. */
#include "source/cpu/family.h"

#include "base/embedded.h"
#include "base/suggest.h"
#include "source/cpu/family_check.h"

#include <assert.h>
#include <fnmatch.h>
#include <string.h>

#define GENERIC "generic"

static void add_fault(struct family_files *all, const struct error *err)
{
	*ARRAY_PUSH(all->faults, all->n_faults) = xstrdup(err->text);
}

static void load_site_file(struct family_files *all, struct host *host, const char *path)
{
	struct family_file *file = NULL;
	struct text text = { 0 };
	struct error err;

	if (host_read_file(host, path, &text, &err) < 0 ||
	    family_file_parse(path, text.data ? text.data : "", &file, &err) < 0) {
		add_fault(all, &err);
	} else {
		file->site = true;
		*ARRAY_PUSH(all->files, all->n) = file;
	}
	text_free(&text);
}

static void load_site(struct family_files *all, struct host *host, const char *dir)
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
			load_site_file(all, host, path);
		free(path);
	}
	host_list_free(names, n);
}

/* Leaving one out may spoil another that rests on it, so each time the checks start again. */
static void drop_faulty(struct family_files *all)
{
	for (size_t i = 0; i < all->n && all->files[i]->site;) {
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

void family_files_load(struct family_files *all, struct host *host, const char *site_dir)
{
	*all = (struct family_files){ 0 };
	if (site_dir)
		load_site(all, host, site_dir);
	for (const struct embedded_file *file = embedded_metrics; file->name; file++) {
		struct error err;
		int status = family_file_parse(file->name, file->text,
					       ARRAY_PUSH(all->files, all->n), &err);

		assert(status == 0);
		(void)status;
	}
	drop_faulty(all);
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
		if (strcasecmp(all->files[i]->name, name) == 0 && !(shipped && all->files[i]->site))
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
		/* A site's file may build on the shipped one that it replaces. */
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
	if (!file->site || file->n_matches || find_file(all, file->name, true))
		return false;
	for (size_t i = 0; i < all->n; i++)
		for (size_t j = 0; j < all->files[i]->includes.n; j++)
			if (strcasecmp(all->files[i]->includes.items[j].name, file->name) == 0)
				return false;
	return true;
}

/* A site's file without a match of its own takes over that of the shipped one it replaces. */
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

const struct family_file *family_authority(const struct family *family, const char *name)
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
