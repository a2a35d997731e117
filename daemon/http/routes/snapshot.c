/* /v1/snapshot and /v1/value: one reading, at once or when the next has come. */
#include "daemon/http/cache.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/live/live_jobs.h"
#include "daemon/thread.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define NO_SEQ UINT64_MAX
#define MAX_TIMEOUT_NS (5 * MINUTE_NS)

/* After a stop of the whole daemon, a request may run a moment before the sampler does. */
#define STALL_GRACE_NS (500 * MS_NS)

struct reading_request {
	struct cache_entry *entry;
	int64_t window_ns, deadline_ns, check_caller_ns;
	int64_t give_up_ns; /* on a sampler that has stalled, or 0 */
	uint64_t since;
	uint64_t first_seq; /* the earliest frame that answers the request */
};

static void free_reading_request(void *state)
{
	cache_release(((struct reading_request *)state)->entry);
	free(state);
}

static bool has_arrived(struct request *request)
{
	const struct reading_request *reading = request->state;
	struct frame *frame = live_query_latest(&reading->entry->live);
	bool arrived =
		frame->seq >= reading->first_seq && (!reading->first_seq || !frame->baseline);

	frame_unref(frame);
	return arrived && !live_query_is_stalled(&reading->entry->live);
}

static int read_parameters(struct request *request, struct reading_request *reading,
			   struct error *err)
{
	const struct live_query *live = &reading->entry->live;
	int64_t timeout_ns = 10 * SECOND_NS + live_query_period(live);
	uint64_t after = NO_SEQ;

	reading->since = NO_SEQ;
	if (request_duration(request, "window", 1, RING_WINDOW_NS, &reading->window_ns, err) < 0 ||
	    request_duration(request, "timeout", 0, MAX_TIMEOUT_NS, &timeout_ns, err) < 0 ||
	    request_number(request, "after", &after, err) < 0 ||
	    request_number(request, "since", &reading->since, err) < 0)
		return -EINVAL;
	if (reading->window_ns && reading->since != NO_SEQ)
		return error_mistake(err, "bad_value", "give window or since, but not both");
	if (!live->fast && live->interval_ns > RING_WINDOW_NS)
		return error_mistake(err, "bad_duration",
				     "interval: one reading covers at most 1m");
	reading->deadline_ns = thread_now() + timeout_ns;
	reading->check_caller_ns = thread_now() + REQUEST_LOOK_NS;
	/* NO_SEQ + 1 is 0. A fast sampler that has just started is worth the short wait. */
	reading->first_seq =
		MAX(MAX(after + 1, reading->since + 1), (uint64_t)(live->fast != NULL));
	if (reading->window_ns && reading->window_ns < GRAIN_TENTH_NS)
		return request_require(request, RIGHT_FAST, err);
	if (!reading->window_ns && !live->fast)
		reading->window_ns = live->interval_ns;
	return 0;
}

static int check_since(const struct reading_request *reading, struct error *err)
{
	const struct live_query *live = &reading->entry->live;

	if (reading->since == NO_SEQ)
		return 0;

	uint64_t seq = ring_seq(live->ring);

	if (reading->since > seq)
		return error_mistake(
			err, "bad_value",
			"since: the latest seq is %" PRIu64 "; has the daemon restarted?", seq);
	return 0;
}

static int start(struct request *request, const char *metrics, struct error *err)
{
	struct reading_request *reading = xzalloc(sizeof(*reading));

	request->state = reading;
	request->free_state = free_reading_request;
	int status = cache_acquire(request->server->cache, request, metrics, &reading->entry, err);

	if (status == 0)
		status = live_eval_plan(&reading->entry->live.eval, reading->entry->live.ring, err);
	if (status == 0)
		status = read_parameters(request, reading, err);
	return status == 0 ? check_since(reading, err) : status;
}

static int measure(const struct reading_request *reading, struct error *err)
{
	const struct live_query *live = &reading->entry->live;
	struct frame *from, *to;
	int status;

	live_query_window(live, reading->window_ns, &from, &to);
	if (reading->since != NO_SEQ) {
		frame_unref(from);
		from = ring_find(live->ring, live_eval_grain(&live->eval), reading->since);
	}
	if (!from && reading->since != NO_SEQ)
		status = error_say(err, -ESTALE,
				   "seq %" PRIu64 " is no longer kept; /v1/history has older times",
				   reading->since);
	else
		status = cache_measure(reading->entry, from, to, err);
	frame_unref(from);
	frame_unref(to);
	return status;
}

