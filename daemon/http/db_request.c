/* A request that waits for the database worker. */
#include "daemon/http/db_request.h"

#include "daemon/thread.h"

#include <sys/param.h>

static void release_query(void *state)
{
	db_query_release(state);
}

static bool is_done(struct request *request)
{
	return ((struct db_query *)request->state)->done;
}

struct db_query *db_request_start(struct request *request, enum db_query_kind kind)
{
	request->free_state = release_query;
	return request->state = db_query_new(kind);
}

void db_request_submit(struct request *request, struct db_query *db_query)
{
	struct server_state *server = request->server;

	if (!server->db_worker)
		server->db_worker = db_worker_start(server->daemon);
	db_worker_ask(server->db_worker, db_query, request->role >= ROLE_READER);
}

int db_request_await(struct request *request, struct error *err)
{
	const struct db_query *db_query = request->state;

	if (db_query->done) {
		*err = db_query->err;
		return db_query->status < 0 ? db_query->status : 1;
	}
	if (thread_now() >= db_query->deadline_ns)
		return error_say(err, -ETIMEDOUT,
				 "the query took more than %s; ask for less, or read the database "
				 "with hwtally history --db",
				 duration_format(DB_QUERY_DEADLINE_NS).text);
	if (request->ready && request_is_abandoned(request))
		return error_say(err, -ETIMEDOUT, "the caller closed its side of the connection");
	int status = request_hold(request, err);

	if (status == 0)
		request_wait(request, is_done,
			     MIN(db_query->deadline_ns, thread_now() + REQUEST_LOOK_NS));
	return status;
}
