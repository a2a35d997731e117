/* One GPU's OA stream: opening it, the thread that reads it, and the totals that it keeps. */
#include "source/gpu/oa_device.h"

#include "base/driver_thread.h"
#include "base/parse.h"
#include "model/reason.h"
#include "source/gpu/drm_uapi.h"
#include "source/gpu/oa_driver.h"
#include "source/meter.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* The oa_stream functions may block, so only the device's thread calls them. */
struct oa_stream {
	struct host *host;
	const struct oa_driver *driver;
	char *address;

	int fd;		       /* -1 while it is closed */
	uint32_t card, render; /* the numbers of its DRM nodes */
	struct oa_gpu_info info;
	struct oa_decoder decoder;
};

#define RENDER_NODE "/dev/dri/renderD%" PRIu32

#define SILENCE_NS METER_MAX_CARRY_NS
#define BUSY_RETRY_NS (5 * SECOND_NS)
#define FIRST_RETRY_NS SECOND_NS
#define LAST_RETRY_NS (5 * MINUTE_NS)
#define LONGEST_WAIT_NS SECOND_NS
#define MAX_READS_AT_ONCE 256

/* The render and compute engines must each have rested for a part of this long. */
#define QUIET_WINDOW_NS (200 * MS_NS)
#define QUIET_MAX_BUSY 0.97

struct oa_device {
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* for all from here to the stream */
	pthread_cond_t change;
	struct oa_settings wanted;
	unsigned int generation; /* of the settings; a new one restarts everything */
	bool probed;		 /* under this generation */
	bool holding;		 /* the stream is open, or being opened or closed */
	bool stopping, finished, abandoned;
	enum reason reason, failure;
	struct error why;	/* of the failure */
	int64_t last_report_ns; /* when an interval was last decoded, or the stream opened */
	uint64_t enabled_ns, running_ns, totals[N_OA_EU_COUNTS];

	/* The thread's own, except for the stream's constant members. */
	struct oa_stream stream;
	bool usable; /* according to the last probe */
	int64_t retry_at_ns, backoff_ns;
	int64_t covered_ns; /* the time up to which enabled_ns accounts, or 0 */
	struct intel_pmu_engines window;
};

static bool take_number(const char *name, const char *prefix, uint32_t *number)
{
	const char *digits = string_after(name, prefix);

	if (digits)
		*number = (uint32_t)strtoul(digits, NULL, 10);
	return digits != NULL;
}

/* The two numbers are unrelated, and both can change when the driver binds again. */
static bool find_nodes(struct oa_stream *stream)
{
	char *path = xasprintf("/sys/bus/pci/devices/%s/drm", stream->address);
	char **names = NULL;
	int n = host_list(stream->host, path, &names);
	bool card = false, render = false;

	for (int i = 0; i < n; i++) {
		card |= take_number(names[i], "card", &stream->card);
		render |= take_number(names[i], "renderD", &stream->render);
	}
	host_list_free(names, n);
	free(path);
	return card && render;
}

static bool driver_has_oa(const struct oa_stream *stream)
{
	char *path = xasprintf("/sys/class/drm/card%" PRIu32 "/metrics", stream->card);
	char **names = NULL;
	int n = host_list(stream->host, path, &names);

	host_list_free(names, n);
	free(path);
	return n >= 0;
}

static enum reason open_render_node(const struct oa_stream *stream, int *fd, struct error *why)
{
	char *path = xasprintf(RENDER_NODE, stream->render);

	*fd = host_open(stream->host, path, O_RDWR);
	free(path);
	if (*fd >= 0)
		return REASON_NONE;
	if (*fd == -EACCES || *fd == -EPERM || *fd == -ENOENT) {
		error_format(why, NULL, -*fd,
			     "the EU counters of the GPU at %s need " RENDER_NODE
			     "; put the daemon's "
			     "user in the group render, and in a container pass the device in",
			     stream->address, stream->render);
		return REASON_DENIED;
	}
	error_format(why, NULL, -*fd, "cannot open " RENDER_NODE, stream->render);
	return *fd == -ENODEV ? REASON_OFFLINE : REASON_LOST;
}

static enum reason check_gen11(const struct oa_stream *stream, bool allowed, struct error *why)
{
	if (!allowed)
		error_format(why, NULL, 0,
			     "on %s, an open OA stream decides which subslices every program gets, "
			     "which can hang video work; set [gpu] oa_gen11 = yes to accept that",
			     stream->decoder.platform->name);
	else if (stream->info.perf_revision < 4)
		error_format(
			why, NULL, 0,
			"with this kernel, an OA stream would switch off half of the GPU at %s; "
			"it needs i915's perf revision 4 or later",
			stream->address);
	else
		return REASON_NONE;
	return REASON_UNSUPPORTED;
}

