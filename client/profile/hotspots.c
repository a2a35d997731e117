/* Sums a profile's stacks by library, function, line and caller. */
#include "client/profile/hotspots.h"

#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

struct tally {
	struct hotspots spots;
	struct strset keys;
	size_t *counted; /* for each spot, the last node that added to its inclusive share */
};

static size_t spot_of(struct tally *tally, struct hotspot spot)
{
	size_t n = tally->spots.n;
	char key[128];

	snprintf(key, sizeof(key), "%p %p %p %p %u", spot.library, spot.function, spot.path,
		 spot.callee, spot.line);
	size_t place = strset_add(&tally->keys, key);

	if (place == n) {
		*ARRAY_PUSH(tally->spots.list, tally->spots.n) = spot;
		*ARRAY_PUSH(tally->counted, n) = 0;
	}
	return place;
}

static void add_caller(struct tally *tally, const struct profile *profile, const uint32_t *frames,
		       size_t n, double share)
{
	size_t caller = profile_find_caller(profile, frames, n);
	struct hotspot spot = { profile->frames[frames[n - 1]].library };
	bool inferred = false;

	if (caller == n - 1)
		return;
	if (caller < n) {
		const struct place *own = &profile->frames[frames[caller]];
		const struct place *called = &profile->frames[frames[caller + 1]];

		spot = (struct hotspot){ called->library, own->function, own->path, own->line,
					 called->function };
	} else if (n > 1 && spot.library && strcmp(spot.library, PROFILE_KERNEL) == 0 &&
		   profile->frames[frames[n - 2]].library) {
		spot.library = profile->frames[frames[n - 2]].library;
	}
	for (size_t i = caller; i < n; i++)
		inferred |= profile->frames[frames[i]].kind == FRAME_WORKER;

	size_t place = spot_of(tally, spot);

	tally->spots.list[place].share += share;
	tally->spots.list[place].inferred += inferred ? share : 0;
}

static struct hotspot view_of(const struct place *frame, enum hotspot_view view)
{
	struct hotspot spot = { frame->library };

	if (view != BY_LIBRARY)
		spot.function = frame->function;
	if (view == BY_LINE) {
		spot.path = frame->path;
		spot.line = frame->line;
	}
	return spot;
}

/* spots has the place of each frame's spot. A function that calls itself counts once. */
static void add_inclusive(struct tally *tally, const struct profile *profile, const size_t *spots,
			  size_t node, double share)
{
	for (size_t at = node; at; at = profile->nodes[at].parent) {
		const struct place *frame = &profile->frames[profile->nodes[at].frame];
		size_t place = spots[profile->nodes[at].frame];

		if (frame->kind <= FRAME_OWN && tally->counted[place] != node)
			tally->spots.list[place].inclusive += share;
		tally->counted[place] = node;
	}
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static int hottest_first(const void *left, const void *right)
{
	const struct hotspot *a = left, *b = right;
	int order = (a->share < b->share) - (a->share > b->share);

	if (!order)
		order = (a->inclusive < b->inclusive) - (a->inclusive > b->inclusive);
	if (!order)
		order = compare_names(a->function, b->function);
	if (!order)
		order = compare_names(a->library, b->library);
	if (!order)
		order = compare_names(a->callee, b->callee);
	return order ? order : (a->line > b->line) - (a->line < b->line);
}

struct hotspots hotspots_find(const struct profile *profile, enum hotspot_view view)
{
	size_t *spots = xcalloc(profile->n_frames, sizeof(*spots));
	uint32_t frames[PROFILE_DEEPEST_STACK];
	struct tally tally = { 0 };

	for (size_t i = 0; i < profile->n_frames; i++)
		spots[i] = spot_of(&tally, view_of(&profile->frames[i], view));
	for (size_t node = 1; node < profile->n_nodes && tally.spots.n; node++) {
		double share = profile->nodes[node].seconds / profile->seconds;

		if (!(share > 0))
			continue;
		if (view == BY_CALLER)
			add_caller(&tally, profile, frames,
				   profile_get_stack(profile, node, frames), share);
		else
			tally.spots.list[spots[profile->nodes[node].frame]].share += share;
		if (view == BY_FUNCTION)
			add_inclusive(&tally, profile, spots, node, share);
	}
	struct hotspot *list = tally.spots.list;
	size_t n = tally.spots.n;

	if (n)
		qsort(list, n, sizeof(*list), hottest_first);
	while (n && list[n - 1].share + list[n - 1].inclusive <= 0)
		n--;
	strset_free(&tally.keys);
	free(tally.counted);
	free(spots);
	return (struct hotspots){ list, n };
}
