/* The screen of several nodes. */
#include "client/top/hosts_screen.h"

#include "client/fetch/hosts/hostlist.h"
#include "client/render/units.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

void hosts_screen_init(struct hosts_screen *screen, int64_t step_ns, bool keep_order,
		       int64_t now_ns)
{
	*screen = (struct hosts_screen){ .step_ns = step_ns,
					 .keep_order = keep_order,
					 .started_ns = now_ns };
}

void hosts_screen_add(struct hosts_screen *screen, const char *name)
{
	ARRAY_PUSH(screen->nodes, screen->n)->name = name;
}

void hosts_screen_take(struct hosts_screen *screen, const struct message *message)
{
	struct listed_host *node = &screen->nodes[message->topic];
	const struct series_set *snapshot = &node->latest.snapshot;

	if (latest_snapshot_take(&node->latest, message) && snapshot->n_series)
		trend_add(&node->trend, screen->step_ns, *snapshot->points,
			  snapshot->series->results->value);
}

void hosts_screen_age(struct hosts_screen *screen, int64_t now_ns)
{
	screen->now_ns = now_ns;
	for (size_t i = 0; i < screen->n; i++) {
		struct latest_snapshot *latest = &screen->nodes[i].latest;

		/* The node's interval may be longer than ours. */
		double own_ns =
			fmin(fmax(latest_snapshot_point(latest).seconds, 0) * SECOND_NS, MINUTE_NS);

		latest_snapshot_age(latest, now_ns, MAX(screen->step_ns, (int64_t)own_ns));
	}
}

/* Why a node has no values. NULL if the node answers, or has not had the time to. */
static const char *problem_of(const struct hosts_screen *screen, const struct listed_host *node)
{
	const struct latest_snapshot *latest = &node->latest;

	if (latest->fresh || latest->problem)
		return latest->problem;
	if (latest->repeated)
		return "has sampled nothing new";
	return latest_snapshot_is_late(screen->started_ns, screen->now_ns, 0) ? "does not answer"
									      : NULL;
}

static struct listing list_nodes(const struct hosts_screen *screen)
{
	struct listing listing;

	listing_init(&listing, "host", screen->keep_order);
	for (size_t i = 0; i < screen->n; i++) {
		const struct listed_host *node = &screen->nodes[i];
		const struct series_set *snapshot = &node->latest.snapshot;
		struct listing_row *row = listing_row(&listing, node->name);

		row->note = problem_of(screen, node);
		for (size_t r = 0; r < snapshot->n_series; r++)
			listing_put(&listing, row, &snapshot->series[r]);
		if (!node->latest.fresh || !snapshot->n_series)
			continue;
		const struct series *first = snapshot->series;

		listing.tail = listing.tail ?: first->metric;
		if (strcmp(listing.tail, first->metric) == 0)
			row->plot = (struct plot){ .trend = &node->trend,
						   .unit = first->unit,
						   .ink = paint_ink(first->metric) };
	}
	return listing;
}

long hosts_screen_act(struct hosts_screen *screen, enum action action)
{
	if (text_page_act(&screen->page, action))
		return -1;
	struct listing listing = list_nodes(screen);

	if (action == ACTION_NEXT_METRIC || action == ACTION_PREVIOUS_METRIC)
		action = action == ACTION_NEXT_METRIC ? ACTION_NEXT_SORT : ACTION_PREVIOUS_SORT;
	listing_act(&listing, &screen->cursor, action);
	listing_free(&listing);
	for (size_t i = 0; i < screen->n && action == ACTION_OPEN; i++)
		if (strcmp(screen->nodes[i].name, screen->cursor.row) == 0)
			return (long)i;
	return -1;
}

static void draw_page(struct hosts_screen *screen, struct canvas *canvas, struct area area)
{
	const struct series_set **snapshots = xcalloc(screen->n + 1, sizeof(*snapshots));
	struct text missing = { 0 };

	for (size_t i = 0; i < screen->n; i++) {
		const char *problem = problem_of(screen, &screen->nodes[i]);

		snapshots[i] = &screen->nodes[i].latest.snapshot;
		if (!problem)
			continue;
		text_add_printable(&missing, screen->nodes[i].name);
		text_add(&missing, "\n  ");
		human_add_wrapped(&missing, problem, 2, (size_t)MAX(area.width - 3, 0));
		text_add(&missing, "\n");
	}
	text_page_add_missing(&missing, snapshots, screen->n, area.width);
	text_page_draw(&screen->page, missing.data, canvas, area);
	text_free(&missing);
	free(snapshots);
}

static void draw_silent_hosts(const struct strset *silent, struct canvas *canvas, struct area *area)
{
	struct text message = { 0 };

	text_add(&message, "No values from ");
	hostlist_fold(silent, &message);
	border_note(canvas, area, INK_WARNING, message.data);
	text_free(&message);
}

void hosts_screen_draw(struct hosts_screen *screen, struct canvas *canvas)
{
	static const char *const hints[] = { "↑↓",   "host", "Enter",	"look at it", "s",
					     "sort", "r",    "reverse", "u",	      "missing",
					     "?",    "help", "q",	"quit",	      NULL };
	struct area area = { .width = canvas->width, .height = canvas->height };
	struct strset silent = { 0 };
	size_t n_fresh = 0;

	for (size_t i = 0; i < screen->n; i++) {
		n_fresh += screen->nodes[i].latest.fresh;
		if (problem_of(screen, &screen->nodes[i]))
			strset_add(&silent, screen->nodes[i].name);
	}
	char *facts = xasprintf("%zu of %zu answer", n_fresh, screen->n);
	char *pace = xasprintf("every %s", duration_format(screen->step_ns).text);

	border_header(canvas, &area, "hosts", facts, pace);
	if (screen->page.shown) {
		draw_page(screen, canvas, area);
	} else {
		struct listing listing = list_nodes(screen);

		border_keys(canvas, &area, hints);
		if (silent.n)
			draw_silent_hosts(&silent, canvas, &area);
		listing_draw(&listing, &screen->cursor, true, canvas, area);
		listing_free(&listing);
	}
	strset_free(&silent);
	free(facts);
	free(pace);
}

void hosts_screen_free(struct hosts_screen *screen)
{
	for (size_t i = 0; i < screen->n; i++)
		latest_snapshot_free(&screen->nodes[i].latest);
	free(screen->nodes);
}
