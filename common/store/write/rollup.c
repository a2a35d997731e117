/* Records with the CPUs added up. */
#include "store/write/rollup.h"

#include <string.h>

/* Sums are kept if they have this many times fewer columns. */
#define MIN_SAVING 4

/* Measured times that differ by less than one part in this count as the same. */
#define EVEN_WITHIN 100

/* What one record says about the members of a reduced row. */
struct row_members {
	uint64_t shortest_ns, longest_ns;
	uint32_t measured, absent; /* offline members are neither */
	enum reason reason;
};

struct rollup {
	struct layout *layout, *reduced;
	size_t *targets; /* for each row, its reduced row within the shape */
	size_t *classes; /* for each reduced row of a CPU, its class */
	struct row_members *members;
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
	strset_add_all(&reduced->gpus, &topology->gpus);
	free(firsts);
	return classes;
}

static void reduce_shape(struct rollup *rollup, const struct shape *shape,
			 const size_t *cpu_classes)
{
	const struct topology *topology = &rollup->layout->topology;
	struct shape *reduced = shape_new(shape->level);
	size_t *classes = &rollup->classes[rollup->reduced->n_rows];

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
			row.id = rollup->reduced->topology.cpus[class].ids[LEVEL_CPU];
		}
		if (target == reduced->n_rows)
			shape_add_row(reduced, row.id, row.part);
		rollup->targets[shape->first_row + r] = target;
	}
	layout_add_shape(rollup->reduced, reduced);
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
	struct rollup *rollup = xzalloc(sizeof(*rollup));

	rollup->layout = layout_ref(layout);
	rollup->reduced = layout_new();
	rollup->targets = xcalloc(layout->n_rows, sizeof(*rollup->targets));
	rollup->classes = xcalloc(layout->n_rows, sizeof(*rollup->classes));
	size_t *cpu_classes = find_classes(layout, member, &rollup->reduced->topology);

	for (size_t s = 0; s < layout->n_shapes; s++)
		reduce_shape(rollup, layout->shapes[s], cpu_classes);
	free(cpu_classes);
	free(member);
	if (record_columns(rollup->reduced) * MIN_SAVING > record_columns(layout)) {
		rollup_free(rollup);
		return NULL;
	}
	copy_metrics(&rollup->reduced->catalog, &layout->catalog);
	layout_finish(rollup->reduced, NULL, &err); /* its faults are those of the full layout */
	rollup->members = xcalloc(rollup->reduced->n_rows, sizeof(*rollup->members));
	rollup->most_measured =
		xcalloc(rollup->reduced->topology.n_cpus, sizeof(*rollup->most_measured));
	return rollup;
}

void rollup_free(struct rollup *rollup)
{
	if (!rollup)
		return;
	layout_unref(rollup->layout);
	layout_unref(rollup->reduced);
	free(rollup->targets);
	free(rollup->classes);
	free(rollup->members);
	free(rollup->most_measured);
	free(rollup);
}

const struct layout *rollup_layout(const struct rollup *rollup)
{
	return rollup->reduced;
}

static void count_member(struct row_members *members, uint64_t measured_ns, enum reason reason)
{
	if (measured_ns) {
		if (!members->measured++ || measured_ns < members->shortest_ns)
			members->shortest_ns = measured_ns;
		if (measured_ns > members->longest_ns)
			members->longest_ns = measured_ns;
	} else if (!members->absent++ || members->reason == REASON_UNSUPPORTED) {
		members->reason = reason == REASON_NONE ? REASON_WAITING : reason;
	}
}

static void add_shape(struct rollup *rollup, size_t s, const uint64_t *record, uint64_t *reduced)
{
	const struct shape *shape = rollup->layout->shapes[s];
	const struct shape *into = rollup->reduced->shapes[s];

	for (size_t r = 0; r < shape->n_rows; r++) {
		size_t target = rollup->targets[shape->first_row + r];
		const uint64_t *words = &record[RECORD_HEAD + shape_row_word(shape, r)];
		uint64_t *totals = &reduced[RECORD_HEAD + shape_row_word(into, target)];
		enum reason reason =
			(uint8_t)record[record_state_column(rollup->layout, shape->first_row + r)];

		if (!words[ROW_MEASURED_NS] && reason == REASON_OFFLINE)
			continue;
		count_member(&rollup->members[into->first_row + target], words[ROW_MEASURED_NS],
			     reason);
		for (size_t i = 0; i < ROW_COUNTERS + shape->n_counters; i++)
			totals[i] += words[i];
	}
	for (size_t r = 0; shape->level == LEVEL_CPU && r < into->n_rows; r++) {
		uint32_t *most = &rollup->most_measured[rollup->classes[into->first_row + r]];

		if (rollup->members[into->first_row + r].measured > *most)
			*most = rollup->members[into->first_row + r].measured;
	}
}

static uint64_t row_state(const struct rollup *rollup, const struct shape *shape, size_t row)
{
	const struct row_members *members = &rollup->members[row];

	if (!members->measured)
		return (uint64_t)members->absent << STATE_MEMBERS_SHIFT |
		       (members->absent ? members->reason : REASON_OFFLINE);
	bool uneven =
		members->absent ||
		members->longest_ns - members->shortest_ns > members->longest_ns / EVEN_WITHIN ||
		(shape->level == LEVEL_CPU &&
		 members->measured < rollup->most_measured[rollup->classes[row]]);

	return (uint64_t)members->measured << STATE_MEMBERS_SHIFT | (uneven ? STATE_UNEVEN : 0);
}

void rollup_reduce(struct rollup *rollup, const uint64_t *record, uint64_t *reduced)
{
	const struct layout *layout = rollup->reduced;

	memcpy(reduced, record, RECORD_HEAD * sizeof(*reduced));
	memset(reduced + RECORD_HEAD, 0, layout->n_words * sizeof(*reduced));
	memset(rollup->members, 0, layout->n_rows * sizeof(*rollup->members));
	memset(rollup->most_measured, 0, layout->topology.n_cpus * sizeof(*rollup->most_measured));
	for (size_t s = 0; s < layout->n_shapes; s++)
		add_shape(rollup, s, record, reduced);
	for (size_t s = 0; s < layout->n_shapes; s++) {
		const struct shape *shape = layout->shapes[s];

		for (size_t row = shape->first_row; row < shape->first_row + shape->n_rows; row++)
			reduced[record_state_column(layout, row)] = row_state(rollup, shape, row);
	}
}
