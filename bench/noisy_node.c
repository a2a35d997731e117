/*
 * Makes the history of a busy node at 1 Hz. The same arguments give the same counts, either as our
 * database or as OpenMetrics files, one for each of Prometheus' two-hour blocks.
 */
#include "bench/bench.h"
#include "store/write/store.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BLOCK_SECONDS 7200
#define PHASE_SECONDS 200 /* on average */
#define LATE_NS 100000	  /* the latest that a tick comes */
#define SKEW_NS 5000	  /* between the clocks of the sampler and of a CPU's counters */

static const struct kind {
	const char *name;
	double rate, noise;
	bool steady; /* it does not follow the phases of the work */
} kinds[] = {
	{ "instructions", 4e9, 0.03 },	       { "cycles", 2.5e9, 0.005 },
	{ "ref_cycles", 2.1e9, 0.0001, true }, { "branches", 8e8, 0.05 },
	{ "llc_references", 2e7, 0.1 },	       { "llc_misses", 3e6, 0.15 },
	{ "page_faults", 5e4, 0.2 },	       { "context_switches", 300, 0.3 },
};

struct node {
	size_t n_cpus, n_kinds;
	int64_t seconds; /* since the Unix epoch */
	struct frame *frame;
	double *levels; /* of each kind on each CPU, in this phase */
	unsigned short seed[3];
};

static double uniform(struct node *node)
{
	return erand48(node->seed);
}

/* Near enough to normal, with a standard deviation of 1. */
static double normal(struct node *node)
{
	double sum = -1.5;

	for (int i = 0; i < 3; i++)
		sum += uniform(node);
	return 2 * sum;
}

static void start_phase(struct node *node, size_t cpu)
{
	for (size_t k = 0; k < node->n_kinds; k++)
		node->levels[cpu * node->n_kinds + k] =
			kinds[k].rate * (kinds[k].steady ? 1 : 0.3 + uniform(node));
}

static void start_node(struct node *node)
{
	struct layout *layout = layout_new();
	struct shape *shape = shape_new(LEVEL_CPU);
	struct error error;

	node->levels = xcalloc(node->n_cpus * node->n_kinds, sizeof(*node->levels));
	for (int cpu = 0; cpu < (int)node->n_cpus; cpu++) {
		int socket = 2 * cpu / (int)node->n_cpus;

		topology_add_cpu(&layout->topology,
				 (struct topology_cpu){ { cpu, cpu, socket, socket } });
		shape_add_row(shape, cpu, "");
		start_phase(node, (size_t)cpu);
	}
	for (size_t k = 0; k < node->n_kinds; k++) {
		char *name = xasprintf("event.%s", kinds[k].name);

		shape_add_counter(shape, kinds[k].name, "model", 1, false);
		metric_define(catalog_add(&layout->catalog, METRIC_EVENT, name, "1/s"),
			      kinds[k].name);
		free(name);
	}
	layout_add_shape(layout, shape);
	bench_check(layout_finish(layout, NULL, &error), &error);
	node->frame = frame_new(layout);
	node->frame->wall_ns = node->seconds * SECOND_NS;
	layout_unref(layout);
}

static uint64_t *row_of(const struct frame *frame, size_t cpu)
{
	return (uint64_t *)&frame->words[shape_row_word(frame->layout->shapes[0], cpu)];
}

/* Moves on by a second. The caller owns the frame from before, which it returns. */
static struct frame *tick(struct node *node)
{
	struct frame *from = node->frame, *to = node->frame = frame_copy(from);

	to->wall_ns = ++node->seconds * SECOND_NS + (int64_t)(uniform(node) * LATE_NS);
	to->mono_ns += to->wall_ns - from->wall_ns;
	for (size_t cpu = 0; cpu < node->n_cpus; cpu++) {
		uint64_t *row = row_of(to, cpu);

		row[ROW_MEASURED_NS] +=
			(uint64_t)(to->mono_ns - from->mono_ns + (int64_t)(normal(node) * SKEW_NS));
		if (uniform(node) * PHASE_SECONDS < 1)
			start_phase(node, cpu);
		for (size_t k = 0; k < node->n_kinds; k++)
			row[ROW_COUNTERS + k] += (uint64_t)(node->levels[cpu * node->n_kinds + k] *
							    (1 + kinds[k].noise * normal(node)));
	}
	return from;
}

static void write_database(struct node *node, const char *path, int64_t seconds, int64_t flush)
{
	const struct store_limits limits = { YEAR_NS, YEAR_NS, UINT64_C(2) << 30 };
	struct store *store;
	struct error error;

	bench_check(store_open(path, "noisy", &limits, &store, &error), &error);
	for (int64_t second = 1; second <= seconds; second++) {
		struct frame *from = tick(node);

		store_add(store, from, node->frame);
		frame_unref(from);
		if (second % flush == 0 || second == seconds)
			bench_check(store_flush(store, &error), &error);
	}
	store_close(store);
}

/* Each total is stamped with the whole second at which its interval began, which packs best. */
static void write_block(struct node *node, const char *folder)
{
	char *path = xasprintf("%s/%" PRId64 ".om", folder, node->seconds);
	FILE *file = fopen(path, "w");

	if (!file)
		err(1, "cannot create %s", path);
	for (int second = 0; second < BLOCK_SECONDS; second++) {
		frame_unref(tick(node));
		for (size_t cpu = 0; cpu < node->n_cpus; cpu++)
			for (size_t k = 0; k < node->n_kinds; k++)
				fprintf(file, "%s_total{cpu=\"%zu\"} %" PRIu64 " %" PRId64 "\n",
					kinds[k].name, cpu,
					row_of(node->frame, cpu)[ROW_COUNTERS + k],
					node->seconds - 1);
	}
	if (fputs("# EOF\n", file) < 0 || fclose(file) != 0)
		err(1, "cannot write %s", path);
	free(path);
}

int main(int argc, char **argv)
{
	bool database = argc == 9 && strcmp(argv[6], "database") == 0;

	if (!database && (argc != 8 || strcmp(argv[6], "openmetrics") != 0))
		errx(2, "usage: noisy_node CPUS KINDS START SECONDS SEED "
			"database FILE FLUSH_SECONDS | openmetrics FOLDER");

	struct node node = {
		.n_cpus = (size_t)bench_number(argv[1]),
		.n_kinds = (size_t)bench_number(argv[2]),
		.seconds = bench_number(argv[3]),
		.seed = { 1, 2, (unsigned short)bench_number(argv[5]) },
	};
	int64_t seconds = bench_number(argv[4]);

	if (node.n_kinds > ARRAY_SIZE(kinds))
		errx(2, "there are %zu kinds of event", ARRAY_SIZE(kinds));
	start_node(&node);
	if (database)
		write_database(&node, argv[7], seconds, bench_number(argv[8]));
	for (; !database && seconds > 0; seconds -= BLOCK_SECONDS)
		write_block(&node, argv[7]);
	frame_unref(node.frame);
	free(node.levels);
	return 0;
}
