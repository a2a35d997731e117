/* /metrics: the live values as Prometheus text. */
#include "daemon/http/routes/prometheus.h"
#include "daemon/http/cache.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/live/live_jobs.h"
#include "daemon/live/prom_counters.h"

#include <string.h>

/* An ended job stays for this long, so that a scrape sees its final totals. */
#define LINGER "-5m"

/* A family's lines must stand together, under one heading. */
struct section {
	char *name;
	struct text text;
};

struct page {
	struct section *sections;
	size_t n;
};

static struct text *section_of(struct page *page, const struct prom_family *family)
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

static void add_sample(void *page, const struct prom_sample *sample)
{
	struct text *out = section_of(page, &sample->family);

	sample_add_series(sample, out);
	text_add(out, " ");
	text_add_number(out, sample->number);
	text_add(out, "\n");
}

static void pass_gauges(void *sink, const struct prom_sample *sample)
{
	const struct prom_sink *next = sink;

	if (!sample->family.counter)
		next->take(next->context, sample);
}

/*
 * Exposes who a job is and its report, and returns the sink for its further samples. rate() takes a
 * counter that falls for one that began again at 0, so one that might is left out.
 */
static struct prom_sink add_job(const struct prom_sink *sink, struct jobs *jobs,
				struct job_record *job, const struct catalog *catalog)
{
	const struct prom_sample lost = {
		.family = { "hwtally_job_counters_lost",
			    "1 for a job whose counters are left out, since a crash lost counts" },
		.number = 1,
		.labels = { { "jobid", job->id } },
	};
	struct prom_sink rest = *sink;

	if (!live_jobs_hold_counters(jobs, job, catalog)) {
		sink->take(sink->context, &lost);
		rest = (struct prom_sink){ pass_gauges, (void *)sink };
	}
	expose_job(&rest, job);
	expose_job_report(&rest, job, catalog);
	return rest;
}

static bool has_id(struct job_record *const *records, size_t n, const char *id)
{
	for (size_t i = 0; i < n; i++)
		if (strcmp(records[i]->id, id) == 0)
			return true;
	return false;
}

/* Of several jobs with one id, only the newest has the series. Returns how many there were. */
static size_t add_ended_jobs(const struct prom_sink *sink, struct jobs *jobs,
			     struct job_viewer viewer, const struct job_list *running,
			     const struct catalog *catalog)
{
	struct job_words words = { .state = "finished", .from = LINGER, .limit = "1000" };
	struct job_list ended = { 0 };
	struct job_filter filter;
	struct error err;

	if (job_filter_parse(&filter, &words, host_now(host_linux(), CLOCK_REALTIME), &err) < 0)
		return 0;
	filter.viewer = viewer;
	jobs_list(jobs, &filter, &ended);
	for (size_t i = 0; i < ended.n; i++) {
		struct job_record *job = ended.records[i];

		if (has_id(running->records, running->n, job->id) ||
		    has_id(ended.records, i, job->id))
			continue;
		struct prom_sink rest = add_job(sink, jobs, job, catalog);

		expose_job_values(&rest, job, job, catalog);
	}
	size_t n = ended.n;

	job_list_free(&ended);
	return n;
}

static void add_queried_jobs(const struct prom_sink *sink, const struct live_eval *eval,
			     struct jobs *jobs, struct job_viewer viewer)
{
	const struct catalog *catalog = &eval->plan->layout->catalog;
	struct job_list totals = live_jobs_totals(eval->jobs);
	struct prom_sink *sinks = xcalloc(totals.n, sizeof(*sinks));

	for (size_t i = 0; i < totals.n; i++)
		sinks[i] = add_job(sink, jobs, totals.records[i], catalog);
	for (size_t i = 0; i < eval->plan->n_outputs; i++) {
		const struct metric *metric = eval->plan->outputs[i].metric;
		const struct job_record *job = totals.records[eval->plan->outputs[i].id];
		const struct job_row *total = job_record_find(job, metric->name);

		expose_job_result(&sinks[eval->plan->outputs[i].id], job, metric,
				  prometheus_family(metric).counter && total ? &total->result
									     : &eval->results[i]);
	}
	size_t n_shown = totals.n;

	if (!eval->query.n_jobs && !eval->query.metrics)
		n_shown += add_ended_jobs(sink, jobs, viewer, &totals, catalog);
	if (n_shown)
		jobs_checkpoint(jobs);
	job_list_free(&totals);
	free(sinks);
}

