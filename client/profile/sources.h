/* Finds the source files that debug information names, and copies lines of them into a profile. */
#pragma once

#include "client/profile/profile.h"

#include <time.h>

/* Start from { folder }. */
struct sources {
	const char *folder; /* where the user says that they are now, or NULL */
	struct strset paths;
	struct source_file *files;
};

/* built is when the binary was made that names the file. */
bool sources_exist(struct sources *sources, const char *path, time_t built);

/* Copies the source around the hottest lines, with a note for each file that is gone or newer. */
void sources_quote(struct sources *sources, struct profile *profile, struct strset *notes);
void sources_free(struct sources *sources);
