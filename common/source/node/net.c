/* The traffic and the link of each network interface that is a device. */
#include "source/node/finder.h"

#include <net/if_arp.h>
#include <string.h>

#define NET_DIR "/sys/class/net"

/* A line has the name, a colon, eight fields for receiving and eight for transmitting. */
#define N_FIELDS 12 /* that are needed */

static const struct node_column traffic_columns[] = {
	{ "net_received_bytes", 1, "net.receive" },
	{ "net_transmitted_bytes", 1, "net.transmit" },
	{ "net_errors", 1, "net.errors" },
	{ "net_drops", 1, "net.drops" },
};

/* The file asks every interface's driver, and many update their counters only each second. */
static const struct table_spec traffic_spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "net",
	.origin = "/proc/net/dev",
	TABLE_COLUMNS(traffic_columns),
	.period_ns = 500 * MS_NS,
	.follows_gone = true,
};

static const struct node_column link_columns[] = {
	{ "net_up", 1, "net.up", "avg(net_up)", .type = COLUMN_GAUGE, .mean = true },
};

static const struct table_spec link_spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "net",
	.origin = NET_DIR "/*/operstate",
	TABLE_COLUMNS(link_columns),
	.period_ns = SECOND_NS,
	.held = true,
};

static void parse_traffic(struct reading *reading, char *text)
{
	static const unsigned int fields[ARRAY_SIZE(traffic_columns)] = { COLUMN(0), COLUMN(8),
									  COLUMN(2) | COLUMN(10),
									  COLUMN(3) | COLUMN(11) };

	for (char *line; (line = take_line(&text));) {
		char *name = strsep(&line, ":");
		struct node_cell *cells = line ? reading_meet(reading, take_word(&name)) : NULL;
		uint64_t numbers[N_FIELDS];
		unsigned int found = cells ? take_numbers(&line, numbers, N_FIELDS) : 0;

		for (size_t i = 0; cells && i < ARRAY_SIZE(fields); i++)
			cell_add_numbers(&cells[i], numbers, found, fields[i]);
	}
}

/* "unknown" is a running interface whose driver does not watch the link (operstates.rst). */
static void parse_link(struct reading *reading, char *text)
{
	static const char *const states[] = { "up",	    "unknown",	      "down",
					      "notpresent", "lowerlayerdown", "testing",
					      "dormant" };
	const char *state = take_word(&text);

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (strcmp(state, states[i]) == 0)
			cell_add(reading_cell(reading), i < 2);
}

/*
 * So that the node's sum has each byte once: bonds, bridges, VLANs and tunnels have no device, a
 * virtual function's bytes are also counted by the paravirtual device that is its master, and those
 * of IP over InfiniBand by the adapter's port.
 */
static bool is_counted(struct finder *finder, const char *name)
{
	return finder_has_link(finder, NET_DIR "/%s/device", name) &&
	       !finder_has_link(finder, NET_DIR "/%s/master/device", name) &&
	       host_read_int(finder->host, 0, NET_DIR "/%s/type", name) != ARPHRD_INFINIBAND;
}

node_source_fn find_net;

void find_net(struct finder *finder)
{
	struct node_table *traffic = finder_add_table(finder, &traffic_spec);
	struct node_table *links = finder_add_table(finder, &link_spec);
	struct strset names = finder_list(finder, NET_DIR);

	ARRAY_FOR_EACH(name, names.list, names.n) {
		if (!is_counted(finder, *name)) {
			strset_add(&traffic->uncounted, *name);
			continue;
		}
		node_table_add_device(traffic, *name, *name);
		node_table_add_input(
			links,
			(struct input){ parse_link, node_table_add_device(links, *name, *name) },
			NET_DIR "/%s/operstate", *name);
	}
	node_table_add_input(traffic,
			     (struct input){ parse_traffic, .shared = true, .in_pages = true,
					     .short_lines = true },
			     "/proc/net/dev");
	strset_free(&names);
}
