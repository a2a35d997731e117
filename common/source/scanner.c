/* Turns settings into open sources. */
#include "source/scanner.h"

#include "source/cpu/family.h"
#include "source/cpu/group_probe.h"
#include "source/cpu/hardware_groups.h"
#include "source/cpu_topology.h"
#include "source/event/pfm.h"
#include "source/kinds.h"
#include "source/perf/pmu.h"
#include "source/perf/source.h"

#include <inttypes.h>
#include <string.h>

struct scanner {
	struct host *host;
	struct topology topology;
	struct idset online;
	struct pmu_list pmus;
	struct perf_pool *pool;
	struct group_probes probes;
	const struct source_kind *const *kinds;
	void **states; /* one for each kind; NULL while the defaults are off */
	size_t n_kinds;
	bool defaults;
};

struct scanner *scanner_new_for(struct host *host, const struct source_kind *const *kinds)
{
	struct scanner *scanner = xzalloc(sizeof(*scanner));

	event_pfm_prepare();
	scanner->host = host;
	scanner->kinds = kinds;
	scanner->pool = perf_pool_new(host);
	while (scanner->kinds[scanner->n_kinds])
		scanner->n_kinds++;
	return scanner;
}

struct scanner *scanner_new(struct host *host)
{
	return scanner_new_for(host, default_kinds);
}

void *scanner_state(const struct scanner *scanner, const struct source_kind *kind)
{
	for (size_t i = 0; scanner->states && i < scanner->n_kinds; i++)
		if (scanner->kinds[i] == kind)
			return scanner->states[i];
	return NULL;
}

static void open_kinds(struct scanner *scanner)
{
	scanner->states = xcalloc(scanner->n_kinds, sizeof(*scanner->states));
	for (size_t i = 0; i < scanner->n_kinds; i++)
		if (scanner->kinds[i]->open)
			scanner->states[i] = scanner->kinds[i]->open(scanner->host);
}

static void close_kinds(struct scanner *scanner)
{
	for (size_t i = 0; scanner->states && i < scanner->n_kinds; i++)
		if (scanner->kinds[i]->close)
			scanner->kinds[i]->close(scanner->states[i]);
	free(scanner->states);
	scanner->states = NULL;
}

void scanner_free(struct scanner *scanner)
{
	if (!scanner)
		return;
	close_kinds(scanner);
	group_probes_free(&scanner->probes);
	perf_pool_free(scanner->pool);
	pmu_list_free(&scanner->pmus);
	idset_free(&scanner->online);
	topology_free(&scanner->topology);
	free(scanner);
}

/* The built-in metrics, and those of the settings with the events still undefined. */
static struct layout *layout_for(const struct settings *settings)
{
	struct layout *layout = layout_new();
	struct catalog *catalog = &layout->catalog;

	catalog_add_builtin(catalog);
	for (size_t i = 0; !settings->defaults && i < catalog->n_metrics; i++)
		metric_refuse(catalog->metrics[i], REASON_UNSUPPORTED,
			      "the built-in metrics are switched off by [sample] defaults = no");
	for (size_t i = 0; i < settings->events.n; i++) {
		const struct definition *event = &settings->events.items[i];
		char *name = xasprintf(CATALOG_EVENT_PREFIX "%s", event->name);

		catalog_add(catalog, METRIC_EVENT, name, "1/s")->description =
			xasprintf("The event %s", event->text);
		free(name);
	}
	for (size_t i = 0; i < settings->metrics.n; i++) {
		const struct definition *custom = &settings->metrics.items[i];
		struct metric *metric = catalog_add(catalog, METRIC_CUSTOM, custom->name, "ratio");

		metric->description = xasprintf("The formula %s", custom->text);
		metric_define(metric, custom->text);
	}
	return layout;
}

static int check_formulas(struct layout *layout, const struct settings *settings, struct error *err)
{
	const struct metric *faulty = NULL;
	int status = layout_finish(layout, &faulty, err);

	for (size_t i = 0; i < settings->metrics.n; i++) {
		const struct definition *custom = &settings->metrics.items[i];
		bool taken = catalog_find(&layout->catalog, custom->name)->kind != METRIC_CUSTOM;

		if (taken)
			status = error_mistake(err, "bad_value", "there is a metric '%s' already",
					       custom->name);
		if (taken || (faulty && strcmp(faulty->name, custom->name) == 0)) {
			error_prefix(err, "%s", custom->origin);
			break;
		}
	}
	return status;
}

static int check(struct scanner *scanner, const struct settings *settings, struct error *err)
{
	pmu_list_refresh(&scanner->pmus, scanner->host);
	for (size_t i = 0; i < settings->events.n; i++) {
		const struct definition *definition = &settings->events.items[i];
		struct event_list events = { 0 };
		int status = event_encode(&scanner->pmus, definition->text, &events, err);

		free(events.events);
		if (status == -EINVAL) {
			error_prefix(err, "%s", definition->origin);
			return status;
		}
	}

	struct layout *layout = layout_for(settings);
	int status = settings->defaults
			     ? family_check_custom(&scanner->pmus, settings, &layout->catalog, err)
			     : 0;

	if (status == 0)
		status = check_formulas(layout, settings, err);
	layout_unref(layout);
	return status;
}

