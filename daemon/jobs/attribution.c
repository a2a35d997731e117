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

#define IDLE_LOOK_NS (10 * MINUTE_NS)
#define LOOK_NS MINUTE_NS	/* inotify does not tell of a parent's new cpuset */
#define POLL_NS (2 * SECOND_NS) /* without inotify, and under cgroup v1 */
#define EAGER_NS (250 * MS_NS)	/* while a young job has not shown its program */
#define YOUTH_NS (10 * SECOND_NS)
#define TRUST_NS SECOND_NS /* for which jobs keep their CPUs while the cgroups cannot be read */

/* Slurm may remove a job's cgroup between two steps. With a prolog, the epilog tells the end. */
#define GRACE_NS MINUTE_NS
#define ANNOUNCED_GRACE_NS DAY_NS

/* A running job whose cgroup is there. */
struct claim {
	struct job *job;
	struct idset cpus;
	bool inherited; /* its parent has the same CPUs, and so may its neighbours */
};

struct look {
	struct jobs *jobs;
	struct idset online;
	struct claim *claims;
	size_t n_claims;
	int64_t now_ns, again_ns;
	int64_t unwatched_ns; /* for how long a cgroup can have come or gone unnoticed */
};

static bool is_batch(enum job_kind kind)
{
	return kind == JOB_SLURM || kind == JOB_PBS;
}

/* Under v1, a job's folders come and go one hierarchy after the other. */
static bool is_other_hierarchy(const struct job *job, const struct found_cgroup *sighting)
{
	return job->device && job->device != sighting->device;
}

static struct job *find_by_cgroup(const struct jobs *jobs, const struct found_cgroup *sighting)
{
	for (size_t i = jobs->n; i-- > 0;) {
		struct job *job = jobs->items[i];

		if ((job->inode == sighting->inode || is_other_hierarchy(job, sighting)) &&
		    job->path && job->present && strcmp(job->path, sighting->path) == 0)
			return job;
	}
	return NULL;
}

static void lose_cgroup(const struct look *look, struct job *job)
{
	struct jobs *jobs = look->jobs;
	int64_t unseen_ns = registry_now(jobs) - job->seen_ns;

	job->present = job->occupied = false;
	if (!job_is_running(job))
		return;
	/* After a restart, it is not known when the cgroup went. */
	if (job->placed)
		job->seen_ns = registry_now(jobs);
	job->end_doubt_ns = job->placed ? -MIN(unseen_ns, look->unwatched_ns) : unseen_ns;
	/* A cgroup that was seen empty may have been used again while it was not watched. */
	if (look->unwatched_ns)
		job->meter.empty = false;
	cgroup_meter_close(&job->meter, registry_now(jobs));
	job->unsaved = true;
	registry_unplace(jobs, job);
	if (job->record->kind != JOB_SLURM && !job->announced)
		registry_finish(jobs, job);
}

static void notice_losses(struct look *look, struct job *const *seen)
{
	struct jobs *jobs = look->jobs;

	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->finder.n_sightings; i++)
		if (seen[i])
			seen[i]->sighted = true;
	for (size_t i = 0; i < jobs->n; i++) {
		struct job *job = jobs->items[i];
		int64_t grace_ns = job->announced ? ANNOUNCED_GRACE_NS : GRACE_NS;

		if (job->path && job->present && !job->sighted)
			lose_cgroup(look, job);
		job->sighted = false;
		if (job->record->kind == JOB_RUN || job->present || !job_is_running(job))
			continue;
		if (look->now_ns >= job->seen_ns + grace_ns)
			registry_give_up(jobs, job);
		else
			look->again_ns =
				MIN(look->again_ns, job->seen_ns + grace_ns - look->now_ns);
	}
	pthread_mutex_unlock(&jobs->lock);
}

