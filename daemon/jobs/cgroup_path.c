/* The layouts in which schedulers and container runtimes make their cgroups. */
#include "daemon/jobs/cgroup_path.h"

#include "base/mountinfo.h"
#include "base/parse.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12 /* as docker ps shows it */
#define SLUID_LENGTH 14
#define MAX_PATTERNS 64

static const char *const controllers[N_HIERARCHIES] = {
	NULL, "cpuset", "freezer", "cpuacct", "memory", "perf_event",
};

static void take_mount(struct mounts *mounts, const struct mount *mount)
{
	char *options = xstrdup(mount->options);

	if (strcmp(mount->type, "cgroup2") == 0 && !mounts->folders[HIERARCHY_UNIFIED])
		mounts->folders[HIERARCHY_UNIFIED] = xstrdup(mount->folder);
	for (char *rest = options; rest && strcmp(mount->type, "cgroup") == 0;) {
		const char *option = strsep(&rest, ",");

		mounts->noprefix |= strcmp(option, "noprefix") == 0;
		for (size_t i = HIERARCHY_UNIFIED + 1; i < N_HIERARCHIES; i++)
			if (strcmp(option, controllers[i]) == 0 && !mounts->folders[i])
				mounts->folders[i] = xstrdup(mount->folder);
	}
	free(options);
}

void mounts_parse(struct mounts *mounts, const char *mountinfo)
{
	struct mountinfo info = { 0 };

	mountinfo_parse(&info, mountinfo);
	ARRAY_FOR_EACH(mount, info.mounts, info.n)
		take_mount(mounts, mount);
	mountinfo_free(&info);
}

void mounts_free(struct mounts *mounts)
{
	for (size_t i = 0; i < N_HIERARCHIES; i++)
		string_replace(&mounts->folders[i], NULL);
	mounts->noprefix = false;
}

const char *mounts_folder(const struct mounts *mounts, enum hierarchy hierarchy)
{
	return mounts->folders[mounts->folders[hierarchy] ? hierarchy : HIERARCHY_UNIFIED];
}

void track_rules_free(struct track_rules *rules)
{
	strings_free(rules->patterns, rules->n_patterns);
	*rules = (struct track_rules){ 0 };
}

static int add_rule(struct track_rules *rules, const char *item, struct error *err)
{
	static const char *const words[] = { "schedulers", "containers", "none" };
	const char *start = item + strspn(item, "/");
	size_t length = strlen(start);

	if (*item != '/') {
		int word = parse_choice(item, words, ARRAY_SIZE(words), err);

		rules->schedulers |= word == 0;
		rules->containers |= word == 1;
		return word >= 0
			       ? 0
			       : error_mistake(err, "bad_value",
					       "'%.80s' is not schedulers, containers, none, or a "
					       "pattern such as /system.slice/*.service",
					       item);
	}
	while (length && start[length - 1] == '/')
		length--;
	if (!length || rules->n_patterns == MAX_PATTERNS)
		return error_mistake(err, "bad_value",
				     "give at most %d patterns, each of cgroups below the root",
				     MAX_PATTERNS);
	*ARRAY_PUSH(rules->patterns, rules->n_patterns) = xstrndup(start, length);
	return 0;
}

int track_rules_parse(struct track_rules *rules, const char *text, struct error *err)
{
	char *list = xstrdup(text), *rest = NULL;
	int status = 0;

	track_rules_free(rules);
	for (char *item = strtok_r(list, ", \t", &rest); item && status == 0;
	     item = strtok_r(NULL, ", \t", &rest))
		status = add_rule(rules, item, err);
	free(list);
	return status;
}

static bool matches(const char *pattern, const char *text)
{
	return fnmatch(pattern, text, FNM_NOESCAPE) == 0;
}

static bool is_number(const char *text)
{
	return text && *text && !text[strspn(text, DIGITS)];
}

bool cgroup_path_is_sluid(const char *id)
{
	return *id == 's' && strlen(id) == SLUID_LENGTH &&
	       !id[1 + strspn(id + 1, DIGITS "ABCDEFGHJKMNPQRSTVWXYZ")];
}

static bool give_name(struct job_name *name, enum job_kind kind, const char *id, size_t length)
{
	name->kind = kind;
	if (length >= sizeof(name->id))
		return false;
	snprintf(name->id, length + 1, "%s", id);
	return job_id_is_valid(name->id);
}

