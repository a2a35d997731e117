/* The open inputs of a table. One thread at a time reads them; any may ask about them. */
#pragma once

#include "base/host.h"
#include "source/node/reading.h"

struct files;

/* Opens the inputs that fill any of those columns. The table must outlive the files. */
struct files *files_open(struct host *host, const struct node_table *table, unsigned int columns);
void files_close(struct files *files); /* accepts NULL */

/* Reads and parses them all. Returns the cells of every member, which last until the next call. */
const struct node_cell *files_read(struct files *files);

/* 0, or the negative errno with which an input could not be opened. */
int files_error(const struct files *files, size_t input);

/* Whether any input is there to be read. */
bool files_any(const struct files *files);

/* Whether an input that could not be opened, or whose device went away, can be opened now. */
bool files_can_reopen(struct files *files);

/* The input whose read began before that time and has not returned, or NULL. */
const struct input *files_busy_since(struct files *files, int64_t before_ns);
