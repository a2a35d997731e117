/* Standard output. Verbs build text and write it here, so that no write error goes unseen. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
};

/*
 * Writes all of the text, and returns 0 or a negative errno. A terminal gets control characters as
 * escapes, and a file or pipe gets the text as it is.
 */
int output_send(int fd, const struct text *text);

/* Write to standard output. output_write() then clears the text, and output_finish() frees it. */
MUST_CHECK int output_write(struct text *text, struct error *err);
MUST_CHECK int output_finish(struct text *text, struct error *err);

/* The terminal's size in characters. Both are 0 if the output goes elsewhere. */
struct screen {
	size_t columns, lines;
};
struct screen output_screen(void);
