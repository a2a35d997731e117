/* The ioctls and the OA stream of a fake GPU, by request number and byte offset. */
#include "tests/support/fake_gpu_state.h"

#include <sys/ioctl.h>

#define CONFIG_ID 7
#define XE_UNIT 1 /* a media unit comes first */

static uint64_t get(const void *bytes, size_t at, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, (const uint8_t *)bytes + at, size);
	return value;
}

static void put(void *bytes, size_t at, size_t size, uint64_t value)
{
	memcpy((uint8_t *)bytes + at, &value, size);
}

static void *pointer_at(const void *bytes, size_t at)
{
	void *pointer;

	memcpy(&pointer, (const uint8_t *)bytes + at, sizeof(pointer));
	return pointer;
}

/* Subslice 1 is fused off, though its EU mask is full. */
static uint64_t subslice_mask(const struct fake_gpu_model *model)
{
	return ((UINT64_C(2) << model->subslices) - 1) & ~UINT64_C(2);
}

static int get_param(const struct fake_gpu_model *model, void *argument)
{
	uint64_t param = get(argument, 0, 4);
	bool modern = model->generation == 13;

	if (param != 4 && param != 51 && param != 54 && (param != 57 || !modern))
		return -EINVAL;
	put(pointer_at(argument, 8), 0, 4,
	    param == 4	  ? model->pci_id
	    : param == 54 ? 5
			  : model->timestamp_hz / (param == 51 && modern ? 2 : 1));
	return 0;
}

static int i915_query(const struct fake_gpu_model *model, void *argument)
{
	uint8_t *item = pointer_at(argument, 8), *reply = pointer_at(item, 16);
	size_t subslices = model->subslices + 1, size = 16 + 1 + 8 + 2 * subslices;
	const uint16_t header[] = {
		0, 1, (uint16_t)subslices, (uint16_t)model->eus_per_subslice, 1, 8, 9, 2
	};

	if (get(item, 8, 4) >= size) {
		memcpy(reply, header, sizeof(header));
		reply[16] = 1;
		put(reply, 17, 8, subslice_mask(model));
		for (size_t i = 0; i < subslices; i++)
			put(reply, 25 + 2 * i, 2, (1U << model->eus_per_subslice) - 1);
	}
	put(item, 8, 4, get(item, 0, 8) == 1 ? size : (uint64_t)-EINVAL);
	return 0;
}

static size_t put_xe_mask(uint8_t *reply, size_t at, uint64_t gt, uint64_t type, uint64_t mask)
{
	put(reply, at, 8, gt | type << 16 | UINT64_C(8) << 32);
	put(reply, at + 8, 8, mask);
	return at + 16;
}

static int xe_query(const struct fake_gpu_model *model, void *argument)
{
	uint8_t reply[256] = { 0 };
	uint64_t query = get(argument, 8, 4);
	size_t size = 0;

	if (query == 2) {
		put(reply, 0, 4, 5);
		put(reply, 8, 8, model->pci_id | 4 << 16);
		size = 48;
	} else if (query == 5) {
		size = put_xe_mask(reply, size, 0, 1, subslice_mask(model) & 0x5);
		size = put_xe_mask(reply, size, 0, 2, subslice_mask(model) & ~UINT64_C(1));
		size = put_xe_mask(reply, size, 0, 3, 0xff);
		size = put_xe_mask(reply, size, 0, model->generation >= 20 ? 5 : 4,
				   (1U << model->eus_per_subslice) - 1);
		size = put_xe_mask(reply, size, 1, 1, UINT64_MAX);
	} else if (query == 8) {
		put(reply, 8, 4, 2);
		put(reply, 16 + 12, 4, 1);
		put(reply, 16 + 64, 8, 2);
		put(reply, 104 + 8, 4, XE_UNIT);
		put(reply, 104 + 24, 8, model->timestamp_hz);
		size = 104 + 72;
	}
	if (!size || (get(argument, 12, 4) && get(argument, 12, 4) != size))
		return -EINVAL;
	if (get(argument, 12, 4))
		memcpy(pointer_at(argument, 16), reply, size);
	put(argument, 12, 4, size);
	return 0;
}

