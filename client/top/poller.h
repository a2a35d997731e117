/* Keeps a node's state up to date through workers, and connects again when the daemon has gone. */
#pragma once

#include "client/fetch/api.h"
#include "client/top/node_state.h"

enum {
	WORKER_STREAM,	   /* follows the node's stream */
	WORKER_DETAILS,	   /* after each event of the stream, fetches the other panes */
	WORKER_HISTORY,	   /* may have to queue behind other people's queries */
	WORKER_ENDED_JOBS, /* may have to queue too */
	WORKER_PROCESSES,  /* waits for the daemon to look */
	N_POLLER_WORKERS
};

struct poller {
	struct api *api;
	const char *metrics; /* as the user gave them, or NULL */
	struct node_state *node_state;

	struct worker workers[N_POLLER_WORKERS];
	int64_t connect_ns, metadata_ns, ended_jobs_ns, processes_ns; /* when each is next due */
	bool history_due, details_due, details_awaited;
	bool changed; /* set when node_state has changed */

	char *map_metric; /* the metric and the level of the map, as last asked for */
	enum level level;

	/* The status of the very first reply if it refused the query or the user; otherwise 0. */
	int refusal;
};

void poller_init(struct poller *poller, struct api *api, const char *metrics,
		 struct node_state *node_state);

/*
 * Takes in what has come, and asks for what is due. metric may be NULL. It never waits for the
 * daemon, and fails only if this machine cannot start a worker.
 */
MUST_CHECK int poller_update(struct poller *poller, const char *metric, enum level level,
			     struct error *err);
void poller_stop(struct poller *poller);
