/* The four tables of a profile. */
#pragma once

#include "client/profile/profile.h"

enum hotspot_view {
	BY_LIBRARY,
	BY_FUNCTION,
	BY_LINE,
	BY_CALLER, /* of the time outside the user's code */
	N_HOTSPOT_VIEWS
};

/* Members that the table does not group by are NULL or 0. The strings are the profile's. */
struct hotspot {
	const char *library; /* for a caller, the one that it called */
	const char *function, *path;
	uint32_t line;
	const char *callee;
	double share;
	double inclusive; /* of a function, with what it called */
	double inferred;  /* the part of a caller's share that a library's own threads spent */
};

struct hotspots {
	struct hotspot *list; /* the largest share first; for free() */
	size_t n;
};

struct hotspots hotspots_find(const struct profile *profile, enum hotspot_view view);
