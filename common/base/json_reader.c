/*
 * Follows the grammar of RFC 8259 from token to token. Jansson decodes the few strings that are
 * more than printable ASCII.
 */
#include "base/json_reader.h"

#include "base/text.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SLICE_SIZE (32 << 10) /* of a large piece, so that the reader's copy stays in the cache */
#define EXACT_DIGITS 15	      /* a double holds every whole number with so many */

/* What may come next. */
enum {
	NEXT_VALUE = 1,
	NEXT_KEY = 2,
	NEXT_COLON = 4,
	NEXT_COMMA = 8,
	NEXT_CLOSER = 16,
};

struct json_reader {
	json_item_fn *take;
	void *context;
	struct text unread;  /* strings are decoded in place here */
	size_t n_left_over;  /* the bytes of a token that the last slice ended within */
	struct text closers; /* "}" or "]" for each open object or array */
	struct text key;
	int next; /* 0 after the document */
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/*
 * strtod() takes several times as long as the loops, which are for the likes of 12 and 12.5. Both
 * sides of the division are exact, so the result is the same.
 */
double json_parse_number(const char *text)
{
	uint64_t digits = 0, divisor = 1;
	char *end = (char *)text;

	for (; is_digit(*end); end++)
		digits = 10 * digits + (uint64_t)(*end - '0');
	if (*end == '.' && end > text)
		for (end++; is_digit(*end); end++, divisor *= 10)
			digits = 10 * digits + (uint64_t)(*end - '0');
	if (!*end && end > text && end - text <= EXACT_DIGITS)
		return (double)(int64_t)digits / (double)(int64_t)divisor;
	double number = strtod(text, &end);

	return end > text && !*end && isfinite(number) ? number : NAN;
}

const char *json_item_string(const struct json_item *item)
{
	return item->type == JSON_ITEM_STRING ? item->text : NULL;
}

double json_item_number(const struct json_item *item)
{
	return item->type == JSON_ITEM_NUMBER ? json_parse_number(item->text) : NAN;
}

static int pass_on(struct json_reader *reader, enum json_item_type type, const char *text,
		   struct error *err)
{
	const struct json_item item = { .type = type,
					.depth = reader->closers.length,
					.key = reader->key.length ? reader->key.data : "",
					.text = text };

