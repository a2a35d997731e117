/*
 * Unwinds by call-frame information. Hand-written kernels have none, or one that is wrong, so from
 * there it searches the stack for the return address. Stacks are full of stale ones; the live one
 * is the nearest from which every call, up to the start of the thread, leads to the frame below.
 */
#include "client/profile/unwind.h"

#include "base/host.h"
#include "base/text.h"
#include "client/profile/cfi.h"

#include <string.h>
#include <sys/param.h>

#define WORD sizeof(uint64_t)
#define MOST_STEPS 3000 /* for one sample, over all the chains that are tried */
#define STEPS_OF_A_SEARCH 100
#define MOST_NESTED_SEARCHES 3
#define LARGEST_GUESSED_FRAME (8 << 20)
#define MOST_WINDOWS 8
#define SAVED_REGISTER_SLOTS 32 /* below a return address */

/* libc calls main, or a thread's function, through a pointer, and from at most this deep. */
#define STARTUP_FRAMES 3

enum chain_end {
	WHOLE,
	CUT,
	NO_RULE,
	WRONG,
};

/* How many of a chain's links are checked against the calls. */
enum call_checks {
	CHECK_NONE,
	CHECK_FIRST,
	CHECK_ALL,
};

struct stack_walk {
	struct unwinder *unwinder;
	struct resolver *resolver;
	const struct stack_sample *sample;
	uint64_t time_ns;
	unwind_own_fn *is_own;
	void *context;
	struct stack_trace *trace;
	int steps_left;
	bool last_resort;
};

static const struct cfi_rule *rule_at(const struct code_location *location)
{
	return location->image ? image_rule(location->image, location->address - location->bias)
			       : NULL;
}

static bool returns_from_signal(const struct code_location *location)
{
	const struct cfi_rule *rule = rule_at(location);

	return rule && rule->signal;
}

static const struct code_location *last_frame(const struct stack_walk *walk)
{
	return &walk->trace->frames[walk->trace->n - 1];
}

/* Appends the frame that the cursor has reached, if it can be the caller of the last one. */
static bool add_caller(struct stack_walk *walk, const struct unwind_cursor *cursor, bool checked)
{
	struct code_location after = resolver_locate(walk->resolver, cursor->pc), call = after;

	call.address -= !cursor->interrupted;
	if (!after.mapping)
		return false;
	if (CALLS_ARE_DECODED && !cursor->interrupted && (checked || after.image) &&
	    !(checked ? calls_check(&walk->unwinder->calls, walk->resolver, &after,
				    last_frame(walk))
		      : calls_precede(&after)) &&
	    !returns_from_signal(&call))
		return false;
	walk->trace->frames[walk->trace->n++] = call;
	return true;
}

/* The cursor is at the trace's last frame, before and after. */
static enum chain_end follow(struct stack_walk *walk, struct unwind_cursor *cursor,
			     enum call_checks checks)
{
	for (;; checks = checks == CHECK_ALL ? CHECK_ALL : CHECK_NONE) {
		if (walk->trace->n == TRACE_MOST_FRAMES)
			return CUT;
		const struct cfi_rule *rule = rule_at(last_frame(walk));
		struct unwind_cursor next = *cursor;

		if (!rule)
			return NO_RULE;
		enum cfi_result step = cfi_step(rule, walk->sample, &next);

		walk->steps_left--;
		cursor->relied = next.relied;
		cursor->wanted = next.wanted;
		if (step == STEP_OUTERMOST)
			return WHOLE;
		if (step == STEP_CUT)
			return next.relied && next.wanted - next.registers[RECORD_SP] >
						       LARGEST_GUESSED_FRAME
				       ? WRONG
				       : CUT;
		if (step == STEP_FAILED || !add_caller(walk, &next, checks != CHECK_NONE))
			return WRONG;
		*cursor = next;
	}
}

static bool has_own_frame(const struct stack_walk *walk, size_t first)
{
	for (size_t i = first; i < walk->trace->n; i++)
		if (walk->is_own(walk->context, &walk->trace->frames[i]))
			return true;
	return false;
}

/* Notes the callers that the trace's last frame has now, if the thread is still in it. */
static void read_outer_frames(struct stack_walk *walk, struct unwind_cursor cursor,
			      struct outer_frames *out)
{
	struct stack_trace *trace = walk->trace;
	struct stack_sample window = { walk->sample->n_registers };
	struct stack_walk later = *walk;
	uint8_t buffer[DEEP_STACK_WINDOW];
	enum chain_end ending = CUT;
	size_t first = trace->n;

