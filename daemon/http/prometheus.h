/* The names under which metrics appear in /metrics. */
#pragma once

#include "model/catalog.h"

struct family {
	const char *name;
	const char *help;	   /* NULL: the metric's description */
	const char *label, *value; /* what tells it from other metrics of the family, or NULL */
	bool counter;
};

struct family prometheus_family(const struct metric *metric);
