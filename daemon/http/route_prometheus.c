/* /metrics: Prometheus text. What adds up is a counter, so rate() is right at any scrape interval.
 */
#include "daemon/http/cache.h"
#include "daemon/http/prometheus.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes.h"
#include "daemon/jobs/job_view.h"

#include <string.h>

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

struct family prometheus_family(const struct metric *metric)
{
	if (metric->prometheus)
		return (struct family){ metric->prometheus,
					.counter = ends_with(metric->prometheus, "_total") };
	if (metric->kind == METRIC_EVENT)
		return (struct family){ "hwtally_event_total", "Counts of the events in [events]",
					"event", metric->name + strlen(CATALOG_EVENT_PREFIX),
					true };
	if (metric->kind == METRIC_OPERAND)
		return (struct family){ "hwtally_operand_total",
					"Counts that the ratios are made of", "operand",
					metric->name, true };
	/* A difference can fall, which rate() would take for a restart. */
	if (metric->additive && formula_only_adds(metric->compiled))
		return (struct family){ "hwtally_custom_total",
					"The site's own metrics that add up", "metric",
					metric->name, true };
	return (struct family){ "hwtally_custom_value", "The site's other metrics", "metric",
				metric->name, false };
}

/* A family's lines must stand together, under one heading. */
struct section {
	char *name;
	struct text text;
};

struct page {
	struct section *sections;
	size_t n;
};

static struct text *section_of(struct page *page, const struct family *family)
{
	for (size_t i = page->n; i-- > 0;)
		if (strcmp(page->sections[i].name, family->name) == 0)
			return &page->sections[i].text;

	struct section *section = ARRAY_PUSH(page->sections, page->n);

	section->name = xstrdup(family->name);
	text_printf(&section->text, "# HELP %s ", family->name);
	for (const char *c = family->help; *c; c++)
		text_add_bytes(&section->text, *c == '\\' || *c == '\n' ? " " : c, 1);
	text_printf(&section->text, "\n# TYPE %s %s\n", family->name,
		    family->counter ? "counter" : "gauge");
	return &section->text;
}

static void add_label(struct text *out, bool *first, const char *name, const char *value)
{
	if (!name)
		return;
	text_printf(out, "%c%s=", *first ? '{' : ',', name);
	text_add_label(out, value);
	*first = false;
}

static void add_sample(struct page *page, const struct family *family, const char *label,
		       const char *value, double number)
{
	struct text *out = section_of(page, family);
	bool first = true;

	text_add(out, family->name);
	add_label(out, &first, family->label, family->value);
	add_label(out, &first, label, value);
	text_add(out, first ? " " : "} ");
	text_add_number(out, number);
	text_add(out, "\n");
}

/* socket="1" for a whole socket, scope="cpu0-3" for part of something, and nothing for the node. */
static void add_scoped(struct page *page, const struct family *family,
		       const struct plan_output *output, double number)
{
	const char *level = level_name(output->level);
	const char *id = string_after(output->scope, level);

	if (!id || id[strspn(id, "0123456789")])
		add_sample(page, family, "scope", output->scope, number);
	else
		add_sample(page, family, *id ? level : NULL, id, number);
}

static void add_output(struct page *page, const struct plan_output *output,
		       const struct result *result)
{
	const struct metric *metric = output->metric;
	struct family family = prometheus_family(metric);
	struct family coverage = {
		"hwtally_coverage",
		"Share of the last interval in which a metric was really counted, "
		"where that is not all of it",
		"metric", metric->name
	};
	struct family implausible = { "hwtally_implausible", "1 for a value that cannot be true",
				      "metric", metric->name };

	if (!family.help)
		family.help = metric->description ? metric->description : metric->name;
	add_scoped(page, &family, output, family.counter ? result->count : result->value);
	if (metric_is_public(metric) && result->coverage < 1)
		add_scoped(page, &coverage, output, result->coverage);
	if (result->flags >> FLAG_IMPLAUSIBLE & 1)
		add_scoped(page, &implausible, output, 1);
}

static void add_view(struct page *page, const struct view *view)
{
	const struct plan *plan = view->plan;
	unsigned int reported = 0; /* the reasons given for the current metric */

	for (size_t i = 0; i < plan->n_outputs; i++) {
		const struct metric *metric = plan->outputs[i].metric;
		enum reason reason = view->results[i].reason;
		struct family unavailable = { "hwtally_unavailable",
					      "1 for a metric that is missing, with the reason",
					      "metric", metric->name };

		if (i > 0 && metric != plan->outputs[i - 1].metric)
			reported = 0;
		if (!reason)
			add_output(page, &plan->outputs[i], &view->results[i]);
		else if (metric_is_public(metric) && !(reported >> reason & 1))
			add_sample(page, &unavailable, "reason", reason_name(reason), 1);
		reported |= 1U << reason;
	}
}

