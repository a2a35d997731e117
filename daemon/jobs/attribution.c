/* Keeps the jobs in step with the cgroups, and decides where each one's counts come from. */
#include "daemon/jobs/registry.h"

#include "base/log.h"
#include "source/cpu_topology.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_SCAN_NS (10 * MINUTE_NS)
#define SCAN_NS MINUTE_NS	       /* inotify does not tell of a parent's new cpuset */
#define POLLED_SCAN_NS (2 * SECOND_NS) /* without inotify, and under cgroup v1 */
#define EAGER_SCAN_NS (250 * MS_NS)    /* while a young job has not shown its program */
#define NEW_JOB_NS (10 * SECOND_NS)
#define KEEP_CPUS_NS SECOND_NS /* while scans fail */

/* Slurm may remove a job's cgroup between two steps. With a prolog, the epilog tells the end. */
#define GRACE_NS MINUTE_NS
#define ANNOUNCED_GRACE_NS DAY_NS

/* The cpuset of a running job whose cgroup exists. */
struct cpu_assignment {
	struct job *job;
	struct idset cpus;
	bool inherited; /* its parent has the same CPUs, and so may its neighbours */
};

/* One scan of the cgroups, and the updates that follow from it. */
struct attribution_pass {
	struct jobs *jobs;
	struct idset online;
	struct cpu_assignment *assignments;
	size_t n_assignments;
	int64_t now_ns, again_ns;
	int64_t unwatched_ns; /* for how long a cgroup can have come or gone unnoticed */
};

static bool is_batch(enum job_kind kind)
{
	return kind == JOB_SLURM || kind == JOB_PBS;
}

/* Under v1, a job's folders come and go one hierarchy after the other. */
static bool is_other_hierarchy(const struct job *job, const struct found_cgroup *cgroup)
{
	return job->device && job->device != cgroup->device;
}

static struct job *find_by_cgroup(const struct jobs *jobs, const struct found_cgroup *cgroup)
{
	for (size_t i = jobs->n; i-- > 0;) {
		struct job *job = jobs->items[i];

		if ((job->inode == cgroup->inode || is_other_hierarchy(job, cgroup)) && job->path &&
		    job->present && strcmp(job->path, cgroup->path) == 0)
			return job;
	}
	return NULL;
}

static void lose_cgroup(const struct attribution_pass *pass, struct job *job)
{
	struct jobs *jobs = pass->jobs;
	int64_t unseen_ns = registry_now(jobs) - job->seen_ns;

	job->present = job->had_process = false;
	if (!job_is_running(job))
		return;
	/* After a restart, it is not known when the cgroup went. */
	if (job->in_segment)
		job->seen_ns = registry_now(jobs);
	job->end_uncertainty_ns = job->in_segment ? -MIN(unseen_ns, pass->unwatched_ns) : unseen_ns;
	/* A cgroup that was seen empty may have been used again while it was not watched. */
	if (pass->unwatched_ns)
		job->meter.empty = false;
	cgroup_meter_close(&job->meter, registry_now(jobs));
	job->unsaved = true;
	registry_end_segment(jobs, job);
	if (job->record->kind != JOB_SLURM && !job->announced)
		registry_finish(jobs, job);
}

static void find_lost_cgroups(struct attribution_pass *pass, struct job *const *known)
{
	struct jobs *jobs = pass->jobs;

	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->cgroups.n_found; i++)
		if (known[i])
			known[i]->found_by_scan = true;
	for (size_t i = 0; i < jobs->n; i++) {
		struct job *job = jobs->items[i];
		int64_t grace_ns = job->announced ? ANNOUNCED_GRACE_NS : GRACE_NS;

		if (job->path && job->present && !job->found_by_scan)
			lose_cgroup(pass, job);
		job->found_by_scan = false;
		if (job->record->kind == JOB_RUN || job->present || !job_is_running(job))
			continue;
		if (pass->now_ns >= job->seen_ns + grace_ns)
			registry_finish_without_epilog(jobs, job);
		else
			pass->again_ns =
				MIN(pass->again_ns, job->seen_ns + grace_ns - pass->now_ns);
	}
	pthread_mutex_unlock(&jobs->lock);
}

/* How long a new cgroup may have been in use, as far as the age of its processes tells. */
static int64_t unnoticed_time(const struct attribution_pass *pass,
			      const struct cgroup_processes *processes)
{
	double started = (double)processes->oldest_start_ticks / (double)sysconf(_SC_CLK_TCK);
	double age_ns = (double)host_now(pass->jobs->host, CLOCK_BOOTTIME) - started * 1e9;

	return processes->oldest_start_ticks && age_ns > 0
		       ? MIN((int64_t)age_ns, pass->unwatched_ns)
		       : 0;
}

