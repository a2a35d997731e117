/* The jobs' timers, and the questions that other threads ask about them. */
#include "daemon/jobs/jobs.h"

#include "base/log.h"
#include "daemon/jobs/job_commands.h"
#include "daemon/jobs/job_gpus.h"
#include "daemon/jobs/registry.h"
#include "daemon/thread.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_FDS 65536
#define REST_FACTOR 20		  /* after a scan or poll, wait this many times its CPU time */
#define ORPHAN_NS (5 * SECOND_NS) /* for which a run whose process is gone waits to be ended */
#define FLUSH_AT_WAITING 256
#define MAX_ANCESTORS 64
#define NAMES_NS (200 * MS_NS) /* for which a step waits for users' names */

struct jobs *jobs_new(struct host *host, const char *host_name, struct ring *ring,
		      struct turns *turns, int inotify)
{
	struct jobs *jobs = xzalloc(sizeof(*jobs));

	*jobs = (struct jobs){ .host = host,
			       .ring = ring,
			       .turns = turns,
			       .host_name = xstrdup(host_name),
			       .boot_id = host_boot_id(host) };
	cgroup_scan_init(&jobs->cgroups, host, inotify);
	jobs->fd_budget = MIN(host_raise_fd_limit(host) / 4, MAX_FDS);
	pthread_mutex_init(&jobs->lock, NULL);
	return jobs;
}

/* Once a minute at most, since a disk that stalls drops one job after the other. */
static void log_drops(struct jobs *jobs, bool last)
{
	if (jobs->n_dropped == jobs->n_dropped_logged ||
	    (!last && jobs->n_dropped_logged &&
	     registry_now(jobs) < jobs->drop_logged_ns + MINUTE_NS))
		return;
	log_error("dropped the reports of %llu jobs, since %d others were waiting for the disk",
		  (unsigned long long)(jobs->n_dropped - jobs->n_dropped_logged), JOBS_MAX_WAITING);
	jobs->n_dropped_logged = jobs->n_dropped;
	jobs->drop_logged_ns = registry_now(jobs);
}

void jobs_stop(struct jobs *jobs)
{
	log_drops(jobs, true);
	for (size_t i = 0; i < jobs->n; i++)
		registry_read_cgroup(jobs, jobs->items[i], READ_TOTALS);
	pthread_mutex_lock(&jobs->lock);
	jobs->stopped = true;
	for (size_t i = 0; i < jobs->n; i++) {
		struct job *job = jobs->items[i];

		if (!job_is_running(job))
			continue;
		job->seen_ns = job->in_segment ? registry_now(jobs) : job->seen_ns;
		registry_end_segment(jobs, job);
		job->unsaved = true;
	}
	pthread_mutex_unlock(&jobs->lock);
}

void jobs_free(struct jobs *jobs)
{
	if (!jobs)
		return;
	for (size_t i = 0; i < jobs->n; i++) {
		task_counters_close(jobs->items[i]->counters);
		job_unref(jobs->items[i]);
	}
	for (size_t i = 0; i < jobs->n_commands; i++)
		job_command_release(jobs->commands[i]);
	task_events_free(jobs->task_events);
	layout_unref(jobs->usage_layout);
	cgroup_scan_free(&jobs->cgroups);
	gpu_watch_free(&jobs->gpus);
	free(jobs->commands);
	free(jobs->items);
	free(jobs->report_dir);
	free(jobs->checkpoint_path);
	free(jobs->host_name);
	free(jobs->boot_id);
	free(jobs);
}

void jobs_watch_gpus(struct jobs *jobs, struct scanner *scanner)
{
	jobs->gpus.scanner = scanner;
	gpu_watch_step(jobs);
}

void jobs_configure(struct jobs *jobs, const struct job_settings *settings,
		    const struct settings *sample)
{
	jobs->settings = settings;
	jobs->sample.metrics_dir = sample->metrics_dir;
	jobs->next_scan_ns = 0;
	pthread_mutex_lock(&jobs->lock);
	jobs->tick_ns = sample->interval_ns;
	cgroup_scan_mount(&jobs->cgroups, settings->cgroup_root);
	string_replace(&jobs->report_dir, xstrdup(settings->report_dir));
	pthread_mutex_unlock(&jobs->lock);
}

