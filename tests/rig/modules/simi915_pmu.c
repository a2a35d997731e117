// SPDX-License-Identifier: GPL-2.0
/* A GPU's perf PMU: engine time, frequency, interrupts and RC6, named and refused as in i915_pmu.c.
 */
#include <linux/device.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "simi915.h"

#define INTEGRATED_ADDRESS "0000:00:02.0"
#define FIRST_OTHER_CONFIG I915_PMU_ACTUAL_FREQUENCY

#define to_gpu(base) container_of(base, struct gpu, pmu)

/* The config of each engine's busy event; those of wait and sema follow it. */
static const u64 engine_configs[ENGINES] = {
	[RCS0] = 0x0000,  [BCS0] = 0x1000,  [VCS0] = 0x2000, [VCS1] = 0x2010,
	[VECS0] = 0x3000, [VECS1] = 0x3010, [CCS0] = 0x4000,
};

/* Returns 0 and the running total, or the error of opening that event. */
static int total(const struct gpu *gpu, const struct totals *totals, u64 config, s64 *value)
{
	switch (config) {
	case I915_PMU_ACTUAL_FREQUENCY:
	case I915_PMU_REQUESTED_FREQUENCY:
		*value = totals->mhz_us / USEC_PER_SEC;
		return 0;
	case I915_PMU_INTERRUPTS:
		*value = totals->awake_ns / NSEC_PER_MSEC;
		return 0;
	case I915_PMU_RC6_RESIDENCY:
		*value = totals->asleep_ns;
		return 0;
	case I915_PMU_SOFTWARE_GT_AWAKE_TIME:
		*value = totals->awake_ns;
		return 0;
	}
	if (config >= FIRST_OTHER_CONFIG)
		return -ENOENT;
	for (size_t i = 0; i < ENGINES; i++) {
		u64 sample = config & I915_PMU_SAMPLE_MASK;

		if (config - sample != engine_configs[i] || !(gpu->platform->engines & BIT(i)))
			continue;
		*value = sample == I915_SAMPLE_BUSY ? totals->busy_ns[i] : totals->busy_ns[i] / 50;
		return sample <= I915_SAMPLE_SEMA ? 0 : -ENOENT;
	}
	return -ENODEV;
}

static int check_config(const struct gpu *gpu, u64 config)
{
	s64 value;

	return total(gpu, &gpu->totals, config, &value);
}

static int event_init(struct perf_event *event)
{
	struct gpu *gpu = to_gpu(event->pmu);

	if (event->attr.type != event->pmu->type || !READ_ONCE(gpu->card))
		return -ENOENT;
	if (event->attr.sample_period || event->cpu != 0)
		return -EINVAL;
	event->hw.config = READ_ONCE(gpu->unbinds);
	return check_config(gpu, event->attr.config);
}

/*
 * Returns the gain since the last call; an event from before an unbind never gains again. It counts
 * up to the moment that perf takes for now: an emulated CPU may have stood still for long since.
 */
static u64 event_gain(struct perf_event *event)
{
	struct gpu *gpu = to_gpu(event->pmu);
	s64 before = local64_read(&event->hw.prev_count), value = before;
	struct totals totals;
	unsigned long flags;

	spin_lock_irqsave(&gpu->lock, flags);
	totals = gpu->totals;
	gpu_count_until(gpu, &totals, event->ctx->timestamp);
	if (event->hw.config == gpu->unbinds)
		total(gpu, &totals, event->attr.config, &value);
	spin_unlock_irqrestore(&gpu->lock, flags);
	value = max(value, before);
	local64_set(&event->hw.prev_count, value);
	return value - before;
}

static void event_read(struct perf_event *event)
{
	local64_add(event_gain(event), &event->count);
}

static void event_start(struct perf_event *event, int flags)
{
	event_gain(event);
}

static void event_stop(struct perf_event *event, int flags)
{
	event_read(event);
}

static int event_add(struct perf_event *event, int flags)
{
	event_start(event, flags);
	return 0;
}

static ssize_t text_show(struct device *device, struct device_attribute *file, char *page)
{
	return sysfs_emit(page, "%s\n",
			  container_of(file, struct perf_pmu_events_attr, attr)->event_str);
}

static ssize_t config_show(struct device *device, struct device_attribute *file, char *page)
{
	return sysfs_emit(page, "config=0x%llx\n",
			  container_of(file, struct perf_pmu_events_attr, attr)->id);
}

