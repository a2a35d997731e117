/* Takes names from prototypes. It is no C parser: the last word of each parameter is its name. */
#include "client/mkl/headers.h"

#include "base/alloc.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static char *last_word(char *text)
{
	char *end = text + strlen(text);

	while (end > text && !isalnum((unsigned char)end[-1]))
		*--end = '\0';
	for (; end > text && (isalnum((unsigned char)end[-1]) || end[-1] == '_'); end--)
		end[-1] = (char)tolower((unsigned char)end[-1]);
	return end;
}

void mkl_headers_add(json_t *declared, char *declaration)
{
	char *open = strrchr(declaration, '('), *close = open ? strchr(open, ')') : NULL;

	if (!close)
		return;
	*open = *close = '\0';

	json_t *names = json_array();

	for (char *rest = open + 1, *parameter; (parameter = strsep(&rest, ","));)
		json_array_append_new(names, json_string(last_word(parameter)));
	json_object_set_new(declared, last_word(declaration), names);
}

json_t *mkl_headers_read(const char *mkl_root)
{
	static const char *const headers[] = { "blas", "lapack", "pblas", "scalapack" };
	json_t *declared = json_object();
	char *declaration = NULL;
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		char *path = xasprintf("%s/include/mkl_%s.h", mkl_root, headers[i]);
		FILE *file = fopen(path, "re");

		while (file && getdelim(&declaration, &size, ';', file) > 0)
			if (!strstr(declaration, "_64(") && !strstr(declaration, "_64_("))
				mkl_headers_add(declared, declaration);
		if (file)
			fclose(file);
		free(path);
	}
	free(declaration);
	return declared;
}
