/* Adds intervals up to minutes, and writes those to the minute tiers and to metric_minutes. */
#pragma once

#include "store/write/rollup.h"
#include "store/write/tiers.h"

struct minutes;

/* For the newest span. tiers, and sums (which may be NULL), must outlive it. */
struct minutes *minutes_new(struct tiers *tiers, struct layout *layout, struct rollup *sums);
void minutes_free(struct minutes *minutes); /* accepts NULL */

/* Takes the raw record with this seq. If it begins a new minute, the open one is written first. */
void minutes_add(struct minutes *minutes, int64_t seq, const uint64_t *record);

/* Writes the open minute, which ends it. */
void minutes_close(struct minutes *minutes);

/* Shows the open minute in metric_minutes as far as it has come. It stays open. */
void minutes_preview(struct minutes *minutes);

/* Takes the raw records that no stored minute holds, as after a restart. */
void minutes_resume(struct minutes *minutes);
