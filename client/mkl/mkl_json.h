/* A tally to and from JSON. Tables and CSV are made from the same rows. */
#pragma once

#include "client/mkl/tally.h"

#define MKL_ANY_KIND MKL_N_KINDS

enum mkl_list {
	MKL_KINDS,
	MKL_ROUTINES,
	MKL_SHAPES,
	MKL_SLOWEST,
	MKL_RANKS,
	MKL_GPUS,
	MKL_UNRESOLVED, /* the shapes with calls too short to time, by the bound on those */
	MKL_N_LISTS
};

extern const char *const mkl_list_names[MKL_N_LISTS];
extern const char *const mkl_kind_names[MKL_N_KINDS];

/*
 * A new array of the n rows that took longest. Except for the slowest calls, a last row with
 * "other": true makes up the total, if there is a rest. Unresolved calls are not among the slowest.
 * The kind narrows routines, shapes and calls.
 */
json_t *mkl_rows(const struct mkl_tally *tally, enum mkl_list list, enum mkl_kind kind, size_t n);

/* A new object with the figures that every row has, for all calls. */
json_t *mkl_whole_row(const struct mkl_tally *tally);

/* Adds a sentence for each thing that a reader of the figures must know. */
void mkl_notes(const struct mkl_tally *tally, struct strset *notes);

/* A new object with the totals, the lists and the notes. n does not limit the slowest calls. */
json_t *mkl_json(const struct mkl_tally *tally, size_t n);

#define MKL_SAVED_SLOWEST 10

/* As mkl_json(), with all that a run's report needs in order to be loaded and merged. */
json_t *mkl_saved_to_json(const struct mkl_tally *tally);

/* The JSON is not trusted. NULL if it is not whole. */
struct mkl_tally *mkl_saved_from_json(const json_t *root);

/* *whole starts as NULL. A part that is NULL adds nothing. */
void mkl_saved_merge(struct mkl_tally **whole, const struct mkl_tally *part);
