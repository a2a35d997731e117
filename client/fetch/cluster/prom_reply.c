/*
 * Reads a query's reply in one pass. A tree of it would cost far more than the engine takes to
 * answer, so this follows only the brackets and the plainest strings and numbers. Jansson decodes
 * every other value. Unknown keys, and values of an unexpected type, are skipped.
 */
#include "client/fetch/cluster/prom_reply.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#define LAST_MS 9e12
#define EXACT_DIGITS 15 /* a double holds every whole number with so many */

struct json_cursor {
	char *at, *end; /* there is a NUL at the end */
	bool failed;
};

static void fail(struct json_cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->end;
}

/* The next byte that is not white space. */
static char peek(struct json_cursor *cursor)
{
	while (*cursor->at == ' ' || *cursor->at == '\n' || *cursor->at == '\t' ||
	       *cursor->at == '\r')
		cursor->at++;
	return *cursor->at;
}

static bool consume(struct json_cursor *cursor, char byte)
{
	bool found = peek(cursor) == byte;

	cursor->at += found;
	return found;
}

/* Any value, for json_decref(). NULL after a failure. */
static json_t *read_value(struct json_cursor *cursor)
{
	json_error_t problem;
	json_t *value = json_loadb(
		cursor->at, (size_t)(cursor->end - cursor->at),
		JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &problem);

	if (value)
		cursor->at += problem.position;
	else
		fail(cursor);
	return value;
}

static void skip_value(struct json_cursor *cursor)
{
	json_decref(read_value(cursor));
}

/* Decodes a string where it stands, since no escape is shorter than its meaning. Else NULL. */
static const char *read_string(struct json_cursor *cursor)
{
	if (peek(cursor) == '"') {
		char *start = cursor->at + 1, *end = start;

		while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
			end++;
		if (*end == '"') {
			*end = '\0';
			cursor->at = end + 1;
			return start;
		}
	}
	char *start = cursor->at;
	json_t *value = read_value(cursor);
	const char *string = json_is_string(value) ? memcpy(start, json_string_value(value),
							    json_string_length(value) + 1)
						   : NULL;

	json_decref(value);
	return string;
}

/*
 * Reads the likes of 12 and 12.5, and returns their length, or else 0. Both sides of the division
 * are exact, so the number is that of strtod(), which takes several times as long.
 */
static size_t scan_decimal(const char *text, double *number)
{
	uint64_t digits = 0, divisor = 1;
	size_t length = 0, n_digits = 0;
	bool fraction = false;

	for (; n_digits <= EXACT_DIGITS; length++) {
		if (text[length] >= '0' && text[length] <= '9') {
			digits = 10 * digits + (uint64_t)(text[length] - '0');
			divisor *= fraction ? 10 : 1;
			n_digits++;
		} else if (text[length] == '.' && n_digits && !fraction) {
			fraction = true;
		} else {
			*number = (double)digits / (double)divisor;
			return text[length] == 'e' || text[length] == 'E' ? 0 : length;
		}
	}
	return 0;
}

/* NaN for another type of value. */
static double read_number(struct json_cursor *cursor)
{
	double number;
	size_t length = peek(cursor) ? scan_decimal(cursor->at, &number) : 0;

	cursor->at += length;
	if (length)
		return number;
	json_t *value = read_value(cursor);

	number = json_is_number(value) ? json_number_value(value) : NAN;
	json_decref(value);
	return number;
}

/* A sample's value is a number in a string. NaN for anything else. */
static double read_quoted_number(struct json_cursor *cursor)
{
	const char *text = read_string(cursor);
	double number;
	char *end;

	if (!text || !*text)
		return NAN;
	if (!text[scan_decimal(text, &number)])
		return number;
	number = strtod(text, &end);
	return *end ? NAN : number;
}

/*
 * Whether an array or object has an item with this index, counting up from 0. The caller must then
 * read that item. A value that does not start with the opening bracket is skipped.
 */
static bool has_item(struct json_cursor *cursor, const char brackets[2], size_t index)
{
	if (index == 0 && !consume(cursor, brackets[0])) {
		skip_value(cursor);
		return false;
	}
	if (consume(cursor, brackets[1]))
		return false;
	if (index > 0 && !consume(cursor, ','))
		fail(cursor);
	return !cursor->failed;
}

/* Like has_item(), for an object. Returns the item's key, or NULL. */
static const char *next_key(struct json_cursor *cursor, size_t index)
{
	if (!has_item(cursor, "{}", index))
		return NULL;
	const char *key = read_string(cursor);

	if (key && consume(cursor, ':'))
		return key;
	fail(cursor);
	return NULL;
}

