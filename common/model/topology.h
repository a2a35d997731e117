/* The CPUs and devices of a node, and the levels at which they are summed. */
#pragma once

#include "base/error.h"
#include "base/strset.h"

#include <stdint.h>

/* The levels that hold CPUs come first, finest first. */
enum level {
	LEVEL_CPU,
	LEVEL_CORE,
	LEVEL_NUMA,
	LEVEL_SOCKET,
	LEVEL_GPU,    /* the devices that users know by a number */
	LEVEL_DEVICE, /* those that they know by a name */
	LEVEL_NODE,
	N_LEVELS
};

#define N_CPU_LEVELS (LEVEL_SOCKET + 1)

/* A CPU's own number, and those of what holds it. A core has the number of one of its CPUs. */
struct topology_cpu {
	int ids[N_CPU_LEVELS];
	uint32_t package; /* the kernel's id of its socket; not stored, so only a scan knows it */
};

/* All zero is empty. */
struct topology {
	struct topology_cpu *cpus; /* in order of their numbers, which may be sparse */
	size_t n_cpus;

	/* The devices' keys, which outlast their numbers. A device's number is its index. */
	struct strset gpus;    /* PCI addresses */
	struct strset devices; /* a kind and a name, such as "net:eth0" */
};

const char *level_name(enum level level);
MUST_CHECK int level_parse(const char *text, enum level *level, struct error *err);

static inline bool level_is_of_devices(enum level level)
{
	return level == LEVEL_GPU || level == LEVEL_DEVICE;
}

/* The key of the thing with that number, or NULL if it is no device of the topology. */
const char *topology_device_key(const struct topology *topology, enum level level, int id);

/* "eth0" for "net:eth0". */
const char *device_name(const char *key);

/* The finest level that holds things of both levels. */
enum level level_join(enum level a, enum level b);

void topology_add_cpu(struct topology *topology, struct topology_cpu cpu); /* a new one */
const struct topology_cpu *topology_find_cpu(const struct topology *topology, int id); /* or NULL */

/* The number of the thing at level outer that holds the one given, or -1 if that is unknown. */
int topology_enclosing(const struct topology *topology, enum level level, int id, enum level outer);

void topology_copy(struct topology *to, const struct topology *from); /* to must be empty */
void topology_free(struct topology *topology);
