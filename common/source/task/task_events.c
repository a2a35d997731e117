/* Decides what to count on a process or a cgroup, and opens it. */
#include "source/task/task_events.h"

#include "base/parse.h"
#include "source/cpu/formulas.h"
#include "source/cpu/packing.h"
#include "source/cpu_topology.h"
#include "source/event/pfm.h"
#include "source/perf/diagnose.h"
#include "source/task/self_probe.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <string.h>

#define NOT_PER_TASK "it cannot be counted for a process or a cgroup, only by the daemon for CPUs"
#define NOT_PER_CGROUP "a cgroup that shares its CPUs gets only the counters for IPC and FLOPs"
#define NEEDS_KERNEL "it needs counting in the kernel, which kernel.perf_event_paranoid forbids"
#define SW_CGROUP_SWITCHES 11 /* older headers lack it */

static const char *const node_wide[] = { "cpu.busy", "cpu.flops_per_byte", "memory.*", "power.*",
					 "gpu.*" };

static const struct software {
	const char *metric, *counter, *spelling;
	uint64_t config;
	bool in_kernel;
} software[] = {
	{ NULL, "busy_seconds", "task-clock", PERF_COUNT_SW_TASK_CLOCK },
	{ "cpu.page_faults", "page_faults", "page-faults", PERF_COUNT_SW_PAGE_FAULTS },
	{ "cpu.context_switches", "context_switches", "context-switches",
	  PERF_COUNT_SW_CONTEXT_SWITCHES, true },
	{ "cpu.migrations", "migrations", "cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS, true },
};

struct task_events {
	struct host *host;
	bool alone;
	struct self_probe own;
	struct perf_pool *pool;
	struct cpu_id id;
	struct topology topology; /* kept, since reading it takes two files for each CPU */
	struct family_files files;
	struct pmu_list pmus;
	int64_t reread_ns; /* when those two are out of date: a node's ranks share one reading */
	struct group_probes trials;
	struct layout *last; /* which the next tally shares, if it has the same */
};

/* One call of task_events_open(). */
struct batch {
	struct task_events *recipe;
	struct scan scan;
	struct counters counters;
	struct perf_spec hardware; /* the user's events that need a counter */
	struct task_counters *tally;
	bool cgroup, user_only;
	struct error refusal; /* why a group did not open */
	enum reason refusal_reason;
};

struct task_events *task_events_new(struct host *host, bool alone)
{
	struct task_events *recipe = xzalloc(sizeof(*recipe));

	*recipe = (struct task_events){ host, alone };
	if (alone)
		event_pfm_prepare();
	self_probe_init(&recipe->own, host);
	recipe->pool = perf_pool_new(alone ? &recipe->own.host : host);
	return recipe;
}

void task_events_free(struct task_events *recipe)
{
	if (!recipe)
		return;
	topology_free(&recipe->topology);
	family_files_free(&recipe->files);
	pmu_list_free(&recipe->pmus);
	group_probes_free(&recipe->trials);
	perf_pool_free(recipe->pool);
	layout_unref(recipe->last);
	free(recipe);
}

/* An ordinary user may count only user code at paranoid level 2. */
static bool is_held_to_user_code(const struct task_events *recipe)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), .disabled = 1 };
	int fd = recipe->alone ? host_perf_attach(recipe->host, &attr, &(struct perf_subject){ 0 },
						  -1, -1)
			       : -ENOENT;

	if (fd >= 0)
		host_close(recipe->host, fd);
	return fd == -EACCES;
}

static void add_software(struct batch *batch)
{
	struct scan *scan = &batch->scan;

	for (const struct software *s = software; s < software + ARRAY_SIZE(software); s++) {
		struct event event =
			EVENT_INIT(.type = PERF_TYPE_SOFTWARE, .config = { s->config });

		if (s->in_kernel && batch->user_only) {
			scan_refuse(scan, s->metric, REASON_DENIED, NEEDS_KERNEL);
			continue;
		}
		if (s->metric)
			scan_define(scan, s->metric, s->counter);
		else
			event.scale = 1e-9;
		if (!s->metric && batch->cgroup)
			event.config[0] = PERF_COUNT_SW_CPU_CLOCK;
		perf_spec_add_counter(&scan->software, s->counter, s->spelling, &event);
	}
}

