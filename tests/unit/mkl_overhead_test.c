/* The overhead in MKL's logged times, in logs made up for machines of different speeds. */
#include "client/fetch/reply.h"
#include "client/mkl/log_scan.h"
#include "client/mkl/mkl_json.h"
#include "client/mkl/mkl_tables.h"
#include "tests/support/check.h"

/* Bare metal, KVM, and nested hypervisors. */
static const int overheads_ns[] = { 30, 1200, 3300, 20000, 70000 };

static void add_products(struct text *log, const char *prefix, int calls, int n, int ns)
{
	for (int i = 0; i < calls; i++)
		text_printf(log,
			    "%sMKL_VERBOSE DGEMM(N,N,%d,%d,%d,0x1,0x1,%d,0x1,%d,0x1,0x1,%d) %dns\n",
			    prefix, n, n, n, n, n, n, ns);
}

/* Frees the log. */
static void read_log(struct mkl_tally *tally, struct text *log, int rank)
{
	struct mkl_scan scan;

	mkl_scan_init(&scan, tally, rank, NULL);
	mkl_scan_feed(&scan, log->data, log->length);
	mkl_scan_finish(&scan);
	text_free(log);
}

/* Frees the tally. */
static json_t *summarise(struct mkl_tally *tally)
{
	json_t *root = mkl_json(tally, 1000);

	mkl_tally_free(tally);
	return root;
}

static json_t *summarise_log(struct text *log, double measured_ns)
{
	struct mkl_tally *tally = mkl_tally_new(3);

	tally->pending.overhead.measured_ns = measured_ns;
	read_log(tally, log, -1);
	return summarise(tally);
}

static const json_t *row_of(const json_t *root, const char *list, size_t row)
{
	return json_array_get(json_object_get(root, list), row);
}

static double at(const json_t *root, const char *list, size_t row, const char *key)
{
	return reply_number_at(row_of(root, list, row), key);
}

static double size_at(const json_t *root, const char *list, size_t row)
{
	return reply_number_at(json_object_get(row_of(root, list, row), "arguments"), "n");
}

static bool has_note(const json_t *root, const char *words)
{
	char *notes = json_dumps(json_object_get(root, "notes"), 0);
	bool found = strstr(notes, words);

	free(notes);
	return found;
}

/* The calls take 2 ms, 1 ms and 0.1 ms. The tiny ones come last, and some are interrupted. */
static void add_program(struct text *log, const char *prefix, int overhead_ns)
{
	add_products(log, prefix, 20, 100, 50000 + overhead_ns);
	add_products(log, prefix, 1, 400, 2000000 + overhead_ns);
	add_products(log, prefix, 1000, 8, 100 + overhead_ns);
	add_products(log, prefix, 5, 8, 4000000);
}

static void the_ranking_is_the_programs_on_any_machine(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(overheads_ns); i++) {
		struct text log = { 0 };

		add_program(&log, "", overheads_ns[i]);

		json_t *root = summarise_log(&log, 0);

		assert_near(size_at(root, "shapes", 0), 400, 0);
		assert_near(at(root, "shapes", 0, "share"), 2.0 / 3, 0.01);
		assert_near(at(root, "shapes", 1, "seconds"), 1e-3, 0.03);
		assert_near(at(root, "routines", 0, "flop_rate"), 168e6 / 3e-3, 0.01);
		assert_near(size_at(root, "slowest", 0), 400, 0);
		assert_near(size_at(root, "unresolved", 0), 8, 0);
		assert_near(at(root, "unresolved", 0, "unresolved_calls"), 1005, 0);
		assert_true(at(root, "unresolved", 0, "unresolved_seconds") >= 20.1e-3);
		assert_true(isnan(at(root, "shapes", 2, "seconds")));
		assert_true(isnan(at(root, "shapes", 2, "share")));
		assert_true(isnan(at(root, "shapes", 2, "flop_rate")));
		json_decref(root);
	}
}

static void short_calls_count_where_the_log_is_cheap(void **state)
{
	struct text log = { 0 };

	add_products(&log, "", 10, 2, 60);
	add_products(&log, "", 1000, 24, 700);

	json_t *root = summarise_log(&log, 0);

	assert_near(at(root, "shapes", 0, "seconds"), 700e-6, 0.1);
	json_decref(root);
}

static void without_trivial_calls_only_a_measurement_resolves_short_ones(void **state)
{
	for (int measured_ns = 0; measured_ns <= 3300; measured_ns += 3300) {
		struct text log = { 0 };

		add_products(&log, "", 1000, 48, 4000 + 3300);
		add_products(&log, "", 10, 100, 40000);

		json_t *root = summarise_log(&log, measured_ns);

		assert_near(at(root, "shapes", 0, "seconds"), measured_ns ? 4e-3 : 0.4e-3, 1e-9);
		assert_near(reply_number_at(root, "unresolved_seconds"), measured_ns ? 0 : 7.3e-3,
			    1e-9);
		json_decref(root);
	}
}

