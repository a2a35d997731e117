/* Looking around in /sys and among the mounts. */
#include "source/node/finder.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define HWMON_DIR "/sys/class/hwmon"

#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		char *text_ = xvasprintf(format, args);                                            \
		va_end(args);                                                                      \
		text_;                                                                             \
	})

struct node_table *finder_add_table(struct finder *finder, const struct table_spec *spec)
{
	struct node_table *table = node_table_new(spec);

	*ARRAY_PUSH(finder->tables, finder->n_tables) = table;
	return table;
}

struct strset finder_list(struct finder *finder, const char *path, ...)
{
	char *folder = FORMATTED(path), **names = NULL;
	int n = host_list(finder->host, folder, &names);
	struct strset entries = { 0 };

	for (int i = 0; i < n; i++)
		strset_add(&entries, names[i]);
	host_list_free(names, n);
	free(folder);
	return entries;
}

bool finder_has_file(struct finder *finder, const char *path, ...)
{
	char *file = FORMATTED(path);
	int fd = host_open(finder->host, file, O_RDONLY);

	if (fd >= 0)
		host_close(finder->host, fd);
	free(file);
	return fd != -ENOENT && fd != -ENOTDIR;
}

bool finder_has_link(struct finder *finder, const char *path, ...)
{
	char *link = FORMATTED(path);
	struct stat info;
	bool found = host_stat(finder->host, link, &info) == 0;

	free(link);
	return found;
}

int finder_socket(const struct finder *finder, uint64_t package)
{
	ARRAY_FOR_EACH(cpu, finder->topology->cpus, finder->topology->n_cpus)
		if (cpu->package == package)
			return cpu->ids[LEVEL_SOCKET];
	return -1;
}

bool number_after(const char *text, const char *prefix, uint64_t *number)
{
	const char *rest = text ? string_after(text, prefix) : NULL;

	if (!rest || !isdigit((unsigned char)*rest))
		return false;
	*number = strtoull(rest, NULL, 10);
	return true;
}

const struct mount **finder_mounts(const struct finder *finder,
				   bool (*is_wanted)(const struct mount *mount), size_t *n)
{
	const struct mount **chosen = NULL;
	struct strset devices = { 0 };

	*n = 0;
	ARRAY_FOR_EACH(mount, finder->mountinfo->mounts, finder->mountinfo->n) {
		if (!is_wanted(mount))
			continue;
		size_t index = strset_printf(&devices, "%jx", (uintmax_t)mount->device);

		if (index == *n)
			*ARRAY_PUSH(chosen, *n) = mount;
		else if (chosen && strlen(mount->root) < strlen(chosen[index]->root))
			chosen[index] = mount;
	}
	strset_free(&devices);
	return chosen;
}

/* Older drivers keep their files with the device itself. */
struct strset finder_hwmon(struct finder *finder, const char *name)
{
	struct strset entries = finder_list(finder, HWMON_DIR), folders = { 0 };

	ARRAY_FOR_EACH(entry, entries.list, entries.n) {
		char *found = host_read_string(finder->host, HWMON_DIR "/%s/name", *entry);
		const char *below = found ? "" : "/device";

		found = found
				?: host_read_string(finder->host, HWMON_DIR "/%s/device/name",
						    *entry);
		if (string_equal(found, name))
			strset_printf(&folders, HWMON_DIR "/%s%s", *entry, below);
		free(found);
	}
	strset_free(&entries);
	return folders;
}

size_t finder_n_sockets(const struct finder *finder)
{
	int last = 0;

	ARRAY_FOR_EACH(cpu, finder->topology->cpus, finder->topology->n_cpus)
		last = MAX(last, cpu->ids[LEVEL_SOCKET]);
	return (size_t)last + 1;
}
