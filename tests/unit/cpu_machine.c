/* A fake node with the PMUs of one CPU. */
#include "tests/unit/cpu_machine.h"

#include <stdio.h>

#define FP "FP_ARITH_INST_RETIRED."

struct vendor_event {
	char *table, *pmu, *name, *terms;
	uint64_t config;
	bool alias;
};

/* clang-format off */
const struct rate usual_rates[] = {
	{ "INST_RETIRED.ANY_P", 3.1e9 }, { "CPU_CLK_UNHALTED.THREAD_P", 2e9 },
	{ "CPU_CLK_UNHALTED.REF_TSC", 1.6e9 }, { "CPU_CLK_UNHALTED.THREAD_P_ANY", 2.9e9 },
	{ "BR_INST_RETIRED.ALL_BRANCHES", 4e8 }, { "BR_MISP_RETIRED.ALL_BRANCHES", 1.2e7 },
	{ "LONGEST_LAT_CACHE.REFERENCE", 5e7 }, { "LONGEST_LAT_CACHE.MISS", 1e7 },
	{ "UOPS_ISSUED.ANY", 2.6e9 }, { "UOPS_RETIRED.RETIRE_SLOTS", 2.3e9 },
	{ "IDQ_UOPS_NOT_DELIVERED.CORE", 9e8 }, { "INT_MISC.RECOVERY_CYCLES", 4e7 },
	{ "INT_MISC.RECOVERY_CYCLES_ANY", 7e7 },
	{ FP "SCALAR_DOUBLE", 101e6 }, { FP "SCALAR_SINGLE", 83e6 },
	{ FP "128B_PACKED_DOUBLE", 71e6 }, { FP "128B_PACKED_SINGLE", 59e6 },
	{ FP "256B_PACKED_DOUBLE", 43e6 }, { FP "256B_PACKED_SINGLE", 37e6 },
	{ FP "512B_PACKED_DOUBLE", 23e6 }, { FP "512B_PACKED_SINGLE", 11e6 },
	{ "TOPDOWN.SLOTS", 1e10 }, { "topdown-retiring", 3e9 }, { "topdown-bad-spec", 1e9 },
	{ "topdown-fe-bound", 2e9 }, { "topdown-be-bound", 4e9 },
	{ "topdown-mem-bound", 2.5e9 }, { "CYCLE_ACTIVITY.STALLS_TOTAL", 6e8 },
	{ "CYCLE_ACTIVITY.STALLS_MEM_ANY", 4e8 }, { "EXE_ACTIVITY.BOUND_ON_STORES", 1e8 },
	{ "EXE_ACTIVITY.1_PORTS_UTIL", 2.2e8 }, { "EXE_ACTIVITY.2_PORTS_UTIL", 3e8 },
	{ "TOPDOWN.BACKEND_BOUND_SLOTS", 4e9 }, { "TOPDOWN.SLOTS_P", 1e10 },
	{ "FP_FLOPS_RETIRED.FP64", 9e8 }, { "FP_FLOPS_RETIRED.FP32", 4e8 },
	{ "INT_MISC.UOP_DROPPING", 1e8 }, { "INT_MISC.CLEARS_COUNT", 6e7 },
	{ "TOPDOWN_RETIRING.ALL", 1.5e9 }, { "TOPDOWN_BAD_SPECULATION.ALL", 5e8 },
	{ "TOPDOWN_FE_BOUND.ALL", 2.5e9 }, { "TOPDOWN_BE_BOUND.ALL", 5.5e9 },
	{ "UNC_M_CAS_COUNT.RD", 9e7 }, { "UNC_M_CAS_COUNT.WR", 3e7 },
	{ "UNC_M_CAS_COUNT_SCH0.RD", 5e7 }, { "UNC_M_CAS_COUNT_SCH1.RD", 4e7 },
	{ "UNC_M_CAS_COUNT_SCH0.WR", 2e7 }, { "UNC_M_CAS_COUNT_SCH1.WR", 1e7 },
	{ "UNC_MCHBM_CAS_COUNT.RD", 7e8 }, { "UNC_MCHBM_CAS_COUNT.WR", 2e8 },
	{ "data_read", 9e7 }, { "data_write", 3e7 },

	{ "ex_ret_instr", 3.1e9 }, { "ls_not_halted_cyc", 2e9 }, { "ex_ret_brn_misp", 1.2e7 },
	{ "ex_ret_brn", 4e8 }, { "fp_ret_sse_avx_ops.add_sub_flops", 1e9 },
	{ "fp_ret_sse_avx_ops.mult_flops", 2e9 }, { "fp_ret_sse_avx_ops.div_flops", 5e8 },
	{ "fp_ret_sse_avx_ops.mac_flops", 4e9 }, { "fp_ret_sse_avx_ops.all", 7.5e9 },
	{ "l3_misses", 1e7 }, { "l3_lookup_state.l3_miss", 1e7 }, { "l3_lookup_state.all_", 5e7 },
	{ "dram_channel_data_controller_", 1.5e7 }, { "umc_cas_cmd.rd", 9e7 }, { "umc_cas_cmd.wr", 3e7 },
	{ "local_processor_read_", 7e6 }, { "remote_processor_read_", 5e5 },
	{ "local_processor_write_", 2e6 }, { "remote_processor_write_", 5e5 },
	{ "ex_ret_ops", 3.6e9 }, { "de_src_op_disp.all", 4.2e9 },
	{ "de_no_dispatch_per_slot.no_ops_from_frontend", 2.4e9 },
	{ "de_no_dispatch_per_slot.backend_stalls", 4.8e9 },
	{ "ex_no_retire.not_complete", 8e8 }, { "ex_no_retire.load_not_complete", 6e8 },

	{ "INST_RETIRED", 3.1e9 }, { "CPU_CYCLES", 2e9 }, { "BR_RETIRED", 4e8 }, { "BR_PRED", 3e8 },
	{ "BR_MIS_PRED_RETIRED", 1.2e7 }, { "BR_MIS_PRED", 2e7 },
	{ "LL_CACHE_RD", 5e7 }, { "LL_CACHE_MISS_RD", 1e7 },
	{ "STALL_SLOT_FRONTEND", 3.2e9 }, { "STALL_SLOT_BACKEND", 8e9 }, { "STALL_SLOT", 11.2e9 },
	{ "STALL_FRONTEND_FLUSH", 6e7 }, { "STALL_BACKEND", 7e8 }, { "STALL_BACKEND_MEMBOUND", 4.2e8 },
	{ "STALL_BACKEND_CACHE", 3e8 }, { "STALL_BACKEND_TLB", 1e8 },
	{ "OP_SPEC", 4e9 }, { "OP_RETIRED", 3.6e9 },
	{ "FP_FIXED_OPS_SPEC", 7e8 }, { "FP_SCALE_OPS_SPEC", 3e8 },
	{ "FP_DP_FIXED_OPS_SPEC", 4e8 }, { "FP_DP_SCALE_OPS_SPEC", 2e8 },
	{ "FP_SP_FIXED_OPS_SPEC", 3e8 }, { "FP_SP_SCALE_OPS_SPEC", 1e8 },
	{ "L2D_CACHE_REFILL", 2.6e7 }, { "L2D_SWAP_DM", 2.5e6 }, { "L2D_CACHE_MIBMCH_PRF", 1e6 },
	{ "L2D_CACHE_WB", 7.5e6 }, { "hnf_mc_reqs", 1.3e8 }, { "hnf_mc_retries", 1e7 },
	{ "hnf_slc_sf_cache_access", 5e7 }, { "hnf_cache_miss", 1e7 },
	{ "hns_mc_reqs_local_all", 3e8 }, { "hns_mc_reqs_local_sn", 2.4e8 },
	{ "hns_mc_retries_local", 3e7 }, { "hns_mc_retries_local_sn", 2e7 },
	{ "cmem_rd_data", 1.8e8 }, { "cmem_wr_total_bytes", 1.92e9 },
	{ "rd_bytes_loc", 4e10 }, { "wr_bytes_loc", 1e10 },

	{ "tsc", 2.4e9 }, { "aperf", 2e9 }, { "mperf", 1.6e9 },
	{ "energy-pkg", 95 * 0x1p32 }, { "energy-ram", 12 * 0x1p32 },
	{ NULL },
};

