/*
 * Everything needed to make sense of a frame: the topology, the shapes and the formulas. One thread
 * builds a layout and finishes it; from then on it is immutable and shared.
 */
#pragma once

#include "model/catalog.h"
#include "model/shape.h"

#include <stdatomic.h>
#include <stdint.h>

struct layout {
	atomic_int refs;
	struct topology topology;
	struct catalog catalog;
	struct shape **shapes;
	size_t n_shapes;
	size_t n_rows, n_words; /* of all shapes together */

	/* Why a counter that a formula needs is not there, if the builder knows. */
	struct {
		enum reason reason;
		char *detail;
	} lack;

	/* The details of missing values that have a known cause, and the code of each. */
	struct strset explained;
	char **causes;

	/*
	 * A hash of layout_to_json(). Frames can be subtracted if their layouts have the same id;
	 * such layouts differ only in the shapes' sentences.
	 */
	uint64_t id;
};

struct layout *layout_new(void);
struct layout *layout_ref(struct layout *layout);
void layout_unref(struct layout *layout); /* accepts NULL */

/* Takes over a shape that has all its counters and rows. */
void layout_add_shape(struct layout *layout, struct shape *shape);

/* Gives each value that is missing with this detail one of the codes CAUSE_*. */
void layout_set_cause(struct layout *layout, const char *detail, const char *cause);
const char *layout_cause(const struct layout *layout, const char *detail); /* or NULL */

/*
 * Compiles the formulas. A name in one is a counter or else a metric; a custom metric may name
 * only public metrics, and events with or without their prefix. A metric that rests on something
 * missing inherits its reason. So does one with a faulty formula, and then this returns the first
 * such mistake with that metric in *faulty (which may be NULL). The layout is usable either way.
 */
int layout_finish(struct layout *layout, const struct metric **faulty, struct error *err);

/* The stored form, without the shapes' sentences. The caller frees it. */
char *layout_to_json(const struct layout *layout);

/* Gives a finished layout. The text is not trusted. */
MUST_CHECK int layout_from_json(const char *json, struct layout **out, struct error *err);
