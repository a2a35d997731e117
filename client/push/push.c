/* hwtally push: from the daemon's stored totals to an engine, a page at a time. */
#include "base/host.h"
#include "base/log.h"
#include "client/fetch/api.h"
#include "client/push/checkpoint.h"
#include "client/push/remote.h"
#include "client/verb.h"
#include "store/export/totals.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define DEFAULT_BACKFILL_NS DAY_NS
#define LONGEST_RETRY_NS (10 * SECOND_NS)
#define REMINDER_NS (10 * MINUTE_NS) /* before a warning of one kind is logged again */
#define DAEMON_WAIT_NS (25 * SECOND_NS)
#define CUTS 8 /* ever shorter tails of a rejected page are tried */

static const struct option_spec option_state = { "state", "FILE", "where to keep its place" };
static const struct option_spec option_interval = { "interval", "DURATION",
						    "between samples; 15s by default" };
static const struct option_spec option_backfill = { "backfill", "DURATION",
						    "send nothing older; 24h by default" };
static const struct option_spec option_label = { "label", "NAME=VALUE",
						 "for every series; may be repeated" };
static const struct option_spec option_once = { "once", NULL, "send what is stored, and exit" };

enum warning {
	WARNING_FAILURE,
	WARNING_REJECTION,
	WARNING_CLOCK,
	WARNING_BACKFILL,
	N_WARNINGS
};

struct push {
	struct api *api;
	struct remote *remote;
	struct checkpoint_file *file;
	struct checkpoint *checkpoint;
	struct labels labels;
	int64_t interval_ns, backfill_ns;
	size_t limit;	/* of points in a page */
	bool reachable; /* the engine has taken an empty request, and nothing has failed since */
	int64_t quiet_until_ns[N_WARNINGS];
};

static bool is_due(struct push *push, enum warning warning)
{
	int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);

	if (now_ns < push->quiet_until_ns[warning])
		return false;
	push->quiet_until_ns[warning] = now_ns + REMINDER_NS;
	return true;
}

static int fetch_page(struct push *push, json_t **page, struct error *err)
{
	char *from = xasprintf("-%s", duration_format(push->backfill_ns).text);
	char *limit = xasprintf("%zu", push->limit);
	struct duration_text step = duration_format(push->interval_ns);
	struct api_request request = { "/v1/totals",
				       { { "after", push->checkpoint->cursor },
					 { "from", from },
					 { "step", step.text },
					 { "limit", limit } },
				       .wait_ns = DAEMON_WAIT_NS };
	int status = api_fetch_json(push->api, &request, page, err);

	free(limit);
	free(from);
	return status;
}

/* A wrong path gives 400 too, so the engine must take a request without samples first. */
static int probe(struct push *push, struct error *err)
{
	push->reachable = remote_write(push->remote, &(struct text){ 0 }, err) == 0;
	return push->reachable ? 0 : -EIO;
}

static int send_after(struct push *push, const struct write_batch *batch, int64_t after_ms,
		      struct error *err)
{
	struct text request = { 0 };

	write_batch_encode(batch, after_ms, &push->labels, &request);
	int status = remote_write(push->remote, &request, err);

	text_free(&request);
	return status;
}

/*
 * Prometheus refuses a whole request for one sample that is too old, so ever fewer of the newest
 * points are offered. Totals run on, so the first that it takes holds the counts of the others.
 */
static int send_newer(struct push *push, const struct write_batch *batch, struct checkpoint *next,
		      struct error *err)
{
	size_t n = batch->n_times, first = 0, n_taken = 0;
	struct error cause = *err;
	int status = probe(push, err);

	for (size_t cut = 1; cut <= CUTS && status == 0 && !n_taken; cut++) {
		if (MIN(cut * n / CUTS, n - 1) == first)
			continue;
		first = MIN(cut * n / CUTS, n - 1);
		status = send_after(push, batch, batch->times_ms[first - 1], err);
		if (status == 0)
			n_taken = write_batch_count(batch, batch->times_ms[first - 1]);
		else if (status == REMOTE_REJECTED)
			status = 0;
	}
	if (status < 0)
		return status;
	size_t n_rejected = write_batch_count(batch, INT64_MIN) - n_taken;

