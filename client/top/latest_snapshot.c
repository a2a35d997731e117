/* The latest answer to one question. */
#include "client/top/latest_snapshot.h"

#include "client/top/trend.h"

#include <sys/param.h>

#define GRACE_NS (2 * SECOND_NS)

/* So no pane can show an old value, whether or not it remembers to check. */
static void expire(struct latest_snapshot *sighting)
{
	for (size_t i = 0; sighting->fresh && i < sighting->snapshot.n_readings; i++) {
		struct reading *reading = &sighting->snapshot.readings[i];

		if (!reading->unmeasurable)
			reading_set_missing(reading, NULL, NULL);
		reading->flags = NULL;
	}
	sighting->fresh = false;
}

static void fail(struct latest_snapshot *sighting, const char *problem)
{
	string_replace(&sighting->problem, xstrdup(problem));
	expire(sighting);
}

bool latest_snapshot_take(struct latest_snapshot *sighting, const struct message *message)
{
	struct snapshot snapshot = { 0 };
	struct error err;

	if (message->status < 0 || snapshot_parse(&snapshot, &message->body, &err) < 0) {
		fail(sighting, message->status < 0 ? message->body.data : err.text);
		snapshot_free(&snapshot);
		return false;
	}
	/* A daemon whose sampler is stuck gives its last interval for some seconds more. */
	bool repeated = sighting->at_ns && snapshot.time_ns == sighting->snapshot.time_ns;
	int64_t at_ns = repeated ? sighting->at_ns : message->at_ns;

	latest_snapshot_free(sighting);
	*sighting = (struct latest_snapshot){ snapshot, at_ns, true, repeated };
	return true;
}

bool latest_snapshot_is_late(int64_t at_ns, int64_t now_ns, int64_t step_ns)
{
	return now_ns - at_ns > step_ns + GRACE_NS;
}

void latest_snapshot_age(struct latest_snapshot *sighting, int64_t now_ns, int64_t step_ns)
{
	if (latest_snapshot_is_late(sighting->at_ns, now_ns, step_ns))
		expire(sighting);
}

int latest_snapshot_lag(const struct latest_snapshot *sighting, int64_t now_ns, int64_t step_ns)
{
	return sighting->fresh ? 0 : (int)MIN((now_ns - sighting->at_ns) / step_ns, TREND_SLOTS);
}

void latest_snapshot_free(struct latest_snapshot *sighting)
{
	snapshot_free(&sighting->snapshot);
	free(sighting->problem);
	*sighting = (struct latest_snapshot){ 0 };
}