/* The job that waits for this cgroup, or a new one. NULL if another cgroup has the id. */
static struct job *adopt(struct jobs *jobs, const struct found_cgroup *cgroup, const char *id,
			 int64_t uid, int64_t unnoticed_ns)
{
	struct job *job = registry_find(jobs, id);

	if (job && !job_is_running(job))
		job = NULL;
	if (job && job->present)
		return NULL;
	pthread_mutex_lock(&jobs->lock);
	if (job && !job->announced && uid >= 0 && job->record->uid >= 0 &&
	    uid != job->record->uid) {
		registry_finish(jobs, job);
		job = NULL;
	}
	if (!job) {
		job = registry_add(jobs, cgroup->name.kind, id);
		job->start_uncertainty_ns = unnoticed_ns;
	}
	cgroup_meter_open(&job->meter, registry_now(jobs) - unnoticed_ns);
	string_replace(&job->path, xstrdup(cgroup->path));
	job->record->kind = cgroup->name.kind;
	job->inode = cgroup->inode;
	job->present = job->unsaved = true;
	pthread_mutex_unlock(&jobs->lock);
	return job;
}

/* Gives a job that was known by its SLUID its number, and joins it with the prolog's record. */
static void renumber(struct jobs *jobs, struct job *job, const char *number)
{
	struct job *other = registry_find(jobs, number);

	pthread_mutex_lock(&jobs->lock);
	if (other && job_is_running(other) && !other->present) {
		/* The record that has waited goes on, and the short-lived one ends. */
		string_replace(&other->path, job->path);
		job->path = NULL;
		other->inode = job->inode;
		other->present = true;
		other->meter = job->meter;
		cgroup_meter_init(&job->meter); /* or the cgroup would count in both reports */
		job->present = false;
		registry_finish(jobs, job);
	} else {
		snprintf(job->record->id, sizeof(job->record->id), "%s", number);
		job->unsaved = true;
		jobs->generation++;
	}
	pthread_mutex_unlock(&jobs->lock);
}

/* Learns a job's id, owner and command from its processes. NULL if the cgroup is no job yet. */
static struct job *identify(struct attribution_pass *pass, const struct found_cgroup *cgroup,
			    struct job *job)
{
	struct jobs *jobs = pass->jobs;
	const struct job_name *name = &cgroup->name;
	struct cgroup_processes processes = cgroup_read_processes(jobs->host, cgroup->folder);
	bool sluid = name->kind == JOB_SLURM && cgroup_path_is_sluid(name->id);
	/* The user inside a container says nothing about who started it. */
	int64_t uid = name->uid < 0 && is_batch(name->kind) && processes.command
			      ? processes.process.uid
			      : name->uid;

	if (host_transient_error(NULL)) {
		free(processes.command);
		return job;
	}
	if (job && *processes.number && sluid && cgroup_path_is_sluid(job->record->id)) {
		renumber(jobs, job, processes.number);
		job = find_by_cgroup(jobs, cgroup);
	}
	if (!job && (processes.any || *processes.number || (is_batch(name->kind) && !sluid)))
		job = adopt(jobs, cgroup, sluid && *processes.number ? processes.number : name->id,
			    uid, unnoticed_time(pass, &processes));
	pthread_mutex_lock(&jobs->lock);
	if (job && uid >= 0 && job->record->uid < 0)
		registry_set_owner(jobs, job, uid);
	if (job)
		job->had_process |= processes.any;
	if (job && processes.command && !job->record->command) {
		job->record->command = xstrdup(processes.command);
		job->unsaved = true;
	}
	pthread_mutex_unlock(&jobs->lock);
	free(processes.command);
	return job;
}

static bool has_parents_cpus(struct jobs *jobs, const struct cpu_assignment *assignment)
{
	const char *path = assignment->job->path, *slash = strrchr(path, '/');
	char *parent = xstrndup(path, slash ? (size_t)(slash - path) : 0);
	struct idset cpus = { 0 };
	bool same = cgroup_read_cpus(jobs->host, &jobs->cgroups.mounts, parent, &cpus) &&
		    idset_equal(&cpus, &assignment->cpus);

	idset_free(&cpus);
	free(parent);
	return same;
}

static void update_job(struct attribution_pass *pass, const struct found_cgroup *cgroup,
		       struct job *job)
{
	struct jobs *jobs = pass->jobs;

