/* The cause of a failure, as one sentence. */
#include "base/error.h"

#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *more)
{
	size_t used = strlen(err->text);

	snprintf(err->text + used, sizeof(err->text) - used, ": %s", more);
}

void error_format(struct error *err, const char *code, int cause, const char *format, ...)
{
	char buffer[128];
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	err->code = code;
	if (cause)
		append(err, strerror_r(cause, buffer, sizeof(buffer)));
}

void error_prefix(struct error *err, const char *format, ...)
{
	char *cause = xstrdup(err->text);
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	append(err, cause);
	free(cause);
}
