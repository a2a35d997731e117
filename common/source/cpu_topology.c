/* The node's CPUs, as sysfs describes them. */
#include "source/cpu_topology.h"

#define CPU_DIR "/sys/devices/system/cpu"
#define NUMA_DIR "/sys/devices/system/node"

struct numa_node {
	int id;
	struct idset cpus;
};

bool cpu_topology_online(struct host *host, struct idset *online)
{
	return host_read_idset(host, online, CPU_DIR "/online") && online->n_words;
}

/* A kernel without NUMA has no such folder, and then every CPU is in node 0. */
static size_t read_numa_nodes(struct host *host, struct numa_node **nodes)
{
	struct idset ids = { 0 };
	size_t n = 0;

	host_read_idset(host, &ids, NUMA_DIR "/online");
	IDSET_FOR_EACH(id, &ids) {
		struct numa_node *node = ARRAY_PUSH(*nodes, n);

		node->id = id;
		host_read_idset(host, &node->cpus, NUMA_DIR "/node%d/cpulist", id);
	}
	idset_free(&ids);
	return n;
}

/* The kernel's core_id repeats between sockets and dies, so a core is named after its first CPU. */
static int find_core(struct host *host, const struct topology *topology, int cpu)
{
	struct idset siblings = { 0 };
	int core = cpu;

	host_read_idset(host, &siblings, CPU_DIR "/cpu%d/topology/thread_siblings_list", cpu);
	IDSET_FOR_EACH(sibling, &siblings) {
		const struct topology_cpu *known = topology_find_cpu(topology, sibling);

		if (known)
			core = known->ids[LEVEL_CORE];
	}
	idset_free(&siblings);
	return core;
}

int cpu_topology_refresh(struct host *host, struct topology *topology, struct idset *online,
			 struct error *err)
{
	struct idset now = { 0 };
	struct numa_node *nodes = NULL;

	if (!cpu_topology_online(host, &now)) {
		idset_free(&now);
		return error_say(err, -ENOENT, "cannot read " CPU_DIR "/online; is /sys mounted?");
	}
	idset_free(online);
	*online = now;

	size_t n_nodes = read_numa_nodes(host, &nodes);

	IDSET_FOR_EACH(id, online) {
		if (topology_find_cpu(topology, id))
			continue;
		int64_t socket =
			host_read_int(host, 0, CPU_DIR "/cpu%d/topology/physical_package_id", id);
		struct topology_cpu cpu = { { id, find_core(host, topology, id) } };

		/* Firmware that describes no packages gives -1. */
		cpu.ids[LEVEL_SOCKET] = socket < 0 ? 0 : (int)(socket % (IDSET_MAX_ID + 1));
		for (size_t i = 0; i < n_nodes; i++)
			if (idset_has(&nodes[i].cpus, id))
				cpu.ids[LEVEL_NUMA] = nodes[i].id;
		/* Its place is never read again. */
		if (!host_doubt(NULL))
			topology_add_cpu(topology, cpu);
	}
	for (size_t i = 0; i < n_nodes; i++)
		idset_free(&nodes[i].cpus);
	free(nodes);
	return 0;
}
