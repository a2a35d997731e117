/* The clients of NFS and Lustre. Their statistics are in the kernel, and never ask a server. */
#include "source/node/finder.h"

#include <string.h>

#define MOUNTSTATS "/proc/self/mountstats"
#define MOUNTED_ON " mounted on "
#define PERIOD_NS (500 * MS_NS)

enum {
	READ,
	WRITE,
	METADATA,
	CALLS,
	CALL_US
};

static const struct node_column columns[] = {
	[READ] = { "fs_read_bytes", 1, "fs.read" },
	[WRITE] = { "fs_written_bytes", 1, "fs.write" },
	[METADATA] = { "fs_metadata_calls", 1, "fs.metadata" },
	[CALLS] = { "fs_calls", 1 },
	[CALL_US] = { "fs_call_seconds", 1e-6, "fs.latency", "fs_call_seconds / fs_calls" },
};

static const struct table_spec nfs_spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "fs",
	.origin = MOUNTSTATS,
	TABLE_COLUMNS(columns),
	.period_ns = PERIOD_NS,
};

static const struct table_spec lustre_spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "fs",
	.origin = "Lustre's llite/*/stats",
	TABLE_COLUMNS(columns),
	.period_ns = PERIOD_NS,
	.remedy = OPT_IN("lustre.conf"),
};

