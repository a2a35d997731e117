/* What a request for live values reads, and those values as JSON. */
#include "daemon/http/live_query.h"

#include "daemon/live/live_jobs.h"
#include "format/json.h"

/* With [access] fast = anyone, these are still kept for operators and readers. */
#define RESERVED_FAST 2

static int join(struct live_query *feed, const struct request *request, const char *metrics,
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
static int open_jobs(struct live_query *feed, struct request *request, struct error *err)
{
	struct live_eval *view = &feed->view;
	int64_t tick_ns = 0;
	int status = request_resolve_jobs(request, &view->query, err);

	if (status < 0)
		return status;
	live_jobs_attach(view, feed->hub->jobs, request_viewer(request), !view->coarse_only);
	view->coarse_only = !request_may(request, RIGHT_FAST);
	status = live_jobs_plan(view, err);
	if (status == 0)
		status = live_jobs_check_running(view, err);

	struct ring *own = status == 0 ? live_jobs_ring(view, &tick_ns) : NULL;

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

int live_query_open(struct live_query *feed, struct request *request, const char *metrics,
		    struct error *err)
{
	const char *scope = request_parameter(request, "scope");
	struct sampler *sampler = request->site->hub->sampler;

	*feed = (struct live_query){ request->site->hub, .ring = sampler_ring(sampler) };
	feed->view.coarse_only = !request_may(request, RIGHT_FAST);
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

void live_query_close(struct live_query *feed)
{
	live_eval_free(&feed->view);
	sampler_leave(feed->hub->sampler, feed->fast);
}

int64_t live_query_tick(const struct live_query *feed)
{
	if (feed->job_tick_ns)
		return feed->job_tick_ns;
	return feed->fast ? feed->interval_ns : sampler_stats(feed->hub->sampler).interval_ns;
}

int64_t live_query_period(const struct live_query *feed)
{
	int64_t tick_ns = live_query_tick(feed);

	return feed->view.coarse_only ? (GRAIN_TENTH_NS + tick_ns - 1) / tick_ns * tick_ns
				      : tick_ns;
}

bool live_query_is_stalled(const struct live_query *feed)
{
	return !feed->job_tick_ns && !sampler_is_advancing(feed->hub->sampler);
}

int live_query_refuse_stalled(struct error *err)
{
	return ERROR_FILL(err, "stalled", -EAGAIN, 0, "the daemon's sampling has stalled");
}

struct frame *live_query_latest(const struct live_query *feed)
{
	return ring_latest(feed->ring, live_eval_grain(&feed->view), UINT64_MAX);
}

void live_query_window(const struct live_query *feed, int64_t window_ns, struct frame **from,
		       struct frame **to)
{
	*to = live_query_latest(feed);
	*from = ring_nearest(feed->ring, live_eval_grain(&feed->view), (*to)->mono_ns - window_ns,
			     *to);
}

void live_query_add_json(const struct live_query *feed, uint64_t skipped, struct text *out)
{
	const struct live_eval *view = &feed->view;
	struct series_set snapshot;

	series_set_of_plan(&snapshot, view->plan, view->results,
			   (struct point){ .time_ns = view->wall_ns, .seconds = view->seconds });
	snapshot.host = feed->hub->identity.host;
	snapshot.instance = feed->hub->identity.instance;
	snapshot.seq = view->seq;
	snapshot.skipped = skipped;
	series_set_to_json(&snapshot, out);
	series_set_free(&snapshot);
}
