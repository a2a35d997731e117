/* Streams a file through zlib and libarchive, which know its compression by the first bytes. */
#include "client/mkl/input.h"

#include "base/host.h"
#include "base/parse.h"
#include "client/lazy/archive.h"
#include "client/mkl/log_scan.h"
#include "client/render/units.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_SIZE (64 << 10)
#define PROGRESS_NS (250 * MS_NS)
#define GZIP_ONLY (16 + MAX_WBITS)
#define MIXED "other data follows the compressed part; name the files one by one"
#define CLEAR_LINE "\r\033[K"

struct log_input {
	int fd;
	off_t offset;	   /* the bytes read from fd */
	bool gzipped;	   /* then the stream unpacks raw into block */
	bool in_member;	   /* a gzip member has begun, and has not ended */
	z_stream stream;   /* its input is the unused part of raw, also for other files */
	int64_t handed_on; /* the bytes given to libarchive */
	const char *fault; /* why reading has stopped before the end, or NULL */
	struct archive *archive;
	off_t size; /* 0 for a pipe */
	bool on_terminal, progress_shown;
	int64_t progress_due_ns;
	unsigned char raw[BLOCK_SIZE], block[BLOCK_SIZE];
};

static void show_progress(struct log_input *input, const struct mkl_tally *tally)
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
			100 * (double)input->offset / (double)input->size);
}

/* Whether there are n unused bytes, after reading more if need be. */
static bool fill(struct log_input *input, size_t n)
{
	z_stream *stream = &input->stream;

	if (stream->avail_in >= n)
		return true;
	if (stream->avail_in)
		memmove(input->raw, stream->next_in, stream->avail_in);
	stream->next_in = input->raw;
	while (stream->avail_in < n) {
		ssize_t got = read(input->fd, input->raw + stream->avail_in,
				   BLOCK_SIZE - stream->avail_in);

		if (got < 0)
			input->fault = strerror(errno);
		if (got <= 0)
			return false;
		stream->avail_in += (uInt)got;
		input->offset += got;
	}
	return true;
}

static bool at_gzip(struct log_input *input)
{
	return fill(input, 2) && memcmp(input->stream.next_in, "\x1f\x8b", 2) == 0;
}

/* False at the end of the file, which zeros may pad, and at anything that is no gzip. */
static bool begin_member(struct log_input *input)
{
	z_stream *stream = &input->stream;

	for (; fill(input, 1) && !*stream->next_in; stream->avail_in--)
		stream->next_in++;
	input->in_member = at_gzip(input) && inflateReset(stream) == Z_OK;
	if (!input->in_member && stream->avail_in)
		input->fault = MIXED;
	return input->in_member;
}

/*
 * libarchive's own gzip filter ignores the checksum, so damage would pass, and gzread() drops what
 * follows the last member without a word.
 */
static size_t unpack_gzip(struct log_input *input)
{
	z_stream *stream = &input->stream;

	stream->next_out = input->block;
	stream->avail_out = BLOCK_SIZE;
	while (stream->avail_out == BLOCK_SIZE && !input->fault &&
	       (input->in_member || begin_member(input))) {
		fill(input, 1);

		int status = inflate(stream, Z_NO_FLUSH);

		input->in_member = status == Z_OK;
		if (status != Z_OK && status != Z_STREAM_END && !input->fault)
			input->fault = stream->msg ? stream->msg : "it ends early";
	}
	return BLOCK_SIZE - stream->avail_out;
}

/* A fault looks like the end, so that libarchive hands on all that came before it. */
static la_ssize_t read_block(struct archive *archive, void *data, const void **block)
{
	struct log_input *input = data;
	size_t n = 0;

	if (input->gzipped) {
		n = unpack_gzip(input);
		*block = input->block;
	} else if (fill(input, 1)) {
		n = input->stream.avail_in;
		*block = input->stream.next_in;
		input->stream.avail_in = 0;
	}
	input->handed_on += (int64_t)n;
	return (la_ssize_t)n;
}

/* The bzip2 filter stops at anything else, and calls that the end. */
static bool has_unread_data(struct log_input *input)
{
	const void *block;

	return archive_filter_code(input->archive, 0) == ARCHIVE_FILTER_BZIP2 &&
	       (archive_filter_bytes(input->archive, -1) < input->handed_on ||
		read_block(input->archive, input, &block) > 0);
}

static int check_end(struct log_input *input, int archive_status, struct error *err)
{
	const char *cause = input->fault;

	if (!cause && archive_status != ARCHIVE_EOF)
		cause = archive_error_string(input->archive) ?: "it ends early";
	if (!cause && has_unread_data(input))
		cause = MIXED;
	return cause ? error_say(err, -EIO, "it is cut off, damaged or unreadable (%s)", cause) : 0;
}

static int scan_input(struct log_input *input, struct mkl_scan *scan, struct error *err)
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
	if (scan->met_archive && !input->fault)
		input->fault = "compressed data follows the text; name the files one by one";
	return check_end(input, status, err);
}

static int scan_file(const char *path, struct mkl_scan *scan, struct error *err)
{
	struct log_input input = { .on_terminal = isatty(STDERR_FILENO),
				   .progress_due_ns =
					   host_now(host_linux(), CLOCK_MONOTONIC) + PROGRESS_NS };
	struct stat about;

	if ((path ? stat(path, &about) : fstat(STDIN_FILENO, &about)) < 0)
		return error_set(err, -errno, "cannot open it");
	if (S_ISDIR(about.st_mode))
		return error_say(err, -EISDIR, "it is a folder; name the logs in it");
	input.size = S_ISREG(about.st_mode) ? about.st_size : 0;
	input.fd = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	if (input.fd < 0)
		return error_set(err, -errno, "cannot open it");
	if (inflateInit2(&input.stream, GZIP_ONLY) != Z_OK)
		abort(); /* there is no memory */
	input.gzipped = at_gzip(&input);
	input.archive = archive_read_new();

	int status = scan_input(&input, scan, err);

	if (input.progress_shown)
		fputs(CLEAR_LINE, stderr);
	archive_read_free(input.archive);
	inflateEnd(&input.stream);
	close(input.fd);
	return status;
}

int mkl_input_read(struct mkl_tally *tally, const char *path, bool one_of_several,
		   struct error *err)
{
	bool piped = strcmp(path, "-") == 0;
	struct mkl_scan scan;

	mkl_scan_init(&scan, tally, -1, one_of_several ? path : NULL);

	int status = scan_file(piped ? NULL : path, &scan, err);

	mkl_scan_finish(&scan);
	if (status < 0) {
		tally->cut_short = true;
		error_prefix(err, "%s", piped ? "standard input" : path);
	}
	return status;
}
