/* Hands jobs to the database, and takes the running ones back after a restart. */
#include "daemon/jobs/registry.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

/* A daemon that is killed loses this much of a running job's totals, and its coverage says so. */
#define SAVE_NS (5 * MINUTE_NS)

#define STATE_FORMAT "{s:s,s:I,s:I,s:b,s:b,s:b,s:s,s:I,s:i,s:I,s:[ffffff]}"

static double to_json(double figure)
{
	return isnan(figure) ? -1 : figure;
}

static void from_json(struct usage *usage, const double *figures)
{
	usage->user_seconds = figures[0] < 0 ? NAN : figures[0];
	usage->system_seconds = figures[1] < 0 ? NAN : figures[1];
	usage->peak_bytes = figures[2] < 0 ? NAN : figures[2];
}

/* What finds a running job again. NULL for a path that is not UTF-8, whose job starts anew. */
static char *pack_state(const struct jobs *jobs, const struct job *job)
{
	const struct usage *now = &job->usage, *earlier = &job->earlier_usage;
	json_t *state =
		json_pack(STATE_FORMAT, "boot", jobs->boot_id, "start", (json_int_t)job->start_ns,
			  "seen", (json_int_t)job->seen_ns, "announced", job->announced, "present",
			  job->present, "placed", job->node_from != NULL, "path",
			  job->path ? job->path : "", "inode", (json_int_t)job->inode, "pid",
			  job->process.pid, "ticks", (json_int_t)job->process.start_ticks, "usage",
			  to_json(now->user_seconds), to_json(now->system_seconds),
			  to_json(now->peak_bytes), to_json(earlier->user_seconds),
			  to_json(earlier->system_seconds), to_json(earlier->peak_bytes));
	char *text = json_dumps(state, JSON_COMPACT);

	json_decref(state);
	return text;
}

/* False if the job cannot be running any more. */
static bool unpack_state(const struct jobs *jobs, struct job *job, const char *text)
{
	json_t *state = json_loads(text, 0, NULL);
	json_int_t start, seen, inode, ticks;
	const char *boot, *path;
	int announced, present, placed, pid;
	double usage[6];
	bool whole =
		json_unpack(state, STATE_FORMAT, "boot", &boot, "start", &start, "seen", &seen,
			    "announced", &announced, "present", &present, "placed", &placed, "path",
			    &path, "inode", &inode, "pid", &pid, "ticks", &ticks, "usage",
			    &usage[0], &usage[1], &usage[2], &usage[3], &usage[4], &usage[5]) == 0;
	bool same_boot = whole && strcmp(boot, jobs->boot_id) == 0;

	if (whole) {
		from_json(&job->usage, usage);
		from_json(&job->earlier_usage, usage + 3);
	}
	if (same_boot) {
		job->start_ns = start;
		job->seen_ns = seen;
		job->announced = announced;
		job->present = present;
		job->path = *path ? xstrdup(path) : NULL;
		job->inode = (uint64_t)inode;
		job->process = (struct process){ pid, .start_ticks = (uint64_t)ticks };
	}
	/* A daemon that was killed has not said that the job's last place has ended. */
	if (same_boot && placed)
		ARRAY_PUSH(job->places, job->n_places)->from_ns =
			host_now(jobs->host, CLOCK_REALTIME);
	json_decref(state);
	return same_boot;
}

static void restore(void *context, struct job_record *record, const char *state)
{
	struct jobs *jobs = context;
	struct job *job = *ARRAY_PUSH(jobs->items, jobs->n) = job_new(record->kind, record->id);

	job_record_free(job->record);
	job->record = record;
	job->saved_ns = registry_now(jobs);
	job->stored_as_running = job->unsaved = true;
	job->nameless = record->uid >= 0 && !record->user;
	if (!unpack_state(jobs, job, state)) {
		job->end_doubt_ns = SAVE_NS;
		record->wallclock = fmin(fmax(record->wallclock, 0), 1e9);
		record->stop_ns = record->start_ns + (int64_t)(record->wallclock * 1e9);
	}
}

void jobs_restore(struct jobs *jobs, struct store *store)
{
	pthread_mutex_lock(&jobs->lock);
	jobs->saving = true;
	jobs->last_key = store_last_job_key(store);
	store_running_jobs(store, restore, jobs);
	pthread_mutex_unlock(&jobs->lock);
}

struct saver {
	struct store *store;
	int64_t key;
};

static void save_interval(void *context, const struct frame *from, const struct frame *to)
{
	const struct saver *saver = context;

	job_queue_add_interval(store_job_queue(saver->store), saver->key, from, to);
}

static void save(struct jobs *jobs, struct job *job, struct store *store, int64_t now_ns)
{
	bool running = job_is_running(job);

	if (job->unsaved || (running && now_ns >= job->saved_ns + SAVE_NS)) {
		/* The next daemon counts on from a running job's, and would extend it again. */
		struct job_record *report =
			registry_report(jobs, job, running ? FIT_COVERAGE : FIT_NODE_COUNTS);

		job_queue_add(
			store_job_queue(store),
			(struct job_entry){ report, running ? pack_state(jobs, job) : NULL,
					    job->places, job->n_places,
					    job->own_to ? layout_ref(job->own_to->layout) : NULL });
		job->places = NULL;
		job->n_places = 0;
		job->unsaved = false;
		job->stored_as_running = running;
		job->saved_ns = now_ns;
	}
	if (job->own_saved != job->own_to) {
		ring_visit(job->ring, job->own_saved, job->own_to, true, save_interval,
			   &(struct saver){ store, job->record->key });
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
