/* The rows and columns of a listing, and their order. */
#include "client/top/listing.h"

#include "client/top/node_state.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void put(struct listing *listing, struct listing_row *row, const char *key, int rank,
		struct listing_entry entry)
{
	size_t place = strset_add(&listing->column_keys, key);

	if (place == listing->n_columns)
		*ARRAY_PUSH(listing->columns, listing->n_columns) =
			(struct listing_column){ key, entry.reading.unit, rank, .place = place };
	while (row->n_entries <= place)
		ARRAY_PUSH(row->entries, row->n_entries)->reading.value = NAN;
	row->entries[place] = entry;
}

struct listing_row *listing_row(struct listing *listing, const char *key)
{
	size_t place = strset_add(&listing->row_keys, key);

	if (place == listing->n_rows) {
		struct listing_row *row = ARRAY_PUSH(listing->rows, listing->n_rows);

		row->key = listing->row_keys.list[place];
		listing_put_text(listing, row, listing->name, row->key);
	}
	return &listing->rows[place];
}

void listing_put_text(struct listing *listing, struct listing_row *row, const char *column,
		      const char *text)
{
	put(listing, row, column, -1, (struct listing_entry){ text, { .value = NAN } });
}

void listing_put_number(struct listing *listing, struct listing_row *row, const char *column,
			struct reading reading)
{
	if (isnan(reading.value))
		reading_set_missing(&reading, NULL, NULL);
	put(listing, row, column, -1, (struct listing_entry){ NULL, reading });
}

void listing_put(struct listing *listing, struct listing_row *row, const struct reading *reading)
{
	if (!reading->unmeasurable)
		put(listing, row, reading->metric, 0, (struct listing_entry){ NULL, *reading });
}

const struct listing_entry *listing_entry(const struct listing_row *row,
					  const struct listing_column *column)
{
	static const struct listing_entry nothing = { .reading.value = NAN };

	return column->place < row->n_entries ? &row->entries[column->place] : &nothing;
}

static int compare_columns(const void *left, const void *right)
{
	const struct listing_column *a = left, *b = right;

	return a->rank != b->rank ? a->rank - b->rank : (int)a->place - (int)b->place;
}

struct order {
	const struct listing_column *column;
	bool reversed;
};

/* What is missing comes last in either direction. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	const struct listing_row *a = left, *b = right;
	const struct listing_entry *x = listing_entry(a, order->column);
	const struct listing_entry *y = listing_entry(b, order->column);
	int absence = (!x->text && isnan(x->reading.value)) - (!y->text && isnan(y->reading.value));
	int sign = (x->reading.value < y->reading.value) - (x->reading.value > y->reading.value);

	if (a->last != b->last)
		return a->last - b->last;
	if (x->text && y->text)
		sign = strverscmp(x->text, y->text);
	if (absence || !sign)
		return absence ?: strverscmp(a->key, b->key);
	return order->reversed ? -sign : sign;
}

size_t listing_arrange(struct listing *listing, struct cursor *cursor)
{
	size_t sorted = 0;

	if (!listing->n_rows)
		return 0;
	for (size_t i = 0; i < listing->n_columns && !listing->in_order; i++)
		if (listing->columns[i].rank >= 0)
			listing->columns[i].rank = node_state_rank(listing->columns[i].key);
	qsort(listing->columns, listing->n_columns, sizeof(*listing->columns), compare_columns);
	for (size_t i = 0; i < listing->n_columns; i++)
		if (strcmp(listing->columns[i].key, cursor->sort) == 0)
			sorted = i;
	qsort_r(listing->rows, listing->n_rows, sizeof(*listing->rows), compare_rows,
		&(struct order){ &listing->columns[sorted], cursor->reversed });
	for (size_t i = 0; i < listing->n_rows; i++)
		if (strcmp(listing->rows[i].key, cursor->row) == 0)
			cursor->place = (int)i;
	cursor->place = keys_move(ACTION_NONE, cursor->place, (int)listing->n_rows, 0);
	return sorted;
}

void listing_act(struct listing *listing, struct cursor *cursor, enum action action)
{
	size_t sorted = listing_arrange(listing, cursor), n = listing->n_columns;
	bool next = action == ACTION_NEXT_SORT || action == ACTION_RIGHT;

	if (!listing->n_rows)
		return;
	if (next || action == ACTION_PREVIOUS_SORT || action == ACTION_LEFT) {
		snprintf(cursor->sort, sizeof(cursor->sort), "%s",
			 listing->columns[(sorted + (next ? 1 : n - 1)) % n].key);
		cursor->reversed = false;
	} else if (action == ACTION_REVERSE) {
		cursor->reversed = !cursor->reversed;
	} else {
		cursor->place =
			keys_move(action, cursor->place, (int)listing->n_rows, cursor->page);
		snprintf(cursor->row, sizeof(cursor->row), "%s", listing->rows[cursor->place].key);
		return;
	}
	/* Whoever sorts wants to see who comes first. */
	cursor->place = 0;
	*cursor->row = '\0';
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->n_rows; i++)
		free(listing->rows[i].entries);
	free(listing->rows);
	free(listing->columns);
	strset_free(&listing->row_keys);
	strset_free(&listing->column_keys);
	strset_free(&listing->notes);
}
