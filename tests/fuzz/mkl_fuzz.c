/* An MKL_VERBOSE log, or a saved tally if it starts with "{". What is written must read back. */
#include "client/mkl/log_scan.h"
#include "client/mkl/mkl_json.h"
#include "client/mkl/mkl_tables.h"
#include "tests/support/fuzz.h"

static struct mkl_tally *read_log(const char *text, size_t size, size_t cut)
{
	struct mkl_scan scan;

	mkl_scan_init(&scan, mkl_tally_new(2), -1, NULL);
	mkl_scan_feed(&scan, text, cut);
	mkl_scan_feed(&scan, text + cut, size - cut);
	mkl_scan_finish(&scan);
	return scan.tally;
}

static void check_text(const struct mkl_tally *tally)
{
	struct text out = { 0 };

	mkl_view_brief(&out, tally, 78);
	for (size_t i = 0; i < out.length; i++)
		if (out.data[i] != '\n' && (unsigned char)out.data[i] < ' ')
			abort();
	text_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	struct mkl_tally *tally = NULL, *whole = NULL;
	bool is_saved = size && *text == '{';
	json_t *saved;

	if (is_saved) {
		saved = json_loadb(text, size, 0, NULL);
	} else {
		tally = read_log(text, size, size / 3);
		saved = mkl_saved_to_json(tally);
	}

	struct mkl_tally *loaded = mkl_saved_from_json(saved);

	/* Absurd sizes give more operations than a saved tally may claim. */
	if (tally && !loaded && mkl_tally_whole(tally).flops < 1e11)
		abort();
	mkl_saved_merge(&whole, loaded);
	if (whole || tally)
		check_text(whole ? whole : tally);
	json_decref(saved);
	mkl_tally_free(whole);
	mkl_tally_free(loaded);
	mkl_tally_free(tally);
	return 0;
}
