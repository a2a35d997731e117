/* Builds a table, and keeps the rows of devices that come and go. */
#include "source/node/node_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define GONE_KEPT_NS DAY_NS
#define MOST_GONE 64
#define LASTING_NS (10 * MINUTE_NS)

struct node_table *node_table_new(const struct table_spec *spec)
{
	return xmemdup(&(struct node_table){ .spec = spec }, 1, sizeof(struct node_table));
}

void node_table_free(struct node_table *table)
{
	if (!table)
		return;
	ARRAY_FOR_EACH(member, table->members, table->names.n)
		free(member->key);
	ARRAY_FOR_EACH(input, table->inputs, table->n_inputs)
		free(input->path);
	free(table->members);
	free(table->inputs);
	free(table->rows);
	strset_free(&table->names);
	strset_free(&table->uncounted);
	strset_free(&table->keys);
	free(table);
}

/* Takes over the member's key. */
static size_t add_member(struct node_table *table, const char *name, struct node_member member)
{
	size_t n = table->names.n, index = strset_add(&table->names, name);

	if (index == n)
		*ARRAY_PUSH(table->members, n) = member;
	else
		free(member.key);
	return index;
}

size_t node_table_add_member(struct node_table *table, const char *name, int id)
{
	return add_member(table, name, (struct node_member){ .id = id });
}

/*
 * Every format needs UTF-8, and would make one replacement character of all other bytes. So those
 * and control characters become %XX, as in a URL, and so does a % that would read as such.
 */
static char *make_key(const char *kind, const char *device)
{
	struct text key = { 0 };

	text_printf(&key, "%s:", kind);
	while (*device) {
		size_t length = string_printable_length(device);

		if (!length || (*device == '%' && isxdigit((unsigned char)device[1]) &&
				isxdigit((unsigned char)device[2]))) {
			text_printf(&key, "%%%02X", (unsigned char)*device++);
		} else {
			text_add_bytes(&key, device, length);
			device += length;
		}
	}
	return text_take(&key);
}

size_t node_table_add_device(struct node_table *table, const char *name, const char *device)
{
	return add_member(
		table, name,
		(struct node_member){ .key = make_key(table->spec->device_kind, device) });
}

void node_table_add_input(struct node_table *table, struct input input, const char *path, ...)
{
	va_list args;

	va_start(args, path);
	input.path = xvasprintf(path, args);
	va_end(args);
	input.columns = input.columns ?: COLUMN(table->spec->n_columns) - 1;
	*ARRAY_PUSH(table->inputs, table->n_inputs) = input;
}

static size_t add_row(struct node_table *table, const char *key, struct table_row row)
{
	size_t n = table->keys.n, index = strset_add(&table->keys, key);

	if (index == n)
		ARRAY_PUSH(table->rows, n);
	table->rows[index] = row;
	return index;
}

/* Returns how many of the rows have no member now. */
static size_t keep_rows(struct node_table *table, const struct node_table *earlier, int64_t now_ns)
{
	struct strset present = { 0 };
	size_t n_gone = 0;

	ARRAY_FOR_EACH(member, table->members, table->names.n)
		strset_add(&present, member->key);
	for (size_t i = 0; i < earlier->keys.n; i++) {
		const char *key = earlier->keys.list[i];
		bool gone = !strset_has(&present, key);
		int64_t gone_ns = gone ? earlier->rows[i].gone_ns ?: now_ns : 0;

		if (gone && now_ns - gone_ns >= GONE_KEPT_NS)
			continue;
		add_row(table, key, (struct table_row){ .gone_ns = gone_ns });
		n_gone += gone;
	}
	strset_free(&present);
	return n_gone;
}

static void follow_gone(struct node_table *table, const struct node_table *earlier)
{
	for (size_t i = 0; i < earlier->names.n; i++) {
		const char *name = earlier->names.list[i], *key = earlier->members[i].key;
		size_t row = strset_find(&table->keys, key);

		if (row != SIZE_MAX && table->rows[row].gone_ns &&
		    !strset_has(&table->uncounted, name))
			add_member(table, name,
				   (struct node_member){
					   .key = xstrdup(key), .gone = true, .row = row });
	}
}

/* A level that is summed with others hides a full disk, and has no total that must stay in its row.
 */
static bool outgrows_other(const struct node_table *table, const struct node_member *member,
			   int64_t now_ns)
{
	ARRAY_FOR_EACH(column, table->spec->columns, table->spec->n_columns)
		if (column->type != COLUMN_GAUGE)
			return false;
	return now_ns - member->since_ns >= LASTING_NS;
}

static void place_devices(struct node_table *table, const struct node_table *earlier,
			  int64_t now_ns)
{
	bool full = earlier && keep_rows(table, earlier, now_ns) >= MOST_GONE;
	char *other = make_key(table->spec->device_kind, "(other)");

	ARRAY_FOR_EACH(member, table->members, table->names.n) {
		size_t before = earlier ? strset_find(&earlier->names,
						      table->names.list[member - table->members])
					: SIZE_MAX;

		member->since_ns = before == SIZE_MAX ? now_ns : earlier->members[before].since_ns;

		bool has_own = !full || strset_has(&table->keys, member->key) ||
			       outgrows_other(table, member, now_ns);

		member->row =
			add_row(table, has_own ? member->key : other, (struct table_row){ 0 });
	}
	if (earlier && table->spec->follows_gone)
		follow_gone(table, earlier);
	free(other);
}

static void place_by_id(struct node_table *table)
{
	ARRAY_FOR_EACH(member, table->members, table->names.n) {
		char *key = xasprintf("%d", member->id);

		member->row = add_row(table, key, (struct table_row){ .id = member->id });
		free(key);
	}
}

static uint64_t sign(const struct node_table *table)
{
	struct text all = { 0 };

	text_add(&all, "");
	for (size_t i = 0; i < table->keys.n; i++)
		text_printf(&all, "%s\n", table->keys.list[i]);
	for (size_t i = 0; i < table->names.n; i++)
		text_printf(&all, "%s %zu %d %" PRIu64 "\n", table->names.list[i],
			    table->members[i].row, table->members[i].gone, table->members[i].wrap);
	ARRAY_FOR_EACH(input, table->inputs, table->n_inputs)
		text_printf(&all, "%s %zu %d %ju\n", input->path, input->member, input->hung,
			    (uintmax_t)input->device);

	uint64_t signature = string_hash(all.data);

	text_free(&all);
	return signature;
}

void node_table_finish(struct node_table *table, const struct node_table *earlier, int64_t now_ns)
{
	if (table->spec->level == LEVEL_DEVICE)
		place_devices(table, earlier, now_ns);
	else
		place_by_id(table);
	table->signature = sign(table);
}

unsigned int node_table_filled_columns(const struct node_table *table)
{
	unsigned int columns = 0;

	ARRAY_FOR_EACH(input, table->inputs, table->n_inputs)
		columns |= input->columns;
	return columns;
}
