/* A bearer token in a file. */
#pragma once

#include "base/error.h"

/* Gives the file's one word, for free(). The sentence of a failure never quotes the file. */
MUST_CHECK int token_read(const char *path, char **token, struct error *err);
