/* The screen of one node: its tables, what the keys do, and the layout of its panes. */
#include "client/top/node_screen.h"

#include "client/render/units.h"
#include "client/top/heat_map.h"
#include "client/top/metric_pane.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define WIDE 132 /* from this width on, the metrics stand beside the chart and the map */
#define CHART N_PANES
#define MIN_CHART_HEIGHT 6

struct pane_heights {
	int heights[N_PANES + 1]; /* by pane, and then CHART */
	int left;		  /* lines that no pane has yet */
	bool spaced;		  /* a blank line comes before the map and each table */
};

void node_screen_init(struct node_screen *screen, const struct node_state *node_state)
{
	*screen = (struct node_screen){ .node_state = node_state };
	strcpy(screen->cursors[PANE_PROCESSES].sort, ROW_CPUS_USED);
}

static struct listing list_parts(const struct node_state *node_state, enum level level)
{
	const struct latest_snapshot *parts = &node_state->latest[TOPIC_PARTS];
	struct listing listing;

	listing_init(&listing, level_name(level), node_state->keep_order);
	listing.empty = parts->problem ?: "none that has any of these metrics";
	for (size_t i = 0; i < parts->snapshot.n_series; i++) {
		const struct series *series = &parts->snapshot.series[i];

		if (level == LEVEL_DEVICE ? scope_is_of_devices(series->scope)
					  : string_after(series->scope, listing.name) != NULL)
			listing_put(&listing, listing_row(&listing, series->scope), series);
	}
	return listing;
}

static void put_job(const struct node_state *node_state, struct listing *listing,
		    const struct job_record *job)
{
	const struct job_row *peak = job_record_find(job, ROW_PEAK);
	const struct job_row *marks = job_record_find(job, ROW_WALL);
	const struct result cpus = { .value = (double)idset_count(&job->cpus), .coverage = 1 };
	struct result wall = marks ? marks->result : (struct result){ .coverage = 1 };
	struct listing_row *row = listing_row(listing, job->id);

	wall.value = node_state->jobs_fresh ? floor(job->wallclock) : NAN;
	row->tail = job->command;
	listing_put_text(listing, row, "user", job->user);
	listing_put_number(listing, row, "cpus", cpus, "");
	listing_put_number(listing, row, "time", wall, "s");
	if (node_state->jobs_fresh && peak && !peak->result.reason)
		listing_put(listing, row,
			    &(struct series){ .metric = ROW_PEAK,
					      .unit = peak->unit,
					      .results = (struct result *)&peak->result });
}

/* An ended job is left out if a newer job of the same id has a row. */
static void put_ended_job(struct listing *listing, const struct job_record *job)
{
	if (strset_has(&listing->row_keys, job->id))
		return;
	struct listing_row *row = listing_row(listing, job->id);
	size_t note = strset_printf(&listing->notes, "ended: %s  %s", human_outcome(job).text,
				    job->command ?: "");

	row->note = listing->notes.list[note];
	row->last = true;
}

static struct listing list_jobs(const struct node_state *node_state)
{
	const struct series_set *values = &node_state->latest[TOPIC_JOB_VALUES].snapshot;
	struct listing listing;

	listing_init(&listing, "job", node_state->keep_order);
	listing.tail = "command";
	listing.empty = node_state->jobs_problem;
	if (node_state->jobs_fresh)
		listing.empty = "none is running that you may see";
	for (size_t i = 0; !node_state->jobs_problem && i < node_state->jobs.n; i++)
		put_job(node_state, &listing, node_state->jobs.records[i]);
	for (size_t i = 0; i < values->n_series; i++) {
		const char *id = string_after(values->series[i].scope, "job:");

		if (id && strset_has(&listing.row_keys, id))
			listing_put(&listing, listing_row(&listing, id), &values->series[i]);
	}
	for (size_t i = 0; node_state->jobs_fresh && i < node_state->ended_jobs.n; i++)
		put_ended_job(&listing, node_state->ended_jobs.records[i]);
	return listing;
}

static int selected_index(const struct node_screen *screen)
{
	for (size_t i = 0; i < screen->node_state->n_metrics; i++)
		if (strcmp(screen->node_state->metrics[i]->metric, screen->metric) == 0)
			return (int)i;
	return 0;
}

