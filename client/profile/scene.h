/* Where an address of one process lies: in which mapping, which file, and where in that. */
#pragma once

#include "client/profile/image.h"
#include "client/profile/space.h"

struct location {
	uint64_t address;	       /* in the process */
	const struct mapping *mapping; /* NULL for code that no file is behind */
	struct image *image;	       /* NULL also if the file cannot be read */
	uint64_t bias;		       /* address, less this, is the file's */
};

/* Start from { pid, space, images }. Those may change between calls of scene_refresh(). */
struct scene {
	pid_t pid;
	const struct space *space;
	struct images *images;
	struct location *bound; /* for each mapping; its own mapping is NULL until it is needed */
	uint64_t version;
};

void scene_refresh(struct scene *scene); /* voids earlier locations if version changes */
struct location scene_locate(struct scene *scene, uint64_t address);
bool scene_in_program(const struct scene *scene, const struct location *location);
void scene_free(struct scene *scene);
