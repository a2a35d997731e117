/* From raw readings to running totals: baselines, scaling for multiplexing, and gaps. */
#include "source/meter.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define BACKWARDS (UINT64_C(1) << 63)

/* The last reading that the totals account for. */
struct baseline {
	bool valid;
	uint64_t enabled_ns, running_ns;
	uint64_t *values;
};

struct meter {
	const struct source_set *set;
	struct frame *totals;
	int64_t *read_ns; /* for each source; -1 if none of its rows is wanted */

	/* For each row. */
	bool *wanted;
	struct raw_reading *readings;
	struct baseline *baselines;
	uint64_t *values; /* of both */
};

static void rebase(struct baseline *baseline, const struct raw_reading *reading, size_t n)
{
	baseline->valid = reading->reason == REASON_NONE;
	baseline->enabled_ns = reading->enabled_ns;
	baseline->running_ns = reading->running_ns;
	memcpy(baseline->values, reading->values, n * sizeof(uint64_t));
}

static bool went_backwards(const struct baseline *baseline, const struct raw_reading *reading,
			   size_t n, double factor)
{
	for (size_t i = 0; i < n; i++)
		if ((double)(reading->values[i] - baseline->values[i]) * factor >=
		    (double)BACKWARDS)
			return true;
	return reading->enabled_ns - baseline->enabled_ns >= BACKWARDS ||
	       reading->running_ns - baseline->running_ns >= BACKWARDS;
}

/* Adds one reading to a row's words, and returns why it added no counts, if it did not. */
static enum reason add_reading(uint64_t *words, struct baseline *baseline,
			       const struct raw_reading *reading, size_t n, uint64_t elapsed_ns)
{
	uint64_t enabled_ns = reading->enabled_ns - baseline->enabled_ns;
	uint64_t running_ns = MIN(reading->running_ns - baseline->running_ns, enabled_ns);
	double factor = running_ns ? (double)enabled_ns / (double)running_ns : 1;
	enum reason reason = reading->reason;

	if (reason == REASON_NONE && !baseline->valid)
		reason = REASON_WARMING_UP;
	else if (reason == REASON_NONE && went_backwards(baseline, reading, n, factor))
		reason = REASON_LOST;

	if (reason != REASON_NONE) {
		words[ROW_MISSED_NS] += elapsed_ns;
	} else if (running_ns) {
		words[ROW_MEASURED_NS] += enabled_ns;
		words[ROW_ESTIMATED_NS] += enabled_ns - running_ns;
		for (size_t i = 0; i < n; i++) {
			uint64_t count = reading->values[i] - baseline->values[i];

			words[ROW_COUNTERS + i] +=
				running_ns == enabled_ns ? count
							 : (uint64_t)round((double)count * factor);
		}
	} else if (enabled_ns <= METER_MAX_CARRY_NS) {
		/* The baseline stays, which carries this time into the next interval that runs. */
		return enabled_ns ? REASON_NOT_SCHEDULED : REASON_NONE;
	} else {
		words[ROW_MISSED_NS] += enabled_ns;
		reason = REASON_NOT_SCHEDULED;
	}
	rebase(baseline, reading, n);
	return reason;
}

static bool read_source(struct meter *meter, size_t index, int64_t now_ns)
{
	struct source *source = meter->set->sources[index];
	const struct shape *shape = source->shape;
	const bool *wanted = &meter->wanted[shape->first_row];
	struct raw_reading *readings = &meter->readings[shape->first_row];
	uint64_t elapsed_ns = (uint64_t)(now_ns - meter->read_ns[index]);
	bool broken = false;

	for (size_t row = 0; row < shape->n_rows; row++)
		readings[row] = (struct raw_reading){ .values = readings[row].values };
	source->ops->read(source, wanted, readings);
	meter->read_ns[index] = now_ns;
	for (size_t row = 0; row < shape->n_rows; row++) {
		if (!wanted[row])
			continue;
		broken |= readings[row].broken;
		meter->totals->reasons[shape->first_row + row] =
			(uint8_t)add_reading(&meter->totals->words[shape_row_word(shape, row)],
					     &meter->baselines[shape->first_row + row],
					     &readings[row], shape->n_counters, elapsed_ns);
	}
	return broken;
}

bool meter_read(struct meter *meter, int64_t now_ns, int64_t next_ns)
{
	bool broken = false;

	for (size_t i = 0; i < meter->set->n_sources; i++) {
		int64_t due_ns = meter->read_ns[i] + meter->set->sources[i]->min_period_ns;

		/* Whichever read is nearer, this one or the next, so that jitter skips none. */
		if (meter->read_ns[i] >= 0 && due_ns - now_ns <= next_ns - due_ns)
			broken |= read_source(meter, i, now_ns);
	}
	return broken;
}

/* With no valid baseline, a read adds only missed time. */
static void restart(struct meter *meter, int64_t now_ns, enum reason reason)
{
	for (size_t row = 0; row < meter->set->layout->n_rows; row++)
		meter->baselines[row].valid = false;
	for (size_t i = 0; i < meter->set->n_sources; i++)
		if (meter->read_ns[i] >= 0)
			read_source(meter, i, now_ns);
	for (size_t row = 0; row < meter->set->layout->n_rows; row++)
		if (meter->totals->reasons[row] == REASON_WARMING_UP)
			meter->totals->reasons[row] = (uint8_t)reason;
}

void meter_discard(struct meter *meter, int64_t now_ns)
{
	restart(meter, now_ns, REASON_LOST);
}

struct meter *meter_new(const struct source_set *set, const bool *rows, const struct frame *earlier,
			int64_t now_ns)
{
	struct layout *layout = set->layout;
	struct meter *meter = xzalloc(sizeof(*meter));

	meter->set = set;
	meter->totals = frame_new(layout);
	meter->read_ns = xcalloc(set->n_sources, sizeof(*meter->read_ns));
	meter->wanted = xcalloc(layout->n_rows, sizeof(*meter->wanted));
	meter->readings = xcalloc(layout->n_rows, sizeof(*meter->readings));
	meter->baselines = xcalloc(layout->n_rows, sizeof(*meter->baselines));
	meter->values = xcalloc(2 * layout->n_words, sizeof(*meter->values));
	for (size_t i = 0; i < set->n_sources; i++) {
		const struct shape *shape = set->sources[i]->shape;

		meter->read_ns[i] = -1;
		for (size_t row = 0; row < shape->n_rows; row++) {
			size_t index = shape->first_row + row;
			uint64_t *values = &meter->values[2 * shape_row_word(shape, row)];

			meter->readings[index].values = values;
			meter->baselines[index].values = values + shape->n_counters;
			meter->wanted[index] = !rows || rows[index];
			if (meter->wanted[index])
				meter->read_ns[i] = now_ns;
		}
	}
	if (earlier)
		frame_inherit(meter->totals, earlier);
	restart(meter, now_ns, REASON_WARMING_UP);
	return meter;
}

void meter_take_carry(struct meter *meter, const struct meter *earlier)
{
	for (size_t row = 0; row < meter->set->layout->n_rows; row++)
		if (earlier->baselines[row].valid)
			meter->baselines[row].enabled_ns -= earlier->readings[row].enabled_ns -
							    earlier->baselines[row].enabled_ns;
}

void meter_free(struct meter *meter)
{
	if (!meter)
		return;
	frame_unref(meter->totals);
	free(meter->read_ns);
	free(meter->wanted);
	free(meter->readings);
	free(meter->baselines);
	free(meter->values);
	free(meter);
}

const struct frame *meter_totals(const struct meter *meter)
{
	return meter->totals;
}
