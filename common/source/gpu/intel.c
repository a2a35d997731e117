/* One GPU of i915 or xe from scan to scan: the sources on its perf PMU and its OA stream. */
#include "base/parse.h"
#include "source/gpu/gpu_driver.h"
#include "source/gpu/intel_pmu.h"
#include "source/gpu/oa_device.h"
#include "source/perf/diagnose.h"
#include "source/perf/group.h"

#include <string.h>
#include <sys/param.h>

/* A GPU's PMU as the last scan found it. */
struct intel_pmu_status {
	struct intel_events events; /* they outlast the PMU, and so does the layout */
	bool listed;		    /* the events are known */
	struct intel_pmu *pmu;	    /* if it is NULL, the next two say why */
	enum reason reason;
	struct error why;
};

/* Older parts' engines are sampled every 5 ms. The clock is too, and sleep comes in ms from xe. */
#define ENGINES_MIN_PERIOD_NS (10 * MS_NS)
#define STATE_MIN_PERIOD_NS (100 * MS_NS)

struct pmu_source {
	struct source source;
	struct intel_pmu *pmu;
	enum reason reason; /* why there is none */
	struct intel_events events;
};

/* The GPU whose sources are being added. */
struct scanned_gpu {
	struct scan *scan;
	int id;
	const char *address;
	const struct intel_pmu_status *status;
};

/* How often the OA stream is read. */
#define MIN_PERIOD_NS (5 * MS_NS)
#define MAX_PERIOD_NS (50 * MS_NS)

#define UNBOUND "the GPU at %s is not bound to its driver"

struct intel_gpu {
	struct host *host;
	const struct oa_driver *driver;
	char *address;
	struct intel_pmu_status perf;
	bool had_pmu; /* at the last scan */
	bool has_stall_reasons;
	unsigned int n_unbinds;
	struct oa_device *device;
	struct error reported; /* the failure that the last scan explained */
};

struct oa_source {
	struct source source;
	struct oa_device *device; /* the GPU's state outlives every set */
};

/*
 * The counters are each engine, each class that there is, and the busiest engine. Which engine
 * that is depends on the interval, and readers differ in theirs. So it is worked out against the
 * values that this reader was given last time.
 */
static void fill_engines(const struct intel_events *events, const uint64_t *busy_ns,
			 uint64_t *values)
{
	size_t next = events->n_engines;
	int64_t busiest_ns = 0;

	for (size_t i = 0; i < events->n_engines; i++) {
		busiest_ns = MAX(busiest_ns, (int64_t)(busy_ns[i] - values[i]));
		values[i] = busy_ns[i];
		if (i == 0 || events->engines[i].kind != events->engines[i - 1].kind)
			values[next++] = 0;
		values[next - 1] += busy_ns[i];
	}
	values[next] += (uint64_t)busiest_ns;
}

static void read_engines(struct source *source, const bool *wanted, struct raw_reading *reading)
{
	struct pmu_source *self = (struct pmu_source *)source;
	struct intel_pmu_engines engines;

	reading->reason = self->pmu ? intel_pmu_read_engines(self->pmu, &engines) : self->reason;
	reading->broken = self->pmu && reading->reason;
	if (!self->pmu || reading->reason)
		return;
	reading->enabled_ns = engines.enabled_ns;
	reading->running_ns = engines.running_ns;
	fill_engines(&self->events, engines.busy_ns, reading->values);
}

static void read_state(struct source *source, const bool *wanted, struct raw_reading *reading)
{
	struct pmu_source *self = (struct pmu_source *)source;
	struct intel_pmu_state state;
	uint64_t *values = reading->values;

	reading->reason = self->pmu ? intel_pmu_read_state(self->pmu, &state) : self->reason;
	reading->broken = self->pmu && reading->reason;
	if (!self->pmu || reading->reason)
		return;
	reading->enabled_ns = state.enabled_ns;
	reading->running_ns = state.running_ns;
	if (self->events.clock >= 0)
		*values++ = state.kilocycles;
	if (self->events.sleep >= 0)
		*values = state.sleep_ns;
}

static void close_pmu_source(struct source *source)
{
	intel_pmu_unref(((struct pmu_source *)source)->pmu);
	free(source);
}

