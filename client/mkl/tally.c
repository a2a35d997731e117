/* Adds calls up. What depends only on the shape is worked out once for it. */
#include "client/mkl/tally.h"

#include "base/alloc.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MOST_RANKED 50000
#define MANY_CALLS 100
#define CALIBRATION_SECONDS 1 /* at most, in which MKL spins to measure its clock's frequency */
#define RECORD_SECONDS 6e-6   /* roughly, to format a record and append it to a file */

struct ranked_key {
	struct mkl_group *shape;
	int64_t rank;
};

struct mkl_tally *mkl_tally_new(size_t most_slowest)
{
	struct mkl_tally *tally = xzalloc(sizeof(*tally));

	tally->routines.limit = MKL_MOST_ROUTINES;
	tally->shapes.limit = MKL_MOST_SHAPES;
	tally->ranks.limit = MKL_MOST_RANKS;
	tally->pending.ranked.limit = MOST_RANKED;
	tally->most_slowest = most_slowest;
	return tally;
}

static void clear_pending(struct mkl_pending *pending)
{
	mkl_groups_free(&pending->ranked);
	free(pending->shapes);
	*pending = (struct mkl_pending){ .ranked.limit = pending->ranked.limit };
}

void mkl_tally_free(struct mkl_tally *tally)
{
	if (!tally)
		return;
	clear_pending(&tally->pending);
	mkl_groups_free(&tally->routines);
	mkl_groups_free(&tally->shapes);
	mkl_groups_free(&tally->ranks);
	for (size_t i = 0; i < MKL_MOST_GPUS; i++)
		free(tally->gpu_names[i]);
	for (size_t kind = 0; kind < MKL_N_KINDS; kind++) {
		for (size_t i = 0; i < tally->slowest[kind].n; i++)
			free(tally->slowest[kind].calls[i].key);
		free(tally->slowest[kind].calls);
	}
	strset_free(&tally->versions);
	json_decref(tally->declared);
	free(tally);
}

/* The heap goes by this time, which a correction leaves as it is. */
static double logged_ns(const struct mkl_slow_call *call)
{
	return call->totals.ns + call->totals.unresolved_ns + call->totals.overhead_ns;
}

static bool is_slower(const struct mkl_slow_call *a, const struct mkl_slow_call *b)
{
	return logged_ns(a) != logged_ns(b) ? logged_ns(a) > logged_ns(b) : a->serial < b->serial;
}

static bool is_slow(const struct mkl_tally *tally, enum mkl_kind kind, double ns)
{
	const struct mkl_slowest *heap = &tally->slowest[kind];

	return heap->n < tally->most_slowest || ns > logged_ns(&heap->calls[0]);
}

void mkl_tally_add_slow(struct mkl_tally *tally, struct mkl_slow_call call)
{
	enum mkl_kind kind = mkl_key_kind(call.key);
	struct mkl_slowest *heap = &tally->slowest[kind];
	size_t at = 0;

	if (!is_slow(tally, kind, logged_ns(&call)))
		return;
	call.key = xstrdup(call.key);
	call.serial = tally->serial++;
	if (heap->n < tally->most_slowest) {
		at = heap->n;
		*ARRAY_PUSH(heap->calls, heap->n) = call;
		for (; at && is_slower(&heap->calls[(at - 1) / 2], &call); at = (at - 1) / 2)
			heap->calls[at] = heap->calls[(at - 1) / 2];
	} else {
		free(heap->calls[0].key);
		for (size_t child; (child = 2 * at + 1) < heap->n; at = child) {
			child += child + 1 < heap->n &&
				 is_slower(&heap->calls[child], &heap->calls[child + 1]);
			if (!is_slower(&call, &heap->calls[child]))
				break;
			heap->calls[at] = heap->calls[child];
		}
	}
	heap->calls[at] = call;
}

void mkl_tally_add_rank(struct mkl_tally *tally, const struct mkl_origin *origin,
			const struct mkl_totals *part)
{
	char key[PATH_MAX + 1];
	size_t length = sizeof(origin->rank);

	if (origin->rank < 0 && origin->file) {
		length = strnlen(origin->file, PATH_MAX);
		key[0] = MKL_BY_FILE;
		memcpy(key + 1, origin->file, length);
	} else {
		key[0] = MKL_BY_RANK;
		memcpy(key + 1, &origin->rank, length);
	}
	mkl_groups_add(&tally->ranks, mkl_groups_get(&tally->ranks, key, length + 1), 0, part);
}

void mkl_tally_add_version(struct mkl_tally *tally, const char *version)
{
	if (tally->versions.n < MKL_MOST_VERSIONS)
		strset_add(&tally->versions, version);
}

