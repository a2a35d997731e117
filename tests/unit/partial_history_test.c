/* The flag partial in stored history, whichever tier answers. */
#include "tests/unit/store_world.h"

/* Power is partial by a check on a counter that its own formula does not read. */
static void start_with_partial_power(struct world *world)
{
	struct layout *layout;
	struct error err;

	world_configure(world, 8, false);
	struct frame *plain = world->frame;

	catalog_add_check(&plain->layout->catalog, FLAG_PARTIAL, "power.package", "faults");
	char *json = layout_to_json(plain->layout);

	assert_ok(layout_from_json(json, &layout, &err));
	world->frame = frame_new(layout);
	world->frame->wall_ns = plain->wall_ns;
	frame_unref(plain);
	layout_unref(layout);
	free(json);
	world_open(world);
}

static void expect_flags(const struct world *world, const char *words)
{
	json_t *answer = world_ask(world, "metrics=power.package,milliwatts,cpu.ipc&%s", words);

	for (size_t i = 0; i < 2; i++)
		assert_contains(
			json_string_value(json_array_get(answer_field(answer, i, "flags"), 0)),
			"partial");
	assert_null(answer_field(answer, 2, "flags"));
	json_decref(answer);
}

static void raw_points_minutes_and_totals_keep_the_flag(void **state)
{
	struct world *world = *state;
	struct text csv = { 0 };
	struct error err;

	start_with_partial_power(world);
	world_run(world, 185);
	world_flush(world);
	expect_flags(world, "from=now&to=+5s");
	expect_flags(world, "total=yes");
	assert_ok(world_try(world, "metrics=power.package&to=+1s&format=csv&layout=long", &csv,
			    &err));
	assert_contains(csv.data, ",W,1,,partial\r\n");
	text_free(&csv);
	world_sql(world->path, "DELETE FROM batches WHERE tier IN (0, 1)");
	expect_flags(world, "from=now&to=+2m&step=1m");
	assert_true(world_sql(world->path,
			      "SELECT count(*) FROM minute_values WHERE flags = 'partial'") > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(raw_points_minutes_and_totals_keep_the_flag),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
