/* Records with the CPUs added up. */
#include "store/write/rollup.h"

#include <string.h>

/* Sums are kept if they have this many times fewer columns. */
#define MIN_SAVING 4

/* Measured times that differ by less than one part in this count as the same. */
#define EVEN_WITHIN 100

/* What one record says about the members of a reduced row. */
struct tally {
	uint64_t shortest_ns, longest_ns;
	uint32_t measured, absent; /* offline members are neither */
	enum reason reason;
};

struct rollup {
	struct layout *layout, *reduced;
	size_t *targets; /* for each row, its reduced row within the shape */
	size_t *classes; /* for each reduced row of a CPU, its class */
	struct tally *tallies;
	uint32_t *most_measured; /* for each class */
};

/* For each CPU of the topology, a flag for each shape that it is in. NULL if rows do not map. */
static bool *find_memberships(const struct layout *layout)
{
	const struct topology *topology = &layout->topology;
	bool *member = xcalloc(topology->n_cpus, layout->n_shapes);
	bool plain = true;

	for (size_t s = 0; s < layout->n_shapes && plain; s++) {
		const struct shape *shape = layout->shapes[s];

		plain = shape->level != LEVEL_CORE;
		for (size_t r = 0; shape->level == LEVEL_CPU && r < shape->n_rows && plain; r++) {
			const struct topology_cpu *cpu =
				topology_find_cpu(topology, shape->rows[r].id);
			bool *flag =
				cpu ? &member[(size_t)(cpu - topology->cpus) * layout->n_shapes + s]
				    : NULL;

			plain = flag && !*flag;
			if (plain)
				*flag = true;
		}
	}
	if (plain)
		return member;
	free(member);
	return NULL;
}

/* Returns each CPU's class, which is an index into the reduced topology that this fills. */
static size_t *find_classes(const struct layout *layout, const bool *member,
			    struct topology *reduced)
{
	const struct topology *topology = &layout->topology;
	size_t *classes = xcalloc(topology->n_cpus, sizeof(*classes));
	size_t *firsts = xcalloc(topology->n_cpus, sizeof(*firsts));
	size_t n = layout->n_shapes;

	for (size_t i = 0; i < topology->n_cpus; i++) {
		const int *ids = topology->cpus[i].ids;
		size_t c = 0;

		while (c < reduced->n_cpus &&
		       (reduced->cpus[c].ids[LEVEL_SOCKET] != ids[LEVEL_SOCKET] ||
			reduced->cpus[c].ids[LEVEL_NUMA] != ids[LEVEL_NUMA] ||
			memcmp(&member[firsts[c] * n], &member[i * n], n) != 0))
			c++;
		if (c == reduced->n_cpus) {
			firsts[c] = i;
			topology_add_cpu(reduced, topology->cpus[i]);
		}
		classes[i] = c;
	}
	for (size_t i = 0; i < topology->n_gpus; i++)
		*ARRAY_PUSH(reduced->gpus, reduced->n_gpus) = xstrdup(topology->gpus[i]);
	free(firsts);
	return classes;
}

static void reduce_shape(struct rollup *sums, const struct shape *shape, const size_t *cpu_classes)
{
	const struct topology *topology = &sums->layout->topology;
	struct shape *reduced = shape_new(shape->level);
	size_t *classes = &sums->classes[sums->reduced->n_rows];

	for (size_t i = 0; i < shape->n_counters; i++) {
		const struct counter *counter = &shape->counters[i];

		shape_add_counter(reduced, counter->name, counter->event, counter->scale,
				  counter->gauge);
	}
	for (size_t r = 0; r < shape->n_rows; r++) {
		struct row row = shape->rows[r];
		size_t target = reduced->n_rows;

		if (shape->level == LEVEL_CPU) {
			size_t class =
				cpu_classes[topology_find_cpu(topology, row.id) - topology->cpus];

			for (target = 0; target < reduced->n_rows && classes[target] != class;)
				target++;
			classes[target] = class;
			row.id = sums->reduced->topology.cpus[class].ids[LEVEL_CPU];
		}
		if (target == reduced->n_rows)
			shape_add_row(reduced, row.id, row.part);
		sums->targets[shape->first_row + r] = target;
	}
	layout_add_shape(sums->reduced, reduced);
}

static void copy_metrics(struct catalog *to, const struct catalog *from)
{
	for (size_t i = 0; i < from->n_metrics; i++) {
		const struct metric *metric = from->metrics[i];

		if (metric->kind == METRIC_OPERAND)
			continue;
		struct metric *copy = catalog_add(to, metric->kind, metric->name, metric->unit);

		copy->implausible = xstrdup(metric->implausible);
		copy->absent = metric->absent;
		if (metric->formula)
			metric_define(copy, metric->formula);
		else
			metric_refuse(copy, metric->reason, metric->detail);
	}
}

struct rollup *rollup_new(struct layout *layout)
{
	bool *member = find_memberships(layout);
	struct error err;