static void a_measurement_tightens_the_bound(void **state)
{
	struct text log = { 0 };

	add_products(&log, "", 1000, 8, 100 + 3300);

	json_t *root = summarise_log(&log, 3300);
	double bound = reply_number_at(root, "unresolved_seconds");

	assert_true(bound >= 0.1e-3 && bound < 0.5e-3);
	assert_true(json_is_null(json_object_get(root, "seconds")));
	json_decref(root);
}

static void an_early_return_does_not_hide_a_large_shape(void **state)
{
	struct text log = { 0 };

	add_products(&log, "", 10, 8, 3400);
	add_products(&log, "", 90, 1000, 3400); /* as with alpha = 0 */
	add_products(&log, "", 10, 1000, 40000000);

	json_t *root = summarise_log(&log, 0);

	assert_near(at(root, "shapes", 0, "seconds"), 0.4, 1e-3);
	json_decref(root);
}

static void each_log_and_rank_is_corrected(void **state)
{
	struct mkl_tally *tally = mkl_tally_new(3);
	struct text log = { 0 };

	add_program(&log, "", 30);
	read_log(tally, &log, 0);
	add_program(&log, "1: ", 20000);
	add_program(&log, "2: ", 20000);
	read_log(tally, &log, -1);

	json_t *root = summarise(tally);

	for (size_t rank = 0; rank < 3; rank++) {
		assert_near(at(root, "ranks", rank, "seconds"), 3e-3, 0.01);
		assert_near(at(root, "ranks", rank, "unresolved_calls"), 1005, 0);
	}
	json_decref(root);
}

static void calls_past_the_limits_are_corrected_too(void **state)
{
	struct mkl_tally *tally = mkl_tally_new(3);
	struct text log = { 0 };

	tally->shapes.limit = tally->pending.ranked.limit = 1;
	add_products(&log, "0: ", 10, 8, 20000);
	add_products(&log, "1: ", 10, 8, 20000);
	add_products(&log, "1: ", 10, 9, 20000);
	add_products(&log, "1: ", 10, 100, 70000);
	read_log(tally, &log, -1);

	json_t *root = summarise(tally);

	assert_near(at(root, "ranks", 0, "seconds"), 0.5e-3, 1e-9);
	assert_near(at(root, "ranks", 0, "unresolved_calls"), 20, 0);
	assert_near(at(root, "unresolved", 0, "calls"), 20, 0);
	assert_near(at(root, "unresolved", 1, "calls"), 10, 0);
	json_decref(root);
}

static void unresolved_shapes_outlast_saving_and_short_tables(void **state)
{
	struct mkl_tally *tally = mkl_tally_new(3), *whole = NULL;
	struct text log = { 0 }, out = { 0 };

	for (int n = 500; n < 800; n++)
		add_products(&log, "", 1, n, 1000000);
	add_products(&log, "", 1000, 8, 3400);
	read_log(tally, &log, 0);

	json_t *saved = mkl_saved_to_json(tally);
	struct mkl_tally *loaded = mkl_saved_from_json(saved);

	mkl_saved_merge(&whole, loaded);
	mkl_saved_merge(&whole, loaded);
	mkl_view_brief(&out, whole, 0);
	assert_contains(out.data, "and at most 6.80 ms more");
	assert_contains(out.data, "2000  6.80 ms  DGEMM transa=N transb=N m=8 ");
	assert_null(strstr(out.data, "earlier hwtally"));
	text_free(&out);
	json_decref(saved);
	mkl_tally_free(loaded);
	mkl_tally_free(whole);
	mkl_tally_free(tally);
}

static void calls_from_several_threads_are_noted(void **state)
{
	for (int thread = 0; thread < 2; thread++) {
		struct text log = { 0 };

		text_printf(&log,
			    "MKL_VERBOSE DSCAL(9,0x1,0x1,1) 1ms CNR:OFF Dyn:1 FastMM:1 TID:%d  "
			    "NThr:2\n",
			    thread);

		json_t *root = summarise_log(&log, 0);

		assert_int_equal(has_note(root, "drop a record"), thread);
		json_decref(root);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ranking_is_the_programs_on_any_machine),
		cmocka_unit_test(short_calls_count_where_the_log_is_cheap),
		cmocka_unit_test(without_trivial_calls_only_a_measurement_resolves_short_ones),
		cmocka_unit_test(a_measurement_tightens_the_bound),
		cmocka_unit_test(an_early_return_does_not_hide_a_large_shape),
		cmocka_unit_test(each_log_and_rank_is_corrected),
		cmocka_unit_test(calls_past_the_limits_are_corrected_too),
		cmocka_unit_test(unresolved_shapes_outlast_saving_and_short_tables),
		cmocka_unit_test(calls_from_several_threads_are_noted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
