/* Requests to the daemon, and the options that give their address and token. */
#include "client/fetch/api.h"

#include "base/host.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/token.h"
#include "client/fetch/http_curl.h"
#include "client/fetch/http_direct.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define REPLY_LIMIT_NS (10 * SECOND_NS)
#define MAX_BODY_SIZE (256 << 20)
#define MAX_TRIES 8
#define STREAM_TYPE "text/event-stream"

struct api {
	struct endpoints endpoints;
	const struct endpoint *found; /* the first that answered, or NULL */
	char *token;
	const char *ca_file;
};

/* One request to one endpoint. */
struct transfer {
	const struct api_request *request;
	const char *type; /* of a good reply */
	struct http_exchange http;
	char *target; /* which http points to */
	struct text *body;
	size_t received; /* bytes, unless they are a stream */
	struct error *err;
	int status;	   /* not 0 if a callback ended the transfer */
	int64_t waited_ns; /* for the reply, or for the next bytes of a stream */
	int64_t checked_ns;

	/* For a stream. */
	bool streaming, announced;
	struct sse sse;
	sse_event_fn *take;
	void *context;
	const volatile sig_atomic_t *stop;
};

static int take_url(struct api *api, const char *url, struct error *err)
{
	return endpoints_init(&api->endpoints, url, err);
}

static int take_token(struct api *api, const char *path, struct error *err)
{
	return path ? token_read(path, &api->token, err) : 0;
}

static int take_ca_file(struct api *api, const char *path, struct error *err)
{
	api->ca_file = path;
	return path && access(path, R_OK) < 0 ? error_set(err, -errno, "cannot read %s", path) : 0;
}

/* take gets the option, or else the environment variable if that is not empty, or else NULL. */
static const struct setting {
	const struct option_spec *option;
	const char *variable;
	int (*take)(struct api *api, const char *value, struct error *err);
} settings[] = {
	{ &option_url, "HWTALLY_URL", take_url },
	{ &option_token_file, "HWTALLY_TOKEN_FILE", take_token },
	{ &option_ca_file, "HWTALLY_CA_FILE", take_ca_file },
};

static int apply(struct api *api, const struct args *args, const struct setting *setting,
		 struct error *err)
{
	const char *given = args_value(args, setting->option);
	const char *inherited = setting->variable ? getenv(setting->variable) : NULL;

	if (inherited && !*inherited)
		inherited = NULL;
	if (setting->take(api, given ? given : inherited, err) == 0)
		return 0;
	error_prefix(err, "%s%s", given ? "--" : "",
		     given ? setting->option->name : setting->variable);
	err->code = "usage";
	return -EINVAL;
}

static int open_with(const struct args *args, const struct setting *list, struct api **out,
		     struct error *err)
{
	struct api *api = xzalloc(sizeof(*api));
	const struct endpoint *first = api->endpoints.list; /* only a given URL can be remote */

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (apply(api, args, &list[i], err) < 0) {
			api_close(api);
			return -EINVAL;
		}
	}
	if (api->token && !first->local && !first->tls)
		log_warning("the token goes to %s unencrypted; use https://", first->name);
	*out = api;
	return 0;
}

int api_open(const struct args *args, struct api **out, struct error *err)
{
	return open_with(args, settings, out, err);
}

int api_open_other(const struct args *args, const struct option_spec *option, struct api **out,
		   struct error *err)
{
	const struct setting list[ARRAY_SIZE(settings)] = {
		{ option, NULL, take_url },
		{ &option_token_file, NULL, take_token },
		{ &option_ca_file, "HWTALLY_CA_FILE", take_ca_file },
	};

	return open_with(args, list, out, err);
}

const char *api_name(const struct api *api)
{
	return api->endpoints.list->name;
}

