/*
 * Works with as many threads as it can while a metric stays under a limit. For example, to stop
 * adding threads once the node's memory traffic reaches 80 GB/s:
 *
 *     cc -fopenmp -o tune-threads tune-threads.c $(pkg-config --cflags --libs hwtally)
 *     ./tune-threads memory.bandwidth 80e9 64
 */
#include <hwtally.h>

#include <stdio.h>
#include <stdlib.h>

/* One step of the program's own work. Returns how many threads took part. */
static int work(int threads)
{
	int workers = 0;

#pragma omp parallel num_threads(threads) reduction(+ : workers)
	{
		for (volatile int i = 0; i < 1000000; i++)
			continue;
		workers++;
	}
	return workers;
}

/* Without a measured value, it changes nothing. */
static int tune(struct hwtally_metric *metric, double limit, int threads, int most)
{
	struct hwtally_reading reading;
	enum hwtally_status status = hwtally_read(metric, &reading);

	if (status != HWTALLY_OK) {
		printf("threads=%d (%s)\n", threads,
		       status == HWTALLY_MISSING ? hwtally_reason_name(reading.reason)
						 : hwtally_status_text(status));
		return threads;
	}
	printf("threads=%d value=%g\n", threads, reading.value);
	if (reading.value > limit)
		return threads > 1 ? threads - 1 : 1;
	return threads < most ? threads + 1 : most;
}

int main(int argc, char **argv)
{
	struct hwtally *connection;
	struct hwtally_metric *metric = NULL;
	char *limit_end = NULL, *most_end = NULL;
	double limit = argc == 4 ? strtod(argv[2], &limit_end) : 0;
	long most = argc == 4 ? strtol(argv[3], &most_end, 10) : 0;

	if (argc != 4 || *limit_end || *most_end || most < 1 || most > 4096) {
		fputs("Usage: tune-threads METRIC LIMIT MAX_THREADS\n", stderr);
		return 2;
	}

	enum hwtally_status status = hwtally_open(NULL, &connection);

	if (status == HWTALLY_OK)
		status = hwtally_find(connection, argv[1], "node", &metric);
	if (status != HWTALLY_OK) {
		fprintf(stderr, "tune-threads: %s: %s\n", argv[1], hwtally_status_text(status));
		hwtally_close(connection);
		return 1;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int threads = 1;;) {
		threads = work(threads);
		/* With no timeout this only looks, so the work never waits for the daemon. */
		if (hwtally_wait(connection, 0) == HWTALLY_OK)
			threads = tune(metric, limit, threads, (int)most);
	}
}
