/* Turns a linker's symbol back into the name in the source. */
#pragma once

/* As the programmer spelled it, for C++ and for procedures of Fortran modules. For free(). */
char *demangle_symbol(const char *name);
