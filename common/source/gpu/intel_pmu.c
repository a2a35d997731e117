/* Finds and reads the events of the i915 and xe PMUs (i915/i915_pmu.c and xe/xe_pmu.c in Linux). */
#include "source/gpu/intel_pmu.h"

#include "base/parse.h"
#include "source/gpu/gpu_driver.h"
#include "source/perf/group.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define INTEGRATED_ADDRESS "0000:00:02.0"
#define XE_MAX_GTS 4

static const char *const engine_prefixes[N_GPU_ENGINE_CLASSES] = {
	[GPU_RENDER] = "rcs",	      [GPU_COPY] = "bcs",    [GPU_VIDEO] = "vcs",
	[GPU_VIDEO_ENHANCE] = "vecs", [GPU_COMPUTE] = "ccs",
};

#define MAX_ENGINE_GROUPS (2 * INTEL_MAX_ENGINES / PERF_GROUP_MAX)

/* An engine of xe, when its total ticks last moved. */
struct xe_engine {
	uint64_t active, total, enabled_ns;
};

struct intel_pmu {
	struct host *host;
	struct intel_events events;
	int refs;
	int sysfs_fd;
	size_t n_engine_events;
	struct perf_group *engine_groups[MAX_ENGINE_GROUPS], *state_group;

	pthread_mutex_t lock; /* for reading the groups, and for the rest */
	enum reason stop_reason;
	uint64_t values[INTEL_MAX_EVENTS];
	struct xe_engine xe_engines[INTEL_MAX_ENGINES];
	struct intel_pmu_engines engines;
	struct intel_pmu_state state;
	double xe_kilocycles;
};

static bool has_pmu(struct host *host, const char *name)
{
	return host_read_int(host, -1, PMU_DIR "/%s/type", name) >= 0;
}

static bool has_link(struct host *host, const char *path)
{
	char *target = NULL;
	bool found = host_readlink(host, path, &target) == 0;

	free(target);
	return found;
}

/* A virtual machine may have it at any address. A virtual function never has a PMU. */
static bool is_integrated(struct host *host, const char *address)
{
	char *parent = xasprintf("/sys/bus/pci/devices/%s/physfn", address);
	bool integrated = strcmp(address, INTEGRATED_ADDRESS) == 0 ||
			  (!has_link(host, GPU_DRIVERS_DIR "/i915/" INTEGRATED_ADDRESS) &&
			   !has_link(host, parent));

	free(parent);
	return integrated;
}

char *intel_events_find_pmu(struct host *host, bool xe, const char *address)
{
	char *name = xasprintf("%s_%s", xe ? "xe" : "i915", address);

	for (char *colon; (colon = strchr(name, ':'));)
		*colon = '_';
	if (has_pmu(host, name))
		return name;
	free(name);
	return !xe && has_pmu(host, "i915") && is_integrated(host, address) ? xstrdup("i915")
									    : NULL;
}

/* Returns the event's index, or -1 if the PMU lacks it. */
PRINTF_LIKE(4, 5)
static int add_event(struct intel_events *events, const struct scan *scan, const struct pmu *pmu,
		     const char *terms, ...)
{
	struct event event;
	struct error err;
	va_list args;

	va_start(args, terms);
	char *text = xvasprintf(terms, args);
	va_end(args);
	int status = pmu_encode(scan->pmus, pmu, text, &event, &err);

	free(text);
	if (status < 0)
		return -1;
	events->configs[events->n_configs] = event.config[0];
	return (int)events->n_configs++;
}

static void add_engine(struct intel_events *events, enum gpu_engine_class kind)
{
	struct intel_engine *engine = &events->engines[events->n_engines];
	unsigned int before = 0;

	for (size_t i = 0; i < events->n_engines; i++)
		before += events->engines[i].kind == kind;
	engine->kind = kind;
	snprintf(engine->name, sizeof(engine->name), "%s%u", engine_prefixes[kind], before);
	events->n_engines++;
}

static bool is_busy_event(const char *alias, const char *prefix)
{
	const char *rest = string_after(alias, prefix);

	return rest && strcmp(rest + strspn(rest, "0123456789"), "-busy") == 0;
}

/* With several GTs, the names have a suffix. The first GT has the EUs. */
static int add_i915_gt_event(struct intel_events *events, const struct scan *scan,
			     const struct pmu *pmu, const char *name)
{
	int index = add_event(events, scan, pmu, "%s", name);

	return index >= 0 ? index : add_event(events, scan, pmu, "%s-gt0", name);
}

static void list_i915(struct intel_events *events, const struct scan *scan, const struct pmu *pmu)
{
	char **aliases;
	size_t n = pmu_aliases(scan->pmus, pmu, &aliases);

	for (enum gpu_engine_class kind = 0; kind < N_GPU_ENGINE_CLASSES; kind++)
		for (size_t i = 0; i < n && events->n_engines < INTEL_MAX_ENGINES; i++)
			if (is_busy_event(aliases[i], engine_prefixes[kind]) &&
			    add_event(events, scan, pmu, "%s", aliases[i]) >= 0)
				add_engine(events, kind);
	strings_free(aliases, n);
	events->clock = add_i915_gt_event(events, scan, pmu, "actual-frequency");
	events->sleep = add_i915_gt_event(events, scan, pmu, "rc6-residency");
}

