/*
 * Any text in a file that a source of the node reads. The first byte picks the file. After a form
 * feed comes what it holds at the next read.
 */
#include "base/mountinfo.h"
#include "tests/support/fake_node.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#define PORT "/sys/class/infiniband/a/ports/1"
#define ZONE "/sys/class/powercap/intel-rapl:0"

/* With what each holds unless it is picked. */
static const char *const files[][2] = {
	{ MOUNTINFO_PATH, "1 0 0:5 / /n rw - nfs s:/x rw\n2 0 0:6 / /l rw - lustre s:/l rw\n" },
	{ "/proc/self/mountstats", "" },
	{ "/proc/fs/lustre/llite/l-1/stats", "" },
	{ "/proc/diskstats", "" },
	{ "/proc/net/dev", "" },
	{ "/proc/loadavg", "" },
	{ "/proc/pressure/io", "" },
	{ "/sys/devices/system/node/node0/meminfo", "" },
	{ "/sys/class/net/eth0/operstate", "" },
	{ PORT "/state", "" },
	{ PORT "/counters/port_rcv_data", "" },
	{ "/sys/class/hwmon/hwmon0/name", "coretemp" },
	{ "/sys/class/hwmon/hwmon0/temp1_label", "Package id 0" },
	{ "/sys/class/hwmon/hwmon1/name", "power_meter" },
	{ "/sys/class/hwmon/hwmon1/power1_average", "" },
	{ ZONE "/name", "package-0" },
	{ ZONE "/max_energy_range_uj", "1000" },
	{ ZONE "/energy_uj", "" },
	{ "/sys/block/sda/size", "" },
	{ "/inode/sys/class/net/eth0/master/device", "-1" },
};

static void check_values(struct fake_node *node)
{
	struct layout *layout = node->to->layout;
	struct plan *plan = NULL;
	struct delta delta;
	struct error err;

	ARRAY_FOR_EACH(key, layout->topology.devices.list, layout->topology.devices.n)
		assert(string_is_utf8(*key));
	if (plan_new(layout, &(struct query){ .by = LEVEL_DEVICE }, &plan, &err) < 0)
		abort();
	delta_init(&delta, layout);
	delta_between(&delta, node->from, node->to);
	ARRAY_FOR_EACH(output, plan->outputs, plan->n_outputs) {
		struct result result = fold_output(output, &delta);

		assert(result.reason || (isfinite(result.value) && result.value >= 0));
	}
	delta_free(&delta);
	plan_free(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	const char *path = files[(uint8_t)(*data - 'a') % ARRAY_SIZE(files)][0];
	char *texts = fuzz_string(data + 1, size - 1), *rest = texts;
	void *state;

	fake_node_setup(&state);

	struct fake_node *node = state;

	node->settings.interval_ns = 5 * SECOND_NS; /* so that rarely read files are read too */
	fake_host_add_cpu(node->fake, 0, 0, 0, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fake_host_set(node->fake, files[i][1], "%s", files[i][0]);
	for (int i = 0; i < 3 && rest; i++) {
		fake_host_set(node->fake, strsep(&rest, "\f"), "%s", path);
		fake_node_tick(node);
		check_values(node);
	}
	fake_node_teardown(&state);
	free(texts);
	return 0;
}
