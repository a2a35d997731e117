/* MKL_VERBOSE logs: records, prefixes, operation counts, limits, and saved tallies. */
#include "client/fetch/reply.h"
#include "client/mkl/log_scan.h"
#include "client/mkl/mkl_json.h"
#include "client/mkl/mkl_tables.h"
#include "client/mkl/signature.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <sys/param.h>

#define DSCAL "MKL_VERBOSE DSCAL(100,0x7f00,0x7f08,1) "
#define TAIL " CNR:OFF Dyn:1 FastMM:1 TID:0  NThr:2\n"

static char *real_log(void)
{
	FILE *file = fopen("tests/fixtures/mkl-verbose.log", "re");
	char *text = NULL;
	size_t size = 0;

	check_that(file && getdelim(&text, &size, '\0', file) > 0, "cannot read the log");
	fclose(file);
	return text;
}

static struct mkl_tally *read_in_pieces(const char *text, size_t piece, int rank)
{
	struct mkl_scan scan;

	mkl_scan_init(&scan, mkl_tally_new(MKL_SAVED_SLOWEST), rank, NULL);
	scan.unnumbered = true;
	for (size_t at = 0, length = strlen(text); at < length; at += piece)
		mkl_scan_feed(&scan, text + at, MIN(piece, length - at));
	mkl_scan_finish(&scan);
	return scan.tally;
}

static json_t *summarise(const char *text, size_t piece)
{
	struct mkl_tally *tally = read_in_pieces(text, piece, -1);
	json_t *root = mkl_json(tally, 1000);

	mkl_tally_free(tally);
	return root;
}

static double at(const json_t *root, const char *list, size_t row, const char *key)
{
	return reply_number(json_object_get(
		list ? json_array_get(json_object_get(root, list), row) : root, key));
}

static double logged_ns(const json_t *row)
{
	return round(1e9 * (json_number_value(json_object_get(row, "seconds")) +
			    reply_number_at(row, "unresolved_seconds") +
			    reply_number_at(row, "overhead_seconds")));
}

static void assert_same(const json_t *a, const json_t *b, const char *key)
{
	check_that(json_object_get(a, key) &&
			   json_equal(json_object_get(a, key), json_object_get(b, key)),
		   "%s differs", key);
}

static void assert_same_calls(json_t *changed, const json_t *clean)
{
	static const char *const keys[] = { "calls",	 "seconds",  "flops",  "skipped_lines",
					    "processes", "routines", "shapes", "versions" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		assert_same(changed, clean, keys[i]);
	json_decref(changed);
}

static void launcher_prefixes_and_noise_change_no_total(void **state)
{
	static const struct {
		const char *before, *after;
		int rank;
	} wrappers[] = {
		{ "[1,7]<stdout>:", "\n", 7 },
		{ "[prterun-n1-99@1,12]<stdout>: ", "\r\n", 12 },
		{ "[1,8]<stdout>", "\n", 8 },
		{ "[3] ", "\n", 3 },
		{ "  41: step 3: ", "\n", 41 },
		{ "P1  5: ", "\r\n", 5 },
		{ "\xef\xbb\xbf"
		  "0: ",
		  "\n\n", 0 },
		{ "MKL_VERBOSE is on; K<1 MKL_", "\n", -1 },
		{ "", "\r", -1 },
	};
	char *log = real_log();
	json_t *clean = summarise(log, 1 << 20);

	assert_near(at(clean, NULL, 0, "calls"), 114, 0);
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		struct text text = { 0 };

		for (const char *line = log; *line; line = strchr(line, '\n') + 1)
			text_printf(&text, "%s%.*s%s", wrappers[i].before, (int)strcspn(line, "\n"),
				    line, wrappers[i].after);

		json_t *wrapped = summarise(text.data, 1 + 37 * i);

		assert_int_equal(json_array_size(json_object_get(wrapped, "ranks")),
				 wrappers[i].rank >= 0);
		if (wrappers[i].rank >= 0)
			assert_near(at(wrapped, "ranks", 0, "rank"), wrappers[i].rank, 0);
		assert_same_calls(wrapped, clean);
		text_free(&text);
	}
	json_decref(clean);
	free(log);
}

