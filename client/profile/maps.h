/* Which file is behind each executable address of one process. */
#pragma once

#include "client/profile/record.h"

/* Start from { 0 }. */
struct maps {
	struct mapping *mappings; /* none overlap; the space owns their paths */
	size_t n;
	uint64_t version; /* changes with the mappings */
	char *program;	  /* the first file mapped, which after an exec is the program; or NULL */
};

/* Replaces whatever was at those addresses. Memory without a file only does that. */
void maps_map(struct maps *space, const struct mapping *mapping);
const struct mapping *maps_find(const struct maps *space, uint64_t address); /* or NULL */

void maps_inherit(struct maps *space, const struct maps *parent);
void maps_clear(struct maps *space); /* frees all that it holds */

/* Takes the mappings from /proc instead. False, with nothing changed, if the process is gone. */
bool maps_reload(struct maps *space, pid_t pid);
