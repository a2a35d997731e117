/* The terminal, through ncurses: its modes, colours and keys, and the signals that end the view. */
#pragma once

#include "base/error.h"
#include "client/top/canvas.h"
#include "client/top/keys.h"

/* Takes the terminal over, and tells the canvas what that can show. */
MUST_CHECK int terminal_open(struct canvas *canvas, struct error *err);

/* Gives it back as it was. If a signal ended the view, the process then dies of that. */
void terminal_close(void);

void terminal_fit(struct canvas *canvas); /* makes it blank, and of the terminal's size */
void terminal_show(const struct canvas *canvas);

/* Never waits. A signal or a hangup is ACTION_QUIT, and a new size is ACTION_OTHER. */
enum action terminal_key(void);
