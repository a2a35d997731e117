/* Reads what the kernel's amdkfd/kfd_topology.c and kfd_process.c put into sysfs. */
#include "source/gpu/amd_kfd.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NODES_DIR "/sys/class/kfd/kfd/topology/nodes"
#define PROCESSES_DIR "/sys/class/kfd/kfd/proc"

#define MAX_PARTITIONS 16

/* KFD's ids for one GPU. It has several if it is partitioned. */
struct kfd_ids {
	int64_t ids[MAX_PARTITIONS];
	size_t n;
};

/* From lines of "key number". A line other than the first, or 0. */
static unsigned long long find_property(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* A partition's number is put into the bits of the PCI function, which a GPU has as 0. */
static bool is_node_of(struct host *host, const char *node, const char *address)
{
	char *path = xasprintf(NODES_DIR "/%s/properties", node);
	char text[4096] = "", slot[64];

	host_read_start(host, path, text, sizeof(text) - 1);
	free(path);
	unsigned long long location = find_property(text, "\nlocation_id ");

	snprintf(slot, sizeof(slot), "%04llx:%02llx:%02llx.", find_property(text, "\ndomain "),
		 location >> 8 & 0xff, location >> 3 & 0x1f);
	return string_after(address, slot);
}

static struct kfd_ids find_ids(struct host *host, const char *address)
{
	struct kfd_ids found = { 0 };
	char **nodes = NULL;
	int n = host_list(host, NODES_DIR, &nodes);

	for (int i = 0; i < n && found.n < MAX_PARTITIONS; i++) {
		/* A node of CPUs has the id 0. */
		int64_t id = host_read_int(host, 0, NODES_DIR "/%s/gpu_id", nodes[i]);

		if (id > 0 && is_node_of(host, nodes[i], address))
			found.ids[found.n++] = id;
	}
	host_list_free(nodes, n);
	return found;
}

static bool has_queue(struct host *host, long pid, const struct kfd_ids *gpu)
{
	char *path = xasprintf(PROCESSES_DIR "/%ld/queues", pid);
	char **queues = NULL;
	int n = host_list(host, path, &queues);
	bool found = false;

	for (int i = 0; i < n && !found; i++) {
		int64_t id = host_read_int(host, 0, "%s/%s/gpuid", path, queues[i]);

		ARRAY_FOR_EACH(own, gpu->ids, gpu->n)
			found |= id == *own;
	}
	host_list_free(queues, n);
	free(path);
	return found;
}

/* A process has a file vram_ID for every GPU that it may use, so only the contents tell. */
static bool uses_gpu(struct host *host, long pid, const struct kfd_ids *gpu)
{
	ARRAY_FOR_EACH(id, gpu->ids, gpu->n)
		if (host_read_int(host, 0, PROCESSES_DIR "/%ld/vram_%" PRId64, pid, *id) > 0)
			return true;
	return has_queue(host, pid, gpu);
}

bool amd_kfd_in_use(struct host *host)
{
	char **names = NULL;
	int n = host_list(host, PROCESSES_DIR, &names);

	host_list_free(names, n);
	return n > 0;
}

static int pick_users(struct host *host, const struct kfd_ids *gpu, char **names, int n_names,
		      pid_t pids[GPU_MAX_PROCESSES], struct error *err)
{
	int n = 0;

	for (int i = 0; i < n_names; i++) {
		char *end;
		long pid = strtol(names[i], &end, 10);

		if (*end || pid <= 0 || pid > INT32_MAX || !uses_gpu(host, pid, gpu))
			continue;
		if (n == GPU_MAX_PROCESSES)
			return error_say(err, -E2BIG, "KFD lists more than %d processes on one GPU",
					 GPU_MAX_PROCESSES);
		pids[n++] = (pid_t)pid;
	}
	return n;
}

int amd_kfd_list_processes(struct host *host, const char *address, pid_t pids[GPU_MAX_PROCESSES],
			   struct error *err)
{
	struct kfd_ids gpu = find_ids(host, address);
	char **names = NULL;

	if (!gpu.n)
		return error_say(err, -ENOTSUP, "KFD does not list the GPU at %s", address);
	int n_names = host_list(host, PROCESSES_DIR, &names);
	int n = n_names < 0 ? error_set(err, n_names, "cannot list " PROCESSES_DIR)
			    : pick_users(host, &gpu, names, n_names, pids, err);

	host_list_free(names, n_names);
	return n;
}
