/* Any text as a list of jobs. It must read the same whole and in pieces. */
#include "client/fetch/job_reader.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

static void print_job(void *out, const struct listed_job *job)
{
	job_record_add_json(job->record, NULL, out);
	text_printf(out, "%s\n", job->host ?: "");
}

static bool read_in_pieces(const char *text, size_t size, size_t piece, struct text *out)
{
	struct job_reader reader;
	struct error err;
	int status = 0;

	job_reader_init(&reader, print_job, out);
	for (size_t at = 0; at < size && status == 0; at += piece)
		status = job_reader_feed(&reader, text + at, MIN(piece, size - at), &err);
	if (status == 0)
		status = job_reader_end(&reader, &err);
	text_printf(out, "%zu %g", reader.n_failed, reader.untracked);
	job_reader_free(&reader);
	return status == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct text whole = { 0 }, cut = { 0 };
	bool whole_is_sound = read_in_pieces((const char *)data, size, size, &whole);
	bool cut_is_sound = read_in_pieces((const char *)data, size, 1 + size % 7, &cut);

	assert(whole_is_sound == cut_is_sound);
	assert(!whole_is_sound || strcmp(whole.data, cut.data) == 0);
	text_free(&whole);
	text_free(&cut);
	return 0;
}