/* How long a new cgroup may have been in use, as far as the age of its processes tells. */
static int64_t unnoticed_time(const struct look *look, const struct occupants *found)
{
	double started = (double)found->oldest_start_ticks / (double)sysconf(_SC_CLK_TCK);
	double age_ns = (double)host_now(look->jobs->host, CLOCK_BOOTTIME) - started * 1e9;

	return found->oldest_start_ticks && age_ns > 0 ? MIN((int64_t)age_ns, look->unwatched_ns)
						       : 0;
}

/* The job that waits for this cgroup, or a new one. NULL if another cgroup has the id. */
static struct job *adopt(struct jobs *jobs, const struct found_cgroup *sighting, const char *id,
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
		job = registry_add(jobs, sighting->name.kind, id);
		job->start_doubt_ns = unnoticed_ns;
	}
	cgroup_meter_open(&job->meter, registry_now(jobs) - unnoticed_ns);
	string_replace(&job->path, xstrdup(sighting->path));
	job->record->kind = sighting->name.kind;
	job->inode = sighting->inode;
	job->present = job->unsaved = true;
	pthread_mutex_unlock(&jobs->lock);
	return job;
}

/* A job that went by its SLUID takes its number, and the place of the prolog's record. */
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

/* Returns the job, or NULL if the cgroup is none yet. */
static struct job *get_acquainted(struct look *look, const struct found_cgroup *sighting,
				  struct job *job)
{
	struct jobs *jobs = look->jobs;
	const struct job_name *name = &sighting->name;
	struct occupants found = cgroup_read_occupants(jobs->host, sighting->folder);
	bool sluid = name->kind == JOB_SLURM && cgroup_path_is_sluid(name->id);
	/* The user inside a container says nothing about who started it. */
	int64_t uid = name->uid < 0 && is_batch(name->kind) && found.command ? found.process.uid
									     : name->uid;

	if (host_transient_error(NULL)) {
		free(found.command);
		return job;
	}
	if (job && *found.number && sluid && cgroup_path_is_sluid(job->record->id)) {
		renumber(jobs, job, found.number);
		job = find_by_cgroup(jobs, sighting);
	}
	if (!job && (found.any || *found.number || (is_batch(name->kind) && !sluid)))
		job = adopt(jobs, sighting, sluid && *found.number ? found.number : name->id, uid,
			    unnoticed_time(look, &found));
	pthread_mutex_lock(&jobs->lock);
	if (job && uid >= 0 && job->record->uid < 0)
		registry_set_owner(jobs, job, uid);
	if (job)
		job->occupied |= found.any;
	if (job && found.command && !job->record->command) {
		job->record->command = xstrdup(found.command);
		job->unsaved = true;
	}
	pthread_mutex_unlock(&jobs->lock);
	free(found.command);
	return job;
}

static bool has_parents_cpus(struct jobs *jobs, const struct claim *claim)
{
	const char *path = claim->job->path, *slash = strrchr(path, '/');
	char *parent = xstrndup(path, slash ? (size_t)(slash - path) : 0);
	struct idset cpus = { 0 };
	bool same = cgroup_read_cpus(jobs->host, &jobs->finder.mounts, parent, &cpus) &&
		    idset_equal(&cpus, &claim->cpus);

	idset_free(&cpus);
	free(parent);
	return same;
}