static bool is_scheduler_job(const char *parent, const char *leaf, struct job_name *name)
{
	const char *number = string_after(leaf, "job_"), *uid = string_after(parent, "uid_");

	if (is_number(number) && is_number(uid) && strlen(uid) <= 10)
		name->uid = strtoll(uid, NULL, 10);
	if (is_number(number) && (is_number(uid) || matches("*slurmstepd.scope", parent)))
		return give_name(name, JOB_SLURM, number, strlen(number));
	if (cgroup_path_is_sluid(leaf) && matches("*slurmstepd.scope", parent))
		return give_name(name, JOB_SLURM, leaf, strlen(leaf));
	/* PBS renames what an ended job has left behind, before it tries to remove it. */
	return isdigit((unsigned char)*leaf) && !matches("*.orphan", leaf) &&
	       (strcmp(parent, "jobid") == 0 || strcmp(parent, "pbspro") == 0) &&
	       give_name(name, JOB_PBS, leaf, strlen(leaf));
}

/* Each runtime and cgroup driver wraps the id differently. conmon only watches a container. */
static bool is_container(const char *leaf, struct job_name *name)
{
	size_t length = strlen(leaf) - (matches("*.scope", leaf) ? strlen(".scope") : 0);

	if (length < CONTAINER_ID_LENGTH || strstr(leaf, "conmon"))
		return false;

	const char *id = leaf + length - CONTAINER_ID_LENGTH;

	return strspn(id, DIGITS "abcdef") == CONTAINER_ID_LENGTH &&
	       (id == leaf || strchr("-:", id[-1])) &&
	       give_name(name, JOB_CONTAINER, id, SHORT_ID_LENGTH);
}

/* The id is the path's last part, made safe, and a hash of the whole path to make it unique. */
static void name_by_path(const char *path, const char *leaf, struct job_name *name)
{
	uint32_t hash = 0x811c9dc5; /* FNV-1a */
	size_t n = 0;

	for (const char *c = path; *c; c++)
		hash = (hash ^ (unsigned char)*c) * 0x01000193;
	for (; leaf[n] && n < sizeof(name->id) - sizeof("@12345678"); n++)
		name->id[n] = isalnum((unsigned char)leaf[n]) || strchr(".-", leaf[n]) ? leaf[n]
										       : (char)'_';
	snprintf(name->id + n, sizeof(name->id) - n, "@%08x", hash);
	name->kind = JOB_CGROUP;
}

static enum path_role role_by_pattern(const char *pattern, const char *path)
{
	const char *end = pattern + strcspn(pattern, "/");

	for (const char *c = path; *c; c++) {
		if (*c == '/' && !*end)
			return PATH_OTHER;
		if (*c == '/')
			end += 1 + strcspn(end + 1, "/");
	}

	char *start = xstrndup(pattern, (size_t)(end - pattern));
	bool match = fnmatch(start, path, FNM_PATHNAME | FNM_NOESCAPE) == 0;

	free(start);
	if (!match)
		return PATH_OTHER;
	return *end ? PATH_ANCESTOR : PATH_JOB;
}

static bool matches_any(const char *const *patterns, const char *text)
{
	while (*patterns && !matches(*patterns, text))
		patterns++;
	return *patterns;
}

static bool may_hold_jobs(const struct track_rules *rules, const char *leaf)
{
	static const char *const to_schedulers[] = {
		"*.slice", "*slurmstepd.scope", "slurm", "slurm_*", "uid_*", "pbs*", "jobid", NULL,
	};
	static const char *const to_containers[] = {
		"*.slice",    "user@*.service", "docker",	 "kubepods",	       "burstable",
		"besteffort", "pod[0-9a-f]*",	"libpod_parent", "containerd.service", NULL,
	};

	return (rules->schedulers && matches_any(to_schedulers, leaf)) ||
	       (rules->containers && matches_any(to_containers, leaf));
}

enum path_role cgroup_path_role(const struct track_rules *rules, const char *path,
				struct job_name *name)
{
	const char *slash = strrchr(path, '/'), *leaf = slash ? slash + 1 : path;
	char *above = xstrndup(path, slash ? (size_t)(slash - path) : 0);
	const char *parent = strrchr(above, '/') ? strrchr(above, '/') + 1 : above;
	const char *user = string_after(path, "user.slice/user-");
	enum path_role role = may_hold_jobs(rules, leaf) ? PATH_ANCESTOR : PATH_OTHER;

	/* Users make cgroups of their own below user.slice, and could name one like a batch job. */
	*name = (struct job_name){ .uid = user ? (uint32_t)strtoul(user, NULL, 10)
					       : (int64_t)JOB_NO_UID };
	bool known = (rules->schedulers && !user && is_scheduler_job(parent, leaf, name)) ||
		     (rules->containers && is_container(leaf, name));

	free(above);
	for (size_t i = 0; i < rules->n_patterns && !known && role != PATH_JOB; i++) {
		enum path_role by_pattern = role_by_pattern(rules->patterns[i], path);

		role = by_pattern > role ? by_pattern : role;
	}
	if (role == PATH_JOB)
		name_by_path(path, leaf, name);
	return known ? PATH_JOB : role;
}
