/* Reads a process's rank from its environment. */
#include "client/run/launcher.h"

#include "base/parse.h"

#include <stdio.h>
#include <string.h>

/* Slurm is last, because the ranks of an mpirun in a Slurm job inherit its variables. */
enum launcher {
	OPEN_MPI,
	HYDRA, /* MPICH, Intel MPI and MVAPICH */
	SLURM, /* a batch script has a SLURM_PROCID too, but no number of tasks in its step */
	N_LAUNCHERS
};

enum fact {
	NUMBER,
	SIZE,
	JOB,
	STEP,
	N_FACTS
};

static const char *const variables[N_LAUNCHERS][N_FACTS] = {
	[OPEN_MPI] = { "OMPI_COMM_WORLD_RANK=", "OMPI_COMM_WORLD_SIZE=", "PMIX_NAMESPACE=" },
	[HYDRA] = { "PMI_RANK=", "PMI_SIZE=" },
	[SLURM] = { "SLURM_PROCID=", "SLURM_STEP_NUM_TASKS=", "SLURM_JOB_ID=", "SLURM_STEP_ID=" },
};

struct facts {
	char values[N_FACTS][JOB_ID_SIZE];
};

static void take_entry(struct facts *facts, const char *entry)
{
	for (size_t i = 0; i < N_LAUNCHERS; i++) {
		for (size_t j = 0; j < N_FACTS && variables[i][j]; j++) {
			const char *value = string_after(entry, variables[i][j]);

			if (value)
				snprintf(facts[i].values[j], JOB_ID_SIZE, "%s", value);
		}
	}
}

static bool to_rank(const struct facts *facts, struct rank *rank)
{
	const char *step = facts->values[STEP];
	uint64_t number, size;
	struct error ignored;

	if (parse_u64(facts->values[NUMBER], &number, &ignored) < 0 ||
	    parse_u64(facts->values[SIZE], &size, &ignored) < 0 || number >= size ||
	    size > RANK_MAX)
		return false;
	*rank = (struct rank){ (int)number, (int)size };
	snprintf(rank->launch, sizeof(rank->launch), "%.50s%s%.10s", facts->values[JOB],
		 *step ? "." : "", step);
	if (!job_id_is_valid(rank->launch))
		*rank->launch = '\0';
	return true;
}

struct rank launcher_rank_of(pid_t pid)
{
	char *path = xasprintf("/proc/%d/environ", pid), *entry = NULL;
	struct facts facts[N_LAUNCHERS] = { 0 };
	struct rank rank = { -1 };
	FILE *file = fopen(path, "re");
	size_t size = 0;

	free(path);
	if (!file)
		return rank;
	while (getdelim(&entry, &size, '\0', file) > 0)
		take_entry(facts, entry);
	free(entry);
	fclose(file);
	for (size_t i = 0; i < N_LAUNCHERS && !to_rank(&facts[i], &rank); i++)
		continue;
	return rank;
}
