/* All the files that describe CPUs, and the stack of them that applies to one CPU. */
#pragma once

#include "model/catalog.h"
#include "source/cpu/family_file.h"
#include "source/perf/pmu.h"

/* Custom files come first, so that they are found before the shipped ones. */
struct family_files {
	struct family_file **files;
	size_t n;
	char **faults; /* a sentence, with file and line, for each custom file that was left out */
	size_t n_faults;
};

/* Each file comes after those that it includes, and overrides them. All zero is empty. */
struct family {
	const struct family_file **files; /* for free() */
	size_t n;
	bool generic; /* no file matches the CPU */
};

/* The shipped files, and the sound ones of custom_dir, which may be NULL or absent. */
void family_files_load(struct family_files *all, struct host *host, const char *custom_dir);

/* The same for files that are loaded or all zero. The shipped ones are not parsed again. */
void family_files_reload(struct family_files *all, struct host *host, const char *custom_dir);
void family_files_free(struct family_files *all);

/* The family that matches, or generic-VENDOR, or generic; and custom files for every CPU. */
struct family family_for(const struct family_files *all, const struct cpu_id *id);

/* Puts a file and what it includes on top. It fails if one of those does not exist. */
MUST_CHECK int family_add(struct family *family, const struct family_files *all,
			  const struct family_file *file, struct error *err);

/* The topmost file that has a formula for a name or says why it is missing, or NULL. */
const struct family_file *family_defining_file(const struct family *family, const char *name);

/* The sentence with which that file says so, or NULL. */
const char *family_missing(const struct family_file *file, const char *name);

/* Adds the metrics that a file declares, where their names are free. They have no formula yet. */
void family_declare(const struct family_file *file, struct catalog *catalog);

/* Checks a file's includes, names and formulas on any CPU. The error has the file and line. */
MUST_CHECK int family_check(const struct family_files *all, const struct family_file *file,
			    struct error *err);

/*
 * Returns the first mistake in the files of settings->metrics_dir, and opens no counter. The
 * metrics that they declare are added to catalog, which may be NULL.
 */
MUST_CHECK int family_check_custom(const struct pmu_list *pmus, const struct settings *settings,
				   struct catalog *catalog, struct error *err);
