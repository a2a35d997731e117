/* Values as Prometheus series. What adds up is a counter, so rate() is right at any interval. */
#include "format/prometheus.h"

#include <math.h>
#include <string.h>

#define WALL_FAMILY "hwtally_job_wall_seconds"
#define LONGEST_HOSTS 1024 /* bytes of a label that each of the hosts sends */

bool family_is_counter(const char *name)
{
	const char *end = strrchr(name, '_');

	return end && strcmp(end, "_total") == 0;
}

static const struct {
	const char *of_node; /* NULL for a flag that only jobs have */
	const char *of_job, *help;
} flag_families[N_FLAGS] = {
	[FLAG_IMPLAUSIBLE] = { "hwtally_implausible", "hwtally_job_implausible",
			       "1 for a value that cannot be true" },
	[FLAG_SHARED] = { NULL, "hwtally_job_shared",
			  "1 for a job's value to which others contribute" },
	[FLAG_ESTIMATED] = { NULL, "hwtally_job_estimated",
			     "1 for a value of which a part was inferred, not measured" },
	[FLAG_PARTIAL] = { "hwtally_partial", "hwtally_job_partial",
			   "1 for a value that leaves out a part which could not be counted" },
};

const char *job_flag_family(enum flag flag)
{
	return flag_families[flag].of_job;
}