	if (job && !job_is_running(job))
		return;
	if (job && is_other_hierarchy(job, cgroup)) {
		pthread_mutex_lock(&jobs->lock);
		job->inode = cgroup->inode;
		job->had_process = false;
		job->unsaved = true;
		pthread_mutex_unlock(&jobs->lock);
	}
	if (!job || !job->had_process || !job->record->command ||
	    cgroup_path_is_sluid(job->record->id))
		job = identify(pass, cgroup, job);
	if (jobs->cgroups.mounts.folders[HIERARCHY_CPUSET])
		pass->again_ns = MIN(pass->again_ns, POLLED_SCAN_NS);
	if (!job)
		return;
	bool eager = (!job->had_process || !job->record->command) &&
		     pass->now_ns < job->start_ns + NEW_JOB_NS;

	pass->again_ns = MIN(pass->again_ns, eager ? EAGER_SCAN_NS : SCAN_NS);
	pthread_mutex_lock(&jobs->lock);
	job->device = cgroup->device;
	job->seen_ns = registry_now(jobs);
	pthread_mutex_unlock(&jobs->lock);
	registry_read_cgroup(jobs, job, READ_FULL);
	if (!job->had_process)
		return;

	struct idset cpus = { 0 };
	struct stat info;

	if (!cgroup_read_cpus(jobs->host, &jobs->cgroups.mounts, job->path, &cpus))
		cpus = idset_copy(&pass->online);
	/* If it has gone since the walk, those are an ancestor's CPUs. */
	if (host_stat(jobs->host, cgroup->folder, &info) < 0) {
		pass->again_ns = MIN(pass->again_ns, EAGER_SCAN_NS);
		idset_free(&cpus);
		return;
	}

	struct cpu_assignment *assignment = ARRAY_PUSH(pass->assignments, pass->n_assignments);

	assignment->job = job;
	assignment->cpus = cpus;
	assignment->inherited = !is_batch(job->record->kind) && has_parents_cpus(jobs, assignment);
}

/* A container that may run anywhere holds no CPU, and none takes one from a batch job. */
static bool owns_cpus(const struct attribution_pass *pass, const struct cpu_assignment *assignment)
{
	size_t n_online = idset_count(&pass->online);
	bool batch = is_batch(assignment->job->record->kind);

	if (!assignment->cpus.n_words || assignment->inherited ||
	    (!batch && idset_count(&assignment->cpus) >= n_online))
		return false;
	ARRAY_FOR_EACH(other, pass->assignments, pass->n_assignments)
		if (other != assignment && idset_overlaps(&assignment->cpus, &other->cpus) &&
		    (is_batch(other->job->record->kind) ||
		     (!batch && idset_count(&other->cpus) < n_online)))
			return false;
	return true;
}

static struct task_counters *open_on_cgroup(struct attribution_pass *pass, const struct job *job,
					    const struct idset *cpus)
{
	struct jobs *jobs = pass->jobs;
	const char *mount = mounts_folder(&jobs->cgroups.mounts, HIERARCHY_PERF_EVENT);
	struct perf_subject subject = { 0 };
	struct task_counters *counters = NULL;
	struct error err;

	if (!mount || !cpus->n_words ||
	    snprintf(subject.cgroup, sizeof(subject.cgroup), "%s/%s", mount, job->path) >=
		    (int)sizeof(subject.cgroup))
		return NULL;
	if (registry_open(jobs, &(struct definitions){ 0 }, &subject, cpus, &counters, &err) ==
	    -EAGAIN)
		pass->again_ns = MIN(pass->again_ns, POLLED_SCAN_NS);
	return counters;
}

static void assign_counters(struct attribution_pass *pass, struct cpu_assignment *assignment,
			    bool owner, int64_t *n_counted)
{
	struct jobs *jobs = pass->jobs;
	struct job *job = assignment->job;
	struct task_counters *counters = NULL;

	if (!owner && *n_counted < jobs->settings->max_counted &&
	    (!job->in_segment || job->untracked))
		counters = open_on_cgroup(pass, job, &assignment->cpus);
	if (job->in_segment && !counters)
		return;
	*n_counted += counters != NULL;
	pthread_mutex_lock(&jobs->lock);
	registry_end_segment(jobs, job);
	idset_free(&job->record->cpus);
	job->record->cpus = idset_copy(&assignment->cpus);
	job->untracked = !owner && !counters;
	if (owner)
		registry_begin_segment(jobs, job, ATTRIBUTION_CPUS, NULL);
	else
		registry_begin_segment(jobs, job,
				       counters && task_counters_descriptors(counters)
					       ? ATTRIBUTION_CGROUP
					       : ATTRIBUTION_NONE,
				       counters);
	pthread_mutex_unlock(&jobs->lock);
}

