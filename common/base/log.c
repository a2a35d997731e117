/* One line on stderr per message. */
#include "base/log.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>

static int log_max_priority = LOG_INFO;
static bool log_to_journal;

void log_configure(int max_priority, bool journal)
{
	log_max_priority = max_priority;
	log_to_journal = journal;
}

void log_message(int priority, const char *format, ...)
{
	struct text line = { 0 };
	va_list args;

	if (priority > log_max_priority)
		return;
	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);

	if (log_to_journal)
		text_printf(&line, "<%d>", priority);
	else
		text_printf(&line, "%s: %s", program_invocation_short_name,
			    priority == LOG_WARNING ? "warning: " : "");
	text_add_printable(&line, message);
	text_add(&line, "\n");
	fputs(line.data, stderr);
	text_free(&line);
	free(message);
}
