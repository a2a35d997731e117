/* A request that waits for the librarian. */
#include "daemon/http/asking.h"

#include "daemon/thread.h"

#include <sys/param.h>

static void release_inquiry(void *state)
{
	inquiry_release(state);
}

static bool is_done(struct request *request)
{
	return ((struct inquiry *)request->state)->done;
}

struct inquiry *asking_start(struct request *request)
{
	request->free_state = release_inquiry;
	return request->state = inquiry_new();
}

void asking_submit(struct request *request, struct inquiry *inquiry)
{
	struct site *site = request->site;

	if (!site->librarian)
		site->librarian = librarian_start(site->hub);
	librarian_ask(site->librarian, inquiry, request->role >= ROLE_READER);
}

int asking_await(struct request *request, struct error *err)
{
	const struct inquiry *inquiry = request->state;

	if (inquiry->done) {
		*err = inquiry->err;
		return inquiry->status < 0 ? inquiry->status : 1;
	}
	if (thread_now() >= inquiry->deadline_ns)
		return error_say(err, -ETIMEDOUT,
				 "the query took more than %s; ask for less, or read the database "
				 "with hwtally history --db",
				 duration_format(LIBRARIAN_DEADLINE_NS).text);
	if (request->ready && request_is_abandoned(request))
		return error_say(err, -ETIMEDOUT, "the caller closed its side of the connection");
	int status = request_hold(request, err);

	if (status == 0)
		request_wait(request, is_done,
			     MIN(inquiry->deadline_ns, thread_now() + REQUEST_LOOK_NS));
	return status;
}
