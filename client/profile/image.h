/* An ELF file that sampled processes have mapped. Addresses are those that the file itself uses. */
#pragma once

#include "base/strset.h"
#include "client/profile/cfi.h"
#include "client/profile/lines.h"
#include "client/profile/ranges.h"

#include <elfutils/libdwfl.h>

#define IMAGES_MOST 512

/* A section that refers to symbols, and their table. */
struct linked_section {
	Elf *elf;
	Elf_Data *data, *symbols;
	size_t strings;
};

struct dynamic_symbols {
	struct linked_section hash; /* its symbols are those of the relocations too */
	bool loaded, has_hash, gnu;
	struct address_ranges slots; /* of the GOT; a value is a symbol's index, 0 for an IFUNC */
	bool knows_slots;
};

struct symbol_table {
	struct address_ranges ranges; /* each value is a symbol's index */
	uint64_t main;
	bool loaded, knows_main;
};

struct image {
	char *path;
	time_t modified;
	Dwfl *dwfl;
	Dwfl_Module *module;
	Elf *elf;
	const uint8_t *bytes;
	struct address_ranges code; /* each value is the range's offset into bytes */

	/* These are read when first needed. */
	struct address_ranges functions;
	bool knows_functions, has_debug_frame;
	struct cached_rule *rules;
	struct dynamic_symbols dynamic;
	struct symbol_table symbols;
	struct line_index *lines;
};

/* The open files, which all processes share. All zero is empty. */
struct images {
	struct image **list;
	struct strset keys;
	uint64_t generation; /* changes when they are closed */
};

/* NULL if the file cannot be read. *bias is what the process adds to the file's addresses. */
struct image *images_get(struct images *images, pid_t pid, const struct mapping *mapping,
			 uint64_t *bias);
void images_close(struct images *images); /* it can be used again */

/* NULL unless all the n bytes are code. */
const uint8_t *image_code(const struct image *image, uint64_t address, size_t n);

/* NULL if no call-frame information covers the address. It is valid until the next call. */
const struct cfi_rule *image_rule(struct image *image, uint64_t address);

/* Without call-frame information there, value is 0 and the range is the gap between functions. */
struct address_range image_function(struct image *image, uint64_t address);

Elf_Scn *image_section(const struct image *image, const char *name); /* or NULL */
struct line_index *image_lines(struct image *image);		     /* the image owns them */

/* The symbol of the function at the address, still mangled; or NULL. The image owns it. */
const char *image_symbol(struct image *image, uint64_t address);

uint64_t image_main(struct image *image); /* the address of the main program, or 0 */
bool image_is_stripped(struct image *image);

/* The symbol whose address goes into a slot of the GOT; "" for an IFUNC of this file; or NULL. */
const char *image_import(struct image *image, uint64_t slot);

/* Gives the definitions of a name, of which each version has one. Returns their number. */
size_t image_exports(struct image *image, const char *name, GElf_Sym *out, size_t most);
