/* Splits a byte stream into server-sent events (WHATWG HTML, "Parsing an event stream"). */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdbool.h>

#define SSE_MAX_EVENT (64 << 20)

/* name is "" unless the event has one. Anything but 0 stops the stream. */
typedef int sse_event_fn(void *context, const char *name, const struct text *data,
			 struct error *err);

struct sse {
	sse_event_fn *take;
	void *context;
	struct text line, name, data;
	bool has_data, after_cr;
};

void sse_init(struct sse *sse, sse_event_fn *take, void *context);

/*
 * The bytes may be cut anywhere, and an event that never ends is never passed on. Returns 0, what
 * take returned, or a failure for an event beyond SSE_MAX_EVENT.
 */
MUST_CHECK int sse_feed(struct sse *sse, const char *bytes, size_t n, struct error *err);
void sse_free(struct sse *sse);
