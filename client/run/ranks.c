/* Finds the MPI ranks among a command's descendants by their environment, and tracks their usage.
 */
#include "client/run/ranks.h"

#include "base/parse.h"
#include "client/run/peak_memory.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Slurm is last, because the ranks of an mpirun in a Slurm job inherit its variables. */
enum launcher {
	OPEN_MPI,
	HYDRA, /* MPICH, Intel MPI and MVAPICH */
	SLURM, /* a batch script has a SLURM_PROCID too, but no number of tasks in its step */
	N_LAUNCHERS
};

enum launcher_variable {
	NUMBER,
	SIZE,
	JOB,
	STEP,
	N_VARIABLES
};

static const char *const variables[N_LAUNCHERS][N_VARIABLES] = {
	[OPEN_MPI] = { "OMPI_COMM_WORLD_RANK=", "OMPI_COMM_WORLD_SIZE=", "PMIX_NAMESPACE=" },
	[HYDRA] = { "PMI_RANK=", "PMI_SIZE=" },
	[SLURM] = { "SLURM_PROCID=", "SLURM_STEP_NUM_TASKS=", "SLURM_JOB_ID=", "SLURM_STEP_ID=" },
};

struct launcher_values {
	char values[N_VARIABLES][JOB_ID_SIZE];
};

static void take_entry(struct launcher_values *found, const char *entry)
{
	for (size_t i = 0; i < N_LAUNCHERS; i++) {
		for (size_t j = 0; j < N_VARIABLES && variables[i][j]; j++) {
			const char *value = string_after(entry, variables[i][j]);

			if (value)
				snprintf(found[i].values[j], JOB_ID_SIZE, "%s", value);
		}
	}
}

static bool to_rank(const struct launcher_values *found, struct rank *rank)
{
	const char *step = found->values[STEP];
	uint64_t number, size;
	struct error ignored;

	if (parse_u64(found->values[NUMBER], &number, &ignored) < 0 ||
	    parse_u64(found->values[SIZE], &size, &ignored) < 0 || number >= size ||
	    size > RANK_MAX)
		return false;
	*rank = (struct rank){ .number = (int)number, .size = (int)size };
	snprintf(rank->launch, sizeof(rank->launch), "%.50s%s%.10s", found->values[JOB],
		 *step ? "." : "", step);
	if (!job_id_is_valid(rank->launch))
		*rank->launch = '\0';
	return true;
}

struct rank launcher_rank_of(pid_t pid)
{
	char *path = xasprintf("/proc/%d/environ", pid), *entry = NULL;
	struct launcher_values found[N_LAUNCHERS] = { 0 };
	struct rank rank = NO_RANK;
	FILE *file = fopen(path, "re");
	size_t size = 0;

	free(path);
	if (!file)
		return rank;
	while (getdelim(&entry, &size, '\0', file) > 0)
		take_entry(found, entry);
	free(entry);
	fclose(file);
	for (size_t i = 0; i < N_LAUNCHERS && !to_rank(&found[i], &rank); i++)
		continue;
	return rank;
}

void ranks_init(struct ranks *ranks, const struct rank *own, pid_t root)
{
	*ranks = (struct ranks){ .root = root, .own = *own };
}

void affinity_add(struct idset *cpus, pid_t pid)
{
	cpu_set_t set[8192 / CPU_SETSIZE]; /* the most that the kernel can be built for */

	if (sched_getaffinity(pid, sizeof(set), set) < 0)
		return;
	for (int cpu = 0, left = CPU_COUNT_S(sizeof(set), set); left; cpu++) {
		if (CPU_ISSET_S((size_t)cpu, sizeof(set), set)) {
			idset_add(cpus, cpu);
			left--;
		}
	}
}

