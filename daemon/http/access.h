/* Who is calling, and what they may do. docs/security.md has the table. */
#pragma once

#include "daemon/config.h"

#include <sys/types.h>

struct policy {
	char *token, *read_token; /* each may be NULL */
	enum audience fast, pause, see_jobs;
	bool anonymous;
	gid_t operator_group; /* (gid_t)-1 if there is none */
};

/* What is known from the connection alone. */
struct peer {
	int64_t uid; /* PAUSE_NO_UID over TCP */
	bool is_operator;
	bool exposed; /* through a listener that other nodes can reach */
	pid_t pid;    /* 0 over TCP */
};

enum role {
	ROLE_STRANGER, /* on an exposed listener, without a token */
	ROLE_ANYONE,
	ROLE_READER, /* has the read-only token */
	ROLE_OPERATOR,
};

enum right {
	RIGHT_UNSET, /* nobody has it, so a route that names no right is closed */
	RIGHT_HEALTH,
	RIGHT_PAGE, /* the dashboard's files, which any site may link to */
	RIGHT_READ,
	RIGHT_FAST, /* fast sampling, and windows shorter than the public minimum */
	RIGHT_PAUSE,
	RIGHT_JOBS, /* everybody's */
};

/*
 * Reads the token files, and refuses listeners that would be open to the network by accident. Where
 * a file can no longer be opened for lack of permission, the token of before (or NULL) stays.
 */
MUST_CHECK int policy_load(const struct config *config, const struct policy *before,
			   struct policy **out, struct error *err);
struct policy *policy_copy(const struct policy *policy);
void policy_free(struct policy *policy); /* accepts NULL */

/* For a connection that was just accepted on a Unix socket. */
struct peer access_identify(const struct policy *policy, int fd);

/* Returns a role, or -EPERM for a wrong token. authorization is the header, or NULL. */
MUST_CHECK int access_role(const struct policy *policy, const struct peer *peer,
			   const char *authorization, struct error *err);

bool access_allows(const struct policy *policy, enum role role, enum right right);

/* Whether a user on the Unix socket has the right where it concerns only jobs of their own. */
bool access_allows_owner(const struct policy *policy, enum right right);

/* access_allows() as an error: -EPERM if a token is needed first, and otherwise -EACCES. */
MUST_CHECK int access_require(const struct policy *policy, enum role role, enum right right,
			      struct error *err);

/* What a browser says about a request. Each may be NULL. */
struct provenance {
	const char *host, *origin, *fetch_site;
};

/* Refuses what a web page on another site has sent, DNS rebinding included. */
MUST_CHECK int access_check_site(const struct peer *peer, enum role role,
				 const struct provenance *provenance, const char *own_host,
				 struct error *err);
