/* Collects the hosts' replies, and accounts for those that gave none. */
#include "client/fetch/hosts/host_replies.h"

#include "base/log.h"
#include "client/fetch/job_reader.h"
#include "format/json.h"

#define MOST_CAUSES_IN_ERROR 3

const struct option_spec option_cluster = { "cluster", "URL",
					    "ask Prometheus or VictoriaMetrics about its hosts" };

bool host_replies_is_asked(const struct args *args)
{
	return args_value(args, &option_hosts) || args_value(args, &option_cluster);
}

int host_replies_check_options(const struct args *args, struct error *err)
{
	if (args_value(args, &option_timeout) && !host_replies_is_asked(args))
		return error_mistake(err, "usage", "--timeout is for --hosts and --cluster");
	return 0;
}

struct host_reply *host_replies_add(struct host_replies *all, const char *host)
{
	struct host_reply *reply = ARRAY_PUSH(all->replies, all->n);

	*reply = (struct host_reply){ .host = xstrdup(host) };
	return reply;
}

void host_replies_reject(struct host_reply *reply, int status, const char *reason,
			 const char *detail)
{
	job_list_free(&reply->jobs);
	free(reply->instance);
	series_set_free(&reply->values);
	*reply = (struct host_reply){
		.host = reply->host, .status = status, .reason = reason, .detail = xstrdup(detail)
	};
}

void host_replies_add_offline(struct host_replies *all, const char *host, const char *detail)
{
	host_replies_reject(host_replies_add(all, host), -ENODATA, reason_name(REASON_OFFLINE),
			    detail);
}

static void take_job(void *context, const struct listed_job *job)
{
	struct job_list *jobs = context;

	*ARRAY_PUSH(jobs->records, jobs->n) = job_record_copy(job->record);
}

static int read_jobs(struct host_reply *reply, const struct text *body, struct error *err)
{
	struct job_reader reader;

	job_reader_init(&reader, take_job, &reply->jobs);
	int status = job_reader_feed(&reader, body->data ?: "", body->length, err)
			     ?: job_reader_end(&reader, err);

	reply->untracked = reader.untracked;
	reply->instance = xstrdup(reader.instance);
	job_reader_free(&reader);
	return status;
}

static int read_job(struct host_reply *reply, const struct text *body, struct error *err)
{
	struct job_record *record = job_record_from_json(body->data ?: "");

	if (!record)
		return reply_reject("it is not a report", err);
	*ARRAY_PUSH(reply->jobs.records, reply->jobs.n) = record;
	return 0;
}

/* kind is NULL unless the replies are values. */
static void collect(struct host_replies *all, struct fanout *fanout,
		    const struct api_request *request, const enum series_set_kind *kind, bool list)
{
	fanout_ask_all(fanout, request);
	/* Parsing comes afterwards, so that it takes none of the time of a slower node. */
	while (fanout_next(fanout))
		continue;
	for (size_t i = 0; i < fanout->n; i++) {
		struct fanout_node *node = &fanout->nodes[i];
		struct host_reply *reply = host_replies_add(all, node->name);

		if (node->status == 0)
			node->status = kind ? series_set_from_json(&reply->values, *kind,
								   &node->body, &node->err)
					    : (list ? read_jobs : read_job)(reply, &node->body,
									    &node->err);
		if (node->status < 0)
			host_replies_reject(reply, node->status, fanout_reason(node->status),
					    node->err.text);
		text_free(&node->body);
	}
}

int host_replies_ask_values(struct host_replies *all, const struct args *args,
			    const struct api_request *request, enum series_set_kind kind,
			    int64_t timeout_ns, struct error *err)
{
	struct fanout fanout;
	int status = fanout_open(&fanout, args, timeout_ns, err);

	if (status == 0)
		collect(all, &fanout, request, &kind, false);
	fanout_close(&fanout);
	return status;
}

static void free_reply(struct host_reply *reply)
{
	free(reply->host);
	free(reply->detail);
	series_set_free(&reply->values);
	job_list_free(&reply->jobs);
	free(reply->instance);
}

