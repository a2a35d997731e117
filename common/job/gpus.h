/* The GPUs of a job, by PCI address since their numbers can shift, and their faults. */
#pragma once

#include "base/error.h"
#include "base/idset.h"
#include "base/text.h"
#include "model/topology.h"

#define JOB_MAX_GPUS 64
#define JOB_MAX_HOLDS 512
#define JOB_MAX_FAULTS 100
#define GPU_ADDRESS_SIZE 20

/* Why a job gets a GPU's values. */
enum hold_basis {
	HOLD_GIVEN,   /* its scheduler named the GPU */
	HOLD_USED,    /* one of its processes was seen there */
	HOLD_ASSUMED, /* the driver does not tell who uses the GPU */
	N_HOLD_BASES
};

extern const char *const hold_basis_names[N_HOLD_BASES];

/* A time in which a job gets one GPU's values. */
struct gpu_hold {
	char address[GPU_ADDRESS_SIZE];
	enum hold_basis basis;
	int64_t from_ns, to_ns; /* wall times; 0 for the job's start, and for its end */
};

/* All zero is a job on a node without GPUs. */
struct job_gpus {
	char **addresses; /* of all that it was given or has used */
	size_t n;
	bool shared; /* another job or process had one of them while this job did */

	/*
	 * The first release kept no holds. Its jobs have the GPUs of those addresses throughout, or
	 * else all of the node's.
	 */
	bool has_holds;
	struct gpu_hold *holds;
	size_t n_holds;
};

/* Between two wall times. */
struct hold_period {
	int64_t from_ns, to_ns;
};

/* For the holds that have not ended, whatever the clock says. */
#define HOLDS_OF_NOW ((struct hold_period){ .from_ns = INT64_MAX, .to_ns = INT64_MAX })

/* Takes one address such as "0000:3b:00.0", also in the spelling of nvidia-smi. */
MUST_CHECK int job_gpus_add(struct job_gpus *gpus, const char *address, struct error *err);

/* The same for a comma list, which may be empty. */
MUST_CHECK int job_gpus_parse(struct job_gpus *gpus, const char *list, struct error *err);

/* Adds a hold that has not ended, and returns it; or NULL if there is no room. */
struct gpu_hold *job_gpus_hold(struct job_gpus *gpus, const char *address, enum hold_basis basis,
			       int64_t from_ns);

/* Gives a job without holds the ones that mean the same as its addresses did, up to a wall time. */
void job_gpus_start_holds(struct job_gpus *gpus, const struct topology *topology, int64_t until_ns);

struct job_gpus job_gpus_copy(const struct job_gpus *gpus);
void job_gpus_free(struct job_gpus *gpus);

bool job_gpus_overlap(const struct job_gpus *a, const struct job_gpus *b);

/* A hold on that GPU that lasts through the whole period, or NULL. */
struct gpu_hold *job_gpus_find(const struct job_gpus *gpus, const char *address,
			       struct hold_period period);

/* Whether the job has any hold in any part of the period, or is of the first release. */
bool job_gpus_may_have_any(const struct job_gpus *gpus, struct hold_period period);

/*
 * Moves on to the period that starts at this one's end, and lasts until a hold begins or ends, but
 * at most until end_ns. False if nothing is left.
 */
bool job_gpus_next_period(const struct job_gpus *gpus, int64_t end_ns, struct hold_period *period);

/*
 * Adds the numbers of the GPUs whose values the job gets for the whole period. Returns whether they
 * are its own, and not only assumed to be.
 */
bool job_gpus_number(const struct job_gpus *gpus, struct hold_period period,
		     const struct topology *topology, struct idset *numbers);

/* An Xid error. */
struct gpu_fault {
	int64_t time_ns; /* when it was noticed, by the wall clock */
	unsigned int xid;
	int gpu;       /* its number at that time */
	char host[68]; /* "" unless the report was merged */
};

/* All zero is empty. Free the list. */
struct gpu_faults {
	struct gpu_fault *list;
	size_t n;
};

/* Keeps the first JOB_MAX_FAULTS. Returns whether it kept this one. */
bool gpu_faults_add(struct gpu_faults *faults, const struct gpu_fault *fault);

/* How often a GPU has had the Xid error of one code, since the daemon's start. */
struct xid_count {
	char address[GPU_ADDRESS_SIZE];
	unsigned int xid;
	uint64_t count;
};

/* Appends the members of a report. */
void job_gpus_add_json(const struct job_gpus *gpus, const struct gpu_faults *faults,
		       struct text *out);
