/* Named devices in layouts and plans, with two made-up kinds. */
#include "model/plan.h"
#include "tests/support/check.h"

#include <string.h>

static void add_kind(struct layout *layout, const char *counter, const char *a, const char *b)
{
	struct shape *shape = shape_new(LEVEL_DEVICE);

	shape_add_counter(shape, counter, "", 1, false);
	shape_add_row(shape, 0, a);
	shape_add_row(shape, 0, b);
	layout_add_shape(layout, shape);
}

/* It has been stored and read back. */
static struct layout *two_kinds(void)
{
	static const char *const formulas[][2] = { { "sent", "packets" },
						   { "read", "blocks" },
						   { "both", "packets / blocks" } };
	struct layout *layout = layout_new(), *stored = NULL;
	struct error err;

	add_kind(layout, "packets", "net:eth0", "net:eth1");
	add_kind(layout, "blocks", "fs:/a b,c\\d", "fs:/Scratch");
	for (size_t i = 0; i < ARRAY_SIZE(formulas); i++)
		metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, formulas[i][0], "1/s"),
			      formulas[i][1]);
	assert_int_equal(layout_finish(layout, NULL, &err), 0);
	char *json = layout_to_json(layout);

	assert_int_equal(layout_from_json(json, &stored, &err), 0);
	assert_int_equal(stored->id, layout->id);
	layout_unref(layout);
	free(json);
	return stored;
}

/* expected has each output with the number of its terms, or is a part of the mistake. */
static void assert_planned(const char *by, const char *scope, const char *expected)
{
	struct layout *layout = two_kinds();
	struct plan *plan = NULL;
	struct text outputs = { 0 };
	struct query query;
	struct error err;

	if (query_parse(&query, NULL, by, scope, &err) < 0 ||
	    plan_new(layout, &query, &plan, &err) < 0)
		assert_non_null(strstr(err.text, expected));
	for (size_t i = 0; plan && i < plan->n_outputs; i++)
		text_printf(&outputs, "%s<%s>%zu ", plan->outputs[i].metric->name,
			    plan->outputs[i].scope, plan->outputs[i].value.n);
	if (plan)
		assert_string_equal(outputs.data, expected);
	text_free(&outputs);
	plan_free(plan);
	query_free(&query);
	layout_unref(layout);
}

static void each_kind_has_its_own_devices_and_a_mix_is_the_node_s(void **state)
{
	assert_planned(NULL, NULL, "sent<node>2 read<node>2 both<node>4 ");
	assert_planned(
		"device", NULL,
		"sent<net:eth0>1 sent<net:eth1>1 read<fs:/a\\ b\\,c\\\\d>1 read<fs:/Scratch>1 "
		"both<node>4 ");
}

static void a_scope_names_devices_as_the_answers_do(void **state)
{
	assert_planned(NULL, "NET:eth1, fs:/a\\ b\\,c\\\\d,net:eth0",
		       "sent<net:eth0,net:eth1>2 read<fs:/a\\ b\\,c\\\\d>1 both<node>4 ");
	assert_planned("device", "fs:/Scratch", "read<fs:/Scratch>1 both<node>4 ");
	assert_planned(NULL, "fs:/scratch",
		       "this node has no fs:/scratch; it has net:eth0, net:eth1,");
	assert_planned(NULL, "device0", "is not a scope");
	assert_planned(NULL, "net:", "is not a scope");
	assert_planned(NULL, "net:eth0,1", "is not a scope");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_has_its_own_devices_and_a_mix_is_the_node_s),
		cmocka_unit_test(a_scope_names_devices_as_the_answers_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
