/* Registers runs, and takes what prologs, epilogs and hwtally run know of a job. */
#include "daemon/jobs/job_commands.h"

#include "daemon/identity.h"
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
	struct job_command *order = xzalloc(sizeof(*order));

	atomic_init(&order->refs, 1);
	order->uid = JOB_NO_UID;
	order->outcome = -1;
	order->exit_status = JOB_NO_STATUS;
	run_usage_init(&order->usage);
	return order;
}

void job_command_release(struct job_command *order)
{
	if (atomic_fetch_sub(&order->refs, 1) > 1)
		return;
	definitions_free(&order->events);
	free(order->command);
	free(order->hosts);
	job_gpus_free(&order->gpus);
	job_record_free(order->report);
	free(order);
}

int job_command_add_events(struct job_command *order, const char *lines, struct error *err)
{
	struct definitions *events = &order->events;

	while (*(lines += strspn(lines, "\r\n"))) {
		size_t length = strcspn(lines, "\r\n"), name = strspn(lines, NAME_CHARACTERS);

		if (!name || name > MAX_NAME_LENGTH || lines[name] != '=')
			return error_mistake(err, "bad_value",
					     "events: each line is NAME=SPEC, with a name of up to "
					     "%d letters, digits, '_', '.' or '-'",
					     MAX_NAME_LENGTH);
		*ARRAY_PUSH(events->items, events->n) =
			(struct definition){ xstrndup(lines, name),
					     xstrndup(lines + name + 1, length - name - 1) };
		for (size_t i = 0; i + 1 < events->n; i++)
			if (strcmp(events->items[i].name, events->items[events->n - 1].name) == 0)
				return error_mistake(err, "bad_value", "events: '%s' is used twice",
						     events->items[i].name);
		lines += length;
	}
	return 0;
}

void jobs_submit(struct jobs *jobs, struct job_command *order)
{
	order->refs++;
	pthread_mutex_lock(&jobs->lock);
	*ARRAY_PUSH(jobs->orders, jobs->n_orders) = order;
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
		fds += job->tally ? task_counters_descriptors(job->tally) : 0;
	}
	/* Half of the descriptors for one user, so that nobody can use them all up. */
	if (n >= limit || fds > jobs->fd_budget / 2)
		return ERROR_FILL(err, "too_many_runs", -EBUSY, 0,
				  "you have %zu registered runs, which is the limit here", n);
	return 0;
}

static void read_affinity(struct host *host, pid_t pid, struct idset *cpus)
{
	char *status = host_read_string(host, "/proc/%d/status", pid);
	char *list = status ? strstr(status, "\nCpus_allowed_list:") : NULL;
	struct error err;

	if (list) {
		list += strlen("\nCpus_allowed_list:");
		list[strcspn(list, "\n")] = '\0';
		if (idset_parse(cpus, string_trim(list), &err) < 0)
			idset_free(cpus);
	}
	free(status);
}

/* A client that has given up has started its command, whose first counts would be missed. */
static int check_in_time(struct jobs *jobs, const struct job_command *order, struct error *err)
{
	if (order->until_ns && host_now(jobs->host, CLOCK_REALTIME) > order->until_ns)
		return error_say(err, -ETIMEDOUT, "it did not get to the run in time");
	return 0;
}

static int register_run(struct jobs *jobs, struct job_command *order, struct job **out)
{
	struct perf_subject subject = { 0 };
	struct process *process = &subject.process;
	struct task_counters *tally = NULL;
	char id[] = "run-12345678";

	host_clear_transient_error();
	bool found = process_identify(jobs->host, order->pid, process);

	if (host_transient_error(&order->err))
		return -EAGAIN;
	if (!found || !process->plain || process->uid != order->caller.uid ||
	    process->parent != order->caller_pid)
		return error_say(
			&order->err, -EACCES,
			"the process %d is not a child of the caller, of the same user and "
			"in the daemon's pid namespace",
			order->pid);
	int status = check_in_time(jobs, order, &order->err);

	if (status == 0)
		status = check_room(jobs, process, &order->err);
	if (status == 0)
		status = registry_open(jobs, &order->events, &subject, NULL, &tally, &order->err);
	if (status == 0 && (status = check_in_time(jobs, order, &order->err)) < 0)
		registry_close(jobs, tally);
	if (status < 0)
		return status == -ESRCH ? -EACCES : status;
	identity_random(id + strlen("run-"), strlen(id) - strlen("run-"));

	pthread_mutex_lock(&jobs->lock);
	struct job *job = *out = registry_add(jobs, JOB_RUN, id);

	job->process = *process;
	job->present = true;
	job->interval_ns = order->interval_ns;
	job->record->command = xstrdup(order->command);
	read_affinity(jobs->host, process->pid, &job->record->cpus);
	registry_place(jobs, job,
		       task_counters_descriptors(tally) ? ATTRIBUTION_TASK : ATTRIBUTION_NONE,
		       tally);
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
		registry_give_up(jobs, job);
	if (!job || !job_is_running(job)) {
		job = registry_add(jobs, JOB_SLURM, id);
		job->start_doubt_ns = registry_stall(jobs);
	}
	job->announced = true;
	return job;
}

