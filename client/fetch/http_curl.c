/* HTTP and HTTPS to any endpoint, with libcurl. */
#include "client/fetch/http_curl.h"

#include "base/host.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static_assert(sizeof(((struct http_exchange *)NULL)->problem) >= CURL_ERROR_SIZE,
	      "libcurl writes its message there");

static void read_head(struct http_curl *curl)
{
	struct http_head *head = &curl->exchange->head;
	const char *type = NULL;

	curl_easy_getinfo(curl->handle, CURLINFO_RESPONSE_CODE, &head->status);
	curl_easy_getinfo(curl->handle, CURLINFO_CONTENT_TYPE, &type);
	snprintf(head->type, sizeof(head->type), "%s", type ?: "");
}

static size_t on_body(char *bytes, size_t one, size_t n, void *context)
{
	struct http_curl *curl = context;

	read_head(curl);
	return curl->exchange->receive(curl->exchange->context, bytes, n) ? n : 0;
}

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		       curl_off_t sent)
{
	struct http_curl *curl = context;

	read_head(curl);
	return !curl->exchange->proceed(curl->exchange->context);
}

void http_curl_begin(struct http_curl *curl, struct http_exchange *exchange)
{
	const struct endpoint *endpoint = exchange->endpoint;
	char *url = xasprintf("%s%s", endpoint->base, exchange->target);
	CURL *handle = curl_easy_init();

	*curl = (struct http_curl){ .exchange = exchange, .handle = handle };
	curl_easy_setopt(handle, CURLOPT_URL, url);
	free(url);
	curl_easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, endpoint->socket);
	if (endpoint->local)
		curl_easy_setopt(handle, CURLOPT_PROXY, "");
	if (strcmp(exchange->method, "POST") == 0)
		curl_easy_setopt(handle, CURLOPT_POSTFIELDS, "");
	else
		curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, exchange->method);
	if (exchange->token) {
		curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, exchange->token);
	}
	if (exchange->ca_file) {
		curl_easy_setopt(handle, CURLOPT_CAINFO, exchange->ca_file);
		curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(handle, CURLOPT_USERAGENT, HTTP_USER_AGENT);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, exchange->problem);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, curl);
}

static enum http_outcome outcome_of(CURLcode result)
{
	switch (result) {
	case CURLE_OK:
		return HTTP_COMPLETE;
	case CURLE_COULDNT_RESOLVE_HOST:
		return HTTP_NO_ADDRESS;
	case CURLE_COULDNT_CONNECT:
		return HTTP_NO_CONNECTION;
	case CURLE_GOT_NOTHING:
		return HTTP_DROPPED;
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_WEIRD_SERVER_REPLY:
		return HTTP_MALFORMED;
	case CURLE_PEER_FAILED_VERIFICATION:
		return HTTP_UNTRUSTED;
	case CURLE_OPERATION_TIMEDOUT:
		return HTTP_TIMED_OUT;
	default:
		return HTTP_FAILED;
	}
}

/* NULL if libcurl's own message will do. */
static const char *explain(const struct http_curl *curl, CURLcode result)
{
	long cause = 0;

	curl_easy_getinfo(curl->handle, CURLINFO_OS_ERRNO, &cause);
	if (result == CURLE_COULDNT_RESOLVE_HOST)
		return "the name has no address";
	/* Of a Unix socket, libcurl would speak as the URL's localhost and port 80. */
	if (result == CURLE_COULDNT_CONNECT && curl->exchange->endpoint->socket &&
	    (!cause || cause == EAGAIN))
		return HTTP_QUEUE_FULL;
	if (result == CURLE_COULDNT_CONNECT && cause)
		return strerror((int)cause);
	return *curl->exchange->problem ? NULL : curl_easy_strerror(result);
}

enum http_outcome http_curl_end(struct http_curl *curl, CURLcode result)
{
	const char *problem = explain(curl, result);

	read_head(curl);
	curl_easy_cleanup(curl->handle);
	if (problem)
		snprintf(curl->exchange->problem, sizeof(curl->exchange->problem), "%s", problem);
	return outcome_of(result);
}

enum http_outcome http_curl_perform(struct http_exchange *exchange)
{
	struct http_curl curl;

	http_curl_begin(&curl, exchange);
	curl_easy_setopt(curl.handle, CURLOPT_CONNECTTIMEOUT_MS,
			 (long)(HTTP_CONNECT_LIMIT_NS / MS_NS));
	if (exchange->deadline_ns) {
		int64_t left_ns = exchange->deadline_ns - host_now(host_linux(), CLOCK_MONOTONIC);

		curl_easy_setopt(curl.handle, CURLOPT_TIMEOUT_MS, (long)MAX(left_ns / MS_NS, 1));
	}
	curl_easy_setopt(curl.handle, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl.handle, CURLOPT_XFERINFODATA, &curl);
	curl_easy_setopt(curl.handle, CURLOPT_NOPROGRESS, 0L);
	return http_curl_end(&curl, curl_easy_perform(curl.handle));
}
