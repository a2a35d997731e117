/* The screen of several nodes. */
#include "client/top/hosts_screen.h"

#include "client/fetch/hosts/hostlist.h"
#include "client/render/units.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

void hosts_screen_add(struct hosts_screen *hosts_screen, const char *name)
{
	ARRAY_PUSH(hosts_screen->nodes, hosts_screen->n)->name = name;
}

void hosts_screen_take(struct hosts_screen *hosts_screen, const struct message *message)
{
	struct listed_host *node = &hosts_screen->nodes[message->topic];
	const struct snapshot *snapshot = &node->sighting.snapshot;

	if (latest_snapshot_take(&node->sighting, message) && snapshot->n_readings)
		trend_add(&node->trend, hosts_screen->step_ns, snapshot, snapshot->readings->value);
}

void hosts_screen_age(struct hosts_screen *hosts_screen, int64_t now_ns)
{
	hosts_screen->now_ns = now_ns;
	for (size_t i = 0; i < hosts_screen->n; i++) {
		struct latest_snapshot *sighting = &hosts_screen->nodes[i].sighting;

		/* Its daemon's interval may be longer than ours. */
		double own_ns = fmin(fmax(sighting->snapshot.seconds, 0) * SECOND_NS, MINUTE_NS);

		latest_snapshot_age(sighting, now_ns, MAX(hosts_screen->step_ns, (int64_t)own_ns));
	}
}

/* NULL for one that answers, or has not had the time to. */
static const char *trouble_of(const struct hosts_screen *hosts_screen,
			      const struct listed_host *node)
{
	const struct latest_snapshot *sighting = &node->sighting;

	if (sighting->fresh || sighting->problem)
		return sighting->problem;
	if (sighting->repeated)
		return "has sampled nothing new";
	return latest_snapshot_is_late(hosts_screen->started_ns, hosts_screen->now_ns, 0)
		       ? "does not answer"
		       : NULL;
}

static struct listing list_nodes(const struct hosts_screen *hosts_screen)
{
	struct listing listing = { "host", .in_order = hosts_screen->in_order, .key = ' ' };

	for (size_t i = 0; i < hosts_screen->n; i++) {
		const struct listed_host *node = &hosts_screen->nodes[i];
		const struct snapshot *snapshot = &node->sighting.snapshot;
		struct listing_row *row = listing_row(&listing, node->name);

		row->note = trouble_of(hosts_screen, node);
		for (size_t r = 0; r < snapshot->n_readings; r++)
			listing_put(&listing, row, &snapshot->readings[r]);
		if (!node->sighting.fresh || !snapshot->n_readings)
			continue;
		const struct reading *first = snapshot->readings;

		listing.tail = listing.tail ?: first->metric;
		if (strcmp(listing.tail, first->metric) == 0)
			row->plot = (struct plot){ &node->trend, 0, first->unit,
						   paint_ink(first->metric) };
	}
	return listing;
}

long hosts_screen_act(struct hosts_screen *hosts_screen, enum action action)
{
	if (page_act(&hosts_screen->page, action))
		return -1;
	struct listing listing = list_nodes(hosts_screen);

	if (action == ACTION_NEXT_METRIC || action == ACTION_PREVIOUS_METRIC)
		action = action == ACTION_NEXT_METRIC ? ACTION_NEXT_SORT : ACTION_PREVIOUS_SORT;
	listing_act(&listing, &hosts_screen->cursor, action);
	listing_free(&listing);
	for (size_t i = 0; i < hosts_screen->n && action == ACTION_OPEN; i++)
		if (strcmp(hosts_screen->nodes[i].name, hosts_screen->cursor.row) == 0)
			return (long)i;
	return -1;
}

static void draw_page(struct hosts_screen *hosts_screen, struct canvas *canvas, struct area area)
{
	const struct snapshot **snapshots = xcalloc(hosts_screen->n + 1, sizeof(*snapshots));
	struct text missing = { 0 };

	for (size_t i = 0; i < hosts_screen->n; i++) {
		const char *trouble = trouble_of(hosts_screen, &hosts_screen->nodes[i]);

		snapshots[i] = &hosts_screen->nodes[i].sighting.snapshot;
		if (!trouble)
			continue;
		text_add_printable(&missing, hosts_screen->nodes[i].name);
		text_add(&missing, "\n  ");
		human_add_wrapped(&missing, trouble, 2, (size_t)MAX(area.width - 3, 0));
		text_add(&missing, "\n");
	}
	page_add_missing(&missing, snapshots, hosts_screen->n, area.width);
	page_draw(&hosts_screen->page, missing.data, canvas, area);
	text_free(&missing);
	free(snapshots);
}

static void name_the_silent(const struct strset *silent, struct canvas *canvas, struct area *area)
{
	struct text prose = { 0 };

	text_add(&prose, "No values from ");
	hostlist_fold(silent, &prose);
	border_note(canvas, area, INK_WARNING, prose.data);
	text_free(&prose);
}

void hosts_screen_draw(struct hosts_screen *hosts_screen, struct canvas *canvas)
{
	static const char *const hints[] = { "↑↓",   "host", "Enter",	"look at it", "s",
					     "sort", "r",    "reverse", "u",	      "missing",
					     "?",    "help", "q",	"quit",	      NULL };
	struct area area = { 0, 0, canvas->width, canvas->height };
	struct strset silent = { 0 };
	size_t n_fresh = 0;

	for (size_t i = 0; i < hosts_screen->n; i++) {
		n_fresh += hosts_screen->nodes[i].sighting.fresh;
		if (trouble_of(hosts_screen, &hosts_screen->nodes[i]))
			strset_add(&silent, hosts_screen->nodes[i].name);
	}
	char *facts = xasprintf("%zu of %zu answer", n_fresh, hosts_screen->n);
	char *pace = xasprintf("every %s", duration_format(hosts_screen->step_ns).text);

	border_header(canvas, &area, "hosts", facts, pace);
	if (hosts_screen->page.shown) {
		draw_page(hosts_screen, canvas, area);
	} else {
		struct listing listing = list_nodes(hosts_screen);

		border_keys(canvas, &area, hints);
		if (silent.n)
			name_the_silent(&silent, canvas, &area);
		listing_draw(&listing, &hosts_screen->cursor, true, canvas, area);
		listing_free(&listing);
	}
	strset_free(&silent);
	free(facts);
	free(pace);
}

void hosts_screen_free(struct hosts_screen *hosts_screen)
{
	for (size_t i = 0; i < hosts_screen->n; i++)
		latest_snapshot_free(&hosts_screen->nodes[i].sighting);
	free(hosts_screen->nodes);
}
