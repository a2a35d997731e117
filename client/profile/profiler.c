/* Adds each sample's stack to a profile. Time that only MKL_VERBOSE causes is kept apart. */
#include "client/profile/profiler.h"

#include "base/alloc.h"
#include "base/text.h"
#include "client/profile/symbolize.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define UNKNOWN_CALLERS "[callers unknown]"
#define MOST_PLACEHOLDERS 1000

/* Room for a caller's and a worker's stack, with labels. */
#define DEEPEST_PART (PROFILE_DEEPEST_STACK / 2 - 4)

struct frame_stack {
	uint32_t frames[PROFILE_DEEPEST_STACK];
	size_t n;
};

/*
 * A frame that stands for callers which lay beyond the stack's copy and could not be read in time.
 * The first callers that are read later for that function and depth replace the placeholder.
 */
struct placeholder {
	double samples;
	struct frame_stack *callers; /* NULL while they are unknown */
};

struct profiler {
	struct symbolizer symbolizer;
	struct strset logged_routines; /* for is_mkl_logging() */
	struct strset cuts;
	/* One for each cut. A placeholder's frame has the index plus 1 as its line. */
	struct placeholder *placeholders;
	const struct resolver *resolver; /* of the current sample */
};

struct profiler *profiler_new(const char *source_folder)
{
	struct profiler *profiler = xzalloc(sizeof(*profiler));

	symbolizer_init(&profiler->symbolizer, profile_new(), source_folder);
	return profiler;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;
	profile_free(profiler->symbolizer.profile);
	symbolizer_free(&profiler->symbolizer);
	for (size_t i = 0; i < profiler->cuts.n; i++)
		free(profiler->placeholders[i].callers);
	free(profiler->placeholders);
	strset_free(&profiler->cuts);
	strset_free(&profiler->logged_routines);
	free(profiler);
}

static const struct symbolized *symbolize(struct profiler *profiler,
					  const struct code_location *frame)
{
	return symbolizer_get(&profiler->symbolizer, profiler->resolver, frame);
}

static bool is_own(void *profiler, const struct code_location *frame)
{
	return symbolize(profiler, frame)->own;
}

static void push(struct profiler *profiler, struct frame_stack *stack, struct profile_frame frame)
{
	stack->frames[stack->n++] = profile_add_frame(profiler->symbolizer.profile, &frame);
}

/* Pushes as many of the innermost frames as there is room for. */
static void push_frames(struct profiler *profiler, struct frame_stack *stack,
			const struct code_location *frames, size_t n, bool whole)
{
	size_t fitting = 0;

	for (size_t depth = 0; fitting < n; fitting++) {
		depth += symbolize(profiler, &frames[fitting])->n;
		if (depth > DEEPEST_PART)
			break;
	}
	if (!whole || fitting < n)
		push(profiler, stack,
		     (struct profile_frame){ .function = UNKNOWN_CALLERS, .kind = FRAME_LABEL });
	while (fitting-- > 0) {
		const struct symbolized *symbolized = symbolize(profiler, &frames[fitting]);

		memcpy(stack->frames + stack->n, symbolized->frames,
		       symbolized->n * sizeof(*symbolized->frames));
		stack->n += symbolized->n;
	}
}

static void push_process(struct profiler *profiler, struct frame_stack *stack)
{
	const char *program = profiler->resolver->maps->program;

	push(profiler, stack,
	     (struct profile_frame){ .function = program ? basename(program) : NULL,
				     .kind = FRAME_LABEL });
}

static void push_worker(struct profiler *profiler, struct frame_stack *stack,
			const struct stack_trace *trace)
{
	size_t n = trace->n;

	/* Leave out how libc starts a thread, so that the rest begins in the thread's library. */
	while (trace->whole && n && trace->frames[n - 1].image == trace->frames[trace->n - 1].image)
		n--;
	n = n ? n : trace->n;

	const struct mapping *home = trace->frames[n - 1].mapping;

	push_process(profiler, stack);
	push(profiler, stack,
	     (struct profile_frame){ .function = "[worker thread]",
				     .library = home ? basename(home->path) : NULL,
				     .kind = FRAME_WORKER });
	push_frames(profiler, stack, trace->frames, n, true);
}

