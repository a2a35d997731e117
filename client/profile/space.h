/* Which file is behind each executable address of one process. */
#pragma once

#include "client/profile/record.h"

/* Start from { 0 }. */
struct space {
	struct mapping *mappings; /* none overlap; the space owns their paths */
	size_t n;
	uint64_t version; /* changes with the mappings */
	char *program;	  /* the first file mapped, which after an exec is the program; or NULL */
};

/* Replaces whatever was at those addresses. Memory without a file only does that. */
void space_map(struct space *space, const struct mapping *mapping);
const struct mapping *space_find(const struct space *space, uint64_t address); /* or NULL */

void space_inherit(struct space *space, const struct space *parent);
void space_clear(struct space *space); /* frees all that it holds */

/* Takes the mappings from /proc instead. False, with nothing changed, if the process is gone. */
bool space_reload(struct space *space, pid_t pid);
