/*
 * MKL opens its log anew for each record and appends it in one write, so all threads and processes
 * can share one file, though threads may lose a record (docs/mkl.md). It is no FIFO, which would
 * stall the program whenever we are slow or gone.
 */
#include "client/run/mkl_capture.h"

#include "base/parse.h"
#include "client/mkl/log_scan.h"
#include "client/mkl/mkl_json.h"
#include "client/report/output_file.h"
#include "client/report/replace.h"
#include "client/run/outputs.h"
#include "client/run/ranks.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PATH_VARIABLE "MKL_VERBOSE_OUTPUT_FILE"
#define FILE_PREFIX "hwtally-mkl."
#define ROW_MKL "time.mkl"
#define ROW_UNRESOLVED "time.mkl_unresolved_max"
#define BLOCK_SIZE (512 << 10)
#define PAUSE_NS (200 * MS_NS)
#define NO_CALLS                                                                                   \
	"no MKL call was logged: the command made none, or it clears its environment, has a /tmp " \
	"of its own or runs MKL on other hosts"

const struct option_spec option_mkl = { .name = "mkl",
					.help = "add a summary of the command's MKL calls" };

struct mkl_capture {
	char *path;
	int fd;
	off_t offset;
	int copy;	/* the log that the user asked for, or -1 */
	int copy_cause; /* the errno of a failed write to it */
	bool was_full;	/* the disk, so that MKL may have dropped records */
	struct mkl_scan scan;
	char block[BLOCK_SIZE];
};

/* The option that names the same file as PATH_VARIABLE, whose value is given; or NULL. */
static const struct option_spec *find_conflicting_option(const struct args *args, const char *given,
							 const struct stat *copy)
{
	const struct option_spec *options[] = { &option_output, &option_timeline, &option_folded,
						&option_flamegraph };
	struct stat file;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *path = args_value(args, options[i]);

		if (path && (strcmp(path, given) == 0 ||
			     (stat(path, &file) == 0 && files_are_one(&file, copy))))
			return options[i];
	}
	return NULL;
}

static int check_copy(int fd, char *path, const char *given, const struct args *args,
		      struct error *err)
{
	struct output_file file = { .path = path,
				    .kind = OUTPUT_TIMELINE }; /* also written in place */

	if (fstat(fd, &file.before) < 0)
		return error_set(err, -errno, PATH_VARIABLE ": cannot open %s", path);

	const struct option_spec *conflict = find_conflicting_option(args, given, &file.before);

	if (conflict)
		return error_mistake(err, "usage", PATH_VARIABLE " and --%s name the same file, %s",
				     conflict->name, path);
	if (output_file_check(&file, args, err) < 0)
		return error_mistake(err, "usage",
				     PATH_VARIABLE ": %s is an input of the command or a saved "
						   "report, so no log is added; name another file",
				     path);
	return 0;
}

/* Each rank gets its own copy, unless the path is a stream or the log of an outer "run --mkl". */
static int open_copy(struct mkl_capture *capture, const char *given, const struct args *args,
		     struct error *err)
{
	const struct rank rank = launcher_rank_of(getpid());
	bool shared = output_file_is_stream(given) || string_after(basename(given), FILE_PREFIX);
	char *path = rank.size > 1 && !shared ? outputs_path_with_rank(given, rank.number)
					      : xstrdup(given);
	int status = 0;

	capture->copy = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	if (capture->copy < 0)
		status = error_set(err, -errno, PATH_VARIABLE ": cannot open %s", path);
	else if (!shared)
		status = check_copy(capture->copy, path, given, args, err);
	free(path);
	return status;
}

static int open_files(struct mkl_capture *capture, const struct args *args, struct error *err)
{
	const char *folder = getenv("TMPDIR"), *copy = getenv(PATH_VARIABLE);

	if (!folder || *folder != '/') /* the command may change its directory */
		folder = "/tmp";
	capture->path = xasprintf("%s/" FILE_PREFIX "XXXXXX", folder);
	capture->fd = mkostemp(capture->path, O_CLOEXEC);
	if (capture->fd < 0)
		return error_set(err, -errno, "--mkl: cannot make a file in %s", folder);
	return copy && *copy ? open_copy(capture, copy, args, err) : 0;
}

int mkl_capture_open(const struct args *args, int rank, struct mkl_capture **out, struct error *err)
{
	if (!args_value(args, &option_mkl))
		return 0;

	struct mkl_capture *capture = *out = xzalloc(sizeof(*capture));
	const char *level = getenv("MKL_VERBOSE");

	capture->copy = -1;
	capture->scan = (struct mkl_scan){ .tally = mkl_tally_new(MKL_SAVED_SLOWEST),
					   .source = { .rank = rank },
					   .unnumbered = true };

	int status = open_files(capture, args, err);

	if (status < 0)
		return status;
	if (!level || strcmp(level, "2") != 0)
		setenv("MKL_VERBOSE", "1", 1);
	setenv(PATH_VARIABLE, capture->path, 1);
	return 0;
}

