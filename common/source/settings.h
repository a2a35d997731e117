/* What to count. */
#pragma once

#include "base/idset.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A line of [events] or [metrics]. */
struct definition {
	char *name, *text;
	char *origin; /* "FILE:LINE", or the flag that gave it */
};

struct definitions {
	struct definition *items;
	size_t n;
};

static inline void definitions_free(struct definitions *list)
{
	for (size_t i = 0; i < list->n; i++) {
		free(list->items[i].name);
		free(list->items[i].text);
		free(list->items[i].origin);
	}
	free(list->items);
}

enum oa_mode {
	OA_AUTO,
	OA_ALWAYS,
	OA_OFF,
};

struct settings {
	int64_t interval_ns;
	bool defaults; /* the built-in metrics, and not only the events below */
	bool paused;   /* the hardware counters are left to another program */
	struct definitions events, metrics;
	struct idset paused_cpus; /* CPUs of which only the core counters are paused */

	bool flops_detail;   /* spend counters on precision and vector width */
	bool topdown_detail; /* spend counters on the two parts of topdown.backend */
	char *metrics_dir;   /* the admin's own files like those of schema/metrics, or NULL */
	enum oa_mode oa;
	bool oa_gen11; /* OA on Gen11, where it constrains other programs */
	bool nvml_off; /* leave NVIDIA's GPUs alone */
};
