/* Reads the files of one job's cgroup, under v1 and v2. */
#include "daemon/jobs/cgroup.h"

#include "base/parse.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FILE_SIZE 8192	  /* memory.stat has about 2 KiB */
#define MAX_DEPTH 3	  /* step_0/user/task_0 */
#define MAX_CANDIDATES 64 /* folders and processes that one search looks at */

/* Gives the text of a controller's file in the buffer, or "" if the file cannot be read. */
static const char *read_file(struct host *host, const char *mount, const char *path,
			     const char *name, char buffer[static FILE_SIZE])
{
	char file[PATH_MAX];

	if (!mount || strlen(mount) + strlen(path) + strlen(name) + 2 >= sizeof(file))
		return "";
	stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(file, mount), "/"), path), "/"), name);
	int n = host_read_start(host, file, buffer, FILE_SIZE - 1);

	buffer[n > 0 ? n : 0] = '\0';
	return buffer;
}

/* NaN unless the text begins with a digit. */
static double number(const char *text)
{
	return *text >= '0' && *text <= '9' ? (double)strtoull(text, NULL, 10) : NAN;
}

/* The number after a key in a file of "key number" lines, or NaN. */
static double value_of_key(const char *text, const char *key)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		const char *value = string_after(line += *line == '\n', key);

		if (value && *value == ' ')
			return number(value + 1);
	}
	return NAN;
}

bool cgroup_read_times(struct host *host, const struct mounts *mounts, const char *path,
		       double *user, double *system)
{
	bool v1 = mounts->folders[HIERARCHY_CPUACCT];
	char buffer[FILE_SIZE];
	const char *text = read_file(host, mounts_folder(mounts, HIERARCHY_CPUACCT), path,
				     v1 ? "cpuacct.stat" : "cpu.stat", buffer);
	double per_second = v1 ? (double)sysconf(_SC_CLK_TCK) : 1e6;

	*user = value_of_key(text, v1 ? "user" : "user_usec") / per_second;
	*system = value_of_key(text, v1 ? "system" : "system_usec") / per_second;
	return !isnan(*user + *system);
}

/* The keys of memory.stat, from the kernel's admin-guide/cgroup-v2 and cgroup-v1/memory. */
struct memory_keys {
	const char *anonymous, *cache, *shared, *active_cache, *inactive_cache, *unevictable;
	const char *others[8]; /* what cannot be reclaimed either, where a kernel lists it */
};

static const struct memory_keys v1_keys = {
	.anonymous = "total_rss",
	.cache = "total_cache",
	.shared = "total_shmem",
	.active_cache = "total_active_file",
	.inactive_cache = "total_inactive_file",
	.unevictable = "total_unevictable",
};

static const struct memory_keys v2_keys = {
	.anonymous = "anon",
	.cache = "file",
	.shared = "shmem",
	.active_cache = "active_file",
	.inactive_cache = "inactive_file",
	.unevictable = "unevictable",
	.others = { "kernel_stack", "pagetables", "slab_unreclaimable", "percpu", "sock", "vmalloc",
		    "hugetlb" },
};

/*
 * All from one file. The charge less the cache would take two reads, and a file that is deleted
 * between them would pass for a peak.
 */
double cgroup_read_memory(struct host *host, const struct mounts *mounts, const char *path)
{
	const struct memory_keys *keys = mounts->folders[HIERARCHY_MEMORY] ? &v1_keys : &v2_keys;
	char buffer[FILE_SIZE];
	const char *text = read_file(host, mounts_folder(mounts, HIERARCHY_MEMORY), path,
				     "memory.stat", buffer);
	double shared = value_of_key(text, keys->shared);
	double unlisted = value_of_key(text, keys->cache) - value_of_key(text, keys->active_cache) -
			  value_of_key(text, keys->inactive_cache);
	double bytes = value_of_key(text, keys->anonymous);

	/*
	 * Cache that is on neither list for reclaim is shared memory, locked, or about to be
	 * listed. Before Linux 4.12 shared memory has no key.
	 */
	if (isnan(shared))
		bytes += fmax(unlisted, 0);
	else
		bytes += shared +
			 fmin(fmax(unlisted - shared, 0), value_of_key(text, keys->unevictable));
	for (const char *const *key = keys->others; *key; key++)
		bytes += fmax(value_of_key(text, *key), 0);
	return bytes;
}

static double read_bytes(struct host *host, const struct mounts *mounts, const char *path,
			 const char *v1_name, const char *v2_name)
{
	char buffer[FILE_SIZE];

	return number(read_file(host, mounts_folder(mounts, HIERARCHY_MEMORY), path,
				mounts->folders[HIERARCHY_MEMORY] ? v1_name : v2_name, buffer));
}

