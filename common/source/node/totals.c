/* From readings to totals: gauges, wraps and resets. */
#include "source/node/totals.h"

#include <sys/param.h>

/*
 * Each gap sets its row's clock back by this much. Every meter then drops just the interval that
 * holds the gap, whether or not it happened to read the row while that was missing.
 */
#define GAP_NS (UINT64_C(1) << 50)

/* One column of one member. */
struct cell_baseline {
	uint64_t value;
	uint64_t before_fall; /* what a counter had before it last fell, until the next reading */
	bool valid;
};

/* One column of one row. A level counts in its unit times ms, since ns would soon overflow. */
struct cell_total {
	uint64_t count, n_gaps;
	enum reason reason;

	/* While a reading is added. */
	uint64_t increase;
	uint32_t n_members;
	bool gap;
};

struct totals {
	const struct node_table *table;
	struct cell_baseline *baselines;
	struct cell_total *totals;
	size_t n_totals;
	uint64_t now_ms;
};

struct totals *totals_new(const struct node_table *table)
{
	struct totals *totals = xzalloc(sizeof(*totals));
	size_t n_columns = table->spec->n_columns;

	totals->table = table;
	totals->baselines = xcalloc(table->names.n * n_columns, sizeof(*totals->baselines));
	totals->n_totals = table->keys.n * n_columns;
	totals->totals = xcalloc(totals->n_totals, sizeof(*totals->totals));
	totals_expire(totals);
	return totals;
}

void totals_free(struct totals *totals)
{
	if (!totals)
		return;
	free(totals->baselines);
	free(totals->totals);
	free(totals);
}

/* Returns false if the increase is not known. */
static bool follow_counter(struct cell_baseline *baseline, const struct node_column *column,
			   uint64_t wrap, uint64_t value, uint64_t *increase)
{
	uint64_t last = baseline->value, before_fall = baseline->before_fall;

	*baseline = (struct cell_baseline){ .value = value, .valid = true };
	*increase = value - last;
	/* If it is back where it was, the fall was one bad reading, and this rise is none. */
	if (value >= last)
		return !before_fall || value < before_fall;
	if (column->may_dip) {
		baseline->value = last;
		*increase = 0;
		return true;
	}
	*increase += wrap;
	if (last <= wrap && *increase < wrap / 2)
		return true;
	baseline->before_fall = last;
	return false;
}

static void add_cell(struct cell_total *total, struct cell_baseline *baseline,
		     const struct node_column *column, const struct node_member *member,
		     const struct node_cell *cell, uint64_t elapsed_ms)
{
	uint64_t increase = 0;

	if (cell->reason) {
		baseline->valid = false;
		if (cell->reason != REASON_OFFLINE)
			total->reason = cell->reason;
		return;
	}
	if (total->reason == REASON_OFFLINE)
		total->reason = REASON_NONE;
	total->n_members++;
	if (!baseline->valid) {
		*baseline = (struct cell_baseline){ .value = cell->value, .valid = true };
		total->gap = true;
	} else if (column->type != COLUMN_COUNTER) {
		total->increase += (baseline->value + cell->value) * elapsed_ms / 2;
		baseline->value = cell->value;
	} else if (follow_counter(baseline, column, member->wrap ?: column->wrap, cell->value,
				  &increase)) {
		total->increase += increase;
	} else {
		total->gap = true;
	}
}

static uint64_t pass_time(struct totals *totals, int64_t now_ns)
{
	uint64_t earlier_ms = totals->now_ms;

	totals->now_ms = MAX(earlier_ms, (uint64_t)(now_ns / MS_NS));
	return totals->now_ms - earlier_ms;
}

static void book_increases(struct totals *totals)
{
	const struct table_spec *spec = totals->table->spec;
	struct cell_total *total = totals->totals;

	for (size_t row = 0; row < totals->table->keys.n; row++) {
		for (size_t c = 0; c < spec->n_columns; c++, total++) {
			if (spec->columns[c].mean && total->n_members > 1)
				total->increase /= total->n_members;
			*total = (struct cell_total){ .count = total->count + total->increase,
						      .n_gaps = total->n_gaps + total->gap,
						      .reason = total->reason };
		}
	}
}

void totals_add(struct totals *totals, const struct node_cell *cells, int64_t now_ns)
{
	const struct node_table *table = totals->table;
	size_t n_columns = table->spec->n_columns, i = 0;
	uint64_t elapsed_ms = pass_time(totals, now_ns);

	ARRAY_FOR_EACH(total, totals->totals, totals->n_totals)
		total->reason = REASON_OFFLINE;
	ARRAY_FOR_EACH(member, table->members, table->names.n)
		for (size_t c = 0; c < n_columns; c++, i++)
			add_cell(&totals->totals[member->row * n_columns + c],
				 &totals->baselines[i], &table->spec->columns[c], member, &cells[i],
				 elapsed_ms);
	book_increases(totals);
}

void totals_hold(struct totals *totals, int64_t now_ns)
{
	const struct node_table *table = totals->table;
	const struct cell_baseline *baseline = totals->baselines;
	size_t n_columns = table->spec->n_columns;
	uint64_t elapsed_ms = pass_time(totals, now_ns);

	ARRAY_FOR_EACH(member, table->members, table->names.n) {
		for (size_t c = 0; c < n_columns; c++, baseline++) {
			struct cell_total *total = &totals->totals[member->row * n_columns + c];

			if (!baseline->valid || table->spec->columns[c].type == COLUMN_COUNTER)
				continue;
			total->increase += baseline->value * elapsed_ms;
			total->n_members++;
		}
	}
	book_increases(totals);
}

void totals_expire(struct totals *totals)
{
	const struct node_table *table = totals->table;

	ARRAY_FOR_EACH(baseline, totals->baselines, table->names.n * table->spec->n_columns)
		baseline->valid = false;
	ARRAY_FOR_EACH(total, totals->totals, totals->n_totals)
		if (total->reason != REASON_OFFLINE)
			total->reason = REASON_WAITING;
}

void totals_give(const struct totals *totals, unsigned int columns, struct raw_reading *rows)
{
	size_t n_columns = totals->table->spec->n_columns;

	for (size_t row = 0; row < totals->table->keys.n; row++) {
		struct raw_reading *reading = &rows[row];
		uint64_t *value = reading->values, now_ns = totals->now_ms * MS_NS;

		for (unsigned int rest = columns; rest; rest &= rest - 1) {
			const struct cell_total *total =
				&totals->totals[row * n_columns + (size_t)__builtin_ctz(rest)];

			*value++ = total->count;
			now_ns -= total->n_gaps * GAP_NS;
			reading->reason = reading->reason ?: total->reason;
		}
		reading->enabled_ns = reading->running_ns = now_ns;
	}
}

bool totals_are_mixed(const struct totals *totals, unsigned int columns)
{
	size_t n_columns = totals->table->spec->n_columns;

	for (size_t row = 0; row < totals->table->keys.n; row++) {
		const struct cell_total *first = &totals->totals[row * n_columns];

		for (unsigned int rest = columns; rest; rest &= rest - 1)
			if (first[__builtin_ctz(rest)].reason !=
			    first[__builtin_ctz(columns)].reason)
				return true;
	}
	return false;
}

double totals_scale(const struct node_column *column)
{
	return column->type == COLUMN_COUNTER ? column->scale : column->scale / 1e3;
}
