/* Parses the command line twice, to find the verb and then its options, and writes --help. */
#include "client/args.h"

#include "base/host.h"
#include "base/parse.h"
#include "base/suggest.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define OPERAND 1	      /* getopt_long()'s code for an operand */
#define FIRST_LONG_OPTION 256 /* above every letter */
#define MAX_TIME_WORDS 8
#define FIRST_UNIX_SECOND 1000000000 /* in 2001 */
#define VERB_COLUMN 14
#define OPTION_COLUMN 26

const struct option_spec option_url = { .name = "url",
					.argument = "URL",
					.help = "the daemon: unix:PATH or http(s)://HOST:PORT" };
const struct option_spec option_token_file = { .name = "token-file",
					       .argument = "FILE",
					       .help = "holds the token that the daemon asks for" };
const struct option_spec option_ca_file = { .name = "ca-file",
					    .argument = "FILE",
					    .help = "the certificates to trust for https" };
const struct option_spec option_help = { .name = "help", .help = "show this help", .letter = 'h' };
const struct option_spec option_version = { .name = "version",
					    .help = "show the version",
					    .letter = 'V' };
#define FORMAT_OPTION                                                                              \
	{                                                                                          \
		.name = "format", .argument = "table|json|csv",                                    \
		.help = "a table for people (default), or base units"                              \
	}
const struct option_spec option_format = FORMAT_OPTION, option_series_format = FORMAT_OPTION;
const struct option_spec option_long = { .name = "long",
					 .help = "CSV with one row for each value" };
const struct option_spec option_metrics = { .name = "metrics",
					    .argument = "METRICS",
					    .help = "names or patterns, such as cpu.ipc,memory.*",
					    .letter = 'm',
					    .list = true };
const struct option_spec option_by = { .name = "by",
				       .argument = "node|socket|numa|core|cpu|gpu|device|job",
				       .help = "one value for each of these (default: node)" };
const struct option_spec option_scope = { .name = "scope",
					  .argument = "LIST",
					  .help = "only some, such as cpu0-15,net:eth0 or job:4711",
					  .list = true };
const struct option_spec option_window = { "window", "DURATION",
					   "the last DURATION, up to 60s, not the last interval" };

const struct option_spec *const global_options[] = { &option_url,     &option_token_file,
						     &option_ca_file, &option_help,
						     &option_version, NULL };

/* One pass over argv with one set of options. */
struct option_parser {
	int argc;
	char **argv;
	const struct verb *verb;	     /* for messages; NULL while it is unknown */
	const struct verb *const *all_verbs; /* for messages; NULL while verb is */
	const struct option_spec **specs;
	struct option *longs;
	size_t n_specs, n_longs;
	struct text letters;
	struct text value; /* of the last option */
};

static void parser_add(struct option_parser *parser, const struct option_spec *const *specs)
{
	for (; specs && *specs; specs++) {
		const struct option_spec *spec = *specs;

		*ARRAY_PUSH(parser->longs, parser->n_longs) =
			(struct option){ spec->name, spec->argument != NULL, NULL,
					 FIRST_LONG_OPTION + (int)parser->n_specs };
		*ARRAY_PUSH(parser->specs, parser->n_specs) = spec;
		if (spec->letter)
			text_printf(&parser->letters, "%c%s", spec->letter,
				    spec->argument ? ":" : "");
	}
}

/* The parser takes the global options and those of each verb in the list. */
static void parser_start(struct option_parser *parser, const struct verb *const *list)
{
	text_add(&parser->letters, "-:"); /* operands in their order, and no messages */
	parser_add(parser, global_options);
	for (; *list; list++)
		parser_add(parser, (*list)->options);
	(void)ARRAY_PUSH(parser->longs, parser->n_longs);
	optind = 0;
}

static void parser_free(struct option_parser *parser)
{
	free(parser->specs);
	free(parser->longs);
	text_free(&parser->letters);
	text_free(&parser->value);
}

static const struct option_spec *parser_find(const struct option_parser *parser, int code)
{
	for (size_t i = 0; code && i < parser->n_specs; i++)
		if (code == FIRST_LONG_OPTION + (int)i || code == parser->specs[i]->letter)
			return parser->specs[i];
	return NULL;
}

/* Says which verbs do take an option, if any does. */
static void add_verbs_with_option(struct text *out, const struct verb *const *list,
				  const char *word)
{
	const char *name = string_after(word, "--"), *last = NULL;

	for (; name && list && *list; list++) {
		for (const struct option_spec *const *spec = (*list)->options; spec && *spec;
		     spec++) {
			if (strcmp((*spec)->name, name) != 0)
				continue;
			if (last)
				text_printf(out, "%s%s", out->length ? ", " : "; it is for ", last);
			last = (*list)->name;
		}
	}
	if (last)
		text_printf(out, "%s%s", out->length ? " and " : "; it is for ", last);
}

