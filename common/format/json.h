/* A series set as JSON, both ways: the snapshot and the history of schema/openapi.yaml. */
#pragma once

#include "base/error.h"
#include "model/series_set.h"

#include <jansson.h>

/* Appends one line, with its end. */
void series_set_to_json(const struct series_set *set, struct text *out);

/*
 * Replaces the set with one daemon's answer of that kind, which is not trusted. Unknown members are
 * ignored. JSON has flags only for a whole series, so each of its values gets them.
 */
MUST_CHECK int series_set_from_json(struct series_set *set, enum series_set_kind kind,
				    const struct text *json, struct error *err);

/* A snapshot's value or a report's row, whose number is under key. It borrows the detail. */
struct result result_from_json(const json_t *object, const char *key);