static int flex_index(uint32_t address)
{
	static const uint32_t addresses[] = {
		0xe458, 0xe558, 0xe658, 0xe758, 0xe45c, 0xe55c, 0xe65c
	};

	for (int i = 0; i < 7; i++)
		if (addresses[i] == address)
			return i;
	return -1;
}

static bool is_boolean(const struct fake_gpu_model *model, uint32_t address)
{
	if (model->generation < 12)
		return address >= 0x2710 && address <= 0x275c;
	return (address >= 0xd900 && address <= 0xd93c) || address == 0xdc40 ||
	       (model->generation == 13 && (address == 0xdd40 || address == 0x2b2c));
}

static bool has_pec(const struct gpu_state *state)
{
	return state->gpu.model.generation >= 20;
}

static bool load(struct gpu_state *state, const uint32_t *pairs, uint64_t n, bool boolean,
		 bool flex)
{
	for (; n--; pairs += 2) {
		if (flex && flex_index(pairs[0]) >= 0)
			state->registers.flex[flex_index(pairs[0])] = pairs[1];
		else if (has_pec(state) && pairs[0] >= 0x13000 && pairs[0] <= 0x137fc)
			state->registers.select[(pairs[0] - 0x13000) / 4] = pairs[1];
		else if (!boolean || !is_boolean(&state->gpu.model, pairs[0]))
			return false;
	}
	return true;
}

static int add_config(struct gpu_state *state, const uint8_t *config)
{
	bool xe = state->gpu.xe;

	/* From Xe2 on, a register that is not written keeps what another program left in it. */
	memset(&state->registers, has_pec(state) ? 1 : 0, sizeof(state->registers));
	memcpy(state->uuid, config + (xe ? 8 : 0), 36);
	for (size_t i = 0; i < 36; i++)
		if (!strchr(i == 8 || i == 13 || i == 18 || i == 23 ? "-" : "0123456789abcdef",
			    state->uuid[i] ? state->uuid[i] : '?'))
			return -EINVAL;
	if (xe ? !load(state, pointer_at(config, 48), get(config, 44, 4), true, true)
	       : get(config, 36, 4) ||
			    !load(state, pointer_at(config, 56), get(config, 40, 4), true, false) ||
			    !load(state, pointer_at(config, 64), get(config, 44, 4), false, true))
		return -EINVAL;
	state->gpu.n_configs++;
	return state->gpu.stale_config ? -EADDRINUSE : CONFIG_ID;
}

static int remove_config(struct gpu_state *state, const void *id)
{
	if (get(id, 0, 8) != CONFIG_ID)
		return -ENOENT;
	state->gpu.n_configs--;
	return 0;
}

static int start_stream(struct gpu_state *state, const uint64_t *values, bool nonblocking)
{
	struct fake_gpu *gpu = &state->gpu;
	uint64_t format = has_pec(state)		? 0x10105
			  : gpu->xe			? 0x500
			  : gpu->model.generation == 13 ? 12
							: 10;
	struct fake_stream *stream = &state->stream;

	if (values[2] != 1 || values[3] != CONFIG_ID || !gpu->n_configs || values[4] != format ||
	    values[5] > 31 || values[1] != (gpu->xe ? XE_UNIT : 0))
		return -EINVAL;
	int error = gpu->streaming ? -EBUSY : gpu->open_error;

	gpu->n_attempts++;
	if (error)
		return error;
	gpu->opening = true;
	pthread_mutex_unlock(&state->drm->lock);
	while (gpu->open_blocks)
		host_sleep(host_linux(), MS_NS);
	int64_t now_ns = host_now(&state->drm->fake->host, CLOCK_MONOTONIC);
	pthread_mutex_lock(&state->drm->lock);

	/* Everything wraps within the first second. */
	*stream = (struct fake_stream){
		.period_ns = (INT64_C(2) << values[5]) * SECOND_NS / gpu->model.timestamp_hz,
		.next_ns = now_ns,
		.counted_ns = now_ns,
		.nonblocking = nonblocking,
		.clock = 0x1p32 - 1e8,
		.ticks = 0x1p32 - 4e6,
	};
	for (size_t i = 0; i < ARRAY_SIZE(stream->a); i++)
		stream->a[i] = 0x1p40 - 1e8;
	stream->registers = state->registers;
	gpu->streaming = true;
	gpu->opening = false;
	gpu->n_opens++;
	return FAKE_STREAM_FD + state->index;
}