/* A page of the whole node also has the jobs that the caller may see. */
static void add_visible_jobs(const struct prom_sink *sink, const struct cache_entry *entry,
			     struct job_viewer viewer)
{
	const struct live_query *live = &entry->live;
	struct live_eval eval = { .query = { .metrics = xstrdup(live->eval.query.metrics),
					     .of_jobs = true },
				  .coarse_only = live->eval.coarse_only };
	struct error err;

	eval.jobs = live_jobs_new(live->daemon->jobs, &eval.query, viewer, !eval.coarse_only);
	if (live_eval_plan(&eval, live->ring, &err) == 0) {
		if (eval.plan->n_outputs)
			live_eval_measure(&eval, live->ring, entry->from, entry->to);
		add_queried_jobs(sink, &eval, live->daemon->jobs, viewer);
	}
	live_eval_free(&eval);
}

/* The frames have only the sum of all codes, since any of a thousand may come. */
static void expose_xids(const struct prom_sink *sink, struct daemon_state *daemon)
{
	struct layout *layout = ring_layout(sampler_ring(daemon->sampler));
	size_t n;
	struct xid_count *counts = jobs_xid_counts(daemon->jobs, &n);

	ARRAY_FOR_EACH(count, counts, n) {
		size_t number = strset_find(&layout->topology.gpus, count->address);
		char *gpu = xasprintf("%zu", number), *xid = xasprintf("%u", count->xid);
		const struct prom_sample sample = {
			.family = { .name = "hwtally_gpu_xid_errors_total",
				    .help = "Xid errors since the daemon's start, by their code",
				    .counter = true },
			.number = (double)count->count,
			.labels = { { "gpu", gpu }, { "device", count->address }, { "xid", xid } },
		};

		if (number != SIZE_MAX)
			sink->take(sink->context, &sample);
		free(gpu);
		free(xid);
	}
	free(counts);
	layout_unref(layout);
}

void expose_daemon(const struct prom_sink *sink, struct daemon_state *daemon)
{
	const struct prom_sample samples[] = {
		{ { "hwtally_jobs_untracked", "Running jobs that have no counters" },
		  (double)jobs_stats(daemon->jobs).untracked },
		{ { "hwtally_build_info", "The daemon's version", "version", PACKAGE_VERSION }, 1 },
		{ { "hwtally_late_ticks_total", "Ticks that the sampler was too late for",
		    .counter = true },
		  (double)sampler_stats(daemon->sampler).late_ticks },
	};
	struct prom_sample dropped = { { "hwtally_store_dropped_total",
					 "Intervals that could not be stored", .counter = true } };

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		sink->take(sink->context, &samples[i]);
	expose_xids(sink, daemon);
	if (daemon->recorder) {
		dropped.number = (double)recorder_status(daemon->recorder).stats.dropped;
		sink->take(sink->context, &dropped);
	}
}

static struct MHD_Response *prepare_page(struct cache_entry *entry,
					 struct prom_counters *prom_counters,
					 struct job_viewer viewer)
{
	struct live_query *live = &entry->live;
	struct page page = { 0 };
	struct prom_sink sink = { add_sample, &page };
	struct text body = { 0 };

	if (live->eval.jobs) {
		add_queried_jobs(&sink, &live->eval, live->daemon->jobs, viewer);
	} else {
		prom_counters_fill(prom_counters, &live->eval, live->ring, entry->to);
		expose_node(&sink, live->eval.plan, live->eval.results,
			    (double)(entry->to->mono_ns - live->daemon->identity.started_mono_ns) /
				    1e9);
		if (!live->eval.query.scope.narrow)
			add_visible_jobs(&sink, entry, viewer);
	}
	expose_daemon(&sink, live->daemon);
	/* Pushed counters outlast a restart, so this is not among the daemon's other series. */
	add_sample(&page,
		   &(struct prom_sample){ { "hwtally_start_time_seconds",
					    "When the counters began at 0, in Unix time" },
					  (double)live->daemon->identity.started_wall_ns / 1e9 });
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
	int status = cache_acquire(request->server->cache, request,
				   request_parameter(request, "metrics"), &entry, err);

	if (status < 0)
		return status;

	struct frame *from, *to;

	live_query_window(&entry->live, 0, &from, &to);
	entry->live.eval.operands = true;
	status = cache_measure(entry, from, to, err);
	if (status == 0 && !entry->response)
		entry->response = prepare_page(entry, &request->server->prom_counters,
					       request_viewer(request));
	if (status == 0)
		status = reply_share(request, MHD_HTTP_OK, entry->response);
	frame_unref(from);
	frame_unref(to);
	cache_release(entry);
	return status;
}
