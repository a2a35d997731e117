/* hwtally pause and hwtally resume: lend the hardware counters to another program. */
#include "base/host.h"
#include "base/log.h"
#include "base/parse.h"
#include "client/api.h"
#include "client/child.h"
#include "client/human.h"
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

static const struct option_spec option_for = { "for", "DURATION",
					       "how long (default: 1h, or as long as CMD runs)" };

static bool is_id(const char *text)
{
	return text && *text && !text[strspn(text, ID_CHARACTERS)];
}

/* The caller owns *pause, even after a failure. */
static int begin(struct api *api, int64_t length_ns, json_t **pause, struct error *err)
{
	struct duration_text length = duration_format(length_ns);
	const struct api_request request = { ROUTE, { { "for", length.text } }, "POST" };
	int status = api_fetch_json(api, &request, pause, err);

	if (status == 0 && !is_id(reply_string(*pause, "id")))
		return error_say(err, -EPROTO, "the daemon's reply does not name the pause");
	return status;
}

static int end(struct api *api, const char *id, struct error *err)
{
	if (!is_id(id))
		return error_mistake(err, "usage",
				     "'%.80s' is not the id of a pause; 'hwtally status' "
				     "lists them",
				     id ? id : "");
	char *route = xasprintf(ROUTE "/%s", id);
	json_t *pause;
	int status = api_fetch_json(api, &(struct api_request){ route, .method = "DELETE" }, &pause,
				    err);

	json_decref(pause);
	free(route);
	return status;
}

/* One that the daemon no longer knows has run out, which is just as good. */
static int end_if_running(struct api *api, const json_t *pause, struct error *err)
{
	int status = pause ? end(api, reply_string(pause, "id"), err) : 0;

	return status == -EINVAL ? 0 : status;
}

static int print_pause(const json_t *pause, struct error *err)
{
	const char *id = reply_string(pause, "id");
	struct text out = { 0 };

	if (isatty(STDERR_FILENO))
		log_info("paused until %s, or until 'hwtally resume'",
			 human_time(reply_time_at(pause, "until"), 0).text);
	text_printf(&out, "%s\n", id);
	return output_finish(&out, err);
}

/* Begins the next link of the chain, and only then ends the last one. */
static int renew(struct api *api, int64_t left_ns, json_t **held, struct error *err)
{
	struct error ignored; /* the old link runs out by itself */
	json_t *next;
	int status = begin(api, MAX(MIN(LINK_NS, left_ns) / MS_NS, SECOND_NS / MS_NS) * MS_NS,
			   &next, err);

	if (status < 0) {
		json_decref(next);
		return status;
	}
	end_if_running(api, *held, &ignored);
	json_decref(*held);
	*held = next;
	return 0;
}

static int64_t time_left(int64_t end_ns)
{
	int64_t left_ns = end_ns - host_now(host_linux(), CLOCK_MONOTONIC);

	return MAX(left_ns, 0);
}

/* status is that of the first link. Each outage is reported once. */
static void hold(struct api *api, struct child *child, int64_t end_ns, int status, json_t **held)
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
		status = renew(api, left_ns, held, &err);
		if (status < 0 && worked)
			log_warning("cannot renew the pause: %s", err.text);
	}
}

static int pause_around(struct api *api, char *const *command, int64_t limit_ns, struct error *err)
{
	int64_t end_ns = host_now(host_linux(), CLOCK_MONOTONIC) + limit_ns;
	json_t *held = NULL;
	struct child child;
	int status = renew(api, limit_ns, &held, err);

	if (status == API_NO_DAEMON)
		log_info("no daemon answers, so there is nothing to pause");
	else if (status < 0)
		return status;
	child_start(&child, command);
	hold(api, &child, end_ns, status, &held);
	if (end_if_running(api, held, err) < 0)
		log_warning("the pause will run out within a minute: %s", err->text);
	json_decref(held);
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
		status = pause_around(api, args->operands, length_ns, err);
	else if (status == 0 && (status = begin(api, length_ns, &pause, err)) == 0)
		status = print_pause(pause, err);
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
			status = end_if_running(api, json_array_get(pauses, i), err);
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
		status = args->n_operands ? end(api, args->operands[0], err) : end_own(api, err);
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
	.options = OPTIONS(&option_for),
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
