/* Any file gives a history in valid JSON, an error that names an offset, or both. */
#include "client/fetch/recording.h"
#include "format/json.h"
#include "tests/support/fuzz.h"

#include <jansson.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct history_request request = { .query = { (char *)"gpu.*", LEVEL_NODE },
					   .step_ns = size % 16 ? SECOND_NS : 0 };
	FILE *file = fmemopen((void *)data, size, "r");
	struct text out = { 0 };
	struct error err;

	if (!file)
		return 0;
	struct series_set history;
	int status = recording_read(file, "fuzz", &request, &history, &err);
	bool shown = status == 0 || history.n_series;

	if (shown)
		series_set_to_json(&history, &out);
	series_set_free(&history);
	json_t *json = shown ? json_loads(out.data, JSON_DECODE_INT_AS_REAL, NULL) : NULL;

	if ((shown && !json) || (status < 0 && !strstr(err.text, "byte ")))
		abort();
	json_decref(json);
	text_free(&out);
	fclose(file);
	return 0;
}
