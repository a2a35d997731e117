/* A profile: a tree of named call stacks with their CPU time. It needs no binary and no source. */
#pragma once

#include "base/strset.h"
#include "model/reason.h"

#include <stdint.h>

#define PROFILE_MOST_FRAMES 30000
#define PROFILE_MOST_NODES 50000 /* in whole stacks, and as many again in shortened ones */
#define PROFILE_MOST_NAME_BYTES (2 << 20)
#define PROFILE_MOST_SOURCE_LINES 2000
#define PROFILE_LONGEST_NAME 1000
#define PROFILE_DEEPEST_STACK 512
#define PROFILE_KERNEL "[kernel]"

enum frame_kind {
	FRAME_LIBRARY,
	FRAME_OWN,    /* the user's code */
	FRAME_LABEL,  /* no code: the name of a process, or a gap in a stack */
	FRAME_WORKER, /* no code: what follows is the stack of a library's own thread */
	N_FRAME_KINDS
};

/* One frame of a stack. Unknown members are NULL or 0. */
struct profile_frame {
	const char *function, *library, *path;
	uint32_t line;
	enum frame_kind kind;
};

/* Node 0 is the root, which has no frame. Every other comes after its parent. */
struct stack_node {
	uint32_t parent, frame;
	double seconds; /* of the stacks that end here */
};

struct source_line {
	const char *path, *text;
	uint32_t line;
};

/* All its strings are printable UTF-8, and lie in names, so that equal ones have one address. */
struct profile {
	struct strset names;
	size_t name_bytes;
	struct profile_frame *frames;
	struct stack_node *nodes;
	struct source_line *source;
	size_t n_frames, n_nodes, n_source;
	struct strset frame_keys, node_keys, source_keys;

	double samples, lost, seconds;
	double reread;	    /* the samples whose caller was read from the process afterwards */
	double mkl_logging; /* CPU seconds of MKL's logging, left out of all else */
	bool shortened;	    /* a limit was reached */
	enum reason reason; /* why there are no stacks, or REASON_NONE */
	char *detail;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile); /* accepts NULL */

/* Copies the strings, and returns the frame's number. Past the limits, the frame is "[other]". */
uint32_t profile_add_frame(struct profile *profile, const struct profile_frame *frame);

/*
 * The frames run from the outermost inward, and there is at least one. Past the limit on nodes only
 * those are kept that the tables of hot spots need.
 */
void profile_add_stack(struct profile *profile, const uint32_t *frames, size_t n, double seconds);

/* Gives up to PROFILE_DEEPEST_STACK frames, outermost first, and returns their number. */
size_t profile_get_stack(const struct profile *profile, size_t node, uint32_t *frames);

/* The index of the innermost frame of the user's code, or n. */
size_t profile_find_caller(const struct profile *profile, const uint32_t *frames, size_t n);

void profile_add_source(struct profile *profile, const char *path, uint32_t line, const char *text);
const char *profile_get_source(const struct profile *profile, const char *path, uint32_t line);

void profile_set_missing(struct profile *profile, enum reason reason, const char *detail);
void profile_merge(struct profile *into, const struct profile *from);
