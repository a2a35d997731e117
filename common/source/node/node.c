/* The kind of source that runs all those of node_sources: it makes shapes of their tables. */
#include "source/kinds.h"
#include "source/node/finder.h"
#include "source/node/table_reader.h"

#include <fcntl.h>
#include <string.h>

/* /proc/stat counts in hundredths of a second, and these files are slow to read on a large node. */
#define SHORTEST_PERIOD_NS (100 * MS_NS)

#define HUNG_NS (5 * SECOND_NS)
#define STOP_NS (100 * MS_NS)	   /* for which closing waits for each thread */
#define SEARCH_NS (30 * SECOND_NS) /* for changes that cause neither a uevent nor a mount */
#define UEVENTS "/sys/kernel/uevent_seqnum"

struct slot {
	struct table_reader *reader;
	unsigned int columns;
	struct node_table *found; /* during a scan, until the slot has had its turn */
};

struct node {
	struct host *host;
	struct topology topology;
	int64_t interval_ns;
	struct slot *slots; /* for each table */
	size_t n_slots;
	struct table_reader **retired; /* whose threads have yet to end */
	size_t n_retired;

	/* These tell when to search for devices again. Either may be a negative errno. */
	int uevents_fd, mounts_fd;
	char n_uevents[24];
	int64_t next_search_ns;
};

struct table_source {
	struct source source;
	struct table_reader *reader;
	unsigned int columns;
};

static int64_t now(const struct node *node)
{
	return host_now(node->host, CLOCK_MONOTONIC);
}

static void add_hung_path(struct strset *paths, struct table_reader *reader, int64_t now_ns)
{
	const struct input *input = files_busy_since(table_reader_files(reader), now_ns - HUNG_NS);

	if (input)
		strset_add(paths, input->path);
}

/* A file that hangs keeps its thread, and the other files of its table get a new one. */
static struct strset find_hung_paths(const struct node *node)
{
	struct strset paths = { 0 };
	int64_t now_ns = now(node);

	ARRAY_FOR_EACH(slot, node->slots, node->n_slots)
		if (table_reader_table(slot->reader)->n_inputs > 1)
			add_hung_path(&paths, slot->reader, now_ns);
	ARRAY_FOR_EACH(reader, node->retired, node->n_retired)
		add_hung_path(&paths, *reader, now_ns);
	return paths;
}

/* Returns whether a device or a mount may have come or gone. Searching costs much more. */
static bool take_hints(struct node *node)
{
	struct host *host = node->host;
	char count[sizeof(node->n_uevents)] = "";

	if (node->uevents_fd < 0 || node->mounts_fd < 0 || !host->ops->mounts_changed ||
	    host_pread(host, node->uevents_fd, count, sizeof(count) - 1, 0) <= 0)
		return true;
	bool uevent = strcmp(count, node->n_uevents) != 0;

	memcpy(node->n_uevents, count, sizeof(count));
	return host->ops->mounts_changed(host, node->mounts_fd) || uevent;
}

/* The caller frees the tables and their array. */
static struct finder search(struct node *node)
{
	struct mountinfo mountinfo = { 0 };
	struct finder finder = { node->host, &node->topology, &mountinfo };
	struct strset hung = find_hung_paths(node);
	char *mounts = host_read_string(node->host, MOUNTINFO_PATH);

	mountinfo_parse(&mountinfo, mounts ?: "");
	free(mounts);
	for (size_t i = 0; node_sources[i]; i++)
		node_sources[i](&finder);
	for (size_t i = 0; i < finder.n_tables; i++) {
		struct node_table *table = finder.tables[i];

		if (table->spec->level == LEVEL_NODE && table->n_inputs && !table->names.n)
			node_table_add_member(table, "", 0);
		ARRAY_FOR_EACH(input, table->inputs, table->n_inputs)
			input->hung = strset_has(&hung, input->path);
		node_table_finish(
			table, i < node->n_slots ? table_reader_table(node->slots[i].reader) : NULL,
			now(node));
	}
	strset_free(&hung);
	mountinfo_free(&mountinfo);
	return (struct finder){ .tables = finder.tables, .n_tables = finder.n_tables };
}

static void read_source(struct source *source, const bool *wanted, struct raw_reading *rows)
{
	struct table_source *own = (struct table_source *)source;

	table_reader_read(own->reader, own->columns, rows);
}

static void close_source(struct source *source)
{
	table_reader_unref(((struct table_source *)source)->reader);
	free(source);
}

static void explain(struct shape *shape, enum reason reason, char *sentence)
{
	shape_explain(shape, reason, sentence);
	free(sentence);
}

static char *denial(const struct table_spec *spec)
{
	return xasprintf("the daemon may not read %s%s%s", spec->origin, spec->remedy ? "; " : "",
			 spec->remedy ?: "");
}

