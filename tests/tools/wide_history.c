/* Writes the history of a simulated node that is large enough to have the tiers of sums. */
#include "tests/unit/store_world.h"

#include <stdio.h>

int main(int argc, char **argv)
{
	struct world *world;

	if (argc != 2) {
		fputs("Usage: wide_history FILE\n", stderr);
		return 2;
	}
	world_setup((void **)&world);
	string_replace(&world->path, xstrdup(argv[1]));
	world->interval_ns = MINUTE_NS;
	world_start(world, 64);
	world_run(world, 60);
	world->interval_ns = 20 * SECOND_NS;
	world->no_software[1] = world->no_hardware[1] = REASON_OFFLINE;
	world_run(world, 2);
	memset(world->no_hardware + 32, REASON_PAUSED, 32);
	world_run(world, 6);
	world_close(world);
	return world_teardown((void **)&world);
}
