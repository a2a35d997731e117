/* Holds each GPU's values against what is possible. */
#include "client/diagnose/selftest_gpu.h"

#include <math.h>
#include <string.h>

#define ROUNDING 0.005
#define IDLE_BELOW 0.01
#define SLOWEST_HZ 1e6 /* a mean over time in which it may have slept */
#define FASTEST_HZ 4e9

static void add_check(struct checks *checks, struct check check, const char *metric, bool idle)
{
	check.work = "the GPU's own load";
	check.metric = metric;
	if (idle && !check.reason)
		check_skip(&check, reason_name(REASON_IDLE),
			   "the GPU was idle; run this again under a steady load");
	*ARRAY_PUSH(checks->items, checks->n) = check;
}

/* An execution unit is never active and stalled in the same clock. */
static bool check_shares(const struct observation *observation, const struct observed *active,
			 struct checks *checks)
{
	const struct observed *stall = observation_find(observation, "gpu.eu_stall", active->scope);
	struct observed sum = stall && stall->reason ? *stall : *active;

	sum.value += stall ? stall->value : NAN;
	add_check(checks, check_range(stall ? &sum : NULL, 0, 1 + ROUNDING, "share"),
		  "gpu.eu_active + gpu.eu_stall", sum.value < IDLE_BELOW);
	return !sum.reason;
}

static void check_clock(const struct observation *observation, const struct observed *clock,
			struct checks *checks)
{
	const struct observed *busy = observation_find(observation, "gpu.busy", clock->scope);

	add_check(checks, check_range(clock, SLOWEST_HZ, FASTEST_HZ, "Hz"), "gpu.frequency",
		  clock->value < SLOWEST_HZ && !(busy && busy->value >= IDLE_BELOW));
}

const char *selftest_gpu(const struct observation *observation, struct checks *checks)
{
	bool has_shares = false;

	for (size_t i = 0; i < observation->n; i++) {
		const struct observed *value = &observation->values[i];

		if (strcmp(value->metric, "gpu.eu_active") == 0)
			has_shares |= check_shares(observation, value, checks);
		else if (strcmp(value->metric, "gpu.frequency") == 0)
			check_clock(observation, value, checks);
	}
	return has_shares ? "To check the GPU's values themselves, compare them with Intel's "
			    "i915-perf-recorder under one steady load, as hwtally-gpu(1) describes."
			  : NULL;
}
