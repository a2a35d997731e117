/* The HTTP server: one thread, which never waits for anything but its sockets and a wakeup. */
#pragma once

#include "daemon/http/access.h"
#include "daemon/http/listener.h"
#include "daemon/state.h"

struct server;

/* PEM text. With it, every TCP listener speaks TLS. */
struct tls {
	char *cert, *key;
};

/* Reads the files that the configuration names, if any, and checks that they can be used. */
MUST_CHECK int tls_load(struct tls *tls, const struct config *config, struct error *err);
void tls_free(struct tls *tls);

/* state, listeners and tls must outlive the server. The policy is copied. */
MUST_CHECK int server_start(struct daemon_state *state, const struct listeners *listeners,
			    const struct tls *tls, const struct policy *policy, struct server **out,
			    struct error *err);

/* Applies to the requests that follow, and ends streams that it no longer allows. */
void server_set_policy(struct server *server, const struct policy *policy);

/* Ends streams and waiting requests with a reason, and frees it. Accepts NULL. */
void server_stop(struct server *server);
