/* Samples the stacks of a command and its descendants, for their time in MPI and for a profile. */
#pragma once

#include "model/reason.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct profiler;
struct process_samples;

struct sampled_process {
	pid_t pid, parent;	 /* the parent as at the fork; 0 for the command, or if unknown */
	bool mpi;		 /* it mapped an MPI library */
	uint64_t samples;	 /* of all its threads */
	uint64_t mpi_samples;	 /* those with an MPI library anywhere on the stack */
	uint64_t unsure_samples; /* those whose stack broke off before MPI or the program itself */
	double sample_seconds;	 /* the CPU time that one sample stands for */
};

struct samples_result {
	/* In the order of their forks, ended ones too. Valid until process_samples_close(). */
	const struct sampled_process *processes;
	size_t n_processes;
	uint64_t lost;	/* samples that were dropped; the kernel does not say whose */
	bool user_only; /* this user may not sample the kernel, so system time is in no sample */
	enum reason reason; /* REASON_NONE, or why the samples cannot be used */
	const char *detail;
};

/*
 * The child must be waiting before its exec. A profiler gets all samples, and must outlive the
 * result. If profiler is NULL, sampling starts when a process maps an MPI library.
 * Never NULL: a refusal is in the result. Make all calls from one thread.
 */
struct process_samples *process_samples_open(pid_t child, struct profiler *profiler);

/* Never blocks. Returns the ns after which to call it again at the latest, or INT64_MAX. */
int64_t process_samples_work(struct process_samples *sampling);

/* Readable when process_samples_work() should run sooner; or -1. */
int process_samples_fd(const struct process_samples *sampling);

struct samples_result
process_samples_finish(struct process_samples *sampling);     /* once the child has ended */
void process_samples_close(struct process_samples *sampling); /* accepts NULL */
