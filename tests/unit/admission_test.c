/* The queue of connections and its limits, with socket pairs and a clock that the test moves. */
#include "daemon/http/request.h"
#include "daemon/sampling/pauses.h"
#include "tests/support/check.h"
#include "tests/support/fake_host.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FD_LIMIT 2048
#define MAX_QUEUED (FD_LIMIT / 16)
#define GET "GET /metrics HTTP/1.1\r\n\r\n"
#define END "POST /v1/jobs/run-12345678?end=yes HTTP/1.1\r\n\r\n"

static const struct peer tcp = { .uid = PAUSE_NO_UID }, root = { .uid = 0, .is_operator = true },
			 alice = { .uid = 1001 }, bob = { .uid = 1002 };

struct world {
	struct fake_host *fake;
	struct admission *admission;
	struct connection **served;
	int *clients;
	size_t n_served, n_clients;
};

static int setup(void **state)
{
	struct world *world = *state = xzalloc(sizeof(*world));

	host_raise_fd_limit(host_linux());
	world->fake = fake_host_new();
	world->fake->fd_limit = FD_LIMIT;
	world->admission = admission_new(&world->fake->host);
	return 0;
}

static int teardown(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < world->n_served; i++) {
		close(world->served[i]->fd);
		admission_forget(world->admission, world->served[i]);
	}
	for (size_t i = 0; i < world->n_clients; i++)
		close(world->clients[i]);
	admission_free(world->admission);
	fake_host_free(world->fake);
	free(world->served);
	free(world->clients);
	free(world);
	return 0;
}

/* Opens n connections that each send the text. Returns the caller's end of the first. */
static int call(struct world *world, struct peer peer, const char *text, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		int ends[2];

		assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
		assert_int_equal(write(ends[0], text, strlen(text)), strlen(text));
		*ARRAY_PUSH(world->clients, world->n_clients) = ends[0];
		admission_enqueue(world->admission, ends[1], peer, &(struct address){ 0 });
	}
	return world->clients[world->n_clients - n];
}

static void take(void *context, struct connection *connection)
{
	struct world *world = context;

	*ARRAY_PUSH(world->served, world->n_served) = connection;
}

/* Lets time pass, and returns how many connections are then served. */
static size_t pass(struct world *world, int64_t ns)
{
	size_t before = world->n_served;

	fake_host_advance(world->fake, ns);
	admission_serve(world->admission, take, world);
	return world->n_served - before;
}

static struct connection *last_served(const struct world *world)
{
	return world->served[world->n_served - 1];
}

