/* A source that reads one perf_event group for each of its rows. */
#include "source/perf/source.h"

#include "base/process.h"
#include "source/cpu_topology.h"
#include "source/perf/diagnose.h"

#include <assert.h>

struct perf_row {
	struct perf_group *group;
	enum reason reason; /* why there is no group; without one, the row counts zero */
	uint32_t doubled;   /* a bit for each member that counts for an absent sibling too */
};

struct perf_source {
	struct source source;
	struct host *host;
	size_t n_rows;
	struct perf_row rows[];
};

static void read_row(const struct perf_row *row, struct raw_reading *reading)
{
	perf_group_read(row->group, reading);
	for (uint32_t rest = row->doubled; rest; rest &= rest - 1)
		reading->values[__builtin_ctz(rest)] *= 2;
}

static void read_rows(struct source *source, const bool *wanted, struct raw_reading *readings)
{
	struct perf_source *perf = (struct perf_source *)source;

	for (size_t i = 0; i < perf->n_rows; i++) {
		if (wanted[i] && perf->rows[i].group)
			read_row(&perf->rows[i], &readings[i]);
		else if (wanted[i] && !perf->rows[i].reason)
			readings[i].enabled_ns = readings[i].running_ns =
				(uint64_t)host_now(perf->host, CLOCK_MONOTONIC);
		else
			readings[i].reason = perf->rows[i].reason;
	}
}

static void close_rows(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;

	for (size_t i = 0; i < perf->n_rows; i++)
		perf_group_close(perf->rows[i].group);
	free(perf);
}

static bool went_offline(struct host *host, int cpu)
{
	struct idset online = { 0 };
	bool gone = cpu_topology_online(host, &online) && !idset_has(&online, cpu);

	idset_free(&online);
	return gone;
}

static enum reason diagnose(struct scan *scan, const struct perf_counter *counter, int cpu,
			    int status, struct error *err)
{
	enum reason reason = perf_diagnose(scan, counter, cpu, status, err);

	/* ENODEV as a rule, but a box that has just lost its last CPU gives EINVAL. */
	if (reason == REASON_UNSUPPORTED && went_offline(scan->host, cpu))
		reason = REASON_OFFLINE;
	/* An admin may lower the paranoid level at any time. */
	scan->set->retry |= reason != REASON_UNSUPPORTED;
	return reason;
}

void perf_source_explain_starved(struct scan *scan, struct shape *shape, const struct pmu *pmu)
{
	if (shape->details[REASON_NOT_SCHEDULED])
		return;
	char *sentence = xasprintf("%s%s opens but gets no counter: %s",
				   shape->n_counters > 1 ? "the group of " : "",
				   shape->counters->event, perf_diagnose_holders(scan->host, pmu));

	shape_explain(shape, REASON_NOT_SCHEDULED, sentence);
	scan_note(scan, "%s", sentence);
	free(sentence);
}

static struct perf_row open_row(struct scan *scan, const struct perf_spec *spec,
				const struct perf_target *target, struct shape *shape)
{
	struct event events[PERF_GROUP_MAX];
	struct perf_row row = { 0 };
	struct error err;
	size_t refused;

	if (target->cpu < 0)
		return (struct perf_row){ .reason = REASON_OFFLINE };
	if (spec->zero)
		return row;
	if (spec->lacking)
		return (struct perf_row){ .reason = REASON_UNSUPPORTED };
	if (spec->hardware &&
	    (scan->settings->paused ||
	     (spec->level <= LEVEL_CORE && idset_has(&scan->settings->paused_cpus, target->cpu))))
		return (struct perf_row){ .reason = REASON_PAUSED };
	for (size_t i = 0; i < spec->n_counters; i++) {
		events[i] = spec->counters[i].event;
		if (target->box)
			events[i].type = target->box->type;
		if (target->alone &&
		    perf_counts_siblings(scan->host, events[i].type, events[i].config[0]))
			row.doubled |= UINT32_C(1) << i;
	}
	int status = perf_group_open(scan->pool, events, spec->n_counters, target->cpu, &row.group,
				     &refused);

	if (status == -EMFILE && refused == 0) {
		*ARRAY_PUSH(scan->over_fd_limit, scan->n_over_fd_limit) = shape;
		scan->set->retry = true;
		row.reason = REASON_DENIED;
	} else if (status < 0) {
		row.reason = diagnose(scan, &spec->counters[refused], target->cpu, status, &err);
		if (row.reason != REASON_OFFLINE && !shape->details[row.reason]) {
			shape_explain(shape, row.reason, err.text);
			scan_note(scan, "%s", err.text);
		}
	} else if (perf_group_check_starved(row.group)) {
		perf_source_explain_starved(scan, shape, spec->counters->event.pmu);
	}
	return row;
}

