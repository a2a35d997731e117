/* The events of -e: a list as perf takes it, in which NAME= may precede an item. */
#pragma once

#include "client/args.h"
#include "source/settings.h"

extern const struct option_spec option_event;

/* Each failure is a usage error. Call event_options_free() even after a failure. */
MUST_CHECK int event_options_read(const struct args *args, struct definitions *events,
				  struct error *err);
void event_options_free(struct definitions *events);