static bool is_open(int client)
{
	return recv(client, &(char){ 0 }, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

static void callers_past_the_limit_get_one_turn_each_millisecond(void **state)
{
	struct world *world = *state;
	const struct peer peers[] = { tcp, root, alice };

	for (size_t p = 0; p < ARRAY_SIZE(peers); p++) {
		size_t limit = peers[p].uid == alice.uid ? 32 : 128;

		call(world, peers[p], GET, limit);
		assert_int_equal(pass(world, 0), limit);
		call(world, peers[p], GET, 20);
		assert_int_equal(pass(world, 0), 16);
		assert_int_equal(pass(world, 0), 0);
		assert_int_equal(pass(world, MS_NS), 1);
		assert_int_equal(pass(world, 3 * MS_NS), 3);
		assert_int_equal(last_served(world)->stage, STAGE_SINGLE);
	}
	for (size_t i = 0; i < world->n_clients; i++)
		assert_true(is_open(world->clients[i]));
}

static void only_a_connection_that_is_long_idle_loses_its_place(void **state)
{
	struct world *world = *state;

	call(world, alice, GET, 32);
	pass(world, 0);
	admission_begin(world->admission, world->served[0], false);
	pass(world, 4 * SECOND_NS);
	admission_finish(world->admission, world->served[1]);
	call(world, alice, GET, 1);
	assert_int_equal(pass(world, SECOND_NS), 1);
	assert_int_equal(last_served(world)->stage, STAGE_KEPT);
	for (size_t i = 0; i < world->n_clients; i++)
		assert_int_equal(is_open(world->clients[i]), i != 2);
}

static void users_take_turns_in_a_full_share(void **state)
{
	struct world *world = *state;

	for (int64_t uid = 2001; uid <= 2004; uid++)
		call(world, (struct peer){ uid }, GET, 32);
	assert_int_equal(pass(world, 0), 128);
	call(world, alice, GET, 100);
	pass(world, 0);
	call(world, bob, GET, 1);
	assert_int_equal(pass(world, 2 * MS_NS), 2);
	assert_int_equal(last_served(world)->peer.uid, bob.uid);
	call(world, root, GET, 1);
	assert_int_equal(pass(world, 0), 1);
}

static void a_full_queue_costs_its_greediest_user_but_not_the_end_of_a_run(void **state)
{
	struct world *world = *state;
	int modest = call(world, bob, GET, 1), oldest = call(world, alice, GET, 1);
	int end = call(world, alice, END, 1);
	char reply[256] = "";
	size_t n_open = 0;

	call(world, alice, "", 2 * MAX_QUEUED);
	call(world, alice, GET, 2 * MAX_QUEUED);
	assert_true(is_open(call(world, bob, "", 1)) && is_open(modest) && is_open(end));
	for (size_t i = 0; i < world->n_clients; i++)
		n_open += is_open(world->clients[i]);
	assert_int_equal(n_open, MAX_QUEUED);
	assert_true(read(oldest, reply, sizeof(reply) - 1) > 0);
	assert_non_null(strstr(reply, "\"code\":\"too_many\""));
}

static void silent_callers_cannot_keep_tcp_full(void **state)
{
	struct world *world = *state;
	int silent = call(world, tcp, "", MAX_QUEUED);

	pass(world, 200 * MS_NS);
	assert_true(admission_tcp_is_full(world->admission) && is_open(silent));
	assert_int_equal(admission_deadline(world->admission),
			 host_now(&world->fake->host, CLOCK_MONOTONIC) + 50 * MS_NS);
	pass(world, 50 * MS_NS);
	assert_false(admission_tcp_is_full(world->admission) || is_open(silent));
}

static int follow(struct world *world, struct peer peer, size_t run)
{
	char id[JOB_ID_SIZE];
	struct error err;

	snprintf(id, sizeof(id), "run-%zu", run);
	call(world, peer, GET, 1);
	assert_int_equal(pass(world, 0), 1);
	admission_begin(world->admission, last_served(world), false);
	admission_follow_run(world->admission, last_served(world), id);
	return admission_hold(world->admission, last_served(world), &err);
}

static void each_run_has_one_stream_beyond_the_limit(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < 1 + 16; i++)
		assert_int_equal(follow(world, alice, 0), 0);
	assert_int_equal(follow(world, alice, 0), -EBUSY);
	for (size_t run = 1; run < MAX_QUEUED; run++)
		assert_int_equal(follow(world, alice, run), 0);
	assert_int_equal(follow(world, alice, MAX_QUEUED), -EBUSY);
	assert_int_equal(follow(world, bob, MAX_QUEUED), 0);
	assert_int_equal(last_served(world)->stage, STAGE_RUN_STREAM);
}

static bool count_check(struct request *request)
{
	++*(int *)request->state;
	return false;
}

static void waiting_requests_cost_nothing_until_a_wakeup(void **state)
{
	struct server_state shared = { .wake_ns = INT64_MAX };
	struct request *requests = xcalloc(100, sizeof(*requests));
	int n_checks = 0;

	for (struct request *request = requests; request < requests + 100; request++) {
		*request = (struct request){ .state = &n_checks,
					     .ready = count_check,
					     .deadline_ns = INT64_MAX };
		LIST_INSERT_HEAD(&shared.waiting, request, link);
		request_wake(&shared, false);
	}
	assert_int_equal(n_checks, 100);
	request_wake(&shared, true);
	assert_int_equal(n_checks, 200);
	free(requests);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(callers_past_the_limit_get_one_turn_each_millisecond),
		TEST(only_a_connection_that_is_long_idle_loses_its_place),
		TEST(users_take_turns_in_a_full_share),
		TEST(a_full_queue_costs_its_greediest_user_but_not_the_end_of_a_run),
		TEST(silent_callers_cannot_keep_tcp_full),
		TEST(each_run_has_one_stream_beyond_the_limit),
		cmocka_unit_test(waiting_requests_cost_nothing_until_a_wakeup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
