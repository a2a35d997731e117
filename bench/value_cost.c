/*
 * Prints the nanoseconds that it takes to read one value: from libhwtally, or in the fastest way
 * that HTTP has, over a Unix socket that stays open.
 */
#include "bench/bench.h"
#include "client/lib/hwtally.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define METRIC "cpu.context_switches"
#define BATCH 100 /* reads between two looks at the clock */

static void read_from_library(void *metric)
{
	struct hwtally_reading reading;
	enum hwtally_status status = hwtally_read(metric, &reading);

	if (status != HWTALLY_OK)
		errx(1, "%s", hwtally_status_text(status));
}

static void read_over_http(void *socket)
{
	static const char request[] =
		"GET /v1/value/" METRIC " HTTP/1.1\r\nHost: localhost\r\n\r\n";
	char reply[1024];
	const char *body = NULL;

	if (write(*(int *)socket, request, strlen(request)) < 0)
		err(1, "cannot ask the daemon");
	for (size_t length = 0; !body || !strchr(body + 4, '\n');) {
		ssize_t got = read(*(int *)socket, reply + length, sizeof(reply) - length - 1);

		if (got <= 0)
			errx(1, "the daemon did not answer");
		length += (size_t)got;
		reply[length] = '\0';
		body = strstr(reply, "\r\n\r\n");
	}
	if (!string_after(reply, "HTTP/1.1 200"))
		errx(1, "the daemon answered %s", reply);
}

static void time_reads(void (*read_one)(void *), void *source, int64_t duration_ns)
{
	int64_t start_ns = bench_now(CLOCK_MONOTONIC), elapsed_ns;
	double reads = 0;

	do {
		for (int i = 0; i < BATCH; i++)
			read_one(source);
		reads += BATCH;
		elapsed_ns = bench_now(CLOCK_MONOTONIC) - start_ns;
	} while (elapsed_ns < duration_ns);
	printf("%f\n", (double)elapsed_ns / reads);
}

static void time_library(const char *run_dir, int64_t duration_ns)
{
	struct hwtally *connection;
	struct hwtally_metric *metric;
	enum hwtally_status status = hwtally_open(run_dir, &connection);

	if (status == HWTALLY_OK)
		status = hwtally_find(connection, METRIC, NULL, &metric);
	if (status != HWTALLY_OK)
		errx(1, "%s", hwtally_status_text(status));
	time_reads(read_from_library, metric, duration_ns);
	hwtally_close(connection);
}

static void time_http(const char *path, int64_t duration_ns)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "cannot connect to %s", path);
	time_reads(read_over_http, &fd, duration_ns);
	close(fd);
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "library") == 0)
		time_library(argv[2], bench_number(argv[3]) * MS_NS);
	else if (argc == 4 && strcmp(argv[1], "http") == 0)
		time_http(argv[2], bench_number(argv[3]) * MS_NS);
	else
		errx(2, "usage: value_cost library RUN_DIR MS | http SOCKET MS");
	return 0;
}
