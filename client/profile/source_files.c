/* Reads the few lines of source that a report shows. */
#include "client/profile/source_files.h"

#include "base/host.h"
#include "client/profile/profile_listing.h"

#include <string.h>
#include <sys/stat.h>

#define MOST_QUOTED 20 /* of the lines, and of the callers */
#define LEAST_SHARE 0.005
#define LEAST_NOTED_SHARE 0.02
#define LONGEST_LINE 200
#define TAB_WIDTH 4
#define CLOCK_SLACK 2 /* seconds, for file servers */

struct source_file {
	char *found; /* NULL if it is nowhere */
	bool newer;
};

/* Tries each suffix of the path in the user's folder, longest first, and then the path itself. */
static struct source_file locate(const char *folder, const char *path, time_t built)
{
	struct stat file;

	for (const char *end = path; folder && end; end = strchr(end + 1, '/')) {
		char *moved = xasprintf("%s/%s", folder, end + (*end == '/'));

		/* A copy's modification time does not tell whether its text has changed. */
		if (stat(moved, &file) == 0 && S_ISREG(file.st_mode))
			return (struct source_file){ moved };
		free(moved);
	}
	if (stat(path, &file) < 0 || !S_ISREG(file.st_mode))
		return (struct source_file){ 0 };
	return (struct source_file){ xstrdup(path), file.st_mtime > built + CLOCK_SLACK };
}

/* By the path as a profile spells it. NULL if there is no room for another. */
static const struct source_file *get_file(struct source_files *sources, const char *path,
					  time_t built)
{
	struct text key = { 0 };
	size_t n = sources->paths.n, index = SIZE_MAX;

	text_clear(&key);
	text_add_printable(&key, path);
	if (n < PROFILE_MOST_FRAMES || strset_has(&sources->paths, key.data))
		index = strset_add(&sources->paths, key.data);
	if (index == n)
		*ARRAY_PUSH(sources->files, n) = locate(sources->folder, path, built);
	text_free(&key);
	return index == SIZE_MAX ? NULL : &sources->files[index];
}

bool source_files_exist(struct source_files *sources, const char *path, time_t built)
{
	const struct source_file *file = *path ? get_file(sources, path, built) : NULL;

	return file && file->found;
}

static void quote_line(struct profile *profile, const char *path, uint32_t number, const char *line)
{
	struct text shown = { 0 };

	text_clear(&shown);
	for (const char *c = line; *c && *c != '\r' && shown.length < LONGEST_LINE; c++) {
		if (*c == '\t')
			text_printf(&shown, "%*s", (int)(TAB_WIDTH - shown.length % TAB_WIDTH), "");
		else
			text_add_bytes(&shown, c, 1);
	}
	profile_add_source(profile, path, number, shown.data);
	text_free(&shown);
}

/* Returns a note for free(), or NULL. */
static char *quote(const struct source_file *file, struct profile *profile,
		   const struct hotspot *spot)
{
	struct text text = { 0 };
	struct error err;
	uint32_t number = 1;

	if (!file || !file->found)
		return xasprintf("the source file %s is not there; if it has moved, give its new "
				 "folder with --source-dir",
				 spot->path);
	if (host_read_file(host_linux(), file->found, &text, &err) < 0) {
		text_free(&text);
		return xasprintf("no source is shown: %s", err.text);
	}
	char *rest = string_skip_bom(text.data);

	for (; rest && *rest && number <= spot->line + LISTING_CONTEXT; number++) {
		const char *line = strsep(&rest, "\n");

		if (number + LISTING_CONTEXT >= spot->line)
			quote_line(profile, spot->path, number, line);
	}
	text_free(&text);
	if (file->newer || number <= spot->line)
		return xasprintf(
			"%s has changed since it was compiled, so the source shown may not "
			"be what ran; build again",
			file->found);
	return NULL;
}

void source_files_quote(struct source_files *sources, struct profile *profile, struct strset *notes)
{
	for (enum hotspot_view view = BY_LINE; view <= BY_CALLER; view++) {
		struct hotspots spots = hotspots_find(profile, view);

		for (size_t i = 0, n = 0; i < spots.n && n < MOST_QUOTED; i++) {
			const struct hotspot *spot = &spots.list[i];

			if (!spot->path || !*spot->path || !spot->line || spot->share < LEAST_SHARE)
				continue;
			char *note =
				quote(get_file(sources, spot->path, time(NULL)), profile, spot);

			if (note && spot->share >= LEAST_NOTED_SHARE)
				strset_add(notes, note);
			free(note);
			n++;
		}
		free(spots.list);
	}
}

void source_files_free(struct source_files *sources)
{
	for (size_t i = 0; i < sources->paths.n; i++)
		free(sources->files[i].found);
	free(sources->files);
	strset_free(&sources->paths);
}
