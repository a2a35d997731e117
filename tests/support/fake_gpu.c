/* The sysfs files, the perf PMU and the descriptors of fake GPUs. */
#include "tests/support/fake_gpu_state.h"

#include <stdio.h>

#define FIRST_TYPE 20
#define PMU_CPU 1

const struct fake_gpu_model fake_skylake = { 0x1912, 9, 12000000, 3, 8, 7, { 1, 1, 1, 1, 0 } };
const struct fake_gpu_model fake_gemini_lake = { 0x3184, 9, 19200000, 3, 6, 6, { 1, 1, 1, 1, 0 } };
const struct fake_gpu_model fake_ice_lake = { 0x8a52, 11, 19200000, 7, 8, 7, { 1, 1, 2, 1, 0 } };
const struct fake_gpu_model fake_tiger_lake = { 0x9a49, 12, 19200000, 6, 16, 7, { 1, 1, 2, 1, 0 } };
const struct fake_gpu_model fake_alder_lake_s = {
	0x4680, 12, 19200000, 2, 16, 7, { 1, 1, 2, 1, 0 }
};
const struct fake_gpu_model fake_dg2 = { 0x56a0, 13, 38400000, 32, 16, 8, { 1, 1, 2, 2, 2 } };
const struct fake_gpu_model fake_meteor_lake = { 0x7d55, 13, 38400000,		8,
						 16,	 8,  { 1, 1, 2, 1, 1 }, true };
const struct fake_gpu_model fake_arrow_lake = { 0x7d67, 13, 38400000,	       4,
						16,	8,  { 1, 1, 2, 1, 1 }, true };
const struct fake_gpu_model fake_lunar_lake = { 0x64a0, 20, 19200000,	       8,
						8,	8,  { 1, 1, 1, 1, 1 }, true };
const struct fake_gpu_model fake_battlemage = { 0xe20b, 20, 19200000,	       20,
						8,	8,  { 1, 1, 2, 2, 1 }, true };
const struct fake_gpu_model fake_panther_lake = { 0xb080, 30, 19200000,		 12,
						  8,	  10, { 1, 1, 2, 1, 1 }, true };

static void unlock(struct fake_drm **drm)
{
	pthread_mutex_unlock(&(*drm)->lock);
}

static struct fake_drm *lock(void *drm)
{
	pthread_mutex_lock(&((struct fake_drm *)drm)->lock);
	return drm;
}

#define LOCKED(pointer)                                                                            \
	__attribute__((cleanup(unlock), unused)) struct fake_drm *drm = lock(pointer)

static struct host *inner(void *host)
{
	return &((struct fake_drm *)host)->fake->host;
}

static struct gpu_state *gpu_from(struct fake_drm *drm, int64_t number, int first)
{
	return number >= first && number < first + drm->n_gpus ? &drm->gpus[number - first] : NULL;
}

/* The share of one engine, or NULL if there is none such. Under xe, video is on the last GT. */
static const double *engine_of(const struct gpu_state *state, uint64_t config)
{
	const struct fake_gpu *gpu = &state->gpu;
	uint64_t kind = config >> (gpu->xe ? 20 : 12) & 0xff;
	uint64_t instance = config >> (gpu->xe ? 12 : 4) & 0xff;
	uint64_t gt = gpu->xe && gpu->model.two_gts && (kind == 2 || kind == 3);

	if (kind >= FAKE_GPU_CLASSES || instance >= gpu->model.engines[kind] || config >> 60 != gt)
		return NULL;
	return &state->load.engines[kind][instance];
}

static bool is_xe_engine(const struct gpu_state *state, uint64_t config)
{
	return state->gpu.xe && ((config & 0xfff) == 2 || (config & 0xfff) == 3);
}

static int refuse(void *context, const struct perf_event_attr *attr, int cpu,
		  const struct perf_event_attr *members, size_t n_members)
{
	LOCKED(context);
	struct gpu_state *state = gpu_from(drm, attr->type, FIRST_TYPE);

	if (!state || state->gpu.perf_error)
		return state ? state->gpu.perf_error : 0;
	if (cpu != PMU_CPU)
		return -EINVAL;
	return !state->bound || (is_xe_engine(state, attr->config) &&
				 !engine_of(state, attr->config))
		       ? -ENOENT
		       : 0;
}

