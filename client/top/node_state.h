/* All that is known about one node. It is built from messages, and does no I/O. */
#pragma once

#include "base/idset.h"
#include "client/fetch/reply.h"
#include "client/top/latest_snapshot.h"
#include "client/top/process_pane.h"
#include "client/top/trend.h"
#include "job/filter.h"

enum topic {
	/* These are snapshots. */
	TOPIC_NODE,
	TOPIC_PARTS, /* by socket, and so by device */
	TOPIC_MAP,   /* one metric, at the level chosen */
	TOPIC_JOB_VALUES,

	TOPIC_STATUS,
	TOPIC_CATALOG,
	TOPIC_TOPOLOGY,
	TOPIC_HISTORY,
	TOPIC_JOBS,
	TOPIC_ENDED_JOBS,
	TOPIC_PROCESSES,
	N_TOPICS
};

#define N_SNAPSHOT_TOPICS (TOPIC_JOB_VALUES + 1)

struct socket_members {
	char *name;
	struct idset cpus;
};

/* Call node_state_age() before each use. */
struct node_state {
	int64_t asked_ns; /* the time between values that the user wants */
	bool keep_order;  /* the user named the metrics, so their order stays */

	int64_t now_ns, step_ns;
	struct latest_snapshot latest[N_SNAPSHOT_TOPICS];
	json_t *status, *catalog;

	/* The series of the metrics that the node can measure, the headlines first. */
	const struct series **metrics;
	size_t n_metrics;

	struct strset trend_names;
	struct trend *trends;

	struct socket_members *sockets;
	size_t n_sockets;

	struct job_list jobs, ended_jobs; /* the last that came */
	int64_t jobs_at_ns;		  /* 0 before the first */
	bool jobs_fresh;
	char *jobs_problem;

	struct process_pane processes;
};

void node_state_init(struct node_state *node, int64_t asked_ns, bool keep_order);
void node_state_take(struct node_state *node, const struct message *message);
void node_state_age(struct node_state *node, int64_t now_ns);
void node_state_free(struct node_state *node);

/* The whole number of the daemon's intervals that is nearest to the time asked for. */
int64_t node_state_step(const json_t *status, int64_t asked_ns);

struct trend *node_state_trend(const struct node_state *node, const char *metric); /* or NULL */

/* From the catalog; "" and LEVEL_CPU until the catalog has come. */
const char *node_state_description(const struct node_state *node, const char *metric);
enum level node_state_finest(const struct node_state *node, const char *metric);
