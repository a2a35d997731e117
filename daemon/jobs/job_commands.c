/* Registers runs, and takes what prologs, epilogs and hwtally run know of a job. */
#include "daemon/jobs/job_commands.h"

#include "daemon/identity.h"
#include "daemon/jobs/job_gpus.h"
#include "daemon/jobs/registry.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MIN_RUNS_FOR_USER 512
#define RUNS_FOR_EACH_CPU 2
#define MAX_NAME_LENGTH 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

struct job_command *job_command_new(void)
{
	struct job_command *command = xzalloc(sizeof(*command));

	atomic_init(&command->refs, 1);
	command->uid = JOB_NO_UID;
	command->outcome = -1;
	command->exit_status = JOB_NO_STATUS;
	run_usage_init(&command->usage);
	return command;
}

void job_command_release(struct job_command *command)
{
	if (atomic_fetch_sub(&command->refs, 1) > 1)
		return;
	definitions_free(&command->events);
	free(command->command);
	free(command->hosts);
	job_gpus_free(&command->gpus);
	job_record_free(command->report);
	free(command);
}

int job_command_add_events(struct job_command *command, const char *lines, struct error *err)
{
	struct definitions *events = &command->events;

	while (*(lines += strspn(lines, "\r\n"))) {
		size_t length = strcspn(lines, "\r\n"), name = strspn(lines, NAME_CHARACTERS);

		if (!name || name > MAX_NAME_LENGTH || lines[name] != '=')
			return error_mistake(err, "bad_value",
					     "events: each line is NAME=SPEC, with a name of up to "
					     "%d letters, digits, '_', '.' or '-'",
					     MAX_NAME_LENGTH);
		*ARRAY_PUSH(events->items, events->n) =
			(struct definition){ .name = xstrndup(lines, name),
					     .text = xstrndup(lines + name + 1,
							      length - name - 1) };
		for (size_t i = 0; i + 1 < events->n; i++)
			if (strcmp(events->items[i].name, events->items[events->n - 1].name) == 0)
				return error_mistake(err, "bad_value", "events: '%s' is used twice",
						     events->items[i].name);
		lines += length;
	}
	return 0;
}

void jobs_submit(struct jobs *jobs, struct job_command *command)
{
	command->refs++;
	pthread_mutex_lock(&jobs->lock);
	*ARRAY_PUSH(jobs->commands, jobs->n_commands) = command;
	pthread_mutex_unlock(&jobs->lock);
}

static int check_room(struct jobs *jobs, const struct process *process, struct error *err)
{
	struct layout *layout = ring_layout(jobs->ring);
	size_t limit = MAX(MIN_RUNS_FOR_USER, RUNS_FOR_EACH_CPU * layout->topology.n_cpus);
	size_t n = 0, fds = 0;

	layout_unref(layout);
	for (size_t i = 0; i < jobs->n; i++) {
		const struct job *job = jobs->items[i];

		if (job->record->kind != JOB_RUN || !job_is_running(job) ||
		    job->record->uid != process->uid)
			continue;
		if (job->process.pid == process->pid &&
		    job->process.start_ticks == process->start_ticks)
			return error_mistake(err, "bad_value", "that process is the job %s already",
					     job->record->id);
		n++;
		fds += job->counters ? task_counters_descriptors(job->counters) : 0;
	}
	/* Half of the descriptors for one user, so that nobody can use them all up. */
	if (n >= limit || fds > jobs->fd_budget / 2)
		return ERROR_FILL(err, "too_many_runs", -EBUSY, 0,
				  "you have %zu registered runs, which is the limit here", n);
	return 0;
}

/* A client that has given up has started its command, whose first counts would be missed. */
static int check_in_time(struct jobs *jobs, const struct job_command *command, struct error *err)
{
	if (command->until_ns && host_now(jobs->host, CLOCK_REALTIME) > command->until_ns)
		return error_say(err, -ETIMEDOUT, "it did not get to the run in time");
	return 0;
}

