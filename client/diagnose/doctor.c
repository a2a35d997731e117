/* hwtally doctor: why each missing metric is missing, and what to do about it. */
#include "client/diagnose/diagnosis.h"
#include "client/diagnose/printout.h"
#include "client/verb.h"

#include <string.h>

static void add_records(struct text *out, enum format format, const struct probe *probe,
			const struct diagnosis *diagnosis)
{
	static const char *const keys[] = { "metric", "available", "scope", "reason",
					    "detail", "remedy",	   "view" };
	struct table table = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		table_add_column(&table, keys[i], NULL);
	for (size_t i = 0; i < diagnosis->n_statuses; i++) {
		const struct metric_status *status = &diagnosis->statuses[i];
		struct cause cause =
			status->cause < 0 ? (struct cause){ 0 } : diagnosis->causes[status->cause];

		table_add_text(&table, status->metric);
		table_add_bool(&table, status->available);
		table_add_text(&table, status->scopes ? status->scopes : "node");
		table_add_text(&table, cause.reason);
		table_add_text(&table, cause.detail);
		table_add_text(&table, cause.remedy);
		table_add_text(&table, printout_view(probe));
	}
	printout_add_table(out, format, "metrics", &table);
	if (format == FORMAT_JSON)
		text_add(out, "}\n");
}

/* The metrics with that cause, or NULL if there are none. The caller frees the list. */
static char *list_metrics(const struct diagnosis *diagnosis, long cause)
{
	struct text list = { 0 };

	for (size_t i = 0; i < diagnosis->n_statuses; i++) {
		const struct metric_status *status = &diagnosis->statuses[i];

		if (status->cause != cause)
			continue;
		text_printf(&list, "%s%s", list.length ? ", " : "", status->metric);
		if (status->scopes)
			text_printf(&list, " (on %s)", status->scopes);
	}
	return list.data;
}

static bool repeats_a_cause(const struct diagnosis *diagnosis, const char *note)
{
	for (size_t i = 0; i < diagnosis->n_causes; i++)
		if (strstr(note, diagnosis->causes[i].detail))
			return true;
	return false;
}

static void add_text(struct text *out, const struct probe *probe, const struct diagnosis *diagnosis)
{
	struct table table = printout_topics();
	char *available = list_metrics(diagnosis, -1);

	printout_add_topic(&table, "Available", available ? available : "nothing");
	free(available);
	for (size_t i = 0; i < diagnosis->n_causes; i++) {
		const struct cause *cause = &diagnosis->causes[i];
		char *metrics = list_metrics(diagnosis, (long)i);
		bool missing = reason_from_name(cause->reason) != REASON_NONE;

		printout_add_topic(&table, "", "");
		printout_add_topic(&table, missing ? "Missing" : "Suspect", metrics);
		table_add_topic(&table, "  Cause", "%s: %s", cause->reason, cause->detail);
		printout_add_topic(&table, "  Remedy", cause->remedy);
		free(metrics);
	}
	for (size_t i = 0; i < probe->notes.n; i++) {
		if (repeats_a_cause(diagnosis, probe->notes.list[i]))
			continue;
		printout_add_topic(&table, "", "");
		printout_add_topic(&table, "Note", probe->notes.list[i]);
	}
	printout_add_table(out, FORMAT_TABLE, NULL, &table);
}

static int print_diagnosis(enum format format, const struct probe *probe,
			   const struct series_set *observation, struct error *err)
{
	struct machine_info machine;
	struct text out = { 0 };

	machine_read(&machine, host_linux());

	const struct machine_info *known = probe->remote ? NULL : &machine;
	struct diagnosis diagnosis = diagnosis_make(observation, known, !probe->daemon);

	printout_add_head(&out, format, probe, known);
	if (format == FORMAT_TABLE)
		add_text(&out, probe, &diagnosis);
	else
		add_records(&out, format, probe, &diagnosis);
	diagnosis_free(&diagnosis);
	machine_free(&machine);
	return output_finish(&out, err);
}

static int run(const struct args *args, struct error *err)
{
	struct series_set observation = { 0 };
	struct probe *probe = NULL;
	int status = probe_open(args, &(struct settings){ .defaults = true }, &probe, err);

	if (status == 0)
		status = probe->ops->sample(probe, &observation, err);
	if (status == 0)
		status = print_diagnosis(args->format, probe, &observation, err);
	series_set_free(&observation);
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
