/* Builds the report of a run: its usage, its ranks and their time in MPI. */
#include "client/run/run_report.h"

#include "base/parse.h"
#include "client/report/merge.h"

#include <math.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_UNSURE_SHARE 0.05

static void set_figure(struct job_record *record, const char *name, double value, double coverage)
{
	job_record_set_figure(record, name,
			      (struct result){ .value = value, .coverage = coverage });
}

struct summary *run_report_new(const struct child *child, const char *command,
			       const struct run_usage *usage)
{
	struct job_record *record = job_record_new();
	const struct passwd *user = getpwuid(getuid());
	struct utsname system;

	uname(&system);
	snprintf(record->id, sizeof(record->id), "run-%d", getpid());
	record->kind = JOB_RUN;
	record->attribution = ATTRIBUTION_TASK;
	record->uid = getuid();
	record->user = xstrdup(user ? user->pw_name : NULL);
	record->command = xstrdup(command);
	record->host = xstrdup(system.nodename);
	record->start_ns = usage->start_ns;
	record->stop_ns = usage->stop_ns;
	record->wallclock = usage->wall_seconds;
	record->exit_status = child_shell_status(child);
	record->signal = WIFSIGNALED(child->status) ? WTERMSIG(child->status) : 0;
	record->outcome = record->signal ? OUTCOME_SIGNALLED
					 : job_outcome_of_status(JOB_RUN, record->exit_status);
	affinity_add(&record->cpus, 0);
	set_figure(record, ROW_WALL, record->wallclock, 1);
	run_usage_show(usage, 1, record);
	return summary_new(record);
}

void run_report_add_uncounted(struct summary *summary, const struct run_usage *usage,
			      const struct definitions *events, enum reason reason,
			      const char *detail)
{
	const struct result missing = result_missing(reason, detail, 0);
	struct job_record *counted = job_record_new();
	size_t n;
	const struct builtin *builtins = builtin_list(&n);

	ARRAY_FOR_EACH(builtin, builtins, n)
		if (!builtin->figure && !builtin->absent && !builtin->node_only)
			job_record_set_figure(counted, builtin->name, missing);
	ARRAY_FOR_EACH(event, events->items, events->n) {
		char *name = xasprintf(CATALOG_EVENT_PREFIX "%s", event->name);

		job_record_set(counted, name, "1/s", false, &missing);
		free(name);
	}
	summary->record->attribution = ATTRIBUTION_NONE;
	job_record_add_counted(summary->record, counted);
	run_usage_apply(usage, NULL, summary->record);
	job_record_free(counted);
}

/* The stack samples of some processes, in seconds of CPU time. */
struct mpi_time {
	double all, in_mpi, unsure;
	bool mapped;
};

static void add_process(struct mpi_time *sum, const struct sampled_process *process)
{
	sum->all += (double)process->samples * process->sample_seconds;
	sum->in_mpi += (double)process->mpi_samples * process->sample_seconds;
	sum->unsure += (double)process->unsure_samples * process->sample_seconds;
	sum->mapped |= process->mpi;
}

static void add_mpi_missing(struct summary *summary, enum reason reason, const char *detail)
{
	job_record_set_figure(summary->record, ROW_MPI, result_missing(reason, detail, 0));
	job_record_set_figure(summary->record, ROW_MPI_SHARE, result_missing(reason, detail, 0));
}

static void add_mpi_values(struct summary *summary, const struct samples_result *sampled,
			   const struct mpi_time *sum)
{
	double kept = 0, share = sum->in_mpi / sum->all;

	for (size_t i = 0; i < sampled->n_processes; i++)
		kept += (double)sampled->processes[i].samples;

	double coverage = kept / (kept + (double)sampled->lost);

	set_figure(summary->record, ROW_MPI, sum->in_mpi / coverage, coverage);
	job_record_set_figure(
		summary->record, ROW_MPI_SHARE,
		(struct result){ .value = share, .seconds = sum->all, .coverage = coverage });
	if (sampled->lost)
		job_record_note(
			summary->record,
			"%llu stack samples were lost, because they came faster than hwtally "
			"took them",
			(unsigned long long)sampled->lost);
	if (sampled->user_only)
		job_record_note(summary->record,
				"time.mpi and mpi.share cover user time only: sampling the "
				"kernel needs kernel.perf_event_paranoid 1 or less, or "
				"CAP_PERFMON");
	if (sum->unsure > MAX_UNSURE_SHARE * sum->all)
		job_record_note(summary->record,
				"some stacks could not be followed to the program, so "
				"mpi.share may be too low");
}

static void add_mpi_rows(struct summary *summary, const struct samples_result *sampled,
			 const struct mpi_time *sum)
{
	if (sampled->reason)
		add_mpi_missing(summary, sampled->reason, sampled->detail);
	else if (!sum->mapped)
		add_mpi_missing(
			summary, REASON_UNSUPPORTED,
			"no MPI library was mapped; a statically linked one is not recognised");
	else if (sum->all <= 0)
		add_mpi_missing(summary, REASON_UNDEFINED,
				"it used too little CPU time to be sampled");
	else
		add_mpi_values(summary, sampled, sum);
}

/* For a command that is itself a rank, or that used MPI. Any other gets no MPI rows. */
static void mpi_time_add_whole(struct summary *summary, const struct samples_result *sampled)
{
	struct mpi_time sum = { 0 };

	for (size_t i = 0; i < sampled->n_processes; i++)
		add_process(&sum, &sampled->processes[i]);
	if (summary->mpi || sum.mapped)
		add_mpi_rows(summary, sampled, &sum);
}