static int register_run(struct jobs *jobs, struct job_command *command, struct job **out)
{
	struct perf_subject subject = { 0 };
	struct process *process = &subject.process;
	struct task_counters *counters = NULL;
	char id[] = "run-12345678";

	host_clear_transient_error();
	bool found = process_identify(jobs->host, command->pid, process);

	if (host_transient_error(&command->err))
		return -EAGAIN;
	if (!found || !process->plain || process->uid != command->caller.uid ||
	    process->parent != command->caller_pid)
		return error_say(
			&command->err, -EACCES,
			"the process %d is not a child of the caller, of the same user and "
			"in the daemon's pid namespace",
			command->pid);
	int status = check_in_time(jobs, command, &command->err);

	if (status == 0)
		status = check_room(jobs, process, &command->err);
	if (status == 0)
		status = registry_open(jobs, &command->events, &subject, NULL, &counters,
				       &command->err);
	if (status == 0 && (status = check_in_time(jobs, command, &command->err)) < 0)
		registry_close(jobs, counters);
	if (status < 0)
		return status == -ESRCH ? -EACCES : status;
	identity_random(id + strlen("run-"), strlen(id) - strlen("run-"));

	pthread_mutex_lock(&jobs->lock);
	struct job *job = *out = registry_add(jobs, JOB_RUN, id);

	job->process = *process;
	job->present = true;
	job->interval_ns = command->interval_ns;
	task_counters_set_interval(counters, command->interval_ns);
	job->record->command = xstrdup(command->command);
	process_read_affinity(jobs->host, process->pid, &job->record->cpus);
	registry_begin_segment(jobs, job,
			       task_counters_descriptors(counters) ? ATTRIBUTION_TASK
								   : ATTRIBUTION_NONE,
			       counters);
	/* A run lasts from its counters' first read to their last, so its rates fit its counts. */
	job->start_ns = job->seen_ns = job->own_from->mono_ns;
	registry_set_owner(jobs, job, process->uid);
	pthread_mutex_unlock(&jobs->lock);
	return 0;
}

/* A second prolog under one id means that the job was requeued, or that the id was used again. */
static struct job *announce(struct jobs *jobs, struct job *job, const char *id)
{
	if (job && job_is_running(job) && !job->present)
		registry_finish_without_epilog(jobs, job);
	if (!job || !job_is_running(job)) {
		job = registry_add(jobs, JOB_SLURM, id);
		job->start_uncertainty_ns = registry_stall(jobs);
	}
	job->announced = true;
	return job;
}

static void give_gpus(struct jobs *jobs, struct job *job, const struct job_gpus *given)
{
	struct job_gpus *gpus = &job->record->gpus;

	job_gpus_free(gpus);
	*gpus = job_gpus_copy(given);
	gpus->has_holds = true;
	for (size_t i = 0; i < given->n; i++)
		job_gpus_hold(gpus, given->addresses[i], HOLD_GIVEN, 0);
	job->unsaved = true;
	jobs->generation++;
	for (size_t i = 0; i < jobs->n; i++) {
		struct job *other = jobs->items[i];

		if (other != job && job_is_running(other) &&
		    job_gpus_overlap(gpus, &other->record->gpus))
			gpus->shared = other->record->gpus.shared = other->unsaved = true;
	}
}

static void take_outcome(struct job_record *record, const struct job_command *command)
{
	if (command->exit_status >= 0) {
		record->exit_status = command->exit_status;
		record->outcome = job_outcome_of_status(record->kind, command->exit_status);
	}
	if (command->outcome >= 0)
		record->outcome = (enum job_outcome)command->outcome;
	if (command->signal)
		record->signal = command->signal;
}

/* The client saw its command start and end, which the daemon may hear of much later. */
static void take_run_usage(struct jobs *jobs, struct job *run, const struct run_usage *usage)
{
	struct job_record *record = run->record;
	int64_t now_ns = host_now(jobs->host, CLOCK_REALTIME);

	run->run_usage = *usage;
	run->told_ns = 0;
	/* A user must not be able to date a job outside the time in which the daemon knew it. */
	if (!(usage->wall_seconds <= (double)(registry_now(jobs) - run->start_ns) / 1e9))
		return;
	int64_t length_ns = (int64_t)(usage->wall_seconds * 1e9);

	record->wallclock = usage->wall_seconds;
	run->end_uncertainty_ns = 0;
	if (usage->start_ns >= record->start_ns && usage->start_ns <= now_ns - length_ns)
		record->start_ns = usage->start_ns;
	if (usage->stop_ns >= record->start_ns && usage->stop_ns <= now_ns)
		record->stop_ns = MAX(usage->stop_ns, record->start_ns + length_ns);
}

