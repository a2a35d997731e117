/* Reads the files of one job's cgroup, under v1 and v2. */
#include "daemon/jobs/cgroup.h"

#include "base/parse.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_DEPTH 3	  /* step_0/user/task_0 */
#define MAX_CANDIDATES 64 /* folders and processes that one search looks at */

static double sum_known(double a, double b)
{
	return isnan(a) || isnan(b) ? fmax(a, b) : a + b;
}

struct usage usage_join(struct usage a, struct usage b)
{
	return (struct usage){ sum_known(a.user_seconds, b.user_seconds),
			       sum_known(a.system_seconds, b.system_seconds),
			       fmax(a.peak_bytes, b.peak_bytes) };
}

/* The number after a key in a file of "key number" lines, or NaN. */
static double keyed(const char *text, const char *key)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		const char *value = string_after(line += *line == '\n', key);

		if (value && *value == ' ')
			return strtod(value, NULL);
	}
	return NAN;
}

static void read_times(struct host *host, const struct mounts *mounts, const char *path,
		       struct usage *usage)
{
	bool v1 = mounts->folders[HIERARCHY_CPUACCT];
	const char *mount = mounts_folder(mounts, HIERARCHY_CPUACCT);
	char *text = mount ? host_read_string(host, "%s/%s/%s", mount, path,
					      v1 ? "cpuacct.stat" : "cpu.stat")
			   : NULL;
	double per_second = v1 ? (double)sysconf(_SC_CLK_TCK) : 1e6;

	usage->user_seconds =
		fmax(usage->user_seconds, keyed(text, v1 ? "user" : "user_usec") / per_second);
	usage->system_seconds = fmax(usage->system_seconds,
				     keyed(text, v1 ? "system" : "system_usec") / per_second);
	free(text);
}

void cgroup_read_usage(struct host *host, const struct mounts *mounts, const char *path,
		       struct usage *usage)
{
	const char *mount = mounts_folder(mounts, HIERARCHY_MEMORY);
	const char *file =
		mounts->folders[HIERARCHY_MEMORY] ? "memory.max_usage_in_bytes" : "memory.peak";
	int64_t peak = mount ? host_read_int(host, -1, "%s/%s/%s", mount, path, file) : -1;

	if (peak >= 0)
		usage->peak_bytes = fmax(usage->peak_bytes, (double)peak);
	read_times(host, mounts, path, usage);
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

struct search {
	struct host *host;
	struct occupants found;
	int budget;
};

/* A step daemon's title is "slurmstepd: [4711.batch]". */
static void take_number(struct search *search, const char *command)
{
	const char *number = string_after(command, "slurmstepd: [");
	int length = number ? (int)strspn(number, "0123456789") : 0;

	if (length && number[length] == '.')
		snprintf(search->found.number, sizeof(search->found.number), "%.*s", length,
			 number);
}

static void meet(struct search *search, pid_t pid, const char *folder)
{
	char *command = process_command(search->host, pid);
	struct process process;

	/* Only the step daemon's own cgroup is believed, since anyone can choose a title. */
	if (strcmp(strrchr(folder, '/'), "/slurm") == 0) {
		take_number(search, command ? command : "");
		free(command);
		return;
	}
	search->found.any = true;
	/* A scheduler's child is root until it becomes the user's program. */
	if (command && !search->found.command && !strstr(folder, "/step_extern") &&
	    !string_after(command, "slurmstepd") && !strstr(command, "pbs_mom") &&
	    process_identify(search->host, pid, &process)) {
		search->found.command = command;
		search->found.uid = process.uid;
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

static void search_folder(struct search *search, const char *folder, int depth)
{
	char *pids = host_read_string(search->host, "%s/cgroup.procs", folder);
	char **names = NULL;

	for (char *at = pids; at && *at && !search->found.command && search->budget-- > 0;)
		meet(search, (pid_t)strtol(at, &at, 10), folder);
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

struct occupants cgroup_read_occupants(struct host *host, const char *folder)
{
	struct search search = { host, .budget = MAX_CANDIDATES };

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
