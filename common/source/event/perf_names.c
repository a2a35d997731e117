/* The names that perf knows without a CPU's table. */
#include "source/event/perf_names.h"

#include "base/parse.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

const struct event_name event_names[] = {
	{ "cycles", HARDWARE(CPU_CYCLES), "Core cycles" },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES), "The same as cycles" },
	{ "instructions", HARDWARE(INSTRUCTIONS), "Instructions retired" },
	{ "cache-references", HARDWARE(CACHE_REFERENCES),
	  "Cache accesses; which cache depends on the CPU" },
	{ "cache-misses", HARDWARE(CACHE_MISSES), "Cache misses; which cache depends on the CPU" },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired" },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "The same as branches" },
	{ "branch-misses", HARDWARE(BRANCH_MISSES), "Mispredicted branches" },
	{ "bus-cycles", HARDWARE(BUS_CYCLES), "Bus cycles" },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "Cycles with nothing to issue" },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "Cycles in which execution stalled" },
	{ "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "The same as stalled-cycles-frontend" },
	{ "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "The same as stalled-cycles-backend" },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES), "Cycles at the reference clock rate" },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK), "Nanoseconds, idle ones included" },
	{ "task-clock", SOFTWARE(TASK_CLOCK), "Nanoseconds, by the clock of the tasks" },
	{ "page-faults", SOFTWARE(PAGE_FAULTS), "Page faults" },
	{ "faults", SOFTWARE(PAGE_FAULTS), "The same as page-faults" },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES), "Switches from one task to another" },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES), "The same as context-switches" },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a task to another CPU" },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS), "The same as cpu-migrations" },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O" },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O" },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS),
	  "Unaligned accesses that the kernel mended" },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated" },
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, 11, "Switches between cgroups (Linux 5.13)" },
	{ NULL },
};

/* perf stat takes these as events, though no counter is behind them. */
static const struct {
	const char *name, *reason;
} non_events[] = {
	{ "duration_time", "is perf's own clock; a report has it as time.wall" },
	{ "user_time", "is perf's own figure; a report has it as time.user" },
	{ "system_time", "is perf's own figure; a report has it as time.system" },
	{ "dummy", "counts nothing" },
	{ "bpf-output", "counts nothing" },
};

/* A cache event is CACHE[-OPERATION][-RESULT], the last two in either order. */
static const char *const caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = "L1-dcache l1-d l1d L1-data",
	[PERF_COUNT_HW_CACHE_L1I] = "L1-icache l1-i l1i L1-instruction",
	[PERF_COUNT_HW_CACHE_LL] = "LLC L2",
	[PERF_COUNT_HW_CACHE_DTLB] = "dTLB d-tlb Data-TLB",
	[PERF_COUNT_HW_CACHE_ITLB] = "iTLB i-tlb Instruction-TLB",
	[PERF_COUNT_HW_CACHE_BPU] = "branch branches bpu btb bpc",
	[PERF_COUNT_HW_CACHE_NODE] = "node",
};
static const char *const operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = "load loads read",
	[PERF_COUNT_HW_CACHE_OP_WRITE] = "store stores write",
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = "prefetch prefetches speculative-read speculative-load",
};
static const char *const results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = "refs Reference ops access",
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = "misses miss",
};

/* The index of the list that has the word at *text, or -1. It moves past the word and its dash. */
static int take_word(const char **text, const char *const *lists, size_t n_lists)
{
	for (size_t i = 0; i < n_lists; i++) {
		for (const char *word = lists[i]; *word; word += *word == ' ') {
			size_t n = strcspn(word, " ");
			const char *end = strncasecmp(*text, word, n) == 0 ? *text + n : NULL;

			if (end && (!*end || (*end == '-' && end[1]))) {
				*text = end + (*end == '-');
				return (int)i;
			}
			word += n;
		}
	}
	return -1;
}

static int find_cache_event(const char *name, struct event *event, struct error *err)
{
	const char *rest = name;
	int cache = take_word(&rest, caches, ARRAY_SIZE(caches));
	int result = take_word(&rest, results, ARRAY_SIZE(results));
	int operation = take_word(&rest, operations, ARRAY_SIZE(operations));

	if (result < 0)
		result = take_word(&rest, results, ARRAY_SIZE(results));
	if (cache < 0 || *rest)
		return 0;

	bool only_read = cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU;

	if ((only_read && operation > PERF_COUNT_HW_CACHE_OP_READ) ||
	    (cache == PERF_COUNT_HW_CACHE_L1I && operation == PERF_COUNT_HW_CACHE_OP_WRITE))
		return error_mistake(err, "bad_event",
				     "'%s' is no event: that cache has no such operation", name);
	*event = EVENT_INIT(.type = PERF_TYPE_HW_CACHE,
			    .config = { (uint64_t)(cache | MAX(operation, 0) << 8 |
						   MAX(result, 0) << 16) });
	return 1;
}

static int find_raw_code(const char *name, struct event *event, struct error *err)
{
	char *end;

	if (fnmatch("r+([0-9a-fA-Fx])", name, FNM_EXTMATCH) != 0)
		return 0;
	errno = 0;
	*event = EVENT_INIT(.type = PERF_TYPE_RAW, .config = { strtoull(name + 1, &end, 16) });
	if (*end || errno)
		return error_mistake(err, "bad_event", "'%s' is not r and up to 16 hex digits",
				     name);
	return 1;
}

/* TYPE:CONFIG, as in 1:2 */
static int find_numbers(const char *name, struct event *event, struct error *err)
{
	char *copy = xstrdup(name), *rest = copy;
	uint64_t type, config;
	bool found = parse_u64(strsep(&rest, ":"), &type, err) == 0 && type <= UINT32_MAX && rest &&
		     parse_u64(rest, &config, err) == 0;

	if (found)
		*event = EVENT_INIT(.type = (uint32_t)type, .config = { config });
	free(copy);
	return found;
}

int perf_name_find(const char *name, struct event *event, struct error *err)
{
	for (const struct event_name *known = event_names; known->name; known++) {
		if (strcasecmp(name, known->name) == 0) {
			*event = EVENT_INIT(.type = known->type, .config = { known->config });
			return 1;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(non_events); i++)
		if (strcasecmp(name, non_events[i].name) == 0)
			return error_mistake(err, "bad_event", "'%s' %s", name,
					     non_events[i].reason);
	return find_cache_event(name, event, err) ?: find_raw_code(name, event, err)
							     ?: find_numbers(name, event, err);
}
