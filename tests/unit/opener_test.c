/* The opener's loop on a thread, with a host that records what it is asked to open. */
#include "daemon/opener/protocol.h"
#include "daemon/opener/remote.h"
#include "daemon/opener/serve.h"
#include "daemon/thread.h"
#include "tests/support/check.h"
#include "tests/support/fake_host.h"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <unistd.h>

#define CAPABILITIES 0x1234
#define BOX_TYPE 20
#define PROBE_TYPE 21

struct bench {
	struct host host; /* the opener's, which gives ends of pipes */
	struct fake_host *files;
	struct opener opener;
	int socket;
	pthread_t thread;

	sem_t in_driver, driver_done;
	pthread_mutex_t lock; /* covers the rest */
	struct perf_event_attr attr;
	int cpu, n_opens;
	bool had_leader;
	int far_end; /* of the last pipe */
};

static int give_pipe(struct bench *bench)
{
	int ends[2];

	if (pipe2(ends, O_NONBLOCK) < 0)
		return -errno;
	pthread_mutex_lock(&bench->lock);
	if (bench->n_opens++)
		close(bench->far_end);
	bench->far_end = ends[0];
	pthread_mutex_unlock(&bench->lock);
	return ends[1];
}

static int bench_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu,
			   int leader)
{
	struct bench *bench = (struct bench *)host;

	pthread_mutex_lock(&bench->lock);
	bench->attr = *attr;
	bench->cpu = cpu;
	bench->had_leader = fcntl(leader, F_GETFD) >= 0;
	pthread_mutex_unlock(&bench->lock);
	return attr->config == 0xbad ? -EBUSY : give_pipe(bench);
}

static struct host *files_of(struct host *host)
{
	return &((struct bench *)host)->files->host;
}

/* Every file is there, and holds the probe's type. */
static int bench_open(struct host *host, const char *path, int flags)
{
	int ends[2];

	if (string_after(path, "/dev/"))
		return give_pipe((struct bench *)host);
	if (pipe(ends) < 0 || write(ends[1], "21\n", 3) < 0)
		return -errno;
	close(ends[1]);
	return ends[0];
}

static int bench_list(struct host *host, const char *path, char ***names)
{
	return host_list(files_of(host), path, names);
}

static int bench_readlink(struct host *host, const char *path, char **target)
{
	return host_readlink(files_of(host), path, target);
}

static int bench_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	sem_post(&((struct bench *)host)->in_driver);
	sem_wait(&((struct bench *)host)->driver_done);
	return -EIO;
}

static void *serve(void *argument)
{
	struct bench *bench = argument;

	(void)!opener_serve(&bench->host, bench->socket);
	close(bench->socket);
	return NULL;
}

static int set_up(void **state)
{
	/* The opener does not wait for its threads, so their host is never freed. */
	static struct bench benches[8];
	static size_t n_benches;
	static struct host_ops ops;
	struct bench *bench = *state = &benches[n_benches++];
	int pair[2];

	assert_true(n_benches < ARRAY_SIZE(benches));
	if (!ops.read) {
		ops = *host_linux()->ops;
		ops.perf_open = bench_perf_open;
		ops.open = bench_open;
		ops.list = bench_list;
		ops.readlink = bench_readlink;
		ops.ioctl = bench_ioctl;
	}
	*bench = (struct bench){ { &ops }, fake_host_new(), .lock = PTHREAD_MUTEX_INITIALIZER };
	sem_init(&bench->in_driver, 0, 0);
	sem_init(&bench->driver_done, 0, 0);
	fake_host_add_pmu(bench->files, "uncore_imc", BOX_TYPE, NULL, NULL);
	fake_host_add_pmu(bench->files, "uprobe", PROBE_TYPE, NULL, NULL);
	fake_host_link(bench->files, "../drivers/i915", "/sys/class/drm/renderD128/device/driver");
	fake_host_link(bench->files, "../drivers/amdgpu",
		       "/sys/class/drm/renderD129/device/driver");
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	bench->socket = pair[1];
	opener_attach(&bench->opener, pair[0], CAPABILITIES);
	bench->thread = thread_start("opener", serve, bench);
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	close(bench->opener.socket);
	pthread_join(bench->thread, NULL);
	return 0;
}

static struct perf_event_attr counting(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.config = config,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
}

static int open_on_cpu0(struct bench *bench, struct perf_event_attr attr)
{
	return host_perf_open(&bench->opener.host, &attr, 0, -1);
}

