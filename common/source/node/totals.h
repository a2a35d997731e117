/*
 * Turns readings of a table into totals that never fall, as a source must give them: gauges are
 * summed over time, wraps are undone, and a reset is a gap. The owner keeps calls apart.
 */
#pragma once

#include "source/node/reading.h"
#include "source/source.h"

struct totals;

/* Every row is waiting until the first reading. The table must outlive the totals. */
struct totals *totals_new(const struct node_table *table);
void totals_free(struct totals *totals); /* accepts NULL */

/* cells has every column of every member. */
void totals_add(struct totals *totals, const struct node_cell *cells, int64_t now_ns);

/* Lets time pass with the last reading still in force. */
void totals_hold(struct totals *totals, int64_t now_ns);

/* Everything is missing until the next reading. */
void totals_expire(struct totals *totals);

/* Fills the rows of a shape whose counters are those columns. */
void totals_give(const struct totals *totals, unsigned int columns, struct raw_reading *rows);

/* Whether those columns of some row differ in being missing, or in the reason for it. */
bool totals_are_mixed(const struct totals *totals, unsigned int columns);

/* Base units for one count of a column's total. */
double totals_scale(const struct node_column *column);
