/* hwtally encode: what perf_event_open is given for an event. */
#include "client/render/table.h"
#include "client/verb.h"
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
};

static void add_row(struct table *table, const char *spec, const struct event *event,
		    const char *warning)
{
	table_add_text(table, spec);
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
	table_add_text(table, *warning ? warning : NULL);
}

static int run(const struct args *args, struct error *err)
{
	struct table table = { .hide_empty_columns = true };
	struct pmu_list pmus = { 0 };
	enum format format = FORMAT_JSON;
	int status = args_format(args, &option_json_format, &format, err);

	pmu_list_refresh(&pmus, host_linux());
	table_add_columns(&table, columns, ARRAY_SIZE(columns));
	for (char **spec = args->operands; *spec && status >= 0; spec++) {
		struct event_list list;

		status = event_encode(&pmus, *spec, &list, err);
		for (size_t i = 0; i < list.n; i++)
			add_row(&table, *spec, &list.events[i], list.warning);
		free(list.events);
	}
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
	.description = "Shows the type and config that each event is opened with. SPEC is a perf\n"
		       "name, PMU/ALIAS/, PMU/TERM=VALUE,.../, rHEX or a libpfm4 name.\n"
		       "Example: hwtally encode skl::LONGEST_LAT_CACHE:MISS\n",
	.options = OPTIONS(&option_json_format),
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.run = run,
};
