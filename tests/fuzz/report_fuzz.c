/* Saved reports, with NUL bytes between them: each is read, and all are merged and written. */
#include "client/profile/flame.h"
#include "client/report/banner.h"
#include "client/report/saved.h"
#include "tests/support/fuzz.h"

#include <string.h>

static void check_outputs(const struct summary *whole)
{
	struct text out = { 0 };

	banner_add(&out, whole, FORMAT_TABLE);
	for (size_t i = 0; i < out.length; i++)
		if (out.data[i] == '\n' ? i + 1 < out.length && out.data[i + 1] != '#'
					: (unsigned char)out.data[i] < ' ')
			abort(); /* a name has forged a line, or would reach the terminal as a code
				  */
	banner_add(&out, whole, FORMAT_CSV);
	text_clear(&out);
	banner_add(&out, whole, FORMAT_JSON);

	json_t *json = json_loads(out.data, 0, NULL);

	if (json_array_size(json_object_get(json, "rows")) != whole->record->n_rows)
		abort();
	json_decref(json);
	text_free(&out);
}

static size_t count(const char *text, const char *part)
{
	size_t n = 0;

	for (; (text = strstr(text, part)); text++)
		n++;
	return n;
}

static void check_flamegraphs(const struct summary *whole)
{
	struct text out = { 0 };

	flame_add_folded(&out, whole->profile);
	text_clear(&out);
	flame_add_svg(&out, whole->profile, whole->record->id);
	/* No name has become markup. */
	if (count(out.data, "<script") != 1 || count(out.data, "<g ") != count(out.data, "</g>"))
		abort();
	text_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct saved saved = { 0 };
	struct summary *summary;
	struct error err;

	for (size_t at = 0; at < size;) {
		char *text = fuzz_string(data + at, size - at);

		if (summary_parse(text, &summary, &err) == 0)
			saved_add(&saved, summary, "a file");
		else
			strset_add(&saved.damage, err.text);
		at += strlen(text) + 1;
		free(text);
	}
	if (saved_merge(&saved, &summary, &err) == 0) {
		check_outputs(summary);
		if (summary->profile)
			check_flamegraphs(summary);
		summary_free(summary);
	}
	saved_free(&saved);
	return 0;
}