	if (!member)
		return NULL;
	struct rollup *sums = xzalloc(sizeof(*sums));

	sums->layout = layout_ref(layout);
	sums->reduced = layout_new();
	sums->targets = xcalloc(layout->n_rows, sizeof(*sums->targets));
	sums->classes = xcalloc(layout->n_rows, sizeof(*sums->classes));
	size_t *cpu_classes = find_classes(layout, member, &sums->reduced->topology);

	for (size_t s = 0; s < layout->n_shapes; s++)
		reduce_shape(sums, layout->shapes[s], cpu_classes);
	free(cpu_classes);
	free(member);
	if (record_columns(sums->reduced) * MIN_SAVING > record_columns(layout)) {
		rollup_free(sums);
		return NULL;
	}
	copy_metrics(&sums->reduced->catalog, &layout->catalog);
	layout_finish(sums->reduced, NULL, &err); /* its faults are those of the full layout */
	sums->tallies = xcalloc(sums->reduced->n_rows, sizeof(*sums->tallies));
	sums->most_measured = xcalloc(sums->reduced->topology.n_cpus, sizeof(*sums->most_measured));
	return sums;
}

void rollup_free(struct rollup *sums)
{
	if (!sums)
		return;
	layout_unref(sums->layout);
	layout_unref(sums->reduced);
	free(sums->targets);
	free(sums->classes);
	free(sums->tallies);
	free(sums->most_measured);
	free(sums);
}

const struct layout *rollup_layout(const struct rollup *sums)
{
	return sums->reduced;
}

static void count_member(struct tally *tally, uint64_t measured_ns, enum reason reason)
{
	if (measured_ns) {
		if (!tally->measured++ || measured_ns < tally->shortest_ns)
			tally->shortest_ns = measured_ns;
		if (measured_ns > tally->longest_ns)
			tally->longest_ns = measured_ns;
	} else if (!tally->absent++ || tally->reason == REASON_UNSUPPORTED) {
		tally->reason = reason == REASON_NONE ? REASON_WAITING : reason;
	}
}

static void add_shape(struct rollup *sums, size_t s, const uint64_t *record, uint64_t *reduced)
{
	const struct shape *shape = sums->layout->shapes[s];
	const struct shape *into = sums->reduced->shapes[s];

	for (size_t r = 0; r < shape->n_rows; r++) {
		size_t target = sums->targets[shape->first_row + r];
		const uint64_t *words = &record[RECORD_HEAD + shape_row_word(shape, r)];
		uint64_t *totals = &reduced[RECORD_HEAD + shape_row_word(into, target)];
		enum reason reason =
			(uint8_t)record[record_state_column(sums->layout, shape->first_row + r)];

		if (!words[ROW_MEASURED_NS] && reason == REASON_OFFLINE)
			continue;
		count_member(&sums->tallies[into->first_row + target], words[ROW_MEASURED_NS],
			     reason);
		for (size_t i = 0; i < ROW_COUNTERS + shape->n_counters; i++)
			totals[i] += words[i];
	}
	for (size_t r = 0; shape->level == LEVEL_CPU && r < into->n_rows; r++) {
		uint32_t *most = &sums->most_measured[sums->classes[into->first_row + r]];

		if (sums->tallies[into->first_row + r].measured > *most)
			*most = sums->tallies[into->first_row + r].measured;
	}
}

static uint64_t row_state(const struct rollup *sums, const struct shape *shape, size_t row)
{
	const struct tally *tally = &sums->tallies[row];

	if (!tally->measured)
		return (uint64_t)tally->absent << STATE_MEMBERS_SHIFT |
		       (tally->absent ? tally->reason : REASON_OFFLINE);
	bool uneven = tally->absent ||
		      tally->longest_ns - tally->shortest_ns > tally->longest_ns / EVEN_WITHIN ||
		      (shape->level == LEVEL_CPU &&
		       tally->measured < sums->most_measured[sums->classes[row]]);

	return (uint64_t)tally->measured << STATE_MEMBERS_SHIFT | (uneven ? STATE_UNEVEN : 0);
}

void rollup_reduce(struct rollup *sums, const uint64_t *record, uint64_t *reduced)
{
	const struct layout *layout = sums->reduced;

	memcpy(reduced, record, RECORD_HEAD * sizeof(*reduced));
	memset(reduced + RECORD_HEAD, 0, layout->n_words * sizeof(*reduced));
	memset(sums->tallies, 0, layout->n_rows * sizeof(*sums->tallies));
	memset(sums->most_measured, 0, layout->topology.n_cpus * sizeof(*sums->most_measured));
	for (size_t s = 0; s < layout->n_shapes; s++)
		add_shape(sums, s, record, reduced);
	for (size_t s = 0; s < layout->n_shapes; s++) {
		const struct shape *shape = layout->shapes[s];

		for (size_t row = shape->first_row; row < shape->first_row + shape->n_rows; row++)
			reduced[record_state_column(layout, row)] = row_state(sums, shape, row);
	}
}