static int try_xe_engine(struct intel_events *events, struct scan *scan, const struct pmu *pmu,
			 unsigned int gt, enum gpu_engine_class kind, unsigned int instance)
{
	static const char *const names[] = { "engine-active-ticks", "engine-total-ticks" };
	size_t first = events->n_configs, refused;
	struct perf_group *trial = NULL;
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (add_event(events, scan, pmu, "%s,gt=%u,engine_class=%u,engine_instance=%u",
			      names[i], gt, kind, instance) < 0)
			status = -ENOENT;
	if (status == 0)
		status = perf_group_open(
			scan->pool,
			&EVENT_INIT(.type = pmu->type, .config = { events->configs[first] }), 1,
			events->cpu, &trial, &refused);
	perf_group_close(trial);
	if (status == 0)
		add_engine(events, kind);
	else
		events->n_configs = first;
	return status;
}

static int list_xe(struct intel_events *events, struct scan *scan, const struct pmu *pmu)
{
	for (enum gpu_engine_class kind = 0; kind < N_GPU_ENGINE_CLASSES; kind++) {
		for (unsigned int gt = 0; gt < XE_MAX_GTS; gt++) {
			int status = 0;

			for (unsigned int i = 0;
			     status == 0 && events->n_engines < INTEL_MAX_ENGINES; i++)
				status = try_xe_engine(events, scan, pmu, gt, kind, i);
			if (status < 0 && status != -ENOENT && status != -EINVAL)
				return status;
		}
	}
	events->clock = add_event(events, scan, pmu, "gt-actual-frequency,gt=0");
	events->sleep = add_event(events, scan, pmu, "gt-c6-residency,gt=0");
	return 0;
}

int intel_events_list(struct intel_events *events, struct scan *scan, const struct pmu *pmu)
{
	/* Linux 6.1 refuses every CPU but the one in the mask. */
	int cpu = idset_next(idset_count(&pmu->cpus) ? &pmu->cpus : scan->online, 0);

	*events = (struct intel_events){ .xe = events->xe,
					 .type = pmu->type,
					 .cpu = cpu < 0 ? 0 : cpu,
					 .clock = -1,
					 .sleep = -1 };
	snprintf(events->pmu, sizeof(events->pmu), "%s", pmu->name);
	if (events->xe)
		return list_xe(events, scan, pmu);
	list_i915(events, scan, pmu);
	return 0;
}

static int open_group(struct scan *scan, const struct intel_events *events, size_t first,
		      size_t end, struct perf_group **out)
{
	size_t n = MIN(end - first, PERF_GROUP_MAX), refused;
	struct event *members = xcalloc(n, sizeof(*members));

	for (size_t i = 0; i < n; i++)
		members[i] =
			EVENT_INIT(.type = events->type, .config = { events->configs[first + i] });
	int status = n ? perf_group_open(scan->pool, members, n, events->cpu, out, &refused) : 0;

	free(members);
	return status;
}

int intel_pmu_open(struct scan *scan, const struct intel_events *events, struct intel_pmu **out)
{
	struct intel_pmu *pmu = xzalloc(sizeof(*pmu));
	char *path = xasprintf(PMU_DIR "/%s/type", events->pmu);
	size_t n = events->n_engines * (events->xe ? 2 : 1);

	pmu->host = scan->host;
	pmu->events = *events;
	pmu->refs = 1;
	pmu->n_engine_events = n;
	pthread_mutex_init(&pmu->lock, NULL);
	int status = pmu->sysfs_fd = host_open(scan->host, path, O_RDONLY);

	free(path);
	for (size_t i = 0; i < n && status >= 0; i += PERF_GROUP_MAX)
		status = open_group(scan, events, i, n, &pmu->engine_groups[i / PERF_GROUP_MAX]);
	if (status >= 0)
		status = open_group(scan, events, n, events->n_configs, &pmu->state_group);
	if (status < 0)
		intel_pmu_unref(pmu);
	else
		*out = pmu;
	return status;
}

struct intel_pmu *intel_pmu_ref(struct intel_pmu *pmu)
{
	if (pmu)
		pmu->refs++;
	return pmu;
}

void intel_pmu_unref(struct intel_pmu *pmu)
{
	if (!pmu || --pmu->refs > 0)
		return;
	for (size_t i = 0; i < MAX_ENGINE_GROUPS; i++)
		perf_group_close(pmu->engine_groups[i]);
	perf_group_close(pmu->state_group);
	if (pmu->sysfs_fd >= 0)
		host_close(pmu->host, pmu->sysfs_fd);
	pthread_mutex_destroy(&pmu->lock);
	free(pmu);
}

