/* The rows time.mpi and mpi.share, from the tracer's samples. */
#pragma once

#include "client/profile/process_samples.h"
#include "client/run/ranks.h"

/* For a command that is itself a rank, or that used MPI. Any other gets no such rows. */
void mpi_time_add_whole(struct summary *summary, const struct samples_result *traced);

/* For the processes of the rank that the summary is about. */
void mpi_time_add_rank(struct summary *summary, const struct samples_result *traced,
		       const struct ranks *ranks);
