/* Turns YAJL's callbacks into items that know their key and depth. */
#include "base/json_reader.h"

#include "base/text.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

struct json_reader {
	yajl_handle parser;
	json_item_fn *take;
	void *context;
	size_t depth;
	struct text key, text;
	int status;
	struct error *err;
};

const char *json_item_string(const struct json_item *item)
{
	return item->type == JSON_ITEM_STRING ? item->text : NULL;
}

double json_item_number(const struct json_item *item)
{
	double number = item->type == JSON_ITEM_NUMBER ? strtod(item->text, NULL) : NAN;

	return isfinite(number) ? number : NAN;
}

/* This and the callbacks return false to stop the parser. */
static bool pass_on(struct json_reader *reader, enum json_item_type type, const char *text)
{
	const struct json_item item = { .type = type,
					.depth = reader->depth,
					.key = reader->key.length ? reader->key.data : "",
					.text = text };

	reader->status = reader->take(reader->context, &item, reader->err);
	text_clear(&reader->key);
	return reader->status >= 0;
}

static bool copy(struct json_reader *reader, struct text *to, const void *bytes, size_t n)
{
	text_clear(to);
	text_add_bytes(to, bytes, n);
	if (memchr(bytes, '\0', n))
		reader->status = error_say(reader->err, -EBADMSG, "a string has a NUL");
	return reader->status >= 0;
}

static int on_null(void *reader)
{
	return pass_on(reader, JSON_ITEM_NULL, "");
}

static int on_boolean(void *reader, int value)
{
	return pass_on(reader, value ? JSON_ITEM_TRUE : JSON_ITEM_FALSE, "");
}

static int on_number(void *context, const char *bytes, size_t n)
{
	struct json_reader *reader = context;

	return copy(reader, &reader->text, bytes, n) &&
	       pass_on(reader, JSON_ITEM_NUMBER, reader->text.data);
}

static int on_string(void *context, const unsigned char *bytes, size_t n)
{
	struct json_reader *reader = context;

	return copy(reader, &reader->text, bytes, n) &&
	       pass_on(reader, JSON_ITEM_STRING, reader->text.data);
}

static int on_key(void *context, const unsigned char *bytes, size_t n)
{
	struct json_reader *reader = context;

	return copy(reader, &reader->key, bytes, n);
}

static bool descend(struct json_reader *reader, enum json_item_type type)
{
	bool go_on = pass_on(reader, type, "");

	reader->depth++;
	return go_on;
}

static int on_object(void *reader)
{
	return descend(reader, JSON_ITEM_OBJECT);
}

static int on_array(void *reader)
{
	return descend(reader, JSON_ITEM_ARRAY);
}

static int on_end(void *context)
{
	struct json_reader *reader = context;

	reader->depth--;
	return pass_on(reader, JSON_ITEM_END, "");
}

struct json_reader *json_reader_new(json_item_fn *take, void *context)
{
	static const yajl_callbacks callbacks = { .yajl_null = on_null,
						  .yajl_boolean = on_boolean,
						  .yajl_number = on_number,
						  .yajl_string = on_string,
						  .yajl_start_map = on_object,
						  .yajl_map_key = on_key,
						  .yajl_end_map = on_end,
						  .yajl_start_array = on_array,
						  .yajl_end_array = on_end };
	struct json_reader *reader = xzalloc(sizeof(*reader));

	reader->parser = yajl_alloc(&callbacks, NULL, reader);
	reader->take = take;
	reader->context = context;
	return reader;
}

void json_reader_free(struct json_reader *reader)
{
	yajl_free(reader->parser);
	text_free(&reader->key);
	text_free(&reader->text);
	free(reader);
}

static int conclude(struct json_reader *reader, yajl_status result)
{
	if (result != yajl_status_error)
		return result == yajl_status_ok ? 0 : reader->status;
	char *problem = (char *)yajl_get_error(reader->parser, false, NULL, 0);
	int status = error_say(reader->err, -EBADMSG, "%.*s", (int)strcspn(problem, "\n"), problem);

	yajl_free_error(reader->parser, (unsigned char *)problem);
	return status;
}

int json_reader_feed(struct json_reader *reader, const char *bytes, size_t n, struct error *err)
{
	reader->err = err;
	return conclude(reader, yajl_parse(reader->parser, (const unsigned char *)bytes, n));
}

int json_reader_end(struct json_reader *reader, struct error *err)
{
	reader->err = err;
	return conclude(reader, yajl_complete_parse(reader->parser));
}
