/* /v1/stream: snapshots as server-sent events, each starting where the last one ended. */
#include "daemon/http/live_query.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/live/live_jobs.h"
#include "daemon/thread.h"

#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

/* A suspended connection is not seen to close until something is written to it. */
#define HEARTBEAT_NS (2 * SECOND_NS)

/* A reader that is further behind than this, and than two intervals, jumps to the newest frame. */
#define MAX_LAG_NS (100 * MS_NS)

/* Small, so that a slow reader's backlog cannot hide in the kernel. */
#define SOCKET_BUFFER_BYTES 16384

struct stream {
	struct server_state *server;
	struct live_query live;
	struct frame *last; /* the end of what has been sent */
	struct text pending;
	size_t sent;
	int64_t written_ns;
	bool ended;
};

static void free_stream(void *state)
{
	struct stream *stream = state;

	stream->server->n_streams--;
	frame_unref(stream->last);
	live_query_close(&stream->live);
	text_free(&stream->pending);
	free(stream);
}

static int64_t interval_of(const struct live_query *live)
{
	return MAX(live->interval_ns, live_query_period(live));
}

static struct frame *next_frame(const struct stream *stream)
{
	const struct live_query *live = &stream->live;
	int64_t period_ns = live_query_period(live);
	int64_t from_ns = stream->last->mono_ns + live->interval_ns - period_ns / 2;

	return ring_next(live->ring, live_eval_grain(&live->eval), stream->last,
			 live->interval_ns > period_ns ? from_ns : 0);
}

/* -ESTALE once its jobs have ended. A run's last frame is sent first, however short it is. */
static int check_jobs(struct stream *stream, struct error *err)
{
	struct live_query *live = &stream->live;
	int status = live->eval.jobs ? live_jobs_check_running(live->eval.jobs, err) : 0;

	if (status == 0 || !live->job_tick_ns)
		return status;

	struct frame *newest = live_query_latest(live);

	live->interval_ns = live->job_tick_ns;
	status = newest->seq > stream->last->seq ? 0 : status;
	frame_unref(newest);
	return status;
}

static bool has_next(struct request *request)
{
	struct error err;

	if (check_jobs(request->state, &err) < 0)
		return true;

	struct frame *frame = next_frame(request->state);

	frame_unref(frame);
	return frame;
}

/* Takes over the frame. */
static void add_snapshot(struct stream *stream, struct frame *to)
{
	struct live_query *live = &stream->live;
	struct frame *newest = live_query_latest(live);
	int64_t interval_ns = interval_of(live);

	if (newest->mono_ns - to->mono_ns > MAX(MAX_LAG_NS, 2 * interval_ns)) {
		frame_unref(to);
		to = frame_ref(newest);
	}
	frame_unref(newest);

	/* By seq and not by time, so that a late tick is not put down to the reader. */
	int64_t covered =
		(int64_t)(to->seq - stream->last->seq) * live_query_tick(live) / interval_ns;
	int64_t skipped = MAX(covered - 1, 0);

	live_eval_measure(&live->eval, live->ring, stream->last, to);
	frame_unref(stream->last);
	stream->last = to;
	text_add(&stream->pending, "data: ");
	live_query_add_json(live, (uint64_t)skipped, &stream->pending);
	text_add(&stream->pending, "\n");
}

static void refill(struct request *request, struct stream *stream)
{
	struct live_query *live = &stream->live;
	struct error err;
	int status = request_hold(request, &err);

	text_clear(&stream->pending);
	stream->sent = 0;
	if (status == 0)
		status = request_require(request, live->eval.coarse_only ? RIGHT_READ : RIGHT_FAST,
					 &err);
	if (status == 0)
		status = live_eval_plan(&live->eval, live->ring, &err);
	if (status == 0 && live->eval.jobs &&
	    !live_jobs_suits(live->eval.jobs, request_viewer(request)))
		status = error_say(&err, -EACCES, "[access] jobs has changed");
	if (status == 0)
		status = check_jobs(stream, &err);
	if (status < 0) {
		text_add(&stream->pending, "event: error\ndata: ");
		reply_add_error(&stream->pending, status, &err);
		text_add(&stream->pending, "\n\n");
		stream->ended = true;
		return;
	}

	struct frame *frame = next_frame(stream);

	if (frame)
		add_snapshot(stream, frame);
	else if (thread_now() >= stream->written_ns + HEARTBEAT_NS)
		text_add(&stream->pending, ":\n\n");
}

static ssize_t produce(void *context, uint64_t position, char *buffer, size_t size)
{
	struct request *request = context;
	struct stream *stream = request->state;

	if (stream->sent == stream->pending.length && stream->ended)
		return MHD_CONTENT_READER_END_OF_STREAM;
	if (stream->sent == stream->pending.length)
		refill(request, stream);

	size_t n = MIN(size, stream->pending.length - stream->sent);

	if (n == 0) {
		request_wait(request, has_next, stream->written_ns + HEARTBEAT_NS);
		return 0;
	}
	memcpy(buffer, stream->pending.data + stream->sent, n);
	stream->sent += n;
	stream->written_ns = thread_now();
	return (ssize_t)n;
}

int route_stream(struct request *request, struct error *err)
{
	const int buffer_bytes = SOCKET_BUFFER_BYTES;
	struct stream *stream = xzalloc(sizeof(*stream));
	struct live_query *live = &stream->live;

	request->state = stream;
	request->free_state = free_stream;
	stream->server = request->server;
	stream->server->n_streams++;
	int status = live_query_open(live, request, request_parameter(request, "metrics"), err);

	if (status == 0)
		status = live_eval_plan(&live->eval, live->ring, err);
	if (status == 0 && live->job_tick_ns)
		admission_follow_run(request->server->admission, request->connection,
				     *live->eval.query.jobs);
	if (status == 0)
		status = request_hold(request, err);
	if (status < 0)
		return status;
	stream->last = live_query_latest(live);
	setsockopt(request->connection->fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes,
		   sizeof(buffer_bytes));

	struct MHD_Response *response =
		MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, produce, request, NULL);

	if (!response)
		return -EPIPE;
	reply_add_headers(response, "text/event-stream");
	return reply_send(request, MHD_HTTP_OK, response);
}
