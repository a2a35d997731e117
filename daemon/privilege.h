/* Who the daemon runs as, and on which CPUs. Call all of these before starting a thread. */
#pragma once

#include "base/idset.h"

#include <sys/types.h>

struct user_account {
	const char *name; /* NULL: stay the same user */
	uid_t uid;
	gid_t gid;
};

/* name is a user's name or number, or NULL. It must outlive the account. */
MUST_CHECK int privilege_find_account(const char *name, struct user_account *account,
				      struct error *err);

/* Like mkdir -p, and gives the account each folder that it creates. Only the last gets mode. */
MUST_CHECK int privilege_make_dir(const struct user_account *account, const char *path, mode_t mode,
				  struct error *err);
MUST_CHECK int privilege_make_parent(const struct user_account *account, const char *file,
				     mode_t mode, struct error *err);

/* Becomes the account with its groups, and gives up every capability for good. */
MUST_CHECK int privilege_drop(const struct user_account *account, struct error *err);

/* Keeps this thread, and the threads and processes that it starts, on these CPUs, if any. */
MUST_CHECK int privilege_run_on(const struct idset *cpus, struct error *err);
