libcommon_a_SOURCES += \
	common/source/cpu_topology.c common/source/cpu_topology.h \
	common/source/event.c common/source/event.h \
	common/source/event_faults.c common/source/event_faults.h \
	common/source/event_pfm.c common/source/event_pfm.h \
	common/source/kinds.c common/source/kinds.h \
	common/source/linux.c \
	common/source/meter.c common/source/meter.h \
	common/source/perf_diagnose.c common/source/perf_diagnose.h \
	common/source/perf_group.c common/source/perf_group.h \
	common/source/perf_source.c common/source/perf_source.h \
	common/source/perf_spec.c common/source/perf_spec.h \
	common/source/pfm_library.c common/source/pfm_library.h \
	common/source/pmu.c common/source/pmu.h \
	common/source/pmu_quirks.c common/source/pmu_quirks.h \
	common/source/procfs.c common/source/procfs.h \
	common/source/scan.c common/source/scan.h \
	common/source/scanner.c common/source/scanner.h \
	common/source/settings.c common/source/settings.h \
	common/source/source.h \
	common/source/user_events.c

unit_tests += tests/unit/event_test
fuzz_targets += tests/fuzz/event_fuzz tests/fuzz/system_fuzz
unit_tests += tests/unit/source_test
unit_tests += tests/unit/partial_history_test
tests_unit_partial_history_test_SOURCES = tests/unit/partial_history_test.c $(store_world)

include common/source/cpu/local.mk
include common/source/gpu/local.mk
include common/source/task/local.mk
