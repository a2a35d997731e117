/* Registers and a stack of any content, over libc's real code: the sample is unwound and named. */
#include "client/profile/profiler.h"
#include "tests/support/fuzz.h"

#include <stdio.h>
#include <unistd.h>

#define STACK_BASE 0x10000
#define MOST_WORDS 512

static struct space space;
static struct images images;
static struct scene scene = { 0, &space, &images };
static struct unwinder unwinder = { { &scene }, true };
static struct profiler *profiler;
static struct crew crew;
static struct trace trace;

/* Four bytes give a small number, or an address on the stack, in libc, or after a call there. */
static uint64_t make_word(const uint8_t *data, const struct mapping *libc)
{
	uint64_t number = (uint64_t)data[1] << 16 | (uint64_t)data[2] << 8 | data[3];
	struct location code =
		scene_locate(&scene, libc->start + number % (libc->end - libc->start));

	while (data[0] % 4 == 3 && code.address < libc->end && !calls_precede(&code))
		code.address++;
	return data[0] % 4 == 0	  ? number
	       : data[0] % 4 == 1 ? STACK_BASE + number % 8192
				  : code.address;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct record record = { RECORD_SAMPLE, getpid(), getpid() + (pid_t)(size % 2) };
	struct sample *sample = &record.sample;
	uint64_t words[MOST_WORDS];
	size_t n = 0;

	if (!profiler) {
		scene.pid = getpid();
		space_reload(&space, scene.pid);
		scene_refresh(&scene);
		profiler = profiler_new(NULL);
	}
	const struct mapping *libc = space_find(&space, (uintptr_t)getppid);

	for (; n < MOST_WORDS && 4 * n + 4 <= size; n++)
		words[n] = make_word(data + 4 * n, libc);
	if (n < RECORD_MAX_REGISTERS)
		return 0;
	memcpy(sample->registers, words, sizeof(sample->registers));
	sample->n_registers = RECORD_PC + 1;
	sample->pc = sample->registers[RECORD_PC];
	sample->sp = sample->registers[RECORD_SP] = STACK_BASE;
	sample->stack = (const uint8_t *)(words + RECORD_MAX_REGISTERS);
	sample->stack_size = (n - RECORD_MAX_REGISTERS) * sizeof(*words);
	profiler_take(profiler, &unwinder, &crew, &record, 1, &trace);
	if (!trace.n || trace.n > TRACE_MOST_FRAMES || trace.frames[0].address != sample->pc)
		abort();
	return 0;
}
