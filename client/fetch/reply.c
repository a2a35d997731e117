/* Reads the daemon's JSON. */
#include "client/fetch/reply.h"

#include "base/timestamp.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

int reply_reject(const char *problem, struct error *err)
{
	return error_say(err, -EPROTO, "the reply is not one that hwtallyd would give (%s)",
			 problem);
}

int reply_parse(const struct text *body, json_t **out, struct error *err)
{
	json_error_t problem;

	*out = json_loadb(body->length ? body->data : "", body->length, JSON_DECODE_INT_AS_REAL,
			  &problem);
	return *out ? 0 : reply_reject(problem.text, err);
}

int reply_unpack(json_t *json, struct error *err, const char *format, ...)
{
	json_error_t problem;
	va_list args;

	va_start(args, format);
	int status = json_vunpack_ex(json, &problem, 0, format, args);
	va_end(args);
	return status < 0 ? reply_reject(problem.text, err) : 0;
}

double reply_number(const json_t *value)
{
	return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *reply_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

int64_t reply_time(const json_t *value)
{
	const char *text = json_string_value(value);
	struct error ignored;
	int64_t ns = 0;

	return text && timestamp_parse(text, 0, TIMESTAMP_ZONE_REQUIRED, &ns, &ignored) == 0 ? ns
											     : 0;
}

double reply_number_at(const json_t *object, const char *key)
{
	return reply_number(json_object_get(object, key));
}

int64_t reply_time_at(const json_t *object, const char *key)
{
	return reply_time(json_object_get(object, key));
}

char *reply_join(const json_t *array, const char *separator)
{
	struct text out = { 0 };

	for (size_t i = 0; i < json_array_size(array); i++) {
		const char *item = json_string_value(json_array_get(array, i));

		if (item)
			text_printf(&out, "%s%s", out.length ? separator : "", item);
	}
	return text_take(&out);
}

void reply_add_json(struct text *out, const json_t *json)
{
	const char *key;
	json_t *item;
	size_t i = 0;

	if (json_is_object(json)) {
		text_add(out, "{");
		json_object_foreach((json_t *)json, key, item) {
			text_add(out, i++ ? "," : "");
			text_add_json(out, key);
			text_add(out, ":");
			reply_add_json(out, item);
		}
		text_add(out, "}");
	} else if (json_is_array(json)) {
		text_add(out, "[");
		json_array_foreach(json, i, item) {
			text_add(out, i ? "," : "");
			reply_add_json(out, item);
		}
		text_add(out, "]");
	} else if (json_is_number(json)) {
		text_add_number(out, json_number_value(json));
	} else if (json_is_boolean(json)) {
		text_add(out, json_is_true(json) ? "true" : "false");
	} else {
		text_add_json(out, json_string_value(json));
	}
}

void reply_end_line(struct text *body)
{
	while (body->length && isspace((unsigned char)body->data[body->length - 1]))
		body->length--;
	text_add(body, "\n");
}
