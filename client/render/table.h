/* Typed rows, written as aligned text for people, as CSV, or as a JSON array of objects. */
#pragma once

#include "base/strset.h"
#include "client/output.h"

/* All zero is empty. Add the columns, and then the cells, row by row. All strings are copied. */
struct table {
	struct table_column *columns;
	struct table_cell *cells;
	size_t n_columns, n_cells;
	struct strset strings; /* of the cells, each once */

	/* These two are for the text form. */
	bool hide_empty_columns;
	size_t width; /* the last column is wrapped to fit it; 0 for no limit */
};

/*
 * key names the column in CSV and JSON, and title in text; where one is NULL, the column is left
 * out there. Text has no header line if all the titles are "".
 */
void table_add_column(struct table *table, const char *key, const char *title);

/* The same for pairs of key and title. */
void table_add_columns(struct table *table, const char *const columns[][2], size_t n);

void table_add_text(struct table *table, const char *text); /* NULL is an empty cell, or null */
PRINTF_LIKE(2, 3) void table_printf(struct table *table, const char *format, ...);
void table_add_bool(struct table *table, bool value);

/* In base units, which text shows as human_quantity() does. NaN is "-", empty or null. */
void table_add_quantity(struct table *table, double value, const char *unit);
void table_add_integer(struct table *table, int64_t value); /* in full in every format */

/* A number that is missing: text shows the word given in its place. */
void table_add_missing(struct table *table, const char *word);

/* Puts a sign such as "*" after the last cell, in text only. */
void table_mark(struct table *table, const char *mark);

/* A table for people without a header, in which each row is a topic and a wrapped sentence. */
struct table table_of_topics(void);
#define table_add_topic(table, topic, ...)                                                         \
	(table_add_text(table, topic), table_printf(table, __VA_ARGS__))

void table_render(const struct table *table, enum format format, struct text *out);
void table_free(struct table *table);

/* Renders the table for standard output, writes it and frees it. */
MUST_CHECK int table_print(struct table *table, enum format format, struct error *err);
