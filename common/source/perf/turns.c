/* Decides which groups are on the counters, as a function of the time. */
#include "source/perf/turns.h"

#include "base/parse.h"
#include "base/process.h"

#include <pthread.h>
#include <sys/param.h>

/* At shorter intervals the kernel's timer costs less than turns, so all groups stay enabled. */
#define SHORTEST_ROUND_NS (50 * MS_NS)
#define LONGEST_ROUND_NS SECOND_NS

/* Each of these gets one of so many equal slots of a round. */
#define NODE_SLOTS 8	    /* the node, on a CPU where a job has events of its own */
#define SHORT_TURNS_SLOTS 4 /* all short turns together, beside one long turn */
#define BESIDE_HELD_SLOTS                                                                          \
	25 /* each group beside a held one, which is a few of the kernel's ticks */

/* A run starts with short rounds, so that even a brief one has every metric. */
#define YOUNG_ROUND_NS (125 * MS_NS)
#define YOUNG_NS (3 * YOUNG_ROUND_NS)

/* After a late step, the turns that were missed are made up for in quick succession. */
#define LATE_NS (5 * MS_NS)
#define SHORTEST_TURN_NS (2 * MS_NS)

#define MAX_ANCESTORS 64
#define NO_TURN SIZE_MAX

/* A point in a stretch of time that is shared out as a whole, such as a round. */
struct position {
	int64_t at_ns, length_ns;
	uint64_t round;
	uint64_t seed;	 /* tells the stretch from the others of a round */
	int64_t left_ns; /* for which all that was decided on the way to this point still holds */
};

/* What a queue has enabled. */
struct turn_choice {
	bool on;     /* its resident groups */
	size_t turn; /* the index of one more entry, or NO_TURN */
};

struct turns {
	struct host *host;
	void (*wake)(void *context);
	void *context;

	pthread_mutex_t lock; /* covers the rest */
	const struct turn_queue *node;
	size_t n_node;
	bool *held, all_held;
	struct turn_queue **jobs;
	size_t n_jobs;
	struct idset cgroup_cpus, run_cpus, young_cpus, inner_cpus;
	size_t depth, young_depth; /* of the deepest run, and of the deepest that is young */

	int64_t origin_ns, round_ns;
	int64_t time_ns;   /* for which the groups are set; behind the clock after a late step */
	int64_t change_ns; /* when that ceases to be right */
	int64_t due_ns;	   /* of the next step */
	int64_t yielded_round; /* the last in which the node gave its time to a young run */
	bool released;
};

static uint64_t scramble(uint64_t x)
{
	for (int i = 0; i < 2; i++)
		x = (x ^ (x >> 31)) * UINT64_C(0x9e3779b97f4a7c15) + 1;
	return x ^ (x >> 29);
}

static int64_t divide_up(int64_t a, int64_t b)
{
	return (a + b - 1) / b;
}

/*
 * A random number below n. So that errors cancel sooner than by chance, 2n rounds draw each number
 * twice: once in an even round and once in an odd one.
 */
static size_t draw(const struct position *position, size_t n)
{
	uint64_t pair = position->round / 2;

	return (scramble(position->seed + 2 * (pair / n) + position->round % 2) % n + pair) % n;
}

/* Narrows a position to the one of n equal slots that it lies in, and returns that slot's index. */
static size_t enter_slot(struct position *position, size_t n)
{
	int64_t slot_ns = divide_up(position->length_ns, (int64_t)n);
	int64_t index = position->at_ns / slot_ns;

	position->at_ns -= index * slot_ns;
	position->length_ns = slot_ns;
	position->left_ns = MIN(position->left_ns, slot_ns - position->at_ns);
	position->seed = scramble(position->seed + (uint64_t)index);
	return (size_t)index;
}

/*
 * Draws one of n equal slots, and returns whether the position is in it. Narrows the position to
 * that slot, or else to all the others as one stretch. Each moment is as likely to be drawn as any
 * other, so no rhythm of a program can bias an estimate.
 */