static void add_source(struct scan *scan, struct table_reader *reader, unsigned int columns)
{
	static const struct source_ops ops = { read_source, close_source };
	const struct node_table *table = table_reader_table(reader);
	const struct table_spec *spec = table->spec;
	struct table_source *own = xzalloc(sizeof(*own));
	struct shape *shape = shape_new(spec->level);

	for (size_t i = 0; i < spec->n_columns; i++) {
		const struct node_column *column = &spec->columns[i];

		if (!(columns & COLUMN(i)))
			continue;
		shape_add_counter(shape, column->counter, spec->origin, totals_scale(column),
				  column->type == COLUMN_GAUGE);
		if (column->lost)
			shape_explain(shape, REASON_LOST, column->lost);
	}
	for (size_t row = 0; row < table->keys.n; row++)
		shape_add_row(shape, table->rows[row].id,
			      spec->level == LEVEL_DEVICE ? table->keys.list[row] : "");
	if (spec->level == LEVEL_DEVICE)
		shape_explain(shape, REASON_OFFLINE,
			      "the device or mount has gone, or is in another namespace");
	explain(shape, REASON_DENIED, denial(spec));
	explain(shape, REASON_UNSUPPORTED,
		spec->lacking ? xstrdup(spec->lacking)
			      : xasprintf("%s does not have it", spec->origin));
	explain(shape, REASON_WAITING, xasprintf("a read of %s has not returned", spec->origin));
	explain(shape, REASON_LOST,
		xasprintf("%s had no number for it, or its counter was reset", spec->origin));
	*own = (struct table_source){
		.source = { &ops, .min_period_ns = spec->held || spec->may_wait || !spec->period_ns
							   ? SHORTEST_PERIOD_NS
							   : spec->period_ns },
		.reader = table_reader_ref(reader),
		.columns = columns,
	};
	scan_add(scan, &own->source, shape);
}

static unsigned int wanted_columns(const struct scan *scan, const struct node_table *table)
{
	unsigned int columns = table->keys.n ? node_table_filled_columns(table) : 0;

	/* The rows of devices that have all gone stay too. */
	if (table->keys.n && !columns)
		columns = COLUMN(table->spec->n_columns) - 1;
	for (size_t i = 0; i < table->spec->n_columns; i++) {
		const struct node_column *column = &table->spec->columns[i];

		if (column->fallback &&
		    catalog_find(&scan->layout->catalog, column->metric)->formula)
			columns &= ~COLUMN(i);
	}
	return columns;
}

static bool is_denial(int error)
{
	return error == -EACCES || error == -EPERM;
}

static void note_denial(struct scan *scan, const struct table_spec *spec)
{
	char *note = denial(spec);

	scan_note(scan, "%s", note);
	free(note);
}

/*
 * A missing file says no more than the catalog or an earlier source has said already. And if that
 * source was denied too, its remedy is the one to take.
 */
static void refuse(struct scan *scan, const struct table_spec *spec,
		   const struct node_column *column, const char *path, int error)
{
	struct metric *metric = catalog_find(&scan->layout->catalog, column->metric);
	struct error err;

	if (metric->reason == REASON_DENIED ||
	    (error == -ENOENT && (column->fallback || metric->builtin->missing)))
		return;
	error_format(&err, NULL, -error, "cannot open %s", path);
	char *detail = is_denial(error) ? denial(spec) : xstrdup(err.text);

	metric_refuse(metric, is_denial(error) ? REASON_DENIED : REASON_UNSUPPORTED, detail);
	metric->absent = false;
	if (is_denial(error))
		note_denial(scan, spec);
	free(detail);
}

/* Returns the columns that get a counter. Devices keep theirs, so that each row has its reason. */
static unsigned int report_errors(struct scan *scan, const struct slot *slot)
{
	const struct node_table *table = table_reader_table(slot->reader);
	const struct files *files = table_reader_files(slot->reader);
	const struct table_spec *spec = table->spec;
	unsigned int open = spec->level == LEVEL_DEVICE ? slot->columns : 0;

	for (size_t i = 0; i < table->n_inputs; i++)
		if (!files_error(files, i))
			open |= table->inputs[i].columns & slot->columns;
	for (size_t i = 0; i < table->n_inputs; i++) {
		const struct input *input = &table->inputs[i];
		int error = files_error(files, i);

		if (!error)
			continue;
		if (is_denial(error) && input->columns & open)
			note_denial(scan, spec);
		scan->set->retry |= !is_denial(error) && error != -ENOENT && error != -EOPNOTSUPP;
		for (size_t c = 0; c < spec->n_columns; c++)
			if (input->columns & slot->columns & ~open & COLUMN(c) &&
			    spec->columns[c].metric)
				refuse(scan, spec, &spec->columns[c], input->path, error);
	}
	return open;
}

/*
 * A row of a shape has one reason for all its counters, and costs three times to store. So columns
 * share a shape until one of them is missing alone.
 */
