/* The nearest known name to a mistyped one. */
#pragma once

#include <stddef.h>

/* The best candidate so far for the name in typed. The other members start as zero. */
struct suggestion {
	const char *typed;
	size_t distance;
	char text[160]; /* "; did you mean 'NAME'?", or empty if nothing is near */
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
