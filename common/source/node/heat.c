/* The temperature of each socket, and how often it was too hot. */
#include "source/cpu_topology.h"
#include "source/node/finder.h"

#include <string.h>

#define CPU_DIR "/sys/devices/system/cpu"

static const struct node_column temperature_columns[] = {
	{ "cpu_temperature", 1e-3, "cpu.temperature", "avg(cpu_temperature)", .type = COLUMN_GAUGE,
	  .mean = true },
};

static const struct table_spec temperature_spec = {
	.level = LEVEL_SOCKET,
	.origin = "/sys/class/hwmon",
	TABLE_COLUMNS(temperature_columns),
	.period_ns = 2 * SECOND_NS,
	.held = true,
	.may_wait = true,
};

static const struct node_column throttle_columns[] = { { "throttle_events", 1, "cpu.throttled" } };

static const struct table_spec throttle_spec = {
	.level = LEVEL_SOCKET,
	.origin = CPU_DIR "/cpu*/thermal_throttle",
	TABLE_COLUMNS(throttle_columns),
	.period_ns = SECOND_NS,
	.held = true,
};

static void add_sensor(struct node_table *table, const char *folder, int number, int socket)
{
	node_table_add_input(
		table, (struct input){ parse_number, node_table_add_member(table, folder, socket) },
		"%s/temp%d_input", folder, number);
}

/* The first sensor is the package's. Reading that of a core would interrupt the core. */
static void find_coretemp(struct finder *finder, struct node_table *table)
{
	struct strset folders = finder_hwmon(finder, "coretemp");

	ARRAY_FOR_EACH(folder, folders.list, folders.n) {
		char *label = host_read_string(finder->host, "%s/temp1_label", *folder);
		uint64_t number;

		/* The number is that of a die, and some packages have several. */
		if (number_after(label, "Package id ", &number) ||
		    number_after(label, "Physical id ", &number)) {
			int socket = finder_socket(finder, number);

			if (folders.n > 1 && finder_n_sockets(finder) < folders.n &&
			    number < folders.n)
				socket = (int)(number * finder_n_sockets(finder) / folders.n);
			if (socket >= 0)
				add_sensor(table, *folder, 1, socket);
		}
		free(label);
	}
	strset_free(&folders);
}

/* The devices come in the order of their dies. Tdie is Tctl without the offset that some have. */
static void find_k10temp(struct finder *finder, struct node_table *table)
{
	struct strset folders = finder_hwmon(finder, "k10temp");

	for (size_t i = 0; i < folders.n; i++) {
		char *label = host_read_string(finder->host, "%s/temp2_label", folders.list[i]);

		add_sensor(table, folders.list[i], string_equal(label, "Tdie") ? 2 : 1,
			   (int)(i * finder_n_sockets(finder) / folders.n));
		free(label);
	}
	strset_free(&folders);
}

/* Each CPU that is online repeats the count of its package. */
static void find_throttling(struct finder *finder)
{
	struct node_table *table = finder_add_table(finder, &throttle_spec);
	struct idset online = { 0 }, tried = { 0 };

	cpu_topology_online(finder->host, &online);
	ARRAY_FOR_EACH(cpu, finder->topology->cpus, finder->topology->n_cpus) {
		int socket = cpu->ids[LEVEL_SOCKET];

		if (!idset_has(&online, cpu->ids[LEVEL_CPU]) || idset_has(&tried, socket))
			continue;
		char *path = xasprintf(CPU_DIR "/cpu%d/thermal_throttle/package_throttle_count",
				       cpu->ids[LEVEL_CPU]);

		idset_add(&tried, socket);
		if (finder_has_file(finder, "%s", path))
			node_table_add_input(
				table,
				(struct input){ parse_number,
						node_table_add_member(table, path, socket) },
				"%s", path);
		free(path);
	}
	idset_free(&online);
	idset_free(&tried);
}

node_source_fn find_heat;

void find_heat(struct finder *finder)
{
	struct node_table *table = finder_add_table(finder, &temperature_spec);

	find_coretemp(finder, table);
	find_k10temp(finder, table);
	find_throttling(finder);
}
