/* Typed rows to aligned text, CSV and JSON. */
#include "client/render/table.h"

#include "client/render/units.h"
#include "format/csv.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#define GAP 2

struct table_column {
	char *key, *title;
};

enum cell_type {
	CELL_TEXT,
	CELL_BOOL,
	CELL_QUANTITY,
	CELL_INTEGER,
	CELL_MISSING,
};

struct table_cell {
	enum cell_type type;
	union {
		double quantity;
		int64_t integer; /* or a bool */
	};
	const char *text; /* or the unit, or the word for a missing number; may be NULL */
	const char *mark; /* may be NULL */
};

/* A cell for people: text or a number, then its unit and marks. */
struct shown_cell {
	char *shown, *after;
	bool numeric;
};

/* Numbers end where the units start, so that both line up. */
struct extent {
	size_t shown, after, whole;
	bool numeric, visible;
};

void table_add_column(struct table *table, const char *key, const char *title)
{
	struct text clean = { 0 };

	assert(table->n_cells == 0);
	if (title)
		text_add_printable(&clean, title);
	*ARRAY_PUSH(table->columns, table->n_columns) =
		(struct table_column){ .key = xstrdup(key), .title = clean.data };
}

void table_add_columns(struct table *table, const char *const columns[][2], size_t n)
{
	for (size_t i = 0; i < n; i++)
		table_add_column(table, columns[i][0], columns[i][1]);
}

struct table table_of_topics(void)
{
	struct table table = { .width = output_screen().columns };

	table_add_column(&table, NULL, "");
	table_add_column(&table, NULL, "");
	return table;
}

static const char *keep(struct table *table, const char *string)
{
	size_t index = string ? strset_add(&table->strings, string) : 0;

	return string ? table->strings.list[index] : NULL;
}

static void add_cell(struct table *table, struct table_cell cell)
{
	cell.text = keep(table, cell.text);
	*ARRAY_PUSH(table->cells, table->n_cells) = cell;
}

void table_add_text(struct table *table, const char *text)
{
	add_cell(table, (struct table_cell){ .type = CELL_TEXT, .text = text });
}

void table_printf(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	table_add_text(table, text);
	free(text);
}

void table_add_bool(struct table *table, bool value)
{
	add_cell(table, (struct table_cell){ .type = CELL_BOOL,
					     .integer = value,
					     .text = value ? "yes" : "no" });
}

void table_add_quantity(struct table *table, double value, const char *unit)
{
	add_cell(table,
		 (struct table_cell){ .type = CELL_QUANTITY, .quantity = value, .text = unit });
}

void table_add_integer(struct table *table, int64_t value)
{
	add_cell(table, (struct table_cell){ .type = CELL_INTEGER, .integer = value });
}

void table_add_missing(struct table *table, const char *word)
{
	add_cell(table, (struct table_cell){ .type = CELL_MISSING, .text = word });
}

void table_mark(struct table *table, const char *mark)
{
	struct table_cell *cell = &table->cells[table->n_cells - 1];
	char *marks = cell->mark ? xasprintf("%s%s", cell->mark, mark) : NULL;

	cell->mark = keep(table, marks ?: mark);
	free(marks);
}

/* For CSV and JSON. False if the cell is text, or a number that is missing. */
static bool add_literal(const struct table_cell *cell, struct text *out)
{
	if (cell->type == CELL_BOOL)
		text_add(out, cell->integer ? "true" : "false");
	else if (cell->type == CELL_INTEGER)
		text_printf(out, "%" PRId64, cell->integer);
	else if (cell->type == CELL_QUANTITY && isfinite(cell->quantity))
		text_add_number(out, cell->quantity);
	else
		return false;
	return true;
}

static const char *text_of(const struct table_cell *cell)
{
	return cell->type == CELL_TEXT ? cell->text : NULL;
}

static struct shown_cell show_cell(const struct table_cell *cell)
{
	struct text shown = { 0 }, after = { 0 };

	if (cell->type == CELL_QUANTITY) {
		struct quantity quantity = human_quantity(cell->quantity, cell->text);

		text_add_printable(&shown, quantity.number);
		text_add(&after, *quantity.unit ? " " : "");
		text_add_printable(&after, quantity.unit);
	} else if (cell->type == CELL_INTEGER) {
		add_literal(cell, &shown);
	} else {
		text_add_printable(&shown, cell->text ?: "");
	}
	text_add(&after, cell->mark ?: "");
	return (struct shown_cell){ .shown = shown.data,
				    .after = after.data,
				    .numeric = cell->type != CELL_TEXT && cell->type != CELL_BOOL };
}

static struct extent measure(const struct table *table, const struct shown_cell *cells,
			     size_t column)
{
	const char *title = table->columns[column].title;
	struct extent extent = { 0 };

	for (size_t i = column; i < table->n_cells; i += table->n_columns) {
		extent.shown = MAX(extent.shown, human_width(cells[i].shown));
		extent.after = MAX(extent.after, human_width(cells[i].after));
		extent.numeric |= cells[i].numeric;
	}
	extent.visible = title && (extent.shown || !table->hide_empty_columns);
	extent.whole = MAX(extent.shown + extent.after, title ? human_width(title) : 0);
	return extent;
}

