/* Opens an OA stream of i915 or xe. */
#include "source/gpu/oa_open.h"

#include "base/parse.h"
#include "source/gpu/drm_uapi.h"
#include "source/gpu/oa_platform.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#define MIN_EXPONENT 10
#define MAX_EXPONENT 31
#define MIN_POLL_NS MS_NS

/* The setup registers and then the flexible ones, under a name that follows from them. */
struct registers {
	struct oa_register list[OA_MAX_REGISTERS];
	uint32_t n, n_setup;
	char uuid[DRM_UUID_SIZE + 1];
};

struct oa_opening {
	struct host *host;
	int fd;
	const struct oa_request *request;
	struct registers registers;
};

static void append(struct registers *registers, const struct oa_register *more)
{
	for (; more->address; more++) {
		assert(registers->n < OA_MAX_REGISTERS);
		registers->list[registers->n++] = *more;
	}
}

/* Other values give another uuid, so a configuration left by another version is never ours. */
static void gather(struct registers *registers, const struct oa_config *config)
{
	uint64_t hash = 0;

	append(registers, config->setup);
	registers->n_setup = registers->n;
	append(registers, config->flex);
	for (size_t i = 0; i < registers->n; i++)
		hash = (hash * 1000003 + registers->list[i].address) * 1000003 +
		       registers->list[i].value;
	snprintf(registers->uuid, sizeof(registers->uuid), "68777461-6c6c-8979-8000-%012" PRIx64,
		 hash & UINT64_C(0xffffffffffff));
}

static int i915_add(struct oa_opening *opening)
{
	const struct registers *registers = &opening->registers;
	struct i915_oa_config config = {
		.n_boolean = registers->n_setup,
		.boolean = drm_pointer(registers->list),
		.n_flex = registers->n - registers->n_setup,
		.flex = drm_pointer(&registers->list[registers->n_setup]),
	};

	memcpy(config.uuid, registers->uuid, sizeof(config.uuid));
	return host_ioctl(opening->host, opening->fd, I915_IOCTL_PERF_ADD_CONFIG, &config);
}

static int i915_open(struct oa_opening *opening, uint64_t id)
{
	const struct oa_request *request = opening->request;
	struct i915_sseu sseu = {
		.slice_mask = request->slice_mask,
		.subslice_mask = request->subslice_mask,
		.min_eus = (uint16_t)request->eus_per_subslice,
		.max_eus = (uint16_t)request->eus_per_subslice,
	};
	struct property {
		uint64_t key, value;
	} properties[6] = {
		{ I915_PROPERTY_SAMPLE, 1 },
		{ I915_PROPERTY_CONFIG, id },
		{ I915_PROPERTY_FORMAT, oa_configs[request->config].format->i915 },
		{ I915_PROPERTY_EXPONENT, request->exponent },
	};
	struct i915_perf_open param = { .flags = I915_PERF_CLOEXEC | I915_PERF_NONBLOCK,
					.n_properties = 4,
					.properties = drm_pointer(properties) };

	if (request->poll_ns)
		properties[param.n_properties++] =
			(struct property){ I915_PROPERTY_POLL_PERIOD, request->poll_ns };
	if (request->slice_mask)
		properties[param.n_properties++] =
			(struct property){ I915_PROPERTY_GLOBAL_SSEU, drm_pointer(&sseu) };
	return host_ioctl(opening->host, opening->fd, I915_IOCTL_PERF_OPEN, &param);
}

static void i915_remove(struct oa_opening *opening, uint64_t id)
{
	host_ioctl(opening->host, opening->fd, I915_IOCTL_PERF_REMOVE_CONFIG, &id);
}

static int xe_observe(struct oa_opening *opening, uint64_t op, const void *param)
{
	struct xe_observation observation = { .op = op, .param = drm_pointer(param) };

	return host_ioctl(opening->host, opening->fd, XE_IOCTL_OBSERVATION, &observation);
}

static int xe_add(struct oa_opening *opening)
{
	struct xe_oa_config config = { .n_registers = opening->registers.n,
				       .registers = drm_pointer(opening->registers.list) };

	memcpy(config.uuid, opening->registers.uuid, sizeof(config.uuid));
	return xe_observe(opening, XE_OBSERVATION_ADD_CONFIG, &config);
}

static int xe_open(struct oa_opening *opening, uint64_t id)
{
	struct xe_property chain[] = {
		{ .key = XE_PROPERTY_UNIT, .value = opening->request->unit },
		{ .key = XE_PROPERTY_SAMPLE, .value = 1 },
		{ .key = XE_PROPERTY_CONFIG, .value = id },
		{ .key = XE_PROPERTY_FORMAT,
		  .value = oa_configs[opening->request->config].format->xe },
		{ .key = XE_PROPERTY_EXPONENT, .value = opening->request->exponent },
	};
	int on = 1;

	for (size_t i = 1; i < ARRAY_SIZE(chain); i++)
		chain[i - 1].next = drm_pointer(&chain[i]);
	int stream = xe_observe(opening, XE_OBSERVATION_OPEN, chain);

	if (stream < 0)
		return stream;
	/* xe has no flags for these. */
	int status = host_ioctl(opening->host, stream, FIOCLEX, NULL);

	if (status >= 0)
		status = host_ioctl(opening->host, stream, FIONBIO, &on);
	if (status < 0)
		host_close(opening->host, stream);
	return status < 0 ? status : stream;
}

static void xe_remove(struct oa_opening *opening, uint64_t id)
{
	xe_observe(opening, XE_OBSERVATION_REMOVE_CONFIG, &id);
}

static const struct oa_open_ops {
	int (*add)(struct oa_opening *opening);
	int (*open)(struct oa_opening *opening, uint64_t id);
	void (*remove)(struct oa_opening *opening, uint64_t id);
} drivers[] = {
	[OA_DRIVER_I915] = { i915_add, i915_open, i915_remove },
	[OA_DRIVER_XE] = { xe_add, xe_open, xe_remove },
};

static bool is_ours(const struct oa_request *request)
{
	return request->driver < ARRAY_SIZE(drivers) && request->config < N_OA_CONFIGS &&
	       (request->driver == OA_DRIVER_XE || oa_configs[request->config].format->i915) &&
	       request->exponent >= MIN_EXPONENT && request->exponent <= MAX_EXPONENT &&
	       (request->poll_ns == 0 || request->poll_ns >= MIN_POLL_NS);
}

int oa_open(struct host *host, int render_fd, const struct oa_request *request)
{
	struct oa_opening opening = { .host = host, .fd = render_fd, .request = request };

	if (!is_ours(request))
		return -EINVAL;
	const struct oa_open_ops *ops = &drivers[request->driver];

	gather(&opening.registers, &oa_configs[request->config]);
	int64_t id = ops->add(&opening);

	/* Another hwtally is opening the stream right now, or was killed while it did. */
	if (id == -EADDRINUSE)
		id = host_read_int(host, -EBUSY, "/sys/class/drm/card%" PRIu32 "/metrics/%s/id",
				   request->card, opening.registers.uuid);
	if (id < 0)
		return (int)id;
	int stream = ops->open(&opening, (uint64_t)id);

	/* A stream holds a reference of its own, and a listed configuration would outlive us. */
	ops->remove(&opening, (uint64_t)id);
	return stream;
}
