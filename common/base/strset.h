/* A set of strings that keeps them in the order of their arrival, and finds each one's index. */
#pragma once

#include "base/alloc.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * All zero is empty. Each string keeps its address until strset_free(), though list itself moves as
 * it grows. If the owner sorts list, the functions below still give the indices of before.
 */
struct strset {
	char **list;
	size_t n;
	struct strset_slot *slots; /* the hash table */
	size_t n_slots;
};

/* The index of string, which is copied and appended if it is new. */
size_t strset_add(struct strset *set, const char *string);

/* Like strset_add(), but returns whether the string was new. */
bool strset_add_new(struct strset *set, const char *string);

/* These add a formatted string, all of another set, and the strings of a JSON array. */
PRINTF_LIKE(2, 3) size_t strset_printf(struct strset *set, const char *format, ...);
void strset_add_all(struct strset *set, const struct strset *others);
void strset_add_json(struct strset *set, const json_t *array);

/* The index of string, or SIZE_MAX. NULL is never found. */
size_t strset_find(const struct strset *set, const char *string);
bool strset_has(const struct strset *set, const char *string);

/* At most the first few, and " and 3 more" for the rest. For free(). */
char *strset_join(const struct strset *set, const char *separator, size_t most);

void strset_free(struct strset *set); /* leaves it empty */

/* The prefixes end with a NULL. A name that is NULL starts with none. */
bool name_starts_with_any(const char *name, const char *const *prefixes);