static enum reason check_support(struct oa_stream *stream, int status, bool gen11,
				 struct error *why)
{
	const struct oa_gpu_info *info = &stream->info;
	const struct oa_platform *platform = oa_platform_find(info->pci_id);

	if (info->pci_id && !platform) {
		error_format(
			why, NULL, 0,
			"hwtally has no OA configuration for the GPU at %s (PCI id 0x%04" PRIx32
			")",
			stream->address, info->pci_id);
	} else if (!driver_has_oa(stream)) {
		error_format(why, NULL, 0,
			     "the driver does not offer " OA_UNIT_OF
			     "; a virtual function has none, "
			     "and a newer part may need a newer kernel",
			     stream->address);
	} else if (status < 0 || !platform || !oa_decode_can_use(info->n_eus, info->timestamp_hz)) {
		error_format(why, NULL, -status,
			     "the driver gave no EU count and timestamp rate for the GPU at %s",
			     stream->address);
	} else {
		stream->decoder =
			(struct oa_decoder){ .platform = platform,
					     .counters = &oa_configs[platform->live].counters,
					     .n_eus = info->n_eus,
					     .timestamp_hz = info->timestamp_hz };
		return platform->gen11 ? check_gen11(stream, gen11, why) : REASON_NONE;
	}
	return status == -ENODEV ? REASON_OFFLINE : REASON_UNSUPPORTED;
}

/* Finds out what the GPU is, and does not disturb it. gen11 allows that generation. */
static enum reason oa_stream_probe(struct oa_stream *stream, bool gen11, struct error *why)
{
	int fd;

	if (!find_nodes(stream)) {
		error_format(why, NULL, 0, "the GPU at %s has no DRM render node", stream->address);
		return REASON_OFFLINE;
	}
	enum reason reason = open_render_node(stream, &fd, why);

	if (reason != REASON_NONE)
		return reason;
	stream->info = (struct oa_gpu_info){ 0 };
	int status = stream->driver->probe(stream->host, fd, &stream->info);

	host_close(stream->host, fd);
	return check_support(stream, status, gen11, why);
}

/* Reports and the driver's polls for them each come twice in a period, so no period is empty. */
static struct oa_request make_request(const struct oa_stream *stream, int64_t period_ns)
{
	const struct oa_gpu_info *info = &stream->info;
	uint64_t most_ticks = info->timestamp_hz * (uint64_t)period_ns / 2 / SECOND_NS;
	struct oa_request request = {
		.driver = stream->driver->id,
		.config = stream->decoder.platform->live,
		.card = stream->card,
		.unit = info->unit,
		.poll_ns = info->perf_revision >= 5 ? (uint32_t)(period_ns / 2) : 0,
	};

	while (UINT64_C(4) << request.exponent <= most_ticks)
		request.exponent++;
	/* Without these masks, i915 leaves Gen11 only half of its subslices. */
	if (stream->decoder.platform->gen11) {
		request.eus_per_subslice = info->eus_per_subslice;
		request.slice_mask = info->slice_mask;
		request.subslice_mask = info->subslice_mask;
	}
	return request;
}

void oa_device_explain_denial(const struct oa_driver *driver, const char *address,
			      struct error *why)
{
	error_format(why, NULL, 0,
		     OA_UNIT_OF " needs CAP_PERFMON while %s is 1; run the daemon as root or grant "
				"it that capability",
		     address, driver->paranoid);
}

/* After a probe. A new report can then be read at least once in each period. */
static enum reason oa_stream_open(struct oa_stream *stream, int64_t period_ns, struct error *why)
{
	struct oa_request request = make_request(stream, period_ns);
	int fd;
	enum reason reason = open_render_node(stream, &fd, why);

	if (reason != REASON_NONE)
		return reason;
	struct host *host = stream->host;
	int status = (host->ops->oa_open ? host->ops->oa_open : oa_open)(host, fd, &request);

	host_close(stream->host, fd);
	if (status >= 0) {
		stream->fd = status;
		return REASON_NONE;
	}
	if (status == -EACCES || status == -EPERM) {
		oa_device_explain_denial(stream->driver, stream->address, why);
		return REASON_DENIED;
	}
	if (status == -DRM_ENOTSUPP)
		status = -EOPNOTSUPP;
	error_format(why, NULL, -status, "the driver refused to open " OA_UNIT_OF, stream->address);
	if (status == -EBUSY)
		return REASON_BUSY;
	return status == -EINVAL || status == -EOPNOTSUPP ? REASON_UNSUPPORTED : REASON_LOST;
}

static void oa_stream_close(struct oa_stream *stream)
{
	if (stream->fd >= 0)
		host_close(stream->host, stream->fd);
	stream->fd = -1;
}

