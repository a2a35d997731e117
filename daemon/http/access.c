/* Who is calling, and what they may do. */
#include "daemon/http/access.h"

#include "base/log.h"
#include "base/token.h"
#include "daemon/address.h"
#include "daemon/sampling/pauses.h"

#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPERATOR_GROUP "hwtally"
#define SHORT_TOKEN 16

static int load_token(const char *path, const char *before, char **token, struct error *err)
{
	struct stat file;
	int status = path ? token_read(path, token, err) : 0;

	if (status == -EACCES && before) {
		log_warning("%s, so the token stays as it was", err->text);
		*token = xstrdup(before);
		return 0;
	}
	if (status < 0 || !path)
		return status;
	if (stat(path, &file) == 0 && file.st_mode & S_IROTH)
		log_warning("every user can read the token in %s", path);
	if (strlen(*token) < SHORT_TOKEN)
		log_warning("the token in %s is easy to guess; use %d characters or more", path,
			    SHORT_TOKEN);
	return 0;
}

static int check_policy(const struct policy *policy, const struct config *config, struct error *err)
{
	struct address address;

	if (policy->token && policy->read_token && strcmp(policy->token, policy->read_token) == 0)
		return error_mistake(err, "bad_value",
				     "[http] token_file and read_token_file hold the same token");
	for (size_t i = 0; i < config->n_listen; i++) {
		if (address_parse(config->listen[i], &address, err) < 0 ||
		    address_is_local(&address))
			continue;
		if (!policy->token && !policy->read_token && !policy->anonymous)
			return error_mistake(
				err, "bad_value",
				"%s: %s is beyond loopback, which needs [http] "
				"token_file or read_token_file, or [access] anonymous = yes",
				config->listen_origin, config->listen[i]);
		if ((policy->token || policy->read_token) && !config->tls_cert)
			log_warning("tokens reach %s unencrypted; set [http] tls_cert and tls_key",
				    config->listen[i]);
	}
	return 0;
}

int policy_load(const struct config *config, const struct policy *before, struct policy **out,
		struct error *err)
{
	struct policy *policy = xzalloc(sizeof(*policy));
	const struct group *group = getgrnam(OPERATOR_GROUP);
	int status =
		load_token(config->token_file, before ? before->token : NULL, &policy->token, err);

	policy->fast = config->fast;
	policy->pause = config->pause;
	policy->see_jobs = config->see_jobs;
	policy->anonymous = config->anonymous;
	policy->operator_group = group ? group->gr_gid : (gid_t)-1;
	if (status == 0)
		status = load_token(config->read_token_file, before ? before->read_token : NULL,
				    &policy->read_token, err);
	if (status == 0)
		status = check_policy(policy, config, err);
	if (status < 0)
		policy_free(policy);
	else
		*out = policy;
	return status;
}

struct policy *policy_copy(const struct policy *policy)
{
	struct policy *copy = xmemdup(policy, 1, sizeof(*policy));

	copy->token = xstrdup(policy->token);
	copy->read_token = xstrdup(policy->read_token);
	return copy;
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	free(policy->token);
	free(policy->read_token);
	free(policy);
}

static bool peer_is_in_group(int fd, gid_t wanted)
{
	socklen_t size = 0;
	bool found = false;

	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

	gid_t *groups = xzalloc(size);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			found |= groups[i] == wanted;
	free(groups);
	return found;
}

struct peer access_identify(const struct policy *policy, int fd)
{
	struct ucred caller;
	socklen_t size = sizeof(caller);
	gid_t group = policy->operator_group;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &size) < 0)
		return (struct peer){ .uid = PAUSE_NO_UID };
	return (struct peer){
		.uid = caller.uid,
		.pid = caller.pid,
		.is_operator = caller.uid == 0 || caller.uid == geteuid() ||
			       (group != (gid_t)-1 &&
				(caller.gid == group || peer_is_in_group(fd, group))),
	};
}

/* The time taken depends on the length of what was offered, and on nothing else. */
static bool matches(const char *offered, const char *token)
{
	if (!token)
		return false;
	size_t n_offered = strlen(offered), n_token = strlen(token);
	volatile size_t difference = n_offered ^ n_token;

	for (size_t i = 0; i < n_offered; i++)
		difference |= (unsigned char)(offered[i] ^ token[i % n_token]);
	return difference == 0;
}

