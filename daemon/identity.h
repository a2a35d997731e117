/* Who this run of the daemon is. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

struct identity {
	char host[HOST_NAME_MAX + 1];
	char instance[13]; /* changes at each start */
	int64_t started_wall_ns, started_mono_ns;
};

void identity_init(struct identity *identity);

/* Writes n random hexadecimal digits and a NUL. They tell things apart, and are no secret. */
void identity_random(char *out, size_t n);
