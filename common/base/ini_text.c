/* INI text, read by inih. */
#include "base/ini_text.h"

#include "base/text.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

#define mistake(err, ...) error_mistake(err, "bad_file", __VA_ARGS__)

struct ini_reader {
	const char *name, *cursor;
	char *section; /* inih's own copy is cut at 49 bytes */
	int line, status;
	ini_entry_fn *take;
	void *context;
	struct error *err;
};

/* Text from a web page has no-break spaces, and joined files have byte-order marks inside. */
static void copy_visible(char *to, const char *from, size_t length)
{
	for (const char *end = from + length; from < end;) {
		if (isascii(*from)) {
			*to++ = *from++;
			continue;
		}
		const char *after_space = string_after(from, "\xc2\xa0");
		const char *after_mark = string_after(from, BYTE_ORDER_MARK);

		if (!after_mark)
			*to++ = (char)(after_space ? ' ' : *from);
		from = after_mark ? after_mark : after_space ? after_space : from + 1;
	}
	*to = '\0';
}

/* inih ignores what follows the bracket, and so would drop the key of "[access] fast = anyone". */
static int enter_section(struct ini_reader *reader, const char *line)
{
	const char *close = *line == '[' ? strchr(line, ']') : NULL;

	if (!close)
		return 0;
	const char *rest = close + 1 + strspn(close + 1, " \t");
	char *name = xstrndup(line + 1, (size_t)(close - line - 1));

	string_replace(&reader->section, xstrdup(string_trim(name)));
	free(name);
	if (*rest && !strchr(";#", *rest))
		return mistake(reader->err, "'%.80s' needs a line of its own, below [%.80s]", rest,
			       reader->section);
	return 0;
}

static char *read_line(char *line, int size, void *stream)
{
	struct ini_reader *reader = stream;
	size_t length = strcspn(reader->cursor, "\r\n");

	if (!*reader->cursor || reader->status < 0)
		return NULL;
	reader->line++;
	if (length >= (size_t)size) {
		reader->status = mistake(reader->err, "the line is longer than %d bytes", size - 1);
		return NULL;
	}
	copy_visible(line, reader->cursor, length);
	reader->cursor += length;
	reader->cursor += *reader->cursor == '\r';
	reader->cursor += *reader->cursor == '\n';
	reader->status = enter_section(reader, string_trim(line));
	return reader->status < 0 ? NULL : line;
}

int ini_text_give(const struct ini_entry *typed, ini_entry_fn *take, void *context,
		  struct error *err)
{
	const char *text = typed->value;
	const char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;

	if (!close || close[1])
		return take(context, typed, err);

	char *value = xstrndup(text + 1, (size_t)(close - text - 1));
	struct ini_entry entry = *typed;

	entry.value = value;
	entry.quote = *text;
	int status = take(context, &entry, err);

	free(value);
	return status;
}

static int take_entry(void *user, const char *section, const char *key, const char *value)
{
	struct ini_reader *reader = user;
	char *origin = xasprintf("%s:%d", reader->name, reader->line);
	struct ini_entry entry = {
		.section = reader->section, .key = key, .value = value, .origin = origin
	};

	/* Comments may hold anything. Values reach Prometheus, which drops a page over one byte. */
	if (string_is_utf8(key) && string_is_utf8(value))
		reader->status = ini_text_give(&entry, reader->take, reader->context, reader->err);
	else
		reader->status =
			mistake(reader->err, "the line is not UTF-8; save the file as that");
	free(origin);
	return reader->status >= 0;
}

int ini_text_parse(const char *name, const char *text, ini_entry_fn *take, void *context,
		   struct error *err)
{
	struct ini_reader reader = { .name = name,
				     .cursor = text,
				     .section = xstrdup(""),
				     .take = take,
				     .context = context,
				     .err = err };
	static char comment_marks[] = ";#";

	ini_max_line = INI_TEXT_MAX_LINE + 1;
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;
	ini_inline_comment_prefixes = comment_marks;
	if (ini_parse_stream(read_line, &reader, take_entry, &reader) && reader.status == 0)
		reader.status = mistake(err, "expected '[section]' or 'key = value'");
	if (reader.status < 0)
		error_prefix(err, "%s:%d", name, reader.line);
	free(reader.section);
	return reader.status;
}
