/* The daemon's sampler and shared memory on a fake node. */
#include "tests/support/fake_daemon.h"

#include "daemon/thread.h"
#include "schema/shm.h"

#include <stdio.h>
#include <unistd.h>

#define HEAD_START_NS (20 * SECOND_NS)

int fake_daemon_setup(void **state)
{
	struct fake_daemon *daemon = xzalloc(sizeof(*daemon));

	fake_node_setup(state);
	*daemon = (struct fake_daemon){ *state, .dir = "/tmp/hwtally-shm.XXXXXX" };
	for (int cpu = 0; cpu < 4; cpu++)
		fake_host_add_cpu(daemon->node->fake, cpu, cpu / 2, cpu / 2,
				  cpu < 2 ? "0-1" : NULL);
	fake_host_step(daemon->node->fake, CLOCK_MONOTONIC,
		       thread_now() - HEAD_START_NS -
			       host_now(daemon->node->host, CLOCK_MONOTONIC));
	daemon->node->settings.interval_ns = 100 * MS_NS;
	daemon->promised_ns = HOUR_NS;
	assert_non_null(mkdtemp(daemon->dir));
	snprintf(daemon->path, sizeof(daemon->path), "%s/" SHM_FILE_NAME, daemon->dir);
	*state = daemon;
	return 0;
}

int fake_daemon_teardown(void **state)
{
	struct fake_daemon *daemon = *state;

	fake_daemon_stop(daemon);
	remove(daemon->path);
	int status = rmdir(daemon->dir);

	*state = daemon->node;
	free(daemon);
	return fake_node_teardown(state) | status;
}

static void on_new_set(void *context, struct layout *layout, int64_t interval_ns)
{
	struct fake_daemon *daemon = context;

	if (shm_prepare(daemon->shm, layout, daemon->promised_ns, &daemon->note) == 0)
		daemon->note.text[0] = '\0';
}

static void on_published(void *context, struct ring *main)
{
	if (main)
		shm_publish(((struct fake_daemon *)context)->shm, main);
}

void fake_daemon_start(struct fake_daemon *daemon)
{
	const struct sampler_hooks hooks = { daemon, on_new_set, on_published };
	struct fake_node *node = daemon->node;
	char instance[16];

	snprintf(instance, sizeof(instance), "run%d", ++daemon->runs);
	daemon->shm = shm_new(daemon->dir, instance);
	daemon->scanner = scanner_new(node->host);
	daemon->set = scanner_scan(daemon->scanner, &node->settings);
	scanner_settle(daemon->scanner);
	daemon->sampler = sampler_new(node->host, daemon->set, node->settings.interval_ns, &hooks);
}

void fake_daemon_stop(struct fake_daemon *daemon)
{
	if (!daemon->sampler)
		return;
	sampler_free(daemon->sampler);
	shm_free(daemon->shm);
	source_set_free(daemon->set);
	scanner_free(daemon->scanner);
	daemon->sampler = NULL;
}

void fake_daemon_reload(struct fake_daemon *daemon)
{
	struct source_set *set = scanner_scan(daemon->scanner, &daemon->node->settings);

	sampler_replace(daemon->sampler, set, daemon->node->settings.interval_ns);
	source_set_free(daemon->set);
	scanner_settle(daemon->scanner);
	daemon->set = set;
}

void fake_daemon_pass(struct fake_daemon *daemon, int64_t ns)
{
	fake_host_advance(daemon->node->fake, ns);
	sampler_tick(daemon->sampler);
}
