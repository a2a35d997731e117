/* Looks up users' names on another thread, since a directory service can hang for minutes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * Gives a copy of the name, or NULL if the user has none. False if there is no answer by the
 * deadline, or at once while an earlier question is still open: ask again later.
 */
bool user_name_find(uid_t uid, int64_t deadline_ns, char **name);