static bool enter_drawn_slot(struct position *position, size_t n, bool draw_last)
{
	int64_t slot_ns = divide_up(position->length_ns, (int64_t)n);
	int64_t start_ns = slot_ns * (int64_t)(draw_last ? n - 1 : draw(position, n));
	bool inside = position->at_ns >= start_ns && position->at_ns < start_ns + slot_ns;

	if (position->at_ns < start_ns)
		position->left_ns = MIN(position->left_ns, start_ns - position->at_ns);
	else
		position->at_ns -= inside ? start_ns : slot_ns;
	position->length_ns = inside ? slot_ns : slot_ns * (int64_t)(n - 1);
	position->left_ns = MIN(position->left_ns, position->length_ns - position->at_ns);
	position->seed = scramble(position->seed + inside);
	return inside;
}

/* Whose turn it is among n equals. Cores differ, so that a sum over many has seen every moment. */
static size_t pick_among(struct position *position, size_t n, int order)
{
	uint64_t first = draw(position, n) + (uint64_t)order;

	return (first + enter_slot(position, n)) % n;
}

static bool is_held(const struct turns *turns, const struct turn_queue *queue,
		    const struct turn_entry *entry)
{
	return queue->owner == TURN_OWNER_NODE &&
	       (turns->all_held || (turns->held && turns->held[entry->row]));
}

/* Counts the entries with one of some roles that are not held. *found is set to the nth of them. */
static size_t count_waiting(const struct turns *turns, const struct turn_queue *queue,
			    unsigned int roles, size_t nth, size_t *found)
{
	size_t n = 0;

	for (size_t i = 0; i < queue->n_entries; i++)
		if (roles >> queue->entries[i].role & 1 &&
		    !is_held(turns, queue, &queue->entries[i]) && n++ == nth)
			*found = i;
	return n;
}

/*
 * With leave_one, one more short turn stays empty. The kernel gives events on a process only the
 * counters that system-wide and pinned events leave, so `perf stat COMMAND` might never get one
 * otherwise.
 */
static size_t choose_turn(const struct turns *turns, const struct turn_queue *queue,
			  struct position *position, bool leave_one, bool long_first)
{
	unsigned int roles = 1U << TURN_LONG | 1U << TURN_SHORT;
	size_t turn = NO_TURN, n_takers = 0;
	size_t n = count_waiting(turns, queue, roles, NO_TURN, &turn);
	size_t n_long = count_waiting(turns, queue, 1U << TURN_LONG, NO_TURN, &turn);
	size_t n_short = n - n_long + leave_one;
	/* Several long turns have a slot each, since it takes a further switch to split one. */
	size_t n_slots = n_long > 1 ? n_long + 1 : SHORT_TURNS_SLOTS;

	ARRAY_FOR_EACH(entry, queue->entries, queue->n_entries)
		n_takers += entry->role != TURN_RESIDENT;
	if (!n)
		return NO_TURN;
	if (n < n_takers) {
		/* A held group has their counters. For a moment, the kernel rotates it with each.
		 */
		if (!enter_drawn_slot(position, MAX(BESIDE_HELD_SLOTS / n, 2), false))
			return NO_TURN;
	} else if (n_long && (!n_short || !enter_drawn_slot(position, n_slots, long_first))) {
		roles = 1U << TURN_LONG;
		n = n_long;
	} else {
		roles = 1U << TURN_SHORT;
		n = n_short;
	}
	count_waiting(turns, queue, roles, n > 1 ? pick_among(position, n, queue->order) : 0,
		      &turn);
	return turn;
}

static int64_t round_of(const struct turns *turns, int64_t time_ns)
{
	return (time_ns - turns->origin_ns) / turns->round_ns;
}