static void check_space(struct mkl_capture *capture)
{
	struct statvfs disk;

	if (fstatvfs(capture->fd, &disk) == 0 && disk.f_blocks)
		capture->was_full |= !(geteuid() ? disk.f_bavail : disk.f_bfree);
}

/* Gives the number of bytes taken. */
static ssize_t read_block(struct mkl_capture *capture)
{
	ssize_t n = pread(capture->fd, capture->block, BLOCK_SIZE, capture->offset);

	capture->scan.tally->cut_short |= n < 0;
	if (n <= 0)
		return 0;

	/* Whole lines, because other ranks may append to the copy too. */
	const char *last = memrchr(capture->block, '\n', (size_t)n);

	if (last)
		n = last + 1 - capture->block;
	mkl_scan_feed(&capture->scan, capture->block, (size_t)n);
	errno = ENOSPC; /* for a short write */
	if (capture->copy >= 0 && write(capture->copy, capture->block, (size_t)n) != n)
		capture->copy_cause = errno;

	/* Gives the space back. The hole starts earlier, since only whole pages are freed. */
	off_t from = capture->offset - capture->offset % BLOCK_SIZE;

	capture->offset += n;
	fallocate(capture->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, from,
		  capture->offset - from);
	return n;
}

int64_t mkl_capture_work(struct mkl_capture *capture, int64_t pause_ns)
{
	if (!capture)
		return pause_ns;
	check_space(capture);
	mkl_overhead_measure(&capture->scan.tally->pending.overhead);
	return read_block(capture) > BLOCK_SIZE / 2 ? 0 : MIN(pause_ns, PAUSE_NS);
}

/* Under a launcher, the log does not say which rank made a call. */
static void add_row(struct summary *summary, char *metric, double ns, double coverage)
{
	double seconds = ns / 1e9, each = summary->record->tasks == 1 ? seconds : NAN;

	job_row_set_spread(
		job_record_set_figure(summary->record, metric,
				      (struct result){ .value = seconds, .coverage = coverage }),
		(struct spread){ .avg = seconds / (double)summary->record->tasks,
				 .min = each,
				 .max = each });
}

static void add_rows(struct summary *summary, const struct mkl_totals *whole)
{
	double timed_share = 1 - whole->untimed_calls / whole->calls;

	if (whole->ns > 0)
		add_row(summary, ROW_MKL, whole->ns,
			timed_share * whole->ns / (whole->ns + whole->unresolved_ns));
	else
		job_record_set_figure(
			summary->record, ROW_MKL,
			result_missing(REASON_UNDEFINED,
				       whole->unresolved_calls > 0
					       ? "the calls are too short for MKL's log to time"
					       : "no MKL call was timed",
				       0));
	if (timed_share > 0)
		add_row(summary, ROW_UNRESOLVED, whole->unresolved_ns, 1);
}

struct mkl_tally *mkl_capture_finish(struct mkl_capture *capture, struct summary *summary)
{
	if (!capture)
		return NULL;

	/* No further, or a child that lives on could keep us here. */
	off_t end = lseek(capture->fd, 0, SEEK_END);

	check_space(capture);
	mkl_overhead_measure(&capture->scan.tally->pending.overhead);
	while (capture->offset < end && read_block(capture))
		continue;
	mkl_scan_finish(&capture->scan);

	struct mkl_tally *tally = capture->scan.tally;
	const struct mkl_totals whole = mkl_tally_whole(tally);

	capture->scan = (struct mkl_scan){ 0 };
	tally->cut_short |= capture->was_full;
	add_rows(summary, &whole);
	if (capture->was_full)
		job_record_note(summary->record,
				"MKL calls may be missing, because the disk for their log was "
				"full; set TMPDIR to a folder with room");
	else if (whole.calls == 0)
		job_record_note(summary->record, NO_CALLS);
	if (mkl_tally_distorts(tally, job_record_total(summary->record, ROW_USER) +
					      job_record_total(summary->record, ROW_SYSTEM)))
		job_record_note(
			summary->record,
			"the wallclock, CPU times and counters include MKL's logging, which "
			"may be a large part of them; for the program's own, leave out --mkl");
	if (capture->copy_cause)
		job_record_note(summary->record, "the log in " PATH_VARIABLE " is not whole: %s",
				strerror(capture->copy_cause));
	return tally;
}

void mkl_capture_close(struct mkl_capture *capture)
{
	if (!capture)
		return;
	if (capture->fd >= 0) {
		unlink(capture->path);
		close(capture->fd);
	}
	if (capture->copy >= 0)
		close(capture->copy);
	if (capture->scan.tally)
		mkl_scan_finish(&capture->scan);
	mkl_tally_free(capture->scan.tally);
	free(capture->path);
	free(capture);
}
