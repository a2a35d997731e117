/*
 * Each call to the host fails in turn: alone, and as the first of an outage. Meanwhile a value is
 * right, or missing with a reason, or says that it is partial. Afterwards all is as without it.
 */
#include "daemon/jobs/job_commands.h"
#include "tests/support/fake_gpu.h"
#include "tests/support/faulty_host.h"
#include "tests/support/soak.h"
#include "tests/unit/jobs_world.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>

#define BATCH WORLD_SCOPE "/job_1"
#define STEP "/step_0/user"
#define BOX "docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define EU_ACTIVE "gpu.eu_active of gpu0"
#define RUN_PID 50
#define IMC_TYPE 20
#define MAX_RECOVERY_S 20
#define MAX_REAL_TICKS 2000 /* of 20 ms */

static struct faulty_host faulty;
static struct jobs_world *world;
static struct fake_node *node;
static struct fake_gpu *gpu;

/* What happens while calls fail, on a node that is made anew each time. */
struct scene {
	const char *name;
	void (*set_up)(void), (*act)(void);
	void (*tick)(json_t *values); /* lets a second pass, and adds what can then be seen */
	void (*tear_down)(void);
	const char *threaded; /* a value that comes from a thread that runs in real time, or NULL */
};

/* A value is [number, coverage], or the name of its reason. */
static void add_value(json_t *values, const char *metric, const char *scope, struct result result)
{
	char *key = xasprintf("%s of %s", metric, scope);

	json_object_set_new(values, key,
			    result.reason ? json_string(reason_name(result.reason))
					  : json_pack("[ff]", result.value, result.coverage));
	check_that(json_object_get(values, key), "%s is not a number, and has no reason", key);
	free(key);
}

static void add_interval(json_t *values, const struct frame *from, const struct frame *to,
			 const char *by)
{
	struct query query;
	struct plan *plan;
	struct delta delta;
	struct error err;

	assert_ok(query_parse(&query, "*", by, NULL, &err));
	if (from && from->layout->id == to->layout->id &&
	    plan_new(to->layout, &query, &plan, &err) == 0) {
		struct result *results = xcalloc(plan->n_outputs, sizeof(*results));

		delta_init(&delta, plan->layout);
		delta_between(&delta, from, to);
		fold(plan, &delta, results);
		for (size_t i = 0; i < plan->n_outputs; i++)
			add_value(values, plan->outputs[i].metric->name, plan->outputs[i].scope,
				  results[i]);
		delta_free(&delta);
		free(results);
		plan_free(plan);
	}
	query_free(&query);
}

/* The scenes of a server with a batch job, a container and a run. */

static void add_jobs(json_t *values)
{
	struct job_list list = { 0 };
	struct job_filter filter;
	struct error err;

	assert_ok(job_filter_parse(&filter, &(struct job_words){ 0 }, 0, &err));
	filter.viewer.all = true;
	jobs_list(world->daemon.jobs, &filter, &list);
	for (size_t i = 0; i < list.n; i++) {
		const struct job_record *job = list.records[i];
		const char *name = job->kind == JOB_RUN ? "the run" : job->id;

		check_that(!job->stop_ns, "%s has ended after: %s", name, faulty.culprit);
		for (const struct job_row *row = job->rows; row < job->rows + job->n_rows; row++) {
			struct result result = row->result;

			/* A job never makes up for a gap, so only its rates are compared. */
			result.coverage = 1;
			if (strstr("cpu.flops cpu.ipc cpu.page_faults time.user", row->metric))
				add_value(values, row->metric, name, result);
		}
	}
	job_list_free(&list);
}

static void tick_server(json_t *values)
{
	jobs_world_tick(world, 1);

	struct ring *ring = sampler_ring(world->daemon.sampler);
	struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	struct frame *from = ring_nearest(ring, GRAIN_TICK, to->mono_ns - SECOND_NS, to);

	add_interval(values, from, to, "socket");
	add_interval(values, from, to, "numa");
	add_jobs(values);
	frame_unref(from);
	frame_unref(to);
}

static void make_server(void)
{
	world = jobs_world_new(4);
	string_replace(&world->db_path, NULL);
	faulty_host_init(&faulty, world->host);
	world->host = &faulty.host;
	fake_host_set(world->fake, "boot", "/proc/sys/kernel/random/boot_id");
	fake_host_set(world->fake, "0.25", PMU_DIR "/power/events/energy-pkg.scale");
	fake_host_set(world->fake, "Joules", PMU_DIR "/power/events/energy-pkg.unit");
	for (uint32_t box = 0; box < 2; box++) {
		char *name = xasprintf("uncore_imc_%u", box);

		fake_host_add_pmu(world->fake, name, IMC_TYPE + box, "cpumask", "0,2");
		free(name);
	}
}

