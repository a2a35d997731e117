/* Writes raw records with their sums and minutes, and begins a span at each new layout. */
#pragma once

#include "store/write/rollup.h"
#include "store/write/tiers.h"

/* The caller holds the transaction, and failures stick to the database. */
struct span_writer {
	struct tiers *tiers;

	/* Of the newest span. minutes is NULL until something is appended. */
	struct minutes *minutes;
	struct rollup *rollup;
	uint64_t layout_id;
};

void span_writer_init(struct span_writer *writer, struct tiers *tiers);

/* The n records lie one after another. The first call goes on from what is stored. */
void span_writer_append(struct span_writer *writer, struct layout *layout, const uint64_t *records,
			size_t n);

/* Writes the open minute, if any, to metric_minutes as far as it has come. */
void span_writer_preview(struct span_writer *writer);

/* Frees the writer's state, which is outdated after a rollback. The writer can be used again. */
void span_writer_forget(struct span_writer *writer);