/* list has a space before and after each word. */
static bool is_among(const char *word, const char *list)
{
	size_t length = strlen(word);

	for (const char *at = list; length && (at = strstr(at + 1, word));)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/* The other operations keep the session alive, and all mounts of one server repeat their counts. */
static const char nfs_data[] = " READ: READ_PLUS: WRITE: COMMIT: ";
static const char nfs_metadata[] =
	" GETATTR: SETATTR: LOOKUP: LOOKUPP: ACCESS: READLINK: CREATE: MKDIR: SYMLINK: MKNOD:"
	" REMOVE: RMDIR: RENAME: LINK: READDIR: READDIRPLUS: FSSTAT: STATFS: OPEN: OPEN_NOATTR:"
	" OPEN_CONFIRM: OPEN_DOWNGRADE: CLOSE: LOCK: LOCKT: LOCKU: DELEGRETURN: GETACL: SETACL:"
	" GETXATTR: SETXATTR: LISTXATTRS: REMOVEXATTR: ";

/* The first number is the requests, and the seventh the ms until their replies. */
static void add_nfs_operation(struct node_cell *cells, const char *name, char *line)
{
	uint64_t numbers[7];

	/* Most of the many operations are never used. */
	if (string_after(line, "0 "))
		return;
	bool metadata = is_among(name, nfs_metadata);

	if (!metadata && !is_among(name, nfs_data))
		return;
	unsigned int found = take_numbers(&line, numbers, ARRAY_SIZE(numbers));

	numbers[6] *= 1000;
	cell_add_numbers(&cells[METADATA], numbers, found, metadata ? COLUMN(0) : 0);
	cell_add_numbers(&cells[CALLS], numbers, found, COLUMN(0));
	cell_add_numbers(&cells[CALL_US], numbers, found, COLUMN(6));
}

/* "SERVER:/PATH mounted on FOLDER with fstype nfs4 statvers=1.1" */
static struct node_cell *meet_nfs_mount(struct reading *reading, char *line)
{
	char *type = strstr(line, " with fstype nfs");

	if (!type)
		return NULL;
	*type = '\0';
	return reading_meet(reading, mountinfo_unescape(line));
}

static void fail_operations(struct node_cell *cells)
{
	for (int column = METADATA; cells && column <= CALL_US; column++)
		cell_fail(&cells[column], REASON_LOST);
}

static void parse_mountstats(struct reading *reading, char *text)
{
	bool cut_short = *text && text[strlen(text) - 1] != '\n', in_operations = false;
	struct node_cell *cells = NULL;

	for (char *line; (line = take_line(&text));) {
		const char *word = take_word(&line);
		uint64_t bytes[6];

		if (strcmp(word, "device") == 0) {
			cells = meet_nfs_mount(reading, line);
			in_operations = false;
		} else if (cells && in_operations) {
			add_nfs_operation(cells, word, line);
		} else if (cells && strcmp(word, "bytes:") == 0) {
			/* The first four are the programs' bytes, with those of the page cache. */
			unsigned int found = take_numbers(&line, bytes, ARRAY_SIZE(bytes));

			cell_add_numbers(&cells[READ], bytes, found, COLUMN(4));
			cell_add_numbers(&cells[WRITE], bytes, found, COLUMN(5));
		} else if (cells && strcmp(word, "per-op") == 0) {
			for (int column = METADATA; column <= CALL_US; column++)
				cell_add(&cells[column], 0);
			in_operations = true;
		}
	}
	if (cut_short)
		fail_operations(cells);
}

static bool is_nfs(const struct mount *mount)
{
	return strcmp(mount->type, "nfs") == 0 || strcmp(mount->type, "nfs4") == 0;
}

/* Mounts of one superblock repeat the same numbers. */
static void find_nfs(struct finder *finder)
{
	struct node_table *table = finder_add_table(finder, &nfs_spec);
	size_t n;
	const struct mount **mounts = finder_mounts(finder, is_nfs, &n);

	ARRAY_FOR_EACH(mount, mounts, n) {
		char *name = xasprintf("%s" MOUNTED_ON "%s", (*mount)->source, (*mount)->folder);

		node_table_add_device(table, name, (*mount)->folder);
		free(name);
	}
	if (n)
		node_table_add_input(
			table, (struct input){ parse_mountstats, .shared = true, .in_pages = true },
			MOUNTSTATS);
	free(mounts);
}

static const char lustre_metadata[] = " open close getattr setattr truncate create mknod link"
				      " symlink unlink mkdir rmdir rename readdir statfs fsync ";

/* "NAME COUNT samples [UNIT]", and then perhaps "MIN MAX SUM". */
static void add_lustre_line(struct node_cell *cells, char *line)
{
	const char *name = take_word(&line);
	bool metadata = is_among(name, lustre_metadata);
	uint64_t numbers[4];
	unsigned int found = take_numbers(&line, numbers, 1);

	take_word(&line);
	const char *unit = take_word(&line);

	found |= take_numbers(&line, numbers + 1, 3) << 1;
	if (strcmp(name, "read_bytes") == 0)
		cell_add_numbers(&cells[READ], numbers, found, COLUMN(3));
	if (strcmp(name, "write_bytes") == 0)
		cell_add_numbers(&cells[WRITE], numbers, found, COLUMN(3));
	if (!metadata && !is_among(name, " read write "))
		return;
	cell_add_numbers(&cells[METADATA], numbers, found, metadata ? COLUMN(0) : 0);
	if (!string_after(unit, "[usec")) {
		/* Older clients do not time their calls. */
		cell_fail(&cells[CALLS], REASON_UNSUPPORTED);
		cell_fail(&cells[CALL_US], REASON_UNSUPPORTED);
	}
	cell_add_numbers(&cells[CALLS], numbers, found, COLUMN(0));
	cell_add_numbers(&cells[CALL_US], numbers, found, COLUMN(3));
}

static void parse_lustre(struct reading *reading, char *text)
{
	struct node_cell *cells = reading_cells(reading);
	bool whole = string_after(text, "snapshot_time") && text[strlen(text) - 1] == '\n';

	for (char *line; (line = take_line(&text));)
		add_lustre_line(cells, line);
	if (!whole)
		fail_operations(cells);
	/* A line whose count is 0 is left out. */
	for (size_t column = 0; whole && column < ARRAY_SIZE(columns); column++)
		cell_add(&cells[column], 0);
}

/*
 * An instance is "NAME-ADDRESS", and a mount's source "SERVERS:/NAME[/FOLDER]". Nothing tells which
 * of several mounts of one file system an instance is, so all go under the first. For free().
 */
static char *lustre_folder(const struct finder *finder, const char *instance)
{
	const char *hyphen = strrchr(instance, '-');
	char *name = xstrndup(instance, hyphen ? (size_t)(hyphen - instance) : strlen(instance));

	ARRAY_FOR_EACH(mount, finder->mountinfo->mounts, finder->mountinfo->n) {
		const char *path = strstr(mount->source, ":/");
		const char *rest = path ? string_after(path + 2, name) : NULL;

		if (rest && (!*rest || *rest == '/') && strcmp(mount->type, "lustre") == 0) {
			free(name);
			return xstrdup(mount->folder);
		}
	}
	return name;
}

/* Where older clients have the files, where systemd/opt-in/lustre.conf puts them, and debugfs. */
static const char *const lustre_dirs[] = { "/proc/fs/lustre/llite", "/run/hwtally-lustre",
					   "/sys/kernel/debug/lustre/llite" };

/* Anyone can list /sys/fs/lustre, which tells a client that is denied from none. */
static void find_lustre(struct finder *finder)
{
	struct node_table *table = finder_add_table(finder, &lustre_spec);
	struct strset instances = finder_list(finder, "/sys/fs/lustre/llite");

	for (size_t i = 0; !instances.n && i < ARRAY_SIZE(lustre_dirs); i++)
		instances = finder_list(finder, "%s", lustre_dirs[i]);
	ARRAY_FOR_EACH(instance, instances.list, instances.n) {
		char *folder = lustre_folder(finder, *instance);
		size_t member = node_table_add_device(table, *instance, folder), i = 0;

		while (i + 1 < ARRAY_SIZE(lustre_dirs) &&
		       !finder_has_file(finder, "%s/%s/stats", lustre_dirs[i], *instance))
			i++;
		node_table_add_input(table,
				     (struct input){ parse_lustre, member, .in_pages = true },
				     "%s/%s/stats", lustre_dirs[i], *instance);
		free(folder);
	}
	strset_free(&instances);
}

node_source_fn find_shared_fs;

void find_shared_fs(struct finder *finder)
{
	find_nfs(finder);
	find_lustre(finder);
}
