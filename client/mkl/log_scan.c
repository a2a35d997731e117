/* Cuts output into lines, and lines into records. A record may start anywhere in a line. */
#include "client/mkl/log_scan.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MARKER "MKL_VERBOSE "
#define REJECTION "was incorrect on entry to "
#define LENGTH(literal) (sizeof(literal) - 1)
#define LONGEST_LINE (64 << 10) /* a longer one is read in parts */
#define LONGEST_NAME 100
#define LONGEST_JOB 128 /* in a tag; from Open MPI 5 on, it holds a host's name */
#define STREAM_LENGTH 8 /* "<stdout>" */

struct mkl_rank_state {
	int rank;
	struct text start; /* of a line that another rank's output has interrupted */
	char rejected[32]; /* the routine that MKL's error message has just named */
};

/*
 * The tag of "mpirun --tag-output" in Open MPI, as in "[1,0]<stdout>:". It stands wherever a piece
 * of output starts, even mid-line.
 */
struct mkl_tag {
	const char *start, *end; /* NULL if there is none */
	int rank;
};

static struct mkl_tag find_tag(const char *text, const char *end)
{
	for (const char *at = text; (at = memchr(at, '<', (size_t)(end - at))); at++) {
		if (at == text || at[-1] != ']' || end - at < STREAM_LENGTH ||
		    memcmp(at, "<std", 4) != 0 || at[STREAM_LENGTH - 1] != '>')
			continue;
		const char *start = at - 1, *number = NULL;

		for (; start > text && at - start < LONGEST_JOB && *start != '['; start--)
			if (*start == ',' && !number)
				number = start + 1;

		int rank = number && *start == '[' ? mkl_read_number(&number, at) : -1;
		const char *after = at + STREAM_LENGTH;

		after += after < end && *after == ':';
		/* The version that has "@" in a job's name also adds a blank. */
		if (rank >= 0 && after < end && *after == ' ' &&
		    memchr(start, '@', (size_t)(at - start)))
			after++;
		if (rank >= 0)
			return (struct mkl_tag){ .start = start, .end = after, .rank = rank };
	}
	return (struct mkl_tag){ .start = NULL, .end = NULL, .rank = -1 };
}

/* From Hydra's "[3] " or Slurm's "  3: " and "P1   3: ". -1 if the line starts with neither. */
static int rank_of_prefix(const char *line, const char *end)
{
	const char *at = line;
	char closing = ':';

	if (at < end && *at == '[') {
		closing = ']';
		at++;
	} else if (at < end && *at == 'P') {
		at++;
		if (mkl_read_number(&at, end) < 0)
			return -1;
	}
	while (at < end && *at == ' ')
		at++;

	int rank = mkl_read_number(&at, end);

	return end - at >= 2 && at[0] == closing && at[1] == ' ' ? rank : -1;
}

static const char *find(const char *text, const char *end, const char *word)
{
	const char *at = memmem(text, (size_t)(end - text), word, strlen(word));

	return at ? at : end;
}

/* Gives end if there is none. Looking for a rare letter is several times as fast as memmem(). */
static const char *find_marker(const char *text, const char *end)
{
	for (const char *at = text; (at = memchr(at, 'K', (size_t)(end - at))); at++)
		if (at > text && mkl_starts(at - 1, end, MARKER))
			return at - 1;
	return end;
}

static struct mkl_rank_state *held_for(struct mkl_scan *scan, int rank)
{
	for (size_t i = 0; i < scan->n_held; i++)
		if (scan->held[i].rank == rank)
			return &scan->held[i];
	return NULL;
}

/* NULL if there is no room. */
static struct mkl_rank_state *hold(struct mkl_scan *scan, int rank)
{
	struct mkl_rank_state *held = held_for(scan, rank);

	if (held || scan->n_held == MKL_MOST_HELD)
		return held;
	if (!scan->held)
		scan->held = xcalloc(MKL_MOST_HELD, sizeof(*held));
	scan->held[scan->n_held] = (struct mkl_rank_state){ rank };
	return &scan->held[scan->n_held++];
}

static void release_if_empty(struct mkl_scan *scan, struct mkl_rank_state *held)
{
	if (!held->start.data && !*held->rejected)
		*held = scan->held[--scan->n_held];
}

static bool was_rejected(struct mkl_scan *scan, const struct mkl_record *record, int rank)
{
	struct mkl_rank_state *held = held_for(scan, rank);

	if (!held || !*held->rejected)
		return false;

	size_t length = strlen(held->rejected);
	bool same = length + 1 == record->routine_length &&
		    strncasecmp(held->rejected, record->key + 1, length) == 0;

	*held->rejected = '\0';
	release_if_empty(scan, held);
	return same;
}

