/* The latest snapshot of one query. */
#include "client/top/latest_snapshot.h"

#include "client/top/trend.h"

#include <sys/param.h>

#define GRACE_NS (2 * SECOND_NS)

/* Erases the values, so that no pane can show a stale one by forgetting to check. */
static void expire(struct latest_snapshot *latest)
{
	for (size_t i = 0; latest->fresh && i < latest->snapshot.n_readings; i++) {
		struct reading *reading = &latest->snapshot.readings[i];

		if (!reading->unmeasurable)
			reading_set_missing(reading, NULL, NULL);
		reading->flags = NULL;
	}
	latest->fresh = false;
}

static void fail(struct latest_snapshot *latest, const char *problem)
{
	string_replace(&latest->problem, xstrdup(problem));
	expire(latest);
}

bool latest_snapshot_take(struct latest_snapshot *latest, const struct message *message)
{
	struct snapshot snapshot = { 0 };
	struct error err;

	if (message->status < 0 || snapshot_parse(&snapshot, &message->body, &err) < 0) {
		fail(latest, message->status < 0 ? message->body.data : err.text);
		snapshot_free(&snapshot);
		return false;
	}
	/* A daemon whose sampler is stuck gives its last interval for some seconds more. */
	bool repeated = latest->at_ns && snapshot.time_ns == latest->snapshot.time_ns;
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
	snapshot_free(&latest->snapshot);
	free(latest->problem);
	*latest = (struct latest_snapshot){ 0 };
}
