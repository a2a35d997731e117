/* The ranks that launchers put before each line of a program's output. */
#pragma once

/* Open MPI's tag, "[1,0]<stdout>:". It stands wherever a piece of output starts, even mid-line. */
struct mkl_tag {
	const char *start, *end; /* NULL if there is none */
	int rank;
};

/* The first in the text. */
struct mkl_tag mkl_tag_find(const char *text, const char *end);

/* From Hydra's "[3] " or Slurm's "  3: " and "P1   3: ". -1 if the line starts with neither. */
int mkl_prefix_rank(const char *line, const char *end);