static void set_enabled(void *context, void *group, bool enabled)
{
	perf_group_set_enabled(group, enabled);
}

/* The search starts after *last, because each group comes with its targets in the same order. */
static struct turn_queue *queue_for(struct source_set *set, int cpu, uint32_t type, size_t *last)
{
	for (size_t i = 0; i < set->n_queues; i++) {
		*last = (*last + 1) % set->n_queues;
		if (set->queues[*last].cpu == cpu && set->queues[*last].pmu_type == type)
			return &set->queues[*last];
	}

	struct turn_queue *queue = ARRAY_PUSH(set->queues, set->n_queues);

	*queue = (struct turn_queue){
		.owner = TURN_OWNER_NODE, .set_enabled = set_enabled, .cpu = cpu, .pmu_type = type
	};
	return queue;
}

static void join_queues(struct scan *scan, const struct perf_spec *spec,
			const struct perf_source *perf)
{
	const struct pmu *pmu = pmu_of_event(scan->pmus, &spec->counters->event);
	size_t last = 0;

	for (size_t i = 0; i < perf->n_rows && pmu; i++) {
		const struct perf_target *target = &spec->targets[i];

		if (!perf->rows[i].group)
			continue;

		struct turn_queue *queue = queue_for(
			scan->set, target->cpu, (target->box ? target->box : pmu)->type, &last);

		queue->core = pmu->kind == PMU_CORE;
		queue->order = topology_enclosing(&scan->layout->topology, LEVEL_CPU, target->cpu,
						  LEVEL_CORE);
		*ARRAY_PUSH(queue->entries, queue->n_entries) =
			(struct turn_entry){ .group = perf->rows[i].group,
					     .role = spec->role,
					     .row = perf->source.shape->first_row + i };
	}
}

struct shape *perf_source_add(struct scan *scan, struct perf_spec *spec)
{
	static const struct source_ops ops = { read_rows, close_rows };
	struct perf_source *perf = xzalloc(sizeof(*perf) + spec->n_targets * sizeof(perf->rows[0]));
	struct shape *shape = shape_new(spec->level);

	assert(spec->n_counters <= PERF_GROUP_MAX);
	for (size_t i = 0; i < spec->n_counters; i++) {
		const struct perf_counter *counter = &spec->counters[i];

		shape_add_counter(shape, counter->name, counter->spelling, counter->event.scale,
				  false);
	}
	for (size_t i = 0; i < spec->n_targets; i++) {
		shape_add_row(shape, spec->targets[i].id, spec->targets[i].part);
		perf->rows[perf->n_rows++] = open_row(scan, spec, &spec->targets[i], shape);
	}
	if (spec->lacking)
		shape_explain(shape, REASON_UNSUPPORTED, spec->lacking);
	perf->source.ops = &ops;
	perf->host = scan->host;
	scan_add(scan, &perf->source, shape);
	if (spec->hardware)
		join_queues(scan, spec, perf);
	perf_spec_free(spec);
	return shape;
}

enum reason perf_source_join_software(struct scan *scan, const char *name, const char *spelling,
				      const struct event *event, struct error *err)
{
	struct perf_counter counter = { .spelling = (char *)spelling, .event = *event };
	int cpu = idset_next(scan->online, 0);
	struct perf_group *trial = NULL;
	size_t refused;
	int status = cpu < 0 ? 0 : perf_group_open(scan->pool, event, 1, cpu, &trial, &refused);

	perf_group_close(trial);
	if (status < 0) {
		enum reason reason = diagnose(scan, &counter, cpu, status, err);

		/* A transient failure shows on the rows, so that the layout stays the same. */
		if (reason == REASON_UNSUPPORTED || reason == REASON_DENIED)
			return reason;
	}
	if (scan->software.n_counters == PERF_GROUP_MAX)
		perf_source_add_software(scan);
	perf_spec_add_counter(&scan->software, name, spelling, event);
	return REASON_NONE;
}

void perf_source_add_software(struct scan *scan)
{
	if (!scan->software.n_counters)
		return;
	perf_spec_add_pmu(&scan->software, &scan->layout->topology, scan->online, NULL);
	perf_source_add(scan, &scan->software);
}