static struct mkl_work work_out(struct mkl_tally *tally, const struct mkl_record *record,
				struct mkl_group **out)
{
	struct mkl_group *routine =
		mkl_groups_get(&tally->routines, record->key, record->routine_length);

	if (routine && !routine->known) {
		routine->signature = mkl_signature_new(routine->key);
		routine->known = true;
	}
	*out = routine;
	return mkl_shape_work(record->key, routine ? routine->signature : NULL);
}

/* Of calls of one shape, which together were logged with ns, or NaN for no time. */
static struct mkl_totals totals_of(double calls, double ns, struct mkl_work work,
				   struct mkl_correction correction)
{
	bool counted = work.outcome == MKL_COUNTED;
	struct mkl_totals totals = { .calls = calls,
				     .counted_calls = counted ? calls : 0,
				     .no_work_calls = work.outcome == MKL_NO_WORK ? calls : 0,
				     .flops = calls * work.flops };

	if (isnan(ns)) {
		totals.untimed_calls = calls;
		return totals;
	}
	totals.overhead_ns = MIN(ns, calls * correction.overhead_ns);
	if (!correction.resolved) {
		totals.unresolved_calls = calls;
		totals.unresolved_ns = ns - totals.overhead_ns;
		return totals;
	}
	totals.ns = ns - totals.overhead_ns;
	totals.rated_ns = counted ? totals.ns : 0;
	totals.rated_flops = totals.flops;
	return totals;
}

/* The shape and the routine may be NULL. */
static void add_totals(struct mkl_tally *tally, enum mkl_kind kind, struct mkl_group *shape,
		       struct mkl_group *routine, const struct mkl_origin *origin,
		       const struct mkl_totals *part)
{
	mkl_totals_add(&tally->kinds[kind], part);
	mkl_groups_add(&tally->routines, routine, kind, part);
	mkl_groups_add(&tally->shapes, shape, kind, part);
	mkl_tally_add_rank(tally, origin, part);
}

/* False if there is no room to keep the call pending. */
static bool defer(struct mkl_pending *pending, struct mkl_group *shape,
		  const struct mkl_origin *source, const struct mkl_call *call)
{
	const struct ranked_key key = { shape, call->origin.rank };
	struct mkl_group *holder =
		call->origin.rank == source->rank
			? shape
			: mkl_groups_get(&pending->ranked, (const char *)&key, sizeof(key));

	if (shape->times.calls == 0)
		*ARRAY_PUSH(pending->shapes, pending->n_shapes) = shape;
	mkl_times_add(&shape->times, call->record.ns);
	if (holder)
		mkl_times_add(&holder->pending, call->record.ns);
	return holder != NULL;
}

static void offer_slow(struct mkl_tally *tally, const struct mkl_call *call,
		       struct mkl_totals totals, const struct mkl_group *pending)
{
	mkl_tally_add_slow(tally, (struct mkl_slow_call){ .key = (char *)call->record.key,
							  .totals = totals,
							  .origin = call->origin,
							  .threads = call->record.threads,
							  .pending = pending });
}

/* For a call that cannot be kept pending: it is judged by what the log has shown so far. */
static void add_at_once(struct mkl_tally *tally, const struct mkl_call *call,
			struct mkl_group *shape, struct mkl_group *routine, struct mkl_work work)
{
	const struct mkl_record *record = &call->record;
	const struct mkl_times alone = { .calls = 1, .ns = record->ns, .quickest_ns = record->ns };
	struct mkl_correction correction = { .resolved = true };

	/* What timing costs on a GPU is not known. */
	if (record->gpu < 0)
		correction = mkl_overhead_correction(
			&tally->pending.overhead, shape && !call->rejected ? &shape->times : &alone,
			work.ns);

	const struct mkl_totals part = totals_of(1, record->ns, work, correction);

	add_totals(tally, record->kind, shape, routine, &call->origin, &part);
	if (record->gpu >= 0 && record->gpu < MKL_MOST_GPUS)
		mkl_totals_add(&tally->gpus[record->gpu], &part);
	if (!isnan(record->ns) && is_slow(tally, record->kind, record->ns))
		offer_slow(tally, call, part, NULL);
}

/* Of many tiny calls some are interrupted, and would push real ones out of the slowest. */
static bool is_tiny(const struct mkl_tally *tally, const struct mkl_group *shape)
{
	const struct mkl_overhead *overhead = &tally->pending.overhead;

	return shape->times.calls > MANY_CALLS && mkl_work_is_trivial(shape->work.ns) &&
	       !mkl_overhead_correction(overhead, &shape->times, shape->work.ns).resolved;
}