	next->rejected += (double)n_rejected;
	if (is_due(push, WARNING_REJECTION))
		log_warning("%zu samples from %s on are left out, since %s; later samples hold "
			    "their counts, and hwtally-push(1) says how an engine takes late ones",
			    n_rejected, timestamp_format(batch->times_ms[0] * MS_NS).text,
			    cause.text);
	return 0;
}

static void warn_about_page(struct push *push, const struct page_summary *summary)
{
	if (strcmp(summary->database, "new") == 0)
		log_warning("the daemon has a new database, so the counters start again at 0, and "
			    "what was not sent of the old one is lost");
	if (strcmp(summary->database, "rewound") == 0)
		log_warning("the daemon's database has gone back, as after a power failure or "
			    "from a backup; going on after the last time sent");
	if (summary->lost > 0)
		log_warning("%.0f intervals expired on the node before they were sent, and their "
			    "counts are lost",
			    summary->lost);
	if (summary->n_early && push->checkpoint->sent_ms && is_due(push, WARNING_BACKFILL))
		log_warning("samples older than --backfill %s are left out; later samples hold "
			    "their counts",
			    duration_format(push->backfill_ns).text);
	if ((summary->n_moved || llabs(summary->skew_ms) > 60 * INT64_C(1000)) &&
	    is_due(push, WARNING_CLOCK))
		log_warning("the node's clock is %lld s %s the engine's%s",
			    llabs(summary->skew_ms) / 1000,
			    summary->skew_ms < 0 ? "behind" : "ahead of",
			    summary->n_moved
				    ? ", and some samples are sent under another time than "
				      "their own, which is too far ahead or already past"
				    : "");
}

/* Returns 1 if there is more to send at once. After a failure the checkpoint stays as it was. */
static int push_page(struct push *push, struct error *err)
{
	struct checkpoint *next = checkpoint_copy(push->checkpoint);
	struct write_batch batch = { 0 };
	struct page_summary summary = { 0 };
	json_t *page = NULL;
	int status = push->reachable ? 0 : probe(push, err);

	if (status == 0)
		status = fetch_page(push, &page, err);
	if (status == 0)
		status = checkpoint_take(next, page, remote_clock_ms(push->remote), &batch,
					 &summary, err);
	if (status == 0 && batch.n_times) {
		labels_add_if_absent(&push->labels, "instance", summary.host);
		status = send_after(push, &batch, INT64_MIN, err);
		if (status == REMOTE_REJECTED)
			status = send_newer(push, &batch, next, err);
	}
	if (status == REMOTE_TOO_LARGE && batch.n_times > 1) {
		push->limit = batch.n_times / 2;
		status = 1;
	} else if (status == 0) {
		struct checkpoint *before = push->checkpoint;

		warn_about_page(push, &summary);
		push->checkpoint = next;
		next = before;
		status = checkpoint_file_save(push->file, push->checkpoint, err) < 0 ? -EIO
										     : summary.more;
	}
	push->reachable &= status >= 0;
	write_batch_free(&batch);
	checkpoint_free(next);
	json_decref(page);
	return status;
}

static int catch_up(struct push *push, struct error *err)
{
	int status;

	while ((status = push_page(push, err)) > 0)
		continue;
	return status;
}

/* The state file is whole at every moment, so there is nothing to finish. */
static void stop(int signal)
{
	_exit(0);
}

/* libcurl's sentences go on with the time taken, which always differs. */
static bool is_same_failure(const struct error *a, const struct error *b)
{
	const char *after = strstr(a->text, " after ");

	return strncmp(a->text, b->text, after ? (size_t)(after - a->text) : sizeof(a->text)) == 0;
}

