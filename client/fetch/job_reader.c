/* The list around the reports, and what a list adds to each. */
#include "client/fetch/job_reader.h"

#include "client/fetch/reply.h"

#include <string.h>

#define JOB_DEPTH 2

static void free_job(struct listed_job *job)
{
	job_record_free(job->record);
	free(job->host);
	*job = (struct listed_job){ 0 };
}

static int take_of_jobs(struct job_reader *reader, const struct json_item *item, struct error *err)
{
	struct listed_job *job = &reader->job;

	if (item->depth > JOB_DEPTH) {
		report_reader_take(&reader->report, item);
		if (item->depth == JOB_DEPTH + 1 && strcmp(item->key, "host") == 0)
			string_replace(&job->host, xstrdup(json_item_string(item)));
		return 0;
	}
	if (item->type == JSON_ITEM_OBJECT) {
		report_reader_init(&reader->report, JOB_DEPTH);
		return 0;
	}
	if (item->type != JSON_ITEM_END || !(job->record = report_reader_finish(&reader->report)))
		return error_say(err, -EBADMSG, "one of its jobs is not a report");
	reader->take(reader->context, job);
	free_job(job);
	return 0;
}

static void take_member(struct job_reader *reader, const struct json_item *item)
{
	reader->member = item->type != JSON_ITEM_ARRAY	    ? LIST_OTHER
			 : strcmp(item->key, "jobs") == 0   ? LIST_JOBS
			 : strcmp(item->key, "failed") == 0 ? LIST_FAILED
							    : LIST_OTHER;
	reader->has_jobs |= reader->member == LIST_JOBS;
	if (strcmp(item->key, "untracked") == 0)
		reader->untracked = json_item_number(item);
	else if (strcmp(item->key, "instance") == 0)
		string_replace(&reader->instance, xstrdup(json_item_string(item)));
}

static int take_item(void *context, const struct json_item *item, struct error *err)
{
	struct job_reader *reader = context;

	if (item->depth < JOB_DEPTH)
		take_member(reader, item);
	else if (reader->member == LIST_JOBS)
		return take_of_jobs(reader, item, err);
	else if (reader->member == LIST_FAILED)
		reader->n_failed += item->depth == JOB_DEPTH && item->type != JSON_ITEM_END;
	return 0;
}

void job_reader_init(struct job_reader *reader, listed_job_fn *take, void *context)
{
	*reader = (struct job_reader){ .parser = json_reader_new(take_item, reader),
				       .take = take,
				       .context = context };
}

void job_reader_free(struct job_reader *reader)
{
	if (reader->report.record)
		job_record_free(report_reader_finish(&reader->report));
	free_job(&reader->job);
	json_reader_free(reader->parser);
	free(reader->instance);
}

int job_reader_feed(struct job_reader *reader, const char *bytes, size_t n, struct error *err)
{
	struct error problem;

	return json_reader_feed(reader->parser, bytes, n, &problem) < 0
		       ? reply_reject(problem.text, err)
		       : 0;
}

int job_reader_end(struct job_reader *reader, struct error *err)
{
	struct error problem;

	if (json_reader_end(reader->parser, &problem) < 0)
		return reply_reject(problem.text, err);
	return reader->has_jobs ? 0 : reply_reject("it has no list of jobs", err);
}
