/* Names each sample's stack, and hangs those of a library's own threads under the user's call. */
#include "client/profile/profiler.h"

#include "base/alloc.h"
#include "client/profile/mkl_logging.h"
#include "client/profile/symbolize.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define UNKNOWN_CALLERS "[callers unknown]"
#define MOST_PLACEHOLDERS 1000

/* Room for a lead and a worker's stack, with labels. */
#define DEEPEST_PART (PROFILE_DEEPEST_STACK / 2 - 4)

struct stack {
	uint32_t frames[PROFILE_DEEPEST_STACK];
	size_t n;
};

/*
 * Stands in stacks for callers beyond the copy that could not be read in time. The first that are
 * read later for that function and depth take its place.
 */
struct placeholder {
	double samples;
	struct stack *callers; /* NULL while they are unknown */
};

struct profiler {
	struct symbolizer naming;
	struct strset logged_routines; /* for mkl_logging_is_in() */
	struct strset cuts;
	struct placeholder
		*placeholders; /* for each cut; its frame has its number, from 1, as a line */
	const struct resolver *scene; /* of the sample in hand */
};

struct profiler *profiler_new(const char *source_folder)
{
	struct profiler *profiler = xzalloc(sizeof(*profiler));

	profiler->naming = (struct symbolizer){ profile_new(), { source_folder } };
	return profiler;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;
	profile_free(profiler->naming.profile);
	symbolizer_free(&profiler->naming);
	for (size_t i = 0; i < profiler->cuts.n; i++)
		free(profiler->placeholders[i].callers);
	free(profiler->placeholders);
	strset_free(&profiler->cuts);
	strset_free(&profiler->logged_routines);
	free(profiler);
}

static const struct named *name(struct profiler *profiler, const struct location *frame)
{
	return symbolizer_get(&profiler->naming, profiler->scene, frame);
}

static bool is_own(void *profiler, const struct location *frame)
{
	return name(profiler, frame)->own;
}

static void push(struct profiler *profiler, struct stack *stack, struct place place)
{
	stack->frames[stack->n++] = profile_add_frame(profiler->naming.profile, &place);
}

/* Of the n frames, as many of the innermost as there is room for. */
static void push_frames(struct profiler *profiler, struct stack *stack,
			const struct location *frames, size_t n, bool whole)
{
	size_t fitting = 0;

	for (size_t depth = 0; fitting < n; fitting++) {
		depth += name(profiler, &frames[fitting])->n;
		if (depth > DEEPEST_PART)
			break;
	}
	if (!whole || fitting < n)
		push(profiler, stack, (struct place){ UNKNOWN_CALLERS, .kind = FRAME_LABEL });
	while (fitting-- > 0) {
		const struct named *named = name(profiler, &frames[fitting]);

		memcpy(stack->frames + stack->n, named->frames, named->n * sizeof(*named->frames));
		stack->n += named->n;
	}
}

static void push_process(struct profiler *profiler, struct stack *stack)
{
	const char *program = profiler->scene->space->program;

	push(profiler, stack,
	     (struct place){ program ? basename(program) : NULL, .kind = FRAME_LABEL });
}

static void push_worker(struct profiler *profiler, struct stack *stack, const struct trace *trace)
{
	size_t n = trace->n;

	/* Leave out how libc starts a thread, so that the rest begins in the thread's library. */
	while (trace->whole && n && trace->frames[n - 1].image == trace->frames[trace->n - 1].image)
		n--;
	n = n ? n : trace->n;

	const struct mapping *home = trace->frames[n - 1].mapping;

	push_process(profiler, stack);
	push(profiler, stack,
	     (struct place){ "[worker thread]", home ? basename(home->path) : NULL,
			     .kind = FRAME_WORKER });
	push_frames(profiler, stack, trace->frames, n, true);
}

/* Returns whether it has pushed a placeholder, which the trace then needs. */
static bool take_cut(struct profiler *profiler, struct stack *stack, const struct trace *trace)
{
	size_t n = profiler->cuts.n;
	bool awaited = trace->n == trace->n_copied;
	char key[32];

	snprintf(key, sizeof(key), "%d %" PRIx64, profiler->scene->pid, trace->cut);
	if (!strset_has(&profiler->cuts, key) && (!awaited || n == MOST_PLACEHOLDERS))
		return false;
	size_t place = strset_add(&profiler->cuts, key);
	struct placeholder *holder =
		place == n ? ARRAY_PUSH(profiler->placeholders, n) : &profiler->placeholders[place];

	if (awaited) {
		holder->samples++;
		push(profiler, stack,
		     (struct place){ UNKNOWN_CALLERS, .line = (uint32_t)place + 1,
				     .kind = FRAME_LABEL });
	} else if (!holder->callers) {
		holder->callers = xzalloc(sizeof(*holder->callers));
		push_frames(profiler, holder->callers, trace->frames + trace->n_copied,
			    trace->n - trace->n_copied, trace->whole);
	}
	return awaited;
}

