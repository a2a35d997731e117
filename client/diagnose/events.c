/* hwtally events: the names that [events] and "encode" take. */
#include "base/log.h"
#include "base/strset.h"
#include "client/diagnose/machine.h"
#include "client/render/table.h"
#include "client/verb.h"
#include "source/event/event.h"
#include "source/event/pfm.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

struct event_search {
	struct pmu_list pmus;
	char *pattern;
	struct strset seen;
	struct table table;
};

/* An event that needs a value, or a PMU that is not here, is listed without a config. */
static void add_event(struct event_search *search, const char *spec, const char *source,
		      const char *description)
{
	struct event_list list;
	struct error err;

	if (fnmatch(search->pattern, spec, FNM_CASEFOLD) != 0 ||
	    !strset_add_new(&search->seen, spec))
		return;
	bool encoded = event_encode(&search->pmus, spec, &list, &err) == 0;
	char *config = encoded ? xasprintf("0x%" PRIx64, list.events->config[0]) : NULL;

	table_add_text(&search->table, spec);
	table_add_text(&search->table, source);
	table_add_text(&search->table, config);
	table_add_text(&search->table, encoded ? list.events->unit : NULL);
	table_add_text(&search->table, description);
	table_add_text(&search->table, *list.warning ? list.warning : NULL);
	free(config);
	free(list.events);
}

static void add_perf_names(struct event_search *search)
{
	struct event_pfm_entry *entries;
	size_t n = event_pfm_list("perf", &entries);

	for (const struct event_name *known = event_names; known->name; known++)
		add_event(search, known->name, "perf", known->description);
	/* libpfm4 has perf's generic cache events too. */
	for (size_t i = 0; i < n; i++)
		if (fnmatch("*-@(LOAD|STORE|PREFETCH)*", entries[i].event, FNM_EXTMATCH) == 0)
			add_event(search, entries[i].event, "perf", entries[i].description);
	free(entries);
}

static void add_aliases(struct event_search *search, const struct pmu *pmu)
{
	char *family = machine_pmu_family(pmu);
	char **aliases;
	size_t n = pmu_aliases(&search->pmus, pmu, &aliases);

	for (size_t i = 0; i < n; i++) {
		char *spec = xasprintf("%s/%s/", family, aliases[i]);
		char *terms = host_read_string(search->pmus.host, PMU_DIR "/%s/events/%s",
					       pmu->name, aliases[i]);

		add_event(search, spec, "sysfs", terms);
		free(terms);
		free(spec);
	}
	strings_free(aliases, n);
	free(family);
}

/* Only the events of this CPU's cores can do without their table's name. */
static void add_pfm_events(struct event_search *search, const char *tables)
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
		add_event(search, spec.data, "libpfm4", entries[i].description);
	}
	text_free(&spec);
	free(entries);
}

static void add_this_node(struct event_search *search)
{
	add_perf_names(search);
	for (size_t i = 0; i < search->pmus.n; i++)
		add_aliases(search, &search->pmus.pmus[i]);
	add_pfm_events(search, NULL);
	if (!pmu_count(&search->pmus, PMU_CORE))
		log_warning("this node cannot count the CPU's own events; see 'hwtally doctor'");
	else if (!event_pfm_core_table())
		log_warning("libpfm4 has no table for this CPU; give other events as rHEX");
}

static int run(const struct args *args, struct error *err)
{
	const char *typed = args->n_operands ? args->operands[0] : "";
	const char *colons = strstr(typed, "::");
	char *tables = colons ? xstrndup(typed, (size_t)(colons - typed)) : NULL;
	const char *name = colons ? colons + 2 : typed;
	const char *around = strpbrk(name, "*?[") ? "" : "*";
	struct event_search search = { .pattern = xasprintf("%.*s%s%s%s", (int)(name - typed),
							    typed, around, name, around) };

	pmu_list_refresh(&search.pmus, host_linux());
	table_add_column(&search.table, "event", "EVENT");
	table_add_column(&search.table, "source", "SOURCE");
	table_add_column(&search.table, "config", "CONFIG");
	table_add_column(&search.table, "unit", NULL);
	table_add_column(&search.table, "description", "MEANING");
	table_add_column(&search.table, "warning", NULL);
	if (tables)
		add_pfm_events(&search, tables);
	else
		add_this_node(&search);

	int status = search.seen.n ? table_print(&search.table, args->format, err)
				   : error_say(err, -ENOENT, "no event matches '%.80s'", typed);

	table_free(&search.table);
	strset_free(&search.seen);
	pmu_list_free(&search.pmus);
	free(search.pattern);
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
