/* hwtally doctor: why each missing metric is missing, and what to do about it. */
#include "client/diagnose/findings.h"
#include "client/diagnose/report.h"
#include "client/verb.h"

#include <string.h>

static void add_records(struct text *out, enum format format, const struct probe *probe,
			const struct findings *all)
{
	static const char *const keys[] = { "metric", "available", "scope", "reason",
					    "detail", "remedy",	   "view" };
	struct table table = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		table_add_column(&table, keys[i], NULL);
	for (size_t i = 0; i < all->n_findings; i++) {
		const struct finding *finding = &all->findings[i];
		struct cause cause =
			finding->cause < 0 ? (struct cause){ 0 } : all->causes[finding->cause];

		table_add_text(&table, finding->metric);
		table_add_bool(&table, finding->available);
		table_add_text(&table, finding->scopes ? finding->scopes : "node");
		table_add_text(&table, cause.reason);
		table_add_text(&table, cause.detail);
		table_add_text(&table, cause.remedy);
		table_add_text(&table, report_view(probe));
	}
	report_add_table(out, format, "metrics", &table);
	if (format == FORMAT_JSON)
		text_add(out, "}\n");
}

/* NULL if no metric has that cause. The caller frees it. */
static char *list_metrics(const struct findings *all, long cause)
{
	struct text list = { 0 };

	for (size_t i = 0; i < all->n_findings; i++) {
		const struct finding *finding = &all->findings[i];

		if (finding->cause != cause)
			continue;
		text_printf(&list, "%s%s", list.length ? ", " : "", finding->metric);
		if (finding->scopes)
			text_printf(&list, " (on %s)", finding->scopes);
	}
	return list.data;
}

static bool repeats_a_cause(const struct findings *all, const char *note)
{
	for (size_t i = 0; i < all->n_causes; i++)
		if (strstr(note, all->causes[i].detail))
			return true;
	return false;
}

static void add_prose(struct text *out, const struct probe *probe, const struct findings *all)
{
	struct table table = report_topics();
	char *available = list_metrics(all, -1);

	report_add_topic(&table, "Available", available ? available : "nothing");
	free(available);
	for (size_t i = 0; i < all->n_causes; i++) {
		const struct cause *cause = &all->causes[i];
		char *metrics = list_metrics(all, (long)i);
		char *why = xasprintf("%s: %s", cause->reason, cause->detail);
		bool missing = reason_from_name(cause->reason) != REASON_NONE;

		report_add_topic(&table, "", "");
		report_add_topic(&table, missing ? "Missing" : "Suspect", metrics);
		report_add_topic(&table, "  Cause", why);
		report_add_topic(&table, "  Remedy", cause->remedy);
		free(why);
		free(metrics);
	}
	for (size_t i = 0; i < probe->notes.n; i++) {
		if (repeats_a_cause(all, probe->notes.list[i]))
			continue;
		report_add_topic(&table, "", "");
		report_add_topic(&table, "Note", probe->notes.list[i]);
	}
	report_add_table(out, FORMAT_TABLE, NULL, &table);
}

static int print_report(enum format format, const struct probe *probe,
			const struct observation *observation, struct error *err)
{
	struct machine machine;
	struct text out = { 0 };

	machine_read(&machine, host_linux());

	const struct machine *known = probe->remote ? NULL : &machine;
	struct findings all = findings_make(observation, known, !probe->daemon);

	report_add_head(&out, format, probe, known);
	if (format == FORMAT_TABLE)
		add_prose(&out, probe, &all);
	else
		add_records(&out, format, probe, &all);
	findings_free(&all);
	machine_free(&machine);
	return output_finish(&out, err);
}

static int run(const struct args *args, struct error *err)
{
	struct observation observation = { 0 };
	struct probe *probe = NULL;
	int status = probe_open(args, &(struct settings){ .defaults = true }, &probe, err);

	if (status == 0)
		status = probe->ops->glance(probe, &observation, err);
	if (status == 0)
		status = print_report(args->format, probe, &observation, err);
	observation_free(&observation);
	probe_close(probe);
	return status;
}

const struct verb verb_doctor = {
	.name = "doctor",
	.summary = "say why metrics are missing, and how to get them",
	.description =
		"Explains each missing metric, with its remedy. It shows what the daemon sees,\n"
		"or without one counts for a moment itself. It changes nothing.\n",
	.options = OPTIONS(&option_local, &option_format),
	.run = run,
};
