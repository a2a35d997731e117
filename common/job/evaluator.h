/*
 * A job's values: the fold over its own frames, and over the rows of the node that it holds. The
 * deltas may come from a ring, from the database or from a client's own counters.
 */
#pragma once

#include "job/gpu_follower.h"
#include "job/record.h"

/* The CPUs that a job had from a wall time until its next segment. They may be none. */
struct job_segment {
	int64_t from_ns;
	struct idset cpus;
	bool owned;
};

void job_segments_free(struct job_segment *segments, size_t n);

/* All zero is ready. It keeps its plans from one delta to the next. */
struct job_evaluator {
	struct plan *own_plan, *node_plan;
	struct job_segment planned; /* of node_plan */
	struct idset planned_gpus;
	bool planned_gpus_own, planned_gpus_shared;
	bool *shared; /* for each of its outputs */
};

/* It leaves the evaluator ready. */
void job_evaluator_free(struct job_evaluator *evaluator);

/* What an evaluator must know of a job, to tell its part of the node. */
struct job_share {
	const struct job_segment *segment;
	const struct job_gpus *gpus;
	struct hold_period period; /* it gets the GPUs that it holds throughout */
	const struct layout *own;  /* of the job's own frames; NULL if it has none */
};

/* The result's sentence lives as long as the delta's layout. */
typedef void job_result_fn(void *context, const struct metric *metric, struct result *result);

/* Each passes on the job's values in one delta: of its own frames, and of the node's. */
void job_evaluate_own(struct job_evaluator *evaluator, struct layout *layout,
		      const struct delta *delta, job_result_fn *take, void *context);
void job_evaluate_node(struct job_evaluator *evaluator, struct job_share share,
		       struct layout *layout, const struct delta *delta, job_result_fn *take,
		       void *context);

/* Adds a later result to a record's row. A ratio stays the ratio of the sums. */
void job_add_result(void *record, const struct metric *metric, struct result *result);

/*
 * Why a job can have no value of a metric, which is the node's or else its own. Without a reason if
 * it can have one.
 */
struct result job_why_missing(const struct metric *metric, const struct layout *own, bool owned);

/*
 * The same for what the job's GPUs have to do with it. Without a layout, the answer is about any
 * part of the period. The follower may be NULL; the sentence lives until its next update.
 */
struct result job_why_no_gpu(struct job_share share, const struct gpu_follower *follower,
			     const struct metric *metric, const struct layout *layout);

/* The three rules of job_evaluate_node(), for a caller that plans its own queries. */

bool job_takes_from_node(const struct metric *metric, const struct layout *own, bool owned);

/* The part of the node that the job touches; not narrow if that is none. For scope_free(). */
struct scope job_scope(struct job_share share, const struct topology *topology);

/* Whether others than the job can have contributed to the node's value in that scope. */
bool job_shares(struct job_share share, const struct metric *metric,
		const struct topology *topology);

/* Of named devices, a job gets the node's traffic, but no state such as a file system's size. */
bool job_can_have(const struct metric *metric);

/* As catalog_select(), but by default without the metrics that no job can have. */
MUST_CHECK int job_select_metrics(const struct catalog *catalog, const char *list,
				  const struct metric ***out, size_t *n, struct error *err);
