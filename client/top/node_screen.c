/* Shares the screen of one node among its panes, and draws it. */
#include "client/top/node_screen.h"

#include "client/render/units.h"
#include "client/top/heat_map.h"
#include "client/top/metric_pane.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define WIDE 132 /* from here on, the metrics stand beside the chart and the map */
#define CHART N_PANES
#define LOWEST_CHART 6

struct claims {
	int heights[N_PANES + 1];
	int left;
	bool spaced; /* a blank line comes before the map and each table */
};

static void add_count(struct text *facts, double n, const char *noun)
{
	if (n >= 1)
		text_printf(facts, "%s%.0f %s%s", facts->length ? ", " : "", n, noun,
			    n > 1 ? "s" : "");
}

static void draw_header(const struct node_screen *screen, struct canvas *canvas, struct area *area)
{
	const struct node_state *node_state = screen->node_state;
	const struct latest_snapshot *node = &node_state->sightings[TOPIC_NODE];
	struct time_text clock = human_clock(node->snapshot.time_ns, 0);
	struct text facts = { 0 }, words = { 0 };

	text_add(&facts, "");
	add_count(&facts, reply_number_at(node_state->status, "cpus"), "CPU");
	add_count(&facts, (double)node_state->n_sockets, "socket");
	add_count(&facts, (double)json_array_size(json_object_get(node_state->status, "gpus")),
		  "GPU");
	if (node_state->jobs_fresh)
		add_count(&facts,
			  (double)json_array_size(json_object_get(node_state->jobs, "jobs")),
			  "job");
	if (node->fresh)
		text_printf(&words, "every %s  %s", duration_format(node_state->step_ns).text,
			    clock.text);
	else
		text_add(&words, node->at_ns || node->problem ? "no data" : "connecting");
	border_header(canvas, area, screen->name ?: node->snapshot.host ?: "", facts.data, words.data);

	text_clear(&words);
	if (node->at_ns)
		text_printf(
			&words, "No values since %s, %s ago: ", clock.text,
			human_quantity(
				floor((double)(node_state->now_ns - node->at_ns) / SECOND_NS), "s")
				.text);
	text_printf(&words, "%s. Trying again.", node->problem ?: "the daemon does not answer");
	if (!node->fresh && (node->at_ns || node->problem))
		border_alarm(canvas, area, words.data);
	text_free(&words);
	text_free(&facts);
}

/* The node's own values only say that less was counted. */
static const struct reading *find_lost_gpu(const struct snapshot *parts)
{
	for (size_t i = 0; i < parts->n_readings; i++) {
		const struct reading *reading = &parts->readings[i];

		if (string_after(reading->scope, "gpu") && reading->reason &&
		    strcmp(reading->reason, "lost") == 0)
			return reading;
	}
	return NULL;
}

/* One cause speaks for all: first one that the user can lift, and else that of the first headline.
 */
static void draw_note(const struct node_screen *screen, struct canvas *canvas, struct area *area)
{
	const struct snapshot *node = &screen->node_state->sightings[TOPIC_NODE].snapshot;
	const struct latest_snapshot *parts = &screen->node_state->sightings[TOPIC_PARTS];
	const struct reading *selected = node_screen_selected(screen), *first = NULL;
	const struct reading *lost = find_lost_gpu(&parts->snapshot);
	int n = 0, best = 0;
	char *prose = NULL;

	for (size_t i = 0; i < node->n_readings; i++) {
		const struct reading *reading = &node->readings[i];

		if (!reading->unmeasurable)
			continue;
		int rank = node_state_rank(reading->metric) -
			   1000 * (strcmp(reading->reason, "denied") == 0);

		if (!n++ || rank < best) {
			first = reading;
			best = rank;
		}
	}
	if (screen->node_state->sightings[TOPIC_NODE].fresh && parts->at_ns && !parts->fresh)
		prose = xasprintf("Only the node's own values are coming: %s",
				  parts->problem ?: "the daemon is slow to answer");
	else if (selected && selected->reason && *selected->detail)
		prose = xasprintf("%s is missing: %s", selected->metric, selected->detail);
	else if (lost)
		prose = xasprintf("No %s of %s (u): %s", lost->metric, lost->scope, lost->detail);
	else if (n > 1)
		prose = xasprintf("No %s and %d more (u): %s", first->metric, n - 1, first->detail);
	else if (n)
		prose = xasprintf("No %s: %s", first->metric, first->detail);
	if (prose)
		border_note(canvas, area, INK_MUTED, prose);
	free(prose);
}

/* Lets a pane grow towards a height. One that would stay under least gets nothing. */
static void claim(struct claims *claims, int pane, int height, int least)
{
	int more = MIN(height - claims->heights[pane], claims->left);

	if (more > 0 && claims->heights[pane] + more >= least) {
		claims->heights[pane] += more;
		claims->left -= more;
	}
}

/* In rounds, so that each pane has a little before any has much. */
static struct claims share_out(const struct node_state *node_state, const struct listing *tables,
			       struct area area, int map_width)
{
	static const struct {
		size_t metrics, rows[N_PANES];
		int map, chart;
	} rounds[] = {
		{ 8, { [PANE_SOCKETS] = 2, 2, 2 }, 5, 0 },
		{ 12, { [PANE_SOCKETS] = 2, 8, 4 }, 5, LOWEST_CHART },
		{ 16, { [PANE_SOCKETS] = 8, 16, 8 }, 9, 10 },
		{ 64, { [PANE_SOCKETS] = 64, 64, 1000 }, 9, 10 },
	};
	struct claims claims = { .left = area.height };
	bool wide = map_width < area.width;

