/* Which page of totals a reader asks for. */
#pragma once

#include "job/filter.h"
#include "model/layout.h"

struct totals_cursor {
	int64_t database; /* its identity */
	int64_t seq;	  /* of the next interval; 0 if there is no cursor */
	int64_t time_us;  /* when the previous interval ended; it reveals a rewound database */
};

struct totals_request {
	struct totals_cursor after;
	int64_t from_us, step_us;
	size_t limit;

	/* These are not parsed. */
	struct job_viewer viewer;
	bool coarse_only;	   /* the reader may not resolve less than a second */
	const struct layout *live; /* has the Prometheus names, which are not stored */
};
