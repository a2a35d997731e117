/* All that is known about one node. It is built from messages, and does no I/O. */
#pragma once

#include "base/idset.h"
#include "client/top/sighting.h"
#include "client/top/trend.h"
#include "model/topology.h"

enum topic {
	/* These are snapshots. */
	TOPIC_NODE,
	TOPIC_PARTS, /* by socket, and so by GPU */
	TOPIC_MAP,   /* one metric, at the level chosen */
	TOPIC_JOB_VALUES,

	TOPIC_STATUS,
	TOPIC_CATALOG,
	TOPIC_MEMBERS, /* {"socket0": "0-63,128-191", ...} */
	TOPIC_HISTORY,
	TOPIC_JOBS,
	TOPIC_ENDED_JOBS,
	N_TOPICS
};

#define N_SIGHTINGS (TOPIC_JOB_VALUES + 1)

struct socket_members {
	char *name;
	struct idset cpus;
};

/* Start from { asked_ns, in_order }, and call portrait_age() before each use. */
struct portrait {
	int64_t asked_ns; /* the time between values that the user wants */
	bool in_order;	  /* the user named the metrics, so their order stays */

	int64_t now_ns, step_ns;
	struct sighting sightings[N_SIGHTINGS];
	json_t *status, *catalog;

	/* Those of the node's readings that it can measure, the headlines first. */
	const struct reading **metrics;
	size_t n_metrics;

	struct names trend_names;
	struct trend *trends;

	struct socket_members *sockets;
	size_t n_sockets;

	json_t *jobs, *ended_jobs; /* the last lists, or NULL */
	int64_t jobs_at_ns;
	bool jobs_fresh;
	char *jobs_problem;
};

void portrait_take(struct portrait *portrait, const struct message *message);
void portrait_age(struct portrait *portrait, int64_t now_ns);
void portrait_free(struct portrait *portrait);

/* The whole number of the daemon's intervals that is nearest to the time asked for. */
int64_t portrait_step(const json_t *status, int64_t asked_ns);

/* Headlines have the lowest ranks, and all other metrics share one. */
int portrait_rank(const char *metric);

const struct trend *portrait_trend(const struct portrait *portrait,
				   const char *metric); /* or NULL */

/* From the catalog; "" and LEVEL_CPU until that has come. */
const char *portrait_description(const struct portrait *portrait, const char *metric);
enum level portrait_finest(const struct portrait *portrait, const char *metric);
