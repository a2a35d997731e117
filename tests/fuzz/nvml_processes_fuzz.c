/* Any list from NVML gives distinct and possible pids, or is refused. */
#include "source/gpu/nvml_session.h"
#include "tests/support/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t n_records = size / sizeof(unsigned int), n = 0;
	struct nv_process *records = xcalloc(n_records, sizeof(*records));
	pid_t pids[GPU_MAX_PROCESSES];

	for (size_t i = 0; i < n_records; i++)
		memcpy(&records[i].pid, data + i * sizeof(unsigned int), sizeof(unsigned int));
	int status = nvml_processes_add(records, n_records, pids, &n);

	if (n > n_records || n > GPU_MAX_PROCESSES || (status == NV_OK && n_records && !n))
		abort();
	for (size_t i = 0; i < n; i++)
		for (size_t j = 0; j <= i; j++)
			if (pids[i] <= 0 || (j < i && pids[i] == pids[j]))
				abort();
	free(records);
	return 0;
}