/* For a trace that was cut by the end of the copy. Returns whether a placeholder was pushed. */
static bool take_cut(struct profiler *profiler, struct frame_stack *stack,
		     const struct stack_trace *trace)
{
	size_t n = profiler->cuts.n;
	bool awaited = trace->n == trace->n_copied;
	char key[32];

	snprintf(key, sizeof(key), "%d %" PRIx64, profiler->resolver->pid, trace->cut);
	if (!strset_has(&profiler->cuts, key) && (!awaited || n == MOST_PLACEHOLDERS))
		return false;
	size_t index = strset_add(&profiler->cuts, key);
	struct placeholder *holder =
		index == n ? ARRAY_PUSH(profiler->placeholders, n) : &profiler->placeholders[index];

	if (awaited) {
		holder->samples++;
		push(profiler, stack,
		     (struct profile_frame){ .function = UNKNOWN_CALLERS,
					     .line = (uint32_t)index + 1,
					     .kind = FRAME_LABEL });
	} else if (!holder->callers) {
		holder->callers = xzalloc(sizeof(*holder->callers));
		push_frames(profiler, holder->callers, trace->frames + trace->n_copied,
			    trace->n - trace->n_copied, trace->whole);
	}
	return awaited;
}

static void push_thread(struct profiler *profiler, struct frame_stack *stack,
			struct worker_attribution *workers, const struct perf_record *record,
			const struct stack_trace *trace)
{
	push_process(profiler, stack);

	bool held = trace->cut && take_cut(profiler, stack, trace);
	size_t outer = stack->n;

	push_frames(profiler, stack, trace->frames, trace->n, trace->whole || held);

	size_t caller = profile_find_caller(profiler->symbolizer.profile, stack->frames, stack->n);
	struct thread_sample sample = { .frames = stack->frames,
					.n = stack->n,
					.time_ns = record->time_ns };

	/* If the caller is unknown, so is what the workers are working for. */
	if (caller < stack->n)
		worker_attribution_add_caller(
			workers, record->tid,
			&(struct caller_sample){ .sample = sample,
						 .depth = caller + 2,
						 .call_site = stack->frames[caller] });
	else if (record->tid == record->pid || worker_attribution_is_own(workers, record->tid))
		worker_attribution_add_caller(
			workers, record->tid,
			&(struct caller_sample){ .sample = sample,
						 .depth = outer,
						 .call_site = stack->frames[outer - 1] });
}

/*
 * With MKL_VERBOSE, each routine of MKL's interface reads the clock, does its work, reads the clock
 * again, formats its arguments and prints the record. The names are those of MKL 2025.3.
 */
static bool serves_only_the_log(const struct profile_frame *frame)
{
	static const char *const names[] = {
		"mkl_serv_print_verbose_", "mkl_serv_iface_print_verbose_", "dfti_compute_verbose",
		"mkl_dft_dfti_verbose",	   "generate_verbose_string_",	    NULL
	};

	return name_starts_with_any(frame->function, names);
}

static bool reads_clock(const struct profile_frame *frame)
{
	static const char *const names[] = { "mkl_serv_dsecnd", "mkl_serv_iface_dsecnd", NULL };

	return name_starts_with_any(frame->function, names);
}

static bool formats(const struct profile_frame *frame)
{
	return frame->function && string_after(frame->function, "mkl_serv_snprintf_s");
}

/*
 * The program may call dsecnd() itself, and PARDISO times its phases with it. Only in a program
 * with a static MKL and no source lines can the user's frames not be told from MKL's.
 */
static bool is_logged_routine(const struct profile_frame *caller,
			      const struct profile_frame *callee)
{
	static const char *const others[] = { "mkl_pds_", "dsecnd", NULL };
	bool in_mkl = caller->library == callee->library ||
		      (caller->library && string_after(caller->library, "libmkl_"));

	return in_mkl && !caller->path && !name_starts_with_any(caller->function, others);
}

/* Such a routine only hands its work on. Its own time goes into clearing and filling the record. */
static bool is_in_body(const struct strset *routines, const struct profile_frame *const *frames,
		       size_t n)
{
	static const char *const helpers[] = { "memset", "__memset", "[PLT]", NULL };
	const char *function =
		frames[n > 1 && name_starts_with_any(frames[0]->function, helpers)]->function;

	return function && strset_has(routines, function);
}

/*
 * Whether a stack, innermost frame first, is one that only MKL_VERBOSE causes. routines starts
 * empty, and collects the functions of MKL that were seen to format a record.
 */
