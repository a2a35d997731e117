/* Series, as the protocol buffers of remote write. */
#include "client/push/write_batch.h"

#include "format/prometheus.h"

#include <endian.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

struct write_series {
	json_t *labels;
	struct write_sample {
		int64_t time_ms;
		double value;
	} * samples;
	size_t n;
};

void labels_add_if_absent(struct labels *labels, const char *name, const char *value)
{
	size_t at = 0;

	while (at < labels->n && strcmp(labels->list[at].name, name) < 0)
		at++;
	if (at < labels->n && strcmp(labels->list[at].name, name) == 0)
		return;
	ARRAY_PUSH(labels->list, labels->n);
	memmove(&labels->list[at + 1], &labels->list[at],
		(labels->n - 1 - at) * sizeof(*labels->list));
	labels->list[at] = (struct label){ .name = xstrdup(name), .value = xstrdup(value) };
}

void labels_free(struct labels *labels)
{
	for (size_t i = 0; i < labels->n; i++) {
		free(labels->list[i].name);
		free(labels->list[i].value);
	}
	free(labels->list);
	*labels = (struct labels){ 0 };
}

int labels_take_option(struct labels *labels, const char *text, struct error *err)
{
	size_t length = strspn(text, LETTERS) ? strspn(text, LETTERS "0123456789") : 0;
	size_t before = labels->n;

	if (!length || text[length] != '=' || !text[length + 1] || string_after(text, "__"))
		return error_mistake(
			err, "usage",
			"'%.80s' is not NAME=VALUE, with a name of letters, digits and "
			"underscores that begins with neither a digit nor __",
			text);
	json_t *utf8 = json_string(text);
	char *name = xstrndup(text, length);
	const char *value = text + length + 1;
	struct error ignored;
	enum level level;
	bool taken = label_names_a_value(name) ||
		     (level_parse(name, &level, &ignored) == 0 && level < LEVEL_DEVICE &&
		      !value[strspn(value, "0123456789")]);

	if (utf8 && !taken)
		labels_add_if_absent(labels, name, value);
	json_decref(utf8);
	free(name);
	if (taken)
		return error_mistake(
			err, "usage",
			"'%.80s' has a meaning in hwtally's series; choose another name", text);
	if (labels->n == before)
		return error_mistake(err, "usage", "'%.80s' repeats a name, or is not UTF-8", text);
	return 0;
}

double series_stale(void)
{
	const uint64_t bits = UINT64_C(0x7ff0000000000002);
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

void write_batch_add(struct write_batch *batch, const char *name, json_t *labels, int64_t time_ms,
		     double value)
{
	size_t n = batch->names.n, index = strset_add(&batch->names, name);
	struct write_series *series =
		index == n ? ARRAY_PUSH(batch->series, n) : &batch->series[index];

	series->labels = series->labels ?: json_incref(labels);
	if (series->n)
		time_ms = MAX(time_ms, series->samples[series->n - 1].time_ms + 1);
	*ARRAY_PUSH(series->samples, series->n) = (struct write_sample){ time_ms, value };
}

void write_batch_free(struct write_batch *batch)
{
	for (size_t i = 0; i < batch->names.n; i++) {
		json_decref(batch->series[i].labels);
		free(batch->series[i].samples);
	}
	free(batch->series);
	free(batch->times_ms);
	strset_free(&batch->names);
	*batch = (struct write_batch){ 0 };
}

static size_t first_after(const struct write_series *series, int64_t after_ms)
{
	size_t i = 0;

	while (i < series->n && series->samples[i].time_ms <= after_ms)
		i++;
	return i;
}

size_t write_batch_count(const struct write_batch *batch, int64_t after_ms)
{
	size_t n = 0;

	for (size_t i = 0; i < batch->names.n; i++)
		n += batch->series[i].n - first_after(&batch->series[i], after_ms);
	return n;
}

/* A field begins with its number times 8, plus one of these. */
enum wire {
	WIRE_VARINT,
	WIRE_64_BITS,
	WIRE_BYTES,
};

static void add_varint(struct text *out, uint64_t number)
{
	uint8_t bytes[10];
	size_t n = 0;

	for (; number > 0x7f; number >>= 7)
		bytes[n++] = (uint8_t)(number | 0x80);
	bytes[n++] = (uint8_t)number;
	text_add_bytes(out, bytes, n);
}

static void add_bytes(struct text *out, unsigned int field, const char *bytes, size_t n)
{
	add_varint(out, field * 8 + WIRE_BYTES);
	add_varint(out, n);
	text_add_bytes(out, bytes, n);
}

/* Moves a message into a field of the one around it. */
static void add_message(struct text *out, unsigned int field, struct text *message)
{
	add_bytes(out, field, message->data, message->length);
	text_clear(message);
}

/* A TimeSeries: Labels (1) of name (1) and value (2), and Samples (2) of value (1) and ms (2). */
static void add_series(struct text *out, const struct labels *labels,
		       const struct write_sample *samples, size_t n)
{
	struct text series = { 0 }, part = { 0 };

	ARRAY_FOR_EACH(label, labels->list, labels->n) {
		add_bytes(&part, 1, label->name, strlen(label->name));
		add_bytes(&part, 2, label->value, strlen(label->value));
		add_message(&series, 1, &part);
	}
	for (size_t i = 0; i < n; i++) {
		uint64_t bits;

		memcpy(&bits, &samples[i].value, sizeof(bits));
		bits = htole64(bits);
		add_varint(&part, 1 * 8 + WIRE_64_BITS);
		text_add_bytes(&part, &bits, sizeof(bits));
		add_varint(&part, 2 * 8 + WIRE_VARINT);
		add_varint(&part, (uint64_t)samples[i].time_ms);
		add_message(&series, 2, &part);
	}
	add_message(out, 1, &series);
	text_free(&series);
	text_free(&part);
}

void write_batch_encode(const struct write_batch *batch, int64_t after_ms,
			const struct labels *extra, struct text *out)
{
	ARRAY_FOR_EACH(series, batch->series, batch->names.n) {
		size_t first = first_after(series, after_ms);
		struct labels labels = { 0 };
		const char *name;
		json_t *value;

		json_object_foreach(series->labels, name, value)
			if (json_string_length(value))
				labels_add_if_absent(&labels, name, json_string_value(value));
		ARRAY_FOR_EACH(label, extra->list, extra->n)
			labels_add_if_absent(&labels, label->name, label->value);
		if (first < series->n)
			add_series(out, &labels, series->samples + first, series->n - first);
		labels_free(&labels);
	}
}
