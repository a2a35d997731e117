/* Finds the source files that debug information names, and copies lines of them into a profile. */
#pragma once

#include "client/profile/profile.h"

#include <time.h>

/* All zero is empty, with no folder. */
struct source_files {
	const char *folder; /* from --source-dir, or NULL */
	struct strset paths;
	struct source_file *files;
};

/* built is the modification time of the binary that names the file. */
bool source_files_exist(struct source_files *sources, const char *path, time_t built);

/* Copies the source around the hottest lines, with a note for each file that is gone or newer. */
void source_files_quote(struct source_files *sources, struct profile *profile,
			struct strset *notes);
void source_files_free(struct source_files *sources);
