/* INI text, read by inih. */
#include "base/ini_text.h"

#include <ini.h>
#include <string.h>

struct reader {
	const char *name, *cursor;
	int line, status;
	ini_entry_fn *take;
	void *context;
	struct error *err;
};

static char *read_line(char *line, int size, void *stream)
{
	struct reader *reader = stream;
	size_t length = strcspn(reader->cursor, "\n");

	if (!*reader->cursor || reader->status < 0)
		return NULL;
	reader->line++;
	if (length >= (size_t)size) {
		reader->status = error_mistake(reader->err, "bad_file",
					       "the line is longer than %d bytes", size - 1);
		return NULL;
	}
	memcpy(line, reader->cursor, length);
	line[length] = '\0';
	reader->cursor += length + (reader->cursor[length] == '\n');
	return line;
}

static int take_entry(void *user, const char *section, const char *key, const char *value)
{
	struct reader *reader = user;
	char *origin = xasprintf("%s:%d", reader->name, reader->line);
	const char *start = section + strspn(section, " \t");
	size_t length = strlen(start);

	while (length && strchr(" \t", start[length - 1]))
		length--;
	char *trimmed = xstrndup(start, length);
	struct ini_entry entry = { trimmed, key, value, origin };

	reader->status = reader->take(reader->context, &entry, reader->err);
	free(trimmed);
	free(origin);
	return reader->status >= 0;
}

int ini_text_parse(const char *name, const char *text, ini_entry_fn *take, void *context,
		   struct error *err)
{
	struct reader reader = { name, text, .take = take, .context = context, .err = err };
	static char comment_marks[] = ";#";

	ini_max_line = INI_TEXT_MAX_LINE + 1;
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;
	ini_inline_comment_prefixes = comment_marks;
	if (ini_parse_stream(read_line, &reader, take_entry, &reader) && reader.status == 0)
		reader.status =
			error_mistake(err, "bad_file", "expected '[section]' or 'key = value'");
	if (reader.status < 0)
		error_prefix(err, "%s:%d", name, reader.line);
	return reader.status;
}