/* Where the scheduler is in rounds that began at start_ns. */
static struct position position_in_rounds(const struct turns *turns, int64_t start_ns,
					  int64_t round_ns)
{
	int64_t age_ns = MAX(turns->time_ns - start_ns, 0);

	return (struct position){ .at_ns = age_ns % round_ns,
				  .length_ns = round_ns,
				  .round = (uint64_t)(age_ns / round_ns),
				  .seed = scramble((uint64_t)start_ns),
				  .left_ns = INT64_MAX };
}

static bool is_young(const struct turns *turns, const struct turn_queue *job)
{
	return job->owner == TURN_OWNER_RUN && turns->time_ns < job->start_ns + YOUNG_NS;
}

/* A young run may take the node's time too, but not in two rounds running. */
static bool node_yields(const struct turns *turns)
{
	return turns->yielded_round != round_of(turns, turns->time_ns) - 1;
}

static struct turn_choice choose_for_node(struct turns *turns, const struct turn_queue *queue,
					  struct position *position)
{
	bool has_job = queue->core && (idset_has(&turns->run_cpus, queue->cpu) ||
				       idset_has(&turns->cgroup_cpus, queue->cpu));

	if (has_job && !enter_drawn_slot(position, NODE_SLOTS, false))
		return (struct turn_choice){ .turn = NO_TURN };
	if (has_job && idset_has(&turns->young_cpus, queue->cpu) && node_yields(turns)) {
		turns->yielded_round = round_of(turns, turns->time_ns);
		return (struct turn_choice){ .turn = NO_TURN };
	}
	return (struct turn_choice){ .on = true,
				     .turn = choose_turn(turns, queue, position,
							 queue->core && !has_job, false) };
}

/* Two jobs count on a CPU at once only if one is a run inside the other. */
static bool is_jobs_time(const struct turns *turns, const struct turn_queue *job,
			 struct position *position)
{
	bool run = job->owner == TURN_OWNER_RUN;

	if (!turns->wake)
		return true;
	bool is_nodes_time = enter_drawn_slot(position, NODE_SLOTS, false);
	bool nests = run && idset_overlaps(job->cpus, &turns->inner_cpus);

	if (nests && job->depth < turns->young_depth && node_yields(turns))
		return false;
	if (is_nodes_time)
		return is_young(turns, job) && node_yields(turns);
	if (is_young(turns, job))
		return true;
	if (turns->depth && pick_among(position, turns->depth + 1, 0) != job->depth && nests)
		return false;
	if (!idset_overlaps(job->cpus, run ? &turns->cgroup_cpus : &turns->run_cpus))
		return true;
	if (!run && idset_overlaps(job->cpus, &turns->young_cpus) && node_yields(turns))
		return false;
	return pick_among(position, 2, 0) == run;
}

static struct turn_choice choose_for_job(const struct turns *turns, const struct turn_queue *job,
					 struct position *position)
{
	bool young = is_young(turns, job), on = is_jobs_time(turns, job, position);

	if (young) {
		int64_t left_ns = position->left_ns;

		*position = position_in_rounds(turns, job->start_ns, YOUNG_ROUND_NS);
		position->left_ns = MIN(left_ns, YOUNG_ROUND_NS - position->at_ns);
	} else if (job->owner == TURN_OWNER_RUN) {
		/* Two rounds to an interval, so that each has a whole one wherever it starts. */
		int64_t round_ns = MAX(MIN(job->interval_ns ?: SECOND_NS, LONGEST_ROUND_NS) / 2,
				       SHORTEST_ROUND_NS);

		if (position->length_ns > round_ns)
			enter_slot(position, (size_t)divide_up(position->length_ns, round_ns));
	}
	if (!on)
		return (struct turn_choice){ .turn = NO_TURN };
	return (struct turn_choice){ .on = true,
				     .turn = choose_turn(turns, job, position, !young, young) };
}

