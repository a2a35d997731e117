/* Reads one file that describes a CPU family, or a part that several families share. */
#include "source/cpu/family_file.h"

#include "base/ini_text.h"
#include "base/parse.h"
#include "source/perf/group.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_NAME 48
#define MAX_ENTRIES 2000
#define SEPARATORS " \t,"

#define mistake(err, ...) error_mistake(err, "bad_file", __VA_ARGS__)

struct family_parser {
	struct family_file *file;
	size_t n_entries;
};

static void define(struct definitions *list, const char *name, const char *text, const char *origin)
{
	*ARRAY_PUSH(list->items, list->n) = (struct definition){ .name = xstrdup(name),
								 .text = xstrdup(text),
								 .origin = xstrdup(origin) };
}

static void define_words(struct definitions *list, const struct ini_entry *entry)
{
	char *words = xstrdup(entry->value), *rest = NULL;

	for (char *word = strtok_r(words, SEPARATORS, &rest); word;
	     word = strtok_r(NULL, SEPARATORS, &rest))
		define(list, word, NULL, entry->origin);
	free(words);
}

const struct definition *family_find(const struct definitions *list, const char *name)
{
	for (size_t i = 0; i < list->n; i++)
		if (strcmp(list->items[i].name, name) == 0)
			return &list->items[i];
	return NULL;
}

const struct definition *family_find_pattern(const struct definitions *list, const char *name)
{
	for (size_t i = 0; i < list->n; i++)
		if (fnmatch(list->items[i].name, name, 0) == 0)
			return &list->items[i];
	return NULL;
}

static int check_name(const char *name, bool dots, struct error *err)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.");

	if (islower((unsigned char)*name) && !name[length] && length <= LONGEST_NAME &&
	    (dots || !strchr(name, '.')))
		return 0;
	return mistake(err, "'%.80s' is not a name: a small letter, then up to %d more, digits%s",
		       name, LONGEST_NAME - 1, dots ? ", '_' or '.'" : " or '_'");
}

static int parse_range(char *range, const char *what, uint64_t *first, uint64_t *last,
		       struct error *err)
{
	const char *start = strsep(&range, "-");

	if (parse_u64(start, first, err) < 0 || parse_u64(range ? range : start, last, err) < 0)
		return -EINVAL;
	return *last < *first ? mistake(err, "a range of %s must go upwards", what) : 0;
}

/* word is "MODELS" or "MODELS:REVISIONS", each a number or a range. */
static int add_models(struct family_file *file, struct cpu_id id, char *word, struct error *err)
{
	struct family_match match = { .first = id, .last_revision = UINT64_MAX };
	char *models = strsep(&word, ":");

	if (parse_range(models, "models", &match.first.model, &match.last_model, err) < 0 ||
	    (word &&
	     parse_range(word, "revisions", &match.first.revision, &match.last_revision, err) < 0))
		return -EINVAL;
	*ARRAY_PUSH(file->matches, file->n_matches) = match;
	return 0;
}

static int take_match(struct family_file *file, const struct ini_entry *entry, struct error *err)
{
	struct definitions words = { 0 };
	struct cpu_id id = { 0 };
	int status;

	define_words(&words, entry);
	if (words.n < 3) {
		status = mistake(err, "expected VENDOR FAMILY MODEL..., such as "
				      "'GenuineIntel 0x6 0x4e 0xa5-0xa6'");
	} else {
		snprintf(id.vendor, sizeof(id.vendor), "%s", words.items[0].name);
		status = parse_u64(words.items[1].name, &id.family, err);
	}
	for (size_t i = 2; i < words.n && status == 0; i++)
		status = add_models(file, id, words.items[i].name, err);
	definitions_free(&words);
	return status;
}

static int take_family(struct family_file *file, const struct ini_entry *entry, struct error *err)
{
	if (strcasecmp(entry->key, "match") == 0)
		return take_match(file, entry, err);
	if (strcasecmp(entry->key, "name") == 0)
		string_replace(&file->title, xstrdup(entry->value));
	else if (strcasecmp(entry->key, "include") == 0)
		define_words(&file->includes, entry);
	else
		return mistake(err, "unknown key '%.80s'; there are name, match and include",
			       entry->key);
	return 0;
}

