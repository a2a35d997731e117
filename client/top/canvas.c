/* A screenful of characters. */
#include "client/top/canvas.h"

#include <limits.h>
#include <sys/param.h>
#include <wchar.h>

static const wchar_t glyphs[] = L"▁▂▃▄▅▆▇█─━■·×…↑↓←→›▸│";
static const char ascii_fallbacks[] = "_.:-=+*#-##.x>^v<>>>|";

void canvas_reset(struct canvas *canvas, int width, int height)
{
	size_t n = (size_t)MAX(width, 0) * (size_t)MAX(height, 0);

	canvas->width = width;
	canvas->height = height;
	canvas->cells = xreallocarray(canvas->cells, n + 1, sizeof(*canvas->cells));
	for (size_t i = 0; i < n; i++)
		canvas->cells[i] = (struct cell){ ' ', INK_PLAIN };
}

void canvas_free(struct canvas *canvas)
{
	free(canvas->cells);
	canvas->cells = NULL;
}

struct pen pen_at(struct canvas *canvas, struct area area, int line)
{
	int y = area.y + line;

	if (line < 0 || line >= area.height || y < 0 || y >= canvas->height || area.x < 0)
		return (struct pen){ canvas };
	return (struct pen){ .canvas = canvas,
			     .x = area.x,
			     .y = y,
			     .end = MIN(area.x + area.width, canvas->width) };
}

int pen_room(const struct pen *pen)
{
	return MAX(pen->end - pen->x, 0);
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->x = part.end = pen->x + MIN(MAX(width, 0), pen_room(pen));
	return part;
}

struct pen pen_take_end(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->end = part.x = pen->end - MIN(MAX(width, 0), pen_room(pen));
	return part;
}

/* Replaces a character that the terminal cannot show. Returns the width in columns. */
static int make_displayable(const struct canvas *canvas, uint32_t *code)
{
	if (*code < 0x80)
		return 1;
	if (!canvas->unicode) {
		const wchar_t *known = wcschr(glyphs, (wchar_t)*code);

		*code = known ? (uint32_t)ascii_fallbacks[known - glyphs] : '?';
		return 1;
	}
	int width = wcwidth((wchar_t)*code);

	if (width < 1)
		*code = 0xfffd;
	return MAX(width, 1);
}

void pen_repeat(struct pen *pen, int style, uint32_t code, int n)
{
	int width = make_displayable(pen->canvas, &code);

	for (; n > 0 && width <= pen_room(pen); n--)
		for (int i = 0; i < width; i++)
			pen->canvas->cells[pen->y * pen->canvas->width + pen->x++] =
				(struct cell){ i ? 0 : code, style };
}

void pen_fill(struct pen pen, int style, uint32_t code)
{
	pen_repeat(&pen, style, code, INT_MAX);
}

void pen_highlight(struct pen pen, int ink)
{
	for (; pen.x < pen.end; pen.x++) {
		int *style = &pen.canvas->cells[pen.y * pen.canvas->width + pen.x].style;

		*style = (*style & ~INK_MASK) | ink;
	}
}

/* The text is valid UTF-8, whatever the locale. */
static uint32_t next_code(const char **text)
{
	uint32_t code = (unsigned char)*(*text)++;

	if (code >= 0x80)
		code &= code >= 0xf0 ? 0x07 : code >= 0xe0 ? 0x0f : 0x1f;
	while ((**text & 0xc0) == 0x80)
		code = code << 6 | (uint32_t)(*(*text)++ & 0x3f);
	return code;
}

static int measure(const struct canvas *canvas, const char *printable)
{
	int width = 0;

	while (*printable) {
		uint32_t code = next_code(&printable);

		width += make_displayable(canvas, &code);
	}
	return width;
}

int pen_measure(const struct pen *pen, const char *text)
{
	struct text clean = { 0 };

	text_add_printable(&clean, text);
	int width = measure(pen->canvas, clean.data);

	text_free(&clean);
	return width;
}

void pen_add(struct pen *pen, int style, const char *text)
{
	struct text clean = { 0 };

	text_add_printable(&clean, text);
	bool cut = measure(pen->canvas, clean.data) > pen_room(pen);

	for (const char *rest = clean.data; *rest;) {
		uint32_t code = next_code(&rest);

		if (make_displayable(pen->canvas, &code) > pen_room(pen) - cut)
			break;
		pen_repeat(pen, style, code, 1);
	}
	if (cut) {
		pen_repeat(pen, style, L'…', 1);
		pen_repeat(pen, style, ' ', 1);
	}
	text_free(&clean);
}

void pen_printf(struct pen *pen, int style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	pen_add(pen, style, text);
	free(text);
}

void pen_add_end(struct pen *pen, int style, const char *text)
{
	struct pen part = pen_take_end(pen, pen_measure(pen, text));

	pen_add(&part, style, text);
}
