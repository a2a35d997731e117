// Spends equal CPU time in each of the ways that a profiler must see through. The argument is the
// path of a plugin, which is this file built with -DPLUGIN.
#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define FOR_A_WHILE for (double end = now() + 0.15; now() < end;)
#define SPIN FOR_A_WHILE for (volatile int i = 0; i < 100000; i = i + 1)

static double now()
{
	timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

#ifdef PLUGIN
extern "C" void in_plugin() { SPIN; }
#else
namespace grid {
template <int N> struct Solver {
	[[gnu::always_inline]] void inlined(int) { SPIN; }
	[[gnu::noinline]] void step() { inlined(N); }
};
}

void in_thread() { SPIN; }
void in_child() { SPIN; }
void in_handler(int) { SPIN; }

int main(int, char **argv)
{
	std::vector<char> buffer(1 << 22);
	std::vector<unsigned> numbers(1 << 14);

	grid::Solver<3>().step();
	std::thread(in_thread).join();
	if (fork() == 0) {
		in_child();
		_exit(0);
	}
	wait(nullptr);
	signal(SIGUSR1, in_handler);
	raise(SIGUSR1);
	reinterpret_cast<void (*)()>(dlsym(dlopen(argv[1], RTLD_NOW), "in_plugin"))();
	FOR_A_WHILE memset(buffer.data(), int(end), buffer.size()); // libc
	FOR_A_WHILE {
		for (unsigned &number : numbers)
			number = number * 2654435761U + unsigned(&number - numbers.data());
		std::sort(numbers.begin(), numbers.end()); // header
	}
	return buffer[0] == 1 && numbers[0] == 1;
}
#endif
