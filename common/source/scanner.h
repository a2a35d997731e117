/*
 * Turns settings into open sources. Start, reload, hotplug, resume and pauses are all just another
 * scan: what is still wanted and still works stays open. Use it from one thread.
 */
#pragma once

#include "base/host.h"
#include "source/settings.h"
#include "source/source.h"

struct scanner;
struct source_kind;

/* Call it before starting any thread. The host must outlive it. */
struct scanner *scanner_new(struct host *host);
void scanner_free(struct scanner *scanner); /* free its sets first; accepts NULL */

/* The same for only some kinds. Their list ends with NULL, and must outlive it too. */
struct scanner *scanner_new_for(struct host *host, const struct source_kind *const *kinds);

/* What a kind's open() has returned, or NULL while the kind is not open. */
void *scanner_state(const struct scanner *scanner, const struct source_kind *kind);

/* Finds mistakes in [events] and [metrics], with their origin. It opens nothing. */
MUST_CHECK int scanner_check(struct scanner *scanner, const struct settings *settings,
			     struct error *err);

/* Never fails: what cannot be counted is in the set with its reason. The caller owns the set. */
struct source_set *scanner_scan(struct scanner *scanner, const struct settings *settings);

/* Call it once the sets before the last one are freed. What a pause wants closed is then closed. */
void scanner_settle(struct scanner *scanner);

/* Whether a CPU, a device or a free counter has come or gone since the last scan. */
bool scanner_changed(struct scanner *scanner);

/* Whether a CPU that was counted before is offline now, and so may be back at any moment. */
bool scanner_misses_cpus(const struct scanner *scanner);

/* Makes the next scan open every counter anew, as it must after a suspend. */
void scanner_distrust(struct scanner *scanner);