static void start_server(void)
{
	jobs_world_start(world);
}

static void make_running_server(void)
{
	make_server();
	start_server();
	jobs_world_tick(world, 3);
}

static void make_jobs(void)
{
	jobs_world_make(world, BATCH, STEP, "1", 1001);
	jobs_world_make(world, BOX, "", "1-2", 0);
}

static void make_busy_server(void)
{
	make_server();
	make_jobs();
	start_server();
	jobs_world_tick(world, 3);
}

static void pause_node_for(int64_t ns)
{
	struct pause pause;
	struct error err;
	uint64_t ticket;

	assert_ok(pauses_add(world->daemon.pauses, 0, "", ns, &pause, &ticket, &err));
	reconciler_step(world->reconciler);
	assert_true(pauses_settled(world->daemon.pauses, ticket));
	assert_int_equal(fake_host_open_events(world->fake, IMC_TYPE), 0);
}

static void pause_node(void)
{
	pause_node_for(2 * SECOND_NS);
}

static void reload(void)
{
	static struct definition event = { (char *)"mine", (char *)"cpu/event=1,umask=2/",
					   (char *)"test.conf:1" };
	struct settings settings = world->settings;
	struct error err;

	settings.events = (struct definitions){ &event, 1 };
	int status = scanner_check(world->scanner, &settings, &err);

	check_that(status == 0 || status == -EAGAIN, "%s, after: %s", err.text, faulty.culprit);
	world->settings = settings;
	reconciler_configure(world->reconciler, &world->settings);
	jobs_configure(world->daemon.jobs, &world->job_settings, &world->settings);
}

static void add_cpu(void)
{
	fake_host_add_cpu(world->fake, 4, 1, 1, NULL);
	reconciler_configure(world->reconciler, &world->settings);
}

/* A refusal must say that it is worth trying again. */
static int try_run(void)
{
	struct job_command *command = job_command_new();

	command->caller.uid = 1001;
	command->caller_pid = 1000;
	command->pid = RUN_PID;
	jobs_submit(world->daemon.jobs, command);
	jobs_step(world->daemon.jobs, false);
	int status = command->status;

	check_that(status == 0 || status == -EAGAIN, "%s, after: %s", command->err.text,
		   faulty.culprit);
	job_command_release(command);
	return status;
}

static void register_run(void)
{
	jobs_world_spawn(world, RUN_PID, 1001, 7, "run");
	if (try_run() == 0)
		return;
	faulty_host_disarm(&faulty);
	assert_int_equal(try_run(), 0);
}

/* Freeing a fake host fails if a descriptor is still open. */
static void free_server(void)
{
	jobs_world_free(world);
}

/* The scenes of a node with one GPU. */

static void make_gpu(const struct fake_gpu_model *model, bool xe)
{
	static const struct fake_gpu_load load = {
		{ { 0.6 }, { 0.05 }, { 0.3, 0.1 } }, 1150, 0.25, 0.55, 0.3, 0.7
	};
	void *state;

	fake_gpu_setup(&state);
	node = state;
	gpu = fake_gpu_add(node, "0000:00:02.0", model);
	gpu->xe = xe;
	fake_gpu_set_load(gpu, &load);
	fake_gpu_bind(gpu);
	faulty_host_init(&faulty, node->host);
	node->host = &faulty.host;
}

static void make_i915(void)
{
	make_gpu(&fake_tiger_lake, false);
}

static void make_xe(void)
{
	make_gpu(&fake_meteor_lake, true);
}

static void scan_gpu(void)
{
	fake_node_scan(node);
}

static void tick_gpu(json_t *values)
{
	if (node->set->retry)
		fake_node_scan(node);
	host_sleep(host_linux(), 20 * MS_NS); /* the GPU's thread runs in real time */
	fake_node_tick(node);
	add_interval(values, node->from, node->to, "gpu");
}

static void free_gpu(void)
{
	void *state = node;

	fake_node_stop(node);
	node->host = faulty.inner;
	/* One that the driver refused to remove stays with it. */
	int n_configs = gpu->n_configs;

	assert_in_range(n_configs, 0, faulty.n_failed > 0);
	assert_int_equal(fake_gpu_teardown(&state), n_configs);
}

/* Playing a scene. */

static double number(const json_t *value, size_t index)
{
	return json_number_value(json_array_get(value, index));
}

static bool agree(const json_t *value, const json_t *truth)
{
	return json_is_array(value) && json_is_array(truth) &&
	       fabs(number(value, 0) - number(truth, 0)) <= 0.01 * fabs(number(truth, 0));
}

