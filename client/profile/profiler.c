/* Names each sample's stack, and hangs those of a library's own threads under the user's call. */
#include "client/profile/profiler.h"

#include "base/alloc.h"
#include "client/profile/naming.h"

#include <string.h>
#include <sys/param.h>

/* Room for a lead and a worker's stack, with labels. */
#define DEEPEST_PART (PROFILE_DEEPEST_STACK / 2 - 4)

struct profiler {
	struct naming naming;
	const struct scene *scene; /* of the sample in hand */
};

struct stack {
	uint32_t frames[PROFILE_DEEPEST_STACK];
	size_t n;
};

struct profiler *profiler_new(const char *source_folder)
{
	struct profiler *profiler = xzalloc(sizeof(*profiler));

	profiler->naming = (struct naming){ profile_new(), { source_folder } };
	return profiler;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;
	profile_free(profiler->naming.profile);
	naming_free(&profiler->naming);
	free(profiler);
}

static const struct named *name(struct profiler *profiler, const struct location *frame)
{
	return naming_get(&profiler->naming, profiler->scene, frame);
}

static bool is_own(void *profiler, const struct location *frame)
{
	return name(profiler, frame)->own;
}

static void push(struct profiler *profiler, struct stack *stack, struct place place)
{
	stack->frames[stack->n++] = profile_add_frame(profiler->naming.profile, &place);
}

/* Of the trace's innermost n frames, as many as there is room for. */
static void push_trace(struct profiler *profiler, struct stack *stack, const struct trace *trace,
		       size_t n, bool whole)
{
	size_t fitting = 0;

	for (size_t depth = 0; fitting < n; fitting++) {
		depth += name(profiler, &trace->frames[fitting])->n;
		if (depth > DEEPEST_PART)
			break;
	}
	if (!whole || fitting < n)
		push(profiler, stack, (struct place){ "[callers unknown]", .kind = FRAME_LABEL });
	while (fitting-- > 0) {
		const struct named *named = name(profiler, &trace->frames[fitting]);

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

static void push_worker(struct profiler *profiler, struct stack *stack, const struct crew *crew,
			const struct trace *trace)
{
	size_t n = trace->n;

	/* Leave out how libc starts a thread, so that the rest begins in the thread's library. */
	while (trace->whole && n && trace->frames[n - 1].image == trace->frames[trace->n - 1].image)
		n--;
	n = n ? n : trace->n;

	const struct mapping *home = trace->frames[n - 1].mapping;

	stack->n = crew->lead_depth;
	if (crew->lead)
		memcpy(stack->frames, crew->lead, stack->n * sizeof(*crew->lead));
	else
		push_process(profiler, stack);
	push(profiler, stack,
	     (struct place){ "[worker thread]", home ? basename(home->path) : NULL,
			     .kind = FRAME_WORKER });
	push_trace(profiler, stack, trace, n, true);
}

static pid_t *find_thread(const struct crew *crew, pid_t thread)
{
	for (size_t i = 0; i < crew->n_own_threads; i++)
		if (crew->own_threads[i] == thread)
			return &crew->own_threads[i];
	return NULL;
}

static void take_lead(struct crew *crew, pid_t thread, const struct stack *stack, size_t caller)
{
	if (!find_thread(crew, thread))
		*ARRAY_PUSH(crew->own_threads, crew->n_own_threads) = thread;
	if (!crew->lead)
		crew->lead = xcalloc(PROFILE_DEEPEST_STACK, sizeof(*crew->lead));
	crew->lead_depth = MIN(caller + 2, stack->n);
	memcpy(crew->lead, stack->frames, crew->lead_depth * sizeof(*crew->lead));
}

void profiler_take(struct profiler *profiler, struct unwinder *unwinder, struct crew *crew,
		   const struct record *record, double seconds, struct trace *trace)
{
	struct profile *profile = profiler->naming.profile;
	struct stack stack = { .n = 0 };
	size_t own = 0;

	profiler->scene = unwinder->calls.scene;
	unwind(unwinder, record, is_own, profiler, trace);
	while (own < trace->n && !is_own(profiler, &trace->frames[own]))
		own++;

	/* A broken stack of one of the user's threads has a caller, which is not known. */
	if (own == trace->n && record->tid != record->pid &&
	    (trace->whole || !find_thread(crew, record->tid))) {
		push_worker(profiler, &stack, crew, trace);
	} else {
		push_process(profiler, &stack);
		push_trace(profiler, &stack, trace, trace->n, trace->whole);

		size_t caller = profile_find_caller(profile, stack.frames, stack.n);

		if (caller < stack.n) {
			take_lead(crew, record->tid, &stack, caller);
		} else if (record->tid == record->pid && crew->lead) {
			crew->lead_depth = 1; /* nor is it known what workers are working for */
		}
	}
	struct lack *leaf = name(profiler, trace->frames)->lack;

	if (!record->sample.in_kernel)
		lack_count(leaf);
	if (own < trace->n &&
	    (record->sample.in_kernel || name(profiler, &trace->frames[own])->lack != leaf))
		lack_count(name(profiler, &trace->frames[own])->lack);
	if (record->sample.in_kernel)
		push(profiler, &stack, (struct place){ PROFILE_KERNEL, PROFILE_KERNEL });
	profile_add_stack(profile, stack.frames, stack.n, seconds);
	profile->samples++;
	profile->reread += trace->reread && own < trace->n;
}

struct profile *profiler_finish(struct profiler *profiler, struct names *notes)
{
	struct profile *profile = profiler->naming.profile;

	naming_advise(&profiler->naming, notes);
	sources_quote(&profiler->naming.sources, profile, notes);
	profiler->naming.profile = NULL;
	return profile;
}

void crew_forget(struct crew *crew, pid_t thread)
{
	pid_t *found = find_thread(crew, thread);

	if (found)
		*found = crew->own_threads[--crew->n_own_threads];
}

void crew_free(struct crew *crew)
{
	free(crew->own_threads);
	free(crew->lead);
	*crew = (struct crew){ 0 };
}
