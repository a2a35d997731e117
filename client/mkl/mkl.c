/* hwtally mkl: which calls matter in MKL_VERBOSE logs. */
#include "base/log.h"
#include "client/mkl/input.h"
#include "client/mkl/mkl_json.h"
#include "client/mkl/mkl_tables.h"
#include "client/mkl/signature.h"
#include "client/verb.h"

#include <string.h>
#include <unistd.h>

#define ROWS 10
#define ROWS_FOR_MACHINES 1000
#define MOST_ROWS 10000
#define ADVICE                                                                                     \
	"get a log with 'MKL_VERBOSE=1 ./program >mkl.log', or use 'hwtally run --mkl -- "         \
	"./program'"

static const struct option_spec option_rows = { "rows", "N", "rows in each table (default: 10)",
						'n' };

static int print(const struct mkl_tally *tally, enum format format, size_t n, struct error *err)
{
	struct strset notes = { 0 };
	struct text out = { 0 };

	if (format == FORMAT_TABLE) {
		mkl_view_tables(&out, tally, n, output_screen().columns);
	} else if (format == FORMAT_CSV) {
		mkl_view_csv(&out, tally, n);
		mkl_notes(tally, &notes);
	} else {
		json_t *root = mkl_json(tally, n);
		char *json = json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(15));

		json_decref(root);
		text_printf(&out, "%s\n", json);
		free(json);
	}
	for (size_t i = 0; i < notes.n; i++)
		log_warning("%s", notes.list[i]);
	strset_free(&notes);
	return output_finish(&out, err);
}

/* Checks all files first, since reading one can take long. */
static int check_files(const char *const *paths, size_t n, struct error *err)
{
	for (size_t i = 0; i < n; i++)
		if (strcmp(paths[i], "-") != 0 && access(paths[i], R_OK) < 0)
			return error_set(err, -errno, "cannot open %s", paths[i]);
	return 0;
}

static double records_seen(const struct mkl_tally *tally)
{
	return mkl_tally_whole(tally).calls + tally->processes + tally->torn;
}

static void read_files(struct mkl_tally *tally, const char *const *paths, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		double before = records_seen(tally);
		struct error err;

		if (mkl_input_read(tally, paths[i], n > 1, &err) < 0)
			log_error("%s", err.text);
		else if (n > 1 && records_seen(tally) == before)
			log_warning("%s has no MKL_VERBOSE lines", paths[i]);
	}
}

static int run(const struct args *args, struct error *err)
{
	static const char *const standard_input[] = { "-" };
	const char *const *paths =
		args->n_operands ? (const char *const *)args->operands : standard_input;
	size_t n_paths = args->n_operands ? args->n_operands : 1;
	const char *mkl_root = getenv("MKLROOT");
	uint64_t n = ROWS;
	int status = args_count(args, &option_rows, &n, err);

	if (status == 0 && n > MOST_ROWS)
		return error_mistake(err, "usage", "--rows: at most %d are possible", MOST_ROWS);
	if (status == 0 && !args->n_operands && isatty(STDIN_FILENO))
		return error_mistake(err, "usage", "name a file or pipe one in; " ADVICE);
	if (status < 0 || (status = check_files(paths, n_paths, err)) < 0)
		return status;

	struct mkl_tally *tally = mkl_tally_new(n);

	read_files(tally, paths, n_paths);
	if (args->format != FORMAT_TABLE && !args_value(args, &option_rows))
		n = ROWS_FOR_MACHINES;
	if (mkl_root)
		tally->declared = mkl_headers_read(mkl_root);
	if (records_seen(tally) > 0)
		status = print(tally, args->format, n, err);
	else if (!tally->cut_short)
		status = error_say(err, -ENODATA, "there are no MKL_VERBOSE lines; " ADVICE);
	if (status == 0 && tally->cut_short)
		status = EXIT_FAILURE;
	mkl_tally_free(tally);
	return status;
}

const struct verb verb_mkl = {
	.name = "mkl",
	.operands = "[FILE]...",
	.summary = "summarise MKL_VERBOSE logs",
	.description =
		"Shows BLAS, LAPACK and FFT calls by routine, shape and rank. Reads standard\n"
		"input by default, and gzip, bzip2, xz and zstd. Needs no daemon.\n"
		"Example: MKL_VERBOSE=1 ./solver | hwtally mkl -n 5\n",
	.options = OPTIONS(&option_rows, &option_format),
	.max_operands = SIZE_MAX,
	.run = run,
};