/* [seconds, "value"] */
static void read_sample(struct json_cursor *cursor, struct prom_result *result)
{
	double ms = NAN, value = NAN;

	for (size_t i = 0; has_item(cursor, "[]", i); i++) {
		if (i == 0)
			ms = read_number(cursor) * 1e3;
		else if (i == 1)
			value = read_quoted_number(cursor);
		else
			skip_value(cursor);
	}
	if (isfinite(value) && ms >= 0 && ms < LAST_MS)
		*ARRAY_PUSH(result->samples, result->n_samples) =
			(struct prom_point){ .ms = llround(ms), .value = value };
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct prom_label *)left)->name,
		      ((const struct prom_label *)right)->name);
}

static void read_labels(struct json_cursor *cursor, struct prom_result *result)
{
	const char *name, *value;

	for (size_t i = 0; (name = next_key(cursor, i)); i++)
		if ((value = read_string(cursor)))
			*ARRAY_PUSH(result->labels, result->n_labels) =
				(struct prom_label){ .name = name, .value = value };
}

static void read_result(struct json_cursor *cursor, struct prom_result *result)
{
	const char *key;

	for (size_t i = 0; (key = next_key(cursor, i)); i++) {
		if (strcmp(key, "metric") == 0)
			read_labels(cursor, result);
		else if (strcmp(key, "value") == 0)
			read_sample(cursor, result);
		else if (strcmp(key, "values") == 0)
			for (size_t j = 0; has_item(cursor, "[]", j); j++)
				read_sample(cursor, result);
		else
			skip_value(cursor);
	}
	if (result->n_labels)
		qsort(result->labels, result->n_labels, sizeof(*result->labels), compare_labels);
}

static void read_data(struct json_cursor *cursor, struct prom_reply *reply)
{
	const char *key;

	for (size_t i = 0; (key = next_key(cursor, i)); i++) {
		if (strcmp(key, "result") != 0 || peek(cursor) != '[') {
			skip_value(cursor);
			continue;
		}
		reply->has_results = true;
		for (size_t j = 0; has_item(cursor, "[]", j); j++)
			read_result(cursor, ARRAY_PUSH(reply->results, reply->n_results));
	}
}

static void read_warnings(struct json_cursor *cursor, struct text *warnings)
{
	for (size_t i = 0; has_item(cursor, "[]", i); i++) {
		const char *warning = read_string(cursor);

		if (warning)
			text_printf(warnings, "%s%s", warnings->length ? "; " : "", warning);
	}
}

void prom_reply_parse(struct prom_reply *reply)
{
	text_add(&reply->body, "");
	struct json_cursor cursor = { .at = reply->body.data,
				      .end = reply->body.data + reply->body.length };
	const char *key;

	for (size_t i = 0; (key = next_key(&cursor, i)); i++) {
		if (strcmp(key, "data") == 0) {
			read_data(&cursor, reply);
		} else if (strcmp(key, "errorType") == 0) {
			reply->error_type = read_string(&cursor);
		} else if (strcmp(key, "error") == 0) {
			reply->error = read_string(&cursor);
		} else if (strcmp(key, "warnings") == 0) {
			read_warnings(&cursor, &reply->warnings);
		} else {
			reply->partial |= strcmp(key, "isPartial") == 0 && peek(&cursor) == 't';
			skip_value(&cursor);
		}
	}
	if (cursor.failed || peek(&cursor) || cursor.at != cursor.end)
		prom_reply_free(reply);
}

void prom_reply_free(struct prom_reply *reply)
{
	for (size_t i = 0; i < reply->n_results; i++) {
		free(reply->results[i].labels);
		free(reply->results[i].samples);
	}
	free(reply->results);
	text_free(&reply->warnings);
	text_free(&reply->body);
	*reply = (struct prom_reply){ 0 };
}

const char *prom_result_label(const struct prom_result *result, const char *name)
{
	if (!result->n_labels)
		return NULL;
	const struct prom_label *label =
		bsearch(&(struct prom_label){ .name = name }, result->labels, result->n_labels,
			sizeof(*label), compare_labels);

	return label ? label->value : NULL;
}

void prom_result_spell(const struct prom_result *result,
		       bool (*wanted)(const struct prom_label *label, const char *host),
		       const char *host, struct text *out)
{
	const char *separator = "";

	text_add(out, "{");
	for (size_t i = 0; i < result->n_labels; i++) {
		if (!wanted(&result->labels[i], host))
			continue;
		text_add(out, separator);
		text_add_json(out, result->labels[i].name);
		text_add(out, ":");
		text_add_json(out, result->labels[i].value);
		separator = ",";
	}
	text_add(out, "}");
}
