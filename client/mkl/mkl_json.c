/* Writes a tally as sorted rows of JSON, reads those back, and merges what was read. */
#include "client/mkl/mkl_json.h"

#include "base/alloc.h"
#include "client/fetch/reply.h"
#include "client/to_json.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

const char *const mkl_list_names[] = { "kinds", "routines", "shapes",	 "slowest",
				       "ranks", "gpus",	    "unresolved" };
const char *const mkl_kind_names[] = { "blas_lapack", "fft" };

static void put_number(json_t *row, const char *key, bool known, double number)
{
	json_object_set_new(row, key, to_json_number(known ? number : NAN));
}

static json_t *with_totals(json_t *row, const struct mkl_tally *tally, const struct mkl_totals *sum)
{
	bool timed = mkl_totals_resolved_calls(sum) > 0 || sum->calls == 0;

	put_number(row, "calls", true, sum->calls);
	put_number(row, "seconds", timed, sum->ns / 1e9);
	put_number(row, "share", timed, sum->ns / mkl_tally_whole(tally).ns);
	put_number(row, "flops", sum->counted_calls > 0, sum->flops);
	put_number(row, "flop_rate", true, sum->rated_flops / sum->rated_ns * 1e9);
	put_number(row, "rated_seconds", true, sum->rated_ns / 1e9);
	put_number(row, "counted_calls", true, sum->counted_calls);
	put_number(row, "no_work_calls", true, sum->no_work_calls);
	put_number(row, "untimed_calls", true, sum->untimed_calls);
	put_number(row, "unresolved_calls", true, sum->unresolved_calls);
	put_number(row, "unresolved_seconds", true, sum->unresolved_ns / 1e9);
	put_number(row, "overhead_seconds", true, sum->overhead_ns / 1e9);
	return row;
}

/* Of a routine or a shape. */
static json_t *call_row(const struct mkl_tally *tally, const char *key)
{
	size_t length = strcspn(key, "(");
	json_t *row = json_pack("{ss%ssss}", "name", key + 1, length - 1, "kind",
				mkl_kind_names[mkl_key_kind(key)], "device",
				*key == MKL_ON_GPU ? "gpu" : "cpu");

	if (key[length]) {
		json_object_set_new(row, "call", to_json_text(key + 1));
		json_object_set_new(row, "arguments", mkl_shape_arguments(key, tally->declared));
	}
	return row;
}

static json_t *rank_row(const char *key)
{
	json_t *row = json_object();
	int rank = -1;

	if (*key == MKL_BY_RANK)
		memcpy(&rank, key + 1, sizeof(rank));
	put_number(row, "rank", rank >= 0, rank);
	if (*key == MKL_BY_FILE)
		json_object_set_new(row, "file", to_json_text(key + 1));
	return row;
}

static int larger_first(double a, double b)
{
	return (a < b) - (a > b);
}

static int compare_totals(const struct mkl_totals *a, const struct mkl_totals *b)
{
	int order = larger_first(a->ns, b->ns);

	if (!order)
		order = larger_first(a->unresolved_ns, b->unresolved_ns);
	return order ? order : larger_first(a->calls, b->calls);
}

static int compare_groups(const void *first, const void *second)
{
	const struct mkl_group *a = *(struct mkl_group *const *)first;
	const struct mkl_group *b = *(struct mkl_group *const *)second;

	return compare_totals(&a->totals, &b->totals)
		       ?: memcmp(a->key, b->key, MIN(a->length, b->length) + 1);
}

static int compare_unresolved(const void *first, const void *second)
{
	const struct mkl_totals *a = &(*(struct mkl_group *const *)first)->totals;
	const struct mkl_totals *b = &(*(struct mkl_group *const *)second)->totals;
	int order = larger_first(a->unresolved_ns, b->unresolved_ns);

	if (!order)
		order = larger_first(a->unresolved_calls, b->unresolved_calls);
	return order ? order : compare_groups(first, second);
}

