/* Lays out the rows that mkl_rows() gives. */
#include "client/mkl/mkl_tables.h"

#include "client/fetch/reply.h"
#include "client/mkl/mkl_json.h"
#include "client/render/table.h"
#include "client/render/units.h"

#include <math.h>
#include <string.h>

#define BRIEF_ROWS 5
#define UNRESOLVED_TITLE "Unresolved: too short for the log to time"

struct mkl_section {
	enum mkl_list list;
	enum mkl_kind kind;
	const char *title;
};

struct mkl_page {
	struct text *out;
	const struct mkl_tally *tally;
	size_t n, width;
	bool partial; /* some rate has a mark */
};

/* An FFT's four words speak for themselves, and so does its length. */
static void add_arguments(struct text *text, const json_t *row)
{
	bool fft = strcmp(reply_string(row, "kind"), mkl_kind_names[MKL_FFT]) == 0;
	json_t *arguments = json_object_get(row, "arguments"), *value;
	const char *name;

	json_object_foreach(arguments, name, value) {
		text_add(text, text->length ? " " : "");
		if (!fft || strcmp(name, "batch") == 0 || strcmp(name, "distances") == 0)
			text_printf(text, "%s=", name);
		if (json_is_string(value))
			text_add(text, json_string_value(value));
		else
			text_add_number(text, json_number_value(value));
	}
}

static void add_label(struct table *table, enum mkl_list list, const json_t *row)
{
	const char *name = reply_string(row, "name"), *file = reply_string(row, "file");
	struct text label = { 0 };

	if (json_object_get(row, "other")) {
		text_add(&label, name);
	} else if (list == MKL_KINDS) {
		bool fft = strcmp(reply_string(row, "kind"), mkl_kind_names[MKL_FFT]) == 0;

		text_add(&label, fft ? "FFT" : "BLAS and LAPACK");
	} else if (list == MKL_GPUS) {
		text_printf(&label, "GPU%.0f%s%s", reply_number_at(row, "gpu"), name ? " " : "",
			    name ? name : "");
	} else if (list == MKL_RANKS && isnan(reply_number_at(row, "rank"))) {
		text_add(&label, file ? file : "no rank");
	} else if (list == MKL_RANKS) {
		text_printf(&label, "rank %.0f", reply_number_at(row, "rank"));
	} else {
		text_printf(&label, "%s%s", name,
			    strcmp(reply_string(row, "device"), "gpu") == 0 ? " on GPU" : "");
		add_arguments(&label, row);
	}
	table_add_text(table, label.data);
	text_free(&label);
}

static void add_count(struct table *table, const json_t *row, const char *key)
{
	if (isnan(reply_number_at(row, key)))
		table_add_missing(table, "");
	else
		table_add_integer(table, (int64_t)fmin(reply_number_at(row, key), 1e18));
}

static void add_bound(struct table *table, const json_t *row)
{
	if (reply_number_at(row, "unresolved_calls") > 0)
		table_add_quantity(table, reply_number_at(row, "unresolved_seconds"), "s");
	else
		table_add_missing(table, "");
}

static void add_resolved(struct mkl_page *page, struct table *table, const json_t *row)
{
	double rate = reply_number_at(row, "flop_rate");
	double rated =
		reply_number_at(row, "counted_calls") + reply_number_at(row, "no_work_calls");

	table_add_quantity(table, reply_number_at(row, "seconds"), "s");
	table_add_quantity(table, reply_number_at(row, "share"), "share");
	table_add_quantity(table, rate / 1e9, "ratio");
	if (!isnan(rate) && (rated < reply_number_at(row, "calls") ||
			     reply_number_at(row, "unresolved_calls") > 0)) {
		table_mark(table, "~");
		page->partial = true;
	}
}

static void add_row(struct mkl_page *page, struct table *table, enum mkl_list list,
		    const json_t *row)
{
	if (list != MKL_SLOWEST)
		add_count(table, row, list == MKL_UNRESOLVED ? "unresolved_calls" : "calls");
	if (list != MKL_UNRESOLVED)
		add_resolved(page, table, row);
	if (list != MKL_SLOWEST) {
		add_bound(table, row);
	} else {
		add_count(table, row, "threads");
		add_count(table, row, "rank");
		table_add_text(table, reply_string(row, "file"));
		add_count(table, row, "line");
	}
	add_label(table, list, row);
}

static const char *const *titles_of(enum mkl_list list)
{
	static const char *const of_groups[] = { "calls",   "time",	  "share",
						 "GFLOP/s", "unresolved", NULL };
	static const char *const of_calls[] = { "time", "share", "GFLOP/s", "threads",
						"rank", "file",	 "line",    NULL };
	static const char *const of_unresolved[] = { "calls", "at most", NULL };

	return list == MKL_SLOWEST ? of_calls : list == MKL_UNRESOLVED ? of_unresolved : of_groups;
}

static void add_section(struct mkl_page *page, const struct mkl_section *section)
{
	json_t *rows = mkl_rows(page->tally, section->list, section->kind, page->n);
	struct table table = { .hide_empty_columns = true, .width = page->width };

	for (const char *const *title = titles_of(section->list); *title; title++)
		table_add_column(&table, NULL, *title);
	table_add_column(&table, NULL, section->title);
	for (size_t i = 0; i < json_array_size(rows); i++)
		add_row(page, &table, section->list, json_array_get(rows, i));
	if (json_array_size(rows)) {
		text_add(page->out, "\n");
		table_render(&table, FORMAT_TABLE, page->out);
	}
	table_free(&table);
	json_decref(rows);
}

static void add_sentence(struct mkl_page *page, const char *prefix, const char *sentence)
{
	text_add(page->out, prefix);
	human_add_wrapped(page->out, sentence, strlen(prefix), page->width);
	text_add(page->out, "\n");
}

