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
#define MAX_WAYS 4096 /* users can make cgroups, and must not make the walk endless */
#define FOLDER_CHANGES (IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR)

struct walk {
	struct cgroup_scan *finder;
	const struct track_rules *rules;
	const char *mount;
	size_t n_earlier; /* sightings in other hierarchies */
	int *watches;
	size_t n_watches, n_ways;
};

void cgroup_scan_mount(struct cgroup_scan *finder, const char *root)
{
	host_clear_transient_error();
	char *mountinfo = root ? NULL : host_read_string(finder->host, "/proc/self/mountinfo");

	finder->mounted = !host_transient_error(NULL);
	if (!finder->mounted)
		return;
	mounts_free(&finder->mounts);
	finder->mounts.folders[HIERARCHY_UNIFIED] = xstrdup(root);
	if (mountinfo)
		mounts_parse(&finder->mounts, mountinfo);
	free(mountinfo);
}

static void watch(struct walk *walk, const char *folder, const char *rest, uint32_t mask)
{
	if (walk->finder->inotify < 0)
		return;

	char *path = xasprintf("%s%s", folder, rest);
	int descriptor = inotify_add_watch(walk->finder->inotify, path, mask);

	if (descriptor >= 0)
		*ARRAY_PUSH(walk->watches, walk->n_watches) = descriptor;
	else if (errno == ENOSPC || errno == ENOMEM)
		walk->finder->blind = true;
	free(path);
}

/* Slurm removes a job's cgroup too soon after it empties. A step's tasks leave in good time. */
static void watch_job(struct walk *walk, const struct found_cgroup *sighting)
{
	char **names = NULL;
	bool slurm = sighting->name.kind == JOB_SLURM && walk->finder->inotify >= 0;

	watch(walk, sighting->folder, "/cgroup.events", IN_MODIFY);
	watch(walk, sighting->folder, "/cpuset.cpus", IN_MODIFY);
	if (!slurm)
		return;
	watch(walk, sighting->folder, "", FOLDER_CHANGES);
	int n = host_list(walk->finder->host, sighting->folder, &names);

	for (int i = 0; i < n; i++) {
		char *step = xasprintf("%s/%s", sighting->folder, names[i]);

		if (string_after(names[i], "step_")) {
			watch(walk, step, "", FOLDER_CHANGES);
			watch(walk, step, "/user/cgroup.events", IN_MODIFY);
		}
		free(step);
	}
	host_list_free(names, n);
}

static void sight(struct walk *walk, const char *path, const struct job_name *name)
{
	struct cgroup_scan *finder = walk->finder;
	char *folder = xasprintf("%s/%s", walk->mount, path);
	struct stat info;
	bool fresh = host_stat(finder->host, folder, &info) == 0 && !S_ISREG(info.st_mode);

	for (size_t i = 0; i < walk->n_earlier && fresh; i++)
		fresh = strcmp(finder->sightings[i].name.id, name->id) != 0;
	if (!fresh || finder->n_sightings == FINDER_MAX_JOBS) {
		finder->n_passed_over += fresh;
		free(folder);
		return;
	}

	struct found_cgroup *sighting = ARRAY_PUSH(finder->sightings, finder->n_sightings);

	*sighting = (struct found_cgroup){ *name, xstrdup(path), folder, info.st_ino, info.st_dev };
	watch_job(walk, sighting);
}

static void warn_of_limit(struct cgroup_scan *finder, const char *path)
{
	if (!finder->warned)
		log_warning(
			"jobs below the cgroup %s, and perhaps others, are not found: the search "
			"ends after %d folders, or %d levels down",
			path, MAX_WAYS, MAX_DEPTH);
	finder->warned = true;
}

/* Each folder is watched before it is listed, so that nothing made meanwhile is missed. */
static void walk_folder(struct walk *walk, const char *path, int depth)
{
	char *folder = xasprintf("%s/%s", walk->mount, path);
	char **names = NULL;

	if (!*path)
		folder[strlen(folder) - 1] = '\0';
	watch(walk, folder, "", FOLDER_CHANGES);
	int n = host_list(walk->finder->host, folder, &names);

	for (int i = 0; i < n; i++) {
		char *below = xasprintf("%s%s%s", path, *path ? "/" : "", names[i]);
		struct job_name name;
		enum path_role role = cgroup_path_role(walk->rules, below, &name);

		if (role == PATH_JOB)
			sight(walk, below, &name);
		else if (role == PATH_WAY && depth < MAX_DEPTH && walk->n_ways++ < MAX_WAYS)
			walk_folder(walk, below, depth + 1);
		else if (role == PATH_WAY)
			warn_of_limit(walk->finder, below);
		free(below);
	}
	host_list_free(names, n);
	free(folder);
}

static void forget_sightings(struct cgroup_scan *finder)
{
	for (size_t i = 0; i < finder->n_sightings; i++) {
		free(finder->sightings[i].path);
		free(finder->sightings[i].folder);
	}
	free(finder->sightings);
	finder->sightings = NULL;
	finder->n_sightings = finder->n_passed_over = 0;
}

static int compare_watches(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* A watch on a cgroup's file outlives the cgroup. */
static void replace_watches(struct cgroup_scan *finder, int *watches, size_t n)
{
	if (n)
		qsort(watches, n, sizeof(*watches), compare_watches);
	for (size_t i = 0; i < finder->n_watches; i++)
		if (!n ||
		    !bsearch(&finder->watches[i], watches, n, sizeof(*watches), compare_watches))
			inotify_rm_watch(finder->inotify, finder->watches[i]);
	free(finder->watches);
	finder->watches = watches;
	finder->n_watches = n;
}

void cgroup_scan_walk(struct cgroup_scan *finder, const struct track_rules *rules)
{
	static const enum hierarchy walked[] = { HIERARCHY_CPUSET, HIERARCHY_FREEZER,
						 HIERARCHY_UNIFIED };
	struct walk walk = { finder, rules };
	bool wanted = rules->schedulers || rules->containers || rules->n_patterns;

	forget_sightings(finder);
	finder->blind = wanted && finder->inotify < 0;
	for (size_t i = 0; i < ARRAY_SIZE(walked) && wanted; i++) {
		walk.mount = finder->mounts.folders[walked[i]];
		walk.n_earlier = finder->n_sightings;
		if (walk.mount)
			walk_folder(&walk, "", 0);
	}
	replace_watches(finder, walk.watches, walk.n_watches);
}

void cgroup_scan_free(struct cgroup_scan *finder)
{
	forget_sightings(finder);
	mounts_free(&finder->mounts);
	free(finder->watches);
}

bool cgroup_scan_has_news(struct cgroup_scan *finder)
{
	char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
	bool news = false;

	while (finder->inotify >= 0 && read(finder->inotify, events, sizeof(events)) > 0)
		news = true;
	return news;
}
