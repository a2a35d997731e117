/* A profile's tables, limits, names and saved form, on stacks whose shares are known. */
#include "client/profile/deep_stack.h"
#include "client/profile/demangle.h"
#include "client/profile/flame.h"
#include "client/profile/profile_json.h"
#include "client/profile/profile_listing.h"
#include "client/render/units.h"
#include "tests/support/check.h"

static const struct profile_frame process = { "app", .kind = FRAME_LABEL };
static const struct profile_frame solve_10 = { "solve", "app", "/src/a.f90", 10, FRAME_OWN };
static const struct profile_frame solve_20 = { "solve", "app", "/src/a.f90", 20, FRAME_OWN };
static const struct profile_frame dgemm = { "dgemm_", "libblas.so" };
static const struct profile_frame inner = { "inner", "libkernels.so" };
static const struct profile_frame worker = { "[worker thread]", "libomp.so", .kind = FRAME_WORKER };
static const struct profile_frame kernel = { PROFILE_KERNEL, PROFILE_KERNEL };

#define ADD(profile, seconds, ...)                                                                 \
	add(profile, seconds, (const struct profile_frame *[]){ __VA_ARGS__, NULL })

static void add(struct profile *profile, double seconds, const struct profile_frame **stack)
{
	uint32_t frames[8];
	size_t n = 0;

	for (; stack[n]; n++)
		frames[n] = profile_add_frame(profile, stack[n]);
	profile_add_stack(profile, frames, n, seconds);
	profile->samples += seconds * 100;
}

static struct profile *example(void)
{
	struct profile *profile = profile_new();

	ADD(profile, 4, &process, &solve_10, &dgemm, &inner);
	ADD(profile, 2, &process, &solve_10, &dgemm, &worker, &inner);
	ADD(profile, 3, &process, &solve_10, &solve_20);
	ADD(profile, 1, &process, &inner, &kernel);
	profile_add_source(profile, "/src/a.f90", 10, "call dgemm(\033[2J)");
	return profile;
}

static struct hotspot hotspot(const struct profile *profile, enum hotspot_view view, size_t rank)
{
	struct hotspots spots = hotspots_find(profile, view);

	check_that(rank < spots.n, "there are only %zu rows", spots.n);
	struct hotspot spot = spots.list[rank];

	free(spots.list);
	return spot;
}

static void check_example(const struct profile *profile)
{
	assert_string_equal(hotspot(profile, BY_LIBRARY, 0).library, "libkernels.so");
	assert_near(hotspot(profile, BY_LIBRARY, 0).share, 0.6, 1e-9);
	assert_string_equal(hotspot(profile, BY_FUNCTION, 1).function, "solve");
	assert_near(hotspot(profile, BY_FUNCTION, 1).share, 0.3, 1e-9);
	assert_near(hotspot(profile, BY_FUNCTION, 1).inclusive, 0.9, 1e-9); /* though it recurs */
	assert_null(hotspot(profile, BY_LINE, 0).path);
	assert_int_equal(hotspot(profile, BY_LINE, 1).line, 20);

	struct hotspot known = hotspot(profile, BY_CALLER, 0),
		       unknown = hotspot(profile, BY_CALLER, 1);

	assert_int_equal(known.line, 10);
	assert_string_equal(known.callee, "dgemm_");
	assert_string_equal(known.library, "libblas.so");
	assert_near(known.share, 0.6, 1e-9);
	assert_near(known.inferred, 0.2, 1e-9);
	assert_null(unknown.function);
	assert_string_equal(unknown.library, "libkernels.so");
	assert_near(unknown.share, 0.1, 1e-9);
	assert_string_equal(profile_get_source(profile, "/src/a.f90", 10), "call dgemm(\\x1b[2J)");
}

/* Replaces the first occurrence of old in the saved text. */
static struct profile *reload(const struct profile *profile, const char *old, const char *new)
{
	json_t *json = profile_to_json(profile);
	char *text = json_dumps(json, JSON_COMPACT), *at = strstr(text, old);