static void a_counter_arrives_whole_and_the_opener_keeps_no_copy(void **state)
{
	struct bench *bench = *state;
	struct host *host = &bench->opener.host;
	struct perf_event_attr attr = counting(BOX_TYPE, 1);
	char byte;

	attr.config1 = 2;
	attr.config2 = UINT64_MAX;
	for (int i = 0; i < 200; i++) {
		attr.exclude_user = (i & 1) != 0;
		attr.exclude_kernel = (i & 2) != 0;
		attr.disabled = (i & 4) != 0;
		int fd = host_perf_open(host, &attr, i, i & 8 ? STDERR_FILENO : -1);

		assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
		host_close(host, fd);
		pthread_mutex_lock(&bench->lock);
		assert_int_equal(read(bench->far_end, &byte, 1), 0);
		assert_memory_equal(&bench->attr, &attr, sizeof(attr));
		assert_int_equal(bench->cpu, i);
		assert_int_equal(bench->had_leader, (i & 8) != 0);
		pthread_mutex_unlock(&bench->lock);
	}
	assert_int_equal(open_on_cpu0(bench, counting(BOX_TYPE, 0xbad)), -EBUSY);
	assert_int_equal(host_capabilities(host), CAPABILITIES);
}

static void all_but_counting_is_refused(void **state)
{
	struct bench *bench = *state;
	struct perf_event_attr attr = counting(PERF_TYPE_SOFTWARE, 0);
	struct opener_request request = { OPENER_PERF, .counter = { .flags = 1U << 31 } };

	assert_int_equal(host_perf_open(&bench->opener.host, &attr, -1, -1), -EINVAL);
	attr.sample_period = 1000;
	assert_int_equal(open_on_cpu0(bench, attr), -EINVAL);
	assert_int_equal(open_on_cpu0(bench, counting(PERF_TYPE_TRACEPOINT, 1)), -EOPNOTSUPP);
	assert_int_equal(open_on_cpu0(bench, counting(PERF_TYPE_BREAKPOINT, 0)), -EOPNOTSUPP);
	assert_int_equal(open_on_cpu0(bench, counting(PROBE_TYPE, 0)), -EOPNOTSUPP);
	assert_int_equal(opener_ask(&bench->opener, &request, -1), -EINVAL);
	request = (struct opener_request){ .kind = 1000 };
	assert_int_equal(opener_ask(&bench->opener, &request, -1), -EINVAL);
	assert_int_equal(bench->n_opens, 0);
}

static void a_counter_on_a_process_may_not_see_the_other_threads_of_the_core(void **state)
{
	struct bench *bench = *state;
	struct host *host = &bench->opener.host;
	const struct perf_subject gone = { .process.pid = 1 };
	struct perf_event_attr own = counting(PERF_TYPE_RAW, 0x3c);
	struct perf_event_attr any = counting(PERF_TYPE_RAW, 0x20003c);

	assert_int_equal(host_perf_attach(host, &own, &gone, -1, -1), -ESRCH);
	assert_int_equal(host_perf_attach(host, &any, &gone, -1, -1), -EACCES);

	int on_cpu = open_on_cpu0(bench, any);

	assert_true(on_cpu >= 0);
	host_close(host, on_cpu);
}

static void only_intel_render_nodes_and_our_streams_are_opened(void **state)
{
	struct bench *bench = *state;
	struct host *host = &bench->opener.host;
	struct opener_request request = { OPENER_OA, 128, .oa = { OA_DRIVER_XE, .exponent = 17 } };
	int node = host_open(host, "/dev/dri/renderD128", O_RDWR);

	assert_int_equal(close(node), 0);
	assert_int_equal(host_open(host, "/dev/dri/renderD129", O_RDWR), -ENODEV);
	assert_int_equal(opener_ask(&bench->opener, &request, -1), -ENODEV);
	request.oa = (struct oa_request){ OA_DRIVER_I915, .config = 1000, .exponent = 17 };
	assert_int_equal(opener_ask(&bench->opener, &request, -1), -EINVAL);
}

static void *open_stream(void *argument)
{
	struct opener_request request = { OPENER_OA, 128, .oa = { .exponent = 17 } };

	return opener_ask(argument, &request, -1) == -EIO ? argument : NULL;
}

static void a_stuck_driver_holds_up_no_other_request(void **state)
{
	struct bench *bench = *state;
	pthread_t gpu = thread_start("gpu", open_stream, &bench->opener);
	void *answered;

	sem_wait(&bench->in_driver);
	assert_int_equal(close(open_on_cpu0(bench, counting(BOX_TYPE, 1))), 0);
	sem_post(&bench->driver_done);
	pthread_join(gpu, &answered);
	assert_non_null(answered);
}

static void a_message_that_is_no_request_ends_the_opener(void **state)
{
	struct bench *bench = *state;
	char byte = 0;

	assert_int_equal(send(bench->opener.socket, &byte, 1, 0), 1);
	assert_int_equal(recv(bench->opener.socket, &byte, 1, 0), 0);
	assert_int_equal(open_on_cpu0(bench, counting(BOX_TYPE, 1)), -EPIPE);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_counter_arrives_whole_and_the_opener_keeps_no_copy),
		TEST(all_but_counting_is_refused),
		TEST(a_counter_on_a_process_may_not_see_the_other_threads_of_the_core),
		TEST(only_intel_render_nodes_and_our_streams_are_opened),
		TEST(a_stuck_driver_holds_up_no_other_request),
		TEST(a_message_that_is_no_request_ends_the_opener),
	};

	alarm(120); /* a request that waits for another would wait for ever */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
