/*
 * Saves jobs, and restores the running ones after a restart. Beside the database there is the
 * checkpoint, a file with the totals that /metrics last showed: {"KEY": {"report": TEXT, "state":
 * TEXT}}. It is never synced, since it only has to outlast a daemon that is killed between saves.
 */
#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/jobs/jobs.h"
#include "daemon/jobs/registry.h"
#include "job/report_reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A daemon that is killed loses up to this much of a job's totals, and its coverage says so. */
#define SAVE_NS (5 * MINUTE_NS)
#define COMMIT_NS MINUTE_NS /* within which a job that was queued is taken to be on the disk */

#define NOT_SAVED "the daemon ended before it had saved a value, and a run is not counted again"

#define FIRST_MEMBERS "s:s,s:I,s:I,s:b,s:b,s:b,s:s,s:I,s:i,s:I"

/* What the next daemon needs to resume a running job, beside its meter. Times are monotonic. */
struct restart_state {
	const char *boot, *path;
	json_int_t start, seen, inode, ticks;
	int announced, present, in_segment, pid;

	/* The first release did not have these. */
	json_int_t saved, start_uncertainty, end_uncertainty;
	int stopped; /* the daemon counted nothing after this */
	int checkpointed, counters_lost;

	json_t *json; /* which the strings belong to */
};

/* NULL for a path that is not UTF-8, whose job starts anew. */
static char *pack_state(const struct jobs *jobs, const struct job *job)
{
	json_t *state = json_pack(
		"{" FIRST_MEMBERS ",s:I,s:I,s:I,s:b,s:b,s:b}", "boot", jobs->boot_id, "start",
		(json_int_t)job->start_ns, "seen", (json_int_t)job->seen_ns, "announced",
		job->announced, "present", job->present, "placed", job->node_from != NULL, "path",
		job->path ? job->path : "", "inode", (json_int_t)job->inode, "pid",
		job->process.pid, "ticks", (json_int_t)job->process.start_ticks, "saved",
		(json_int_t)registry_now(jobs), "start_doubt",
		(json_int_t)job->start_uncertainty_ns, "end_doubt",
		(json_int_t)job->end_uncertainty_ns, "stopped", jobs->stopped, "checkpointed",
		job->checkpointed, "counters_lost", job->counters_lost);

	cgroup_meter_save(&job->meter, state);
	char *text = json_dumps(state, JSON_COMPACT);

	json_decref(state);
	return text;
}

/* boot is NULL if the text cannot be parsed. The caller releases the member json. */
static struct restart_state unpack_state(const char *text)
{
	struct restart_state s = { .json = json_loads(text, 0, NULL) };

	if (json_unpack(s.json, "{" FIRST_MEMBERS ",s?I,s?I,s?I,s?b,s?b,s?b}", "boot", &s.boot,
			"start", &s.start, "seen", &s.seen, "announced", &s.announced, "present",
			&s.present, "placed", &s.in_segment, "path", &s.path, "inode", &s.inode,
			"pid", &s.pid, "ticks", &s.ticks, "saved", &s.saved, "start_doubt",
			&s.start_uncertainty, "end_doubt", &s.end_uncertainty, "stopped",
			&s.stopped, "checkpointed", &s.checkpointed, "counters_lost",
			&s.counters_lost) < 0)
		return (struct restart_state){ .json = s.json };
	s.saved = MAX(s.saved, s.seen);
	return s;
}

static bool is_of_boot(const struct restart_state *state, const char *boot)
{
	return state->boot && boot && strcmp(state->boot, boot) == 0;
}

/* The job ends as it was last saved, though it may have run until the node went down. */
static void end_at_reboot(const struct jobs *jobs, struct job *job,
			  const struct restart_state *state)
{
	struct job_record *record = job->record;
	int64_t boot_ns =
		host_now(jobs->host, CLOCK_REALTIME) - host_now(jobs->host, CLOCK_BOOTTIME);

	record->wallclock = fmin(fmax(record->wallclock, 0), 1e9);
	record->stop_ns = record->start_ns + (int64_t)(record->wallclock * 1e9);
	job->end_uncertainty_ns = boot_ns > record->stop_ns ? boot_ns - record->stop_ns : SAVE_NS;
	if (state->present)
		cgroup_meter_close(&job->meter, state->saved + job->end_uncertainty_ns);
}

