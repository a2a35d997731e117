/* The screen of several nodes: a row for each. It is built from messages, and does no I/O. */
#pragma once

#include "client/top/border.h"
#include "client/top/listing.h"
#include "client/top/sighting.h"

struct roster_node {
	const char *name;
	struct sighting sighting;
	struct trend trend; /* of its first metric */
};

/* Start from { step_ns, in_order, now_ns }, and call roster_age() before each use. */
struct roster {
	int64_t step_ns;
	bool in_order; /* the user named the metrics, so their order stays */
	int64_t started_ns, now_ns;

	struct roster_node *nodes;
	size_t n;
	struct cursor cursor;
	struct page page;
};

void roster_add(struct roster *roster, const char *name); /* which it borrows */

/* The topic is the node's place. */
void roster_take(struct roster *roster, const struct message *message);
void roster_age(struct roster *roster, int64_t now_ns);

/* Returns the place of a node that the key asks to look at, or -1. */
long roster_act(struct roster *roster, enum action action);

void roster_draw(struct roster *roster, struct canvas *canvas);
void roster_free(struct roster *roster);