static void add_pmu_source(const struct scanned_gpu *gpu, const struct source_ops *ops,
			   int64_t min_period_ns, struct shape *shape)
{
	const struct intel_pmu_status *status = gpu->status;
	struct pmu_source *self = xzalloc(sizeof(*self));

	*self = (struct pmu_source){ .source = { ops, .min_period_ns = min_period_ns },
				     .pmu = intel_pmu_ref(status->pmu),
				     .reason = status->reason,
				     .events = status->events };
	if (!status->pmu)
		shape_explain(shape, status->reason, status->why.text);
	scan_add(gpu->scan, &self->source, shape);
}

static void add_counter(const struct scanned_gpu *gpu, struct shape *shape, const char *name,
			const char *event, double scale, bool gauge)
{
	char *spelling = xasprintf("%s/%s/", gpu->status->events.pmu, event);

	shape_add_counter(shape, name, spelling, scale, gauge);
	free(spelling);
}

static void add_engine_counter(const struct scanned_gpu *gpu, struct shape *shape, const char *name,
			       const char *engines, double scale)
{
	char *event = gpu->status->events.xe ? xasprintf("engine-active-ticks,%s", engines)
					     : xasprintf("%s-busy", engines);

	add_counter(gpu, shape, name, event, scale, false);
	free(event);
}

static struct shape *shape_of(int id, const char *counter, bool gauge)
{
	struct shape *shape = gpu_shape_new(id);

	shape_add_counter(shape, counter, "none", 1, gauge);
	return shape;
}

static void add_missing_event(const struct scanned_gpu *gpu, struct shape *shape, const char *what)
{
	gpu_add_missing(gpu->scan, shape, REASON_UNSUPPORTED,
			"the driver does not count the %s of the GPU at %s", what, gpu->address);
}

static void add_class(const struct scanned_gpu *gpu, struct shape *shape,
		      enum gpu_engine_class kind)
{
	const struct intel_events *events = &gpu->status->events;
	const struct gpu_engine_class_names *names = &gpu_engine_classes[kind];
	struct text engines = { 0 };
	unsigned int n = 0;

	for (size_t i = 0; i < events->n_engines; i++)
		if (events->engines[i].kind == kind)
			text_printf(&engines, "%s%s", n++ ? "+" : "", events->engines[i].name);
	if (n)
		add_engine_counter(gpu, shape, names->counter, engines.data, 1e-9 / n);
	else
		gpu_add_missing(gpu->scan, shape_of(gpu->id, names->counter, false),
				REASON_UNSUPPORTED, "the GPU at %s has no %s engine%s",
				gpu->address, names->prose,
				kind == GPU_COMPUTE ? "; its render engine does that work" : "");
	text_free(&engines);
}

static struct shape *shape_without_engines(int id)
{
	struct shape *shape = shape_of(id, GPU_BUSY_COUNTER, false);

	for (size_t i = 0; i < N_GPU_ENGINE_CLASSES; i++)
		shape_add_counter(shape, gpu_engine_classes[i].counter, "none", 1, false);
	return shape;
}

static void add_engines(const struct scanned_gpu *gpu)
{
	static const struct source_ops ops = { read_engines, close_pmu_source };
	const struct intel_events *events = &gpu->status->events;

	if (!events->n_engines) {
		add_missing_event(gpu, shape_without_engines(gpu->id), "engine time");
		return;
	}
	struct shape *shape = gpu_shape_new(gpu->id);

	for (size_t i = 0; i < events->n_engines; i++) {
		char *name = xasprintf("gpu_%s_seconds", events->engines[i].name);

		add_engine_counter(gpu, shape, name, events->engines[i].name, 1e-9);
		free(name);
	}
	for (enum gpu_engine_class kind = 0; kind < N_GPU_ENGINE_CLASSES; kind++)
		add_class(gpu, shape, kind);
	add_engine_counter(gpu, shape, GPU_BUSY_COUNTER, "*", 1e-9);
	add_pmu_source(gpu, &ops, ENGINES_MIN_PERIOD_NS, shape);
}