	later.sample = &window;
	for (int i = 0; i < MOST_WINDOWS && ending == CUT && trace->n < TRACE_MOST_FRAMES; i++)
		ending = deep_stack_read(walk->resolver->pid, cursor.wanted, buffer, &window)
				 ? follow(&later, &cursor, CHECK_ALL)
				 : WRONG;
	walk->steps_left = later.steps_left;
	if (ending == WHOLE || (ending != WRONG && has_own_frame(walk, first)))
		out->n = MIN(trace->n - first, DEEP_STACK_MOST_FRAMES);
	for (size_t i = 0; i < out->n; i++)
		out->addresses[i] = trace->frames[first + i].address;
	if (out->n) {
		struct code_location after = resolver_locate(walk->resolver, out->addresses[0] + 1);

		out->proven = calls_check(&walk->unwinder->calls, walk->resolver, &after,
					  &trace->frames[first - 1]) == CALL_PROVEN;
	}
	out->whole = ending == WHOLE && first + out->n == trace->n;
	out->time_ns = (uint64_t)host_now(host_linux(), CLOCK_MONOTONIC);
	trace->n = first;
}

/* Continues a chain that the end of the copy has cut, as far as is known yet. */
static bool extend(struct stack_walk *walk, struct unwind_cursor cursor)
{
	const struct code_location *last = last_frame(walk);
	struct stack_trace *trace = walk->trace;

	if (trace->n + DEEP_STACK_MOST_FRAMES > TRACE_MOST_FRAMES)
		return false;
	struct outer_frames fresh = {
		.slot = cursor.wanted,
		.function =
			last->bias + image_function(last->image, last->address - last->bias).start
	};

	read_outer_frames(walk, cursor, &fresh);

	const struct outer_frames *outer =
		deep_stack_choose(&walk->unwinder->deep, &fresh, walk->time_ns);

	trace->n_copied = trace->n;
	trace->cut = fresh.slot * 31 + fresh.function;
	for (size_t i = 0; outer && i < outer->n; i++)
		trace->frames[trace->n++] = resolver_locate(walk->resolver, outer->addresses[i]);
	trace->whole = outer && outer->whole;
	return true;
}

static bool search(struct stack_walk *walk, const struct unwind_cursor *from, int nesting);

/* Unwinds from a candidate return address, and keeps the frames if they are credible. */
static bool try_chain(struct stack_walk *walk, struct unwind_cursor *cursor, enum call_match match,
		      int nesting)
{
	struct stack_trace *trace = walk->trace;
	size_t first = trace->n;
	enum chain_end ending =
		add_caller(walk, cursor, true) ? follow(walk, cursor, CHECK_ALL) : WRONG;

	trace->whole = ending == WHOLE;
	if (ending == WHOLE && (match == CALL_PROVEN || trace->n - first > STARTUP_FRAMES))
		return true;
	if (ending == CUT &&
	    (has_own_frame(walk, first) || (walk->last_resort && extend(walk, *cursor))))
		return true;
	if (ending == NO_RULE && nesting < MOST_NESTED_SEARCHES &&
	    search(walk, cursor, nesting + 1))
		return true;
	/* An incomplete chain, as of a coroutine, or of code that ld.so runs before main. */
	if (ending == NO_RULE && walk->last_resort && has_own_frame(walk, first))
		return true;
	trace->n = first;
	trace->whole = false;
	return false;
}

/* A caller may find its frame by a register, which the callee has saved near the return address. */
static bool try_candidate(struct stack_walk *walk, struct unwind_cursor candidate,
			  enum call_match match, int nesting)
{
	uint64_t sp = candidate.registers[RECORD_SP], saved;
	struct unwind_cursor cursor = candidate;

	if (try_chain(walk, &cursor, match, nesting))
		return true;
	if (!cursor.relied)
		return false;
	int number = __builtin_ctzll(cursor.relied);

	for (size_t i = 2; i < 2 + SAVED_REGISTER_SLOTS && walk->steps_left > 0; i++) {
		if (!stack_sample_read(walk->sample, sp - i * WORD, &saved) || saved < sp ||
		    saved - sp > walk->sample->stack_size)
			continue;
		cursor = candidate;
		cursor.registers[number] = saved;
		if (try_chain(walk, &cursor, match, nesting))
			return true;
	}
	return false;
}

static bool in_file(const struct code_location *location, const char *prefix)
{
	return location->mapping && string_after(basename(location->mapping->path), prefix);
}

static bool in_loader(const struct code_location *location)
{
	return in_file(location, "ld-linux") || in_file(location, "ld-2.");
}