static void attribute(struct attribution_pass *pass)
{
	struct jobs *jobs = pass->jobs;
	bool *owners = xcalloc(pass->n_assignments, sizeof(*owners));
	int64_t n_counted = 0;

	for (size_t i = 0; i < pass->n_assignments; i++) {
		struct job *job = pass->assignments[i].job;

		owners[i] = owns_cpus(pass, &pass->assignments[i]);
		pthread_mutex_lock(&jobs->lock);
		if (job->in_segment &&
		    (owners[i] != (job->record->attribution == ATTRIBUTION_CPUS) ||
		     !idset_equal(&job->record->cpus, &pass->assignments[i].cpus) ||
		     (job->counters && task_counters_is_dissolved(job->counters)) ||
		     (job->counters && n_counted >= jobs->settings->max_counted)))
			registry_end_segment(jobs, job);
		pthread_mutex_unlock(&jobs->lock);
		n_counted += job->counters != NULL;
	}
	/* Batch jobs come first under the cap. */
	for (int batch = 1; batch >= 0; batch--)
		for (size_t i = 0; i < pass->n_assignments; i++)
			if (is_batch(pass->assignments[i].job->record->kind) == batch)
				assign_counters(pass, &pass->assignments[i], owners[i], &n_counted);
	free(owners);
}

static void update_jobs(struct attribution_pass *pass)
{
	struct cgroup_scan *scan = &pass->jobs->cgroups;
	struct job **known = xcalloc(scan->n_found, sizeof(*known));

	for (size_t i = 0; i < scan->n_found; i++)
		known[i] = find_by_cgroup(pass->jobs, &scan->found[i]);
	find_lost_cgroups(pass, known);
	if (scan->n_found)
		cpu_topology_online(pass->jobs->host, &pass->online);
	for (size_t i = 0; i < scan->n_found; i++)
		update_job(pass, &scan->found[i], known[i]);
	free(known);
}

/* Ends no job, but soon stops counting for all, since their CPUs may have been reassigned. */
static void handle_failed_scan(struct attribution_pass *pass, const struct error *cause)
{
	struct jobs *jobs = pass->jobs;

	if (!jobs->scan_failed_ns) {
		log_warning("jobs are not followed for now: %s", cause->text);
		jobs->scan_failed_ns = pass->now_ns;
	}
	pass->again_ns = EAGER_SCAN_NS;
	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->n && pass->now_ns >= jobs->scan_failed_ns + KEEP_CPUS_NS; i++)
		if (jobs->items[i]->path && jobs->items[i]->in_segment)
			registry_end_segment(jobs, jobs->items[i]);
	pthread_mutex_unlock(&jobs->lock);
}

int64_t attribution_update(struct jobs *jobs)
{
	struct cgroup_scan *scan = &jobs->cgroups;
	struct attribution_pass pass = { .jobs = jobs,
					 .now_ns = registry_now(jobs),
					 .again_ns = IDLE_SCAN_NS };
	struct error cause;

	if (!jobs->scanned_ns)
		pass.unwatched_ns = INT64_MAX;
	else if (scan->watch_failed || jobs->scan_failed_ns)
		pass.unwatched_ns = pass.now_ns - jobs->scanned_ns;
	else
		pass.unwatched_ns = registry_stall(jobs);
	host_clear_transient_error();
	pthread_mutex_lock(&jobs->lock);
	if (!scan->mounted)
		cgroup_scan_mount(scan, jobs->settings->cgroup_root);
	pthread_mutex_unlock(&jobs->lock);
	cgroup_scan_walk(scan, &jobs->settings->track);
	if (!host_transient_error(NULL))
		update_jobs(&pass);
	if (host_transient_error(&cause)) {
		handle_failed_scan(&pass, &cause);
	} else {
		jobs->scan_failed_ns = 0;
		jobs->scanned_ns = pass.now_ns;
		attribute(&pass);
	}
	pthread_mutex_lock(&jobs->lock);
	jobs->n_skipped = scan->n_skipped;
	pthread_mutex_unlock(&jobs->lock);
	for (size_t i = 0; i < pass.n_assignments; i++)
		idset_free(&pass.assignments[i].cpus);
	free(pass.assignments);
	idset_free(&pass.online);
	return scan->watch_failed ? MIN(pass.again_ns, POLLED_SCAN_NS) : pass.again_ns;
}