/* As mpirun does when it passes on what it could read of each rank's pipe. */
static void open_mpi_pieces_are_joined(void **state)
{
	char *log = real_log(), *thrice = xasprintf("%s%s%s", log, log, log);
	json_t *clean = summarise(thrice, 1 << 20);

	for (uint64_t seed = 0; seed < 20; seed++) {
		const char *rest[] = { log, log, log };
		struct text text = { 0 };
		uint64_t random = seed;

		while (*rest[0] || *rest[1] || *rest[2]) {
			size_t rank = random_next(&random) % 3;
			size_t length = strnlen(rest[rank], 1 + random_next(&random) % 300);

			length = MIN(length, strcspn(rest[rank], "\n") + 1);
			if (length)
				text_printf(&text, "[1,%zu]<stdout>:%.*s", rank, (int)length,
					    rest[rank]);
			rest[rank] += length;
		}

		json_t *joined = summarise(text.data, 4096);

		for (size_t rank = 0; rank < 3; rank++)
			assert_near(at(joined, "ranks", rank, "calls"), 114, 0);
		assert_same_calls(joined, clean);
		text_free(&text);
	}
	json_decref(clean);
	free(thrice);
	free(log);
}

static void records_in_endless_lines_are_found(void **state)
{
	struct text text = { 0 };

	for (int blanks = 65400; blanks < 65560; blanks += 3)
		text_printf(&text, "[2] %*s" DSCAL "1.00us" TAIL, blanks, "");

	json_t *root = summarise(text.data, 50000);

	assert_near(at(root, "ranks", 0, "calls"), 54, 0);
	assert_near(at(root, "ranks", 0, "rank"), 2, 0);
	assert_near(at(root, NULL, 0, "skipped_lines"), 0, 0);
	json_decref(root);
	text_free(&text);
}

static void a_torn_record_counts_once_wherever_it_is_torn(void **state)
{
	const char *record = DSCAL "12.50ms" TAIL;

	for (int cut = 1; cut < (int)strlen(DSCAL "12.50ms"); cut++) {
		char *text = xasprintf("%.*s" DSCAL "1.00us" TAIL "%s", cut, record, record + cut);
		json_t *root = summarise(text, 7);

		assert_near(at(root, NULL, 0, "unresolved_seconds"), 1e-6, 0);
		check_that(at(root, NULL, 0, "skipped_lines") == 1, "%s", text);
		json_decref(root);
		free(text);
	}
}

static void times_are_exact_in_every_unit(void **state)
{
	json_t *root = summarise(DSCAL "1.86s" TAIL DSCAL "8,62ms\n" DSCAL "7.23us" TAIL DSCAL
				       "412ns\r\n" DSCAL "5.00sec\n" DSCAL "-1.00s\n" DSCAL "3ns",
				 100);

	assert_near(at(root, NULL, 0, "calls"), 5, 0);
	assert_near(logged_ns(root), 1868627645, 0);
	assert_near(at(root, NULL, 0, "skipped_lines"), 2, 0);
	json_decref(root);
}

#define NO_WORK (-1)
#define UNCOUNTED (-2)

