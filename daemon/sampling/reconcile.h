/*
 * Keeps the open counters in step with the settings. Start, reload, hotplug, resume from suspend
 * and pauses all end in the same scan. It belongs to the main thread.
 */
#pragma once

#include "daemon/sampling/pauses.h"
#include "daemon/sampling/sampler.h"
#include "source/scanner.h"

struct reconciler;

struct reconciler_hooks {
	void *context;

	/* After each scan. */
	void (*scanned)(void *context, const struct source_set *set);

	/* In each step: adds the CPUs whose counters jobs have paused. */
	void (*apply_pauses)(void *context, bool node_wide, struct idset *cpus);

	/* At the end of each step, when the counters are as the pauses want them. */
	void (*settled)(void *context);
};

/* Scans, and makes a sampler that is not started yet. */
struct reconciler *reconciler_new(struct host *host, struct scanner *scanner, struct pauses *pauses,
				  const struct settings *settings,
				  const struct reconciler_hooks *hooks,
				  const struct sampler_hooks *sampler_hooks);
struct sampler *reconciler_sampler(const struct reconciler *reconciler);
void reconciler_free(struct reconciler *reconciler); /* with the sampler; accepts NULL */

/* The settings, here and above, must live until they are replaced. */
void reconciler_configure(struct reconciler *reconciler, const struct settings *settings);

/* Does what is due. Call it again when the main thread is woken, or at the time that it returns. */
int64_t reconciler_step(struct reconciler *reconciler);
