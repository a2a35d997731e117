/* The events of the i915 and xe PMUs (drivers/gpu/drm: i915/i915_pmu.c and xe/xe_pmu.c). */
#include "source/gpu/intel_events.h"

#include "base/parse.h"
#include "source/gpu/gpu_driver.h"
#include "source/perf/group.h"

#include <stdio.h>
#include <string.h>

#define INTEGRATED_ADDRESS "0000:00:02.0"
#define XE_MAX_GTS 4

static const char *const engine_prefixes[N_GPU_ENGINE_CLASSES] = {
	[GPU_RENDER] = "rcs",	      [GPU_COPY] = "bcs",    [GPU_VIDEO] = "vcs",
	[GPU_VIDEO_ENHANCE] = "vecs", [GPU_COMPUTE] = "ccs",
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
