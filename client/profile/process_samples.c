/* Keeps the tree of processes that the kernel reports, and unwinds and counts their samples. */
#include "client/profile/process_samples.h"

#include "base/host.h"
#include "base/parse.h"
#include "base/process.h"
#include "client/profile/mpi_library.h"
#include "client/profile/profiler.h"
#include "client/profile/stack_sampler.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>

#define SHORTEST_PAUSE_NS (20 * MS_NS)
#define LONGEST_PAUSE_NS (250 * MS_NS)
#define LONGEST_PROFILING_PAUSE_NS (100 * MS_NS)
#define URGENT_PAUSE_NS (4 * MS_NS)
#define URGENCY_NS (150 * MS_NS)
#define POLLING_PAUSE_NS MS_NS /* to catch a call that takes about that long */
#define POLLING_NS (400 * MS_NS)
#define LARGEST_STACK_COPY (63 << 10) /* a record has less than 64 KiB */

/* The rate is a prime, so as not to keep step with a program. BLAS has frames of over 32 KiB. */
static const struct stack_sampler_plan plan_for_mpi = { .hz = 251,
							.stack_size = 32 << 10,
							.ring_size = 4 << 20 };
static const struct stack_sampler_plan plan_for_profile = { .hz = 251,
							    .stack_size = LARGEST_STACK_COPY,
							    .ring_size = 8 << 20 };

/* The latest process to have had its pid. */
struct tracked_process {
	pid_t pid;
	size_t index; /* into processes */
	int threads;
	uint64_t losses; /* the number of losses when the maps were last known to be complete */
	struct maps maps;
	struct resolver resolver;
	struct unwinder unwinder;
	struct worker_attribution workers;
};

struct process_samples {
	struct stack_sampler *sampler; /* NULL if it was refused */
	struct profiler *profiler;
	struct images images;
	struct stack_trace trace; /* of the current sample */
	int64_t last_change_ns;	  /* when a process last forked, mapped something or ended */
	int64_t urgent_until_ns, poll_until_ns;
	void *tasks; /* a search tree, by pid */
	struct sampled_process *processes;
	size_t n_processes;
	uint64_t losses; /* how often forks or mappings were missed */
	bool start_due;
	enum reason reason;
	struct error failure;
};

static int compare_tasks(const void *a, const void *b)
{
	pid_t first = ((const struct tracked_process *)a)->pid,
	      second = ((const struct tracked_process *)b)->pid;

	return (first > second) - (first < second);
}

static void task_release(struct tracked_process *task)
{
	resolver_free(&task->resolver);
	unwinder_clear(&task->unwinder);
	worker_attribution_free(&task->workers);
	maps_clear(&task->maps);
}

static void task_free(void *task)
{
	task_release(task);
	free(task);
}

static struct tracked_process *find_task(struct process_samples *sampling, pid_t pid)
{
	struct tracked_process **found =
		tfind(&(struct tracked_process){ pid }, &sampling->tasks, compare_tasks);

	return found ? *found : NULL;
}

static struct tracked_process *add_task(struct process_samples *sampling, pid_t pid, pid_t parent)
{
	struct tracked_process *task = find_task(sampling, pid);

	if (!task) {
		task = xzalloc(sizeof(*task));
		task->pid = pid;
		resolver_init(&task->resolver, pid, &task->maps, &sampling->images);
		unwinder_init(&task->unwinder, &task->resolver, sampling->profiler != NULL);
		if (!tsearch(task, &sampling->tasks, compare_tasks))
			abort();
	}
	task_release(task);
	task->index = sampling->n_processes;
	task->threads = 1;
	task->losses = 0;
	*ARRAY_PUSH(sampling->processes, sampling->n_processes) =
		(struct sampled_process){ .pid = pid, .parent = parent };
	return task;
}

/* A process whose fork was missed is added at its next record. */
static struct tracked_process *get_task(struct process_samples *sampling, pid_t pid)
{
	struct tracked_process *task = find_task(sampling, pid);
	struct process process;