/* Which groups get a row: the n that took longest, and of the rest n_unresolved by their bound. */
struct row_selection {
	enum mkl_kind kind;
	size_t n, n_unresolved;
};

/* Moves the chosen groups to the front, in their order, and returns how many they are. */
static size_t select_rows(struct mkl_group **groups, size_t n_groups,
			  struct row_selection selection)
{
	size_t n = MIN(selection.n, n_groups), end = n, most = n + selection.n_unresolved;

	if (n)
		qsort(groups, n_groups, sizeof(struct mkl_group *), compare_groups);
	for (size_t i = n; i < n_groups && selection.n_unresolved; i++) {
		struct mkl_group *group = groups[i];

		if (group->totals.unresolved_calls > 0) {
			groups[i] = groups[end];
			groups[end++] = group;
		}
	}
	qsort(groups + n, end - n, sizeof(struct mkl_group *), compare_unresolved);
	return MIN(end, most);
}

/* For the row "other" in a list of only unresolved shapes. */
static struct mkl_totals unresolved_part(const struct mkl_totals *totals)
{
	return (struct mkl_totals){ .calls = totals->unresolved_calls,
				    .unresolved_calls = totals->unresolved_calls,
				    .unresolved_ns = totals->unresolved_ns };
}

static void add_groups(json_t *rows, const struct mkl_tally *tally, const struct mkl_groups *groups,
		       struct row_selection selection)
{
	struct mkl_group **sorted = xcalloc(groups->n + 1, sizeof(struct mkl_group *));
	bool ranks = groups == &tally->ranks;
	struct mkl_totals rest = { 0 };
	size_t n_sorted = 0;

	for (size_t i = 0; i < groups->n; i++)
		if (selection.kind == MKL_ANY_KIND ||
		    mkl_key_kind(groups->list[i]->key) == selection.kind)
			sorted[n_sorted++] = groups->list[i];

	size_t n = select_rows(sorted, n_sorted, selection);

	for (size_t i = 0; i < n; i++) {
		json_t *row = ranks ? rank_row(sorted[i]->key) : call_row(tally, sorted[i]->key);

		json_array_append_new(rows, with_totals(row, tally, &sorted[i]->totals));
	}
	for (size_t i = n; i < n_sorted; i++)
		mkl_totals_add(&rest, &sorted[i]->totals);
	for (enum mkl_kind each = 0; each < MKL_N_KINDS; each++)
		if (selection.kind == MKL_ANY_KIND || selection.kind == each)
			mkl_totals_add(&rest, &groups->other[each]);
	if (!selection.n)
		rest = unresolved_part(&rest);
	if (rest.calls > 0)
		json_array_append_new(rows,
				      with_totals(json_pack("{sssb}", "name", "other", "other", 1),
						  tally, &rest));
	free(sorted);
}

/* Where no call has a rank or a file, one row for them all would say nothing. */
static void add_ranks(json_t *rows, const struct mkl_tally *tally, size_t n)
{
	add_groups(rows, tally, &tally->ranks, (struct row_selection){ MKL_ANY_KIND, .n = n });

	const json_t *first = json_array_get(rows, 0);

	if (json_array_size(rows) == 1 && json_is_null(json_object_get(first, "rank")) &&
	    !json_object_get(first, "file"))
		json_array_clear(rows);
}

static int compare_calls(const void *first, const void *second)
{
	const struct mkl_slow_call *a = first, *b = second;

	return compare_totals(&a->totals, &b->totals)
		       ?: (a->serial > b->serial) - (a->serial < b->serial);
}

