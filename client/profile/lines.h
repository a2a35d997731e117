/* Source lines and inlined functions, from the DWARF in a file or in its debug file. */
#pragma once

#include <elfutils/libdwfl.h>

#define LINES_MOST_INLINED 32

/* A function, inlined or not, and its line at some address. It owns its strings. */
struct source_frame {
	char *function, *path; /* the function may be NULL */
	uint32_t line;	       /* 0 if the compiler says that the code belongs to no single line */
};

struct line_index *lines_new(Dwfl_Module *module); /* the module must outlive the result */

/*
 * Gives the function at the address, and then those inlined into it. Returns their number, or 0 if
 * the address has no line. symbol is the function's name in the symbol table, or NULL.
 */
size_t lines_find(struct line_index *lines, uint64_t address, const char *symbol,
		  struct source_frame out[LINES_MOST_INLINED]);
void source_frames_free(struct source_frame *frames, size_t n);

bool lines_exist(const struct line_index *lines);
void lines_free(struct line_index *lines); /* accepts NULL */
