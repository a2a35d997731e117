/* Writes a run's report, timeline or profile. */
#include "client/report/output_file.h"

#include "base/log.h"
#include "client/report/guard.h"
#include "client/report/replace.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Standard output or error, if the file is one of those; otherwise -1. */
static int standard_fd_of(const struct stat *file)
{
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (file_is_open_as(file, fd))
			return fd;
	return -1;
}

bool output_file_is_stream(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 &&
	       (!S_ISREG(file.st_mode) || standard_fd_of(&file) >= 0 || path_is_descriptor(path));
}

static int open_stream(const struct output_file *sink)
{
	int standard = standard_fd_of(&sink->before);
	sigset_t endings, blocked;

	/* A second opening of a file would have an offset of its own, and a socket has none. */
	if (standard >= 0 && (S_ISREG(sink->before.st_mode) || S_ISSOCK(sink->before.st_mode)))
		return fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	/* Opening a FIFO waits for a reader, and the user must be able to end that wait. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &endings, &blocked);
	int fd = open(sink->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);

	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return fd;
}

static int open_in_place(struct output_file *sink, struct error *err)
{
	sink->fd = sink->stream ? open_stream(sink)
				: open(sink->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	if (sink->fd < 0)
		return error_set(err, -errno, "cannot write %s", sink->path);
	sink->in_place = true;
	/* Some network file systems have no locks, which is no reason to refuse. */
	if (!sink->stream && flock(sink->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_say(err, -EBUSY, "cannot write %s: another run is writing it",
				 sink->path);
	return 0;
}

int output_file_open(struct output_file *sink, const char *path, enum sink_kind kind,
		     const struct args *args, struct error *err)
{
	*sink = (struct output_file){ .path = xstrdup(path),
				      .kind = kind,
				      .stream = output_file_is_stream(path) };
	int status = stat(path, &sink->before) == 0 ? guard_check(sink, args, err) : 0;

	if (status < 0)
		return status;
	if (sink->stream || kind == SINK_TIMELINE)
		return open_in_place(sink, err);
	status = replace_check(path);
	return status < 0 ? error_set(err, status, "cannot write %s", path) : 0;
}

bool output_files_collide(const struct output_file *a, const struct output_file *b)
{
	return a->path && b->path && !a->stream && !b->stream && paths_are_one(a->path, b->path);
}

int output_file_save(struct output_file *sink, const struct text *text, struct error *err)
{
	if (!sink->in_place && guard_was_taken(sink))
		return error_say(err, -EEXIST, "cannot write %s: another program has written it",
				 sink->path);
	int status = sink->in_place ? output_send(sink->fd, text) : replace_file(sink->path, text);

	return status < 0 ? error_set(err, status, "cannot write %s", sink->path) : 0;
}

static void write_rows(struct output_file *sink)
{
	if (!sink->started || !sink->rows.length)
		return;
	if (!sink->emptied && !sink->stream && ftruncate(sink->fd, 0) < 0)
		sink->cause = errno;
	sink->emptied = true;
	if (!sink->cause)
		sink->cause = -output_send(sink->fd, &sink->rows);
	text_clear(&sink->rows);
}

void output_file_write_interval(struct output_file *sink, struct snapshot *snapshot)
{
	sink->records.quiet = true; /* the report has the flags, and stderr is the command's */
	/* Without the job's id, every run has the same header. */
	for (size_t i = 0; i < snapshot->n_readings; i++)
		snapshot->readings[i].scope = "job";
	snapshot_csv_add(&sink->records, snapshot, &sink->rows);
	write_rows(sink);
}

void output_file_close(struct output_file *sink)
{
	write_rows(sink);
	if (sink->in_place && close(sink->fd) < 0 && !sink->cause)
		sink->cause = errno;
	if (sink->cause)
		log_error("cannot write %s: %s", sink->path, strerror(sink->cause));
	snapshot_csv_free(&sink->records);
	text_free(&sink->rows);
	free(sink->path);
}
