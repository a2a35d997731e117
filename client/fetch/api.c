/* Requests to the daemon, with libcurl. */
#include "client/fetch/api.h"

#include "base/host.h"
#include "base/parse.h"
#include "client/fetch/api_target.h"

#include <string.h>
#include <sys/param.h>

#define CONNECT_LIMIT_NS (5 * SECOND_NS)
#define REPLY_LIMIT_NS (10 * SECOND_NS)
#define MAX_BODY_SIZE (256 << 20)
#define MOST_TRIES 8
#define STREAM_TYPE "text/event-stream"

/* One request to one endpoint. */
struct transfer {
	const struct api_request *request;
	const char *type; /* of a good reply */
	const struct endpoint *endpoint;
	CURL *curl;
	char problem[CURL_ERROR_SIZE];
	struct text *body;
	struct error *err;
	int status;	   /* not 0 if a callback ended it */
	int64_t waited_ns; /* for the reply, or for the next bytes of a stream */
	int64_t checked_ns;

	/* For a stream. */
	bool streaming, announced;
	struct sse sse;
	sse_event_fn *take;
	void *context;
	const volatile sig_atomic_t *stop;
};

static long http_status(const struct transfer *transfer)
{
	long status = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static bool is_good_reply(const struct transfer *transfer)
{
	const char *type = NULL;

	curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_TYPE, &type);
	return http_status(transfer) / 100 == 2 && type && string_after(type, transfer->type);
}

static int64_t time_limit(const struct transfer *transfer)
{
	return REPLY_LIMIT_NS + transfer->request->wait_ns;
}

static void restart_clock(struct transfer *transfer)
{
	transfer->waited_ns = 0;
	transfer->checked_ns = host_now(host_linux(), CLOCK_MONOTONIC);
}

/* A long gap means that this process was stopped, which is not the daemon's fault. */
static bool is_overdue(struct transfer *transfer)
{
	int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);

	transfer->waited_ns += MIN(now_ns - transfer->checked_ns, 2 * SECOND_NS);
	transfer->checked_ns = now_ns;
	return transfer->waited_ns > time_limit(transfer);
}

static size_t receive(char *bytes, size_t one, size_t n, void *context)
{
	struct transfer *transfer = context;

	if (transfer->take && (transfer->streaming || is_good_reply(transfer))) {
		transfer->streaming = true;
		transfer->status = sse_feed(&transfer->sse, bytes, n, transfer->err);
		restart_clock(transfer);
	} else if (transfer->body->length + n > MAX_BODY_SIZE) {
		transfer->status =
			error_say(transfer->err, -EFBIG, "the reply of %s is over %d MiB",
				  transfer->endpoint->name, MAX_BODY_SIZE >> 20);
	} else {
		text_add_bytes(transfer->body, bytes, n);
	}
	return transfer->status ? 0 : n;
}

/* libcurl calls this at least once a second, and after a signal. */
static int keep_watch(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		      curl_off_t sent)
{
	struct transfer *transfer = context;

	if (transfer->status)
		return 1;
	if (transfer->request->opened && !transfer->announced && is_good_reply(transfer)) {
		transfer->announced = true;
		transfer->request->opened(transfer->context);
	}
	if (transfer->stop && *transfer->stop)
		transfer->status = 1;
	else if (!transfer->request->deadline_ns && is_overdue(transfer))
		transfer->status = error_say(transfer->err, -ETIMEDOUT,
					     "%s has not answered for %s", transfer->endpoint->name,
					     duration_format(time_limit(transfer)).text);
	return transfer->status != 0;
}

static char *build_url(const struct transfer *transfer)
{
	const struct api_parameter *parameters = transfer->request->parameters;
	struct text url = { 0 };
	char separator = '?';

	text_printf(&url, "%s%s", transfer->endpoint->base, transfer->request->route);
	for (size_t i = 0; i < API_MAX_PARAMETERS; i++) {
		if (!parameters[i].value)
			continue;
		char *value = curl_easy_escape(transfer->curl, parameters[i].value, 0);

		text_printf(&url, "%c%s=%s", separator, parameters[i].name, value);
		curl_free(value);
		separator = '&';
	}
	return text_take(&url);
}

static void prepare(const struct api *api, struct transfer *transfer)
{
	const struct endpoint *endpoint = transfer->endpoint;
	const char *method = transfer->request->method;
	CURL *curl = transfer->curl;
	char *url = build_url(transfer);

	curl_easy_setopt(curl, CURLOPT_URL, url);
	free(url);
	curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, endpoint->socket);
	if (endpoint->local)
		curl_easy_setopt(curl, CURLOPT_PROXY, "");
	if (method && strcmp(method, "POST") == 0)
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, "");
	else
		curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
	if (api->token) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, api->token);
	}
	if (api->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, api->ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE "/" VERSION);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->problem);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	text_clear(transfer->body);
}

