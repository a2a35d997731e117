/* An HTTP reply. Where its bytes are cut must not matter. */
#include "client/fetch/http_parser.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

static bool take(void *body, const char *bytes, size_t n)
{
	assert(n > 0);
	text_add_bytes(body, bytes, n);
	return true;
}

/* Gives the body, followed by all else that the parser found. */
static struct text read_in_pieces(const char *reply, size_t size, size_t piece)
{
	struct text found = { 0 };
	struct http_parser parser;
	struct http_head head;
	struct error err = { 0 };
	int status = 0;

	http_parser_init(&parser, &head, take, &found);
	for (size_t at = 0; at < size && !status; at += piece)
		status = http_parser_feed(&parser, reply + at, MIN(piece, size - at), &err);
	assert(found.length <= size && (status < 0) == (*err.text != '\0'));
	text_printf(&found, "%d %d %ld %s", status, http_parser_may_end(&parser), head.status,
		    head.type);
	http_parser_free(&parser);
	return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct text whole = read_in_pieces((const char *)data, size, size);
	struct text cut = read_in_pieces((const char *)data, size, 1 + size % 7);

	assert(whole.length == cut.length && memcmp(whole.data, cut.data, cut.length) == 0);
	text_free(&whole);
	text_free(&cut);
	return 0;
}
