/* The engine's end of remote write: one URL, with its credentials. */
#pragma once

#include "client/args.h"

/* Any other errno from remote_write() means that a retry may succeed. */
#define REMOTE_REJECTED (-EBADMSG)   /* the engine does not want some of these samples */
#define REMOTE_TOO_LARGE (-EMSGSIZE) /* it wants fewer at a time */

extern const struct option_spec option_write_token_file, option_write_password_file,
	option_write_ca_file, option_write_cert_file, option_write_key_file, option_write_header;
#define REMOTE_OPTIONS                                                                             \
	&option_write_token_file, &option_write_password_file, &option_write_header,               \
		&option_write_ca_file, &option_write_cert_file, &option_write_key_file

struct remote;

/* It does not connect yet. Failures are mistakes. args must outlive it. */
MUST_CHECK int remote_open(const char *url, const struct args *args, struct remote **out,
			   struct error *err);
void remote_close(struct remote *remote); /* accepts NULL */

const char *remote_name(const struct remote *remote); /* for messages; it holds no secret */

/* Compresses and sends a WriteRequest, which may be empty. It reads the secrets anew each time. */
MUST_CHECK int remote_write(struct remote *remote, const struct text *request, struct error *err);

/* The engine's clock in Unix milliseconds, from the date of its last reply, or 0. */
int64_t remote_clock_ms(const struct remote *remote);
