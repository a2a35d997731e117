/* Sources that read /proc (see proc(5)). */
#include "source/node/procfs.h"

#include "base/parse.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* /proc/stat counts in hundredths of a second, and these files are slow to read on a large node. */
#define PROC_PERIOD_NS (100 * MS_NS)

struct proc_source;

/* Each row arrives with its times and a reason. The parser clears the reason of those it finds. */
typedef void parse_fn(struct proc_source *proc, struct raw_reading *rows);

struct proc_source {
	struct source source;
	struct host *host;
	int fd;
	char *text;
	size_t capacity;
	parse_fn *parse;
	const char *key;
	procfs_table_fn *parse_table;
	uint64_t *state; /* what parse keeps from one read to the next */
};

static bool load(struct proc_source *proc)
{
	for (size_t length = 0;;) {
		ssize_t got = host_pread(proc->host, proc->fd, proc->text + length,
					 proc->capacity - length - 1, (off_t)length);

		if (got < 0)
			return false;
		length += (size_t)got;
		proc->text[length] = '\0';
		if (length + 1 == proc->capacity) {
			proc->capacity *= 2;
			proc->text = xreallocarray(proc->text, proc->capacity, 1);
		} else if (got == 0 || !(proc->key || proc->parse_table)) {
			/* The other files come in one piece. */
			return true;
		}
	}
}

static void read_file(struct source *source, const bool *wanted, struct raw_reading *rows)
{
	struct proc_source *proc = (struct proc_source *)source;
	bool loaded = load(proc);
	uint64_t now_ns = (uint64_t)host_now(proc->host, CLOCK_MONOTONIC);

	for (size_t i = 0; i < source->shape->n_rows; i++) {
		rows[i].enabled_ns = rows[i].running_ns = now_ns;
		rows[i].reason =
			loaded && source->shape->level == LEVEL_CPU ? REASON_OFFLINE : REASON_LOST;
	}
	if (loaded)
		proc->parse(proc, rows);
}

static void close_file(struct source *source)
{
	struct proc_source *proc = (struct proc_source *)source;

	host_close(proc->host, proc->fd);
	free(proc->text);
	free(proc->state);
	free(proc);
}

/* Takes over the shape, also when it fails. how has the parser and what it needs. */
static int add_file(struct scan *scan, struct shape *shape, const char *path,
		    struct proc_source how, struct error *err)
{
	static const struct source_ops ops = { read_file, close_file };
	int fd = host_open(scan->host, path, O_RDONLY);

	if (fd < 0) {
		shape_free(shape);
		scan->set->retry |= fd != -ENOENT;
		return error_set(err, fd, "cannot open %s", path);
	}

	struct proc_source *proc = xzalloc(sizeof(*proc));

	*proc = (struct proc_source){
		.source = { &ops, .min_period_ns = how.source.min_period_ns ?: PROC_PERIOD_NS },
		.host = scan->host,
		.fd = fd,
		.text = xzalloc(4096),
		.capacity = 4096,
		.parse = how.parse,
		.key = how.key,
		.parse_table = how.parse_table,
		.state = xcalloc(3 * shape->n_rows, sizeof(uint64_t)),
	};
	scan_add(scan, &proc->source, shape);
	return 0;
}

static const char *next_line(const char *line)
{
	const char *end = strchr(line, '\n');

	return end ? end + 1 : NULL;
}

static uint64_t take_number(const char **cursor)
{
	uint64_t number = 0;

	while (**cursor == ' ')
		++*cursor;
	while (isdigit((unsigned char)**cursor))
		number = number * 10 + (uint64_t)(*(*cursor)++ - '0');
	return number;
}

static bool find_number(const char *text, const char *key, uint64_t *number)
{
	for (const char *line = text; line; line = next_line(line)) {
		const char *rest = string_after(line, key);

		if (rest && *rest == ' ') {
			*number = take_number(&rest);
			return true;
		}
	}
	return false;
}