static int unknown_option(const struct option_parser *parser, const char *word, struct error *err)
{
	char *name = xstrndup(word, strcspn(word, "="));
	struct suggestion suggestion = { .typed = name };
	const char *verb = parser->verb ? parser->verb->name : "";
	const char *space = *verb ? " " : "";
	struct text hint = { 0 };

	add_verbs_with_option(&hint, parser->all_verbs, name);
	for (const struct option *known = parser->longs; known->name; known++) {
		char *candidate = xasprintf("--%s", known->name);

		suggestion_offer(&suggestion, candidate);
		free(candidate);
		/* Other programs have --json and --csv. */
		if (!strcmp(known->name, option_format.name) &&
		    (!strcmp(name, "--json") || !strcmp(name, "--csv")))
			text_printf(&hint, "; did you mean '--format %s'?", name + 2);
	}
	if (!*suggestion.text)
		snprintf(suggestion.text, sizeof(suggestion.text), "; see 'hwtally%s%s --help'",
			 space, verb);
	int status = error_mistake(err, "usage", "unknown option '%.80s'%s%s%s", name,
				   *verb ? " for " : "", verb,
				   hint.length ? hint.data : suggestion.text);

	text_free(&hint);
	free(name);
	return status;
}

/* Whether the option takes a time or a duration, and the words are one. */
static bool spells_time(const struct option_spec *spec, const char *words)
{
	struct error ignored;
	int64_t ns;

	if (strcmp(spec->argument, "TIME") == 0)
		return timestamp_parse(words, host_now(host_linux(), CLOCK_REALTIME),
				       TIMESTAMP_ZONE_LOCAL, &ns, &ignored) == 0;
	return strcmp(spec->argument, "DURATION") == 0 && parse_duration(words, &ns, &ignored) == 0;
}

/* So that --from 2 hours ago needs no quotes, optarg takes as many words as belong to the time. */
static void take_further_words(struct option_parser *parser, const struct option_spec *spec)
{
	bool runs_command = parser->verb && parser->verb->runs_command;
	int end = MIN(parser->argc, optind + MAX_TIME_WORDS - 1);
	struct text *value = &parser->value;
	size_t length = strlen(optarg);

	text_clear(value);
	text_add(value, optarg);
	for (int i = optind; i < end && *parser->argv[i] && *parser->argv[i] != '-'; i++) {
		if (runs_command && !parser->argv[i][1])
			break; /* w is a command, not only a unit */
		text_printf(value, " %s", parser->argv[i]);
		if (spells_time(spec, value->data)) {
			length = value->length;
			optind = i + 1;
		}
	}
	value->data[length] = '\0';
	optarg = value->data;
}

/* Returns 1 with an option or, if *spec is NULL, an operand in optarg; 0 at the end or "--". */
static int parser_next(struct option_parser *parser, const struct option_spec **spec,
		       struct error *err)
{
	int word = optind ? optind : 1;
	int code =
		getopt_long(parser->argc, parser->argv, parser->letters.data, parser->longs, NULL);

	if (code != '?' && code != ':') {
		*spec = code == OPERAND ? NULL : parser_find(parser, code);
		if (*spec && (*spec)->argument && *optarg)
			take_further_words(parser, *spec);
		return code != -1;
	}
	*spec = parser_find(parser, optopt);
	if (!*spec)
		return unknown_option(parser, parser->argv[word], err);
	if (code == ':')
		return error_mistake(err, "usage", "--%s needs a value: %s", (*spec)->name,
				     (*spec)->argument);
	return error_mistake(err, "usage", "--%s takes no value", (*spec)->name);
}

static void add_option(struct args *args, const struct option_spec *spec, const char *value)
{
	for (size_t i = 0; spec->list && i < args->n_given; i++) {
		char **list = &args->given[i].value;

		if (args->given[i].spec == spec) {
			string_replace(list, xasprintf("%s,%s", *list, value));
			return;
		}
	}
	*ARRAY_PUSH(args->given, args->n_given) =
		(struct given_option){ spec, xstrdup(value ? value : "") };
}

/* next is the word after name, or NULL. */
static int match_verb(struct args *args, const struct verb *const *table, const char *name,
		      const char *next, struct error *err)
{
	struct suggestion suggestion = { .typed = name };
	const struct verb *partial_match = NULL;

	for (; *table; table++) {
		const char *rest = string_after((*table)->name, name);

		if (rest && !strchr(name, ' ') &&
		    (!*rest || (*rest == ' ' && next && strcmp(rest + 1, next) == 0))) {
			args->verb = *table;
			return 0;
		}
		if (rest && *rest == ' ')
			partial_match = *table;
		suggestion_offer(&suggestion, (*table)->name);
	}
	if (partial_match)
		return error_mistake(err, "usage", "unknown verb '%.80s'; did you mean '%s'?", name,
				     partial_match->name);
	return error_mistake(err, "usage", "unknown verb '%.80s'%s", name,
			     *suggestion.text ? suggestion.text : "; see 'hwtally --help'");
}

