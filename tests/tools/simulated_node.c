/*
 * Writes the database of a Sapphire Rapids node with two GPUs, which one job has had to itself for
 * the last so many minutes. Its counts are those of the unit tests' machine, with noise. Run it
 * from the top of the source tree. A further argument is the JSON of a report for that job.
 */
#include "job/report_reader.h"
#include "source/gpu/gpu_metrics.h"
#include "store/write/store.h"
#include "tests/unit/cpu_machine.h"

#include <err.h>

#define TICK_S 5
#define N_CPUS 32
#define OTHERS_SCALE 1e-3
#define ODD_MOUNT "fs:/a \"b\", c\\d"

static const struct {
	const char *name;
	double rate, scale;
	bool gauge;
} gpu_counters[] = {
	{ GPU_BUSY_COUNTER, 0.8, 1e-9 },
	{ "gpu_eu_cycles", 8e11, 1 },
	{ "gpu_eu_active_cycles", 4e11, 1 },
	{ "gpu_eu_stalled_cycles", 2e11, 1 },
	{ "gpu_eu_occupied_cycles", 5e11, 1 },
	{ "gpu_joules", 300, 1e-6 },
	{ "gpu_flops_dp", 2e13, 1e6 },
	{ "gpu_flops_sp", 1e13, 1e6 },
	{ "gpu_memory_bytes", 2e12, 1e5 },
	{ GPU_PCIE_RECEIVE_COUNTER, 2e10, 1 },
	{ GPU_PCIE_TRANSMIT_COUNTER, 1e10, 1 },
	{ GPU_LINK_TRANSMIT_COUNTER, 1e11, 1024 },
	{ GPU_TEMPERATURE_COUNTER, 70, 1e-4, true },
	{ GPU_THROTTLED_POWER_COUNTER, 0.5, 1e-6 },
	{ GPU_THROTTLED_HEAT_COUNTER, 0.1, 1e-6 },
	{ GPU_ERRORS_COUNTER, 100, 1 },
	{ "gpu_xid_errors", 100, 1 },
};

/* The rest of the node, with a fault of each kind and links that are up half of the time. */
static const struct {
	const char *metric, *device;
	double value;
	bool gauge;
} others[] = {
	{ "net.receive", "net:eth0", 1e6 },
	{ "net.transmit", "net:eth0", 2e6 },
	{ "net.errors", "net:eth0", 0.1 },
	{ "net.up", "net:eth0", 0.5, true },
	{ "fabric.receive", "ib:mlx5_0/1", 3e9 },
	{ "fabric.transmit", "ib:mlx5_0/1", 4e9 },
	{ "fabric.errors", "ib:mlx5_0/1", 0.1 },
	{ "fabric.up", "ib:mlx5_0/1", 0.5, true },
	{ "disk.read", "disk:sda", 1e8 },
	{ "disk.write", "disk:sda", 2e8 },
	{ "fs.read", "fs:/home", 3e8 },
	{ "fs.write", "fs:/home", 4e8 },
	{ "fs.size", ODD_MOUNT, 4e9, true },
	{ "fs.used", ODD_MOUNT, 3e9, true },
	{ "fs.inodes_used", ODD_MOUNT, 0.1, true },
	{ "pressure.cpu", NULL, 0.1 },
	{ "pressure.memory", NULL, 0.2 },
	{ "pressure.io", NULL, 0.3 },
	{ "memory.oom_kills", NULL, 0.1 },
	{ "memory.ecc_errors", NULL, 0.1 },
	{ "cpu.throttled", NULL, 0.1 },
};

/* A shape for each. */
static void add_others(struct layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		struct shape *shape = shape_new(others[i].device ? LEVEL_DEVICE : LEVEL_NODE);
		char *counter = xasprintf("other%zu", i);

		shape_add_counter(shape, counter, "model", OTHERS_SCALE, others[i].gauge);
		shape_add_row(shape, 0, others[i].device ?: "");
		layout_add_shape(layout, shape);
		metric_define(catalog_find(&layout->catalog, others[i].metric), counter);
		free(counter);
	}
}

static void add_gpus(struct layout *layout)
{
	struct shape *shape = gpu_shape_new(0);
	struct error err;

	shape_add_row(shape, 1, "");
	for (size_t i = 0; i < shape->n_rows; i++)
		strset_printf(&layout->topology.gpus, "0000:0%zu:00.0", i);
	for (size_t i = 0; i < ARRAY_SIZE(gpu_counters); i++)
		shape_add_counter(shape, gpu_counters[i].name, "model", gpu_counters[i].scale,
				  gpu_counters[i].gauge);
	layout_add_shape(layout, shape);
	gpu_metrics_define(layout);
	metric_define(catalog_find(&layout->catalog, "power.gpu"), "gpu_joules");
	for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
		struct metric *metric = layout->catalog.metrics[i];

		formula_free(metric->compiled);
		formula_free(metric->compiled_implausible);
		metric->compiled = metric->compiled_implausible = NULL;
	}
	assert_ok(layout_finish(layout, NULL, &err));
}

