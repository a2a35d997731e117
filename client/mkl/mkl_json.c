/* Reads back what rows.c wrote, and merges tallies. */
#include "client/mkl/mkl_json.h"

#include "base/alloc.h"
#include "client/fetch/reply.h"
#include "client/mkl/rows.h"

#include <math.h>
#include <string.h>

#define SAVED_ROWS 200
#define LARGEST 1e30 /* so that no sum is infinite */

json_t *mkl_saved_to_json(const struct mkl_tally *tally)
{
	json_t *root = mkl_json(tally, SAVED_ROWS);

	/* With the unresolved shapes, whose own list is not read back. */
	json_object_set_new(root, "shapes", mkl_rows_of_both_shapes(tally, SAVED_ROWS));
	/* These have a row for each task of the report, or are short. */
	json_object_set_new(root, "routines",
			    mkl_rows(tally, MKL_ROUTINES, MKL_ANY_KIND, MKL_MOST_ROUTINES));
	json_object_set_new(root, "ranks", mkl_rows(tally, MKL_RANKS, MKL_ANY_KIND, 10000));
	json_object_set_new(root, "partial_shapes", json_boolean(tally->part_lists));
	json_object_set_new(root, "threaded", json_boolean(tally->threaded));
	json_object_set_new(root, "corrected", json_boolean(!tally->uncorrected));
	return root;
}

/* A null is 0. Anything but a figure makes the row unsound. */
static double figure(const json_t *row, const char *key, bool *sound)
{
	const json_t *value = json_object_get(row, key);
	double number = json_number_value(value);

	if ((json_is_number(value) || json_is_null(value)) && number >= 0 && number < LARGEST)
		return number;
	*sound = false;
	return 0;
}

/* The same for a member that the first release did not write. */
static double optional_figure(const json_t *row, const char *key, bool *sound)
{
	return json_object_get(row, key) ? figure(row, key, sound) : 0;
}

static struct mkl_totals totals_of(const json_t *row, bool *sound)
{
	double rated_seconds = figure(row, "rated_seconds", sound);

	return (struct mkl_totals){
		.calls = figure(row, "calls", sound),
		.untimed_calls = figure(row, "untimed_calls", sound),
		.counted_calls = figure(row, "counted_calls", sound),
		.no_work_calls = figure(row, "no_work_calls", sound),
		.ns = round(figure(row, "seconds", sound) * 1e9),
		.flops = figure(row, "flops", sound),
		.rated_ns = round(rated_seconds * 1e9),
		.rated_flops = figure(row, "flop_rate", sound) * rated_seconds,
		.unresolved_calls = optional_figure(row, "unresolved_calls", sound),
		.unresolved_ns = round(optional_figure(row, "unresolved_seconds", sound) * 1e9),
		.overhead_ns = round(optional_figure(row, "overhead_seconds", sound) * 1e9),
	};
}

/* -1 if there is none. */
static int index_at(const json_t *row, const char *key)
{
	double number = reply_number_at(row, key);

	return number >= 0 && number < 1e9 ? (int)number : -1;
}

/* By way of the log's own parser, so that a key is always one that it could have made. */
static bool read_key(const json_t *row, enum mkl_list list, struct mkl_record *record)
{
	const char *call = reply_string(row, list == MKL_ROUTINES ? "name" : "call");
	const char *device = reply_string(row, "device");

	if (!call || !device)
		return false;

	char *text = xasprintf("%s%s 1s", call, list == MKL_ROUTINES ? "()" : "");
	bool whole = mkl_record_read(record, text, text + strlen(text));

	free(text);
	record->key[0] = strcmp(device, "gpu") == 0 ? MKL_ON_GPU : MKL_ON_CPU;
	if (whole && list == MKL_ROUTINES)
		record->length = record->routine_length;
	return whole;
}

static bool take_call(struct mkl_tally *tally, enum mkl_list list, const json_t *row,
		      const struct mkl_totals *part)
{
	struct mkl_groups *groups = list == MKL_SHAPES ? &tally->shapes : &tally->routines;
	struct mkl_record record;

	if (list != MKL_SLOWEST && json_object_get(row, "other")) {
		mkl_groups_add(groups, NULL, 0, part);
		return true;
	}
	if (!read_key(row, list, &record))
		return false;
	if (list == MKL_SLOWEST)
		mkl_tally_add_slow(tally, (struct mkl_slow_call){ record.key,
								  *part,
								  { index_at(row, "rank") },
								  index_at(row, "threads") });
	else
		mkl_groups_add(groups, mkl_groups_get(groups, record.key, record.length),
			       record.kind, part);
	return true;
}

