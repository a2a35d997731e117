/*
 * Reads JSON item by item, without building a tree. It is for large documents, where Jansson's tree
 * takes ten times the memory of the text, and most of the time.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum json_item_type {
	JSON_ITEM_OBJECT, /* its start */
	JSON_ITEM_ARRAY,
	JSON_ITEM_END, /* of an object or array, at the depth of its start */
	JSON_ITEM_STRING,
	JSON_ITEM_NUMBER,
	JSON_ITEM_TRUE,
	JSON_ITEM_FALSE,
	JSON_ITEM_NULL,
};

/* It lives only as long as the call that it is passed to. */
struct json_item {
	enum json_item_type type;
	size_t depth;	  /* 0 for the document itself, 1 for its members, and so on */
	const char *key;  /* "" in an array, and at an end */
	const char *text; /* of a string or number; otherwise "" */
};

/* NULL and NaN if the item is of another type. A number that overflows is NaN too. */
const char *json_item_string(const struct json_item *item);
double json_item_number(const struct json_item *item);

/* The number that is all of the text, as strtod() reads it. NaN if there is no finite one. */
double json_parse_number(const char *text);

/* A negative status stops the reading. */
typedef int json_item_fn(void *context, const struct json_item *item, struct error *err);

struct json_reader;

struct json_reader *json_reader_new(json_item_fn *take, void *context);
void json_reader_free(struct json_reader *reader);

/*
 * The text is not trusted, and may be cut into pieces anywhere. Text that is not one whole document
 * fails with -EBADMSG, as does a string with a NUL. After a failure, only free the reader.
 */
MUST_CHECK int json_reader_feed(struct json_reader *reader, const char *bytes, size_t n,
				struct error *err);
MUST_CHECK int json_reader_end(struct json_reader *reader, struct error *err);
