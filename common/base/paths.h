/* Where the daemon keeps its files unless told otherwise, and so where the client looks. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

#define PATHS_SYSTEM_RUN_DIR "/run/hwtally"
#define PATHS_SYSTEM_STATE_DIR "/var/lib/hwtally"
#define PATHS_SYSTEM_CONFIG_DIR SYSCONFDIR "/hwtally"
#define PATHS_SOCKET_NAME "api.sock"
#define PATHS_DATABASE_NAME "hwtally.db"
#define PATHS_TCP_PORT "7460"
#define PATHS_TCP_ADDRESS "127.0.0.1:" PATHS_TCP_PORT

/* The system's folders for root, and XDG's for an ordinary user. The caller frees each. */
char *paths_run_dir(void);
char *paths_state_dir(void);
char *paths_config_dir(void);

/* A program of ours that users do not call: in the build folder, or under libexec. For free(). */
char *paths_helper(const char *name);

/* Like mkdir -p. Only the last folder gets mode; missing parents get 0755. */
MUST_CHECK int paths_make_dir(const char *path, mode_t mode, struct error *err);
MUST_CHECK int paths_make_parent(const char *file, mode_t mode, struct error *err);
