/* The screen of several nodes: a row for each. It is built from messages, and does no I/O. */
#pragma once

#include "client/top/border.h"
#include "client/top/latest_snapshot.h"
#include "client/top/listing.h"

struct listed_host {
	const char *name;
	struct latest_snapshot sighting;
	struct trend trend; /* of its first metric */
};

/* Start from { step_ns, in_order, now_ns }, and call hosts_screen_age() before each use. */
struct hosts_screen {
	int64_t step_ns;
	bool in_order; /* the user named the metrics, so their order stays */
	int64_t started_ns, now_ns;

	struct listed_host *nodes;
	size_t n;
	struct cursor cursor;
	struct page page;
};

void hosts_screen_add(struct hosts_screen *hosts_screen, const char *name); /* which it borrows */

/* The topic is the node's place. */
void hosts_screen_take(struct hosts_screen *hosts_screen, const struct message *message);
void hosts_screen_age(struct hosts_screen *hosts_screen, int64_t now_ns);

/* Returns the place of a node that the key asks to look at, or -1. */
long hosts_screen_act(struct hosts_screen *hosts_screen, enum action action);

void hosts_screen_draw(struct hosts_screen *hosts_screen, struct canvas *canvas);
void hosts_screen_free(struct hosts_screen *hosts_screen);
