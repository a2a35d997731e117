/* The screen of one node: where its panes go, and what the keys do to them. */
#pragma once

#include "client/top/border.h"
#include "client/top/listing.h"
#include "client/top/node_state.h"

/* In the order of their keys, from '1'. */
enum pane {
	PANE_METRICS,
	PANE_MAP,
	PANE_SOCKETS,
	PANE_GPUS,
	PANE_JOBS,
	PANE_DEVICES,
	PANE_PROCESSES,
	N_PANES
};

struct node_screen {
	const struct node_state *node_state;
	const char *name; /* with --hosts, the node's name in the list; otherwise NULL */

	char metric[256]; /* the selected one; if there is no such metric, the first */
	enum level level;
	enum pane focus;
	bool zoomed; /* the pane in focus is alone */
	struct listing_cursor cursors[N_PANES];
	struct text_page page;
};

void node_screen_init(struct node_screen *screen, const struct node_state *node_state);

/* NULL if the node has no metric at all. */
const struct series *node_screen_selected(const struct node_screen *screen);

/* Returns false if the key asks to leave this screen. */
bool node_screen_act(struct node_screen *screen, enum action action);

void node_screen_draw(struct node_screen *screen, struct canvas *canvas);
