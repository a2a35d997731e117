/* Takes an HTTP/1 reply apart. */
#include "client/fetch/http_parser.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_HEAD_SIZE (64 << 10) /* also of the line that gives a chunk's size */

void http_parser_init(struct http_parser *parser, struct http_head *head, http_body_fn *take,
		      void *context)
{
	*parser = (struct http_parser){ .head = head, .take = take, .context = context };
	*head = (struct http_head){ 0 };
}

void http_parser_free(struct http_parser *parser)
{
	text_free(&parser->line);
}

static int read_size(struct http_parser *parser, char *text, int base, struct error *err)
{
	char *end;

	errno = 0;
	parser->left = strtoull(text, &end, base);
	if (!isxdigit((unsigned char)*text) || *end || errno)
		return error_say(err, -EPROTO, "its reply has a size that is no number");
	return 0;
}

static int take_status(struct http_parser *parser, const char *line, struct error *err)
{
	if (fnmatch("HTTP/1.[01] [2-5][0-9][0-9]?( *)", line, FNM_EXTMATCH) != 0)
		return error_say(err, -EPROTO, "its reply is not HTTP/1");
	parser->status = strtol(strchr(line, ' '), NULL, 10);
	parser->state = HTTP_AT_FIELD;
	return 0;
}

static int take_field(struct http_parser *parser, char *line, struct error *err)
{
	const char *name = strsep(&line, ":");

	if (!line)
		return error_say(err, -EPROTO, "its reply has a header without a colon");

	char *value = string_trim(line);

	if (strcasecmp(name, "Content-Type") == 0)
		snprintf(parser->head->type, sizeof(parser->head->type), "%s", value);
	if (strcasecmp(name, "Transfer-Encoding") == 0) {
		if (strcasecmp(value, "chunked") != 0)
			return error_say(err, -EPROTO, "its reply has an unknown encoding");
		parser->chunked = true;
	}
	if (strcasecmp(name, "Content-Length") != 0)
		return 0;
	parser->sized = true;
	return read_size(parser, value, 10, err);
}

static void end_head(struct http_parser *parser)
{
	parser->head->status = parser->status;
	if (parser->chunked)
		parser->state = HTTP_AT_CHUNK_SIZE;
	else
		parser->state = parser->sized && !parser->left ? HTTP_AT_END : HTTP_AT_BODY;
}

/* What follows the last chunk is of no use here. */
static int take_chunk_size(struct http_parser *parser, char *line, struct error *err)
{
	int status = read_size(parser, string_trim(strsep(&line, ";")), 16, err);

	parser->state = parser->left ? HTTP_AT_CHUNK : HTTP_AT_END;
	return status;
}

static int take_line(struct http_parser *parser, char *line, struct error *err)
{
	switch (parser->state) {
	case HTTP_AT_STATUS:
		return take_status(parser, line, err);
	case HTTP_AT_FIELD:
		if (*line)
			return take_field(parser, line, err);
		end_head(parser);
		return 0;
	case HTTP_AT_CHUNK_SIZE:
		return take_chunk_size(parser, line, err);
	default:
		parser->state = HTTP_AT_CHUNK_SIZE;
		return *line ? error_say(err, -EPROTO, "its reply has a chunk that is too long")
			     : 0;
	}
}

/* These two use up to *n bytes, and leave their number there. */
static int feed_line(struct http_parser *parser, const char *bytes, size_t *n, struct error *err)
{
	const char *newline = memchr(bytes, '\n', *n);

	if (newline)
		*n = (size_t)(newline + 1 - bytes);
	if (parser->head_size + parser->line.length + *n > MAX_HEAD_SIZE)
		return error_say(err, -EPROTO, "the head of its reply is over %d KiB",
				 MAX_HEAD_SIZE >> 10);
	text_add_bytes(&parser->line, bytes, *n);
	if (!newline)
		return 0;

	int status = take_line(parser, string_trim(parser->line.data), err);

	parser->head_size = parser->head->status ? 0 : parser->head_size + parser->line.length;
	text_clear(&parser->line);
	return status;
}

static int feed_body(struct http_parser *parser, const char *bytes, size_t *n, struct error *err)
{
	if (parser->chunked || parser->sized) {
		*n = (size_t)MIN(*n, parser->left);
		parser->left -= *n;
		if (!parser->left)
			parser->state = parser->chunked ? HTTP_AT_CHUNK_END : HTTP_AT_END;
	}
	if (!parser->take(parser->context, bytes, *n))
		return error_say(err, -ECANCELED, "the rest of its reply was not wanted");
	return 0;
}

int http_parser_feed(struct http_parser *parser, const char *bytes, size_t n, struct error *err)
{
	while (n && parser->state != HTTP_AT_END) {
		bool in_body = parser->state == HTTP_AT_BODY || parser->state == HTTP_AT_CHUNK;
		size_t used = n;
		int status = (in_body ? feed_body : feed_line)(parser, bytes, &used, err);

		if (status < 0)
			return status;
		bytes += used;
		n -= used;
	}
	return parser->state == HTTP_AT_END;
}

bool http_parser_may_end(const struct http_parser *parser)
{
	return parser->state == HTTP_AT_END || (parser->state == HTTP_AT_BODY && !parser->sized);
}
