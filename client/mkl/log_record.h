/* One call, as MKL_VERBOSE prints it: "DGEMM(N,N,4,4,4,0x7ffe...) 7.23us CNR:OFF ... NThr:2". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define MKL_RECORD_MAX 2048 /* bytes, up to the end of its time */

enum mkl_kind {
	MKL_ALGEBRA, /* BLAS and LAPACK, which the log does not tell apart */
	MKL_FFT,
	MKL_N_KINDS
};

/* The first byte of a key. */
#define MKL_ON_CPU 'c'
#define MKL_ON_GPU 'g'

/*
 * Calls of one shape have one key: the device's letter, then the call with "*" for each address
 * and its letters in upper case, as in "cDSCAL(100,*,*,1)". Of an FFT it holds only the first
 * argument, which has the lengths, strides and batch. A routine's key is the part before "(".
 */
struct mkl_record {
	char key[MKL_RECORD_MAX + 8];
	size_t length, routine_length;
	enum mkl_kind kind;
	double ns;    /* NaN if MKL did not time the call */
	int gpu;      /* -1 on the CPU */
	int threads;  /* 0 if the record does not say */
	bool in_team; /* the caller is an OpenMP thread, and not the first of its team */
};

/* Reads what follows the marker. False if it is no whole call. */
bool mkl_record_read(struct mkl_record *record, const char *text, const char *end);

/* Whether text without a marker holds the end of a record. */
bool mkl_record_ends_in(const char *text, const char *end);

enum mkl_kind mkl_key_kind(const char *key);

/* Reads up to nine digits and moves past them. -1 if there are none, or more. */
int mkl_read_number(const char **text, const char *end);

static inline bool mkl_starts(const char *text, const char *end, const char *word)
{
	return (size_t)(end - text) >= strlen(word) && memcmp(text, word, strlen(word)) == 0;
}
