/*
 * Arithmetic over named operands: numbers, names ('quoted' if they hold a minus sign), + - * /,
 * < and > (which give 0 or 1), brackets, min(a, b), max(a, b) and avg(a).
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define FORMULA_MAX_DEPTH 32   /* of brackets, and of formulas within formulas */
#define FORMULA_MAX_STEPS 1024 /* numbers, names and operators, with other formulas written out */
#define FORMULA_MAX_OPERANDS 64

struct formula_operand {
	char *name;
	bool mean; /* inside avg(): the mean over the rows, where it is otherwise their sum */
};

struct formula {
	struct formula_operand operands[FORMULA_MAX_OPERANDS];
	size_t n_operands;
	struct formula_step *steps;
	size_t n_steps;
	bool linear; /* a weighted sum of its operands, so it adds up over CPUs and over time */
};

/* What a name stands for: an operand, under its full name, or the text of another formula. */
struct formula_meaning {
	const char *operand, *formula;
	const void *context; /* for the names in that formula */
};

/* Returns 0, or a negative errno that formula_compile() passes on. */
typedef int formula_lookup_fn(void *user, const void *context, const char *name,
			      struct formula_meaning *meaning, struct error *err);

MUST_CHECK int formula_compile(const char *text, formula_lookup_fn *lookup, void *user,
			       const void *context, struct formula **out, struct error *err);
void formula_free(struct formula *formula); /* accepts NULL */

/*
 * values holds one number for each operand. A division by zero makes the result NaN. If the formula
 * is a ratio and divisor is not NULL, that gets what the last division by an operand divided by.
 */
double formula_evaluate(const struct formula *formula, const double *values, double *divisor);

/* Text that compiles to the same steps, with every other formula written out. Free it. */
char *formula_spell(const struct formula *formula);

/* Whether it is a weighted sum with no negative weight, so that its total never falls. */
bool formula_only_adds(const struct formula *formula);
