// SPDX-License-Identifier: GPL-2.0
/* Registers the PMUs of one machine, and follows CPU hotplug. The module cannot be unloaded. */
#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "simpmu.h"

#define CPUS_PER_L3 2

static char *machine = "";
module_param(machine, charp, 0444);
MODULE_PARM_DESC(machine, "a name from simpmu_machines.c");

static char *without = "";
module_param(without, charp, 0444);
MODULE_PARM_DESC(without, "PMUs and event aliases to leave out, with commas");

LIST_HEAD(sims);
static bool smt;

/* As at boot: taking siblings offline frees no counters. */
bool smt_is_on(void)
{
	return smt;
}

bool is_left_out(const char *name, size_t length)
{
	for (const char *item = without; *item; item += *item == ',') {
		size_t item_length = strcspn(item, ",");

		if (item_length == length && !strncmp(item, name, length))
			return true;
		item += item_length;
	}
	return false;
}

unsigned int instance_of(const struct sim *sim, unsigned int cpu)
{
	if (sim->model->sharing == PER_SOCKET)
		return topology_physical_package_id(cpu);
	return sim->model->sharing == PER_L3 ? cpu / CPUS_PER_L3 : cpu;
}

unsigned int owner_of(const struct sim *sim, unsigned int cpu)
{
	unsigned int owner;

	for_each_cpu(owner, &sim->cpus)
		if (instance_of(sim, owner) == instance_of(sim, cpu))
			break;
	return owner;
}

static int cpu_comes(unsigned int cpu)
{
	struct sim *sim;

	list_for_each_entry(sim, &sims, entry) {
		bool has_pmu = !sim->model->cpus || sim->model->cpus & BIT(cpu);

		if (has_pmu && owner_of(sim, cpu) >= nr_cpu_ids)
			cpumask_set_cpu(cpu, &sim->cpus);
	}
	return watchdog_cpu_online(cpu);
}

/* Like the uncore drivers, hand shared events to another CPU of the instance, if there is one. */
static int cpu_goes(unsigned int cpu)
{
	struct sim *sim;
	unsigned int heir;

	watchdog_cpu_offline(cpu);
	list_for_each_entry(sim, &sims, entry) {
		if (!cpumask_test_and_clear_cpu(cpu, &sim->cpus) || sim->hidden)
			continue;
		for_each_online_cpu(heir) {
			if (heir != cpu && instance_of(sim, heir) == instance_of(sim, cpu)) {
				cpumask_set_cpu(heir, &sim->cpus);
				perf_pmu_migrate_context(&sim->pmu, cpu, heir);
				break;
			}
		}
	}
	return 0;
}

static void set_capabilities(struct sim *sim)
{
	struct pmu *pmu = &sim->pmu;

	pmu->capabilities = PERF_PMU_CAP_NO_INTERRUPT;
	if (!is_core(sim)) {
		pmu->capabilities |= PERF_PMU_CAP_NO_EXCLUDE;
		pmu->task_ctx_nr =
			sim->model->sharing == PER_CPU ? perf_sw_context : perf_invalid_context;
		return;
	}
	pmu->task_ctx_nr = perf_hw_context;
	if (!sim->model->cpus)
		return;
	pmu->capabilities |= PERF_PMU_CAP_EXTENDED_HW_TYPE;
#ifdef PERF_PMU_CAP_HETEROGENEOUS_CPUS
	pmu->capabilities |= PERF_PMU_CAP_HETEROGENEOUS_CPUS;
#endif
}

/* The kernel's own driver does not start under emulation, so PERF_TYPE_RAW is free for ours. */
static int add_pmu(const struct model *model, unsigned int box, bool raw)
{
	struct sim *sim = kzalloc(sizeof(*sim), GFP_KERNEL);
	unsigned int cpu;

	if (!sim)
		return -ENOMEM;
	sim->model = model;
	if (model->boxes)
		snprintf(sim->name, sizeof(sim->name), "%s_%u", model->name,
			 model->first_box + box);
	else
		strscpy(sim->name, model->name, sizeof(sim->name));
	sim->counting = alloc_percpu(struct list_head);
	if (!sim->counting)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		INIT_LIST_HEAD(per_cpu_ptr(sim->counting, cpu));
	list_add_tail(&sim->entry, &sims);
	if (is_left_out(model->name, strlen(model->name)) ||
	    is_left_out(sim->name, strlen(sim->name))) {
		sim->hidden = true;
		return 0;
	}

	sim->pmu.module = THIS_MODULE;
	set_capabilities(sim);
	events_connect(&sim->pmu);
	return sysfs_describe(sim)
		       ?: perf_pmu_register(&sim->pmu, sim->name, raw ? PERF_TYPE_RAW : -1);
}

/* Nothing is undone after an error: the guest's init ends, and with it the guest. */
static int __init simpmu_init(void)
{
	const struct model *const *models = machine_find(machine);
	int status;

	if (!models)
		return -ENODEV;
	smt = cpumask_weight(topology_sibling_cpumask(0)) > 1;
	for (size_t i = 0; models[i]; i++) {
		for (unsigned int box = 0; box < (models[i]->boxes ?: 1); box++) {
			status = add_pmu(models[i], box, i == 0);
			if (status)
				return status;
		}
	}
	status = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "simpmu:online", cpu_comes, cpu_goes);
	return min(status, 0);
}

module_init(simpmu_init);
MODULE_DESCRIPTION("Simulated PMUs for tests");
MODULE_LICENSE("GPL");
