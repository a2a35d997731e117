/* One GPU of i915 or xe from scan to scan: its perf PMU, and the orders for its OA stream. */
#include "base/parse.h"
#include "source/gpu/gpu_driver.h"
#include "source/gpu/intel_pmu_source.h"
#include "source/gpu/oa_device.h"
#include "source/gpu/oa_stream.h"
#include "source/perf/diagnose.h"
#include "source/perf/group.h"

#include <string.h>
#include <sys/param.h>

/* How often the stream is read. */
#define MIN_PERIOD_NS (5 * MS_NS)
#define MAX_PERIOD_NS (50 * MS_NS)

#define UNBOUND "the GPU at %s is not bound to its driver"

struct intel_gpu {
	struct host *host;
	const struct oa_driver *driver;
	char *address;
	struct intel_pmu_status perf;
	bool had_pmu; /* at the last scan */
	unsigned int n_unbinds;
	struct oa_device *device;
	struct error told; /* the trouble that the last scan explained */
};

struct oa_source {
	struct source source;
	struct oa_device *device; /* the GPU's state outlives every set */
};

static void refuse_pmu(struct intel_gpu *gpu, struct scan *scan, const struct pmu *pmu, int status)
{
	struct perf_counter counter = { .spelling = pmu->name,
					.event = EVENT_INIT(.pmu = pmu, .type = pmu->type) };

	gpu->perf.reason =
		perf_diagnose(scan->pmus, &counter, gpu->perf.events.cpu, status, &gpu->perf.why);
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

static struct oa_orders make_orders(const struct intel_gpu *gpu, const struct settings *settings,
				    bool bound)
{
	struct oa_orders orders = {
		.gen11 = settings->oa_gen11,
		.n_unbinds = gpu->n_unbinds,
		.period_ns = MIN(MAX(settings->interval_ns / 2, MIN_PERIOD_NS), MAX_PERIOD_NS),
	};

	if (settings->oa == OA_OFF)
		orders.closed = REASON_UNSUPPORTED;
	else if (!bound)
		orders.closed = REASON_OFFLINE;
	else if (settings->paused)
		orders.closed = REASON_PAUSED;
	else if (settings->oa == OA_AUTO && gpu->perf.pmu && gpu->perf.events.n_engines)
		orders.quiet = gpu->perf.pmu;
	else if (settings->oa == OA_AUTO)
		orders.blind = !gpu->perf.pmu && gpu->perf.reason == REASON_DENIED ? REASON_DENIED
										   : REASON_WAITING;
	return orders;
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

/* Being busy is no news: its sentence is always the same. */
static enum reason get_trouble(const struct intel_gpu *gpu, struct error *why)
{
	enum reason trouble = oa_device_trouble(gpu->device, why);

	return trouble == REASON_BUSY ? REASON_NONE : trouble;
}

/* The first sentence for a reason holds, so what is known comes before what is usual. */
static void explain_oa(struct intel_gpu *gpu, struct scan *scan, const struct oa_orders *orders,
		       struct shape *shape)
{
	const char *address = gpu->address;
	enum reason trouble = get_trouble(gpu, &gpu->told);
	struct error denial;

	if (trouble) {
		shape_explain(shape, trouble, gpu->told.text);
		scan_note(scan, "%s", gpu->told.text);
	} else {
		gpu->told.text[0] = '\0';
	}
	if (scan->settings->oa == OA_OFF)
		explain(shape, REASON_UNSUPPORTED,
			"the EU counters are switched off by [gpu] oa = off");
	if (orders->blind == REASON_DENIED)
		shape_explain(shape, REASON_DENIED, gpu->perf.why.text);
	if (orders->blind)
		explain(shape, REASON_WAITING,
			"without its engine time, no quiet moment can be found to open " OA_UNIT_OF
			"; [gpu] oa = always opens it at once",
			address);
	if (orders->quiet)
		explain(shape, REASON_WAITING,
			OA_UNIT_OF
			" is opened at a quiet moment, since that can reset a long batch "
			"of work; [gpu] oa = always opens it at once",
			address);
	oa_stream_explain_denial(gpu->driver, address, &denial);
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

static void read_oa(struct source *source, const bool *wanted, struct raw_reading *reading)
{
	oa_device_read(((struct oa_source *)source)->device, reading);
}

static void close_oa(struct source *source)
{
	free(source);
}

/* The shape is the same whatever state the stream is in, and so is the layout. */
static void add_oa(struct intel_gpu *gpu, struct scan *scan, int id, bool bound)
{
	static const struct source_ops ops = { read_oa, close_oa };
	struct oa_orders orders = make_orders(gpu, scan->settings, bound);
	struct oa_source *oa = xzalloc(sizeof(*oa));
	struct shape *shape = gpu_shape_new(id);

	oa_device_order(gpu->device, &orders);
	for (size_t i = 0; i < N_OA_EU_COUNTS; i++)
		shape_add_counter(shape, gpu_eu_counters[i], "OA stream", 1, false);
	explain_oa(gpu, scan, &orders, shape);
	*oa = (struct oa_source){ { &ops, .min_period_ns = 2 * orders.period_ns }, gpu->device };
	scan_add(scan, &oa->source, shape);
}

static void scan_gpu(void *state, struct scan *scan, int id, bool bound)
{
	struct intel_gpu *gpu = state;
	struct intel_pmu *before = gpu->perf.pmu;

	refresh_pmu(gpu, scan, bound);
	intel_pmu_source_add(scan, id, gpu->address, &gpu->perf);
	add_oa(gpu, scan, id, bound);
	/* Only now has the device's thread stopped looking at it. */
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

	return strcmp(get_trouble(gpu, &why) ? why.text : "", gpu->told.text) != 0 ||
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

const struct gpu_driver gpu_i915 = {
	"i915", open_i915, scan_gpu, gpu_changed, settle_gpu, close_gpu
};
const struct gpu_driver gpu_xe = { "xe", open_xe, scan_gpu, gpu_changed, settle_gpu, close_gpu };
