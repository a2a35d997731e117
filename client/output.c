/* Checked writes to standard output and to other streams. */
#include "client/output.h"

#include "format/csv.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/*
 * Escapes control characters other than line ends, in JSON's notation. CSV may hold any of them,
 * and JSON those from DEL on. A line end within CSV's quotes is data, and is escaped too.
 */
static void add_for_terminal(struct text *out, const struct text *text)
{
	bool csv = text->length >= strlen(CSV_END) &&
		   strcmp(text->data + text->length - strlen(CSV_END), CSV_END) == 0;
	bool quoted = false;

	for (size_t i = 0; i < text->length; i++) {
		const unsigned char *c = (const unsigned char *)text->data + i;
		bool line_end = !quoted && (*c == '\n' || (*c == '\r' && c[1] == '\n'));

		quoted ^= csv && *c == '"';
		if (*c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* C1, in UTF-8 */
			text_printf(out, "\\u%04x", (unsigned char)text->data[++i]);
		else if ((*c < ' ' || *c == 0x7f) && !line_end)
			text_printf(out, "\\u%04x", *c);
		else
			text_add_bytes(out, c, 1);
	}
}

static int write_all(int fd, const struct text *text)
{
	for (size_t done = 0; done < text->length;) {
		ssize_t n = write(fd, text->data + done, text->length - done);

		if (n >= 0)
			done += (size_t)n;
		else if (errno == EAGAIN) /* a command may leave a shared stream non-blocking */
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int output_send(int fd, const struct text *text)
{
	struct text shown = { 0 };

	if (!isatty(fd))
		return write_all(fd, text);
	add_for_terminal(&shown, text);
	int status = write_all(fd, &shown);

	text_free(&shown);
	return status;
}

int output_write(struct text *text, struct error *err)
{
	int status = output_send(STDOUT_FILENO, text);

	text_clear(text);
	return status < 0 ? error_set(err, status, "cannot write the output") : 0;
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
	return (struct screen){ .columns = size.ws_col, .lines = size.ws_row };
}
