/* Sums the samples of a rank's processes into its time in MPI. */
#include "client/run/mpi_time.h"

#define MOST_UNSURE 0.05

/* In seconds of CPU time. */
struct sampled {
	double all, in_mpi, unsure;
	bool mapped;
};

static void add_process(struct sampled *sum, const struct sampled_process *process)
{
	sum->all += (double)process->samples * process->sample_seconds;
	sum->in_mpi += (double)process->mpi_samples * process->sample_seconds;
	sum->unsure += (double)process->unsure_samples * process->sample_seconds;
	sum->mapped |= process->mpi;
}

static void add_missing(struct summary *summary, enum reason reason, const char *detail)
{
	summary_set_missing(summary, ROW_MPI, "s", reason, detail);
	summary_set_missing(summary, ROW_MPI_SHARE, "share", reason, detail);
}

static void add_values(struct summary *summary, const struct samples_result *traced,
		       const struct sampled *sum)
{
	double kept = 0, share = sum->in_mpi / sum->all;

	for (size_t i = 0; i < traced->n_processes; i++)
		kept += (double)traced->processes[i].samples;

	double coverage = kept / (kept + (double)traced->lost);
	const struct job_row row = { ROW_MPI_SHARE,
				     "share",
				     { share, sum->all, .coverage = coverage } };

	summary_set_figure(summary, ROW_MPI, "s", sum->in_mpi / coverage, coverage);
	summary_set(summary, &row, (struct spread){ share, share, share });
	if (traced->lost)
		summary_note(summary,
			     "%llu stack samples were lost, because they came faster than hwtally "
			     "took them",
			     (unsigned long long)traced->lost);
	if (traced->user_only)
		summary_note(summary, "time.mpi and mpi.share cover user time only: sampling the "
				      "kernel needs kernel.perf_event_paranoid 1 or less, or "
				      "CAP_PERFMON");
	if (sum->unsure > MOST_UNSURE * sum->all)
		summary_note(summary, "some stacks could not be followed to the program, so "
				      "mpi.share may be too low");
}

static void add_rows(struct summary *summary, const struct samples_result *traced,
		     const struct sampled *sum)
{
	if (traced->reason)
		add_missing(summary, traced->reason, traced->detail);
	else if (!sum->mapped)
		add_missing(summary, REASON_UNSUPPORTED,
			    "no MPI library was mapped; a statically linked one is not recognised");
	else if (sum->all <= 0)
		add_missing(summary, REASON_UNDEFINED, "it used too little CPU time to be sampled");
	else
		add_values(summary, traced, sum);
}

void mpi_time_add_whole(struct summary *summary, const struct samples_result *traced)
{
	struct sampled sum = { 0 };

	for (size_t i = 0; i < traced->n_processes; i++)
		add_process(&sum, &traced->processes[i]);
	if (summary->mpi || sum.mapped)
		add_rows(summary, traced, &sum);
}

static bool leads_rank(const struct ranks *ranks, pid_t pid, int number)
{
	for (size_t i = 0; i < ranks->n; i++)
		if (ranks->list[i].pid == pid && ranks->list[i].rank.number == number)
			return true;
	return false;
}

void mpi_time_add_rank(struct summary *summary, const struct samples_result *traced,
		       const struct ranks *ranks)
{
	struct sampled sum = { 0 };
	pid_t *family = NULL;
	size_t n = 0;

	/* A parent is born before its children. */
	for (size_t i = 0; i < traced->n_processes; i++) {
		const struct sampled_process *process = &traced->processes[i];
		bool belongs = leads_rank(ranks, process->pid, summary->rank.number);

		for (size_t j = 0; j < n && !belongs; j++)
			belongs = family[j] == process->parent;
		if (belongs) {
			*ARRAY_PUSH(family, n) = process->pid;
			add_process(&sum, process);
		}
	}
	free(family);
	add_rows(summary, traced, &sum);
}
