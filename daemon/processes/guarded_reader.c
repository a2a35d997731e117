/* A thread that reads batches of files, and is replaced when one read does not return. */
#include "daemon/processes/guarded_reader.h"

#include "base/parse.h"
#include "daemon/thread.h"

#include <stdio.h>

#define PATIENCE_NS (250 * MS_NS)
#define MAX_STUCK 32 /* threads; with so many, nothing is read until one has returned */

struct guarded_reader {
	struct host *host;

	pthread_mutex_t lock; /* covers the rest */
	pthread_cond_t asked, done;
	pthread_t thread;
	bool has_thread, is_reading, freed;
	struct guarded_read *reads;
	size_t n, next;
	pid_t stuck[MAX_STUCK]; /* a thread that was left behind reads each of these */
	size_t n_stuck;
	int64_t cpu_ns;
};

static void destroy(struct guarded_reader *reader)
{
	pthread_mutex_destroy(&reader->lock);
	pthread_cond_destroy(&reader->asked);
	pthread_cond_destroy(&reader->done);
	free(reader);
}

static pid_t *find_stuck(struct guarded_reader *reader, pid_t pid)
{
	for (size_t i = 0; i < reader->n_stuck; i++)
		if (reader->stuck[i] == pid)
			return &reader->stuck[i];
	return NULL;
}

/* Called and left with the lock held. False if this thread was left behind meanwhile. */
static bool read_next(struct guarded_reader *reader)
{
	struct guarded_read read = reader->reads[reader->next];
	char path[64], buffer[GUARDED_MAX_BYTES + 1];

	if (find_stuck(reader, read.pid))
		return true;
	reader->is_reading = true;
	pthread_mutex_unlock(&reader->lock);
	snprintf(path, sizeof(path), "/proc/%d/%s", read.pid, read.file);
	read.length = host_read_start(reader->host, path, buffer, read.limit);
	pthread_mutex_lock(&reader->lock);

	pid_t *stuck = find_stuck(reader, read.pid);

	if (stuck) {
		*stuck = reader->stuck[--reader->n_stuck];
		return false;
	}
	if (read.length >= 0) {
		buffer[read.length] = '\0';
		read.data = xmemdup(buffer, (size_t)read.length + 1, 1);
	}
	reader->is_reading = false;
	reader->reads[reader->next] = read;
	return true;
}

static void *run(void *argument)
{
	struct guarded_reader *reader = argument;
	int64_t counted_ns = 0;

	pthread_mutex_lock(&reader->lock);
	while (reader->has_thread) {
		if (reader->next == reader->n) {
			pthread_cond_wait(&reader->asked, &reader->lock);
			continue;
		}
		if (!read_next(reader))
			break;
		if (++reader->next == reader->n) {
			int64_t cpu_ns = host_now(host_linux(), CLOCK_THREAD_CPUTIME_ID);

			reader->cpu_ns += cpu_ns - counted_ns;
			counted_ns = cpu_ns;
			pthread_cond_signal(&reader->done);
		}
	}
	bool is_last = reader->freed && !reader->n_stuck;

	pthread_mutex_unlock(&reader->lock);
	if (is_last)
		destroy(reader);
	return NULL;
}

struct guarded_reader *guarded_reader_new(struct host *host)
{
	struct guarded_reader *reader = xzalloc(sizeof(*reader));

	reader->host = host;
	pthread_mutex_init(&reader->lock, NULL);
	pthread_cond_init(&reader->asked, NULL);
	pthread_cond_init(&reader->done, NULL);
	return reader;
}

void guarded_reader_free(struct guarded_reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	bool had_thread = reader->has_thread;

	reader->has_thread = false;
	pthread_cond_signal(&reader->asked);
	pthread_mutex_unlock(&reader->lock);
	if (had_thread)
		pthread_join(reader->thread, NULL);

	pthread_mutex_lock(&reader->lock);
	bool is_last = !reader->n_stuck;

	reader->freed = true;
	pthread_mutex_unlock(&reader->lock);
	if (is_last)
		destroy(reader);
}

static void leave_thread_behind(struct guarded_reader *reader)
{
	reader->stuck[reader->n_stuck++] = reader->reads[reader->next++].pid;
	pthread_detach(reader->thread);
	reader->has_thread = reader->is_reading = false;
}

void guarded_reader_read(struct guarded_reader *reader, struct guarded_read *reads, size_t n)
{
	ARRAY_FOR_EACH(read, reads, n)
		read->length = -ETIMEDOUT;
	pthread_mutex_lock(&reader->lock);
	reader->reads = reads;
	reader->n = n;
	while (reader->next < n && reader->n_stuck < MAX_STUCK) {
		/* A thread that has not begun to read is only waiting for a CPU. */
		size_t begun = reader->is_reading ? reader->next : n;
		int64_t deadline_ns = thread_now() + PATIENCE_NS;

		if (!reader->has_thread)
			reader->thread = thread_start("process files", run, reader);
		reader->has_thread = true;
		pthread_cond_signal(&reader->asked);
		while (reader->next < n && thread_wait(&reader->done, &reader->lock, deadline_ns))
			continue;
		if (reader->next == begun && begun < n)
			leave_thread_behind(reader);
	}
	reader->n = reader->next = 0;
	pthread_mutex_unlock(&reader->lock);
}

void guarded_reads_free(struct guarded_read *reads, size_t n)
{
	ARRAY_FOR_EACH(read, reads, n)
		free(read->data);
	free(reads);
}

int64_t guarded_reader_cpu_ns(struct guarded_reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	int64_t cpu_ns = reader->cpu_ns;

	pthread_mutex_unlock(&reader->lock);
	return cpu_ns;
}
