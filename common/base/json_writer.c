/* The members of a JSON object. */
#include "base/json_writer.h"

#include "base/timestamp.h"

#include <math.h>

void json_add_name(struct text *out, const char *name)
{
	text_add(out, ",\"");
	text_add(out, name);
	text_add(out, "\":");
}

void json_add_value(struct text *out, double value)
{
	if (isfinite(value))
		text_add_number(out, value);
	else
		text_add(out, "null");
}

void json_add_string(struct text *out, const char *name, const char *value)
{
	json_add_name(out, name);
	text_add_json(out, value);
}

void json_add_number(struct text *out, const char *name, double value)
{
	json_add_name(out, name);
	json_add_value(out, value);
}

void json_add_time(struct text *out, const char *name, int64_t wall_ns)
{
	struct timestamp_text time = timestamp_format(wall_ns);

	json_add_string(out, name, wall_ns ? time.text : NULL);
}

void json_add_bool(struct text *out, const char *name, bool value)
{
	json_add_name(out, name);
	text_add(out, value ? "true" : "false");
}

void json_add_strings(struct text *out, const char *key, char *const *strings, size_t n)
{
	text_printf(out, ",\"%s\":[", key);
	for (size_t i = 0; i < n; i++) {
		text_add(out, i ? "," : "");
		text_add_json(out, strings[i]);
	}
	text_add(out, "]");
}