static void add_table(struct scan *scan, const struct slot *slot)
{
	const struct table_spec *spec = table_reader_table(slot->reader)->spec;
	unsigned int columns = report_errors(scan, slot);
	bool apart = table_reader_is_mixed(slot->reader);

	if (columns && !apart)
		add_source(scan, slot->reader, columns);
	for (size_t i = 0; i < spec->n_columns; i++) {
		const struct node_column *column = &spec->columns[i];

		if (columns & COLUMN(i) && apart)
			add_source(scan, slot->reader, COLUMN(i));
		if (!(columns & COLUMN(i)) || !column->metric)
			continue;
		scan_define(scan, column->metric, column->formula ?: column->counter);
		string_replace(&catalog_find(&scan->layout->catalog, column->metric)->implausible,
			       xstrdup(column->implausible));
	}
}

static void forget_retired(struct node *node, int64_t wait_ns)
{
	struct table_reader **readers = node->retired;
	size_t n = node->n_retired;

	node->retired = NULL;
	node->n_retired = 0;
	ARRAY_FOR_EACH(reader, readers, n) {
		if (table_reader_stop(*reader, wait_ns) || wait_ns)
			table_reader_unref(*reader);
		else
			*ARRAY_PUSH(node->retired, node->n_retired) = *reader;
	}
	free(readers);
}

static void fill_slot(struct scan *scan, struct node *node, struct slot *slot)
{
	struct node_table *table = slot->found;

	slot->found = NULL;
	slot->columns = wanted_columns(scan, table);
	if (slot->reader &&
	    table_reader_suits(slot->reader, table, slot->columns, node->interval_ns)) {
		node_table_free(table);
	} else {
		if (slot->reader)
			*ARRAY_PUSH(node->retired, node->n_retired) = slot->reader;
		slot->reader =
			table_reader_new(node->host, table, slot->columns, node->interval_ns);
	}
	add_table(scan, slot);
}

static void scan_node(struct scan *scan, void *state)
{
	struct node *node = state;

	topology_free(&node->topology);
	topology_copy(&node->topology, &scan->layout->topology);
	node->interval_ns = scan->settings->interval_ns;
	node->next_search_ns = 0;
	take_hints(node);

	struct finder finder = search(node);

	for (size_t i = 0; i < finder.n_tables; i++) {
		if (i == node->n_slots)
			ARRAY_PUSH(node->slots, node->n_slots);
		node->slots[i].found = finder.tables[i];
		if (!finder.tables[i]->spec->last)
			fill_slot(scan, node, &node->slots[i]);
	}
	free(finder.tables);
}

static void fill_in(struct scan *scan, void *state)
{
	struct node *node = state;

	ARRAY_FOR_EACH(slot, node->slots, node->n_slots)
		if (slot->found)
			fill_slot(scan, node, slot);
}

static void settle_node(void *state)
{
	forget_retired(state, 0);
}

static bool has_newly_hung(const struct node *node)
{
	ARRAY_FOR_EACH(slot, node->slots, node->n_slots)
		if (files_busy_since(table_reader_files(slot->reader), now(node) - HUNG_NS) &&
		    table_reader_table(slot->reader)->n_inputs > 1)
			return true;
	return false;
}

static bool has_changed(void *state)
{
	struct node *node = state;
	bool hinted = take_hints(node), changed = false;

	forget_retired(node, 0);
	if (has_newly_hung(node))
		return true;
	if (!hinted && now(node) < node->next_search_ns)
		return false;
	/* A device's files may follow its uevent, so a hint causes two searches. */
	node->next_search_ns = hinted ? 0 : now(node) + SEARCH_NS;

	struct finder found = search(node);

	for (size_t i = 0; i < found.n_tables; i++) {
		changed = changed || !table_reader_suits(node->slots[i].reader, found.tables[i],
							 node->slots[i].columns, node->interval_ns);
		node_table_free(found.tables[i]);
	}
	free(found.tables);
	return changed;
}

static void *open_node(struct host *host)
{
	struct node *node = xzalloc(sizeof(*node));

	*node = (struct node){ .host = host,
			       .uevents_fd = host_open(host, UEVENTS, O_RDONLY),
			       .mounts_fd = host_open(host, MOUNTINFO_PATH, O_RDONLY) };
	return node;
}

static void close_node(void *state)
{
	struct node *node = state;

	ARRAY_FOR_EACH(slot, node->slots, node->n_slots)
		*ARRAY_PUSH(node->retired, node->n_retired) = slot->reader;
	forget_retired(node, STOP_NS);
	free(node->slots);
	topology_free(&node->topology);
	if (node->uevents_fd >= 0)
		host_close(node->host, node->uevents_fd);
	if (node->mounts_fd >= 0)
		host_close(node->host, node->mounts_fd);
	free(node);
}

const struct source_kind node_kind = {
	.scan = scan_node,
	.open = open_node,
	.close = close_node,
	.fill_in = fill_in,
	.changed = has_changed,
	.settle = settle_node,
};
