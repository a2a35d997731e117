/* One file of schema/metrics or of [sample] metrics_dir. docs/metrics.md describes the format. */
#pragma once

#include "source/cpu/cpu_id.h"
#include "source/settings.h"

#define FAMILY_ANY_CORE "core" /* in a group's pmu: every core type */

enum family_condition {
	WHEN_ALWAYS,
	WHEN_SMT,
	WHEN_NO_SMT,
	WHEN_FLOPS_DETAIL,
	WHEN_TOPDOWN_DETAIL,
};

enum family_per {
	PER_CPU,
	PER_CORE,    /* one CPU counts for its siblings too */
	PER_SIBLING, /* each of two siblings counts, and only their sum has a meaning */
};

/* Events that are counted at the same time, with those of that name in the family's other files. */
struct family_group {
	char *name;
	struct definitions events;
	struct definitions pmus; /* if there are any, events are their terms, and otherwise specs */
	char *module;		 /* of the kernel, that brings those PMUs; or NULL */
	char *lacking;		 /* what other core types say in place of a value; or NULL */
	enum family_condition when;
	enum family_per per;
	bool whole;	     /* the others count only in a group that the first event leads */
	bool zero_elsewhere; /* its events never happen on the core types that lack them */
};

struct family_match {
	struct cpu_id first;
	uint64_t last_model, last_revision;
};

struct family_file {
	char *name;  /* without its folder and ".ini" */
	char *title; /* or NULL */
	bool custom; /* from metrics_dir, not shipped */
	struct family_match *matches;
	size_t n_matches;
	struct family_group *groups;
	size_t n_groups;
	struct definitions includes;
	struct definitions formulas; /* those of one name are alternatives, the best first */
	struct definitions missing, implausible, partial, probes; /* named by shell patterns */
	struct definitions units, descriptions; /* of the metrics that it adds to the catalog */
};

/* Checks the syntax of all but formulas and events. Errors name path and the line. */
MUST_CHECK int family_file_parse(const char *path, const char *text, struct family_file **out,
				 struct error *err);
void family_file_free(struct family_file *file); /* accepts NULL */

bool family_file_matches(const struct family_file *file, const struct cpu_id *id);
bool family_file_has_event(const struct family_file *file, const char *name);

/* The first of that name, or NULL. */
const struct definition *family_find(const struct definitions *list, const char *name);

/* The first whose name, as a shell pattern, matches; or NULL. */
const struct definition *family_find_pattern(const struct definitions *list, const char *name);