const struct series *node_screen_selected(const struct node_screen *screen)
{
	return screen->node_state->n_metrics ? screen->node_state->metrics[selected_index(screen)]
					     : NULL;
}

/* The listing is valid until the node's state changes. */
static struct listing pane_listing(const struct node_screen *screen, enum pane pane)
{
	static const enum level levels[N_PANES] = { [PANE_SOCKETS] = LEVEL_SOCKET,
						    [PANE_GPUS] = LEVEL_GPU,
						    [PANE_DEVICES] = LEVEL_DEVICE };
	const struct node_state *node_state = screen->node_state;
	struct listing listing;

	if (pane == PANE_JOBS)
		listing = list_jobs(node_state);
	else if (pane == PANE_PROCESSES)
		listing =
			process_pane_list(&node_state->processes,
					  node_state->latest[TOPIC_NODE].fresh, node_state->now_ns);
	else
		listing = list_parts(node_state, levels[pane]);
	listing.key = (char)('1' + pane);
	return listing;
}

static void choose_metric(struct node_screen *screen, enum action action)
{
	int n = (int)screen->node_state->n_metrics, index = selected_index(screen);

	if (!n)
		return;
	if (action == ACTION_NEXT_METRIC || action == ACTION_PREVIOUS_METRIC)
		index = (index + (action == ACTION_NEXT_METRIC ? 1 : n - 1)) % n;
	index = keys_move(action, index, n, screen->cursors[PANE_METRICS].page);
	snprintf(screen->metric, sizeof(screen->metric), "%s",
		 screen->node_state->metrics[index]->metric);
}

/* Goes round the levels at which the metric is measured, so that each press shows another. */
static void choose_level(struct node_screen *screen, bool coarser)
{
	const struct series *selected = node_screen_selected(screen);
	int finest = selected ? (int)node_state_finest(screen->node_state, selected->metric)
			      : LEVEL_NODE;
	int n = N_CPU_LEVELS - finest, index = MAX((int)screen->level - finest, 0);

	if (n > 1)
		screen->level = (enum level)(finest + (index + (coarser ? 1 : n - 1)) % n);
}

static bool takes_focus(const struct node_screen *screen, enum pane pane)
{
	if (pane < PANE_SOCKETS)
		return pane == PANE_METRICS || screen->zoomed;
	struct listing listing = pane_listing(screen, pane);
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
	struct listing listing = pane_listing(screen, pane);

	listing_act(&listing, &screen->cursors[pane], action);
	listing_free(&listing);
}