bool label_names_a_value(const char *name)
{
	static const char *const names[] = { "metric", "event", "operand", "formula",
					     "reason", "scope", "jobid",   "xid" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

struct prom_family prometheus_family(const struct metric *metric)
{
	if (metric->prometheus)
		return (struct prom_family){ metric->prometheus,
					     .counter = family_is_counter(metric->prometheus) };
	if (metric->kind == METRIC_EVENT)
		return (struct prom_family){ "hwtally_event_total",
					     "Counts of the events in [events]", "event",
					     metric->name + strlen(CATALOG_EVENT_PREFIX), true };
	if (metric->kind == METRIC_OPERAND)
		return (struct prom_family){ "hwtally_operand_total",
					     "Counts that the ratios are made of", "operand",
					     metric->name, true };
	/* A difference can fall, which rate() would take for a restart. */
	if (metric->additive && formula_only_adds(metric->compiled))
		return (struct prom_family){ "hwtally_custom_total",
					     "The site's own metrics that add up", "metric",
					     metric->name, true };
	return (struct prom_family){ "hwtally_custom_value", "The site's other metrics", "metric",
				     metric->name, false };
}

static void add_label(struct text *out, bool *first, const char *name, const char *value)
{
	if (!name)
		return;
	text_printf(out, "%c%s=", *first ? '{' : ',', name);
	text_add_label(out, value);
	*first = false;
}

void sample_add_series(const struct prom_sample *sample, struct text *out)
{
	bool first = true;

	text_add(out, sample->family.name);
	add_label(out, &first, sample->family.label, sample->family.value);
	for (size_t i = 0; i < SAMPLE_MAX_LABELS; i++)
		add_label(out, &first, sample->labels[i].name, sample->labels[i].value);
	text_add(out, first ? "" : "}");
}

struct plan *exposition_plan(struct layout *layout, enum level by, const struct scope *scope)
{
	struct plan *plan = plan_for_metrics(layout, NULL, 0, by, scope);

	for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
		const struct metric *metric = layout->catalog.metrics[i];
		bool apart = metric->level == LEVEL_DEVICE || metric->level == LEVEL_NUMA;

		if (metric->kind != METRIC_TERM && !metric->absent)
			plan_add_metrics(plan, &metric, 1, apart ? metric->level : by, scope);
	}
	return plan;
}

double exposition_measured_seconds(const struct plan_output *output, const struct delta *delta)
{
	double longest_ns[FORMULA_MAX_OPERANDS] = { 0 }, ns = INFINITY;

	if (!output->metric->compiled)
		return 0;
	for (size_t i = 0; i < output->value.n; i++) {
		const struct plan_term *term = &output->value.terms[i];

		longest_ns[term->operand] = fmax(longest_ns[term->operand],
						 delta->words[term->row_word + ROW_MEASURED_NS]);
	}
	for (size_t i = 0; i < output->metric->compiled->n_operands; i++)
		ns = fmin(ns, longest_ns[i]);
	return ns / 1e9;
}

static void put(const struct prom_sink *sink, struct prom_family family, const char *label,
		const char *value, double number)
{
	sink->take(sink->context, &(struct prom_sample){ family, number, { { label, value } } });
}

static struct prom_family about(const struct metric *metric, const char *name, const char *help)
{
	return (struct prom_family){ name, help, "metric", metric->name, family_is_counter(name) };
}

static struct prom_family described(const struct metric *metric)
{
	struct prom_family family = prometheus_family(metric);

	if (!family.help)
		family.help = metric->description ? metric->description : metric->name;
	return family;
}

/*
 * socket="1" for a whole socket, device="eth0" for a named device of the metric's kind, both for a
 * GPU, nothing for the node, and otherwise as scope="cpu0-3".
 */
static void put_scoped(const struct prom_sink *sink, struct prom_family family,
		       const struct plan *plan, const struct plan_output *output, double number)
{
	const char *key = topology_device_key(&plan->layout->topology, output->level, output->id);
	const char *level = level_name(output->level);
	const char *id = string_after(output->scope, level);

	if (key && output->level == LEVEL_GPU)
		sink->take(sink->context,
			   &(struct prom_sample){
				   family, number, { { level, id }, { "device", key } } });
	else if (key && output->metric->builtin->device_kind)
		put(sink, family, "device", device_name(key), number);
	else if (!id || id[strspn(id, "0123456789")])
		put(sink, family, "scope", output->scope, number);
	else
		put(sink, family, *id ? level : NULL, id, number);
}

/* Whether a reader can work a gauge out over any time, and over many nodes, from counters. */
static bool rests_on_counters(const struct metric *metric, const struct catalog *catalog)
{
	for (size_t i = 0; i < metric->compiled->n_operands; i++) {
		const struct metric *operand =
			catalog_find(catalog, metric->compiled->operands[i].name);

		if (!operand || operand->kind == METRIC_TERM || !operand->additive)
			return false;
	}
	return true;
}

static void put_formula(const struct prom_sink *sink, const struct metric *metric,
			const struct catalog *catalog)
{
	if (!metric->compiled || prometheus_family(metric).counter ||
	    !rests_on_counters(metric, catalog))
		return;
	char *formula = formula_spell(metric->compiled);

	put(sink, about(metric, "hwtally_formula_info", "How a gauge follows from counters' rates"),
	    "formula", formula, 1);
	free(formula);
}

static bool is_averaged(const char *name, const struct catalog *catalog)
{
	for (size_t m = 0; m < catalog->n_metrics; m++) {
		const struct formula *formula = catalog->metrics[m]->compiled;

		for (size_t i = 0; formula && i < formula->n_operands; i++)
			if (formula->operands[i].mean &&
			    strcmp(formula->operands[i].name, name) == 0)
				return true;
	}
	return false;
}

static void put_output(const struct prom_sink *sink, const struct plan *plan,
		       const struct plan_output *output, const struct result *result)
{
	const struct metric *metric = output->metric;
	struct prom_family family = described(metric);

	put_scoped(sink, family, plan, output, family.counter ? result->count : result->value);
	if (family.counter)
		put_scoped(sink,
			   about(metric, "hwtally_measured_seconds_total",
				 "The time in which a counter was counting"),
			   plan, output, result->seconds);
	if (metric_is_public(metric) && result->coverage < 1)
		put_scoped(sink,
			   about(metric, "hwtally_coverage",
				 "Share of the last interval in which a metric was really counted, "
				 "where that is not all of it"),
			   plan, output, result->coverage);
	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		if (result->flags >> flag & 1 && flag_families[flag].of_node)
			put_scoped(sink,
				   about(metric, flag_families[flag].of_node,
					 flag_families[flag].help),
				   plan, output, 1);
}

/* A GPU's number shifts when another comes or goes, and this shows it. */
static void put_gpus(const struct prom_sink *sink, const struct topology *topology)
{
	for (size_t i = 0; i < topology->gpus.n; i++) {
		char *number = xasprintf("%zu", i);
		struct prom_family info = { "hwtally_gpu_info", "The PCI address of each GPU",
					    "gpu", number };

		put(sink, info, "address", topology->gpus.list[i], 1);
		free(number);
	}
}

void expose_node(const struct prom_sink *sink, const struct plan *plan,
		 const struct result *results, double seconds)
{
	const struct catalog *catalog = &plan->layout->catalog;
	unsigned int reported = 0; /* the reasons given for the current metric */
	bool averaged = false;

	for (size_t i = 0; i < plan->n_outputs; i++) {
		const struct plan_output *output = &plan->outputs[i];
		const struct metric *metric = output->metric;
		enum reason reason = results[i].reason;

		if (i == 0 || metric != output[-1].metric) {
			reported = 0;
			averaged = metric->additive && is_averaged(metric->name, catalog);
			put_formula(sink, metric, catalog);
		}
		if (!reason)
			put_output(sink, plan, output, &results[i]);
		else if (metric_is_public(metric) && !(reported >> reason & 1))
			put(sink,
			    about(metric, "hwtally_unavailable",
				  "1 for a metric that is missing, with the reason"),
			    "reason", reason_name(reason), 1);
		if (!reason && averaged)
			put_scoped(
				sink,
				(struct prom_family){ "hwtally_operand_rows",
						      "How many CPUs or devices avg() divides by",
						      "operand", metric->name },
				plan, output, (double)output->value.n);
		reported |= 1U << reason;
	}
	put_gpus(sink, &plan->layout->topology);
	put(sink,
	    (struct prom_family){ "hwtally_seconds_total",
				  "The time that the counters have run for", .counter = true },
	    NULL, NULL, seconds);
}

static void put_of_job(const struct prom_sink *sink, const struct job_record *job, const char *name,
		       const char *help, double number)
{
	put(sink, (struct prom_family){ name, help, .counter = family_is_counter(name) }, "jobid",
	    job->id, number);
}

static void put_job_flag(const struct prom_sink *sink, const struct job_record *job,
			 const char *metric, enum flag flag, bool set)
{
	put(sink,
	    (struct prom_family){ flag_families[flag].of_job, flag_families[flag].help, "metric",
				  metric },
	    "jobid", job->id, set);
}

/* An unknown outcome has no series, or a job whose outcome is told late would count twice. */
static void put_end(const struct prom_sink *sink, const struct job_record *job)
{
	struct signal_name signal = signal_name(job->signal);
	struct prom_sample outcome = { { "hwtally_job_outcome",
					 "1 for an ended job, with how it ended" },
				       1,
				       { { "jobid", job->id },
					 { "outcome", job_outcome_names[job->outcome] },
					 { job->signal ? "signal" : NULL, signal.text } } };
	bool known = job->outcome != OUTCOME_UNKNOWN;

	put_of_job(sink, job, "hwtally_job_stop_time_seconds", "When a job ended, in Unix time",
		   (double)job->stop_ns / 1e9);
	if (known || job->signal)
		sink->take(sink->context, &outcome);
	/* A job may exit with 0 when it is told to stop, and a query would take 0 for success. */
	if (job->exit_status > 0 ||
	    (job->exit_status == 0 && (!known || job->outcome == OUTCOME_COMPLETED)))
		put_of_job(sink, job, "hwtally_job_exit_status", "What a job exited with",
			   job->exit_status);
}

void expose_job(const struct prom_sink *sink, const struct job_record *job)
{
	struct prom_sample info = { { "hwtally_job_info",
				      "1 while a job runs, and 0 once it has ended" },
				    !job->stop_ns,
				    { { "jobid", job->id },
				      { "kind", job_kind_names[job->kind] },
				      { "user", job->user ? job->user : "" },
				      { "attribution", attribution_names[job->attribution] } } };

	sink->take(sink->context, &info);
	put_of_job(sink, job, "hwtally_job_start_time_seconds", "When a job began, in Unix time",
		   (double)job->start_ns / 1e9);
	put_of_job(sink, job, WALL_FAMILY, "How long a job has run", job->wallclock);
	put_of_job(sink, job, "hwtally_job_cpus", "How many CPUs a job may use",
		   (double)idset_count(&job->cpus));
	if (job->stop_ns)
		put_end(sink, job);
}

/* Jobs have families of their own, so that a sum over the node's counts nothing twice. */
void expose_job_result(const struct prom_sink *sink, const struct job_record *job,
		       const struct metric *metric, const struct result *result)
{
	if (result->reason)
		return;
	struct prom_family family = described(metric);
	char *name = xasprintf("hwtally_job_%s", family.name + strlen("hwtally_"));

	family.name = name;
	put(sink, family, "jobid", job->id, family.counter ? result->count : result->value);
	if (result->flags >> FLAG_SHARED & 1)
		put_job_flag(sink, job, metric->name, FLAG_SHARED, true);
	free(name);
}

/* The metric behind a row that has a value, or NULL. A run's own events are in no catalog. */
static const struct metric *metric_of(const struct job_row *row, const struct catalog *catalog,
				      struct metric *event)
{
	*event =
		(struct metric){ row->metric, .kind = METRIC_EVENT, .builtin = builtin_find(NULL) };
	if (row->result.reason)
		return NULL;
	if (string_after(row->metric, CATALOG_EVENT_PREFIX))
		return event;
	const struct metric *metric = catalog_find(catalog, row->metric);

	return metric && metric_is_public(metric) ? metric : NULL;
}

/* FLAG_SHARED goes with the live values instead. The flags in always are also given as 0. */
static void put_row_flags(const struct prom_sink *sink, const struct job_record *job,
			  const struct job_row *row, unsigned int always)
{
	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		if (flag != FLAG_SHARED && (row->result.flags | always) >> flag & 1)
			put_job_flag(sink, job, row->metric, flag, row->result.flags >> flag & 1);
}

/*
 * An exact figure may follow an estimate. A reader takes the last sample of each series, so the
 * coverage and the flag are given even where they are 1 and 0.
 */
static void put_certainty(const struct prom_sink *sink, const struct job_record *job,
			  const struct job_row *row)
{
	put(sink,
	    (struct prom_family){ "hwtally_job_figure_coverage",
				  "Share of a job that its times and its peak memory cover",
				  "metric", row->metric },
	    "jobid", job->id, row->result.coverage);
	put_row_flags(sink, job, row, 1U << FLAG_ESTIMATED);
}

static void put_hosts(const struct prom_sink *sink, const struct job_record *job)
{
	struct prom_family family = {
		"hwtally_job_hosts_info",
		"All hosts of a batch job: 1 while it runs, and 0 once it has ended", "hosts",
		job->allocated_hosts
	};

	if (job->allocated_hosts && strlen(job->allocated_hosts) <= LONGEST_HOSTS)
		put(sink, family, "jobid", job->id, !job->stop_ns);
}

void expose_job_report(const struct prom_sink *sink, const struct job_record *job,
		       const struct catalog *catalog)
{
	put_of_job(sink, job, "hwtally_job_reported_seconds",
		   "The time that a job's CPU time, peak memory and means are about",
		   job->wallclock);
	put_hosts(sink, job);
	ARRAY_FOR_EACH(row, job->rows, job->n_rows) {
		const struct builtin *figure = builtin_find(row->metric);
		struct metric event;
		const struct metric *metric = metric_of(row, catalog, &event);

		if (figure->figure && figure->prometheus && !row->result.reason) {
			/* expose_job() gives the wall time. */
			if (strcmp(figure->prometheus, WALL_FAMILY) != 0)
				put_of_job(sink, job, figure->prometheus, figure->description,
					   row->result.value);
			put_certainty(sink, job, row);
		}
		if (!metric)
			continue;
		put(sink, about(metric, "hwtally_job_mean", "A value over the whole job"), "jobid",
		    job->id, row->result.value);
		put_row_flags(sink, job, row, metric->builtin->own ? 1U << FLAG_ESTIMATED : 0);
		if (row->additive && !prometheus_family(metric).counter)
			put(sink,
			    about(metric, "hwtally_job_cumulative",
				  "A job's count of a difference, which can fall"),
			    "jobid", job->id, row->result.count);
		if (row->result.weight > 0 && !job_row_is_amount(row))
			put(sink,
			    about(metric, "hwtally_job_weight",
				  "What a job's mean weighs among those of other hosts"),
			    "jobid", job->id, row->result.weight);
		if (row->result.coverage < 1)
			put(sink,
			    about(metric, "hwtally_job_coverage",
				  "Share of a job that was really counted, where that is not all"),
			    "jobid", job->id, row->result.coverage);
	}
}

void expose_job_values(const struct prom_sink *sink, const struct job_record *job,
		       const struct job_record *values, const struct catalog *catalog)
{
	ARRAY_FOR_EACH(row, values->rows, values->n_rows) {
		struct metric event;
		const struct metric *metric = metric_of(row, catalog, &event);

		if (metric &&
		    (!job->stop_ns || (row->additive && prometheus_family(metric).counter)))
			expose_job_result(sink, job, metric, &row->result);
		else if (metric && row->result.flags >> FLAG_SHARED & 1)
			put_job_flag(sink, job, metric->name, FLAG_SHARED, true);
	}
}