	if (task)
		return task;
	return add_task(sampling, pid,
			process_identify(host_linux(), pid, &process) ? process.parent : 0);
}

static void notice_mpi(struct process_samples *sampling, const struct tracked_process *task,
		       const char *path)
{
	struct sampled_process *process = &sampling->processes[task->index];

	if (!process->mpi && mpi_library_of(path) == MPI_LIBRARY_INTERFACE)
		process->mpi = sampling->start_due = true;
}

static void catch_up(struct process_samples *sampling, struct tracked_process *task)
{
	if (task->losses != sampling->losses && maps_reload(&task->maps, task->pid))
		for (size_t i = 0; i < task->maps.n; i++)
			notice_mpi(sampling, task, task->maps.mappings[i].path);
	task->losses = sampling->losses;
}

static void take_loss(struct process_samples *sampling)
{
	sampling->losses++;
	for (size_t i = 0; i < sampling->n_processes; i++) {
		struct tracked_process *task = find_task(sampling, sampling->processes[i].pid);

		if (task && task->threads > 0)
			catch_up(sampling, task);
	}
}

static void take_fork(struct process_samples *sampling, const struct perf_record *record)
{
	struct tracked_process *parent = get_task(sampling, record->parent);

	if (record->pid == record->parent) {
		parent->threads++;
		return;
	}
	struct tracked_process *child = add_task(sampling, record->pid, record->parent);

	maps_inherit(&child->maps, &parent->maps);
	child->losses = parent->losses;
}

static bool in_program(void *resolver, const struct code_location *frame)
{
	return resolver_in_program(resolver, frame);
}

static void count_mpi(struct sampled_process *process, struct resolver *resolver,
		      const struct stack_trace *trace)
{
	bool mpi = false, sure = trace->whole;

	/* Also beyond the program, since MPI may have called it back. */
	for (const struct code_location *frame = trace->frames;
	     frame < trace->frames + trace->n && !mpi; frame++) {
		mpi = frame->mapping && mpi_library_of(frame->mapping->path);
		sure = sure || mpi || resolver_in_program(resolver, frame);
	}
	process->mpi_samples += mpi;
	process->unsure_samples += !sure;
}

static void take_sample(struct process_samples *sampling, struct tracked_process *task,
			const struct perf_record *record)
{
	struct sampled_process *process = &sampling->processes[task->index];

	process->samples++;
	process->sample_seconds = (double)stack_sampler_period_ns(sampling->sampler) / SECOND_NS;
	if (!process->mpi && !sampling->profiler)
		return;
	if (sampling->images.keys.n > IMAGES_MOST)
		images_close(&sampling->images);
	resolver_refresh(&task->resolver);
	if (sampling->profiler)
		profiler_take(sampling->profiler, &task->unwinder, &task->workers, record,
			      process->sample_seconds, &sampling->trace);
	else
		unwind(&task->unwinder, record, in_program, &task->resolver, &sampling->trace);
	if (process->mpi)
		count_mpi(process, &task->resolver, &sampling->trace);
	if (task->unwinder.deep.urgent)
		sampling->urgent_until_ns = (int64_t)record->time_ns + URGENCY_NS;
	if (task->unwinder.deep.missing)
		sampling->poll_until_ns = (int64_t)record->time_ns + POLLING_NS;
	task->unwinder.deep.urgent = task->unwinder.deep.missing = false;
}

static void take_record(void *context, const struct perf_record *record)
{
	struct process_samples *sampling = context;

	if (record->kind != RECORD_SAMPLE)
		sampling->last_change_ns = (int64_t)record->time_ns;
	if (record->kind == RECORD_LOST) {
		take_loss(sampling);
		return;
	}
	if (record->pid <= 0) /* the kernel has already released the task */
		return;
	if (record->kind == RECORD_FORK) {
		take_fork(sampling, record);
		return;
	}
	struct tracked_process *task = get_task(sampling, record->pid);

	catch_up(sampling, task);
	if (record->kind == RECORD_EXIT)
		worker_attribution_forget(&task->workers, record->tid);
	if (record->kind == RECORD_SAMPLE) {
		take_sample(sampling, task, record);
	} else if (record->kind == RECORD_MAP) {
		maps_map(&task->maps, &record->mapping);
		notice_mpi(sampling, task, record->mapping.path);
	} else if (record->kind == RECORD_EXEC) {
		task_release(task);
	} else if (record->kind == RECORD_EXIT && --task->threads <= 0) {
		/* After a loss the count of threads may be too low. */
		if (!sampling->losses || !maps_reload(&task->maps, task->pid))
			task_release(task);
	}
}

