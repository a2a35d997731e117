/* Ties each mapping of a process to its file, when an address first lies in it. */
#include "client/profile/resolver.h"

#include "base/alloc.h"

#include <string.h>

void resolver_refresh(struct resolver *scene)
{
	uint64_t version = scene->space->version + scene->images->generation; /* both only grow */

	if (scene->bound && scene->version == version)
		return;
	free(scene->bound);
	scene->bound = xcalloc(scene->space->n + 1, sizeof(*scene->bound));
	scene->version = version;
}

struct location resolver_locate(struct resolver *scene, uint64_t address)
{
	const struct mapping *mapping = maps_find(scene->space, address);

	if (!mapping)
		return (struct location){ address };
	struct location *bound = &scene->bound[mapping - scene->space->mappings];

	if (!bound->mapping)
		bound->image = images_get(scene->images, scene->pid, mapping, &bound->bias);
	bound->mapping = mapping;
	return (struct location){ address, mapping, bound->image, bound->bias };
}

bool resolver_in_program(const struct resolver *scene, const struct location *location)
{
	return location->mapping && scene->space->program &&
	       strcmp(location->mapping->path, scene->space->program) == 0;
}

void resolver_free(struct resolver *scene)
{
	free(scene->bound);
	scene->bound = NULL;
}
