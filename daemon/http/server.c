/*
 * The HTTP thread. It accepts connections itself, so that it knows each caller before giving them
 * room, and drives libmicrohttpd from its own loop, so that no state of a route needs a lock.
 */
#include "daemon/http/server.h"

#include "daemon/http/cache.h"
#include "daemon/http/librarian.h"
#include "daemon/http/request.h"
#include "daemon/thread.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#define IDLE_SECONDS 30
#define REQUEST_BYTES 16384 /* for the line and the headers */
#define ACCEPTS_PER_TURN 16
#define FAREWELL_NS SECOND_NS

enum {
	PLAIN,
	SECURE,
	N_ENGINES
};

struct server {
	struct site site;
	const struct listeners *listeners;
	struct MHD_Daemon *engines[N_ENGINES];
	struct pollfd *polls; /* the engines, the bell, then the listeners */
	int64_t accept_from_ns;
	pthread_t thread;
	_Atomic(struct policy *) new_policy;
	atomic_bool stop;
};

static void on_connection(void *context, struct MHD_Connection *mhd, void **slot,
			  enum MHD_ConnectionNotificationCode code)
{
	struct site *site = context;

	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		*slot = admission_find(
			&site->admission,
			MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	else if (*slot)
		admission_forget(&site->admission, *slot);
}

static struct MHD_Daemon *start_engine(struct site *site, const struct tls *tls)
{
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_CONNECTION_LIMIT, 2 * ADMISSION_MAX_CONNECTIONS, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES, NULL },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, site },
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_finish, site },
		{ tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, tls ? tls->cert : NULL },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key : NULL },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned int flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET |
			     (tls ? MHD_USE_TLS : 0);

	return MHD_start_daemon(flags, 0, NULL, NULL, request_handle, site, MHD_OPTION_ARRAY,
				options, MHD_OPTION_END);
}

int tls_load(struct tls *tls, const struct config *config, struct error *err)
{
	struct text cert = { 0 }, key = { 0 };

	if (!config->tls_cert)
		return 0;
	int status = host_read_file(host_linux(), config->tls_cert, &cert, err);

	if (status == 0)
		status = host_read_file(host_linux(), config->tls_key, &key, err);
	*tls = (struct tls){ text_take(&cert), text_take(&key) };
	if (status < 0)
		return status;

	struct MHD_Daemon *trial = start_engine(NULL, tls);

	if (!trial)
		return error_mistake(err, "bad_file",
				     "%s and %s are not a PEM certificate and its unencrypted key",
				     config->tls_cert, config->tls_key);
	MHD_stop_daemon(trial);
	return 0;
}

void tls_free(struct tls *tls)
{
	string_replace(&tls->cert, NULL);
	string_replace(&tls->key, NULL);
}

static bool accept_one(struct server *server, const struct listener *listener)
{
	struct site *site = &server->site;
	bool tcp = listener->address.any.sa_family != AF_UNIX;
	struct address from = { .size = sizeof(from.local) };
	int fd = accept4(listener->fd, &from.any, &from.size, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0) {
		/* The connection stays in the queue, so without a rest the loop would spin. */
		if (errno != EAGAIN && errno != ECONNABORTED)
			server->accept_from_ns = thread_now() + 100 * MS_NS;
		return false;
	}

	struct peer peer = { .uid = PAUSE_NO_UID,
			     .exposed = !address_is_local(&listener->address) };
	struct MHD_Daemon *engine =
		server->engines[tcp && server->engines[SECURE] ? SECURE : PLAIN];
	struct connection *connection = admission_admit(
		&site->admission, fd, tcp ? peer : access_identify(site->policy, fd));

	if (!connection)
		close(fd);
	else if (MHD_add_connection(engine, fd, &from.any, from.size) != MHD_YES &&
		 (connection = admission_find(&site->admission, fd)))
		admission_forget(&site->admission, connection);
	return true;
}

/* Runs the engines, and returns when they next need to run. */
static int64_t run_engines(struct server *server)
{
	int64_t next_ns = INT64_MAX;

	for (size_t i = 0; i < N_ENGINES && server->engines[i]; i++) {
		MHD_UNSIGNED_LONG_LONG ms;

		MHD_run(server->engines[i]);
		if (MHD_get_timeout(server->engines[i], &ms) == MHD_YES)
			next_ns = MIN(next_ns, thread_now() + (int64_t)ms * MS_NS);
	}
	return next_ns;
}