static void add_state(const struct scanned_gpu *gpu)
{
	static const struct source_ops ops = { read_state, close_pmu_source };
	const struct intel_events *events = &gpu->status->events;
	struct shape *shape = gpu_shape_new(gpu->id);

	if (events->clock >= 0)
		add_counter(gpu, shape, GPU_CLOCK_COUNTER,
			    events->xe ? "gt-actual-frequency" : "actual-frequency", 1e3, true);
	else
		add_missing_event(gpu, shape_of(gpu->id, GPU_CLOCK_COUNTER, true), "clock");
	if (events->sleep >= 0)
		add_counter(gpu, shape, GPU_SLEEP_COUNTER,
			    events->xe ? "gt-c6-residency" : "rc6-residency", 1e-9, false);
	else
		add_missing_event(gpu, shape_of(gpu->id, GPU_SLEEP_COUNTER, false), "sleep");
	if (shape->n_counters)
		add_pmu_source(gpu, &ops, STATE_MIN_PERIOD_NS, shape);
	else
		shape_free(shape);
}

static void add_pmu_sources(struct scan *scan, int id, const char *address,
			    const struct intel_pmu_status *status)
{
	struct scanned_gpu gpu = { .scan = scan, .id = id, .address = address, .status = status };

	if (status->listed) {
		add_engines(&gpu);
		add_state(&gpu);
		return;
	}
	struct shape *shape = shape_without_engines(id);

	shape_add_counter(shape, GPU_CLOCK_COUNTER, "none", 1, true);
	shape_add_counter(shape, GPU_SLEEP_COUNTER, "none", 1, false);
	gpu_add_missing(scan, shape, status->reason, "%s", status->why.text);
}

static void refuse_pmu(struct intel_gpu *gpu, struct scan *scan, const struct pmu *pmu, int status)
{
	struct perf_counter counter = { .spelling = pmu->name,
					.event = EVENT_INIT(.pmu = pmu, .type = pmu->type) };

	gpu->perf.reason =
		perf_diagnose(scan, &counter, gpu->perf.events.cpu, status, &gpu->perf.why);
	scan->set->retry |= gpu->perf.reason != REASON_UNSUPPORTED;
	scan_note(scan, "%s", gpu->perf.why.text);
}

static void open_pmu(struct intel_gpu *gpu, struct scan *scan)
{
	struct intel_pmu_status *perf = &gpu->perf;
	char *name = intel_events_find_pmu(gpu->host, perf->events.xe, gpu->address);
	const struct pmu *pmu = name ? pmu_find(scan->pmus, name) : NULL;

	free(name);
	gpu->had_pmu = pmu != NULL;
	if (!pmu) {
		perf->reason = perf->listed ? REASON_OFFLINE : REASON_UNSUPPORTED;
		error_format(
			&perf->why, NULL, 0,
			"the GPU at %s has no counters in perf_event; a virtual function never "
			"has, and the xe driver needs a recent kernel for them",
			gpu->address);
		return;
	}
	int status = intel_events_list(&perf->events, scan, pmu);

	/* The list is kept for good, so it must not lack an engine. */
	if (status == 0)
		status = host_transient_error(NULL);
	perf->listed = status == 0;
	if (status == 0)
		status = intel_pmu_open(scan, &perf->events, &perf->pmu);
	if (status < 0)
		refuse_pmu(gpu, scan, pmu, status);
}

static void refresh_pmu(struct intel_gpu *gpu, struct scan *scan, bool bound)
{
	struct intel_pmu_status *perf = &gpu->perf;

	if (perf->pmu && (!bound || intel_pmu_is_dead(perf->pmu))) {
		/* A driver that binds again can get its old type, and the pool would not notice. */
		if (bound)
			perf_pool_distrust(scan->pool);
		gpu->n_unbinds += intel_pmu_was_unbound(perf->pmu);
		perf->pmu = NULL;
	}
	if (!bound) {
		perf->reason = REASON_OFFLINE;
		error_format(&perf->why, NULL, 0, UNBOUND, gpu->address);
	} else if (!perf->pmu) {
		open_pmu(gpu, scan);
	}
}

/* Before it had a PMU, as in Linux 6.12, xe told only this of what the GPU does. */
static bool shows_sleep(const struct intel_gpu *gpu)
{
	char *path = xasprintf(XE_IDLE_DIR, gpu->address);
	char **names = NULL;
	int n = host_list(gpu->host, path, &names);

	host_list_free(names, n);
	free(path);
	return n > 0;
}

