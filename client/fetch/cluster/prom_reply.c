/*
 * Reads a query's reply item by item, since a tree of it would cost far more than the engine takes
 * to answer. Unknown keys, and values of an unexpected type, are skipped.
 */
#include "client/fetch/cluster/prom_reply.h"

#include "base/json_reader.h"

#include <math.h>
#include <string.h>

#define LAST_MS 9e12
#define DEEPEST_PART 6

/* What an object or array is to the reply. */
enum reply_part {
	PART_UNKNOWN,
	PART_DOCUMENT,
	PART_REPLY,
	PART_WARNINGS,
	PART_DATA,
	PART_RESULTS,
	PART_RESULT,
	PART_LABELS,
	PART_SAMPLES,
	PART_SAMPLE, /* [seconds, "value"] */
};

static const struct {
	enum reply_part parent;
	enum json_item_type type;
	const char *key;
	enum reply_part part;
} nesting[] = {
	{ PART_SAMPLES, JSON_ITEM_ARRAY, "", PART_SAMPLE }, /* by far the most common */
	{ PART_RESULT, JSON_ITEM_ARRAY, "values", PART_SAMPLES },
	{ PART_RESULT, JSON_ITEM_ARRAY, "value", PART_SAMPLE },
	{ PART_RESULT, JSON_ITEM_OBJECT, "metric", PART_LABELS },
	{ PART_RESULTS, JSON_ITEM_OBJECT, "", PART_RESULT },
	{ PART_DATA, JSON_ITEM_ARRAY, "result", PART_RESULTS },
	{ PART_REPLY, JSON_ITEM_OBJECT, "data", PART_DATA },
	{ PART_REPLY, JSON_ITEM_ARRAY, "warnings", PART_WARNINGS },
	{ PART_DOCUMENT, JSON_ITEM_OBJECT, "", PART_REPLY },
};

struct reply_parser {
	struct prom_reply *reply;
	char *kept_end;				   /* of the strings in the body */
	enum reply_part parents[DEEPEST_PART + 1]; /* of the items at each depth */
	struct prom_result *result;		   /* the latest */
	size_t n_in_sample;
	double ms;
};

/* Copies a string, or NULL, over the start of the body, which the reader has passed already. */
static const char *keep(struct reply_parser *parser, const char *string)
{
	char *copy = parser->kept_end;

	if (!string)
		return NULL;
	parser->kept_end = stpcpy(copy, string) + 1;
	return copy;
}

static void take_of_sample(struct reply_parser *parser, const struct json_item *item)
{
	struct prom_result *result = parser->result;

	if (++parser->n_in_sample == 1)
		parser->ms = json_item_number(item) * 1e3;
	if (parser->n_in_sample != 2 || item->type != JSON_ITEM_STRING)
		return;
	double value = json_parse_number(item->text);

	if (!isnan(value) && parser->ms >= 0 && parser->ms < LAST_MS)
		*ARRAY_PUSH(result->samples, result->n_samples) =
			(struct prom_point){ .ms = llround(parser->ms), .value = value };
}

static void take_of_reply(struct reply_parser *parser, const struct json_item *item)
{
	if (strcmp(item->key, "errorType") == 0)
		parser->reply->error_type = keep(parser, json_item_string(item));
	else if (strcmp(item->key, "error") == 0)
		parser->reply->error = keep(parser, json_item_string(item));
	else if (strcmp(item->key, "isPartial") == 0)
		parser->reply->partial = item->type == JSON_ITEM_TRUE;
}

static void enter_part(struct reply_parser *parser, const struct json_item *item)
{
	enum reply_part part = PART_UNKNOWN;

	for (size_t i = 0; i < ARRAY_SIZE(nesting) && !part; i++)
		if (nesting[i].parent == parser->parents[item->depth] &&
		    nesting[i].type == item->type && strcmp(nesting[i].key, item->key) == 0)
			part = nesting[i].part;
	parser->parents[item->depth + 1] = part;
	parser->reply->has_results |= part == PART_RESULTS;
	if (part == PART_SAMPLE)
		parser->n_in_sample = 0;
}

static int take_item(void *context, const struct json_item *item, struct error *err)
{
	struct reply_parser *parser = context;
	struct prom_reply *reply = parser->reply;

	if (item->type == JSON_ITEM_END || item->depth > DEEPEST_PART)
		return 0;
	enum reply_part parent = parser->parents[item->depth];

	if (parent == PART_SAMPLE)
		take_of_sample(parser, item);
	else if (parent == PART_LABELS && item->type == JSON_ITEM_STRING)
		*ARRAY_PUSH(parser->result->labels, parser->result->n_labels) =
			(struct prom_label){ .name = keep(parser, item->key),
					     .value = keep(parser, item->text) };
	else if (parent == PART_RESULTS)
		parser->result = ARRAY_PUSH(reply->results, reply->n_results);
	else if (parent == PART_WARNINGS && item->type == JSON_ITEM_STRING)
		text_printf(&reply->warnings, "%s%s", reply->warnings.length ? "; " : "",
			    item->text);
	else if (parent == PART_REPLY)
		take_of_reply(parser, item);
	if (item->type <= JSON_ITEM_ARRAY && item->depth < DEEPEST_PART)
		enter_part(parser, item);
	return 0;
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct prom_label *)left)->name,
		      ((const struct prom_label *)right)->name);
}

void prom_reply_parse(struct prom_reply *reply)
{
	struct reply_parser parser = { .reply = reply,
				       .kept_end = reply->body.data,
				       .parents = { PART_DOCUMENT } };
	struct json_reader *reader = json_reader_new(take_item, &parser);
	struct error ignored;

	if (json_reader_feed(reader, reply->body.data, reply->body.length, &ignored) < 0 ||
	    json_reader_end(reader, &ignored) < 0)
		prom_reply_free(reply);
	json_reader_free(reader);
	ARRAY_FOR_EACH(result, reply->results, reply->n_results)
		if (result->n_labels)
			qsort(result->labels, result->n_labels, sizeof(*result->labels),
			      compare_labels);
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
