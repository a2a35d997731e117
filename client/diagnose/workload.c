/* Selftest's workloads: arithmetic, a streaming copy, page faults and context switches. */
#include "client/diagnose/workload.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

#define ROUNDS 65536
#define COPY_BYTES (8 * MIB)
#define PAGES 512
#define EXCHANGES 100

/* Interrupts add a little to any count on a CPU, and devices more to the traffic of its memory. */
#define COUNT_TOLERANCE 0.02
#define KERNEL_TOLERANCE 0.05
#define CYCLE_TOLERANCE 0.1
#define MEMORY_TOLERANCE 0.2

static void run_loop(const struct workload *workload, struct workload_state *state)
{
	workload->loop->run(ROUNDS);
}

static int map_memory(struct workload_state *state, size_t size, struct error *err)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return error_set(err, -errno, "cannot get %zu MiB of memory", size / MIB);
	state->memory = memory;
	state->size = size;
	return 0;
}

/* Source and target together are many times the last-level cache, so that every line misses. */
static int prepare_copy(struct workload_state *state, struct error *err)
{
	size_t cache = (size_t)MAX(sysconf(_SC_LEVEL3_CACHE_SIZE), 0);
	size_t size = roundup(cache ? MIN(MAX(8 * cache, 256 * MIB), 2048 * MIB) : 1024 * MIB,
			      2 * COPY_BYTES);

	if (size / (size_t)getpagesize() > (size_t)sysconf(_SC_PHYS_PAGES) / 2)
		return error_say(err, -ENOMEM,
				 "the copy needs %zu MiB, too much of this node's memory",
				 size / MIB);
	int status = map_memory(state, size, err);

	if (status == 0)
		memset(state->memory, 1, size);
	return status;
}

static void copy(const struct workload *workload, struct workload_state *state)
{
	char *source = state->memory + state->offset;

	memcpy(source + state->size / 2, source, COPY_BYTES);
	state->offset = (state->offset + COPY_BYTES) % (state->size / 2);
}

static int prepare_pages(struct workload_state *state, struct error *err)
{
	int status = map_memory(state, PAGES * (size_t)getpagesize(), err);

	/* madvise() fails only in a kernel that has no huge pages anyway. */
	if (status == 0)
		madvise(state->memory, state->size, MADV_NOHUGEPAGE);
	return status;
}

static void touch_pages(const struct workload *workload, struct workload_state *state)
{
	for (size_t i = 0; i < PAGES; i++)
		((volatile char *)state->memory)[i * (state->size / PAGES)] = 1;
	madvise(state->memory, state->size, MADV_DONTNEED);
}

static void *answer_pings(void *context)
{
	struct workload_state *state = context;

	while (TEMP_FAILURE_RETRY(sem_wait(&state->ping)) == 0 && !state->done)
		sem_post(&state->pong);
	return NULL;
}

/* The partner inherits our one CPU, so each exchange switches to it and back. */
static int prepare_partner(struct workload_state *state, struct error *err)
{
	sem_init(&state->ping, 0, 0);
	sem_init(&state->pong, 0, 0);
	int failure = pthread_create(&state->partner, NULL, answer_pings, state);

	state->has_partner = !failure;
	return failure ? error_set(err, -failure, "cannot start a thread") : 0;
}

static void exchange(const struct workload *workload, struct workload_state *state)
{
	for (int i = 0; i < EXCHANGES; i++) {
		sem_post(&state->ping);
		TEMP_FAILURE_RETRY(sem_wait(&state->pong));
	}
}

void workload_state_clear(struct workload_state *state)
{
	if (state->memory)
		munmap(state->memory, state->size);
	if (state->has_partner) {
		state->done = true;
		sem_post(&state->ping);
		pthread_join(state->partner, NULL);
	}
	*state = (struct workload_state){ 0 };
}

static struct expectation each_round(const char *metric, unsigned int count, double tolerance)
{
	return (struct expectation){ .metric = metric,
				     .low = (double)count * ROUNDS,
				     .high = (double)count * ROUNDS,
				     .tolerance = tolerance };
}

static struct workload loop_workload(const struct loop *loop)
{
	struct workload workload = { .name = loop->name, .loop = loop, .step = run_loop };

	if (loop->kind == LOOP_CHAIN) {
		workload.expected[0] = each_round("cpu.cycles", loop->cycles, CYCLE_TOLERANCE);
		return workload;
	}
	workload.expected[0] = each_round("cpu.flops", loop->flops, COUNT_TOLERANCE);
	workload.expected[1] =
		each_round(loop->kind == LOOP_DOUBLE ? "cpu.flops_dp" : "cpu.flops_sp", loop->flops,
			   COUNT_TOLERANCE);
	if (loop->kind == LOOP_DOUBLE)
		workload.expected[2] =
			each_round("cpu.instructions", loop->instructions, COUNT_TOLERANCE);
	return workload;
}

/* A cache reads each line before it writes to it, unless memcpy() bypasses the cache. */
static const struct workload other_workloads[] = {
	{ .name = "streaming copy",
	  .expected = { { .metric = "memory.read",
			  .low = COPY_BYTES,
			  .high = 2 * COPY_BYTES,
			  .tolerance = MEMORY_TOLERANCE,
			  .node_wide = true },
			{ .metric = "memory.write",
			  .low = COPY_BYTES,
			  .high = COPY_BYTES,
			  .tolerance = MEMORY_TOLERANCE,
			  .node_wide = true },
			{ .metric = "memory.bandwidth",
			  .low = 2 * COPY_BYTES,
			  .high = 3 * COPY_BYTES,
			  .tolerance = MEMORY_TOLERANCE,
			  .node_wide = true } },
	  .prepare = prepare_copy,
	  .step = copy },
	{ .name = "touching new pages",
	  .expected = { { .metric = "cpu.page_faults",
			  .low = PAGES,
			  .high = PAGES,
			  .tolerance = COUNT_TOLERANCE } },
	  .prepare = prepare_pages,
	  .step = touch_pages },
	{ .name = "two threads in turn",
	  .expected = { { .metric = "cpu.context_switches",
			  .low = 2 * EXCHANGES,
			  .high = 2 * EXCHANGES,
			  .tolerance = KERNEL_TOLERANCE } },
	  .prepare = prepare_partner,
	  .step = exchange },
};

size_t workload_list(struct workload **workloads)
{
	size_t n = 0;

	*workloads = NULL;
	for (enum loop_kind kind = LOOP_DOUBLE; kind <= LOOP_CHAIN; kind++)
		if (loop_find(kind))
			*ARRAY_PUSH(*workloads, n) = loop_workload(loop_find(kind));
	for (size_t i = 0; i < ARRAY_SIZE(other_workloads); i++)
		*ARRAY_PUSH(*workloads, n) = other_workloads[i];
	return n;
}
