/* Keeps a process's executable mappings. The kernel reports no unmapping, only what replaces it. */
#include "client/profile/maps.h"

#include "base/host.h"

#include <string.h>

static void append(struct maps *space, struct mapping mapping)
{
	mapping.path = xstrdup(mapping.path);
	*ARRAY_PUSH(space->mappings, space->n) = mapping;
	space->version++;
}

static void unmap(struct maps *space, uint64_t start, uint64_t end)
{
	for (size_t i = space->n; i-- > 0;) {
		struct mapping old = space->mappings[i];

		if (old.end <= start || old.start >= end)
			continue;
		space->mappings[i] = space->mappings[--space->n];
		space->version++;
		if (old.start < start)
			append(space, (struct mapping){ old.start, start, old.offset, old.path });
		if (old.end > end)
			append(space, (struct mapping){ end, old.end, old.offset + end - old.start,
							old.path });
		free((char *)old.path);
	}
}

void maps_map(struct maps *space, const struct mapping *mapping)
{
	bool file = mapping->path[0] == '/' && mapping->path[1] != '/'; /* not "//anon" */

	unmap(space, mapping->start, mapping->end);
	if (file || strcmp(mapping->path, "[vdso]") == 0)
		append(space, *mapping);
	if (file && !space->program)
		space->program = xstrdup(mapping->path);
}

const struct mapping *maps_find(const struct maps *space, uint64_t address)
{
	for (size_t i = 0; i < space->n; i++)
		if (address >= space->mappings[i].start && address < space->mappings[i].end)
			return &space->mappings[i];
	return NULL;
}

void maps_inherit(struct maps *space, const struct maps *parent)
{
	maps_clear(space);
	for (size_t i = 0; i < parent->n; i++)
		append(space, parent->mappings[i]);
	space->program = xstrdup(parent->program);
}

void maps_clear(struct maps *space)
{
	for (size_t i = 0; i < space->n; i++)
		free((char *)space->mappings[i].path);
	free(space->mappings);
	free(space->program);
	*space = (struct maps){ .version = space->version + 1 };
}

/* "START-END r-xp OFFSET DEVICE INODE PATH" */
static void map_line(struct maps *space, char *line)
{
	struct mapping mapping = { .start = strtoull(line, &line, 16) };

	if (*line != '-')
		return;
	mapping.end = strtoull(line + 1, &line, 16);
	if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
		return;
	mapping.offset = strtoull(line + strlen(" r-xp "), &line, 16);
	mapping.path = line + strcspn(line, "/[");
	maps_map(space, &mapping);
}

bool maps_reload(struct maps *space, pid_t pid)
{
	char *path = xasprintf("/proc/%d/maps", pid);
	struct text maps = { 0 };
	struct error ignored;
	bool alive = host_read_file(host_linux(), path, &maps, &ignored) == 0 && maps.length;

	if (alive)
		maps_clear(space);
	for (char *rest = maps.data; alive && rest;)
		map_line(space, strsep(&rest, "\n"));
	text_free(&maps);
	free(path);
	return alive;
}
