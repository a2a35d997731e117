/* The queue of connections, and the limits on those that are served. */
#include "daemon/http/admission.h"

#include "daemon/sampling/pauses.h"

#include <poll.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

/* docs/security.md has these limits. A low limit on open files shrinks the first two. */
#define MAX_SERVED 128 /* of a share, in each of STAGE_KEPT and STAGE_SINGLE */
#define MAX_QUEUED 4096
#define MIN_SERVED 8
#define OWED_PER_SHARE (64 << 20)
#define SMALL_REPLY (64 << 10) /* nobody is cut off to make room for one of these */

/* A share's single requests are paced, so that a crowd cannot slow the kept connections. */
#define PACE_NS MS_NS
#define BURST 16

/* How long a connection may be idle while another wants its place or its descriptor. */
#define KEPT_IDLE_NS (5 * SECOND_NS)
#define SINGLE_IDLE_NS (100 * MS_NS)

/* How long a new connection may be silent: at all, in a full queue, and without descriptors. */
#define SILENT_NS (30 * SECOND_NS)
#define SILENT_IF_FULL_NS (250 * MS_NS)
#define SILENT_IF_SCARCE_NS (20 * MS_NS)

#define EVENTS_PER_TURN 128

enum {
	SHARE_TCP,
	SHARE_USERS,	 /* on the Unix socket */
	SHARE_OPERATORS, /* likewise */
	N_SHARES
};

enum {
	OF_USER,
	OF_SHARE,
	N_ACCOUNTS
};

TAILQ_HEAD(connections, connection);

/* The connections of a user or of a share. Arrays of two are by whether a request is trusted. */
struct admission_account {
	size_t n[N_STAGES], holds[2], owed[2];
	struct connections idle[N_STAGES]; /* those that are not busy, the longest so first */
};

struct user {
	int64_t uid;
	struct share *share;
	struct admission_account account;
	size_t n_connections;
	void *runs;		/* a tsearch() tree of the ids that the user's streams follow */
	TAILQ_ENTRY(user) turn; /* while the user has a request in the queue */
};

struct share {
	struct admission_account account;
	bool limits_users;
	void *users; /* a tsearch() tree */
	TAILQ_HEAD(, user) turns;
	struct user *most_queued; /* of those who have lately joined the queue; may be NULL */
	struct connections owed[2];
	int64_t paced_ns; /* the time that the last single request used up */
};

struct admission {
	struct host *host;
	int epoll; /* of the silent connections */
	size_t max_served, max_queued;
	bool scarce;
	int64_t retry_ns; /* when a request in the queue may next find room */
	struct share shares[N_SHARES];
};

static int64_t now(const struct admission *admission)
{
	return host_now(admission->host, CLOCK_MONOTONIC);
}

static void account_init(struct admission_account *account)
{
	for (size_t i = 0; i < N_STAGES; i++)
		TAILQ_INIT(&account->idle[i]);
}

static size_t count_requests_queued(const struct admission_account *account)
{
	return account->n[STAGE_QUEUED] + account->n[STAGE_URGENT];
}

static size_t count_queued(const struct admission_account *account)
{
	return account->n[STAGE_SILENT] + count_requests_queued(account);
}

static bool has_request_queued(const struct connection *connection)
{
	return connection->stage == STAGE_QUEUED || connection->stage == STAGE_URGENT;
}

