/* Finds the cgroups of jobs. */
#include "daemon/jobs/cgroup_scan.h"

#include "base/log.h"
#include "base/parse.h"

#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_DEPTH 8
#define MAX_ANCESTORS 4096 /* users can make cgroups, and must not make the walk endless */
#define FOLDER_CHANGES (IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR)

struct cgroup_walk {
	struct cgroup_scan *scan;
	const struct track_rules *rules;
	const char *mount;
	size_t n_earlier; /* cgroups found in other hierarchies */
	int *watches;
	size_t n_watches, n_ancestors;
};

void cgroup_scan_init(struct cgroup_scan *scan, struct host *host, int inotify)
{
	*scan = (struct cgroup_scan){ .host = host, .inotify = inotify };
}

void cgroup_scan_mount(struct cgroup_scan *scan, const char *root)
{
	host_clear_transient_error();
	char *mountinfo = root ? NULL : host_read_string(scan->host, "/proc/self/mountinfo");

	scan->mounted = !host_transient_error(NULL);
	if (!scan->mounted)
		return;
	mounts_free(&scan->mounts);
	scan->mounts.folders[HIERARCHY_UNIFIED] = xstrdup(root);
	if (mountinfo)
		mounts_parse(&scan->mounts, mountinfo);
	free(mountinfo);
}

static void watch(struct cgroup_walk *walk, const char *folder, const char *rest, uint32_t mask)
{
	if (walk->scan->inotify < 0)
		return;

	char *path = xasprintf("%s%s", folder, rest);
	int descriptor = inotify_add_watch(walk->scan->inotify, path, mask);

	if (descriptor >= 0)
		*ARRAY_PUSH(walk->watches, walk->n_watches) = descriptor;
	else if (errno == ENOSPC || errno == ENOMEM)
		walk->scan->watch_failed = true;
	free(path);
}

/* Slurm removes a job's cgroup too soon after it empties. A step's tasks leave in good time. */
static void watch_job(struct cgroup_walk *walk, const struct found_cgroup *cgroup)
{
	char **names = NULL;
	bool slurm = cgroup->name.kind == JOB_SLURM && walk->scan->inotify >= 0;

	watch(walk, cgroup->folder, "/cgroup.events", IN_MODIFY);
	watch(walk, cgroup->folder, "/cpuset.cpus", IN_MODIFY);
	if (!slurm)
		return;
	watch(walk, cgroup->folder, "", FOLDER_CHANGES);
	int n = host_list(walk->scan->host, cgroup->folder, &names);

	for (int i = 0; i < n; i++) {
		char *step = xasprintf("%s/%s", cgroup->folder, names[i]);

		if (string_after(names[i], "step_")) {
			watch(walk, step, "", FOLDER_CHANGES);
			watch(walk, step, "/user/cgroup.events", IN_MODIFY);
		}
		free(step);
	}
	host_list_free(names, n);
}

static void add_job_cgroup(struct cgroup_walk *walk, const char *path, const struct job_name *name)
{
	struct cgroup_scan *scan = walk->scan;
	char *folder = xasprintf("%s/%s", walk->mount, path);
	struct stat info;
	bool is_new = host_stat(scan->host, folder, &info) == 0 && !S_ISREG(info.st_mode);

	for (size_t i = 0; i < walk->n_earlier && is_new; i++)
		is_new = strcmp(scan->found[i].name.id, name->id) != 0;
	if (!is_new || scan->n_found == CGROUP_SCAN_MAX_JOBS) {
		scan->n_skipped += is_new;
		free(folder);
		return;
	}

	struct found_cgroup *cgroup = ARRAY_PUSH(scan->found, scan->n_found);

	*cgroup = (struct found_cgroup){ .name = *name,
					 .path = xstrdup(path),
					 .folder = folder,
					 .inode = info.st_ino,
					 .device = info.st_dev };
	watch_job(walk, cgroup);
}

static void warn_of_limit(struct cgroup_scan *scan, const char *path)
{
	if (!scan->warned)
		log_warning(
			"jobs below the cgroup %s, and perhaps others, are not found: the search "
			"ends after %d folders, or %d levels down",
			path, MAX_ANCESTORS, MAX_DEPTH);
	scan->warned = true;
}

/* Each folder is watched before it is listed, so that nothing made meanwhile is missed. */
static void walk_folder(struct cgroup_walk *walk, const char *path, int depth)
{
	char *folder = xasprintf("%s/%s", walk->mount, path);
	char **names = NULL;

	if (!*path)
		folder[strlen(folder) - 1] = '\0';
	watch(walk, folder, "", FOLDER_CHANGES);
	int n = host_list(walk->scan->host, folder, &names);

	for (int i = 0; i < n; i++) {
		char *below = xasprintf("%s%s%s", path, *path ? "/" : "", names[i]);
		struct job_name name;
		enum path_role role = cgroup_path_role(walk->rules, below, &name);

		if (role == PATH_JOB)
			add_job_cgroup(walk, below, &name);
		else if (role == PATH_ANCESTOR && depth < MAX_DEPTH &&
			 walk->n_ancestors++ < MAX_ANCESTORS)
			walk_folder(walk, below, depth + 1);
		else if (role == PATH_ANCESTOR)
			warn_of_limit(walk->scan, below);
		free(below);
	}
	host_list_free(names, n);
	free(folder);
}

static void forget_found(struct cgroup_scan *scan)
{
	for (size_t i = 0; i < scan->n_found; i++) {
		free(scan->found[i].path);
		free(scan->found[i].folder);
	}
	free(scan->found);
	scan->found = NULL;
	scan->n_found = scan->n_skipped = 0;
}

static int compare_watches(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* A watch on a cgroup's file outlives the cgroup. */
static void replace_watches(struct cgroup_scan *scan, int *watches, size_t n)
{
	if (n)
		qsort(watches, n, sizeof(*watches), compare_watches);
	for (size_t i = 0; i < scan->n_watches; i++)
		if (!n ||
		    !bsearch(&scan->watches[i], watches, n, sizeof(*watches), compare_watches))
			inotify_rm_watch(scan->inotify, scan->watches[i]);
	free(scan->watches);
	scan->watches = watches;
	scan->n_watches = n;
}

void cgroup_scan_walk(struct cgroup_scan *scan, const struct track_rules *rules)
{
	static const enum hierarchy walked[] = { HIERARCHY_CPUSET, HIERARCHY_FREEZER,
						 HIERARCHY_UNIFIED };
	struct cgroup_walk walk = { .scan = scan, .rules = rules };
	bool wanted = rules->schedulers || rules->containers || rules->n_patterns;

	forget_found(scan);
	scan->watch_failed = wanted && scan->inotify < 0;
	for (size_t i = 0; i < ARRAY_SIZE(walked) && wanted; i++) {
		walk.mount = scan->mounts.folders[walked[i]];
		walk.n_earlier = scan->n_found;
		if (walk.mount)
			walk_folder(&walk, "", 0);
	}
	replace_watches(scan, walk.watches, walk.n_watches);
}

void cgroup_scan_free(struct cgroup_scan *scan)
{
	forget_found(scan);
	mounts_free(&scan->mounts);
	free(scan->watches);
}

bool cgroup_scan_drain_inotify(struct cgroup_scan *scan)
{
	char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
	bool changed = false;

	while (scan->inotify >= 0 && read(scan->inotify, events, sizeof(events)) > 0)
		changed = true;
	return changed;
}
