/* A fake Skylake server with cgroups, and the daemon's parts on it, which are ticked by hand. */
#pragma once

#include "daemon/state.h"
#include "tests/support/fake_host.h"

#define WORLD_MOUNT "/no/such/cgroup"
#define WORLD_SCOPE "system.slice/slurmstepd.scope"

struct jobs_world {
	struct fake_host *fake;
	struct host *host; /* the fake's, unless a test wraps it before the start */
	struct settings settings;
	struct job_settings job_settings;
	struct store_limits limits;
	char *folder, *db_path; /* without the second, nothing is stored */
	int inotify;		/* -1 at first, so that the cgroups are polled */
	int n_made;

	/* While it runs. */
	struct scanner *scanner;
	struct daemon_state daemon;
	struct reconciler *reconciler;
	struct store *store;
	struct frame *stored;
	int n_ticks;
};

/* Two sockets. CPU n retires (n + 1) * 1e6 of every core event a second; a socket takes 100 W. */
struct jobs_world *jobs_world_new(int n_cpus);
void jobs_world_free(struct jobs_world *world);

void jobs_world_start(struct jobs_world *world);
void jobs_world_stop(struct jobs_world *world);
void jobs_world_kill(struct jobs_world *world); /* stops without saving anything */

/* Each tick is a second, and every fifth is followed by a flush. */
void jobs_world_tick(struct jobs_world *world, int n);
void jobs_world_flush(struct jobs_world *world);

/* Makes a cgroup with one process of a user in its folder inner, and returns the pid. */
int jobs_world_make(struct jobs_world *world, const char *path, const char *inner, const char *cpus,
		    int uid);
void jobs_world_remove(struct jobs_world *world, const char *path, const char *inner);

/* Its parent is process 1000. */
void jobs_world_spawn(struct jobs_world *world, int pid, int uid, int start_ticks,
		      const char *command);
