/* A list of distinct strings, indexed by a hash table with linear probing. */
#include "base/strset.h"

#include "base/text.h"

#include <string.h>

#define MIN_SLOTS 8 /* the number of slots is a power of two, and at most half are in use */

struct strset_slot {
	const char *string; /* NULL if the slot is free */
	size_t index;
};

/* The slot that holds string, or else the free one in which it belongs. */
static struct strset_slot *find_slot(const struct strset *set, const char *string)
{
	uint64_t hash = string_hash(string);

	/* The low bits of FNV-1a depend only on the low bits of each byte. */
	for (size_t i = hash ^ hash >> 32;; i++) {
		struct strset_slot *slot = &set->slots[i & (set->n_slots - 1)];

		if (!slot->string || strcmp(slot->string, string) == 0)
			return slot;
	}
}

static void grow(struct strset *set)
{
	struct strset_slot *old = set->slots;
	size_t n_old = set->n_slots;

	set->n_slots = n_old ? 2 * n_old : MIN_SLOTS;
	set->slots = xcalloc(set->n_slots, sizeof(*set->slots));
	for (size_t i = 0; i < n_old; i++)
		if (old[i].string)
			*find_slot(set, old[i].string) = old[i];
	free(old);
}

size_t strset_find(const struct strset *set, const char *string)
{
	const struct strset_slot *slot = set->slots && string ? find_slot(set, string) : NULL;

	return slot && slot->string ? slot->index : SIZE_MAX;
}

size_t strset_add(struct strset *set, const char *string)
{
	size_t index = strset_find(set, string);

	if (index != SIZE_MAX)
		return index;
	if (2 * set->n >= set->n_slots)
		grow(set);
	index = set->n;
	*ARRAY_PUSH(set->list, set->n) = xstrdup(string);
	if (string)
		*find_slot(set, string) = (struct strset_slot){ set->list[index], index };
	return index;
}

bool strset_add_new(struct strset *set, const char *string)
{
	size_t before = set->n;

	return strset_add(set, string) == before;
}

size_t strset_printf(struct strset *set, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *string = xvasprintf(format, args);
	va_end(args);
	size_t index = strset_add(set, string);

	free(string);
	return index;
}

void strset_add_all(struct strset *set, const struct strset *others)
{
	for (size_t i = 0; i < others->n; i++)
		strset_add(set, others->list[i]);
}

void strset_add_json(struct strset *set, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_is_string(json_array_get(array, i)))
			strset_add(set, json_string_value(json_array_get(array, i)));
}

bool strset_has(const struct strset *set, const char *string)
{
	return strset_find(set, string) != SIZE_MAX;
}

char *strset_join(const struct strset *set, const char *separator, size_t most)
{
	struct text list = { 0 };

	for (size_t i = 0; i < set->n && i < most; i++)
		text_printf(&list, "%s%s", i ? separator : "", set->list[i]);
	if (set->n > most)
		text_printf(&list, " and %zu more", set->n - most);
	return text_take(&list);
}

void strset_free(struct strset *set)
{
	strings_free(set->list, set->n);
	free(set->slots);
	*set = (struct strset){ 0 };
}

bool name_starts_with_any(const char *name, const char *const *prefixes)
{
	for (; name && *prefixes; prefixes++)
		if (string_after(name, *prefixes))
			return true;
	return false;
}
