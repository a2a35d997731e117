/* The cause of a failure, as one sentence that a user can act on. */
#pragma once

#include "base/alloc.h"

#include <errno.h>

#define MUST_CHECK __attribute__((warn_unused_result))

struct error {
	char text[768];

	/* Static, for programs ("unknown_metric"). NULL if the errno says enough. */
	const char *code;
};

PRINTF_LIKE(4, 5)
void error_format(struct error *err, const char *code, int cause, const char *format, ...);

/* Puts "CONTEXT: " before the sentence. */
PRINTF_LIKE(2, 3) void error_prefix(struct error *err, const char *format, ...);

static inline int error_negative(int status)
{
	return status < 0 ? status : -EIO;
}

/*
 * These fill err and evaluate to status, a negative errno. They are macros so that the static
 * analyser sees that they never give 0.
 */
#define ERROR_FILL(err, code, status, with_cause, ...)                                             \
	({                                                                                         \
		int status_ = error_negative(status);                                              \
		error_format(err, code, (with_cause) ? -status_ : 0, __VA_ARGS__);                 \
		status_;                                                                           \
	})

/* The system refused: the sentence ends with ": " and the errno's own text. */
#define error_set(err, status, ...) ERROR_FILL(err, NULL, status, 1, __VA_ARGS__)

/* The sentence is complete as given. */
#define error_say(err, status, ...) ERROR_FILL(err, NULL, status, 0, __VA_ARGS__)

/* The user made a mistake: -EINVAL with a code. Programs answer with exit status 2 or a 4xx. */
#define error_mistake(err, code, ...) ERROR_FILL(err, code, -EINVAL, 0, __VA_ARGS__)
