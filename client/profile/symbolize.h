/* Turns an address into frames of a profile, and knows what each file lacks for that. */
#pragma once

#include "client/profile/lines.h"
#include "client/profile/resolver.h"
#include "client/profile/sources.h"

/* An address with its function, and then those inlined into it. */
struct named {
	uint32_t frames[LINES_MOST_INLINED];
	size_t n;
	bool own;	   /* one of them is the user's code */
	struct lack *lack; /* why it has no line or no name; NULL if there is nothing to advise */
};

/* Start from { profile, sources }. */
struct symbolizer {
	struct profile *profile;
	struct sources sources;
	struct naming_entry *cache;
	struct strset advice;
	struct lack **lacks; /* one for each sentence of advice */
};

/* The result is valid until the next call. */
const struct named *symbolizer_get(struct symbolizer *naming, const struct resolver *scene,
				   const struct location *location);

void lack_count(struct lack *lack); /* one more sample that it made poorer; accepts NULL */

/* Adds advice on the lacks that matter. */
void symbolizer_advise(const struct symbolizer *naming, struct strset *notes);
void symbolizer_free(struct symbolizer *naming);
