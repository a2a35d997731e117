/* Any text as a run's usage, and as the files in /proc of one of its processes. */
#include "client/run/peak_memory.h"
#include "source/task/run_usage.h"
#include "tests/support/fake_host.h"
#include "tests/support/fuzz.h"

#include <unistd.h>

static void read_usage(const char *text)
{
	struct job_record *report = job_record_new();
	struct run_usage usage;
	struct error err;

	run_usage_init(&usage);
	if (run_usage_from_json(&usage, text, &err) == 0) {
		run_usage_apply(&usage, NULL, report);
		free(run_usage_to_json(&usage));
	}
	job_record_free(report);
}

/* The process must have a real CPU clock, so it is this one. */
static void read_tree(const char *text)
{
	static const char *const files[] = { "stat", "status", "maps", "smaps_rollup" };
	struct fake_host *fake = fake_host_new();
	struct process_tree tree;
	struct peak_memory peak;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fake_host_set(fake, text, "/proc/%d/%s", getpid(), files[i]);
	fake_host_set(fake, text, "/proc/loadavg");
	process_tree_init(&tree, &fake->host, getpid());
	peak_memory_init(&peak, true);
	process_tree_walk(&tree);
	peak_memory_update(&peak, &tree, INT64_MAX, INT64_MAX);
	for (size_t i = 0; i < tree.n; i++)
		process_tree_sample_exclusive(&tree, &tree.list[i]);
	process_tree_free(&tree);
	fake_host_free(fake);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);

	read_usage(text);
	read_tree(text);
	free(text);
	return 0;
}