	reader->key.length = 0;
	reader->next = item.depth ? NEXT_COMMA | NEXT_CLOSER : 0;
	return reader->take(reader->context, &item, err);
}

static int unexpected(const char *token, struct error *err)
{
	return error_say(err, -EBADMSG, "'%.12s' is not JSON, or is out of place", token);
}

/* What follows one or more digits, or NULL. */
static char *skip_digits(char *at)
{
	const char *first = at;

	while (is_digit(*at))
		at++;
	return at > first ? at : NULL;
}

/* This and the next functions move *at past the token that starts there. */
static int read_number(struct json_reader *reader, char **at, struct error *err)
{
	char *start = *at, *end = start + (*start == '-');

	end = *end == '0' ? end + 1 : skip_digits(end);
	if (end && *end == '.')
		end = skip_digits(end + 1);
	if (end && (*end == 'e' || *end == 'E'))
		end = skip_digits(end + 1 + (end[1] == '+' || end[1] == '-'));
	if (!end)
		return unexpected(start, err);
	char after = *end;

	*end = '\0';
	int status = pass_on(reader, JSON_ITEM_NUMBER, start, err);

	*end = after;
	*at = end;
	return status;
}

/* In place, since no escape is shorter than its meaning. */
static int decode_string(char *quote, const char *end, struct error *err)
{
	json_error_t problem;
	json_t *string = json_loadb(quote, (size_t)(end - quote), JSON_DECODE_ANY, &problem);

	if (!string)
		return error_say(err, -EBADMSG, "%s", problem.text);
	memcpy(quote + 1, json_string_value(string), json_string_length(string) + 1);
	json_decref(string);
	return 0;
}

/* If the string has not arrived whole, *at stays where it is. */
static int read_string(struct json_reader *reader, char **at, struct error *err)
{
	char *quote = *at, *end = quote + 1 + string_plain_length(quote + 1);
	const char *limit = reader->unread.data + reader->unread.length;
	bool plain = *end == '"';

	while (end < limit && *end != '"')
		end += *end == '\\' ? 2 : 1;
	if (end >= limit)
		return 0;
	if (!plain && decode_string(quote, end + 1, err) < 0)
		return -EBADMSG;
	*end = '\0';
	*at = end + 1;
	if (reader->next & NEXT_VALUE)
		return pass_on(reader, JSON_ITEM_STRING, quote + 1, err);
	text_add(&reader->key, quote + 1);
	reader->next = NEXT_COLON;
	return 0;
}

static int read_value(struct json_reader *reader, char **at, struct error *err)
{
	static const char *const words[] = {
		[JSON_ITEM_TRUE] = "true", [JSON_ITEM_FALSE] = "false", [JSON_ITEM_NULL] = "null"
	};

	if (**at == '{' || **at == '[') {
		bool object = *(*at)++ == '{';
		int status = pass_on(reader, object ? JSON_ITEM_OBJECT : JSON_ITEM_ARRAY, "", err);

		text_add_bytes(&reader->closers, object ? "}" : "]", 1);
		reader->next = (object ? NEXT_KEY : NEXT_VALUE) | NEXT_CLOSER;
		return status;
	}
	for (enum json_item_type type = JSON_ITEM_TRUE; type <= JSON_ITEM_NULL; type++) {
		if (**at == *words[type] && string_after(*at, words[type])) {
			*at += strlen(words[type]);
			return pass_on(reader, type, "", err);
		}
	}
	return read_number(reader, at, err);
}

static int read_token(struct json_reader *reader, char **at, struct error *err)
{
	struct text *closers = &reader->closers;
	char byte = **at;

	if (byte == '"' && reader->next & (NEXT_KEY | NEXT_VALUE))
		return read_string(reader, at, err);
	if (reader->next & NEXT_CLOSER && byte == closers->data[closers->length - 1]) {
		++*at;
		closers->length--;
		return pass_on(reader, JSON_ITEM_END, "", err);
	}
	if (byte == ',' && reader->next & NEXT_COMMA)
		reader->next = closers->data[closers->length - 1] == '}' ? NEXT_KEY : NEXT_VALUE;
	else if (byte == ':' && reader->next & NEXT_COLON)
		reader->next = NEXT_VALUE;
	else if (byte != ' ' && byte != '\n' && byte != '\t' && byte != '\r')
		return reader->next & NEXT_VALUE ? read_value(reader, at, err)
						 : unexpected(*at, err);
	++*at;
	return 0;
}

/* Reads the whole tokens in unread, and leaves the rest there. */
static int read_tokens(struct json_reader *reader, struct error *err)
{
	struct text *unread = &reader->unread;
	char *at = unread->data, *end = at + unread->length;
	int status = 0;

	/* A number or a word at the very end may go on in the next piece. */
	while (end > at && (isalnum((unsigned char)end[-1]) || strchr("+-.", end[-1])))
		end--;
	while (status >= 0 && at < end) {
		const char *token = at;

		status = read_token(reader, &at, err);
		if (at == token)
			break;
	}
	reader->n_left_over = unread->length -= (size_t)(at - unread->data);
	memmove(unread->data, at, unread->length + 1);
	return status;
}

struct json_reader *json_reader_new(json_item_fn *take, void *context)
{
	struct json_reader *reader = xzalloc(sizeof(*reader));

	*reader = (struct json_reader){ .take = take, .context = context, .next = NEXT_VALUE };
	return reader;
}

void json_reader_free(struct json_reader *reader)
{
	text_free(&reader->unread);
	text_free(&reader->closers);
	text_free(&reader->key);
	free(reader);
}

int json_reader_feed(struct json_reader *reader, const char *bytes, size_t n, struct error *err)
{
	int status = 0;

	for (size_t done = 0; done < n && status >= 0; done += SLICE_SIZE) {
		text_add_bytes(&reader->unread, bytes + done, MIN(n - done, SLICE_SIZE));
		/* A long token is tried again only when it has doubled, to keep the time linear. */
		if (reader->unread.length >= 2 * reader->n_left_over)
			status = read_tokens(reader, err);
	}
	return status;
}

int json_reader_end(struct json_reader *reader, struct error *err)
{
	text_add(&reader->unread, " "); /* which ends a number or a word */
	int status = read_tokens(reader, err);

	return status >= 0 && reader->next ? error_say(err, -EBADMSG, "the JSON is cut off")
					   : status;
}
