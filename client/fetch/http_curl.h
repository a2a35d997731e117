/* HTTP and HTTPS to any endpoint, with libcurl. */
#pragma once

#include "client/fetch/http.h"
#include "client/lazy/curl.h"

enum http_outcome http_curl_perform(struct http_exchange *exchange);

/* The same in two halves. The caller runs the handle under its own time limit, without proceed. */
struct http_curl {
	struct http_exchange *exchange;
	CURL *handle;
};
void http_curl_begin(struct http_curl *curl, struct http_exchange *exchange);
enum http_outcome http_curl_end(struct http_curl *curl, CURLcode result); /* frees the handle */
