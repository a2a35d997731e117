/*
 * The live queries of recent requests, with the last answer of each. A repeated request reuses the
 * plan, keeps its fast sampler alive, and between two frames costs no arithmetic at all.
 */
#pragma once

#include "daemon/http/live_query.h"

struct cache;

struct cache_entry {
	struct live_query live;

	/* What the query's values, and the response if there is one, were made from. */
	struct frame *from, *to;
	struct MHD_Response *response;

	char *key;
	int users;
	int64_t used_ns;
};

struct cache *cache_new(void);
void cache_free(struct cache *cache);

/* Finds or opens the request's entry, and keeps it until cache_release(). */
MUST_CHECK int cache_acquire(struct cache *cache, struct request *request, const char *metrics,
			     struct cache_entry **out, struct error *err);
void cache_release(struct cache_entry *entry); /* accepts NULL */

/*
 * Brings the values up to these frames, and drops the response if that changed anything. It refuses
 * while the sampler is stalled, since the frames would pass for the present.
 */
MUST_CHECK int cache_measure(struct cache_entry *entry, struct frame *from, struct frame *to,
			     struct error *err);

/* Closes what has not been used for a while, and returns when to call it next. */
int64_t cache_expire(struct cache *cache);
