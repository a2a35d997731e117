/* A node's flags as Prometheus series. tests/cli/outcomes.bats has those of jobs. */
#include "format/prometheus.h"
#include "tests/unit/store_world.h"

static void add_series(void *out, const struct prom_sample *sample)
{
	sample_add_series(sample, out);
	text_add(out, "\n");
}

static void only_a_flagged_value_has_the_flags_series(void **state)
{
	struct world *world = *state;
	struct text out = { 0 };

	world_start(world, 4);
	struct plan *plan = exposition_plan(world->frame->layout, LEVEL_NODE, &(struct scope){ 0 });
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));

	for (size_t i = 0; i < plan->n_outputs; i++)
		if (strcmp(plan->outputs[i].metric->name, "power.package") == 0)
			results[i].flags = 1U << FLAG_PARTIAL;
	expose_node(&(struct prom_sink){ add_series, &out }, plan, results, 1);
	const char *series = strstr(out.data, "hwtally_partial");

	assert_non_null(series);
	assert_non_null(string_after(series, "hwtally_partial{metric=\"power.package\"}\n"));
	assert_null(strstr(series + 1, "hwtally_partial"));
	assert_null(strstr(out.data, "hwtally_implausible"));
	text_free(&out);
	free(results);
	plan_free(plan);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(only_a_flagged_value_has_the_flags_series),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