static int add_event(struct family_group *group, const char *name, const char *text,
		     const char *origin, struct error *err)
{
	if (family_find(&group->events, name))
		return mistake(err, "the group has an event '%s' already", name);
	if (group->events.n == PERF_GROUP_MAX)
		return mistake(err, "a group holds at most %d events", PERF_GROUP_MAX);
	define(&group->events, name, text, origin);
	return 0;
}

/* "x = event={1 2}" gives the events x_0 and x_1, and the formula x for their sum. */
static int add_event_list(struct family_file *file, struct family_group *group,
			  const struct ini_entry *entry, struct error *err)
{
	char *copy = xstrdup(entry->value), *after = copy;
	const char *before = strsep(&after, "{");
	struct ini_entry inside = { .value = strsep(&after, "}") };
	struct definitions words = { 0 };
	struct text sum = { 0 };
	int status = 0;

	define_words(&words, &inside);
	if (!after || !words.n)
		status = mistake(err, "expected values and '}' after '{'");
	for (size_t i = 0; i < words.n && status == 0; i++) {
		char *name = xasprintf("%s_%zu", entry->key, i);
		char *text = xasprintf("%s%s%s", before, words.items[i].name, after);

		status = add_event(group, name, text, entry->origin, err);
		text_printf(&sum, "%s%s", i ? " + " : "", name);
		free(name);
		free(text);
	}
	if (status == 0)
		define(&file->formulas, entry->key, sum.data, entry->origin);
	text_free(&sum);
	definitions_free(&words);
	free(copy);
	return status;
}

static struct family_group *group_named(struct family_file *file, const char *name)
{
	for (size_t i = 0; i < file->n_groups; i++)
		if (strcasecmp(file->groups[i].name, name) == 0)
			return &file->groups[i];

	struct family_group *group = ARRAY_PUSH(file->groups, file->n_groups);

	group->name = xstrdup(name);
	return group;
}

static int take_group(struct family_file *file, const char *name, const struct ini_entry *entry,
		      struct error *err)
{
	static const char *const conditions[] = { "always", "smt", "no_smt", "flops_detail",
						  "topdown_detail" };
	static const char *const levels[] = { "cpu", "core", "sibling" };
	struct family_group *group = group_named(file, name);
	int status = 0;

	if (strcasecmp(entry->key, "pmu") == 0) {
		define_words(&group->pmus, entry);
	} else if (strcasecmp(entry->key, "module") == 0) {
		string_replace(&group->module, xstrdup(entry->value));
	} else if (strcasecmp(entry->key, "lacking") == 0) {
		string_replace(&group->lacking, xstrdup(entry->value));
		group->zero_elsewhere = strcasecmp(entry->value, "zero") == 0;
	} else if (strcasecmp(entry->key, "whole") == 0) {
		status = parse_bool(entry->value, &group->whole, err);
	} else if (strcasecmp(entry->key, "when") == 0) {
		status = parse_choice(entry->value, conditions, ARRAY_SIZE(conditions), err);
		group->when = status < 0 ? WHEN_ALWAYS : (enum family_condition)status;
	} else if (strcasecmp(entry->key, "per") == 0) {
		status = parse_choice(entry->value, levels, ARRAY_SIZE(levels), err);
		group->per = status < 0 ? PER_CPU : (enum family_per)status;
	} else if (check_name(entry->key, false, err) < 0) {
		status = -EINVAL;
	} else if (strchr(entry->value, '{')) {
		status = add_event_list(file, group, entry, err);
	} else {
		status = add_event(group, entry->key, entry->value, entry->origin, err);
	}
	return status < 0 ? status : 0;
}

static int take_metric(struct family_file *file, const char *name, const struct ini_entry *entry,
		       struct error *err)
{
	static const char *const keys[] = { "formula", "unit", "description" };
	struct definitions *lists[] = { &file->formulas, &file->units, &file->descriptions };
	int key = parse_choice(entry->key, keys, ARRAY_SIZE(keys), err);

