/* The limits on connections and on requests that wait. */
#include "daemon/http/admission.h"

#include "daemon/pauses.h"

#include <sys/socket.h>

enum share {
	SHARE_OPERATORS, /* on the Unix socket */
	SHARE_USERS,	 /* likewise */
	SHARE_TCP,
	N_SHARES
};

#define CONNECTIONS_PER_SHARE (ADMISSION_MAX_CONNECTIONS / N_SHARES)
#define CONNECTIONS_PER_USER 32

/* Lower than the above, so that requests that do not wait always find room. */
#define HOLDS_PER_SHARE 48
#define HOLDS_PER_USER 16

#define OWED_PER_SHARE (64 << 20)
#define SMALL_REPLY (64 << 10) /* not worth a census */

struct census {
	size_t in_share, of_user;
	struct connection *idle_in_share, *idle_of_user;
};

static enum share share_of(const struct peer *peer)
{
	if (peer->uid == PAUSE_NO_UID)
		return SHARE_TCP;
	return peer->is_operator ? SHARE_OPERATORS : SHARE_USERS;
}

/* Counts the peer's rivals: all of them, or those that hold a request with the same trust. */
static struct census take_census(struct admission *admission, const struct peer *peer,
				 const struct connection *holder)
{
	struct census census = { 0 };

	for (struct connection *other = TAILQ_FIRST(admission); other;
	     other = TAILQ_NEXT(other, link)) {
		bool same_user = share_of(peer) == SHARE_USERS && other->peer.uid == peer->uid;

		if (other->evicted || share_of(&other->peer) != share_of(peer) ||
		    (holder && (!other->holding || other->trusted != holder->trusted)))
			continue;
		census.in_share++;
		census.of_user += same_user;
		if (!other->busy && !census.idle_in_share)
			census.idle_in_share = other;
		if (!other->busy && same_user && !census.idle_of_user)
			census.idle_of_user = other;
	}
	return census;
}

static void evict(struct connection *victim)
{
	victim->evicted = true;
	victim->owed = 0;
	shutdown(victim->fd, SHUT_RDWR);
}

struct connection *admission_admit(struct admission *admission, int fd, struct peer peer)
{
	struct census census = take_census(admission, &peer, NULL);
	bool user_full = census.of_user >= CONNECTIONS_PER_USER;

	if (user_full || census.in_share >= CONNECTIONS_PER_SHARE) {
		struct connection *victim = user_full ? census.idle_of_user : census.idle_in_share;

		if (!victim)
			return NULL;
		evict(victim);
	}

	struct connection *connection = xzalloc(sizeof(*connection));

	connection->fd = fd;
	connection->peer = peer;
	TAILQ_INSERT_TAIL(admission, connection, link);
	return connection;
}

struct connection *admission_find(struct admission *admission, int fd)
{
	struct connection *connection = TAILQ_LAST(admission, admission);

	while (connection && connection->fd != fd)
		connection = TAILQ_PREV(connection, admission, link);
	return connection;
}

void admission_touch(struct admission *admission, struct connection *connection)
{
	TAILQ_REMOVE(admission, connection, link);
	TAILQ_INSERT_TAIL(admission, connection, link);
}

void admission_forget(struct admission *admission, struct connection *connection)
{
	TAILQ_REMOVE(admission, connection, link);
	free(connection);
}

/* NULL if the replies fit. Otherwise the oldest of the user who is owed the most. */
static struct connection *find_slowest(struct admission *admission, const struct connection *asker)
{
	struct connection *rivals[ADMISSION_MAX_CONNECTIONS], *slowest = NULL;
	size_t n = 0, total = 0, most = 0;

	for (struct connection *other = TAILQ_FIRST(admission); other && n < ARRAY_SIZE(rivals);
	     other = TAILQ_NEXT(other, link)) {
		if (!other->owed || share_of(&other->peer) != share_of(&asker->peer) ||
		    other->trusted != asker->trusted)
			continue;
		rivals[n++] = other;
		total += other->owed;
	}
	for (size_t i = 0; i < n && total > OWED_PER_SHARE; i++) {
		size_t of_user = 0;

		for (size_t j = 0; j < n; j++)
			of_user += rivals[j]->peer.uid == rivals[i]->peer.uid ? rivals[j]->owed : 0;
		if (of_user > most && rivals[i] != asker) {
			most = of_user;
			slowest = rivals[i];
		}
	}
	return slowest;
}

void admission_owe(struct admission *admission, struct connection *connection, size_t bytes)
{
	struct connection *slowest;

	connection->owed = bytes;
	admission_touch(admission, connection);
	while (bytes >= SMALL_REPLY && (slowest = find_slowest(admission, connection)))
		evict(slowest);
}

int admission_hold(struct admission *admission, struct connection *connection, struct error *err)
{
	if (connection->holding)
		return 0;

	struct census census = take_census(admission, &connection->peer, connection);

	if (census.of_user >= HOLDS_PER_USER)
		return error_say(err, -EBUSY,
				 "one user may have %d streams and waiting requests at once",
				 HOLDS_PER_USER);
	if (census.in_share >= HOLDS_PER_SHARE)
		return error_say(
			err, -EBUSY,
			"callers like you may have %d streams and waiting requests at once",
			HOLDS_PER_SHARE);
	connection->holding = true;
	return 0;
}
