/* The CPUs and devices of a node. */
#include "model/topology.h"

#include "base/parse.h"

#include <string.h>

static const char *const level_names[N_LEVELS] = { "cpu", "core",   "numa", "socket",
						   "gpu", "device", "node" };

const char *level_name(enum level level)
{
	return level_names[level];
}

int level_parse(const char *text, enum level *level, struct error *err)
{
	int index = parse_choice(text, level_names, N_LEVELS, err);

	if (index < 0)
		return index;
	*level = (enum level)index;
	return 0;
}

const char *topology_device_key(const struct topology *topology, enum level level, int id)
{
	const struct strset *keys = level == LEVEL_GPU ? &topology->gpus : &topology->devices;

	return level_is_of_devices(level) && (size_t)id < keys->n ? keys->list[id] : NULL;
}

const char *device_name(const char *key)
{
	const char *colon = strchr(key, ':');

	return colon ? colon + 1 : key;
}

enum level level_join(enum level a, enum level b)
{
	if (a != b && (level_is_of_devices(a) || level_is_of_devices(b)))
		return LEVEL_NODE;
	return a > b ? a : b;
}

void topology_add_cpu(struct topology *topology, struct topology_cpu cpu)
{
	struct topology_cpu *slot = ARRAY_PUSH(topology->cpus, topology->n_cpus);

	for (; slot > topology->cpus && slot[-1].ids[LEVEL_CPU] > cpu.ids[LEVEL_CPU]; slot--)
		*slot = slot[-1];
	*slot = cpu;
}

static int compare_cpu(const void *key, const void *element)
{
	return *(const int *)key - ((const struct topology_cpu *)element)->ids[LEVEL_CPU];
}

const struct topology_cpu *topology_find_cpu(const struct topology *topology, int id)
{
	if (!topology->n_cpus)
		return NULL;
	return bsearch(&id, topology->cpus, topology->n_cpus, sizeof(*topology->cpus), compare_cpu);
}

int topology_enclosing(const struct topology *topology, enum level level, int id, enum level outer)
{
	if (outer == LEVEL_NODE)
		return 0;
	if (outer == level)
		return id;
	const struct topology_cpu *cpu =
		level <= LEVEL_CORE ? topology_find_cpu(topology, id) : NULL;

	for (size_t i = 0; level == LEVEL_NUMA && !cpu && i < topology->n_cpus; i++)
		if (topology->cpus[i].ids[LEVEL_NUMA] == id)
			cpu = &topology->cpus[i];
	return cpu && outer < N_CPU_LEVELS ? cpu->ids[outer] : -1;
}

void topology_copy(struct topology *to, const struct topology *from)
{
	for (size_t i = 0; i < from->n_cpus; i++)
		topology_add_cpu(to, from->cpus[i]);
	strset_add_all(&to->gpus, &from->gpus);
	strset_add_all(&to->devices, &from->devices);
}

void topology_free(struct topology *topology)
{
	free(topology->cpus);
	strset_free(&topology->gpus);
	strset_free(&topology->devices);
	*topology = (struct topology){ 0 };
}
