/* Where the client looks for a daemon, and how it splits a stream. Nothing here connects. */
#include "client/fetch/endpoint.h"
#include "client/fetch/sse.h"
#include "tests/support/check.h"

#include <sys/param.h>
#include <unistd.h>

static struct error err;

static void the_default_endpoints_come_in_order(void **state)
{
	size_t own = geteuid() != 0; /* root's own socket is the system's */
	struct endpoints endpoints;

	setenv("XDG_RUNTIME_DIR", "/run/user/7", 1);
	assert_ok(endpoints_init(&endpoints, NULL, &err));
	assert_int_equal(endpoints.n, own + 2);
	if (own)
		assert_string_equal(endpoints.list[0].socket, "/run/user/7/hwtally/api.sock");
	assert_string_equal(endpoints.list[own].name, "unix:/run/hwtally/api.sock");
	assert_string_equal(endpoints.list[own + 1].name, "http://127.0.0.1:7460");
	endpoints_free(&endpoints);
}

static void a_url_is_the_only_endpoint(void **state)
{
	static const struct {
		const char *url, *name;
		bool local, tls;
	} cases[] = {
		{ "unix:a b.sock", "unix:a b.sock", true, false },
		{ "localhost:80", "http://localhost:80", true, false },
		{ "HTTP://127.8.9.1:1/", "http://127.8.9.1:1", true, false },
		{ "https://[::1]:2", "https://[::1]:2", true, true },
		{ "http://127.0.0.1.example", "http://127.0.0.1.example", false, false },
		{ "http://127.0.0.1@n1.example", "http://127.0.0.1@n1.example", false, false },
		{ "https://me:secret@n1.example/tally//", "https://me@n1.example/tally", false,
		  true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct endpoints endpoints;

		assert_ok(endpoints_init(&endpoints, cases[i].url, &err));
		assert_int_equal(endpoints.n, 1);
		assert_string_equal(endpoints.list[0].name, cases[i].name);
		assert_int_equal(endpoints.list[0].local, cases[i].local);
		assert_int_equal(endpoints.list[0].tls, cases[i].tls);
		endpoints_free(&endpoints);
	}
}

static void other_urls_are_mistakes(void **state)
{
	static const char *const urls[] = {
		"",	      "n1",	     "unix:",		"http://",  "n1:http",
		"ftp://n1:1", "file:///etc", "http://n1:99999", "n1:1?a=b", "http://n 1:1"
	};
	struct endpoints endpoints;
	char *long_path = xasprintf("unix:/%0107d", 0);

	for (size_t i = 0; i < ARRAY_SIZE(urls); i++) {
		assert_fails(endpoints_init(&endpoints, urls[i], &err), "is not a URL");
		assert_non_null(err.code);
	}
	assert_fails(endpoints_init(&endpoints, "/tmp/s", &err), "such as unix:/tmp/s");
	assert_fails(endpoints_init(&endpoints, long_path, &err), "limit of 107 bytes");
	assert_fails(endpoints_init(&endpoints, "ftp://me:secret@n1", &err), "n1");
	assert_null(strstr(err.text, "secret"));
	free(long_path);
}

static int collect(void *context, const char *name, const struct text *data, struct error *unused)
{
	text_printf(context, "%s(%s)", name, data->data);
	return strcmp(data->data, "enough") == 0;
}

static void events_do_not_depend_on_where_the_bytes_are_cut(void **state)
{
	const char *stream =
		": heartbeat\n\n"
		"data: one\n\n"
		"id: 3\r\ndatabase: no\r\nevent: error\r\ndata:two\r\ndata:  more\r\n\r\n"
		"event: forgotten\n\n"
		"data\r\r"
		"data: unfinished\n";
	size_t length = strlen(stream);

	for (size_t piece = 1; piece <= length; piece++) {
		struct text seen = { 0 };
		struct sse sse;

		sse_init(&sse, collect, &seen);
		for (size_t at = 0; at < length; at += piece)
			assert_ok(sse_feed(&sse, stream + at, MIN(piece, length - at), &err));
		assert_string_equal(seen.data, "(one)error(two\n more)()");
		sse_free(&sse);
		text_free(&seen);
	}
}

static void a_reader_can_stop_the_stream(void **state)
{
	const char *stream = "data: enough\n\ndata: more\n\n";
	struct text seen = { 0 };
	struct sse sse;

	sse_init(&sse, collect, &seen);
	assert_int_equal(sse_feed(&sse, stream, strlen(stream), &err), 1);
	assert_string_equal(seen.data, "(enough)");
	sse_free(&sse);
	text_free(&seen);
}

static void an_endless_line_is_refused(void **state)
{
	char *bytes = xzalloc(SSE_MAX_EVENT / 8);
	struct sse sse;

	sse_init(&sse, collect, NULL);
	for (int i = 0; i < 8; i++)
		assert_ok(sse_feed(&sse, bytes, SSE_MAX_EVENT / 8, &err));
	assert_fails(sse_feed(&sse, bytes, 1, &err), "over 64 MiB");
	sse_free(&sse);
	free(bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_endpoints_come_in_order),
		cmocka_unit_test(a_url_is_the_only_endpoint),
		cmocka_unit_test(other_urls_are_mistakes),
		cmocka_unit_test(events_do_not_depend_on_where_the_bytes_are_cut),
		cmocka_unit_test(a_reader_can_stop_the_stream),
		cmocka_unit_test(an_endless_line_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
