/* Finds the node's GPUs, and numbers them by PCI address whatever their vendor. */
#include "source/gpu/gpu.h"

#include "source/gpu/gpu_metrics.h"

#include <string.h>

static const struct gpu_driver *const drivers[] = { &gpu_i915, &gpu_xe, &gpu_nvidia, &gpu_amd };

struct gpu_list {
	struct gpu *gpus;
	size_t n;
};

struct gpus {
	struct host *host;
	struct gpu_list known;	 /* in order; one that is unbound stays, and so keeps its number */
	struct gpu_list retired; /* taken over by another driver, but still in the old set */
};

/* Beside its devices, a driver's folder holds files such as "bind". */
static bool is_pci_address(const char *name)
{
	return strchr(name, ':') && !name[strspn(name, "0123456789abcdef:.")];
}

static struct gpu_list list_bound(struct host *host)
{
	struct gpu_list bound = { 0 };

	for (size_t d = 0; d < ARRAY_SIZE(drivers); d++) {
		char *path = xasprintf(GPU_DRIVERS_DIR "/%s", drivers[d]->name);
		char **names = NULL;
		int n = host_list(host, path, &names);

		for (int i = 0; i < n; i++)
			if (is_pci_address(names[i]))
				*ARRAY_PUSH(bound.gpus, bound.n) =
					(struct gpu){ .address = xstrdup(names[i]),
						      .driver = drivers[d] };
		host_list_free(names, n);
		free(path);
	}
	return bound;
}

static void list_free(struct gpu_list *list)
{
	for (size_t i = 0; i < list->n; i++) {
		if (list->gpus[i].state)
			list->gpus[i].driver->close(list->gpus[i].state);
		free(list->gpus[i].address);
	}
	free(list->gpus);
	*list = (struct gpu_list){ 0 };
}

bool gpu_any_is_bound(struct host *host)
{
	struct gpu_list bound = list_bound(host);
	bool any = bound.n > 0;

	list_free(&bound);
	return any;
}

const struct gpu *gpu_list_known(const void *kind_state, size_t *n)
{
	const struct gpus *gpus = kind_state;

	*n = gpus ? gpus->known.n : 0;
	return gpus ? gpus->known.gpus : NULL;
}

static struct gpu *list_find(const struct gpu_list *list, const char *address)
{
	for (size_t i = 0; i < list->n; i++)
		if (strcmp(list->gpus[i].address, address) == 0)
			return &list->gpus[i];
	return NULL;
}

/* Addresses are hexadecimal, and only the domain can have more digits than usual. */
static int compare_addresses(const void *left, const void *right)
{
	const char *a = ((const struct gpu *)left)->address;
	const char *b = ((const struct gpu *)right)->address;

	return strlen(a) == strlen(b) ? strcmp(a, b) : (int)strlen(a) - (int)strlen(b);
}

static void mark_bound(struct gpus *gpus, const struct gpu *found)
{
	struct gpu *gpu = list_find(&gpus->known, found->address);

	if (!gpu || gpu->driver != found->driver) {
		if (gpu)
			*ARRAY_PUSH(gpus->retired.gpus, gpus->retired.n) = *gpu;
		else
			gpu = ARRAY_PUSH(gpus->known.gpus, gpus->known.n);
		*gpu = (struct gpu){ .address = xstrdup(found->address),
				     .driver = found->driver,
				     .state = found->driver->open(gpus->host, found->address) };
	}
	gpu->bound = true;
}

static void scan_gpus(struct scan *scan, void *state)
{
	struct gpus *gpus = state;
	struct gpu_list *known = &gpus->known, bound = list_bound(gpus->host);
	struct topology *topology = &scan->layout->topology;

	for (size_t i = 0; i < known->n; i++)
		known->gpus[i].bound = false;
	for (size_t i = 0; i < bound.n; i++)
		mark_bound(gpus, &bound.gpus[i]);
	list_free(&bound);
	if (!known->n)
		return;
	qsort(known->gpus, known->n, sizeof(*known->gpus), compare_addresses);
	for (size_t i = 0; i < known->n; i++) {
		const struct gpu *gpu = &known->gpus[i];

		strset_add(&topology->gpus, gpu->address);
		gpu->driver->scan(gpu->state, scan, (int)i, gpu->bound);
	}
	gpu_metrics_define(scan->layout);
}

static bool gpus_changed(void *state)
{
	struct gpus *gpus = state;
	struct gpu_list bound = list_bound(gpus->host);
	size_t n_before = 0;
	bool changed = false;

	for (size_t i = 0; i < gpus->known.n && !changed; i++) {
		const struct gpu *gpu = &gpus->known.gpus[i],
				 *now = list_find(&bound, gpu->address);

		n_before += gpu->bound;
		changed = gpu->bound &&
			  (!now || now->driver != gpu->driver || gpu->driver->changed(gpu->state));
	}
	changed |= n_before != bound.n;
	list_free(&bound);
	return changed;
}

static void settle_gpus(void *state)
{
	struct gpus *gpus = state;

	list_free(&gpus->retired);
	for (size_t i = 0; i < gpus->known.n; i++)
		gpus->known.gpus[i].driver->settle(gpus->known.gpus[i].state);
}

static void *open_gpus(struct host *host)
{
	struct gpus *gpus = xzalloc(sizeof(*gpus));

	gpus->host = host;
	return gpus;
}

static void close_gpus(void *state)
{
	struct gpus *gpus = state;

	list_free(&gpus->retired);
	list_free(&gpus->known);
	free(gpus);
}

const struct source_kind gpu_kind = { .scan = scan_gpus,
				      .open = open_gpus,
				      .close = close_gpus,
				      .changed = gpus_changed,
				      .settle = settle_gpus };
