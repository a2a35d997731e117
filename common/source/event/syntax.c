/* The grammar of "perf stat -e". */
#include "source/event/syntax.h"

#include "base/text.h"

#include <string.h>

char *event_next_item(char **list)
{
	char *item = *list, *c = item;
	bool in_terms = false, in_quotes = false, in_group = false;

	for (; *c && (*c != ',' || in_terms || in_quotes || in_group); c++) {
		in_quotes ^= *c == '\'';
		in_terms ^= *c == '/';
		in_group = *c == '{' || (in_group && *c != '}');
	}
	*list = *c ? c + 1 : NULL;
	*c = '\0';
	return string_trim(item);
}

int event_split_group(char *item, struct event_group_parts *parts, struct error *err)
{
	char *open = strchr(item, '{'), *close = strchr(item, '}');

	*parts = (struct event_group_parts){ .members = item, .modifiers = "" };
	if (!open && !close)
		return 0;
	if (!open || !close || close < open || strchr(open + 1, '{') || strchr(close + 1, '}'))
		return error_mistake(err, "bad_event",
				     "'%.80s' is no group such as {cycles,instructions}, which has "
				     "one pair of braces",
				     item);
	*open = *close = '\0';
	*parts = (struct event_group_parts){ .name = string_trim(item),
					     .members = open + 1,
					     .modifiers = string_trim(close + 1) };
	return 0;
}

int event_split_spec(char *spec, struct event_spec_parts *parts, struct error *err)
{
	char *open = strchr(spec, '/'), *close = open ? strchr(open + 1, '/') : NULL;

	*parts = (struct event_spec_parts){ .head = spec, .modifiers = "" };
	if (!open)
		return 0;
	if (!close || open == spec)
		return error_mistake(err, "bad_event",
				     "'%.80s' is not PMU/ALIAS/, PMU/TERM=VALUE,.../ or "
				     "EVENT/TERM=VALUE,.../",
				     spec);
	*open = *close = '\0';
	*parts = (struct event_spec_parts){ .head = string_trim(spec),
					    .terms = string_trim(open + 1),
					    .modifiers = string_trim(close + 1) };
	return 0;
}

char *event_split_term(char *term)
{
	char *value = term;

	string_trim(strsep(&value, "="));
	if (!value)
		return NULL;
	value = string_trim(value);

	size_t n = strlen(value);

	if (n < 2 || *value != '\'' || value[n - 1] != '\'')
		return value;
	value[n - 1] = '\0';
	return value + 1;
}
