/* Argument names from MKL's C headers, for the rare routines that routines.c does not have. */
#pragma once

#include <jansson.h>

/* A new object: for each routine in lower case, an array of names. Unreadable files add none. */
json_t *mkl_headers_read(const char *mkl_root);

/* Adds the routine of a declaration such as "void DSCAL(const MKL_INT *n, ...)", if it is one. */
void mkl_headers_add(json_t *declared, char *declaration);
