/* hwtally pause and hwtally resume: lend the hardware counters to another program. */
#include "base/host.h"
#include "base/log.h"
#include "base/parse.h"
#include "client/child.h"
#include "client/fetch/api.h"
#include "client/render/units.h"
#include "client/verb.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ROUTE "/v1/pauses"
#define ID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"

/* A command's pause is a chain of short ones, so that it lapses soon if the client is killed. */
#define LINK_NS MINUTE_NS
#define RENEWAL_NS (10 * SECOND_NS)
#define WAIT_NS (3 * SECOND_NS) /* the daemon itself may wait 2 s for a GPU's driver */

/* The pause around a command. */
struct chain {
	struct api *api;
	int64_t wait_ns; /* for each answer of the daemon */
	json_t *held;	 /* the link that is in force, or NULL */
};

static const struct option_spec option_for = { "for", "DURATION",
					       "how long (default: 1h, or as long as CMD runs)" };

static bool is_id(const char *text)
{
	return text && *text && !text[strspn(text, ID_CHARACTERS)];
}

/* A wait of 0 leaves the usual limit. */
static int64_t deadline_after(int64_t wait_ns)
{
	return wait_ns ? host_now(host_linux(), CLOCK_MONOTONIC) + wait_ns : 0;
}

/* The caller owns *pause, even after a failure. */
static int begin(struct api *api, int64_t length_ns, int64_t wait_ns, json_t **pause,
		 struct error *err)
{
	struct duration_text length = duration_format(length_ns);
	const struct api_request request = {
		ROUTE, { { "for", length.text } }, "POST", .deadline_ns = deadline_after(wait_ns)
	};
	int status = api_fetch_json(api, &request, pause, err);

	if (status == 0 && !is_id(reply_string(*pause, "id")))
		return error_say(err, -EPROTO, "the daemon's reply does not name the pause");
	return status;
}

static int end(struct api *api, const char *id, int64_t wait_ns, struct error *err)
{
	if (!is_id(id))
		return error_mistake(err, "usage",
				     "'%.80s' is not the id of a pause; 'hwtally status' "
				     "lists them",
				     id ? id : "");
	char *route = xasprintf(ROUTE "/%s", id);
	const struct api_request request = { route, .method = "DELETE",
					     .deadline_ns = deadline_after(wait_ns) };
	json_t *pause;
	int status = api_fetch_json(api, &request, &pause, err);

	json_decref(pause);
	free(route);
	return status;
}

/* One that the daemon no longer knows has run out, which is just as good. */
static int end_if_running(struct api *api, const json_t *pause, int64_t wait_ns, struct error *err)
{
	int status = pause ? end(api, reply_string(pause, "id"), wait_ns, err) : 0;

	return status == -EINVAL ? 0 : status;
}

/* A pause whose id nobody has got would stay in force for all its length, so it is ended. */
static int print_pause(struct api *api, const json_t *pause, struct error *err)
{
	struct text out = { 0 };
	struct error cause;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	text_printf(&out, "%s\n", reply_string(pause, "id"));
	int status = output_finish(&out, err);

	if (status == 0 && isatty(STDERR_FILENO))
		log_info("paused until %s, or until 'hwtally resume'",
			 human_time(reply_time_at(pause, "until"), 0).text);
	else if (status < 0 && end_if_running(api, pause, 0, &cause) == 0)
		error_prefix(err, "the pause is ended again");
	else if (status < 0)
		log_warning("the pause stays until 'hwtally resume': %s", cause.text);
	return status;
}

/* Begins the next link of the chain, and only then ends the last one. */
static int renew(struct chain *chain, int64_t left_ns, struct error *err)
{
	struct error ignored; /* the old link runs out by itself */
	json_t *next;
	int status =
		begin(chain->api, MAX(MIN(LINK_NS, left_ns) / MS_NS, SECOND_NS / MS_NS) * MS_NS,
		      chain->wait_ns, &next, err);

	if (status < 0) {
		json_decref(next);
		return status;
	}
	end_if_running(chain->api, chain->held, chain->wait_ns, &ignored);
	json_decref(chain->held);
	chain->held = next;
	return 0;
}

static int64_t time_left(int64_t end_ns)
{
	int64_t left_ns = end_ns - host_now(host_linux(), CLOCK_MONOTONIC);

	return MAX(left_ns, 0);
}

