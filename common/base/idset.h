/* A set of small numbers, such as CPU ids, and the kernel's "0-3,8" spelling of one. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

#define IDSET_MAX_ID 65535

/* All zero is empty. */
struct idset {
	uint64_t *words;
	size_t n_words;
};

void idset_add(struct idset *set, int id); /* 0 to IDSET_MAX_ID */
void idset_add_all(struct idset *set, const struct idset *other);
bool idset_has(const struct idset *set, int id);
int idset_next(const struct idset *set, int from); /* the lowest id that is >= from, or -1 */
size_t idset_count(const struct idset *set);
bool idset_equal(const struct idset *a, const struct idset *b);
bool idset_overlaps(const struct idset *a, const struct idset *b);
struct idset idset_copy(const struct idset *set);
void idset_free(struct idset *set); /* leaves it empty */

/* Adds the ids of a list, which may be empty. */
MUST_CHECK int idset_parse(struct idset *set, const char *list, struct error *err);

/* With the prefix "cpu": "cpu0-3,cpu8". */
void idset_format(const struct idset *set, const char *prefix, struct text *out);

// NOLINTBEGIN(bugprone-macro-parentheses): id is declared here
#define IDSET_FOR_EACH(id, set)                                                                    \
	for (int id = idset_next(set, 0); (id) >= 0; (id) = idset_next(set, (id) + 1))
// NOLINTEND(bugprone-macro-parentheses)
