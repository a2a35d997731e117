/* The daemon's configuration: defaults, then files, then flags. */
#pragma once

#include "base/idset.h"
#include "base/ini_text.h"
#include "base/parse.h"
#include "daemon/jobs/jobs.h"
#include "daemon/processes/watcher.h"
#include "source/settings.h"
#include "store/write/store.h"

/* Who may do something that [access] names. */
enum audience {
	AUDIENCE_OPERATOR,
	AUDIENCE_ANYONE,
	AUDIENCE_OWNER, /* and each user for their own jobs */
};

struct config {
	struct settings sample;
	struct idset run_on; /* empty: wherever it was started */

	char *db_path; /* NULL: keep no history */
	int64_t flush_ns;
	struct store_limits limits;

	char **listen;
	size_t n_listen;
	char *listen_origin;
	char *token_file, *read_token_file, *tls_cert, *tls_key; /* each may be NULL */

	enum audience fast, pause, see_jobs;
	bool anonymous;

	struct job_settings jobs;
	struct watcher_settings processes;
};

/* Sets the defaults, apart from the listeners. */
void config_init(struct config *config);
void config_free(struct config *config);

/* Takes one key, as ini_text_parse() would give it. context is the configuration. */
MUST_CHECK int config_set(void *context, const struct ini_entry *entry, struct error *err);

/* Logs each key that differs but takes effect only at a start. */
void config_warn_of_restart(const struct config *old, const struct config *new);
