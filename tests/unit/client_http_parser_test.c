/* The client's parser of HTTP replies. */
#include "client/fetch/http_parser.h"
#include "tests/support/check.h"

#include <sys/param.h>

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

struct parsed {
	int status;
	bool may_end;
	struct http_head head;
	char body[64];
};

static bool take(void *context, const char *bytes, size_t n)
{
	strncat(((struct parsed *)context)->body, bytes, n);
	return true;
}

static struct parsed parse(const char *reply, size_t piece, struct error *err)
{
	struct parsed parsed = { 0 };
	struct http_parser parser;

	http_parser_init(&parser, &parsed.head, take, &parsed);
	for (size_t at = 0, n = strlen(reply); at < n && !parsed.status; at += piece)
		parsed.status = http_parser_feed(&parser, reply + at, MIN(piece, n - at), err);
	parsed.may_end = http_parser_may_end(&parser);
	http_parser_free(&parser);
	return parsed;
}

static void a_body_is_the_same_however_it_is_framed_and_cut(void **state)
{
	static const char *const replies[] = {
		OK "content-length:  12\r\n\r\nhello\r\nworld and what follows",
		CHUNKED "1\r\nh\r\nB;x=y\r\nello\r\nworld\r\n0\r\n\r\n",
		OK "Content-Length: 3\r\nTransfer-Encoding: "
		   "Chunked\r\n\r\nc\r\nhello\r\nworld\r\n0\r\n",
		"HTTP/1.0 200\n\nhello\r\nworld",
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
		for (size_t piece = 1; piece <= strlen(replies[i]); piece++) {
			struct parsed parsed = parse(replies[i], piece, &err);

			assert_string_equal(parsed.body, "hello\r\nworld");
			assert_int_equal(parsed.status, i < 3);
			assert_true(parsed.may_end);
		}
	}
}

static void the_status_is_known_once_the_head_is_whole(void **state)
{
	struct error err;
	struct parsed parsed = parse("HTTP/1.1 404 Not Found\r\nContent-Type: text/csv; a=b \r\n"
				     "Content-Length: 0\r\n\r\n",
				     7, &err);

	assert_int_equal(parsed.status, 1);
	assert_int_equal(parsed.head.status, 404);
	assert_string_equal(parsed.head.type, "text/csv; a=b");
	assert_int_equal(parse(OK "Content-Type: text/csv\r\n", 7, &err).head.status, 0);
}

static void a_reply_that_is_cut_off_may_not_end(void **state)
{
	static const char *const replies[] = { "", OK, OK "Content-Length: 3\r\n\r\nab", CHUNKED,
					       CHUNKED "2\r\nab\r\n" };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(replies); i++)
		assert_false(parse(replies[i], 5, &err).may_end);
}

static void what_is_not_http_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "SSH-2.0-OpenSSH_9.2\r\n", "not HTTP" },
		{ "HTTP/1.1 2000 OK\r\n", "not HTTP" },
		{ OK "nothing\r\n", "colon" },
		{ OK "Content-Length: -1\r\n", "no number" },
		{ OK "Content-Length: 99999999999999999999\r\n", "no number" },
		{ OK "Transfer-Encoding: gzip\r\n", "encoding" },
		{ CHUNKED "\r\n", "no number" },
		{ CHUNKED "1\r\nab\r\n", "too long" },
	};
	struct text endless = { 0 };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_fails(parse(cases[i][0], 3, &err).status, cases[i][1]);
	for (text_add(&endless, OK); endless.length <= 64 << 10;)
		text_add(&endless, "A: b\r\n");
	assert_fails(parse(endless.data, 100, &err).status, "over 64 KiB");
	text_free(&endless);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_body_is_the_same_however_it_is_framed_and_cut),
		cmocka_unit_test(the_status_is_known_once_the_head_is_whole),
		cmocka_unit_test(a_reply_that_is_cut_off_may_not_end),
		cmocka_unit_test(what_is_not_http_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