static double rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	LOCKED(context);
	struct gpu_state *state = gpu_from(drm, attr->type, FIRST_TYPE);
	uint64_t config = attr->config;

	if (!state || !state->bound)
		return state ? 0 : 1000;
	if (is_xe_engine(state, config))
		return 19.2e6 * ((config & 0xfff) == 2 ? *engine_of(state, config) : 1);
	if (state->gpu.xe)
		return config == 1 ? 1e3 * state->load.sleep : 0;
	if (config == 0x100000 || config == 0x100003)
		return config == 0x100000 ? state->load.mhz : 1e9 * state->load.sleep;
	return config < 0x100000 && config % 16 == 0 ? 1e9 * *engine_of(state, config) : 12345;
}

static int drm_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu, int leader)
{
	int fd = host_perf_open(inner(host), attr, cpu, leader);
	LOCKED(host);
	struct gpu_state *state = gpu_from(drm, attr->type, FIRST_TYPE);

	if (fd >= 0 && state) {
		struct fake_fd *group = &drm->fds[leader < 0 ? fd : leader];

		group->gpu = state;
		group->bind = state->n_binds;
		group->n_members++;
		if (state->gpu.xe && attr->config == 4)
			group->clock_member = group->n_members;
	}
	return fd;
}

static int drm_open(struct host *host, const char *path, int flags)
{
	const char *minor = string_after(path, "/dev/dri/renderD");
	const char *pmu = string_after(path, PMU_DIR "/");
	int fd = minor ? -ENOENT : host_open(inner(host), path, flags);
	LOCKED(host);
	struct gpu_state *state = minor ? gpu_from(drm, strtol(minor, NULL, 10), 128) : NULL;

	if (state && state->bound) {
		int error = state->gpu.render_error;

		drm->n_render_fds += !error;
		return error ? error : FAKE_RENDER_FD + state->index;
	}
	for (int i = 0; pmu && fd >= 0 && i < drm->n_gpus; i++)
		if (*drm->gpus[i].pmu && string_after(pmu, drm->gpus[i].pmu) &&
		    pmu[strlen(drm->gpus[i].pmu)] == '/')
			drm->fds[fd] = (struct fake_fd){ &drm->gpus[i], drm->gpus[i].n_binds };
	return fd;
}

static ssize_t drm_read(struct host *host, int fd, void *buffer, size_t size)
{
	int64_t now_ns = host_now(inner(host), CLOCK_MONOTONIC);
	ssize_t got = fd < FAKE_STREAM_FD ? host_read(inner(host), fd, buffer, size) : 0;
	LOCKED(host);

	if (fd >= FAKE_STREAM_FD)
		return fake_oa_read(&drm->gpus[fd - FAKE_STREAM_FD], buffer, size, now_ns);
	struct fake_fd *group = &drm->fds[fd];
	uint64_t *words = buffer;

	if (group->n_members)
		group->gpu->gpu.n_perf_reads++;
	if (group->clock_member && got > 0)
		words[2 + group->clock_member] = group->clock_sum += (uint64_t)group->gpu->load.mhz;
	/* The events of an earlier binding count nothing, even if their type is in use again. */
	if (group->n_members && got > 0 && group->bind != group->gpu->n_binds)
		memset(&words[3], 0, (size_t)got - 3 * sizeof(*words));
	return got;
}

static ssize_t drm_pread(struct host *host, int fd, void *buffer, size_t size, off_t offset)
{
	ssize_t got = host_pread(inner(host), fd, buffer, size, offset);
	LOCKED(host);

	return drm->fds[fd].gpu && drm->fds[fd].bind != drm->fds[fd].gpu->n_binds ? -ENODEV : got;
}

static int drm_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	if (fd < FAKE_RENDER_FD)
		return host_ioctl(inner(host), fd, request, argument);
	LOCKED(host);

	if (fd >= FAKE_STREAM_FD)
		return fake_oa_stream_ioctl(&drm->gpus[fd - FAKE_STREAM_FD], request, argument);
	return fake_oa_ioctl(&drm->gpus[fd - FAKE_RENDER_FD], request, argument);
}

static void drm_close(struct host *host, int fd)
{
	struct fake_drm *drm = lock(host);

	if (fd >= FAKE_STREAM_FD)
		drm->gpus[fd - FAKE_STREAM_FD].gpu.streaming = false;
	else if (fd >= FAKE_RENDER_FD)
		drm->n_render_fds--;
	else
		drm->fds[fd] = (struct fake_fd){ 0 };
	unlock(&drm);
	if (fd < FAKE_RENDER_FD)
		host_close(inner(host), fd);
}

static bool all_drained(struct host *host, int64_t now_ns)
{
	LOCKED(host);

	for (int i = 0; i < drm->n_gpus; i++)
		if (drm->gpus[i].gpu.streaming && drm->gpus[i].stream.drained_ns < now_ns)
			return false;
	return true;
}

