/* Allocation that aborts on failure. Bound every size that comes from outside first. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xzalloc(size_t size);
NEVER_NULL void *xcalloc(size_t n, size_t size);
NEVER_NULL void *xreallocarray(void *array, size_t n, size_t size);
NEVER_NULL void *xmemdup(const void *array, size_t n, size_t size);
char *xstrdup(const char *text); /* NULL gives NULL */
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list args);

/* Frees *slot and stores text, which it then owns. */
void string_replace(char **slot, char *text);
void strings_free(char **strings, size_t n);

NEVER_NULL void *array_grow(void *array, size_t n, size_t size);

/*
 * Appends a zeroed element to an array of n elements and returns its address. The array starts as
 * NULL and is sized by this macro alone, which derives its capacity from n.
 */
#define ARRAY_PUSH(array, n)                                                                       \
	((array) = array_grow((array), (n), sizeof(__typeof__(*(array)))), &(array)[(n)++])

/* Points item at each of n elements. An empty array may be NULL, to which not even 0 may be added.
 */
#define ARRAY_FOR_EACH(item, array, n)                                                             \
	for (__typeof__ (&*(array))(item) = (array); (item) && (item) < (array) + (n); (item)++)
