/* Loops in assembly language, so that their instructions can be counted on paper. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum loop_kind {
	LOOP_DOUBLE,
	LOOP_SINGLE,
	LOOP_CHAIN, /* integer additions, each of which waits one cycle for the one before */
};

struct loop {
	const char *name;
	bool (*usable)(void); /* NULL if every CPU of the architecture has it */

	/* Runs 1 to 2^24 rounds. Returns the number of additions made, as the loop itself counted
	 * them. */
	double (*run)(uint64_t rounds);
	enum loop_kind kind;
	unsigned int instructions, flops, cycles; /* in each round; 0 if unknown */
};

/* The best of each kind comes first. The array ends with a NULL name. */
extern const struct loop loops[];

const struct loop *loop_find(enum loop_kind kind); /* NULL on other architectures */