static void add_call(struct mkl_tally *tally, const struct mkl_origin *source,
		     const struct mkl_call *call, uint32_t hash)
{
	const struct mkl_record *record = &call->record;
	struct mkl_group *shape =
		mkl_groups_get_hashed(&tally->shapes, record->key, record->length, hash);
	struct mkl_group *routine;

	if (shape && !shape->known) {
		shape->work = work_out(tally, record, &shape->routine);
		shape->known = true;
	}
	routine = shape ? shape->routine : NULL;

	struct mkl_work work = shape ? shape->work : work_out(tally, record, &routine);
	bool unlike_shape = call->rejected && work.outcome != MKL_NO_WORK;

	if (unlike_shape)
		work = (struct mkl_work){ .outcome = MKL_NO_WORK };
	tally->threaded |= record->in_team;
	if (record->gpu < 0)
		mkl_overhead_observe(&tally->pending.overhead, record->ns, work.ns);
	if (!shape || record->gpu >= 0 || unlike_shape ||
	    !defer(&tally->pending, shape, source, call))
		add_at_once(tally, call, shape, routine, work);
	else if (is_slow(tally, record->kind, record->ns) && !is_tiny(tally, shape))
		offer_slow(tally, call, (struct mkl_totals){ .ns = record->ns }, shape);
}

void mkl_tally_add(struct mkl_tally *tally, const struct mkl_origin *source,
		   const struct mkl_call *calls, size_t n)
{
	uint32_t hashes[MKL_BATCH];

	for (size_t i = 0; i < n; i++)
		hashes[i] = mkl_groups_hash(&tally->shapes, calls[i].record.key,
					    calls[i].record.length);
	for (size_t i = 0; i < n; i++)
		mkl_groups_prefetch(&tally->shapes, hashes[i], calls[i].record.length);
	for (size_t i = 0; i < n; i++)
		add_call(tally, source, &calls[i], hashes[i]);
	tally->calls_read += (double)n;
}

static struct mkl_totals corrected(const struct mkl_tally *tally, const struct mkl_group *shape,
				   double calls, double ns)
{
	return totals_of(
		calls, ns, shape->work,
		mkl_overhead_correction(&tally->pending.overhead, &shape->times, shape->work.ns));
}

static void add_pending(struct mkl_tally *tally, struct mkl_group *shape,
			const struct mkl_origin *origin, const struct mkl_times *times)
{
	const struct mkl_totals part = corrected(tally, shape, times->calls, times->ns);

	if (times->calls > 0)
		add_totals(tally, mkl_key_kind(shape->key), shape, shape->routine, origin, &part);
}

static void correct_slowest(const struct mkl_tally *tally, struct mkl_slowest *heap)
{
	ARRAY_FOR_EACH(call, heap->calls, heap->n) {
		if (call->pending)
			call->totals = corrected(tally, call->pending, 1, call->totals.ns);
		call->pending = NULL;
	}
}

void mkl_tally_end_log(struct mkl_tally *tally, const struct mkl_origin *source)
{
	struct mkl_pending *pending = &tally->pending;

	for (size_t kind = 0; kind < MKL_N_KINDS; kind++)
		correct_slowest(tally, &tally->slowest[kind]);
	for (size_t i = 0; i < pending->ranked.n; i++) {
		struct ranked_key key;

		memcpy(&key, pending->ranked.list[i]->key, sizeof(key));
		add_pending(tally, key.shape, &(struct mkl_origin){ .rank = (int)key.rank },
			    &pending->ranked.list[i]->pending);
	}
	for (size_t i = 0; i < pending->n_shapes; i++) {
		struct mkl_group *shape = pending->shapes[i];

		add_pending(tally, shape, source, &shape->pending);
		shape->times = shape->pending = (struct mkl_times){ 0 };
	}
	clear_pending(pending);
}

struct mkl_totals mkl_tally_whole(const struct mkl_tally *tally)
{
	struct mkl_totals whole = { 0 };

	for (size_t kind = 0; kind < MKL_N_KINDS; kind++)
		mkl_totals_add(&whole, &tally->kinds[kind]);
	return whole;
}

bool mkl_tally_distorts(const struct mkl_tally *tally, double cpu_seconds)
{
	if (!tally)
		return false;

	const struct mkl_totals whole = mkl_tally_whole(tally);
	/* MKL reads the clock twice, and the overhead within a time is that of one reading. */
	double seconds = tally->processes * CALIBRATION_SECONDS + whole.calls * RECORD_SECONDS +
			 2 * whole.overhead_ns / 1e9;

	return seconds >= cpu_seconds / 10;
}
