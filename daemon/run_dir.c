/* The folder for run-time files. */
#include "daemon/run_dir.h"

#include "base/paths.h"

#include <fcntl.h>
#include <sys/file.h>

int run_dir_claim(const char *path, int *lock, struct error *err)
{
	int status = paths_make_dir(path, 0755, err);

	if (status < 0)
		return status;

	/* Not the folder itself, which any user could open and lock first. */
	char *file = xasprintf("%s/lock", path);

	*lock = open(file, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (*lock < 0)
		status = error_set(err, -errno, "cannot open %s", file);
	else if (flock(*lock, LOCK_EX | LOCK_NB) < 0)
		status = error_say(err, -EBUSY,
				   "another hwtallyd is running in %s; --run-dir gives this one a "
				   "folder of its own",
				   path);
	free(file);
	return status;
}