	for (size_t r = 0; r < ARRAY_SIZE(rounds); r++) {
		if (!wide)
			claim(&claims, PANE_METRICS,
			      metric_pane_height(MIN(node_state->n_metrics, rounds[r].metrics),
						 area.width),
			      2);
		int room = claims.heights[PANE_MAP] + claims.left;

		if (room >= 2)
			claim(&claims, PANE_MAP,
			      heat_map_height(node_state, map_width, MIN(rounds[r].map, room)), 2);
		if (wide)
			claim(&claims, CHART, MAX(rounds[r].chart, LOWEST_CHART), 1);
		for (int pane = PANE_JOBS; pane >= PANE_SOCKETS; pane--) {
			size_t rows = MIN(tables[pane].n_rows, rounds[r].rows[pane]);

			if (rows || pane == PANE_JOBS)
				claim(&claims, pane, 1 + (int)rows, rows ? 2 : 1);
		}
		claim(&claims, CHART, rounds[r].chart, LOWEST_CHART);
	}
	int gaps = 0;

	for (int pane = PANE_MAP; pane < N_PANES; pane++)
		gaps += claims.heights[pane] > 0;
	claims.spaced = claims.left >= gaps;
	claims.left -= claims.spaced ? gaps : 0;
	claim(&claims, CHART, area.height, LOWEST_CHART);
	return claims;
}

static void draw_panes(struct node_screen *screen, struct listing *tables, struct canvas *canvas,
		       struct area area)
{
	static const int order[] = { PANE_METRICS, CHART,     PANE_MAP,
				     PANE_SOCKETS, PANE_GPUS, PANE_JOBS };
	const struct reading *selected = node_screen_selected(screen);
	bool beside = area.width >= WIDE && (!screen->zoomed || screen->focus == PANE_METRICS);
	int side = beside ? area.width * 2 / 5 : 0;
	struct claims claims = { .left = area.height };

	if (!screen->zoomed) {
		claims = share_out(screen->node_state, tables, area,
				   area.width - (beside ? side + 2 : 0));
	} else if (screen->focus == PANE_METRICS) {
		claim(&claims, CHART, beside ? area.height : area.height / 2, LOWEST_CHART);
		claim(&claims, PANE_METRICS, area.height, 0);
	} else {
		claims.heights[screen->focus] = area.height;
	}
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		int pane = order[i];

		area.y += claims.spaced && claims.heights[pane] && pane != PANE_METRICS &&
			  pane != CHART;
		struct area place = { area.x, area.y, area.width, claims.heights[pane] };

		area.y += place.height;
		if (beside && pane == PANE_METRICS)
			place = (struct area){ area.x, place.y, side,
					       claims.heights[CHART] + claims.spaced +
						       claims.heights[PANE_MAP] };
		else if (beside && (pane == CHART || pane == PANE_MAP))
			place = (struct area){ side + 2, place.y, area.width - side - 2,
					       place.height };
		if (!place.height)
			continue;
		if (pane == PANE_METRICS)
			screen->cursors[pane].page =
				metric_pane_draw(screen->node_state, node_screen_place(screen),
						 screen->focus == PANE_METRICS, canvas, place);
		else if (pane == PANE_MAP)
			heat_map_draw(screen->node_state, '1' + PANE_MAP, canvas, place);
		else if (pane != CHART)
			listing_draw(&tables[pane], &screen->cursors[pane],
				     (int)screen->focus == pane, canvas, place);
		else if (selected)
			metric_pane_chart(screen->node_state, selected, canvas, place);
	}
}

static void draw_page(struct node_screen *screen, struct canvas *canvas, struct area area)
{
	const struct snapshot *snapshots[N_SIGHTINGS];
	struct text missing = { 0 };

	for (size_t i = 0; i < N_SIGHTINGS; i++)
		snapshots[i] = &screen->node_state->sightings[i].snapshot;
	page_add_missing(&missing, snapshots, N_SIGHTINGS, area.width);
	page_draw(&screen->page, missing.data, canvas, area);
	text_free(&missing);
}

void node_screen_draw(struct node_screen *screen, struct canvas *canvas)
{
	bool can_go_back = screen->zoomed || screen->name;
	const char *const hints[] = { "Esc",  "back", "m",    "metric", "l",	"level", "s",
				      "sort", "Tab",  "pane", "1-5",	"zoom", "u",	 "missing",
				      "?",    "help", "q",    "quit",	NULL };
	struct area area = { 0, 0, canvas->width, canvas->height };
	struct listing tables[N_PANES];

	draw_header(screen, canvas, &area);
	if (screen->page.shown) {
		draw_page(screen, canvas, area);
		return;
	}
	border_keys(canvas, &area, hints + (can_go_back ? 0 : 2));
	if (!screen->node_state->sightings[TOPIC_NODE].at_ns)
		return;
	draw_note(screen, canvas, &area);
	for (enum pane pane = PANE_SOCKETS; pane < N_PANES; pane++)
		tables[pane] = node_screen_listing(screen, pane);
	draw_panes(screen, tables, canvas, area);
	for (enum pane pane = PANE_SOCKETS; pane < N_PANES; pane++)
		listing_free(&tables[pane]);
}
