/*
 * Keeps a process's executable mappings, and opens the file of each when an address first lies in
 * it. The kernel reports no unmapping, only the mapping that replaces another.
 */
#include "client/profile/resolver.h"

#include "base/alloc.h"
#include "base/host.h"

#include <string.h>

static void append(struct maps *maps, struct mapping mapping)
{
	mapping.path = xstrdup(mapping.path);
	*ARRAY_PUSH(maps->mappings, maps->n) = mapping;
	maps->version++;
}

static void unmap(struct maps *maps, uint64_t start, uint64_t end)
{
	for (size_t i = maps->n; i-- > 0;) {
		struct mapping old = maps->mappings[i];

		if (old.end <= start || old.start >= end)
			continue;
		maps->mappings[i] = maps->mappings[--maps->n];
		maps->version++;
		if (old.start < start)
			append(maps, (struct mapping){ .start = old.start,
						       .end = start,
						       .offset = old.offset,
						       .path = old.path });
		if (old.end > end)
			append(maps, (struct mapping){ .start = end,
						       .end = old.end,
						       .offset = old.offset + end - old.start,
						       .path = old.path });
		free((char *)old.path);
	}
}

void maps_map(struct maps *maps, const struct mapping *mapping)
{
	bool file = mapping->path[0] == '/' && mapping->path[1] != '/'; /* not "//anon" */

	unmap(maps, mapping->start, mapping->end);
	if (file || strcmp(mapping->path, "[vdso]") == 0)
		append(maps, *mapping);
	if (file && !maps->program)
		maps->program = xstrdup(mapping->path);
}

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	for (size_t i = 0; i < maps->n; i++)
		if (address >= maps->mappings[i].start && address < maps->mappings[i].end)
			return &maps->mappings[i];
	return NULL;
}

void maps_inherit(struct maps *maps, const struct maps *parent)
{
	maps_clear(maps);
	for (size_t i = 0; i < parent->n; i++)
		append(maps, parent->mappings[i]);
	maps->program = xstrdup(parent->program);
}

void maps_clear(struct maps *maps)
{
	for (size_t i = 0; i < maps->n; i++)
		free((char *)maps->mappings[i].path);
	free(maps->mappings);
	free(maps->program);
	*maps = (struct maps){ .version = maps->version + 1 };
}

/* "START-END r-xp OFFSET DEVICE INODE PATH" */
static void map_line(struct maps *maps, char *line)
{
	struct mapping mapping = { .start = strtoull(line, &line, 16) };

	if (*line != '-')
		return;
	mapping.end = strtoull(line + 1, &line, 16);
	if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
		return;
	mapping.offset = strtoull(line + strlen(" r-xp "), &line, 16);
	mapping.path = line + strcspn(line, "/[");
	maps_map(maps, &mapping);
}

bool maps_reload(struct maps *maps, pid_t pid)
{
	char *path = xasprintf("/proc/%d/maps", pid);
	struct text text = { 0 };
	struct error ignored;
	bool alive = host_read_file(host_linux(), path, &text, &ignored) == 0 && text.length;

	if (alive)
		maps_clear(maps);
	for (char *rest = text.data; alive && rest;)
		map_line(maps, strsep(&rest, "\n"));
	text_free(&text);
	free(path);
	return alive;
}

void resolver_init(struct resolver *resolver, pid_t pid, const struct maps *maps,
		   struct images *images)
{
	*resolver = (struct resolver){ .pid = pid, .maps = maps, .images = images };
}

void resolver_refresh(struct resolver *resolver)
{
	uint64_t version =
		resolver->maps->version + resolver->images->generation; /* both only grow */

	if (resolver->bound && resolver->version == version)
		return;
	free(resolver->bound);
	resolver->bound = xcalloc(resolver->maps->n + 1, sizeof(*resolver->bound));
	resolver->version = version;
}

struct code_location resolver_locate(struct resolver *resolver, uint64_t address)
{
	const struct mapping *mapping = maps_find(resolver->maps, address);

	if (!mapping)
		return (struct code_location){ .address = address };
	struct code_location *bound = &resolver->bound[mapping - resolver->maps->mappings];

	if (!bound->mapping)
		bound->image = images_get(resolver->images, resolver->pid, mapping, &bound->bias);
	bound->mapping = mapping;
	return (struct code_location){
		.address = address, .mapping = mapping, .image = bound->image, .bias = bound->bias
	};
}

bool resolver_in_program(const struct resolver *resolver, const struct code_location *location)
{
	return location->mapping && resolver->maps->program &&
	       strcmp(location->mapping->path, resolver->maps->program) == 0;
}

void resolver_free(struct resolver *resolver)
{
	free(resolver->bound);
	resolver->bound = NULL;
}