static void resume(const struct jobs *jobs, struct job *job, const struct restart_state *state)
{
	const struct job_row *memory = job_record_find(job->record, ROW_MEMORY_USED);

	/* The first release saved the node's, which must not be mixed with the job's own. */
	if (memory && memory->result.flags >> FLAG_SHARED & 1 && job->record->kind != JOB_RUN)
		job_record_set_figure(job->record, ROW_MEMORY_USED,
				      result_missing(REASON_LOST, NULL, 0));
	job->start_ns = state->start;
	job->seen_ns = state->seen;
	job->end_uncertainty_ns = state->end_uncertainty;
	job->announced = state->announced;
	job->present = state->present;
	job->path = *state->path ? xstrdup(state->path) : NULL;
	job->inode = (uint64_t)state->inode;
	job->process = (struct process){ .pid = state->pid, .start_ticks = (uint64_t)state->ticks };
	if (job->present || job->record->kind == JOB_RUN)
		return;
	/* A batch job that was between two steps may have had further ones meanwhile. */
	job->end_uncertainty_ns = registry_now(jobs) - job->seen_ns;
	cgroup_meter_open(&job->meter, state->saved);
	cgroup_meter_close(&job->meter, registry_now(jobs));
}

static void mark_waiting_rows_lost(struct job_record *run)
{
	const struct result lost = result_missing(REASON_LOST, NOT_SAVED, 0);

	ARRAY_FOR_EACH(row, run->rows, run->n_rows)
		if (row->result.reason == REASON_WARMING_UP)
			job_record_set(run, row->metric, row->unit, false, &lost);
}

static struct job *restore_job(struct jobs *jobs, struct job_record *record,
			       const struct restart_state *state)
{
	struct job *job = *ARRAY_PUSH(jobs->items, jobs->n) = job_new(record->kind, record->id);

	job_record_free(job->record);
	job->record = record;
	job->saved_ns = registry_now(jobs);
	job->follower.settled_ns = host_now(jobs->host, CLOCK_REALTIME);
	job->stored_as_running = job->unsaved = true;
	job->needs_user_name = record->uid >= 0 && !record->user;
	job->start_uncertainty_ns = state->start_uncertainty;
	job->checkpointed = state->checkpointed;
	job->counters_lost = state->counters_lost;
	cgroup_meter_restore(&job->meter, state->json, state->start, state->seen);
	if (record->kind == JOB_RUN)
		mark_waiting_rows_lost(record);
	if (is_of_boot(state, jobs->boot_id))
		resume(jobs, job, state);
	else
		end_at_reboot(jobs, job, state);
	return job;
}

static void add_entries(struct text *out, const struct job_queue *jobs)
{
	struct text report = { 0 };

	text_add(out, "{");
	for (size_t i = 0; i < jobs->n_entries; i++) {
		const struct job_entry *entry = &jobs->entries[i];

		text_clear(&report);
		job_record_add_json(entry->report, NULL, &report);
		text_printf(out, "%s\"%" PRId64 "\":{\"report\":", i ? "," : "",
			    entry->report->key);
		text_add_json(out, report.data);
		json_add_string(out, "state", entry->state);
		text_add(out, "}");
	}
	text_add(out, "}");
	text_free(&report);
}

/* Others must not read it, since it has every user's jobs. */
static int write_private(const char *path, const struct text *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	ssize_t n = write(fd, text->data, text->length);
	int status = n < 0 ? -errno : (size_t)n < text->length ? -ENOSPC : 0;

	close(fd);
	return status;
}

/* Replaces the file with the entries' reports and states. After a failure there is no file. */
static int checkpoint_write(const char *path, const struct job_queue *jobs, struct error *err)
{
	char *draft = xasprintf("%s.new", path);
	struct text text = { 0 };

	add_entries(&text, jobs);
	int status = write_private(draft, &text);

	if (status == 0 && rename(draft, path) < 0)
		status = -errno;
	if (status < 0) {
		unlink(draft);
		unlink(path);
	}
	text_free(&text);
	free(draft);
	return status < 0 ? error_set(err, status, "cannot write %s", path) : 0;
}

/* The caller owns the report, which is NULL if there is none. *state belongs to the checkpoint. */
static struct job_record *checkpoint_find(const json_t *checkpoint, int64_t key, const char **state)
{
	char name[24];

	snprintf(name, sizeof(name), "%" PRId64, key);

	const json_t *entry = json_object_get(checkpoint, name);
	const char *text = json_string_value(json_object_get(entry, "report"));
	struct job_record *report = text ? job_record_from_json(text) : NULL;

	if (report)
		report->key = key;
	*state = json_string_value(json_object_get(entry, "state"));
	return report;
}

struct restorer {
	struct jobs *jobs;
	struct store *store;
	json_t *checkpoint;
};

