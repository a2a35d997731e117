/* Shapes and readings for an Intel GPU's perf PMU. */
#include "source/gpu/intel_pmu_source.h"

#include "base/parse.h"

#include <sys/param.h>

/* Older parts' engines are sampled every 5 ms. The clock is too, and sleep comes in ms from xe. */
#define ENGINES_MIN_PERIOD_NS (10 * MS_NS)
#define STATE_MIN_PERIOD_NS (100 * MS_NS)

struct pmu_source {
	struct source source;
	struct intel_pmu *pmu;
	enum reason reason; /* why there is none */
	struct intel_events events;
};

struct adding {
	struct scan *scan;
	int id;
	const char *address;
	const struct intel_pmu_status *status;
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

static void close_source(struct source *source)
{
	intel_pmu_unref(((struct pmu_source *)source)->pmu);
	free(source);
}

static void add_source(const struct adding *adding, const struct source_ops *ops,
		       int64_t min_period_ns, struct shape *shape)
{
	const struct intel_pmu_status *status = adding->status;
	struct pmu_source *self = xzalloc(sizeof(*self));

	*self = (struct pmu_source){ { ops, .min_period_ns = min_period_ns },
				     intel_pmu_ref(status->pmu),
				     status->reason,
				     status->events };
	if (!status->pmu)
		shape_explain(shape, status->reason, status->why.text);
	scan_add(adding->scan, &self->source, shape);
}

static void add_counter(const struct adding *adding, struct shape *shape, const char *name,
			const char *event, double scale, bool gauge)
{
	char *spelling = xasprintf("%s/%s/", adding->status->events.pmu, event);

	shape_add_counter(shape, name, spelling, scale, gauge);
	free(spelling);
}

static void add_engine_counter(const struct adding *adding, struct shape *shape, const char *name,
			       const char *engines, double scale)
{
	char *event = adding->status->events.xe ? xasprintf("engine-active-ticks,%s", engines)
						: xasprintf("%s-busy", engines);

	add_counter(adding, shape, name, event, scale, false);
	free(event);
}

static struct shape *shape_of(int id, const char *counter, bool gauge)
{
	struct shape *shape = gpu_shape_new(id);

	shape_add_counter(shape, counter, "none", 1, gauge);
	return shape;
}

static void add_missing_event(const struct adding *adding, struct shape *shape, const char *what)
{
	gpu_add_missing(adding->scan, shape, REASON_UNSUPPORTED,
			"the driver does not count the %s of the GPU at %s", what, adding->address);
}

static void add_class(const struct adding *adding, struct shape *shape, enum gpu_engine_class kind)
{
	const struct intel_events *events = &adding->status->events;
	const struct gpu_engine_class_names *names = &gpu_engine_classes[kind];
	struct text engines = { 0 };
	unsigned int n = 0;

	for (size_t i = 0; i < events->n_engines; i++)
		if (events->engines[i].kind == kind)
			text_printf(&engines, "%s%s", n++ ? "+" : "", events->engines[i].name);
	if (n)
		add_engine_counter(adding, shape, names->counter, engines.data, 1e-9 / n);
	else
		gpu_add_missing(adding->scan, shape_of(adding->id, names->counter, false),
				REASON_UNSUPPORTED, "the GPU at %s has no %s engine%s",
				adding->address, names->prose,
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

static void add_engines(const struct adding *adding)
{
	static const struct source_ops ops = { read_engines, close_source };
	const struct intel_events *events = &adding->status->events;

	if (!events->n_engines) {
		add_missing_event(adding, shape_without_engines(adding->id), "engine time");
		return;
	}
	struct shape *shape = gpu_shape_new(adding->id);

	for (size_t i = 0; i < events->n_engines; i++) {
		char *name = xasprintf("gpu_%s_seconds", events->engines[i].name);

		add_engine_counter(adding, shape, name, events->engines[i].name, 1e-9);
		free(name);
	}
	for (enum gpu_engine_class kind = 0; kind < N_GPU_ENGINE_CLASSES; kind++)
		add_class(adding, shape, kind);
	add_engine_counter(adding, shape, GPU_BUSY_COUNTER, "*", 1e-9);
	add_source(adding, &ops, ENGINES_MIN_PERIOD_NS, shape);
}

static void add_state(const struct adding *adding)
{
	static const struct source_ops ops = { read_state, close_source };
	const struct intel_events *events = &adding->status->events;
	struct shape *shape = gpu_shape_new(adding->id);

	if (events->clock >= 0)
		add_counter(adding, shape, GPU_CLOCK_COUNTER,
			    events->xe ? "gt-actual-frequency" : "actual-frequency", 1e3, true);
	else
		add_missing_event(adding, shape_of(adding->id, GPU_CLOCK_COUNTER, true), "clock");
	if (events->sleep >= 0)
		add_counter(adding, shape, GPU_SLEEP_COUNTER,
			    events->xe ? "gt-c6-residency" : "rc6-residency", 1e-9, false);
	else
		add_missing_event(adding, shape_of(adding->id, GPU_SLEEP_COUNTER, false), "sleep");
	if (shape->n_counters)
		add_source(adding, &ops, STATE_MIN_PERIOD_NS, shape);
	else
		shape_free(shape);
}

void intel_pmu_source_add(struct scan *scan, int id, const char *address,
			  const struct intel_pmu_status *status)
{
	struct adding adding = { scan, id, address, status };

	if (status->listed) {
		add_engines(&adding);
		add_state(&adding);
		return;
	}
	struct shape *shape = shape_without_engines(id);

	shape_add_counter(shape, GPU_CLOCK_COUNTER, "none", 1, true);
	shape_add_counter(shape, GPU_SLEEP_COUNTER, "none", 1, false);
	gpu_add_missing(scan, shape, status->reason, "%s", status->why.text);
}