/* A job's report has no instance, so the daemon's status is asked for that. */
static void ask_instances(const struct host_replies *all, struct fanout *fanout)
{
	for (size_t i = 0; i < all->n && all->n > 1; i++)
		if (!all->replies[i].reason && !all->replies[i].instance)
			fanout_ask(fanout, &fanout->nodes[i],
				   &(struct api_request){ "/v1/status" });
	for (struct fanout_node *node; (node = fanout_next(fanout));) {
		json_t *status = NULL;

		if (node->status == 0 && reply_parse(&node->body, &status, &node->err) == 0)
			all->replies[node - fanout->nodes].instance =
				xstrdup(reply_string(status, "instance"));
		json_decref(status);
		text_free(&node->body);
	}
}

static void drop_repeats(struct host_replies *all)
{
	struct strset instances = { 0 };
	size_t n = 0;

	ARRAY_FOR_EACH(reply, all->replies, all->n) {
		const char *instance = reply->instance;

		if (!instance || strset_add_new(&instances, instance)) {
			all->replies[n++] = *reply;
			continue;
		}
		log_warning("%s is a daemon that --hosts has named already", reply->host);
		free_reply(reply);
	}
	all->n = n;
	strset_free(&instances);
}

int host_replies_ask_distinct(struct host_replies *all, const struct args *args,
			      const struct api_request *request, bool list, struct error *err)
{
	struct fanout fanout;
	int status = fanout_open(&fanout, args, HOST_REPLY_TIMEOUT_NS, err);

	if (status == 0) {
		collect(all, &fanout, request, NULL, list);
		ask_instances(all, &fanout);
		drop_repeats(all);
	}
	fanout_close(&fanout);
	return status;
}

void host_replies_explain(const struct host_replies *all, const char *between,
			  struct strset *sentences)
{
	struct strset causes = { 0 }, *hosts = xcalloc(all->n, sizeof(*hosts));

	for (size_t i = 0; i < all->n; i++)
		if (all->replies[i].reason)
			strset_add(&hosts[strset_add(&causes, all->replies[i].detail)],
				   all->replies[i].host);
	for (size_t i = 0; i < causes.n; i++) {
		struct text sentence = { 0 };

		hostlist_fold(&hosts[i], &sentence);
		text_printf(&sentence, "%s%s", between, causes.list[i]);
		strset_add(sentences, sentence.data);
		text_free(&sentence);
		strset_free(&hosts[i]);
	}
	strset_free(&causes);
	free(hosts);
}

int host_replies_require_one(const struct host_replies *all, struct error *err)
{
	struct strset sentences = { 0 };
	struct text causes = { 0 };

	for (size_t i = 0; i < all->n; i++)
		if (!all->replies[i].reason)
			return 0;
	for (size_t i = 0; i < all->n; i++)
		if (all->replies[i].status == -EINVAL)
			return error_mistake(err, "refused", "%s", all->replies[i].detail);
	host_replies_explain(all, ": ", &sentences);
	for (size_t i = 0; i < sentences.n && i < MOST_CAUSES_IN_ERROR; i++)
		text_printf(&causes, "; %s", sentences.list[i]);
	int status = all->n ? error_say(err, -EIO, "no host answered%s%s", causes.data,
					sentences.n > MOST_CAUSES_IN_ERROR ? "; and more" : "")
			    : 0;

	text_free(&causes);
	strset_free(&sentences);
	return status;
}

void host_replies_list(const struct host_replies *all, struct series_set *set)
{
	struct text folded = { 0 };

	set->several = true;
	ARRAY_FOR_EACH(reply, all->replies, all->n) {
		if (reply->reason)
			*ARRAY_PUSH(set->failed, set->n_failed) =
				(struct failed_host){ .host = reply->host,
						      .reason = reply->reason,
						      .detail = reply->detail };
		else
			strset_add(&set->answered, reply->host);
	}
	hostlist_fold(&set->answered, &folded);
	set->host = series_set_keep(set, folded.data);
	text_free(&folded);
}

int host_replies_finish(struct host_replies *all, int status)
{
	struct strset sentences = { 0 };

	if (status >= 0)
		host_replies_explain(all, ": ", &sentences);
	for (size_t i = 0; i < sentences.n; i++)
		log_message(all->discovered ? LOG_WARNING : LOG_ERR, "%s", sentences.list[i]);
	if (sentences.n && !all->discovered)
		status = EXIT_FAILURE;
	strset_free(&sentences);
	host_replies_free(all);
	return status;
}

void host_replies_free(struct host_replies *all)
{
	for (size_t i = 0; i < all->n; i++)
		free_reply(&all->replies[i]);
	free(all->replies);
	*all = (struct host_replies){ 0 };
}