static void give_up(struct process_samples *sampling, int status)
{
	sampling->reason =
		status == -EACCES || status == -EPERM ? REASON_DENIED : REASON_UNSUPPORTED;
	stack_sampler_close(sampling->sampler);
	sampling->sampler = NULL;
}

struct process_samples *process_samples_open(pid_t child, struct profiler *profiler)
{
	struct process_samples *sampling = xzalloc(sizeof(*sampling));
	int status = stack_sampler_open(child, profiler ? &plan_for_profile : &plan_for_mpi,
					&sampling->sampler, &sampling->failure);

	sampling->profiler = profiler;
	if (status == 0 && profiler)
		status = stack_sampler_start(sampling->sampler, &sampling->failure);
	if (status < 0)
		give_up(sampling, status);
	sampling->last_change_ns = host_now(host_linux(), CLOCK_MONOTONIC);
	add_task(sampling, child, 0);
	return sampling;
}

static int64_t choose_pause(const struct process_samples *sampling)
{
	int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);
	int64_t quiet_ns = now_ns - sampling->last_change_ns;

	/*
	 * What a process does between mapping MPI and the next call is not sampled. But to be woken
	 * by each record would cost an interrupt each, which slows shell scripts by a tenth.
	 */
	if (!sampling->profiler)
		return MIN(MAX(quiet_ns / 4, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
	/* The unwinder reads from processes, and a new one has stack pages to be touched. */
	if (now_ns < sampling->poll_until_ns)
		return POLLING_PAUSE_NS;
	if (now_ns < sampling->urgent_until_ns)
		return URGENT_PAUSE_NS;
	return MIN(URGENT_PAUSE_NS + quiet_ns / 16, LONGEST_PROFILING_PAUSE_NS);
}

int64_t process_samples_work(struct process_samples *sampling)
{
	if (!sampling->sampler)
		return INT64_MAX;
	stack_sampler_drain(sampling->sampler, take_record, sampling);

	int status = sampling->start_due
			     ? stack_sampler_start(sampling->sampler, &sampling->failure)
			     : 0;

	sampling->start_due = false;
	if (status < 0) {
		give_up(sampling, status);
		return INT64_MAX;
	}
	return choose_pause(sampling);
}

int process_samples_fd(const struct process_samples *sampling)
{
	return sampling->sampler ? stack_sampler_fd(sampling->sampler) : -1;
}

struct samples_result process_samples_finish(struct process_samples *sampling)
{
	struct stack_sampler_totals totals = { 0 };

	if (sampling->sampler) {
		stack_sampler_drain(sampling->sampler, take_record, sampling);
		totals = stack_sampler_totals(sampling->sampler);
	}
	for (size_t i = 0; i < sampling->n_processes; i++)
		worker_attribution_settle(
			&find_task(sampling, sampling->processes[i].pid)->workers);
	return (struct samples_result){ .processes = sampling->processes,
					.n_processes = sampling->n_processes,
					.lost = totals.lost_samples,
					.user_only = totals.user_only,
					.reason = sampling->reason,
					.detail =
						sampling->reason ? sampling->failure.text : NULL };
}

void process_samples_close(struct process_samples *sampling)
{
	if (!sampling)
		return;
	stack_sampler_close(sampling->sampler);
	tdestroy(sampling->tasks, task_free);
	images_close(&sampling->images);
	free(sampling->processes);
	free(sampling);
}
