/* Replies, and the errors that they can carry. */
#include "daemon/http/reply.h"

#include "daemon/http/routes/table.h"

static const struct failure {
	int status;
	unsigned int http;
	const char *code;
} failures[] = {
	{ -EINVAL, 400, "bad_request" },
	{ -EPERM, 401, "unauthorized" },
	{ -EACCES, 403, "forbidden" },
	{ -ENOENT, 404, "not_found" },
	{ -EOPNOTSUPP, 405, "bad_method" },
	{ -ESTALE, 410, "too_old" },
	{ -EFBIG, 413, "too_large" },
	{ -EBUSY, 429, "too_many" },
	{ -EAGAIN, 503, "unavailable" },
	{ -ETIMEDOUT, 504, "timeout" },
	{ 0, 500, "internal" },
};

static const struct failure *find_failure(int status)
{
	const struct failure *failure = failures;

	while (failure->status && failure->status != status)
		failure++;
	return failure;
}

void reply_add_headers(struct MHD_Response *response, const char *type)
{
	MHD_add_response_header(response, "Content-Type", type);
	MHD_add_response_header(response, "Cache-Control", "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
}

struct MHD_Response *reply_prepare(const char *type, struct text *body)
{
	size_t length = body->length;
	struct MHD_Response *response =
		MHD_create_response_from_buffer_with_free_callback(length, text_take(body), free);

	if (!response)
		abort(); /* out of memory */
	reply_add_headers(response, type);
	return response;
}

int reply_share(struct request *request, unsigned int code, struct MHD_Response *response)
{
	admission_replied(request->server->admission, request->connection);
	return MHD_queue_response(request->mhd, code, response) == MHD_YES ? 0 : -EPIPE;
}

int reply_send(struct request *request, unsigned int code, struct MHD_Response *response)
{
	int status = reply_share(request, code, response);

	MHD_destroy_response(response);
	return status;
}

int reply_body(struct request *request, unsigned int code, const char *type, struct text *body)
{
	admission_owe(request->server->admission, request->connection, body->length);
	return reply_send(request, code, reply_prepare(type, body));
}

int reply_json(struct request *request, unsigned int code, struct text *body)
{
	text_add(body, "\n");
	return reply_body(request, code, TYPE_JSON, body);
}

void reply_add_error(struct text *out, int status, const struct error *err)
{
	text_add(out, "{\"error\":");
	text_add_json(out, err->text);
	json_add_string(out, "code", err->code ? err->code : find_failure(status)->code);
	text_add(out, "}");
}

static int send_error(struct request *request, int status, const struct error *err,
		      const char *name, const char *value)
{
	struct text body = { 0 };

	reply_add_error(&body, status, err);
	text_add(&body, "\n");

	struct MHD_Response *response = reply_prepare(TYPE_JSON, &body);

	if (name)
		MHD_add_response_header(response, name, value);
	return reply_send(request, find_failure(status)->http, response);
}

int reply_error(struct request *request, int status, const struct error *err)
{
	if (status == -EPIPE)
		return status;
	return send_error(request, status, err, status == -EPERM ? "WWW-Authenticate" : NULL,
			  "Bearer");
}

int reply_wrong_method(struct request *request, const char *path, const struct error *err)
{
	char *methods = routes_methods(path);
	int status = send_error(request, -EOPNOTSUPP, err, "Allow", methods);

	free(methods);
	return status;
}

void reply_start_object(struct text *out, const struct daemon_state *state)
{
	text_add(out, "{\"host\":");
	text_add_json(out, state->identity.host);
	json_add_string(out, "instance", state->identity.instance);
}
