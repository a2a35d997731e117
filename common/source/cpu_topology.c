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

/*
 * A package's id is its socket's number where it can be one. On Arm the id is the firmware's, such
 * as 0x11000000 for Grace's second socket, and then the package gets the lowest free number.
 */
static int find_socket(const struct topology *topology, uint32_t package)
{
	struct idset taken = { 0 };
	int socket = -1;

	for (size_t i = 0; i < topology->n_cpus && socket < 0; i++) {
		idset_add(&taken, topology->cpus[i].ids[LEVEL_SOCKET]);
		if (topology->cpus[i].package == package)
			socket = topology->cpus[i].ids[LEVEL_SOCKET];
	}
	if (socket < 0 && package <= IDSET_MAX_ID && !idset_has(&taken, (int)package))
		socket = (int)package;
	for (int number = 0; socket < 0; number++)
		if (!idset_has(&taken, number))
			socket = number;
	idset_free(&taken);
	return socket;
}

static int compare_packages(const void *left, const void *right)
{
	const struct topology_cpu *a = left, *b = right;

	if (a->package != b->package)
		return a->package < b->package ? -1 : 1;
	return a->ids[LEVEL_CPU] - b->ids[LEVEL_CPU];
}

/* The online CPUs that the topology lacks, in the order of their packages. Returns their number. */
static size_t find_new_cpus(struct host *host, const struct topology *topology,
			    const struct idset *online, struct topology_cpu **cpus)
{
	size_t n = 0;

	IDSET_FOR_EACH(id, online) {
		if (topology_find_cpu(topology, id))
			continue;
		int64_t package =
			host_read_int(host, 0, CPU_DIR "/cpu%d/topology/physical_package_id", id);

		/* Firmware that describes no packages gives -1. */
		*ARRAY_PUSH(*cpus, n) =
			(struct topology_cpu){ .ids[LEVEL_CPU] = id,
					       .package = package == -1 ? 0 : (uint32_t)package };
	}
	if (n)
		qsort(*cpus, n, sizeof(**cpus), compare_packages);
	return n;
}

int cpu_topology_refresh(struct host *host, struct topology *topology, struct idset *online,
			 struct error *err)
{
	struct idset now = { 0 };
	struct numa_node *nodes = NULL;
	struct topology_cpu *cpus = NULL;

	if (!cpu_topology_online(host, &now)) {
		idset_free(&now);
		return error_say(err, -ENOENT, "cannot read " CPU_DIR "/online; is /sys mounted?");
	}
	idset_free(online);
	*online = now;

	size_t n_nodes = read_numa_nodes(host, &nodes);
	size_t n_cpus = find_new_cpus(host, topology, online, &cpus);

	for (size_t c = 0; c < n_cpus; c++) {
		int *ids = cpus[c].ids;

		ids[LEVEL_CORE] = find_core(host, topology, ids[LEVEL_CPU]);
		ids[LEVEL_SOCKET] = find_socket(topology, cpus[c].package);
		for (size_t i = 0; i < n_nodes; i++)
			if (idset_has(&nodes[i].cpus, ids[LEVEL_CPU]))
				ids[LEVEL_NUMA] = nodes[i].id;
		/* A CPU is read only once, so it must not be added with ids that are in doubt. */
		if (!host_transient_error(NULL))
			topology_add_cpu(topology, cpus[c]);
	}
	for (size_t i = 0; i < n_nodes; i++)
		idset_free(&nodes[i].cpus);
	free(nodes);
	free(cpus);
	return 0;
}
