/* Keeps the tree of processes that the sampler tells of, and sorts their samples. */
#include "client/profile/process_samples.h"

#include "base/host.h"
#include "base/parse.h"
#include "base/process.h"
#include "client/profile/mpi_library.h"
#include "client/profile/profiler.h"
#include "client/profile/sampler.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>

#define SHORTEST_PAUSE_NS (20 * MS_NS)
#define LONGEST_PAUSE_NS (250 * MS_NS)
#define LONGEST_PROFILING_PAUSE_NS (100 * MS_NS)
#define URGENT_PAUSE_NS (4 * MS_NS)
#define URGENCY_NS (150 * MS_NS)
#define HUNTING_PAUSE_NS MS_NS /* to catch a call that takes about that long */
#define HUNT_NS (400 * MS_NS)
#define LARGEST_STACK_COPY (63 << 10) /* a record has less than 64 KiB */

/* The rate is a prime, so as not to keep step with a program. BLAS has frames of over 32 KiB. */
static const struct sampler_plan plan_for_mpi = { 251, 32 << 10, 4 << 20 };
static const struct sampler_plan plan_for_profile = { 251, LARGEST_STACK_COPY, 8 << 20 };

/* The latest process to have had its pid. */
struct task {
	pid_t pid;
	size_t place; /* in the tracer's processes */
	int threads;
	uint64_t losses; /* the tracer's, when the space was last known to be whole */
	struct maps space;
	struct resolver scene;
	struct unwinder unwinder;
	struct worker_attribution crew;
};

struct process_samples {
	struct sampler *sampler; /* NULL if it was refused */
	struct profiler *profiler;
	struct images images;
	struct trace trace; /* of the sample in hand */
	int64_t stirred_ns; /* when a process last forked, mapped something or ended */
	int64_t urgent_until_ns, hunt_until_ns;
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
	pid_t first = ((const struct task *)a)->pid, second = ((const struct task *)b)->pid;

	return (first > second) - (first < second);
}

static void task_release(struct task *task)
{
	resolver_free(&task->scene);
	unwinder_clear(&task->unwinder);
	worker_attribution_free(&task->crew);
	maps_clear(&task->space);
}

static void task_free(void *task)
{
	task_release(task);
	free(task);
}

static struct task *find_task(struct process_samples *tracer, pid_t pid)
{
	struct task **found = tfind(&(struct task){ pid }, &tracer->tasks, compare_tasks);

	return found ? *found : NULL;
}

static struct task *add_task(struct process_samples *tracer, pid_t pid, pid_t parent)
{
	struct task *task = find_task(tracer, pid);

	if (!task) {
		task = xzalloc(sizeof(*task));
		task->pid = pid;
		task->scene = (struct resolver){ pid, &task->space, &tracer->images };
		task->unwinder = (struct unwinder){ { &task->scene }, tracer->profiler != NULL };
		if (!tsearch(task, &tracer->tasks, compare_tasks))
			abort();
	}
	task_release(task);
	task->place = tracer->n_processes;
	task->threads = 1;
	task->losses = 0;
	*ARRAY_PUSH(tracer->processes, tracer->n_processes) =
		(struct sampled_process){ pid, parent };
	return task;
}

/* A process whose fork was missed is taken up when it next shows. */
static struct task *get_task(struct process_samples *tracer, pid_t pid)
{
	struct task *task = find_task(tracer, pid);
	struct process process;

	if (task)
		return task;
	return add_task(tracer, pid,
			process_identify(host_linux(), pid, &process) ? process.parent : 0);
}

static void notice_mpi(struct process_samples *tracer, const struct task *task, const char *path)
{
	struct sampled_process *process = &tracer->processes[task->place];

	if (!process->mpi && mpi_library_of(path) == MPI_LIBRARY_INTERFACE)
		process->mpi = tracer->start_due = true;
}

static void catch_up(struct process_samples *tracer, struct task *task)
{
	if (task->losses != tracer->losses && maps_reload(&task->space, task->pid))
		for (size_t i = 0; i < task->space.n; i++)
			notice_mpi(tracer, task, task->space.mappings[i].path);
	task->losses = tracer->losses;
}

static void take_loss(struct process_samples *tracer)
{
	tracer->losses++;
	for (size_t i = 0; i < tracer->n_processes; i++) {
		struct task *task = find_task(tracer, tracer->processes[i].pid);

		if (task && task->threads > 0)
			catch_up(tracer, task);
	}
}

static void take_fork(struct process_samples *tracer, const struct record *record)
{
	struct task *parent = get_task(tracer, record->parent);

	if (record->pid == record->parent) {
		parent->threads++;
		return;
	}
	struct task *child = add_task(tracer, record->pid, record->parent);

	maps_inherit(&child->space, &parent->space);
	child->losses = parent->losses;
}

static bool in_program(void *scene, const struct location *frame)
{
	return resolver_in_program(scene, frame);
}

static void count_mpi(struct sampled_process *process, struct resolver *scene,
		      const struct trace *trace)
{
	bool mpi = false, sure = trace->whole;

	/* Also beyond the program, since MPI may have called it back. */
	for (const struct location *frame = trace->frames; frame < trace->frames + trace->n && !mpi;
	     frame++) {
		mpi = frame->mapping && mpi_library_of(frame->mapping->path);
		sure = sure || mpi || resolver_in_program(scene, frame);
	}
	process->mpi_samples += mpi;
	process->unsure_samples += !sure;
}