/* Switches the groups of a queue that are to be enabled, or those that are not. */
static void switch_queue(struct turns *turns, const struct turn_queue *queue, bool enable)
{
	struct position position = position_in_rounds(turns, turns->origin_ns, turns->round_ns);
	struct turn_choice choice = queue->owner == TURN_OWNER_NODE
					    ? choose_for_node(turns, queue, &position)
					    : choose_for_job(turns, queue, &position);

	for (size_t i = 0; i < queue->n_entries; i++) {
		const struct turn_entry *entry = &queue->entries[i];

		if (enable == (i == choice.turn || (choice.on && entry->role == TURN_RESIDENT) ||
			       is_held(turns, queue, entry)))
			queue->set_enabled(queue->context, entry->group, enable);
	}
	if (position.left_ns < INT64_MAX)
		turns->change_ns = MIN(turns->change_ns, turns->time_ns + position.left_ns);
}

static void switch_all(struct turns *turns, bool enable)
{
	for (size_t i = 0; i < turns->n_jobs; i++)
		switch_queue(turns, turns->jobs[i], enable);
	for (size_t i = 0; i < turns->n_node; i++)
		switch_queue(turns, &turns->node[i], enable);
}

static void find_jobs_cpus(struct turns *turns)
{
	idset_free(&turns->cgroup_cpus);
	idset_free(&turns->run_cpus);
	idset_free(&turns->young_cpus);
	idset_free(&turns->inner_cpus);
	turns->depth = turns->young_depth = 0;
	for (size_t i = 0; i < turns->n_jobs; i++) {
		const struct turn_queue *job = turns->jobs[i];

		turns->depth = MAX(turns->depth, job->depth);
		if (job->depth)
			idset_add_all(&turns->inner_cpus, job->cpus);
		if (job->asleep)
			continue;
		idset_add_all(job->owner == TURN_OWNER_RUN ? &turns->run_cpus : &turns->cgroup_cpus,
			      job->cpus);
		if (is_young(turns, job)) {
			idset_add_all(&turns->young_cpus, job->cpus);
			turns->young_depth = MAX(turns->young_depth, job->depth);
		}
	}
}

static int64_t start_of_round(const struct turns *turns, int64_t time_ns)
{
	return turns->origin_ns + round_of(turns, time_ns) * turns->round_ns;
}

static void release(struct turns *turns)
{
	int64_t now_ns = host_now(turns->host, CLOCK_MONOTONIC);

	if (turns->released || now_ns < turns->due_ns)
		return;
	turns->time_ns = MAX(MIN(now_ns - LATE_NS, turns->change_ns) + LATE_NS,
			     start_of_round(turns, now_ns));
	turns->change_ns = INT64_MAX;
	find_jobs_cpus(turns);
	switch_all(turns, false);
	turns->released = true;
}

void turns_release(struct turns *turns)
{
	turns_lock(turns);
	release(turns);
	turns_unlock(turns);
}

int64_t turns_step(struct turns *turns)
{
	turns_lock(turns);
	release(turns);
	if (turns->released) {
		switch_all(turns, true);
		turns->released = false;
		int64_t soonest_ns = host_now(turns->host, CLOCK_MONOTONIC) + SHORTEST_TURN_NS;

		/* Even where nothing takes turns, each round retries a switch that failed. */
		turns->due_ns = MIN(MAX(turns->change_ns, soonest_ns),
				    start_of_round(turns, turns->time_ns) + turns->round_ns);
	}
	int64_t due_ns = turns->change_ns < INT64_MAX ? turns->due_ns : INT64_MAX;

	turns_unlock(turns);
	return due_ns;
}

/* Makes the next step decide everything anew. */
static void invalidate(struct turns *turns)
{
	turns->due_ns = 0;
	turns->released = false;
}

