/* The terminal, through ncurses: its modes, colours and keys, and the signals that end top. */
#pragma once

#include "base/error.h"
#include "client/top/canvas.h"
#include "client/top/keys.h"

/* Takes the terminal over, and tells the canvas what the terminal can show. */
MUST_CHECK int terminal_open(struct canvas *canvas, struct error *err);

/* Restores the terminal. If a signal was caught, the process then dies of that signal. */
void terminal_close(void);

void terminal_fit(struct canvas *canvas); /* clears the canvas, at the terminal's size */
void terminal_show(const struct canvas *canvas);

/* Never waits. A signal or a hangup is ACTION_QUIT, and a new size is ACTION_OTHER. */
enum action terminal_key(void);