static bool is_root_of_rank(const struct ranks *ranks, pid_t pid, int number)
{
	for (size_t i = 0; i < ranks->n; i++)
		if (ranks->list[i].pid == pid && ranks->list[i].rank.number == number)
			return true;
	return false;
}

/* For the processes of the rank that the summary is about. */
static void mpi_time_add_rank(struct summary *summary, const struct samples_result *sampled,
			      const struct ranks *ranks)
{
	struct mpi_time sum = { 0 };
	pid_t *pids = NULL;
	size_t n = 0;

	/* A parent is born before its children. */
	for (size_t i = 0; i < sampled->n_processes; i++) {
		const struct sampled_process *process = &sampled->processes[i];
		bool belongs = is_root_of_rank(ranks, process->pid, summary->rank.number);

		for (size_t j = 0; j < n && !belongs; j++)
			belongs = pids[j] == process->parent;
		if (belongs) {
			*ARRAY_PUSH(pids, n) = process->pid;
			add_process(&sum, process);
		}
	}
	free(pids);
	add_mpi_rows(summary, sampled, &sum);
}

/* If a script launches several times, a rank is the sum of the processes with its number. */
static struct summary *summarize_rank(const struct summary *whole, const struct ranks *ranks,
				      const struct rank *rank)
{
	struct job_record *record = job_record_copy(whole->record);
	struct rank_usage sum = { 0 };

	job_record_clear_rows(record);
	strset_free(&record->notes);
	idset_free(&record->cpus);
	ARRAY_FOR_EACH(usage, ranks->list, ranks->n) {
		if (usage->rank.number != rank->number)
			continue;
		sum.wall += usage->wall;
		sum.cpu.user += usage->cpu.user;
		sum.cpu.system += usage->cpu.system;
		sum.unseen += usage->unseen;
		sum.peak = fmax(sum.peak, usage->peak);
		IDSET_FOR_EACH(cpu, &usage->cpus)
			idset_add(&record->cpus, cpu);
	}
	struct summary *part = summary_new(record);
	double coverage = sum.unseen > 0 ? sum.wall / (sum.wall + sum.unseen) : 1;

	part->rank = *rank;
	set_figure(record, ROW_WALL, sum.wall, coverage);
	set_figure(record, ROW_USER, sum.cpu.user, coverage);
	set_figure(record, ROW_SYSTEM, sum.cpu.system, coverage);
	if (sum.peak > 0)
		set_figure(record, ROW_PEAK, sum.peak, coverage);
	else
		job_record_set_figure(
			part->record, ROW_PEAK,
			result_missing(REASON_LOST,
				       "the ranks ended before their memory could be read", 0));
	return part;
}

/* Inherited events give only the sum over the whole tree. */
static void spread_counters(struct summary *summary)
{
	ARRAY_FOR_EACH(row, summary->record->rows, summary->record->n_rows) {
		if (job_row_is_per_host(row))
			continue;
		job_row_set_spread(row, SPREAD_UNKNOWN);
		if (row->additive)
			row->spread.avg = row->result.value / (double)summary->record->tasks;
	}
	if (summary->record->attribution != ATTRIBUTION_NONE)
		job_record_note(summary->record,
				"counters are summed over the ranks and their launcher; for "
				"each rank's own, use 'mpirun hwtally run --output-dir DIR'");
}

void run_report_split(struct summary *summary, const struct ranks *ranks,
		      const struct samples_result *sampled)
{
	if (!ranks->n) {
		mpi_time_add_whole(summary, sampled);
		return;
	}
	double outside = job_record_total(summary->record, ROW_USER) +
			 job_record_total(summary->record, ROW_SYSTEM);
	struct result outside_result = job_record_find(summary->record, ROW_USER)->result;
	struct summary **parts = xcalloc(ranks->n, sizeof(struct summary *));
	size_t n = 0;

	for (size_t i = 0; i < ranks->n; i++) {
		size_t same = 0;

		while (same < n && parts[same]->rank.number != ranks->list[i].rank.number)
			same++;
		if (same < n)
			continue;
		parts[n] = summarize_rank(summary, ranks, &ranks->list[i].rank);
		mpi_time_add_rank(parts[n++], sampled, ranks);
	}
	struct summary *merged = summary_merge(parts, n);
	const struct result peak = job_record_find(summary->record, ROW_PEAK)->result;

	summary->mpi = true;
	summary->record->tasks = n;
	spread_counters(summary);
	for (size_t i = 0; i < merged->record->n_rows; i++)
		job_record_put(summary->record, &merged->record->rows[i]);
	/* The total stays that of the whole tree, since the ranks' peaks need not coincide. */
	job_row_set_spread(job_record_set_figure(summary->record, ROW_PEAK, peak),
			   job_record_spread(merged->record, ROW_PEAK));
	strset_add_all(&summary->record->notes, &merged->record->notes);
	outside -= job_record_total(merged->record, ROW_USER) +
		   job_record_total(merged->record, ROW_SYSTEM);
	outside_result.value = fmax(outside, 0);
	job_row_set_spread(job_record_set_figure(summary->record, ROW_OUTSIDE, outside_result),
			   SPREAD_UNKNOWN);
	summary_note_absent_ranks(
		summary, parts, n,
		"only those that run on this node, and for long enough, are seen");
	summary_free(merged);
	while (n)
		summary_free(parts[--n]);
	free(parts);
}
