/* The traffic of each disk, from /proc/diskstats (iostats.rst). */
#include "source/node/finder.h"

#include <string.h>

#define BLOCK_DIR "/sys/block"
#define SECTOR_BYTES 512 /* on every device */
#define MS_WRAP (UINT64_C(1) << 32)

/* The fields after a line's two numbers and its name. */
enum {
	READS = COLUMN(0),
	READ_SECTORS = COLUMN(2),
	READ_MS = COLUMN(3),
	WRITES = COLUMN(4),
	WRITTEN_SECTORS = COLUMN(6),
	WRITE_MS = COLUMN(7),
	BUSY_MS = COLUMN(9),
	N_FIELDS = 10
};

/* The two times wrap each on its own, so each has a column. */
static const struct node_column columns[] = {
	{ "disk_read_bytes", SECTOR_BYTES, "disk.read" },
	{ "disk_written_bytes", SECTOR_BYTES, "disk.write" },
	{ "disk_operations", 1, "disk.operations" },
	{ "disk_busy_seconds", 1e-3, "disk.busy", "avg(disk_busy_seconds)", .wrap = MS_WRAP,
	  .mean = true },
	{ "disk_read_seconds", 1e-3, .wrap = MS_WRAP },
	{ "disk_write_seconds", 1e-3, "disk.latency",
	  "(disk_read_seconds + disk_write_seconds) / disk_operations", .wrap = MS_WRAP },
};

static const struct table_spec spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "disk",
	.origin = "/proc/diskstats",
	TABLE_COLUMNS(columns),
};

static void parse(struct reading *reading, char *text)
{
	static const unsigned int fields[ARRAY_SIZE(columns)] = { READ_SECTORS,	  WRITTEN_SECTORS,
								  READS | WRITES, BUSY_MS,
								  READ_MS,	  WRITE_MS };

	for (char *line; (line = take_line(&text));) {
		uint64_t numbers[N_FIELDS];

		take_numbers(&line, numbers, 2);

		struct node_cell *cells = reading_meet(reading, take_word(&line));
		unsigned int found = cells ? take_numbers(&line, numbers, N_FIELDS) : 0;

		for (size_t i = 0; cells && i < ARRAY_SIZE(fields); i++)
			cell_add_numbers(&cells[i], numbers, found, fields[i]);
	}
}

/*
 * Partitions are not listed in the folder. RAID, device-mapper, loop and zram devices have no
 * device of their own, and whatever else is stacked names the disks below it as slaves.
 */
static bool is_counted(struct finder *finder, const char *name)
{
	if (!finder_has_link(finder, BLOCK_DIR "/%s/device", name))
		return false;
	struct strset slaves = finder_list(finder, BLOCK_DIR "/%s/slaves", name);
	bool stacked = slaves.n;

	strset_free(&slaves);
	return !stacked;
}

/* "nvme0n1" for its path "nvme0c2n1", for free(). NULL for any other name. */
static char *namespace_of_path(const char *name)
{
	const char *subsystem = string_after(name, "nvme");
	const char *path = subsystem ? subsystem + strspn(subsystem, "0123456789") : "";
	const char *namespace = *path == 'c' ? strchr(path, 'n') : NULL;

	return namespace ? xasprintf("%.*s%s", (int)(path - name), name, namespace) : NULL;
}

node_source_fn find_disk;

/* With NVMe multipath, every kernel counts on the paths, and only newer ones on the namespace. */
void find_disk(struct finder *finder)
{
	struct node_table *table = finder_add_table(finder, &spec);
	struct strset names = finder_list(finder, BLOCK_DIR), multipath = { 0 };

	ARRAY_FOR_EACH(name, names.list, names.n) {
		char *namespace = namespace_of_path(*name);

		if (namespace) {
			node_table_add_device(table, *name, namespace);
			strset_add(&multipath, namespace);
		}
		free(namespace);
	}
	ARRAY_FOR_EACH(entry, names.list, names.n) {
		if (strset_has(&multipath, *entry) || !is_counted(finder, *entry))
			continue;
		char *name = xstrdup(*entry);

		/* sysfs spells the slash of "cciss/c0d0" so. */
		for (char *mark = name; (mark = strchr(mark, '!'));)
			*mark = '/';
		node_table_add_device(table, name, name);
		free(name);
	}
	node_table_add_input(
		table,
		(struct input){ parse, .shared = true, .in_pages = true, .short_lines = true },
		"/proc/diskstats");
	strset_free(&multipath);
	strset_free(&names);
}
