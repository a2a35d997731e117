/* A set of small numbers. */
#include "base/idset.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

void idset_add(struct idset *set, int id)
{
	assert(id >= 0 && id <= IDSET_MAX_ID);
	while (set->n_words <= (size_t)id / 64)
		*ARRAY_PUSH(set->words, set->n_words) = 0;
	set->words[id / 64] |= UINT64_C(1) << id % 64;
}

void idset_add_all(struct idset *set, const struct idset *other)
{
	IDSET_FOR_EACH(id, other)
		idset_add(set, id);
}

bool idset_has(const struct idset *set, int id)
{
	return id >= 0 && (size_t)id / 64 < set->n_words && set->words[id / 64] >> id % 64 & 1;
}

int idset_next(const struct idset *set, int from)
{
	for (int id = from; (size_t)id / 64 < set->n_words; id = (id / 64 + 1) * 64) {
		uint64_t rest = set->words[id / 64] >> id % 64;

		if (rest)
			return id + __builtin_ctzll(rest);
	}
	return -1;
}

size_t idset_count(const struct idset *set)
{
	size_t n = 0;

	for (size_t i = 0; i < set->n_words; i++)
		n += (size_t)__builtin_popcountll(set->words[i]);
	return n;
}

bool idset_equal(const struct idset *a, const struct idset *b)
{
	return a->n_words == b->n_words &&
	       (!a->n_words || memcmp(a->words, b->words, a->n_words * sizeof(*a->words)) == 0);
}

bool idset_overlaps(const struct idset *a, const struct idset *b)
{
	for (size_t i = 0; i < a->n_words && i < b->n_words; i++)
		if (a->words[i] & b->words[i])
			return true;
	return false;
}

struct idset idset_copy(const struct idset *set)
{
	struct idset copy = { 0 };

	IDSET_FOR_EACH(id, set)
		idset_add(&copy, id);
	return copy;
}

void idset_free(struct idset *set)
{
	free(set->words);
	*set = (struct idset){ 0 };
}

/* A word at a time, since a request may hold a thousand ranges of every id. */
static void add_range(struct idset *set, long first, long last)
{
	idset_add(set, (int)last);
	for (long id = first; id <= last; id = (id / 64 + 1) * 64) {
		uint64_t from_id = UINT64_MAX << id % 64;

		set->words[id / 64] |=
			id / 64 < last / 64 ? from_id : from_id & UINT64_MAX >> (63 - last % 64);
	}
}

static long take_id(const char **cursor)
{
	char *end;
	long id = strtol(*cursor, &end, 10);

	if (!isdigit((unsigned char)**cursor) || id > IDSET_MAX_ID)
		return -1;
	*cursor = end;
	return id;
}

int idset_parse(struct idset *set, const char *list, struct error *err)
{
	static const char separators[] = ", \t\r\n";

	for (const char *cursor = list; *(cursor += strspn(cursor, separators));) {
		long first = take_id(&cursor);
		long last = first;

		if (first >= 0 && *cursor == '-') {
			cursor++;
			last = take_id(&cursor);
		}
		if (first < 0 || last < first || !strchr(separators, *cursor))
			return error_mistake(
				err, "bad_value",
				"'%.80s' is not a list of numbers up to %d, such as 0-3,8", list,
				IDSET_MAX_ID);
		add_range(set, first, last);
	}
	return 0;
}

void idset_format(const struct idset *set, const char *prefix, struct text *out)
{
	const char *separator = "";

	text_add(out, "");
	for (int first = idset_next(set, 0); first >= 0; separator = ",") {
		int last = first;

		while (idset_has(set, last + 1))
			last++;
		text_printf(out, "%s%s%d", separator, prefix, first);
		if (last > first)
			text_printf(out, "-%d", last);
		first = idset_next(set, last + 1);
	}
}
