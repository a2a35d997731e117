/* One pass over a table's files, and what a source's parser uses to fill it. */
#pragma once

#include "source/node/node_table.h"

/* One column of one member. A cell that its input's parser leaves alone is lost. */
struct node_cell {
	uint64_t value;
	enum reason reason;
	bool filled;
};

struct reading {
	const struct node_table *table;
	const struct input *input; /* that is being parsed */
	struct node_cell *cells;   /* the columns of each member */
	bool *met;		   /* for each member: the shared input had its line */
};

/* The columns of a table whose inputs are mount points. */
enum {
	SPACE_SIZE_KIB,
	SPACE_USED_KIB,
	SPACE_INODES,
	SPACE_INODES_USED
};

/* The cells of the input's own member. */
struct node_cell *reading_cells(struct reading *reading);

/* In a shared input, the cells of the member with that name. NULL if it has none, or was met. */
struct node_cell *reading_meet(struct reading *reading, const char *name);

/* A cell that has failed stays so. */
void cell_add(struct node_cell *cell, uint64_t value);
void cell_fail(struct node_cell *cell, enum reason reason);

/*
 * Moves past the next line, and ends that with a NUL. A word that a file ends with may be cut
 * short, so it is dropped unless a newline follows. NULL at the end.
 */
char *take_line(char **text);

/* Moves past blanks and one word, and ends that with a NUL. "" at the end. */
char *take_word(char **text);

/* Moves past blanks and one word. False unless that is a decimal number. */
bool take_number(char **text, uint64_t *number);

/*
 * Fills numbers from the next n words, of which there are at most 32. Returns a COLUMN() for each
 * that was a number.
 */
unsigned int take_numbers(char **text, uint64_t *numbers, size_t n);

/* Adds the numbers that the mask wanted picks, if all of them are in the mask found. */
void cell_add_numbers(struct node_cell *cell, const uint64_t *numbers, unsigned int found,
		      unsigned int wanted);

/* The number after key, which starts a word, in a text of many lines. */
bool find_number(const char *text, const char *key, uint64_t *number);
void cell_add_key(struct node_cell *cell, const char *text, const char *key);

/* The cell of an input that has one column. */
struct node_cell *reading_cell(struct reading *reading);

/*
 * For a file that starts with one number, which is multiplied by the input's factor. A counter that
 * has reached the input's maximum no longer counts, and is lost.
 */
input_parse_fn parse_number;
