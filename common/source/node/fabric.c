/* The ports of InfiniBand, RoCE and Omni-Path adapters. Each read may be a command to firmware. */
#include "source/node/finder.h"

#include <string.h>

#define IB_DIR "/sys/class/infiniband"
#define WORD_BYTES 4 /* whatever the width of the link */
#define STUCK                                                                                      \
	"a counter of the port was reset, held no number, or is stuck at its maximum until "       \
	"'perfquery -R' resets it"

enum {
	RECEIVE,
	TRANSMIT,
	WAIT,
	UP
};

static const struct node_column traffic_columns[] = {
	[RECEIVE] = { "fabric_received_bytes", 1, "fabric.receive", .lost = STUCK },
	[TRANSMIT] = { "fabric_transmitted_bytes", 1, "fabric.transmit", .lost = STUCK },
	[WAIT] = { "fabric_wait_ticks", 1, "fabric.wait", .lost = STUCK },
	[UP] = { "fabric_up", 1, "fabric.up", "avg(fabric_up)", .type = COLUMN_GAUGE,
		 .mean = true },
};

static const struct table_spec traffic_spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "ib",
	.origin = IB_DIR,
	TABLE_COLUMNS(traffic_columns),
	.period_ns = 500 * MS_NS,
	.may_wait = true,
};

static const struct node_column error_columns[] = {
	{ "fabric_errors", 1, "fabric.errors", .lost = STUCK },
};

static const struct table_spec error_spec = {
	.level = LEVEL_DEVICE,
	.device_kind = "ib",
	.origin = IB_DIR,
	TABLE_COLUMNS(error_columns),
	.period_ns = 10 * SECOND_NS,
	.held = true,
	.may_wait = true,
};

/* Where drivers keep the bytes, best first. counters/ has only 32 bits on old adapters. */
static const struct traffic_files {
	const char *files[2][2]; /* that add up to what was received, and to what was sent */
	uint64_t factor, maximum;
} traffic_files[] = {
	{ { { "counters_ext/port_rcv_data_64" }, { "counters_ext/port_xmit_data_64" } },
	  WORD_BYTES },
	{ { { "counters/port_rcv_data" }, { "counters/port_xmit_data" } }, WORD_BYTES, UINT32_MAX },
	{ { { "hw_counters/RxWords" }, { "hw_counters/TxWords" } }, WORD_BYTES },
	{ { { "hw_counters/rx_bytes" }, { "hw_counters/tx_bytes" } } },
	{ { { "hw_counters/rx_rdma_ucast_bytes", "hw_counters/rx_rdma_mcast_bytes" },
	    { "hw_counters/tx_rdma_ucast_bytes", "hw_counters/tx_rdma_mcast_bytes" } } },
};

/* The counters of faults in counters/, which stop at the largest number of their width. */
static const struct error_file {
	const char *name;
	unsigned int bits;
} error_files[] = {
	{ "symbol_error", 16 },
	{ "port_rcv_errors", 16 },
	{ "port_rcv_remote_physical_errors", 16 },
	{ "port_xmit_discards", 16 },
	{ "link_downed", 8 },
	{ "link_error_recovery", 8 },
	{ "local_link_integrity_errors", 4 },
	{ "excessive_buffer_overrun_errors", 4 },
};

/* "4: ACTIVE". The next state, ACTIVE_DEFER, is a link that is recovering. */
static void parse_state(struct reading *reading, char *text)
{
	char *number = strsep(&text, ":");
	uint64_t state;

	if (text && take_number(&number, &state))
		cell_add(reading_cell(reading), state == 4);
}

static void add_bytes(struct finder *finder, struct node_table *table, size_t member,
		      const char *port)
{
	ARRAY_FOR_EACH(choice, traffic_files, ARRAY_SIZE(traffic_files)) {
		if (!finder_has_file(finder, "%s/%s", port, choice->files[RECEIVE][0]))
			continue;
		for (int way = RECEIVE; way <= TRANSMIT; way++)
			for (size_t i = 0; i < 2 && choice->files[way][i]; i++)
				node_table_add_input(table,
						     (struct input){ parse_number, member,
								     .columns = COLUMN(way),
								     .factor = choice->factor,
								     .maximum = choice->maximum },
						     "%s/%s", port, choice->files[way][i]);
		return;
	}
}

static void add_traffic(struct finder *finder, struct node_table *table, const char *name,
			const char *port)
{
	size_t member = node_table_add_device(table, name, name);
	struct input wait = { parse_number, member, .columns = COLUMN(WAIT) };

	add_bytes(finder, table, member, port);
	if (finder_has_file(finder, "%s/hw_counters/TxWait", port)) {
		node_table_add_input(table, wait, "%s/hw_counters/TxWait", port);
	} else if (finder_has_file(finder, "%s/counters/port_xmit_wait", port)) {
		wait.maximum = UINT32_MAX;
		node_table_add_input(table, wait, "%s/counters/port_xmit_wait", port);
	}
	node_table_add_input(table, (struct input){ parse_state, member, .columns = COLUMN(UP) },
			     "%s/state", port);
}

static void add_errors(struct finder *finder, struct node_table *table, const char *name,
		       const char *port)
{
	size_t member = node_table_add_device(table, name, name);

	ARRAY_FOR_EACH(file, error_files, ARRAY_SIZE(error_files))
		if (finder_has_file(finder, "%s/counters/%s", port, file->name))
			node_table_add_input(table,
					     (struct input){ parse_number, member,
							     .maximum = (1U << file->bits) - 1 },
					     "%s/counters/%s", port, file->name);
}

node_source_fn find_fabric;

void find_fabric(struct finder *finder)
{
	struct node_table *traffic = finder_add_table(finder, &traffic_spec);
	struct node_table *errors = finder_add_table(finder, &error_spec);
	struct strset adapters = finder_list(finder, IB_DIR);

	ARRAY_FOR_EACH(adapter, adapters.list, adapters.n) {
		struct strset numbers = finder_list(finder, IB_DIR "/%s/ports", *adapter);

		ARRAY_FOR_EACH(number, numbers.list, numbers.n) {
			char *name = xasprintf("%s/%s", *adapter, *number);
			char *port = xasprintf(IB_DIR "/%s/ports/%s", *adapter, *number);

			add_traffic(finder, traffic, name, port);
			add_errors(finder, errors, name, port);
			free(name);
			free(port);
		}
		strset_free(&numbers);
	}
	strset_free(&adapters);
}