static void take_sample(struct process_samples *tracer, struct task *task,
			const struct record *record)
{
	struct sampled_process *process = &tracer->processes[task->place];

	process->samples++;
	process->sample_seconds = (double)sampler_period_ns(tracer->sampler) / SECOND_NS;
	if (!process->mpi && !tracer->profiler)
		return;
	if (tracer->images.keys.n > IMAGES_MOST)
		images_close(&tracer->images);
	resolver_refresh(&task->scene);
	if (tracer->profiler)
		profiler_take(tracer->profiler, &task->unwinder, &task->crew, record,
			      process->sample_seconds, &tracer->trace);
	else
		unwind(&task->unwinder, record, in_program, &task->scene, &tracer->trace);
	if (process->mpi)
		count_mpi(process, &task->scene, &tracer->trace);
	if (task->unwinder.beyond.urgent)
		tracer->urgent_until_ns = (int64_t)record->time_ns + URGENCY_NS;
	if (task->unwinder.beyond.missing)
		tracer->hunt_until_ns = (int64_t)record->time_ns + HUNT_NS;
	task->unwinder.beyond.urgent = task->unwinder.beyond.missing = false;
}

static void take_record(void *context, const struct record *record)
{
	struct process_samples *tracer = context;

	if (record->kind != RECORD_SAMPLE)
		tracer->stirred_ns = (int64_t)record->time_ns;
	if (record->kind == RECORD_LOST) {
		take_loss(tracer);
		return;
	}
	if (record->pid <= 0) /* the kernel's word for a task that is all but gone */
		return;
	if (record->kind == RECORD_FORK) {
		take_fork(tracer, record);
		return;
	}
	struct task *task = get_task(tracer, record->pid);

	catch_up(tracer, task);
	if (record->kind == RECORD_EXIT)
		worker_attribution_forget(&task->crew, record->tid);
	if (record->kind == RECORD_SAMPLE) {
		take_sample(tracer, task, record);
	} else if (record->kind == RECORD_MAP) {
		maps_map(&task->space, &record->mapping);
		notice_mpi(tracer, task, record->mapping.path);
	} else if (record->kind == RECORD_EXEC) {
		task_release(task);
	} else if (record->kind == RECORD_EXIT && --task->threads <= 0) {
		/* After a loss the count of threads may be too low. */
		if (!tracer->losses || !maps_reload(&task->space, task->pid))
			task_release(task);
	}
}

static void give_up(struct process_samples *tracer, int status)
{
	tracer->reason = status == -EACCES || status == -EPERM ? REASON_DENIED : REASON_UNSUPPORTED;
	sampler_close(tracer->sampler);
	tracer->sampler = NULL;
}

struct process_samples *process_samples_open(pid_t child, struct profiler *profiler)
{
	struct process_samples *tracer = xzalloc(sizeof(*tracer));
	int status = sampler_open(child, profiler ? &plan_for_profile : &plan_for_mpi,
				  &tracer->sampler, &tracer->failure);

	tracer->profiler = profiler;
	if (status == 0 && profiler)
		status = sampler_start(tracer->sampler, &tracer->failure);
	if (status < 0)
		give_up(tracer, status);
	tracer->stirred_ns = host_now(host_linux(), CLOCK_MONOTONIC);
	add_task(tracer, child, 0);
	return tracer;
}

static int64_t choose_pause(const struct process_samples *tracer)
{
	int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);
	int64_t quiet_ns = now_ns - tracer->stirred_ns;

	/*
	 * What a process does between mapping MPI and the next call is not sampled. But to be woken
	 * by each record would cost an interrupt each, which slows shell scripts by a tenth.
	 */
	if (!tracer->profiler)
		return MIN(MAX(quiet_ns / 4, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
	/* The unwinder reads from processes, and a new one has stack pages to be touched. */
	if (now_ns < tracer->hunt_until_ns)
		return HUNTING_PAUSE_NS;
	if (now_ns < tracer->urgent_until_ns)
		return URGENT_PAUSE_NS;
	return MIN(URGENT_PAUSE_NS + quiet_ns / 16, LONGEST_PROFILING_PAUSE_NS);
}

int64_t process_samples_work(struct process_samples *tracer)
{
	if (!tracer->sampler)
		return INT64_MAX;
	sampler_drain(tracer->sampler, take_record, tracer);

	int status = tracer->start_due ? sampler_start(tracer->sampler, &tracer->failure) : 0;

	tracer->start_due = false;
	if (status < 0) {
		give_up(tracer, status);
		return INT64_MAX;
	}
	return choose_pause(tracer);
}

int process_samples_fd(const struct process_samples *tracer)
{
	return tracer->sampler ? sampler_fd(tracer->sampler) : -1;
}

struct samples_result process_samples_finish(struct process_samples *tracer)
{
	struct sampler_totals totals = { 0 };

	if (tracer->sampler) {
		sampler_drain(tracer->sampler, take_record, tracer);
		totals = sampler_totals(tracer->sampler);
	}
	for (size_t i = 0; i < tracer->n_processes; i++)
		worker_attribution_settle(&find_task(tracer, tracer->processes[i].pid)->crew);
	return (struct samples_result){ .processes = tracer->processes,
					.n_processes = tracer->n_processes,
					.lost = totals.lost_samples,
					.user_only = totals.user_only,
					.reason = tracer->reason,
					.detail = tracer->reason ? tracer->failure.text : NULL };
}

void process_samples_close(struct process_samples *tracer)
{
	if (!tracer)
		return;
	sampler_close(tracer->sampler);
	tdestroy(tracer->tasks, task_free);
	images_close(&tracer->images);
	free(tracer->processes);
	free(tracer);
}
