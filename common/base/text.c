/* A growing string, and escapes for each output format. */
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static char *reserve(struct text *text, size_t n)
{
	if (!text->data || text->length + n >= text->capacity) {
		text->capacity = 2 * (text->length + n) + 64;
		text->data = xreallocarray(text->data, text->capacity, 1);
	}
	return text->data + text->length;
}

void text_add_bytes(struct text *text, const void *bytes, size_t n)
{
	char *end = reserve(text, n);

	if (n)
		memcpy(end, bytes, n);
	end[n] = '\0';
	text->length += n;
}

void text_add(struct text *text, const char *string)
{
	text_add_bytes(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...)
{
	for (size_t room = 64;;) {
		va_list args;

		va_start(args, format);
		size_t needed = (size_t)vsnprintf(reserve(text, room), room + 1, format, args);
		va_end(args);
		if (needed <= room) {
			text->length += needed;
			return;
		}
		room = needed;
	}
}

void text_add_number(struct text *text, double number)
{
	if (fabs(number) < 0x1p63 && number == (double)(long long)number)
		text_printf(text, "%lld", (long long)number);
	else
		text_printf(text, "%.12g", number);
}

/* The length of the UTF-8 character at s and its code, or 0 if it is malformed (RFC 3629). */
static size_t decode(const unsigned char *s, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t n = *s < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)*s << 24));

	*code = *s;
	if (*s < 0x80)
		return 1;
	if (n < 2 || n > 4)
		return 0;
	*code &= 0x7fU >> n;
	for (size_t i = 1; i < n; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (s[i] & 0x3fU);
	}
	return *code < smallest[n] || *code > 0x10ffff || (*code >> 11) == 0x1b ? 0 : n;
}

/* Returns false for a character that stands as it is. */
typedef bool escape_fn(struct text *text, uint32_t code);

size_t string_plain_length(const char *text)
{
	const unsigned char *c = (const unsigned char *)text;

	while (*c >= ' ' && *c <= '~' && *c != '"' && *c != '\\')
		c++;
	return (size_t)((const char *)c - text);
}

static void add_escaped(struct text *text, const char *string, escape_fn *escape)
{
	reserve(text, strlen(string))[0] = '\0';
	while (*string) {
		uint32_t code;
		size_t plain = string_plain_length(string);
		size_t n = plain ?: decode((const unsigned char *)string, &code);

		if (n == 0)
			text_add(text, "\xef\xbf\xbd");
		else if (plain || !escape(text, code))
			text_add_bytes(text, string, n);
		string += n ? n : 1;
	}
}

static void add_quoted(struct text *text, const char *string, escape_fn *escape)
{
	text_add(text, "\"");
	add_escaped(text, string, escape);
	text_add(text, "\"");
}

static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

static bool escape_label(struct text *text, uint32_t code)
{
	if (code != '"' && code != '\\' && code != '\n')
		return false;
	text_printf(text, "\\%c", code == '\n' ? 'n' : (char)code);
	return true;
}

static bool escape_json(struct text *text, uint32_t code)
{
	if (code == '\n' || !is_control(code))
		return escape_label(text, code);
	text_printf(text, "\\u%04x", code);
	return true;
}

static bool escape_csv(struct text *text, uint32_t code)
{
	if (code == '"')
		text_add(text, "\"\"");
	return code == '"';
}

static bool escape_control(struct text *text, uint32_t code)
{
	if (is_control(code))
		text_printf(text, "\\x%02x", code);
	return is_control(code);
}

void text_add_json(struct text *text, const char *string)
{
	if (string)
		add_quoted(text, string, escape_json);
	else
		text_add(text, "null");
}

void text_add_label(struct text *text, const char *string)
{
	add_quoted(text, string, escape_label);
}

void text_add_csv(struct text *text, const char *string)
{
	const char *quote = strpbrk(string, ",\"\r\n") ? "\"" : "";

	text_add(text, quote);
	if (*string && strchr("=+-@\t\r", *string))
		text_add(text, "'");
	add_escaped(text, string, escape_csv);
	text_add(text, quote);
}

void text_add_printable(struct text *text, const char *string)
{
	add_escaped(text, string, escape_control);
}

void text_clear(struct text *text)
{
	text->length = 0;
	text_add(text, "");
}

char *text_take(struct text *text)
{
	text_add(text, "");
	char *data = text->data;

	*text = (struct text){ 0 };
	return data;
}

void text_free(struct text *text)
{
	free(text->data);
	*text = (struct text){ 0 };
}

char *string_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

char *string_skip_bom(const char *text)
{
	const char *rest = string_after(text, BYTE_ORDER_MARK);

	return (char *)(rest ? rest : text);
}

bool string_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

bool string_is_utf8(const char *text)
{
	uint32_t code;

	for (size_t n; *text; text += n)
		if (!(n = decode((const unsigned char *)text, &code)))
			return false;
	return true;
}

size_t string_printable_length(const char *text)
{
	uint32_t code;
	size_t n = decode((const unsigned char *)text, &code);

	return is_control(code) ? 0 : n;
}

const char *string_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

uint64_t string_hash(const char *text)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
	return hash;
}
