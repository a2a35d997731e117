/* What the scheduler tells: each CPU's time by kind, the load, and pressure (proc(5), psi.rst). */
#include "source/node/finder.h"

#include <stdio.h>
#include <string.h>

/* Every architecture that Linux still has, but Alpha, counts 100 ticks a second in /proc/stat. */
#define TICK_SECONDS 0.01
#define SHARE(counter) counter " / (busy_seconds + idle_seconds)"

/* The fields of a CPU's line. Those for guests, which follow, are part of user and nice already. */
enum {
	USER = COLUMN(0) | COLUMN(1),
	SYSTEM = COLUMN(2) | COLUMN(5) | COLUMN(6),
	IDLE = COLUMN(3),
	IOWAIT = COLUMN(4),
	STEAL = COLUMN(7),
	N_FIELDS = 8
};

/* iowait is documented to go back at times. */
static const struct node_column time_columns[] = {
	{ "busy_seconds", TICK_SECONDS, "cpu.used", .may_dip = true },
	{ "idle_seconds", TICK_SECONDS, "cpu.busy", SHARE("busy_seconds"), .may_dip = true },
	{ "user_seconds", TICK_SECONDS, "cpu.user", SHARE("user_seconds"), .may_dip = true },
	{ "system_seconds", TICK_SECONDS, "cpu.system", SHARE("system_seconds"), .may_dip = true },
	{ "iowait_seconds", TICK_SECONDS, "cpu.iowait", SHARE("iowait_seconds"), .may_dip = true },
	{ "steal_seconds", TICK_SECONDS, "cpu.steal", SHARE("steal_seconds"), .may_dip = true },
};

static void parse_times(struct reading *reading, char *text)
{
	static const unsigned int fields[ARRAY_SIZE(time_columns)] = {
		USER | SYSTEM | STEAL, IDLE | IOWAIT, USER, SYSTEM, IOWAIT, STEAL
	};

	for (char *line; string_after(text, "cpu") && (line = take_line(&text));) {
		struct node_cell *cells = reading_meet(reading, take_word(&line));
		uint64_t ticks[N_FIELDS];
		unsigned int found = cells ? take_numbers(&line, ticks, N_FIELDS) : 0;

		for (size_t i = 0; cells && i < ARRAY_SIZE(fields); i++)
			cell_add_numbers(&cells[i], ticks, found, fields[i]);
	}
}

static void find_times(struct finder *finder)
{
	static const struct table_spec spec = {
		.level = LEVEL_CPU,
		.origin = "/proc/stat",
		TABLE_COLUMNS(time_columns),
	};
	struct node_table *table = finder_add_table(finder, &spec);

	ARRAY_FOR_EACH(cpu, finder->topology->cpus, finder->topology->n_cpus) {
		char name[16];

		snprintf(name, sizeof(name), "cpu%d", cpu->ids[LEVEL_CPU]);
		node_table_add_member(table, name, cpu->ids[LEVEL_CPU]);
	}
	node_table_add_input(table, (struct input){ parse_times, .shared = true }, "/proc/stat");
}

static void parse_switches(struct reading *reading, char *text)
{
	cell_add_key(reading_cell(reading), text, "ctxt");
}

static void find_switches(struct finder *finder)
{
	static const struct node_column columns[] = {
		{ "context_switches", 1, "cpu.context_switches", .fallback = true },
	};
	static const struct table_spec spec = {
		.level = LEVEL_NODE,
		.origin = "/proc/stat",
		TABLE_COLUMNS(columns),
	};

	node_table_add_input(finder_add_table(finder, &spec), (struct input){ parse_switches },
			     "/proc/stat");
}

/* "0.52 0.58 0.59 1/467 1234": the first number, in hundredths. */
static void parse_load(struct reading *reading, char *text)
{
	char *point = strchr(text, '.');
	uint64_t whole, hundredths;

	if (!point || strspn(point + 1, "0123456789") != 2)
		return;
	*point = ' ';
	if (take_number(&text, &whole) && text == point && take_number(&text, &hundredths))
		cell_add(reading_cell(reading), whole * 100 + hundredths);
}

/* The kernel works it out every 5 s. */
static void find_load(struct finder *finder)
{
	static const struct node_column columns[] = {
		{ "load", 0.01, "cpu.load", .type = COLUMN_GAUGE },
	};
	static const struct table_spec spec = {
		.level = LEVEL_NODE,
		.origin = "/proc/loadavg",
		TABLE_COLUMNS(columns),
		.period_ns = 5 * SECOND_NS,
		.held = true,
	};

	node_table_add_input(finder_add_table(finder, &spec), (struct input){ parse_load },
			     "/proc/loadavg");
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=1234", in microseconds. */
static void parse_pressure(struct reading *reading, char *text)
{
	char *end = strchr(text, '\n');

	if (end)
		end[1] = '\0';
	if (string_after(text, "some "))
		cell_add_key(reading_cell(reading), text, "total=");
}

static void find_pressure(struct finder *finder)
{
	static const char *const files[] = { "cpu", "memory", "io" };
	static const struct node_column columns[ARRAY_SIZE(files)] = {
		{ "cpu_stall_seconds", 1e-6, "pressure.cpu" },
		{ "memory_stall_seconds", 1e-6, "pressure.memory" },
		{ "io_stall_seconds", 1e-6, "pressure.io" },
	};
	static const struct table_spec spec = {
		.level = LEVEL_NODE,
		.origin = "/proc/pressure",
		TABLE_COLUMNS(columns),
	};
	struct node_table *table = finder_add_table(finder, &spec);

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		node_table_add_input(table, (struct input){ parse_pressure, .columns = COLUMN(i) },
				     "/proc/pressure/%s", files[i]);
}

node_source_fn find_scheduler;

void find_scheduler(struct finder *finder)
{
	find_times(finder);
	find_switches(finder);
	find_load(finder);
	find_pressure(finder);
}
