/*
 * How each built-in metric and each figure of a job's report behaves, on any node. The top of
 * schema/catalog.ini explains the members.
 */
#pragma once

#include "model/topology.h"

#include <stdbool.h>

#define NO_RANKING 50 /* behind every headline */

/* A string that the catalog leaves out is NULL. */
struct builtin {
	const char *name, *unit, *description, *prometheus;
	const char *missing; /* why a node that gives it no formula lacks it */
	bool absent;	     /* such a node shows it only on request */

	const char *device_kind;
	bool of_hardware; /* no process or cgroup has it, only the CPUs or devices at this level: */
	enum level level;
	bool own;	    /* a job has its own value, and never takes the node's */
	bool node_only;	    /* no job has it */
	const char *weight; /* the metric whose count weighs it in a merge */

	bool figure;	      /* only a job's report has it */
	bool of_cgroups;      /* and a run's has not */
	const char *count_of; /* the metric whose count over the job this figure is */

	int headline, banner; /* its places in views of a node, and in a report's banner */
	const char *label;    /* in the banner */
	const char *group, *title, *column;

	struct {
		const char *text, *share_of;
		double above, below; /* NaN if there is no such limit */
	} warning;
};

/* All of them, in the catalog's order. Make the first call on the thread that reads INI text. */
const struct builtin *builtin_list(size_t *n);

/* For any other name, such as that of a site's metric, one whose name is NULL. */
NEVER_NULL const struct builtin *builtin_find(const char *name);
