/* Converts numbers and strings to jansson values, which the caller owns. */
#pragma once

#include "base/strset.h"

/* An integer if the number is whole, and null if the number is not finite. */
json_t *to_json_number(double number);

/* Bytes that are not UTF-8 become U+FFFD, and NULL is null. */
json_t *to_json_text(const char *text);
json_t *to_json_names(const struct strset *names);
