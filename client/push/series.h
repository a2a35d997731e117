/* Series as Prometheus' text spells them, and as remote write sends them. */
#pragma once

#include "base/error.h"
#include "base/strset.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

/* Start from { 0 }. They are kept in the order of their names, which remote write demands. */
struct labels {
	struct label {
		char *name, *value;
	} * list;
	size_t n;
};

/* Adds one, unless there is one of that name. It copies the strings. */
void labels_offer(struct labels *labels, const char *name, const char *value);
void labels_free(struct labels *labels);

/* Takes NAME=VALUE as a user typed it. Failures are mistakes. */
MUST_CHECK int labels_take_option(struct labels *labels, const char *text, struct error *err);

/* Takes name{label="value",...}, with the name as __name__. The text is not trusted. */
MUST_CHECK int labels_take_series(struct labels *labels, const char *series, struct error *err);

/* Samples that wait to be sent. Start from { 0 }. */
struct shipment {
	struct strset names;
	struct shipment_series *series; /* for each name */
	int64_t *times_ms;		/* of its points, rising */
	size_t n_times;
};

/* The value that tells an engine that a series has ended. */
double series_stale(void);

/* A series' times must rise, so a sample that is not later than its last is moved just behind it.
 */
void shipment_add(struct shipment *shipment, const char *series, int64_t time_ms, double value);
void shipment_free(struct shipment *shipment);

/* How many samples it has after a time. */
size_t shipment_count(const struct shipment *shipment, int64_t after_ms);

/* Appends those as a WriteRequest of remote write 1.0, with further labels on every series. */
MUST_CHECK int shipment_encode(const struct shipment *shipment, int64_t after_ms,
			       const struct labels *further, struct text *out, struct error *err);
