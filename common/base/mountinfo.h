/* The mounts of a namespace, from the text of /proc/self/mountinfo (proc(5)). */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define MOUNTINFO_PATH "/proc/self/mountinfo"

/* The strings are without the file's escapes. */
struct mount {
	dev_t device;	    /* the same for all mounts of one superblock */
	const char *root;   /* the folder of the file system that is mounted */
	const char *folder; /* where it is mounted */
	const char *type, *source;
	const char *options; /* of the superblock, with commas between them */
};

/* All zero is empty. */
struct mountinfo {
	struct mount *mounts;
	size_t n;
	char *strings;
};

/* Replaces the list. A line that lacks fields is left out. */
void mountinfo_parse(struct mountinfo *info, const char *text);
void mountinfo_free(struct mountinfo *info); /* leaves it empty */

/* In place. The kernel writes a space, a tab, a newline and a backslash in a path as \ooo. */
char *mountinfo_unescape(char *text);
