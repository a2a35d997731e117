/* What is missing and why, with the metrics that share a cause folded together. */
#pragma once

#include "model/series_set.h"

/* All zero is empty. */
struct footnotes {
	/* Name one metric for each cause, and of many for "unsupported" give only the commonest. */
	bool brief;
	struct strset causes;
	struct strset *metrics; /* for each cause */
	size_t n;
};

void footnotes_add(struct footnotes *footnotes, const char *metric, const char *reason,
		   const char *detail);
void footnotes_add_series(struct footnotes *footnotes, const struct series *missing);

/* Appends them after an empty line, if there are any, and frees them. Width 0 is no limit. */
void footnotes_finish(struct footnotes *footnotes, size_t width, struct text *out);
void footnotes_free(struct footnotes *footnotes); /* leaves them empty */

/* Appends what the marks on values mean, a line for each, after an empty line if there are any. */
void footnotes_add_legends(const struct strset *legends, struct text *out);
