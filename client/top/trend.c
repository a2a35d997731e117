/* The recent values of one series. */
#include "client/top/trend.h"

#include <math.h>
#include <string.h>

static void advance(struct trend *trend, double steps)
{
	size_t n = (size_t)fmin(steps, TREND_SLOTS);

	memmove(trend->values + n, trend->values, (TREND_SLOTS - n) * sizeof(*trend->values));
	for (size_t i = 0; i < n; i++)
		trend->values[i] = NAN;
}

void trend_add(struct trend *trend, int64_t step_ns, struct point point, double value)
{
	double steps = round((double)(point.time_ns - trend->end_ns) / (double)step_ns);
	double covered = round(point.seconds * SECOND_NS / (double)step_ns);

	if (steps < 0 || step_ns != trend->step_ns)
		steps = TREND_SLOTS;
	advance(trend, steps);
	trend->end_ns = point.time_ns;
	trend->step_ns = step_ns;
	trend->values[0] = (float)value;
	for (int i = 1; i < fmin(fmin(steps, covered), TREND_SLOTS); i++)
		trend->values[i] = (float)value;
}

void trend_fill(struct trend *trend, int64_t time_ns, double value)
{
	double slot = ceil((double)(trend->end_ns - time_ns) / (double)trend->step_ns);

	if (slot > 0 && slot < TREND_SLOTS && isnan(trend->values[(int)slot]))
		trend->values[(int)slot] = (float)value;
}

double trend_value(const struct trend *trend, int steps_back)
{
	if (!trend || !trend->step_ns || steps_back < 0 || steps_back >= TREND_SLOTS)
		return NAN;
	return trend->values[steps_back];
}
