// SPDX-License-Identifier: GPL-2.0
/* The PCI and DRM driver named i915: binding and unbinding. The module cannot be unloaded. */
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "simi915.h"

static char *addresses[PLATFORMS] = { "0000:00:02.0", "0000:00:03.0", "0000:01:00.0" };
module_param_named(skl, addresses[SKL], charp, 0444);
MODULE_PARM_DESC(skl, "the address of the pci-testdev that becomes a Skylake GT2");
module_param_named(tgl, addresses[TGL], charp, 0444);
MODULE_PARM_DESC(tgl, "the same for a Tiger Lake");
module_param_named(dg2, addresses[DG2], charp, 0444);
MODULE_PARM_DESC(dg2, "the same for a DG2");

static struct gpu gpus[PLATFORMS];

static const struct drm_ioctl_desc ioctls[] = {
	DRM_IOCTL_DEF_DRV(I915_GETPARAM, query_param_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(I915_QUERY, query_items_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(I915_REG_READ, query_register_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(I915_PERF_ADD_CONFIG, config_add_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(I915_PERF_REMOVE_CONFIG, config_remove_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(I915_PERF_OPEN, open_ioctl, DRM_RENDER_ALLOW),
};

static const struct file_operations node_operations = {
	.owner = THIS_MODULE,
	.open = drm_open,
	.release = drm_release,
	.unlocked_ioctl = drm_ioctl,
#ifdef FOP_UNSIGNED_OFFSET /* drm_open() demands it from Linux 6.12 on */
	.fop_flags = FOP_UNSIGNED_OFFSET,
#endif
};

static const struct drm_driver drm_driver = {
	.driver_features = DRIVER_RENDER,
	.ioctls = ioctls,
	.num_ioctls = ARRAY_SIZE(ioctls),
	.fops = &node_operations,
	.name = "i915",
	.desc = "Simulated Intel Graphics",
	.date = "0",
	.major = 1,
	.minor = 6,
};

static ssize_t gt_min_freq_mhz_show(struct device *node, struct device_attribute *file, char *page)
{
	return sysfs_emit(page, "300\n");
}

static ssize_t gt_max_freq_mhz_show(struct device *node, struct device_attribute *file, char *page)
{
	struct drm_minor *minor = dev_get_drvdata(node);

	return sysfs_emit(page, "%u\n", to_card(minor->dev)->gpu->platform->max_mhz);
}

static DEVICE_ATTR_RO(gt_min_freq_mhz);
static DEVICE_ATTR_RO(gt_max_freq_mhz);
static const struct attribute *const card_files[] = { &dev_attr_gt_min_freq_mhz.attr,
						      &dev_attr_gt_max_freq_mhz.attr, NULL };

static struct gpu *gpu_at(const char *address)
{
	for (size_t i = 0; i < PLATFORMS; i++)
		if (!strcmp(addresses[i], address))
			return &gpus[i];
	return NULL;
}

static int card_bind(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct gpu *gpu = gpu_at(pci_name(pci));
	struct card *card;
	int status;

	if (!gpu)
		return -ENODEV;
	card = devm_drm_dev_alloc(&pci->dev, &drm_driver, struct card, drm);
	if (IS_ERR(card))
		return PTR_ERR(card);
	card->gpu = gpu;
	mutex_init(&card->stream_lock);
	mutex_init(&card->config_lock);
	idr_init(&card->configs);
	pci_set_drvdata(pci, card);

	/* sysfs prints these; the raw configuration space keeps QEMU's. */
	pci->vendor = PCI_VENDOR_ID_INTEL;
	pci->device = gpu->platform->pci_id;
	pci->revision = gpu->platform->revision;
	pci->class = PCI_CLASS_DISPLAY_VGA << 8;

	spin_lock_irq(&gpu->lock);
	gpu->card = card;
	spin_unlock_irq(&gpu->lock);

	/* As in the real driver, the device nodes are there before the PMU and metrics/. */
	status = drm_dev_register(&card->drm, 0) ?: pmu_show(gpu, pci_name(pci));
	status = status ?: sysfs_create_files(&card->drm.primary->kdev->kobj, card_files);
	status = status ?: config_register(card);
	WARN_ON(status); /* fails the test; nothing is undone */
	return 0;
}

/* Whoever holds a stream or an event is told nothing: the one falls silent, the other stands still.
 */
static void card_unbind(struct pci_dev *pci)
{
	struct card *card = pci_get_drvdata(pci);
	struct gpu *gpu = card->gpu;

	spin_lock_irq(&gpu->lock);
	gpu_advance(gpu);
	gpu->card = NULL;
	gpu->unit = NULL;
	gpu->unbinds++;
	spin_unlock_irq(&gpu->lock);

	config_unregister(card);
	pmu_hide(gpu);
	drm_dev_unplug(&card->drm);
}

static const struct pci_device_id pci_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT, 0x0005) },
	{ PCI_DEVICE_CLASS(PCI_CLASS_DISPLAY_VGA << 8, ~0) }, /* the same, once it has been bound */
	{},
};

static struct pci_driver pci_driver = {
	.name = "i915",
	.id_table = pci_ids,
	.probe = card_bind,
	.remove = card_unbind,
};

static int __init simi915_init(void)
{
	struct kobject *folder = kobject_create_and_add("simi915", kernel_kobj);
	int status = folder ? open_register_sysctls() : -ENOMEM;

	for (size_t i = 0; i < PLATFORMS && !status; i++) {
		gpus[i].platform = &platforms[i];
		spin_lock_init(&gpus[i].lock);
		status = control_add(&gpus[i], folder);
	}
	return status ?: pci_register_driver(&pci_driver);
}

module_init(simi915_init);
MODULE_DESCRIPTION("Simulated i915 for tests");
MODULE_LICENSE("GPL");
