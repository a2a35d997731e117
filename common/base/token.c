/* A bearer token in a file. */
#include "base/token.h"

#include "base/host.h"
#include "base/parse.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_TOKEN 8192 /* an identity provider's signed token has thousands */

static bool is_one_word(const char *text)
{
	for (const char *c = text; *c; c++)
		if (!isgraph((unsigned char)*c))
			return false;
	return *text && strlen(text) <= LONGEST_TOKEN;
}

int token_read(const char *path, char **token, struct error *err)
{
	struct text text = { 0 };
	int status = host_read_file(host_linux(), path, &text, err);

	if (status == 0) {
		const char *word = string_trim(string_skip_bom(text.data));

		if (is_one_word(word))
			*token = xstrdup(word);
		else
			status = error_mistake(
				err, "bad_file",
				"%s must hold just the token: one word of 1 to %d ASCII "
				"characters",
				path, LONGEST_TOKEN);
	}
	text_free(&text);
	return status;
}
