/* hwtally encode: what perf_event_open is given for an event. */
#include "client/render/table.h"
#include "client/verb.h"
#include "source/event/definitions.h"
#include "source/event/event.h"

#include <inttypes.h>

static const struct option_spec option_json_format = { "format", "json|table|csv",
						       "JSON (default), a table or CSV" };

static const char *const columns[][2] = {
	{ "event", "EVENT" },
	{ "pmu", "PMU" },
	{ "type", "TYPE" },
	{ "config", "CONFIG" },
	{ "config1", "CONFIG1" },
	{ "config2", "CONFIG2" },
	{ "exclude_user" },
	{ "exclude_kernel" },
	{ NULL, "ONLY" },
	{ "scale" },
	{ "unit", "UNIT" },
	{ "foreign", "FOREIGN" },
	{ "warning" },
	{ "name" },
	{ "group" },
};

static void add_row(struct table *table, const struct definition *definition,
		    const struct event_list *list, const struct event *event)
{
	table_add_text(table, definition->text);
	table_add_text(table, event->pmu ? event->pmu->name : NULL);
	table_add_integer(table, event->type);
	for (size_t i = 0; i < ARRAY_SIZE(event->config); i++)
		table_printf(table, "0x%" PRIx64, event->config[i]);
	table_add_bool(table, event->exclude_user);
	table_add_bool(table, event->exclude_kernel);
	table_add_text(table, event->exclude_kernel ? "user" : event->exclude_user ? "kernel" : "");
	table_add_quantity(table, event->scale, "");
	table_add_text(table, event->unit);
	table_add_bool(table, event->foreign);
	table_add_text(table, *list->warning ? list->warning : NULL);
	table_add_text(table, definition->name);
	table_add_text(table, *list->group ? list->group : NULL);
}

static int add_rows(struct table *table, const struct pmu_list *pmus, const char *typed,
		    struct error *err)
{
	struct definitions events = { 0 };
	int status = event_definitions_add(&events, typed, err);

	for (size_t i = 0; i < events.n && status == 0; i++) {
		struct event_list list;

		status = event_encode(pmus, events.items[i].text, &list, err);
		ARRAY_FOR_EACH(event, list.events, list.n)
			add_row(table, &events.items[i], &list, event);
		free(list.events);
	}
	definitions_free(&events);
	return status;
}

static int run(const struct args *args, struct error *err)
{
	struct table table = { .hide_empty_columns = true };
	struct pmu_list pmus = { 0 };
	enum format format = FORMAT_JSON;
	int status = args_format(args, &option_json_format, &format, err);

	pmu_list_refresh(&pmus, host_linux());
	table_add_columns(&table, columns, ARRAY_SIZE(columns));
	for (char **spec = args->operands; *spec && status >= 0; spec++)
		status = add_rows(&table, &pmus, *spec, err);
	if (status >= 0)
		status = table_print(&table, format, err);
	table_free(&table);
	pmu_list_free(&pmus);
	return status;
}

const struct verb verb_encode = {
	.name = "encode",
	.operands = "SPEC...",
	.summary = "show an event's perf_event type and config",
	.description = "Shows the type and config that each event is opened with. SPEC is what\n"
		       "'perf stat -e' takes, or a libpfm4 name.\n"
		       "Example: hwtally encode skl::LONGEST_LAT_CACHE:MISS\n",
	.options = OPTIONS(&option_json_format),
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.run = run,
};
