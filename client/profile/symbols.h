/* The names of a file's functions, from its symbol table or that of its debug file. */
#pragma once

#include "client/profile/image.h"

/* As the linker spells it, or NULL. The image owns it. */
const char *symbols_name(struct image *image, uint64_t address);

uint64_t symbols_main(struct image *image); /* the address of the main program, or 0 */
bool symbols_are_stripped(struct image *image);
void symbols_free(struct symbols *symbols); /* accepts NULL */

/* As the programmer spelled it, for C++ and for procedures of Fortran modules. For free(). */
char *symbols_demangle(const char *name);