/* Held to user code, these would count 0. The PMU msr would refuse, and take its group along. */
static bool needs_kernel(const struct event *event)
{
	bool scheduling = event->config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES ||
			  event->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS ||
			  event->config[0] == SW_CGROUP_SWITCHES;

	return event->exclude_user || (event->type == PERF_TYPE_SOFTWARE && scheduling) ||
	       (event->pmu && strcmp(event->pmu->name, "msr") == 0);
}

static int add_event(struct batch *batch, const struct definition *definition, struct error *err)
{
	struct scan *scan = &batch->scan;
	struct event_list list = { 0 };
	int status = event_encode(scan->pmus, definition->text, &list, err);

	if (status == -EINVAL)
		return status;

	char *name = xasprintf(CATALOG_EVENT_PREFIX "%s", definition->name);
	char *formula = xasprintf("'%s'", name);
	struct metric *metric = catalog_add(&scan->layout->catalog, METRIC_EVENT, name,
					    status < 0 ? "1/s" : list.events->unit);

	if (status < 0)
		metric_refuse(metric, REASON_UNSUPPORTED, err->text);
	else if (list.events->foreign)
		metric_refuse(metric, REASON_UNSUPPORTED, "it is an event of another CPU");
	else if (list.events->pmu && list.events->pmu->kind == PMU_BOX)
		metric_refuse(metric, REASON_UNSUPPORTED, NOT_PER_TASK);
	else if (!event_is_software(list.events) && !pmu_count(scan->pmus, PMU_CORE))
		metric_refuse(metric, REASON_UNSUPPORTED, PERF_NO_CORE_PMU);
	else if (batch->user_only && needs_kernel(list.events))
		metric_refuse(metric, REASON_DENIED, NEEDS_KERNEL);
	else if (!batch->recipe->alone &&
		 perf_counts_siblings(scan->host, list.events->type, list.events->config[0]))
		metric_refuse(metric, REASON_DENIED,
			      "with any=1 it would count other users' programs on the same core");
	else
		metric_define(metric, formula);
	for (size_t i = 0; metric->formula && i < list.n; i++)
		perf_spec_add_counter(event_is_software(list.events) ? &scan->software
								     : &batch->hardware,
				      name, definition->text, &list.events[i]);
	free(list.events);
	free(formula);
	free(name);
	return 0;
}

static void explain_refusal(struct batch *batch, const struct perf_counter *counter, int status)
{
	struct error *err = &batch->refusal;

	batch->refusal_reason = perf_diagnose(batch->scan.pmus, counter, 0, status, err);
	if (batch->refusal_reason == REASON_DENIED && batch->recipe->alone)
		error_format(err, NULL, 0,
			     "the kernel forbids counting (kernel.perf_event_paranoid is %d), and "
			     "no daemon answers that could do it",
			     (int)host_read_int(batch->scan.host, 2,
						"/proc/sys/kernel/perf_event_paranoid"));
	else if (batch->refusal_reason != REASON_DENIED)
		error_format(err, NULL, -status, "the kernel cannot count %s on a %s",
			     counter->spelling, batch->cgroup ? "cgroup" : "process");
}

static void add_shape(struct layout *layout, const struct task_group *group, uint32_t members)
{
	if (!members)
		return;

	struct shape *shape = shape_new(LEVEL_NODE);

	for (size_t i = 0; i < group->n; i++)
		if (members >> i & 1)
			shape_add_counter(shape, group->members[i]->name,
					  group->members[i]->spelling,
					  group->members[i]->event.scale, false);
	shape_add_row(shape, 0, "");
	shape_explain(shape, REASON_NOT_SCHEDULED,
		      "its events had no turn on the counters while the job was running");
	shape_explain(shape, REASON_UNSUPPORTED, "it ran on a type of core that has no such event");
	layout_add_shape(layout, shape);
}

static int open_group(struct batch *batch, const struct task_group *group)
{
	size_t refused = 0;
	int status = task_counters_add(batch->tally, group, &refused);

	if (status < 0) {
		explain_refusal(batch, group->members[refused], status);
		return status;
	}
	add_shape(batch->scan.layout, group, task_group_members(group, false));
	add_shape(batch->scan.layout, group, task_group_members(group, true));
	return 0;
}

static int open_software(struct batch *batch)
{
	const struct perf_counter *members[PERF_GROUP_MAX];
	const struct perf_spec *spec = &batch->scan.software;

	for (size_t i = 0; i < spec->n_counters; i++)
		members[i] = &spec->counters[i];
	return open_group(batch, &(struct task_group){ members, spec->n_counters });
}

