/* Matches the GPUs' processes and faults with the jobs. */
#include "daemon/jobs/job_gpus.h"

#include "daemon/jobs/cgroup.h"

#include <stdio.h>
#include <string.h>

#define BUSY_PERIOD_NS (SECOND_NS / 3)
#define IDLE_PERIOD_NS (5 * SECOND_NS) /* without jobs, for the counts of faults alone */
#define MAX_COUNTS 1024

void gpu_watch_free(struct gpu_watch *watch)
{
	gpu_survey_free(&watch->survey);
	free(watch->counts);
}

/* The orphans of a run pass to its client, which is the parent of its process. */
static bool belongs(const void *context, const struct gpu_user *user)
{
	const struct job *job = context;

	if (job->record->kind != JOB_RUN)
		return job->path && user->cgroups && cgroup_holds(job->path, user->cgroups);
	ARRAY_FOR_EACH(process, user->lineage, user->n_lineage)
		if (process->start_ticks >= job->process.start_ticks &&
		    (process->pid == job->process.pid ||
		     (job->process.parent > 1 && process->parent == job->process.parent)))
			return true;
	return false;
}

static void follow(struct jobs *jobs, struct job *job, const struct topology *topology)
{
	const struct gpu_survey *survey = &jobs->gpus.survey;
	struct gpu_sighting *sightings = gpu_survey_sight(survey, belongs, job);
	struct job_gpus *gpus = &job->record->gpus;
	int64_t wall_ns = host_now(jobs->host, CLOCK_REALTIME);

	job_gpus_start_holds(gpus, topology, job->follower.settled_ns);
	if (gpu_follower_must_settle(&job->follower, gpus, sightings, survey->n)) {
		/* Without a frame so far, the job's totals will start after now. */
		if (job_anchor(job, jobs->ring))
			job_reanchor(job, jobs->ring);
		else
			job->follower.settled_ns = wall_ns;
	}
	job->unsaved |= gpu_follower_update(&job->follower, gpus, sightings, survey->n, wall_ns);
	free(sightings);
}

static void count(struct gpu_watch *watch, const struct gpu_fault *fault)
{
	const char *address = watch->survey.gpus[fault->gpu].address;

	ARRAY_FOR_EACH(known, watch->counts, watch->n_counts) {
		if (known->xid == fault->xid && strcmp(known->address, address) == 0) {
			known->count++;
			return;
		}
	}
	if (watch->n_counts == MAX_COUNTS)
		return;
	struct xid_count *added = ARRAY_PUSH(watch->counts, watch->n_counts);

	*added = (struct xid_count){ .xid = fault->xid, .count = 1 };
	snprintf(added->address, sizeof(added->address), "%s", address);
}

/* A job's cgroup may go before the fault that ended it is noticed. A run's end waits for that. */
static void give_fault(struct jobs *jobs, struct job *job, const struct gpu_fault *fault)
{
	struct job_record *record = job->record;
	int64_t grace_ns = record->kind == JOB_RUN ? 0 : GPU_LATE_FAULT_NS;

	if (fault->time_ns >= record->start_ns &&
	    (job_is_running(job) || fault->time_ns <= record->stop_ns + grace_ns) &&
	    gpu_follower_owns_fault(&job->follower, &record->gpus,
				    jobs->gpus.survey.gpus[fault->gpu].address, fault->time_ns))
		job->unsaved |= gpu_faults_add(&record->gpu_faults, fault);
}

static void look(struct jobs *jobs, bool fresh)
{
	struct gpu_watch *watch = &jobs->gpus;
	struct layout *layout = ring_layout(jobs->ring);
	bool any_job = jobs->n_in_segment > 0;

	if (any_job)
		gpu_survey_list(&watch->survey, watch->scanner, jobs->host);
	gpu_survey_take_faults(&watch->survey, watch->scanner, fresh);
	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->n && watch->survey.n; i++)
		if (jobs->items[i]->in_segment)
			follow(jobs, jobs->items[i], &layout->topology);
	ARRAY_FOR_EACH(fault, watch->survey.faults.list, watch->survey.faults.n) {
		count(watch, fault);
		for (size_t i = 0; i < jobs->n; i++)
			give_fault(jobs, jobs->items[i], fault);
	}
	watch->generation = jobs->generation;
	pthread_mutex_unlock(&jobs->lock);
	watch->due_ns = registry_now(jobs) + (any_job ? BUSY_PERIOD_NS : IDLE_PERIOD_NS);
	layout_unref(layout);
}

int64_t gpu_watch_step(struct jobs *jobs)
{
	struct gpu_watch *watch = &jobs->gpus;

	if (watch->scanner &&
	    (registry_now(jobs) >= watch->due_ns || watch->generation != jobs->generation))
		look(jobs, false);
	return watch->survey.n ? watch->due_ns : INT64_MAX;
}

void gpu_watch_catch_up(struct jobs *jobs, const struct job *job)
{
	if (jobs->gpus.survey.n)
		look(jobs, job->record->gpus.n > 0);
}