static void operations_are_counted(void **state)
{
	static const struct {
		const char *call;
		double flops;
	} cases[] = {
		{ "DGEMM(n,t,30,20,10,0x1,0x1,30,0x1,20,0x1,0x1,30)", 12000 },
		{ "ZGEMM_64(C,N,30,20,10,0x1,0x1,10,0x1,10,0x1,0x1,30)", 48000 },
		{ "DGEMM_BATCH(N,N,8,8,8,0x1,0x1,8,0x1,8,0x1,0x1,8,1,2)", 2048 },
		{ "DGEMM_BATCH_STRIDED(N,N,8,8,8,0x1,0x1,8,64,0x1,8,64,0x1,0x1,8,64,10)", 10240 },
		{ "DTRSM(L,U,N,U,30,20,0x1,0x1,30,0x1,30)", 18000 },
		{ "DTRSM(R,U,T,U,30,20,0x1,0x1,20,0x1,30)", 12000 },
		{ "DSYRK(U,T,20,10,0x1,0x1,10,0x1,0x1,20)", 4200 },
		{ "DGEMV(T,30,20,0x1,0x1,30,0x1,-1,0x1,0x1,1)", 1200 },
		{ "DAXPY(1000,0x1,0x1,0,0x1,1)", 2000 },
		{ "ZDOTC(0x1,10,0x1,1,0x1,1)", 80 },
		{ "DGETRF(100,100,0x1,100,0x1,0)", 661750 }, /* 2/3 n^3 - 1/2 n^2 + 5/6 n */
		{ "DGESV(100,2,0x1,100,0x1,0x1,100,0)", 661750 + 39800 },
		{ "DPOTRF(L,100,0x1,100,0)", 338350 },		 /* 1/3 n^3 + 1/2 n^2 + 1/6 n */
		{ "DGEQRF(90,30,0x1,90,0x1,0x1,30,0)", 144000 }, /* 2 m n^2 - 2/3 n^3 */
		{ "FFT(dcfo64:40:40x32:1:1*4:4096:4096,fScale:0,125,desc:0x1)", 5 * 2048 * 11 * 4 },
		{ "FFT(srbi1024)", 25600 },
		{ "DGEMM(N,N,30,20,10,0x1,0x1,1,0x1,10,0x1,0x1,30)", NO_WORK },
		{ "DGEMM(N,T,30,20,10,0x1,0x1,30,0x1,10,0x1,0x1,30)", NO_WORK },
		{ "DGEMM(X,N,30,20,10,0x1,0x1,30,0x1,10,0x1,0x1,30)", NO_WORK },
		{ "DGEMV(T,30,20,0x1,0x1,30,0x1,0,0x1,0x1,1)", NO_WORK },
		{ "DGEQRF(90,30,0x1,90,0x1,0x1,-1,0)", NO_WORK },
		{ "DGETRF(100,100,0x1,1,0x1,-4)", NO_WORK },
		{ "DPOTRF(L,100,0x1,100,1)", UNCOUNTED },
		{ "DGEMM_BATCH(N,N,8,8,8,0x1,0x1,8,0x1,8,0x1,0x1,8,3,2)", UNCOUNTED },
		{ "DGEMM(N,N,30,20,10)", UNCOUNTED },
		{ "DGETRF(0x1,100,0x1,100,0x1,0)", UNCOUNTED },
		{ "DSYEV(V,U,100,0x1,100,0x1,0x1,1400,0)", UNCOUNTED },
		{ "FFT(dcfi64v3)", UNCOUNTED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = xasprintf("MKL_VERBOSE %s 2.00ms\n", cases[i].call);
		json_t *root = summarise(text, 100);
		double flops = at(root, NULL, 0, "flops");

		if (isnan(flops))
			flops = at(root, NULL, 0, "no_work_calls") > 0 ? NO_WORK : UNCOUNTED;
		else
			assert_near(at(root, NULL, 0, "flop_rate"), flops * 500, 1e-12);
		check_that(at(root, NULL, 0, "calls") == 1 && flops == cases[i].flops, "%s: %.0f",
			   cases[i].call, flops);
		json_decref(root);
		free(text);
	}
}

static void an_error_message_marks_its_own_ranks_next_call(void **state)
{
	json_t *root =
		summarise("0: Intel MKL ERROR: Parameter 1 was incorrect on entry to DSCAL .\n"
			  "1: " DSCAL "3ms\n0: " DSCAL "2ms\n0: " DSCAL "1ms\n",
			  100);

	assert_near(at(root, NULL, 0, "flops"), 200, 0);
	assert_near(at(root, "slowest", 1, "no_work_calls"), 1, 0);
	json_decref(root);
}

static void assert_shown(const char *log, const char *const *parts)
{
	struct mkl_tally *tally = read_in_pieces(log, 100, -1);
	char declaration[] = "*/\nvoid DRARE(const MKL_INT *N,\n\tdouble* x, char *job) NOTHROW;";
	struct text out = { 0 };

	tally->declared = json_object();
	mkl_headers_add(tally->declared, declaration);
	mkl_view_tables(&out, tally, 10, 0);
	for (; *parts; parts++)
		assert_contains(out.data, *parts);
	text_free(&out);
	mkl_tally_free(tally);
}

static void arguments_get_names(void **state)
{
	assert_shown("MKL_VERBOSE DRARE(5,0x1,v) 1ms\nMKL_VERBOSE DNEW(5,0x1, ,7) 1ms\n"
		     "MKL_VERBOSE PDPOTRF(L,99,(nil),1,1,0x1,0,nb={8,8},myid={0,0}) 1ms\n"
		     "MKL_VERBOSE PDPOTRF(L,99,0x1,1,1,0x1,0,nb={8,8},myid={0,1}) 1ms\n",
		     (const char *[]){ "DRARE n=5 job=V\n", "DNEW arg1=5 arg3=  arg4=7\n",
				       "2  2 ms   50 %        -  PDPOTRF uplo=L n=99 ia=1 ja=1 "
				       "info=0 nb={8,8}\n",
				       NULL });
}

static void gpu_calls_without_a_time_have_none(void **state)
{
#define CALL                                                                                       \
	"MKL_VERBOSE oneapi::mkl::blas::dgemm(0x1,RowMajor,NonTranspose,Transpose,10,20,50,1,0x1," \
	"50,0x1,50,0,0x1,20) "
	const char *log =
		"MKL_VERBOSE Detected GPU0 Intel(R) Max 1550 Backend:Level_Zero VE:960\n" CALL
		"0.00s GPU0\n" CALL "2.00us GPU1\n";
	json_t *root = summarise(log, 100);

	assert_true(isnan(at(root, "gpus", 0, "seconds")));
	assert_near(at(root, NULL, 0, "flops"), 40000, 0);
	assert_near(at(root, NULL, 0, "flop_rate"), 1e10, 1e-12);
	assert_int_equal(json_array_size(json_object_get(root, "slowest")), 1);
	assert_shown(log, (const char *[]){ "GPU0 Intel(R) Max 1550\n", "MKL_VERBOSE=2",
					    "dgemm on GPU layout=RowMajor transa=NonTranspose "
					    "transb=Transpose m=10 n=20 k=50",
					    NULL });
	json_decref(root);
}

static void totals_stay_exact_past_the_limits(void **state)
{
	struct mkl_scan scan;
	struct text line = { 0 };
	const int n = 1000;

	mkl_scan_init(&scan, mkl_tally_new(5), -1, NULL);
	scan.tally->shapes.limit = scan.tally->ranks.limit = 100;
	for (int i = 0; i < n; i++) {
		text_clear(&line);
		text_printf(&line, "%d: MKL_VERBOSE DSCAL(%d,0x1,0x1,1) %dms\n", i, i,
			    1 + i * 377 % n);
		mkl_scan_feed(&scan, line.data, line.length);
	}
	mkl_scan_finish(&scan);

	json_t *root = mkl_json(scan.tally, 1000);

	assert_near(at(root, "routines", 0, "flops"), 499500, 0);
	assert_near(at(root, "routines", 0, "seconds"), 500.5, 0);
	assert_near(at(root, "shapes", 100, "calls"), 900, 0);
	assert_near(at(root, "shapes", 100, "flops"), 499500 - 4950, 0);
	assert_near(at(root, "ranks", 100, "calls"), 900, 0);
	for (size_t i = 0; i < 5; i++)
		assert_near(at(root, "slowest", i, "seconds"), (1000 - (double)i) / 1e3, 0);
	assert_contains(json_string_value(json_array_get(json_object_get(root, "notes"), 0)),
			"shapes after the first 100");
	json_decref(root);
	mkl_tally_free(scan.tally);
	text_free(&line);
}

static void saved_ranks_merge_to_the_sum(void **state)
{
	char *log = real_log(), *twice = xasprintf("%s%s", log, log);
	json_t *clean = summarise(twice, 1 << 20);
	struct mkl_tally *whole = NULL;

	for (int rank = 0; rank < 2; rank++) {
		struct mkl_tally *tally = read_in_pieces(log, 4096, rank);
		json_t *saved = mkl_saved_to_json(tally);
		struct mkl_tally *loaded = mkl_saved_from_json(saved);

		mkl_saved_merge(&whole, loaded);
		json_array_remove(json_object_get(saved, "kinds"), 0);
		assert_null(mkl_saved_from_json(saved));
		json_decref(saved);
		mkl_tally_free(loaded);
		mkl_tally_free(tally);
	}

	json_t *merged = mkl_json(whole, 1000);

	assert_near(at(merged, NULL, 0, "calls"), 228, 0);
	for (size_t i = 0; i < json_array_size(json_object_get(clean, "shapes")); i++) {
		const json_t *ours = json_array_get(json_object_get(merged, "shapes"), i);
		const json_t *theirs = json_array_get(json_object_get(clean, "shapes"), i);

		assert_same(ours, theirs, "seconds");
		assert_same(ours, theirs, "unresolved_seconds");
		assert_same(ours, theirs, "overhead_seconds");
		assert_same(ours, theirs, "calls");
	}
	assert_near(at(merged, NULL, 0, "flop_rate"), at(clean, NULL, 0, "flop_rate"), 1e-12);
	assert_near(at(merged, "ranks", 1, "calls"), 114, 0);
	assert_near(at(merged, "slowest", 1, "rank"), 1, 0);
	assert_near(logged_ns(json_array_get(json_object_get(merged, "slowest"), 1)), 1.86e9, 0);
	json_decref(merged);
	json_decref(clean);
	mkl_tally_free(whole);
	free(twice);
	free(log);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(launcher_prefixes_and_noise_change_no_total),
		cmocka_unit_test(open_mpi_pieces_are_joined),
		cmocka_unit_test(records_in_endless_lines_are_found),
		cmocka_unit_test(a_torn_record_counts_once_wherever_it_is_torn),
		cmocka_unit_test(times_are_exact_in_every_unit),
		cmocka_unit_test(operations_are_counted),
		cmocka_unit_test(an_error_message_marks_its_own_ranks_next_call),
		cmocka_unit_test(arguments_get_names),
		cmocka_unit_test(gpu_calls_without_a_time_have_none),
		cmocka_unit_test(totals_stay_exact_past_the_limits),
		cmocka_unit_test(saved_ranks_merge_to_the_sum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
