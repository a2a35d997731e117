/* What several hosts say to one question, each as a single daemon would. */
#pragma once

#include "client/fetch/hosts/fanout.h"
#include "job/filter.h"
#include "model/series_set.h"

#define HOST_REPLY_TIMEOUT_NS (5 * SECOND_NS) /* the usual default */

extern const struct option_spec option_cluster;
#define HOSTS_OPTIONS &option_hosts, &option_cluster, &option_timeout

struct host_reply {
	char *host;
	struct series_set values; /* if the question was for those */

	/* Otherwise. A job may be taken out, and replaced with NULL. */
	struct job_list jobs;
	double untracked;
	char *instance; /* or NULL */

	/* The reason is NULL unless it has failed. The status is as in struct fanout_node. */
	int status;
	const char *reason;
	char *detail;
};

/* All zero is empty. */
struct host_replies {
	struct host_reply *replies;
	size_t n;
	bool discovered; /* the user did not name the hosts, so a silent one is no failure */
};

/* Whether --hosts or --cluster is given. */
bool host_replies_is_asked(const struct args *args);

/* A mistake if --timeout is given without either. */
MUST_CHECK int host_replies_check_options(const struct args *args, struct error *err);

/* Asks the daemons of --hosts. timeout_ns is the default. A node's failure is not this call's. */
MUST_CHECK int host_replies_ask_values(struct host_replies *all, const struct args *args,
				       const struct api_request *request, enum series_set_kind kind,
				       int64_t timeout_ns, struct error *err);

/* The same for a list of jobs, or for one job. A daemon with several of the names is there once. */
MUST_CHECK int host_replies_ask_distinct(struct host_replies *all, const struct args *args,
					 const struct api_request *request, bool list,
					 struct error *err);

/* The result lives until the next addition. */
struct host_reply *host_replies_add(struct host_replies *all, const char *host);
void host_replies_reject(struct host_reply *reply, int status, const char *reason,
			 const char *detail);

/* A host of which an engine has nothing to show. */
void host_replies_add_offline(struct host_replies *all, const char *host, const char *detail);

/* Fails if hosts were asked and none answered: as a mistake, if that is what they called it. */
MUST_CHECK int host_replies_require_one(const struct host_replies *all, struct error *err);

/* Marks a set as being of several hosts, and lists them in it. It borrows from the replies. */
void host_replies_list(const struct host_replies *all, struct series_set *set);

/* Adds a sentence for each cause of failure, with its hosts folded: "n[3,7]" between "cause". */
void host_replies_explain(const struct host_replies *all, const char *between,
			  struct strset *sentences);

/*
 * Unless status is negative, names the failed hosts on standard error, and turns it into the exit
 * status. Then frees the replies.
 */
int host_replies_finish(struct host_replies *all, int status);
void host_replies_free(struct host_replies *all);
