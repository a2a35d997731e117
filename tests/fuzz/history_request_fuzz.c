/* A question to the history: its eight words, one on each line. */
#include "store/query/history.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size), *rest = text;
	struct history_words words;
	const char **slots[] = { &words.metrics, &words.by,   &words.scope, &words.from,
				 &words.to,	 &words.step, &words.total, &words.stat };
	struct history_request request;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		*slots[i] = strsep(&rest, "\n");
	if (history_request_parse(&request, &words, 57 * YEAR_NS, TIMESTAMP_ZONE_REQUIRED, &err) ==
	    0)
		assert(request.from_ns >= 0 && request.from_ns <= request.to_ns &&
		       request.step_ns >= 0);
	else
		assert(err.code);
	history_request_free(&request);
	free(text);
	return 0;
}
