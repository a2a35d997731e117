/* A state file, a page of totals, a label and a cursor. */
#include "client/fetch/reply.h"
#include "client/push/checkpoint.h"
#include "store/export/totals.h"
#include "tests/support/fuzz.h"

#include <string.h>

static void take_page(struct checkpoint *checkpoint, const char *text, const struct labels *labels)
{
	struct text body = { (char *)text, strlen(text) }, request = { 0 };
	struct write_batch batch = { 0 };
	struct checkpoint *again = NULL;
	struct page_summary summary;
	struct error err;
	json_t *page = NULL;

	if (reply_parse(&body, &page, &err) == 0 &&
	    checkpoint_take(checkpoint, page, 0, &batch, &summary, &err) == 0) {
		char *saved = checkpoint_to_json(checkpoint);

		write_batch_encode(&batch, 0, labels, &request);
		/* What push saves, it must be able to read. */
		if (!saved || checkpoint_from_json(saved, &again, &err) < 0)
			abort();
		free(saved);
	}
	checkpoint_free(again);
	json_decref(page);
	write_batch_free(&batch);
	text_free(&request);
}

/* A state, a form feed, and a page; or without the form feed, any one of the four. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size), *page = strchr(text, '\f');
	struct totals_request request;
	struct labels labels = { 0 };
	struct checkpoint *checkpoint;
	struct error err;

	if (page)
		*page++ = '\0';
	if (labels_take_option(&labels, text, &err) < 0)
		labels_free(&labels);
	if (totals_request_parse(&request, &(struct totals_words){ text }, 0, &err) == 0 &&
	    request.after.seq < 1)
		abort();
	if (checkpoint_from_json(text, &checkpoint, &err) < 0)
		checkpoint = checkpoint_new();
	take_page(checkpoint, page ? page : text, &labels);
	checkpoint_free(checkpoint);
	labels_free(&labels);
	free(text);
	return 0;
}
