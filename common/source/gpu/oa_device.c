/* The thread of one GPU's OA stream, and the totals that it keeps. */
#include "source/gpu/oa_device.h"

#include "source/gpu/gpu_thread.h"
#include "source/gpu/oa_stream.h"
#include "source/meter.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SILENCE_NS METER_MAX_CARRY_NS
#define BUSY_RETRY_NS (5 * SECOND_NS)
#define FIRST_RETRY_NS SECOND_NS
#define LAST_RETRY_NS (5 * MINUTE_NS)
#define LONGEST_NAP_NS SECOND_NS
#define MAX_READS_AT_ONCE 256

/* The render and compute engines must each have rested for a part of this long. */
#define QUIET_WINDOW_NS (200 * MS_NS)
#define QUIET_MAX_BUSY 0.97

struct oa_device {
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* for all from here to the stream */
	pthread_cond_t change;
	struct oa_orders orders;
	unsigned int edition; /* of the orders; a new one starts everything afresh */
	bool probed;	      /* under this edition */
	bool holding;	      /* the stream is open, or being opened or closed */
	bool stopping, finished, abandoned;
	enum reason reason, trouble;
	struct error why; /* of the trouble */
	int64_t heard_ns; /* when an interval was last decoded, or the stream opened */
	uint64_t enabled_ns, running_ns, totals[N_OA_EU_COUNTS];

	/* The thread's own, except for the stream's constant members. */
	struct oa_stream stream;
	bool usable; /* according to the last probe */
	int64_t retry_at_ns, backoff_ns;
	int64_t covered_ns; /* the time up to which enabled_ns accounts, or 0 */
	struct intel_pmu_engines window;
};

static int64_t now_ns(const struct oa_device *device)
{
	return host_now(device->stream.host, CLOCK_MONOTONIC);
}

static void await(struct oa_device *device, const bool *flag, bool value)
{

	gpu_thread_await(&device->change, &device->lock, flag, value, GPU_PATIENCE_NS);
}

static void fail(struct oa_device *device, enum reason reason, const struct error *why)
{
	device->reason = device->trouble = reason;
	device->why = *why;
	/* A refusal for being busy comes before the driver touches the GPU, so it costs nothing. */
	if (reason != REASON_BUSY)
		device->backoff_ns =
			MIN(MAX(2 * device->backoff_ns, FIRST_RETRY_NS), LAST_RETRY_NS);
	device->retry_at_ns =
		now_ns(device) + (reason == REASON_BUSY ? BUSY_RETRY_NS : device->backoff_ns);
}

static void release(struct oa_device *device)
{
	WITHOUT_LOCK(device, oa_stream_close(&device->stream));
	device->holding = false;
	device->window.enabled_ns = 0;
	pthread_cond_broadcast(&device->change);
}

/*
 * On Gen8 to Gen12, an open rewrites every context behind its queued work, and a batch that runs
 * for long can be reset by that. The engines' time is the test, since a stream distorts the rest.
 */
static bool is_quiet(struct oa_device *device)
{
	struct intel_pmu_engines now;

	if (!device->orders.quiet)
		return device->orders.blind == REASON_NONE;
	if (intel_pmu_read_engines(device->orders.quiet, &now) != REASON_NONE)
		return false;
	uint64_t window_ns = now.enabled_ns - device->window.enabled_ns;

	if (device->window.enabled_ns && window_ns < QUIET_WINDOW_NS)
		return false;
	bool quiet = device->window.enabled_ns &&
		     (double)intel_pmu_eu_engine_time(device->orders.quiet, &device->window, &now) <
			     QUIET_MAX_BUSY * (double)window_ns;

	device->window = now;
	return quiet;
}

static void forget_trouble(struct oa_device *device)
{
	device->trouble = REASON_NONE;
	device->reason = device->orders.blind ? device->orders.blind : REASON_WAITING;
}

/* These two leave the outcome alone if the orders changed while the driver had the thread. */
static bool probe(struct oa_device *device)
{
	unsigned int edition = device->edition;
	bool gen11 = device->orders.gen11;
	enum reason reason;
	struct error why;

	WITHOUT_LOCK(device, reason = oa_stream_probe(&device->stream, gen11, &why));
	if (edition != device->edition)
		return false;
	if (reason != REASON_NONE)
		fail(device, reason, &why);
	else if (!device->usable)
		forget_trouble(device);
	device->usable = reason == REASON_NONE;
	device->probed = true;
	pthread_cond_broadcast(&device->change);
	return device->usable;
}

