/* What a request for live values reads, and those values as JSON. */
#include "daemon/http/live_query.h"

#include "daemon/live/live_jobs.h"
#include "format/json.h"

/* With [access] fast = anyone, these are still kept for operators and readers. */
#define RESERVED_FAST 2

static int join(struct live_query *live, const struct request *request, const char *metrics,
		const char *scope, struct error *err)
{
	struct sampler *sampler = live->daemon->sampler;
	size_t n_before = sampler_stats(sampler).n_fast;
	int status = sampler_join(sampler, metrics, scope, live->interval_ns, &live->fast, err);

	if (status == 0 && request->role < ROLE_READER &&
	    n_before >= SAMPLER_MAX_FAST - RESERVED_FAST &&
	    sampler_stats(sampler).n_fast > n_before)
		return error_say(err, -EBUSY, "the last %d fast samplers are kept for operators",
				 RESERVED_FAST);
	return status;
}

/* A run that is asked for by itself is followed on its own ring, to its last moment. */
static int open_jobs(struct live_query *live, struct request *request, struct error *err)
{
	struct live_eval *eval = &live->eval;
	int64_t tick_ns = 0;
	int status = request_resolve_jobs(request, &eval->query, err);

	if (status < 0)
		return status;
	eval->jobs = live_jobs_new(live->daemon->jobs, &eval->query, request_viewer(request),
				   !eval->coarse_only);
	eval->coarse_only = !request_may(request, RIGHT_FAST);
	status = live_eval_plan(eval, live->ring, err);
	if (status == 0)
		status = live_jobs_check_running(eval->jobs, err);

	struct ring *own = status == 0 ? live_jobs_ring(eval->jobs, &tick_ns) : NULL;

	if (!own)
		return status;
	live->ring = own;
	live->job_tick_ns = tick_ns;
	if (live->interval_ns && live->interval_ns < tick_ns)
		return error_mistake(err, "too_fast",
				     "that run is read every %s, as it was registered",
				     duration_format(tick_ns).text);
	return 0;
}

int live_query_open(struct live_query *live, struct request *request, const char *metrics,
		    struct error *err)
{
	const char *scope = request_parameter(request, "scope");
	struct sampler *sampler = request->server->daemon->sampler;

	*live = (struct live_query){ .daemon = request->server->daemon,
				     .ring = sampler_ring(sampler) };
	live->eval.coarse_only = !request_may(request, RIGHT_FAST);
	int status = query_parse(&live->eval.query, metrics, request_parameter(request, "by"),
				 scope, err);

	if (status == 0)
		status = request_duration(request, "interval", SAMPLER_MIN_FAST_NS,
					  LIVE_QUERY_MAX_INTERVAL_NS, &live->interval_ns, err);
	if (status == 0 && live->eval.query.of_jobs)
		status = open_jobs(live, request, err);
	if (status < 0 || !live->interval_ns || live->job_tick_ns)
		return status;
	if (live->interval_ns >= sampler_stats(sampler).interval_ns)
		return live->interval_ns < GRAIN_TENTH_NS
			       ? request_require(request, RIGHT_FAST, err)
			       : 0;
	status = request_require(request, RIGHT_FAST, err);
	if (status == 0)
		status = join(live, request, metrics, scope, err);
	if (status == 0)
		live->ring = subscription_ring(live->fast);
	return status;
}

void live_query_close(struct live_query *live)
{
	live_eval_free(&live->eval);
	sampler_leave(live->daemon->sampler, live->fast);
}

int64_t live_query_tick(const struct live_query *live)
{
	if (live->job_tick_ns)
		return live->job_tick_ns;
	return live->fast ? live->interval_ns : sampler_stats(live->daemon->sampler).interval_ns;
}

int64_t live_query_period(const struct live_query *live)
{
	int64_t tick_ns = live_query_tick(live);

	return live->eval.coarse_only ? (GRAIN_TENTH_NS + tick_ns - 1) / tick_ns * tick_ns
				      : tick_ns;
}

bool live_query_is_stalled(const struct live_query *live)
{
	return !live->job_tick_ns && !sampler_is_advancing(live->daemon->sampler);
}

int live_query_refuse_stalled(struct error *err)
{
	return ERROR_FILL(err, "stalled", -EAGAIN, 0, "the daemon's sampling has stalled");
}

struct frame *live_query_latest(const struct live_query *live)
{
	return ring_latest(live->ring, live_eval_grain(&live->eval), UINT64_MAX);
}

void live_query_window(const struct live_query *live, int64_t window_ns, struct frame **from,
		       struct frame **to)
{
	*to = live_query_latest(live);
	*from = ring_nearest(live->ring, live_eval_grain(&live->eval), (*to)->mono_ns - window_ns,
			     *to);
}

void live_query_add_json(const struct live_query *live, uint64_t skipped, struct text *out)
{
	const struct live_eval *eval = &live->eval;
	struct series_set snapshot;

	series_set_of_plan(&snapshot, eval->plan, eval->results,
			   (struct point){ .time_ns = eval->wall_ns, .seconds = eval->seconds });
	snapshot.host = live->daemon->identity.host;
	snapshot.instance = live->daemon->identity.instance;
	snapshot.seq = eval->seq;
	snapshot.skipped = skipped;
	series_set_to_json(&snapshot, out);
	series_set_free(&snapshot);
}
