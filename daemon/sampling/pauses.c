/* The leases under which the hardware counters are lent out, and the file that keeps them. */
#include "daemon/sampling/pauses.h"

#include "base/log.h"
#include "daemon/identity.h"

#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PAUSE_FORMAT "{s:s,s:I,s:I,s:I,s:I,s:s}"

struct pauses {
	struct host *host;
	char *path, *boot_id;
	uint64_t saved;

	pthread_mutex_t lock; /* covers the rest */
	struct pause items[PAUSES_MAX];
	size_t n;
	uint64_t ticket, acknowledged;
};

static void load(struct pauses *pauses)
{
	json_t *root = json_load_file(pauses->path, 0, NULL);
	json_t *list = json_object_get(root, pauses->boot_id);

	for (size_t i = 0; i < json_array_size(list) && pauses->n < PAUSES_MAX; i++) {
		json_int_t uid, from, until, expires;
		const char *id, *job;

		if (json_unpack(json_array_get(list, i), PAUSE_FORMAT, "id", &id, "uid", &uid,
				"from", &from, "until", &until, "expires", &expires, "job",
				&job) < 0)
			continue;
		struct pause *pause = &pauses->items[pauses->n++];

		*pause = (struct pause){ .id = "",
					 .uid = uid,
					 .from_ns = from,
					 .until_ns = until,
					 .expires_ns = expires };
		snprintf(pause->id, sizeof(pause->id), "%s", id);
		snprintf(pause->job, sizeof(pause->job), "%s", job);
	}
	json_decref(root);
}

static void save(struct pauses *pauses)
{
	char *temporary = xasprintf("%s.new", pauses->path);
	json_t *list = json_array();
	struct pause *items;

	for (size_t i = 0, n = pauses_list(pauses, &items); i < n; i++)
		json_array_append_new(list, json_pack(PAUSE_FORMAT, "id", items[i].id, "uid",
						      (json_int_t)items[i].uid, "from",
						      (json_int_t)items[i].from_ns, "until",
						      (json_int_t)items[i].until_ns, "expires",
						      (json_int_t)items[i].expires_ns, "job",
						      items[i].job));

	json_t *root = json_pack("{s:o}", pauses->boot_id, list);

	if (json_dump_file(root, temporary, JSON_COMPACT) < 0 ||
	    rename(temporary, pauses->path) < 0)
		log_warning("cannot write %s, so pauses will not survive a restart: %s",
			    pauses->path, strerror(errno));
	json_decref(root);
	free(items);
	free(temporary);
}

struct pauses *pauses_open(struct host *host, const char *path)
{
	struct pauses *pauses = xzalloc(sizeof(*pauses));

	pauses->host = host;
	pauses->path = xstrdup(path);
	pauses->boot_id = host_boot_id(host);
	pthread_mutex_init(&pauses->lock, NULL);
	load(pauses);
	return pauses;
}

void pauses_free(struct pauses *pauses)
{
	if (!pauses)
		return;
	free(pauses->path);
	free(pauses->boot_id);
	free(pauses);
}

int pauses_add(struct pauses *pauses, int64_t uid, const char *job, int64_t duration_ns,
	       struct pause *out, uint64_t *ticket, struct error *err)
{
	int64_t wall_ns = host_now(pauses->host, CLOCK_REALTIME);
	size_t own = 0;

	*out = (struct pause){ .id = "",
			       .uid = uid,
			       .from_ns = wall_ns,
			       .until_ns = wall_ns + duration_ns,
			       .expires_ns = host_now(pauses->host, CLOCK_BOOTTIME) + duration_ns };
	identity_random(out->id, 8);
	snprintf(out->job, sizeof(out->job), "%s", job);
	pthread_mutex_lock(&pauses->lock);
	for (size_t i = 0; i < pauses->n; i++)
		own += pauses->items[i].uid == uid;
	/* One user is two callers, on the socket and over TCP, and must leave room for others. */
	size_t share = PAUSES_MAX / 4, kept = uid == 0 || uid == PAUSE_TOKEN_UID ? 0 : share;
	bool room = pauses->n + kept < PAUSES_MAX && own < share;

	if (room) {
		pauses->items[pauses->n++] = *out;
		*ticket = ++pauses->ticket;
	}
	pthread_mutex_unlock(&pauses->lock);
	if (!room)
		return error_say(err, -EBUSY,
				 "the limit is %zu pauses at once, and %zu for one user",
				 PAUSES_MAX - kept, share);
	return 0;
}

static uint64_t remove_at(struct pauses *pauses, size_t index)
{
	memmove(&pauses->items[index], &pauses->items[index + 1],
		(--pauses->n - index) * sizeof(*pauses->items));
	return ++pauses->ticket;
}

int pauses_remove(struct pauses *pauses, const char *id, struct pause *out, uint64_t *ticket,
		  struct error *err)
{
	size_t i = 0;

	pthread_mutex_lock(&pauses->lock);
	while (i < pauses->n && strcmp(pauses->items[i].id, id) != 0)
		i++;
	bool found = i < pauses->n;

	if (found) {
		*out = pauses->items[i];
		*ticket = remove_at(pauses, i);
	}
	pthread_mutex_unlock(&pauses->lock);
	return found ? 0
		     : error_say(err, -ENOENT, "there is no pause '%.40s'; it may have expired",
				 id);
}

size_t pauses_list(struct pauses *pauses, struct pause **out)
{
	pthread_mutex_lock(&pauses->lock);
	size_t n = pauses->n;

	*out = xmemdup(pauses->items, n, sizeof(**out));
	pthread_mutex_unlock(&pauses->lock);
	return n;
}

bool pauses_settled(struct pauses *pauses, uint64_t ticket)
{
	pthread_mutex_lock(&pauses->lock);
	bool settled = pauses->acknowledged >= ticket;

	pthread_mutex_unlock(&pauses->lock);
	return settled;
}

struct pauses_state pauses_update(struct pauses *pauses)
{
	struct pauses_state state = { .next_expiry_ns = INT64_MAX };
	int64_t now_ns = host_now(pauses->host, CLOCK_BOOTTIME);

	pthread_mutex_lock(&pauses->lock);
	for (size_t i = pauses->n; i-- > 0;) {
		if (pauses->items[i].expires_ns <= now_ns)
			remove_at(pauses, i);
		else
			state.next_expiry_ns =
				MIN(state.next_expiry_ns, pauses->items[i].expires_ns - now_ns);
	}
	for (size_t i = 0; i < pauses->n; i++)
		state.paused |= !*pauses->items[i].job;
	state.ticket = pauses->ticket;
	pthread_mutex_unlock(&pauses->lock);
	if (state.ticket != pauses->saved)
		save(pauses);
	pauses->saved = state.ticket;
	return state;
}

void pauses_acknowledge(struct pauses *pauses, uint64_t ticket)
{
	pthread_mutex_lock(&pauses->lock);
	pauses->acknowledged = ticket;
	pthread_mutex_unlock(&pauses->lock);
}
