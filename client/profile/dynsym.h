/* What the dynamic linker knows of a file: the functions that it wants, and those that it has. */
#pragma once

#include "client/profile/image.h"

/* The symbol whose address goes into that slot, "" if the file chooses one itself, or NULL. */
const char *dynsym_import(struct image *image, uint64_t slot);

/* Gives the definitions of a name, of which each version has one. Returns their number. */
size_t dynsym_exports(struct image *image, const char *name, GElf_Sym *out, size_t most);
void dynsym_free(struct linkage *linkage); /* accepts NULL */
