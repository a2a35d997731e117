/* Finds the reports of a job by its id. */
#include "client/report/lookup.h"

#include "base/host.h"
#include "base/ini_text.h"
#include "base/paths.h"
#include "client/fetch/cluster/cluster.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

static int take_setting(void *context, const struct ini_entry *entry, struct error *err)
{
	bool none = !*entry->value || strcasecmp(entry->value, "none") == 0;

	if (strcasecmp(entry->section, "jobs") == 0 && strcasecmp(entry->key, "report_dir") == 0)
		string_replace(context, none ? NULL : xstrdup(entry->value));
	return 0;
}

/* The files are the daemon's, which is the one to complain about them. */
static void read_configuration(const char *folder, char **report_dir)
{
	char *pattern = xasprintf("%s/{hwtally.conf,conf.d/*.conf}", folder);
	struct text text = { 0 };
	struct error ignored;
	glob_t files = { 0 };

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		if (host_read_file(host_linux(), files.gl_pathv[i], &text, &ignored) == 0 &&
		    ini_text_parse(files.gl_pathv[i], text.length ? text.data : "", take_setting,
				   report_dir, &ignored) < 0)
			continue;
	globfree(&files);
	text_free(&text);
	free(pattern);
}

static char *ask_for_report_dir(struct api *api)
{
	const struct api_request request = { "/v1/jobs", { { "limit", "1" } } };
	struct error ignored;
	json_t *reply;
	char *folder = NULL;

	if (api_fetch_json(api, &request, &reply, &ignored) == 0)
		folder = xstrdup(reply_string(reply, "report_dir"));
	json_decref(reply);
	return folder;
}

/* api is NULL if no daemon answers. The result may be NULL, and is for free(). */
static char *find_report_dir(struct api *api)
{
	const char *given = getenv("HWTALLY_REPORT_DIR");

	if (given && *given)
		return xstrdup(given);
	char *folder = api ? ask_for_report_dir(api) : NULL;

	if (!folder) {
		char *own = paths_config_dir();

		read_configuration(PATHS_SYSTEM_CONFIG_DIR, &folder);
		read_configuration(own, &folder);
		free(own);
	}
	return folder;
}

static char *route_of(const char *id)
{
	struct text route = { 0 };

	text_add(&route, "/v1/jobs/");
	for (const char *c = id; *c; c++)
		text_printf(&route, strchr("[]+", *c) ? "%%%02X" : "%c", *c);
	return text_take(&route);
}

static int ask_for_job(struct api *api, const char *id, struct summary **out, struct error *err)
{
	char *route = route_of(id);
	struct text body = { 0 };
	int status = api_fetch(api, &(struct api_request){ route }, REPLY_JSON, &body, err);

	if (status == 0)
		status = summary_parse_reply(&body, out, err);
	free(route);
	text_free(&body);
	return status;
}

int lookup_job(const struct args *args, const char *id, struct saved *saved, struct error *err)
{
	size_t before = saved->n + saved->damage.n;
	struct summary *own = NULL;
	struct api *api = NULL;
	struct error refusal;
	int status = api_open(args, &api, err);

	if (status < 0)
		return status;
	status = ask_for_job(api, id, &own, &refusal);

	char *folder = find_report_dir(status == 0 || status == -EINVAL ? api : NULL);

	if (own)
		saved_add(saved, own, "the daemon's report");
	if (folder && !(own && own->record->kind == JOB_RUN))
		saved_read_job(saved, folder, own ? own->record->id : id);
	if (saved->n + saved->damage.n > before)
		status = 0;
	else
		status = error_say(err, -ENOENT, "'%s' is no file, and %s%s; %s", id,
				   folder ? "no such job is saved in " : "no report_dir is set",
				   folder ? folder : "", refusal.text);
	free(folder);
	api_close(api);
	return status;
}

static int gather_job(struct host_replies *all, const struct args *args, const char *id,
		      struct error *err)
{
	struct job_filter filter;
	char *route = route_of(id);
	int status = job_filter_parse(&filter, &(struct job_words){ 0 }, 0, err);

	snprintf(filter.id, sizeof(filter.id), "%s", id);
	if (status == 0)
		status = args_value(args, &option_cluster)
				 ? cluster_jobs(all, args, &filter, "*", err)
				 : host_replies_ask_distinct(
					   all, args, &(struct api_request){ route }, false, err);
	free(route);
	return status;
}

/* A host that does not know the job had no part in it, which is no failure. */
static void take_part(struct saved *saved, struct host_reply *reply)
{
	if (reply->status == -EINVAL)
		reply->reason = NULL;
	if (!reply->jobs.n)
		return;
	struct job_record *record = job_record_copy(*reply->jobs.records);
	char *own_name = record->host;

	record->host = xstrdup(reply->host);
	struct summary *part = summary_new(record);

	summary_complete(part);
	if (own_name)
		strset_add(&part->host_aliases, own_name);
	saved_add(saved, part, reply->host);
	free(own_name);
}

int lookup_job_on_hosts(const struct args *args, const char *id, struct saved *saved,
			struct error *err)
{
	size_t n_before = saved->n;
	struct host_replies all = { 0 };
	struct strset silent = { 0 };

	if (!job_id_is_valid(id))
		return error_mistake(
			err, "usage",
			"'%.80s' is not the id of a job, which --hosts and --cluster need", id);
	int status = gather_job(&all, args, id, err);

	for (size_t i = 0; i < all.n; i++)
		take_part(saved, &all.replies[i]);
	host_replies_explain(&all, " gave no report: ", &silent);
	if (status == 0 && saved->n == n_before)
		status = error_say(err, -ENOENT, "no host has a job '%s' that you may see%s%s", id,
				   silent.n ? "; " : "", silent.n ? silent.list[0] : "");
	strset_add_all(&saved->damage, &silent);
	if (status == 0 && silent.n)
		status = EXIT_FAILURE;
	strset_free(&silent);
	host_replies_free(&all);
	return status;
}
