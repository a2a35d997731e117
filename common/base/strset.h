/* A list of distinct strings that finds each one's place quickly. */
#pragma once

#include "base/alloc.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Start from { 0 }. */
struct strset {
	char **list; /* in the order of arrival */
	size_t n;
	json_t *places;
};

/* The place of name, which is copied and appended if it is new. */
size_t strset_add(struct strset *names, const char *name);

/* The same, for when the question is whether it was new. */
bool strset_add_new(struct strset *names, const char *name);

/* The same again, for a name that is made here, for all of a list, and for an array's strings. */
PRINTF_LIKE(2, 3) size_t strset_printf(struct strset *names, const char *format, ...);
void strset_add_all(struct strset *names, const struct strset *others);
void strset_add_json(struct strset *names, const json_t *array);

size_t strset_find(const struct strset *names, const char *name); /* its place, or SIZE_MAX */
bool strset_has(const struct strset *names, const char *name);

/* The first few, and " and 3 more" for the rest. For free(). */
char *strset_join(const struct strset *names, const char *separator, size_t most);

void strset_free(struct strset *names); /* leaves it empty */

/* The prefixes end with a NULL. A name that is NULL starts with none. */
bool name_starts_with_any(const char *name, const char *const *prefixes);
