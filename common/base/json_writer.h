/* The members of a JSON object after its first. Each call appends `,"name":value`. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* The name must need no escaping. The caller appends the value. */
void json_add_name(struct text *out, const char *name);

/* NULL, a number that is not finite, and the time 0 give null. */
void json_add_string(struct text *out, const char *name, const char *value);
void json_add_number(struct text *out, const char *name, double value);
void json_add_time(struct text *out, const char *name, int64_t wall_ns);
void json_add_bool(struct text *out, const char *name, bool value);

/* A number alone, as in an array; or null. */
void json_add_value(struct text *out, double value);
void json_add_strings(struct text *out, const char *key, char *const *strings, size_t n);