static bool is_urgent(const struct family_group *group)
{
	return strcmp(group->name, "ipc") == 0 || strcmp(group->name, "flops") == 0;
}

/* Packs what is needed of each group of the family, where the group's first counter stands. */
static void pack_family(const struct counters *counters, const struct pmu *pmu, bool urgent,
			struct packing *packing)
{
	for (size_t i = 0; i < counters->n; i++) {
		const struct cpu_counter *first = counters->items[i];
		struct bundle bundle = { .whole = first->group->whole };
		bool seen = false, needed = false;

		if (first->place->pmu != pmu || first->group->per_core ||
		    is_urgent(first->group) != urgent)
			continue;
		for (size_t j = 0; j < counters->n; j++) {
			const struct cpu_counter *counter = counters->items[j];

			if (counter->group != first->group || counter->place != first->place)
				continue;
			seen |= j < i;
			needed |= counter->needed;
			if (counter->needed || (bundle.whole && !counter->leader))
				bundle.members[bundle.n++] = &counter->perf;
		}
		if (needed && !seen)
			packing_add(packing, &bundle);
	}
}

/* A bit for each member that some core type cannot count. */
static uint32_t partial_members(const struct batch *batch, const struct bundle *bundle)
{
	const struct pmu_list *pmus = batch->scan.pmus;
	uint32_t partial = 0;

	for (size_t i = 0; i < bundle->n; i++) {
		const char *name = bundle->members[i]->name;
		const struct cpu_counter *counter = counters_on(&batch->counters, name, NULL);

		if (!counter || counter->group->zero_elsewhere)
			continue;
		for (const struct pmu *pmu = pmus->pmus; pmu < pmus->pmus + pmus->n; pmu++)
			if (pmu->kind == PMU_CORE && !counters_on(&batch->counters, name, pmu))
				partial |= UINT32_C(1) << i;
	}
	return partial;
}

static void open_core_type(struct batch *batch, const struct pmu *pmu, bool first)
{
	struct scan *scan = &batch->scan;
	struct perf_spec where = { 0 };
	struct packing packing = { &batch->recipe->trials, scan, &where };
	bool hybrid = pmu_count(scan->pmus, PMU_CORE) > 1;

	perf_spec_add_pmu(&where, &scan->layout->topology, scan->online, pmu);
	pack_family(&batch->counters, pmu, true, &packing);
	for (size_t i = 0; i < batch->hardware.n_counters; i++) {
		const struct perf_counter *counter = &batch->hardware.counters[i];

		if (counter->event.pmu ? counter->event.pmu == pmu : first)
			packing_add(&packing, &(struct bundle){ { counter }, 1 });
	}
	size_t n_urgent = packing.n_groups;

	if (!batch->cgroup)
		pack_family(&batch->counters, pmu, false, &packing);
	for (size_t i = 0; i < packing.n_groups; i++) {
		const struct bundle *bundle = &packing.groups[i];

		open_group(batch, &(struct task_group){ bundle->members, bundle->n, i, i < n_urgent,
							hybrid, partial_members(batch, bundle) });
	}
	free(packing.groups);
	perf_spec_free(&where);
}

static void open_hardware(struct batch *batch)
{
	struct scan *scan = &batch->scan;
	bool first = true;
	struct family family = family_for(&batch->recipe->files, &batch->recipe->id);

	batch->counters = (struct counters){ scan, &batch->recipe->trials, &family,
					     .probe = batch->recipe->id.may_be_virtual };
	group_probes_review(&batch->recipe->trials, scan);
	/* The time stamp counter, which the CPUs' formula needs, stands still with the subject. */
	scan_define(scan, "cpu.frequency", "cpu.cycles / busy_seconds");
	formulas_choose(&batch->counters);
	if (batch->user_only && catalog_find(&scan->layout->catalog, "cpu.cycles")->formula)
		scan_refuse(scan, "cpu.frequency", REASON_DENIED, NEEDS_KERNEL);
	for (size_t i = 0; i < scan->pmus->n; i++) {
		if (scan->pmus->pmus[i].kind == PMU_CORE) {
			open_core_type(batch, &scan->pmus->pmus[i], first);
			first = false;
		}
	}
	counters_free(&batch->counters);
	batch->counters = (struct counters){ 0 };
	free(family.files);
}

