/* A listing: its rows and columns, their order, and how they are fitted to the screen. */
#include "client/top/listing.h"

#include "client/render/units.h"
#include "model/builtin.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define GAP 2
#define KEY_INDENT 2
#define WIDEST_TEXT 24
#define TAIL_WIDTH 14
#define METER_WIDTH 12

void listing_init(struct listing *listing, const char *name, bool keep_order)
{
	*listing = (struct listing){ .name = name, .keep_order = keep_order, .key = ' ' };
}

static void put(struct listing *listing, struct listing_row *row, const char *key, int rank,
		struct listing_entry entry)
{
	size_t index = strset_add(&listing->column_keys, key);

	if (index == listing->n_columns)
		*ARRAY_PUSH(listing->columns, listing->n_columns) = (struct listing_column){
			.key = key, .unit = entry.unit, .rank = rank, .index = index
		};
	while (row->n_entries <= index)
		ARRAY_PUSH(row->entries, row->n_entries)->result.value = NAN;
	row->entries[index] = entry;
}

struct listing_row *listing_row(struct listing *listing, const char *key)
{
	size_t index = strset_add(&listing->row_keys, key);

	if (index == listing->n_rows) {
		struct listing_row *row = ARRAY_PUSH(listing->rows, listing->n_rows);

		row->key = listing->row_keys.list[index];
		listing_put_text(listing, row, listing->name, row->key);
	}
	return &listing->rows[index];
}

void listing_put_text(struct listing *listing, struct listing_row *row, const char *column,
		      const char *text)
{
	put(listing, row, column, -1, (struct listing_entry){ .text = text, .result.value = NAN });
}

void listing_put_number(struct listing *listing, struct listing_row *row, const char *column,
			struct result result, const char *unit)
{
	if (isnan(result.value))
		result = result_missing(REASON_LOST, NULL, 0);
	put(listing, row, column, -1,
	    (struct listing_entry){
		    .result = result, .unit = unit, .reason = isnan(result.value) ? "-" : NULL });
}

void listing_put(struct listing *listing, struct listing_row *row, const struct series *series)
{
	const struct builtin *builtin = builtin_find(series->metric);
	/* With a column for each metric of each kind of device, most entries would be empty. */
	bool shares_column = builtin->column && !listing->keep_order &&
			     strcmp(listing->name, level_name(LEVEL_DEVICE)) == 0;

	if (!series_is_unmeasurable(series))
		put(listing, row, shares_column ? builtin->column : series->metric,
		    listing->keep_order ? 0 : builtin->headline,
		    (struct listing_entry){ .result = *series->results,
					    .unit = series->unit,
					    .reason = series_reason_name(series, series->reason) });
}

static const struct listing_entry *listing_entry(const struct listing_row *row,
						 const struct listing_column *column)
{
	static const struct listing_entry nothing = { .result.value = NAN };

	return column->index < row->n_entries ? &row->entries[column->index] : &nothing;
}

static int compare_columns(const void *left, const void *right)
{
	const struct listing_column *a = left, *b = right;

	return a->rank != b->rank ? a->rank - b->rank : (int)a->index - (int)b->index;
}

struct sort_order {
	const struct listing_column *column;
	bool reversed;
};

/* Missing values come last in either direction. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct sort_order *order = context;
	const struct listing_row *a = left, *b = right;
	const struct listing_entry *x = listing_entry(a, order->column);
	const struct listing_entry *y = listing_entry(b, order->column);
	int absence = (!x->text && isnan(x->result.value)) - (!y->text && isnan(y->result.value));
	int sign = (x->result.value < y->result.value) - (x->result.value > y->result.value);

	if (a->last != b->last)
		return a->last - b->last;
	if (x->text && y->text)
		sign = strverscmp(x->text, y->text);
	if (absence || !sign)
		return absence ?: strverscmp(a->key, b->key);
	return order->reversed ? -sign : sign;
}

/* Sorts the rows and the columns, moves the cursor to its row, and returns the sort column. */
static size_t listing_arrange(struct listing *listing, struct listing_cursor *cursor)
{
	size_t sorted = 0;

	if (!listing->n_rows)
		return 0;
	qsort(listing->columns, listing->n_columns, sizeof(*listing->columns), compare_columns);
	for (size_t i = 0; i < listing->n_columns; i++)
		if (strcmp(listing->columns[i].key, cursor->sort) == 0)
			sorted = i;
	qsort_r(listing->rows, listing->n_rows, sizeof(*listing->rows), compare_rows,
		&(struct sort_order){ &listing->columns[sorted], cursor->reversed });
	for (size_t i = 0; i < listing->n_rows; i++)
		if (strcmp(listing->rows[i].key, cursor->row) == 0)
			cursor->index = (int)i;
	cursor->index = keys_move(ACTION_NONE, cursor->index, (int)listing->n_rows, 0);
	return sorted;
}