static int i915_open(struct gpu_state *state, const void *param)
{
	const struct fake_gpu_model *model = &state->gpu.model;
	const uint8_t *pairs = pointer_at(param, 8), *sseu = NULL;
	uint64_t values[9] = { 0 };

	for (size_t i = 0; i < get(param, 4, 4); i++) {
		uint64_t key = get(pairs, 16 * i, 8);

		if (key < 2 || key > 8)
			return -EINVAL;
		values[key] = get(pairs, 16 * i + 8, 8);
		if (key == 7)
			sseu = pointer_at(pairs, 16 * i + 8);
	}
	if (sseu && (model->generation != 11 || get(sseu, 8, 8) != 1 ||
		     get(sseu, 24, 4) != model->eus_per_subslice * 0x10001))
		return -EINVAL;
	state->gpu.sseu_subslices = sseu ? (unsigned int)get(sseu, 16, 8) : 0;
	return start_stream(state, values, get(param, 0, 4) & 2);
}

static int xe_observe(struct gpu_state *state, const void *argument)
{
	const uint8_t *param = pointer_at(argument, 24);
	uint64_t op = get(argument, 16, 8), values[9] = { 0 };

	if (op != 0)
		return op == 1 ? add_config(state, param) : remove_config(state, param);
	for (; param; param = pointer_at(param, 0))
		values[get(param, 16, 4) % 9] = get(param, 24, 8);
	return start_stream(state, values, false);
}

int fake_oa_ioctl(struct gpu_state *state, unsigned long request, void *argument)
{
	if (state->gpu.xe)
		return request == 0xc0286440   ? xe_query(&state->gpu.model, argument)
		       : request == 0x4020644b ? xe_observe(state, argument)
					       : -EINVAL;
	switch (request) {
	case 0xc0106446:
		return get_param(&state->gpu.model, argument);
	case 0xc0106479:
		return i915_query(&state->gpu.model, argument);
	case 0x40486477:
		return add_config(state, argument);
	case 0x40086478:
		return remove_config(state, argument);
	case 0x40106476:
		return i915_open(state, argument);
	default:
		return -EINVAL;
	}
}

int fake_oa_stream_ioctl(struct gpu_state *state, unsigned long request, void *argument)
{
	if (request == FIONBIO) {
		state->stream.nonblocking = get(argument, 0, 4);
	} else if (request == 0x6903 && state->gpu.xe) {
		put(argument, 8, 8, state->stream.loss);
		state->stream.loss = 0;
	} else if (request != FIOCLEX) {
		return -EINVAL;
	}
	return 0;
}

/* For each EU and clock. An event that we do not model counts too, so that reading it shows. */
static double flexible_rate(const struct gpu_state *state, size_t counter)
{
	static const double quarters[] = { 0.22, 0.24, 0.26, 0.28 };
	uint32_t field =
		state->stream.registers.flex[(counter - 7) / 2] >> (counter - 7) % 2 * 12 & 0xfff;
	uint32_t event = field & 0xff, fine = field >> 8;
	double rate = event == 4   ? state->load.active
		      : event == 5 ? state->load.stall
		      : event == 8 ? state->load.occupancy * state->gpu.model.threads / 8
				   : 0.137;

	return fine >= 7 && fine <= 10 ? rate * quarters[fine - 7] : fine ? 0 : rate;
}

/* The same for PEC0 to PEC31. Only the select register says what a counter counts. */
static double selected_rate(const struct gpu_state *state, size_t counter)
{
	const struct fake_registers *registers = &state->stream.registers;
	const struct fake_gpu_model *model = &state->gpu.model;
	const struct fake_gpu_load *load = &state->load;
	uint32_t event = registers->select[2 * counter];
	bool filtered = counter >= 7 && counter <= 20 && registers->flex[(counter - 7) / 2];

	if (filtered || registers->select[2 * counter + 1])
		return 0.071;
	if (event >= 0x61a && event <= 0x621)
		return load->stall_reasons[event - 0x61a];
	switch (event) {
	case 0x604:
		return load->occupancy * model->threads / (model->generation == 30 ? 1 : 8);
	case 0x605:
		return load->active;
	case 0x606:
		return load->stall;
	case 0x628:
		return load->stall_reasons[8];
	default:
		return 0.137;
	}
}

