/* The text of --help, from the table of verbs. */
#include "client/help.h"

#define VERB_COLUMN 14
#define OPTION_COLUMN 26

/* The explanation starts at the column given, on the next line if need be. */
static void add_entry(struct text *out, const char *term, int column, const char *explanation)
{
	size_t start = out->length;

	text_printf(out, "  %s", term);
	int used = (int)(out->length - start);

	if (used + 2 > column) {
		text_add(out, "\n");
		used = 0;
	}
	text_printf(out, "%*s%s\n", column - used, "", explanation);
}

static void add_options(struct text *out, const struct option_spec *const *specs)
{
	struct text term = { 0 };

	for (; specs && *specs; specs++) {
		const struct option_spec *spec = *specs;

		text_clear(&term);
		if (spec->letter)
			text_printf(&term, "-%c, --%s", spec->letter, spec->name);
		else
			text_printf(&term, "    --%s", spec->name);
		if (spec->argument)
			text_printf(&term, " %s", spec->argument);
		add_entry(out, term.data, OPTION_COLUMN, spec->help);
	}
	text_free(&term);
}

void help_add_overview(struct text *out, const struct verb *const *table)
{
	text_add(out, "Usage: hwtally VERB [OPTION]...\n"
		      "Shows what a node's performance counters say, now or in the past.\n"
		      "\nVerbs:\n");
	for (; *table; table++)
		add_entry(out, (*table)->name, VERB_COLUMN, (*table)->summary);
	text_add(out, "\nOptions, before or after the verb:\n");
	add_options(out, global_options);
	text_add(out, "\nSee 'hwtally VERB --help' for a verb's own options, and 'man hwtally'.\n");
}

void help_add_verb(struct text *out, const struct verb *verb)
{
	text_printf(out, "Usage: hwtally %s [OPTION]...%s%s\n", verb->name,
		    verb->operands ? " " : "", verb->operands ? verb->operands : "");
	if (verb->description)
		text_add(out, verb->description);
	else
		text_printf(out, "%s\n", verb->summary);
	text_add(out, "\nOptions:\n");
	add_options(out, verb->options);
	add_options(out, global_options);
}