/* status is that of the first link. Each outage is reported once. */
static void hold(struct chain *chain, struct child *child, int64_t end_ns, int status)
{
	struct error err;

	for (int64_t left_ns = time_left(end_ns); !child_wait(child, MIN(RENEWAL_NS, left_ns));) {
		bool worked = status == 0;

		left_ns = time_left(end_ns);
		if (left_ns == 0) {
			log_warning("the time given with --for is up, but the command still runs");
			while (!child_wait(child, DAY_NS))
				continue;
			return;
		}
		status = renew(chain, left_ns, &err);
		if (status < 0 && worked)
			log_warning("cannot renew the pause: %s", err.text);
	}
}

/* Only a refusal keeps the command from running. A daemon that is out of order does not. */
static int pause_around(struct api *api, const struct args *args, int64_t limit_ns,
			struct error *err)
{
	int64_t end_ns = host_now(host_linux(), CLOCK_MONOTONIC) + limit_ns;
	struct chain chain = { .api = api, .wait_ns = WAIT_NS };
	struct child child;
	int status = api_read_wait(args, &chain.wait_ns, err);

	if (status == 0)
		status = renew(&chain, limit_ns, err);
	if (status == -EINVAL || status == API_DENIED)
		return status;
	if (status == API_NO_DAEMON)
		log_info("no daemon answers, so there is nothing to pause");
	else if (status < 0)
		log_warning("the command runs without a pause, so the counters may be taken: %s",
			    err->text);
	child_start(&child, args->operands);
	hold(&chain, &child, end_ns, status);
	if (end_if_running(api, chain.held, chain.wait_ns, err) < 0)
		log_warning("the pause will run out within a minute: %s", err->text);
	json_decref(chain.held);
	return child_exit_status(&child);
}

static int run_pause(const struct args *args, struct error *err)
{
	int64_t length_ns = args->n_operands ? DURATION_MAX_NS : HOUR_NS;
	struct api *api = NULL;
	json_t *pause = NULL;
	int status = args_duration(args, &option_for, &length_ns, err);

	if (status == 0)
		status = api_open(args, &api, err);
	if (status == 0 && args->n_operands)
		status = pause_around(api, args, length_ns, err);
	else if (status == 0 && (status = begin(api, length_ns, 0, &pause, err)) == 0)
		status = print_pause(api, pause, err);
	json_decref(pause);
	api_close(api);
	return status;
}

/* Over TCP the daemon knows no uid, so all pauses made that way belong to the token. */
static bool is_own(const struct api *api, const json_t *pause)
{
	double uid = reply_number_at(pause, "uid");

	return api_on_socket(api) ? uid == geteuid() : isnan(uid);
}

static int end_own(struct api *api, struct error *err)
{
	json_t *reply;
	size_t n_own = 0;
	int status = api_fetch_json(api, &(struct api_request){ ROUTE }, &reply, err);
	const json_t *pauses = json_object_get(reply, "pauses");
	size_t n = json_array_size(pauses);

	if (status == 0)
		status = reply_unpack(reply, err, "{s:[]}", "pauses");
	for (size_t i = 0; i < n && status == 0; i++) {
		if (is_own(api, json_array_get(pauses, i))) {
			status = end_if_running(api, json_array_get(pauses, i), 0, err);
			n_own++;
		}
	}
	if (status == 0 && n > n_own)
		log_info("the counters stay paused for somebody else; see 'hwtally status'");
	else if (status == 0 && n == 0)
		log_info("the counters were not paused");
	json_decref(reply);
	return status;
}

static int run_resume(const struct args *args, struct error *err)
{
	struct api *api = NULL;
	int status = api_open(args, &api, err);

	if (status == 0)
		status = args->n_operands ? end(api, args->operands[0], 0, err) : end_own(api, err);
	api_close(api);
	return status;
}

const struct verb verb_pause = {
	.name = "pause",
	.operands = "[-- CMD [ARG]...]",
	.summary = "lend the hardware counters to a profiler",
	.description =
		"Frees the hardware counters while CMD runs, and exits as it did. Without CMD,\n"
		"prints the id of a pause that lasts until it runs out or is resumed.\n"
		"Example: hwtally pause -- perf stat ./solver\n",
	.options = OPTIONS(&option_for, &option_wait),
	.max_operands = SIZE_MAX,
	.runs_command = true,
	.run = run_pause,
};

const struct verb verb_resume = {
	.name = "resume",
	.operands = "[ID]",
	.summary = "end a pause",
	.description = "Ends the pause with that id, or all of your own.\n",
	.max_operands = 1,
	.run = run_resume,
};