static bool in_libc(const struct code_location *location)
{
	return in_file(location, "libc.so") || in_file(location, "libc-2.") ||
	       in_file(location, "[vdso]");
}

/*
 * Each first call through the PLT leaves a whole chain of ld.so's frames behind, and the tables of
 * jumps in its string functions look as if they led anywhere. So do libc's calls through pointers,
 * such as that of clock_gettime.
 */
static enum call_match check_candidate(struct stack_walk *walk, const struct code_location *after)
{
	const struct code_location *callee = last_frame(walk);

	if (!calls_precede(after) || (in_loader(after) && !in_loader(callee)))
		return CALL_WRONG;
	enum call_match match = calls_check(&walk->unwinder->calls, walk->resolver, after, callee);

	return match == CALL_POSSIBLE && in_libc(after) && !in_libc(callee) ? CALL_WRONG : match;
}

/* Looks above the cursor for the return address of the trace's last frame. */
static bool search(struct stack_walk *walk, const struct unwind_cursor *from, int nesting)
{
	struct unwind_cursor candidate = *from;

	candidate.interrupted = false;
	candidate.guessed = ~(UINT64_C(1) << RECORD_SP);
	candidate.relied = 0;
	walk->steps_left -= STEPS_OF_A_SEARCH;
	if (!CALLS_ARE_DECODED || walk->trace->n == TRACE_MOST_FRAMES)
		return false;
	for (uint64_t slot = from->registers[RECORD_SP] & -WORD;
	     walk->steps_left > 0 && stack_sample_read(walk->sample, slot, &candidate.pc);
	     slot += WORD) {
		if (candidate.pc < 4096 || candidate.pc >> 47)
			continue;
		struct code_location after = resolver_locate(walk->resolver, candidate.pc);
		enum call_match match = check_candidate(walk, &after);

		candidate.registers[RECORD_SP] = slot + WORD;
		walk->steps_left -= match != CALL_WRONG;
		if (match && try_candidate(walk, candidate, match, nesting))
			return true;
	}
	return false;
}

static void walk_stack(struct stack_walk *walk, struct unwind_cursor start)
{
	struct stack_trace *trace = walk->trace;
	struct unwind_cursor cursor = start;
	/* Only the running function is apt to be hand-written, and compilers' rules are right. */
	enum chain_end ending = follow(walk, &cursor, CHECK_FIRST);
	bool stuck = trace->n == 1;

	trace->whole = ending == WHOLE;
	if (ending == WHOLE || (ending == CUT && has_own_frame(walk, 0)))
		return;
	if ((ending != CUT || stuck) && search(walk, &cursor, 0))
		return;
	/* Some links cannot be read from the code, such as that to ld.so's resolver. */
	if (ending == WRONG && stuck) {
		trace->whole = follow(walk, &start, CHECK_NONE) == WHOLE;
		if (trace->whole)
			return;
		trace->n = 1;
	}
	if (!walk->unwinder->reads_process || has_own_frame(walk, 0))
		return;
	/* Only now, since a stale chain may also end at a function whose callers are remembered. */
	walk->last_resort = true;
	walk->steps_left = MOST_STEPS;
	if (ending == CUT)
		extend(walk, cursor);
	else
		search(walk, &cursor, 0);
}

void unwinder_init(struct unwinder *unwinder, struct resolver *resolver, bool reads_process)
{
	*unwinder = (struct unwinder){ .resolver = resolver, .reads_process = reads_process };
}

void unwind(struct unwinder *unwinder, const struct perf_record *record, unwind_own_fn *is_own,
	    void *context, struct stack_trace *out)
{
	const struct stack_sample *sample = &record->sample;
	struct stack_walk walk = { .unwinder = unwinder,
				   .resolver = unwinder->resolver,
				   .sample = sample,
				   .time_ns = record->time_ns,
				   .is_own = is_own,
				   .context = context,
				   .trace = out,
				   .steps_left = MOST_STEPS };
	struct unwind_cursor start = { .pc = sample->pc, .interrupted = true };

	memcpy(start.registers, sample->registers, sizeof(start.registers));
	out->frames[0] = resolver_locate(walk.resolver, sample->pc);
	out->n = 1;
	out->whole = false;
	out->n_copied = out->cut = 0;
	if (sample->n_registers)
		walk_stack(&walk, start);
	if (unwinder->reads_process && (!out->whole || out->cut))
		deep_stack_touch(record->pid, sample);
}

void unwinder_clear(struct unwinder *unwinder)
{
	calls_free(&unwinder->calls);
	deep_stack_free(&unwinder->deep);
}
