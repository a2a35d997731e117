/* The command line: a verb, options on either side of the verb, and operands. */
#pragma once

#include "base/error.h"
#include "base/timestamp.h"
#include "client/output.h"
#include "format/formats.h"

struct args;

struct option_spec {
	const char *name;     /* without the dashes */
	const char *argument; /* NULL for a switch; completion knows "FILE" and "a|b" */
	const char *help;     /* one short line */
	char letter;	      /* of a short form, or 0 */
	bool list;	      /* repeats are joined by commas; otherwise the last one holds */
};

/* Every verb takes these. The list ends with NULL. */
extern const struct option_spec *const global_options[];
extern const struct option_spec option_url, option_token_file, option_ca_file;
extern const struct option_spec option_help, option_version;

/* Several verbs name these among their own. */
extern const struct option_spec option_format, option_long, option_metrics, option_by, option_scope;
extern const struct option_spec option_series_format; /* --format, to print a series set */
extern const struct option_spec option_window;
#define QUERY_OPTIONS &option_metrics, &option_by, &option_scope

struct verb {
	const char *name;	 /* one word, or two as in "gpu decode" */
	const char *operands;	 /* for the usage line, such as "METRIC"; NULL if there are none */
	const char *summary;	 /* one line in "hwtally --help" */
	const char *description; /* whole lines for "hwtally VERB --help"; may be NULL */
	const struct option_spec *const *options; /* from OPTIONS(); may be NULL */
	size_t min_operands, max_operands;
	bool runs_command; /* the first operand ends the options */

	/*
	 * Returns the exit status, or a negative errno with the cause in err. The caller prints
	 * that, and exits with EXIT_USAGE for a mistake (error.h) and otherwise with 1.
	 */
	int (*run)(const struct args *args, struct error *err);
};

#define OPTIONS(...) ((const struct option_spec *const[]){ __VA_ARGS__, NULL })

struct given_option {
	const struct option_spec *spec;
	char *value; /* "" for a switch */
};

struct args {
	const struct verb *verb; /* NULL only with --help or --version */
	enum format format;

	/* Of option_series_format, or NULL for a table. format is then CSV for "csv", or else JSON.
	 */
	const struct series_format *series_format;
	struct given_option *given; /* in order, with repeats */
	size_t n_given;
	char **operands; /* those of argv, then NULL */
	size_t n_operands;
};

/* table ends with NULL. Each failure is a usage error. Call args_free() even after a failure. */
MUST_CHECK int args_parse(struct args *args, const struct verb *const *table, int argc, char **argv,
			  struct error *err);
void args_free(struct args *args);

/* NULL if the option was not given. */
const char *args_value(const struct args *args, const struct option_spec *spec);

/* These leave *out alone if the option was not given. An error names the option. */
MUST_CHECK int args_duration(const struct args *args, const struct option_spec *spec, int64_t *out,
			     struct error *err); /* more than 0 */
MUST_CHECK int args_duration_within(const struct args *args, const struct option_spec *spec,
				    int64_t min_ns, int64_t max_ns, int64_t *out,
				    struct error *err);
MUST_CHECK int args_format(const struct args *args, const struct option_spec *spec,
			   enum format *out, struct error *err);
MUST_CHECK int args_count(const struct args *args, const struct option_spec *spec, uint64_t *out,
			  struct error *err); /* 1 or more */

/*
 * Only the client knows the user's zone, so a local time is rewritten into buffer. An offset stays
 * as it is, to be taken from the clock that stamped the data. *word is NULL if the option was not
 * given. The day of a time of day after --to depends on --from.
 */
MUST_CHECK int args_time(const struct args *args, const struct option_spec *spec,
			 struct timestamp_text *buffer, const char **word, struct error *err);

/* The text of --help. The bash completion reads this text, so its layout is an interface. */
void help_add_overview(struct text *out, const struct verb *const *table);
void help_add_verb(struct text *out, const struct verb *verb);
