/* What the keys do on the screen of one node. */
#include "client/top/node_screen.h"
#include "client/top/node_tables.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

int node_screen_place(const struct node_screen *screen)
{
	for (size_t i = 0; i < screen->node_state->n_metrics; i++)
		if (strcmp(screen->node_state->metrics[i]->metric, screen->metric) == 0)
			return (int)i;
	return 0;
}

const struct reading *node_screen_selected(const struct node_screen *screen)
{
	return screen->node_state->n_metrics
		       ? screen->node_state->metrics[node_screen_place(screen)]
		       : NULL;
}

struct listing node_screen_listing(const struct node_screen *screen, enum pane pane)
{
	struct listing listing =
		pane == PANE_JOBS ? node_tables_jobs(screen->node_state)
				  : node_tables_parts(screen->node_state,
						      pane == PANE_GPUS ? LEVEL_GPU : LEVEL_SOCKET);

	listing.key = (char)('1' + pane);
	return listing;
}

static void choose_metric(struct node_screen *screen, enum action action)
{
	int n = (int)screen->node_state->n_metrics, place = node_screen_place(screen);

	if (!n)
		return;
	if (action == ACTION_NEXT_METRIC || action == ACTION_PREVIOUS_METRIC)
		place = (place + (action == ACTION_NEXT_METRIC ? 1 : n - 1)) % n;
	place = keys_move(action, place, n, screen->cursors[PANE_METRICS].page);
	snprintf(screen->metric, sizeof(screen->metric), "%s",
		 screen->node_state->metrics[place]->metric);
}

/* Goes round the levels at which the metric is measured, so that each press shows another. */
static void choose_level(struct node_screen *screen, bool coarser)
{
	const struct reading *selected = node_screen_selected(screen);
	int finest = selected ? (int)node_state_finest(screen->node_state, selected->metric)
			      : LEVEL_NODE;
	int n = N_CPU_LEVELS - finest, place = MAX((int)screen->level - finest, 0);

	if (n > 1)
		screen->level = (enum level)(finest + (place + (coarser ? 1 : n - 1)) % n);
}

static bool takes_focus(const struct node_screen *screen, enum pane pane)
{
	if (pane < PANE_SOCKETS)
		return pane == PANE_METRICS || screen->zoomed;
	struct listing listing = node_screen_listing(screen, pane);
	bool has_rows = listing.n_rows > 0;

	listing_free(&listing);
	return has_rows;
}

static void choose_pane(struct node_screen *screen, enum action action)
{
	if (action >= ACTION_ZOOM) {
		enum pane pane = (enum pane)(action - ACTION_ZOOM);

		screen->zoomed = !screen->zoomed || screen->focus != pane;
		screen->focus = pane;
	} else if (action == ACTION_NEXT_PANE || action == ACTION_PREVIOUS_PANE) {
		do
			screen->focus =
				(screen->focus + (action == ACTION_NEXT_PANE ? 1 : N_PANES - 1)) %
				N_PANES;
		while (!takes_focus(screen, screen->focus));
	} else {
		screen->zoomed = action == ACTION_OPEN && !screen->zoomed;
	}
	if (!screen->zoomed && !takes_focus(screen, screen->focus))
		screen->focus = PANE_METRICS;
}

static void act_on_table(struct node_screen *screen, enum pane pane, enum action action)
{
	struct listing listing = node_screen_listing(screen, pane);

	listing_act(&listing, &screen->cursors[pane], action);
	listing_free(&listing);
}

bool node_screen_act(struct node_screen *screen, enum action action)
{
	bool in_table = screen->focus >= PANE_SOCKETS;

	if (page_act(&screen->page, action) || action == ACTION_OTHER)
		return true;
	if (action == ACTION_BACK && !screen->zoomed)
		return false;
	if (action >= ACTION_ZOOM || action == ACTION_BACK || action == ACTION_OPEN ||
	    action == ACTION_NEXT_PANE || action == ACTION_PREVIOUS_PANE)
		choose_pane(screen, action);
	else if (action == ACTION_COARSER || action == ACTION_FINER)
		choose_level(screen, action == ACTION_COARSER);
	else if (action == ACTION_NEXT_SORT || action == ACTION_PREVIOUS_SORT ||
		 action == ACTION_REVERSE)
		act_on_table(screen, in_table ? screen->focus : PANE_JOBS, action);
	else if (in_table && action != ACTION_NEXT_METRIC && action != ACTION_PREVIOUS_METRIC)
		act_on_table(screen, screen->focus, action);
	else if (action == ACTION_LEFT || action == ACTION_RIGHT)
		choose_level(screen, action == ACTION_RIGHT);
	else
		choose_metric(screen, action);
	return true;
}