static void parse_cpu_times(struct proc_source *proc, struct raw_reading *rows)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		IRQ,
		SOFTIRQ,
		STEAL,
		N_COLUMNS
	};
	const struct shape *shape = proc->source.shape;
	size_t row = 0;

	for (const char *line = proc->text; line; line = next_line(line)) {
		const char *cursor = string_after(line, "cpu");
		uint64_t ticks[2] = { 0 };

		if (!cursor)
			break;
		if (!isdigit((unsigned char)*cursor))
			continue;
		uint64_t cpu = take_number(&cursor);

		while (row < shape->n_rows && (uint64_t)shape->rows[row].id < cpu)
			row++;
		if (row == shape->n_rows || (uint64_t)shape->rows[row].id != cpu)
			continue;
		/* The columns for guests, which follow, are part of user and nice already. */
		for (int column = 0; column < N_COLUMNS; column++)
			ticks[column == IDLE || column == IOWAIT] += take_number(&cursor);
		/* iowait is documented to go back at times. */
		for (size_t i = 0; i < 2; i++)
			rows[row].values[i] = proc->state[2 * row + i] =
				MAX(proc->state[2 * row + i], ticks[i]);
		rows[row].reason = REASON_NONE;
	}
}

int procfs_add_cpu_times(struct scan *scan, struct error *err)
{
	const struct topology *topology = &scan->layout->topology;
	struct shape *shape = shape_new(LEVEL_CPU);
	double tick = 1.0 / (double)sysconf(_SC_CLK_TCK);

	shape_add_counter(shape, "busy_seconds", "/proc/stat", tick, false);
	shape_add_counter(shape, "idle_seconds", "/proc/stat", tick, false);
	for (size_t i = 0; i < topology->n_cpus; i++)
		shape_add_row(shape, topology->cpus[i].ids[LEVEL_CPU], "");
	return add_file(scan, shape, "/proc/stat", (struct proc_source){ .parse = parse_cpu_times },
			err);
}

/* KiB times milliseconds, since bytes times nanoseconds would wrap within one interval. */
static void parse_memory(struct proc_source *proc, struct raw_reading *row)
{
	enum {
		LAST_MS,
		LAST_KIB,
		TOTAL
	};
	uint64_t *state = proc->state;
	uint64_t now_ms = row->enabled_ns / MS_NS;
	uint64_t total_kib, available_kib;

	if (!find_number(proc->text, "MemTotal:", &total_kib) ||
	    !find_number(proc->text, "MemAvailable:", &available_kib))
		return;
	uint64_t used_kib = total_kib - MIN(available_kib, total_kib);

	if (state[LAST_MS])
		state[TOTAL] += (now_ms - state[LAST_MS]) * (state[LAST_KIB] + used_kib) / 2;
	state[LAST_MS] = now_ms;
	state[LAST_KIB] = used_kib;
	row->values[0] = state[TOTAL];
	row->enabled_ns = row->running_ns = now_ms * MS_NS;
	row->reason = REASON_NONE;
}

static struct shape *node_shape(const char *name, const char *path, double scale, bool gauge)
{
	struct shape *shape = shape_new(LEVEL_NODE);

	shape_add_counter(shape, name, path, scale, gauge);
	shape_add_row(shape, 0, "");
	return shape;
}

int procfs_add_memory(struct scan *scan, struct error *err)
{
	return add_file(scan, node_shape("memory_used", "/proc/meminfo", 1024 / 1e3, true),
			"/proc/meminfo", (struct proc_source){ .parse = parse_memory }, err);
}

static void parse_counter(struct proc_source *proc, struct raw_reading *row)
{
	if (find_number(proc->text, proc->key, row->values))
		row->reason = REASON_NONE;
}

int procfs_add_counter(struct scan *scan, const char *name, const char *path, const char *key,
		       struct error *err)
{
	return add_file(scan, node_shape(name, path, 1, false), path,
			(struct proc_source){ .parse = parse_counter, .key = key }, err);
}

static void pass_table(struct proc_source *proc, struct raw_reading *rows)
{
	proc->parse_table(proc->text, proc->source.shape, rows);
}

int procfs_add_table(struct scan *scan, struct shape *shape, const char *path, int64_t period_ns,
		     procfs_table_fn *parse, struct error *err)
{
	return add_file(scan, shape, path,
			(struct proc_source){ .source.min_period_ns = period_ns,
					      .parse = pass_table,
					      .parse_table = parse },
			err);
}

void procfs_define(struct scan *scan, int status, const struct error *err, const char *metric,
		   const char *formula)
{
	if (status == 0)
		scan_define(scan, metric, formula);
	else
		scan_refuse(scan, metric, status == -EACCES ? REASON_DENIED : REASON_UNSUPPORTED,
			    err->text);
}
