/* A fake host with a scanner and a meter on it. */
#include "tests/support/fake_node.h"

#include <stdio.h>
#include <sys/param.h>

/* fake_node_tick() starts with a step anyway. */
static void ignore_job(void *context)
{
}

int fake_node_setup(void **state)
{
	struct fake_node *node = xzalloc(sizeof(*node));

	node->fake = fake_host_new();
	node->host = &node->fake->host;
	node->turns = turns_new(node->host, ignore_job, NULL);
	node->settings = (struct settings){ .interval_ns = SECOND_NS, .defaults = true };
	*state = node;
	return 0;
}

void fake_node_stop(struct fake_node *node)
{
	frame_unref(node->from);
	frame_unref(node->to);
	turns_set_node(node->turns, NULL, 0);
	meter_free(node->meter);
	source_set_free(node->set);
	scanner_free(node->scanner);
	*node = (struct fake_node){ node->fake, node->host, node->settings, .turns = node->turns };
}

int fake_node_teardown(void **state)
{
	struct fake_node *node = *state;

	fake_node_stop(node);
	turns_free(node->turns);
	fake_host_free(node->fake);
	free(node->settings.events.items);
	free(node->settings.metrics.items);
	free(node);
	return 0;
}

static void define(struct definitions *list, const char *name, const char *text)
{
	*ARRAY_PUSH(list->items, list->n) =
		(struct definition){ (char *)name, (char *)text, (char *)"test.conf:7" };
}

void fake_node_add_event(struct fake_node *node, const char *name, const char *spec)
{
	define(&node->settings.events, name, spec);
}

void fake_node_add_metric(struct fake_node *node, const char *name, const char *formula)
{
	define(&node->settings.metrics, name, formula);
}

void fake_node_scan(struct fake_node *node)
{
	if (!node->scanner)
		node->scanner = scanner_new(node->host);

	struct source_set *set = scanner_scan(node->scanner, &node->settings);
	struct meter *meter = meter_new(set, NULL, node->meter ? meter_totals(node->meter) : NULL,
					host_now(node->host, CLOCK_MONOTONIC));

	turns_set_node(node->turns, set->queues, set->n_queues);
	turns_align(node->turns, host_now(node->host, CLOCK_MONOTONIC), node->settings.interval_ns);
	turns_step(node->turns);
	meter_free(node->meter);
	source_set_free(node->set);
	scanner_settle(node->scanner);
	node->meter = meter;
	node->set = set;
}

static void take_frame(struct fake_node *node, struct frame **slot)
{
	frame_unref(*slot);
	*slot = frame_copy(meter_totals(node->meter));
	(*slot)->mono_ns = host_now(node->host, CLOCK_MONOTONIC);
	(*slot)->wall_ns = host_now(node->host, CLOCK_REALTIME);
}

void fake_node_tick(struct fake_node *node)
{
	if (!node->set || scanner_changed(node->scanner))
		fake_node_scan(node);
	take_frame(node, &node->from);

	int64_t now_ns = host_now(node->host, CLOCK_MONOTONIC);

	for (int64_t end_ns = now_ns + node->settings.interval_ns; now_ns < end_ns;) {
		int64_t due_ns = turns_step(node->turns);

		fake_host_advance(node->fake, MIN(due_ns, end_ns) - now_ns);
		now_ns = host_now(node->host, CLOCK_MONOTONIC);
	}
	turns_release(node->turns);

	bool broken = meter_read(node->meter, now_ns, now_ns + node->settings.interval_ns);

	turns_step(node->turns);
	take_frame(node, &node->to);
	if (broken)
		fake_node_scan(node);
}

struct result fake_frames_result(const struct frame *from, const struct frame *to,
				 const char *metric, const char *by, const char *scope)
{
	struct query query;
	struct plan *plan;
	struct delta delta;
	struct error err;

	assert_ok(query_parse(&query, metric, by, by ? NULL : scope, &err));
	assert_ok(plan_new(to->layout, &query, &plan, &err));

	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	long index = plan_find(plan, metric, scope, 0);

	check_that(index >= 0, "there is no %s<%s>", metric, scope);
	delta_init(&delta, plan->layout);
	delta_between(&delta, from, to);
	fold(plan, &delta, results);

	struct result result = results[index];

	free(results);
	delta_free(&delta);
	plan_free(plan);
	query_free(&query);
	return result;
}

struct result fake_node_result(struct fake_node *node, const char *metric, const char *by,
			       const char *scope)
{
	return fake_frames_result(node->from, node->to, metric, by, scope);
}

double fake_node_value(struct fake_node *node, const char *metric)
{
	struct result result = fake_node_result(node, metric, "node", "node");

	check_that(!result.reason, "%s is %s: %s", metric, reason_name(result.reason),
		   result.detail);
	return result.value;
}

const char *fake_node_notes(struct fake_node *node)
{
	static char notes[8192];
	size_t length = 0;

	notes[0] = '\0';
	for (size_t i = 0; i < node->set->n_notes && length < sizeof(notes); i++)
		length += (size_t)snprintf(notes + length, sizeof(notes) - length, "%s\n",
					   node->set->notes[i]);
	return notes;
}