static int64_t time_left(const struct transfer *transfer)
{
	return transfer->request->deadline_ns - host_now(host_linux(), CLOCK_MONOTONIC);
}

static CURLcode perform(const struct api *api, struct transfer *transfer)
{
	CURL *curl = transfer->curl;

	prepare(api, transfer);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_LIMIT_NS / MS_NS));
	if (transfer->request->deadline_ns)
		curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
				 (long)MAX(time_left(transfer) / MS_NS, 1));
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, keep_watch);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	restart_clock(transfer);
	return curl_easy_perform(curl);
}

/* Turns the daemon's {"error": ...} into a failure. */
static int refusal(const struct transfer *transfer, const struct text *body, struct error *err)
{
	long http = http_status(transfer);
	json_t *json = NULL;
	const char *sentence, *code;
	int status;

	if (http == 414 || http == 431)
		status = error_mistake(err, "refused",
				       "the request is too long for %s; use patterns and ranges, "
				       "such as cpu.* and cpu0-63",
				       transfer->endpoint->name);
	else if (reply_parse(body, &json, err) < 0 ||
		 reply_unpack(json, err, "{s:s, s:s}", "error", &sentence, "code", &code) < 0)
		status =
			error_say(err, -EPROTO,
				  "%s does not seem to be hwtallyd: it gave an unexpected reply to "
				  "%s, with HTTP status %ld",
				  transfer->endpoint->name, transfer->request->route, http);
	else if (strcmp(code, "too_many") == 0)
		status = error_say(err, API_BUSY, "%s", sentence);
	else if (strcmp(code, "job_ended") == 0)
		status = error_say(err, API_JOB_ENDED, "%s", sentence);
	else if (http == 400 || http == 404)
		status = error_mistake(err, "refused", "%s", sentence);
	else
		status = error_say(err, http == 401 || http == 403 ? API_DENIED : -EIO, "%s",
				   sentence);
	json_decref(json);
	return status;
}

static int conclude(const struct transfer *transfer, CURLcode result, struct error *err)
{
	const char *name = transfer->endpoint->name;
	const char *problem = *transfer->problem ? transfer->problem : curl_easy_strerror(result);

	if (transfer->status)
		return transfer->status < 0 ? transfer->status : 0;
	if (transfer->take && is_good_reply(transfer))
		return error_say(err, -ECONNRESET, "the daemon at %s has stopped", name);
	if (result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_WEIRD_SERVER_REPLY)
		return error_say(err, -EPROTO, "%s does not seem to be hwtallyd: %s", name,
				 problem);
	if (result == CURLE_PEER_FAILED_VERIFICATION)
		return error_say(err, -EIO, "cannot trust %s (%s); see --ca-file", name, problem);
	if (result == CURLE_OPERATION_TIMEDOUT && transfer->request->deadline_ns)
		return error_say(err, -ETIMEDOUT, "%s did not answer in time", name);
	if (result != CURLE_OK)
		return error_say(err, -EIO, "the request to %s failed: %s", name, problem);
	return is_good_reply(transfer) ? 0 : refusal(transfer, transfer->body, err);
}

static const char *cause_of_absence(const struct transfer *transfer)
{
	long cause = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &cause);
	/* A socket's queue is full. libcurl would speak of the URL's localhost and port 80. */
	if (transfer->endpoint->socket && (!cause || cause == EAGAIN))
		return "it takes no more connections, so it may hang";
	return cause ? strerror((int)cause) : transfer->problem;
}

/* The daemon closes a connection unread while its user has too many, as a node's ranks may. */
static bool was_turned_away(const struct transfer *transfer, CURLcode result)
{
	long cause = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &cause);
	if (!transfer->endpoint->socket || transfer->status || http_status(transfer))
		return false;
	if (result == CURLE_COULDNT_CONNECT)
		return !cause || cause == ECONNRESET;
	return result == CURLE_GOT_NOTHING || result == CURLE_SEND_ERROR ||
	       result == CURLE_RECV_ERROR;
}

static CURLcode perform_until_let_in(const struct api *api, struct transfer *transfer)
{
	int64_t pause_ns = (20 + getpid() % 64) * MS_NS;

	for (int tries = 1;; tries++) {
		transfer->curl = curl_easy_init();
		CURLcode result = perform(api, transfer);
		bool last = transfer->request->deadline_ns ? time_left(transfer) <= pause_ns
							   : tries == MOST_TRIES;

		if (last || !was_turned_away(transfer, result))
			return result;
		curl_easy_cleanup(transfer->curl);
		host_sleep(host_linux(), pause_ns);
	}
}