static const struct { const char *name, *parts; } unions[] = {
	{ FP "SCALAR", FP "SCALAR_DOUBLE|" FP "SCALAR_SINGLE" },
	{ FP "4_FLOPS", FP "128B_PACKED_SINGLE|" FP "256B_PACKED_DOUBLE" },
	{ FP "8_FLOPS", FP "256B_PACKED_SINGLE|" FP "512B_PACKED_DOUBLE" },
	{ "FP_FLOPS_RETIRED.ALL", "FP_FLOPS_RETIRED.FP64|FP_FLOPS_RETIRED.FP32" },
};

/* The fields that differ from Intel's event and umask. A table of NULL is any. */
static const struct { const char *pmu, *table, *name, *bits; } formats[] = {
	{ "cpu", NULL, "edge", "config:18" }, { "cpu", NULL, "any", "config:21" },
	{ "cpu", NULL, "cmask", "config:24-31" }, { "cpu", "zen", "event", "config:0-7,32-35" },
	{ "amd_df", NULL, "event", "config:0-7,32-35,59-60" },
	{ "amd_df", "zen4", "event", "config:0-7,32-37" },
	{ "amd_df", "zen4", "umask", "config:8-15,24-27" },
	{ "amd_umc", NULL, "rdwrmask", "config:8-9" },
	{ "armv8", NULL, "event", "config:0-15" }, { "nvidia", NULL, "event", "config:0-31" },
	{ "arm_cmn", NULL, "type", "config:0-15" }, { "arm_cmn", NULL, "eventid", "config:16-26" },
	{ "arm_cmn", NULL, "occupid", "config:27-30" },
};
/* clang-format on */

