/* HTTP to this node's own daemon, without libcurl. */
#include "client/fetch/http_direct.h"

#include "base/host.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define BLOCK_SIZE (16 << 10)

/* Each step gives HTTP_COMPLETE if the next one may follow. */

static enum http_outcome fail(struct http_exchange *exchange, enum http_outcome outcome,
			      const char *problem)
{
	snprintf(exchange->problem, sizeof(exchange->problem), "%.200s", problem);
	return outcome;
}

static int64_t now(void)
{
	return host_now(host_linux(), CLOCK_MONOTONIC);
}

static enum http_outcome wait_for(struct http_exchange *exchange, int fd, short events,
				  int64_t deadline_ns)
{
	for (;;) {
		int64_t left_ns = deadline_ns ? deadline_ns - now() : SECOND_NS;
		int wait_ms = (int)howmany(MIN(MAX(left_ns, 0), SECOND_NS), MS_NS);

		if (!exchange->proceed(exchange->context))
			return fail(exchange, HTTP_FAILED, "it was given up");
		if (left_ns <= 0)
			return fail(exchange, HTTP_TIMED_OUT, strerror(ETIMEDOUT));
		if (poll(&(struct pollfd){ .fd = fd, .events = events }, 1, wait_ms) > 0)
			return HTTP_COMPLETE;
	}
}

static enum http_outcome make_connection(struct http_exchange *exchange, int fd)
{
	const struct endpoint *endpoint = exchange->endpoint;
	const struct sockaddr *address = (const struct sockaddr *)&endpoint->address;
	int cause = connect(fd, address, endpoint->address_size) < 0 ? errno : 0;

	if (cause == EINPROGRESS) {
		int64_t limit_ns = now() + HTTP_CONNECT_LIMIT_NS;
		enum http_outcome outcome = wait_for(
			exchange, fd, POLLOUT, MIN(exchange->deadline_ns ?: limit_ns, limit_ns));

		if (outcome != HTTP_COMPLETE)
			return outcome;
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof(cause) });
	}
	if (!cause)
		return HTTP_COMPLETE;
	return fail(exchange, HTTP_NO_CONNECTION,
		    cause == EAGAIN ? HTTP_QUEUE_FULL : strerror(cause));
}

static enum http_outcome send_request(struct http_exchange *exchange, int fd)
{
	enum http_outcome outcome = HTTP_COMPLETE;
	struct text request = { 0 };

	text_printf(&request,
		    "%s %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: " HTTP_USER_AGENT
		    "\r\nConnection: close\r\n",
		    exchange->method, exchange->target,
		    string_after(exchange->endpoint->base, "http://"));
	if (exchange->token)
		text_printf(&request, "Authorization: Bearer %s\r\n", exchange->token);
	if (strcmp(exchange->method, "POST") == 0)
		text_add(&request, "Content-Length: 0\r\n");
	text_add(&request, "\r\n");
	for (size_t at = 0; at < request.length && outcome == HTTP_COMPLETE;) {
		ssize_t n = send(fd, request.data + at, request.length - at, MSG_NOSIGNAL);

		if (n >= 0)
			at += (size_t)n;
		else if (errno == EAGAIN)
			outcome = wait_for(exchange, fd, POLLOUT, exchange->deadline_ns);
		else
			break; /* a server that reads no further may yet have said why */
	}
	text_free(&request);
	return outcome;
}

static enum http_outcome read_reply(struct http_exchange *exchange, int fd,
				    struct http_parser *parser)
{
	enum http_outcome outcome;
	char block[BLOCK_SIZE];
	struct error err;

	while ((outcome = wait_for(exchange, fd, POLLIN, exchange->deadline_ns)) == HTTP_COMPLETE) {
		ssize_t n = recv(fd, block, sizeof(block), 0);

		if (n < 0 && errno == EAGAIN)
			continue;
		if (n == 0 && http_parser_may_end(parser))
			break;
		if (n <= 0 && !exchange->head.status)
			return fail(exchange, HTTP_DROPPED, "it closed the connection unanswered");
		if (n <= 0)
			return fail(exchange, HTTP_FAILED, "its reply is cut off");

		int status = http_parser_feed(parser, block, (size_t)n, &err);

		if (status < 0)
			return fail(exchange, status == -EPROTO ? HTTP_MALFORMED : HTTP_FAILED,
				    err.text);
		if (status > 0)
			break;
	}
	return outcome;
}

enum http_outcome http_direct_perform(struct http_exchange *exchange)
{
	int fd = socket(exchange->endpoint->address.ss_family,
			SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct http_parser parser;

	if (fd < 0)
		return fail(exchange, HTTP_NO_CONNECTION, strerror(errno));
	http_parser_init(&parser, &exchange->head, exchange->receive, exchange->context);

	enum http_outcome outcome = make_connection(exchange, fd);

	if (outcome == HTTP_COMPLETE)
		outcome = send_request(exchange, fd);
	if (outcome == HTTP_COMPLETE)
		outcome = read_reply(exchange, fd, &parser);
	http_parser_free(&parser);
	close(fd);
	return outcome;
}
