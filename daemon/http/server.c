/*
 * The HTTP thread. It accepts connections itself, so that it knows each caller before giving them
 * room, and drives libmicrohttpd from its own loop, so that no state of a route needs a lock.
 */
#include "daemon/http/server.h"

#include "daemon/http/cache.h"
#include "daemon/http/db_worker.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#define IDLE_SECONDS 30
#define REQUEST_BYTES 16384 /* for the line and the headers */
#define ACCEPTS_PER_TURN 16
#define EVENTS_PER_TURN 8
#define ACCEPT_REST_NS (2 * MS_NS)
#define SHUTDOWN_WAIT_NS SECOND_NS
#define N_SPARES 8

enum {
	PLAIN,
	SECURE,
	N_ENGINES
};

/* Descriptors in reserve, so that a daemon at its limit on open files can still accept callers. */
struct spares {
	int fds[N_SPARES];
	size_t n;
};

struct server {
	struct server_state shared;
	const struct listeners *listeners;
	struct MHD_Daemon *engines[N_ENGINES];
	int epoll;	   /* of the engines, the queue, the wakeup and the listeners */
	bool accepting[2]; /* by whether a listener is TCP */
	int64_t accept_from_ns;
	struct spares spares;
	struct connection *arriving; /* while it is being given to an engine */
	pthread_t thread;
	_Atomic(struct policy *) new_policy;
	atomic_bool stop;
};

/* Fills the reserve with duplicates of any_fd. Returns whether it is full. */
static bool spares_refill(struct spares *spares, int any_fd)
{
	while (spares->n < N_SPARES) {
		int fd = fcntl(any_fd, F_DUPFD_CLOEXEC, 0);

		if (fd < 0)
			return false;
		spares->fds[spares->n++] = fd;
	}
	return true;
}

/* Closes one spare, so that the next open succeeds. Returns false if none is left. */
static bool spares_release(struct spares *spares)
{
	if (!spares->n)
		return false;
	close(spares->fds[--spares->n]);
	return true;
}

static int refuse_body(const struct request *request, struct error *err)
{
	const char *length = request_header(request, "Content-Length");

	if ((length && strcmp(length, "0") != 0) || request_header(request, "Transfer-Encoding"))
		return error_say(err, -EFBIG, "no route takes a body; put parameters in the URL");
	return 0;
}

/*
 * libmicrohttpd discards what it has yet to read from a caller who has hung up, except on a new
 * connection. So the end of a run must not come on the connection that registered the run.
 */
static bool is_last_on_connection(const struct request *request, const char *method)
{
	return request->connection->stage == STAGE_SINGLE ||
	       (request->connection->peer.uid >= 0 && strcmp(method, "POST") == 0);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *mhd, const char *path,
				  const char *method, const char *version, const char *body,
				  size_t *body_size, void **slot)
{
	struct request *request = *slot;
	struct error err;
	int status = 0;

	if (!request) {
		request = *slot = request_new(context, mhd);
		status = refuse_body(request, &err);
		/* A reply before its second call makes libmicrohttpd close the connection. */
		if (status == 0 && !is_last_on_connection(request, method))
			return MHD_YES;
	}
	/* The request can still be read, but its caller gets no reply. */
	if (request->connection->stage == STAGE_CLOSING)
		return MHD_NO;
	if (status == 0 && !request->route) {
		status = routes_find(method, path, &request->route, &request->segment, &err);
		if (status == 0)
			status = request_admit(request, &err);
	}
	if (status == 0)
		status = request_answer(request, &err);
	if (status == -EOPNOTSUPP)
		status = reply_wrong_method(request, path, &err);
	else if (status < 0)
		status = reply_error(request, status, &err);
	return status < 0 ? MHD_NO : MHD_YES;
}

static void on_connection(void *context, struct MHD_Connection *mhd, void **slot,
			  enum MHD_ConnectionNotificationCode code)
{
	struct server *server = context;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		*slot = server->arriving;
		return;
	}
	if (*slot == server->arriving)
		server->arriving = NULL;
	if (*slot)
		admission_forget(server->shared.admission, *slot);
}