/* For each clock. */
static double counter_rate(const struct gpu_state *state, size_t counter)
{
	double n_eus = state->gpu.model.subslices * state->gpu.model.eus_per_subslice;

	if (has_pec(state))
		return counter < 32 ? selected_rate(state, counter) * n_eus : 0.5;
	return counter >= 7 && counter <= 20 ? flexible_rate(state, counter) * n_eus : 0.5;
}

static void count_until(struct gpu_state *state, int64_t ns)
{
	const struct fake_gpu_model *model = &state->gpu.model;
	struct fake_stream *stream = &state->stream;
	double seconds = (double)(ns - stream->counted_ns) / 1e9;
	double clocks = seconds * state->load.mhz * 1e6;

	stream->counted_ns = ns;
	stream->ticks += seconds * model->timestamp_hz;
	stream->clock += clocks;
	for (size_t i = 0; i < ARRAY_SIZE(stream->a); i++)
		stream->a[i] += clocks * counter_rate(state, i);
}

/* The counters wrap at 64 bits where the others do at 40. A context switch's are of no use. */
static void write_pec_report(const struct fake_stream *stream, uint8_t *report)
{
	bool timer = stream->n_reports % 3 != 0;

	memset(report, 0x5a, 576);
	put(report, 0, 8, timer ? 1 << 19 : 1 << 22);
	put(report, 8, 7, (uint64_t)stream->ticks - (UINT64_C(1) << 32));
	put(report, 24, 8, (uint64_t)stream->clock);
	for (size_t i = 0; timer && i < 64; i++)
		put(report, 32 + 8 * i, 8, (uint64_t)stream->a[i] - (UINT64_C(1) << 40));
}

static void write_report(const struct gpu_state *state, uint8_t *report)
{
	const struct fake_stream *stream = &state->stream;

	memset(report, 0x5a, 256);
	put(report, 0, 4, stream->n_reports % 3 == 2 ? 1 << 22 : 1 << 19);
	put(report, 4, 4, (uint64_t)stream->ticks);
	put(report, 8, 4, stream->n_reports / 3);
	put(report, 12, 4, (uint64_t)stream->clock);
	for (size_t i = 0; i < 36; i++) {
		put(report, 16 + 4 * i, 4, (uint64_t)stream->a[i]);
		if (state->gpu.model.generation == 13 ? i >= 4 && i < 24 : i < 32)
			put(report, 160 + i, 1, (uint64_t)stream->a[i] >> 32);
	}
}

ssize_t fake_oa_read(struct gpu_state *state, uint8_t *buffer, size_t size, int64_t now_ns)
{
	struct fake_stream *stream = &state->stream;
	size_t header = state->gpu.xe ? 0 : 8, length = has_pec(state) ? 576 : 256, done = 0;

	if (!stream->nonblocking)
		abort();
	while (!stream->dead && stream->next_ns <= now_ns && size - done >= 2 * header + length) {
		if (stream->next_ns >= stream->dropping_until_ns) {
			if (stream->loss && state->gpu.xe)
				return done ? (ssize_t)done : -EIO;
			if (stream->loss) {
				put(buffer, done, 8, (stream->loss + 1) | UINT64_C(8) << 48);
				done += header;
				stream->loss = 0;
			}
			count_until(state, stream->next_ns);
			put(buffer, done, header, 1 | UINT64_C(264) << 48);
			if (has_pec(state))
				write_pec_report(stream, buffer + done);
			else
				write_report(state, buffer + done + header);
			done += header + length;
		}
		/* A context switch cuts every second period in two. */
		stream->n_reports++;
		stream->next_ns +=
			stream->period_ns / 10 * (int64_t[]){ 7, 10, 3 }[stream->n_reports % 3];
	}
	if (done)
		return (ssize_t)done - (stream->garbage ? 100 : 0);
	stream->drained_ns = now_ns;
	return -EAGAIN;
}
