/* The traffic of each network interface that is a device, from /proc/net/dev. */
#include "base/parse.h"
#include "base/strset.h"
#include "source/kinds.h"
#include "source/node/procfs.h"

#include <string.h>
#include <sys/stat.h>

#define KIND "net:"
#define MOST_KEYS 256 /* beyond that, interfaces that have gone are forgotten */
#define PATH "/proc/net/dev"

/* The file asks every interface's driver, and many of those update their counters only each second.
 */
#define PERIOD_NS (500 * MS_NS)

/* A line has the name, a colon, eight columns for receiving and eight for transmitting. */
#define N_COLUMNS 16

static const struct {
	const char *metric, *counter;
	unsigned int columns; /* those that it is the sum of */
} counters[] = {
	{ "net.receive", "net_received_bytes", 1 << 0 },
	{ "net.transmit", "net_transmitted_bytes", 1 << 8 },
	{ "net.errors", "net_errors", 1 << 2 | 1 << 10 },
	{ "net.drops", "net_drops", 1 << 3 | 1 << 11 },
};

struct net {
	struct host *host;
	struct strset keys; /* of the last scan */
};

static bool has_entry(struct host *host, const char *interface, const char *entry)
{
	char *path = xasprintf("/sys/class/net/%s/%s", interface, entry);
	struct stat info;
	bool found = host_stat(host, path, &info) == 0;

	free(path);
	return found;
}

/*
 * So that the node's sum has each byte once: bonds, bridges, VLANs and tunnels have no device, and
 * a virtual function's bytes are also counted by the paravirtual device that is its master.
 */
static bool is_counted(struct host *host, const char *interface)
{
	return has_entry(host, interface, "device") && !has_entry(host, interface, "master/device");
}

/*
 * One that has gone keeps its row, as an offline CPU does. So virtual functions that move to
 * containers and back cause no new layouts.
 */
static struct strset find_interfaces(const struct net *net)
{
	struct strset keys = { 0 }, present = { 0 }, counted = { 0 };
	char **names = NULL;
	int n = host_list(net->host, "/sys/class/net", &names);

	for (int i = 0; i < n; i++) {
		strset_add(&present, names[i]);
		if (is_counted(net->host, names[i]))
			strset_printf(&counted, KIND "%s", names[i]);
	}
	for (size_t i = 0; i < net->keys.n; i++) {
		const char *key = net->keys.list[i];

		if (strset_has(&counted, key) ||
		    (net->keys.n <= MOST_KEYS && !strset_has(&present, device_name(key))))
			strset_add(&keys, key);
	}
	strset_add_all(&keys, &counted);
	strset_free(&present);
	strset_free(&counted);
	host_list_free(names, n);
	return keys;
}

static void parse_line(const char *columns, struct raw_reading *row)
{
	row->reason = REASON_LOST;
	memset(row->values, 0, ARRAY_SIZE(counters) * sizeof(*row->values));
	for (unsigned int column = 0; column < N_COLUMNS; column++) {
		char *end;
		uint64_t number = strtoull(columns, &end, 10);

		if (end == columns)
			return;
		for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
			row->values[i] += counters[i].columns >> column & 1 ? number : 0;
		columns = end;
	}
	row->reason = REASON_NONE;
}

static void parse(const char *text, const struct shape *shape, struct raw_reading *rows)
{
	for (size_t row = 0; row < shape->n_rows; row++)
		rows[row].reason = REASON_OFFLINE;
	for (const char *line = text; (line = strchr(line, '\n'));) {
		line += strspn(line, "\n ");
		for (size_t row = 0; row < shape->n_rows; row++) {
			const char *rest = string_after(line, device_name(shape->rows[row].part));

			if (rest && *rest == ':')
				parse_line(rest + 1, &rows[row]);
		}
	}
}

static void scan_net(struct scan *scan, void *state)
{
	struct net *net = state;
	struct strset keys = find_interfaces(net);
	struct error err;

	strset_free(&net->keys);
	net->keys = keys;
	if (!net->keys.n)
		return;
	struct shape *shape = shape_new(LEVEL_DEVICE);

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		shape_add_counter(shape, counters[i].counter, PATH, 1, false);
	for (size_t i = 0; i < net->keys.n; i++)
		shape_add_row(shape, 0, net->keys.list[i]);
	shape_explain(shape, REASON_OFFLINE,
		      "the interface has gone, or is in another network namespace");
	int status = procfs_add_table(scan, shape, PATH, PERIOD_NS, parse, &err);

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		procfs_define(scan, status, &err, counters[i].metric, counters[i].counter);
}

static bool has_changed(void *state)
{
	const struct net *net = state;
	struct strset keys = find_interfaces(net);
	bool changed = keys.n != net->keys.n;

	for (size_t i = 0; i < keys.n; i++)
		changed |= !strset_has(&net->keys, keys.list[i]);
	strset_free(&keys);
	return changed;
}

static void *open_net(struct host *host)
{
	return xmemdup(&(struct net){ .host = host }, 1, sizeof(struct net));
}

static void close_net(void *state)
{
	strset_free(&((struct net *)state)->keys);
	free(state);
}

const struct source_kind net_kind = {
	.scan = scan_net, .open = open_net, .close = close_net, .changed = has_changed
};