static struct MHD_Daemon *start_engine(struct server *server, const struct tls *tls)
{
	struct server_state *shared = server ? &server->shared : NULL;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_CONNECTION_LIMIT, INT_MAX, NULL }, /* admission.c has the limits */
		{ MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES, NULL },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server },
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_finish, shared },
		{ tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, tls ? tls->cert : NULL },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key : NULL },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END, 0, NULL },
	};
	/* With "turbo", a new connection is read even if its caller has hung up. */
	unsigned int flags = MHD_USE_EPOLL | MHD_USE_TURBO | MHD_ALLOW_SUSPEND_RESUME |
			     MHD_USE_NO_LISTEN_SOCKET | (tls ? MHD_USE_TLS : 0);

	return MHD_start_daemon(flags, 0, NULL, NULL, on_request, shared, MHD_OPTION_ARRAY, options,
				MHD_OPTION_END);
}

int tls_load(struct tls *tls, const struct config *config, struct error *err)
{
	struct text cert = { 0 }, key = { 0 };

	if (!config->tls_cert)
		return 0;
	int status = host_read_file(host_linux(), config->tls_cert, &cert, err);

	if (status == 0)
		status = host_read_file(host_linux(), config->tls_key, &key, err);
	*tls = (struct tls){ .cert = text_take(&cert), .key = text_take(&key) };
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

static bool is_tcp(const struct address *address)
{
	return address->any.sa_family != AF_UNIX;
}

static bool accept_one(struct server *server, const struct listener *listener)
{
	struct server_state *shared = &server->shared;
	struct address from = { .size = sizeof(from.local) };
	int fd;

	if (is_tcp(&listener->address) && admission_tcp_is_full(shared->admission))
		return false;
	do
		fd = accept4(listener->fd, &from.any, &from.size, SOCK_CLOEXEC | SOCK_NONBLOCK);
	while (fd < 0 && errno == EMFILE && spares_release(&server->spares));
	if (fd < 0) {
		/* The connection stays in the kernel's queue, so the loop would spin. */
		if (errno != EAGAIN && errno != ECONNABORTED)
			server->accept_from_ns = thread_now() + ACCEPT_REST_NS;
		return false;
	}

	struct peer peer = { .uid = PAUSE_NO_UID,
			     .exposed = !address_is_local(&listener->address) };

	admission_enqueue(shared->admission, fd,
			  is_tcp(&listener->address) ? peer : access_identify(shared->policy, fd),
			  &from);
	return true;
}

static void give_to_engine(void *context, struct connection *connection)
{
	struct server *server = context;
	bool secure = is_tcp(&connection->from) && server->engines[SECURE];

	server->arriving = connection;
	/* libmicrohttpd closes the descriptor if it fails, and may or may not report that. */
	if (MHD_add_connection(server->engines[secure ? SECURE : PLAIN], connection->fd,
			       &connection->from.any, connection->from.size) != MHD_YES &&
	    server->arriving)
		admission_forget(server->shared.admission, connection);
	server->arriving = NULL;
}

static void serve_queue(struct server *server)
{
	struct server_state *shared = &server->shared;

	if (!server->spares.n)
		admission_shed_idle(shared->admission);
	admission_set_scarce(shared->admission,
			     !spares_refill(&server->spares, shared->daemon->http_wakeup));
	admission_serve(shared->admission, give_to_engine, server);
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

/* An event carries its listener, the daemon's state for a wakeup, or NULL for anything else. */
static int watch(struct server *server, int operation, int fd, uint32_t events, const void *what)
{
	return epoll_ctl(server->epoll, operation, fd,
			 &(struct epoll_event){ events, { .ptr = (void *)what } });
}

static void set_accepting(struct server *server, bool tcp, bool accepting)
{
	const struct listeners *listeners = server->listeners;

	for (size_t i = 0; accepting != server->accepting[tcp] && i < listeners->n; i++)
		if (is_tcp(&listeners->items[i].address) == tcp)
			watch(server, EPOLL_CTL_MOD, listeners->items[i].fd,
			      accepting ? EPOLLIN : 0, &listeners->items[i]);
	server->accepting[tcp] = accepting;
}

/* Returns whether another thread has woken this one. */
static bool wait_and_accept(struct server *server, int64_t until_ns)
{
	struct epoll_event events[EVENTS_PER_TURN];
	struct server_state *shared = &server->shared;
	bool resting = thread_now() < server->accept_from_ns, woken = false;
	bool accepting = !resting && !shared->stopping;

	if (resting)
		until_ns = MIN(until_ns, server->accept_from_ns);
	until_ns = MIN(until_ns, admission_deadline(shared->admission));
	set_accepting(server, false, accepting);
	set_accepting(server, true, accepting && !admission_tcp_is_full(shared->admission));

	int n = epoll_wait(server->epoll, events, EVENTS_PER_TURN, thread_timeout_ms(until_ns));

	for (int i = 0; i < n; i++) {
		if (events[i].data.ptr == shared->daemon) {
			wakeup_clear(shared->daemon->http_wakeup);
			woken = true;
		} else if (events[i].data.ptr) {
			for (int left = ACCEPTS_PER_TURN; left > 0; left--)
				if (!accept_one(server, events[i].data.ptr))
					break;
		}
	}
	return woken;
}

static void *run(void *argument)
{
	struct server *server = argument;
	struct server_state *shared = &server->shared;
	int64_t end_ns = INT64_MAX;
	bool woken = false;

	while (!shared->stopping || (shared->n_requests && thread_now() < end_ns) ||
	       !LIST_EMPTY(&shared->waiting)) {
		if (server->new_policy) {
			policy_free(shared->policy);
			shared->policy = atomic_exchange(&server->new_policy, NULL);
		}
		if (server->stop && !shared->stopping) {
			shared->stopping = true;
			end_ns = thread_now() + SHUTDOWN_WAIT_NS;
		}
		serve_queue(server);
		request_wake(shared, woken);
		int64_t next_ns = run_engines(server);

		/* Again, for those that have only just begun to wait. */
		int64_t waiters_ns = request_wake(shared, false);
		int64_t cache_ns = cache_expire(shared->cache);

		if (!shared->stopping || shared->n_requests)
			woken = wait_and_accept(
				server, MIN(MIN(next_ns, end_ns), MIN(waiters_ns, cache_ns)));
	}
	run_engines(server); /* libmicrohttpd aborts if it stops with a connection suspended */
	return NULL;
}

static void server_free(struct server *server)
{
	for (size_t i = 0; i < N_ENGINES; i++)
		if (server->engines[i])
			MHD_stop_daemon(server->engines[i]);
	admission_free(server->shared.admission);
	while (spares_release(&server->spares))
		;
	db_worker_stop(server->shared.db_worker);
	cache_free(server->shared.cache);
	prom_counters_free(&server->shared.prom_counters);
	policy_free(server->shared.policy);
	policy_free(server->new_policy);
	if (server->epoll >= 0)
		close(server->epoll);
	free(server);
}

static bool watch_all(struct server *server)
{
	const struct listeners *listeners = server->listeners;
	struct daemon_state *state = server->shared.daemon;
	int status = watch(server, EPOLL_CTL_ADD, state->http_wakeup, EPOLLIN, state);

	if (status == 0)
		status = watch(server, EPOLL_CTL_ADD, admission_fd(server->shared.admission),
			       EPOLLIN, NULL);
	for (size_t i = 0; status == 0 && i < N_ENGINES && server->engines[i]; i++)
		status = watch(
			server, EPOLL_CTL_ADD,
			MHD_get_daemon_info(server->engines[i], MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
			EPOLLIN, NULL);
	for (size_t i = 0; status == 0 && i < listeners->n; i++)
		status = watch(server, EPOLL_CTL_ADD, listeners->items[i].fd, 0,
			       &listeners->items[i]);
	return status == 0;
}

int server_start(struct daemon_state *state, const struct listeners *listeners,
		 const struct tls *tls, const struct policy *policy, struct server **out,
		 struct error *err)
{
	struct server *server = xzalloc(sizeof(*server));
	struct server_state *shared = &server->shared;

	*shared = (struct server_state){ .daemon = state,
					 .policy = policy_copy(policy),
					 .cache = cache_new() };
	shared->admission = admission_new(host_linux());
	server->listeners = listeners;
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	server->engines[PLAIN] = start_engine(server, NULL);
	if (tls->cert)
		server->engines[SECURE] = start_engine(server, tls);
	if (!shared->admission || !server->engines[PLAIN] ||
	    (tls->cert && !server->engines[SECURE]) || !watch_all(server)) {
		int status = error_set(err, -errno, "cannot start libmicrohttpd");

		server_free(server);
		return status;
	}

	spares_refill(&server->spares, state->http_wakeup);
	server->thread = thread_start("http", run, server);
	*out = server;
	return 0;
}

void server_set_policy(struct server *server, const struct policy *policy)
{
	policy_free(atomic_exchange(&server->new_policy, policy_copy(policy)));
	wakeup_ring(server->shared.daemon->http_wakeup);
}

void server_stop(struct server *server)
{
	if (!server)
		return;
	server->stop = true;
	wakeup_ring(server->shared.daemon->http_wakeup);
	pthread_join(server->thread, NULL);
	server_free(server);
}