static struct oa_settings choose_oa_settings(const struct intel_gpu *gpu,
					     const struct settings *settings, bool bound)
{
	struct oa_settings wanted = {
		.gen11 = settings->oa_gen11,
		.n_unbinds = gpu->n_unbinds,
		.period_ns = MIN(MAX(settings->interval_ns / 2, MIN_PERIOD_NS), MAX_PERIOD_NS),
	};

	if (settings->oa == OA_OFF)
		wanted.closed = REASON_UNSUPPORTED;
	else if (!bound)
		wanted.closed = REASON_OFFLINE;
	else if (settings->paused)
		wanted.closed = REASON_PAUSED;
	else if (settings->oa == OA_AUTO && gpu->perf.pmu && gpu->perf.events.n_engines)
		wanted.quiet = gpu->perf.pmu;
	else if (settings->oa == OA_AUTO && shows_sleep(gpu))
		wanted.when_asleep = true;
	else if (settings->oa == OA_AUTO)
		wanted.no_quiet_reason = !gpu->perf.pmu && gpu->perf.reason == REASON_DENIED
						 ? REASON_DENIED
						 : REASON_WAITING;
	return wanted;
}

PRINTF_LIKE(3, 4)
static void explain(struct shape *shape, enum reason reason, const char *text, ...)
{
	va_list args;

	va_start(args, text);
	char *sentence = xvasprintf(text, args);
	va_end(args);
	shape_explain(shape, reason, sentence);
	free(sentence);
}

/* REASON_BUSY needs no new scan: its sentence is always the same. */
static enum reason get_failure(const struct intel_gpu *gpu, struct error *why)
{
	enum reason failure = oa_device_failure(gpu->device, why);

	return failure == REASON_BUSY ? REASON_NONE : failure;
}

/* The first sentence for a reason wins, so the actual failure comes before the usual causes. */
static void explain_oa(struct intel_gpu *gpu, struct scan *scan, const struct oa_settings *wanted,
		       enum reason failure, struct shape *shape)
{
	const char *address = gpu->address;
	struct error denial;

	if (failure)
		shape_explain(shape, failure, gpu->reported.text);
	if (scan->settings->oa == OA_OFF)
		explain(shape, REASON_UNSUPPORTED,
			"the EU counters are switched off by [gpu] oa = off");
	if (wanted->no_quiet_reason == REASON_DENIED)
		shape_explain(shape, REASON_DENIED, gpu->perf.why.text);
	if (wanted->no_quiet_reason)
		explain(shape, REASON_WAITING,
			"without its engine time, no quiet moment can be found to open " OA_UNIT_OF
			"; [gpu] oa = always opens it at once",
			address);
	if (wanted->quiet || wanted->when_asleep)
		explain(shape, REASON_WAITING,
			OA_UNIT_OF
			" is opened at a quiet moment, since that can reset a long batch "
			"of work; [gpu] oa = always opens it at once",
			address);
	oa_device_explain_denial(gpu->driver, address, &denial);
	shape_explain(shape, REASON_DENIED, denial.text);
	explain(shape, REASON_BUSY,
		"another program, such as a profiler or another hwtallyd, holds " OA_UNIT_OF,
		address);
	explain(shape, REASON_PAUSED, OA_UNIT_OF " is lent to another program", address);
	explain(shape, REASON_OFFLINE, UNBOUND, address);
	explain(shape, REASON_UNSUPPORTED, "the driver refused to open " OA_UNIT_OF, address);
	explain(shape, REASON_LOST, "reports of " OA_UNIT_OF " were lost", address);
	explain(shape, REASON_NOT_SCHEDULED, "reports of " OA_UNIT_OF " were lost", address);
}

static void read_eus(struct source *source, const bool *wanted, struct raw_reading *reading)
{
	uint64_t totals[N_OA_EU_COUNTS];

	oa_device_read(((struct oa_source *)source)->device, reading, totals);
	memcpy(reading->values, totals, OA_STALL_REASONS * sizeof(*totals));
}

static void read_stall_reasons(struct source *source, const bool *wanted,
			       struct raw_reading *reading)
{
	uint64_t totals[N_OA_EU_COUNTS];

	oa_device_read(((struct oa_source *)source)->device, reading, totals);
	memcpy(reading->values, &totals[OA_STALL_REASONS], N_OA_STALL_REASONS * sizeof(*totals));
	reading->values[N_OA_STALL_REASONS] = totals[OA_EU_CYCLES];
}

/* From sysfs, since the stream's own probe may be late or denied. */
static bool counts_stall_reasons(const struct intel_gpu *gpu)
{
	const struct oa_platform *platform = oa_platform_find((uint32_t)host_read_int(
		gpu->host, 0, "/sys/bus/pci/devices/%s/device", gpu->address));

	return platform && oa_configs[platform->live].counters.stall_reasons;
}