static int64_t drm_now(struct host *host, clockid_t clock)
{
	if (pthread_equal(pthread_self(), ((struct fake_drm *)host)->tester))
		fake_gpu_await(all_drained(host, host_now(inner(host), CLOCK_MONOTONIC)));
	return host_now(inner(host), clock);
}

static int drm_list(struct host *host, const char *path, char ***names)
{
	return host_list(inner(host), path, names);
}

static int drm_readlink(struct host *host, const char *path, char **target)
{
	return host_readlink(inner(host), path, target);
}

static void drm_sleep(struct host *host, int64_t ns)
{
	host_sleep(inner(host), ns);
}

static uint64_t drm_raise_fd_limit(struct host *host)
{
	return host_raise_fd_limit(inner(host));
}

static uint64_t drm_capabilities(struct host *host)
{
	return host_capabilities(inner(host));
}

int fake_gpu_setup(void **state)
{
	static const struct host_ops ops = {
		.perf_open = drm_perf_open,
		.open = drm_open,
		.read = drm_read,
		.pread = drm_pread,
		.ioctl = drm_ioctl,
		.close = drm_close,
		.list = drm_list,
		.readlink = drm_readlink,
		.now = drm_now,
		.sleep = drm_sleep,
		.raise_fd_limit = drm_raise_fd_limit,
		.capabilities = drm_capabilities,
	};
	struct fake_drm *drm = xzalloc(sizeof(*drm));

	fake_node_setup(state);
	struct fake_node *node = *state;

	drm->host.ops = &ops;
	drm->fake = node->fake;
	drm->tester = pthread_self();
	pthread_mutex_init(&drm->lock, NULL);
	node->host = &drm->host;
	node->fake->context = drm;
	node->fake->refuse = refuse;
	node->fake->rate = rate;
	node->settings.oa = OA_ALWAYS;
	fake_host_add_cpu(node->fake, 0, 0, 0, NULL);
	fake_host_add_cpu(node->fake, PMU_CPU, 0, 0, NULL);
	return 0;
}

/* It fails if anything is left in the driver. */
int fake_gpu_teardown(void **state)
{
	struct fake_drm *drm = (struct fake_drm *)((struct fake_node *)*state)->host;
	int n_left = 0;

	fake_node_teardown(state);
	for (int i = 0; i < drm->n_gpus; i++)
		n_left += drm->gpus[i].gpu.streaming + drm->gpus[i].gpu.n_configs;
	n_left += drm->n_render_fds;
	pthread_mutex_destroy(&drm->lock);
	free(drm);
	return n_left;
}

struct fake_gpu *fake_gpu_add(struct fake_node *node, const char *address,
			      const struct fake_gpu_model *model)
{
	LOCKED(node->host);
	struct gpu_state *state = &drm->gpus[drm->n_gpus];

	check_that(drm->n_gpus < FAKE_GPU_MAX, "too many GPUs");
	state->gpu.model = *model;
	state->drm = drm;
	state->index = drm->n_gpus++;
	state->load.mhz = 1000;
	snprintf(state->address, sizeof(state->address), "%s", address);
	return &state->gpu;
}

static void set_event(struct gpu_state *state, bool on, const char *name, const char *term,
		      uint64_t value)
{
	char *text = xasprintf("%s=0x%llx\n", term, (unsigned long long)value);

	fake_host_set(state->drm->fake, on ? text : NULL, PMU_DIR "/%s/events/%s", state->pmu,
		      name);
	free(text);
}

static void set_i915_events(struct gpu_state *state, bool on)
{
	static const char *const prefixes[] = { "rcs", "bcs", "vcs", "vecs", "ccs" };
	static const char *const samples[] = { "busy", "wait", "sema" };
	bool two = state->gpu.model.two_gts;
	char name[32];

	for (unsigned int kind = 0; kind < FAKE_GPU_CLASSES; kind++) {
		for (unsigned int i = 0; i < 3 * state->gpu.model.engines[kind]; i++) {
			snprintf(name, sizeof(name), "%s%u-%s", prefixes[kind], i / 3,
				 samples[i % 3]);
			set_event(state, on, name, "config", kind << 12 | i / 3 << 4 | i % 3);
		}
	}
	set_event(state, on, two ? "actual-frequency-gt0" : "actual-frequency", "config", 0x100000);
	set_event(state, on, two ? "rc6-residency-gt0" : "rc6-residency", "config", 0x100003);
	set_event(state, on && two, "actual-frequency-gt1", "config", 0x1000000000100000);
}