static bool is_mkl_logging(struct strset *routines, const struct profile_frame *const *frames,
			   size_t n)
{
	for (size_t i = 0; i < n; i++) {
		const struct profile_frame *frame = frames[i];

		if (serves_only_the_log(frame))
			return true;
		if (i + 1 == n || !(reads_clock(frame) || formats(frame)) ||
		    !is_logged_routine(frames[i + 1], frame))
			continue;
		if (formats(frame) && frames[i + 1]->function)
			strset_add(routines, frames[i + 1]->function);
		return true;
	}
	return n > 0 && is_in_body(routines, frames, n);
}

static bool is_logging(struct profiler *profiler, const struct stack_trace *trace)
{
	const struct profile_frame *frames[TRACE_MOST_FRAMES];
	uint32_t numbers[TRACE_MOST_FRAMES];

	/* Symbolizing may move the profile's frames. */
	for (size_t i = 0; i < trace->n; i++)
		numbers[i] = symbolize(profiler, &trace->frames[i])->frames[0];
	for (size_t i = 0; i < trace->n; i++)
		frames[i] = &profiler->symbolizer.profile->frames[numbers[i]];
	return is_mkl_logging(&profiler->logged_routines, frames, trace->n);
}

static void take_logging(struct profiler *profiler, struct worker_attribution *workers,
			 const struct perf_record *record, double seconds)
{
	struct frame_stack stack = { .n = 0 };

	push_process(profiler, &stack);
	worker_attribution_add_caller(
		workers, record->tid,
		&(struct caller_sample){ .sample = { .frames = stack.frames,
						     .n = stack.n,
						     .time_ns = record->time_ns },
					 .logging = true });
	profiler->symbolizer.profile->mkl_logging += seconds;
}

void profiler_take(struct profiler *profiler, struct unwinder *unwinder,
		   struct worker_attribution *workers, const struct perf_record *record,
		   double seconds, struct stack_trace *trace)
{
	struct profile *profile = profiler->symbolizer.profile;
	bool in_kernel = record->sample.in_kernel;
	struct frame_stack stack = { .n = 0 };
	size_t own = 0;

	profiler->resolver = unwinder->resolver;
	unwind(unwinder, record, is_own, profiler, trace);
	if (is_logging(profiler, trace)) {
		take_logging(profiler, workers, record, seconds);
		return;
	}
	while (own < trace->n && !is_own(profiler, &trace->frames[own]))
		own++;
	/* A broken stack of one of the user's threads has a caller, which is not known. */
	bool worker = own == trace->n && record->tid != record->pid &&
		      (trace->whole || !worker_attribution_is_own(workers, record->tid));

	if (worker)
		push_worker(profiler, &stack, trace);
	else
		push_thread(profiler, &stack, workers, record, trace);
	if (in_kernel)
		push(profiler, &stack,
		     (struct profile_frame){ .function = PROFILE_KERNEL,
					     .library = PROFILE_KERNEL });
	if (worker)
		worker_attribution_add_worker(workers, profile,
					      &(struct thread_sample){ .frames = stack.frames,
								       .n = stack.n,
								       .time_ns = record->time_ns },
					      seconds);
	else
		profile_add_stack(profile, stack.frames, stack.n, seconds);
	profile->samples += !worker;
	profile->reread += trace->cut && own < trace->n;

	size_t inner = in_kernel ? 0 : symbolize(profiler, trace->frames)->advice;
	size_t outer = own < trace->n ? symbolize(profiler, &trace->frames[own])->advice : 0;

	profiler->symbolizer.advised_samples[inner]++;
	profiler->symbolizer.advised_samples[outer] += outer != inner;
}

/* A placeholder follows the process's label. */
static void fill_placeholders(const struct profiler *profiler, struct profile *profile)
{
	uint32_t frames[2 * PROFILE_DEEPEST_STACK];

	for (size_t node = 1, end = profile->n_nodes; node < end && profiler->cuts.n; node++) {
		size_t n = profile_get_stack(profile, node, frames);
		const struct profile_frame *second = &profile->frames[n > 2 ? frames[1] : 0];
		const struct frame_stack *callers =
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
	struct profile *profile = profiler->symbolizer.profile;

	fill_placeholders(profiler, profile);
	symbolizer_advise(&profiler->symbolizer, notes);
	source_files_quote(&profiler->symbolizer.sources, profile, notes);
	profiler->symbolizer.profile = NULL;
	return profile;
}
