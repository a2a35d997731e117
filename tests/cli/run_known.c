/* Trees of processes with known CPU time and memory. Usage: known MODE AMOUNT; see the table. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILDREN 4
#define CROWD 64
#define HOLD_US 700000

static void spin(double seconds)
{
	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		for (volatile int i = 0; i < 200000; i++)
			continue;
}

static void doze(double seconds)
{
	for (int i = 0; i < seconds * 20; i++)
		usleep(50000);
}

static void nap(double times)
{
	for (int i = 0; i < times; i++)
		usleep(100);
}

static void touch(volatile char *memory, double mib)
{
	for (size_t i = 0; i < (size_t)mib << 20; i += 4096)
		memory[i] = 1;
}

static volatile char *map(double mib, int flags)
{
	void *memory =
		mmap(NULL, (size_t)mib << 20, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	madvise(memory, (size_t)mib << 20, MADV_NOHUGEPAGE);
	return memory;
}

static void faults(double mib)
{
	touch(map(mib, MAP_PRIVATE), mib);
}

/* Returns in the parent once every holder of the pipe's other end has closed it. */
static void await_workers(int ends[2])
{
	char byte;

	close(ends[1]);
	if (read(ends[0], &byte, 1))
		exit(1);
}

/* Each child writes to the memory, if there is any. Then they all stay for a while. */
static void hold(volatile char *memory, double mib)
{
	int ready[2], done[2];

	if (pipe(ready) || pipe(done))
		exit(1);
	for (int i = 0; i < CHILDREN; i++) {
		if (fork())
			continue;
		if (memory)
			touch(memory, mib);
		close(ready[1]);
		await_workers(done);
		_exit(0);
	}
	await_workers(ready);
	usleep(HOLD_US);
	close(done[1]);
	while (wait(NULL) > 0)
		continue;
}

static void private(double mib)
{
	hold(map(mib, MAP_PRIVATE), mib);
}

static void inherited(double mib)
{
	faults(mib);
	hold(NULL, 0);
}

static void crowded(double mib)
{
	faults(mib);
	for (int i = 0; i < CROWD; i++) {
		if (!fork()) {
			usleep(2 * HOLD_US);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
}

static void copied(double mib)
{
	volatile char *memory = map(mib, MAP_PRIVATE);

	touch(memory, mib);
	hold(memory, mib);
}

static void shared(double mib)
{
	hold(map(mib, MAP_SHARED), mib);
}

/* The children share their parent's pages, and keep faulting in a small buffer of their own. */
static void churned(double mib)
{
	faults(mib);
	for (int i = 0; i < CHILDREN; i++) {
		if (fork())
			continue;
		for (int round = 0; round < 100; round++) {
			volatile char *buffer = map(1, MAP_PRIVATE);

			touch(buffer, 1);
			munmap((void *)buffer, 1 << 20);
			usleep(HOLD_US / 100);
		}
		_exit(0);
	}
	while (wait(NULL) > 0)
		continue;
}

/* A child copies half of its parent's pages. */
static void half_copied(double mib)
{
	volatile char *memory = map(mib, MAP_PRIVATE);

	touch(memory, mib);
	if (!fork()) {
		touch(memory, mib / 2);
		usleep(2 * HOLD_US);
		_exit(0);
	}
	wait(NULL);
}

static void in_turn(double mib)
{
	for (int i = 0; i < CHILDREN; i++) {
		if (!fork()) {
			faults(mib);
			usleep(HOLD_US / CHILDREN);
			_exit(0);
		}
		wait(NULL);
	}
}

/* The child of vfork() has its parent's very pages. */
static void borrowed(double mib)
{
	faults(mib);
	if (!vfork()) {		 /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		usleep(HOLD_US); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
}

/* The workers share the time. Nobody collects their status. */
static void unreaped(double seconds, int workers, int generations, int stays)
{
	int ends[2];

	if (pipe(ends))
		exit(1);
	for (int i = 0; i < workers; i++) {
		if (fork())
			continue;
		if (generations == 1 || !fork()) {
			spin(seconds / workers);
			close(ends[1]);
			sleep((unsigned int)stays);
		}
		_exit(0);
	}
	await_workers(ends);
}

static void unwaited(double seconds)
{
	unreaped(seconds, 1, 1, 0);
}

static void orphan(double seconds)
{
	unreaped(seconds, 1, 2, 0);
}

static void survivor(double seconds)
{
	unreaped(seconds, 1, 2, 2);
}

static void ignored(double seconds)
{
	signal(SIGCHLD, SIG_IGN);
	unreaped(seconds, 1, 1, 0);
	wait(NULL); /* fails once the kernel has discarded the worker, so no subreaper gets it */
}

/* Nothing in /proc shows this flag. */
static void discarded(double seconds)
{
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT },
		  NULL);
	unreaped(seconds, 2, 1, 0);
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const struct mode {
		const char *name;
		void (*run)(double amount);
	} modes[] = {
#define MODE(name) { #name, name }
		MODE(spin),   MODE(doze),     MODE(faults),	 MODE(private),	  MODE(inherited),
		MODE(copied), MODE(shared),   MODE(in_turn),	 MODE(borrowed),  MODE(unwaited),
		MODE(orphan), MODE(survivor), MODE(ignored),	 MODE(discarded), MODE(churned),
		MODE(nap),    MODE(crowded),  MODE(half_copied),
	};

	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run(strtod(argv[2], NULL));
			return 0;
		}
	}
	fputs("Usage: known MODE SECONDS|MIB\n", stderr);
	return 2;
}