static void add_job(struct page *page, const struct job_record *job)
{
	static const struct {
		const char *row;
		struct family family;
	} figures[] = {
		{ "time.user",
		  { "hwtally_job_user_seconds_total", "A job's CPU time in user code",
		    .counter = true } },
		{ "time.system",
		  { "hwtally_job_system_seconds_total", "A job's CPU time in the kernel",
		    .counter = true } },
		{ "memory.peak",
		  { "hwtally_job_memory_peak_bytes", "The most memory that a job has used" } },
	};
	struct family info = { "hwtally_job_info", "1 for each running job" };
	struct text *out = section_of(page, &info);
	bool first = true;

	text_add(out, info.name);
	add_label(out, &first, "jobid", job->id);
	add_label(out, &first, "kind", job_kind_names[job->kind]);
	add_label(out, &first, "user", job->user ? job->user : "");
	add_label(out, &first, "attribution", attribution_names[job->attribution]);
	text_add(out, "} 1\n");
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		const struct job_row *row = job_record_find(job, figures[i].row);

		if (!row->result.reason)
			add_sample(page, &figures[i].family, "jobid", job->id, row->result.value);
	}
}

/* Jobs have families of their own, so that a sum over the node's counts nothing twice. */
static void add_job_output(struct page *page, const struct metric *metric,
			   const struct job_record *job, const struct result *live)
{
	struct family family = prometheus_family(metric);
	struct family shared = { "hwtally_job_shared",
				 "1 for a job's value to which others contribute", "metric",
				 metric->name };
	const struct job_row *total = job_record_find(job, metric->name);
	const struct result *result = family.counter && total ? &total->result : live;

	if (result->reason)
		return;

	char *name = xasprintf("hwtally_job_%s", family.name + strlen("hwtally_"));

	family.name = name;
	if (!family.help)
		family.help = metric->description ? metric->description : metric->name;
	add_sample(page, &family, "jobid", job->id, family.counter ? result->count : result->value);
	if (result->flags >> FLAG_SHARED & 1)
		add_sample(page, &shared, "jobid", job->id, 1);
	free(name);
}

static void add_job_view(struct page *page, const struct view *view)
{
	struct job_list totals = job_view_totals(view);

	for (size_t i = 0; i < totals.n; i++)
		add_job(page, totals.records[i]);
	for (size_t i = 0; i < view->plan->n_outputs; i++)
		add_job_output(page, view->plan->outputs[i].metric,
			       totals.records[view->plan->outputs[i].id], &view->results[i]);
	job_list_free(&totals);
}

/* A page of the whole node also has the jobs that the caller may see. */
static void add_visible_jobs(struct page *page, const struct cache_entry *entry,
			     struct job_viewer viewer)
{
	const struct feed *feed = &entry->feed;
	struct view view = { { xstrdup(feed->view.query.metrics), .of_jobs = true },
			     .floored = feed->view.floored };
	struct error err;

	job_view_attach(&view, feed->hub->jobs, viewer, !view.floored);
	if (view_plan(&view, feed->ring, &err) == 0) {
		view_measure(&view, feed->ring, entry->from, entry->to);
		add_job_view(page, &view);
	}
	view_free(&view);
}

static void add_health(struct page *page, struct hub *hub)
{
	struct family build = { "hwtally_build_info", "The daemon's version" };
	struct family late = { "hwtally_late_ticks_total",
			       "Ticks that the sampler was too late for", .counter = true };
	struct family dropped = { "hwtally_store_dropped_total",
				  "Intervals that could not be stored", .counter = true };
	struct family untracked = { "hwtally_jobs_untracked",
				    "Running jobs that have no counters" };

	add_sample(page, &untracked, NULL, NULL, (double)jobs_stats(hub->jobs).untracked);
	add_sample(page, &build, "version", PACKAGE_VERSION, 1);
	add_sample(page, &late, NULL, NULL, (double)sampler_stats(hub->sampler).late_ticks);
	if (hub->recorder)
		add_sample(page, &dropped, NULL, NULL,
			   (double)recorder_status(hub->recorder).stats.dropped);
}

static struct MHD_Response *prepare_page(struct cache_entry *entry, struct job_viewer viewer)
{
	struct feed *feed = &entry->feed;
	struct page page = { 0 };
	struct text body = { 0 };

	if (feed->view.jobs) {
		add_job_view(&page, &feed->view);
	} else {
		view_count_from_start(&feed->view, feed->ring, entry->to);
		add_view(&page, &feed->view);
		if (!feed->view.query.scope.narrow && jobs_stats(feed->hub->jobs).running)
			add_visible_jobs(&page, entry, viewer);
	}
	add_health(&page, feed->hub);
	for (size_t i = 0; i < page.n; i++) {
		text_add(&body, page.sections[i].text.data);
		text_free(&page.sections[i].text);
		free(page.sections[i].name);
	}
	free(page.sections);
	return reply_prepare("text/plain; version=0.0.4; charset=utf-8", &body);
}

int route_prometheus(struct request *request, struct error *err)
{
	struct cache_entry *entry;
	int status = cache_acquire(request->site->cache, request,
				   request_parameter(request, "metrics"), &entry, err);

	if (status < 0)
		return status;

	struct frame *from, *to;

	feed_window(&entry->feed, 0, &from, &to);
	entry->feed.view.operands = true;
	status = cache_measure(entry, from, to, err);
	if (status == 0 && !entry->response)
		entry->response = prepare_page(entry, request_viewer(request));
	if (status == 0)
		status = reply_share(request, MHD_HTTP_OK, entry->response);
	frame_unref(from);
	frame_unref(to);
	cache_release(entry);
	return status;
}