static void count_torn_end(struct mkl_scan *scan)
{
	if (scan->open_records)
		scan->open_records--;
	else
		scan->tally->torn++;
}

/* Text that has no marker. */
static void read_other(struct mkl_scan *scan, const char *text, const char *end, int rank)
{
	const char *name = find(text, end, REJECTION);
	struct mkl_rank_state *held = name < end ? hold(scan, rank) : NULL;

	if (mkl_record_ends_in(text, end))
		count_torn_end(scan);
	if (!held)
		return;
	name += LENGTH(REJECTION);

	int length = 0;

	while (name + length < end && (isalnum((unsigned char)name[length]) || name[length] == '_'))
		length++;
	snprintf(held->rejected, sizeof(held->rejected), "%.*s", length, name);
	release_if_empty(scan, held);
}

/* Only ASCII, so that any format can carry it. */
static char *copy_name(const char *text, const char *end)
{
	char *name = xstrndup(text, (size_t)MIN(end - text, LONGEST_NAME));

	for (char *at = name; *at; at++)
		if (!isprint((unsigned char)*at))
			*at = *at == '\r' ? '\0' : '?';
	return name;
}

static void read_banner(struct mkl_tally *tally, const char *text, const char *end)
{
	const char *build = MIN(find(text, end, " Product build "), find(text, end, " build "));
	char *version = copy_name(text, build);

	tally->processes++;
	if (build < end)
		mkl_tally_add_version(tally, version);
	free(version);
}

static void read_gpu_name(struct mkl_tally *tally, const char *at, const char *end)
{
	int gpu = mkl_read_number(&at, end);

	if (gpu >= 0 && gpu < MKL_MOST_GPUS && at < end)
		string_replace(&tally->gpu_names[gpu],
			       copy_name(at + 1, find(at + 1, end, " Backend:")));
}

/* As in a job script's "MKL_VERBOSE is on" or "MKL_VERBOSE = 1". */
static bool is_prose(const char *text, const char *end)
{
	const char *at = text;

	while (at < end && (islower((unsigned char)*at) || *at == '='))
		at++;
	return at > text && at < end && *at == ' ';
}

static void add_batch(struct mkl_scan *scan)
{
	mkl_tally_add(scan->tally, &scan->source, scan->batch, scan->n_batched);
	scan->n_batched = 0;
}

static void read_record(struct mkl_scan *scan, const char *text, const char *end, int rank)
{
	struct mkl_call *call = &scan->batch[scan->n_batched];
	struct mkl_tally *tally = scan->tally;

	if (mkl_record_read(&call->record, text, end)) {
		call->origin =
			(struct mkl_origin){ .rank = rank,
					     .file = scan->source.file,
					     .line = scan->unnumbered ? 0 : scan->source.line + 1 };
		call->rejected = scan->n_held && was_rejected(scan, &call->record, rank);
		if (++scan->n_batched == MKL_BATCH)
			add_batch(scan);
	} else if (mkl_starts(text, end, "oneMKL ") || mkl_starts(text, end, "Intel(R) ")) {
		read_banner(tally, text, end);
	} else if (mkl_starts(text, end, "Detected GPU")) {
		read_gpu_name(tally, text + LENGTH("Detected GPU"), end);
	} else if (mkl_starts(text, end, "WARNING:")) {
		tally->lost_file |= find(text, end, "output file") < end;
	} else if (mkl_record_ends_in(text, end)) {
		tally->torn++;
	} else if (!is_prose(text, end)) {
		tally->torn++;
		scan->open_records++;
	}
}

static void read_text(struct mkl_scan *scan, const char *text, const char *end, int rank)
{
	const char *marker = find_marker(text, end);

	if (marker - text > (ptrdiff_t)LENGTH("s CNR:"))
		read_other(scan, text, marker, rank);
	while (marker < end) {
		text = marker + LENGTH(MARKER);
		marker = find_marker(text, end);
		read_record(scan, text, marker, rank);
	}
}

/* Reads an unfinished line, but keeps its end, where a record may be incomplete. */
static void read_most(struct mkl_scan *scan, struct text *line, int rank)
{
	const char *end = line->data + line->length;
	const char *cut = find_marker(end - MKL_RECORD_MAX - LENGTH(MARKER), end);

	cut = MIN(cut, end - LENGTH(MARKER));
	read_text(scan, line->data, cut, rank);
	line->length = (size_t)(end - cut);
	memmove(line->data, cut, line->length + 1);
}

