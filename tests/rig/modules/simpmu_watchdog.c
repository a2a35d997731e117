// SPDX-License-Identifier: GPL-2.0
/*
 * A pinned cycles event on every CPU, like the NMI watchdog's. The guest's init mounts the module
 * parameter "watchdog" over /proc/sys/kernel/nmi_watchdog, so that file shows and switches it.
 */
#include <linux/cpu.h>
#include <linux/module.h>

#include "simpmu.h"

static int watchdog;
static DEFINE_PER_CPU(struct perf_event *, pinned);

int watchdog_cpu_online(unsigned int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.pinned = 1,
	};
	struct perf_event *event;

	if (!watchdog || per_cpu(pinned, cpu))
		return 0;
	event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
	if (IS_ERR(event))
		return PTR_ERR(event);
	per_cpu(pinned, cpu) = event;
	return 0;
}

void watchdog_cpu_offline(unsigned int cpu)
{
	if (per_cpu(pinned, cpu))
		perf_event_release_kernel(per_cpu(pinned, cpu));
	per_cpu(pinned, cpu) = NULL;
}

static int set_watchdog(const char *text, const struct kernel_param *parameter)
{
	unsigned int cpu;
	int status = param_set_bint(text, parameter);

	if (status || list_empty(&sims)) /* while loading, the hotplug callback does the rest */
		return status;
	cpus_read_lock();
	for_each_online_cpu(cpu) {
		if (watchdog)
			status = status ?: watchdog_cpu_online(cpu);
		else
			watchdog_cpu_offline(cpu);
	}
	cpus_read_unlock();
	return status;
}

static const struct kernel_param_ops watchdog_ops = { .set = set_watchdog, .get = param_get_int };
module_param_cb(watchdog, &watchdog_ops, &watchdog, 0644);
