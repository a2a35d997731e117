/* The latest snapshot of one query. */
#include "client/top/latest_snapshot.h"

#include "client/top/trend.h"
#include "format/json.h"

#include <sys/param.h>

#define GRACE_NS (2 * SECOND_NS)

/* Erases the values, so that no pane can show a stale one by forgetting to check. */
static void expire(struct latest_snapshot *latest)
{
	for (size_t i = 0; latest->fresh && i < latest->snapshot.n_series; i++) {
		struct series *series = &latest->snapshot.series[i];

		if (!series_is_unmeasurable(series)) {
			*series->results = result_missing(REASON_LOST, "", 0);
			series->reason = REASON_LOST;
			series->detail = "";
			series->other_reason = "-";
		}
	}
	latest->fresh = false;
}

static void fail(struct latest_snapshot *latest, const char *problem)
{
	string_replace(&latest->problem, xstrdup(problem));
	expire(latest);
}

struct point latest_snapshot_point(const struct latest_snapshot *latest)
{
	return latest->snapshot.n_points ? *latest->snapshot.points : (struct point){ 0 };
}

bool latest_snapshot_take(struct latest_snapshot *latest, const struct message *message)
{
	struct series_set snapshot = { 0 };
	struct error err;

	if (message->status < 0 ||
	    series_set_from_json(&snapshot, SERIES_SNAPSHOT, &message->body, &err) < 0) {
		fail(latest, message->status < 0 ? message->body.data : err.text);
		return false;
	}
	/* A daemon whose sampler is stuck gives its last interval for some seconds more. */
	bool repeated =
		latest->at_ns && snapshot.points->time_ns == latest_snapshot_point(latest).time_ns;
	int64_t at_ns = repeated ? latest->at_ns : message->at_ns;

	latest_snapshot_free(latest);
	*latest = (struct latest_snapshot){
		.snapshot = snapshot, .at_ns = at_ns, .fresh = true, .repeated = repeated
	};
	return true;
}

bool latest_snapshot_is_late(int64_t at_ns, int64_t now_ns, int64_t step_ns)
{
	return now_ns - at_ns > step_ns + GRACE_NS;
}

void latest_snapshot_age(struct latest_snapshot *latest, int64_t now_ns, int64_t step_ns)
{
	if (latest_snapshot_is_late(latest->at_ns, now_ns, step_ns))
		expire(latest);
}

int latest_snapshot_lag(const struct latest_snapshot *latest, int64_t now_ns, int64_t step_ns)
{
	return latest->fresh ? 0 : (int)MIN((now_ns - latest->at_ns) / step_ns, TREND_SLOTS);
}

void latest_snapshot_free(struct latest_snapshot *latest)
{
	series_set_free(&latest->snapshot);
	free(latest->problem);
	*latest = (struct latest_snapshot){ 0 };
}
