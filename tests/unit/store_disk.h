/* A disk that a test controls: SQLite's own VFS, with its system calls replaced. */
#pragma once

#include <sys/types.h>

enum disk_call {
	DISK_READ,
	DISK_WRITE,
	DISK_SYNC,
	DISK_OTHER, /* creating, truncating or deleting a file */
};

#define DISK_KILL (-1)

/*
 * Returns 0 to let a call through, the errno that it fails with, or DISK_KILL for SIGKILL. A write
 * that does not go through is torn: its first half reaches the file.
 */
typedef int disk_hook_fn(void *context, enum disk_call call);

/* Call it while no other thread uses SQLite. NULL gives a sound disk. A sync never waits. */
void disk_control(disk_hook_fn *hook, void *context);

/* Until the next disk_control(), each read of that byte of the file fails with EIO. */
void disk_spoil(const char *path, off_t byte);
