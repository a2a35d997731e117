/* Lays out the tables of hot spots, and the source around the hottest lines. */
#include "client/profile/profile_listing.h"

#include "client/render/units.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MOST_ROWS 10
#define MOST_EXCERPTS 5
#define LEAST_SHARE 0.005
#define LEAST_EXCERPT_SHARE 0.02
#define FEW_SAMPLES 200
#define MOST_COLUMNS 5
#define ANONYMOUS "(anonymous namespace)::"
#define UNKNOWN "(unknown)"

static const struct hotspot_layout {
	const char *heading;
	const char *titles[MOST_COLUMNS];
	size_t n_numbers; /* the columns that come first */
} layouts[] = {
	[BY_LIBRARY] = { "Libraries", { "self", "library" }, 1 },
	[BY_FUNCTION] = { "Functions", { "self", "total", "function", "library" }, 2 },
	[BY_LINE] = { "Lines", { "self", "line", "function" }, 1 },
	[BY_CALLER] = { "Callers: time in libraries, by the line of your code that called them",
			{ "share", "line", "function", "calls", "library" },
			1 },
};

struct hotspot_table {
	char *cells[MOST_ROWS + 1][MOST_COLUMNS];
	size_t widths[MOST_COLUMNS];
	size_t n_rows, n_columns;
};

/* Keeps the first characters, or the last, where a file's name has the line's number. */
static void add_cut(struct text *out, const char *text, size_t width, bool keep_end)
{
	size_t length = human_width(text);
	const char *cut = text;

	if (length <= width) {
		text_add(out, text);
		return;
	}
	for (size_t n = keep_end ? length - width + 2 : width - 2; n > 0; n--)
		do
			cut++;
		while ((*cut & 0xc0) == 0x80);
	if (keep_end)
		text_printf(out, "..%s", cut);
	else
		text_printf(out, "%.*s..", (int)(cut - text), text);
}

/* In a long C++ name, the result's type and all arguments make way for the rest. */
static char *abridge(const char *name)
{
	struct text brief = { 0 };
	int depth = 0;

	if (strlen(name) <= 30 || strstr(name, "operator<") || strstr(name, "operator>") ||
	    strstr(name, "operator->"))
		return xstrdup(name);
	text_clear(&brief);
	for (const char *c = name; *c; c++) {
		if (string_after(c, ANONYMOUS)) {
			c += strlen(ANONYMOUS) - 1;
			continue;
		}
		depth -= depth && (*c == '>' || *c == ')');
		if (!depth && *c == ' ' && strchr(c, '(') && !strpbrk(brief.data, "(") &&
		    !strstr(brief.data, "operator"))
			text_clear(&brief);
		else if (!depth)
			text_add_bytes(&brief, c, 1);
		depth += *c == '<' || *c == '(';
	}
	return text_take(&brief);
}

/* Beside its library, "libz.so.1+0x3a10" is just "+0x3a10". */
static char *spell_function(const char *name, const char *library)
{
	const char *offset = name && library ? string_after(name, library) : NULL;

	return offset && string_after(offset, "+0x") ? xstrdup(offset) : abridge(name ?: "-");
}

static char *spell_line(const struct hotspot *spot)
{
	if (spot->path && !spot->line)
		return xstrdup(basename(spot->path));
	if (spot->path)
		return xasprintf("%s:%u", basename(spot->path), spot->line);
	return xstrdup(spot->function ? "(no line)" : UNKNOWN);
}

char *listing_describe(const struct hotspot *spot, enum hotspot_view view)
{
	struct text phrase = { 0 };

	if (view == BY_CALLER)
		text_printf(&phrase, "%s from ", spot->callee ?: spot->library ?: UNKNOWN);
	text_add(&phrase, (view == BY_LIBRARY ? spot->library : spot->function) ?: UNKNOWN);
	if (spot->path)
		text_printf(&phrase, " at %s:%u", spot->path, spot->line);
	else if (view == BY_FUNCTION || view == BY_LINE)
		text_printf(&phrase, " in %s", spot->library ?: UNKNOWN);
	return text_take(&phrase);
}

