/* One metric over the CPUs, or whatever else its level has, as large as the room allows. */
#pragma once

#include "client/top/canvas.h"
#include "client/top/node_state.h"

/*
 * The lines that this node's CPUs take at that width, up to max_lines. The height does not depend
 * on the metric or the level, so that the panes stay where they are.
 */
int heat_map_height(const struct node_state *node, int width, int max_lines);

void heat_map_draw(const struct node_state *node, char key, struct canvas *canvas,
		   struct area area);
