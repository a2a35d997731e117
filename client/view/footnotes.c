/* What is missing and why, folded by cause. */
#include "client/view/footnotes.h"

#include "client/human.h"

#define INDENT 2

void footnotes_add(struct footnotes *footnotes, const char *metric, const char *reason,
		   const char *detail)
{
	char *cause = xasprintf("%s%s%s", reason, *detail ? ": " : "", detail);
	size_t place = names_add(&footnotes->causes, cause);

	if (place == footnotes->n)
		(void)ARRAY_PUSH(footnotes->metrics, footnotes->n);
	names_add(&footnotes->metrics[place], metric);
	free(cause);
}

void footnotes_finish(struct footnotes *footnotes, size_t width, struct text *out)
{
	struct text list = { 0 };

	text_add(out, footnotes->n ? "\n" : "");
	for (size_t i = 0; i < footnotes->n; i++) {
		struct names *metrics = &footnotes->metrics[i];

		text_clear(&list);
		for (size_t j = 0; j < metrics->n; j++)
			text_printf(&list, "%s%s", j ? ", " : "", metrics->list[j]);
		human_add_wrapped(out, footnotes->causes.list[i], 0, width);
		text_printf(out, "\n%*s", INDENT, "");
		human_add_wrapped(out, list.data, INDENT, width);
		text_add(out, "\n");
		names_free(metrics);
	}
	text_free(&list);
	names_free(&footnotes->causes);
	free(footnotes->metrics);
}