int access_role(const struct policy *policy, const struct peer *peer, const char *authorization,
		struct error *err)
{
	if (authorization) {
		const char *offered =
			strncasecmp(authorization, "Bearer ", 7) ? "" : authorization + 7;

		offered += strspn(offered, " ");
		bool operates = matches(offered, policy->token);
		bool reads = matches(offered, policy->read_token);

		if (!operates && !reads)
			return error_say(err, -EPERM, "that is not a bearer token of this daemon");
		return operates ? ROLE_OPERATOR : ROLE_READER;
	}
	if (peer->is_operator)
		return ROLE_OPERATOR;
	return peer->exposed && !policy->anonymous ? ROLE_STRANGER : ROLE_ANYONE;
}

bool access_allows(const struct policy *policy, enum role role, enum right right)
{
	switch (right) {
	case RIGHT_HEALTH:
	case RIGHT_PAGE:
		return true;
	case RIGHT_READ:
		return role != ROLE_STRANGER;
	case RIGHT_FAST:
		return role >= ROLE_READER ||
		       (role == ROLE_ANYONE && policy->fast == AUDIENCE_ANYONE);
	case RIGHT_PAUSE:
		return role == ROLE_OPERATOR ||
		       (role == ROLE_ANYONE && policy->pause == AUDIENCE_ANYONE);
	case RIGHT_JOBS:
		return role >= ROLE_READER ||
		       (role == ROLE_ANYONE && policy->see_jobs == AUDIENCE_ANYONE);
	default:
		return false;
	}
}

bool access_allows_owner(const struct policy *policy, enum right right)
{
	/* Where everybody sees all jobs, a question about jobs is not just about one's own. */
	if (right == RIGHT_FAST)
		return policy->fast == AUDIENCE_OWNER && policy->see_jobs == AUDIENCE_OWNER;
	if (right == RIGHT_PAUSE)
		return policy->pause == AUDIENCE_OWNER;
	return right == RIGHT_JOBS && policy->see_jobs != AUDIENCE_OPERATOR;
}

int access_require(const struct policy *policy, enum role role, enum right right, struct error *err)
{
	if (access_allows(policy, role, right))
		return 0;
	if (role == ROLE_STRANGER)
		return error_say(err, -EPERM,
				 "this address needs a token: 'Authorization: Bearer "
				 "TOKEN', or hwtally --token-file FILE");
	if (role == ROLE_READER)
		return error_say(err, -EACCES, "the read-only token changes nothing");
	if (right == RIGHT_JOBS)
		return error_say(err, -EACCES,
				 "jobs are shown to operators%s; [access] jobs can change that",
				 policy->see_jobs == AUDIENCE_OWNER
					 ? ", and to their owners on the Unix socket"
					 : " alone");
	return error_say(err, -EACCES,
			 "%s is for operators: root or the group " OPERATOR_GROUP
			 " on the Unix socket, or a token; [access] %s can change that",
			 right == RIGHT_FAST ? "reading that finely" : "pausing",
			 right == RIGHT_FAST ? "fast" : "pause");
}

/* A name that an outsider controls may have been made to resolve to loopback. */
static bool names_this_node(const char *host, const char *own_host)
{
	const char *end = *host == '[' ? strchr(host, ']') : NULL;
	int length = (int)(end ? (size_t)(end + 1 - host) : strcspn(host, ":"));
	char *with_port = xasprintf("%.*s:1", length, host);
	struct address address;
	struct error err;
	bool own = (address_parse(with_port, &address, &err) == 0 &&
		    address.any.sa_family != AF_UNIX) ||
		   (strlen(own_host) == (size_t)length &&
		    !strncasecmp(host, own_host, (size_t)length));

	free(with_port);
	return own;
}

int access_check_site(const struct peer *peer, enum role role, const struct provenance *provenance,
		      const char *own_host, struct error *err)
{
	const char *host = provenance->host, *site = provenance->fetch_site;
	const char *origin = provenance->origin ? strstr(provenance->origin, "://") : NULL;

	/* A page cannot reach a Unix socket, and a browser never adds a token by itself. */
	if (peer->uid != PAUSE_NO_UID || role >= ROLE_READER)
		return 0;
	if ((provenance->origin && (!origin || !host || strcasecmp(origin + 3, host) != 0)) ||
	    (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0))
		return error_say(err, -EACCES, "pages of other sites may not use this daemon");
	if (!peer->exposed && host && !names_this_node(host, own_host))
		return error_say(
			err, -EACCES,
			"this listener answers to localhost, its address or %s, and not to "
			"'%.80s'",
			own_host, host);
	return 0;
}
