/* The thread that looks for the top processes, within a budget, and keeps them for the database. */
#pragma once

#include "daemon/jobs/jobs.h"
#include "store/query/process_history.h"

#define WATCHER_MIN_INTERVAL_NS (100 * MS_NS)
#define WATCHER_MAX_TOP 32

struct watcher;

struct watcher_settings {
	int64_t interval_ns;
	int64_t top; /* 0: it does not look */
};

struct watcher_hooks {
	void *context;
	void (*looked)(void *context); /* after each look, from the watcher's thread */
};

/* The host and the jobs are as for census_new(). With storing, watcher_save() will be called. */
struct watcher *watcher_start(struct host *host, struct jobs *jobs, bool storing,
			      const struct watcher_settings *settings,
			      const struct watcher_hooks *hooks);

/* Looks a last time, and leaves the rest for watcher_save(). Both accept NULL. */
void watcher_stop(struct watcher *watcher);
void watcher_free(struct watcher *watcher);

/* Any thread may call the rest. */

void watcher_configure(struct watcher *watcher, const struct watcher_settings *settings);
bool watcher_is_on(struct watcher *watcher);

/* Asks for a look, unless the last is fresh or the budget forbids one. */
void watcher_ask(struct watcher *watcher);
bool watcher_is_asked(struct watcher *watcher); /* until that look is done */

/* Adds the time between the last two looks to an empty list. */
void watcher_add_latest(struct watcher *watcher, struct job_viewer viewer,
			struct process_list *list);

/* Gives a request the stretches that the database may not have yet. */
void watcher_add_recent(struct watcher *watcher, struct process_request *request);

/* Queues the stretches that have ended. Call it before each flush. */
void watcher_save(struct watcher *watcher, struct store *store);
