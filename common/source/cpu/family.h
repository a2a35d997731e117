/* All the files that describe CPUs, and the stack of them that applies to one CPU. */
#pragma once

#include "model/catalog.h"
#include "source/cpu/family_file.h"

/* A site's files come first, so that they are found before the shipped ones. */
struct family_files {
	struct family_file **files;
	size_t n;
	char **faults; /* a sentence, with file and line, for each site file that was left out */
	size_t n_faults;
};

/* Each file comes after those that it includes, and overrides them. Start from { 0 }. */
struct family {
	const struct family_file **files; /* for free() */
	size_t n;
	bool generic; /* no file matches the CPU */
};

/* The shipped files, and the sound ones of site_dir, which may be NULL or absent. */
void family_files_load(struct family_files *all, struct host *host, const char *site_dir);
void family_files_free(struct family_files *all);

/* The family that matches, or generic-VENDOR, or generic; and a site's files for every CPU. */
struct family family_for(const struct family_files *all, const struct cpu_id *id);

/* Puts a file and what it includes on top. It fails if one of those does not exist. */
MUST_CHECK int family_add(struct family *family, const struct family_files *all,
			  const struct family_file *file, struct error *err);

/* The topmost file that has a formula for a name or says why it is missing, or NULL. */
const struct family_file *family_authority(const struct family *family, const char *name);

/* The sentence with which that file says so, or NULL. */
const char *family_missing(const struct family_file *file, const char *name);

/* Adds the metrics that a file declares, where their names are free. They have no formula yet. */
void family_declare(const struct family_file *file, struct catalog *catalog);
