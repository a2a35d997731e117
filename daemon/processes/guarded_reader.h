/*
 * Reads the files of /proc/PID that can wait for ever. cmdline takes the process's mmap lock, and
 * stat and io a lock that it holds during an exec; a dead file server keeps either held. So another
 * thread reads them, and is left behind if it sticks.
 */
#pragma once

#include "base/host.h"

#define GUARDED_MAX_BYTES 4096

struct guarded_reader;

struct guarded_read {
	pid_t pid;
	const char *file; /* a string constant */
	size_t limit;	  /* of bytes, up to GUARDED_MAX_BYTES */

	char *data; /* ends with a further NUL; NULL after a failure */
	int length; /* or a negative errno: -ETIMEDOUT while the process is stuck */
};

/* The host must outlive the process, since a thread that is stuck keeps using it. */
struct guarded_reader *guarded_reader_new(struct host *host);
void guarded_reader_free(struct guarded_reader *reader);

/* A process that sticks costs half a second at most, once. Calls must not overlap. */
void guarded_reader_read(struct guarded_reader *reader, struct guarded_read *reads, size_t n);
void guarded_reads_free(struct guarded_read *reads, size_t n);

/* The CPU time that all reads have taken on the other thread. */
int64_t guarded_reader_cpu_ns(struct guarded_reader *reader);
