/* A site's own files in metrics_dir: additions, replacements and mistakes. */
#include "tests/unit/cpu_machine.h"

#include "source/cpu/family.h"

#define DIR "/etc/hwtally/metrics.d"

static void put(struct machine *machine, const char *name, const char *text)
{
	machine->node->settings.metrics_dir = (char *)DIR;
	fake_host_set(machine->node->fake, text, DIR "/%s", name);
}

static int check(struct machine *machine, struct catalog *catalog, struct error *err)
{
	struct pmu_list pmus = { 0 };

	pmu_list_refresh(&pmus, machine->node->host);
	int status = family_check_custom(&pmus, &machine->node->settings, catalog, err);

	pmu_list_free(&pmus);
	return status;
}

static void new_cpu_is_one_file(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "graniterapids", 6, 0xee, 1, 1);
	put(machine, "next.ini",
	    "[family]\nmatch = GenuineIntel 6 0xe0-0xef\ninclude = granite-rapids\n");
	put(machine, "next.ini.bak", "not read");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "topdown.frontend"), 0.19, 1e-6);
	assert_string_equal(fake_node_notes(machine->node), "");
}

static void new_file_is_preferred_where_it_matches(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "skylake", 6, 0x5e, 1, 1);
	put(machine, "zz.ini", "[family]\nmatch = GenuineIntel 6 0x5e\ninclude = intel\n");
	put(machine, "other.ini",
	    "[family]\nmatch = GenuineIntel 6 0x55\n[missing]\ncpu.ipc = no\n");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "cpu.ipc"), 1.55, 1e-6);
	machine_missing(machine, "cpu.flops", REASON_UNSUPPORTED);
}

static void match_may_name_revisions(void **state)
{
	static const struct {
		const char *cpuinfo;
		bool matches;
	} cases[] = {
		{ "vendor_id: X\ncpu family: 6\nmodel: 85\nstepping: 4\n", false },
		{ "vendor_id: X\ncpu family: 6\nmodel: 85\nstepping: 11\n", true },
		{ "CPU implementer: 0x41\nCPU variant: 0x0\nCPU part: 0x1\nCPU revision: 2\n",
		  false },
		{ "CPU implementer: 0x41\nCPU variant: 0x1\nCPU part: 0x1\nCPU revision: 2\n",
		  true },
		{ "CPU implementer: 0x41\nCPU variant: 0x1\nCPU part: 0x1\nCPU revision: 3\n",
		  false },
	};
	struct machine *machine = *state;
	struct family_file *file;
	struct error err;

	assert_ok(family_file_parse(
		"a.ini", "[family]\nmatch = X 6 85:5-11\nmatch = arm 0x41 1:0x12\n", &file, &err));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		fake_host_set(machine->node->fake, cases[i].cpuinfo, "/proc/cpuinfo");
		struct cpu_id id = cpu_id_read(machine->node->host);

		assert_int_equal(family_file_matches(file, &id), cases[i].matches);
	}
	family_file_free(file);
}

static void file_of_the_same_name_replaces_the_shipped_one(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "skylake", 6, 0x5e, 1, 1);
	put(machine, "intel-flops-256.ini", "[missing]\ncpu.flops* = not wanted here\n");
	put(machine, "skylake.ini",
	    "[family]\ninclude = skylake\n[group mine]\npmu = core\nbranch_misses = "
	    "event=0x2e,umask=0x41\n");
	fake_node_tick(machine->node);
	assert_string_equal(machine_missing(machine, "cpu.flops", REASON_UNSUPPORTED),
			    "not wanted here");
	assert_near(fake_node_value(machine->node, "cpu.branch_miss_ratio"), 1e7 / 4e8, 1e-6);
	assert_near(fake_node_value(machine->node, "topdown.retiring"), 0.2875, 1e-6);
}

/* As an editor on Windows saves it. The two definitions of branches must not add up. */
static void site_adds_metrics_of_its_own_on_every_cpu(void **state)
{
	struct machine *machine = *state;
	struct catalog declared = { 0 };
	struct error err;

	machine_x86(machine, "skylake", 6, 0x5e, 2, 1);
	put(machine, "Site.INI",
	    "\xef\xbb\xbf[Group Mine]\r\n\r\n  branches = branch-instructions # as perf has it\r\n"
	    "page_faults = page-faults\r\n"
	    "[group again]\r\nPMU = core\r\nbranches = event=0xc4\r\n"
	    "[Metric site.branches]\r\nUnit = 1/s\r\nDescription = All branches\r\nformula = "
	    "branches\r\n"
	    "[metric site.mpki]\r\nunit = ratio\r\nformula = 1000 * llc_misses / "
	    "cpu.instructions\r\n"
	    "[metric site.faults]\r\nunit = 1/s\r\nformula = page_faults\r\n");
	fake_node_add_metric(machine->node, "twice", "2 * site.mpki");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "site.branches"), 8e8, 1e-6);
	assert_near(fake_node_value(machine->node, "site.faults"), 2000, 1e-6);
	assert_near(fake_node_value(machine->node, "twice"), 2e10 / 3.1e9, 1e-6);
	assert_near(fake_node_value(machine->node, "cpu.flops"), 2060e6, 1e-6);

	const struct catalog *catalog = &machine->node->set->layout->catalog;

	assert_string_equal(catalog_find(catalog, "site.branches")->description, "All branches");
	assert_string_equal(catalog_find(catalog, "site.branches")->prometheus,
			    "hwtally_site_branches_total");
	assert_string_equal(catalog_find(catalog, "site.mpki")->prometheus, "hwtally_site_mpki");
	assert_ok(check(machine, &declared, &err));
	assert_int_equal(declared.n_metrics, 3);
	catalog_free(&declared);
}

