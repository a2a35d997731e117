/* Asks Prometheus or VictoriaMetrics, and spells selectors for them. */
#include "client/fetch/cluster/prom_api.h"

#include "base/host.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define USUAL_TIMEOUT_NS MINUTE_NS
#define LONGEST_HOST_MATCHER 2048 /* proxies and engines limit the length of a query */

int prom_api_open(struct prom_api *engine, const struct args *args, struct error *err)
{
	*engine = (struct prom_api){ .timeout_ns = USUAL_TIMEOUT_NS,
				     .now_ns = host_now(host_linux(), CLOCK_REALTIME) };
	if (args_value(args, &option_url))
		return error_mistake(err, "usage", "give either --cluster or --url, not both");
	int status = args_duration(args, &option_timeout, &engine->timeout_ns, err);

	if (status == 0 && args_value(args, &option_hosts))
		status = fanout_list(&engine->hosts, args, err);
	return status < 0 ? status : api_open_other(args, &option_cluster, &engine->api, err);
}

void prom_api_close(struct prom_api *engine)
{
	api_close(engine->api);
	hostlist_free(&engine->hosts);
	strset_free(&engine->warnings);
}

static void pass_on_warnings(struct prom_api *engine, const struct prom_reply *reply)
{
	const char *warnings = reply->partial ? "its answer is partial" : reply->warnings.data;

	if (warnings && *warnings && strset_add_new(&engine->warnings, warnings))
		log_warning("the engine warns: %s", warnings);
}

static int read_reply(struct prom_api *engine, struct prom_reply *reply, long http,
		      struct error *err)
{
	const char *name = api_name(engine->api);
	int status = 0;

	prom_reply_parse(reply);
	if (http == 401 || http == 403)
		status = error_say(err, API_DENIED,
				   "%s refuses the query, with HTTP status %ld; see --token-file",
				   name, http);
	else if (reply->error_type && reply->error)
		status = error_say(err, -EIO, "%s cannot answer: %s", name, reply->error);
	else if (http != 200 || !reply->has_results)
		status = error_say(err, -EPROTO,
				   "%s does not seem to be the base URL of Prometheus or "
				   "VictoriaMetrics: /api/v1/query gave an unexpected reply, with "
				   "HTTP status %ld",
				   name, http);
	pass_on_warnings(engine, reply);
	return status;
}

int prom_api_query(struct prom_api *engine, const char *query, int64_t time_ns,
		   struct prom_reply *reply, struct error *err)
{
	char time[32];
	long http = 0;

	*reply = (struct prom_reply){ 0 };
	snprintf(time, sizeof(time), "%" PRId64 ".%03d", time_ns / SECOND_NS,
		 (int)(time_ns % SECOND_NS / MS_NS));
	/* Without nocache, VictoriaMetrics would answer for a time 30 s earlier. */
	const struct api_request request = {
		"/api/v1/query", { { "query", query }, { "time", time }, { "nocache", "1" } }
	};
	/* Any type will do: VictoriaMetrics sends raw samples as application/stream+json. */
	struct api_call *call = api_begin(engine->api, &request, "", &reply->body, err);
	CURL *curl = api_handle(call);

	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(engine->timeout_ns / MS_NS, 1));
	CURLcode outcome = curl_easy_perform(curl);

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http);
	int status = api_end(call, outcome);

	if (outcome == CURLE_OK)
		status = read_reply(engine, reply, http, err);
	else if (outcome == CURLE_OPERATION_TIMEDOUT)
		status = error_say(err, -ETIMEDOUT, "%s has not answered within %s; see --timeout",
				   api_name(engine->api), duration_format(engine->timeout_ns).text);
	else if (status == API_NO_DAEMON)
		error_prefix(err, "no engine answers at %s", api_name(engine->api));
	if (status < 0)
		prom_reply_free(reply);
	return status;
}

int prom_api_lacks_samples(const struct prom_api *engine, int64_t from_ns, int64_t to_ns,
			   struct error *err)
{
	return error_say(err, -ENODATA, "%s has no samples of hwtally from %s to %s",
			 api_name(engine->api), timestamp_format(from_ns).text,
			 timestamp_format(to_ns).text);
}

char *prom_api_host_of(const struct prom_api *engine, const struct prom_result *result)
{
	const char *instance = prom_result_label(result, ENGINE_HOST_LABEL);
	char *host = xstrdup(instance ? instance : "unnamed"), *port = strrchr(host, ':');

	if (!engine->hosts.names.n || strset_has(&engine->hosts.names, host))
		return host;
	/* Unless it is told otherwise, a scraper calls a node HOST:PORT. */
	if (port)
		*port = '\0';
	if (strset_has(&engine->hosts.names, host))
		return host;
	free(host);
	return NULL;
}

static void add_choices(struct text *pattern, const struct strset *texts)
{
	text_add(pattern, "");
	for (size_t i = 0; i < texts->n; i++) {
		text_add(pattern, i ? "|" : "");
		for (const char *c = texts->list[i]; *c; c++)
			text_printf(pattern, "%s%c", strchr("\\.+*?()|[]{}^$", *c) ? "\\" : "", *c);
	}
}

void prom_api_match(struct text *selector, const char *label, const struct strset *texts)
{
	struct text pattern = { 0 };

	add_choices(&pattern, texts);
	text_printf(selector, ",%s=~", label);
	text_add_label(selector, pattern.data);
	text_free(&pattern);
}

void prom_api_match_prefixes(struct text *selector, const char *label,
			     const struct strset *prefixes)
{
	struct text pattern = { 0 };

	text_add(&pattern, "|(");
	add_choices(&pattern, prefixes);
	text_add(&pattern, ").*");
	text_printf(selector, ",%s=~", label);
	text_add_label(selector, prefixes->n ? pattern.data : "");
	text_free(&pattern);
}

/* This matcher only saves work: prom_api_host_of() decides which series are kept. */
void prom_api_match_hosts(struct text *selector, const struct strset *hosts)
{
	struct text pattern = { 0 };

	text_add(&pattern, "(");
	add_choices(&pattern, hosts);
	text_add(&pattern, ")(:[0-9]+)?");
	if (hosts->n && pattern.length <= LONGEST_HOST_MATCHER) {
		text_add(selector, "," ENGINE_HOST_LABEL "=~");
		text_add_label(selector, pattern.data);
	}
	text_free(&pattern);
}
