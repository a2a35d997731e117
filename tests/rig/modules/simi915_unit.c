// SPDX-License-Identifier: GPL-2.0
/*
 * The OA unit: counters that follow the load, and the reports that it writes into its ring.
 * A7 to A20 count what the flexible EU registers select (Skylake PRM, volume 14, "Flexible EU Event
 * Counters"), so a wrong configuration gives believable, wrong numbers, as it would on silicon.
 */
#include <linux/vmalloc.h>

#include "simi915.h"

#define RING_REPORTS (SZ_16M / REPORT_BYTES)
#define FIRST_FLEXIBLE 7
#define SWITCH_MS 37 /* between context switches; no multiple of a report period */
#define WRAP_MS 1500 /* from enabling a stream until its counters wrap */

#define REASON_TIMER BIT(19)
#define REASON_CONTEXT_SWITCH BIT(22)
#define CONTEXT_VALID BIT(16)

enum {
	EVENT_ACTIVE = 4,
	EVENT_STALL = 5,
	EVENT_OCCUPANCY = 8
};
enum {
	FINE_EU0 = 7,
	FINE_EU3 = 10
};

/* What a counter gains in so many GPU clocks, with its 12 bits of a flexible register. */
static u64 flexible_count(const struct gpu *gpu, u32 selector, u64 clocks)
{
	static const u32 quarters[] = { 22, 24, 26, 28 }; /* uneven, so that none stands for all */
	const struct platform *platform = gpu->platform;
	const struct load *load = &gpu->load;
	u32 event = selector & 0xf, coarse = selector >> 4 & 0xf, fine = selector >> 8 & 0xf;
	u64 percent = clocks * platform_eus(platform) / 100, count;

	if (event == EVENT_ACTIVE)
		count = percent * load->active;
	else if (event == EVENT_STALL)
		count = percent * load->stall;
	else if (event == EVENT_OCCUPANCY) /* once for every eight threads */
		count = percent * load->occupancy * platform->threads_per_eu / 8;
	else /* one pipe or another: some part of the active clocks */
		count = percent * load->active * (16 - event) / 20;

	if (coarse) /* one kind of shader, or one row */
		count /= 2;
	if (fine >= FINE_EU0 && fine <= FINE_EU3)
		return count * quarters[fine - FINE_EU0] / 100;
	if (fine) /* one kind of instruction */
		return count / 3;
	/* Intel's own sets always filter by EU here, so leaving that out must not pass for right.
	 */
	return platform->counts_by_quarter ? count / 4 : count;
}

static u64 a_count(const struct gpu *gpu, const struct unit *unit, u32 n, u64 clocks)
{
	u32 flexible = n - FIRST_FLEXIBLE;

	if (n == 0)
		return clocks * gpu->load.busy / 100;
	if (flexible < 2 * FLEX_REGISTERS)
		return flexible_count(gpu, unit->config.flex[flexible / 2] >> flexible % 2 * 12,
				      clocks);
	return clocks * n / 41; /* each at a pace of its own, to expose a wrong index */
}

static void count(const struct gpu *gpu, struct unit *unit, u64 ticks)
{
	u64 clocks = mul_u64_u32_div(ticks, gpu->load.mhz * 1000, gpu->platform->oa_hz / 1000);

	unit->clock += clocks;
	for (u32 n = 0; n < A_COUNTERS; n++)
		unit->a[n] += a_count(gpu, unit, n, clocks);
	for (u32 n = 0; n < BC_COUNTERS; n++)
		unit->bc[n] += clocks * (n + 1) / 19;
}

