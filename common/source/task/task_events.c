/* Decides what to count on a process or a cgroup, and opens it. */
#include "source/task/task_events.h"

#include "base/host.h"
#include "base/parse.h"
#include "base/process.h"
#include "job/usage.h"
#include "source/cpu/formulas.h"
#include "source/cpu/group_probe.h"
#include "source/cpu_topology.h"
#include "source/event/pfm.h"
#include "source/perf/diagnose.h"

#include <linux/perf_event.h>
#include <string.h>

#define NOT_PER_TASK                                                                               \
	"only the daemon can measure it, for whole CPUs, sockets or devices, not for a process "   \
	"or a cgroup"
#define NOT_PER_CGROUP "a cgroup that shares its CPUs gets only the counters for IPC and FLOPs"
#define NEEDS_KERNEL "it needs counting in the kernel, which kernel.perf_event_paranoid forbids"
#define SW_CGROUP_SWITCHES 11 /* older headers lack it */

/* A host for a perf_pool that tries events on the calling thread, which needs no privilege. */
struct self_probe {
	struct host host;
	struct host *inner;
};

static struct host *inner_of(struct host *host)
{
	return ((struct self_probe *)host)->inner;
}

static int self_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu,
			  int leader)
{
	struct perf_event_attr allowed = *attr;

	allowed.exclude_kernel = 1;
	return host_perf_attach(inner_of(host), &allowed, &(struct perf_subject){ 0 }, -1, leader);
}

static ssize_t self_read(struct host *host, int fd, void *buffer, size_t size)
{
	return host_read(inner_of(host), fd, buffer, size);
}

static int self_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	return host_ioctl(inner_of(host), fd, request, argument);
}

static void self_close(struct host *host, int fd)
{
	host_close(inner_of(host), fd);
}

static int64_t self_now(struct host *host, clockid_t clock)
{
	return host_now(inner_of(host), clock);
}

static void self_sleep(struct host *host, int64_t ns)
{
	host_sleep(inner_of(host), ns);
}

/* The limit stays as it is, since the command that is measured would inherit a new one. */
static uint64_t self_fd_limit(struct host *host)
{
	return UINT32_MAX;
}

/* These counters follow the thread, so it need not stay on one CPU. */
static int self_run_pinned(struct host *host, int (*function)(void *context, int cpu),
			   void *context)
{
	return function(context, 0);
}

static void self_probe_init(struct self_probe *self_probe, struct host *inner)
{
	static const struct host_ops ops = {
		.perf_open = self_perf_open,
		.read = self_read,
		.ioctl = self_ioctl,
		.close = self_close,
		.now = self_now,
		.sleep = self_sleep,
		.raise_fd_limit = self_fd_limit,
		.run_pinned = self_run_pinned,
	};

	*self_probe = (struct self_probe){ { &ops }, inner };
}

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
	struct turns *turns;
	bool standalone;
	struct self_probe self_probe;
	struct perf_pool *pool;
	struct cpu_id id;
	struct topology topology; /* kept, since reading it takes two files for each CPU */
	struct family_files files;
	struct pmu_list pmus;
	int64_t reread_ns; /* when files and pmus expire; a job's ranks share one reading */
	struct group_probes probes;
	struct layout *last; /* shared with the next task, if its layout is equal */
};

/* One call of task_events_open(). */
struct task_opening {
	struct task_events *shared;
	struct scan scan;
	struct cpu_counters counters;
	struct perf_spec hardware; /* the user's events that need a counter */
	struct task_counters *task;
	bool cgroup, user_only;
	struct error refusal; /* why a group did not open */
	enum reason refusal_reason;
};

static struct task_events *create(struct host *host, struct turns *turns, bool standalone)
{
	struct task_events *shared = xzalloc(sizeof(*shared));

	*shared = (struct task_events){ .host = host, .turns = turns, .standalone = standalone };
	if (standalone)
		event_pfm_prepare();
	self_probe_init(&shared->self_probe, host);
	shared->pool = perf_pool_new(standalone ? &shared->self_probe.host : host);
	if (standalone)
		perf_pool_pin(shared->pool);
	return shared;
}

struct task_events *task_events_new(struct host *host, struct turns *turns)
{
	return create(host, turns, false);
}

