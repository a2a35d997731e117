/* One schedule of reads. */
#include "daemon/sampling/schedule.h"

#include "model/plan.h"

static void publish(struct schedule *track, int64_t now_ns, bool baseline, enum grain grain)
{
	struct frame *frame = frame_copy(meter_totals(track->meter));

	frame->baseline = baseline;
	frame->seq = baseline ? track->seq : ++track->seq;
	frame->mono_ns = track->published_ns = now_ns;
	frame->wall_ns = host_now(track->host, CLOCK_REALTIME) -
			 (host_now(track->host, CLOCK_MONOTONIC) - now_ns);
	ring_publish(track->ring, frame, grain);
}

static void start_schedule(struct schedule *track, int64_t interval_ns, int64_t now_ns)
{
	track->interval_ns = interval_ns;
	track->due_ns = now_ns + interval_ns;
	track->ticks = 0;
	publish(track, now_ns, true, GRAIN_SECOND);
}

struct schedule *schedule_new(struct host *host, const struct source_set *set, bool *rows,
			      int64_t interval_ns, uint64_t seq, size_t max_bytes)
{
	struct schedule *track = xzalloc(sizeof(*track));
	int64_t now_ns = host_now(host, CLOCK_MONOTONIC);

	track->host = host;
	track->ring = ring_new(max_bytes);
	track->rows = rows;
	track->seq = seq;
	track->meter = meter_new(set, rows, NULL, now_ns);
	start_schedule(track, interval_ns, now_ns);
	return track;
}

void schedule_free(struct schedule *track)
{
	meter_free(track->meter);
	ring_free(track->ring);
	free(track->rows);
	free(track);
}

static int64_t divide_up(int64_t a, int64_t b)
{
	return (a + b - 1) / b;
}

static enum grain grain_of_tick(const struct schedule *track)
{
	int64_t tenth = divide_up(GRAIN_TENTH_NS, track->interval_ns);
	int64_t second = tenth * divide_up(GRAIN_SECOND_NS, tenth * track->interval_ns);

	if (track->ticks % (uint64_t)second == 0)
		return GRAIN_SECOND;
	return track->ticks % (uint64_t)tenth == 0 ? GRAIN_TENTH : GRAIN_TICK;
}

uint64_t schedule_publish(struct schedule *track, int64_t now_ns)
{
	/* A tick that would follow a late one closely would give a useless sliver. */
	int64_t earliest_ns = now_ns + track->interval_ns / 8;
	int64_t steps = 1;

	if (earliest_ns > track->due_ns)
		steps = divide_up(earliest_ns - track->due_ns, track->interval_ns);
	track->due_ns += steps * track->interval_ns;
	track->ticks++;
	publish(track, now_ns, false, grain_of_tick(track));
	return (uint64_t)steps - 1;
}

void schedule_switch(struct schedule *track, const struct source_set *set, bool *rows,
		     int64_t interval_ns)
{
	int64_t now_ns = host_now(track->host, CLOCK_MONOTONIC);
	struct meter *old = track->meter;

	track->meter = meter_new(set, rows, meter_totals(old), now_ns);
	free(track->rows);
	track->rows = rows;
	if (meter_totals(old)->layout->id != set->layout->id || interval_ns != track->interval_ns)
		start_schedule(track, interval_ns, now_ns);
	meter_free(old);
}

static int choose_for_output(const struct source_set *set, const struct plan_output *output,
			     int64_t interval_ns, bool *rows, struct error *err)
{
	for (size_t i = 0; i < output->value.n; i++) {
		const struct plan_term *term = &output->value.terms[i];
		size_t index = 0;

		while (set->sources[index]->shape != term->shape)
			index++;
		int64_t shortest_ns = set->sources[index]->min_period_ns;

		if (interval_ns < shortest_ns)
			return error_mistake(
				err, "too_fast",
				"%s cannot be read more often than every %s; ask for a "
				"longer interval, or name other metrics",
				output->metric->name, duration_format(shortest_ns).text);
		rows[term->row] = true;
	}
	return 0;
}

int schedule_choose_rows(const struct source_set *set, const char *metrics, const char *scope,
			 int64_t interval_ns, bool **rows, struct error *err)
{
	struct plan *plan = NULL;
	struct query query;
	int status = query_parse(&query, metrics, NULL, scope, err);

	*rows = xcalloc(set->layout->n_rows, sizeof(**rows));
	if (status == 0)
		status = plan_new(set->layout, &query, &plan, err);
	for (size_t i = 0; status == 0 && i < plan->n_outputs; i++)
		status = choose_for_output(set, &plan->outputs[i], interval_ns, *rows, err);
	plan_free(plan);
	query_free(&query);
	return status;
}

bool *schedule_rows_for_users(const struct schedule *track, const struct source_set *set)
{
	bool *all = xcalloc(set->layout->n_rows, sizeof(*all));

	for (const struct subscription *user = LIST_FIRST(&track->users); user;
	     user = LIST_NEXT(user, link)) {
		struct error err;
		bool *rows;

		/* A request that no longer fits is refused where it is answered. */
		schedule_choose_rows(set, user->metrics, user->scope, INT64_MAX, &rows, &err);
		for (size_t i = 0; i < set->layout->n_rows; i++)
			all[i] |= rows[i];
		free(rows);
	}
	return all;
}