int api_open_each(const struct args *args, char *const *urls, size_t n, struct api **out,
		  struct error *err)
{
	struct api common = { 0 };
	size_t n_exposed = 0, exposed = 0;
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(settings) && status == 0; i++)
		if (settings[i].option != &option_url)
			status = apply(&common, args, &settings[i], err);
	for (size_t i = 0; i < n && status == 0; i++) {
		out[i] = xmemdup(&common, 1, sizeof(common));
		out[i]->token = xstrdup(common.token);
		status = take_url(out[i], urls[i], err);
		if (!out[i]->endpoints.list->local && !out[i]->endpoints.list->tls && !n_exposed++)
			exposed = i;
	}
	if (status == 0 && common.token && n_exposed)
		log_warning("the token goes to %s%s unencrypted; use https://",
			    out[exposed]->endpoints.list->name, n_exposed > 1 ? " and others" : "");
	free(common.token);
	return status;
}

void api_close(struct api *api)
{
	if (!api)
		return;
	endpoints_free(&api->endpoints);
	free(api->token);
	free(api);
}

bool api_on_socket(const struct api *api)
{
	return api->found && api->found->socket;
}

const struct option_spec option_wait = { .name = "wait",
					 .argument = "DURATION",
					 .help = "how long the daemon may hold CMD up" };

int api_read_wait(const struct args *args, int64_t *wait_ns, struct error *err)
{
	const char *inherited = getenv("HWTALLY_WAIT");

	if (args_value(args, &option_wait) || !inherited || !*inherited)
		return args_duration_within(args, &option_wait, 100 * MS_NS, HOUR_NS, wait_ns, err);
	if (parse_duration_within(inherited, 100 * MS_NS, HOUR_NS, wait_ns, err) == 0)
		return 0;
	error_prefix(err, "HWTALLY_WAIT");
	err->code = "usage";
	return -EINVAL;
}

