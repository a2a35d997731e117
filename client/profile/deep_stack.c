/* Reads the stack of a running process, and remembers the callers that were found there. */
#include "client/profile/deep_stack.h"

#include "base/alloc.h"

#include <sys/uio.h>

#define PAGE 4096 /* or a multiple */
#define MOST_URGENT_MISSES 200
#define CACHE_SIZE 251
#define SAVED_REGISTERS_SIZE 256 /* below a return address */

struct cached_callers {
	struct outer_frames latest;
	bool ambiguous; /* the function has had several chains of callers at this depth */
};

/* In pieces, since a read may fail as a whole piece where the stack ends. */
static ssize_t read_pages(pid_t pid, uint64_t address, size_t piece, struct iovec into)
{
	struct iovec pieces[RECORD_MAX_SIZE / PAGE + 1];
	size_t n = 0;

	for (size_t size = 0; size < into.iov_len && n < ARRAY_SIZE(pieces); size += piece, n++)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		pieces[n] = (struct iovec){ (void *)(address + n * PAGE), piece };
	return process_vm_readv(pid, &into, 1, pieces, n, 0);
}

bool deep_stack_read(pid_t pid, uint64_t address, uint8_t *buffer, struct stack_sample *window)
{
	uint64_t start = (address - SAVED_REGISTERS_SIZE) & -(uint64_t)PAGE;
	ssize_t size = read_pages(pid, start, PAGE, (struct iovec){ buffer, DEEP_STACK_WINDOW });

	window->sp = start;
	window->stack = buffer;
	window->stack_size = size > 0 ? (size_t)size : 0;
	return size > 0 && address - start < window->stack_size;
}

void deep_stack_touch(pid_t pid, const struct stack_sample *sample)
{
	uint64_t end = sample->sp + sample->stack_size;
	char bytes[RECORD_MAX_SIZE / PAGE + 1];

	if (sample->n_registers && end % PAGE == 0)
		read_pages(pid, end, 1, (struct iovec){ bytes, sizeof(bytes) });
}

const struct outer_frames *deep_stack_choose(struct deep_stack *deep,
					     const struct outer_frames *fresh, uint64_t sample_ns)
{
	if (!deep->cache)
		deep->cache = xcalloc(CACHE_SIZE, sizeof(*deep->cache));

	struct cached_callers *cached = &deep->cache[(fresh->slot + fresh->function) % CACHE_SIZE];
	struct outer_frames *latest = &cached->latest;
	bool known =
		latest->n && latest->slot == fresh->slot && latest->function == fresh->function;

	/* Another routine may have a call through a pointer at that very depth. */
	if (known && fresh->proven && !latest->proven)
		known = false;
	if (!fresh->n || (known && latest->proven && !fresh->proven)) {
		deep->urgent |= known && cached->ambiguous;
		deep->missing |= !known && deep->misses++ < MOST_URGENT_MISSES;
		return known ? latest : NULL;
	}
	bool same = known && latest->n == fresh->n &&
		    memcmp(latest->addresses, fresh->addresses, fresh->n * sizeof(uint64_t)) == 0;

	cached->ambiguous = known && (cached->ambiguous || !same);
	deep->urgent |= cached->ambiguous;
	if (same || !known || sample_ns >= latest->time_ns / 2 + fresh->time_ns / 2)
		*latest = *fresh;
	return latest;
}

void deep_stack_free(struct deep_stack *deep)
{
	free(deep->cache);
	*deep = (struct deep_stack){ 0 };
}
