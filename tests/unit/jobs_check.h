/* What the tests of jobs ask of a fake node. Whatever cannot be done fails the test. */
#pragma once

#include "daemon/jobs/job_commands.h"
#include "tests/support/check.h"
#include "tests/unit/jobs_world.h"

#define JOB(id) WORLD_SCOPE "/job_" id
#define STEP "/step_0/user"
#define FLOPS_OF_CPU0 31e6 /* five events, weighted 1, 2, 4, 8 and 16 */

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

extern struct job_list listed; /* by the last list(), job() or row() */

int setup(void **state);
int teardown(void **state);

/* As the route does it: from memory, then from the database. */
size_t list(struct jobs_world *world, const char *id, struct job_viewer viewer);
const struct job_record *job(struct jobs_world *world, const char *id);
struct result row(struct jobs_world *world, const char *id, const char *metric);
double history_count(struct jobs_world *world, const char *scope, const char *metric);

/* Returns the status, and leaves the job's id in id. */
int carry_out(struct jobs_world *world, struct job_command *command, char *id);
int register_run(struct jobs_world *world, int pid, int uid, char *id);
void tell(struct jobs_world *world, const char *id, int64_t uid, bool end);
void restart(struct jobs_world *world, int down_s);
