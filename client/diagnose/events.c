/* hwtally events: the names that [events] and "encode" take. */
#include "base/log.h"
#include "base/strset.h"
#include "client/diagnose/machine.h"
#include "client/render/table.h"
#include "client/verb.h"
#include "source/event/definitions.h"
#include "source/event/event.h"
#include "source/event/pfm.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

struct event_matches {
	struct pmu_list pmus;
	char *pattern;
	struct strset seen;
	struct table table;
};

/* An event that needs a value, or a PMU that is not here, is listed without a config. */
static void add_event(struct event_matches *matches, const char *spec, const char *source,
		      const char *description)
{
	struct event_list list;
	struct error err;

	if (fnmatch(matches->pattern, spec, FNM_CASEFOLD) != 0 ||
	    !strset_add_new(&matches->seen, spec))
		return;
	bool encoded = event_encode(&matches->pmus, spec, &list, &err) == 0;
	char *config = encoded ? xasprintf("0x%" PRIx64, list.events->config[0]) : NULL;

	table_add_text(&matches->table, spec);
	table_add_text(&matches->table, source);
	table_add_text(&matches->table, config);
	table_add_text(&matches->table, encoded ? list.events->unit : NULL);
	table_add_text(&matches->table, description);
	table_add_text(&matches->table, *list.warning ? list.warning : NULL);
	free(config);
	free(list.events);
}

static void add_perf_names(struct event_matches *matches)
{
	struct event_pfm_entry *entries;
	size_t n = event_pfm_list("perf", &entries);

	for (const struct event_name *known = event_names; known->name; known++)
		add_event(matches, known->name, "perf", known->description);
	/* libpfm4 has perf's generic cache events too. */
	for (size_t i = 0; i < n; i++)
		if (fnmatch("*-@(LOAD|STORE|PREFETCH)*", entries[i].event, FNM_EXTMATCH) == 0)
			add_event(matches, entries[i].event, "perf", entries[i].description);
	free(entries);
}

static void add_aliases(struct event_matches *matches, const struct pmu *pmu)
{
	char *family = machine_pmu_family(pmu);
	char **aliases;
	size_t n = pmu_aliases(&matches->pmus, pmu, &aliases);

	for (size_t i = 0; i < n; i++) {
		char *spec = xasprintf("%s/%s/", family, aliases[i]);
		char *terms = host_read_string(matches->pmus.host, PMU_DIR "/%s/events/%s",
					       pmu->name, aliases[i]);

		add_event(matches, spec, "sysfs", terms);
		free(terms);
		free(spec);
	}
	strings_free(aliases, n);
	free(family);
}

/* Only the events of this CPU's cores can do without their table's name. */
static void add_pfm_events(struct event_matches *matches, const char *tables)
{
	const char *core = tables ? NULL : event_pfm_core_table();
	struct event_pfm_entry *entries;
	struct text spec = { 0 };
	size_t n = event_pfm_list(tables, &entries);

	for (size_t i = 0; i < n; i++) {
		text_clear(&spec);
		if (!core || strcmp(entries[i].table, core) != 0)
			text_printf(&spec, "%s::", entries[i].table);
		text_add(&spec, entries[i].event);
		if (entries[i].umask)
			text_printf(&spec, ":%s", entries[i].umask);
		add_event(matches, spec.data, "libpfm4", entries[i].description);
	}
	text_free(&spec);
	free(entries);
}

static void add_this_node(struct event_matches *matches)
{
	add_perf_names(matches);
	for (size_t i = 0; i < matches->pmus.n; i++)
		add_aliases(matches, &matches->pmus.pmus[i]);
	add_pfm_events(matches, NULL);
	if (!pmu_count(&matches->pmus, PMU_CORE))
		log_warning("this node cannot count the CPU's own events; see 'hwtally doctor'");
	else if (!event_pfm_core_table())
		log_warning("libpfm4 has no table for this CPU; give other events as rHEX");
}

/* Where no name matches, the user may have typed events as for -e, and wants to know of those. */
static int add_as_typed(struct event_matches *matches, const char *typed, struct error *err)
{
	struct definitions events = { 0 };
	int status = event_definitions_add(&events, typed, err);

	string_replace(&matches->pattern, xstrdup("*"));
	for (size_t i = 0; i < events.n && status == 0; i++) {
		struct event_list list;

		status = event_encode(&matches->pmus, events.items[i].text, &list, err);
		free(list.events);
		add_event(matches, events.items[i].text, "typed", NULL);
	}
	definitions_free(&events);
	if (status == 0)
		return 0;
	error_prefix(err, "no event matches '%.80s'", typed);
	return -ENOENT;
}

static int run(const struct args *args, struct error *err)
{
	const char *typed = args->n_operands ? args->operands[0] : "";
	const char *colons = strstr(typed, "::");
	char *tables = colons ? xstrndup(typed, (size_t)(colons - typed)) : NULL;
	const char *name = colons ? colons + 2 : typed;
	const char *around = strpbrk(name, "*?[") ? "" : "*";
	struct event_matches matches = { .pattern = xasprintf("%.*s%s%s%s", (int)(name - typed),
							      typed, around, name, around) };

	pmu_list_refresh(&matches.pmus, host_linux());
	table_add_column(&matches.table, "event", "EVENT");
	table_add_column(&matches.table, "source", "SOURCE");
	table_add_column(&matches.table, "config", "CONFIG");
	table_add_column(&matches.table, "unit", NULL);
	table_add_column(&matches.table, "description", "MEANING");
	table_add_column(&matches.table, "warning", NULL);
	if (tables)
		add_pfm_events(&matches, tables);
	else
		add_this_node(&matches);

	int status = matches.seen.n ? 0 : add_as_typed(&matches, typed, err);

	if (status == 0)
		status = table_print(&matches.table, args->format, err);
	table_free(&matches.table);
	strset_free(&matches.seen);
	pmu_list_free(&matches.pmus);
	free(matches.pattern);
	free(tables);
	return status;
}

const struct verb verb_events = {
	.name = "events",
	.operands = "[PATTERN]",
	.summary = "list the events that can be named",
	.description =
		"Lists perf's names, the kernel's aliases and libpfm4's events for this CPU.\n"
		"PATTERN is part of a name or a shell pattern; 'skl::*' lists another CPU's.\n",
	.options = OPTIONS(&option_format),
	.max_operands = 1,
	.run = run,
};