static void restore(void *context, struct job_record *stored, const char *state_text)
{
	const struct restorer *restorer = context;
	struct jobs *jobs = restorer->jobs;
	const char *scraped_text = NULL;
	struct job_record *scraped =
		checkpoint_find(restorer->checkpoint, stored->key, &scraped_text);

	/* It has ended, and the daemon was killed before the next flush. */
	if (scraped && scraped->stop_ns) {
		job_queue_add(store_job_queue(restorer->store),
			      (struct job_entry){ .report = scraped });
		job_record_free(stored);
		return;
	}

	struct restart_state state = unpack_state(state_text),
			     scraped_state = unpack_state(scraped_text);
	bool same_boot = is_of_boot(&state, jobs->boot_id);
	bool has_checkpoint = scraped && is_of_boot(&scraped_state, state.boot);
	bool newer = has_checkpoint && scraped_state.saved > state.saved;
	struct job *job =
		restore_job(jobs, newer ? scraped : stored, newer ? &scraped_state : &state);

	job->counters_lost |=
		!has_checkpoint && !state.stopped && (state.checkpointed || !same_boot);
	/* A daemon that was killed has not recorded the end of the job's last segment. */
	if (same_boot && state.in_segment)
		ARRAY_PUSH(job->segments, job->n_segments)->from_ns =
			host_now(jobs->host, CLOCK_REALTIME);
	job_record_free(newer ? stored : scraped);
	json_decref(state.json);
	json_decref(scraped_state.json);
}

void jobs_restore(struct jobs *jobs, struct store *store, const char *run_dir)
{
	char *path = xasprintf("%s/jobs.json", run_dir);
	struct restorer restorer = { .jobs = jobs,
				     .store = store,
				     .checkpoint = json_load_file(path, 0, NULL) };

	pthread_mutex_lock(&jobs->lock);
	jobs->saving = true;
	jobs->checkpoint_path = path;
	jobs->last_key = store_last_job_key(store);
	store_running_jobs(store, restore, &restorer);
	pthread_mutex_unlock(&jobs->lock);
	json_decref(restorer.checkpoint);
}

/* The next daemon resumes from a running job's report, so its counts are not extrapolated. */
static struct job_entry make_entry(struct jobs *jobs, struct job *job)
{
	if (!job_is_running(job))
		return (struct job_entry){ .report = registry_report(jobs, job, FIT_NODE_COUNTS) };
	return (struct job_entry){ .report = registry_report(jobs, job, FIT_COVERAGE),
				   .state = pack_state(jobs, job) };
}

static bool needs_checkpoint(const struct job *job, int64_t now_ns)
{
	return job_is_running(job) || job->stored_as_running ||
	       (job->checkpointed && (job->unsaved || now_ns < job->saved_ns + COMMIT_NS));
}

void jobs_checkpoint(struct jobs *jobs)
{
	struct job_queue entries = { 0 };
	struct error err;

	pthread_mutex_lock(&jobs->lock);
	bool due = jobs->checkpoint_path &&
		   (jobs->checkpoint_stale || jobs->checkpoint_generation != jobs->generation);

	jobs->checkpoint_stale = false;
	jobs->checkpoint_generation = jobs->generation;
	for (size_t i = 0; i < jobs->n && due; i++) {
		struct job *job = jobs->items[i];

		if (!needs_checkpoint(job, registry_now(jobs)))
			continue;
		job->unsaved |= !job->checkpointed;
		job->checkpointed = true;
		job_queue_add(&entries, make_entry(jobs, job));
	}
	pthread_mutex_unlock(&jobs->lock);
	if (!due)
		return;

	bool failed = checkpoint_write(jobs->checkpoint_path, &entries, &err) < 0;

	if (failed && !jobs->checkpoint_failed)
		log_warning("%s; if the daemon is killed, /metrics will lack the jobs' counters",
			    err.text);
	jobs->checkpoint_failed = failed;
	job_queue_free(&entries);
}

struct saver {
	struct store *store;
	const struct job_record *job;
};

static void save_interval(void *context, const struct frame *from, const struct frame *to)
{
	const struct saver *saver = context;

	job_queue_add_interval(store_job_queue(saver->store), saver->job, from, to);
}

static void save(struct jobs *jobs, struct job *job, struct store *store, int64_t now_ns)
{
	bool running = job_is_running(job);

	if (job->unsaved || (running && now_ns >= job->saved_ns + SAVE_NS)) {
		struct job_entry entry = make_entry(jobs, job);

		entry.segments = job->segments;
		entry.n_segments = job->n_segments;
		entry.layout = job->own_to ? layout_ref(job->own_to->layout) : NULL;
		job_queue_add(store_job_queue(store), entry);
		job->segments = NULL;
		job->n_segments = 0;
		job->unsaved = false;
		job->stored_as_running = running;
		job->saved_ns = now_ns;
	}
	if (job->own_saved != job->own_to) {
		ring_visit(job->ring, job->own_saved, job->own_to, true, save_interval,
			   &(struct saver){ .store = store, .job = job->record });
		frame_unref(job->own_saved);
		job->own_saved = frame_ref(job->own_to);
	}
}

/* Queueing does no I/O, so the lock is never held while the disk is waited for. */
void jobs_save(void *context, struct store *store)
{
	struct jobs *jobs = context;
	int64_t now_ns = registry_now(jobs);

	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->n; i++)
		save(jobs, jobs->items[i], store, now_ns);
	pthread_mutex_unlock(&jobs->lock);
}
