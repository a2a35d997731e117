/* Finds the reports of a job by its id. */
#include "client/report/lookup.h"

#include "base/host.h"
#include "base/ini_text.h"
#include "base/paths.h"
#include "client/api.h"

#include <glob.h>
#include <string.h>

static int take_setting(void *context, const struct ini_entry *entry, struct error *err)
{
	if (strcasecmp(entry->section, "jobs") == 0 && strcasecmp(entry->key, "report_dir") == 0)
		string_replace(context, *entry->value ? xstrdup(entry->value) : NULL);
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
	struct text body = { 0 };
	struct error ignored;
	json_t *reply = NULL;
	char *folder = NULL;

	if (api_fetch(api, &request, REPLY_JSON, &body, &ignored) == 0 &&
	    reply_parse(&body, &reply, &ignored) == 0)
		folder = xstrdup(reply_string(reply, "report_dir"));
	json_decref(reply);
	text_free(&body);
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

static int ask_for_job(struct api *api, const char *id, struct summary **out, struct error *err)
{
	struct text route = { 0 }, body = { 0 };

	text_add(&route, "/v1/jobs/");
	for (const char *c = id; *c; c++)
		text_printf(&route, strchr("[]+", *c) ? "%%%02X" : "%c", *c);
	int status = api_fetch(api, &(struct api_request){ route.data }, REPLY_JSON, &body, err);

	if (status == 0 && (status = summary_parse(body.length ? body.data : "", out, err)) < 0)
		error_prefix(err, "cannot read the daemon's reply");
	text_free(&route);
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