/* Tries each endpoint until one takes the connection, and from then on only that one. */
static int run(struct api *api, struct transfer *transfer, struct error *err)
{
	struct text places = { 0 };
	bool answered = false;
	int status = 0;

	transfer->err = err;
	for (size_t i = 0; i < api->endpoints.n && !answered; i++) {
		transfer->endpoint = &api->endpoints.list[i];
		if (api->found && api->found != transfer->endpoint)
			continue;
		CURLcode result = perform_until_let_in(api, transfer);

		answered = result != CURLE_COULDNT_CONNECT;
		if (answered) {
			api->found = transfer->endpoint;
			status = conclude(transfer, result, err);
		} else {
			text_printf(&places, "%s%s (%s)", places.length ? " or " : "",
				    transfer->endpoint->name, cause_of_absence(transfer));
		}
		curl_easy_cleanup(transfer->curl);
	}
	if (!answered)
		status = error_say(err, API_NO_DAEMON,
				   "no daemon answers at %s; start one with 'hwtallyd' or "
				   "'systemctl start hwtallyd', or name its place with --url",
				   places.data);
	text_free(&places);
	return status;
}

int api_fetch(struct api *api, const struct api_request *request, const char *type,
	      struct text *body, struct error *err)
{
	struct transfer transfer = { .request = request, .type = type, .body = body };

	return run(api, &transfer, err);
}

int api_fetch_json(struct api *api, const struct api_request *request, json_t **json,
		   struct error *err)
{
	struct text body = { 0 };
	int status = api_fetch(api, request, REPLY_JSON, &body, err);

	*json = NULL;
	if (status == 0)
		status = reply_parse(&body, json, err);
	text_free(&body);
	return status;
}

struct api_call {
	struct transfer transfer;
	struct api_request request; /* just the route, for messages */
	char *route;
};

struct api_call *api_begin(struct api *api, const struct api_request *request, const char *type,
			   struct text *body, struct error *err)
{
	struct api_call *call = xzalloc(sizeof(*call));

	call->transfer = (struct transfer){ .request = request,
					    .type = type,
					    .endpoint = api->endpoints.list,
					    .curl = curl_easy_init(),
					    .body = body,
					    .err = err };
	prepare(api, &call->transfer);
	call->request.route = call->route = xstrdup(request->route);
	call->transfer.request = &call->request;
	return call;
}

CURL *api_handle(const struct api_call *call)
{
	return call->transfer.curl;
}

int api_end(struct api_call *call, CURLcode result)
{
	struct transfer *transfer = &call->transfer;
	int status;

	if (result == CURLE_COULDNT_CONNECT)
		status = error_say(transfer->err, API_NO_DAEMON, "%s", cause_of_absence(transfer));
	else if (result == CURLE_COULDNT_RESOLVE_HOST)
		status = error_say(transfer->err, API_NO_DAEMON, "the name has no address");
	else
		status = conclude(transfer, result, transfer->err);
	curl_easy_cleanup(transfer->curl);
	free(call->route);
	free(call);
	return status;
}

static int take_event(void *context, const char *name, const struct text *data, struct error *err)
{
	struct transfer *transfer = context;

	if (strcmp(name, "error") == 0)
		return refusal(transfer, data, err);
	return *name ? 0 : transfer->take(transfer->context, name, data, err);
}

int api_stream(struct api *api, const struct api_request *request, sse_event_fn *take,
	       void *context, const volatile sig_atomic_t *stop, struct error *err)
{
	struct text body = { 0 };
	struct transfer transfer = { .request = request,
				     .type = STREAM_TYPE,
				     .body = &body,
				     .sse = { take_event, &transfer },
				     .take = take,
				     .context = context,
				     .stop = stop };
	int status = run(api, &transfer, err);

	sse_free(&transfer.sse);
	text_free(&body);
	/* libcurl ignores SIGPIPE while it runs. A reader such as head expects a quiet end. */
	if (status == -EPIPE)
		raise(SIGPIPE);
	return status;
}

int api_ask(const struct args *args, const struct api_request *request, const char *type,
	    struct text *body, struct error *err)
{
	struct api *api = NULL;
	int status = api_open(args, &api, err);

	if (status == 0)
		status = api_fetch(api, request, type, body, err);
	api_close(api);
	return status;
}

int api_print(const struct args *args, const struct text *body, api_view_fn *view,
	      struct error *err)
{
	struct text out = { 0 };
	json_t *json = NULL;
	int status = reply_parse(body, &json, err);

	if (status == 0)
		status = view(&out, args, json, err);
	if (status == 0 && args->format == FORMAT_JSON)
		reply_add_verbatim(&out, body);
	if (status == 0)
		status = output_write(&out, err);
	json_decref(json);
	text_free(&out);
	return status;
}

int api_show(const struct args *args, const struct api_request *request, api_view_fn *view,
	     struct error *err)
{
	struct text body = { 0 };
	int status = api_ask(args, request, REPLY_JSON, &body, err);

	if (status == 0)
		status = api_print(args, &body, view, err);
	text_free(&body);
	return status;
}
