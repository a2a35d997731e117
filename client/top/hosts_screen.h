/* The screen of several nodes: a row for each. It is built from messages, and does no I/O. */
#pragma once

#include "client/top/border.h"
#include "client/top/latest_snapshot.h"
#include "client/top/listing.h"

struct listed_host {
	const char *name;
	struct latest_snapshot latest;
	struct trend trend; /* of its first metric */
};

/* Call hosts_screen_age() before each use. */
struct hosts_screen {
	int64_t step_ns;
	bool keep_order; /* the user named the metrics, so their order stays */
	int64_t started_ns, now_ns;

	struct listed_host *nodes;
	size_t n;
	struct listing_cursor cursor;
	struct text_page page;
};

void hosts_screen_init(struct hosts_screen *screen, int64_t step_ns, bool keep_order,
		       int64_t now_ns);
void hosts_screen_add(struct hosts_screen *screen, const char *name); /* borrows name */

/* The message's topic is the node's index. */
void hosts_screen_take(struct hosts_screen *screen, const struct message *message);
void hosts_screen_age(struct hosts_screen *screen, int64_t now_ns);

/* Returns the index of the node that the action opens, or -1. */
long hosts_screen_act(struct hosts_screen *screen, enum action action);

void hosts_screen_draw(struct hosts_screen *screen, struct canvas *canvas);
void hosts_screen_free(struct hosts_screen *screen);
