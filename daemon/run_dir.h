/* The folder for the socket and the other files that last no longer than a boot. */
#pragma once

#include "base/error.h"

/* Creates it if need be, and locks it against other daemons until *lock is closed. */
MUST_CHECK int run_dir_claim(const char *path, int *lock, struct error *err);