static bool caller_has_left(const struct request *request, struct reading_request *reading)
{
	if (thread_now() < reading->check_caller_ns)
		return false;
	reading->check_caller_ns = thread_now() + REQUEST_LOOK_NS;
	return request_is_abandoned(request);
}

static bool stays_stalled(struct reading_request *reading)
{
	if (!live_query_is_stalled(&reading->entry->live))
		reading->give_up_ns = 0;
	else if (!reading->give_up_ns)
		reading->give_up_ns = MIN(thread_now() + STALL_GRACE_NS, reading->deadline_ns);
	return reading->give_up_ns && thread_now() >= reading->give_up_ns;
}

/* Gives the entry with its values filled in, or NULL if the request is now waiting. */
static int take_reading(struct request *request, const char *metrics, struct cache_entry **entry,
			struct error *err)
{
	int status = request->state ? 0 : start(request, metrics, err);
	struct reading_request *reading = request->state;

	*entry = NULL;
	if (status < 0)
		return status;
	if (has_arrived(request)) {
		*entry = reading->entry;
		return measure(reading, err);
	}
	if (reading->entry->live.eval.jobs)
		status = live_jobs_check_running(reading->entry->live.eval.jobs, err);
	if (status < 0)
		return status;
	if (stays_stalled(reading))
		return live_query_refuse_stalled(err);
	if (thread_now() >= reading->deadline_ns)
		return error_say(err, -ETIMEDOUT, "no newer interval ended before the timeout");
	if (caller_has_left(request, reading))
		return error_say(err, -ETIMEDOUT, "the caller closed its side of the connection");
	status = request_hold(request, err);
	if (status == 0)
		request_wait(request, has_arrived,
			     reading->give_up_ns
				     ?: MIN(reading->deadline_ns, reading->check_caller_ns));
	return status;
}

int route_snapshot(struct request *request, struct error *err)
{
	struct cache_entry *entry;
	int status = take_reading(request, request_parameter(request, "metrics"), &entry, err);

	if (status < 0 || !entry)
		return status;
	if (!entry->response) {
		struct text body = { 0 };

		live_query_add_json(&entry->live, 0, &body);
		entry->response = reply_prepare(TYPE_JSON, &body);
	}
	return reply_share(request, MHD_HTTP_OK, entry->response);
}

static void add_number_header(struct MHD_Response *response, const char *name, double number)
{
	struct text text = { 0 };

	text_add_number(&text, number);
	MHD_add_response_header(response, name, text.data);
	text_free(&text);
}

static struct MHD_Response *prepare_value(const struct result *result)
{
	struct text body = { 0 };

	if (result->reason) {
		text_add(&body, "{\"error\":");
		text_add_json(&body, result->detail);
		json_add_string(&body, "code", reason_name(result->reason));
		json_add_string(&body, "reason", reason_name(result->reason));
		text_add(&body, "}\n");
		return reply_prepare(TYPE_JSON, &body);
	}
	text_add_number(&body, result->value);
	text_add(&body, "\n");

	struct MHD_Response *response = reply_prepare(TYPE_TEXT, &body);

	add_number_header(response, "Hwtally-Seconds", result->seconds);
	add_number_header(response, "Hwtally-Coverage", result->coverage);
	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		if (result->flags >> flag & 1)
			MHD_add_response_header(response, "Hwtally-Flags", flag_name(flag));
	return response;
}

int route_value(struct request *request, struct error *err)
{
	struct cache_entry *entry;
	int status = take_reading(request, request->segment, &entry, err);

	if (status < 0 || !entry)
		return status;

	const struct live_eval *eval = &entry->live.eval;

	if (eval->plan->n_outputs != 1)
		return error_mistake(err, "not_one_value",
				     "that is %zu values; name one metric and one scope, or use a "
				     "snapshot",
				     eval->plan->n_outputs);

	struct MHD_Response *response = prepare_value(eval->results);

	MHD_add_response_header(response, "Hwtally-Instance",
				request->server->daemon->identity.instance);
	add_number_header(response, "Hwtally-Seq", (double)eval->seq);
	add_number_header(response, "Hwtally-Age", (double)(thread_now() - eval->mono_ns) / 1e9);
	return reply_send(request,
			  eval->results->reason ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
			  response);
}
