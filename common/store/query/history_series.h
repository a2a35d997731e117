/* The series that a query picks from the layouts of several spans. */
#pragma once

#include "model/plan.h"
#include "store/database.h"

/* It points into the selection's layouts. */
struct selected_series {
	const struct plan_output *output; /* in the newest layout that has it */
	size_t rank;			  /* of its metric, as asked */
};

/* The query worked out against one layout. */
struct selected_layout {
	int64_t layout_id;
	struct layout *layout;
	struct plan *plan;
	size_t *ranks; /* for each output of the plan */
};

struct selected_span {
	int64_t seq, layout_id;
	int64_t sums_id; /* 0 if it has no sums, or they cannot answer the query */
};

struct selection {
	struct database *db;
	const struct query *query;
	struct selected_span *spans; /* newest first */
	size_t n_spans;
	struct selected_layout **layouts;
	size_t n_layouts;
	struct catalog known; /* the names in all of them */
	struct topology all;  /* the devices in all of them, by the numbers that the answer uses */
	const struct metric **picked;
	size_t n_picked;
	struct selected_series *series;
	size_t n_series;
};

/* The database and the query must outlive it. */
void selection_init(struct selection *selection, struct database *db, const struct query *query);

/* Whether a query tells no CPU or core from another, so that sums can answer it. */
bool selection_allows_sums(const struct query *query);

/*
 * Resolves the query against the spans that hold seqs from seq to before end_seq, and the newest
 * span. It returns the user's mistakes; other failures stick to the database.
 */
MUST_CHECK int selection_resolve(struct selection *selection, int64_t seq, int64_t end_seq,
				 struct error *err);
void selection_free(struct selection *selection);

const struct selected_span *selection_span(const struct selection *selection,
					   int64_t seq); /* or NULL */

/* It reads the layout when it is first needed. NULL if that has expired meanwhile. */
const struct selected_layout *selection_layout(struct selection *selection, int64_t layout_id);

/* The index of the series that an output of a layout's plan belongs to, or -1. */
long selection_find(const struct selection *selection, const struct selected_layout *selected,
		    size_t output);

/* Whether a series rests on a counter of energy, in any of the layouts. */
bool selection_shows_energy(const struct selection *selection);