static int64_t scan_if_due(struct jobs *jobs, bool notified)
{
	/* After a stall, scan before polling: a path may now belong to another cgroup. */
	if (jobs->poll_ns && registry_now(jobs) > jobs->poll_ns + SECOND_NS)
		jobs->next_scan_ns = 0;
	if (notified)
		jobs->cgroups_changed |= cgroup_scan_drain_inotify(&jobs->cgroups);
	if (registry_now(jobs) >=
		    (jobs->cgroups_changed ? jobs->earliest_scan_ns : jobs->next_scan_ns) ||
	    !jobs->next_scan_ns) {
		int64_t cpu_ns = host_now(jobs->host, CLOCK_THREAD_CPUTIME_ID);

		cgroup_scan_drain_inotify(&jobs->cgroups);
		int64_t again_ns = attribution_update(jobs);
		int64_t rest_ns =
			REST_FACTOR * (host_now(jobs->host, CLOCK_THREAD_CPUTIME_ID) - cpu_ns);

		jobs->cgroups_changed = false;
		jobs->earliest_scan_ns = registry_now(jobs) + MIN(rest_ns, SECOND_NS / 2);
		jobs->next_scan_ns = MAX(registry_now(jobs) + again_ns, jobs->earliest_scan_ns);
	}
	return jobs->cgroups_changed ? jobs->earliest_scan_ns : jobs->next_scan_ns;
}

/* Once a second, and well ahead of the node's tick, so that each of a job's frames gets one read.
 */
static bool are_totals_due(struct jobs *jobs, int64_t now_ns)
{
	struct frame *tick = ring_latest(jobs->ring, GRAIN_SECOND, UINT64_MAX);
	bool ahead = (now_ns - tick->mono_ns) % SECOND_NS >= 550 * MS_NS;
	bool due = now_ns - jobs->totals_ns > (ahead ? 600 : 1200) * MS_NS;

	frame_unref(tick);
	jobs->totals_ns = due ? now_ns : jobs->totals_ns;
	return due;
}