_Noreturn static void keep_pushing(struct push *push)
{
	struct error err, reported = { 0 };
	int64_t retry_ns = 0;

	signal(SIGTERM, stop);
	signal(SIGINT, stop);
	srand48(getpid() ^ host_now(host_linux(), CLOCK_REALTIME));
	log_info("pushing to %s every %s", remote_name(push->remote),
		 duration_format(push->interval_ns).text);
	for (;;) {
		if (catch_up(push, &err) == 0) {
			if (retry_ns)
				log_info("pushing again, and up to date");
			retry_ns = 0;
			*reported.text = '\0';
		} else {
			if (is_due(push, WARNING_FAILURE) || !is_same_failure(&err, &reported))
				log_warning("%s; trying again", err.text);
			reported = err;
			retry_ns = MIN(MAX(2 * retry_ns, SECOND_NS), LONGEST_RETRY_NS);
		}
		/* Nodes that boot together, or wait for one engine, drift apart. */
		host_sleep(host_linux(),
			   (int64_t)((double)(retry_ns ? retry_ns : push->interval_ns) *
				     (0.8 + 0.2 * drand48())));
	}
}

static int take_options(struct push *push, const struct args *args, struct error *err)
{
	int status = args_duration(args, &option_interval, &push->interval_ns, err);

	if (status == 0 &&
	    (push->interval_ns % SECOND_NS || push->interval_ns > TOTALS_MAX_STEP_NS))
		status = error_mistake(err, "usage",
				       "--interval: it is whole seconds, from 1s to %s",
				       duration_format(TOTALS_MAX_STEP_NS).text);
	if (status == 0)
		status = args_duration(args, &option_backfill, &push->backfill_ns, err);
	if (status == 0 &&
	    (push->backfill_ns < 3 * push->interval_ns || push->backfill_ns > YEAR_NS))
		status = error_mistake(err, "usage",
				       "--backfill: it is from three times --interval to 1y");
	for (size_t i = 0; i < args->n_given && status == 0; i++)
		if (args->given[i].spec == &option_label &&
		    (status = labels_take_option(&push->labels, args->given[i].value, err)) < 0)
			error_prefix(err, "--label");
	labels_add_if_absent(&push->labels, "job", "hwtally");
	return status;
}

static int run_push(const struct args *args, struct error *err)
{
	struct push push = { .interval_ns = TOTALS_DEFAULT_STEP_NS,
			     .backfill_ns = DEFAULT_BACKFILL_NS,
			     .limit = TOTALS_DEFAULT_POINTS };
	int status = take_options(&push, args, err);

	if (status == 0)
		status = remote_open(args->operands[0], args, &push.remote, err);
	if (status == 0)
		status = api_open(args, &push.api, err);
	if (status == 0)
		status = checkpoint_file_open(args_value(args, &option_state), &push.file,
					      &push.checkpoint, err);
	if (status == 0 && !args_value(args, &option_once))
		keep_pushing(&push);
	if (status == 0) {
		double rejected = push.checkpoint->rejected;

		status = catch_up(&push, err);
		if (status == 0 && push.checkpoint->rejected > rejected)
			status = EXIT_FAILURE;
	}
	checkpoint_free(push.checkpoint);
	checkpoint_file_close(push.file);
	api_close(push.api);
	remote_close(push.remote);
	labels_free(&push.labels);
	return status;
}

const struct verb verb_push = {
	.name = "push",
	.operands = "WRITE_URL",
	.summary = "send this node's totals to Prometheus or VictoriaMetrics",
	.description =
		"Sends the series of /metrics by remote write, from the daemon's stored totals.\n"
		"It keeps its place in a state file, and fills in an outage afterwards.\n"
		"Example: hwtally push http://metrics:8428/api/v1/write\n",
	.options = OPTIONS(&option_state, &option_interval, &option_backfill, &option_label,
			   &option_once, REMOTE_OPTIONS),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_push,
};
