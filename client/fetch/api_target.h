/* Where requests go, and with which credentials. It is for api.c and api_open.c alone. */
#pragma once

#include "client/fetch/api.h"
#include "client/fetch/endpoint.h"

struct api {
	struct endpoints endpoints;
	const struct endpoint *found; /* the first that answered, or NULL */
	char *token;
	const char *ca_file;
};