static void wait_and_accept(struct server *server, int64_t until_ns)
{
	struct pollfd *bell = &server->polls[N_ENGINES];
	size_t n_listeners = server->site.stopping ? 0 : server->listeners->n;

	if (thread_now() < server->accept_from_ns) {
		until_ns = MIN(until_ns, server->accept_from_ns);
		n_listeners = 0;
	}
	if (poll(server->polls, N_ENGINES + 1 + n_listeners, thread_timeout_ms(until_ns)) <= 0)
		return;
	if (bell->revents)
		bell_clear(bell->fd);
	for (size_t i = 0; i < n_listeners; i++)
		for (int n = 0; bell[1 + i].revents && n < ACCEPTS_PER_TURN; n++)
			if (!accept_one(server, &server->listeners->items[i]))
				break;
}

static void *run(void *argument)
{
	struct server *server = argument;
	struct site *site = &server->site;
	int64_t end_ns = INT64_MAX;

	while (!site->stopping || (site->n_requests && thread_now() < end_ns) ||
	       !LIST_EMPTY(&site->waiting)) {
		if (server->new_policy) {
			policy_free(site->policy);
			site->policy = atomic_exchange(&server->new_policy, NULL);
		}
		if (server->stop && !site->stopping) {
			site->stopping = true;
			end_ns = thread_now() + FAREWELL_NS;
		}
		request_wake(site);
		int64_t next_ns = run_engines(server);

		/* Again, for those that have only just begun to wait. */
		int64_t waiters_ns = request_wake(site), cache_ns = cache_expire(site->cache);

		if (!site->stopping || site->n_requests)
			wait_and_accept(server,
					MIN(MIN(next_ns, end_ns), MIN(waiters_ns, cache_ns)));
	}
	run_engines(server); /* libmicrohttpd aborts if it stops with a connection suspended */
	return NULL;
}

static void server_free(struct server *server)
{
	for (size_t i = 0; i < N_ENGINES; i++)
		if (server->engines[i])
			MHD_stop_daemon(server->engines[i]);
	librarian_stop(server->site.librarian);
	cache_free(server->site.cache);
	policy_free(server->site.policy);
	policy_free(server->new_policy);
	free(server->polls);
	free(server);
}

int server_start(struct hub *hub, const struct listeners *listeners, const struct tls *tls,
		 const struct policy *policy, struct server **out, struct error *err)
{
	struct server *server = xzalloc(sizeof(*server));
	struct site *site = &server->site;

	*site = (struct site){ hub, policy_copy(policy), .cache = cache_new() };
	TAILQ_INIT(&site->admission);
	server->listeners = listeners;
	server->engines[PLAIN] = start_engine(site, NULL);
	if (tls->cert)
		server->engines[SECURE] = start_engine(site, tls);
	if (!server->engines[PLAIN] || (tls->cert && !server->engines[SECURE])) {
		int status = error_set(err, -errno, "cannot start libmicrohttpd");

		server_free(server);
		return status;
	}

	server->polls = xcalloc(N_ENGINES + 1 + listeners->n, sizeof(*server->polls));
	for (size_t i = 0; i < N_ENGINES; i++) {
		struct MHD_Daemon *engine = server->engines[i];
		int fd = engine ? MHD_get_daemon_info(engine, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd
				: -1;

		server->polls[i] = (struct pollfd){ fd, POLLIN };
	}
	server->polls[N_ENGINES] = (struct pollfd){ hub->http_bell, POLLIN };
	for (size_t i = 0; i < listeners->n; i++)
		server->polls[N_ENGINES + 1 + i] =
			(struct pollfd){ listeners->items[i].fd, POLLIN };
	server->thread = thread_start("http", run, server);
	*out = server;
	return 0;
}

void server_set_policy(struct server *server, const struct policy *policy)
{
	policy_free(atomic_exchange(&server->new_policy, policy_copy(policy)));
	bell_ring(server->site.hub->http_bell);
}

void server_stop(struct server *server)
{
	if (!server)
		return;
	server->stop = true;
	bell_ring(server->site.hub->http_bell);
	pthread_join(server->thread, NULL);
	server_free(server);
}