void listing_act(struct listing *listing, struct listing_cursor *cursor, enum action action)
{
	size_t sorted = listing_arrange(listing, cursor), n = listing->n_columns;
	bool next = action == ACTION_NEXT_SORT || action == ACTION_RIGHT;

	if (!listing->n_rows)
		return;
	if (next || action == ACTION_PREVIOUS_SORT || action == ACTION_LEFT) {
		snprintf(cursor->sort, sizeof(cursor->sort), "%s",
			 listing->columns[(sorted + (next ? 1 : n - 1)) % n].key);
		cursor->reversed = false;
	} else if (action == ACTION_REVERSE) {
		cursor->reversed = !cursor->reversed;
	} else {
		cursor->index =
			keys_move(action, cursor->index, (int)listing->n_rows, cursor->page);
		snprintf(cursor->row, sizeof(cursor->row), "%s", listing->rows[cursor->index].key);
		return;
	}
	/* After a new sort, the user wants to see the first rows. */
	cursor->index = 0;
	*cursor->row = '\0';
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->n_rows; i++)
		free(listing->rows[i].entries);
	free(listing->rows);
	free(listing->columns);
	strset_free(&listing->row_keys);
	strset_free(&listing->column_keys);
	strset_free(&listing->notes);
}

/* The columns that are drawn: the key column, and those in [first, end). */
struct visible_columns {
	size_t first, end, sorted;
	size_t metered; /* the column that has a meter before it, or 0 */
};

/* Drops the prefix that the pane implies: "gpu." among GPUs, and "cpu." elsewhere. */
static const char *title_of(const struct listing *listing, const struct listing_column *column)
{
	return string_after(column->key, strcmp(listing->name, "gpu") == 0 ? "gpu." : "cpu.")
		       ?: column->key;
}

static int entry_width(const struct pen *pen, const struct listing_entry *entry)
{
	if (entry->text || !entry->unit)
		return MIN(pen_measure(pen, entry->text ?: ""), WIDEST_TEXT);
	if (entry->reason)
		return MIN(pen_measure(pen, entry->reason), WIDEST_TEXT);
	return pen_measure(pen, human_quantity(entry->result.value, entry->unit).text) +
	       (int)strlen(result_mark(&entry->result));
}

/* Only the rows on the screen count, which keeps a long list cheap. */
static void measure(struct listing *listing, const struct listing_cursor *cursor,
		    const struct pen *pen)
{
	size_t end = MIN(listing->n_rows, (size_t)(cursor->top + cursor->page));

	for (size_t c = 0; c < listing->n_columns; c++) {
		struct listing_column *column = &listing->columns[c];

		column->width = pen_measure(pen, title_of(listing, column)) + (c == 0 ? 2 : 0);
		if (column->unit && *column->unit)
			column->width = MAX(column->width, paint_value_width(column->unit));
		for (size_t r = (size_t)cursor->top; r < end; r++) {
			int width = entry_width(pen, listing_entry(&listing->rows[r], column));

			column->width = MAX(column->width, width);
		}
	}
}

static struct visible_columns fit(const struct listing *listing, size_t sorted, int width)
{
	const struct listing_column *columns = listing->columns;
	struct visible_columns visible = { .sorted = sorted };
	int room;

	do {
		room = width - KEY_INDENT - columns[0].width - GAP -
		       (listing->tail ? TAIL_WIDTH : 0);
		for (visible.end = ++visible.first;
		     visible.end < listing->n_columns && columns[visible.end].width + GAP <= room;)
			room -= columns[visible.end++].width + GAP;
	} while (sorted >= visible.end && visible.first < sorted);

	if (listing->tail || visible.first == visible.end || width < 100 ||
	    strcmp(columns[visible.first].unit ?: "", "share") != 0)
		return visible;
	while (room < METER_WIDTH + GAP && visible.end > MAX(sorted, visible.first) + 1)
		room += columns[--visible.end].width + GAP;
	visible.metered = room < METER_WIDTH + GAP ? 0 : visible.first;
	return visible;
}

static void draw_titles(const struct listing *listing, const struct listing_cursor *cursor,
			struct visible_columns visible, bool focused, struct pen line)
{
	const char *arrow =
		(listing->columns[visible.sorted].unit != NULL) != cursor->reversed ? "↓" : "↑";
	struct pen first = paint_title(line, listing->key, listing->name, focused);