/* All cgroups at once, so that the daemon wakes no more often for many jobs than for one. */
static int64_t poll_if_due(struct jobs *jobs)
{
	int64_t now_ns = registry_now(jobs);
	bool any = false;

	for (size_t i = 0; i < jobs->n && !any; i++)
		any = job_has_cgroup(jobs->items[i]);
	if (!any || !jobs->poll_ns)
		jobs->poll_ns = any ? now_ns + CGROUP_POLL_NS : 0;
	if (!any || now_ns < jobs->poll_ns)
		return any ? jobs->poll_ns : INT64_MAX;

	int64_t cpu_ns = host_now(jobs->host, CLOCK_THREAD_CPUTIME_ID);
	enum cgroup_read depth = are_totals_due(jobs, now_ns) ? READ_TOTALS : READ_MEMORY;

	host_clear_transient_error();
	/* While scans fail, it is unknown which job a path belongs to. */
	for (size_t i = 0; i < jobs->n && !jobs->scan_failed_ns; i++)
		registry_read_cgroup(jobs, jobs->items[i], depth);
	cpu_ns = host_now(jobs->host, CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	/* Without drift, so that a scraper's steps each hold the same number of reads. */
	jobs->poll_ns += ((now_ns - jobs->poll_ns) / CGROUP_POLL_NS + 1) * CGROUP_POLL_NS;
	jobs->poll_ns = MAX(jobs->poll_ns, now_ns + REST_FACTOR * cpu_ns);
	return jobs->poll_ns;
}

bool jobs_want_flush(struct jobs *jobs)
{
	pthread_mutex_lock(&jobs->lock);
	bool many = jobs->n_waiting >= FLUSH_AT_WAITING;

	pthread_mutex_unlock(&jobs->lock);
	return many;
}

bool jobs_want_inotify(const struct jobs *jobs)
{
	return !jobs->cgroups_changed;
}

static void check_run(struct jobs *jobs, struct job *job, int64_t now_ns)
{
	host_clear_transient_error();
	if (process_is_alive(jobs->host, &job->process)) {
		job->seen_ns = now_ns;
		return;
	}
	if (host_transient_error(NULL))
		return;
	if (job->counters) {
		registry_stop_counting(jobs, job);
		return;
	}
	/* A run that was restored after a restart has ended since it was last seen. */
	if (job->present)
		job->end_uncertainty_ns = now_ns - job->seen_ns;
	job->present = false;
	if (now_ns >= job->seen_ns + MAX(job->end_uncertainty_ns, 0) + ORPHAN_NS)
		registry_finish(jobs, job);
}

/* Returns when the job next needs anything. */
static int64_t step_job(struct jobs *jobs, struct job *job, int64_t now_ns, bool check)
{
	int64_t next_ns = INT64_MAX;

	if (job->record->kind == JOB_RUN && check)
		check_run(jobs, job, now_ns);
	if (job->record->kind == JOB_RUN)
		next_ns = jobs->checked_ns + SECOND_NS;
	if (job->in_segment && !job_anchor(job, jobs->ring))
		next_ns = MIN(next_ns, now_ns + SECOND_NS);
	if (!job->counters)
		return next_ns;
	if (job->interval_ns && now_ns >= job->due_ns) {
		job_sample(job, now_ns, host_now(jobs->host, CLOCK_REALTIME));
		job->due_ns += ((now_ns - job->due_ns) / job->interval_ns + 1) * job->interval_ns;
	}
	return MIN(next_ns, job->interval_ns ? job->due_ns : INT64_MAX);
}

/*
 * Totals cannot be subtracted across a change of layout, and its frames are soon gone. Nor can they
 * across a whole wrap, which takes a socket's energy 99 days at 500 W.
 */
static void follow_layout(struct jobs *jobs)
{
	struct frame *latest = ring_latest(jobs->ring, GRAIN_SECOND, UINT64_MAX);

	for (size_t i = 0; i < jobs->n; i++) {
		const struct frame *from = jobs->items[i]->node_from;

		if (from && (latest->layout->id != jobs->layout_id ||
			     latest->mono_ns - from->mono_ns > 7 * DAY_NS))
			job_reanchor(jobs->items[i], jobs->ring);
	}
	jobs->layout_id = latest->layout->id;
	frame_unref(latest);
}

int64_t jobs_step(struct jobs *jobs, bool notified)
{
	int64_t deadline_ns = thread_now() + NAMES_NS;

	job_commands_carry_out(jobs, deadline_ns);
	int64_t next_ns = scan_if_due(jobs, notified);
	int64_t poll_ns = poll_if_due(jobs), gpus_ns = gpu_watch_step(jobs);

	next_ns = MIN(next_ns, MIN(poll_ns, gpus_ns));
	if (!registry_look_up_owners(jobs, deadline_ns))
		next_ns = MIN(next_ns, registry_now(jobs) + SECOND_NS);
	int64_t now_ns = registry_now(jobs);
	bool check = now_ns >= jobs->checked_ns + SECOND_NS;

	jobs->checked_ns = check ? now_ns : jobs->checked_ns;
	pthread_mutex_lock(&jobs->lock);
	follow_layout(jobs);
	for (size_t i = 0; i < jobs->n; i++) {
		int64_t due_ns = job_is_running(jobs->items[i])
					 ? step_job(jobs, jobs->items[i], now_ns, check)
					 : INT64_MAX;

		next_ns = MIN(next_ns, due_ns);
	}
	registry_forget_old(jobs);
	pthread_mutex_unlock(&jobs->lock);
	log_drops(jobs, false);
	if (jobs->n_dropped > jobs->n_dropped_logged)
		next_ns = MIN(next_ns, jobs->drop_logged_ns + MINUTE_NS);
	return next_ns;
}

void jobs_apply_pauses(struct jobs *jobs, struct pauses *pauses, bool node_wide, struct idset *cpus)
{
	struct pause *all, ended;
	struct error err;
	uint64_t ticket;

	for (size_t i = 0, n = pauses_list(pauses, &all); i < n; i++) {
		const struct job *job = *all[i].job ? registry_find(jobs, all[i].job) : NULL;

		if (*all[i].job && (!job || !job_is_running(job)))
			(void)!pauses_remove(pauses, all[i].id, &ended, &ticket, &err);
		else if (job && job->in_segment && job->record->attribution == ATTRIBUTION_CPUS)
			IDSET_FOR_EACH(cpu, &job->record->cpus)
				idset_add(cpus, cpu);
	}
	free(all);
	if (node_wide == jobs->sample.paused)
		return;
	jobs->sample.paused = node_wide;
	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->n; i++)
		if (jobs->items[i]->counters)
			task_counters_pause(jobs->items[i]->counters, node_wide);
	pthread_mutex_unlock(&jobs->lock);
}

