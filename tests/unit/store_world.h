/* A simulated node that feeds a store, and keeps its own account of what it counted. */
#pragma once

#include "store/query/history.h"
#include "store/write/store.h"
#include "tests/support/check.h"
#include "tests/support/soak.h"

#include <jansson.h>

#define WORLD_START_NS (INT64_C(1798192800) * SECOND_NS) /* 2026-12-25T10:00:00Z */
#define WORLD_AT(seconds) (WORLD_START_NS + (seconds)*SECOND_NS)
#define WORLD_MAX_CPUS 2560

struct world_interval {
	int64_t end_ns;
	double faults, instructions, cycles; /* of the node */
};

struct world {
	char *folder, *path;
	struct store_limits limits;
	struct store *store;
	struct frame *frame;
	uint64_t seed;
	int64_t interval_ns, jitter_ns;
	int ticks_per_flush; /* 0: only when the test says so */

	/* Why a CPU counts no page faults, and no instructions and cycles. */
	uint8_t no_software[WORLD_MAX_CPUS], no_hardware[WORLD_MAX_CPUS];
	struct world_interval *intervals;
	size_t n_intervals;
};

/* cmocka's fixtures: an empty folder, with no store open yet. */
int world_setup(void **state);
int world_teardown(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, world_setup, world_teardown)

void world_forget(
	struct world *world); /* empties the folder and the account; close the store first */

/*
 * Gives the node two sockets of CPUs numbered 0, 3, 6 and so on, with cpu.page_faults, cpu.ipc,
 * faults_per_cycle, power.package, milliwatts, memory.used and an unsupported gpu.busy. With extra
 * it has event.extra too, at 1000 a second on each CPU, and can measure gpu.busy.
 */
void world_configure(struct world *world, int n_cpus, bool extra);

void world_open(struct world *world);
void world_start(struct world *world, int n_cpus); /* configures and opens */
void world_close(struct world *world);		   /* flushes first */
void world_flush(struct world *world);
void world_run(struct world *world, int n_intervals); /* without a store, it only counts */
void world_pass(struct world *world, int64_t ns);     /* downtime, or a step of the clock */

/* Queues a job whose id is its key. A running one comes with a place, and the node's layout. */
void world_report_job(struct world *world, int64_t key, bool ended);

/* What was counted in the intervals that ended after from_ns and up to to_ns. */
struct world_interval world_sum(const struct world *world, int64_t from_ns, int64_t to_ns);

/* The words are as in a URL's query; from defaults to 1970, and to to 2100. */
MUST_CHECK int world_parse(const char *words, struct history_request *request, struct error *err);
int world_answer(const char *path, const struct history_request *request, struct text *json,
		 struct error *err);
MUST_CHECK int world_try(const struct world *world, const char *words, struct text *out,
			 struct error *err);
PRINTF_LIKE(2, 3) json_t *world_ask(const struct world *world, const char *words, ...);

/* The node's page faults in a range, by the history's total. 0 if that is missing. */
double world_stored_faults(const struct world *world, int64_t from_ns, int64_t to_ns);

/* The history holds every page fault since from_ns, but for those lost. */
void world_assert_stored(const struct world *world, int64_t from_ns, double lost);
void world_assert_within_size(const struct world *world);

/* Runs SQL on a connection of its own. Returns the last row's first column, or NaN. */
PRINTF_LIKE(2, 3) double world_sql(const char *path, const char *sql, ...);
off_t world_file_size(const struct world *world, const char *suffix);

size_t answer_points(json_t *answer);
size_t answer_n_series(json_t *answer);
json_t *answer_field(json_t *answer, size_t series, const char *key);
double answer_number(json_t *answer, size_t series, const char *key, size_t point); /* or NaN */
const char *answer_reason(json_t *answer, size_t series, size_t point);		    /* or "" */
int64_t answer_time(json_t *answer, size_t point);
double answer_count(json_t *answer, size_t series); /* the sum of value times seconds */