static void add_slowest(json_t *rows, const struct mkl_tally *tally, enum mkl_kind kind, size_t n)
{
	struct mkl_slow_call *calls = NULL;
	size_t n_calls = 0;

	for (enum mkl_kind each = 0; each < MKL_N_KINDS; each++)
		for (size_t i = 0; i < tally->slowest[each].n; i++)
			if ((kind == MKL_ANY_KIND || kind == each) &&
			    tally->slowest[each].calls[i].totals.unresolved_calls == 0)
				*ARRAY_PUSH(calls, n_calls) = tally->slowest[each].calls[i];
	if (n_calls)
		qsort(calls, n_calls, sizeof(*calls), compare_calls);
	for (size_t i = 0; i < MIN(n, n_calls); i++) {
		const struct mkl_origin *origin = &calls[i].origin;
		json_t *row = with_totals(call_row(tally, calls[i].key), tally, &calls[i].totals);

		put_number(row, "threads", calls[i].threads > 0, calls[i].threads);
		put_number(row, "rank", origin->rank >= 0, origin->rank);
		put_number(row, "line", origin->line > 0, (double)origin->line);
		if (origin->file)
			json_object_set_new(row, "file", to_json_text(origin->file));
		json_array_append_new(rows, row);
	}
	free(calls);
}

json_t *mkl_rows(const struct mkl_tally *tally, enum mkl_list list, enum mkl_kind kind, size_t n)
{
	json_t *rows = json_array();

	for (size_t i = 0; list == MKL_KINDS && i < MKL_N_KINDS; i++)
		if (tally->kinds[i].calls > 0)
			json_array_append_new(
				rows, with_totals(json_pack("{ss}", "kind", mkl_kind_names[i]),
						  tally, &tally->kinds[i]));
	for (int i = 0; list == MKL_GPUS && i < MKL_MOST_GPUS; i++)
		if (tally->gpus[i].calls > 0)
			json_array_append_new(rows,
					      with_totals(json_pack("{siss?}", "gpu", i, "name",
								    tally->gpu_names[i]),
							  tally, &tally->gpus[i]));
	if (list == MKL_ROUTINES || list == MKL_SHAPES)
		add_groups(rows, tally, list == MKL_SHAPES ? &tally->shapes : &tally->routines,
			   (struct row_selection){ kind, .n = n });
	if (list == MKL_UNRESOLVED)
		add_groups(rows, tally, &tally->shapes,
			   (struct row_selection){ kind, .n_unresolved = n });
	if (list == MKL_SLOWEST)
		add_slowest(rows, tally, kind, n);
	if (list == MKL_RANKS)
		add_ranks(rows, tally, n);
	return rows;
}

/* As for MKL_SHAPES, but with up to n unresolved shapes more. */
static json_t *saved_shape_rows(const struct mkl_tally *tally, size_t n)
{
	json_t *rows = json_array();

	add_groups(rows, tally, &tally->shapes,
		   (struct row_selection){ MKL_ANY_KIND, .n = n, .n_unresolved = n });
	return rows;
}

json_t *mkl_whole_row(const struct mkl_tally *tally)
{
	const struct mkl_totals whole = mkl_tally_whole(tally);

	return with_totals(json_object(), tally, &whole);
}

PRINTF_LIKE(3, 4) static void note(struct strset *notes, bool applies, const char *format, ...)
{
	va_list args;

	if (!applies)
		return;
	va_start(args, format);
	char *sentence = xvasprintf(format, args);
	va_end(args);
	strset_add(notes, sentence);
	free(sentence);
}