static void give_gpus(struct jobs *jobs, struct job *job, const struct job_gpus *given)
{
	struct job_gpus *gpus = &job->record->gpus;

	job_gpus_free(gpus);
	*gpus = job_gpus_copy(given);
	plan_free(job->node_plan);
	job->node_plan = NULL;
	job->unsaved = true;
	jobs->generation++;
	for (size_t i = 0; i < jobs->n; i++) {
		struct job *other = jobs->items[i];

		if (other != job && job_is_running(other) &&
		    job_gpus_overlap(gpus, &other->record->gpus))
			gpus->shared = other->record->gpus.shared = other->unsaved = true;
	}
}

static void take_outcome(struct job_record *record, const struct job_command *order)
{
	if (order->exit_status >= 0) {
		record->exit_status = order->exit_status;
		record->outcome = job_outcome_of_status(record->kind, order->exit_status);
	}
	if (order->outcome >= 0)
		record->outcome = (enum job_outcome)order->outcome;
	if (order->signal)
		record->signal = order->signal;
}

/* The client saw its command start and end, which the daemon may hear of much later. */
static void take_run_usage(struct jobs *jobs, struct job *run, const struct run_usage *usage)
{
	struct job_record *record = run->record;
	int64_t now_ns = host_now(jobs->host, CLOCK_REALTIME);

	run->run_usage = *usage;
	/* A user must not be able to date a job outside the time in which the daemon knew it. */
	if (!(usage->wall_seconds <= (double)(registry_now(jobs) - run->start_ns) / 1e9))
		return;
	int64_t length_ns = (int64_t)(usage->wall_seconds * 1e9);

	record->wallclock = usage->wall_seconds;
	run->end_doubt_ns = 0;
	if (usage->start_ns >= record->start_ns && usage->start_ns <= now_ns - length_ns)
		record->start_ns = usage->start_ns;
	if (usage->stop_ns >= record->start_ns && usage->stop_ns <= now_ns)
		record->stop_ns = MAX(usage->stop_ns, record->start_ns + length_ns);
}

static void finish_now(struct jobs *jobs, struct job *job)
{
	if (job->record->kind == JOB_RUN && job->tally) {
		registry_stop_counting(jobs, job);
		job->end_doubt_ns = -registry_stall(jobs);
	} else if (job->present || (!job->path && !job_has_exited(job))) {
		job->seen_ns = registry_now(jobs);
		job->end_doubt_ns = -registry_stall(jobs);
	}
	registry_finish(jobs, job);
}

static void end(struct jobs *jobs, struct job *job, const struct job_command *order)
{
	const struct run_usage *usage = &order->usage;

	take_outcome(job->record, order);
	job->unsaved = true;
	if (job_is_running(job))
		finish_now(jobs, job);
	if (job->record->kind == JOB_RUN &&
	    !(isnan(usage->wall_seconds) && isnan(usage->user_seconds) &&
	      isnan(usage->system_seconds) && isnan(usage->peak_bytes)))
		take_run_usage(jobs, job, usage);
}

static int amend(struct jobs *jobs, struct job_command *order, struct job **out)
{
	bool announcing = !order->end && order->uid >= 0;

	if (order->uid >= 0 && !order->caller.all)
		return error_say(&order->err, -EACCES, "only an operator may name a job's user");
	/* What the cgroups say comes first, so that the order finds the job as it is now. */
	if (order->caller.all && !string_after(order->id, "run-"))
		jobs->look_ns = registry_now(jobs) + attribution_update(jobs);

	struct job *job = registry_find(jobs, order->id);

	if (!announcing && (!job || !job_viewer_sees(order->caller, job->record->uid)))
		return job_unknown(order->id, &order->err);
	if (!order->caller.all && job->record->kind != JOB_RUN)
		return error_say(&order->err, -EACCES,
				 "only an operator may end a job that is no run");

	pthread_mutex_lock(&jobs->lock);
	if (announcing)
		job = announce(jobs, job, order->id);
	if (announcing && order->gpus.n)
		give_gpus(jobs, job, &order->gpus);
	if (order->command)
		string_replace(&job->record->command, xstrdup(order->command));
	if (order->hosts && job->record->kind != JOB_RUN)
		string_replace(&job->record->allocated_hosts, xstrdup(order->hosts));
	if (order->end)
		end(jobs, job, order);
	if (order->uid >= 0)
		registry_set_owner(jobs, job, order->uid);
	pthread_mutex_unlock(&jobs->lock);
	if (job->path)
		jobs->look_ns = 0; /* its CPUs may be another's now */
	*out = job;
	return 0;
}

void job_commands_carry_out(struct jobs *jobs, int64_t deadline_ns)
{
	pthread_mutex_lock(&jobs->lock);
	struct job_command **orders = jobs->orders;
	size_t n = jobs->n_orders;

	jobs->orders = NULL;
	jobs->n_orders = 0;
	pthread_mutex_unlock(&jobs->lock);
	for (size_t i = 0; i < n; i++) {
		struct job_command *order = orders[i];
		struct job *job = NULL;

		order->status =
			order->pid ? register_run(jobs, order, &job) : amend(jobs, order, &job);
		if (job &&
		    job->record->kind != JOB_RUN) /* whose client knows the name, and waits */
			registry_name_owners(jobs, deadline_ns);
		pthread_mutex_lock(&jobs->lock);
		if (job)
			order->report = registry_report(jobs, job, FIT_NODE_COUNTS);
		pthread_mutex_unlock(&jobs->lock);
		order->done = true;
		job_command_release(order);
	}
	free(orders);
}
