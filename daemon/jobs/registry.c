/* The list of jobs, and the changes that keep its accounts true. */
#include "daemon/jobs/registry.h"

#include "daemon/jobs/user_name.h"

#include <string.h>
#include <sys/param.h>

#define KEEP_FINISHED 128
#define FDS_FOR_EACH_CPU 16 /* about what a cgroup needs */

struct job *registry_find(const struct jobs *jobs, const char *id)
{
	for (size_t i = jobs->n; i-- > 0;)
		if (strcmp(jobs->items[i]->record->id, id) == 0)
			return jobs->items[i];
	return NULL;
}

struct job *registry_add(struct jobs *jobs, enum job_kind kind, const char *id)
{
	struct job *job = job_new(kind, id);
	struct job_record *record = job->record;

	record->host = xstrdup(jobs->host_name);
	record->start_ns = host_now(jobs->host, CLOCK_REALTIME);
	record->key = jobs->last_key = MAX(record->start_ns / US_NS, jobs->last_key + 1);
	job->start_ns = job->seen_ns = job->saved_ns = registry_now(jobs);
	job->unsaved = true;
	record->gpus.has_holds = jobs->gpus.survey.n > 0;
	jobs->generation++;
	return *ARRAY_PUSH(jobs->items, jobs->n) = job;
}

void registry_begin_segment(struct jobs *jobs, struct job *job, enum attribution attribution,
			    struct task_counters *counters)
{
	jobs->usage_layout = jobs->usage_layout ?: job_usage_layout();
	job_begin_segment(job, attribution, counters, jobs->usage_layout, jobs->ring,
			  registry_now(jobs), host_now(jobs->host, CLOCK_REALTIME));
	jobs->n_in_segment++;
	jobs->generation++;
}

void registry_end_segment(struct jobs *jobs, struct job *job)
{
	jobs->n_in_segment -= job->in_segment;

	struct task_counters *counters = job_end_segment(job, jobs->ring, registry_now(jobs),
							 host_now(jobs->host, CLOCK_REALTIME));

	jobs->generation++;
	if (counters)
		registry_close(jobs, counters);
}

int64_t registry_stall(const struct jobs *jobs)
{
	struct frame *latest = ring_latest(jobs->ring, GRAIN_TICK, UINT64_MAX);
	struct frame *before = ring_nearest(jobs->ring, GRAIN_TICK, latest->mono_ns, latest);
	int64_t gap_ns = MAX(registry_now(jobs) - latest->mono_ns,
			     before ? latest->mono_ns - before->mono_ns : 0);

	frame_unref(before);
	frame_unref(latest);
	if (gap_ns <= jobs->tick_ns + SECOND_NS)
		gap_ns = 0;
	/* Frames show neither a stall within a long interval, nor one of this thread alone. */
	if (jobs->poll_ns && registry_now(jobs) > jobs->poll_ns + SECOND_NS)
		gap_ns = MAX(gap_ns, registry_now(jobs) - jobs->poll_ns + CGROUP_POLL_NS);
	return gap_ns;
}

void registry_stop_counting(struct jobs *jobs, struct job *run)
{
	registry_end_segment(jobs, run);
	run->end_uncertainty_ns = run->seen_ns - run->own_to->mono_ns;
	run->seen_ns = run->own_to->mono_ns;
	run->present = false;
}

void registry_finish(struct jobs *jobs, struct job *job)
{
	int64_t length_ns = job->seen_ns - job->start_ns;
	int64_t ago_ns = registry_now(jobs) - job->seen_ns;
	int64_t seen_wall_ns = host_now(jobs->host, CLOCK_REALTIME) - ago_ns;

	if (job_has_cgroup(job))
		cgroup_meter_close(&job->meter, job->seen_ns);
	registry_end_segment(jobs, job);
	/* Samples have wall times, which a suspend or a step forward puts later than this sum. */
	job->record->stop_ns = MAX(job->record->start_ns + length_ns, seen_wall_ns);
	job->record->wallclock = (double)length_ns / 1e9;
	job->unsaved = true;
}

