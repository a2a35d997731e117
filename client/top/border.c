/* The lines around the panes, and the pages of text. */
#include "client/top/border.h"

#include "client/render/footnotes.h"
#include "client/render/units.h"
#include "client/top/paint.h"

#include <string.h>
#include <sys/param.h>

#define MAX_NOTE_LINES 2
#define MAX_ALARM_LINES 3

static struct area take_lines(struct area *area, int lines, bool top)
{
	struct area part = *area;

	part.height = MIN(lines, area->height);
	area->height -= part.height;
	if (top)
		area->y += part.height;
	else
		part.y += area->height;
	return part;
}

void border_header(struct canvas *canvas, struct area *area, const char *name, const char *facts,
		   const char *time)
{
	struct pen line = pen_at(canvas, take_lines(area, 1, true), 0);

	pen_fill(line, INK_BAR, ' ');
	pen_take_end(&line, 1);
	pen_add_end(&line, INK_BAR, time);
	pen_take_end(&line, 1);
	pen_add(&line, INK_BAR, " hwtally  ");
	pen_add(&line, INK_BAR | STYLE_BOLD, name);
	pen_printf(&line, INK_BAR, "  %s", facts);
}

static int count_lines(const char *text)
{
	int n = 1;

	while ((text = strchr(text, '\n')) && *++text)
		n++;
	return n;
}

static void draw_wrapped(struct canvas *canvas, struct area *area, int style, const char *message,
			 bool top)
{
	struct text text = { 0 };

	text_add(&text, "");
	human_add_wrapped(&text, message, 0, (size_t)MAX(area->width - 2, 0));
	int n = MIN(count_lines(text.data), top ? MAX_ALARM_LINES : MAX_NOTE_LINES);
	struct area part = take_lines(area, n, top);
	char *rest = text.data;

	for (int i = 0; i < n && rest; i++) {
		struct pen line = pen_at(canvas, part, i);

		/* The last line gets all remaining text, so that it ends in an ellipsis. */
		for (char *end; i == n - 1 && (end = strchr(rest, '\n'));)
			*end = ' ';
		pen_fill(line, style, ' ');
		pen_printf(&line, style, " %s", strsep(&rest, "\n"));
	}
	text_free(&text);
}

void border_alarm(struct canvas *canvas, struct area *area, const char *message)
{
	draw_wrapped(canvas, area, INK_ALARM | STYLE_BOLD, message, true);
}

void border_note(struct canvas *canvas, struct area *area, int style, const char *message)
{
	draw_wrapped(canvas, area, style, message, false);
}

void border_keys(struct canvas *canvas, struct area *area, const char *const *hints)
{
	struct pen line = pen_at(canvas, take_lines(area, 1, false), 0);
	size_t n = 0;

	while (hints[n])
		n += 2;
	pen_fill(line, INK_BAR, ' ');
	for (size_t i = n; i > 0 && i + 4 > n; i -= 2) {
		pen_take_end(&line, i == n ? 1 : 2);
		pen_add_end(&line, INK_BAR, hints[i - 1]);
		pen_take_end(&line, 1);
		pen_add_end(&line, INK_BAR | STYLE_BOLD, hints[i - 2]);
	}
	for (size_t i = 0; i + 4 < n; i += 2) {
		if (pen_measure(&line, hints[i]) + pen_measure(&line, hints[i + 1]) + 4 >
		    pen_room(&line))
			break;
		pen_printf(&line, INK_BAR | STYLE_BOLD, " %s", hints[i]);
		pen_printf(&line, INK_BAR, " %s ", hints[i + 1]);
	}
}

bool text_page_act(struct text_page *page, enum action action)
{
	if (action == ACTION_HELP || action == ACTION_MISSING) {
		*page = (struct text_page){ page->shown == action ? ACTION_NONE : action };
		return true;
	}
	if (!page->shown)
		return false;
	if (action == ACTION_BACK || action == ACTION_OPEN)
		page->shown = ACTION_NONE;
	page->top = keys_move(action, page->top, page->lines - page->room + 1, page->room);
	return true;
}

void text_page_draw(struct text_page *page, const char *missing, struct canvas *canvas,
		    struct area area)
{
	static const char *const hints[] = { "↑↓", "scroll", "Esc", "back", "q", "quit", NULL };
	bool help = page->shown == ACTION_HELP;
	char *text = xstrdup(help ? keys_help : *missing ? missing : "Nothing is missing.");

	border_keys(canvas, &area, hints);
	struct pen line = pen_at(canvas, take_lines(&area, 1, true), 0);

	paint_title(line, help ? '?' : 'u', help ? "keys and signs" : "what is missing", true);
	page->lines = count_lines(text);
	page->room = area.height;
	page->top = keys_move(ACTION_NONE, page->top, page->lines - page->room + 1, 0);
	char *rest = text;

	for (int y = -page->top; y < area.height && rest; y++) {
		const char *words = strsep(&rest, "\n");

		line = pen_at(canvas, area, y);
		pen_printf(&line, *words == ' ' ? INK_MUTED : INK_PLAIN, "  %s", words);
	}
	free(text);
}

void text_page_add_missing(struct text *out, const struct series_set *const *snapshots, size_t n,
			   int width)
{
	struct footnotes footnotes = { 0 };
	struct text notes = { 0 };

	for (size_t s = 0; s < n; s++) {
		for (size_t i = 0; i < snapshots[s]->n_series; i++) {
			const struct series *series = &snapshots[s]->series[i];
			struct strset legends = { 0 };

			result_add_legends(series->results, &legends);
			for (size_t l = 0; l < legends.n; l++)
				footnotes_add(&footnotes, series->metric, legends.list[l], "");
			strset_free(&legends);
			if (series->reason && *series->detail)
				footnotes_add_series(&footnotes, series);
		}
	}
	footnotes_finish(&footnotes, (size_t)MAX(width - 3, 0), &notes);
	text_add(out, notes.data + (*notes.data == '\n'));
	text_free(&notes);
}
