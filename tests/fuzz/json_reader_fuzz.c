/* Any bytes as JSON, in pieces. The reader must accept what Jansson does, and nothing else. */
#include "base/json_reader.h"
#include "base/text.h"
#include "tests/support/fuzz.h"

#include <jansson.h>
#include <string.h>
#include <sys/param.h>

static int print_item(void *out, const struct json_item *item, struct error *err)
{
	text_printf(out, "%d %zu %s %s\n", item->type, item->depth, item->key, item->text);
	return 0;
}

static bool read_in_pieces(const char *bytes, size_t size, size_t piece, struct text *out)
{
	struct json_reader *reader = json_reader_new(print_item, out);
	struct error err;
	int status = 0;

	text_clear(out);
	for (size_t at = 0; at < size && status == 0; at += piece)
		status = json_reader_feed(reader, bytes + at, MIN(piece, size - at), &err);
	if (status == 0)
		status = json_reader_end(reader, &err);
	json_reader_free(reader);
	return status == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = (const char *)data;
	struct text whole = { 0 }, cut = { 0 };
	json_error_t problem;
	json_t *json = json_loadb(bytes, size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &problem);
	bool sound = read_in_pieces(bytes, size, size, &whole);
	bool over_janssons_limits =
		!json && (json_error_code(&problem) == json_error_numeric_overflow ||
			  json_error_code(&problem) == json_error_stack_overflow);

	if (read_in_pieces(bytes, size, 1 + size % 7, &cut) != sound ||
	    (sound && strcmp(whole.data, cut.data) != 0))
		abort();
	/* Jansson overlooks a NUL after a number or a word, though that is not JSON. */
	if (!over_janssons_limits && sound != (json && !memchr(data, '\0', size)))
		abort();
	text_free(&whole);
	text_free(&cut);
	json_decref(json);
	return 0;
}
