/* The GPUs that a scheduler gave to a job, by PCI address, since their numbers can shift. */
#pragma once

#include "base/error.h"
#include "base/idset.h"
#include "model/topology.h"

#define JOB_MAX_GPUS 64

/* All zero means that the scheduler has named none. */
struct job_gpus {
	char **addresses;
	size_t n;
	bool shared; /* another job had one of them, at some time in this one's life */
};

/* Takes one address such as "0000:3b:00.0", also in the spelling of nvidia-smi. */
MUST_CHECK int job_gpus_add(struct job_gpus *gpus, const char *address, struct error *err);

/* The same for a comma list, which may be empty. */
MUST_CHECK int job_gpus_parse(struct job_gpus *gpus, const char *list, struct error *err);

struct job_gpus job_gpus_copy(const struct job_gpus *gpus);
void job_gpus_free(struct job_gpus *gpus);

bool job_gpus_overlap(const struct job_gpus *a, const struct job_gpus *b);

/* Whether GPUs are named, and the node has them all. If not, the job gets all GPUs' values. */
bool job_gpus_are_known(const struct job_gpus *gpus, const struct topology *topology);

/* Adds the numbers of the GPUs whose values the job gets. */
void job_gpus_number(const struct job_gpus *gpus, const struct topology *topology,
		     struct idset *numbers);