static void faulty_file_is_named_with_its_line_and_stops_nothing(void **state)
{
	static const struct {
		const char *text, *message;
	} cases[] = {
		{ "[formulas]\ncpu.ipc = instructions / cycels",
		  ":2: unknown event or formula 'cycels'; did you mean 'cycles'?" },
		{ "[partial]\ncpu.flop = cycles", ":2: unknown metric 'cpu.flop'" },
		{ "[probes]\nx = avx", ":2: this file has no event 'x' to probe" },
		{ "[formulas]\ncpu.icp = cycles",
		  ":2: unknown metric 'cpu.icp'; did you mean 'cpu.ipc'?" },
		{ "[formulas]\n\ncpu.ipc = (cycles", ":3: expected ')'" },
		{ "[formulas]\ncpu.flops = cycles * cycles", ":2: cpu.flops adds up" },
		{ "[formulas]\na = b\nb = a", ":2: the formula has more than 32 levels" },
		{ "[formulas]\nCpu.IPC = cycles", ":2: 'Cpu.IPC' is not a name" },
		{ "[formulas]\ncpu.ipc =", ":2: 'cpu.ipc' has no value" },
		{ "[formula]\ncpu.ipc = cycles", ":2: unknown section [formula]" },
		{ "[family]\ninclude = intle", ":2: there is no usable file 'intle' to include" },
		{ "[family]\nmatch = GenuineIntel 6", ":2: expected VENDOR FAMILY MODEL" },
		{ "[family]\nmatch = GenuineIntel 6 9-3", ":2: a range of models must go upwards" },
		{ "[family]\nmatch = arm 0x41 1:3-2", ":2: a range of revisions must go upwards" },
		{ "[family]\ncounters = 4", ":2: unknown key 'counters'" },
		{ "[group a]\nx = event={1 2", ":2: expected values and '}'" },
		{ "[group a]\nx = cycles\nx = cycles", ":3: the group has an event 'x' already" },
		{ "[group a]\nwhen = never", ":2: " },
		{ "[missing]\ngpus.* = none", ":2: unknown metric 'gpus.*'" },
		{ "[metric site.x]\nunit = W", ":2: the metric site.x needs a unit and a formula" },
		{ "[metric cpu.ipc]\nunit = W", ":2: cpu.ipc is built in" },
		{ "[metric x]\nunit = W", ":2: a metric needs a name like 'site.x'" },
		{ "what is this", ":1: expected '[section]'" },
	};
	struct machine *machine = *state;
	struct error err;

	machine_x86(machine, "skylake", 6, 0x5e, 1, 1);
	put(machine, "sound.ini", "[metric site.y]\nunit = 1/s\nformula = 2 * cycles\n");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *message = xasprintf(DIR "/skylake.ini%s", cases[i].message);

		put(machine, "skylake.ini", cases[i].text);
		assert_fails(check(machine, NULL, &err), message);
		fake_node_scan(machine->node);
		fake_node_tick(machine->node);
		assert_contains(fake_node_notes(machine->node), message);
		assert_near(fake_node_value(machine->node, "cpu.flops"), 1030e6, 1e-6);
		assert_near(fake_node_value(machine->node, "site.y"), 4e9, 1e-6);
		free(message);
	}
}

static void event_that_does_not_encode_is_named_with_its_line(void **state)
{
	struct machine *machine = *state;
	struct error err;

	machine_x86(machine, "skylake", 6, 0x5e, 1, 1);
	put(machine, "site.ini",
	    "[group a]\npmu = core\nx = evnet=1\n[group b]\ny = cycels\n"
	    "[metric site.x]\nunit = 1/s\nformula = x\n");
	assert_fails(check(machine, NULL, &err), "site.ini:5: unknown event 'cycels'");
	fake_node_tick(machine->node);
	assert_contains(machine_missing(machine, "site.x", REASON_UNSUPPORTED),
			"did you mean 'event'");
	assert_contains(fake_node_notes(machine->node),
			"site.ini:3: the PMU cpu has no term 'evnet'");
}

static void circle_through_a_shipped_file_spoils_only_its_own_metrics(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "skylake", 6, 0x5e, 1, 1);
	put(machine, "site.ini", "[formulas]\nissue_slots = topdown.retiring\n");
	fake_node_tick(machine->node);
	assert_contains(machine_missing(machine, "topdown.retiring", REASON_UNSUPPORTED),
			"refers to itself");
	assert_near(fake_node_value(machine->node, "cpu.ipc"), 1.55, 1e-6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(new_cpu_is_one_file),
		MACHINE_TEST(new_file_is_preferred_where_it_matches),
		MACHINE_TEST(match_may_name_revisions),
		MACHINE_TEST(file_of_the_same_name_replaces_the_shipped_one),
		MACHINE_TEST(site_adds_metrics_of_its_own_on_every_cpu),
		MACHINE_TEST(faulty_file_is_named_with_its_line_and_stops_nothing),
		MACHINE_TEST(event_that_does_not_encode_is_named_with_its_line),
		MACHINE_TEST(circle_through_a_shipped_file_spoils_only_its_own_metrics),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