static bool take_row(struct mkl_tally *tally, enum mkl_list list, const json_t *row)
{
	const char *kind = reply_string(row, "kind");
	bool sound = true;
	const struct mkl_totals part = totals_of(row, &sound);
	int gpu = index_at(row, "gpu");

	switch (list) {
	case MKL_KINDS:
		mkl_totals_add(&tally->kinds[kind && strcmp(kind, mkl_kind_names[MKL_FFT]) == 0],
			       &part);
		return sound;
	case MKL_RANKS:
		if (json_object_get(row, "other"))
			mkl_groups_add(&tally->ranks, NULL, 0, &part);
		else
			mkl_tally_add_rank(tally, &(struct mkl_origin){ index_at(row, "rank") },
					   &part);
		return sound;
	case MKL_GPUS:
		if (gpu < 0 || gpu >= MKL_MOST_GPUS)
			return false;
		mkl_totals_add(&tally->gpus[gpu], &part);
		string_replace(&tally->gpu_names[gpu], xstrdup(reply_string(row, "name")));
		return sound;
	default:
		return take_call(tally, list, row, &part) && sound;
	}
}

struct mkl_tally *mkl_saved_from_json(const json_t *root)
{
	struct mkl_tally *tally = mkl_tally_new(MKL_SAVED_SLOWEST);
	const json_t *versions = json_object_get(root, "versions");
	bool sound = true;

	tally->processes = figure(root, "processes", &sound);
	tally->torn = figure(root, "skipped_lines", &sound);
	tally->cut_short = json_is_true(json_object_get(root, "incomplete"));
	tally->part_lists = json_is_true(json_object_get(root, "partial_shapes"));
	tally->threaded = json_is_true(json_object_get(root, "threaded"));
	for (size_t i = 0; i < json_array_size(versions); i++)
		if (json_is_string(json_array_get(versions, i)))
			mkl_tally_add_version(tally,
					      json_string_value(json_array_get(versions, i)));
	for (enum mkl_list list = 0; list < MKL_UNRESOLVED; list++) {
		const json_t *rows = json_object_get(root, mkl_list_names[list]);

		sound &= json_is_array(rows);
		for (size_t i = 0; sound && i < json_array_size(rows); i++)
			sound = take_row(tally, list, json_array_get(rows, i));
	}

	const struct mkl_totals whole = mkl_tally_whole(tally);

	tally->uncorrected = whole.calls > 0 && !json_is_true(json_object_get(root, "corrected"));
	if (!tally->ranks.n && whole.calls > 0)
		mkl_tally_add_rank(tally, &(struct mkl_origin){ -1 }, &whole);
	if (sound && whole.calls == reply_number_at(root, "calls"))
		return tally;
	mkl_tally_free(tally);
	return NULL;
}

static void merge_groups(struct mkl_groups *whole, const struct mkl_groups *part)
{
	for (size_t i = 0; i < part->n; i++) {
		const struct mkl_group *group = part->list[i];

		mkl_groups_add(whole, mkl_groups_get(whole, group->key, group->length), 0,
			       &group->totals);
	}
	for (enum mkl_kind kind = 0; kind < MKL_N_KINDS; kind++)
		mkl_groups_add(whole, NULL, kind, &part->other[kind]);
}

void mkl_saved_merge(struct mkl_tally **out, const struct mkl_tally *part)
{
	if (!part)
		return;

	struct mkl_tally *whole = *out ? *out : mkl_tally_new(MKL_SAVED_SLOWEST);

	merge_groups(&whole->routines, &part->routines);
	merge_groups(&whole->shapes, &part->shapes);
	merge_groups(&whole->ranks, &part->ranks);
	for (enum mkl_kind kind = 0; kind < MKL_N_KINDS; kind++) {
		mkl_totals_add(&whole->kinds[kind], &part->kinds[kind]);
		for (size_t i = 0; i < part->slowest[kind].n; i++)
			mkl_tally_add_slow(whole, part->slowest[kind].calls[i]);
		whole->part_lists |= *out && whole->shapes.other[kind].calls > 0;
	}
	for (size_t i = 0; i < MKL_MOST_GPUS; i++) {
		mkl_totals_add(&whole->gpus[i], &part->gpus[i]);
		if (!whole->gpu_names[i])
			whole->gpu_names[i] = xstrdup(part->gpu_names[i]);
	}
	for (size_t i = 0; i < part->versions.n; i++)
		mkl_tally_add_version(whole, part->versions.list[i]);
	whole->processes += part->processes;
	whole->torn += part->torn;
	whole->cut_short |= part->cut_short;
	whole->part_lists |= part->part_lists;
	whole->threaded |= part->threaded;
	whole->uncorrected |= part->uncorrected;
	*out = whole;
}
