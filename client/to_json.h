/* New JSON values from ours. The caller owns each. */
#pragma once

#include "base/strset.h"

/* An integer if it is whole, and null if it is not finite. */
json_t *to_json_number(double number);

/* Bytes that are not UTF-8 become U+FFFD, and NULL is null. */
json_t *to_json_text(const char *text);
json_t *to_json_names(const struct strset *names);

json_t *to_json_time(int64_t ns);
