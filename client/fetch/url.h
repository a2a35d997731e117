/* Reads the parts of a URL that libcurl has parsed. */
#pragma once

#include "client/lazy/curl.h"

#include <stdbool.h>

/* NULL if the URL has no such part. The caller frees it. */
char *url_part(CURLU *url, CURLUPart part);

/* Whether the URL has that part with that value, or with any value if value is NULL. */
bool url_has(CURLU *url, CURLUPart part, const char *value);

/* Such a URL needs no encryption, and must not go to a proxy. */
bool url_is_loopback(CURLU *url);
