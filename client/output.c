/* Checked writes to standard output. */
#include "client/output.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

int output_write(struct text *text, struct error *err)
{
	int status = 0;

	if ((text->length && fwrite(text->data, text->length, 1, stdout) != 1) || fflush(stdout))
		status = error_set(err, -errno, "cannot write the output");
	text_clear(text);
	return status;
}

int output_finish(struct text *text, struct error *err)
{
	int status = output_write(text, err);

	text_free(text);
	return status;
}

struct screen output_screen(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
		return (struct screen){ 0 };
	return (struct screen){ size.ws_col, size.ws_row };
}
