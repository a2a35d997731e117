/* What is missing and why, folded by cause. */
#include "client/render/footnotes.h"

#include "base/parse.h"
#include "client/render/units.h"

#define INDENT 2
#define BRIEF_SENTENCES 2

void footnotes_add(struct footnotes *footnotes, const char *metric, const char *reason,
		   const char *detail)
{
	size_t place =
		strset_printf(&footnotes->causes, "%s%s%s", reason, *detail ? ": " : "", detail);

	if (place == footnotes->n)
		(void)ARRAY_PUSH(footnotes->metrics, footnotes->n);
	strset_add(&footnotes->metrics[place], metric);
}

void footnotes_add_series(struct footnotes *footnotes, const struct series *missing)
{
	footnotes_add(footnotes, missing->metric, series_reason_name(missing, missing->reason),
		      missing->detail ?: "");
}

static bool is_unsupported(const struct footnotes *footnotes, size_t cause)
{
	return string_after(footnotes->causes.list[cause], "unsupported") != NULL;
}

/* Other reasons are things that the user can change, so they always keep their sentence. */
static bool is_minor(const struct footnotes *footnotes, size_t cause)
{
	size_t n_metrics = footnotes->metrics[cause].n, n_unsupported = 0, n_before = 0;

	if (!footnotes->brief || !is_unsupported(footnotes, cause))
		return false;
	for (size_t i = 0; i < footnotes->n; i++) {
		if (!is_unsupported(footnotes, i))
			continue;
		n_unsupported++;
		n_before += footnotes->metrics[i].n + (i < cause) > n_metrics;
	}
	return n_unsupported > BRIEF_SENTENCES + 1 && n_before >= BRIEF_SENTENCES;
}

static void add_note(struct text *out, const char *cause, const struct strset *metrics,
		     size_t width)
{
	if (metrics->n == 0)
		return;
	char *list = strset_join(metrics, ", ", SIZE_MAX);

	human_add_wrapped(out, cause, 0, width);
	text_printf(out, "\n%*s", INDENT, "");
	human_add_wrapped(out, list, INDENT, width);
	text_add(out, "\n");
	free(list);
}

/* One paragraph, which names only the metric with the best headline. */
static void add_brief_note(struct text *out, const char *cause, const struct strset *metrics,
			   size_t width)
{
	struct text note = { 0 };
	size_t best = 0;

	if (metrics->n == 0)
		return;
	for (size_t i = 1; i < metrics->n; i++)
		if (builtin_find(metrics->list[i])->headline <
		    builtin_find(metrics->list[best])->headline)
			best = i;
	text_add(&note, metrics->list[best]);
	if (metrics->n > 1)
		text_printf(&note, " and %zu more", metrics->n - 1);
	text_printf(&note, " %s %s", metrics->n > 1 ? "are" : "is", cause);
	/* Its first line starts at the edge, and the others are indented. */
	human_add_wrapped(out, note.data, INDENT, width);
	text_add(out, "\n");
	text_free(&note);
}

void footnotes_finish(struct footnotes *footnotes, size_t width, struct text *out)
{
	__typeof__(add_note) *add = footnotes->brief ? add_brief_note : add_note;
	struct strset others = { 0 };

	text_add(out, footnotes->n ? "\n" : "");
	for (size_t i = 0; i < footnotes->n; i++) {
		const struct strset *metrics = &footnotes->metrics[i];

		if (!is_minor(footnotes, i))
			add(out, footnotes->causes.list[i], metrics, width);
		else
			strset_add_all(&others, metrics);
	}
	add(out, "unsupported: 'hwtally metrics' says why", &others, width);
	strset_free(&others);
	footnotes_free(footnotes);
}

void footnotes_free(struct footnotes *footnotes)
{
	for (size_t i = 0; i < footnotes->n; i++)
		strset_free(&footnotes->metrics[i]);
	strset_free(&footnotes->causes);
	free(footnotes->metrics);
	*footnotes = (struct footnotes){ 0 };
}

void footnotes_add_legends(const struct strset *legends, struct text *out)
{
	for (size_t i = 0; i < legends->n; i++) {
		text_add(out, i ? "" : "\n");
		text_add_printable(out, legends->list[i]);
		text_add(out, "\n");
	}
}