	if (visible.sorted == 0 && listing->n_rows > 1)
		pen_printf(&first, INK_ACCENT, "%s ", arrow);
	pen_take(&line, KEY_INDENT + listing->columns[0].width);
	for (size_t c = visible.first; c < visible.end; c++) {
		const struct listing_column *column = &listing->columns[c];
		int style = c == visible.sorted ? INK_ACCENT | STYLE_BOLD : INK_MUTED;

		pen_take(&line, c == visible.metered ? METER_WIDTH + GAP : 0);
		struct pen pen = pen_take(&line, column->width + GAP);
		int slack = column->width - pen_measure(&pen, title_of(listing, column));

		/* The arrow's stand-in is a letter, which must not run into the title. */
		bool apart = c == visible.sorted && !pen.canvas->unicode;

		pen_take(&pen, GAP - 1 - apart + (column->unit ? slack : 0));
		pen_printf(&pen, style, "%s%s%s", c == visible.sorted ? arrow : " ",
			   apart ? " " : "", title_of(listing, column));
		pen.end = line.end;
		pen_repeat(&pen, INK_PLAIN, ' ', 1);
	}
	if (visible.end - visible.first + 1 < listing->n_columns)
		pen_add_end(&line, INK_ACCENT, "›");
	if ((size_t)cursor->page < listing->n_rows) {
		char count[48];
		int length = snprintf(count, sizeof(count), " %d/%zu ", cursor->index + 1,
				      listing->n_rows);

		if (length < pen_room(&line))
			pen_add_end(&line, INK_MUTED, count);
	}
	pen_take(&line, GAP - 1);
	if (listing->tail && pen_measure(&line, listing->tail) + 2 <= pen_room(&line))
		pen_printf(&line, INK_MUTED, " %s ", listing->tail);
}

static void draw_row(const struct listing *listing, const struct listing_row *row,
		     struct visible_columns visible, struct pen line)
{
	pen_take(&line, KEY_INDENT);
	struct pen pen = pen_take(&line, listing->columns[0].width);

	pen_add(&pen, row->note ? INK_WARNING : INK_PLAIN, row->key);
	if (row->note) {
		pen_take(&line, GAP);
		pen_add(&line, INK_WARNING, row->note);
		return;
	}
	for (size_t c = visible.first; c < visible.end; c++) {
		const struct listing_column *column = &listing->columns[c];
		const struct listing_entry *entry = listing_entry(row, column);

		pen_take(&line, GAP);
		if (c == visible.metered) {
			paint_meter(pen_take(&line, METER_WIDTH), entry->result.value, 1);
			pen_take(&line, GAP);
		}
		pen = pen_take(&line, column->width);
		if (entry->unit)
			paint_result(pen, &entry->result, entry->unit, entry->reason,
				     c == visible.sorted ? STYLE_BOLD : INK_PLAIN);
		else if (column->unit)
			pen_add_end(&pen, INK_MUTED, "-");
		else
			pen_add(&pen, entry->text ? INK_PLAIN : INK_MUTED, entry->text ?: "-");
	}
	pen_take(&line, GAP);
	if (row->plot.unit)
		paint_sparkline(line, 1, &row->plot);
	else if (row->tail)
		pen_add(&line, INK_PLAIN, row->tail);
}

void listing_draw(struct listing *listing, struct listing_cursor *cursor, bool focused,
		  struct canvas *canvas, struct area area)
{
	struct pen line = pen_at(canvas, area, 0);
	size_t sorted = listing_arrange(listing, cursor);

	if (!listing->n_rows) {
		line = paint_title(line, listing->key, listing->name, focused);
		if (listing->empty)
			pen_printf(&line, INK_MUTED, " %s ", listing->empty);
		return;
	}
	cursor->page = MAX(area.height - 1, 1);
	cursor->top = MAX(MIN(cursor->top, cursor->index), cursor->index - cursor->page + 1);
	cursor->top = MAX(MIN(cursor->top, (int)listing->n_rows - cursor->page), 0);
	measure(listing, cursor, &line);
	struct visible_columns visible = fit(listing, sorted, area.width);

	draw_titles(listing, cursor, visible, focused, line);
	for (int i = cursor->top; i < MIN((int)listing->n_rows, cursor->top + cursor->page); i++) {
		line = pen_at(canvas, area, 1 + i - cursor->top);
		draw_row(listing, &listing->rows[i], visible, line);
		if (focused && i == cursor->index) {
			struct pen key =
				pen_take(&line, KEY_INDENT + listing->columns[0].width + 1);

			pen_highlight(key, INK_CURSOR);
			pen_add(&key, INK_CURSOR, "▸");
		}
	}
}
