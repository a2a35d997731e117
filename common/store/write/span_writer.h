/* Writes raw records with their sums and minutes, and begins a span at each new layout. */
#pragma once

#include "store/write/minutes.h"

/* Start from { tiers }. The caller holds the transaction, and failures stick to the database. */
struct span_writer {
	struct tiers *tiers;

	/* Of the newest span. minutes is NULL until something is appended. */
	struct minutes *minutes;
	struct rollup *sums;
	uint64_t layout_id;
};

/* The n records lie one after another. The first call goes on from what is stored. */
void span_writer_append(struct span_writer *writer, struct layout *layout, const uint64_t *records,
			size_t n);

/* Shows the open minute, if there is one, as far as it has come. */
void span_writer_preview(struct span_writer *writer);

/* Frees all that it knows, which after a rollback is no longer true. It can be used again. */
void span_writer_forget(struct span_writer *writer);
