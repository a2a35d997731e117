// SPDX-License-Identifier: GPL-2.0
/*
 * What a GPU does, and the files in /sys/kernel/simi915/PLATFORM through which a script decides it.
 *
 *   load            BUSY ACTIVE STALL OCCUPANCY MHZ COPY VIDEO: see struct load
 *   lose            "reports MS" or "buffer MS": no report for so long, and then that loss record
 *   open_seconds    how long opening a stream blocks
 *   wrap_timestamp  1: a stream's timestamp, like its counters, starts just before it wraps.
 *                   0: it restarts far from there, for i915-perf-reader cannot follow a wrap.
 *   stream          reads "closed", "opening", or "open" and the uuid of the configuration
 */
#include <linux/sched/clock.h>

#include "simi915.h"

#define to_gpu(folder) container_of(folder, struct gpu, controls)

u64 gpu_ticks(const struct gpu *gpu)
{
	return mul_u64_u32_div(gpu->now_ns, gpu->platform->oa_hz, NSEC_PER_SEC);
}

/* Also backwards. */
void gpu_count_until(const struct gpu *gpu, struct totals *totals, u64 until_ns)
{
	s64 elapsed_ns = until_ns - totals->until_ns;
	const struct load *load = &gpu->load;
	/* An open stream keeps the GPU out of RC6. */
	u32 awake = gpu->unit ? 100 : max3(load->busy, load->copy, load->video);
	s64 awake_ns = elapsed_ns * awake / 100;

	totals->until_ns = until_ns;
	totals->busy_ns[gpu->platform->compute_engine] += elapsed_ns * load->busy / 100;
	totals->busy_ns[BCS0] += elapsed_ns * load->copy / 100;
	totals->busy_ns[VCS0] += elapsed_ns * load->video / 100;
	totals->awake_ns += awake_ns;
	totals->asleep_ns += elapsed_ns - awake_ns;
	totals->mhz_us += awake_ns * load->mhz / NSEC_PER_USEC;
}

void gpu_advance(struct gpu *gpu)
{
	gpu_count_until(gpu, &gpu->totals, local_clock());
	gpu->now_ns = ktime_get_ns();
	if (gpu->unit)
		unit_advance(gpu, gpu->unit);
}

static int set_load(struct gpu *gpu, const char *text)
{
	struct load load;

	if (sscanf(text, "%u %u %u %u %u %u %u", &load.busy, &load.active, &load.stall,
		   &load.occupancy, &load.mhz, &load.copy, &load.video) != 7)
		return -EINVAL;
	/* No GPU does that: an EU has threads only while its engine has work. */
	if (max3(load.busy, load.copy, load.video) > 100 || load.mhz > gpu->platform->max_mhz ||
	    load.active + load.stall > load.busy || load.occupancy > load.active + load.stall)
		return -ERANGE;
	gpu->load = load;
	return 0;
}

static int set_loss(struct gpu *gpu, const char *text)
{
	u32 ms;

	if (!gpu->unit)
		return -ENXIO;
	if (sscanf(text, "reports %u", &ms) == 1)
		gpu->unit->loss = LOSE_REPORTS;
	else if (sscanf(text, "buffer %u", &ms) == 1)
		gpu->unit->loss = LOSE_BUFFER;
	else
		return -EINVAL;
	gpu->unit->loss_ends = gpu_ticks(gpu) + (u64)ms * gpu->platform->oa_hz / MSEC_PER_SEC;
	return 0;
}

static int set_open_seconds(struct gpu *gpu, const char *text)
{
	return kstrtou32(text, 10, &gpu->open_seconds);
}

static int set_wrap_timestamp(struct gpu *gpu, const char *text)
{
	if (!gpu->unit)
		gpu->timestamp_offset = BIT_ULL(24) - gpu_ticks(gpu);
	return kstrtobool(text, &gpu->wrap_timestamp);
}

struct control {
	struct attribute file;
	int (*set)(struct gpu *gpu, const char *text);
};

static struct control controls[] = {
	{ { "load", 0200 }, set_load },
	{ { "lose", 0200 }, set_loss },
	{ { "open_seconds", 0200 }, set_open_seconds },
	{ { "wrap_timestamp", 0200 }, set_wrap_timestamp },
	{ { "stream", 0444 } },
};

static ssize_t control_store(struct kobject *folder, struct attribute *file, const char *text,
			     size_t length)
{
	struct gpu *gpu = to_gpu(folder);
	int status;

	spin_lock_irq(&gpu->lock);
	gpu_advance(gpu);
	status = container_of(file, struct control, file)->set(gpu, text);
	spin_unlock_irq(&gpu->lock);
	return status ?: length;
}

static ssize_t stream_show(struct kobject *folder, struct attribute *file, char *page)
{
	struct gpu *gpu = to_gpu(folder);
	int length;

	spin_lock_irq(&gpu->lock);
	if (gpu->unit)
		length = sysfs_emit(page, "open %s\n", gpu->unit->config.uuid);
	else
		length = sysfs_emit(page, "%s\n", gpu->opening ? "opening" : "closed");
	spin_unlock_irq(&gpu->lock);
	return length;
}

static const struct sysfs_ops operations = { .show = stream_show, .store = control_store };
static const struct kobj_type folder_type = { .sysfs_ops = &operations };

int control_add(struct gpu *gpu, struct kobject *folder)
{
	int status = kobject_init_and_add(&gpu->controls, &folder_type, folder, "%s",
					  gpu->platform->name);

	gpu->load.mhz = 300;
	for (size_t i = 0; i < ARRAY_SIZE(controls) && !status; i++)
		status = sysfs_create_file(&gpu->controls, &controls[i].file);
	return status;
}
