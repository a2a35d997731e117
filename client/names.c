/* A list of distinct strings, with a JSON object as its hash table. */
#include "client/names.h"

#include "base/alloc.h"

size_t names_add(struct names *names, const char *name)
{
	const json_t *place = json_object_get(names->places, name);

	if (place)
		return (size_t)json_integer_value(place);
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

bool names_has(const struct names *names, const char *name)
{
	return json_object_get(names->places, name) != NULL;
}

void names_free(struct names *names)
{
	strings_free(names->list, names->n);
	json_decref(names->places);
	*names = (struct names){ 0 };
}
