/* Lays out a node's values by group: in columns if those fit one screen, or else packed. */
#include "client/render/group_list.h"

#include "base/parse.h"
#include "client/render/cells.h"
#include "client/render/units.h"

#include <string.h>
#include <sys/param.h>

#define PLAIN_WIDTH 80
#define MOST_LINES 17 /* of 24, which leaves room for the heading and for what is missing */
#define GAP 2
#define COLUMN_WIDTH 23

struct group_page {
	const struct series *const *series;
	size_t n;
	size_t width, margin;
	struct strset groups;
};

static const char *group_of(const struct series *series)
{
	return builtin_find(series->metric)->group ?: "other";
}

/* The heading, a dot and this give the metric's name, unless this is a whole name itself. */
static const char *short_name(const struct series *series)
{
	const char *rest = string_after(series->metric, group_of(series));

	return rest && *rest == '.' ? rest + 1 : series->metric;
}

static char *spell_value(const struct series *series)
{
	const struct result *result = series->results;

	if (result->reason)
		return xstrdup(series_reason_name(series, result->reason));
	return xasprintf("%s%s", human_quantity(result->value, series->unit).text,
			 result_mark(result));
}

/* In columns, a name starts its column and a value ends it; a long pair pushes the next along. */
static size_t add_group(const struct group_page *page, const char *group, bool columns,
			struct text *out)
{
	size_t used = page->margin, column = 0, n_lines = 1;

	text_printf(out, "%-*s", (int)page->margin, group);
	for (size_t i = 0; i < page->n; i++) {
		if (strcmp(group_of(page->series[i]), group) != 0)
			continue;
		const char *name = short_name(page->series[i]);
		char *value = spell_value(page->series[i]);
		size_t least = GAP + human_width(name) + 1 + human_width(value);
		size_t step = columns ? COLUMN_WIDTH : 0;

		if (column && MAX(used + least, page->margin + (column + 1) * step) > page->width) {
			text_printf(out, "\n%*s", (int)page->margin, "");
			used = page->margin;
			column = 0;
			n_lines++;
		}
		column++;
		size_t end = MAX(used + least, page->margin + column * step);

		text_printf(out, "%*s", GAP, "");
		text_add_printable(out, name);
		text_printf(out, "%*s", (int)(end - used - least + 1), "");
		text_add_printable(out, value);
		used = end;
		free(value);
	}
	text_add(out, "\n");
	return n_lines;
}

static size_t add_groups(const struct group_page *page, bool columns, struct text *out)
{
	size_t n_lines = 0;

	text_clear(out);
	for (size_t i = 0; i < page->groups.n; i++)
		n_lines += add_group(page, page->groups.list[i], columns, out);
	return n_lines;
}

void group_list_add(struct text *out, const struct series *const *series, size_t n, size_t width)
{
	struct group_page page = { .series = series, .n = n, .width = width ?: PLAIN_WIDTH };
	struct text lines = { 0 };

	for (size_t i = 0; i < n; i++) {
		strset_add(&page.groups, group_of(series[i]));
		page.margin = MAX(page.margin, strlen(group_of(series[i])));
	}
	if (add_groups(&page, true, &lines) > MOST_LINES)
		add_groups(&page, false, &lines);
	text_add_bytes(out, lines.data, lines.length);
	text_free(&lines);
	strset_free(&page.groups);
}
