/* A list of distinct strings, with a JSON object as its hash table. */
#include "base/strset.h"

#include "base/text.h"

size_t strset_add(struct strset *names, const char *name)
{
	size_t place = strset_find(names, name);

	if (place != SIZE_MAX)
		return place;
	if (!names->places)
		names->places = json_object();
	json_object_set_new_nocheck(names->places, name, json_integer((json_int_t)names->n));
	*ARRAY_PUSH(names->list, names->n) = xstrdup(name);
	return names->n - 1;
}

bool strset_add_new(struct strset *names, const char *name)
{
	size_t before = names->n;

	return strset_add(names, name) == before;
}

size_t strset_printf(struct strset *names, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *name = xvasprintf(format, args);
	va_end(args);
	size_t place = strset_add(names, name);

	free(name);
	return place;
}

void strset_add_all(struct strset *names, const struct strset *others)
{
	for (size_t i = 0; i < others->n; i++)
		strset_add(names, others->list[i]);
}

void strset_add_json(struct strset *names, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_is_string(json_array_get(array, i)))
			strset_add(names, json_string_value(json_array_get(array, i)));
}

size_t strset_find(const struct strset *names, const char *name)
{
	const json_t *place = json_object_get(names->places, name);

	return place ? (size_t)json_integer_value(place) : SIZE_MAX;
}

bool strset_has(const struct strset *names, const char *name)
{
	return strset_find(names, name) != SIZE_MAX;
}

char *strset_join(const struct strset *names, const char *separator, size_t most)
{
	struct text list = { 0 };

	for (size_t i = 0; i < names->n && i < most; i++)
		text_printf(&list, "%s%s", i ? separator : "", names->list[i]);
	if (names->n > most)
		text_printf(&list, " and %zu more", names->n - most);
	return text_take(&list);
}

void strset_free(struct strset *names)
{
	strings_free(names->list, names->n);
	json_decref(names->places);
	*names = (struct strset){ 0 };
}

bool name_starts_with_any(const char *name, const char *const *prefixes)
{
	for (; name && *prefixes; prefixes++)
		if (string_after(name, *prefixes))
			return true;
	return false;
}
