/* Streams a file through zlib and libarchive, which know its compression by the first bytes. */
#include "client/mkl/input.h"

#include "base/host.h"
#include "base/parse.h"
#include "client/human.h"
#include "client/mkl/scan.h"

#include <archive.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_SIZE (64 << 10)
#define PROGRESS_NS (250 * MS_NS)
#define CLEAR_LINE "\r\033[K"

struct input {
	gzFile file;
	struct archive *archive;
	off_t size; /* 0 for a pipe */
	bool on_terminal, progress_shown;
	int64_t progress_due_ns;
	char block[BLOCK_SIZE];
};

static void show_progress(struct input *input, const struct mkl_tally *tally)
{
	int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);

	if (now_ns < input->progress_due_ns)
		return;
	input->progress_due_ns = now_ns + PROGRESS_NS;
	input->progress_shown = true;
	fprintf(stderr, CLEAR_LINE "%.0f calls in %s", tally->calls_read,
		human_quantity((double)archive_filter_bytes(input->archive, 0), "B").text);
	if (input->size)
		fprintf(stderr, ", %.0f %% of the file",
			100 * (double)gzoffset(input->file) / (double)input->size);
}

/*
 * libarchive's own gzip filter ignores the checksum, so damage would pass. zlib hands on as it is
 * whatever is no gzip, and keeps its error for later.
 */
static la_ssize_t read_block(struct archive *archive, void *data, const void **block)
{
	struct input *input = data;
	int n = gzread(input->file, input->block, BLOCK_SIZE);

	*block = input->block;
	return n < 0 ? 0 : n;
}

static int check_end(struct input *input, int archive_status, struct error *err)
{
	int zlib_status;
	const char *cause = gzerror(input->file, &zlib_status);

	if (zlib_status == Z_OK && archive_status == ARCHIVE_EOF)
		return 0;
	if (zlib_status == Z_OK)
		cause = archive_error_string(input->archive);
	else if (strstr(cause, ": ")) /* after "<fd:3>" */
		cause = strstr(cause, ": ") + 2;
	return error_say(err, -EIO, "it is cut off, damaged or unreadable (%s)",
			 cause ? cause : "it ends early");
}

static int scan_input(struct input *input, struct mkl_scan *scan, struct error *err)
{
	struct archive *archive = input->archive;
	struct archive_entry *entry;
	const void *block;
	la_int64_t offset;
	size_t size;

	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_empty(archive);
	archive_read_support_format_raw(archive);

	int status = archive_read_open(archive, input, NULL, read_block, NULL);

	if (status == ARCHIVE_OK)
		status = archive_read_next_header(archive, &entry);
	while (status == ARCHIVE_OK &&
	       (status = archive_read_data_block(archive, &block, &size, &offset)) == ARCHIVE_OK) {
		if (offset == 0 && size >= 2 &&
		    (memcmp(block, "\xff\xfe", 2) == 0 || memcmp(block, "\xfe\xff", 2) == 0))
			return error_say(
				err, -EILSEQ,
				"it is UTF-16; convert it with 'iconv -f utf-16 -t utf-8'");
		mkl_scan_feed(scan, block, size);
		if (input->on_terminal)
			show_progress(input, scan->tally);
	}
	return check_end(input, status, err);
}

static int scan_file(const char *path, struct mkl_scan *scan, struct error *err)
{
	struct input input = { .on_terminal = isatty(STDERR_FILENO),
			       .progress_due_ns =
				       host_now(host_linux(), CLOCK_MONOTONIC) + PROGRESS_NS };
	struct stat about;

	if ((path ? stat(path, &about) : fstat(STDIN_FILENO, &about)) < 0)
		return error_set(err, -errno, "cannot open it");
	if (S_ISDIR(about.st_mode))
		return error_say(err, -EISDIR, "it is a folder; name the logs in it");
	input.size = S_ISREG(about.st_mode) ? about.st_size : 0;
	input.file = gzdopen(path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO), "r");
	if (!input.file)
		return error_set(err, -errno, "cannot open it");
	input.archive = archive_read_new();

	int status = scan_input(&input, scan, err);

	if (input.progress_shown)
		fputs(CLEAR_LINE, stderr);
	archive_read_free(input.archive);
	gzclose(input.file);
	return status;
}

int mkl_input_read(struct mkl_tally *tally, const char *path, bool one_of_several,
		   struct error *err)
{
	bool piped = strcmp(path, "-") == 0;
	struct mkl_scan scan = { tally, { -1, one_of_several ? path : NULL } };
	int status = scan_file(piped ? NULL : path, &scan, err);

	mkl_scan_finish(&scan);
	if (status < 0) {
		tally->cut_short = true;
		error_prefix(err, "%s", piped ? "standard input" : path);
	}
	return status;
}
