/* Allocation that aborts on failure. */
#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xzalloc(size_t size)
{
	return xcalloc(1, size);
}

void *xcalloc(size_t n, size_t size)
{
	return checked(calloc(n ? n : 1, size ? size : 1));
}

void *xreallocarray(void *array, size_t n, size_t size)
{
	return checked(reallocarray(array, n ? n : 1, size));
}

void *xmemdup(const void *array, size_t n, size_t size)
{
	void *copy = xcalloc(n, size);

	return n ? memcpy(copy, array, n * size) : copy;
}

char *xstrdup(const char *text)
{
	return text ? checked(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}

void string_replace(char **slot, char *text)
{
	free(*slot);
	*slot = text;
}

void strings_free(char **strings, size_t n)
{
	for (size_t i = 0; i < n; i++)
		free(strings[i]);
	free(strings);
}

void *array_grow(void *array, size_t n, size_t size)
{
	/* The capacity is the next power of two, so the array is full whenever n is one. */
	if (!array || (n & (n - 1)) == 0)
		array = xreallocarray(array, 2 * n, size);
	memset((char *)array + n * size, 0, size);
	return array;
}