/* Every change to a connection stands between account_remove() and account_add(). */
static void account_add(struct admission *admission, struct connection *connection)
{
	struct user *user = connection->user;
	struct admission_account *accounts[N_ACCOUNTS] = { &user->account, &user->share->account };

	connection->since_ns = now(admission);
	for (size_t i = 0; i < N_ACCOUNTS; i++) {
		accounts[i]->n[connection->stage]++;
		accounts[i]->holds[connection->trusted] += connection->holding;
		accounts[i]->owed[connection->trusted] += connection->owed;
		if (!connection->busy)
			TAILQ_INSERT_TAIL(&accounts[i]->idle[connection->stage], connection,
					  links[i]);
	}
	if (connection->owed)
		TAILQ_INSERT_TAIL(&user->share->owed[connection->trusted], connection, owed_link);
	if (has_request_queued(connection) && count_requests_queued(&user->account) == 1)
		TAILQ_INSERT_TAIL(&user->share->turns, user, turn);
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void account_remove(struct connection *connection)
{
	struct user *user = connection->user;
	struct admission_account *accounts[N_ACCOUNTS] = { &user->account, &user->share->account };

	for (size_t i = 0; i < N_ACCOUNTS; i++) {
		accounts[i]->n[connection->stage]--;
		accounts[i]->holds[connection->trusted] -= connection->holding;
		accounts[i]->owed[connection->trusted] -= connection->owed;
		if (!connection->busy)
			TAILQ_REMOVE(&accounts[i]->idle[connection->stage], connection, links[i]);
	}
	if (connection->owed)
		TAILQ_REMOVE(&user->share->owed[connection->trusted], connection, owed_link);
	if (has_request_queued(connection) && count_requests_queued(&user->account) == 0)
		TAILQ_REMOVE(&user->share->turns, user, turn);
}

static void set_stage(struct admission *admission, struct connection *connection, enum stage stage)
{
	account_remove(connection);
	connection->stage = stage;
	account_add(admission, connection);
	admission->retry_ns = 0;
}

static int compare_users(const void *a, const void *b)
{
	int64_t first = ((const struct user *)a)->uid, second = ((const struct user *)b)->uid;

	return (first > second) - (first < second);
}

static struct user *find_or_add_user(struct admission *admission, const struct peer *peer)
{
	struct share *share = &admission->shares[peer->uid == PAUSE_NO_UID ? SHARE_TCP
						 : peer->is_operator	   ? SHARE_OPERATORS
									   : SHARE_USERS];
	struct user **found =
		tfind(&(struct user){ .uid = peer->uid }, &share->users, compare_users);

	if (found)
		return *found;

	struct user *user = xzalloc(sizeof(*user));

	*user = (struct user){ .uid = peer->uid, .share = share };
	account_init(&user->account);
	if (!tsearch(user, &share->users, compare_users))
		abort(); /* out of memory */
	return user;
}

void admission_forget(struct admission *admission, struct connection *connection)
{
	struct user *user = connection->user;

	account_remove(connection);
	if (*connection->run)
		tdelete(connection->run, &user->runs, compare_ids);
	free(connection);
	admission->retry_ns = 0;
	if (--user->n_connections > 0)
		return;
	if (user->share->most_queued == user)
		user->share->most_queued = NULL;
	tdelete(user, &user->share->users, compare_users);
	free(user);
}

/* For a connection in the queue. */
static void drop(struct admission *admission, struct connection *connection)
{
	close(connection->fd);
	admission_forget(admission, connection);
}

/* For a connection that libmicrohttpd has, and closes in its next run. */
static void evict(struct admission *admission, struct connection *connection)
{
	shutdown(connection->fd, SHUT_RDWR);
	account_remove(connection);
	connection->owed = 0;
	connection->holding = false;
	connection->stage = STAGE_CLOSING;
	account_add(admission, connection);
}

struct admission *admission_new(struct host *host)
{
	/* With this part for each limit, all but operators together take at most half. */
	uint64_t part = MAX(host_raise_fd_limit(host) / 16, MIN_SERVED);
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll < 0)
		return NULL;

	struct admission *admission = xzalloc(sizeof(*admission));

	*admission = (struct admission){ .host = host,
					 .epoll = epoll,
					 .max_served = MIN(part, MAX_SERVED),
					 .max_queued = MIN(part, MAX_QUEUED) };
	ARRAY_FOR_EACH(share, admission->shares, N_SHARES) {
		account_init(&share->account);
		TAILQ_INIT(&share->turns);
		TAILQ_INIT(&share->owed[false]);
		TAILQ_INIT(&share->owed[true]);
	}
	admission->shares[SHARE_USERS].limits_users = true;
	return admission;
}

/* The connection that has been idle for longest, if it has been so since before a time. */
static struct connection *idle_since(const struct admission_account *account, enum stage stage,
				     int64_t time_ns)
{
	struct connection *oldest = TAILQ_FIRST(&account->idle[stage]);

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): TAILQ_REMOVE() has updated the head */
	return oldest && oldest->since_ns <= time_ns ? oldest : NULL;
}

