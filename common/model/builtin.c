/* Reads the built-in catalog, once. */
#include "model/builtin.h"

#include "base/embedded.h"
#include "base/ini_text.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

static const struct builtin unknown = { .headline = NO_RANKING,
					.banner = NO_RANKING,
					.warning = { .above = NAN, .below = NAN } };

static struct strset names, strings;
static struct builtin *builtins; /* for each name */

static int take_entry(void *file, const struct ini_entry *entry, struct error *err)
{
	size_t n = names.n, index = strset_add(&names, entry->section);

	if (index == n)
		*ARRAY_PUSH(builtins, n) = unknown;

	struct builtin *builtin = &builtins[index];
	const struct {
		const char *key, **text;
		bool *flag;
		int *number;
		double *limit;
	} members[] = {
		{ "unit", &builtin->unit },
		{ "description", &builtin->description },
		{ "prometheus", &builtin->prometheus },
		{ "missing", &builtin->missing },
		{ "absent", &builtin->missing, &builtin->absent },
		{ "device", &builtin->device_kind },
		{ "level", .flag = &builtin->of_hardware },
		{ "own", .flag = &builtin->own },
		{ "node_only", .flag = &builtin->node_only },
		{ "weight", &builtin->weight },
		{ "count_of", &builtin->count_of },
		{ "cgroups_only", .flag = &builtin->of_cgroups },
		{ "headline", .number = &builtin->headline },
		{ "banner", .number = &builtin->banner },
		{ "label", &builtin->label },
		{ "group", &builtin->group },
		{ "title", &builtin->title },
		{ "column", &builtin->column },
		{ "warning", &builtin->warning.text },
		{ "warn_above", .limit = &builtin->warning.above },
		{ "warn_below", .limit = &builtin->warning.below },
		{ "warn_share_of", &builtin->warning.share_of },
	};

	builtin->name = names.list[index];
	builtin->figure = file != embedded_catalog;
	ARRAY_FOR_EACH(member, members, ARRAY_SIZE(members)) {
		if (strcmp(entry->key, member->key) != 0)
			continue;
		index = strset_add(&strings, entry->value);
		if (member->text)
			*member->text = strings.list[index];
		if (member->flag)
			*member->flag = true;
		if (member->number)
			*member->number = (int)strtol(entry->value, NULL, 10);
		if (member->limit)
			*member->limit = strtod(entry->value, NULL);
		return member->flag == &builtin->of_hardware
			       ? level_parse(entry->value, &builtin->level, err)
			       : 0;
	}
	return error_mistake(err, "bad_file", "unknown key '%s'", entry->key);
}

static void read_files(void)
{
	struct error err;

	for (const struct embedded_file *file = embedded_catalog; file->name; file++) {
		int status = ini_text_parse(file->name, file->text, take_entry, (void *)file, &err);

		assert(status == 0);
		(void)status;
	}
}

const struct builtin *builtin_list(size_t *n)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_files);
	*n = names.n;
	return builtins;
}

const struct builtin *builtin_find(const char *name)
{
	size_t n;
	const struct builtin *list = builtin_list(&n);
	size_t index = strset_find(&names, name);

	return index < n ? &list[index] : &unknown;
}
