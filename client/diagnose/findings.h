/* What doctor makes of an observation: the metrics that work, and the others by cause. */
#pragma once

#include "client/diagnose/machine.h"
#include "client/diagnose/observation.h"

struct cause {
	const char *reason; /* a reason's name, or "implausible" */
	char *detail;
	char *remedy; /* may be NULL */
};

/* A metric has one for each of its causes, or else just one without. */
struct finding {
	char *metric;
	bool available; /* it has a value somewhere */
	long cause;	/* an index, or -1 */
	char *scopes;	/* to which the cause applies, as "cpu4-7"; NULL for all */
};

struct findings {
	struct finding *findings;
	size_t n_findings;
	struct cause *causes;
	size_t n_causes;
};

/* Without a machine there are no remedies. own is as for remedy_for(). */
struct findings findings_make(const struct observation *observation, const struct machine *machine,
			      bool own);
void findings_free(struct findings *findings);