static size_t identify(struct ranks *ranks, const struct descendant *descendant)
{
	struct rank rank = launcher_rank_of(descendant->pid);

	if (rank.number < 0 || (rank.number == ranks->own.number && rank.size == ranks->own.size &&
				strcmp(rank.launch, ranks->own.launch) == 0))
		return TREE_NO_RANK;
	/* An orphan of a rank, or a child that was found in the same walk as its rank. */
	for (size_t i = 0; i < ranks->n; i++) {
		const struct rank_usage *usage = &ranks->list[i];

		if (usage->rank.number == rank.number && usage->rank.size == rank.size &&
		    strcmp(usage->rank.launch, rank.launch) == 0 && usage->unseen <= 0)
			return i;
	}
	*ARRAY_PUSH(ranks->list, ranks->n) = (struct rank_usage){
		.rank = rank, .pid = descendant->pid, .start_ticks = descendant->start_ticks
	};
	return ranks->n - 1;
}

void ranks_identify(struct ranks *ranks, struct process_tree *tree)
{
	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		if (!one->ran || one->pid == ranks->root || !one->start_ticks)
			continue;
		/* A new rank gets its environment at its exec, which also changes its memory. */
		if (one->rank == TREE_NO_RANK && one->changed)
			one->rank = identify(ranks, one);
		if (one->rank != TREE_NO_RANK)
			affinity_add(&ranks->list[one->rank].cpus, one->pid);
	}
}

void ranks_note_exit(struct ranks *ranks, const struct descendant *descendant)
{
	if (descendant->rank == TREE_NO_RANK)
		return;
	ranks->list[descendant->rank].exited.user += descendant->own.user;
	ranks->list[descendant->rank].exited.system += descendant->own.system;
}

static void raise_cpu_time(struct cpu_time *time, struct cpu_time least)
{
	if (least.user + least.system >= time->user + time->system)
		*time = least;
}

void ranks_update_times(struct ranks *ranks, const struct process_tree *tree)
{
	double now = (double)host_now(tree->host, CLOCK_BOOTTIME) / SECOND_NS;
	struct living {
		struct cpu_time own, reaped;
		bool seen;
	} *sums = xcalloc(ranks->n, sizeof(*sums));

	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		if (one->rank == TREE_NO_RANK)
			continue;
		struct living *sum = &sums[one->rank];

		sum->own.user += one->own.user;
		sum->own.system += one->own.system;
		sum->reaped.user += one->reaped.user;
		sum->reaped.system += one->reaped.system;
		sum->seen |= one->threads > 0;
	}
	for (size_t i = 0; i < ranks->n; i++) {
		struct rank_usage *usage = &ranks->list[i];
		const struct cpu_time own = sums[i].own,
				      ended[] = { sums[i].reaped, usage->exited };

		/* Reaped times lack orphans, and exited times lack processes never polled. */
		for (size_t j = 0; j < ARRAY_SIZE(ended); j++)
			raise_cpu_time(&usage->cpu,
				       (struct cpu_time){ .user = own.user + ended[j].user,
							  .system = own.system + ended[j].system });
		if (!sums[i].seen && usage->seen_at > 0) {
			usage->unseen = usage->unseen > 0 ? usage->unseen : now - usage->seen_at;
			continue;
		}
		usage->seen_at = now;
		usage->unseen = 0;
		usage->wall =
			fmax(0, now - (double)usage->start_ticks / (double)sysconf(_SC_CLK_TCK));
	}
	free(sums);
}

void ranks_update_memory(struct ranks *ranks, const struct process_tree *tree)
{
	double *levels = xcalloc(ranks->n, sizeof(*levels));

	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		if (one->rank == TREE_NO_RANK)
			continue;
		struct rank_usage *usage = &ranks->list[one->rank];

		levels[one->rank] += peak_memory_charge(one);
		usage->peak = fmax(usage->peak,
				   fmax(levels[one->rank], one->max_resident - one->max_mapped));
	}
	free(levels);
}

void ranks_free(struct ranks *ranks)
{
	for (size_t i = 0; i < ranks->n; i++)
		idset_free(&ranks->list[i].cpus);
	free(ranks->list);
}