/* Links the formulas, and says why those whose counters were left out are missing. */
static void finish_layout(struct batch *batch, bool counting)
{
	struct layout *layout = batch->scan.layout;
	struct catalog *catalog = &layout->catalog;
	struct error err;

	for (size_t i = 0; i < catalog->n_metrics; i++) {
		if (!counting)
			metric_refuse(catalog->metrics[i], batch->refusal_reason,
				      batch->refusal.text);
		for (size_t j = 0; j < ARRAY_SIZE(node_wide); j++)
			if (fnmatch(node_wide[j], catalog->metrics[i]->name, 0) == 0)
				metric_refuse(catalog->metrics[i], REASON_UNSUPPORTED,
					      NOT_PER_TASK);
	}
	topology_free(&layout->topology);
	layout_finish(layout, NULL, &err);
	for (size_t i = 0; i < catalog->n_metrics; i++) {
		struct metric *metric = catalog->metrics[i];

		if (!metric->detail || !string_after(metric->detail, "this node has no counter"))
			continue;
		if (batch->refusal_reason)
			metric_refuse(metric, batch->refusal_reason, batch->refusal.text);
		else
			metric_refuse(metric, REASON_UNSUPPORTED,
				      batch->cgroup ? NOT_PER_CGROUP : NOT_PER_TASK);
	}
}

static int open_all(struct batch *batch, const struct definitions *events, struct error *err)
{
	struct task_events *recipe = batch->recipe;
	int status = 0;

	if (events->n > RECIPE_MAX_EVENTS)
		return error_mistake(err, "bad_value", "there are more than %d events",
				     RECIPE_MAX_EVENTS);
	add_software(batch);
	for (size_t i = 0; i < events->n && status == 0; i++)
		status = add_event(batch, &events->items[i], err);
	if (status < 0)
		return status;
	status = open_software(batch);
	if (status == -ESRCH)
		return error_say(err, status, "the process has ended, or is not the user's own");
	if (status == 0)
		open_hardware(batch);
	finish_layout(batch, status == 0);
	if (!recipe->last || recipe->last->id != batch->scan.layout->id || batch->refusal_reason) {
		layout_unref(recipe->last);
		recipe->last = layout_ref(batch->scan.layout);
	}
	task_counters_pause(batch->tally, batch->scan.settings->paused);
	task_counters_start(batch->tally, recipe->last);
	return 0;
}

static void reread_if_due(struct task_events *recipe, const char *metrics_dir)
{
	int64_t now_ns = host_now(recipe->host, CLOCK_MONOTONIC);

	if (now_ns < recipe->reread_ns)
		return;
	pmu_list_refresh(&recipe->pmus, recipe->host);
	family_files_free(&recipe->files);
	family_files_load(&recipe->files, recipe->host, metrics_dir);
	recipe->reread_ns = host_transient_error(NULL) ? 0 : now_ns + SECOND_NS;
}

int task_events_open(struct task_events *recipe, const struct settings *settings,
		     const struct perf_subject *subject, const struct idset *cpus,
		     struct task_counters **out, struct error *err)
{
	struct settings plain = { .paused = settings->paused,
				  .metrics_dir = settings->metrics_dir };
	struct source_set *notes = xzalloc(sizeof(*notes));
	struct idset online = { 0 };
	struct batch batch = {
		recipe,
		{ recipe->host, &plain, &online, &recipe->pmus, recipe->pool, layout_new(), notes },
		.cgroup = cpus != NULL,
		.user_only = is_held_to_user_code(recipe),
	};

	host_clear_transient_error();
	if (!*recipe->id.vendor)
		recipe->id = cpu_id_read(recipe->host);
	notes->layout = batch.scan.layout;
	catalog_add_builtin(&batch.scan.layout->catalog);
	reread_if_due(recipe, settings->metrics_dir);
	batch.tally =
		task_counters_new(recipe->host, subject, cpus, batch.user_only, !recipe->alone);
	int status = cpu_topology_refresh(recipe->host, &recipe->topology, &online, err);

	topology_copy(&batch.scan.layout->topology, &recipe->topology);
	if (status == 0)
		status = open_all(&batch, &settings->events, err);
	/* The daemon can try again. Without it, what did open is better than nothing. */
	if (!recipe->alone && host_transient_error(err))
		status = -EAGAIN;
	if (status == 0)
		*out = batch.tally;
	else
		task_counters_close(batch.tally);
	perf_spec_free(&batch.scan.software);
	perf_spec_free(&batch.hardware);
	source_set_free(notes);
	idset_free(&online);
	return status;
}
