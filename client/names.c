/* A list of distinct strings, with a JSON object as its hash table. */
#include "client/names.h"

#include "base/text.h"

size_t names_add(struct names *names, const char *name)
{
	size_t place = names_find(names, name);

	if (place != SIZE_MAX)
		return place;
	if (!names->places)
		names->places = json_object();
	json_object_set_new_nocheck(names->places, name, json_integer((json_int_t)names->n));
	*ARRAY_PUSH(names->list, names->n) = xstrdup(name);
	return names->n - 1;
}

bool names_add_new(struct names *names, const char *name)
{
	size_t before = names->n;

	return names_add(names, name) == before;
}

size_t names_printf(struct names *names, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *name = xvasprintf(format, args);
	va_end(args);
	size_t place = names_add(names, name);

	free(name);
	return place;
}

void names_add_all(struct names *names, const struct names *others)
{
	for (size_t i = 0; i < others->n; i++)
		names_add(names, others->list[i]);
}

void names_add_json(struct names *names, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_is_string(json_array_get(array, i)))
			names_add(names, json_string_value(json_array_get(array, i)));
}

size_t names_find(const struct names *names, const char *name)
{
	const json_t *place = json_object_get(names->places, name);

	return place ? (size_t)json_integer_value(place) : SIZE_MAX;
}

bool names_has(const struct names *names, const char *name)
{
	return names_find(names, name) != SIZE_MAX;
}

char *names_join(const struct names *names, const char *separator, size_t most)
{
	struct text list = { 0 };

	for (size_t i = 0; i < names->n && i < most; i++)
		text_printf(&list, "%s%s", i ? separator : "", names->list[i]);
	if (names->n > most)
		text_printf(&list, " and %zu more", names->n - most);
	return text_take(&list);
}

void names_free(struct names *names)
{
	strings_free(names->list, names->n);
	json_decref(names->places);
	*names = (struct names){ 0 };
}

bool name_starts_with_any(const char *name, const char *const *prefixes)
{
	for (; name && *prefixes; prefixes++)
		if (string_after(name, *prefixes))
			return true;
	return false;
}
