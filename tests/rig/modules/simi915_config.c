// SPDX-License-Identifier: GPL-2.0
/* Register configurations: ADD_CONFIG, REMOVE_CONFIG, and cardN/metrics/UUID/id. */
#include <drm/drm_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/uuid.h>

#include "simi915.h"

#define FIRST_ID 2

/* In the order of the counters that they steer. */
static const struct addresses flex_addresses[FLEX_REGISTERS + 1] = {
	{ 0xe458, 0xe458 }, { 0xe558, 0xe558 }, { 0xe658, 0xe658 }, { 0xe758, 0xe758 },
	{ 0xe45c, 0xe45c }, { 0xe55c, 0xe55c }, { 0xe65c, 0xe65c },
};

struct entry {
	struct config config;
	struct kobj_attribute id_file;
	struct attribute *files[2];
	struct attribute_group folder;
};

/* Checks a list of writes. values, unless NULL, gets them by their place in the allowed list. */
static int read_writes(u64 pointer, u32 n, const struct addresses *allowed, u32 *values)
{
	for (u32 i = 0; i < n; i++) {
		const struct addresses *range = allowed;
		struct {
			u32 address, value;
		} write;

		if (copy_from_user(&write, u64_to_user_ptr(pointer + i * sizeof(write)),
				   sizeof(write)))
			return -EFAULT;
		while (range->last && (write.address < range->first || write.address > range->last))
			range++;
		if (!range->last)
			return -EINVAL;
		if (values)
			values[range - allowed] = write.value;
	}
	return 0;
}

static int read_config(const struct platform *platform,
		       const struct drm_i915_perf_oa_config *request, struct config *config)
{
	int status;

	if (!(request->mux_regs_ptr && request->n_mux_regs) &&
	    !(request->boolean_regs_ptr && request->n_boolean_regs) &&
	    !(request->flex_regs_ptr && request->n_flex_regs))
		return -EINVAL;
	if (!uuid_is_valid(request->uuid))
		return -EINVAL;
	memcpy(config->uuid, request->uuid, sizeof(request->uuid));
	status = read_writes(request->mux_regs_ptr, request->n_mux_regs, platform->mux, NULL);
	if (!status)
		status = read_writes(request->boolean_regs_ptr, request->n_boolean_regs,
				     platform->boolean, NULL);
	if (!status)
		status = read_writes(request->flex_regs_ptr, request->n_flex_regs, flex_addresses,
				     config->flex);
	return status;
}

static ssize_t id_show(struct kobject *metrics, struct kobj_attribute *file, char *page)
{
	return sysfs_emit(page, "%d\n", container_of(file, struct entry, id_file)->config.id);
}

/* Returns the id. The caller holds config_lock. */
static int publish(struct card *card, const struct config *config)
{
	struct entry *entry;
	int id, status;

	if (!card->metrics)
		return -EINVAL;
	idr_for_each_entry(&card->configs, entry, id)
		if (!strcmp(entry->config.uuid, config->uuid))
			return -EADDRINUSE;

	entry = kzalloc(sizeof(*entry), GFP_KERNEL | __GFP_NOFAIL);
	entry->config = *config;
	entry->id_file = (struct kobj_attribute)__ATTR_RO(id);
	entry->files[0] = &entry->id_file.attr;
	entry->folder.name = entry->config.uuid;
	entry->folder.attrs = entry->files;
	entry->config.id = id = idr_alloc(&card->configs, entry, FIRST_ID, 0, GFP_KERNEL);
	status = id < 0 ? id : sysfs_create_group(card->metrics, &entry->folder);
	return WARN_ON(status) ? status : id;
}

static void withdraw(struct card *card, struct entry *entry)
{
	sysfs_remove_group(card->metrics, &entry->folder);
	idr_remove(&card->configs, entry->config.id);
	kfree(entry);
}

int config_add_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct card *card = to_card(drm);
	struct config config = {};
	int status = open_is_allowed() ? read_config(card->gpu->platform, data, &config) : -EACCES;

	if (status)
		return status;
	mutex_lock(&card->config_lock);
	status = publish(card, &config);
	mutex_unlock(&card->config_lock);
	return status;
}

/* A stream that uses the configuration keeps its copy. */
int config_remove_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct card *card = to_card(drm);
	struct entry *entry;

	if (!open_is_allowed())
		return -EACCES;
	mutex_lock(&card->config_lock);
	entry = idr_find(&card->configs, *(u64 *)data);
	if (entry)
		withdraw(card, entry);
	mutex_unlock(&card->config_lock);
	return entry ? 0 : -ENOENT;
}

int config_find(struct card *card, u64 id, struct config *copy)
{
	struct entry *entry;

	mutex_lock(&card->config_lock);
	entry = idr_find(&card->configs, id);
	if (entry)
		*copy = entry->config;
	mutex_unlock(&card->config_lock);
	return entry ? 0 : -EINVAL;
}

int config_register(struct card *card)
{
	mutex_lock(&card->config_lock);
	card->metrics = kobject_create_and_add("metrics", &card->drm.primary->kdev->kobj);
	mutex_unlock(&card->config_lock);
	return card->metrics ? 0 : -ENOMEM;
}

void config_unregister(struct card *card)
{
	struct entry *entry;
	int id;

	mutex_lock(&card->config_lock);
	idr_for_each_entry(&card->configs, entry, id)
		withdraw(card, entry);
	kobject_put(card->metrics);
	card->metrics = NULL;
	mutex_unlock(&card->config_lock);
}
