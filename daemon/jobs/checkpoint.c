/* Writes and reads the jobs' checkpoint: {"KEY": {"report": TEXT, "state": TEXT}}. */
#include "daemon/jobs/checkpoint.h"

#include "base/json_writer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void add_entries(struct text *out, const struct job_queue *jobs)
{
	struct text report = { 0 };

	text_add(out, "{");
	for (size_t i = 0; i < jobs->n_entries; i++) {
		const struct job_entry *entry = &jobs->entries[i];

		text_clear(&report);
		job_record_add_json(entry->report, NULL, &report);
		text_printf(out, "%s\"%" PRId64 "\":{\"report\":", i ? "," : "",
			    entry->report->key);
		text_add_json(out, report.data);
		json_add_string(out, "state", entry->state);
		text_add(out, "}");
	}
	text_add(out, "}");
	text_free(&report);
}

/* Others must not read it, since it has every user's jobs. */
static int write_private(const char *path, const struct text *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	ssize_t n = write(fd, text->data, text->length);
	int status = n < 0 ? -errno : (size_t)n < text->length ? -ENOSPC : 0;

	close(fd);
	return status;
}

int checkpoint_write(const char *path, const struct job_queue *jobs, struct error *err)
{
	char *draft = xasprintf("%s.new", path);
	struct text text = { 0 };

	add_entries(&text, jobs);
	int status = write_private(draft, &text);

	if (status == 0 && rename(draft, path) < 0)
		status = -errno;
	if (status < 0) {
		unlink(draft);
		unlink(path);
	}
	text_free(&text);
	free(draft);
	return status < 0 ? error_set(err, status, "cannot write %s", path) : 0;
}

json_t *checkpoint_read(const char *path)
{
	return json_load_file(path, 0, NULL);
}

struct job_record *checkpoint_find(const json_t *checkpoint, int64_t key, const char **state)
{
	char name[24];

	snprintf(name, sizeof(name), "%" PRId64, key);

	const json_t *entry = json_object_get(checkpoint, name);
	const char *text = json_string_value(json_object_get(entry, "report"));
	struct job_record *report = text ? job_record_from_json(text) : NULL;

	if (report)
		report->key = key;
	*state = json_string_value(json_object_get(entry, "state"));
	return report;
}