bool node_screen_act(struct node_screen *screen, enum action action)
{
	bool in_table = screen->focus >= PANE_SOCKETS;

	if (text_page_act(&screen->page, action) || action == ACTION_OTHER)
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

static void add_count(struct text *facts, double n, const char *noun)
{
	if (n >= 1)
		text_printf(facts, "%s%.0f %s%s", facts->length ? ", " : "", n, noun,
			    n > 1 ? "s" : "");
}

static void draw_header(const struct node_screen *screen, struct canvas *canvas, struct area *area)
{
	const struct node_state *node_state = screen->node_state;
	const struct latest_snapshot *node = &node_state->latest[TOPIC_NODE];
	struct time_text clock = human_clock(latest_snapshot_point(node).time_ns, 0);
	struct text facts = { 0 }, words = { 0 };

	text_add(&facts, "");
	add_count(&facts, reply_number_at(node_state->status, "cpus"), "CPU");
	add_count(&facts, (double)node_state->n_sockets, "socket");
	add_count(&facts, (double)json_array_size(json_object_get(node_state->status, "gpus")),
		  "GPU");
	if (node_state->jobs_fresh)
		add_count(&facts, (double)node_state->jobs.n, "job");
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

/* Only the values by GPU name a lost GPU. The node's totals just have less coverage. */
static const struct series *find_lost_gpu(const struct series_set *parts)
{
	for (size_t i = 0; i < parts->n_series; i++) {
		const struct series *series = &parts->series[i];

		if (string_after(series->scope, "gpu") && series->reason == REASON_LOST &&
		    !series->other_reason)
			return series;
	}
	return NULL;
}

/*
 * The note gives one cause of missing metrics: a denial, which the user can remedy, or else the
 * cause of the missing metric with the lowest rank.
 */
static void draw_note(const struct node_screen *screen, struct canvas *canvas, struct area *area)
{
	const struct series_set *node = &screen->node_state->latest[TOPIC_NODE].snapshot;
	const struct latest_snapshot *parts = &screen->node_state->latest[TOPIC_PARTS];
	const struct series *selected = node_screen_selected(screen), *first = NULL;
	const struct series *lost = find_lost_gpu(&parts->snapshot);
	int n = 0, best = 0;
	char *message = NULL;

	for (size_t i = 0; i < node->n_series; i++) {
		const struct series *series = &node->series[i];

		if (!series_is_unmeasurable(series))
			continue;
		int rank = builtin_find(series->metric)->headline -
			   1000 * (series->reason == REASON_DENIED);

		if (!n++ || rank < best) {
			first = series;
			best = rank;
		}
	}
	if (screen->node_state->latest[TOPIC_NODE].fresh && parts->at_ns && !parts->fresh)
		message = xasprintf("Only the node's own values are coming: %s",
				    parts->problem ?: "the daemon is slow to answer");
	else if (selected && selected->reason && *selected->detail)
		message = xasprintf("%s is missing: %s", selected->metric, selected->detail);
	else if (lost)
		message = xasprintf("No %s of %s (u): %s", lost->metric, lost->scope, lost->detail);
	else if (n > 1)
		message =
			xasprintf("No %s and %d more (u): %s", first->metric, n - 1, first->detail);
	else if (n)
		message = xasprintf("No %s: %s", first->metric, first->detail);
	if (message)
		border_note(canvas, area, INK_MUTED, message);
	free(message);
}

/* Grows a pane towards height. A pane that would stay under min_height gets no lines. */
static void grow_pane(struct pane_heights *layout, int pane, int height, int min_height)
{
	int more = MIN(height - layout->heights[pane], layout->left);

	if (more > 0 && layout->heights[pane] + more >= min_height) {
		layout->heights[pane] += more;
		layout->left -= more;
	}
}

/* Hands out lines in rounds, so that each pane has a few before any has many. */
static struct pane_heights lay_out(const struct node_state *node_state,
				   const struct listing *tables, struct area area, int map_width)
{
	static const struct {
		size_t metrics, rows[N_PANES];
		int map, chart;
	} rounds[] = {
		{ .metrics = 8, .rows = { [PANE_SOCKETS] = 2, 2, 2 }, .map = 5 },
		{ .metrics = 12,
		  .rows = { [PANE_SOCKETS] = 2, 8, 4, 0, 3 },
		  .map = 5,
		  .chart = MIN_CHART_HEIGHT },
		{ .metrics = 16,
		  .rows = { [PANE_SOCKETS] = 8, 16, 8, 4, 6 },
		  .map = 9,
		  .chart = 10 },
		{ .metrics = 64,
		  .rows = { [PANE_SOCKETS] = 64, 64, 1000, 64, 10 },
		  .map = 9,
		  .chart = 10 },
	};
	struct pane_heights layout = { .left = area.height };
	bool wide = map_width < area.width;

	for (size_t r = 0; r < ARRAY_SIZE(rounds); r++) {
		if (!wide)
			grow_pane(&layout, PANE_METRICS,
				  metric_pane_height(MIN(node_state->n_metrics, rounds[r].metrics),
						     area.width),
				  2);
		int room = layout.heights[PANE_MAP] + layout.left;

		if (room >= 2)
			grow_pane(&layout, PANE_MAP,
				  heat_map_height(node_state, map_width, MIN(rounds[r].map, room)),
				  2);
		if (wide)
			grow_pane(&layout, CHART, MAX(rounds[r].chart, MIN_CHART_HEIGHT), 1);
		for (int pane = N_PANES - 1; pane >= PANE_SOCKETS; pane--) {
			size_t rows = MIN(tables[pane].n_rows, rounds[r].rows[pane]);

			if (rows || pane == PANE_JOBS)
				grow_pane(&layout, pane, 1 + (int)rows, rows ? 2 : 1);
		}
		grow_pane(&layout, CHART, rounds[r].chart, MIN_CHART_HEIGHT);
	}
	int gaps = 0;

	for (int pane = PANE_MAP; pane < N_PANES; pane++)
		gaps += layout.heights[pane] > 0;
	layout.spaced = layout.left >= gaps;
	layout.left -= layout.spaced ? gaps : 0;
	grow_pane(&layout, CHART, area.height, MIN_CHART_HEIGHT);
	return layout;
}

static void draw_panes(struct node_screen *screen, struct listing *tables, struct canvas *canvas,
		       struct area area)
{
	static const int order[] = { PANE_METRICS, CHART,     PANE_MAP,	      PANE_SOCKETS,
				     PANE_GPUS,	   PANE_JOBS, PANE_PROCESSES, PANE_DEVICES };
	const struct series *selected = node_screen_selected(screen);
	bool beside = area.width >= WIDE && (!screen->zoomed || screen->focus == PANE_METRICS);
	int side = beside ? area.width * 2 / 5 : 0;
	struct pane_heights layout = { .left = area.height };

	if (!screen->zoomed) {
		layout = lay_out(screen->node_state, tables, area,
				 area.width - (beside ? side + 2 : 0));
	} else if (screen->focus == PANE_METRICS) {
		grow_pane(&layout, CHART, beside ? area.height : area.height / 2, MIN_CHART_HEIGHT);
		grow_pane(&layout, PANE_METRICS, area.height, 0);
	} else {
		layout.heights[screen->focus] = area.height;
	}
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		int pane = order[i];

		area.y += layout.spaced && layout.heights[pane] && pane != PANE_METRICS &&
			  pane != CHART;
		struct area box = { .x = area.x,
				    .y = area.y,
				    .width = area.width,
				    .height = layout.heights[pane] };

		area.y += box.height;
		if (beside && pane == PANE_METRICS)
			box = (struct area){ .x = area.x,
					     .y = box.y,
					     .width = side,
					     .height = layout.heights[CHART] + layout.spaced +
						       layout.heights[PANE_MAP] };
		else if (beside && (pane == CHART || pane == PANE_MAP))
			box = (struct area){ .x = side + 2,
					     .y = box.y,
					     .width = area.width - side - 2,
					     .height = box.height };
		if (!box.height)
			continue;
		if (pane == PANE_METRICS)
			screen->cursors[pane].page =
				metric_pane_draw(screen->node_state, selected_index(screen),
						 screen->focus == PANE_METRICS, canvas, box);
		else if (pane == PANE_MAP)
			heat_map_draw(screen->node_state, '1' + PANE_MAP, canvas, box);
		else if (pane != CHART)
			listing_draw(&tables[pane], &screen->cursors[pane],
				     (int)screen->focus == pane, canvas, box);
		else if (selected)
			metric_pane_chart(screen->node_state, selected, canvas, box);
	}
}

static void draw_page(struct node_screen *screen, struct canvas *canvas, struct area area)
{
	const struct series_set *snapshots[N_SNAPSHOT_TOPICS];
	struct text missing = { 0 };

	for (size_t i = 0; i < N_SNAPSHOT_TOPICS; i++)
		snapshots[i] = &screen->node_state->latest[i].snapshot;
	text_page_add_missing(&missing, snapshots, N_SNAPSHOT_TOPICS, area.width);
	text_page_draw(&screen->page, missing.data, canvas, area);
	text_free(&missing);
}

void node_screen_draw(struct node_screen *screen, struct canvas *canvas)
{
	bool can_go_back = screen->zoomed || screen->name;
	const char *const hints[] = { "Esc",  "back", "m",    "metric", "l",	"level", "s",
				      "sort", "Tab",  "pane", "1-7",	"zoom", "u",	 "missing",
				      "?",    "help", "q",    "quit",	NULL };
	struct area area = { .width = canvas->width, .height = canvas->height };
	struct listing tables[N_PANES];

	draw_header(screen, canvas, &area);
	if (screen->page.shown) {
		draw_page(screen, canvas, area);
		return;
	}
	border_keys(canvas, &area, hints + (can_go_back ? 0 : 2));
	if (!screen->node_state->latest[TOPIC_NODE].at_ns)
		return;
	draw_note(screen, canvas, &area);
	for (enum pane pane = PANE_SOCKETS; pane < N_PANES; pane++)
		tables[pane] = pane_listing(screen, pane);
	draw_panes(screen, tables, canvas, area);
	for (enum pane pane = PANE_SOCKETS; pane < N_PANES; pane++)
		listing_free(&tables[pane]);
}