struct task_events *task_events_new_standalone(struct host *host, struct turns *turns)
{
	return create(host, turns, true);
}

void task_events_free(struct task_events *shared)
{
	if (!shared)
		return;
	topology_free(&shared->topology);
	family_files_free(&shared->files);
	pmu_list_free(&shared->pmus);
	group_probes_free(&shared->probes);
	perf_pool_free(shared->pool);
	layout_unref(shared->last);
	free(shared);
}

/* An ordinary user may count only user code at paranoid level 2. */
static bool may_count_only_user_code(const struct task_events *shared)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.disabled = 1 };
	int fd = shared->standalone ? host_perf_attach(shared->host, &attr,
						       &(struct perf_subject){ 0 }, -1, -1)
				    : -ENOENT;

	if (fd >= 0)
		host_close(shared->host, fd);
	return fd == -EACCES;
}

static void add_software(struct task_opening *opening)
{
	struct scan *scan = &opening->scan;

	for (const struct software *s = software; s < software + ARRAY_SIZE(software); s++) {
		struct event event =
			EVENT_INIT(.type = PERF_TYPE_SOFTWARE, .config = { s->config });

		if (s->in_kernel && opening->user_only) {
			scan_refuse(scan, s->metric, REASON_DENIED, NEEDS_KERNEL);
			continue;
		}
		if (s->metric)
			scan_define(scan, s->metric, s->counter);
		else
			event.scale = 1e-9;
		if (!s->metric && opening->cgroup)
			event.config[0] = PERF_COUNT_SW_CPU_CLOCK;
		perf_spec_add_counter(&scan->software, s->counter, s->spelling, &event);
	}
}

/* These count 0 in user code. The PMU msr refuses exclude_kernel, which fails its whole group. */
static bool needs_kernel(const struct event *event)
{
	bool scheduling = event->config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES ||
			  event->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS ||
			  event->config[0] == SW_CGROUP_SWITCHES;

	return event->exclude_user || (event->type == PERF_TYPE_SOFTWARE && scheduling) ||
	       (event->pmu && strcmp(event->pmu->name, "msr") == 0);
}

static int add_event(struct task_opening *opening, const struct definition *definition,
		     struct error *err)
{
	struct scan *scan = &opening->scan;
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
	else if (opening->user_only && needs_kernel(list.events))
		metric_refuse(metric, REASON_DENIED, NEEDS_KERNEL);
	else if (!opening->shared->standalone &&
		 perf_counts_siblings(scan->host, list.events->type, list.events->config[0]))
		metric_refuse(metric, REASON_DENIED,
			      "with any=1 it would count other users' programs on the same core");
	else
		metric_define(metric, formula);
	for (size_t i = 0; metric->formula && i < list.n; i++)
		perf_spec_add_counter(event_is_software(list.events) ? &scan->software
								     : &opening->hardware,
				      name, definition->text, &list.events[i]);
	free(list.events);
	free(formula);
	free(name);
	return 0;
}