static void push_thread(struct profiler *profiler, struct stack *stack,
			struct worker_attribution *crew, const struct record *record,
			const struct trace *trace)
{
	push_process(profiler, stack);

	bool held = trace->cut && take_cut(profiler, stack, trace);
	size_t outer = stack->n;

	push_frames(profiler, stack, trace->frames, trace->n, trace->whole || held);

	size_t caller = profile_find_caller(profiler->naming.profile, stack->frames, stack->n);
	struct thread_sample sample = { stack->frames, stack->n, record->time_ns };

	/* If the caller is unknown, so is what the workers are working for. */
	if (caller < stack->n)
		worker_attribution_add_lead(
			crew, record->tid,
			&(struct lead){ sample, caller + 2, stack->frames[caller] });
	else if (record->tid == record->pid || worker_attribution_is_own(crew, record->tid))
		worker_attribution_add_lead(
			crew, record->tid,
			&(struct lead){ sample, outer, stack->frames[outer - 1] });
}

static bool is_logging(struct profiler *profiler, const struct trace *trace)
{
	const struct place *frames[TRACE_MOST_FRAMES];
	uint32_t numbers[TRACE_MOST_FRAMES];

	/* Naming may move the profile's frames. */
	for (size_t i = 0; i < trace->n; i++)
		numbers[i] = name(profiler, &trace->frames[i])->frames[0];
	for (size_t i = 0; i < trace->n; i++)
		frames[i] = &profiler->naming.profile->frames[numbers[i]];
	return mkl_logging_is_in(&profiler->logged_routines, frames, trace->n);
}

static void take_logging(struct profiler *profiler, struct worker_attribution *crew,
			 const struct record *record, double seconds)
{
	struct stack stack = { .n = 0 };

	push_process(profiler, &stack);
	worker_attribution_add_lead(
		crew, record->tid,
		&(struct lead){ .sample = { stack.frames, stack.n, record->time_ns },
				.logging = true });
	profiler->naming.profile->mkl_logging += seconds;
}

void profiler_take(struct profiler *profiler, struct unwinder *unwinder,
		   struct worker_attribution *crew, const struct record *record, double seconds,
		   struct trace *trace)
{
	struct profile *profile = profiler->naming.profile;
	bool in_kernel = record->sample.in_kernel;
	struct stack stack = { .n = 0 };
	size_t own = 0;

	profiler->scene = unwinder->calls.scene;
	unwind(unwinder, record, is_own, profiler, trace);
	if (is_logging(profiler, trace)) {
		take_logging(profiler, crew, record, seconds);
		return;
	}
	while (own < trace->n && !is_own(profiler, &trace->frames[own]))
		own++;
	/* A broken stack of one of the user's threads has a caller, which is not known. */
	bool worker = own == trace->n && record->tid != record->pid &&
		      (trace->whole || !worker_attribution_is_own(crew, record->tid));

	if (worker)
		push_worker(profiler, &stack, trace);
	else
		push_thread(profiler, &stack, crew, record, trace);
	if (in_kernel)
		push(profiler, &stack, (struct place){ PROFILE_KERNEL, PROFILE_KERNEL });
	if (worker)
		worker_attribution_add_worker(
			crew, profile,
			&(struct thread_sample){ stack.frames, stack.n, record->time_ns }, seconds);
	else
		profile_add_stack(profile, stack.frames, stack.n, seconds);
	profile->samples += !worker;
	profile->reread += trace->cut && own < trace->n;

	struct lack *inner = in_kernel ? NULL : name(profiler, trace->frames)->lack;
	struct lack *outer = own < trace->n ? name(profiler, &trace->frames[own])->lack : NULL;

	lack_count(inner);
	lack_count(outer == inner ? NULL : outer);
}

/* A placeholder follows the process's label. */
static void fill_placeholders(const struct profiler *profiler, struct profile *profile)
{
	uint32_t frames[2 * PROFILE_DEEPEST_STACK];

	for (size_t node = 1, end = profile->n_nodes; node < end && profiler->cuts.n; node++) {
		size_t n = profile_get_stack(profile, node, frames);
		const struct place *second = &profile->frames[n > 2 ? frames[1] : 0];
		const struct stack *callers =
			second->kind == FRAME_LABEL && second->line
				? profiler->placeholders[second->line - 1].callers
				: NULL;
		double seconds = profile->nodes[node].seconds;

		if (!callers || seconds <= 0)
			continue;
		memmove(frames + 1 + callers->n, frames + 2, (n - 2) * sizeof(*frames));
		memcpy(frames + 1, callers->frames, callers->n * sizeof(*frames));
		profile->nodes[node].seconds = 0;
		profile->seconds -= seconds;
		profile_add_stack(profile, frames, n - 1 + callers->n, seconds);
	}
	for (size_t i = 0; i < profiler->cuts.n; i++)
		profile->reread +=
			profiler->placeholders[i].callers ? profiler->placeholders[i].samples : 0;
}

struct profile *profiler_finish(struct profiler *profiler, struct strset *notes)
{
	struct profile *profile = profiler->naming.profile;

	fill_placeholders(profiler, profile);
	symbolizer_advise(&profiler->naming, notes);
	sources_quote(&profiler->naming.sources, profile, notes);
	profiler->naming.profile = NULL;
	return profile;
}