/* What follows one of Open MPI's tags. It goes on where that rank's last piece stopped. */
static void read_piece(struct mkl_scan *scan, const char *text, const char *end, int rank,
		       bool ends_line)
{
	struct mkl_rank_state *held = held_for(scan, rank);
	struct text line = { 0 };

	if (held) {
		line = held->start;
		held->start = (struct text){ 0 };
		release_if_empty(scan, held);
	}
	if (ends_line && !line.data) {
		read_text(scan, text, end, rank);
		return;
	}
	text_add_bytes(&line, text, (size_t)(end - text));
	if (line.length > 2 * (size_t)MKL_RECORD_MAX) {
		read_most(scan, &line, rank);

		struct text rest = { 0 }; /* in no more memory than it needs */

		text_add_bytes(&rest, line.data, line.length);
		text_free(&line);
		line = rest;
	}
	if (!ends_line && (held = hold(scan, rank))) {
		held->start = line;
		return;
	}
	read_text(scan, line.data, line.data + line.length, rank);
	text_free(&line);
}

static int rank_of_line(const struct mkl_scan *scan, const char *line, const char *end)
{
	if (scan->mid_line)
		return scan->line_rank;

	int rank = rank_of_prefix(line, end);

	return rank < 0 ? scan->source.rank : rank;
}

/* The first bytes of gzip, xz, zstd and bzip2, as after "cat a.log b.log.gz". */
static bool starts_archive(const char *line, const char *end)
{
	return mkl_starts(line, end, "\x1f\x8b\x08") ||
	       mkl_starts(line, end,
			  "\xfd"
			  "7zXZ") ||
	       mkl_starts(line, end, "\x28\xb5\x2f\xfd") ||
	       (mkl_starts(line, end, "BZh") && end - line > 4 &&
		mkl_starts(line + 4, end, "1AY&SY"));
}

static void read_line(struct mkl_scan *scan, const char *line, const char *end)
{
	if (mkl_starts(line, end, BYTE_ORDER_MARK))
		line += LENGTH(BYTE_ORDER_MARK);
	scan->met_archive |= starts_archive(line, end);

	struct mkl_tag tag = find_tag(line, end);

	if (tag.start != line)
		read_text(scan, line, tag.start ? tag.start : end, rank_of_line(scan, line, end));
	while (tag.start) {
		struct mkl_tag next = find_tag(tag.end, end);

		read_piece(scan, tag.end, next.start ? next.start : end, tag.rank, !next.start);
		tag = next;
	}
	scan->mid_line = false;
	scan->source.line++;
}

static void keep(struct mkl_scan *scan, const char *bytes, const char *end)
{
	struct text *rest = &scan->rest;

	while (bytes < end) {
		size_t n = MIN((size_t)(end - bytes), LONGEST_LINE - rest->length);

		text_add_bytes(rest, bytes, n);
		bytes += n;
		if (rest->length < LONGEST_LINE)
			break;

		struct mkl_tag tag = find_tag(rest->data, rest->data + rest->length);

		scan->line_rank =
			tag.start ? tag.rank
				  : rank_of_line(scan, rest->data, rest->data + LONGEST_LINE);
		scan->mid_line = true;
		read_most(scan, rest, scan->line_rank);
	}
}

static void read_rest(struct mkl_scan *scan)
{
	read_line(scan, scan->rest.data, scan->rest.data + scan->rest.length);
	text_clear(&scan->rest);
}

void mkl_scan_init(struct mkl_scan *scan, struct mkl_tally *tally, int rank, const char *file)
{
	*scan = (struct mkl_scan){ .tally = tally, .source = { .rank = rank, .file = file } };
}

void mkl_scan_feed(struct mkl_scan *scan, const char *bytes, size_t n)
{
	const char *end = bytes + n;

	for (const char *stop; (stop = memchr(bytes, '\n', (size_t)(end - bytes)));
	     bytes = stop + 1) {
		if (scan->rest.length || stop - bytes >= LONGEST_LINE) {
			keep(scan, bytes, stop);
			read_rest(scan);
		} else {
			read_line(scan, bytes, stop);
		}
	}
	keep(scan, bytes, end);
}

void mkl_scan_finish(struct mkl_scan *scan)
{
	if (scan->rest.length)
		read_rest(scan);
	while (scan->n_held) {
		struct mkl_rank_state held = scan->held[--scan->n_held];

		if (held.start.data)
			read_text(scan, held.start.data, held.start.data + held.start.length,
				  held.rank);
		text_free(&held.start);
	}
	add_batch(scan);
	mkl_tally_end_log(scan->tally, &scan->source);
	free(scan->held);
	text_free(&scan->rest);
}
