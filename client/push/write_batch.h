/* Samples and their labels, gathered and encoded for one request of remote write. */
#pragma once

#include "base/error.h"
#include "base/strset.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

/* All zero is empty. Labels are sorted by name, as remote write demands. */
struct labels {
	struct label {
		char *name, *value;
	} * list;
	size_t n;
};

/* It copies the strings. */
void labels_add_if_absent(struct labels *labels, const char *name, const char *value);
void labels_free(struct labels *labels);

/* Takes NAME=VALUE as a user typed it. Failures are mistakes. */
MUST_CHECK int labels_take_option(struct labels *labels, const char *text, struct error *err);

/* Samples that wait to be sent. All zero is empty. */
struct write_batch {
	struct strset names;
	struct write_series *series; /* for each name */
	int64_t *times_ms;	     /* of its points, rising */
	size_t n_times;
};

/* The stale marker, which tells an engine that a series has ended. */
double series_stale(void);

/*
 * labels is an object of strings, which the batch shares. A series' times must rise, so a sample
 * that is too early goes 1 ms after the last one.
 */
void write_batch_add(struct write_batch *batch, const char *series, json_t *labels, int64_t time_ms,
		     double value);
void write_batch_free(struct write_batch *batch);

/* The number of samples after a time. */
size_t write_batch_count(const struct write_batch *batch, int64_t after_ms);

/* Appends those samples as a WriteRequest of remote write 1.0, with extra labels on each series. */
void write_batch_encode(const struct write_batch *batch, int64_t after_ms,
			const struct labels *extra, struct text *out);