/* What the node counts in one second. */
static struct frame *one_second(void)
{
	struct layout *layout;
	struct error err;
	void *state;

	machine_setup(&state);
	struct machine *machine = state;

	machine_x86(machine, "sapphirerapids", 6, 0x8f, N_CPUS, 2);
	machine_add_pmu(machine, "uncore_imc_0", "0");
	machine->counters = 64; /* so that nothing takes turns */
	for (int cpu = 0; cpu < N_CPUS; cpu++)
		fake_host_set_busy(machine->node->fake, cpu, 0.9);
	fake_node_tick(machine->node);
	fake_node_tick(machine->node);

	const struct frame *from = machine->node->from, *to = machine->node->to;
	char *json = layout_to_json(to->layout);

	assert_ok(layout_from_json(json, &layout, &err));
	size_t first_other = layout->n_shapes;

	add_others(layout);
	add_gpus(layout);
	struct frame *second = frame_new(layout);
	const struct shape *gpus = layout->shapes[layout->n_shapes - 1];

	for (size_t i = 0; i < to->layout->n_words; i++)
		second->words[i] = to->words[i] - from->words[i];
	memcpy(second->reasons, to->reasons, to->layout->n_rows);
	for (size_t row = 0; row < gpus->n_rows; row++) {
		uint64_t *words = &second->words[shape_row_word(gpus, row)];

		words[ROW_MEASURED_NS] = SECOND_NS;
		for (size_t i = 0; i < gpus->n_counters; i++)
			words[ROW_COUNTERS + i] =
				(uint64_t)(gpu_counters[i].rate / gpu_counters[i].scale);
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		uint64_t *words = &second->words[layout->shapes[first_other + i]->first_word];

		words[ROW_MEASURED_NS] = SECOND_NS;
		words[ROW_COUNTERS] = (uint64_t)(others[i].value / OTHERS_SCALE);
	}
	free(json);
	layout_unref(layout);
	machine_teardown(&state);
	return second;
}

/* Each counter is off by up to 5 %, and the tick is up to 2 ms late. */
static struct frame *tick(const struct frame *from, const struct frame *second, uint64_t *seed)
{
	struct frame *to = frame_copy(from);
	int64_t ns = TICK_S * SECOND_NS + (int64_t)(random_next(seed) % (2 * MS_NS)) -
		     from->wall_ns % SECOND_NS;

	to->mono_ns += ns;
	to->wall_ns += ns;
	for (size_t s = 0; s < to->layout->n_shapes; s++) {
		const struct shape *shape = to->layout->shapes[s];

		for (size_t column = 0; column < ROW_COUNTERS + shape->n_counters; column++) {
			double noise = column < ROW_COUNTERS
					       ? 0
					       : (double)(random_next(seed) % 10001) / 1e5 - 0.05;

			for (size_t row = 0; row < shape->n_rows; row++) {
				size_t word = shape_row_word(shape, row) + column;

				to->words[word] += (uint64_t)((double)second->words[word] *
							      (1 + noise) * (double)ns / 1e9);
			}
		}
	}
	return to;
}

static void add_job(struct store *store, int64_t start_ns, int64_t stop_ns, const char *report)
{
	struct job_segment *place = xzalloc(sizeof(*place));
	struct job_record *job = report ? job_record_from_json(report) : job_record_new();

	if (!job)
		errx(2, "that is no report");
	for (int cpu = 0; cpu < N_CPUS; cpu++)
		idset_add(&job->cpus, cpu);
	*place = (struct job_segment){ start_ns, idset_copy(&job->cpus), true };
	strcpy(job->id, "4711");
	job->key = 1;
	string_replace(&job->user, xstrdup("nobody"));
	job->attribution = ATTRIBUTION_CPUS;
	job->start_ns = start_ns;
	job->stop_ns = stop_ns;
	job_queue_add(store_job_queue(store), (struct job_entry){ job, NULL, place, 1 });
}

int main(int argc, char **argv)
{
	const struct store_limits limits = { DAY_NS, DAY_NS, UINT64_C(1) << 30, DAY_NS };
	struct store *store;
	struct error err;
	uint64_t minutes, seed = 1;

	if (argc < 3 || argc > 4 || parse_u64(argv[2], &minutes, &err) < 0 || minutes > 1000)
		errx(2, "usage: simulated_node DATABASE MINUTES [REPORT]");
	struct frame *second = one_second(), *frame = frame_copy(second);
	int64_t stop_ns =
		host_now(host_linux(), CLOCK_REALTIME) / SECOND_NS * SECOND_NS - SECOND_NS;
	int64_t start_ns = frame->wall_ns = stop_ns - (int64_t)minutes * MINUTE_NS;

	assert_ok(store_open(argv[1], "simulated", &limits, &store, &err));
	while (frame->wall_ns < stop_ns) {
		struct frame *next = tick(frame, second, &seed);

		store_add(store, frame, next);
		frame_unref(frame);
		frame = next;
	}
	add_job(store, start_ns, frame->wall_ns, argv[3]);
	assert_ok(store_flush(store, &err));
	store_close(store);
	frame_unref(frame);
	frame_unref(second);
	return 0;
}