/* The exact name, or else the first that it starts with. What a list leaves out counts nothing. */
static double rate_in(const struct rate *rates, const char *event)
{
	for (const struct rate *rate = rates; rate->event; rate++)
		if (strcmp(event, rate->event) == 0)
			return rate->rate;
	for (const struct rate *rate = rates; rate->event; rate++)
		if (rates == usual_rates && string_after(event, rate->event))
			return rate->rate;
	return 0;
}

double usual(const char *event)
{
	return rate_in(usual_rates, event);
}

static double rate_of_names(const struct rate *rates, const char *names)
{
	char *copy = xstrdup(names);
	double sum = 0;

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, "|");
		size_t i = 0;

		while (i < ARRAY_SIZE(unions) && strcmp(unions[i].name, name) != 0)
			i++;
		sum += i < ARRAY_SIZE(unions) ? rate_of_names(rates, unions[i].parts)
					      : rate_in(rates, name);
	}
	free(copy);
	return sum;
}

/* Since Lion Cove, Intel has another name for the same events. */
static char *name_of(const char *event)
{
	const char *kind = string_after(event, "FP_ARITH_OPS_RETIRED.");

	return kind ? xasprintf(FP "%s", kind) : xstrdup(event);
}

static void read_table(struct machine *machine)
{
	FILE *file = fopen("tests/fixtures/event-encodings.tsv", "r");
	char line[1024];

	check_that(file, "cannot open the table of encodings");
	while (fgets(line, sizeof(line), file)) {
		char *cells[10], *rest = line;

		for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
			cells[i] = rest ? strsep(&rest, "\t") : line;
		char *terms = cells[6], *pmu = strsep(&terms, "/");

		if (terms)
			*ARRAY_PUSH(machine->events, machine->n_events) = (struct vendor_event){
				xstrdup(cells[0]),
				xstrndup(pmu, strcspn(pmu, "N")),
				name_of(cells[5]),
				xstrndup(terms, strcspn(terms, "/")),
				strtoull(cells[3], NULL, 16),
				string_after(cells[9], "kernel ") != NULL,
			};
	}
	fclose(file);
}

static bool is_on(const struct machine *machine, const struct vendor_event *event, const char *pmu)
{
	const char *number = string_after(pmu, event->pmu);

	if (!number || number[strspn(number, "0123456789")])
		return false;
	/* The table lacks this architectural event for the Ice Lake client alone. */
	if (strcmp(event->name, "LONGEST_LAT_CACHE.REFERENCE") == 0)
		return strcmp(machine->table, "icelake") == 0 ||
		       strcmp(event->table, machine->table) == 0 ||
		       string_after(event->table, "alderlake");
	if (string_after(event->table, "alderlake"))
		return string_after(machine->table, "alderlake") || event->alias;
	return strcmp(event->table, machine->table) == 0 ||
	       (event->alias && strncmp(pmu, "cpu", 3) != 0);
}

static bool is_core(const struct machine *machine, const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE ||
	       (attr->type != PERF_TYPE_SOFTWARE &&
		(string_after(machine->pmus[attr->type], "cpu") ||
		 string_after(machine->pmus[attr->type], "armv8")));
}

