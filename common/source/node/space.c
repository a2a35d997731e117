/* The space and the inodes of local file systems. No server is ever asked for its own. */
#include "source/node/finder.h"

#include <string.h>

static const struct node_column columns[] = {
	[SPACE_SIZE_KIB] = { "fs_size", 1024, "fs.size", .type = COLUMN_GAUGE },
	[SPACE_USED_KIB] = { "fs_used", 1024, "fs.used", .type = COLUMN_GAUGE },
	[SPACE_INODES] = { "fs_inodes", 1, .type = COLUMN_GAUGE },
	[SPACE_INODES_USED] = { "fs_inodes_used", 1, "fs.inodes_used", "fs_inodes_used / fs_inodes",
				.type = COLUMN_GAUGE },
};

/* The path to a local file system may lead through a dead server's, and a disk can hang too. */
static const struct table_spec spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "fs",
	.origin = "statfs()",
	TABLE_COLUMNS(columns),
	.period_ns = 5 * SECOND_NS,
	.held = true,
	.may_wait = true,
	.lacking = "the mount lies in a folder that is closed to the daemon",
};

/* The system's own small ones, and those of each login and container, are not worth a series. */
static bool is_scratch_tmpfs(const struct mount *mount)
{
	static const char *const others[] = {
		"/dev/", "/proc/", "/sys/", "/run/", "/var/lib/", NULL
	};

	return strcmp(mount->type, "tmpfs") == 0 && string_after(mount->options, "rw") &&
	       strcmp(mount->folder, "/dev") != 0 && strcmp(mount->folder, "/run") != 0 &&
	       strcmp(mount->root, "/") == 0 && !name_starts_with_any(mount->folder, others);
}

static bool is_local(const struct mount *mount)
{
	static const char *const types[] = { "ext2", "ext3",  "ext4",	  "xfs",  "btrfs",
					     "zfs",  "f2fs",  "bcachefs", "jfs",  "nilfs2",
					     "vfat", "exfat", "ntfs3",	  "ntfs", "reiserfs" };

	ARRAY_FOR_EACH(type, types, ARRAY_SIZE(types))
		if (strcmp(mount->type, *type) == 0)
			return true;
	return is_scratch_tmpfs(mount);
}

node_source_fn find_space;

void find_space(struct finder *finder)
{
	struct node_table *table = finder_add_table(finder, &spec);
	size_t n;
	const struct mount **mounts = finder_mounts(finder, is_local, &n);

	/* Of two at one folder, only the later can be reached. */
	for (size_t i = 0; i < n; i++) {
		const struct mount *mount = mounts[i];
		size_t member = node_table_add_device(table, mount->folder, mount->folder);

		if (member == table->n_inputs)
			node_table_add_input(table, (struct input){ .member = member }, "%s",
					     mount->folder);
		/* Each subvolume of btrfs has a device number of its own. */
		table->inputs[member].device =
			strcmp(mount->type, "btrfs") == 0 ? 0 : mount->device;
	}
	free(mounts);
}
