/* What a request for live values reads, and those values as JSON. */
#include "daemon/http/feed.h"

#include "daemon/http/reply.h"
#include "daemon/jobs/job_view.h"

#include <math.h>

/* With [access] fast = anyone, these are still kept for operators and readers. */
#define RESERVED_FAST 2

static int join(struct feed *feed, const struct request *request, const char *metrics,
		const char *scope, struct error *err)
{
	struct sampler *sampler = feed->hub->sampler;
	size_t n_before = sampler_stats(sampler).n_fast;
	int status = sampler_join(sampler, metrics, scope, feed->interval_ns, &feed->fast, err);

	if (status == 0 && request->role < ROLE_READER &&
	    n_before >= SAMPLER_MAX_FAST - RESERVED_FAST &&
	    sampler_stats(sampler).n_fast > n_before)
		return error_say(err, -EBUSY, "the last %d fast samplers are kept for operators",
				 RESERVED_FAST);
	return status;
}

/* A run that is asked for by itself is followed on its own ring, to its last moment. */
static int open_jobs(struct feed *feed, struct request *request, struct error *err)
{
	struct view *view = &feed->view;
	int64_t tick_ns = 0;
	int status = request_resolve_jobs(request, &view->query, err);

	if (status < 0)
		return status;
	job_view_attach(view, feed->hub->jobs, request_viewer(request), !view->floored);
	view->floored = !request_may(request, RIGHT_FAST);
	status = job_view_plan(view, err);
	if (status == 0)
		status = job_view_check_running(view, err);

	struct ring *own = status == 0 ? job_view_ring(view, &tick_ns) : NULL;

	if (!own)
		return status;
	feed->ring = own;
	feed->job_tick_ns = tick_ns;
	if (feed->interval_ns && feed->interval_ns < tick_ns)
		return error_mistake(err, "too_fast",
				     "that run is read every %s, as it was registered",
				     duration_format(tick_ns).text);
	return 0;
}

int feed_open(struct feed *feed, struct request *request, const char *metrics, struct error *err)
{
	const char *scope = request_parameter(request, "scope");
	struct sampler *sampler = request->site->hub->sampler;

	*feed = (struct feed){ request->site->hub, .ring = sampler_ring(sampler) };
	feed->view.floored = !request_may(request, RIGHT_FAST);
	int status = query_parse(&feed->view.query, metrics, request_parameter(request, "by"),
				 scope, err);

	if (status == 0)
		status = request_duration(request, "interval", SAMPLER_MIN_FAST_NS,
					  FEED_MAX_INTERVAL_NS, &feed->interval_ns, err);
	if (status == 0 && feed->view.query.of_jobs)
		status = open_jobs(feed, request, err);
	if (status < 0 || !feed->interval_ns || feed->job_tick_ns)
		return status;
	if (feed->interval_ns >= sampler_stats(sampler).interval_ns)
		return feed->interval_ns < GRAIN_TENTH_NS
			       ? request_require(request, RIGHT_FAST, err)
			       : 0;
	status = request_require(request, RIGHT_FAST, err);
	if (status == 0)
		status = join(feed, request, metrics, scope, err);
	if (status == 0)
		feed->ring = subscription_ring(feed->fast);
	return status;
}

void feed_close(struct feed *feed)
{
	view_free(&feed->view);
	sampler_leave(feed->hub->sampler, feed->fast);
}

int64_t feed_tick(const struct feed *feed)
{
	if (feed->job_tick_ns)
		return feed->job_tick_ns;
	return feed->fast ? feed->interval_ns : sampler_stats(feed->hub->sampler).interval_ns;
}

int64_t feed_period(const struct feed *feed)
{
	int64_t tick_ns = feed_tick(feed);

	return feed->view.floored ? (GRAIN_TENTH_NS + tick_ns - 1) / tick_ns * tick_ns : tick_ns;
}

bool feed_is_stalled(const struct feed *feed)
{
	return !feed->job_tick_ns && !sampler_is_advancing(feed->hub->sampler);
}

int feed_refuse_stalled(struct error *err)
{
	return ERROR_FILL(err, "stalled", -EAGAIN, 0, "the daemon's sampling has stalled");
}

struct frame *feed_latest(const struct feed *feed)
{
	return ring_latest(feed->ring, view_grain(&feed->view), UINT64_MAX);
}

void feed_window(const struct feed *feed, int64_t window_ns, struct frame **from, struct frame **to)
{
	*to = feed_latest(feed);
	*from = ring_nearest(feed->ring, view_grain(&feed->view), (*to)->mono_ns - window_ns, *to);
}

static void add_value(struct text *out, const struct plan_output *output,
		      const struct result *result, double seconds)
{
	text_add(out, "{\"metric\":");
	text_add_json(out, output->metric->name);
	member_add_string(out, "scope", output->scope);
	member_add_number(out, "value", result->value);
	member_add_string(out, "unit", output->metric->unit);
	if (result->reason) {
		member_add_string(out, "reason", reason_name(result->reason));
		member_add_string(out, "detail", result->detail);
	} else {
		member_add_number(out, "coverage", result->coverage);
		if (fabs(result->seconds - seconds) > seconds / 50)
			member_add_number(out, "seconds", result->seconds);
	}
	flags_add_json(out, result->flags);
	text_add(out, "}");
}

void feed_add_json(const struct feed *feed, uint64_t skipped, struct text *out)
{
	const struct view *view = &feed->view;

	reply_start_object(out, feed->hub);
	member_add_number(out, "seq", (double)view->seq);
	member_add_time(out, "time", view->wall_ns);
	member_add_number(out, "seconds", view->seconds);
	if (skipped)
		member_add_number(out, "skipped", (double)skipped);
	text_add(out, ",\"values\":[");
	for (size_t i = 0; i < view->plan->n_outputs; i++) {
		text_add(out, i ? "," : "");
		add_value(out, &view->plan->outputs[i], &view->results[i], view->seconds);
	}
	text_add(out, "]}");
}
