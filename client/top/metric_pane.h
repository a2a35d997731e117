/* The node's own values: a list with sparklines, and a chart of the one that is selected. */
#pragma once

#include "client/top/canvas.h"
#include "client/top/node_state.h"

/* The lines that show this many metrics at that width. */
int metric_pane_height(size_t n, int width);

/* Returns how many metrics a page holds. */
int metric_pane_draw(const struct node_state *node, int selected, bool focused,
		     struct canvas *canvas, struct area area);

void metric_pane_chart(const struct node_state *node, const struct series *series,
		       struct canvas *canvas, struct area area);
