/* Default folders for the daemon's files. */
#include "base/paths.h"

#include <libgen.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* The XDG specification ignores relative paths. After su or setpriv, one may be another user's. */
static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	if (!value || value[0] != '/' || (access(value, X_OK) < 0 && errno == EACCES))
		return NULL;
	return value;
}

static char *choose(const char *system, const char *variable, const char *below_home)
{
	const char *base = absolute_variable(variable);
	const char *home = absolute_variable("HOME");

	if (geteuid() == 0 || (!base && !home))
		return xstrdup(system);
	return base ? xasprintf("%s/hwtally", base) : xasprintf("%s/%s/hwtally", home, below_home);
}

char *paths_run_dir(void)
{
	/* Batch jobs often have no XDG_RUNTIME_DIR. */
	return choose(PATHS_SYSTEM_RUN_DIR, "XDG_RUNTIME_DIR", ".cache");
}

char *paths_state_dir(void)
{
	return choose(PATHS_SYSTEM_STATE_DIR, "XDG_STATE_HOME", ".local/state");
}

char *paths_config_dir(void)
{
	return choose(PATHS_SYSTEM_CONFIG_DIR, "XDG_CONFIG_HOME", ".config");
}

int paths_make_dir(const char *path, mode_t mode, struct error *err)
{
	char *partial = xstrdup(path);

	for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = '\0';
		mkdir(partial, 0755); /* a failure that matters shows in the last step */
		*slash = '/';
	}
	free(partial);
	if (mkdir(path, mode) < 0 && errno != EEXIST)
		return error_set(err, -errno, "cannot create the folder %s", path);
	return 0;
}

int paths_make_parent(const char *file, mode_t mode, struct error *err)
{
	char *copy = xstrdup(file);
	int status = paths_make_dir(dirname(copy), mode, err);

	free(copy);
	return status;
}

/* With file capabilities, the folder of this program may be one that the caller chose. */
char *paths_helper(const char *name)
{
	static const char *const folders[] = { ".", "../libexec/" PACKAGE };
	char *self = getauxval(AT_SECURE) ? NULL : realpath("/proc/self/exe", NULL);
	const char *folder = self ? dirname(self) : NULL;
	char *path = NULL;

	for (size_t i = 0; folder && !path && i < ARRAY_SIZE(folders); i++) {
		path = xasprintf("%s/%s/%s", folder, folders[i], name);
		if (access(path, X_OK) < 0)
			string_replace(&path, NULL);
	}
	free(self);
	return path ? path : xasprintf(LIBEXECDIR "/%s", name);
}