/* If there is no verb, this leaves --help and --version in args. "help VERB" is "VERB --help". */
static int find_verb(struct args *args, const struct verb *const *table, int argc, char **argv,
		     size_t *n_words, struct error *err)
{
	struct option_parser parser = { .argc = argc, .argv = argv };
	const struct option_spec *spec = NULL;
	int status = 0;

	parser_start(&parser, table);
	while (!args->verb && status >= 0 && (status = parser_next(&parser, &spec, err)) > 0) {
		if (spec == &option_help || spec == &option_version)
			add_option(args, spec, NULL);
		if (spec)
			continue;
		++*n_words;
		if (strcmp(optarg, "help") == 0)
			add_option(args, &option_help, NULL);
		else
			status = match_verb(args, table, optarg, argv[optind], err);
	}
	parser_free(&parser);
	if (args->verb && strchr(args->verb->name, ' '))
		++*n_words;
	return status;
}

/* The first n_words operands spell the verb. */
static int read_arguments(struct args *args, const struct verb *const *table, int argc, char **argv,
			  size_t n_words, struct error *err)
{
	struct option_parser parser = {
		.argc = argc, .argv = argv, .verb = args->verb, .all_verbs = table
	};
	const struct option_spec *spec = NULL;
	int status;

	args->operands = xcalloc((size_t)argc + 1, sizeof(char *));
	parser_start(&parser, (const struct verb *const[]){ args->verb, NULL });
	while ((status = parser_next(&parser, &spec, err)) > 0) {
		if (spec) {
			add_option(args, spec, optarg);
		} else if (n_words) {
			n_words--;
		} else {
			args->operands[args->n_operands++] = optarg;
			if (args->verb->runs_command)
				break;
		}
	}
	while (status >= 0 && optind < argc)
		args->operands[args->n_operands++] = argv[optind++];
	parser_free(&parser);
	return status;
}

static int check_operands(const struct args *args, struct error *err)
{
	const struct verb *verb = args->verb;

	if (args->n_operands < verb->min_operands)
		return error_mistake(err, "usage", "%s needs %s; see 'hwtally %s --help'",
				     verb->name, verb->operands, verb->name);
	if (args->n_operands <= verb->max_operands)
		return 0;
	const char *extra = args->operands[verb->max_operands];

	for (const struct option_spec *const *spec = verb->options; spec && *spec; spec++)
		if (*spec == &option_metrics)
			return error_mistake(
				err, "usage",
				"unexpected '%.80s'; metrics go after -m, as a comma list", extra);
	return error_mistake(err, "usage", "unexpected '%.80s'; see 'hwtally %s --help'", extra,
			     verb->name);
}

static int name_option(int status, const struct option_spec *spec, struct error *err)
{
	if (status < 0)
		error_prefix(err, "--%s", spec->name);
	return status;
}

static const char *const format_names[] = {
	[FORMAT_TABLE] = "table", [FORMAT_JSON] = "json", [FORMAT_CSV] = "csv"
};

int args_format(const struct args *args, const struct option_spec *spec, enum format *out,
		struct error *err)
{
	const char *text = args_value(args, spec);
	int choice =
		text ? parse_choice(text, format_names, ARRAY_SIZE(format_names), err) : (int)*out;

	if (choice < 0)
		return name_option(choice, spec, err);
	*out = (enum format)choice;
	return 0;
}

static int read_series_format(struct args *args, const char *text, struct error *err)
{
	const char **names = NULL;
	size_t n = 0;

	*ARRAY_PUSH(names, n) = format_names[FORMAT_TABLE];
	for (size_t i = 0; series_format_at(i); i++)
		*ARRAY_PUSH(names, n) = series_format_at(i)->name;
	int choice = parse_choice(text, names, n, err);

	free(names);
	if (choice < 0)
		return name_option(choice, &option_series_format, err);
	args->series_format = choice ? series_format_at((size_t)choice - 1) : NULL;
	args->format = !choice ? FORMAT_TABLE
		       : strcmp(args->series_format->name, format_names[FORMAT_CSV]) == 0
			       ? FORMAT_CSV
			       : FORMAT_JSON;
	return 0;
}

