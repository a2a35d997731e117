/* The power of the whole node, and RAPL through powercap where perf_event does not have it. */
#include "source/node/finder.h"

#include <string.h>

#define CRAY_ENERGY "/sys/cray/pm_counters/energy"
#define POWERCAP_DIR "/sys/class/powercap"

/* Firmware that has no reading gives 0, or 2^32 mW. */
#define MOST_NODE_UW UINT64_C(1000000000000)

static const struct node_column cray_columns[] = { { "node_joules", 1, "power.node" } };

/* The controller updates the file ten times a second. */
static const struct table_spec cray_spec = {
	.level = LEVEL_NODE,
	.origin = CRAY_ENERGY,
	TABLE_COLUMNS(cray_columns),
	.period_ns = SECOND_NS,
	.may_wait = true,
};

static const struct node_column acpi_columns[] = {
	{ "node_joules", 1e-3, "power.node", .type = COLUMN_RATE,
	  .lost = "ACPI's power meter gave no reading, or one that cannot be true" },
};

static const struct table_spec acpi_spec = {
	.level = LEVEL_NODE,
	.origin = "ACPI's power meter",
	TABLE_COLUMNS(acpi_columns),
	.period_ns = 2 * SECOND_NS,
	.held = true,
	.may_wait = true,
};

/* A zone can exist and never count. */
static const struct node_column package_columns[] = {
	{ "powercap_package_joules", 1e-6, "power.package", .fallback = true,
	  .implausible = "powercap_package_joules < 1e-6" },
};

static const struct node_column dram_columns[] = {
	{ "powercap_dram_joules", 1e-6, "power.dram", .fallback = true,
	  .implausible = "powercap_dram_joules < 1e-6" },
};

#define ENERGY_FILES POWERCAP_DIR "/intel-rapl:*/energy_uj"

/* A thread reads these often enough for their wraps, however long the interval is. */
static const struct table_spec package_spec = {
	.level = LEVEL_SOCKET,
	.origin = ENERGY_FILES,
	TABLE_COLUMNS(package_columns),
	.period_ns = 500 * MS_NS,
	.may_wait = true,
	.last = true,
	.remedy = OPT_IN("powercap.conf"),
};

static const struct table_spec dram_spec = {
	.level = LEVEL_SOCKET,
	.origin = ENERGY_FILES,
	TABLE_COLUMNS(dram_columns),
	.period_ns = 500 * MS_NS,
	.may_wait = true,
	.last = true,
	.remedy = OPT_IN("powercap.conf"),
};

static void parse_acpi(struct reading *reading, char *text)
{
	uint64_t microwatts;

	if (take_number(&text, &microwatts) && microwatts && microwatts < MOST_NODE_UW)
		cell_add(reading_cell(reading), microwatts / 1000);
}

/* Several meters measure parts of the node, which may hold each other. Those are left alone. */
static void find_acpi(struct finder *finder, struct node_table *table)
{
	struct strset folders = finder_hwmon(finder, "power_meter");

	if (folders.n == 1) {
		bool below = !finder_has_file(finder, "%s/power1_average", *folders.list);

		node_table_add_input(table, (struct input){ parse_acpi }, "%s%s/power1_average",
				     *folders.list, below ? "/device" : "");
	}
	strset_free(&folders);
}

static void add_zone(struct finder *finder, struct node_table *table, const char *zone, int socket)
{
	size_t member = node_table_add_member(table, zone, socket);
	int64_t range =
		host_read_int(finder->host, 0, POWERCAP_DIR "/%s/max_energy_range_uj", zone);

	table->members[member].wrap = range > 0 ? (uint64_t)range : 0;
	node_table_add_input(table, (struct input){ parse_number, member },
			     POWERCAP_DIR "/%s/energy_uj", zone);
}

/* The socket of a zone named "package-N" or "package-N-die-M", or -1. */
static int socket_of_zone(struct finder *finder, const char *zone, size_t length)
{
	char *name = host_read_string(finder->host, POWERCAP_DIR "/%.*s/name", (int)length, zone);
	uint64_t package;
	int socket = number_after(name, "package-", &package) ? finder_socket(finder, package) : -1;

	free(name);
	return socket;
}

/* "intel-rapl:0" is a package, and "intel-rapl:0:1" a part of it. "intel-rapl-mmio" repeats one. */
static void find_powercap(struct finder *finder)
{
	struct node_table *packages = finder_add_table(finder, &package_spec);
	struct node_table *dram = finder_add_table(finder, &dram_spec);
	struct strset zones = finder_list(finder, POWERCAP_DIR);

	ARRAY_FOR_EACH(zone, zones.list, zones.n) {
		const char *numbers = string_after(*zone, "intel-rapl:");
		const char *part = numbers ? strchrnul(numbers, ':') : NULL;
		int socket = part ? socket_of_zone(finder, *zone, (size_t)(part - *zone)) : -1;

		if (socket < 0)
			continue;
		char *name = host_read_string(finder->host, POWERCAP_DIR "/%s/name", *zone);

		if (!*part || string_equal(name, "dram"))
			add_zone(finder, *part ? dram : packages, *zone, socket);
		free(name);
	}
	strset_free(&zones);
}

node_source_fn find_power;

void find_power(struct finder *finder)
{
	struct node_table *cray = finder_add_table(finder, &cray_spec);
	struct node_table *acpi = finder_add_table(finder, &acpi_spec);

	if (finder_has_file(finder, CRAY_ENERGY))
		node_table_add_input(cray, (struct input){ parse_number }, CRAY_ENERGY);
	else
		find_acpi(finder, acpi);
	find_powercap(finder);
}
