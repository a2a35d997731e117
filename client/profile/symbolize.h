/* Turns an address into frames of a profile, with advice where debug information is missing. */
#pragma once

#include "client/profile/lines.h"
#include "client/profile/resolver.h"
#include "client/profile/source_files.h"

#define MOST_ADVICE 1000

/* An address with its function, and then those inlined into it. */
struct symbolized {
	uint32_t frames[LINES_MOST_INLINED];
	size_t n;
	bool own;      /* one of the frames is the user's code */
	size_t advice; /* the index of the advice for its lack of a line or name; 0 for none */
};

struct symbolizer {
	struct profile *profile;
	struct source_files sources;
	struct cached_address *cache;
	struct strset advice;		     /* the first sentence is empty */
	double advised_samples[MOST_ADVICE]; /* how many each sentence applies to; the caller counts
					      */
};

/* Frames are added to the profile. source_folder is as for profiler_new(). */
void symbolizer_init(struct symbolizer *symbolizer, struct profile *profile,
		     const char *source_folder);

/* The result is valid until the next call. */
const struct symbolized *symbolizer_get(struct symbolizer *symbolizer,
					const struct resolver *resolver,
					const struct code_location *location);

/* Adds the advice for each cause that affects more than a few samples. */
void symbolizer_advise(const struct symbolizer *symbolizer, struct strset *notes);
void symbolizer_free(struct symbolizer *symbolizer);