static int read_format(struct args *args, struct error *err)
{
	bool long_layout = args_value(args, &option_long) != NULL;
	const char *series = args_value(args, &option_series_format);

	args->format = long_layout ? FORMAT_CSV : FORMAT_TABLE;
	int status = series ? read_series_format(args, series, err)
			    : args_format(args, &option_format, &args->format, err);

	if (long_layout && args->format != FORMAT_CSV)
		return error_mistake(err, "usage", "--long is a layout of CSV, not of --format %s",
				     args->series_format ? args->series_format->name
							 : format_names[args->format]);
	return status;
}

int args_parse(struct args *args, const struct verb *const *table, int argc, char **argv,
	       struct error *err)
{
	size_t n_words = 0;

	*args = (struct args){ 0 };
	int status = find_verb(args, table, argc, argv, &n_words, err);

	if (status >= 0 && args->verb)
		status = read_arguments(args, table, argc, argv, n_words, err);
	if (status < 0)
		return status;
	if (args_value(args, &option_help) || args_value(args, &option_version))
		return 0;
	if (!args->verb)
		return error_mistake(err, "usage",
				     "name a verb, as in 'hwtally snapshot'; see 'hwtally --help'");
	status = check_operands(args, err);
	return status < 0 ? status : read_format(args, err);
}

void args_free(struct args *args)
{
	for (size_t i = 0; i < args->n_given; i++)
		free(args->given[i].value);
	free(args->given);
	free(args->operands);
	*args = (struct args){ 0 };
}

const char *args_value(const struct args *args, const struct option_spec *spec)
{
	for (size_t i = args->n_given; i-- > 0;)
		if (args->given[i].spec == spec)
			return args->given[i].value;
	return NULL;
}

int args_duration(const struct args *args, const struct option_spec *spec, int64_t *out,
		  struct error *err)
{
	const char *text = args_value(args, spec);
	int status = text ? parse_duration(text, out, err) : 0;

	if (text && status == 0 && *out == 0)
		status = error_mistake(err, "usage", "'%.80s' is no time at all", text);
	return name_option(status, spec, err);
}

int args_duration_within(const struct args *args, const struct option_spec *spec, int64_t min_ns,
			 int64_t max_ns, int64_t *out, struct error *err)
{
	const char *text = args_value(args, spec);

	return text ? name_option(parse_duration_within(text, min_ns, max_ns, out, err), spec, err)
		    : 0;
}

/* As Unix seconds, 20261225, 1030 and 11.30 would be in 1970, and 2026122510 in the future. */
static bool is_doubtful_number(const char *word)
{
	long long seconds = strtoll(word, NULL, 10);
	struct tm fields;

	if (word[strspn(word, "0123456789.")] || seconds == 0)
		return false;
	const char *rest = strptime(word, "%Y%m%d%H", &fields);

	return seconds < FIRST_UNIX_SECOND ||
	       (strlen(word) == 10 && *word == '2' && rest && !*rest && seconds > time(NULL));
}

/* For --to, the value of --from. Otherwise NULL. */
static const char *start_of_range(const struct args *args, const struct option_spec *spec)
{
	for (size_t i = args->n_given; strcmp(spec->name, "to") == 0 && i-- > 0;)
		if (strcmp(args->given[i].spec->name, "from") == 0)
			return args->given[i].value;
	return NULL;
}

int args_time(const struct args *args, const struct option_spec *spec,
	      struct timestamp_text *buffer, const char **word, struct error *err)
{
	int64_t ns;

	*word = args_value(args, spec);
	if (*word && is_doubtful_number(*word))
		return error_mistake(
			err, "bad_time",
			"--%s: '%.80s' is not a likely time in Unix seconds; write a date as "
			"'2026-12-25 10:00', or an offset as -10m",
			spec->name, *word);
	if (!*word)
		return 0;
	int64_t now_ns = host_now(host_linux(), CLOCK_REALTIME);
	int status = timestamp_parse_end(*word, start_of_range(args, spec), now_ns,
					 TIMESTAMP_ZONE_LOCAL, &ns, err);
	int64_t elsewhere_ns;

	if (status < 0)
		return name_option(status, spec, err);
	if (timestamp_parse(*word, now_ns, TIMESTAMP_ZONE_REQUIRED, &elsewhere_ns, err) == 0 &&
	    elsewhere_ns == ns)
		return 0;
	*buffer = timestamp_format(ns);
	*word = buffer->text;
	return 0;
}

int args_count(const struct args *args, const struct option_spec *spec, uint64_t *out,
	       struct error *err)
{
	const char *text = args_value(args, spec);
	int status = text ? parse_u64(text, out, err) : 0;

	if (text && status == 0 && *out == 0)
		status = error_mistake(err, "usage", "it must be 1 or more");
	return name_option(status, spec, err);
}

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
