/* The daemon's sampler and shared memory on a fake node, ticked by hand. */
#pragma once

#include "daemon/live/shm.h"
#include "daemon/sampling/sampler.h"
#include "tests/support/fake_node.h"

struct fake_daemon {
	struct fake_node *node; /* only its host and settings are used */
	struct scanner *scanner;
	struct source_set *set;
	struct sampler *sampler;
	struct shm *shm;
	struct error note;   /* why shared memory could not be made, or "" */
	int64_t promised_ns; /* the interval that readers are told; at first an hour */
	int runs;
	char dir[32], path[64]; /* its run folder, and the file there */
};

/*
 * For cmocka: *state is a daemon at 100 ms that has not started, on four CPUs in two sockets.
 * Readers go by the real clock, so the fake one starts 20 s behind that.
 */
int fake_daemon_setup(void **state);
int fake_daemon_teardown(void **state);

#define FAKE_DAEMON_TEST(test)                                                                     \
	cmocka_unit_test_setup_teardown(test, fake_daemon_setup, fake_daemon_teardown)

void fake_daemon_start(struct fake_daemon *daemon);
void fake_daemon_stop(struct fake_daemon *daemon); /* also if it has not started */
void fake_daemon_reload(struct fake_daemon *daemon);

/* Lets time pass, and reads whatever is then due. */
void fake_daemon_pass(struct fake_daemon *daemon, int64_t ns);
