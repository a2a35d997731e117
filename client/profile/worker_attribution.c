/*
 * A worker is a library's own thread, and a caller is a thread that runs the user's code. A
 * worker's sample is charged to the caller's sample that is nearest in time. If some call sites
 * were recently seen to run the worker's routine, only samples at those call sites are considered.
 *
 * Time alone is not enough: where threads share a CPU, the caller stands still while its worker
 * runs, and its samples before and after often lie outside a short call.
 */
#include "client/profile/worker_attribution.h"

#include "base/alloc.h"
#include "base/parse.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define LONGEST_WAIT_NS (50 * MS_NS) /* for the next caller's sample */
#define MEMORY_NS (250 * MS_NS)	     /* how long a call site is known to run a routine */
#define FIRST_WORKER_FRAME 2	     /* after the process and the label */

/* A worker's sample that waits for the next caller's sample. */
struct worker_sample {
	struct thread_sample sample;
	double seconds;
};

static struct thread_sample copy(const struct thread_sample *sample)
{
	return (struct thread_sample){ .frames = xmemdup(sample->frames, sample->n,
							 sizeof(*sample->frames)),
				       .n = sample->n,
				       .time_ns = sample->time_ns };
}

static pid_t *find_thread(const struct worker_attribution *workers, pid_t thread)
{
	for (size_t i = 0; i < workers->n_own_threads; i++)
		if (workers->own_threads[i] == thread)
			return &workers->own_threads[i];
	return NULL;
}

bool worker_attribution_is_own(const struct worker_attribution *workers, pid_t thread)
{
	return find_thread(workers, thread) != NULL;
}

void worker_attribution_forget(struct worker_attribution *workers, pid_t thread)
{
	pid_t *found = find_thread(workers, thread);

	if (found)
		*found = workers->own_threads[--workers->n_own_threads];
}

/* Threads wait in the same functions of these libraries, whatever the call. */
static bool manages_threads(const char *library)
{
	static const char *const names[] = { "libc.",	"libc-",   "libpthread",
					     "libgomp", "libiomp", "libomp.",
					     "libtbb",	"[",	   NULL };

	return name_starts_with_any(library, names);
}

/* The outermost function that the worker's loop has called to do work, or NULL if it is idle. */
static const char *routine_of(const struct profile *profile, const struct thread_sample *worker)
{
	for (size_t i = FIRST_WORKER_FRAME + 1; i < worker->n; i++) {
		const struct profile_frame *frame = &profile->frames[worker->frames[i]];

		if (frame->library && !manages_threads(frame->library))
			return frame->function;
	}
	return NULL;
}

static bool runs(const struct profile *profile, const struct caller_sample *caller,
		 const char *routine)
{
	for (size_t i = caller->depth; i < caller->sample.n; i++)
		if (profile->frames[caller->sample.frames[i]].function == routine)
			return true;
	return false;
}

struct call_sites {
	uint32_t list[MOST_CALLER_SAMPLES];
	size_t n;
};

static bool has_call_site(const struct call_sites *call_sites, uint32_t call_site)
{
	for (size_t i = 0; i < call_sites->n; i++)
		if (call_sites->list[i] == call_site)
			return true;
	return false;
}

static uint64_t gap_between(const struct caller_sample *caller, const struct thread_sample *worker)
{
	return MAX(caller->sample.time_ns, worker->time_ns) -
	       MIN(caller->sample.time_ns, worker->time_ns);
}

static void find_call_sites(const struct worker_attribution *workers,
			    const struct thread_sample *worker, const char *routine,
			    struct call_sites *call_sites)
{
	call_sites->n = 0;
	for (size_t i = 0; routine && i < MIN(workers->n_callers, MOST_CALLER_SAMPLES); i++) {
		const struct caller_sample *caller = &workers->callers[i];

		if (gap_between(caller, worker) < MEMORY_NS &&
		    !has_call_site(call_sites, caller->call_site) &&
		    runs(workers->profile, caller, routine))
			call_sites->list[call_sites->n++] = caller->call_site;
	}
}

static const struct caller_sample *choose_caller(const struct worker_attribution *workers,
						 const struct thread_sample *worker)
{
	const char *routine = routine_of(workers->profile, worker);
	const struct caller_sample *best = NULL;
	uint64_t best_gap_ns = UINT64_MAX;
	struct call_sites call_sites;

	find_call_sites(workers, worker, routine, &call_sites);
	for (size_t i = 0; i < MIN(workers->n_callers, MOST_CALLER_SAMPLES); i++) {
		const struct caller_sample *caller = &workers->callers[i];
		uint64_t gap_ns = gap_between(caller, worker);

		if (routine && caller->logging)
			continue;
		if (gap_ns < best_gap_ns &&
		    (!call_sites.n || has_call_site(&call_sites, caller->call_site))) {
			best = caller;
			best_gap_ns = gap_ns;
		}
	}
	return best;
}

static void settle(const struct worker_attribution *workers, const struct worker_sample *pending)
{
	const struct thread_sample *worker = &pending->sample;
	const struct caller_sample *caller = choose_caller(workers, worker);
	uint32_t frames[2 * PROFILE_DEEPEST_STACK];
	size_t depth = caller ? caller->depth : 1;

	if (caller && caller->logging) {
		workers->profile->mkl_logging += pending->seconds;
		return;
	}
	workers->profile->samples++;
	memcpy(frames, caller ? caller->sample.frames : worker->frames, depth * sizeof(*frames));
	memcpy(frames + depth, worker->frames + 1, (worker->n - 1) * sizeof(*frames));
	profile_add_stack(workers->profile, frames, depth + worker->n - 1, pending->seconds);
}

void worker_attribution_settle(struct worker_attribution *workers)
{
	for (size_t i = 0; i < workers->n_pending; i++) {
		settle(workers, &workers->pending[i]);
		free(workers->pending[i].sample.frames);
	}
	free(workers->pending);
	workers->pending = NULL;
	workers->n_pending = 0;
}

void worker_attribution_add_caller(struct worker_attribution *workers, pid_t thread,
				   const struct caller_sample *caller)
{
	if (!find_thread(workers, thread))
		*ARRAY_PUSH(workers->own_threads, workers->n_own_threads) = thread;
	if (!workers->callers)
		workers->callers = xcalloc(MOST_CALLER_SAMPLES, sizeof(*workers->callers));

	struct caller_sample *entry = &workers->callers[workers->n_callers++ % MOST_CALLER_SAMPLES];

	free(entry->sample.frames);
	*entry = (struct caller_sample){ .sample = copy(&caller->sample),
					 .depth = MIN(caller->depth, caller->sample.n),
					 .call_site = caller->call_site,
					 .logging = caller->logging };
	worker_attribution_settle(workers);
}

void worker_attribution_add_worker(struct worker_attribution *workers, struct profile *profile,
				   const struct thread_sample *sample, double seconds)
{
	if (workers->n_pending &&
	    sample->time_ns > workers->pending[0].sample.time_ns + LONGEST_WAIT_NS)
		worker_attribution_settle(workers);
	workers->profile = profile;
	*ARRAY_PUSH(workers->pending, workers->n_pending) =
		(struct worker_sample){ copy(sample), seconds };
}

void worker_attribution_free(struct worker_attribution *workers)
{
	worker_attribution_settle(workers);
	for (size_t i = 0; workers->callers && i < MOST_CALLER_SAMPLES; i++)
		free(workers->callers[i].sample.frames);
	free(workers->callers);
	free(workers->own_threads);
	*workers = (struct worker_attribution){ 0 };
}
