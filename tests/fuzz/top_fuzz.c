/*
 * From a daemon's replies and the user's keys to the screen. Each line is a digit for the topic and
 * a reply, or else keys.
 */
#include "client/top/hosts_screen.h"
#include "client/top/node_screen.h"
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
	struct node_state node_state;
	struct node_screen screen;
	struct hosts_screen hosts_screen;
	struct canvas canvas = { .unicode = size & 1, .shades = size & 2 };

	node_state_init(&node_state, SECOND_NS, false);
	node_screen_init(&screen, &node_state);
	hosts_screen_init(&hosts_screen, SECOND_NS, false, 0);
	setlocale(LC_CTYPE, "C.UTF-8");
	canvas_reset(&canvas, (int)(size % 163), (int)(size % 47));
	for (size_t i = 0; i < N_TOPICS; i++)
		hosts_screen_add(&hosts_screen, &"abcdefghijklmnop"[i]);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (*line >= '0' && *line < '0' + N_TOPICS) {
			struct message message = { .topic = (size_t)(*line - '0'),
						   .at_ns = 1,
						   .body = { line + 1, strlen(line + 1) } };

			node_state_take(&node_state, &message);
			hosts_screen_take(&hosts_screen, &message);
			continue;
		}
		for (size_t i = 0; i < 8 && line[i]; i++) {
			enum action action = (unsigned char)line[i] % (ACTION_ZOOM + N_PANES);

			node_screen_act(&screen, action);
			hosts_screen_act(&hosts_screen, action);
		}
	}
	for (int64_t now_ns = 1; now_ns < MINUTE_NS; now_ns += 30 * SECOND_NS) {
		node_state_age(&node_state, now_ns);
		node_screen_draw(&screen, &canvas);
		check_and_clear(&canvas);
		hosts_screen_age(&hosts_screen, now_ns);
		hosts_screen_draw(&hosts_screen, &canvas);
		check_and_clear(&canvas);
	}
	canvas_free(&canvas);
	hosts_screen_free(&hosts_screen);
	node_state_free(&node_state);
	free(text);
	return 0;
}