void turns_align(struct turns *turns, int64_t start_ns, int64_t interval_ns)
{
	turns_lock(turns);
	turns->origin_ns = turns->time_ns = start_ns;
	turns->all_held = interval_ns < SHORTEST_ROUND_NS;
	turns->round_ns = turns->all_held ? interval_ns * divide_up(SHORTEST_ROUND_NS, interval_ns)
					  : interval_ns / divide_up(interval_ns, LONGEST_ROUND_NS);
	turns->change_ns = INT64_MAX;
	turns->yielded_round = INT64_MIN;
	invalidate(turns);
	turns_unlock(turns);
}

void turns_set_node(struct turns *turns, const struct turn_queue *queues, size_t n)
{
	turns_lock(turns);
	turns->node = queues;
	turns->n_node = n;
	turns_unlock(turns);
	turns_hold(turns, NULL);
}

void turns_hold(struct turns *turns, bool *rows)
{
	turns_lock(turns);
	free(turns->held);
	turns->held = rows;
	invalidate(turns);
	turns_unlock(turns);
}

static size_t find_depth(const struct turns *turns, const struct turn_queue *run)
{
	struct process process = { .parent = run->pid };
	bool has_other_runs = false;

	for (size_t i = 0; i < turns->n_jobs; i++)
		has_other_runs |= turns->jobs[i]->pid && turns->jobs[i]->pid != run->pid;
	for (int n = 0; has_other_runs && n < MAX_ANCESTORS && process.parent > 1 &&
			process_identify(turns->host, process.parent, &process);
	     n++)
		for (size_t i = 0; i < turns->n_jobs; i++)
			if (process.parent && turns->jobs[i]->pid == process.parent)
				return turns->jobs[i]->depth + 1;
	return 0;
}

void turns_add(struct turns *turns, struct turn_queue *job)
{
	turns_lock(turns);
	job->start_ns = turns->time_ns = host_now(turns->host, CLOCK_MONOTONIC);
	job->depth = find_depth(turns, job);
	*ARRAY_PUSH(turns->jobs, turns->n_jobs) = job;
	/* Both runs' groups are pinned, so the outer one must make room first. */
	if (job->depth) {
		find_jobs_cpus(turns);
		for (size_t i = 0; i < turns->n_jobs; i++)
			switch_queue(turns, turns->jobs[i], false);
	}
	switch_queue(turns, job, true);
	invalidate(turns);
	turns_unlock(turns);
	if (turns->wake)
		turns->wake(turns->context);
}

/* The node's groups return at the next step that is due anyway, which a burst of runs cannot
 * hasten. */
void turns_remove(struct turns *turns, struct turn_queue *job)
{
	turns_lock(turns);
	for (size_t i = 0; i < turns->n_jobs; i++)
		if (turns->jobs[i] == job)
			turns->jobs[i] = turns->jobs[--turns->n_jobs];
	ARRAY_FOR_EACH(entry, job->entries, job->n_entries)
		job->set_enabled(job->context, entry->group, false);
	turns_unlock(turns);
}

void turns_lock(struct turns *turns)
{
	pthread_mutex_lock(&turns->lock);
}

void turns_unlock(struct turns *turns)
{
	pthread_mutex_unlock(&turns->lock);
}

struct turns *turns_new(struct host *host, void (*wake)(void *context), void *context)
{
	struct turns *turns = xzalloc(sizeof(*turns));

	*turns = (struct turns){ .host = host, .wake = wake, .context = context };
	pthread_mutex_init(&turns->lock, NULL);
	turns_align(turns, host_now(host, CLOCK_MONOTONIC), LONGEST_ROUND_NS);
	return turns;
}

void turns_free(struct turns *turns)
{
	if (!turns)
		return;
	pthread_mutex_destroy(&turns->lock);
	idset_free(&turns->cgroup_cpus);
	idset_free(&turns->run_cpus);
	idset_free(&turns->young_cpus);
	idset_free(&turns->inner_cpus);
	free(turns->held);
	free(turns->jobs);
	free(turns);
}
