/* A state file, a page of totals, a series, a label and a cursor. */
#include "client/push/ledger.h"
#include "client/reply.h"
#include "store/totals.h"
#include "tests/support/fuzz.h"

#include <string.h>

static void take_page(struct ledger *ledger, const char *text, const struct labels *labels)
{
	struct text body = { (char *)text, strlen(text) }, request = { 0 };
	struct shipment shipment = { 0 };
	struct ledger *again = NULL;
	struct page_news news;
	struct error err;
	json_t *page = NULL;

	if (reply_parse(&body, &page, &err) == 0 &&
	    ledger_take(ledger, page, 0, &shipment, &news, &err) == 0 &&
	    shipment_encode(&shipment, 0, labels, &request, &err) == 0) {
		char *saved = ledger_to_json(ledger);

		/* What push saves, it must be able to read. */
		if (!saved || ledger_from_json(saved, &again, &err) < 0)
			abort();
		free(saved);
	}
	ledger_free(again);
	json_decref(page);
	shipment_free(&shipment);
	text_free(&request);
}

/* A state, a form feed, and a page; or without the form feed, any one of the five. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size), *page = strchr(text, '\f');
	struct totals_request request;
	struct labels labels = { 0 };
	struct ledger *ledger;
	struct error err;

	if (page)
		*page++ = '\0';
	if (labels_take_option(&labels, text, &err) < 0 &&
	    labels_take_series(&labels, text, &err) < 0)
		labels_free(&labels);
	if (totals_request_parse(&request, &(struct totals_words){ text }, 0, &err) == 0 &&
	    request.after.seq < 1)
		abort();
	if (ledger_from_json(text, &ledger, &err) < 0)
		ledger = ledger_new();
	take_page(ledger, page ? page : text, &labels);
	ledger_free(ledger);
	labels_free(&labels);
	free(text);
	return 0;
}