static bool is_good_reply(const struct transfer *transfer)
{
	return transfer->http.head.status / 100 == 2 &&
	       string_after(transfer->http.head.type, transfer->type);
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

static bool receive(void *context, const char *bytes, size_t n)
{
	struct transfer *transfer = context;

	if (transfer->take && (transfer->streaming || is_good_reply(transfer))) {
		transfer->streaming = true;
		transfer->status = sse_feed(&transfer->sse, bytes, n, transfer->err);
		restart_clock(transfer);
	} else if ((transfer->received += n) > MAX_BODY_SIZE) {
		transfer->status =
			error_say(transfer->err, -EFBIG, "the reply of %s is over %d MiB",
				  transfer->http.endpoint->name, MAX_BODY_SIZE >> 20);
	} else if (transfer->request->take_piece && is_good_reply(transfer)) {
		transfer->status = transfer->request->take_piece(transfer->request->context, bytes,
								 n, transfer->err);
	} else {
		text_add_bytes(transfer->body, bytes, n);
	}
	return !transfer->status;
}

static bool proceed(void *context)
{
	struct transfer *transfer = context;

	if (transfer->status)
		return false;
	if (transfer->request->opened && !transfer->announced && is_good_reply(transfer)) {
		transfer->announced = true;
		transfer->request->opened(transfer->context);
	}
	if (transfer->stop && *transfer->stop)
		transfer->status = 1;
	else if (!transfer->request->deadline_ns && is_overdue(transfer))
		transfer->status = error_say(
			transfer->err, -ETIMEDOUT, "%s has not answered for %s",
			transfer->http.endpoint->name, duration_format(time_limit(transfer)).text);
	return !transfer->status;
}

/* Percent-encodes all but letters, digits and the characters of also_plain. */
static void add_escaped(struct text *target, const char *text, const char *also_plain)
{
	for (const char *c = text; *c; c++) {
		if (isalnum((unsigned char)*c) || strchr(also_plain, *c))
			text_add_bytes(target, c, 1);
		else
			text_printf(target, "%%%02X", (unsigned char)*c);
	}
}

static char *build_target(const struct api_request *request)
{
	const struct api_parameter *parameters = request->parameters;
	struct text target = { 0 };
	char separator = '?';

	add_escaped(&target, request->route, "-._~/:");
	for (size_t i = 0; i < API_MAX_PARAMETERS; i++) {
		if (!parameters[i].value)
			continue;
		text_printf(&target, "%c%s=", separator, parameters[i].name);
		add_escaped(&target, parameters[i].value, "-._~");
		separator = '&';
	}
	return text_take(&target);
}

static void prepare(const struct api *api, const struct endpoint *endpoint,
		    struct transfer *transfer)
{
	transfer->http = (struct http_exchange){ .endpoint = endpoint,
						 .method = transfer->request->method ?: "GET",
						 .target = transfer->target,
						 .token = api->token,
						 .ca_file = api->ca_file,
						 .deadline_ns = transfer->request->deadline_ns,
						 .receive = receive,
						 .proceed = proceed,
						 .context = transfer };
	text_clear(transfer->body);
	restart_clock(transfer);
}

static int64_t time_left(const struct transfer *transfer)
{
	return transfer->request->deadline_ns - host_now(host_linux(), CLOCK_MONOTONIC);
}

/* Turns the daemon's {"error": ...} into a failure. */
static int error_from_reply(const struct transfer *transfer, const struct text *body,
			    struct error *err)
{
	long http = transfer->http.head.status;
	json_t *json = NULL;
	const char *sentence, *code;
	int status;

	if (http == 414 || http == 431)
		status = error_mistake(err, "refused",
				       "the request is too long for %s; use patterns and ranges, "
				       "such as cpu.* and cpu0-63",
				       transfer->http.endpoint->name);
	else if (reply_parse(body, &json, err) < 0 ||
		 reply_unpack(json, err, "{s:s, s:s}", "error", &sentence, "code", &code) < 0)
		status =
			error_say(err, -EPROTO,
				  "%s does not seem to be hwtallyd: it gave an unexpected reply to "
				  "%s, with HTTP status %ld",
				  transfer->http.endpoint->name, transfer->request->route, http);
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

static int conclude(const struct transfer *transfer, enum http_outcome outcome, struct error *err)
{
	const char *name = transfer->http.endpoint->name, *problem = transfer->http.problem;

	if (transfer->status)
		return transfer->status < 0 ? transfer->status : 0;
	if (transfer->take && is_good_reply(transfer))
		return error_say(err, -ECONNRESET, "the daemon at %s has stopped", name);
	if (outcome == HTTP_MALFORMED)
		return error_say(err, -EPROTO, "%s does not seem to be hwtallyd: %s", name,
				 problem);
	if (outcome == HTTP_UNTRUSTED)
		return error_say(err, -EIO, "cannot trust %s (%s); see --ca-file", name, problem);
	if (outcome == HTTP_TIMED_OUT && transfer->request->deadline_ns)
		return error_say(err, -ETIMEDOUT, "%s did not answer in time", name);
	if (outcome != HTTP_COMPLETE)
		return error_say(err, -EIO, "the request to %s failed: %s", name, problem);
	return is_good_reply(transfer) ? 0 : error_from_reply(transfer, transfer->body, err);
}

/* The daemon closes a connection unread while its user has too many, as a node's ranks may. */
static enum http_outcome perform_with_retries(const struct api *api,
					      const struct endpoint *endpoint,
					      struct transfer *transfer)
{
	int64_t pause_ns = (20 + getpid() % 64) * MS_NS;

	for (int tries = 1;; tries++) {
		prepare(api, endpoint, transfer);

		enum http_outcome outcome = endpoint->address_size
						    ? http_direct_perform(&transfer->http)
						    : http_curl_perform(&transfer->http);
		bool last = transfer->request->deadline_ns ? time_left(transfer) <= pause_ns
							   : tries == MAX_TRIES;

		if (last || outcome != HTTP_DROPPED || !endpoint->socket)
			return outcome;
		host_sleep(host_linux(), pause_ns);
	}
}

/* Tries each endpoint until one takes the connection, and from then on only that one. */
static int run(struct api *api, struct transfer *transfer, struct error *err)
{
	struct text tried = { 0 };
	bool answered = false;
	int status = 0;

	transfer->err = err;
	transfer->target = build_target(transfer->request);
	for (size_t i = 0; i < api->endpoints.n && !answered; i++) {
		const struct endpoint *endpoint = &api->endpoints.list[i];

		if (api->found && api->found != endpoint)
			continue;
		enum http_outcome outcome = perform_with_retries(api, endpoint, transfer);

		answered = outcome != HTTP_NO_CONNECTION;
		if (answered) {
			api->found = endpoint;
			status = conclude(transfer, outcome, err);
		} else {
			text_printf(&tried, "%s%s (%s)", tried.length ? " or " : "", endpoint->name,
				    transfer->http.problem);
		}
	}
	if (!answered)
		status = error_say(err, API_NO_DAEMON,
				   "no daemon answers at %s; start one with 'hwtallyd' or "
				   "'systemctl start hwtallyd', or name its place with --url",
				   tried.data);
	free(transfer->target);
	text_free(&tried);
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
	struct http_curl curl;
};

struct api_call *api_begin(struct api *api, const struct api_request *request, const char *type,
			   struct text *body, struct error *err)
{
	struct api_call *call = xzalloc(sizeof(*call));

	call->transfer = (struct transfer){ .request = request,
					    .type = type,
					    .target = build_target(request),
					    .body = body,
					    .err = err };
	prepare(api, api->endpoints.list, &call->transfer);
	http_curl_begin(&call->curl, &call->transfer.http);
	call->request.route = call->route = xstrdup(request->route);
	call->transfer.request = &call->request;
	return call;
}

CURL *api_handle(const struct api_call *call)
{
	return call->curl.handle;
}

int api_end(struct api_call *call, CURLcode result)
{
	struct transfer *transfer = &call->transfer;
	enum http_outcome outcome = http_curl_end(&call->curl, result);
	int status = outcome == HTTP_NO_CONNECTION || outcome == HTTP_NO_ADDRESS
			     ? error_say(transfer->err, API_NO_DAEMON, "%s", transfer->http.problem)
			     : conclude(transfer, outcome, transfer->err);

	free(transfer->target);
	free(call->route);
	free(call);
	return status;
}

static int take_event(void *context, const char *name, const struct text *data, struct error *err)
{
	struct transfer *transfer = context;

	if (strcmp(name, "error") == 0)
		return error_from_reply(transfer, data, err);
	return *name ? 0 : transfer->take(transfer->context, name, data, err);
}

int api_stream(struct api *api, const struct api_request *request, sse_event_fn *take,
	       void *context, const volatile sig_atomic_t *stop, struct error *err)
{
	struct text body = { 0 };
	struct transfer transfer = { .request = request,
				     .type = STREAM_TYPE,
				     .body = &body,
				     .take = take,
				     .context = context,
				     .stop = stop };

	sse_init(&transfer.sse, take_event, &transfer);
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

static int print(const struct args *args, struct text *body, api_render_fn *render,
		 struct error *err)
{
	struct text out = { 0 };
	json_t *json = NULL;
	int status = reply_parse(body, &json, err);

	reply_end_line(body);
	if (status == 0)
		status = render(&out, args, json, err);
	if (status == 0)
		status = output_write(args->format == FORMAT_JSON ? body : &out, err);
	json_decref(json);
	text_free(&out);
	return status;
}

int api_show(const struct args *args, const struct api_request *request, api_render_fn *render,
	     struct error *err)
{
	struct text body = { 0 };
	int status = api_ask(args, request, REPLY_JSON, &body, err);

	if (status == 0)
		status = print(args, &body, render, err);
	text_free(&body);
	return status;
}
