/* What the tests of jobs ask of a fake node. */
#include "tests/unit/jobs_check.h"

#include "store/query/history.h"

#include <stdio.h>

struct job_list listed;

int setup(void **state)
{
	*state = jobs_world_new(8);
	jobs_world_start(*state);
	return 0;
}

int teardown(void **state)
{
	job_list_free(&listed);
	jobs_world_free(*state);
	return 0;
}

size_t list(struct jobs_world *world, const char *id, struct job_viewer viewer)
{
	struct job_filter filter;
	struct error err;

	job_list_free(&listed);
	assert_ok(job_filter_parse(&filter, &(struct job_words){ .limit = "10000" }, 0, &err));
	filter.viewer = viewer;
	snprintf(filter.id, sizeof(filter.id), "%s", id);
	jobs_list(world->daemon.jobs, &filter, &listed);
	assert_ok(job_table_list(world->db_path, &filter, &listed, NULL, NULL, &err));
	return listed.n;
}

const struct job_record *job(struct jobs_world *world, const char *id)
{
	check_that(list(world, id, (struct job_viewer){ true }) > 0, "there is no job %s", id);
	return *listed.records;
}

struct result row(struct jobs_world *world, const char *id, const char *metric)
{
	const struct job_row *found = job_record_find(job(world, id), metric);

	check_that(found, "there is no row %s", metric);
	return found->result;
}

double history_count(struct jobs_world *world, const char *scope, const char *metric)
{
	struct history_words words = { metric, .scope = scope, .total = "yes" };
	struct history_request request;
	struct series_set answer = { 0 };
	struct error err;

	jobs_world_flush(world);
	assert_ok(history_request_parse(&request, &words,
					host_now(&world->fake->host, CLOCK_REALTIME),
					TIMESTAMP_ZONE_REQUIRED, &err));
	assert_ok(history_answer(world->db_path, &request, &answer, &err));

	const struct series *series = answer.series;
	double count = answer.n_series && answer.n_points && series->additive && !series->reason
			       ? series->results->count
			       : NAN;

	series_set_free(&answer);
	history_request_free(&request);
	return count;
}

int carry_out(struct jobs_world *world, struct job_command *command, char *id)
{
	jobs_submit(world->daemon.jobs, command);
	jobs_step(world->daemon.jobs, false);
	int status = command->status;

	if (id && command->report)
		memcpy(id, command->report->id, JOB_ID_SIZE);
	job_command_release(command);
	return status;
}

int register_run(struct jobs_world *world, int pid, int uid, char *id)
{
	struct job_command *command = job_command_new();

	command->caller.uid = uid;
	command->caller_pid = 1000;
	command->pid = pid;
	return carry_out(world, command, id);
}

void tell(struct jobs_world *world, const char *id, int64_t uid, bool end)
{
	struct job_command *command = job_command_new();

	command->caller.all = true;
	command->uid = uid;
	command->end = end;
	snprintf(command->id, sizeof(command->id), "%s", id);
	assert_int_equal(carry_out(world, command, NULL), 0);
}

void restart(struct jobs_world *world, int down_s)
{
	jobs_world_stop(world);
	fake_host_advance(world->fake, down_s * SECOND_NS);
	jobs_world_start(world);
}
