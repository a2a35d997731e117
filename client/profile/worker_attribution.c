/*
 * A worker's sample goes under the lead that is nearest in time, of those at a line that has just
 * been seen to run the same routine, if there are any. Time alone is not enough: where threads
 * share a CPU, the caller stands still while its worker runs, and its samples before and after
 * often lie outside a short call.
 */
#include "client/profile/worker_attribution.h"

#include "base/alloc.h"
#include "base/parse.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define LONGEST_WAIT_NS (50 * MS_NS) /* for the next lead */
#define MEMORY_NS (250 * MS_NS)	     /* for which line runs a routine */
#define FIRST_WORKER_FRAME 2	     /* after the process and the label */

/* A worker's sample that waits for the next lead. */
struct errand {
	struct thread_sample sample;
	double seconds;
};

static struct thread_sample copy(const struct thread_sample *sample)
{
	return (struct thread_sample){ xmemdup(sample->frames, sample->n, sizeof(*sample->frames)),
				       sample->n, sample->time_ns };
}

static pid_t *find_thread(const struct worker_attribution *crew, pid_t thread)
{
	for (size_t i = 0; i < crew->n_own_threads; i++)
		if (crew->own_threads[i] == thread)
			return &crew->own_threads[i];
	return NULL;
}

bool worker_attribution_is_own(const struct worker_attribution *crew, pid_t thread)
{
	return find_thread(crew, thread) != NULL;
}

void worker_attribution_forget(struct worker_attribution *crew, pid_t thread)
{
	pid_t *found = find_thread(crew, thread);

	if (found)
		*found = crew->own_threads[--crew->n_own_threads];
}

/* Threads wait in the same functions of these, whatever the call. */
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
		const struct place *place = &profile->frames[worker->frames[i]];

		if (place->library && !manages_threads(place->library))
			return place->function;
	}
	return NULL;
}

static bool runs(const struct profile *profile, const struct lead *lead, const char *routine)
{
	for (size_t i = lead->depth; i < lead->sample.n; i++)
		if (profile->frames[lead->sample.frames[i]].function == routine)
			return true;
	return false;
}

struct sites {
	uint32_t list[CREW_LEADS];
	size_t n;
};

static bool has_site(const struct sites *sites, uint32_t site)
{
	for (size_t i = 0; i < sites->n; i++)
		if (sites->list[i] == site)
			return true;
	return false;
}

static uint64_t gap_between(const struct lead *lead, const struct thread_sample *worker)
{
	return MAX(lead->sample.time_ns, worker->time_ns) -
	       MIN(lead->sample.time_ns, worker->time_ns);
}

static void find_sites(const struct worker_attribution *crew, const struct thread_sample *worker,
		       const char *routine, struct sites *sites)
{
	sites->n = 0;
	for (size_t i = 0; routine && i < MIN(crew->n_leads, CREW_LEADS); i++) {
		const struct lead *lead = &crew->leads[i];

		if (gap_between(lead, worker) < MEMORY_NS && !has_site(sites, lead->site) &&
		    runs(crew->profile, lead, routine))
			sites->list[sites->n++] = lead->site;
	}
}

static const struct lead *choose_lead(const struct worker_attribution *crew,
				      const struct thread_sample *worker)
{
	const char *routine = routine_of(crew->profile, worker);
	const struct lead *best = NULL;
	uint64_t best_gap_ns = UINT64_MAX;
	struct sites sites;

	find_sites(crew, worker, routine, &sites);
	for (size_t i = 0; i < MIN(crew->n_leads, CREW_LEADS); i++) {
		const struct lead *lead = &crew->leads[i];
		uint64_t gap_ns = gap_between(lead, worker);

		if (routine && lead->logging)
			continue;
		if (gap_ns < best_gap_ns && (!sites.n || has_site(&sites, lead->site))) {
			best = lead;
			best_gap_ns = gap_ns;
		}
	}
	return best;
}

static void settle(const struct worker_attribution *crew, const struct errand *errand)
{
	const struct thread_sample *worker = &errand->sample;
	const struct lead *lead = choose_lead(crew, worker);
	uint32_t frames[2 * PROFILE_DEEPEST_STACK];
	size_t depth = lead ? lead->depth : 1;

	if (lead && lead->logging) {
		crew->profile->mkl_logging += errand->seconds;
		return;
	}
	crew->profile->samples++;
	memcpy(frames, lead ? lead->sample.frames : worker->frames, depth * sizeof(*frames));
	memcpy(frames + depth, worker->frames + 1, (worker->n - 1) * sizeof(*frames));
	profile_add_stack(crew->profile, frames, depth + worker->n - 1, errand->seconds);
}

void worker_attribution_settle(struct worker_attribution *crew)
{
	for (size_t i = 0; i < crew->n_errands; i++) {
		settle(crew, &crew->errands[i]);
		free(crew->errands[i].sample.frames);
	}
	free(crew->errands);
	crew->errands = NULL;
	crew->n_errands = 0;
}

void worker_attribution_add_lead(struct worker_attribution *crew, pid_t thread,
				 const struct lead *lead)
{
	if (!find_thread(crew, thread))
		*ARRAY_PUSH(crew->own_threads, crew->n_own_threads) = thread;
	if (!crew->leads)
		crew->leads = xcalloc(CREW_LEADS, sizeof(*crew->leads));

	struct lead *place = &crew->leads[crew->n_leads++ % CREW_LEADS];

	free(place->sample.frames);
	*place = (struct lead){ copy(&lead->sample), MIN(lead->depth, lead->sample.n), lead->site,
				lead->logging };
	worker_attribution_settle(crew);
}

void worker_attribution_add_worker(struct worker_attribution *crew, struct profile *profile,
				   const struct thread_sample *sample, double seconds)
{
	if (crew->n_errands && sample->time_ns > crew->errands[0].sample.time_ns + LONGEST_WAIT_NS)
		worker_attribution_settle(crew);
	crew->profile = profile;
	*ARRAY_PUSH(crew->errands, crew->n_errands) = (struct errand){ copy(sample), seconds };
}

void worker_attribution_free(struct worker_attribution *crew)
{
	worker_attribution_settle(crew);
	for (size_t i = 0; crew->leads && i < CREW_LEADS; i++)
		free(crew->leads[i].sample.frames);
	free(crew->leads);
	free(crew->own_threads);
	*crew = (struct worker_attribution){ 0 };
}
