/*
 * From a daemon's replies and the user's keys to the screen. Each line is a digit for the topic and
 * a reply, or else keys.
 */
#include "client/top/node_screen.h"
#include "client/top/roster.h"
#include "tests/support/fuzz.h"

#include <locale.h>
#include <string.h>

static void check_and_clear(struct canvas *canvas)
{
	for (int i = 0; i < canvas->width * canvas->height; i++) {
		uint32_t code = canvas->cells[i].code;

		if ((code && code < ' ') || (code >= 0x7f && (code < 0xa0 || !canvas->unicode)) ||
		    (canvas->cells[i].style & INK_MASK) >= N_INKS)
			abort();
	}
	canvas_reset(canvas, canvas->width, canvas->height);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	struct portrait portrait = { SECOND_NS };
	struct node_screen screen = { &portrait };
	struct roster roster = { SECOND_NS };
	struct canvas canvas = { size & 1, size & 2 };

	setlocale(LC_CTYPE, "C.UTF-8");
	canvas_reset(&canvas, (int)(size % 163), (int)(size % 47));
	for (size_t i = 0; i < N_TOPICS; i++)
		roster_add(&roster, &"abcdefghijklmnop"[i]);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (*line >= '0' && *line < '0' + N_TOPICS) {
			struct message message = {
				(size_t)(*line - '0'), 0, 1, { line + 1, strlen(line + 1) }
			};

			portrait_take(&portrait, &message);
			roster_take(&roster, &message);
			continue;
		}
		for (size_t i = 0; i < 8 && line[i]; i++) {
			enum action action = (unsigned char)line[i] % (ACTION_ZOOM + N_PANES);

			node_screen_act(&screen, action);
			roster_act(&roster, action);
		}
	}
	for (int64_t now_ns = 1; now_ns < MINUTE_NS; now_ns += 30 * SECOND_NS) {
		portrait_age(&portrait, now_ns);
		node_screen_draw(&screen, &canvas);
		check_and_clear(&canvas);
		roster_age(&roster, now_ns);
		roster_draw(&roster, &canvas);
		check_and_clear(&canvas);
	}
	canvas_free(&canvas);
	roster_free(&roster);
	portrait_free(&portrait);
	free(text);
	return 0;
}