#define FILE(file_name, function, config, text)                                                    \
	(&(struct perf_pmu_events_attr){ { { file_name, 0444 }, function }, config, text }         \
		  .attr.attr)
#define EVENT(name, config, unit)                                                                  \
	FILE(name, config_show, config, NULL), FILE(name ".unit", text_show, config, unit)
#define ENGINE(name, class, instance)                                                              \
	EVENT(name "-busy", I915_PMU_ENGINE_BUSY(class, instance), "ns"),                          \
		EVENT(name "-wait", I915_PMU_ENGINE_WAIT(class, instance), "ns"),                  \
		EVENT(name "-sema", I915_PMU_ENGINE_SEMA(class, instance), "ns")

static struct attribute *event_files[] = {
	EVENT("actual-frequency", I915_PMU_ACTUAL_FREQUENCY, "M"),
	EVENT("requested-frequency", I915_PMU_REQUESTED_FREQUENCY, "M"),
	FILE("interrupts", config_show, I915_PMU_INTERRUPTS, NULL),
	EVENT("rc6-residency", I915_PMU_RC6_RESIDENCY, "ns"),
	EVENT("software-gt-awake-time", I915_PMU_SOFTWARE_GT_AWAKE_TIME, "ns"),
	ENGINE("rcs0", I915_ENGINE_CLASS_RENDER, 0),
	ENGINE("bcs0", I915_ENGINE_CLASS_COPY, 0),
	ENGINE("vcs0", I915_ENGINE_CLASS_VIDEO, 0),
	ENGINE("vcs1", I915_ENGINE_CLASS_VIDEO, 1),
	ENGINE("vecs0", I915_ENGINE_CLASS_VIDEO_ENHANCE, 0),
	ENGINE("vecs1", I915_ENGINE_CLASS_VIDEO_ENHANCE, 1),
	ENGINE("ccs0", I915_ENGINE_CLASS_COMPUTE, 0),
	NULL,
};

static umode_t event_mode(struct kobject *folder, struct attribute *file, int index)
{
	struct pmu *pmu = dev_get_drvdata(kobj_to_dev(folder));
	u64 config = container_of(file, struct perf_pmu_events_attr, attr.attr)->id;

	return check_config(to_gpu(pmu), config) ? 0 : file->mode;
}

static struct attribute *format_files[] = { FILE("i915_eventid", text_show, 0, "config:0-20"),
					    NULL };
static struct attribute *top_files[] = { FILE("cpumask", text_show, 0, "0"), NULL };

static const struct attribute_group *folders[] = {
	&(struct attribute_group){
		.name = "events", .attrs = event_files, .is_visible = event_mode },
	&(struct attribute_group){ .name = "format", .attrs = format_files },
	&(struct attribute_group){ .attrs = top_files },
	NULL,
};

static int pmu_register(struct gpu *gpu, const char *address)
{
	if (strcmp(address, INTEGRATED_ADDRESS))
		snprintf(gpu->pmu_name, sizeof(gpu->pmu_name), "i915_%s", address);
	else
		strcpy(gpu->pmu_name, "i915");
	strreplace(gpu->pmu_name, ':', '_');
	gpu->pmu = (struct pmu){
		.module = THIS_MODULE,
		.attr_groups = folders,
		.task_ctx_nr = perf_invalid_context,
		.event_init = event_init,
		.add = event_add,
		.del = event_stop,
		.start = event_start,
		.stop = event_stop,
		.read = event_read,
	};
	return perf_pmu_register(&gpu->pmu, gpu->pmu_name, -1);
}

/*
 * perf_pmu_unregister frees memory that open events still use. So the PMU stays, and only its
 * folder goes and comes back. It keeps its type, as the real one usually does: the lowest free
 * number.
 */
int pmu_show(struct gpu *gpu, const char *address)
{
	struct device *hidden = gpu->pmu.dev, *device;

	if (!hidden)
		return pmu_register(gpu, address);
	gpu->pmu.dev = device = kzalloc(sizeof(*device), GFP_KERNEL | __GFP_NOFAIL);
	device->init_name = gpu->pmu_name;
	device->bus = hidden->bus;
	device->groups = hidden->groups;
	device->release = hidden->release;
	dev_set_drvdata(device, &gpu->pmu);
	put_device(hidden);
	return device_register(device);
}

void pmu_hide(struct gpu *gpu)
{
	device_del(gpu->pmu.dev);
}