static void visit(struct look *look, const struct found_cgroup *sighting, struct job *job)
{
	struct jobs *jobs = look->jobs;

	if (job && !job_is_running(job))
		return;
	if (job && is_other_hierarchy(job, sighting)) {
		pthread_mutex_lock(&jobs->lock);
		job->inode = sighting->inode;
		job->occupied = false;
		job->unsaved = true;
		pthread_mutex_unlock(&jobs->lock);
	}
	if (!job || !job->occupied || !job->record->command ||
	    cgroup_path_is_sluid(job->record->id))
		job = get_acquainted(look, sighting, job);
	if (jobs->finder.mounts.folders[HIERARCHY_CPUSET])
		look->again_ns = MIN(look->again_ns, POLL_NS);
	if (!job)
		return;
	bool eager = (!job->occupied || !job->record->command) &&
		     look->now_ns < job->start_ns + YOUTH_NS;

	look->again_ns = MIN(look->again_ns, eager ? EAGER_NS : LOOK_NS);
	pthread_mutex_lock(&jobs->lock);
	job->device = sighting->device;
	job->seen_ns = registry_now(jobs);
	pthread_mutex_unlock(&jobs->lock);
	registry_read_cgroup(jobs, job, READ_FULL);
	if (!job->occupied)
		return;

	struct idset cpus = { 0 };
	struct stat info;

	if (!cgroup_read_cpus(jobs->host, &jobs->finder.mounts, job->path, &cpus))
		cpus = idset_copy(&look->online);
	/* If it has gone since the walk, those are an ancestor's CPUs. */
	if (host_stat(jobs->host, sighting->folder, &info) < 0) {
		look->again_ns = MIN(look->again_ns, EAGER_NS);
		idset_free(&cpus);
		return;
	}

	struct claim *claim = ARRAY_PUSH(look->claims, look->n_claims);

	claim->job = job;
	claim->cpus = cpus;
	claim->inherited = !is_batch(job->record->kind) && has_parents_cpus(jobs, claim);
}

/* A container that may run anywhere holds no CPU, and none takes one from a batch job. */
static bool owns_cpus(const struct look *look, const struct claim *claim)
{
	size_t n_online = idset_count(&look->online);
	bool batch = is_batch(claim->job->record->kind);

	if (!claim->cpus.n_words || claim->inherited ||
	    (!batch && idset_count(&claim->cpus) >= n_online))
		return false;
	for (const struct claim *other = look->claims; other < look->claims + look->n_claims;
	     other++)
		if (other != claim && idset_overlaps(&claim->cpus, &other->cpus) &&
		    (is_batch(other->job->record->kind) ||
		     (!batch && idset_count(&other->cpus) < n_online)))
			return false;
	return true;
}

static struct task_counters *open_on_cgroup(struct look *look, const struct job *job,
					    const struct idset *cpus)
{
	struct jobs *jobs = look->jobs;
	const char *mount = mounts_folder(&jobs->finder.mounts, HIERARCHY_PERF_EVENT);
	struct perf_subject subject = { 0 };
	struct task_counters *tally = NULL;
	struct error err;

	if (!mount || !cpus->n_words ||
	    snprintf(subject.cgroup, sizeof(subject.cgroup), "%s/%s", mount, job->path) >=
		    (int)sizeof(subject.cgroup))
		return NULL;
	if (registry_open(jobs, &(struct definitions){ 0 }, &subject, cpus, &tally, &err) ==
	    -EAGAIN)
		look->again_ns = MIN(look->again_ns, POLL_NS);
	return tally;
}

static void place(struct look *look, struct claim *claim, bool owner, int64_t *n_counted)
{
	struct jobs *jobs = look->jobs;
	struct job *job = claim->job;
	struct task_counters *tally = NULL;

	if (!owner && *n_counted < jobs->settings->max_counted && (!job->placed || job->untracked))
		tally = open_on_cgroup(look, job, &claim->cpus);
	if (job->placed && !tally)
		return;
	*n_counted += tally != NULL;
	pthread_mutex_lock(&jobs->lock);
	registry_unplace(jobs, job);
	idset_free(&job->record->cpus);
	job->record->cpus = idset_copy(&claim->cpus);
	job->untracked = !owner && !tally;
	if (owner)
		registry_place(jobs, job, ATTRIBUTION_CPUS, NULL);
	else
		registry_place(jobs, job,
			       tally && task_counters_descriptors(tally) ? ATTRIBUTION_CGROUP
									 : ATTRIBUTION_NONE,
			       tally);
	pthread_mutex_unlock(&jobs->lock);
}

