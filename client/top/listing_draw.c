/* Fits a listing's columns to the screen, and draws it. */
#include "client/render/units.h"
#include "client/top/listing.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define GAP 2
#define KEY_INDENT 2
#define WIDEST_TEXT 24
#define TAIL_WIDTH 14
#define METER_WIDTH 12

/* The columns that are drawn: the keys, and from first to before end. */
struct span {
	size_t first, end, sorted;
	size_t metered; /* the column that has a meter before it, or 0 */
};

/* A pane's name says what "cpu." and "gpu." would, unless it has metrics of both. */
static const char *title_of(const struct listing *listing, const struct listing_column *column)
{
	return string_after(column->key, strcmp(listing->name, "gpu") == 0 ? "gpu." : "cpu.")
		       ?: column->key;
}

static int entry_width(const struct pen *pen, const struct listing_entry *entry)
{
	const struct reading *reading = &entry->reading;

	if (entry->text || !reading->unit)
		return MIN(pen_measure(pen, entry->text ?: ""), WIDEST_TEXT);
	if (reading->reason)
		return MIN(pen_measure(pen, reading->reason), WIDEST_TEXT);
	return pen_measure(pen, human_quantity(reading->value, reading->unit).text) +
	       (int)strlen(reading_mark(reading));
}

/* Only the rows on the screen count, which keeps a long list cheap. */
static void measure(struct listing *listing, const struct cursor *cursor, const struct pen *pen)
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

static struct span fit(const struct listing *listing, size_t sorted, int width)
{
	const struct listing_column *columns = listing->columns;
	struct span span = { 0, 0, sorted };
	int room;

	do {
		room = width - KEY_INDENT - columns[0].width - GAP -
		       (listing->tail ? TAIL_WIDTH : 0);
		for (span.end = ++span.first;
		     span.end < listing->n_columns && columns[span.end].width + GAP <= room;)
			room -= columns[span.end++].width + GAP;
	} while (sorted >= span.end && span.first < sorted);

	if (listing->tail || span.first == span.end || width < 100 ||
	    strcmp(columns[span.first].unit ?: "", "share") != 0)
		return span;
	while (room < METER_WIDTH + GAP && span.end > MAX(sorted, span.first) + 1)
		room += columns[--span.end].width + GAP;
	span.metered = room < METER_WIDTH + GAP ? 0 : span.first;
	return span;
}

static void draw_titles(const struct listing *listing, const struct cursor *cursor,
			struct span span, bool focused, struct pen line)
{
	const char *arrow =
		(listing->columns[span.sorted].unit != NULL) != cursor->reversed ? "↓" : "↑";
	struct pen first = paint_title(line, listing->key, listing->name, focused);

	if (span.sorted == 0 && listing->n_rows > 1)
		pen_printf(&first, INK_ACCENT, "%s ", arrow);
	pen_take(&line, KEY_INDENT + listing->columns[0].width);
	for (size_t c = span.first; c < span.end; c++) {
		const struct listing_column *column = &listing->columns[c];
		int style = c == span.sorted ? INK_ACCENT | STYLE_BOLD : INK_MUTED;

		pen_take(&line, c == span.metered ? METER_WIDTH + GAP : 0);
		struct pen pen = pen_take(&line, column->width + GAP);
		int slack = column->width - pen_measure(&pen, title_of(listing, column));

		/* The arrow's stand-in is a letter, which must not run into the title. */
		bool apart = c == span.sorted && !pen.canvas->unicode;

		pen_take(&pen, GAP - 1 - apart + (column->unit ? slack : 0));
		pen_printf(&pen, style, "%s%s%s", c == span.sorted ? arrow : " ", apart ? " " : "",
			   title_of(listing, column));
		pen_repeat(&(struct pen){ pen.canvas, pen.x, pen.y, line.end }, INK_PLAIN, ' ', 1);
	}
	if (span.end - span.first + 1 < listing->n_columns)
		pen_add_end(&line, INK_ACCENT, "›");
	if ((size_t)cursor->page < listing->n_rows) {
		char count[48];
		int length = snprintf(count, sizeof(count), " %d/%zu ", cursor->place + 1,
				      listing->n_rows);

		if (length < pen_room(&line))
			pen_add_end(&line, INK_MUTED, count);
	}
	pen_take(&line, GAP - 1);
	if (listing->tail && pen_measure(&line, listing->tail) + 2 <= pen_room(&line))
		pen_printf(&line, INK_MUTED, " %s ", listing->tail);
}

static void draw_row(const struct listing *listing, const struct listing_row *row, struct span span,
		     struct pen line)
{
	pen_take(&line, KEY_INDENT);
	struct pen pen = pen_take(&line, listing->columns[0].width);

	pen_add(&pen, row->note ? INK_WARNING : INK_PLAIN, row->key);
	if (row->note) {
		pen_take(&line, GAP);
		pen_add(&line, INK_WARNING, row->note);
		return;
	}
	for (size_t c = span.first; c < span.end; c++) {
		const struct listing_column *column = &listing->columns[c];
		const struct listing_entry *entry = listing_entry(row, column);

		pen_take(&line, GAP);
		if (c == span.metered) {
			paint_meter(pen_take(&line, METER_WIDTH), entry->reading.value, 1);
			pen_take(&line, GAP);
		}
		pen = pen_take(&line, column->width);
		if (entry->reading.unit)
			paint_value(pen, &entry->reading,
				    c == span.sorted ? STYLE_BOLD : INK_PLAIN);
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

void listing_draw(struct listing *listing, struct cursor *cursor, bool focused,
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
	cursor->top = MAX(MIN(cursor->top, cursor->place), cursor->place - cursor->page + 1);
	cursor->top = MAX(MIN(cursor->top, (int)listing->n_rows - cursor->page), 0);
	measure(listing, cursor, &line);
	struct span span = fit(listing, sorted, area.width);

	draw_titles(listing, cursor, span, focused, line);
	for (int i = cursor->top; i < MIN((int)listing->n_rows, cursor->top + cursor->page); i++) {
		line = pen_at(canvas, area, 1 + i - cursor->top);
		draw_row(listing, &listing->rows[i], span, line);
		if (focused && i == cursor->place) {
			pen_add(&(struct pen){ canvas, line.x, line.y, line.end }, INK_PLAIN, "▸");
			pen_highlight(pen_take(&line, KEY_INDENT + listing->columns[0].width + 1),
				      INK_CURSOR);
		}
	}
}
