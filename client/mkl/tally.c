/* Adds calls up. What depends only on the shape is worked out once for it. */
#include "client/mkl/tally.h"

#include "base/alloc.h"

#include <limits.h>
#include <math.h>
#include <string.h>

struct mkl_tally *mkl_tally_new(size_t most_slowest)
{
	struct mkl_tally *tally = xzalloc(sizeof(*tally));

	tally->routines.limit = MKL_MOST_ROUTINES;
	tally->shapes.limit = MKL_MOST_SHAPES;
	tally->ranks.limit = MKL_MOST_RANKS;
	tally->most_slowest = most_slowest;
	return tally;
}

void mkl_tally_free(struct mkl_tally *tally)
{
	if (!tally)
		return;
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
	names_free(&tally->versions);
	json_decref(tally->declared);
	free(tally);
}

bool mkl_call_is_slower(const struct mkl_slow_call *a, const struct mkl_slow_call *b)
{
	return a->totals.ns != b->totals.ns ? a->totals.ns > b->totals.ns : a->serial < b->serial;
}

static bool is_slow(const struct mkl_tally *tally, enum mkl_kind kind, double ns)
{
	const struct mkl_slowest *heap = &tally->slowest[kind];

	return heap->n < tally->most_slowest || ns > heap->calls[0].totals.ns;
}

void mkl_tally_add_slow(struct mkl_tally *tally, struct mkl_slow_call call)
{
	enum mkl_kind kind = mkl_key_kind(call.key);
	struct mkl_slowest *heap = &tally->slowest[kind];
	size_t at = 0;

	if (!is_slow(tally, kind, call.totals.ns))
		return;
	call.key = xstrdup(call.key);
	call.serial = tally->serial++;
	if (heap->n < tally->most_slowest) {
		at = heap->n;
		*ARRAY_PUSH(heap->calls, heap->n) = call;
		for (; at && mkl_call_is_slower(&heap->calls[(at - 1) / 2], &call);
		     at = (at - 1) / 2)
			heap->calls[at] = heap->calls[(at - 1) / 2];
	} else {
		free(heap->calls[0].key);
		for (size_t child; (child = 2 * at + 1) < heap->n; at = child) {
			child += child + 1 < heap->n &&
				 mkl_call_is_slower(&heap->calls[child], &heap->calls[child + 1]);
			if (!mkl_call_is_slower(&call, &heap->calls[child]))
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
		names_add(&tally->versions, version);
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

static struct mkl_totals totals_of(double ns, struct mkl_work work)
{
	bool timed = !isnan(ns), counted = work.outcome == MKL_COUNTED;

	return (struct mkl_totals){ .calls = 1,
				    .untimed_calls = !timed,
				    .counted_calls = counted,
				    .no_work_calls = work.outcome == MKL_NO_WORK,
				    .ns = timed ? ns : 0,
				    .flops = work.flops,
				    .rated_ns = timed && counted ? ns : 0,
				    .rated_flops = timed ? work.flops : 0 };
}

static void add_call(struct mkl_tally *tally, const struct mkl_call *call, uint32_t hash)
{
	const struct mkl_record *record = &call->record;
	const struct mkl_origin *origin = &call->origin;
	struct mkl_group *shape =
		mkl_groups_get_hashed(&tally->shapes, record->key, record->length, hash);
	struct mkl_group *routine;

	if (shape && !shape->known) {
		shape->work = work_out(tally, record, &shape->routine);
		shape->known = true;
	}
	routine = shape ? shape->routine : NULL;

	struct mkl_work work = shape ? shape->work : work_out(tally, record, &routine);
	const struct mkl_totals part =
		totals_of(record->ns, call->rejected ? (struct mkl_work){ MKL_NO_WORK } : work);

	mkl_totals_add(&tally->kinds[record->kind], &part);
	mkl_groups_add(&tally->routines, routine, record->kind, &part);
	mkl_groups_add(&tally->shapes, shape, record->kind, &part);
	mkl_tally_add_rank(tally, origin, &part);
	if (record->gpu >= 0 && record->gpu < MKL_MOST_GPUS)
		mkl_totals_add(&tally->gpus[record->gpu], &part);
	if (!isnan(record->ns) && is_slow(tally, record->kind, record->ns))
		mkl_tally_add_slow(tally, (struct mkl_slow_call){ (char *)record->key, part,
								  *origin, record->threads });
}

void mkl_tally_add(struct mkl_tally *tally, const struct mkl_call *calls, size_t n)
{
	uint32_t hashes[MKL_BATCH];

	for (size_t i = 0; i < n; i++)
		hashes[i] = mkl_groups_hash(&tally->shapes, calls[i].record.key,
					    calls[i].record.length);
	for (size_t i = 0; i < n; i++)
		mkl_groups_prefetch(&tally->shapes, hashes[i], calls[i].record.length);
	for (size_t i = 0; i < n; i++)
		add_call(tally, &calls[i], hashes[i]);
}

struct mkl_totals mkl_tally_whole(const struct mkl_tally *tally)
{
	struct mkl_totals whole = { 0 };

	for (size_t kind = 0; kind < MKL_N_KINDS; kind++)
		mkl_totals_add(&whole, &tally->kinds[kind]);
	return whole;
}
