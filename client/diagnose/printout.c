/* The output that doctor and selftest share. */
#include "client/diagnose/printout.h"

#include "base/json_writer.h"
#include "source/event/pfm.h"

#include <inttypes.h>
#include <string.h>

/* The output gets pasted into mail, so its lines are short even where there is no terminal. */
#define PLAIN_WIDTH 100

const char *printout_view(const struct probe *probe)
{
	return probe->daemon ? "daemon" : "local";
}

struct table printout_topics(void)
{
	struct table table = table_of_topics();

	table.width = table.width ?: PLAIN_WIDTH;
	return table;
}

void printout_add_topic(struct table *table, const char *topic, const char *text)
{
	if (text)
		table_add_topic(table, topic, "%s", text);
}

void printout_add_table(struct text *out, enum format format, const char *key, struct table *table)
{
	if (format == FORMAT_JSON)
		text_printf(out, ",\n\"%s\":", key);
	else if (format == FORMAT_TABLE && out->length && table->n_cells)
		text_add(out, "\n");
	table_render(table, format, out);
	table_free(table);
}

/* Uncore PMUs of one family are named once, with their count. */
static char *list_pmus(const struct pmu_list *pmus)
{
	struct text list = { 0 };

	for (size_t first = 0, end = 1; first < pmus->n; first = end++) {
		char *family = machine_pmu_family(&pmus->pmus[first]);

		while (end < pmus->n && pmu_in_family(&pmus->pmus[end], family))
			end++;
		text_printf(&list, "%s%s", first ? ", " : "", family);
		if (end - first > 1)
			text_printf(&list, " (%zu)", end - first);
		free(family);
	}
	return list.data;
}

static const char *on_or_off(int setting)
{
	return setting == MACHINE_UNKNOWN ? NULL : setting ? "on" : "off";
}

static void add_json_facts(struct text *out, const struct machine_info *machine)
{
	json_t *pmus = json_array();

	for (size_t i = 0; i < machine->pmus.n; i++)
		json_array_append_new(pmus, json_string(machine->pmus.pmus[i].name));
	json_t *facts = json_pack(
		"{s:s?, s:s?, s:s?, s:s?, s:s?, s:s?, s:o, s:o?, s:s?, s:b, s:b, s:b, s:b, s:I}",
		"cpu", machine->cpu, "smt", on_or_off(machine->smt), "libpfm4_table",
		event_pfm_core_table(), "kernel", machine->kernel, "hypervisor",
		machine->hypervisor, "container", machine->container, "pmus", pmus, "paranoid",
		machine->paranoid == MACHINE_UNKNOWN ? NULL : json_integer(machine->paranoid),
		"nmi_watchdog", on_or_off(machine->watchdog), "cap_perfmon", machine->cap_perfmon,
		"cap_sys_admin", machine->cap_sys_admin, "seccomp", machine->seccomp,
		"user_namespace", machine->user_namespace, "open_files",
		(json_int_t)machine->open_files);
	char *text = json_dumps(facts, JSON_COMPACT);

	text_add(out, text ? text : "null");
	free(text);
	json_decref(facts);
}

static void add_facts(struct table *table, const struct machine_info *machine, bool counted_here)
{
	const char *pfm_table = event_pfm_core_table();
	char *pmus = list_pmus(&machine->pmus);

	printout_add_topic(table, "CPU", machine->cpu);
	printout_add_topic(table, "SMT", on_or_off(machine->smt));
	printout_add_topic(table, "libpfm4 table", pfm_table ? pfm_table : "none for this CPU");
	printout_add_topic(table, "Kernel", machine->kernel);
	printout_add_topic(table, "Hypervisor", machine->hypervisor);
	printout_add_topic(table, "Container", machine->container);
	printout_add_topic(table, "PMUs", pmus ? pmus : "none");
	if (machine->paranoid != MACHINE_UNKNOWN)
		table_add_topic(table, "Paranoid level", "%d", machine->paranoid);
	printout_add_topic(table, "NMI watchdog", on_or_off(machine->watchdog));
	if (counted_here)
		table_add_topic(table, "This process",
				"%s CAP_PERFMON, %s CAP_SYS_ADMIN, %s%sat most %" PRIu64
				" open files",
				machine->cap_perfmon ? "has" : "lacks",
				machine->cap_sys_admin ? "has" : "lacks",
				machine->seccomp ? "under a seccomp filter, " : "",
				machine->user_namespace ? "in a user namespace, " : "",
				machine->open_files);
	free(pmus);
}

static void add_text_head(struct text *out, const struct probe *probe,
			  const struct machine_info *machine)
{
	struct table table = printout_topics();

	if (probe->daemon)
		table_add_topic(&table, "View",
				"the daemon's (%s), which may count more than you can; --local "
				"gives your own",
				probe->daemon);
	else
		table_add_topic(&table, "View",
				"this command's own (" PACKAGE_STRING
				"), with your privileges and the default settings");
	printout_add_topic(&table, "Host", probe->host_name);
	if (machine)
		add_facts(&table, machine, !probe->daemon);
	else
		printout_add_topic(&table, "",
				   "Run this there, for the facts about it and exact remedies.");
	printout_add_table(out, FORMAT_TABLE, NULL, &table);
}

void printout_add_head(struct text *out, enum format format, const struct probe *probe,
		       const struct machine_info *machine)
{
	if (format == FORMAT_TABLE)
		add_text_head(out, probe, machine);
	if (format != FORMAT_JSON)
		return;
	text_add(out, "{\"version\":\"" PACKAGE_VERSION "\"");
	json_add_string(out, "view", printout_view(probe));
	json_add_string(out, "daemon", probe->daemon);
	json_add_string(out, "host", probe->host_name);
	text_add(out, ",\n\"machine\":");
	if (machine)
		add_json_facts(out, machine);
	else
		text_add(out, "null");
	text_add(out, ",\n\"notes\":[");
	for (size_t i = 0; i < probe->notes.n; i++) {
		text_add(out, i ? "," : "");
		text_add_json(out, probe->notes.list[i]);
	}
	text_add(out, "]");
}
