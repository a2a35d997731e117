/* Events as users spell them: each spelling, hybrid CPUs, mistakes, and libpfm4's known faults. */
#include "source/event/definitions.h"
#include "source/event/event.h"
#include "source/event/pfm.h"
#include "source/event/pfm_faults.h"
#include "tests/support/check.h"
#include "tests/support/fake_host.h"

#include <inttypes.h>
#include <stdio.h>

#define IMC_TYPE 20
#define POWER_TYPE 30

struct fixture {
	struct fake_host *fake;
	struct pmu_list pmus;
	struct event_list list;
};

static int setup(void **state)
{
	struct fixture *f = xzalloc(sizeof(*f));

	f->fake = fake_host_new();
	*state = f;
	return 0;
}

static int teardown(void **state)
{
	struct fixture *f = *state;

	free(f->list.events);
	pmu_list_free(&f->pmus);
	fake_host_free(f->fake);
	free(f);
	return 0;
}

static int try_encode(struct fixture *f, const char *spec, struct error *err)
{
	free(f->list.events);
	pmu_list_refresh(&f->pmus, &f->fake->host);
	return event_encode(&f->pmus, spec, &f->list, err);
}

/* The first of the n events that it must give. */
static struct event encode(struct fixture *f, const char *spec, size_t n)
{
	struct error err;

	assert_ok(try_encode(f, spec, &err));
	check_that(f->list.n == n && f->list.events, "%s gives %zu events", spec, f->list.n);
	return f->list.events[0];
}

static void assert_code(struct fixture *f, const char *spec, uint32_t type, uint64_t config)
{
	struct event event = encode(f, spec, 1);

	check_that(event.type == type && event.config[0] == config,
		   "%s has type %u and config %#" PRIx64, spec, event.type, event.config[0]);
}

static void assert_refused(struct fixture *f, const char *spec, int status, const char *words)
{
	struct error err = { 0 };

	check_that(try_encode(f, spec, &err) == status, "%s: %s", spec, err.text);
	assert_contains(err.text, words);
	assert_int_equal(err.code != NULL, status == -EINVAL);
	assert_null(f->list.events);
}

static void add_server(struct fake_host *fake)
{
	static const char *const boxes[] = { "uncore_imc_0", "uncore_imc_1",
					     "uncore_imc_free_running_0" };

	fake_host_add_pmu(fake, "cpu", PERF_TYPE_RAW, NULL, NULL);
	fake_host_set(fake, "config:0-7,32-35\n", PMU_DIR "/cpu/format/event");
	fake_host_set(fake, "config:18\n", PMU_DIR "/cpu/format/edge");
	fake_host_set(fake, "config1:0-15\n", PMU_DIR "/cpu/format/ldlat");
	fake_host_set(fake, "event=0xcd,umask=0x1,ldlat=3\n", PMU_DIR "/cpu/events/mem-loads");
	fake_host_set(fake, "event=0xcd,ldlat=?\n", PMU_DIR "/cpu/events/slow-loads");
	for (uint32_t i = 0; i < ARRAY_SIZE(boxes); i++) {
		fake_host_add_pmu(fake, boxes[i], IMC_TYPE + i, "cpumask", "0");
		fake_host_set(fake, "event=4,umask=3\n", PMU_DIR "/%s/events/reads", boxes[i]);
		fake_host_set(fake, "6.103515625e-5\n", PMU_DIR "/%s/events/reads.scale", boxes[i]);
		fake_host_set(fake, "MiB\n", PMU_DIR "/%s/events/reads.unit", boxes[i]);
	}
}

static void add_power(struct fake_host *fake)
{
	fake_host_add_pmu(fake, "power", POWER_TYPE, "cpumask", "0");
	fake_host_set(fake, "event=0x02\n", PMU_DIR "/power/events/energy-pkg");
	fake_host_set(fake, "2.3283064365386962890625e-10\n",
		      PMU_DIR "/power/events/energy-pkg.scale");
	fake_host_set(fake, "Joules\n", PMU_DIR "/power/events/energy-pkg.unit");
}

