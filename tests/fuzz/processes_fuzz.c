/* Any text as a stored list of processes, and as the daemon's reply about them. */
#include "client/fetch/process_reply.h"
#include "tests/support/fuzz.h"

#include <assert.h>

static void sort_and_free(struct process_report *report)
{
	struct text out = { 0 };

	process_report_sort(report, (struct process_order){ .metrics = 1, .limit = 3 });
	process_report_add_json(report, &out);
	text_free(&out);
	process_report_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct process_list list = { .seconds = 10 }, sum = { 0 }, again = { 0 };
	struct process_report report = { 0 };
	struct text text = { 0 }, encoded = { 0 };
	json_t *json = NULL;
	struct error err;

	text_add_bytes(&text, data, size);
	if (process_list_decode(&list, text.data)) {
		process_list_encode(&list, &encoded);
		if (process_list_decode(&again, encoded.data))
			assert(again.n == list.n);
		process_list_add(&sum, &list, VIEWER_OF_ALL);
		process_list_trim(&sum, 1);
		process_report_init(&report, &sum);
	} else if (reply_parse(&text, &json, &err) == 0 &&
		   process_reply_add(&report, json, "n1", &err) < 0) {
		assert(*err.text);
	}
	sort_and_free(&report);
	json_decref(json);
	process_list_free(&list);
	process_list_free(&sum);
	process_list_free(&again);
	text_free(&text);
	text_free(&encoded);
	return 0;
}
