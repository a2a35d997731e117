/* Sums a profile's stacks by library, function, line and caller. */
#include "client/profile/hotspots.h"

#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

struct hotspot_sums {
	struct hotspots spots;
	struct strset keys;
	size_t *counted; /* for each spot, the last node that added to its inclusive share */
};

static size_t spot_of(struct hotspot_sums *sums, struct hotspot spot)
{
	size_t n = sums->spots.n;
	char key[128];

	snprintf(key, sizeof(key), "%p %p %p %p %u", spot.library, spot.function, spot.path,
		 spot.callee, spot.line);
	size_t index = strset_add(&sums->keys, key);

	if (index == n) {
		*ARRAY_PUSH(sums->spots.list, sums->spots.n) = spot;
		*ARRAY_PUSH(sums->counted, n) = 0;
	}
	return index;
}

static void add_caller(struct hotspot_sums *sums, const struct profile *profile,
		       const uint32_t *frames, size_t n, double share)
{
	size_t caller = profile_find_caller(profile, frames, n);
	struct hotspot spot = { .library = profile->frames[frames[n - 1]].library };
	bool inferred = false;

	if (caller == n - 1)
		return;
	if (caller < n) {
		const struct profile_frame *own = &profile->frames[frames[caller]];
		const struct profile_frame *called = &profile->frames[frames[caller + 1]];

		spot = (struct hotspot){ .library = called->library,
					 .function = own->function,
					 .path = own->path,
					 .line = own->line,
					 .callee = called->function };
	} else if (n > 1 && spot.library && strcmp(spot.library, PROFILE_KERNEL) == 0 &&
		   profile->frames[frames[n - 2]].library) {
		spot.library = profile->frames[frames[n - 2]].library;
	}
	for (size_t i = caller; i < n; i++)
		inferred |= profile->frames[frames[i]].kind == FRAME_WORKER;

	size_t index = spot_of(sums, spot);

	sums->spots.list[index].share += share;
	sums->spots.list[index].inferred += inferred ? share : 0;
}

static struct hotspot key_of(const struct profile_frame *frame, enum hotspot_view view)
{
	struct hotspot spot = { .library = frame->library };

	if (view != BY_LIBRARY)
		spot.function = frame->function;
	if (view == BY_LINE) {
		spot.path = frame->path;
		spot.line = frame->line;
	}
	return spot;
}

/* spots has the index of each frame's hot spot. A function that calls itself counts once. */
static void add_inclusive(struct hotspot_sums *sums, const struct profile *profile,
			  const size_t *spots, size_t node, double share)
{
	for (size_t at = node; at; at = profile->nodes[at].parent) {
		const struct profile_frame *frame = &profile->frames[profile->nodes[at].frame];
		size_t index = spots[profile->nodes[at].frame];

		if (frame->kind <= FRAME_OWN && sums->counted[index] != node)
			sums->spots.list[index].inclusive += share;
		sums->counted[index] = node;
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
	struct hotspot_sums sums = { 0 };

	for (size_t i = 0; i < profile->n_frames; i++)
		spots[i] = spot_of(&sums, key_of(&profile->frames[i], view));
	for (size_t node = 1; node < profile->n_nodes && sums.spots.n; node++) {
		double share = profile->nodes[node].seconds / profile->seconds;

		if (!(share > 0))
			continue;
		if (view == BY_CALLER)
			add_caller(&sums, profile, frames, profile_get_stack(profile, node, frames),
				   share);
		else
			sums.spots.list[spots[profile->nodes[node].frame]].share += share;
		if (view == BY_FUNCTION)
			add_inclusive(&sums, profile, spots, node, share);
	}
	struct hotspot *list = sums.spots.list;
	size_t n = sums.spots.n;

	if (n)
		qsort(list, n, sizeof(*list), hottest_first);
	while (n && list[n - 1].share + list[n - 1].inclusive <= 0)
		n--;
	strset_free(&sums.keys);
	free(sums.counted);
	free(spots);
	return (struct hotspots){ list, n };
}
