/* A list of distinct strings that finds each one's place quickly. */
#pragma once

#include "base/alloc.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Start from { 0 }. */
struct names {
	char **list; /* in the order of arrival */
	size_t n;
	json_t *places;
};

/* The place of name, which is copied and appended if it is new. */
size_t names_add(struct names *names, const char *name);

/* The same, for when the question is whether it was new. */
bool names_add_new(struct names *names, const char *name);

/* The same again, for a name that is made here, for all of a list, and for an array's strings. */
PRINTF_LIKE(2, 3) size_t names_printf(struct names *names, const char *format, ...);
void names_add_all(struct names *names, const struct names *others);
void names_add_json(struct names *names, const json_t *array);

size_t names_find(const struct names *names, const char *name); /* its place, or SIZE_MAX */
bool names_has(const struct names *names, const char *name);

/* The first few, and " and 3 more" for the rest. For free(). */
char *names_join(const struct names *names, const char *separator, size_t most);

void names_free(struct names *names); /* leaves it empty */

/* The prefixes end with a NULL. A name that is NULL starts with none. */
bool name_starts_with_any(const char *name, const char *const *prefixes);