static int64_t now_ns(const struct oa_device *device)
{
	return host_now(device->stream.host, CLOCK_MONOTONIC);
}

static void await(struct oa_device *device, const bool *flag, bool value)
{
	driver_thread_wait_for(&device->change, &device->lock, flag, value,
			       DRIVER_THREAD_TIMEOUT_NS);
}

static void fail(struct oa_device *device, enum reason reason, const struct error *why)
{
	device->reason = device->failure = reason;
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

static bool is_asleep(const struct oa_stream *stream)
{
	char *state = host_read_string(stream->host, XE_IDLE_DIR "/idle_status", stream->address);
	bool asleep = state && strcmp(state, "gt-c6") == 0;

	free(state);
	return asleep;
}

/*
 * On Gen8 to Gen12, an open rewrites every context behind its queued work, and a batch that runs
 * for long can be reset by that. The engines' time is the test, since a stream distorts the rest.
 */
static bool is_quiet(struct oa_device *device)
{
	struct intel_pmu_engines now;

	if (device->wanted.when_asleep) {
		unsigned int generation = device->generation;
		bool asleep;

		WITHOUT_LOCK(device, asleep = is_asleep(&device->stream));
		return asleep && generation == device->generation;
	}
	if (!device->wanted.quiet)
		return device->wanted.no_quiet_reason == REASON_NONE;
	if (intel_pmu_read_engines(device->wanted.quiet, &now) != REASON_NONE)
		return false;
	uint64_t window_ns = now.enabled_ns - device->window.enabled_ns;

	if (device->window.enabled_ns && window_ns < QUIET_WINDOW_NS)
		return false;
	bool quiet = device->window.enabled_ns &&
		     (double)intel_pmu_eu_engine_time(device->wanted.quiet, &device->window, &now) <
			     QUIET_MAX_BUSY * (double)window_ns;

	device->window = now;
	return quiet;
}

static void clear_failure(struct oa_device *device)
{
	device->failure = REASON_NONE;
	device->reason =
		device->wanted.no_quiet_reason ? device->wanted.no_quiet_reason : REASON_WAITING;
}

/* These two leave the outcome alone if the settings changed during the call to the driver. */
static bool probe(struct oa_device *device)
{
	unsigned int generation = device->generation;
	bool gen11 = device->wanted.gen11;
	enum reason reason;
	struct error why;

	WITHOUT_LOCK(device, reason = oa_stream_probe(&device->stream, gen11, &why));
	if (generation != device->generation)
		return false;
	if (reason != REASON_NONE)
		fail(device, reason, &why);
	else if (!device->usable)
		clear_failure(device);
	device->usable = reason == REASON_NONE;
	device->probed = true;
	pthread_cond_broadcast(&device->change);
	return device->usable;
}

static void open_stream(struct oa_device *device)
{
	unsigned int generation = device->generation;
	int64_t period_ns = device->wanted.period_ns;
	enum reason reason;
	struct error why;

	device->holding = true;
	if (device->failure == REASON_NONE)
		device->reason = REASON_WARMING_UP;
	WITHOUT_LOCK(device, reason = oa_stream_open(&device->stream, period_ns, &why));
	if (reason != REASON_NONE || generation != device->generation) {
		if (generation == device->generation)
			fail(device, reason, &why);
		release(device);
		return;
	}
	device->reason = REASON_WARMING_UP;
	device->failure = REASON_NONE;
	device->last_report_ns = now_ns(device);
}

/* Time that was not decoded still counts as enabled, which lowers the coverage of its interval. */
static void publish(struct oa_device *device, const struct oa_batch *batch, int64_t since_ns)
{
	int64_t now = now_ns(device);
	int64_t decoded_ns = llround(batch->seconds * 1e9);
	/* A reset can move the GPU's timestamp by any amount. */
	int64_t lost_ns =
		MIN(llround(batch->lost_seconds * 1e9), now - since_ns + device->wanted.period_ns);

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
		device->last_report_ns = device->covered_ns = now;
		device->backoff_ns = 0;
	}
}

static void drain(struct oa_device *device)
{
	struct oa_stream *stream = &device->stream;
	unsigned int generation = device->generation;
	int64_t since_ns = device->last_report_ns, start_ns = now_ns(device);
	struct error why;
	int status = 0;

	for (int i = 0; i < MAX_READS_AT_ONCE && status == 0; i++) {
		struct oa_batch batch = { 0 };

		WITHOUT_LOCK(device, status = stream->driver->read(stream->host, stream->fd,
								   &stream->decoder, &batch));
		if (generation != device->generation)
			return;
		if (status == 0)
			publish(device, &batch, since_ns);
	}
	if (status < 0 && status != -EAGAIN)
		error_format(&why, NULL, -status, "cannot read " OA_UNIT_OF, stream->address);
	else if (start_ns - device->last_report_ns > SILENCE_NS)
		error_format(&why, NULL, 0,
			     OA_UNIT_OF " gave no usable report for seconds, as after a reset",
			     stream->address);
	else
		return;
	fail(device, status == -ENODEV ? REASON_OFFLINE : REASON_LOST, &why);
	release(device);
}