	check_that(at, "%s is not in %s", old, text);
	char *edited = xasprintf("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));

	json_decref(json);
	json = json_loads(edited, JSON_DECODE_INT_AS_REAL, NULL);
	assert_non_null(json);

	struct profile *copy = profile_from_json(json);

	json_decref(json);
	free(edited);
	free(text);
	return copy;
}

static void the_tables_survive_saving_and_merging(void **state)
{
	struct profile *profile = example(), *copy = reload(profile, "", ""), *sum = profile_new();
	struct profile *refused = profile_new();

	check_example(profile);
	check_example(copy);
	profile_set_missing(refused, REASON_DENIED, "ask");
	profile_merge(sum, refused);
	assert_int_equal(sum->reason, REASON_DENIED);
	profile_merge(sum, profile);
	profile_merge(sum, copy);
	profile_merge(sum, refused);
	check_example(sum);
	assert_int_equal(sum->reason, REASON_NONE);
	assert_near(sum->seconds, 20, 1e-9);
	assert_near(sum->samples, 2000, 1e-9);
	profile_free(refused);
	profile_free(sum);
	profile_free(copy);
	profile_free(profile);
}

static void a_damaged_profile_is_refused(void **state)
{
	static const char *const edits[][2] = {
		{ "\"nodes\":[[0,", "\"nodes\":[[1," }, /* its own parent */
		{ "\"nodes\":[[0,3,", "\"nodes\":[[0,99," },
		{ ",4.0]", ",-4.0]" },
		{ "\"frames\":[[0,0,0", "\"frames\":[[9,0,0" },
		{ "\"frames\":[[0,0,0", "\"frames\":[[0,0,99" },
		{ "\"stacks\"", "\"other\"" },
		{ "\"samples\":1000", "\"samples\":0" },
	};
	struct profile *profile = example();

	for (size_t i = 0; i < ARRAY_SIZE(edits); i++)
		check_that(!reload(profile, edits[i][0], edits[i][1]), "%s passed", edits[i][1]);
	profile_free(profile);
}

static void folded_stacks_join_lines_and_count_samples(void **state)
{
	struct profile *profile = example();
	struct text out = { 0 };

	ADD(profile, 1, &process, &solve_20, &dgemm, &inner);
	flame_add_folded(&out, profile);
	assert_string_equal(out.data, "app;inner;[kernel] 100\n"
				      "app;solve;dgemm_;[worker thread];inner 200\n"
				      "app;solve;dgemm_;inner 500\n"
				      "app;solve;solve 300\n");
	text_free(&out);
	profile_free(profile);
}

static void long_names_fit_the_listing_and_keep_their_line(void **state)
{
	struct profile *profile = example();
	struct text name = { 0 }, out = { 0 };

	while (name.length < 3 * PROFILE_LONGEST_NAME)
		text_add(&name, "é");
	ADD(profile, 7.5,
	    &(struct profile_frame){ name.data, name.data, "/a_file_with_a_very_long_name.c", 4711,
				     FRAME_OWN },
	    &(struct profile_frame){ "void std::sort<std::vector<int> >(int*, int*)", name.data });
	ADD(profile, 0.5,
	    &(struct profile_frame){ "(anonymous namespace)::Grid::order(int, int)", "a" });
	ADD(profile, 0.5,
	    &(struct profile_frame){ "void A::f(int) const::{lambda()#1}::g(int, int)", "a" });
	ADD(profile, 0.5, &(struct profile_frame){ "libz.so.1+0x3a10", "libz.so.1" });
	listing_add(&out, profile, 78);
	assert_contains(out.data, " Grid::order() ");
	assert_contains(out.data, " A::f() const::{lambda()#1}::g() ");
	assert_contains(out.data, " +0x3a10 ");
	assert_contains(out.data, "name.c:4711 ");
	assert_contains(out.data, " std::sort<>() ");
	assert_contains(out.data, "(unknown)");
	assert_contains(out.data, " 31.6%     10  call dgemm(\\x1b[2J)\n");
	for (char *rest = out.data; rest;)
		assert_in_range(human_width(strsep(&rest, "\n")), 0, 78);
	profile_free(reload(profile, "é...\"", "\""));
	text_free(&name);
	text_free(&out);
	profile_free(profile);
}

static void past_the_limit_on_stacks_the_tables_stay_exact(void **state)
{
	struct profile *profile = example();
	uint32_t frames[200];
	size_t n = ARRAY_SIZE(frames);

	frames[n - 3] = profile_add_frame(profile, &solve_10);
	frames[n - 2] = profile_add_frame(profile, &dgemm);
	frames[n - 1] = profile_add_frame(profile, &inner);
	for (uint32_t i = 0; i < 390; i++) {
		uint32_t other = profile_add_frame(
			profile, &(struct profile_frame){ "f", "app", "/b.c", i + 1, FRAME_OWN });

		for (size_t j = 0; j < n - 3; j++)
			frames[j] = other;
		profile_add_stack(profile, frames, n, 1);
	}
	assert_true(profile->shortened);
	assert_in_range(profile->n_nodes, PROFILE_MOST_NODES - n, PROFILE_MOST_NODES + 4);
	assert_near(hotspot(profile, BY_CALLER, 0).share, 396.0 / 400, 1e-9);
	assert_near(hotspot(profile, BY_LIBRARY, 0).share, 396.0 / 400, 1e-9);
	profile_free(profile);
}

static void past_the_limit_on_names_the_rest_is_other(void **state)
{
	struct profile *profile = profile_new();

	for (int i = 0; i < 3000; i++) {
		char *name = xasprintf("%0*d", PROFILE_LONGEST_NAME - 1, i);

		ADD(profile, 1, &(struct profile_frame){ name });
		free(name);
	}
	assert_in_range(profile->name_bytes, 0, PROFILE_MOST_NAME_BYTES + PROFILE_LONGEST_NAME);
	assert_string_equal(hotspot(profile, BY_FUNCTION, 0).function, "[other]");
	assert_near(hotspot(profile, BY_FUNCTION, 0).share, 902.0 / 3000, 1e-9);
	profile_free(profile);
}

static void names_are_spelled_as_in_the_source(void **state)
{
	static const char *const names[][2] = {
		{ "_ZN4grid6SolverILi3EE4stepEv.isra.0.cold", "grid::Solver<3>::step()" },
		{ "__net_MOD_relax.constprop.0", "net::relax" },
		{ "net_mp_relax_", "net::relax" },
		{ "_QMnetPrelax", "net::relax" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "set_mp_bits", "set_mp_bits" },
		{ "dgemm_", "dgemm_" },
		{ "_Znot", "_Znot" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *plain = demangle_symbol(names[i][0]);

		assert_string_equal(plain, names[i][1]);
		free(plain);
	}
}

static void a_cut_stack_gets_the_callers_read_nearest_in_time(void **state)
{
	const struct outer_frames gone = { 0x7000, 0x400, 50 };
	const struct outer_frames first = { 0x7000, 0x400, 100, { 0xa }, 1, .proven = true };
	const struct outer_frames second = { 0x7000, 0x400, 200, { 0xb }, 1, .proven = true };
	const struct outer_frames by_pointer = { 0x7000, 0x400, 120, { 0xc }, 1 };
	struct deep_stack deep = { 0 };

	assert_null(deep_stack_choose(&deep, &gone, 40));
	assert_true(deep.missing);
	deep.missing = false;
	assert_int_equal(deep_stack_choose(&deep, &by_pointer, 80)->addresses[0], 0xc);
	assert_int_equal(deep_stack_choose(&deep, &first, 90)->addresses[0], 0xa);
	assert_int_equal(deep_stack_choose(&deep, &gone, 110)->addresses[0], 0xa);
	assert_int_equal(deep_stack_choose(&deep, &by_pointer, 120)->addresses[0], 0xa);
	assert_false(deep.urgent || deep.missing);
	assert_int_equal(deep_stack_choose(&deep, &second, 140)->addresses[0], 0xa);
	assert_int_equal(deep_stack_choose(&deep, &second, 160)->addresses[0], 0xb);
	assert_true(deep.urgent);
	assert_null(deep_stack_choose(&deep, &(struct outer_frames){ 0x7008, 0x3f8 }, 210));
	deep_stack_free(&deep);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_tables_survive_saving_and_merging),
		cmocka_unit_test(a_damaged_profile_is_refused),
		cmocka_unit_test(folded_stacks_join_lines_and_count_samples),
		cmocka_unit_test(long_names_fit_the_listing_and_keep_their_line),
		cmocka_unit_test(past_the_limit_on_stacks_the_tables_stay_exact),
		cmocka_unit_test(past_the_limit_on_names_the_rest_is_other),
		cmocka_unit_test(names_are_spelled_as_in_the_source),
		cmocka_unit_test(a_cut_stack_gets_the_callers_read_nearest_in_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