void registry_finish_without_epilog(struct jobs *jobs, struct job *job)
{
	/* Only the prolog has told of it. */
	if (!job->path)
		job->end_uncertainty_ns = registry_now(jobs) - job->seen_ns;
	registry_finish(jobs, job);
}

/*
 * If a job were forgotten, its lingering cgroup would pass for a new job, and its record in the
 * database would stay a running one.
 */
static bool must_stay(const struct job *job)
{
	return job_is_running(job) || (job->path && job->present) || job->stored_as_running;
}

void registry_forget_old(struct jobs *jobs)
{
	size_t n_finished = 0, kept = 0;

	jobs->n_waiting = 0;
	for (size_t i = 0; i < jobs->n; i++) {
		const struct job *job = jobs->items[i];

		n_finished += !job_is_running(job);
		jobs->n_waiting += !job_is_running(job) && job->unsaved && jobs->saving;
	}
	for (size_t i = 0; i < jobs->n; i++) {
		struct job *job = jobs->items[i];
		bool waiting = job->unsaved && jobs->saving;

		if (must_stay(job) ||
		    (waiting ? jobs->n_waiting <= JOBS_MAX_WAITING : n_finished <= KEEP_FINISHED)) {
			jobs->items[kept++] = job;
		} else {
			jobs->n_dropped += waiting;
			jobs->n_waiting -= waiting;
			job_unref(job);
			n_finished--;
		}
	}
	jobs->n = kept;
}

void registry_read_cgroup(struct jobs *jobs, struct job *job, enum cgroup_read depth)
{
	struct cgroup_meter meter = job->meter;

	if (!job_has_cgroup(job))
		return;
	struct usage_reading reading =
		cgroup_meter_read(&meter, jobs->host, &jobs->cgroups.mounts, job->path, depth);

	pthread_mutex_lock(&jobs->lock);
	job->meter = meter;
	if (job->in_segment)
		job_usage_take(&job->usage, reading);
	job->seen_ns = MAX(job->seen_ns, meter.times_read_ns);
	pthread_mutex_unlock(&jobs->lock);
}

struct job_record *registry_report(struct jobs *jobs, struct job *job, enum job_fit fit)
{
	return job_report(job, jobs->ring, registry_now(jobs), fit);
}

void registry_set_owner(struct jobs *jobs, struct job *job, int64_t uid)
{
	if (uid == job->record->uid)
		return;
	job->record->uid = uid;
	string_replace(&job->record->user, NULL);
	job->needs_user_name = job->unsaved = true;
	jobs->generation++;
}

bool registry_look_up_owners(struct jobs *jobs, int64_t deadline_ns)
{
	for (size_t i = 0; i < jobs->n; i++) {
		struct job *job = jobs->items[i];
		char *name;

		if (!job->needs_user_name)
			continue;
		if (!user_name_find((uid_t)job->record->uid, deadline_ns, &name))
			return false;
		pthread_mutex_lock(&jobs->lock);
		string_replace(&job->record->user, name);
		job->needs_user_name = false;
		job->unsaved |= job_is_running(job);
		jobs->generation++;
		pthread_mutex_unlock(&jobs->lock);
	}
	return true;
}

int registry_open(struct jobs *jobs, const struct definitions *events,
		  const struct perf_subject *subject, const struct idset *cpus,
		  struct task_counters **out, struct error *err)
{
	struct settings settings = jobs->sample;
	size_t wanted = FDS_FOR_EACH_CPU * (cpus ? idset_count(cpus) : 3);

	if (jobs->fds_open + wanted > jobs->fd_budget)
		return ERROR_FILL(err, "too_many_runs", -EBUSY, 0,
				  "jobs have had their share of the daemon's limit on open files");
	if (!jobs->task_events)
		jobs->task_events = task_events_new(jobs->host, jobs->turns);
	settings.events = *events;
	int status = task_events_open(jobs->task_events, &settings, subject, cpus, out, err);

	if (status == 0)
		jobs->fds_open += task_counters_descriptors(*out);
	return status;
}

void registry_close(struct jobs *jobs, struct task_counters *counters)
{
	jobs->fds_open -= task_counters_descriptors(counters);
	task_counters_close(counters);
}
