/* The thread that reads the sources. */
#include "daemon/sampling/sampler.h"

#include "daemon/thread.h"
#include "model/plan.h"
#include "source/meter.h"

#include <semaphore.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/queue.h>

#define MAIN_RING_BYTES (64 << 20)
#define FAST_RING_BYTES (4 << 20)

/* What a reader asked of a fast schedule. After a reload, it may need different rows. */
struct subscription {
	LIST_ENTRY(subscription) link;
	struct schedule *schedule;
	char *metrics, *scope;
};

/* One series of reads at a fixed interval, with its own meter and ring. */
struct schedule {
	struct host *host;
	struct ring *ring;
	struct meter *meter;
	int64_t interval_ns, started_ns, due_ns, published_ns;
	uint64_t seq, ticks;

	/* Only a fast schedule has these. */
	LIST_HEAD(, subscription) subscribers;
	bool *rows;
};

struct sampler {
	struct host *host;
	struct sampler_hooks hooks;
	pthread_t thread;
	int64_t started_ns;
	struct turns *turns;
	sem_t changed; /* a condition variable would take one more system call at each tick */

	pthread_mutex_t lock; /* covers the rest, and every read of a source */
	bool running;
	const struct source_set *set;
	struct schedule *main, *fast[SAMPLER_MAX_FAST];
	int64_t asleep_ns; /* how far CLOCK_BOOTTIME is ahead of CLOCK_MONOTONIC */
	bool replacing;

	_Atomic int64_t interval_ns, published_ns;
	_Atomic uint64_t late_ticks;
	atomic_size_t n_fast;
	atomic_uint trouble;
};

static void publish(struct schedule *schedule, int64_t now_ns, bool baseline, enum grain grain)
{
	struct frame *frame = frame_copy(meter_totals(schedule->meter));

	frame->baseline = baseline;
	frame->seq = baseline ? schedule->seq : ++schedule->seq;
	frame->mono_ns = schedule->published_ns = now_ns;
	frame->wall_ns = host_now(schedule->host, CLOCK_REALTIME) -
			 (host_now(schedule->host, CLOCK_MONOTONIC) - now_ns);
	ring_publish(schedule->ring, frame, grain);
}

static void start_schedule(struct schedule *schedule, int64_t interval_ns, int64_t now_ns)
{
	schedule->interval_ns = interval_ns;
	schedule->started_ns = now_ns;
	schedule->due_ns = now_ns + interval_ns;
	schedule->ticks = 0;
	publish(schedule, now_ns, true, GRAIN_SECOND);
}

/* Takes over rows, which is NULL for all, and publishes the first baseline as seq. */
static struct schedule *schedule_new(struct host *host, const struct source_set *set, bool *rows,
				     int64_t interval_ns, uint64_t seq, size_t max_bytes)
{
	struct schedule *schedule = xzalloc(sizeof(*schedule));
	int64_t now_ns = host_now(host, CLOCK_MONOTONIC);

	schedule->host = host;
	schedule->ring = ring_new(max_bytes);
	schedule->rows = rows;
	schedule->seq = seq;
	schedule->meter = meter_new(set, rows, NULL, now_ns);
	start_schedule(schedule, interval_ns, now_ns);
	return schedule;
}

static void schedule_free(struct schedule *schedule)
{
	meter_free(schedule->meter);
	ring_free(schedule->ring);
	free(schedule->rows);
	free(schedule);
}

static int64_t divide_up(int64_t a, int64_t b)
{
	return (a + b - 1) / b;
}

static enum grain grain_of_tick(const struct schedule *schedule)
{
	int64_t tenth = divide_up(GRAIN_TENTH_NS, schedule->interval_ns);
	int64_t second = tenth * divide_up(GRAIN_SECOND_NS, tenth * schedule->interval_ns);

	if (schedule->ticks % (uint64_t)second == 0)
		return GRAIN_SECOND;
	return schedule->ticks % (uint64_t)tenth == 0 ? GRAIN_TENTH : GRAIN_TICK;
}

/* Ends an interval with the meter's totals, and returns how many ticks it was late by. */
static uint64_t schedule_publish(struct schedule *schedule, int64_t now_ns)
{
	/* A tick that would follow a late one closely would give a useless sliver. */
	int64_t earliest_ns = now_ns + schedule->interval_ns / 8;
	int64_t steps = 1;

	if (earliest_ns > schedule->due_ns)
		steps = divide_up(earliest_ns - schedule->due_ns, schedule->interval_ns);
	schedule->due_ns += steps * schedule->interval_ns;
	schedule->ticks++;
	publish(schedule, now_ns, false, grain_of_tick(schedule));
	return (uint64_t)steps - 1;
}

