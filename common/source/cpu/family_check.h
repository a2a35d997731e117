/* Finds the mistakes in a file that describes CPUs, whichever CPU this node has. */
#pragma once

#include "source/cpu/family.h"
#include "source/perf/pmu.h"

/* Its includes, names and formulas. The error has the file and line. */
MUST_CHECK int family_check(const struct family_files *all, const struct family_file *file,
			    struct error *err);

/*
 * Returns the first mistake in the files of settings->metrics_dir, and opens no counter. The
 * metrics that they declare are added to catalog, which may be NULL.
 */
MUST_CHECK int family_check_site(const struct pmu_list *pmus, const struct settings *settings,
				 struct catalog *catalog, struct error *err);