static void open_stream(struct oa_device *device)
{
	unsigned int edition = device->edition;
	int64_t period_ns = device->orders.period_ns;
	enum reason reason;
	struct error why;

	device->holding = true;
	if (device->trouble == REASON_NONE)
		device->reason = REASON_WARMING_UP;
	WITHOUT_LOCK(device, reason = oa_stream_open(&device->stream, period_ns, &why));
	if (reason != REASON_NONE || edition != device->edition) {
		if (edition == device->edition)
			fail(device, reason, &why);
		release(device);
		return;
	}
	device->reason = REASON_WARMING_UP;
	device->trouble = REASON_NONE;
	device->heard_ns = now_ns(device);
}

/* Time that was not decoded still counts as enabled, which lowers the coverage of its interval. */
static void publish(struct oa_device *device, const struct oa_batch *batch, int64_t since_ns)
{
	int64_t now = now_ns(device);
	int64_t decoded_ns = llround(batch->seconds * 1e9);
	/* A reset can move the GPU's timestamp by any amount. */
	int64_t lost_ns =
		MIN(llround(batch->lost_seconds * 1e9), now - since_ns + device->orders.period_ns);

	if (device->reason != REASON_NONE) {
		if (!decoded_ns)
			return;
		lost_ns = device->covered_ns ? MAX(now - device->covered_ns - decoded_ns, 0) : 0;
	}
	device->enabled_ns += (uint64_t)(decoded_ns + lost_ns);
	device->running_ns += (uint64_t)decoded_ns;
	for (size_t i = 0; i < N_OA_EU_COUNTS; i++)
		device->totals[i] += batch->counts[i];
	if (decoded_ns) {
		device->reason = REASON_NONE;
		device->heard_ns = device->covered_ns = now;
		device->backoff_ns = 0;
	}
}

static void drain(struct oa_device *device)
{
	struct oa_stream *stream = &device->stream;
	unsigned int edition = device->edition;
	int64_t since_ns = device->heard_ns, start_ns = now_ns(device);
	struct error why;
	int status = 0;

	for (int i = 0; i < MAX_READS_AT_ONCE && status == 0; i++) {
		struct oa_batch batch = { 0 };

		WITHOUT_LOCK(device, status = stream->driver->read(stream->host, stream->fd,
								   &stream->decoder, &batch));
		if (edition != device->edition)
			return;
		if (status == 0)
			publish(device, &batch, since_ns);
	}
	if (status < 0 && status != -EAGAIN)
		error_format(&why, NULL, -status, "cannot read " OA_UNIT_OF, stream->address);
	else if (start_ns - device->heard_ns > SILENCE_NS)
		error_format(&why, NULL, 0,
			     OA_UNIT_OF " gave no usable report for seconds, as after a reset",
			     stream->address);
	else
		return;
	fail(device, status == -ENODEV ? REASON_OFFLINE : REASON_LOST, &why);
	release(device);
}

/* Returns how long to wait before the next step, or 0 to wait for new orders. */
static int64_t step(struct oa_device *device)
{
	if (device->orders.closed)
		return 0;
	if (device->holding) {
		drain(device);
		return device->orders.period_ns;
	}
	int64_t early_ns = device->retry_at_ns - now_ns(device);

	if (early_ns > 0)
		return MIN(early_ns, LONGEST_NAP_NS);
	if (!device->usable && !probe(device))
		return device->orders.period_ns;
	if (is_quiet(device)) {
		/* The driver may have been bound anew since the last look. */
		if (probe(device))
			open_stream(device);
	} else if (device->orders.blind) {
		return 0;
	} else if (early_ns < -BUSY_RETRY_NS && device->trouble != REASON_DENIED &&
		   device->trouble != REASON_UNSUPPORTED) {
		/* It has probably passed, and only the GPU's work stands in the way now. */
		forget_trouble(device);
	}
	return device->orders.period_ns;
}

static void destroy(struct oa_device *device)
{
	pthread_cond_destroy(&device->change);
	pthread_mutex_destroy(&device->lock);
	free(device->stream.address);
	free(device);
}

