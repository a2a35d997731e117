/* An ELF file that sampled processes have mapped. Addresses are those that the file itself uses. */
#pragma once

#include "base/strset.h"
#include "client/profile/cfi.h"
#include "client/profile/spans.h"

#include <elfutils/libdwfl.h>

#define IMAGES_MOST 512

struct image {
	char *path;
	time_t modified;
	Dwfl *dwfl;
	Dwfl_Module *module;
	Elf *elf;
	const uint8_t *bytes;
	struct spans code; /* each value is the offset in bytes */

	/* These are read when first needed. */
	struct spans functions;
	bool knows_functions, has_debug_frame;
	struct cached_rule *rules;
	struct linkage *linkage;
	struct symbols *symbols;
	struct lines *lines;
};

/* The open files, which all processes share. Start from { 0 }. */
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
const struct rule *image_rule(struct image *image, uint64_t address);

/* Where there is no call-frame information, value is 0 and this is the stretch that lacks it. */
struct span image_function(struct image *image, uint64_t address);

Elf_Scn *image_section(const struct image *image, const char *name); /* or NULL */