static void fill_report(const struct gpu *gpu, const struct unit *unit, u32 reason, u8 *bytes)
{
	u32 *words = (u32 *)bytes;

	words[0] = reason | (gpu->load.busy ? CONTEXT_VALID : 0);
	words[1] = unit->now + gpu->timestamp_offset;
	words[2] = gpu->load.busy ? 0x20 + unit->context : U32_MAX;
	words[3] = unit->clock;
	for (u32 n = 0; n < 36; n++)
		words[4 + n] = unit->a[n];
	for (u32 n = 0; n < 32; n++)
		bytes[160 + n] = unit->a[n] >> 32;
	if (gpu->platform->format == FORMAT_A24U40) { /* A0-3 and A24-27 have no top byte */
		words[160 / 4] = unit->a[36];
		words[184 / 4] = unit->a[37];
	}
	for (u32 n = 0; n < BC_COUNTERS; n++)
		words[192 / 4 + n] = unit->bc[n];
}

static void write_report(const struct gpu *gpu, struct unit *unit, u32 reason)
{
	if (unit->now < unit->loss_ends) {
		unit->report_lost |= unit->loss == LOSE_REPORTS;
		return;
	}
	/* An overflow is noticed when the reader comes back, which is at the end of the gap. */
	unit->buffer_lost |= unit->loss_ends && unit->loss == LOSE_BUFFER;
	unit->loss_ends = 0;
	if (unit->written - unit->taken == RING_REPORTS)
		unit->buffer_lost = true;
	else
		fill_report(gpu, unit, reason, unit->ring[unit->written++ % RING_REPORTS]);
}

void unit_advance(struct gpu *gpu, struct unit *unit)
{
	u64 end = gpu_ticks(gpu);

	while (unit->enabled && unit->now < end) {
		u64 next = min3(end, unit->next_timer, unit->next_switch);

		count(gpu, unit, next - unit->now);
		unit->now = next;
		if (next == unit->next_timer) {
			write_report(gpu, unit, REASON_TIMER);
			unit->next_timer += unit->period;
		} else if (next == unit->next_switch) {
			unit->context = (unit->context + 1) % 3;
			if (gpu->load.busy)
				write_report(gpu, unit, REASON_CONTEXT_SWITCH);
		}
		if (next == unit->next_switch)
			unit->next_switch += gpu->platform->oa_hz / MSEC_PER_SEC * SWITCH_MS;
	}
}

/* Every counter is set to what it gains in WRAP_MS, negated: so it wraps then, whatever its width.
 */
static void start_near_wrap(struct gpu *gpu, struct unit *unit)
{
	u64 ticks = gpu->platform->oa_hz / MSEC_PER_SEC * WRAP_MS;

	unit->clock = 0;
	memset(unit->a, 0, sizeof(unit->a));
	memset(unit->bc, 0, sizeof(unit->bc));
	count(gpu, unit, ticks);
	unit->clock = ~unit->clock;
	for (u32 n = 0; n < A_COUNTERS; n++)
		unit->a[n] = ~unit->a[n];
	for (u32 n = 0; n < BC_COUNTERS; n++)
		unit->bc[n] = ~unit->bc[n];
	if (gpu->wrap_timestamp)
		gpu->timestamp_offset = BIT_ULL(32) - ticks - unit->now;
}

void unit_enable(struct gpu *gpu, struct unit *unit)
{
	unit->enabled = true;
	unit->now = gpu_ticks(gpu);
	unit->next_timer = unit->period ? round_up(unit->now + 1, unit->period) : U64_MAX;
	unit->next_switch = unit->now + gpu->platform->oa_hz / MSEC_PER_SEC * SWITCH_MS;
	unit->taken = unit->visible = unit->written;
	unit->report_lost = unit->buffer_lost = false;
	start_near_wrap(gpu, unit);
}

const u8 *unit_oldest_report(const struct unit *unit)
{
	return unit->ring[unit->taken % RING_REPORTS];
}

int unit_init(struct unit *unit, const struct stream_request *request)
{
	unit->config = request->config;
	unit->period = request->period;
	unit->ring = vmalloc(RING_REPORTS * REPORT_BYTES);
	return unit->ring ? 0 : -ENOMEM;
}

void unit_free(struct unit *unit)
{
	vfree(unit->ring);
}