/* Padding is written only when text follows, so that no line ends with spaces. */
struct line {
	struct text *out;
	size_t column;
};

static void line_move(struct line *line, size_t column)
{
	text_printf(line->out, "%*s", (int)(column - line->column), "");
	line->column = column;
}

static void line_put(struct line *line, size_t column, const char *text)
{
	if (!*text)
		return;
	line_move(line, column);
	text_add(line->out, text);
	line->column += human_width(text);
}

/* Writes the header if cells is NULL. */
static void add_text_row(const struct table *table, const struct extent *extents, size_t last,
			 const struct shown_cell *cells, struct text *out)
{
	struct line line = { out };
	size_t start = 0;

	for (size_t i = 0; i < table->n_columns; i++) {
		const struct extent *extent = &extents[i];

		if (!extent->visible)
			continue;
		const char *text = cells ? cells[i].shown : table->columns[i].title;
		size_t end = start + extent->whole - (cells ? extent->after : 0);

		if (extent->numeric) {
			line_put(&line, end - human_width(text), text);
		} else if (i == last && *text) {
			line_move(&line, start);
			human_add_wrapped(out, text, start, table->width);
		} else {
			line_put(&line, start, text);
		}
		if (cells)
			line_put(&line, line.column, cells[i].after);
		start += extent->whole + GAP;
	}
	if (cells || line.column || *table->columns[last].title)
		text_add(out, "\n");
}

static void render_text(const struct table *table, struct text *out)
{
	struct extent *extents = xcalloc(table->n_columns, sizeof(*extents));
	struct shown_cell *cells = xcalloc(table->n_cells, sizeof(*cells));
	size_t last = SIZE_MAX;

	for (size_t i = 0; i < table->n_cells; i++)
		cells[i] = show_cell(&table->cells[i]);
	for (size_t i = 0; i < table->n_columns; i++) {
		extents[i] = measure(table, cells, i);
		if (extents[i].visible)
			last = i;
	}
	if (last != SIZE_MAX) {
		add_text_row(table, extents, last, NULL, out);
		for (size_t i = 0; i < table->n_cells; i += table->n_columns)
			add_text_row(table, extents, last, &cells[i], out);
	}
	for (size_t i = 0; i < table->n_cells; i++) {
		free(cells[i].shown);
		free(cells[i].after);
	}
	free(cells);
	free(extents);
}

/* Writes the header if cells is NULL. */
static void add_csv_row(const struct table *table, const struct table_cell *cells, struct text *out)
{
	const char *separator = "";

	for (size_t i = 0; i < table->n_columns; i++) {
		if (!table->columns[i].key)
			continue;
		const char *text = cells ? text_of(&cells[i]) : table->columns[i].key;

		text_add(out, separator);
		if (text)
			text_add_csv(out, text);
		else if (cells)
			add_literal(&cells[i], out);
		separator = ",";
	}
	text_add(out, CSV_END);
}

static void add_json_row(const struct table *table, const struct table_cell *cells,
			 struct text *out)
{
	const char *separator = "";

	text_add(out, "{");
	for (size_t i = 0; i < table->n_columns; i++) {
		if (!table->columns[i].key)
			continue;
		text_add(out, separator);
		text_add_json(out, table->columns[i].key);
		text_add(out, ":");
		if (!add_literal(&cells[i], out))
			text_add_json(out, text_of(&cells[i]));
		separator = ",";
	}
	text_add(out, "}");
}

void table_render(const struct table *table, enum format format, struct text *out)
{
	assert(table->n_columns && table->n_cells % table->n_columns == 0);
	if (format == FORMAT_TABLE) {
		render_text(table, out);
	} else if (format == FORMAT_CSV) {
		add_csv_row(table, NULL, out);
		for (size_t i = 0; i < table->n_cells; i += table->n_columns)
			add_csv_row(table, &table->cells[i], out);
	} else {
		text_add(out, "[");
		for (size_t i = 0; i < table->n_cells; i += table->n_columns) {
			text_add(out, i ? ",\n " : "");
			add_json_row(table, &table->cells[i], out);
		}
		text_add(out, "]\n");
	}
}

void table_free(struct table *table)
{
	for (size_t i = 0; i < table->n_columns; i++) {
		free(table->columns[i].key);
		free(table->columns[i].title);
	}
	strset_free(&table->strings);
	free(table->columns);
	free(table->cells);
	*table = (struct table){ 0 };
}

int table_print(struct table *table, enum format format, struct error *err)
{
	struct text out = { 0 };

	table->width = output_screen().columns;
	table_render(table, format, &out);
	table_free(table);
	return output_finish(&out, err);
}
