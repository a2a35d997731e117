/* Keeps a node_state up to date through workers, and connects again when the daemon has gone. */
#pragma once

#include "client/fetch/api.h"
#include "client/top/node_state.h"

enum {
	FEED_PULSE,	 /* follows the node's stream */
	FEED_DETAILS,	 /* after each of its values, asks for all else that is on the screen */
	FEED_HISTORY,	 /* may have to queue behind other people's queries */
	FEED_ENDED_JOBS, /* so may this */
	N_FEED_WORKERS
};

/* Start from { api, metrics, node_state }. */
struct poller {
	struct api *api;
	const char *metrics; /* as the user gave them, or NULL */
	struct node_state *node_state;

	struct worker workers[N_FEED_WORKERS];
	int64_t connect_ns, survey_ns, ended_jobs_ns; /* when each is next due */
	bool history_due, details_due, details_awaited;
	bool changed; /* set when the node_state has changed */

	char *mapped; /* the metric and the level last asked for */
	enum level level;

	int refusal; /* not 0 if the very first answer blamed the user; the node's problem says why
		      */
};

/*
 * Takes in what has come, and asks for what is due. metric may be NULL. It never waits for the
 * daemon, and fails only if this machine cannot start a worker.
 */
MUST_CHECK int poller_tend(struct poller *feed, const char *metric, enum level level,
			   struct error *err);
void poller_stop(struct poller *feed);
