/* Registers and a stack of any content, over libc's real code: the sample is unwound and named. */
#include "client/profile/profiler.h"
#include "tests/support/fuzz.h"

#include <stdio.h>
#include <unistd.h>

#define STACK_BASE 0x10000
#define N_RETURNS 512
#define MOST_WORDS 512

static struct maps maps;
static struct images images;
static struct resolver resolver;
static struct unwinder unwinder;
static struct profiler *profiler;
static struct worker_attribution workers;
static struct stack_trace trace;
static uint64_t returns[N_RETURNS]; /* addresses after calls, from all over libc */

static void find_returns(const struct mapping *libc)
{
	for (size_t i = 0; i < N_RETURNS; i++) {
		struct code_location code = resolver_locate(
			&resolver, libc->start + (libc->end - libc->start) / N_RETURNS * i);

		while (code.address < libc->end && !calls_precede(&code))
			code.address++;
		returns[i] = code.address;
	}
}

/* Four bytes give a small number, or an address on the stack, in libc, or after a call there. */
static uint64_t make_word(const uint8_t *data)
{
	uint64_t number = (uint64_t)data[1] << 16 | (uint64_t)data[2] << 8 | data[3];
	const uint64_t words[] = { number, STACK_BASE + number % 8192,
				   returns[number % N_RETURNS] + data[1],
				   returns[number % N_RETURNS] };

	return words[data[0] % 4];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_record record = { RECORD_SAMPLE, getpid(), getpid() + (pid_t)(size % 2) };
	struct stack_sample *sample = &record.sample;
	uint64_t words[MOST_WORDS];
	size_t n = 0;

	if (!profiler) {
		resolver_init(&resolver, getpid(), &maps, &images);
		unwinder_init(&unwinder, &resolver, true);
		maps_reload(&maps, resolver.pid);
		resolver_refresh(&resolver);
		profiler = profiler_new(NULL);
		find_returns(maps_find(&maps, (uintptr_t)getppid));
	}
	for (; n < MOST_WORDS && 4 * n + 4 <= size; n++)
		words[n] = make_word(data + 4 * n);
	if (n < RECORD_MAX_REGISTERS)
		return 0;
	memcpy(sample->registers, words, sizeof(sample->registers));
	sample->n_registers = RECORD_PC + 1;
	sample->pc = sample->registers[RECORD_PC];
	sample->sp = sample->registers[RECORD_SP] = STACK_BASE;
	sample->stack = (const uint8_t *)(words + RECORD_MAX_REGISTERS);
	sample->stack_size = (n - RECORD_MAX_REGISTERS) * sizeof(*words);
	profiler_take(profiler, &unwinder, &workers, &record, 1, &trace);
	if (!trace.n || trace.n > TRACE_MOST_FRAMES || trace.frames[0].address != sample->pc)
		abort();
	return 0;
}
