/* Any text as a site's file in metrics_dir: a scan survives it, and leaks nothing. */
#include "tests/support/fake_node.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	void *state;

	fake_node_setup(&state);

	struct fake_node *node = state;

	fake_host_add_cpu(node->fake, 0, 0, 0, "0-1");
	fake_host_add_cpu(node->fake, 1, 0, 0, "0-1");
	fake_host_add_pmu(node->fake, "cpu_core", 4, "cpus", "0");
	fake_host_add_pmu(node->fake, "cpu_atom", 8, "cpus", "1");
	fake_host_add_pmu(node->fake, "box_0", 9, "cpumask", "0");
	fake_host_set(node->fake, "vendor_id: a\ncpu family: 1\nmodel: 2\n", "/proc/cpuinfo");
	fake_host_set(node->fake, text, "/site/x86.ini");
	fake_host_set(node->fake, text, "/site/mine.ini");
	node->settings.metrics_dir = (char *)"/site";
	fake_node_tick(node);
	fake_node_teardown(&state);
	free(text);
	return 0;
}
