/* Known work: arithmetic, a streaming copy, page faults and context switches. */
#include "client/diagnose/work.h"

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

static void run_loop(const struct work *work, struct workbench *bench)
{
	work->loop->run(ROUNDS);
}

static int map_memory(struct workbench *bench, size_t size, struct error *err)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return error_set(err, -errno, "cannot get %zu MiB of memory", size / MIB);
	bench->memory = memory;
	bench->size = size;
	return 0;
}

/* Source and target together are many times the last-level cache, so that every line misses. */
static int prepare_copy(struct workbench *bench, struct error *err)
{
	size_t cache = (size_t)MAX(sysconf(_SC_LEVEL3_CACHE_SIZE), 0);
	size_t size = roundup(cache ? MIN(MAX(8 * cache, 256 * MIB), 2048 * MIB) : 1024 * MIB,
			      2 * COPY_BYTES);

	if (size / (size_t)getpagesize() > (size_t)sysconf(_SC_PHYS_PAGES) / 2)
		return error_say(err, -ENOMEM,
				 "the copy needs %zu MiB, too much of this node's memory",
				 size / MIB);
	int status = map_memory(bench, size, err);

	if (status == 0)
		memset(bench->memory, 1, size);
	return status;
}

static void copy(const struct work *work, struct workbench *bench)
{
	char *source = bench->memory + bench->offset;

	memcpy(source + bench->size / 2, source, COPY_BYTES);
	bench->offset = (bench->offset + COPY_BYTES) % (bench->size / 2);
}

static int prepare_pages(struct workbench *bench, struct error *err)
{
	int status = map_memory(bench, PAGES * (size_t)getpagesize(), err);

	/* It fails only in a kernel that has no huge pages anyway. */
	if (status == 0)
		madvise(bench->memory, bench->size, MADV_NOHUGEPAGE);
	return status;
}

static void touch_pages(const struct work *work, struct workbench *bench)
{
	for (size_t i = 0; i < PAGES; i++)
		((volatile char *)bench->memory)[i * (bench->size / PAGES)] = 1;
	madvise(bench->memory, bench->size, MADV_DONTNEED);
}

static void *answer(void *context)
{
	struct workbench *bench = context;

	while (TEMP_FAILURE_RETRY(sem_wait(&bench->ping)) == 0 && !bench->done)
		sem_post(&bench->pong);
	return NULL;
}

/* The partner inherits our one CPU, so each exchange switches to it and back. */
static int prepare_partner(struct workbench *bench, struct error *err)
{
	sem_init(&bench->ping, 0, 0);
	sem_init(&bench->pong, 0, 0);
	int failure = pthread_create(&bench->partner, NULL, answer, bench);

	bench->has_partner = !failure;
	return failure ? error_set(err, -failure, "cannot start a thread") : 0;
}

static void exchange(const struct work *work, struct workbench *bench)
{
	for (int i = 0; i < EXCHANGES; i++) {
		sem_post(&bench->ping);
		TEMP_FAILURE_RETRY(sem_wait(&bench->pong));
	}
}

void workbench_clear(struct workbench *bench)
{
	if (bench->memory)
		munmap(bench->memory, bench->size);
	if (bench->has_partner) {
		bench->done = true;
		sem_post(&bench->ping);
		pthread_join(bench->partner, NULL);
	}
	*bench = (struct workbench){ 0 };
}

static struct claim each_round(const char *metric, unsigned int count, double tolerance)
{
	return (struct claim){ metric, (double)count * ROUNDS, (double)count * ROUNDS, tolerance };
}

static struct work loop_work(const struct loop *loop)
{
	struct work work = { loop->name, .loop = loop, .step = run_loop };

	if (loop->kind == LOOP_CHAIN) {
		work.claims[0] = each_round("cpu.cycles", loop->cycles, CYCLE_TOLERANCE);
		return work;
	}
	work.claims[0] = each_round("cpu.flops", loop->flops, COUNT_TOLERANCE);
	work.claims[1] = each_round(loop->kind == LOOP_DOUBLE ? "cpu.flops_dp" : "cpu.flops_sp",
				    loop->flops, COUNT_TOLERANCE);
	if (loop->kind == LOOP_DOUBLE)
		work.claims[2] =
			each_round("cpu.instructions", loop->instructions, COUNT_TOLERANCE);
	return work;
}

/* A cache reads each line before it writes to it, unless memcpy() bypasses the cache. */
static const struct work other_works[] = {
	{ "streaming copy",
	  { { "memory.read", COPY_BYTES, 2 * COPY_BYTES, MEMORY_TOLERANCE, true },
	    { "memory.write", COPY_BYTES, COPY_BYTES, MEMORY_TOLERANCE, true },
	    { "memory.bandwidth", 2 * COPY_BYTES, 3 * COPY_BYTES, MEMORY_TOLERANCE, true } },
	  .prepare = prepare_copy,
	  .step = copy },
	{ "touching new pages",
	  { { "cpu.page_faults", PAGES, PAGES, COUNT_TOLERANCE } },
	  .prepare = prepare_pages,
	  .step = touch_pages },
	{ "two threads in turn",
	  { { "cpu.context_switches", 2 * EXCHANGES, 2 * EXCHANGES, KERNEL_TOLERANCE } },
	  .prepare = prepare_partner,
	  .step = exchange },
};

size_t work_list(struct work **works)
{
	size_t n = 0;

	*works = NULL;
	for (enum loop_kind kind = LOOP_DOUBLE; kind <= LOOP_CHAIN; kind++)
		if (loop_find(kind))
			*ARRAY_PUSH(*works, n) = loop_work(loop_find(kind));
	for (size_t i = 0; i < ARRAY_SIZE(other_works); i++)
		*ARRAY_PUSH(*works, n) = other_works[i];
	return n;
}
