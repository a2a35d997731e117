// SPDX-License-Identifier: GPL-2.0
/* Turns a model's list of files into its folder under /sys/bus/event_source/devices. */
#include <linux/device.h>
#include <linux/slab.h>

#include "simpmu.h"

#define MAX_FILES 48

static const char *const folder_names[] = { "format", "events", "caps" };

struct description {
	const struct attribute_group *groups[ARRAY_SIZE(folder_names) + 2];
	struct attribute_group folders[ARRAY_SIZE(folder_names)];
	struct attribute *lists[ARRAY_SIZE(folder_names)][MAX_FILES + 1];
	struct perf_pmu_events_attr files[ARRAY_SIZE(folder_names)][MAX_FILES];
};

static ssize_t cpumask_show(struct device *device, struct device_attribute *attribute, char *page)
{
	struct pmu *pmu = dev_get_drvdata(device);

	return cpumap_print_to_pagebuf(true, page, &to_sim(pmu)->cpus);
}

static DEVICE_ATTR_RO(cpumask);
static DEVICE_ATTR(cpus, 0444, cpumask_show, NULL);
static struct attribute *cpumask_attrs[] = { &dev_attr_cpumask.attr, NULL };
static struct attribute *cpus_attrs[] = { &dev_attr_cpus.attr, NULL };
static const struct attribute_group cpumask_group = { .attrs = cpumask_attrs };
static const struct attribute_group cpus_group = { .attrs = cpus_attrs };

static ssize_t text_show(struct device *device, struct device_attribute *attribute, char *page)
{
	return sysfs_emit(page, "%s\n",
			  container_of(attribute, struct perf_pmu_events_attr, attr)->event_str);
}

/* "NAME=TEXT" if the file is in that folder and is not left out, else NULL. */
static const char *file_in(const char *file, const char *folder)
{
	size_t length = str_has_prefix(file, folder);

	if (!length)
		return NULL;
	file += length + 1;
	return is_left_out(file, strcspn(file, ".=")) ? NULL : file;
}

bool has_alias(const struct sim *sim, u64 config)
{
	for (const char *const *file = sim->model->files; *file; file++) {
		const char *alias = file_in(*file, "events");
		u64 event, umask = 0;

		if (alias && sscanf(strchr(alias, '='), "=event=%llx,umask=%llx", &event, &umask) &&
		    (event | umask << 8) == config)
			return true;
	}
	return false;
}

static const char *for_this_machine(const struct model *model, const char *file)
{
	for (const char *const *other = model->smt_files; smt_is_on() && other && *other; other++)
		if (!strncmp(*other, file, strcspn(file, "=") + 1))
			return *other;
	return file;
}

/* Returns the number of files. */
static int fill_folder(struct description *description, size_t folder, const struct model *model)
{
	int n = 0;

	for (const char *const *line = model->files; *line; line++) {
		const char *file = file_in(for_this_machine(model, *line), folder_names[folder]);
		struct perf_pmu_events_attr *attribute = &description->files[folder][n];

		if (!file)
			continue;
		if (n == MAX_FILES)
			return -ENOSPC;
		attribute->attr.attr.name = kstrndup(file, strcspn(file, "="), GFP_KERNEL);
		if (!attribute->attr.attr.name)
			return -ENOMEM;
		attribute->attr.attr.mode = 0444;
		attribute->attr.show = text_show;
		attribute->event_str = strchr(file, '=') + 1;
		description->lists[folder][n++] = &attribute->attr.attr;
	}
	description->folders[folder].name = folder_names[folder];
	description->folders[folder].attrs = description->lists[folder];
	return n;
}

int sysfs_describe(struct sim *sim)
{
	struct description *description = kzalloc(sizeof(*description), GFP_KERNEL);
	const struct attribute_group **group;

	if (!description)
		return -ENOMEM;
	sim->pmu.attr_groups = group = description->groups;
	for (size_t folder = 0; folder < ARRAY_SIZE(folder_names); folder++) {
		int n = fill_folder(description, folder, sim->model);

		if (n < 0)
			return n;
		if (n)
			*group++ = &description->folders[folder];
	}
	if (sim->model->sharing != PER_CPU)
		*group = &cpumask_group;
	else if (sim->model->cpus)
		*group = &cpus_group;
	return 0;
}