static void add_headline(struct mkl_page *page)
{
	const struct mkl_tally *tally = page->tally;
	const struct mkl_totals whole = mkl_tally_whole(tally);
	struct text line = { 0 };

	text_printf(&line, "%.0f call%s", whole.calls, whole.calls == 1 ? "" : "s");
	if (mkl_totals_resolved_calls(&whole) > 0)
		text_printf(&line, " took %s", human_quantity(whole.ns / 1e9, "s").text);
	if (whole.unresolved_calls > 0)
		text_printf(&line,
			    mkl_totals_resolved_calls(&whole) > 0 ? " and at most %s more"
								  : " took at most %s",
			    human_quantity(whole.unresolved_ns / 1e9, "s").text);
	if (tally->processes > 1)
		text_printf(&line, " in %.0f processes", tally->processes);
	for (size_t i = 0; i < tally->versions.n; i++)
		text_printf(&line, "%s%s%s", i ? ", " : " (", tally->versions.list[i],
			    i + 1 == tally->versions.n ? ")" : "");
	add_sentence(page, "MKL: ", line.data);
	text_free(&line);
}

static void add_page(struct mkl_page *page, const struct mkl_section *sections, size_t n_sections)
{
	struct strset notes = { 0 };

	add_headline(page);
	for (size_t i = 0; i < n_sections; i++)
		add_section(page, &sections[i]);
	mkl_notes(page->tally, &notes);
	text_add(page->out, page->partial || notes.n ? "\n" : "");
	if (page->partial)
		add_sentence(page, "~ ",
			     "is the rate of those calls that have an operation count and a time");
	for (size_t i = 0; i < notes.n; i++)
		add_sentence(page, "Note: ", notes.list[i]);
	strset_free(&notes);
}

void mkl_view_tables(struct text *out, const struct mkl_tally *tally, size_t n, size_t width)
{
	static const struct mkl_section sections[] = {
		{ MKL_KINDS, MKL_ANY_KIND, "Summary" },
		{ MKL_ROUTINES, MKL_ALGEBRA, "BLAS and LAPACK by routine" },
		{ MKL_SHAPES, MKL_ALGEBRA, "BLAS and LAPACK by shape" },
		{ MKL_SLOWEST, MKL_ALGEBRA, "Slowest BLAS and LAPACK calls" },
		{ MKL_SHAPES, MKL_FFT, "FFT by shape" },
		{ MKL_SLOWEST, MKL_FFT, "Slowest FFT calls" },
		{ MKL_UNRESOLVED, MKL_ANY_KIND, UNRESOLVED_TITLE },
		{ MKL_RANKS, MKL_ANY_KIND, "By rank" },
		{ MKL_GPUS, MKL_ANY_KIND, "By GPU" },
	};

	add_page(&(struct mkl_page){ .out = out, .tally = tally, .n = n, .width = width }, sections,
		 ARRAY_SIZE(sections));
}

void mkl_view_brief(struct text *out, const struct mkl_tally *tally, size_t width)
{
	static const struct mkl_section sections[] = {
		{ MKL_ROUTINES, MKL_ANY_KIND, "By routine" },
		{ MKL_SHAPES, MKL_ANY_KIND, "By shape" },
		{ MKL_SLOWEST, MKL_ANY_KIND, "Slowest calls" },
		{ MKL_UNRESOLVED, MKL_ANY_KIND, UNRESOLVED_TITLE },
		{ MKL_RANKS, MKL_ANY_KIND, "By rank" },
		{ MKL_GPUS, MKL_ANY_KIND, "By GPU" },
	};

	text_add(out, "\n");
	add_page(&(struct mkl_page){ .out = out, .tally = tally, .n = BRIEF_ROWS, .width = width },
		 sections, ARRAY_SIZE(sections));
}

static const char *const csv_keys[] = {
	"name",
	"kind",
	"device",
	"arguments",
	"rank",
	"gpu",
	"calls",
	"seconds",
	"share",
	"flops",
	"flop_rate",
	"counted_calls",
	"no_work_calls",
	"untimed_calls",
	"threads",
	"file",
	"line",
	"unresolved_calls",
	"unresolved_seconds",
	"overhead_seconds",
};

static void add_csv_row(struct table *table, const char *list, const json_t *row)
{
	struct text arguments = { 0 };

	table_add_text(table, list);
	for (size_t i = 0; i < ARRAY_SIZE(csv_keys); i++) {
		const json_t *value = json_object_get(row, csv_keys[i]);

		if (json_is_object(value)) {
			add_arguments(&arguments, row);
			table_add_text(table, arguments.data);
		} else if (json_is_number(value)) {
			table_add_quantity(table, json_number_value(value), "");
		} else {
			table_add_text(table, json_string_value(value));
		}
	}
	text_free(&arguments);
}

void mkl_view_csv(struct text *out, const struct mkl_tally *tally, size_t n)
{
	json_t *whole = mkl_whole_row(tally);
	struct table table = { 0 };

	table_add_column(&table, "table", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(csv_keys); i++)
		table_add_column(&table, csv_keys[i], NULL);
	add_csv_row(&table, "total", whole);
	for (enum mkl_list list = 0; list < MKL_N_LISTS; list++) {
		json_t *rows = mkl_rows(tally, list, MKL_ANY_KIND,
					list == MKL_SLOWEST ? tally->most_slowest : n);

		for (size_t i = 0; i < json_array_size(rows); i++)
			add_csv_row(&table, mkl_list_names[list], json_array_get(rows, i));
		json_decref(rows);
	}
	table_render(&table, FORMAT_CSV, out);
	table_free(&table);
	json_decref(whole);
}