static double count_rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	static const char *const generic[PERF_COUNT_HW_MAX] = {
		[PERF_COUNT_HW_CPU_CYCLES] = "CPU_CLK_UNHALTED.THREAD_P",
		[PERF_COUNT_HW_INSTRUCTIONS] = "INST_RETIRED.ANY_P",
		[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "BR_INST_RETIRED.ALL_BRANCHES",
		[PERF_COUNT_HW_BRANCH_MISSES] = "BR_MISP_RETIRED.ALL_BRANCHES",
	};
	const struct machine *machine = context;

	if (attr->type == PERF_TYPE_SOFTWARE)
		return 1000;
	if (attr->type == PERF_TYPE_HARDWARE)
		return rate_in(machine->rates, generic[(uint32_t)attr->config]);
	for (size_t i = 0; i < machine->n_events; i++) {
		const struct vendor_event *event = &machine->events[i];

		if (event->config != attr->config ||
		    !is_on(machine, event, machine->pmus[attr->type]))
			continue;
		for (const struct rate *rate = machine->changed_rates; rate && rate->event; rate++)
			if (strcmp(rate->event, event->name) == 0)
				return rate->rate;
		return rate_of_names(machine->rates, event->name);
	}
	fail_msg("%s has no event %#llx on %s", machine->table, attr->config,
		 machine->pmus[attr->type]);
	return 0;
}

static bool is_topdown(const struct perf_event_attr *attr)
{
	return (attr->config & ~UINT64_C(0x700)) == 0x8000;
}

/* The general counters that a group takes, with those that the watchdog keeps from it. */
static int demand(const struct machine *machine, const struct perf_event_attr *members, size_t n,
		  bool watchdog)
{
	bool amd = string_after(machine->table, "zen");
	bool arm = machine->pmus[MACHINE_CORE_TYPE][0] == 'a';
	int general = 0, cycles = watchdog;

	for (size_t i = 0; i < n; i++) {
		uint64_t code = members[i].config & ~UINT64_C(0x200000);

		if (amd)
			general += (code & 0xff) == 0x03 ? 2 : 1;
		else if (code == (arm ? 0x11 : 0x3c))
			cycles++;
		else if (arm || !(code == 0xc0 || code == 0x300 || code == 0x400 ||
				  is_topdown(&members[i])))
			general++;
	}
	return general + (amd ? cycles : cycles - (cycles > 0));
}

static int refuse(void *context, const struct perf_event_attr *attr, int cpu,
		  const struct perf_event_attr *members, size_t n)
{
	struct machine *machine = context;
	struct perf_event_attr group[64];

	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	if (attr->type != PERF_TYPE_HARDWARE && strcmp(machine->pmus[attr->type], "msr") == 0)
		return machine->refusal;
	machine->n_hardware_opens++;
	if (machine->refusal || !is_core(machine, attr))
		return machine->refusal;
	if (is_topdown(attr) && (!n || members->config != 0x400))
		return -EINVAL;
	for (size_t i = 0; i <= n; i++)
		group[i] = i < n ? members[i] : *attr;
	return demand(machine, group, n + 1, false) > machine->counters ? -EINVAL : 0;
}

static double running(void *context, const struct perf_event_attr *members, size_t n, int cpu)
{
	const struct machine *machine = context;
	int pinned = cpu == machine->pinned_on_cpu ? machine->pinned : 0;

	if (is_core(machine, members))
		return demand(machine, members, n, machine->watchdog) + pinned <= machine->counters;
	/* AMD's driver opens a group of any size. */
	if (members->type != PERF_TYPE_SOFTWARE &&
	    strcmp(machine->pmus[members->type], "amd_df") == 0)
		return n <= (strcmp(machine->table, "zen4") == 0 ? 16 : 4);
	return 1;
}

int machine_setup(void **state)
{
	struct machine *machine = xzalloc(sizeof(*machine));

	fake_node_setup(state);
	*machine = (struct machine){ *state, .rates = usual_rates, .counters = 8 };
	machine->node->fake->context = machine;
	machine->node->fake->rate = count_rate;
	machine->node->fake->refuse = refuse;
	machine->node->fake->running = running;
	read_table(machine);
	*state = machine;
	return 0;
}