void admission_free(struct admission *admission)
{
	struct connection *connection;

	if (!admission)
		return;
	for (size_t i = 0; i < N_SHARES; i++)
		for (enum stage stage = STAGE_SILENT; stage <= STAGE_URGENT; stage++)
			while ((connection = idle_since(&admission->shares[i].account, stage,
							INT64_MAX)))
				drop(admission, connection);
	close(admission->epoll);
	free(admission);
}

int admission_fd(const struct admission *admission)
{
	return admission->epoll;
}

static bool is_full(const struct admission *admission, const struct admission_account *of_share)
{
	return count_queued(of_share) >= admission->max_queued;
}

static int64_t silence_limit(const struct admission *admission,
			     const struct admission_account *of_share)
{
	return is_full(admission, of_share) ? SILENT_IF_FULL_NS : SILENT_NS;
}

int64_t admission_deadline(const struct admission *admission)
{
	int64_t next_ns = INT64_MAX;

	for (size_t i = 0; i < N_SHARES; i++) {
		const struct admission_account *account = &admission->shares[i].account;
		const struct connection *silent = idle_since(account, STAGE_SILENT, INT64_MAX);

		if (count_requests_queued(account))
			next_ns = MIN(next_ns, admission->retry_ns);
		if (silent)
			next_ns =
				MIN(next_ns, silent->since_ns + silence_limit(admission, account));
	}
	return next_ns;
}

/* The stage that a connection's first bytes call for, which stay unread. */
static enum stage peek(int fd)
{
	char start[16] = "";
	ssize_t n = recv(fd, start, sizeof(start) - 1, MSG_PEEK | MSG_DONTWAIT);

	if (n <= 0)
		return n < 0 && errno == EAGAIN ? STAGE_SILENT : STAGE_CLOSING;
	return string_after(start, "POST /v1/jobs/") || string_after(start, "DELETE ")
		       ? STAGE_URGENT
		       : STAGE_QUEUED;
}

/* Moves a silent connection on if it has sent something by now, and otherwise closes it. */
static void end_silence(struct admission *admission, struct connection *connection)
{
	enum stage stage = peek(connection->fd);

	epoll_ctl(admission->epoll, EPOLL_CTL_DEL, connection->fd, NULL);
	if (stage == STAGE_QUEUED || stage == STAGE_URGENT)
		set_stage(admission, connection, stage);
	else
		drop(admission, connection);
}

static void end_silences(struct admission *admission, struct share *share, int64_t since_ns)
{
	struct connection *connection;

	while ((connection = idle_since(&share->account, STAGE_SILENT, since_ns)))
		end_silence(admission, connection);
}