int scanner_check(struct scanner *scanner, const struct settings *settings, struct error *err)
{
	host_clear_transient_error();
	int status = check(scanner, settings, err);

	return status < 0 && host_transient_error(err) ? -EAGAIN : status;
}

static void explain_fd_limit(struct scan *scan)
{
	char *sentence = xasprintf("the limit on open files is too low for the counters; raise it "
				   "to %" PRIu64 " with LimitNOFILE= or ulimit -Hn",
				   perf_pool_limit_needed(scan->pool));

	for (size_t i = 0; i < scan->n_over_fd_limit; i++) {
		shape_explain(scan->over_fd_limit[i], REASON_DENIED, sentence);
		scan_note(scan, "%s", sentence);
	}
	free(scan->over_fd_limit);
	free(sentence);
}

static struct source_set *scan_once(struct scanner *scanner, const struct settings *settings)
{
	struct source_set *set = xzalloc(sizeof(*set));
	struct scan scan = {
		.host = scanner->host,
		.settings = settings,
		.online = &scanner->online,
		.pmus = &scanner->pmus,
		.pool = scanner->pool,
		.probes = &scanner->probes,
		.layout = layout_for(settings),
		.set = set,
	};
	struct error err;

	set->layout = scan.layout;
	if (cpu_topology_refresh(scanner->host, &scanner->topology, &scanner->online, &err) < 0) {
		scan_note(&scan, "%s", err.text);
		set->retry = true;
	}
	topology_copy(&scan.layout->topology, &scanner->topology);
	pmu_list_refresh(&scanner->pmus, scanner->host);
	pmu_list_drop_duplicates(&scanner->pmus, &scanner->topology);
	perf_pool_start_scan(scanner->pool);
	group_probes_review(&scanner->probes, &scan);

	scanner->defaults = settings->defaults;
	if (settings->defaults && !scanner->states)
		open_kinds(scanner);
	for (size_t i = 0; settings->defaults && i < scanner->n_kinds; i++)
		scanner->kinds[i]->scan(&scan, scanner->states[i]);
	for (size_t i = 0; settings->defaults && i < scanner->n_kinds; i++)
		if (scanner->kinds[i]->fill_in)
			scanner->kinds[i]->fill_in(&scan, scanner->states[i]);
	user_events_kind.scan(&scan, NULL);
	hardware_groups_open(&scan);
	perf_source_add_software(&scan);

	explain_fd_limit(&scan);
	if (layout_finish(scan.layout, NULL, &err) < 0)
		scan_note(&scan, "%s", err.text);
	return set;
}

/* Nothing is open, and every metric is missing for that cause. */
static struct source_set *empty_set(const struct scanner *scanner, const struct settings *settings,
				    const struct error *cause)
{
	struct source_set *set = xzalloc(sizeof(*set));
	struct error err;

	*set = (struct source_set){ layout_for(settings), .retry = true };
	topology_copy(&set->layout->topology, &scanner->topology);
	for (size_t i = 0; i < set->layout->catalog.n_metrics; i++)
		metric_refuse(set->layout->catalog.metrics[i], REASON_LOST, cause->text);
	scan_note(&(struct scan){ .set = set }, "nothing is counted for now: %s", cause->text);
	layout_finish(set->layout, NULL, &err);
	return set;
}

/* A scan that missed a file may have lost a scale, a box or a socket, and give wrong values. */
struct source_set *scanner_scan(struct scanner *scanner, const struct settings *settings)
{
	struct error cause;

	for (int attempt = 0; attempt < 2; attempt++) {
		host_clear_transient_error();
		struct source_set *set = scan_once(scanner, settings);

		if (!host_transient_error(&cause))
			return set;
		source_set_free(set);
	}
	return empty_set(scanner, settings, &cause);
}

void scanner_settle(struct scanner *scanner)
{
	if (!scanner->defaults)
		close_kinds(scanner);
	for (size_t i = 0; scanner->states && i < scanner->n_kinds; i++)
		if (scanner->kinds[i]->settle)
			scanner->kinds[i]->settle(scanner->states[i]);
}

bool scanner_changed(struct scanner *scanner)
{
	struct idset online = { 0 };
	bool changed = cpu_topology_online(scanner->host, &online) &&
		       !idset_equal(&online, &scanner->online);

	idset_free(&online);
	changed = changed || group_probes_due(&scanner->probes, scanner->host);
	for (size_t i = 0; scanner->states && i < scanner->n_kinds && !changed; i++)
		changed = scanner->kinds[i]->changed &&
			  scanner->kinds[i]->changed(scanner->states[i]);
	return changed;
}

bool scanner_misses_cpus(const struct scanner *scanner)
{
	return idset_count(&scanner->online) < scanner->topology.n_cpus;
}

void scanner_distrust(struct scanner *scanner)
{
	perf_pool_distrust(scanner->pool);
}