static void *run(void *argument)
{
	struct oa_device *device = argument;

	pthread_mutex_lock(&device->lock);
	while (!device->stopping) {
		unsigned int edition = device->edition;

		device->retry_at_ns = device->backoff_ns = 0;
		device->usable = false;
		while (edition == device->edition) {
			int64_t wait_ns = step(device);

			if (edition == device->edition && wait_ns)
				gpu_thread_nap(&device->change, &device->lock, wait_ns);
			else if (edition == device->edition)
				pthread_cond_wait(&device->change, &device->lock);
		}
		release(device);
	}
	bool abandoned = device->abandoned;

	device->finished = true;
	pthread_cond_broadcast(&device->change);
	pthread_mutex_unlock(&device->lock);
	if (abandoned)
		destroy(device);
	return NULL;
}

struct oa_device *oa_device_new(struct host *host, const struct oa_driver *driver,
				const char *address)
{
	struct oa_device *device = xzalloc(sizeof(*device));

	pthread_mutex_init(&device->lock, NULL);
	pthread_cond_init(&device->change, NULL);
	device->stream = (struct oa_stream){ host, driver, xstrdup(address), .fd = -1 };
	return device;
}

void oa_device_free(struct oa_device *device)
{
	if (!device)
		return;
	pthread_t thread = device->thread;

	pthread_mutex_lock(&device->lock);
	device->stopping = true;
	device->edition++;
	pthread_cond_broadcast(&device->change);
	if (device->started)
		await(device, &device->finished, true);
	bool abandoned = device->abandoned = device->started && !device->finished;

	pthread_mutex_unlock(&device->lock);
	if (abandoned) {
		pthread_detach(thread);
		return;
	}
	if (device->started)
		pthread_join(thread, NULL);
	destroy(device);
}

static void start(struct oa_device *device)
{
	int cause = gpu_thread_start(&device->thread, run, device);

	device->started = cause == 0;
	if (device->started)
		return;
	device->reason = device->trouble = REASON_LOST;
	error_format(&device->why, NULL, cause, "cannot start the thread for " OA_UNIT_OF,
		     device->stream.address);
}

/* An open stream outlasts a change in how a quiet moment would be found. */
static bool starts_afresh(const struct oa_device *device, const struct oa_orders *new)
{
	const struct oa_orders *old = &device->orders;

	return !device->started || new->closed != old->closed || new->period_ns != old->period_ns ||
	       new->n_unbinds != old->n_unbinds ||
	       (new->gen11 != old->gen11 && (!device->holding || !new->gen11)) ||
	       (!device->holding && (new->quiet != old->quiet || new->blind != old->blind));
}

void oa_device_order(struct oa_device *device, const struct oa_orders *orders)
{
	pthread_mutex_lock(&device->lock);
	bool afresh = starts_afresh(device, orders);

	device->orders = *orders;
	if (afresh) {
		device->edition++;
		device->probed = false;
		forget_trouble(device);
		pthread_cond_broadcast(&device->change);
		if (!orders->closed && !device->started)
			start(device);
		if (!orders->closed && device->started && !device->holding)
			await(device, &device->probed, true);
	}
	pthread_mutex_unlock(&device->lock);
}

void oa_device_settle(struct oa_device *device)
{
	pthread_mutex_lock(&device->lock);
	if (device->orders.closed)
		await(device, &device->holding, false);
	pthread_mutex_unlock(&device->lock);
}

void oa_device_read(struct oa_device *device, struct raw_reading *reading)
{
	int64_t now = now_ns(device);

	pthread_mutex_lock(&device->lock);
	reading->reason = device->orders.closed ? device->orders.closed : device->reason;
	if (reading->reason == REASON_NONE && now - device->heard_ns > SILENCE_NS)
		reading->reason = REASON_LOST;
	reading->enabled_ns = device->enabled_ns;
	reading->running_ns = device->running_ns;
	memcpy(reading->values, device->totals, sizeof(device->totals));
	pthread_mutex_unlock(&device->lock);
}

enum reason oa_device_trouble(struct oa_device *device, struct error *why)
{
	pthread_mutex_lock(&device->lock);
	enum reason trouble = device->trouble;

	*why = device->why;
	pthread_mutex_unlock(&device->lock);
	return trouble;
}
