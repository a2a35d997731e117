/*
 * What a source of the node sees while it looks for its devices. Such a source is one function,
 * and a row in kinds.c. It is called for each scan, and to learn whether a scan is needed. It must
 * add the same tables in the same order each time, even if they are empty, and must read no file
 * that may wait.
 */
#pragma once

#include "base/host.h"
#include "base/mountinfo.h"
#include "source/node/reading.h"

struct finder {
	struct host *host;
	const struct topology *topology;
	const struct mountinfo *mountinfo;
	struct node_table **tables;
	size_t n_tables;
};

typedef void node_source_fn(struct finder *finder);

extern node_source_fn *const node_sources[]; /* ends with NULL */

/* The finder owns the table. One at LEVEL_NODE needs no members, unless it has several. */
struct node_table *finder_add_table(struct finder *finder, const struct table_spec *spec);

/* The entries of a folder, in version order; none if it cannot be listed. For strset_free(). */
PRINTF_LIKE(2, 3) struct strset finder_list(struct finder *finder, const char *path, ...);

/* Whether there is such a file, even one that the daemon may not open. */
PRINTF_LIKE(2, 3) bool finder_has_file(struct finder *finder, const char *path, ...);

/* Whether the path leads anywhere. */
PRINTF_LIKE(2, 3) bool finder_has_link(struct finder *finder, const char *path, ...);

/* The socket that the kernel knows by that number, or -1. */
int finder_socket(const struct finder *finder, uint64_t package);
size_t finder_n_sockets(const struct finder *finder);

/* Whether text is prefix and then a number, which may be followed by anything. */
bool number_after(const char *text, const char *prefix, uint64_t *number);

/*
 * One mount for each superblock that is_wanted() accepts a mount of: the one that shows most of
 * it, and among those the earliest. The caller frees the array.
 */
const struct mount **finder_mounts(const struct finder *finder,
				   bool (*is_wanted)(const struct mount *mount), size_t *n);

/* The folders of the hwmon devices that have this name, in version order. For strset_free(). */
struct strset finder_hwmon(struct finder *finder, const char *name);
