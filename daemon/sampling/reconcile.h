/*
 * Keeps what is open in step with what is wanted. Start, reload, hotplug, resume from suspend and
 * pauses all end in the same scan. It belongs to the main thread.
 */
#pragma once

#include "daemon/state.h"
#include "source/scanner.h"

struct reconciler;

/* Scans, and gives the hub a sampler that is not started yet. The hub must have its pauses. */
struct reconciler *reconciler_new(struct daemon_state *hub, struct host *host,
				  struct scanner *scanner, const struct settings *settings,
				  const struct sampler_hooks *hooks);
void reconciler_free(struct reconciler *reconciler); /* with the sampler; accepts NULL */

/* The settings, here and above, must live until they are replaced. */
void reconciler_configure(struct reconciler *reconciler, const struct settings *settings);

/* Does what is due. Call it again when the hub's main bell rings, or at the time that it returns.
 */
int64_t reconciler_step(struct reconciler *reconciler);
