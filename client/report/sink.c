/* Writes a run's report, timeline or profile. */
#include "client/report/sink.h"

#include "base/log.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int sink_open(struct sink *sink, const char *path, struct error *err)
{
	sink->file = fopen(path, "ae");
	if (!sink->file)
		return error_set(err, -errno, "cannot write %s", path);
	sink->path = xstrdup(path);
	return 0;
}

/* /dev/stdout may lead to a log that others append to. */
static bool owns_file(const struct sink *sink, struct stat *file)
{
	return sink->file && !string_after(sink->path, "/dev/std") &&
	       fstat(fileno(sink->file), file) == 0 && S_ISREG(file->st_mode);
}

void sink_empty(struct sink *sink)
{
	struct stat file;

	if (owns_file(sink, &file) && ftruncate(fileno(sink->file), 0) < 0)
		sink->cause = errno;
}

bool sinks_collide(const struct sink *a, const struct sink *b)
{
	struct stat first, second;

	return owns_file(a, &first) && owns_file(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

void sink_write(struct sink *sink, const struct text *text)
{
	FILE *file = sink->file ? sink->file : stderr;

	if (!sink->cause && text->length &&
	    (fwrite(text->data, text->length, 1, file) != 1 || fflush(file)))
		sink->cause = errno;
}

void sink_write_interval(struct sink *sink, struct snapshot *snapshot)
{
	struct text row = { 0 };

	if (!sink->has_header)
		sink_empty(sink);
	sink->has_header = true;
	/* Without the job's id, every run has the same header. */
	for (size_t i = 0; i < snapshot->n_readings; i++)
		snapshot->readings[i].scope = "job";
	records_add(&sink->records, snapshot, &row);
	sink_write(sink, &row);
	text_free(&row);
}

void sink_close(struct sink *sink)
{
	if (sink->file && fclose(sink->file) && !sink->cause)
		sink->cause = errno;
	if (sink->cause && sink->path)
		log_error("cannot write %s: %s", sink->path, strerror(sink->cause));
	records_free(&sink->records);
	free(sink->path);
}