static void explain_refusal(struct task_opening *opening, const struct perf_counter *counter,
			    int status)
{
	struct error *err = &opening->refusal;

	opening->refusal_reason = perf_diagnose(&opening->scan, counter, 0, status, err);
	if (opening->refusal_reason == REASON_DENIED && opening->shared->standalone)
		error_format(err, NULL, 0,
			     "the kernel forbids counting (kernel.perf_event_paranoid is %d), and "
			     "no daemon answers that could do it",
			     (int)host_read_int(opening->scan.host, 2,
						"/proc/sys/kernel/perf_event_paranoid"));
	else if (opening->refusal_reason != REASON_DENIED &&
		 !perf_diagnose_group(counter, status, err))
		error_format(err, NULL, -status, "the kernel cannot count %s on a %s",
			     counter->spelling, opening->cgroup ? "cgroup" : "process");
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

static int open_group(struct task_opening *opening, const struct task_group *group)
{
	size_t refused = 0;
	int status = task_counters_add(opening->task, group, &refused);

	if (status < 0) {
		explain_refusal(opening, group->members[refused], status);
		return status;
	}
	add_shape(opening->scan.layout, group, task_group_members(group, false));
	add_shape(opening->scan.layout, group, task_group_members(group, true));
	return 0;
}

static int open_software(struct task_opening *opening)
{
	const struct perf_counter *members[PERF_GROUP_MAX];
	const struct perf_spec *spec = &opening->scan.software;

	for (size_t i = 0; i < spec->n_counters; i++)
		members[i] = &spec->counters[i];
	return open_group(opening,
			  &(struct task_group){ .members = members, .n = spec->n_counters });
}

/* A bit for each member that some core type cannot count. */
static uint32_t partial_members(const struct task_opening *opening, const struct bundle *bundle)
{
	const struct pmu_list *pmus = opening->scan.pmus;
	uint32_t partial = 0;

	for (size_t i = 0; i < bundle->n; i++) {
		const char *name = bundle->members[i]->name;
		const struct cpu_counter *counter = counters_on(&opening->counters, name, NULL);

		if (!counter || counter->group->zero_elsewhere)
			continue;
		ARRAY_FOR_EACH(pmu, pmus->pmus, pmus->n)
			if (pmu->kind == PMU_CORE && !counters_on(&opening->counters, name, pmu))
				partial |= UINT32_C(1) << i;
	}
	return partial;
}

static void open_core_type(struct task_opening *opening, const struct pmu *pmu, bool first)
{
	struct scan *scan = &opening->scan;
	struct perf_spec where = { 0 };
	struct bundle *bundles = NULL;
	size_t n = 0;
	bool hybrid = pmu_count(scan->pmus, PMU_CORE) > 1;

	for (size_t i = 0; i < opening->counters.n_domains; i++) {
		const struct counter_domain *domain = opening->counters.domains[i];

		if (domain->pmu == pmu && domain->spec.level == LEVEL_CPU && !bundles)
			n = counters_bundle(&opening->counters, domain,
					    opening->cgroup ? USE_CHECK_OF_SUM : USE_RATIO,
					    &bundles);
	}
	perf_spec_add_pmu(&where, &scan->layout->topology, scan->online, pmu);
	ARRAY_FOR_EACH(counter, opening->hardware.counters, opening->hardware.n_counters)
		if (counter->event.pmu ? counter->event.pmu == pmu : first)
			*ARRAY_PUSH(bundles, n) = (struct bundle){ .members = { counter },
								   .n = 1,
								   .where = &where,
								   .additive = true,
								   .extra = true };

	struct packing packing = packing_make(scan, bundles, n, true);

	for (size_t i = 0; i < packing.n_groups; i++) {
		const struct bundle *bundle = &packing.groups[i];

		open_group(opening,
			   &(struct task_group){ .members = bundle->members,
						 .n = bundle->n,
						 .role = bundle->role,
						 .pmu_type = pmu->type,
						 .index = i,
						 .hybrid = hybrid,
						 .partial = partial_members(opening, bundle) });
	}
	free(packing.groups);
	free(bundles);
	perf_spec_free(&where);
}

static void open_hardware(struct task_opening *opening)
{
	struct scan *scan = &opening->scan;
	struct task_events *shared = opening->shared;
	bool first = true;
	struct family family = family_for(&shared->files, &shared->id);

	counters_init(&opening->counters, scan, &family, shared->id.may_be_virtual);
	group_probes_review(&shared->probes, scan);
	/* The time stamp counter, which the CPUs' formula needs, stands still with the subject. */
	scan_define(scan, "cpu.frequency", "cpu.cycles / busy_seconds");
	formulas_choose(&opening->counters);
	if (opening->user_only && catalog_find(&scan->layout->catalog, "cpu.cycles")->formula)
		scan_refuse(scan, "cpu.frequency", REASON_DENIED, NEEDS_KERNEL);
	for (size_t i = 0; i < scan->pmus->n; i++) {
		if (scan->pmus->pmus[i].kind == PMU_CORE) {
			open_core_type(opening, &scan->pmus->pmus[i], first);
			first = false;
		}
	}
	counters_free(&opening->counters);
	opening->counters = (struct cpu_counters){ 0 };
	free(family.files);
}

/* Adds the job's usage, and links the formulas. */
static void finish_layout(struct task_opening *opening, bool counting)
{
	struct layout *layout = opening->scan.layout;
	struct error err;

	ARRAY_FOR_EACH(metric, layout->catalog.metrics, layout->catalog.n_metrics) {
		if ((*metric)->builtin->of_hardware)
			metric_refuse(*metric, REASON_UNSUPPORTED, NOT_PER_TASK);
		else if (!counting)
			metric_refuse(*metric, opening->refusal_reason, opening->refusal.text);
	}
	layout->lack.reason = opening->refusal_reason ?: REASON_UNSUPPORTED;
	layout->lack.detail = xstrdup(opening->refusal_reason ? opening->refusal.text
				      : opening->cgroup	      ? NOT_PER_CGROUP
							      : NOT_PER_TASK);
	topology_free(&layout->topology);
	job_usage_define(layout, counting && !opening->cgroup);
	layout_finish(layout, NULL, &err);
}

static int open_all(struct task_opening *opening, const struct definitions *events,
		    struct error *err)
{
	struct task_events *shared = opening->shared;
	int status = 0;

	if (events->n > TASK_MAX_EVENTS)
		return error_mistake(err, "bad_value", "there are more than %d events",
				     TASK_MAX_EVENTS);
	add_software(opening);
	for (size_t i = 0; i < events->n && status == 0; i++)
		status = add_event(opening, &events->items[i], err);
	if (status < 0)
		return status;
	status = open_software(opening);
	if (status == -ESRCH)
		return error_say(err, status, "the process has ended, or is not the user's own");
	if (status == 0)
		open_hardware(opening);
	finish_layout(opening, status == 0);
	if (!shared->last || shared->last->id != opening->scan.layout->id ||
	    opening->refusal_reason) {
		layout_unref(shared->last);
		shared->last = layout_ref(opening->scan.layout);
	}
	task_counters_pause(opening->task, opening->scan.settings->paused);
	task_counters_start(opening->task, shared->last);
	return 0;
}

static void reread_if_due(struct task_events *shared, const char *metrics_dir)
{
	int64_t now_ns = host_now(shared->host, CLOCK_MONOTONIC);

	if (now_ns < shared->reread_ns)
		return;
	pmu_list_refresh(&shared->pmus, shared->host);
	family_files_reload(&shared->files, shared->host, metrics_dir);
	shared->reread_ns = host_transient_error(NULL) ? 0 : now_ns + SECOND_NS;
}

int task_events_open(struct task_events *shared, const struct settings *settings,
		     const struct perf_subject *subject, const struct idset *cpus,
		     struct task_counters **out, struct error *err)
{
	struct settings plain = { .paused = settings->paused,
				  .metrics_dir = settings->metrics_dir };
	struct source_set *notes = xzalloc(sizeof(*notes));
	struct idset online = { 0 }, affinity = { 0 };
	struct task_opening opening = {
		.shared = shared,
		.scan = { .host = shared->host,
			  .settings = &plain,
			  .online = &online,
			  .pmus = &shared->pmus,
			  .pool = shared->pool,
			  .probes = &shared->probes,
			  .layout = layout_new(),
			  .set = notes },
		.cgroup = cpus != NULL,
		.user_only = may_count_only_user_code(shared),
	};

	host_clear_transient_error();
	if (!*shared->id.vendor)
		shared->id = cpu_id_read(shared->host);
	notes->layout = opening.scan.layout;
	catalog_add_builtin(&opening.scan.layout->catalog);
	reread_if_due(shared, settings->metrics_dir);
	int status = cpu_topology_refresh(shared->host, &shared->topology, &online, err);

	if (!cpus && !shared->standalone)
		process_read_affinity(shared->host, subject->process.pid, &affinity);
	opening.task = task_counters_new(shared->host, shared->turns, subject,
					 cpus ?: (affinity.n_words ? &affinity : &online),
					 opening.user_only);
	topology_copy(&opening.scan.layout->topology, &shared->topology);
	if (status == 0)
		status = open_all(&opening, &settings->events, err);
	/* The daemon can try again. Without it, what did open is better than nothing. */
	if (!shared->standalone && host_transient_error(err))
		status = -EAGAIN;
	if (status == 0)
		*out = opening.task;
	else
		task_counters_close(opening.task);
	perf_spec_free(&opening.scan.software);
	perf_spec_free(&opening.hardware);
	source_set_free(notes);
	idset_free(&online);
	idset_free(&affinity);
	return status;
}
