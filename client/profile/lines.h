/* Source lines and inlined functions, from the DWARF in a file or in its debug file. */
#pragma once

#include "client/profile/image.h"

#define LINES_MOST_INLINED 32

/* A function at work at some address. It owns its strings, and the function may be NULL. */
struct activation {
	char *function, *path;
	uint32_t line; /* 0 if the compiler says that it is no one line */
};

/* Gives the function and then those inlined into it. Returns their number, 0 if it has no line. */
size_t lines_find(struct image *image, uint64_t address, struct activation out[LINES_MOST_INLINED]);
void activations_free(struct activation *activations, size_t n);

bool lines_exist(struct image *image);
void lines_free(struct lines *lines); /* accepts NULL */
