/* Reads the perf events of i915 and xe. */
#include "source/gpu/intel_pmu.h"

#include "base/parse.h"
#include "source/perf/group.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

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
	enum reason death;
	uint64_t values[INTEL_MAX_EVENTS];
	struct xe_engine xe_engines[INTEL_MAX_ENGINES];
	struct intel_pmu_engines engines;
	struct intel_pmu_state state;
	double xe_kilocycles;
};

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
	if (!pmu->death && intel_pmu_was_unbound(pmu))
		pmu->death = REASON_OFFLINE;
	return pmu->death != REASON_NONE;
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
		pmu->death = reading.reason;
	}
	return reading;
}

/* The ticks have no stated rate, so the busy time is their ratio times the time between reads. */
static void integrate_xe_engine(struct intel_pmu *pmu, size_t index)
{
	struct xe_engine now = { pmu->values[2 * index], pmu->values[2 * index + 1],
				 pmu->engines.enabled_ns };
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
	enum reason reason = pmu->death;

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
	enum reason reason = pmu->death;

	if (!reason && pmu->events.xe) {
		/* Each read adds the MHz of that moment, whoever reads and however soon. */
		pmu->xe_kilocycles += (double)(clock - clock_before) *
				      (double)(reading.enabled_ns - pmu->state.enabled_ns) / 1e6;
		pmu->state =
			(struct intel_pmu_state){ reading.enabled_ns, reading.running_ns,
						  (uint64_t)pmu->xe_kilocycles, sleep * MS_NS };
	} else if (!reason) {
		pmu->state = (struct intel_pmu_state){ reading.enabled_ns, reading.running_ns,
						       clock * 1000, sleep };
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
