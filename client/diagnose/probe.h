/* Where doctor and selftest get their values: a daemon, or counters that they open themselves. */
#pragma once

#include "base/host.h"
#include "base/strset.h"
#include "client/args.h"
#include "model/series_set.h"
#include "source/settings.h"

extern const struct option_spec option_local;

struct probe;

/* A function that fills an observation first frees what it held. */
struct probe_ops {
	/* Observes a short while, as soon as the sources have something to say. */
	int (*sample)(struct probe *probe, struct series_set *out, struct error *err);

	/*
	 * The observation begins as start returns. It ends with finish, or for a daemon with the
	 * last interval before that. It has at least the metrics cpu.* and memory.*.
	 */
	int (*start)(struct probe *probe, struct error *err);
	int (*finish)(struct probe *probe, struct series_set *out, struct error *err);
	void (*close)(struct probe *probe);
};

/* The first member of each kind's own structure. */
struct probe {
	const struct probe_ops *ops;
	char *host_name;
	char *daemon;	   /* "hwtallyd 1.0, pid 7", or NULL for counters of our own */
	bool remote;	   /* the daemon has another host name than we have */
	double interval_s; /* the daemon's; 0 without one */
	struct strset notes;
};

/*
 * The daemon; but with --local, or if none was named and none answers, counters of our own under
 * the settings given.
 */
MUST_CHECK int probe_open(const struct args *args, const struct settings *settings,
			  struct probe **out, struct error *err);
void probe_close(struct probe *probe); /* accepts NULL */

/* The two kinds. The host, and the definitions in the settings, must outlive the probe. */
MUST_CHECK int probe_open_daemon(const struct args *args, struct probe **out, struct error *err);
struct probe *probe_open_local(struct host *host, const struct settings *settings);
