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

/* Takes a routine's or a shape's key (log_record.h). For free(), or NULL if it is unknown. */
struct mkl_signature *mkl_signature_new(const char *key);

/* The signature may be NULL. */
struct mkl_work mkl_shape_work(const char *key, const struct mkl_signature *signature);

/*
 * A new object of the arguments that are no addresses. Their names come from routines.c, or else
 * from declared (of mkl_headers_read(), or NULL), or else they are "arg1" and so on.
 */
json_t *mkl_shape_arguments(const char *key, const json_t *declared);

/*
 * Argument names from MKL's C headers, for the rare routines that routines.c does not have. A new
 * object: for each routine in lower case, an array of names. Unreadable files add none.
 */
json_t *mkl_headers_read(const char *mkl_root);

/* Adds the routine of a declaration such as "void DSCAL(const MKL_INT *n, ...)", if it is one. */
void mkl_headers_add(json_t *declared, char *declaration);