/* Fails on a wrong value. Returns the key of one that has not recovered, or NULL. */
static const char *compare(json_t *values, json_t *truths)
{
	const char *key, *lacking = NULL;
	json_t *value;

	json_object_foreach(values, key, value) {
		const json_t *truth = json_object_get(truths, key);

		check_that(json_is_string(value) || agree(value, truth) ||
				   (json_is_array(truth) && number(value, 1) < 0.99),
			   "%s is %g and not %g, after: %s", key, number(value, 0),
			   number(truth, 0), faulty.culprit);
	}
	json_object_foreach(truths, key, value)
		if (json_is_array(value) && !agree(json_object_get(values, key), value))
			lacking = key;
	return lacking;
}

static const char *tick_and_compare(const struct scene *scene, json_t *truths)
{
	json_t *values = json_object();

	scene->tick(values);
	const char *lacking = compare(values, truths);

	json_decref(values);
	return lacking;
}

static json_t *rehearse(const struct scene *scene)
{
	json_t *truths = json_object();

	scene->set_up();
	scene->act();
	for (int i = 0, settled = 0; settled < 6; i++) {
		assert_true(i < MAX_REAL_TICKS);
		json_object_clear(truths);
		scene->tick(truths);
		settled +=
			!scene->threaded || json_is_array(json_object_get(truths, scene->threaded));
	}
	scene->tear_down();
	return truths;
}

/* Returns the seconds that it took to recover, or 0 if the scene has fewer calls than first. */
static int play(const struct scene *scene, json_t *truths, long first, long last)
{
	static const int statuses[] = { -EMFILE, -ENOMEM, -EIO };
	const char *lacking;
	int seconds = 0;

	scene->set_up();
	faulty_host_arm(&faulty, first, last, statuses[first % 3]);
	scene->act();
	for (int i = 0; i < 3; i++)
		tick_and_compare(scene, truths);
	bool failed = faulty_host_disarm(&faulty);

	do {
		lacking = tick_and_compare(scene, truths);
		check_that(++seconds <= (scene->threaded ? MAX_REAL_TICKS : MAX_RECOVERY_S),
			   "%s has not recovered from call %ld%s: %s", lacking, first,
			   first == last ? "" : " and on", faulty.culprit);
	} while (lacking);
	scene->tear_down();
	return failed ? seconds : 0;
}

static void each_call_may_fail(void **state)
{
	const struct scene *scene = *state;
	long stride = soak_setting("SOAK_STRIDE", 263), n = 0;
	json_t *truths = rehearse(scene);
	int longest = 0;

	for (long call = 1 + soak_setting("SOAK_SEED", 1) % stride;; call += stride, n++) {
		int alone = play(scene, truths, call, call);

		if (!alone)
			break;
		int outage = play(scene, truths, call, LONG_MAX);

		longest = MAX(longest, MAX(alone, outage));
	}
	assert_true(n > 0);
	if (scene->threaded)
		printf("# %s: %ld calls, all recovered\n", scene->name, n);
	else
		printf("# %s: %ld calls, all recovered within %d s\n", scene->name, n, longest);
	json_decref(truths);
}

static void a_pause_survives_a_restart_in_a_brief_outage(void **state)
{
	make_running_server();
	pause_node_for(HOUR_NS);
	jobs_world_stop(world);
	faulty_host_arm(&faulty, 1, 3, -ENOMEM);
	start_server();
	assert_true(faulty_host_disarm(&faulty));
	assert_true(pauses_update(world->daemon.pauses).paused);
	free_server();
}

#define SCENE(name, ...)                                                                           \
	{                                                                                          \
		name, each_call_may_fail, .initial_state = &(struct scene)                         \
		{                                                                                  \
			name, __VA_ARGS__                                                          \
		}                                                                                  \
	}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENE("start", make_server, start_server, tick_server, free_server),
		SCENE("new_cpu", make_running_server, add_cpu, tick_server, free_server),
		SCENE("new_jobs", make_running_server, make_jobs, tick_server, free_server),
		SCENE("run", make_running_server, register_run, tick_server, free_server),
		SCENE("pause", make_busy_server, pause_node, tick_server, free_server),
		SCENE("reload", make_busy_server, reload, tick_server, free_server),
		SCENE("gpu_i915", make_i915, scan_gpu, tick_gpu, free_gpu, EU_ACTIVE),
		SCENE("gpu_xe", make_xe, scan_gpu, tick_gpu, free_gpu, EU_ACTIVE),
		cmocka_unit_test(a_pause_survives_a_restart_in_a_brief_outage),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