static void add_row(struct hotspot_table *table, const struct hotspot *spot, enum hotspot_view view)
{
	char **cell = table->cells[table->n_rows++];

	*cell++ = xasprintf("%.1f%%", 100 * spot->share);
	if (view == BY_FUNCTION)
		*cell++ = xasprintf("%.1f%%", 100 * spot->inclusive);
	if (view >= BY_LINE)
		*cell++ = spell_line(spot);
	if (view != BY_LIBRARY)
		*cell++ =
			spell_function(spot->function, view == BY_FUNCTION ? spot->library : NULL);
	if (view == BY_CALLER)
		*cell++ = spell_function(spot->callee, spot->library);
	if (view != BY_LINE)
		*cell = xstrdup(spot->library ?: UNKNOWN);
}

/* The widest column is narrowed first, and a library's name sooner than a line's. */
static void fit_columns(struct hotspot_table *table, const struct hotspot_layout *layout,
			size_t width)
{
	size_t total = 0;

	for (size_t column = 0; column < table->n_columns; column++) {
		table->widths[column] = strlen("100.0%");
		for (size_t row = 0; row < table->n_rows; row++)
			table->widths[column] =
				MAX(table->widths[column], human_width(table->cells[row][column]));
		total += table->widths[column] + (column ? 2 : 0);
	}
	for (; total > width; total--) {
		size_t widest = 0, most = 0;

		for (size_t column = layout->n_numbers; column < table->n_columns; column++) {
			size_t weighted = table->widths[column] *
					  (strcmp(layout->titles[column], "library") ? 2 : 3);

			if (weighted >= most) {
				most = weighted;
				widest = column;
			}
		}
		table->widths[widest]--;
	}
}

static void add_table(struct text *out, struct hotspot_table *table,
		      const struct hotspot_layout *layout)
{
	for (size_t row = 0; row < table->n_rows; row++) {
		for (size_t column = 0; column < table->n_columns; column++) {
			char *cell = table->cells[row][column];
			size_t width = table->widths[column];
			int padding = (int)(width - MIN(width, human_width(cell)));
			bool number = column < layout->n_numbers;

			text_printf(out, "%*s", number ? padding : 0, "");
			add_cut(out, cell, width, strcmp(layout->titles[column], "line") == 0);
			if (column + 1 < table->n_columns)
				text_printf(out, "%*s", number ? 2 : padding + 2, "");
			free(cell);
		}
		text_add(out, "\n");
	}
}

static void add_hotspots(struct text *out, struct hotspots spots, enum hotspot_view view,
			 size_t width)
{
	struct hotspot_table table = { .n_rows = 1 };

	for (size_t i = 0; i < spots.n && table.n_rows <= MOST_ROWS; i++) {
		const struct hotspot *spot = &spots.list[i];

		/* Functions without lines have been listed already. */
		if (spot->share >= LEAST_SHARE && (view != BY_LINE || spot->path))
			add_row(&table, spot, view);
	}
	if (table.n_rows == 1)
		return;
	for (; table.n_columns < MOST_COLUMNS && layouts[view].titles[table.n_columns];
	     table.n_columns++)
		table.cells[0][table.n_columns] = xstrdup(layouts[view].titles[table.n_columns]);
	fit_columns(&table, &layouts[view], width);
	text_printf(out, "\n%s\n", layouts[view].heading);
	add_table(out, &table, &layouts[view]);
}

static double share_of_line(const struct hotspots *spots, const char *path, uint32_t line)
{
	double share = 0;

	for (enum hotspot_view view = BY_LINE; view <= BY_CALLER; view++)
		for (size_t i = 0; i < spots[view].n; i++)
			if (spots[view].list[i].path == path && spots[view].list[i].line == line)
				share += spots[view].list[i].share;
	return share;
}

/* Returns whether there was anything to show. shown holds the lines of earlier excerpts. */
static bool add_excerpt(struct text *out, const struct profile *profile,
			const struct hotspots *spots, const struct hotspot *hot,
			struct strset *shown, size_t width)
{
	char key[64];

