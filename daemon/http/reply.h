/* Replies. Each that returns a status gives 0, or -EPIPE if the connection must be dropped. */
#pragma once

#include "base/json_writer.h"
#include "daemon/http/request.h"

/* A response with the headers that all of ours have. It takes the body, and leaves it empty. */
struct MHD_Response *reply_prepare(const char *type, struct text *body);
void reply_add_headers(struct MHD_Response *response, const char *type);

/* The first leaves the response to be used again; the second lets go of it. */
int reply_share(struct request *request, unsigned int code, struct MHD_Response *response);
int reply_send(struct request *request, unsigned int code, struct MHD_Response *response);

/* For a body that is made for this caller alone. It counts against the limit on those not taken. */
int reply_body(struct request *request, unsigned int code, const char *type, struct text *body);
int reply_json(struct request *request, unsigned int code, struct text *body);

/* status and err are a route's failure. */
void reply_add_error(struct text *out, int status, const struct error *err);
int reply_error(struct request *request, int status, const struct error *err);
int reply_wrong_method(struct request *request, const char *path, const struct error *err);

/* Starts an object with the daemon's "host" and "instance". */
void reply_start_object(struct text *out, const struct daemon_state *state);