static void finish_now(struct jobs *jobs, struct job *job)
{
	if (job->record->kind == JOB_RUN && job->counters) {
		registry_stop_counting(jobs, job);
		job->end_uncertainty_ns = -registry_stall(jobs);
	} else if (job->present || (!job->path && !job_has_exited(job))) {
		job->seen_ns = registry_now(jobs);
		job->end_uncertainty_ns = -registry_stall(jobs);
	}
	registry_finish(jobs, job);
}

static void end(struct jobs *jobs, struct job *job, const struct job_command *command)
{
	const struct run_usage *usage = &command->usage;

	take_outcome(job->record, command);
	job->unsaved = true;
	if (job->record->kind == JOB_RUN)
		job_usage_take(&job->usage,
			       run_usage_reading(usage, job->counters, registry_now(jobs)));
	if (job_is_running(job))
		finish_now(jobs, job);
	if (job->record->kind == JOB_RUN &&
	    !(isnan(usage->wall_seconds) && isnan(usage->user_seconds) &&
	      isnan(usage->system_seconds) && isnan(usage->peak_bytes)))
		take_run_usage(jobs, job, usage);
}

static int amend(struct jobs *jobs, struct job_command *command, struct job **out)
{
	bool announcing = !command->end && command->uid >= 0;

	if (command->uid >= 0 && !command->caller.all)
		return error_say(&command->err, -EACCES, "only an operator may name a job's user");
	/* Scan the cgroups first, so that the command finds the job as it is now. */
	if (command->caller.all && !string_after(command->id, "run-"))
		jobs->next_scan_ns = registry_now(jobs) + attribution_update(jobs);

	struct job *job = registry_find(jobs, command->id);

	if (!announcing && (!job || !job_viewer_sees(command->caller, job->record->uid)))
		return job_unknown(command->id, &command->err);
	if (!command->caller.all && job->record->kind != JOB_RUN)
		return error_say(&command->err, -EACCES,
				 "only an operator may end a job that is no run");
	if (command->end)
		gpu_watch_catch_up(jobs, job);

	pthread_mutex_lock(&jobs->lock);
	if (announcing)
		job = announce(jobs, job, command->id);
	if (announcing && command->gpus.n)
		give_gpus(jobs, job, &command->gpus);
	if (command->command)
		string_replace(&job->record->command, xstrdup(command->command));
	if (command->hosts && job->record->kind != JOB_RUN)
		string_replace(&job->record->allocated_hosts, xstrdup(command->hosts));
	if (command->end)
		end(jobs, job, command);
	if (command->uid >= 0)
		registry_set_owner(jobs, job, command->uid);
	pthread_mutex_unlock(&jobs->lock);
	if (job->path)
		jobs->next_scan_ns = 0; /* its CPUs may be another's now */
	*out = job;
	return 0;
}

void job_commands_carry_out(struct jobs *jobs, int64_t deadline_ns)
{
	pthread_mutex_lock(&jobs->lock);
	struct job_command **commands = jobs->commands;
	size_t n = jobs->n_commands;

	jobs->commands = NULL;
	jobs->n_commands = 0;
	pthread_mutex_unlock(&jobs->lock);
	for (size_t i = 0; i < n; i++) {
		struct job_command *command = commands[i];
		struct job *job = NULL;

		command->status = command->pid ? register_run(jobs, command, &job)
					       : amend(jobs, command, &job);
		if (job &&
		    job->record->kind != JOB_RUN) /* whose client knows the name, and waits */
			registry_look_up_owners(jobs, deadline_ns);
		pthread_mutex_lock(&jobs->lock);
		if (job)
			command->report = registry_report(jobs, job, FIT_NODE_COUNTS);
		pthread_mutex_unlock(&jobs->lock);
		command->done = true;
		job_command_release(command);
	}
	free(commands);
}
