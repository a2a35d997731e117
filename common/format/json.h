/* A series set as JSON, both ways: the snapshot and the history of schema/openapi.yaml. */
#pragma once

#include "base/error.h"
#include "model/series_set.h"

/* Appends one line, with its end. */
void series_set_to_json(const struct series_set *set, struct text *out);

/* Appends `{"host":..`, and for several hosts `,"hosts":[..],"failed":[..]`. */
void series_set_start_json(const struct series_set *set, struct text *out);

/*
 * Replaces the set with one daemon's answer of that kind, which is not trusted. Unknown members are
 * ignored. JSON has flags only for a whole series, so each of its values gets them.
 */
MUST_CHECK int series_set_from_json(struct series_set *set, enum series_set_kind kind,
				    const struct text *json, struct error *err);