/* Returns how long to wait before the next step, or 0 to wait for new settings. */
static int64_t step(struct oa_device *device)
{
	if (device->wanted.closed)
		return 0;
	if (device->holding) {
		drain(device);
		return device->wanted.period_ns;
	}
	int64_t early_ns = device->retry_at_ns - now_ns(device);

	if (early_ns > 0)
		return MIN(early_ns, LONGEST_WAIT_NS);
	if (!device->usable && !probe(device))
		return device->wanted.period_ns;
	if (is_quiet(device)) {
		/* The driver may have been bound anew since the last probe. */
		if (probe(device))
			open_stream(device);
	} else if (device->wanted.no_quiet_reason) {
		return 0;
	} else if (early_ns < -BUSY_RETRY_NS && device->failure != REASON_DENIED &&
		   device->failure != REASON_UNSUPPORTED) {
		/* The failure has probably passed, and only the GPU's work stands in the way now.
		 */
		clear_failure(device);
	}
	return device->wanted.period_ns;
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
		unsigned int generation = device->generation;

		device->retry_at_ns = device->backoff_ns = 0;
		device->usable = false;
		while (generation == device->generation) {
			int64_t wait_ns = step(device);

			if (generation == device->generation && wait_ns)
				driver_thread_wait(&device->change, &device->lock, wait_ns);
			else if (generation == device->generation)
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
	device->stream = (struct oa_stream){
		.host = host, .driver = driver, .address = xstrdup(address), .fd = -1
	};
	return device;
}

void oa_device_free(struct oa_device *device)
{
	if (!device)
		return;
	pthread_t thread = device->thread;

	pthread_mutex_lock(&device->lock);
	device->stopping = true;
	device->generation++;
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
	int cause = driver_thread_start(&device->thread, "gpu", run, device);

	device->started = cause == 0;
	if (device->started)
		return;
	device->reason = device->failure = REASON_LOST;
	error_format(&device->why, NULL, cause, "cannot start the thread for " OA_UNIT_OF,
		     device->stream.address);
}

/* An open stream outlasts a change in how a quiet moment would be found. */
static bool needs_restart(const struct oa_device *device, const struct oa_settings *new)
{
	const struct oa_settings *old = &device->wanted;

	return !device->started || new->closed != old->closed || new->period_ns != old->period_ns ||
	       new->n_unbinds != old->n_unbinds ||
	       (new->gen11 != old->gen11 && (!device->holding || !new->gen11)) ||
	       (!device->holding &&
		(new->quiet != old->quiet || new->when_asleep != old->when_asleep ||
		 new->no_quiet_reason != old->no_quiet_reason));
}

void oa_device_configure(struct oa_device *device, const struct oa_settings *wanted)
{
	pthread_mutex_lock(&device->lock);
	bool restart = needs_restart(device, wanted);

	device->wanted = *wanted;
	if (restart) {
		device->generation++;
		device->probed = false;
		clear_failure(device);
		pthread_cond_broadcast(&device->change);
		if (!wanted->closed && !device->started)
			start(device);
		if (!wanted->closed && device->started && !device->holding)
			await(device, &device->probed, true);
	}
	pthread_mutex_unlock(&device->lock);
}

void oa_device_settle(struct oa_device *device)
{
	pthread_mutex_lock(&device->lock);
	if (device->wanted.closed)
		await(device, &device->holding, false);
	pthread_mutex_unlock(&device->lock);
}

void oa_device_read(struct oa_device *device, struct raw_reading *reading, uint64_t *totals)
{
	int64_t now = now_ns(device);

	pthread_mutex_lock(&device->lock);
	reading->reason = device->wanted.closed ? device->wanted.closed : device->reason;
	if (reading->reason == REASON_NONE && now - device->last_report_ns > SILENCE_NS)
		reading->reason = REASON_LOST;
	reading->enabled_ns = device->enabled_ns;
	reading->running_ns = device->running_ns;
	memcpy(totals, device->totals, sizeof(device->totals));
	pthread_mutex_unlock(&device->lock);
}

enum reason oa_device_failure(struct oa_device *device, struct error *why)
{
	pthread_mutex_lock(&device->lock);
	enum reason failure = device->failure;

	*why = device->why;
	pthread_mutex_unlock(&device->lock);
	return failure;
}
