/* Where an address of one process lies: in which mapping, which file, and where in that. */
#pragma once

#include "client/profile/image.h"
#include "client/profile/perf_ring.h"

/* The executable mappings of one process. All zero is empty. */
struct maps {
	struct mapping *mappings; /* none overlap; their paths are owned here */
	size_t n;
	uint64_t version; /* changes with the mappings */
	char *program;	  /* the first file mapped, which after an exec is the program; or NULL */
};

/* Replaces whatever was at those addresses. Anonymous memory is not recorded. */
void maps_map(struct maps *maps, const struct mapping *mapping);
const struct mapping *maps_find(const struct maps *maps, uint64_t address); /* or NULL */

void maps_inherit(struct maps *maps, const struct maps *parent);
void maps_clear(struct maps *maps); /* frees all that it holds */

/* Takes the mappings from /proc instead. False, with nothing changed, if the process is gone. */
bool maps_reload(struct maps *maps, pid_t pid);

/* Valid until the maps or the images change. */
struct code_location {
	uint64_t address;	       /* in the process */
	const struct mapping *mapping; /* NULL for code that no file is behind */
	struct image *image;	       /* NULL also if the file cannot be read */
	uint64_t bias;		       /* address - bias is the address in the file */
};

struct resolver {
	pid_t pid;
	const struct maps *maps;
	struct images *images;
	struct code_location *bound; /* one for each mapping, filled in when first needed */
	uint64_t version;
};

/* The maps and the images must outlive the resolver. */
void resolver_init(struct resolver *resolver, pid_t pid, const struct maps *maps,
		   struct images *images);

/* Needed before the first lookup, and after any change of the maps or images. */
void resolver_refresh(struct resolver *resolver);
struct code_location resolver_locate(struct resolver *resolver, uint64_t address);
bool resolver_in_program(const struct resolver *resolver, const struct code_location *location);
void resolver_free(struct resolver *resolver);
