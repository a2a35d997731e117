/* Sources whose reads may wait: their threads, on a fake host where one file hangs. */
#include "tests/support/fake_node.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define PORTS "/sys/class/infiniband/mlx5_0/ports"
#define SENSOR "/sys/class/hwmon/hwmon0"
#define MOST_TICKS 20000

/* The test's thread is the sampler, so a read that hung it would hang the test. */
static struct {
	struct host_ops ops;
	const struct host_ops *fake_ops;
	pthread_mutex_t lock;
	pthread_cond_t change;
	const char *path; /* that can hang */
	bool is_it[1024], hanging;
	int n_waiting;
} trap = { .lock = PTHREAD_MUTEX_INITIALIZER, .change = PTHREAD_COND_INITIALIZER };

static int trap_open(struct host *host, const char *path, int flags)
{
	int fd = trap.fake_ops->open(host, path, flags);

	pthread_mutex_lock(&trap.lock);
	if (fd >= 0)
		trap.is_it[fd] = strcmp(path, trap.path) == 0;
	pthread_mutex_unlock(&trap.lock);
	return fd;
}

static ssize_t trap_pread(struct host *host, int fd, void *buffer, size_t size, off_t offset)
{
	pthread_mutex_lock(&trap.lock);
	trap.n_waiting++;
	pthread_cond_broadcast(&trap.change);
	while (trap.is_it[fd] && trap.hanging)
		pthread_cond_wait(&trap.change, &trap.lock);
	trap.n_waiting--;
	pthread_mutex_unlock(&trap.lock);
	return trap.fake_ops->pread(host, fd, buffer, size, offset);
}

/* Returns once a thread is caught, if the file is to hang. */
static void set_hanging(bool hanging)
{
	pthread_mutex_lock(&trap.lock);
	trap.hanging = hanging;
	pthread_cond_broadcast(&trap.change);
	while (hanging && !trap.n_waiting)
		pthread_cond_wait(&trap.change, &trap.lock);
	pthread_mutex_unlock(&trap.lock);
}

static int n_waiting(void)
{
	pthread_mutex_lock(&trap.lock);
	int n = trap.n_waiting;

	pthread_mutex_unlock(&trap.lock);
	return n;
}

static void set_trap(struct fake_node *node, const char *path)
{
	trap.ops = *(trap.fake_ops = node->host->ops);
	trap.ops.open = trap_open;
	trap.ops.pread = trap_pread;
	trap.ops.never_waits = false;
	trap.path = path;
	node->host->ops = &trap.ops;
	node->settings.interval_ns = 500 * MS_NS;
	fake_host_add_cpu(node->fake, 0, 0, 0, NULL);
}

/* The threads go by real time, and the ticks by the fake's. */
static struct result await(struct fake_node *node, const char *metric, const char *scope,
			   enum reason reason)
{
	for (int i = 0; i < MOST_TICKS; i++) {
		fake_node_tick(node);

		struct result result = fake_node_result(node, metric, NULL, scope);

		if (result.reason == reason)
			return result;
		usleep(5000);
	}
	fail_msg("%s<%s> never was '%s'", metric, scope, reason_name(reason));
	abort();
}

static void stop(struct fake_node *node)
{
	fake_node_stop(node);
	while (fake_host_open_fds(node->fake))
		usleep(1000);
}

static void a_file_that_hangs_costs_one_thread_and_its_own_value(void **state)
{
	struct fake_node *node = *state;

	set_trap(node, PORTS "/1/counters/port_rcv_data");
	for (int port = 1; port <= 2; port++) {
		fake_host_set(node->fake, "4: ACTIVE\n", PORTS "/%d/state", port);
		fake_host_set(node->fake, "1\n", PORTS "/%d/counters/port_rcv_data", port);
	}
	await(node, "fabric.receive", "ib:mlx5_0/1", REASON_NONE);
	set_hanging(true);
	fake_host_advance(node->fake, MINUTE_NS);
	fake_node_tick(node);
	await(node, "fabric.receive", "ib:mlx5_0/2", REASON_NONE);
	await(node, "fabric.up", "ib:mlx5_0/1", REASON_NONE);
	for (int i = 0; i < 5; i++) {
		fake_node_scan(node);
		fake_node_tick(node);
		assert_int_equal(
			fake_node_result(node, "fabric.receive", NULL, "ib:mlx5_0/1").reason,
			REASON_WAITING);
		assert_int_equal(fake_node_result(node, "cpu.busy", NULL, "node").reason, 0);
	}
	assert_int_equal(n_waiting(), 1);

	set_hanging(false);
	await(node, "fabric.receive", "ib:mlx5_0/1", REASON_NONE);
	stop(node);
}

static void a_level_is_held_only_for_a_while(void **state)
{
	struct fake_node *node = *state;

	set_trap(node, SENSOR "/temp1_input");
	fake_host_set(node->fake, "k10temp\n", SENSOR "/name");
	fake_host_set(node->fake, "61000\n", SENSOR "/temp1_input");
	assert_near(await(node, "cpu.temperature", "node", REASON_NONE).value, 61, 1e-9);
	set_hanging(true);
	fake_host_advance(node->fake, 5 * SECOND_NS);
	fake_node_scan(node);
	fake_node_tick(node);
	assert_int_equal(fake_node_result(node, "cpu.temperature", NULL, "node").reason,
			 REASON_WAITING);
	assert_int_equal(n_waiting(), 1);

	/* Nor does the end of the daemon wait for it. */
	fake_node_stop(node);
	set_hanging(false);
	stop(node);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_NODE_TEST(a_file_that_hangs_costs_one_thread_and_its_own_value),
		FAKE_NODE_TEST(a_level_is_held_only_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
