/* Replaces a file whole or not at all, and tells which file a path leads to. */
#pragma once

#include "base/text.h"

#include <sys/stat.h>

/* 0 if the user may write the file or create it, or else a negative errno. Changes nothing. */
int replace_check(const char *path);

/*
 * Returns 0, or a negative errno with the file as it was. Like a shell's ">", it follows symbolic
 * links, and keeps the file's other names, its owner and its permissions.
 */
int replace_file(const char *path, const struct text *text);

bool files_are_one(const struct stat *a, const struct stat *b);
bool file_has_changed(const struct stat *before, const struct stat *now); /* or was replaced */
bool file_is_open_as(const struct stat *file, int fd);

/* Whether both lead to one file, which need not exist yet. */
bool paths_are_one(const char *a, const char *b);

/* Whether the path leads through /proc to a descriptor, as /dev/stdout and /dev/fd/3 do. */
bool path_is_descriptor(const char *path);