int machine_teardown(void **state)
{
	struct machine *machine = *state;

	*state = machine->node;
	fake_node_teardown(state);
	for (size_t i = 0; i < machine->n_events; i++) {
		free(machine->events[i].table);
		free(machine->events[i].pmu);
		free(machine->events[i].name);
		free(machine->events[i].terms);
	}
	for (size_t i = 0; i < MACHINE_MAX_PMUS; i++)
		free(machine->pmus[i]);
	free(machine->events);
	free(machine);
	return 0;
}

void machine_identify(struct machine *machine, const char *table, const char *vendor, int family,
		      int model)
{
	char *text =
		vendor ? xasprintf("processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\n"
				   "model\t\t: %d\nmodel name\t: 7\n\nmodel\t: 0\n",
				   vendor, family, model)
		       : xasprintf("processor\t: 0\nCPU implementer\t: 0x%x\n"
				   "CPU architecture: 8\nCPU variant\t: 0x%x\n"
				   "CPU part\t: 0x%03x\nCPU revision\t: %d\n\n",
				   family, machine->revision >> 4, model, machine->revision & 0xf);

	machine->table = table;
	fake_host_set(machine->node->fake, text, "/proc/cpuinfo");
	free(text);
}

void machine_add_cpus(struct machine *machine, int n, int sockets, int threads)
{
	for (int cpu = 0; cpu < n; cpu++) {
		int first = cpu / threads * threads, socket = cpu * sockets / n;
		char *siblings = xasprintf("%d-%d\n", first, first + threads - 1);

		fake_host_add_cpu(machine->node->fake, cpu, socket, socket, siblings);
		free(siblings);
	}
}

static void add_alias(struct fake_host *fake, const char *pmu, const struct vendor_event *event)
{
	bool slots = strcmp(event->name, "TOPDOWN.SLOTS") == 0;
	bool energy = strcmp(pmu, "power") == 0;

	if (event->alias || slots)
		fake_host_set(fake, event->terms, PMU_DIR "/%s/events/%s", pmu,
			      slots ? "slots" : event->name);
	if (event->alias && (energy || string_after(pmu, "uncore"))) {
		fake_host_set(fake, energy ? "2.3283064365386962890625e-10" : "6.103515625e-5",
			      PMU_DIR "/%s/events/%s.scale", pmu, event->name);
		fake_host_set(fake, energy ? "Joules" : "MiB", PMU_DIR "/%s/events/%s.unit", pmu,
			      event->name);
	}
}

void machine_add_pmu(struct machine *machine, const char *name, const char *mask)
{
	struct fake_host *fake = machine->node->fake;
	bool core = string_after(name, "cpu") || string_after(name, "armv8");
	uint32_t type = core && !machine->pmus[MACHINE_CORE_TYPE] ? MACHINE_CORE_TYPE : 8;

	while (machine->pmus[type])
		type++;
	machine->pmus[type] = xstrdup(name);
	fake_host_add_pmu(fake, name, type, !mask ? NULL : core ? "cpus" : "cpumask", mask);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (string_after(name, formats[i].pmu) &&
		    (!formats[i].table || string_after(machine->table, formats[i].table)))
			fake_host_set(fake, formats[i].bits, PMU_DIR "/%s/format/%s", name,
				      formats[i].name);
	for (size_t i = 0; i < machine->n_events; i++)
		if (is_on(machine, &machine->events[i], name))
			add_alias(fake, name, &machine->events[i]);
}

void machine_x86(struct machine *machine, const char *table, int family, int model, int n_cpus,
		 int threads)
{
	machine_identify(machine, table, family == 6 ? "GenuineIntel" : "AuthenticAMD", family,
			 model);
	machine_add_cpus(machine, n_cpus, 1, threads);
	machine_add_pmu(machine, "cpu", NULL);
	machine_add_pmu(machine, "msr", NULL);
	machine_add_pmu(machine, "power", "0");
}

void machine_set_watchdog(struct machine *machine, bool on)
{
	machine->watchdog = on;
	fake_host_set(machine->node->fake, on ? "1\n" : "0\n", "/proc/sys/kernel/nmi_watchdog");
}

const char *machine_missing(struct machine *machine, const char *metric, enum reason reason)
{
	struct result result = fake_node_result(machine->node, metric, "node", "node");

	check_that(result.reason == reason, "%s is '%s', not %s", metric,
		   reason_name(result.reason), reason_name(reason));
	return result.detail;
}
