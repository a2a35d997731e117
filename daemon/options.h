/* The command line, and the configuration that it and the files give together. */
#pragma once

#include "daemon/config.h"

struct options {
	const char *config_file; /* NULL: the default, if it exists */
	const char *user;	 /* or NULL */
	char *run_dir;
	bool check, help, version;

	/* The flags that stand for keys, in order. */
	struct override *overrides;
	size_t n_overrides;
	struct definitions events; /* of --event, whose names must differ from flag to flag */
};

extern const char options_help[];

/* Call options_free() even after a failure. */
MUST_CHECK int options_parse(struct options *options, int argc, char **argv, struct error *err);
void options_free(struct options *options);

/* Reads the files anew. Call config_free() even after a failure. */
MUST_CHECK int options_load_config(const struct options *options, struct config *config,
				   struct error *err);
