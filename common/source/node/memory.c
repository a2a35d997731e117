/* Main memory: what is in use, also on each NUMA node, paging, OOM kills and ECC errors. */
#include "source/node/finder.h"

#include <sys/param.h>

#define NODE_DIR "/sys/devices/system/node"
#define EDAC_DIR "/sys/devices/system/edac/mc"

enum {
	USED,
	TOTAL,
	CACHED,
	SWAP_USED,
	MAJOR_FAULTS,
	OOM_KILLS,
	PAGE_FAULTS
};

static const struct node_column node_columns[] = {
	[USED] = { "memory_used", 1024, "memory.used", .type = COLUMN_GAUGE },
	[TOTAL] = { "memory_total", 1024, "memory.total", .type = COLUMN_GAUGE },
	[CACHED] = { "memory_cached", 1024, "memory.cached", .type = COLUMN_GAUGE },
	[SWAP_USED] = { "swap_used", 1024, "memory.swap_used", .type = COLUMN_GAUGE },
	[MAJOR_FAULTS] = { "major_faults", 1, "memory.major_faults" },
	[OOM_KILLS] = { "oom_kills", 1, "memory.oom_kills" },
	[PAGE_FAULTS] = { "page_faults", 1, "cpu.page_faults", .fallback = true },
};

/* The number of the first key, less those of the others. The keys end with NULL. */
static void add_difference(struct node_cell *cell, const char *text, const char *const *keys)
{
	uint64_t rest, part;

	if (!find_number(text, *keys, &rest))
		return;
	while (*++keys) {
		if (!find_number(text, *keys, &part))
			return;
		rest -= MIN(part, rest);
	}
	cell_add(cell, rest);
}

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void parse_meminfo(struct reading *reading, char *text)
{
	struct node_cell *cells = reading_cells(reading);

	add_difference(&cells[USED], text, KEYS("MemTotal:", "MemAvailable:"));
	cell_add_key(&cells[TOTAL], text, "MemTotal:");
	cell_add_key(&cells[CACHED], text, "Cached:");
	add_difference(&cells[SWAP_USED], text, KEYS("SwapTotal:", "SwapFree:"));
}

static void parse_vmstat(struct reading *reading, char *text)
{
	struct node_cell *cells = reading_cells(reading);

	cell_add_key(&cells[MAJOR_FAULTS], text, "pgmajfault");
	cell_add_key(&cells[OOM_KILLS], text, "oom_kill");
	cell_add_key(&cells[PAGE_FAULTS], text, "pgfault");
}

static void find_node(struct finder *finder)
{
	static const struct table_spec spec = {
		.level = LEVEL_NODE,
		.origin = "/proc/meminfo or /proc/vmstat",
		TABLE_COLUMNS(node_columns),
	};
	const unsigned int levels = COLUMN(MAJOR_FAULTS) - 1;
	const unsigned int events = COLUMN(MAJOR_FAULTS) | COLUMN(OOM_KILLS) | COLUMN(PAGE_FAULTS);
	struct node_table *table = finder_add_table(finder, &spec);

	node_table_add_input(table, (struct input){ parse_meminfo, .columns = levels },
			     "/proc/meminfo");
	/* Each further read of this file adds up the counters of every CPU again. */
	node_table_add_input(table,
			     (struct input){ parse_vmstat, .columns = events, .in_pages = true,
					     .last_key = "\noom_kill " },
			     "/proc/vmstat");
}

/* A NUMA node has no MemAvailable. These are the parts that the kernel makes it of. */
static void parse_numa(struct reading *reading, char *text)
{
	add_difference(
		reading_cell(reading), text,
		KEYS("MemTotal:", "MemFree:", "Active(file):", "Inactive(file):", "SReclaimable:"));
}

static void find_numa(struct finder *finder)
{
	static const struct node_column columns[] = {
		{ "numa_used", 1024, "memory.numa_used", .type = COLUMN_GAUGE },
	};
	static const struct table_spec spec = {
		.level = LEVEL_NUMA,
		.origin = NODE_DIR "/node*/meminfo",
		TABLE_COLUMNS(columns),
		.period_ns = 5 * SECOND_NS,
		.held = true,
	};
	struct node_table *table = finder_add_table(finder, &spec);
	struct idset online = { 0 };

	host_read_idset(finder->host, &online, NODE_DIR "/online");
	IDSET_FOR_EACH(id, &online) {
		char *path = xasprintf(NODE_DIR "/node%d/meminfo", id);

		if (finder_has_file(finder, "%s", path))
			node_table_add_input(table,
					     (struct input){ parse_numa, node_table_add_member(
										 table, path, id) },
					     "%s", path);
		free(path);
	}
	idset_free(&online);
}

/* Each controller's two totals include the errors that it could not trace to a module. */
static void find_ecc(struct finder *finder)
{
	static const struct node_column columns[] = { { "ecc_errors", 1, "memory.ecc_errors" } };
	static const struct table_spec spec = {
		.level = LEVEL_NODE,
		.origin = EDAC_DIR,
		TABLE_COLUMNS(columns),
		.period_ns = 10 * SECOND_NS,
		.held = true,
	};
	struct node_table *table = finder_add_table(finder, &spec);
	struct strset entries = finder_list(finder, EDAC_DIR);
	uint64_t number;

	ARRAY_FOR_EACH(entry, entries.list, entries.n) {
		if (!number_after(*entry, "mc", &number))
			continue;
		struct input input = { parse_number, node_table_add_member(table, *entry, 0) };

		node_table_add_input(table, input, EDAC_DIR "/%s/ce_count", *entry);
		node_table_add_input(table, input, EDAC_DIR "/%s/ue_count", *entry);
	}
	strset_free(&entries);
}

node_source_fn find_memory;

void find_memory(struct finder *finder)
{
	find_node(finder);
	find_numa(finder);
	find_ecc(finder);
}
