/* Requests to many daemons at once, with libcurl's multi interface. */
#include "client/fetch/hosts/fanout.h"

#include <sys/param.h>
#include <sys/resource.h>

#define SPARE_DESCRIPTORS 32
#define DESCRIPTORS_PER_NODE 3 /* a connection, and a pair while its name is looked up */

const struct option_spec option_hosts = { "hosts", "LIST",
					  "ask several daemons at once, such as 'n[01-16]'", 0,
					  true };
const struct option_spec option_timeout = { "timeout", "DURATION",
					    "give up on a host or a cluster after this long" };

/* The usual soft limit, 1024, is for programs that use select(). */
static int allow_descriptors(size_t n_nodes, struct error *err)
{
	rlim_t needed = DESCRIPTORS_PER_NODE * n_nodes + SPARE_DESCRIPTORS;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = MAX(limit.rlim_cur, needed);
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
		return error_say(err, -EMFILE,
				 "%zu hosts need %ju open files, but 'ulimit -Hn' allows %ju",
				 n_nodes, (uintmax_t)needed, (uintmax_t)limit.rlim_max);
	return 0;
}

int fanout_list(struct hostlist *hosts, const struct args *args, struct error *err)
{
	int status = hostlist_parse(hosts, args_value(args, &option_hosts), err);

	if (status < 0)
		error_prefix(err, "--hosts");
	return status;
}

int fanout_open(struct fanout *fleet, const struct args *args, int64_t timeout_ns,
		struct error *err)
{
	*fleet = (struct fanout){ .timeout_ns = timeout_ns };
	STAILQ_INIT(&fleet->finished);
	if (args_value(args, &option_url))
		return error_mistake(err, "usage", "give either --hosts or --url, not both");
	int status = args_duration(args, &option_timeout, &fleet->timeout_ns, err);

	if (status < 0 || (status = fanout_list(&fleet->hosts, args, err)) < 0)
		return status;
	fleet->n = fleet->hosts.names.n;
	fleet->nodes = xcalloc(fleet->n, sizeof(*fleet->nodes));
	fleet->apis = xcalloc(fleet->n, sizeof(*fleet->apis));
	for (size_t i = 0; i < fleet->n; i++)
		fleet->nodes[i].name = fleet->hosts.names.list[i];
	fleet->multi = curl_multi_init();
	curl_multi_setopt(fleet->multi, CURLMOPT_MAXCONNECTS, (long)fleet->n);
	status = api_open_each(args, fleet->hosts.urls, fleet->n, fleet->apis, err);
	return status < 0 ? status : allow_descriptors(fleet->n, err);
}

static void finish(struct fanout *fleet, struct fanout_node *node, CURLcode result)
{
	curl_multi_remove_handle(fleet->multi, api_handle(node->call));
	node->status = api_end(node->call, result);
	if (result == CURLE_OPERATION_TIMEDOUT)
		node->status = error_say(&node->err, -ETIMEDOUT, "no answer within %s",
					 duration_format(fleet->timeout_ns).text);
	node->call = NULL;
	node->busy = false;
	fleet->n_busy--;
}

void fanout_close(struct fanout *fleet)
{
	for (size_t i = 0; i < fleet->n; i++) {
		if (fleet->nodes[i].busy)
			finish(fleet, &fleet->nodes[i], CURLE_ABORTED_BY_CALLBACK);
		text_free(&fleet->nodes[i].body);
		api_close(fleet->apis[i]);
	}
	curl_multi_cleanup(fleet->multi);
	hostlist_free(&fleet->hosts);
	free(fleet->nodes);
	free(fleet->apis);
	*fleet = (struct fanout){ 0 };
}

void fanout_ask(struct fanout *fleet, struct fanout_node *node, const struct api_request *request)
{
	long limit_ms = (long)MAX(fleet->timeout_ns / MS_NS, 1);

	if (node->busy)
		return;
	node->call = api_begin(fleet->apis[node - fleet->nodes], request, REPLY_JSON, &node->body,
			       &node->err);
	CURL *curl = api_handle(node->call);

	curl_easy_setopt(curl, CURLOPT_PRIVATE, node);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, limit_ms);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Otherwise giving up on a node waits for the name server, and so does every other node. */
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
	curl_multi_add_handle(fleet->multi, curl);
	node->busy = true;
	fleet->n_busy++;
}

void fanout_ask_all(struct fanout *fleet, const struct api_request *request)
{
	for (size_t i = 0; i < fleet->n; i++)
		fanout_ask(fleet, &fleet->nodes[i], request);
}

/* All messages are taken first, since removing a handle walks those that libcurl still holds. */
static struct fanout_node *take_finished(struct fanout *fleet)
{
	int n_left;

	for (const CURLMsg *message; (message = curl_multi_info_read(fleet->multi, &n_left));) {
		char *private = NULL;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
		struct fanout_node *node = (void *)private;

		node->result = message->data.result;
		STAILQ_INSERT_TAIL(&fleet->finished, node, link);
	}
	struct fanout_node *first = STAILQ_FIRST(&fleet->finished);

	if (first) {
		STAILQ_REMOVE_HEAD(&fleet->finished, link);
		finish(fleet, first, first->result);
	}
	return first;
}

struct fanout_node *fanout_poll(struct fanout *fleet, int64_t wait_ns, int fd)
{
	struct curl_waitfd input = { fd, CURL_WAIT_POLLIN };
	struct fanout_node *node = take_finished(fleet);
	int n_running;

	if (node)
		return node;
	curl_multi_poll(fleet->multi, &input, fd >= 0, (int)(MIN(MAX(wait_ns, 0), HOUR_NS) / MS_NS),
			NULL);
	curl_multi_perform(fleet->multi, &n_running);
	return take_finished(fleet);
}

struct fanout_node *fanout_next(struct fanout *fleet)
{
	struct fanout_node *node = NULL;

	while (!node && fleet->n_busy)
		node = fanout_poll(fleet, SECOND_NS, -1);
	return node;
}

const char *fanout_reason(int status)
{
	switch (status) {
	case -ETIMEDOUT:
		return "timeout";
	case API_NO_DAEMON:
		return "unreachable";
	case API_DENIED:
		return "denied";
	case -EINVAL:
		return "refused";
	default:
		return "failed";
	}
}
