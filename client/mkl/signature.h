/* Makes sense of a shape's arguments: what they are called, and how much work they ask for. */
#pragma once

#include <jansson.h>

enum mkl_outcome {
	MKL_UNCOUNTED, /* the routine has no count, or did not finish */
	MKL_COUNTED,
	MKL_NO_WORK, /* a workspace query, or a call that MKL rejected */
};

struct mkl_work {
	enum mkl_outcome outcome;
	double flops;
	double ns; /* a generous guess of how long the work takes, if it is small; 0 for none */
};

struct mkl_signature;

/* For the key of a routine or a shape (record.h). NULL if it is unknown; otherwise for free(). */
struct mkl_signature *mkl_signature_new(const char *key);

/* The signature may be NULL. */
struct mkl_work mkl_shape_work(const char *key, const struct mkl_signature *signature);

/*
 * A new object of the arguments that are no addresses. Their names come from routines.c, or else
 * from declared (headers.h; may be NULL), or else they are "arg1" and so on.
 */
json_t *mkl_shape_arguments(const char *key, const json_t *declared);
