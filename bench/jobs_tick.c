/*
 * jobs_tick N: prints the CPU nanoseconds that a tick of one second costs on a fake 256-CPU host
 * with N jobs that own two CPUs each. That is sampling, storing, and all the work on the jobs.
 */
#include "tests/unit/jobs_world.h"

#include <stdio.h>
#include <sys/inotify.h>

#define N_CPUS 256
#define N_TICKS 600 /* long enough for each of the jobs' timers */

int main(int argc, char **argv)
{
	struct error err;
	uint64_t n_jobs;

	if (argc != 2 || parse_u64(argv[1], &n_jobs, &err) < 0 || n_jobs > N_CPUS / 2) {
		fprintf(stderr, "Usage: jobs_tick N, with up to %d jobs\n", N_CPUS / 2);
		return 2;
	}

	struct jobs_world *world = jobs_world_new(N_CPUS);

	world->inotify = inotify_init1(IN_NONBLOCK);
	for (int i = 0; i < (int)n_jobs; i++) {
		char *path = xasprintf(WORLD_SCOPE "/job_%d", i + 1);
		char *cpus = xasprintf("%d-%d", 2 * i, 2 * i + 1);

		jobs_world_make(world, path, "/step_0/user", cpus, 0);
		free(path);
		free(cpus);
	}
	jobs_world_start(world);
	jobs_world_tick(world, 10);
	int64_t start_ns = host_now(host_linux(), CLOCK_PROCESS_CPUTIME_ID);

	jobs_world_tick(world, N_TICKS);
	int64_t spent_ns = host_now(host_linux(), CLOCK_PROCESS_CPUTIME_ID) - start_ns;
	struct job_stats stats = jobs_stats(world->daemon.jobs);

	jobs_world_free(world);
	if (stats.running != n_jobs || stats.untracked) {
		fputs("jobs_tick: not all jobs were found\n", stderr);
		return 1;
	}
	printf("%lld\n", (long long)spent_ns / N_TICKS);
	return 0;
}