/* The shapes are the same whatever state the stream is in, and so is the layout. */
static void add_oa(struct intel_gpu *gpu, struct scan *scan, int id, bool bound)
{
	static const struct {
		struct source_ops ops;
		const char *const *counters;
		size_t n;
	} parts[] = {
		{ { read_eus, gpu_source_free }, gpu_eu_counters, ARRAY_SIZE(gpu_eu_counters) },
		{ { read_stall_reasons, gpu_source_free },
		  gpu_stall_reason_counters,
		  ARRAY_SIZE(gpu_stall_reason_counters) },
	};
	struct oa_settings wanted = choose_oa_settings(gpu, scan->settings, bound);

	oa_device_configure(gpu->device, &wanted);
	enum reason failure = get_failure(gpu, &gpu->reported);

	if (failure)
		scan_note(scan, "%s", gpu->reported.text);
	else
		gpu->reported.text[0] = '\0';
	gpu->has_stall_reasons |= counts_stall_reasons(gpu);
	for (size_t part = 0; part < (gpu->has_stall_reasons ? 2 : 1); part++) {
		struct oa_source *oa = xzalloc(sizeof(*oa));
		struct shape *shape = gpu_shape_new(id);

		for (size_t i = 0; i < parts[part].n; i++)
			shape_add_counter(shape, parts[part].counters[i], "OA stream", 1, false);
		explain_oa(gpu, scan, &wanted, failure, shape);
		*oa = (struct oa_source){
			{ &parts[part].ops, .min_period_ns = 2 * wanted.period_ns }, gpu->device
		};
		scan_add(scan, &oa->source, shape);
	}
}

static void scan_gpu(void *state, struct scan *scan, int id, bool bound)
{
	struct intel_gpu *gpu = state;
	struct intel_pmu *before = gpu->perf.pmu;

	refresh_pmu(gpu, scan, bound);
	add_pmu_sources(scan, id, gpu->address, &gpu->perf);
	add_oa(gpu, scan, id, bound);
	/* Only now has the device's thread stopped using the old PMU. */
	if (before != gpu->perf.pmu)
		intel_pmu_unref(before);
}

static bool pmu_changed(const struct intel_gpu *gpu)
{
	if (gpu->perf.pmu)
		return intel_pmu_is_dead(gpu->perf.pmu);
	/* The driver is listed as bound a little before it has its PMU. */
	char *name = intel_events_find_pmu(gpu->host, gpu->perf.events.xe, gpu->address);
	bool changed = (name != NULL) != gpu->had_pmu;

	free(name);
	return changed;
}

static bool gpu_changed(void *state)
{
	struct intel_gpu *gpu = state;
	struct error why;

	return strcmp(get_failure(gpu, &why) ? why.text : "", gpu->reported.text) != 0 ||
	       pmu_changed(gpu);
}

static void settle_gpu(void *state)
{
	oa_device_settle(((struct intel_gpu *)state)->device);
}

static void close_gpu(void *state)
{
	struct intel_gpu *gpu = state;

	oa_device_free(gpu->device);
	intel_pmu_unref(gpu->perf.pmu);
	free(gpu->address);
	free(gpu);
}

static void *open_gpu(struct host *host, const struct oa_driver *driver, const char *address)
{
	struct intel_gpu *gpu = xzalloc(sizeof(*gpu));

	gpu->host = host;
	gpu->driver = driver;
	gpu->address = xstrdup(address);
	gpu->perf.events.xe = driver == &oa_xe;
	gpu->device = oa_device_new(host, driver, address);
	return gpu;
}

static void *open_i915(struct host *host, const char *address)
{
	return open_gpu(host, &oa_i915, address);
}

static void *open_xe(struct host *host, const char *address)
{
	return open_gpu(host, &oa_xe, address);
}

const struct gpu_driver gpu_i915 = { .name = "i915",
				     .open = open_i915,
				     .scan = scan_gpu,
				     .changed = gpu_changed,
				     .settle = settle_gpu,
				     .close = close_gpu };
const struct gpu_driver gpu_xe = { .name = "xe",
				   .open = open_xe,
				   .scan = scan_gpu,
				   .changed = gpu_changed,
				   .settle = settle_gpu,
				   .close = close_gpu };
