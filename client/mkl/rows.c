/* Sorts the groups of a tally, and spells them as JSON. */
#include "client/mkl/rows.h"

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
struct choice {
	enum mkl_kind kind;
	size_t n, n_unresolved;
};

/* Moves the chosen groups to the front, in their order, and returns how many they are. */
static size_t choose(struct mkl_group **groups, size_t n_groups, struct choice choice)
{
	size_t n = MIN(choice.n, n_groups), end = n, most = n + choice.n_unresolved;

	if (n)
		qsort(groups, n_groups, sizeof(struct mkl_group *), compare_groups);
	for (size_t i = n; i < n_groups && choice.n_unresolved; i++) {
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
		       struct choice choice)
{
	struct mkl_group **sorted = xcalloc(groups->n + 1, sizeof(struct mkl_group *));
	bool ranks = groups == &tally->ranks;
	struct mkl_totals rest = { 0 };
	size_t n_sorted = 0;

	for (size_t i = 0; i < groups->n; i++)
		if (choice.kind == MKL_ANY_KIND ||
		    mkl_key_kind(groups->list[i]->key) == choice.kind)
			sorted[n_sorted++] = groups->list[i];

	size_t n = choose(sorted, n_sorted, choice);

	for (size_t i = 0; i < n; i++) {
		json_t *row = ranks ? rank_row(sorted[i]->key) : call_row(tally, sorted[i]->key);

		json_array_append_new(rows, with_totals(row, tally, &sorted[i]->totals));
	}
	for (size_t i = n; i < n_sorted; i++)
		mkl_totals_add(&rest, &sorted[i]->totals);
	for (enum mkl_kind each = 0; each < MKL_N_KINDS; each++)
		if (choice.kind == MKL_ANY_KIND || choice.kind == each)
			mkl_totals_add(&rest, &groups->other[each]);
	if (!choice.n)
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
	add_groups(rows, tally, &tally->ranks, (struct choice){ MKL_ANY_KIND, .n = n });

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
			   (struct choice){ kind, .n = n });
	if (list == MKL_UNRESOLVED)
		add_groups(rows, tally, &tally->shapes, (struct choice){ kind, .n_unresolved = n });
	if (list == MKL_SLOWEST)
		add_slowest(rows, tally, kind, n);
	if (list == MKL_RANKS)
		add_ranks(rows, tally, n);
	return rows;
}

json_t *mkl_rows_of_both_shapes(const struct mkl_tally *tally, size_t n)
{
	json_t *rows = json_array();

	add_groups(rows, tally, &tally->shapes,
		   (struct choice){ MKL_ANY_KIND, .n = n, .n_unresolved = n });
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
