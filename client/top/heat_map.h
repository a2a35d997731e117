/* One metric over the CPUs, or whatever else its level has, as large as the room allows. */
#pragma once

#include "client/top/canvas.h"
#include "client/top/node_state.h"

/*
 * The lines, of at most that many, that this node's CPUs take at that width. It does not depend on
 * the metric or the level, so that the panes stay where they are.
 */
int heat_map_height(const struct node_state *node_state, int width, int most);

void heat_map_draw(const struct node_state *node_state, char key, struct canvas *canvas,
		   struct area area);