/*
 * Under a shorter interval, jobs are read only each tenth of a second, as anyone may see them, and
 * those without events each second.
 */
void jobs_sample(struct jobs *jobs)
{
	if (!jobs->n_in_segment)
		return;

	struct frame *tenth = ring_latest(jobs->ring, GRAIN_TENTH, UINT64_MAX);
	struct frame *second = ring_latest(jobs->ring, GRAIN_SECOND, UINT64_MAX);

	pthread_mutex_lock(&jobs->lock);
	int64_t now_ns = registry_now(jobs);

	for (size_t i = 0; i < jobs->n && tenth->seq > jobs->sampled_seq; i++) {
		struct job *job = jobs->items[i];
		const struct frame *tick = job->counters ? tenth : second;

		if (job->in_segment && !job->interval_ns && tick->seq > jobs->sampled_seq &&
		    tick->mono_ns > job->segment_start_ns)
			job_sample(job, now_ns, tick->wall_ns);
	}
	jobs->sampled_seq = MAX(jobs->sampled_seq, tenth->seq);
	pthread_mutex_unlock(&jobs->lock);
	frame_unref(tenth);
	frame_unref(second);
}

int jobs_take_usage(struct jobs *jobs, const char *id, struct job_viewer caller,
		    const struct run_usage *usage, struct error *err)
{
	pthread_mutex_lock(&jobs->lock);
	struct job *run = registry_find(jobs, id);
	bool found =
		run && run->record->kind == JOB_RUN && job_viewer_sees(caller, run->record->uid);

	if (found && job_is_running(run)) {
		/* Prometheus would take CPU time that falls for a restart. */
		double user = fmax(usage->user_seconds, run->run_usage.user_seconds);
		double system = fmax(usage->system_seconds, run->run_usage.system_seconds);

		run->run_usage = *usage;
		run->run_usage.user_seconds = user;
		run->run_usage.system_seconds = system;
		run->told_ns = registry_now(jobs);
		job_usage_take(&run->usage, run_usage_reading(usage, run->counters, run->told_ns));
	}
	pthread_mutex_unlock(&jobs->lock);
	return found ? 0 : job_unknown(id, err);
}

struct job_stats jobs_stats(struct jobs *jobs)
{
	pthread_mutex_lock(&jobs->lock);
	struct job_stats stats = { .untracked = jobs->n_skipped,
				   .generation = jobs->generation,
				   .dropped = jobs->n_dropped };

	for (size_t i = 0; i < jobs->n; i++) {
		const struct job *job = jobs->items[i];

		stats.running += job_is_running(job);
		stats.untracked += job->in_segment && job->record->attribution == ATTRIBUTION_NONE;
	}
	pthread_mutex_unlock(&jobs->lock);
	return stats;
}

struct xid_count *jobs_xid_counts(struct jobs *jobs, size_t *n)
{
	struct xid_count *copy = NULL;

	*n = 0;
	pthread_mutex_lock(&jobs->lock);
	ARRAY_FOR_EACH(known, jobs->gpus.counts, jobs->gpus.n_counts)
		*ARRAY_PUSH(copy, *n) = *known;
	pthread_mutex_unlock(&jobs->lock);
	return copy;
}

char *jobs_report_dir(struct jobs *jobs)
{
	pthread_mutex_lock(&jobs->lock);
	char *copy = xstrdup(jobs->report_dir);

	pthread_mutex_unlock(&jobs->lock);
	return copy;
}