void mkl_notes(const struct mkl_tally *tally, struct strset *notes)
{
	const struct mkl_totals whole = mkl_tally_whole(tally);

	note(notes, tally->cut_short, "the figures cover only what could be read");
	note(notes, tally->torn > 0,
	     "%.0f torn record%s left out; give each process a log of its own with "
	     "MKL_VERBOSE_OUTPUT_FILE",
	     tally->torn, tally->torn > 1 ? "s are" : " is");
	note(notes, tally->lost_file, "MKL could not open the file in MKL_VERBOSE_OUTPUT_FILE");
	note(notes, whole.untimed_calls > 0,
	     "%.0f call%s no time; MKL times those on a GPU only with MKL_VERBOSE=2",
	     whole.untimed_calls, whole.untimed_calls > 1 ? "s have" : " has");
	note(notes, whole.unresolved_calls > 0,
	     "%.0f call%s too short for the log, whose own overhead is in each time; unresolved "
	     "time is an upper bound, and is in no other time, share or rate",
	     whole.unresolved_calls, whole.unresolved_calls > 1 ? "s are" : " is");
	note(notes, tally->uncorrected,
	     "an earlier hwtally saved these times with the log's overhead in them, so calls of a "
	     "few microseconds can weigh far too much; run the program again");
	note(notes, tally->threaded,
	     "several threads made calls; in a log file, but not on standard output, MKL can then "
	     "drop a record or repeat another in its place, so counts may be slightly off");
	note(notes, whole.no_work_calls > 0,
	     "%.0f call%s no FLOPs, being rejected or a workspace query", whole.no_work_calls,
	     whole.no_work_calls > 1 ? "s have" : " has");
	note(notes, tally->shapes.overflowed,
	     "shapes after the first %zu are in \"other\"; the totals include them",
	     tally->shapes.n);
	note(notes, tally->routines.overflowed,
	     "routines after the first %zu are in \"other\", with no FLOPs", tally->routines.n);
	note(notes, tally->ranks.overflowed, "ranks after the first %zu are in \"other\"",
	     tally->ranks.n);
	note(notes, tally->part_lists,
	     "a saved run lists only its heaviest shapes, so \"other\" may hold calls of those "
	     "shown");
}

json_t *mkl_json(const struct mkl_tally *tally, size_t n)
{
	json_t *root = mkl_whole_row(tally);
	struct strset notes = { 0 };

	json_object_del(root, "share");
	put_number(root, "skipped_lines", true, tally->torn);
	put_number(root, "processes", true, tally->processes);
	json_object_set_new(root, "incomplete", json_boolean(tally->cut_short));
	json_object_set_new(root, "versions", to_json_names(&tally->versions));
	for (enum mkl_list list = 0; list < MKL_N_LISTS; list++)
		json_object_set_new(root, mkl_list_names[list],
				    mkl_rows(tally, list, MKL_ANY_KIND,
					     list == MKL_SLOWEST ? tally->most_slowest : n));
	mkl_notes(tally, &notes);
	json_object_set_new(root, "notes", to_json_names(&notes));
	strset_free(&notes);
	return root;
}

#define SAVED_ROWS 200
#define LARGEST 1e30 /* so that no sum is infinite */

json_t *mkl_saved_to_json(const struct mkl_tally *tally)
{
	json_t *root = mkl_json(tally, SAVED_ROWS);

	/* With the unresolved shapes, whose own list is not read back. */
	json_object_set_new(root, "shapes", saved_shape_rows(tally, SAVED_ROWS));
	/* These have a row for each task of the report, or are short. */
	json_object_set_new(root, "routines",
			    mkl_rows(tally, MKL_ROUTINES, MKL_ANY_KIND, MKL_MOST_ROUTINES));
	json_object_set_new(root, "ranks", mkl_rows(tally, MKL_RANKS, MKL_ANY_KIND, 10000));
	json_object_set_new(root, "partial_shapes", json_boolean(tally->part_lists));
	json_object_set_new(root, "threaded", json_boolean(tally->threaded));
	json_object_set_new(root, "corrected", json_boolean(!tally->uncorrected));
	return root;
}

/* A null is 0. Any other value that is no valid number clears *sound. */
static double figure(const json_t *row, const char *key, bool *sound)
{
	const json_t *value = json_object_get(row, key);
	double number = json_number_value(value);

	if ((json_is_number(value) || json_is_null(value)) && number >= 0 && number < LARGEST)
		return number;
	*sound = false;
	return 0;
}

/* As figure(), for a member that the first release did not write. */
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
		mkl_tally_add_slow(
			tally, (struct mkl_slow_call){ .key = record.key,
						       .totals = *part,
						       .origin = { .rank = index_at(row, "rank") },
						       .threads = index_at(row, "threads") });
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
			mkl_tally_add_rank(tally,
					   &(struct mkl_origin){ .rank = index_at(row, "rank") },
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
		mkl_tally_add_rank(tally, &(struct mkl_origin){ .rank = -1 }, &whole);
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