/* Moves to another set and its rows. A new layout or interval publishes a new baseline. */
static void schedule_switch(struct schedule *schedule, const struct source_set *set, bool *rows,
			    int64_t interval_ns)
{
	int64_t now_ns = host_now(schedule->host, CLOCK_MONOTONIC);
	struct meter *old = schedule->meter;

	schedule->meter = meter_new(set, rows, meter_totals(old), now_ns);
	free(schedule->rows);
	schedule->rows = rows;
	if (meter_totals(old)->layout->id == set->layout->id)
		meter_take_carry(schedule->meter, old);
	if (meter_totals(old)->layout->id != set->layout->id ||
	    interval_ns != schedule->interval_ns)
		start_schedule(schedule, interval_ns, now_ns);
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

/* Flags the rows that a fast request needs, in an array to free even after a failure. */
static int schedule_choose_rows(const struct source_set *set, const char *metrics,
				const char *scope, int64_t interval_ns, bool **rows,
				struct error *err)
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

/* The rows that all of a schedule's subscribers need from the set that it is about to move to. */
static bool *schedule_rows_for_subscribers(const struct schedule *schedule,
					   const struct source_set *set)
{
	bool *all = xcalloc(set->layout->n_rows, sizeof(*all));

	for (const struct subscription *subscriber = LIST_FIRST(&schedule->subscribers); subscriber;
	     subscriber = LIST_NEXT(subscriber, link)) {
		struct error err;
		bool *rows;

		/* A request that no longer fits is refused where it is answered. */
		schedule_choose_rows(set, subscriber->metrics, subscriber->scope, INT64_MAX, &rows,
				     &err);
		for (size_t i = 0; i < set->layout->n_rows; i++)
			all[i] |= rows[i];
		free(rows);
	}
	return all;
}

static int64_t now(const struct sampler *sampler)
{
	return host_now(sampler->host, CLOCK_MONOTONIC);
}

static void report(struct sampler *sampler, unsigned int trouble)
{
	if (!(atomic_fetch_or(&sampler->trouble, trouble) & trouble) && sampler->hooks.troubled)
		sampler->hooks.troubled(sampler->hooks.context);
}

static void end_interval(struct sampler *sampler, struct schedule *schedule, int64_t now_ns)
{
	bool is_main = schedule == sampler->main;
	uint64_t late = schedule_publish(schedule, now_ns);

	if (is_main) {
		sampler->late_ticks += late;
		sampler->published_ns = now_ns;
	}
	if (sampler->hooks.published)
		sampler->hooks.published(sampler->hooks.context, is_main ? schedule->ring : NULL);
}

/* Counters stop or jump across a suspend, so nothing read since the last tick can be trusted. */
static void notice_suspend(struct sampler *sampler)
{
	/* In this order, being preempted between the two can only make the gap look smaller. */
	int64_t boot_ns = host_now(sampler->host, CLOCK_BOOTTIME);
	int64_t now_ns = now(sampler);

	if (boot_ns - now_ns < sampler->asleep_ns + SECOND_NS / 2)
		return;
	sampler->asleep_ns = boot_ns - now_ns;
	for (size_t i = 0; i <= sampler->n_fast; i++) {
		struct schedule *schedule = i ? sampler->fast[i - 1] : sampler->main;

		meter_discard(schedule->meter, now_ns);
		end_interval(sampler, schedule, now_ns);
	}
	report(sampler, SAMPLER_RESUMED);
}

/* Reads every source, the slow ones too, so that nothing is left to count. */
static int64_t drain(struct sampler *sampler, struct schedule *schedule)
{
	int64_t now_ns = now(sampler);

	meter_read(schedule->meter, now_ns, INT64_MAX);
	return now_ns;
}

static void announce(struct sampler *sampler, const struct source_set *set, int64_t interval_ns)
{
	sampler->set = set;
	sampler->interval_ns = interval_ns;
	if (sampler->hooks.new_set)
		sampler->hooks.new_set(sampler->hooks.context, set->layout, interval_ns);
}

static int64_t tick_schedule(struct sampler *sampler, struct schedule *schedule)
{
	int64_t now_ns = now(sampler);

	if (now_ns < schedule->due_ns)
		return schedule->due_ns;
	turns_release(sampler->turns);
	if (meter_read(schedule->meter, now_ns, now_ns + schedule->interval_ns))
		report(sampler, SAMPLER_BROKEN);
	turns_step(sampler->turns);
	end_interval(sampler, schedule, now_ns);
	return schedule->due_ns;
}

static int64_t tick_all(struct sampler *sampler)
{
	notice_suspend(sampler);
	int64_t next_ns = INT64_MAX;

	/* While a replacement waits, the thread that brought it ends the main interval. */
	if (!sampler->replacing)
		next_ns = tick_schedule(sampler, sampler->main);
	for (size_t i = 0; i < sampler->n_fast; i++) {
		int64_t due_ns = tick_schedule(sampler, sampler->fast[i]);

		next_ns = MIN(next_ns, due_ns);
	}
	int64_t turn_ns = turns_step(sampler->turns);

	return MIN(next_ns, turn_ns);
}

int64_t sampler_tick(struct sampler *sampler)
{
	pthread_mutex_lock(&sampler->lock);
	int64_t next_ns = tick_all(sampler);

	pthread_mutex_unlock(&sampler->lock);
	return next_ns;
}

static void *run(void *argument)
{
	struct sampler *sampler = argument;

	prctl(PR_SET_TIMERSLACK, 1);
	pthread_mutex_lock(&sampler->lock);
	while (sampler->running) {
		int64_t start_ns = thread_now();
		int64_t next_ns = tick_all(sampler);
		int64_t end_ns = thread_now();

		/* Reads that outlast a fast interval would keep the lock from everyone for good. */
		next_ns = MAX(next_ns, end_ns + MIN((end_ns - start_ns) / 8, MS_NS));
		pthread_mutex_unlock(&sampler->lock);
		sem_clockwait(&sampler->changed, CLOCK_MONOTONIC,
			      &(struct timespec){ next_ns / SECOND_NS, next_ns % SECOND_NS });
		pthread_mutex_lock(&sampler->lock);
	}
	pthread_mutex_unlock(&sampler->lock);
	return NULL;
}

static void wake(void *sampler)
{
	sem_post(&((struct sampler *)sampler)->changed);
}

/* Keeps what the fast schedules read on the counters. They are in step with the set. */
static void hold_fast_rows(struct sampler *sampler)
{
	size_t n_rows = sampler->set->layout->n_rows;
	bool *rows = xcalloc(n_rows, sizeof(*rows));

	for (size_t i = 0; i < sampler->n_fast; i++)
		for (size_t row = 0; row < n_rows; row++)
			rows[row] |= sampler->fast[i]->rows[row];
	turns_hold(sampler->turns, rows);
}

/* Gives out turns among the set's groups, in rounds that end with the main intervals. */
static void start_turns(struct sampler *sampler)
{
	turns_set_node(sampler->turns, sampler->set->queues, sampler->set->n_queues);
	turns_align(sampler->turns, sampler->main->started_ns, sampler->main->interval_ns);
	hold_fast_rows(sampler);
	turns_step(sampler->turns);
}

struct sampler *sampler_new(struct host *host, const struct source_set *set, int64_t interval_ns,
			    const struct sampler_hooks *hooks)
{
	struct sampler *sampler = xzalloc(sizeof(*sampler));

	sampler->host = host;
	sampler->hooks = *hooks;
	pthread_mutex_init(&sampler->lock, NULL);
	sem_init(&sampler->changed, 0, 0);
	announce(sampler, set, interval_ns);
	sampler->started_ns = now(sampler);
	sampler->published_ns = sampler->started_ns;
	sampler->asleep_ns = host_now(host, CLOCK_BOOTTIME) - sampler->started_ns;
	sampler->main = schedule_new(host, set, NULL, interval_ns, 0, MAIN_RING_BYTES);
	sampler->turns = turns_new(host, wake, sampler);
	start_turns(sampler);
	return sampler;
}

void sampler_start(struct sampler *sampler)
{
	sampler->running = true;
	sampler->thread = thread_start("sampler", run, sampler);
}

void sampler_stop(struct sampler *sampler)
{
	pthread_mutex_lock(&sampler->lock);
	bool was_running = sampler->running;

	sampler->running = false;
	notice_suspend(sampler);
	end_interval(sampler, sampler->main, drain(sampler, sampler->main));
	sem_post(&sampler->changed);
	pthread_mutex_unlock(&sampler->lock);
	if (was_running)
		pthread_join(sampler->thread, NULL);
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	turns_free(sampler->turns);
	schedule_free(sampler->main);
	free(sampler);
}

static void wait_for_interval_end(struct sampler *sampler)
{
	int64_t until_ns = MIN(sampler->main->due_ns, sampler->main->published_ns + SECOND_NS);
	int64_t left_ns = until_ns - now(sampler);

	sampler->replacing = true;
	pthread_mutex_unlock(&sampler->lock);
	if (left_ns > 0)
		host_sleep(sampler->host, left_ns);
	pthread_mutex_lock(&sampler->lock);
	sampler->replacing = false;
}

void sampler_replace(struct sampler *sampler, const struct source_set *set, int64_t interval_ns)
{
	pthread_mutex_lock(&sampler->lock);
	bool same_layout = set->layout->id == sampler->set->layout->id;
	bool restart = !same_layout || interval_ns != sampler->interval_ns;

	if (restart)
		wait_for_interval_end(sampler);
	notice_suspend(sampler);
	int64_t now_ns = drain(sampler, sampler->main);

	if (restart)
		end_interval(sampler, sampler->main, now_ns);
	schedule_switch(sampler->main, set, NULL, interval_ns);
	for (size_t i = 0; i < sampler->n_fast; i++) {
		struct schedule *schedule = sampler->fast[i];
		bool *rows = schedule_rows_for_subscribers(schedule, set);

		now_ns = drain(sampler, schedule);
		if (!same_layout)
			end_interval(sampler, schedule, now_ns);
		schedule_switch(schedule, set, rows, schedule->interval_ns);
	}
	announce(sampler, set, interval_ns);
	start_turns(sampler);
	sampler->trouble &= ~(unsigned int)SAMPLER_BROKEN;
	sem_post(&sampler->changed);
	pthread_mutex_unlock(&sampler->lock);
}

struct ring *sampler_ring(struct sampler *sampler)
{
	return sampler->main->ring;
}

struct turns *sampler_turns(struct sampler *sampler)
{
	return sampler->turns;
}

struct sampler_stats sampler_stats(struct sampler *sampler)
{
	return (struct sampler_stats){ .interval_ns = sampler->interval_ns,
				       .late_ticks = sampler->late_ticks,
				       .n_fast = sampler->n_fast };
}

unsigned int sampler_take_trouble(struct sampler *sampler)
{
	return atomic_exchange(&sampler->trouble, 0);
}

bool sampler_is_advancing(struct sampler *sampler)
{
	return now(sampler) - sampler->published_ns < sampler->interval_ns + 5 * SECOND_NS;
}

static struct schedule *find_fast(const struct sampler *sampler, const bool *rows,
				  int64_t interval_ns)
{
	for (size_t i = 0; i < sampler->n_fast; i++)
		if (sampler->fast[i]->interval_ns == interval_ns &&
		    memcmp(sampler->fast[i]->rows, rows, sampler->set->layout->n_rows) == 0)
			return sampler->fast[i];
	return NULL;
}

int sampler_join(struct sampler *sampler, const char *metrics, const char *scope,
		 int64_t interval_ns, struct subscription **out, struct error *err)
{
	bool *rows;

	pthread_mutex_lock(&sampler->lock);
	int status = schedule_choose_rows(sampler->set, metrics, scope, interval_ns, &rows, err);
	struct schedule *schedule = status == 0 ? find_fast(sampler, rows, interval_ns) : NULL;

	if (status == 0 && !schedule && sampler->n_fast == SAMPLER_MAX_FAST) {
		status = error_say(err, -EBUSY,
				   "%d fast samplers are running, which is the limit; requests for "
				   "the same interval, events and CPUs share one",
				   SAMPLER_MAX_FAST);
	} else if (status == 0 && !schedule) {
		/* Numbered by the clock, so that a restarted schedule never repeats a seq. */
		uint64_t seq = (uint64_t)((now(sampler) - sampler->started_ns) / interval_ns) + 1;

		schedule = schedule_new(sampler->host, sampler->set, rows, interval_ns, seq,
					FAST_RING_BYTES);
		rows = NULL;
		sampler->fast[sampler->n_fast++] = schedule;
		hold_fast_rows(sampler);
		sem_post(&sampler->changed);
	}
	if (schedule) {
		*out = xzalloc(sizeof(**out));
		**out = (struct subscription){ .schedule = schedule,
					       .metrics = xstrdup(metrics),
					       .scope = xstrdup(scope) };
		LIST_INSERT_HEAD(&schedule->subscribers, *out, link);
	}
	pthread_mutex_unlock(&sampler->lock);
	free(rows);
	return status;
}

void sampler_leave(struct sampler *sampler, struct subscription *subscription)
{
	if (!subscription)
		return;
	struct schedule *schedule = subscription->schedule;

	pthread_mutex_lock(&sampler->lock);
	LIST_REMOVE(subscription, link);
	bool last = LIST_EMPTY(&schedule->subscribers);

	for (size_t i = 0; last && i < sampler->n_fast; i++)
		if (sampler->fast[i] == schedule)
			sampler->fast[i] = sampler->fast[--sampler->n_fast];
	if (last) {
		hold_fast_rows(sampler);
		sem_post(&sampler->changed);
	}
	pthread_mutex_unlock(&sampler->lock);
	if (last)
		schedule_free(schedule);
	free(subscription->metrics);
	free(subscription->scope);
	free(subscription);
}

struct ring *subscription_ring(const struct subscription *subscription)
{
	return subscription->schedule->ring;
}