	if (key < 0 || check_name(name, true, err) < 0)
		return -EINVAL;
	if (!strchr(name, '.') || string_after(name, CATALOG_EVENT_PREFIX))
		return mistake(err, "a metric needs a name like 'site.%s'", name);
	define(lists[key], name, entry->value, entry->origin);
	return 0;
}

/* The NAME of "[KIND NAME]", or NULL. */
static const char *section_name(const char *section, const char *kind)
{
	size_t length = strcspn(section, " \t");

	if (length != strlen(kind) || strncasecmp(section, kind, length) != 0 || !section[length])
		return NULL;
	return section + length + strspn(section + length, " \t");
}

static int take_entry(void *context, const struct ini_entry *entry, struct error *err)
{
	struct family_parser *parser = context;
	struct family_file *file = parser->file;
	const char *group = section_name(entry->section, "group");
	const char *metric = section_name(entry->section, "metric");
	struct definitions *list = NULL;

	if (++parser->n_entries > MAX_ENTRIES)
		return mistake(err, "the file has more than %d entries", MAX_ENTRIES);
	if (!*entry->value)
		return mistake(err, "'%.80s' has no value", entry->key);
	if (group)
		return take_group(file, group, entry, err);
	if (metric)
		return take_metric(file, metric, entry, err);
	if (strcasecmp(entry->section, "family") == 0)
		return take_family(file, entry, err);
	if (strcasecmp(entry->section, "formulas") == 0)
		list = &file->formulas;
	else if (strcasecmp(entry->section, "implausible") == 0)
		list = &file->implausible;
	else if (strcasecmp(entry->section, "missing") == 0)
		list = &file->missing;
	else if (strcasecmp(entry->section, "partial") == 0)
		list = &file->partial;
	else if (strcasecmp(entry->section, "probes") == 0)
		list = &file->probes;
	else
		return mistake(err,
			       "unknown section [%.80s]; there are [family], [group NAME], "
			       "[formulas], [missing], [implausible], [partial], [probes] and "
			       "[metric NAME]",
			       entry->section);
	if (list == &file->formulas && check_name(entry->key, true, err) < 0)
		return -EINVAL;
	define(list, entry->key, entry->value, entry->origin);
	return 0;
}

int family_file_parse(const char *path, const char *text, struct family_file **out,
		      struct error *err)
{
	struct family_parser parser = { .file = xzalloc(sizeof(*parser.file)) };
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	const char *dot = strrchr(name, '.');
	int status = ini_text_parse(path, text, take_entry, &parser, err);

	parser.file->name = xstrndup(name, dot ? (size_t)(dot - name) : strlen(name));
	if (status < 0)
		family_file_free(parser.file);
	else
		*out = parser.file;
	return status;
}

void family_file_free(struct family_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->n_groups; i++) {
		definitions_free(&file->groups[i].events);
		definitions_free(&file->groups[i].pmus);
		free(file->groups[i].name);
		free(file->groups[i].module);
		free(file->groups[i].lacking);
	}
	definitions_free(&file->includes);
	definitions_free(&file->formulas);
	definitions_free(&file->missing);
	definitions_free(&file->implausible);
	definitions_free(&file->partial);
	definitions_free(&file->probes);
	definitions_free(&file->units);
	definitions_free(&file->descriptions);
	free(file->groups);
	free(file->matches);
	free(file->title);
	free(file->name);
	free(file);
}

bool family_file_matches(const struct family_file *file, const struct cpu_id *id)
{
	for (size_t i = 0; i < file->n_matches; i++) {
		const struct family_match *match = &file->matches[i];

		if (strcasecmp(match->first.vendor, id->vendor) == 0 &&
		    match->first.family == id->family && match->first.model <= id->model &&
		    id->model <= match->last_model && match->first.revision <= id->revision &&
		    id->revision <= match->last_revision)
			return true;
	}
	return false;
}

bool family_file_has_event(const struct family_file *file, const char *name)
{
	for (size_t i = 0; i < file->n_groups; i++)
		if (family_find(&file->groups[i].events, name))
			return true;
	return false;
}