static void set_xe_events(struct gpu_state *state, bool on)
{
	static const char *const events[] = { "gt-c6-residency", "engine-active-ticks",
					      "engine-total-ticks", "gt-actual-frequency" };
	static const char *const formats[][2] = { { "event", "config:0-11" },
						  { "engine_instance", "config:12-19" },
						  { "engine_class", "config:20-27" },
						  { "gt", "config:60-63" } };

	for (size_t i = 0; i < 4; i++) {
		set_event(state, on, events[i], "event", i + 1);
		fake_host_set(state->drm->fake, on ? formats[i][1] : NULL, PMU_DIR "/%s/format/%s",
			      state->pmu, formats[i][0]);
	}
}

/* Card numbers run against the render nodes', so that neither can be worked out from the other. */
static void set_files(struct gpu_state *state, bool on)
{
	struct fake_host *fake = state->drm->fake;
	const char *driver = state->gpu.xe ? "xe" : "i915", *text = on ? "7\n" : NULL;
	int card = FAKE_GPU_MAX - state->index;
	char type[16], id[16];

	snprintf(id, sizeof(id), "0x%04x\n", state->gpu.model.pci_id);
	fake_host_set(fake, id, "/sys/bus/pci/devices/%s/device", state->address);
	fake_host_set(fake, "", "/sys/bus/pci/drivers/%s/bind", driver);
	fake_host_link(fake, text, "/sys/bus/pci/drivers/%s/%s", driver, state->address);
	fake_host_set(fake, text, "/sys/bus/pci/devices/%s/drm/card%d/dev", state->address, card);
	fake_host_set(fake, text, "/sys/bus/pci/devices/%s/drm/renderD%d/dev", state->address,
		      128 + state->index);
	if (!state->gpu.no_oa)
		fake_host_set(fake, text, "/sys/class/drm/card%d/metrics/%s/id", card,
			      *state->uuid ? state->uuid : "another");
	if (state->gpu.no_pmu)
		return;
	snprintf(type, sizeof(type), "%d\n", FIRST_TYPE + state->index);
	fake_host_set(fake, on ? type : NULL, PMU_DIR "/%s/type", state->pmu);
	fake_host_set(fake, on ? "1\n" : NULL, PMU_DIR "/%s/cpumask", state->pmu);
	(state->gpu.xe ? set_xe_events : set_i915_events)(state, on);
}

void fake_gpu_bind(struct fake_gpu *gpu)
{
	struct gpu_state *state = (struct gpu_state *)gpu;
	struct fake_drm *drm = lock(state->drm);
	bool bare = !gpu->xe && strcmp(state->address, "0000:00:02.0") == 0;

	snprintf(state->pmu, sizeof(state->pmu), "%s%s",
		 gpu->xe ? "xe_"
		 : bare	 ? "i915"
			 : "i915_",
		 bare ? "" : state->address);
	for (char *colon; (colon = strchr(state->pmu, ':'));)
		*colon = '_';
	state->bound = true;
	unlock(&drm);
	set_files(state, true);
}

void fake_gpu_unbind(struct fake_gpu *gpu)
{
	struct gpu_state *state = (struct gpu_state *)gpu;
	struct fake_drm *drm = lock(state->drm);

	state->bound = false;
	state->n_binds++;
	state->stream.dead = true;
	unlock(&drm);
	set_files(state, false);
}

void fake_gpu_set_load(struct fake_gpu *gpu, const struct fake_gpu_load *load)
{
	LOCKED(((struct gpu_state *)gpu)->drm);

	((struct gpu_state *)gpu)->load = *load;
}

void fake_gpu_inject(struct fake_gpu *gpu, enum fake_gpu_fault fault)
{
	struct gpu_state *state = (struct gpu_state *)gpu;
	struct fake_stream *stream = &state->stream;
	LOCKED(state->drm);

	if (fault == FAKE_GPU_REPORTS_LOST || fault == FAKE_GPU_BUFFER_LOST) {
		stream->loss = fault == FAKE_GPU_REPORTS_LOST ? 1 : 2;
		stream->dropping_until_ns = stream->next_ns + 500 * MS_NS;
	} else if (fault == FAKE_GPU_LONG_SILENCE) {
		stream->dropping_until_ns = stream->next_ns + 2 * SECOND_NS;
	} else if (fault == FAKE_GPU_RESET) {
		memset(stream->a, 0, sizeof(stream->a));
		stream->clock = 0;
		stream->ticks += 2e9;
	}
	stream->dead |= fault == FAKE_GPU_DEAD_STREAM;
	stream->garbage |= fault == FAKE_GPU_GARBAGE;
}
