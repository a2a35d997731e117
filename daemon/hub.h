/* All that the HTTP side may know of the rest of the daemon. */
#pragma once

#include "daemon/identity.h"
#include "daemon/jobs/jobs.h"
#include "daemon/pauses.h"
#include "daemon/recorder.h"
#include "daemon/sampler.h"

#include <pthread.h>

/* The pointers are set before HTTP starts, and do not change while it runs. */
struct hub {
	struct identity identity;
	struct sampler *sampler;
	struct pauses *pauses;
	struct jobs *jobs;
	struct recorder *recorder; /* NULL if no history is kept */
	char *db_path;

	int main_bell, http_bell;
	atomic_int n_waiting; /* requests; while there are none, a frame wakes nobody */

	pthread_mutex_t lock; /* covers the notes */
	char **notes;
	size_t n_notes;
	char *shm_note; /* or NULL */
};

void hub_init(struct hub *hub);
void hub_free(struct hub *hub); /* but not what it points to */

/* Tells waiting requests to look again. */
void hub_wake_http(struct hub *hub);

/* Replaces the notes with copies of these, and logs those that are new. */
void hub_set_notes(struct hub *hub, char *const *notes, size_t n);

/* The same for the one note about shared memory, which may be NULL. */
void hub_set_shm_note(struct hub *hub, const char *note);

/* Appends the notes as a JSON array. */
void hub_add_notes(struct hub *hub, struct text *out);
