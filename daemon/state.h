/* What the daemon's threads share, and through which HTTP reaches the other parts. */
#pragma once

#include "daemon/identity.h"
#include "daemon/jobs/jobs.h"
#include "daemon/processes/watcher.h"
#include "daemon/sampling/reconcile.h"
#include "daemon/sampling/recorder.h"

#include <pthread.h>

/* The pointers are set before HTTP starts, and do not change while it runs. */
struct daemon_state {
	struct identity identity;
	struct sampler *sampler;
	struct pauses *pauses;
	struct jobs *jobs;
	struct watcher *watcher;
	struct recorder *recorder; /* NULL if no history is kept */
	char *db_path;

	int main_wakeup, http_wakeup;
	atomic_int n_waiting; /* requests; while there are none, a frame wakes nobody */

	pthread_mutex_t lock; /* covers the notes */
	char **notes;
	size_t n_notes;
	char *shm_note; /* or NULL */
};

void daemon_state_init(struct daemon_state *state);
void daemon_state_free(struct daemon_state *state); /* but not what it points to */

/* Tells waiting requests to check whether they are ready. */
void daemon_state_wake_http(struct daemon_state *state);

/* Sets sampler, and returns the reconciler that owns it and keeps the notes. pauses must be set. */
struct reconciler *daemon_state_new_reconciler(struct daemon_state *state, struct host *host,
					       struct scanner *scanner,
					       const struct settings *settings,
					       const struct sampler_hooks *sampler_hooks);

/* Replaces the note about shared memory, which may be NULL, and logs it if it is new. */
void daemon_state_set_shm_note(struct daemon_state *state, const char *note);

/* Appends the notes as a JSON array. */
void daemon_state_add_notes(struct daemon_state *state, struct text *out);
