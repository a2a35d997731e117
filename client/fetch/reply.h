/* Reads the daemon's JSON, which is not trusted. Unknown keys are ignored. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <jansson.h>
#include <stdint.h>

#define REPLY_JSON "application/json"

/* Fails with the sentence for a reply that cannot be read. */
MUST_CHECK int reply_reject(const char *problem, struct error *err);

/* Every number becomes a JSON_REAL. The caller owns *out. */
MUST_CHECK int reply_parse(const struct text *body, json_t **out, struct error *err);

/* As json_unpack(). Numbers are "F". Strings live as long as the JSON. */
MUST_CHECK int reply_unpack(json_t *json, struct error *err, const char *format, ...);

/* For what is optional or may be null. The fallbacks are NaN, NULL and 0. */
double reply_number(const json_t *value);
const char *reply_string(const json_t *object, const char *key);
int64_t reply_time(const json_t *value);
double reply_number_at(const json_t *object, const char *key);
int64_t reply_time_at(const json_t *object, const char *key);

/* An array's strings with a separator between them. The caller frees it. */
char *reply_join(const json_t *array, const char *separator);

/* Appends JSON with the daemon's spelling of numbers. */
void reply_add_json(struct text *out, const json_t *json);

/* Makes the body end in just one line end, to print it as the daemon spelled it. */
void reply_end_line(struct text *body);
