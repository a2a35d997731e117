/* Who the daemon runs as, and on which CPUs. */
#include "daemon/privilege.h"

#include "base/log.h"
#include "base/parse.h"
#include "daemon/capabilities.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

int privilege_find_account(const char *name, struct user_account *account, struct error *err)
{
	const struct passwd *user = name ? getpwnam(name) : NULL;
	uint64_t number;

	*account = (struct user_account){ 0 };
	if (!name)
		return 0;
	if (!user && parse_u64(name, &number, err) == 0 && number < (uid_t)-1)
		user = getpwuid((uid_t)number);
	if (!user)
		return error_mistake(err, "usage", "--user: there is no user '%.80s'", name);
	if (geteuid() != 0 && user->pw_uid != geteuid())
		return error_mistake(err, "usage", "--user: only root can become '%.80s'", name);
	if (geteuid() == 0)
		*account = (struct user_account){ .name = name,
						  .uid = user->pw_uid,
						  .gid = user->pw_gid };
	return 0;
}

/* By descriptor, since the folder above may be the account's, who could put a link in its place. */
static int give_folder(const struct user_account *account, const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int status = 0;

	if (fd < 0 || fchown(fd, account->uid, account->gid) < 0)
		status = error_set(err, -errno, "cannot give the folder %s to %s", path,
				   account->name);
	if (fd >= 0)
		close(fd);
	return status;
}

int privilege_make_dir(const struct user_account *account, const char *path, mode_t mode,
		       struct error *err)
{
	int result = mkdir(path, mode);

	if (result < 0 && errno == ENOENT && path[0] && path[1]) {
		int status = privilege_make_parent(account, path, 0755, err);

		if (status < 0)
			return status;
		result = mkdir(path, mode);
	}
	if (result < 0 && errno != EEXIST)
		return error_set(err, -errno, "cannot create the folder %s", path);
	return result == 0 && account->name ? give_folder(account, path, err) : 0;
}

int privilege_make_parent(const struct user_account *account, const char *file, mode_t mode,
			  struct error *err)
{
	char *copy = xstrdup(file);
	int status = privilege_make_dir(account, dirname(copy), mode, err);

	free(copy);
	return status;
}

static int become(const struct user_account *account, struct error *err)
{
	static const char *const variables[] = { "HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR",
						 "XDG_STATE_HOME" };
	const struct passwd *user = getpwnam(account->name);

	if (!user)
		user = getpwuid(account->uid);
	if (!user || initgroups(user->pw_name, account->gid) < 0 ||
	    setresgid(account->gid, account->gid, account->gid) < 0 ||
	    setresuid(account->uid, account->uid, account->uid) < 0)
		return error_set(err, -errno, "cannot become the user %s", account->name);
	/* Without these, a reload looks in the system's folders, as the start did. */
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		unsetenv(variables[i]);
	return 0;
}

int privilege_drop(const struct user_account *account, struct error *err)
{
	capabilities_bound(0); /* while it still may */
	int status = account->name ? become(account, err) : 0;

	if (status == 0)
		status = capabilities_keep_only(0, err);
	if (status == 0 && geteuid() == 0)
		log_warning("serving HTTP as root, which can write root's files even without "
			    "capabilities; --user NAME avoids that");
	return status;
}

int privilege_run_on(const struct idset *cpus, struct error *err)
{
	size_t size = CPU_ALLOC_SIZE(IDSET_MAX_ID + 1);
	cpu_set_t *set = xzalloc(size);
	struct text list = { 0 };
	int status = 0;

	IDSET_FOR_EACH(cpu, cpus)
		CPU_SET_S((size_t)cpu, size, set);
	idset_format(cpus, "", &list);
	if (idset_count(cpus) && sched_setaffinity(0, size, set) < 0)
		status =
			errno == EINVAL
				? error_mistake(err, "bad_value",
						"[sample] run_on: no CPU of %.80s is online and in "
						"the daemon's cpuset",
						list.data)
				: error_set(err, -errno, "[sample] run_on: cannot choose CPUs");
	text_free(&list);
	free(set);
	return status;
}