	snprintf(key, sizeof(key), "%p %u", hot->path, hot->line);
	if (!hot->path || !profile_get_source(profile, hot->path, hot->line) ||
	    strset_has(shown, key))
		return false;
	if (!shown->n)
		text_add(out,
			 "\nSource: each line's own time, and that of the libraries it calls\n");
	else
		text_add(out, "\n");
	add_cut(out, hot->path, width, true);
	text_add(out, "\n");
	for (uint32_t line = hot->line - MIN(hot->line, LISTING_CONTEXT);
	     line <= hot->line + LISTING_CONTEXT; line++) {
		const char *text = profile_get_source(profile, hot->path, line);
		double share = share_of_line(spots, hot->path, line);
		char percent[16] = "";

		if (!text)
			continue;
		if (share >= 0.0005)
			snprintf(percent, sizeof(percent), "%.1f%%", 100 * share);
		text_printf(out, "%6s %6u%s", percent, line, *text ? "  " : "");
		add_cut(out, text, width - 15, false);
		text_add(out, "\n");
		snprintf(key, sizeof(key), "%p %u", hot->path, line);
		strset_add(shown, key);
	}
	return true;
}

static void add_excerpts(struct text *out, const struct profile *profile,
			 const struct hotspots *spots, size_t width)
{
	struct hotspots lines = spots[BY_LINE], callers = spots[BY_CALLER];
	struct strset shown = { 0 };

	for (size_t n = 0; n < MOST_EXCERPTS && lines.n + callers.n > 0;) {
		struct hotspots *next =
			!callers.n || (lines.n && lines.list->share > callers.list->share)
				? &lines
				: &callers;

		if (next->list->share < LEAST_EXCERPT_SHARE)
			break;
		n += add_excerpt(out, profile, spots, next->list++, &shown, width);
		next->n--;
	}
	strset_free(&shown);
}

static void add_remark(struct text *out, const char *remark, size_t width)
{
	human_add_wrapped(out, remark, 0, width);
	text_add(out, "\n");
}

static void add_heading(struct text *out, const struct profile *profile, size_t width)
{
	text_printf(out, "\nProfile: %.0f samples of %s of CPU time", profile->samples,
		    human_quantity(profile->seconds, "s").text);
	if (profile->lost > 0)
		text_printf(out, "; %.0f more were lost", profile->lost);
	text_add(out, "\n");
	if (profile->mkl_logging > 0)
		text_printf(out, "MKL's logging took another %s, which is left out.\n",
			    human_quantity(profile->mkl_logging, "s").text);
	if (profile->samples < FEW_SAMPLES)
		add_remark(out, "With so few samples, the shares are rough.", width);
	if (profile->shortened)
		add_remark(
			out,
			"It had too many stacks to keep them all whole, so totals may be too low.",
			width);
}

static void explain_callers(struct text *out, const struct profile *profile,
			    struct hotspots callers, size_t width)
{
	double inferred = 0, reread = profile->reread / profile->samples;
	struct text remark = { 0 };

	for (size_t i = 0; i < callers.n; i++)
		inferred += callers.list[i].inferred;
	if (inferred >= LEAST_SHARE)
		text_printf(&remark,
			    "Libraries spent %.1f%% of all the time in threads of their own, which "
			    "is charged to the line that your code was at meanwhile. ",
			    100 * inferred);
	if (reread >= LEAST_SHARE)
		text_printf(&remark,
			    "In %.1f%% of the samples the caller lay too far up the stack to be "
			    "copied, and was read from the process at another moment.",
			    100 * reread);
	if (remark.length)
		add_remark(out, string_trim(remark.data), width);
	text_free(&remark);
}

void listing_add(struct text *out, const struct profile *profile, size_t width)
{
	struct hotspots spots[N_HOTSPOT_VIEWS];

	if (profile->reason) {
		text_printf(out, "\nProfile: %s\n", reason_name(profile->reason));
		add_remark(out, profile->detail, width);
		return;
	}
	add_heading(out, profile, width);
	for (enum hotspot_view view = 0; view < N_HOTSPOT_VIEWS; view++) {
		spots[view] = hotspots_find(profile, view);
		add_hotspots(out, spots[view], view, width);
	}
	explain_callers(out, profile, spots[BY_CALLER], width);
	add_excerpts(out, profile, spots, width);
	for (enum hotspot_view view = 0; view < N_HOTSPOT_VIEWS; view++)
		free(spots[view].list);
}