/* Each build of libpfm4 has the tables of its own architecture only. */
static void need_x86_tables(void)
{
#ifndef __x86_64__
	skip();
#endif
}

static void perf_names_and_raw_codes(void **state)
{
	struct fixture *f = *state;

	add_server(f->fake);
	assert_code(f, "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	assert_true(event_is_software(f->list.events));
	assert_code(f, " Instructions\r\n", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	assert_false(event_is_software(f->list.events));
	assert_code(f, "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000);
	assert_code(f, "r412E", PERF_TYPE_RAW, 0x412e);
	assert_code(f, "r0x1000001a0", PERF_TYPE_RAW, 0x1000001a0);
	assert_string_equal(f->list.events->pmu->name, "cpu");
}

static void terms_fill_split_fields_low_bits_first(void **state)
{
	struct fixture *f = *state;

	add_server(f->fake);
	assert_code(f, "cpu/event=0x1a0,umask=0x1e/", PERF_TYPE_RAW, 0x100001ea0);
	assert_code(f, "cpu/event=60, edge, name=mine/", PERF_TYPE_RAW, 0x4003c);
	assert_code(f, "cpu/config=0x1234/", PERF_TYPE_RAW, 0x1234);
	assert_refused(f, "cpu/event=0x1000/", -EINVAL, "does not fit its 12 bits");
}

static void aliases_expand_and_may_be_amended(void **state)
{
	struct fixture *f = *state;

	add_server(f->fake);
	assert_code(f, "mem-loads", PERF_TYPE_RAW, 0x1cd);
	assert_int_equal(encode(f, "cpu/mem-loads/", 1).config[1], 3);
	assert_int_equal(encode(f, "cpu/mem-loads,ldlat=64/", 1).config[1], 64);
	assert_int_equal(encode(f, "cpu/slow-loads,ldlat=9/", 1).config[1], 9);
	assert_refused(f, "cpu/slow-loads/", -EINVAL, "needs a value for 'ldlat'");
	assert_int_equal(encode(f, "cpu/ldlat=64,mem-loads/", 1).config[1], 64);
	fake_host_set(f->fake, "event=1,umask=?,ldlat=?\n", PMU_DIR "/cpu/events/watch");
	assert_refused(f, "cpu/watch,ldlat=9/", -EINVAL, "needs a value for 'umask'");
	assert_code(f, "cpu/umask=2,watch,ldlat=9/", PERF_TYPE_RAW, 0x201);
}

static void a_family_is_each_box_in_base_units(void **state)
{
	struct fixture *f = *state;

	add_server(f->fake);
	add_power(f->fake);
	struct event reads = encode(f, "uncore_imc/reads/", 2);

	assert_int_equal(reads.config[0], 0x304);
	assert_int_equal(f->list.events[1].type, IMC_TYPE + 1);
	assert_near(reads.scale, 64, 1e-12);
	assert_string_equal(reads.unit, "B/s");
	assert_code(f, "uncore_imc_1/reads/", IMC_TYPE + 1, 0x304);
	assert_near(encode(f, "power/energy-pkg/", 1).scale, 0x1p-32, 1e-12);
	assert_string_equal(f->list.events->unit, "W");
}

static void a_reading_of_the_moment_is_not_taken_for_a_count(void **state)
{
	struct fixture *f = *state;

	add_server(f->fake);
	fake_host_set(f->fake, "event=4\n", PMU_DIR "/cpu/events/clock");
	assert_code(f, "cpu/clock/", PERF_TYPE_RAW, 4);
	fake_host_set(f->fake, "MHz\n", PMU_DIR "/cpu/events/clock.unit");
	assert_refused(f, "cpu/clock/", -EINVAL, "is no count");
}

static void modifiers_pick_user_or_kernel_code(void **state)
{
	static const char *const user_only[] = { "cycles:u", "r3c:u", "cpu/event=1/u",
						 "cpu/event=1/:u", "perf::cycles:u" };
	struct fixture *f = *state;

	add_server(f->fake);
	for (size_t i = 0; i < ARRAY_SIZE(user_only); i++) {
		struct event event = encode(f, user_only[i], 1);

		assert_true(event.exclude_kernel && !event.exclude_user);
	}
	assert_true(encode(f, "cycles:k", 1).exclude_user);
	assert_false(encode(f, "cycles:u:k", 1).exclude_user);
	assert_false(f->list.events->exclude_kernel);
	assert_refused(f, "cycles:ux", -EINVAL, "unknown modifier 'ux'");
	assert_refused(f, "uncore_imc/reads/u", -EINVAL, "cannot tell user from kernel");
}

static void hybrid_cpus_get_an_event_for_each_core_type_that_has_it(void **state)
{
	struct fixture *f = *state;

	fake_host_add_pmu(f->fake, "cpu_atom", 8, "cpus", "8-15");
	fake_host_add_pmu(f->fake, "cpu_core", PERF_TYPE_RAW, "cpus", "0-7");
	fake_host_set(f->fake, "event=0xc2\n", PMU_DIR "/cpu_atom/events/topdown-retiring");
	fake_host_set(f->fake, "umask=0x80\n", PMU_DIR "/cpu_core/events/topdown-retiring");
	fake_host_set(f->fake, "umask=0x4\n", PMU_DIR "/cpu_core/events/slots");

	assert_int_equal(encode(f, "instructions", 2).config[0], 0x800000001);
	assert_int_equal(f->list.events[1].config[0], 0x400000001);
	assert_int_equal(encode(f, "LLC-loads", 2).config[0], 0x800000002);
	assert_int_equal(encode(f, "topdown-retiring", 2).config[0], 0xc2);
	assert_int_equal(f->list.events[1].config[0], 0x8000);
	assert_string_equal(encode(f, "slots", 1).pmu->name, "cpu_core");
	assert_string_equal(encode(f, "r1c7", 1).pmu->name, "cpu_core");
	assert_code(f, "cpu_atom/event=0x71/", 8, 0x71);
	assert_refused(f, "cpu/event=1/", -ENOENT, "cpu_core or cpu_atom");
}

static void a_core_type_takes_names_that_sysfs_lacks(void **state)
{
	struct fixture *f = *state;

	fake_host_add_pmu(f->fake, "cpu_atom", 8, "cpus", "8-15");
	fake_host_add_pmu(f->fake, "cpu_core", PERF_TYPE_RAW, "cpus", "0-7");
	assert_code(f, "cpu_atom/cycles/u", PERF_TYPE_HARDWARE, 0x800000000);
	assert_code(f, "cpu_core/LLC-load-misses,name=a/", PERF_TYPE_HW_CACHE, 0x400010002);
	assert_code(f, "cpu_atom/r1a/", 8, 0x1a);
	assert_int_equal(encode(f, "cycles/config=1/", 2).config[0], 0x800000001);
	assert_int_equal(encode(f, "cpu_*/r1a/", 2).type, 8);

	need_x86_tables();
	assert_code(f, "cpu_core/skl::longest_lat_cache.miss/", PERF_TYPE_RAW, 0x412e);
	assert_refused(f, "cpu_atom/skl::longest_lat_cache.miss/", -ENOENT, "for another PMU");
}

static void boxes_are_named_as_perf_names_them(void **state)
{
	static const char *const both[] = { "imc/reads/", "uncore_imc_[01]/READS/",
					    "imc_?/event=reads/" };
	struct fixture *f = *state;

	add_server(f->fake);
	add_power(f->fake);
	for (size_t i = 0; i < ARRAY_SIZE(both); i++)
		assert_near(encode(f, both[i], 2).scale, 64, 1e-12);
	assert_code(f, "energy-pkg", POWER_TYPE, 2);
	assert_string_equal(f->list.events->unit, "W");
	assert_int_equal(encode(f, "reads/umask=1/", 3).config[0], 0x104);
	fake_host_set(f->fake, "event=0xff\n", PMU_DIR "/uncore_imc_free_running_0/events/reads");
	assert_refused(f, "reads", -EINVAL, "not alike");
	assert_refused(f, "uncore_imc*/reads/", -EINVAL, "not alike");
}

static void a_vendors_name_takes_perfs_terms_and_modifiers(void **state)
{
	struct fixture *f = *state;

	need_x86_tables();
	add_server(f->fake);
	assert_code(f, "skl::longest_lat_cache.miss/edge,period=9/u", PERF_TYPE_RAW, 0x4412e);
	assert_true(f->list.events->exclude_kernel);
	assert_true(encode(f, "skl::longest_lat_cache.miss:kpp", 1).exclude_user);
	assert_false(encode(f, "{skl::longest_lat_cache.miss:k}:u", 1).exclude_user);
	assert_false(f->list.events->exclude_kernel);
	/* What libpfm4 takes keeps its meaning: these are a unit mask and a modifier of its own. */
	assert_code(f, "hsw::L2_LINES_IN:S", PERF_TYPE_RAW, 0x2f1);
	assert_true(encode(f, "L1-dcache-loads:u=1:k=0", 1).exclude_kernel);
}

static void what_hwtally_never_counts_is_refused_with_the_reason(void **state)
{
	static const char *const cases[][2] = {
		{ "sched:sched_switch", "does not trace" },
		{ "syscalls:sys_enter_*:u", "does not trace" },
		{ "sched:sched_switch/name=a/", "does not trace" },
		{ "2:300", "does not trace" },
		{ "mem:0x1000/8:w", "is a breakpoint" },
		{ "intel_pt//u", "PMU for tracing" },
		{ "duration_time", "time.wall" },
		{ "dummy:u", "counts nothing" },
		{ "cycles:G", "counts both" },
		{ "{cycles}:H", "counts both" },
		{ "cycles:h", "hypervisor" },
		{ "cycles:I", "idle" },
		{ "cycles:D", "turns" },
		{ "cycles:e", "turns" },
		{ "cycles:R", "samples" },
		{ "cycles/freq=99/", "perf record" },
		{ "cpu/event=1,call-graph=dwarf/", "perf record" },
		{ "cycles/cpu=0/", "--scope" },
	};
	struct fixture *f = *state;

	add_server(f->fake);
	fake_host_add_pmu(f->fake, "intel_pt", 9, NULL, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(f, cases[i][0], -EINVAL, cases[i][1]);
}

static void assert_definitions(struct definitions *events, const char *expected)
{
	struct text found = { 0 };

	for (size_t i = 0; i < events->n; i++)
		text_printf(&found, "%s%s=%s", i ? " " : "", events->items[i].name,
			    events->items[i].text);
	assert_string_equal(found.data, expected);
	text_free(&found);
	definitions_free(events);
}

static void a_list_gives_named_events(void **state)
{
	static const char *const cases[][2] = {
		{ "cs, a = cs,cs,cs:u", "cs=cs a=cs cs_2=cs cs_u=cs:u" },
		{ "p/a=1,name='x,y'/u,b=q/name=c/", "x_y=p/a=1,name='x,y'/u b=q/name=c/" },
		{ "g{a,p/b,c/}:u,g{a}", "a=group1{a}:u p_b_c=group1{p/b,c/}:u a_2=group2{a}" },
		{ "m={a,n=b,c/name=d/}", "m.a=m{a} m.n=m{b} m.d=m{c/name=d/}" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct definitions events = { 0 };

		assert_ok(event_definitions_add(&events, cases[i][0], &err));
		assert_definitions(&events, cases[i][1]);
	}
}

static void a_line_with_several_events_is_their_prefix(void **state)
{
	static const char *const lines[][2] = {
		{ "one", "a/name=b/" }, { "m", "{a,b},{a,c}" }, { "l", "a,b" }, { "own", "g{a}" }
	};
	struct definitions events = { 0 };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		*ARRAY_PUSH(events.items, events.n) =
			(struct definition){ .name = xstrdup(lines[i][0]),
					     .text = xstrdup(lines[i][1]),
					     .origin = xstrdup("file:1") };
	assert_ok(event_definitions_expand(&events, &err));
	assert_definitions(&events, "one=a/name=b/ m.a=m{a} m.b=m{b} m.a_2=m2{a} m.c=m2{c} "
				    "l.a=a l.b=b own=g{a}");
}

static void mistakes_name_their_cause(void **state)
{
	struct fixture *f = *state;
	char *endless = xasprintf("%0600d", 1);

	add_server(f->fake);
	add_power(f->fake);
	assert_refused(f, " ", -EINVAL, "1 to 512 characters");
	assert_refused(f, endless, -EINVAL, "1 to 512 characters");
	assert_refused(f, "page-fault", -EINVAL, "did you mean 'page-faults'?");
	assert_refused(f, "cycles,instructions", -EINVAL, "is a list");
	assert_refused(f, "cycles,cpu/event=1/", -EINVAL, "is a list");
	assert_refused(f, "cpu/event=1/,cycles", -EINVAL, "is a list");
	assert_refused(f, "r12345678123456781", -EINVAL, "16 hex digits");
	assert_refused(f, "cpu/event=1", -EINVAL, "is not PMU/ALIAS/");
	assert_refused(f, "cpu//", -EINVAL, "names no event");
	assert_refused(f, "cpu/evnt=1/", -EINVAL, "did you mean 'event'?");
	assert_refused(f, "cpu/mem-load/", -EINVAL, "did you mean 'mem-loads'?");
	assert_refused(f, "page-fault/name=a/", -ENOENT, "did you mean 'page-faults'?");
	assert_refused(f, "cycles/edge/", -EINVAL, "without a PMU has no term 'edge'");
	assert_refused(f, "{cycles", -EINVAL, "one pair of braces");
	assert_refused(f, "{cycles,cs}", -EINVAL, "is a list");
	assert_refused(f, "powr/energy-pkg/", -ENOENT, "did you mean 'power'?");
	free(endless);
}

static void libpfm4_encodes_any_cpus_events(void **state)
{
	struct fixture *f = *state;

	need_x86_tables();
	add_server(f->fake);
	assert_code(f, "skl::LONGEST_LAT_CACHE:MISS", PERF_TYPE_RAW, 0x412e);
	assert_false(f->list.events->exclude_user || f->list.events->exclude_kernel);
	assert_code(f, "SKL::longest_lat_cache.miss:c=2", PERF_TYPE_RAW, 0x200412e);
	assert_int_equal(encode(f, "skl::OFFCORE_RESPONSE_0:DMND_DATA_RD", 1).config[1], 0x10001);
	assert_true(encode(f, "knc::INSTRUCTIONS_EXECUTED", 1).foreign);
	assert_false(encode(f, "perf::cycles", 1).foreign);
	assert_null(getenv("LIBPFM_FORCE_PMU"));
}

static void libpfm4_mistakes_name_their_cause(void **state)
{
	struct fixture *f = *state;

	need_x86_tables();
	assert_refused(f, "skl::LONGEST_LAT_CACH", -EINVAL, "mean 'skl::LONGEST_LAT_CACHE'?");
	assert_refused(f, "skl::L2_RQSTS:RFO_HITS", -EINVAL, "mean 'skl::L2_RQSTS:RFO_HIT'?");
	assert_refused(f, "skylake::L2_RQSTS", -EINVAL, "no table 'skylake'");
	assert_refused(f, "spr::CPU_CLK_UNHALTED", -EINVAL, "needs a unit mask");
	assert_refused(f, "skl::INST_RETIRED:u=0:k=0", -EINVAL, "both user and kernel");
	assert_refused(f, "skl::INST_RETIRED:mg", -EINVAL, "counts both");
	assert_refused(f, "skl::INST_RETIRED:mh", -EINVAL, "counts both");
	assert_refused(f, "VPU_ELEMENTS_ACTIVE", -ENOENT, "as in knc::VPU_ELEMENTS_ACTIVE");
}

static void uncore_names_never_become_core_events(void **state)
{
	struct fixture *f = *state;

	need_x86_tables();
	fake_host_add_pmu(f->fake, "cpu", PERF_TYPE_RAW, NULL, NULL);
	assert_refused(f, "skx_unc_imc0::UNC_M_CAS_COUNT:RD", -ENOENT, "whose code is 0x304");
	assert_refused(f, "rapl::RAPL_ENERGY_PKG", -ENOENT, "no PMU 'power'");
	add_power(f->fake);
	assert_code(f, "rapl::RAPL_ENERGY_PKG", POWER_TYPE, 2);
	assert_near(f->list.events->scale, 0x1p-32, 1e-12);
}

/* Whichever libpfm4 is installed, an event has the vendor's code. */
static void each_known_fault_is_mended(void **state)
{
	struct fixture *f = *state;
	char line[512], spec[128], code[24];
	size_t n = 0;

	need_x86_tables();
	FILE *file = fopen("tests/fixtures/libpfm4-disagreements.tsv", "r");

	check_that(file && fgets(line, sizeof(line), file), "cannot read the table");
	for (; fgets(line, sizeof(line), file); n++) {
		assert_int_equal(sscanf(line, "%*s %*s %127s 0x%23s", spec, code), 2);
		/* The vendor's 0x100 stands for the fixed counter, which Linux gives to 0xc0. */
		const char *right = strcmp(spec, "spr::INST_RETIRED:ANY") == 0 ? "c0" : code;
		uint64_t config = encode(f, spec, 1).config[0];

		check_that(config == strtoull(code, NULL, 16) ||
				   config == strtoull(right, NULL, 16),
			   "%s is %#llx", spec, (unsigned long long)config);
	}
	fclose(file);
	assert_int_equal(n, 42);
}

static void a_fault_is_known_by_its_name_and_its_code(void **state)
{
	struct fixture *f = *state;
	uint64_t right = 0;

	assert_true(event_fault_find("spr", "topdown", "bad_spec_slots", 0x2040400, &right));
	assert_int_equal(right, 0x20404a4);
	assert_false(event_fault_find("spr", "TOPDOWN", "BAD_SPEC_SLOTS", 0x4a4, &right));
	assert_false(event_fault_find("spr", "TOPDOWN", "SLOTS", 0x400, &right));
	assert_false(event_fault_find("skl", "L2_RQSTS", "RFO_HIT", 0x4224, &right));
	assert_false(event_fault_find("spr", "ARITH", "IDIV_ACTIVE", 0x20008b0, &right));

	need_x86_tables();
	assert_int_equal(encode(f, "spr::topdown.bad_spec_slots:u", 1).config[0], 0x4a4);
	assert_true(f->list.events->exclude_kernel);
	assert_int_equal(encode(f, "spr::INST_RETIRED", 1).config[0], 0xc0);
	assert_int_equal(encode(f, "spr::CPU_CLK_UNHALTED:THREAD", 1).config[0], 0x3c);
	assert_int_equal(encode(f, "skl::UOPS_RETIRED:ALL:c=1:i", 1).config[0], 0x18001c2);
	assert_string_equal(f->list.warning, "");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(perf_names_and_raw_codes),
		TEST(terms_fill_split_fields_low_bits_first),
		TEST(aliases_expand_and_may_be_amended),
		TEST(a_family_is_each_box_in_base_units),
		TEST(a_reading_of_the_moment_is_not_taken_for_a_count),
		TEST(modifiers_pick_user_or_kernel_code),
		TEST(hybrid_cpus_get_an_event_for_each_core_type_that_has_it),
		TEST(a_core_type_takes_names_that_sysfs_lacks),
		TEST(boxes_are_named_as_perf_names_them),
		TEST(a_vendors_name_takes_perfs_terms_and_modifiers),
		TEST(what_hwtally_never_counts_is_refused_with_the_reason),
		TEST(a_list_gives_named_events),
		TEST(a_line_with_several_events_is_their_prefix),
		TEST(mistakes_name_their_cause),
		TEST(libpfm4_encodes_any_cpus_events),
		TEST(libpfm4_mistakes_name_their_cause),
		TEST(uncore_names_never_become_core_events),
		TEST(each_known_fault_is_mended),
		TEST(a_fault_is_known_by_its_name_and_its_code),
	};

	setenv("LIBPFM_FORCE_PMU", "knc", 1); /* as a PAPI user may have it; it must not matter */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
