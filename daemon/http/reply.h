/* Replies. Each that returns a status gives 0, or -EPIPE if the connection must be dropped. */
#pragma once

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

/* These append `,"name":value`. NULL, NaN and the time 0 give null. */
void reply_add_string(struct text *out, const char *name, const char *value);
void reply_add_number(struct text *out, const char *name, double value);
void reply_add_bool(struct text *out, const char *name, bool value);
void reply_add_time(struct text *out, const char *name, int64_t wall_ns);

/* Starts an object with the daemon's "host" and "instance". */
void reply_start_object(struct text *out, const struct hub *hub);