static void attribute(struct look *look)
{
	struct jobs *jobs = look->jobs;
	bool *owners = xcalloc(look->n_claims, sizeof(*owners));
	int64_t n_counted = 0;

	for (size_t i = 0; i < look->n_claims; i++) {
		struct job *job = look->claims[i].job;

		owners[i] = owns_cpus(look, &look->claims[i]);
		pthread_mutex_lock(&jobs->lock);
		if (job->placed && (owners[i] != (job->record->attribution == ATTRIBUTION_CPUS) ||
				    !idset_equal(&job->record->cpus, &look->claims[i].cpus) ||
				    (job->tally && task_counters_is_dissolved(job->tally)) ||
				    (job->tally && n_counted >= jobs->settings->max_counted)))
			registry_unplace(jobs, job);
		pthread_mutex_unlock(&jobs->lock);
		n_counted += job->tally != NULL;
	}
	/* Batch jobs come first under the cap. */
	for (int batch = 1; batch >= 0; batch--)
		for (size_t i = 0; i < look->n_claims; i++)
			if (is_batch(look->claims[i].job->record->kind) == batch)
				place(look, &look->claims[i], owners[i], &n_counted);
	free(owners);
}

static void visit_all(struct look *look)
{
	struct cgroup_scan *finder = &look->jobs->finder;
	struct job **seen = xcalloc(finder->n_sightings, sizeof(*seen));

	for (size_t i = 0; i < finder->n_sightings; i++)
		seen[i] = find_by_cgroup(look->jobs, &finder->sightings[i]);
	notice_losses(look, seen);
	if (finder->n_sightings)
		cpu_topology_online(look->jobs->host, &look->online);
	for (size_t i = 0; i < finder->n_sightings; i++)
		visit(look, &finder->sightings[i], seen[i]);
	free(seen);
}

/* No job ends, but soon none is counted either, since its CPUs may have become another's. */
static void wait_out(struct look *look, const struct error *cause)
{
	struct jobs *jobs = look->jobs;

	if (!jobs->doubted_ns) {
		log_warning("jobs are not followed for now: %s", cause->text);
		jobs->doubted_ns = look->now_ns;
	}
	look->again_ns = EAGER_NS;
	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->n && look->now_ns >= jobs->doubted_ns + TRUST_NS; i++)
		if (jobs->items[i]->path && jobs->items[i]->placed)
			registry_unplace(jobs, jobs->items[i]);
	pthread_mutex_unlock(&jobs->lock);
}

int64_t attribution_update(struct jobs *jobs)
{
	struct cgroup_scan *finder = &jobs->finder;
	struct look look = { jobs, .now_ns = registry_now(jobs), .again_ns = IDLE_LOOK_NS };
	struct error cause;

	if (!jobs->looked_ns)
		look.unwatched_ns = INT64_MAX;
	else if (finder->blind || jobs->doubted_ns)
		look.unwatched_ns = look.now_ns - jobs->looked_ns;
	else
		look.unwatched_ns = registry_stall(jobs);
	host_clear_transient_error();
	pthread_mutex_lock(&jobs->lock);
	if (!finder->mounted)
		cgroup_scan_mount(finder, jobs->settings->cgroup_root);
	pthread_mutex_unlock(&jobs->lock);
	cgroup_scan_walk(finder, &jobs->settings->track);
	if (!host_transient_error(NULL))
		visit_all(&look);
	if (host_transient_error(&cause)) {
		wait_out(&look, &cause);
	} else {
		jobs->doubted_ns = 0;
		jobs->looked_ns = look.now_ns;
		attribute(&look);
	}
	pthread_mutex_lock(&jobs->lock);
	jobs->n_passed_over = finder->n_passed_over;
	pthread_mutex_unlock(&jobs->lock);
	for (size_t i = 0; i < look.n_claims; i++)
		idset_free(&look.claims[i].cpus);
	free(look.claims);
	idset_free(&look.online);
	return finder->blind ? MIN(look.again_ns, POLL_NS) : look.again_ns;
}
