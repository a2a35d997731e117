/*
 * The GPU values of a run without a daemon. No driver is asked for anything until a process of the
 * command has opened a GPU, so other commands pay nothing, and no GPU is woken or kept from a
 * reset.
 */
#pragma once

#include "client/run/process_tree.h"
#include "job/record.h"

struct run_gpus;

/* NULL on a node without GPUs, which the others accept. The tree must outlive it. */
struct run_gpus *run_gpus_new(const struct process_tree *tree);
void run_gpus_free(struct run_gpus *gpus);

/* Does what is due. Returns when to call it again on CLOCK_MONOTONIC, or INT64_MAX. */
int64_t run_gpus_work(struct run_gpus *gpus);

/* Sets the rows of the GPU metrics, for the time since the last such call. */
void run_gpus_set_interval(struct run_gpus *gpus, struct job_record *values);

/* Sets them for the whole run, and gives its report the GPUs and their faults. */
void run_gpus_finish(struct run_gpus *gpus, struct job_record *values, struct job_record *report);
