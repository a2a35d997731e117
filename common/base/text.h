/* A growing string, and the escapes that keep users' text as text in each output format. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

/* All zero is empty. After the first addition, data is terminated by a NUL. */
struct text {
	char *data;
	size_t length, capacity;
};

void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const void *bytes, size_t n);
PRINTF_LIKE(2, 3) void text_printf(struct text *text, const char *format, ...);

/* Whole numbers in full, others to 12 digits. Every machine format uses this spelling. */
void text_add_number(struct text *text, double number);

/* Each of these replaces bytes that are not UTF-8 with U+FFFD. */
void text_add_json(struct text *text, const char *string);	/* quoted; NULL gives null */
void text_add_label(struct text *text, const char *string);	/* quoted, for Prometheus */
void text_add_csv(struct text *text, const char *string);	/* never a spreadsheet formula */
void text_add_printable(struct text *text, const char *string); /* for terminals and headers */

void text_clear(struct text *text);
NEVER_NULL char *text_take(struct text *text); /* the caller frees it; text is empty again */
void text_free(struct text *text);

/* Cuts white space from both ends, in place. */
char *string_trim(char *text);

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* What follows a byte-order mark at its start, or else the text itself. */
char *string_skip_bom(const char *text);

bool string_equal(const char *a, const char *b); /* either may be NULL */
bool string_is_utf8(const char *text);

/* The bytes in text's first character; 0 if that is a control character, or is not UTF-8. */
size_t string_printable_length(const char *text);

/* How many characters at the start of text need no escape in any format. */
size_t string_plain_length(const char *text);

/* Stands for the rest of a text that was cut. */
#define TEXT_CUT_MARK "..."

/* What follows prefix in text, or NULL. */
const char *string_after(const char *text, const char *prefix);

/* 64-bit FNV-1a. The ids of layouts come from it, so it must not change. */
uint64_t string_hash(const char *text);
