/* hwtally metrics: the catalog, and what of it works on this node. */
#include "client/fetch/api.h"
#include "client/render/footnotes.h"
#include "client/render/table.h"
#include "client/verb.h"

static const struct option_spec option_verbose = { "verbose", NULL,
						   "add formulas, events and Prometheus names",
						   'v' };

/* The keys of an entry, in the order of the CSV columns, and their titles. */
static const char *const catalog_columns[][2] = {
	{ "metric", "METRIC" },
	{ "unit", "UNIT" },
	{ "level", "LEVEL" },
	{ "available" },
	{ "reason", "MISSING" },
	{ "description", "MEANING" },
	{ "additive" },
	{ "formula" },
	{ "events" },
	{ "prometheus" },
	{ "detail" },
};

static void add_field(struct table *table, const json_t *value)
{
	if (json_is_boolean(value)) {
		table_add_bool(table, json_is_true(value));
	} else if (json_is_array(value)) {
		char *list = reply_join(value, " ");

		table_add_text(table, list);
		free(list);
	} else {
		table_add_text(table, json_string_value(value));
	}
}

static void add_rows(struct text *out, const json_t *entries, enum format format)
{
	struct table table = { .hide_empty_columns = true, .width = output_screen().columns };
	struct footnotes footnotes = { 0 };

	table_add_columns(&table, catalog_columns, ARRAY_SIZE(catalog_columns));
	for (size_t row = 0; row < json_array_size(entries); row++) {
		const json_t *entry = json_array_get(entries, row);
		const char *reason = reply_string(entry, "reason");
		const char *detail = reply_string(entry, "detail");

		for (size_t i = 0; i < ARRAY_SIZE(catalog_columns); i++)
			add_field(&table, json_object_get(entry, catalog_columns[i][0]));
		if (reason && detail && format == FORMAT_TABLE)
			footnotes_add(&footnotes, reply_string(entry, "metric"), reason, detail);
	}
	table_render(&table, format, out);
	footnotes_finish(&footnotes, table.width, out);
	table_free(&table);
}

/* Every field that is set, one under the other. */
static void add_card(struct text *out, const json_t *entry)
{
	struct table table = table_of_topics();

	for (size_t i = 0; i < ARRAY_SIZE(catalog_columns); i++) {
		const json_t *value = json_object_get(entry, catalog_columns[i][0]);

		if (json_is_string(value) || json_is_boolean(value) || json_array_size(value)) {
			table_add_text(&table, catalog_columns[i][0]);
			add_field(&table, value);
		}
	}
	text_add(out, out->length ? "\n" : "");
	table_render(&table, FORMAT_TABLE, out);
	table_free(&table);
}

static int add_catalog(struct text *out, const struct args *args, json_t *json, struct error *err)
{
	const json_t *entries = json_object_get(json, "metrics");
	int status = reply_unpack(json, err, "{s:[]}", "metrics");
	const char *name;

	for (size_t i = 0; i < json_array_size(entries) && status == 0; i++)
		status = reply_unpack(json_array_get(entries, i), err, "{s:s}", "metric", &name);
	if (status < 0 || args->format == FORMAT_JSON)
		return status;
	if (args->format == FORMAT_TABLE && args_value(args, &option_verbose))
		for (size_t i = 0; i < json_array_size(entries); i++)
			add_card(out, json_array_get(entries, i));
	else
		add_rows(out, entries, args->format);
	return 0;
}

static int run(const struct args *args, struct error *err)
{
	const struct api_request request = { "/v1/metrics",
					     { { "metrics", args_value(args, &option_metrics) } } };

	return api_show(args, &request, add_catalog, err);
}

const struct verb verb_metrics = {
	.name = "metrics",
	.summary = "list the metrics, and say which work here",
	.description = "Lists each metric with its unit, its finest level and its meaning.\n"
		       "Example: hwtally metrics -v -m cpu.flops\n",
	.options = OPTIONS(&option_metrics, &option_verbose, &option_format),
	.run = run,
};
