/* Where an address of one process lies: in which mapping, which file, and where in that. */
#pragma once

#include "client/profile/image.h"
#include "client/profile/maps.h"

struct location {
	uint64_t address;	       /* in the process */
	const struct mapping *mapping; /* NULL for code that no file is behind */
	struct image *image;	       /* NULL also if the file cannot be read */
	uint64_t bias;		       /* address, less this, is the file's */
};

/* Start from { pid, space, images }. Those may change between calls of resolver_refresh(). */
struct resolver {
	pid_t pid;
	const struct maps *space;
	struct images *images;
	struct location *bound; /* for each mapping; its own mapping is NULL until it is needed */
	uint64_t version;
};

void resolver_refresh(struct resolver *scene); /* voids earlier locations if version changes */
struct location resolver_locate(struct resolver *scene, uint64_t address);
bool resolver_in_program(const struct resolver *scene, const struct location *location);
void resolver_free(struct resolver *scene);
