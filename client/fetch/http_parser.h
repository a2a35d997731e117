/* Takes an HTTP/1 reply apart (RFC 9112), from bytes that may be cut anywhere. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct http_head {
	long status;	/* 0 until the whole head has come */
	char type[128]; /* of the body, or "" */
};

/* Takes the next piece of a body. Returning false stops the parser with -ECANCELED. */
typedef bool http_body_fn(void *context, const char *bytes, size_t n);

enum http_parser_state {
	HTTP_AT_STATUS,
	HTTP_AT_FIELD,
	HTTP_AT_BODY,
	HTTP_AT_CHUNK_SIZE,
	HTTP_AT_CHUNK,
	HTTP_AT_CHUNK_END,
	HTTP_AT_END,
};

struct http_parser {
	struct http_head *head;
	http_body_fn *take;
	void *context;

	enum http_parser_state state;
	struct text line;
	size_t head_size;
	long status;
	bool chunked, sized; /* with neither, the body ends with the connection */
	uint64_t left;	     /* bytes of a chunk, or of a sized body */
};

void http_parser_init(struct http_parser *parser, struct http_head *head, http_body_fn *take,
		      void *context);
void http_parser_free(struct http_parser *parser);

/* Returns 1 once the reply is complete, 0 if more is to come, and -EPROTO if it is not HTTP. */
MUST_CHECK int http_parser_feed(struct http_parser *parser, const char *bytes, size_t n,
				struct error *err);

/* Whether the reply is complete if the connection ends here. */
bool http_parser_may_end(const struct http_parser *parser);
