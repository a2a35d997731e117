/* Streams a file through libarchive, which knows the compression by the first bytes. */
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

#define BLOCK_SIZE (128 << 10)
#define PROGRESS_NS (250 * MS_NS)
#define CLEAR_LINE "\r\033[K"

struct progress {
	bool wanted, shown;
	int64_t due_ns;
	off_t size; /* 0 for a pipe */
};

static void show_progress(struct progress *progress, const struct mkl_tally *tally, double bytes)
{
	int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);

	if (now_ns < progress->due_ns)
		return;
	progress->due_ns = now_ns + PROGRESS_NS;
	progress->shown = true;
	fprintf(stderr, CLEAR_LINE "%.0f calls in %s", mkl_tally_whole(tally).calls,
		human_quantity(bytes, "B").text);
	if (progress->size)
		fprintf(stderr, ", %.0f %% of the file", 100 * bytes / (double)progress->size);
}

static int decoding_error(struct archive *archive, struct error *err)
{
	const char *cause = archive_error_string(archive);

	return error_say(err, -EIO, "it is cut off, damaged or unreadable (%s)",
			 cause ? cause : "it ends early");
}

static int scan_archive(struct archive *archive, struct mkl_scan *scan, struct progress *progress,
			struct error *err)
{
	struct archive_entry *entry;
	int status = archive_read_next_header(archive, &entry);
	const void *block;
	la_int64_t offset;
	size_t size;

	while (status == ARCHIVE_OK &&
	       (status = archive_read_data_block(archive, &block, &size, &offset)) == ARCHIVE_OK) {
		if (offset == 0 && size >= 2 &&
		    (memcmp(block, "\xff\xfe", 2) == 0 || memcmp(block, "\xfe\xff", 2) == 0))
			return error_say(
				err, -EILSEQ,
				"it is UTF-16; convert it with 'iconv -f utf-16 -t utf-8'");
		mkl_scan_feed(scan, block, size);
		if (progress->wanted)
			show_progress(progress, scan->tally,
				      (double)archive_filter_bytes(archive, -1));
	}
	return status == ARCHIVE_EOF ? 0 : decoding_error(archive, err);
}

static int scan_file(int fd, struct mkl_scan *scan, struct error *err)
{
	struct progress progress = { isatty(STDERR_FILENO),
				     .due_ns = host_now(host_linux(), CLOCK_MONOTONIC) +
					       PROGRESS_NS };
	struct stat about;

	if (fstat(fd, &about) < 0)
		return error_set(err, -errno, "cannot read it");
	if (S_ISDIR(about.st_mode))
		return error_say(err, -EISDIR, "it is a folder; name the logs in it");
	progress.size = S_ISREG(about.st_mode) ? about.st_size : 0;

	struct archive *archive = archive_read_new();

	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_empty(archive);
	archive_read_support_format_raw(archive);

	int status = archive_read_open_fd(archive, fd, BLOCK_SIZE) == ARCHIVE_OK
			     ? scan_archive(archive, scan, &progress, err)
			     : decoding_error(archive, err);

	if (progress.shown)
		fputs(CLEAR_LINE, stderr);
	archive_read_free(archive);
	return status;
}

int mkl_input_read(struct mkl_tally *tally, const char *path, bool one_of_several,
		   struct error *err)
{
	bool piped = strcmp(path, "-") == 0;
	struct mkl_scan scan = { tally, { -1, one_of_several ? path : NULL } };
	int fd = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	int status = fd < 0 ? error_set(err, -errno, "cannot open it") : scan_file(fd, &scan, err);

	mkl_scan_finish(&scan);
	if (fd >= 0 && !piped)
		close(fd);
	if (status < 0) {
		tally->cut_short = true;
		error_prefix(err, "%s", piped ? "standard input" : path);
	}
	return status;
}
