/* A stored layout, and a query against whatever it describes. The first line is the scope. */
#include "model/fold.h"
#include "tests/support/fuzz.h"

#include <string.h>

static void ask(struct layout *layout, const char *scope, enum level by)
{
	struct plan *plan = NULL;
	struct query query;
	struct delta delta;
	struct error err;

	if (query_parse(&query, NULL, level_name(by), scope, &err) == 0 &&
	    plan_new(layout, &query, &plan, &err) == 0) {
		struct result *results = xcalloc(plan->n_outputs, sizeof(*results));

		delta_init(&delta, layout);
		for (size_t i = 0; i < layout->n_words; i++)
			delta.words[i] = (double)(i % 5);
		fold(plan, &delta, results);
		delta_free(&delta);
		free(results);
	}
	plan_free(plan);
	query_free(&query);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size), *json = text;
	const char *scope = strsep(&json, "\n");
	struct layout *layout;
	struct error err;

	if (json && layout_from_json(json, &layout, &err) == 0) {
		for (enum level by = 0; by <= LEVEL_NODE; by++)
			ask(layout, scope, by);
		layout_unref(layout);
	}
	free(text);
	return 0;
}
