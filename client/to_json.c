/* Converts numbers and strings to jansson values. */
#include "client/to_json.h"

#include "base/text.h"

#include <math.h>

#define LARGEST_INTEGER 1e15

json_t *to_json_number(double number)
{
	if (!isfinite(number))
		return json_null();
	return number == floor(number) && fabs(number) < LARGEST_INTEGER
		       ? json_integer((json_int_t)number)
		       : json_real(number);
}

json_t *to_json_text(const char *text)
{
	struct text quoted = { 0 };

	if (text && string_is_utf8(text))
		return json_string_nocheck(text);
	/* By way of our own quoting, which repairs what jansson would refuse. */
	text_add_json(&quoted, text);
	json_t *json = json_loads(quoted.data, JSON_DECODE_ANY, NULL);

	text_free(&quoted);
	return json;
}

json_t *to_json_names(const struct strset *names)
{
	json_t *array = json_array();

	for (size_t i = 0; i < names->n; i++)
		json_array_append_new(array, to_json_text(names->list[i]));
	return array;
}