static void refuse(struct admission *admission, struct connection *connection)
{
	static const char reply[] =
		"HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\n"
		"Content-Type: application/json\r\n\r\n"
		"{\"error\":\"too many of your connections are waiting for the daemon\","
		"\"code\":\"too_many\"}\n";

	send(connection->fd, reply, sizeof(reply) - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	drop(admission, connection);
}

/* Takes the oldest of the user's silent or ordinary connections, whichever are more. */
static void shorten_queue(struct admission *admission, const struct admission_account *account)
{
	enum stage stage = account->n[STAGE_SILENT] > account->n[STAGE_QUEUED] ? STAGE_SILENT
			   : account->n[STAGE_QUEUED]			       ? STAGE_QUEUED
									       : STAGE_URGENT;
	struct connection *oldest = idle_since(account, stage, INT64_MAX);

	if (stage == STAGE_SILENT)
		end_silence(admission, oldest);
	else
		refuse(admission, oldest);
}

void admission_enqueue(struct admission *admission, int fd, struct peer peer,
		       const struct address *from)
{
	struct connection *connection = xzalloc(sizeof(*connection));
	struct user *user = find_or_add_user(admission, &peer);
	struct share *share = user->share;
	struct epoll_event event = { EPOLLIN, { .ptr = connection } };

	*connection = (struct connection){
		.fd = fd, .peer = peer, .from = *from, .stage = peek(fd), .user = user
	};
	user->n_connections++;
	account_add(admission, connection);
	admission->retry_ns = 0;
	if (connection->stage == STAGE_CLOSING ||
	    (connection->stage == STAGE_SILENT &&
	     epoll_ctl(admission->epoll, EPOLL_CTL_ADD, fd, &event) < 0)) {
		drop(admission, connection);
		return;
	}
	if (!share->most_queued ||
	    count_queued(&user->account) >= count_queued(&share->most_queued->account))
		share->most_queued = user;
	while (count_queued(&share->account) > admission->max_queued)
		shorten_queue(admission, &share->most_queued->account);
}

bool admission_tcp_is_full(const struct admission *admission)
{
	return is_full(admission, &admission->shares[SHARE_TCP].account);
}

/* Whether there is a free place in the stage, or an idle connection that has to give its own up. */
static bool has_room(const struct admission_account *account, enum stage stage, size_t limit,
		     int64_t now_ns, struct connection **victim)
{
	if (account->n[stage] < limit)
		return true;
	*victim = idle_since(account, stage,
			     now_ns - (stage == STAGE_KEPT ? KEPT_IDLE_NS : SINGLE_IDLE_NS));
	return *victim;
}

/* Users take turns. The loop is short, since at most four can have used up their own limits. */
static struct user *next_user(const struct admission *admission, const struct share *share,
			      enum stage stage, int64_t now_ns, struct connection **victim)
{
	size_t limit = admission->max_served;

	if (!has_room(&share->account, stage, limit, now_ns, victim))
		return NULL;
	for (struct user *user = TAILQ_FIRST(&share->turns); user; user = TAILQ_NEXT(user, turn)) {
		struct connection *own = NULL;

		if (!share->limits_users ||
		    has_room(&user->account, stage, limit / 4, now_ns, &own)) {
			*victim = own ? own : *victim;
			return user;
		}
	}
	return NULL;
}

/*
 * A caller who has given up would never learn the id of a new run or pause, so only an urgent
 * request outlives its caller.
 */
static bool is_abandoned(const struct connection *connection)
{
	return connection->stage != STAGE_URGENT &&
	       poll(&(struct pollfd){ connection->fd }, 1, 0) > 0;
}

/* Takes the next connection out of the queue and into a stage. NULL if there is none or no room. */
static struct connection *promote(struct admission *admission, struct share *share,
				  enum stage stage, int64_t now_ns)
{
	for (;;) {
		struct connection *victim = NULL;
		struct user *user = next_user(admission, share, stage, now_ns, &victim);

		if (!user)
			return NULL;

		struct connection *connection = TAILQ_FIRST(
			&user->account.idle[user->account.n[STAGE_URGENT] ? STAGE_URGENT
									  : STAGE_QUEUED]);

		if (is_abandoned(connection)) {
			drop(admission, connection);
			continue;
		}
		if (victim)
			evict(admission, victim);
		TAILQ_REMOVE(&share->turns, user, turn);
		TAILQ_INSERT_TAIL(&share->turns, user, turn);
		set_stage(admission, connection, stage);
		return connection;
	}
}

void admission_serve(struct admission *admission,
		     void (*serve)(void *context, struct connection *connection), void *context)
{
	struct epoll_event events[EVENTS_PER_TURN];
	struct connection *connection;
	int64_t now_ns = now(admission);
	size_t n_silent = 0;

	for (size_t i = 0; i < N_SHARES; i++)
		n_silent += admission->shares[i].account.n[STAGE_SILENT];
	int n = n_silent ? epoll_wait(admission->epoll, events, EVENTS_PER_TURN, 0) : 0;

	for (int i = 0; i < n; i++)
		end_silence(admission, events[i].data.ptr);
	ARRAY_FOR_EACH(share, admission->shares, N_SHARES) {
		end_silences(admission, share, now_ns - silence_limit(admission, &share->account));
		while (!admission->scarce &&
		       (connection = promote(admission, share, STAGE_KEPT, now_ns)))
			serve(context, connection);
		share->paced_ns = MAX(share->paced_ns, now_ns - BURST * PACE_NS);
		while (share->paced_ns + PACE_NS <= now_ns &&
		       (connection = promote(admission, share, STAGE_SINGLE, now_ns))) {
			share->paced_ns += PACE_NS;
			serve(context, connection);
		}
	}
	admission->retry_ns = now_ns + PACE_NS;
}

void admission_set_scarce(struct admission *admission, bool scarce)
{
	admission->scarce = scarce;
}

void admission_shed_idle(struct admission *admission)
{
	int64_t now_ns = now(admission);
	struct connection *idle;

	ARRAY_FOR_EACH(share, admission->shares, N_SHARES) {
		end_silences(admission, share, now_ns - SILENT_IF_SCARCE_NS);
		while ((idle = idle_since(&share->account, STAGE_SINGLE,
					  now_ns - SINGLE_IDLE_NS)) ||
		       (idle = idle_since(&share->account, STAGE_KEPT, now_ns - KEPT_IDLE_NS)))
			evict(admission, idle);
	}
}

void admission_begin(struct admission *admission, struct connection *connection, bool trusted)
{
	account_remove(connection);
	connection->busy = true;
	connection->trusted = trusted;
	account_add(admission, connection);
}

void admission_replied(struct admission *admission, struct connection *connection)
{
	/* One that is slow to take a finished reply may be evicted like an idle one. */
	account_remove(connection);
	connection->busy = connection->holding || connection->stage == STAGE_RUN_STREAM;
	account_add(admission, connection);
}

void admission_finish(struct admission *admission, struct connection *connection)
{
	account_remove(connection);
	connection->busy = connection->holding = false;
	connection->owed = 0;
	account_add(admission, connection);
	if (connection->stage == STAGE_RUN_STREAM)
		evict(admission, connection);
}

/* The oldest reply of the user who is owed the most, apart from the asker's own; or NULL. */
static struct connection *find_slowest(const struct connection *asker)
{
	struct connection *slowest = NULL;
	size_t most = 0;

	for (struct connection *other = TAILQ_FIRST(&asker->user->share->owed[asker->trusted]);
	     other; other = TAILQ_NEXT(other, owed_link)) {
		if (other != asker && other->user->account.owed[asker->trusted] > most) {
			most = other->user->account.owed[asker->trusted];
			slowest = other;
		}
	}
	return slowest;
}

void admission_owe(struct admission *admission, struct connection *connection, size_t bytes)
{
	const struct admission_account *of_share = &connection->user->share->account;
	struct connection *slowest;

	account_remove(connection);
	connection->owed = bytes;
	account_add(admission, connection);
	while (bytes >= SMALL_REPLY && of_share->owed[connection->trusted] > OWED_PER_SHARE &&
	       (slowest = find_slowest(connection)))
		evict(admission, slowest);
}

int admission_hold(struct admission *admission, struct connection *connection, struct error *err)
{
	const struct user *user = connection->user;

	/* Fewer than are served, so that requests that do not wait always find room. */
	size_t of_user = admission->max_served / 8, of_share = 3 * of_user;

	if (connection->holding || connection->stage == STAGE_RUN_STREAM)
		return 0;
	if (admission->scarce)
		return error_say(err, -EAGAIN,
				 "the daemon is at its limit on open files, so it takes no streams "
				 "or requests that wait");
	if (user->share->limits_users && user->account.holds[connection->trusted] >= of_user)
		return error_say(err, -EBUSY,
				 "one user may have %zu streams and waiting requests at once",
				 of_user);
	if (user->share->account.holds[connection->trusted] >= of_share)
		return error_say(
			err, -EBUSY,
			"callers like you may have %zu streams and waiting requests at once",
			of_share);
	account_remove(connection);
	connection->holding = true;
	account_add(admission, connection);
	return 0;
}

bool admission_evict_if_closed(struct admission *admission, struct connection *connection)
{
	if (!connection->holding || poll(&(struct pollfd){ .fd = connection->fd }, 1, 0) <= 0)
		return false;
	evict(admission, connection);
	return true;
}

void admission_follow_run(struct admission *admission, struct connection *connection,
			  const char *id)
{
	struct user *user = connection->user;

	if (admission->scarce || connection->peer.uid == PAUSE_NO_UID ||
	    user->account.n[STAGE_RUN_STREAM] >= admission->max_queued ||
	    user->share->account.n[STAGE_RUN_STREAM] >= 2 * admission->max_queued ||
	    tfind(id, &user->runs, compare_ids))
		return;
	snprintf(connection->run, sizeof(connection->run), "%s", id);
	if (!tsearch(connection->run, &user->runs, compare_ids))
		abort(); /* out of memory */
	set_stage(admission, connection, STAGE_RUN_STREAM);
}
