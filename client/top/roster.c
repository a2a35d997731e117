/* The screen of several nodes. */
#include "client/top/roster.h"

#include "client/fleet/hostlist.h"
#include "client/human.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

void roster_add(struct roster *roster, const char *name)
{
	ARRAY_PUSH(roster->nodes, roster->n)->name = name;
}

void roster_take(struct roster *roster, const struct message *message)
{
	struct roster_node *node = &roster->nodes[message->topic];
	const struct snapshot *snapshot = &node->sighting.snapshot;

	if (sighting_take(&node->sighting, message) && snapshot->n_readings)
		trend_add(&node->trend, roster->step_ns, snapshot, snapshot->readings->value);
}

void roster_age(struct roster *roster, int64_t now_ns)
{
	roster->now_ns = now_ns;
	for (size_t i = 0; i < roster->n; i++) {
		struct sighting *sighting = &roster->nodes[i].sighting;

		/* Its daemon's interval may be longer than ours. */
		double own_ns = fmin(fmax(sighting->snapshot.seconds, 0) * SECOND_NS, MINUTE_NS);

		sighting_age(sighting, now_ns, MAX(roster->step_ns, (int64_t)own_ns));
	}
}

/* NULL for one that answers, or has not had the time to. */
static const char *trouble_of(const struct roster *roster, const struct roster_node *node)
{
	const struct sighting *sighting = &node->sighting;

	if (sighting->fresh || sighting->problem)
		return sighting->problem;
	if (sighting->repeated)
		return "has sampled nothing new";
	return sighting_is_late(roster->started_ns, roster->now_ns, 0) ? "does not answer" : NULL;
}

static struct listing list_nodes(const struct roster *roster)
{
	struct listing listing = { "host", .in_order = roster->in_order, .key = ' ' };

	for (size_t i = 0; i < roster->n; i++) {
		const struct roster_node *node = &roster->nodes[i];
		const struct snapshot *snapshot = &node->sighting.snapshot;
		struct listing_row *row = listing_row(&listing, node->name);

		row->note = trouble_of(roster, node);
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

long roster_act(struct roster *roster, enum action action)
{
	if (page_act(&roster->page, action))
		return -1;
	struct listing listing = list_nodes(roster);

	if (action == ACTION_NEXT_METRIC || action == ACTION_PREVIOUS_METRIC)
		action = action == ACTION_NEXT_METRIC ? ACTION_NEXT_SORT : ACTION_PREVIOUS_SORT;
	listing_act(&listing, &roster->cursor, action);
	listing_free(&listing);
	for (size_t i = 0; i < roster->n && action == ACTION_OPEN; i++)
		if (strcmp(roster->nodes[i].name, roster->cursor.row) == 0)
			return (long)i;
	return -1;
}

static void draw_page(struct roster *roster, struct canvas *canvas, struct area area)
{
	const struct snapshot **snapshots = xcalloc(roster->n + 1, sizeof(*snapshots));
	struct text missing = { 0 };

	for (size_t i = 0; i < roster->n; i++) {
		const char *trouble = trouble_of(roster, &roster->nodes[i]);

		snapshots[i] = &roster->nodes[i].sighting.snapshot;
		if (!trouble)
			continue;
		text_add_printable(&missing, roster->nodes[i].name);
		text_add(&missing, "\n  ");
		human_add_wrapped(&missing, trouble, 2, (size_t)MAX(area.width - 3, 0));
		text_add(&missing, "\n");
	}
	page_add_missing(&missing, snapshots, roster->n, area.width);
	page_draw(&roster->page, missing.data, canvas, area);
	text_free(&missing);
	free(snapshots);
}

static void name_the_silent(const struct names *silent, struct canvas *canvas, struct area *area)
{
	struct text prose = { 0 };

	text_add(&prose, "No values from ");
	hostlist_fold(silent, &prose);
	border_note(canvas, area, INK_WARNING, prose.data);
	text_free(&prose);
}

void roster_draw(struct roster *roster, struct canvas *canvas)
{
	static const char *const hints[] = { "↑↓",   "host", "Enter",	"look at it", "s",
					     "sort", "r",    "reverse", "u",	      "missing",
					     "?",    "help", "q",	"quit",	      NULL };
	struct area area = { 0, 0, canvas->width, canvas->height };
	struct names silent = { 0 };
	size_t n_fresh = 0;

	for (size_t i = 0; i < roster->n; i++) {
		n_fresh += roster->nodes[i].sighting.fresh;
		if (trouble_of(roster, &roster->nodes[i]))
			names_add(&silent, roster->nodes[i].name);
	}
	char *facts = xasprintf("%zu of %zu answer", n_fresh, roster->n);
	char *pace = xasprintf("every %s", duration_format(roster->step_ns).text);

	border_header(canvas, &area, "hosts", facts, pace);
	if (roster->page.shown) {
		draw_page(roster, canvas, area);
	} else {
		struct listing listing = list_nodes(roster);

		border_keys(canvas, &area, hints);
		if (silent.n)
			name_the_silent(&silent, canvas, &area);
		listing_draw(&listing, &roster->cursor, true, canvas, area);
		listing_free(&listing);
	}
	names_free(&silent);
	free(facts);
	free(pace);
}

void roster_free(struct roster *roster)
{
	for (size_t i = 0; i < roster->n; i++)
		sighting_free(&roster->nodes[i].sighting);
	free(roster->nodes);
}
