/* Reads saved reports from files and folders. */
#include "client/report/saved.h"

#include "base/host.h"
#include "client/report/parts.h"
#include "client/report/replace.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".json"

void saved_add(struct saved *saved, struct summary *summary, const char *origin)
{
	size_t n = saved->n;

	*ARRAY_PUSH(saved->origins, n) = xstrdup(origin);
	*ARRAY_PUSH(saved->parts, saved->n) = summary;
}

void saved_complain(struct strset *list, const char *origin, const char *cause)
{
	strset_printf(list, "%s is left out: %s", origin, cause);
}

int saved_load(const char *path, struct summary **out, struct error *err)
{
	struct text text = { 0 };
	struct stat file;

	if (stat(path, &file) < 0)
		return error_set(err, -errno, "it cannot be read");
	if (file.st_size > SUMMARY_MAX_SIZE)
		return error_say(err, -EFBIG, "it is too large to be a report: over %d MiB",
				 SUMMARY_MAX_SIZE >> 20);
	int status = host_read_file(host_linux(), path, &text, err);

	if (status == 0 && !text.length)
		status = error_say(err, -ENODATA,
				   "it is empty, so its run was killed, could not save it or has "
				   "not ended yet");
	else if (status == 0 && text.data[0] == '#')
		status = error_say(err, -EPROTO, "it is a banner; save runs with --format json");
	else if (status == 0)
		status = summary_parse(text.data, out, err);
	text_free(&text);
	return status;
}

char *saved_marker_path(const char *path)
{
	const char *name = basename(path);

	return xasprintf("%.*s.%s.rerun", (int)(name - path), path, name);
}

/* With an id, reports of other jobs are passed over: 7.n1.json may be of job 7 or of job 7.n1. */
static void read_file(struct saved *saved, const char *path, const char *id)
{
	char *marker = saved_marker_path(path);
	struct summary *summary = NULL;
	struct error err;
	int status = saved_load(path, &summary, &err);

	if (status == 0 && access(marker, F_OK) == 0)
		status = error_say(&err, -ESTALE,
				   "a later run was killed, could not replace it or has not ended "
				   "yet; to read it anyway, remove %s",
				   marker);
	if (status < 0) {
		saved_complain(&saved->damage, path, err.text);
	} else if (!id || strcmp(id, summary->record->id) == 0) {
		saved_add(saved, summary, path);
		summary = NULL;
	}
	summary_free(summary);
	free(marker);
}

static bool is_wanted(const char *name, const char *id)
{
	const char *suffix = strrchr(name, '.'), *rest = id ? string_after(name, id) : ".";

	return *name != '.' && suffix && strcasecmp(suffix, SUFFIX) == 0 && rest && *rest == '.';
}

/* Returns the number of files that it tried. */
static size_t read_folder(struct saved *saved, const char *folder, const char *id)
{
	char **names = NULL;
	int n = host_list(host_linux(), folder, &names);
	size_t tried = 0;
	struct stat file;

	if (n < 0) {
		saved_complain(&saved->damage, folder, strerror(-n));
		return 1;
	}
	for (int i = 0; i < n; i++) {
		if (!is_wanted(names[i], id))
			continue;
		char *path = xasprintf("%s%s%s", folder,
				       folder[strlen(folder) - 1] == '/' ? "" : "/", names[i]);

		bool exists = stat(path, &file) == 0;
		/* As in "report DIR >DIR/all.json". */
		bool is_own_output = exists && file_is_open_as(&file, STDOUT_FILENO);

		if (exists && !S_ISREG(file.st_mode)) /* reading a FIFO would wait for ever */
			saved_complain(&saved->damage, path, "it is not a plain file");
		else if (!is_own_output)
			read_file(saved, path, id);
		tried += !is_own_output;
		free(path);
	}
	strings_free(names, (size_t)n);
	return tried;
}

void saved_read(struct saved *saved, const char *path)
{
	struct stat file;

	if (stat(path, &file) < 0 || !S_ISDIR(file.st_mode))
		read_file(saved, path, NULL);
	else if (!read_folder(saved, path, NULL))
		saved_complain(&saved->damage, path, "it holds no file *" SUFFIX);
}

void saved_read_job(struct saved *saved, const char *folder, const char *id)
{
	read_folder(saved, folder, id);
}

int saved_merge(struct saved *saved, struct summary **out, struct error *err)
{
	if (!saved->n)
		return error_say(err, -ENOENT, "there is no report to show%s%s",
				 saved->damage.n ? "; " : "",
				 saved->damage.n ? saved->damage.list[0] : "");
	*out = parts_merge(saved);
	return 0;
}

void saved_free(struct saved *saved)
{
	for (size_t i = 0; i < saved->n; i++)
		summary_free(saved->parts[i]);
	free(saved->parts);
	strings_free(saved->origins, saved->n);
	strset_free(&saved->damage);
	strset_free(&saved->left_out);
	*saved = (struct saved){ 0 };
}