/*
 * Once the driver is unbound, its events still read well, and stand still while their time runs
 * on: an idle GPU. But a sysfs file that was opened before fails from then on.
 */
bool intel_pmu_was_unbound(const struct intel_pmu *pmu)
{
	char byte;

	return host_pread(pmu->host, pmu->sysfs_fd, &byte, 1, 0) == -ENODEV;
}

static bool is_dead(struct intel_pmu *pmu)
{
	if (!pmu->stop_reason && intel_pmu_was_unbound(pmu))
		pmu->stop_reason = REASON_OFFLINE;
	return pmu->stop_reason != REASON_NONE;
}

bool intel_pmu_is_dead(struct intel_pmu *pmu)
{
	pthread_mutex_lock(&pmu->lock);
	bool dead = is_dead(pmu);

	pthread_mutex_unlock(&pmu->lock);
	return dead;
}

static struct raw_reading read_group(struct intel_pmu *pmu, struct perf_group *group, size_t first)
{
	struct raw_reading reading = { .values = &pmu->values[first] };

	if (!is_dead(pmu)) {
		perf_group_read(group, &reading);
		pmu->stop_reason = reading.reason;
	}
	return reading;
}

/* The ticks have no stated rate, so the busy time is their ratio times the time between reads. */
static void integrate_xe_engine(struct intel_pmu *pmu, size_t index)
{
	struct xe_engine now = { .active = pmu->values[2 * index],
				 .total = pmu->values[2 * index + 1],
				 .enabled_ns = pmu->engines.enabled_ns };
	struct xe_engine *before = &pmu->xe_engines[index];
	int64_t active = (int64_t)(now.active - before->active);
	int64_t total = (int64_t)(now.total - before->total);

	if (total == 0)
		return;
	if (total > 0 && active > 0)
		pmu->engines.busy_ns[index] +=
			(uint64_t)llround((double)(now.enabled_ns - before->enabled_ns) *
					  (double)active / (double)total);
	*before = now;
}

enum reason intel_pmu_read_engines(struct intel_pmu *pmu, struct intel_pmu_engines *out)
{
	pthread_mutex_lock(&pmu->lock);
	for (size_t i = 0; i < pmu->n_engine_events; i += PERF_GROUP_MAX) {
		struct raw_reading reading =
			read_group(pmu, pmu->engine_groups[i / PERF_GROUP_MAX], i);

		pmu->engines.enabled_ns = reading.enabled_ns;
		pmu->engines.running_ns = reading.running_ns;
	}
	enum reason reason = pmu->stop_reason;

	for (size_t i = 0; i < pmu->events.n_engines && !reason; i++) {
		if (pmu->events.xe)
			integrate_xe_engine(pmu, i);
		else
			pmu->engines.busy_ns[i] = pmu->values[i];
	}
	*out = pmu->engines;
	pthread_mutex_unlock(&pmu->lock);
	return reason;
}

static uint64_t value_of(const struct intel_pmu *pmu, int index)
{
	return index < 0 ? 0 : pmu->values[index];
}

enum reason intel_pmu_read_state(struct intel_pmu *pmu, struct intel_pmu_state *out)
{
	pthread_mutex_lock(&pmu->lock);
	uint64_t clock_before = value_of(pmu, pmu->events.clock);
	struct raw_reading reading = read_group(pmu, pmu->state_group, pmu->n_engine_events);
	uint64_t clock = value_of(pmu, pmu->events.clock), sleep = value_of(pmu, pmu->events.sleep);
	enum reason reason = pmu->stop_reason;

	if (!reason && pmu->events.xe) {
		/* Each read adds the MHz of that moment, whoever reads and however soon. */
		pmu->xe_kilocycles += (double)(clock - clock_before) *
				      (double)(reading.enabled_ns - pmu->state.enabled_ns) / 1e6;
		pmu->state = (struct intel_pmu_state){ .enabled_ns = reading.enabled_ns,
						       .running_ns = reading.running_ns,
						       .kilocycles = (uint64_t)pmu->xe_kilocycles,
						       .sleep_ns = sleep * MS_NS };
	} else if (!reason) {
		pmu->state = (struct intel_pmu_state){ .enabled_ns = reading.enabled_ns,
						       .running_ns = reading.running_ns,
						       .kilocycles = clock * 1000,
						       .sleep_ns = sleep };
	}
	*out = pmu->state;
	pthread_mutex_unlock(&pmu->lock);
	return reason;
}

uint64_t intel_pmu_eu_engine_time(const struct intel_pmu *pmu, const struct intel_pmu_engines *from,
				  const struct intel_pmu_engines *to)
{
	uint64_t most_ns = 0;

	for (size_t i = 0; i < pmu->events.n_engines; i++)
		if (pmu->events.engines[i].kind == GPU_RENDER ||
		    pmu->events.engines[i].kind == GPU_COMPUTE)
			most_ns = MAX(most_ns, to->busy_ns[i] - from->busy_ns[i]);
	return most_ns;
}