static const struct job *find_run_above(const struct jobs *jobs, pid_t pid)
{
	struct process process;

	for (int depth = 0; depth < MAX_ANCESTORS && pid > 1; depth++, pid = process.parent) {
		if (!process_identify(jobs->host, pid, &process))
			break;
		for (size_t i = 0; i < jobs->n; i++)
			if (job_is_running(jobs->items[i]) && jobs->items[i]->process.pid == pid &&
			    jobs->items[i]->process.start_ticks == process.start_ticks)
				return jobs->items[i];
	}
	return NULL;
}

static const struct job *find_cgroup_job(const struct jobs *jobs, const char *memberships)
{
	for (size_t i = 0; i < jobs->n && memberships; i++)
		if (job_has_cgroup(jobs->items[i]) &&
		    cgroup_holds(jobs->items[i]->path, memberships))
			return jobs->items[i];
	return NULL;
}

void jobs_find_holder(struct jobs *jobs, const pid_t *lineage, size_t n, const char *memberships,
		      char out[static JOB_ID_SIZE])
{
	const struct job *found = NULL;

	pthread_mutex_lock(&jobs->lock);
	for (size_t depth = 0; depth < n && !found; depth++) {
		for (size_t i = 0; i < jobs->n; i++) {
			const struct job *job = jobs->items[i];

			if (job_is_running(job) && job->present &&
			    job->process.pid == lineage[depth])
				found = job;
		}
	}
	found = found ?: find_cgroup_job(jobs, memberships);
	snprintf(out, JOB_ID_SIZE, "%s", found ? found->record->id : "");
	pthread_mutex_unlock(&jobs->lock);
}

int jobs_resolve(struct jobs *jobs, const char *id, pid_t pid, bool owner,
		 char out[static JOB_ID_SIZE], struct error *err)
{
	if (strcmp(id, "self") != 0) {
		snprintf(out, JOB_ID_SIZE, "%s", id);
		return job_id_is_valid(id) ? 0 : job_unknown(id, err);
	}

	char *memberships = pid > 0 ? host_read_string(jobs->host, "/proc/%d/cgroup", pid) : NULL;

	pthread_mutex_lock(&jobs->lock);
	const struct job *found = owner ? NULL : find_run_above(jobs, pid);

	found = found ?: find_cgroup_job(jobs, memberships);
	snprintf(out, JOB_ID_SIZE, "%s", found ? found->record->id : "");
	pthread_mutex_unlock(&jobs->lock);
	free(memberships);
	if (found)
		return 0;
	return ERROR_FILL(err, "unknown_job", -ENOENT, 0, "%s",
			  pid > 0 ? "the calling process is in no job"
				  : "only the Unix socket can tell which job the caller is in");
}

void jobs_list(struct jobs *jobs, const struct job_filter *filter, struct job_list *list)
{
	struct job_filter any_state = *filter;

	any_state.running = any_state.finished = false;
	pthread_mutex_lock(&jobs->lock);
	for (size_t i = jobs->n; i-- > 0;) {
		struct job *job = jobs->items[i];

		if (job_filter_passes(filter, job->record))
			job_list_add(list, filter, registry_report(jobs, job, FIT_NODE_COUNTS));
		/* The database may still have it in another state. */
		if (job_filter_passes(&any_state, job->record))
			*ARRAY_PUSH(list->known, list->n_known) = job->record->key;
	}
	pthread_mutex_unlock(&jobs->lock);
}

int jobs_check_pause(struct jobs *jobs, const char *id, struct job_viewer viewer, bool ahead,
		     struct error *err)
{
	int status = 0;

	pthread_mutex_lock(&jobs->lock);
	const struct job *job = registry_find(jobs, id);

	if (!job || !job_is_running(job) || !job_viewer_sees(viewer, job->record->uid))
		status = job_unknown(id, err);
	else if (job->in_segment ? job->record->attribution != ATTRIBUTION_CPUS : !ahead)
		status = error_say(err, -EACCES,
				   "the job %s does not have its CPUs to itself, so pausing them "
				   "is for operators",
				   id);
	pthread_mutex_unlock(&jobs->lock);
	return status;
}