double cgroup_read_memory_with_cache(struct host *host, const struct mounts *mounts,
				     const char *path)
{
	return read_bytes(host, mounts, path, "memory.usage_in_bytes", "memory.current");
}

double cgroup_read_peak_with_cache(struct host *host, const struct mounts *mounts, const char *path)
{
	return read_bytes(host, mounts, path, "memory.max_usage_in_bytes", "memory.peak");
}

bool cgroup_is_empty(struct host *host, const struct mounts *mounts, const char *path)
{
	char buffer[FILE_SIZE];

	return value_of_key(read_file(host, mounts->folders[HIERARCHY_UNIFIED], path,
				      "cgroup.events", buffer),
			    "populated") == 0;
}

bool cgroup_read_cpus(struct host *host, const struct mounts *mounts, const char *path,
		      struct idset *cpus)
{
	const char *mount = mounts_folder(mounts, HIERARCHY_CPUSET);
	const char *v1_file = mounts->noprefix ? "effective_cpus" : "cpuset.effective_cpus";
	const char *file = mounts->folders[HIERARCHY_CPUSET] ? v1_file : "cpuset.cpus.effective";

	for (int length = (int)strlen(path); mount && length > 0; length--)
		if ((!path[length] || path[length] == '/') &&
		    host_read_idset(host, cpus, "%s/%.*s/%s", mount, length, path, file))
			return true;
	return false;
}

struct process_search {
	struct host *host;
	struct cgroup_processes found;
	int budget;
};

/* A step daemon's title is "slurmstepd: [4711.batch]". */
static void take_number(struct process_search *search, const char *command)
{
	const char *id = string_after(command, "slurmstepd: [");
	int length = id ? (int)strspn(id, "0123456789") : 0;

	if (length && id[length] == '.')
		snprintf(search->found.number, sizeof(search->found.number), "%.*s", length, id);
}

static void inspect_process(struct process_search *search, pid_t pid, const char *folder)
{
	char *command = process_command(search->host, pid);
	uint64_t *oldest = &search->found.oldest_start_ticks;
	struct process process;
	bool identified = process_identify(search->host, pid, &process);

	if (identified && (!*oldest || process.start_ticks < *oldest))
		*oldest = process.start_ticks;
	/* Only the step daemon's own cgroup is believed, since anyone can choose a title. */
	if (strcmp(strrchr(folder, '/'), "/slurm") == 0) {
		take_number(search, command ? command : "");
		free(command);
		return;
	}
	search->found.any = true;
	/* A scheduler's child is root until it becomes the user's program. */
	if (command && !search->found.command && !strstr(folder, "/step_extern") &&
	    !string_after(command, "slurmstepd") && !strstr(command, "pbs_mom") && identified) {
		search->found.command = command;
		search->found.process = process;
		return;
	}
	free(command);
}

/* The kernel's own files have a dot in their names, or are these two of v1. */
static bool may_be_cgroup(const char *name)
{
	const char *dot = strrchr(name, '.');

	if (dot)
		return !strcmp(dot, ".scope") || !strcmp(dot, ".service") || !strcmp(dot, ".slice");
	return strcmp(name, "tasks") != 0 && strcmp(name, "notify_on_release") != 0;
}

static void search_folder(struct process_search *search, const char *folder, int depth)
{
	char *pids = host_read_string(search->host, "%s/cgroup.procs", folder);
	char **names = NULL;

	for (char *at = pids; at && *at && !search->found.command && search->budget-- > 0;)
		inspect_process(search, (pid_t)strtol(at, &at, 10), folder);
	free(pids);
	int n = depth < MAX_DEPTH ? host_list(search->host, folder, &names) : 0;

	for (int i = 0; i < n && !search->found.command; i++) {
		char *below = xasprintf("%s/%s", folder, names[i]);

		if (may_be_cgroup(names[i]) && search->budget-- > 0)
			search_folder(search, below, depth + 1);
		free(below);
	}
	host_list_free(names, n);
}

struct cgroup_processes cgroup_read_processes(struct host *host, const char *folder)
{
	struct process_search search = { .host = host, .budget = MAX_CANDIDATES };

	search_folder(&search, folder, 0);
	return search.found;
}

bool cgroup_holds(const char *path, const char *memberships)
{
	for (const char *at = strstr(memberships, ":/"); at; at = strstr(at, ":/")) {
		const char *rest = string_after(at + 2, path);

		if (rest && strchr("/\n", *rest))
			return true;
		at += strcspn(at, "\n");
	}
	return false;
}
