/* Descriptors that are kept in reserve, so that a daemon at its limit can still accept callers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define N_SPARES 8

struct spares {
	int fds[N_SPARES];
	size_t n;
};

/* Duplicates any_fd into the places that are empty. Returns whether the reserve is full. */
bool spares_refill(struct spares *spares, int any_fd);

/* Closes one, so that the next open finds room. Returns false if none is left. */
bool spares_release(struct spares *spares);
