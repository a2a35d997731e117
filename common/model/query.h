/* What a reader asks for: metrics, a level to sum at, and the part of the node to look at. */
#pragma once

#include "base/idset.h"
#include "base/text.h"
#include "model/topology.h"

#define JOB_ID_SIZE 64

/* All zero is the whole node. */
struct scope {
	bool narrow;
	struct idset ids[N_LEVELS]; /* as spelled, if it is narrow */
	struct strset devices;	    /* the keys of the named ones, in place of their ids */
};

struct query {
	char *metrics; /* as catalog_select() takes them */
	enum level by;
	struct scope scope;

	/*
	 * Set by by=job or by jobs in the scope. Each value is then a job's; by and scope are
	 * unused.
	 */
	bool of_jobs;
	char **jobs; /* their ids, or "self"; none means all */
	size_t n_jobs;
};

/* Each text may be NULL or empty, for the default. Call query_free() even after a failure. */
MUST_CHECK int query_parse(struct query *query, const char *metrics, const char *by,
			   const char *scope, struct error *err);
void query_free(struct query *query);

/* Whether id is made of letters, digits and "_.@+-[]", fits JOB_ID_SIZE, and is not "self". */
bool job_id_is_valid(const char *id);

/* Appends a named device as a scope, in which a backslash escapes itself, a comma and a space. */
void scope_add_device(struct text *out, const char *key);

/* Whether a value's scope is that of named devices. */
bool scope_is_of_devices(const char *scope);

void scope_free(struct scope *scope); /* of one that is not part of a query */
bool scope_has_cpu(const struct scope *scope, const struct topology_cpu *cpu);

/*
 * A range may cover numbers that a sparse node lacks, but one that holds nothing at all is a
 * mistake, with the code "unknown_scope".
 */
MUST_CHECK int scope_check(const struct scope *scope, const struct topology *topology,
			   struct error *err);
