libcommon_a_SOURCES += \
	common/source/cpu_topology.c common/source/cpu_topology.h \
	common/source/kinds.c common/source/kinds.h \
	common/source/meter.c common/source/meter.h \
	common/source/scan.c common/source/scan.h \
	common/source/scanner.c common/source/scanner.h \
	common/source/settings.h \
	common/source/source.h

unit_tests += tests/unit/event_test
fuzz_targets += tests/fuzz/event_fuzz tests/fuzz/system_fuzz
unit_tests += tests/unit/source_test
unit_tests += tests/unit/partial_history_test
tests_unit_partial_history_test_SOURCES = tests/unit/partial_history_test.c $(store_world)

include common/source/cpu/local.mk
include common/source/event/local.mk
include common/source/gpu/local.mk
include common/source/node/local.mk
include common/source/perf/local.mk
include common/source/task/local.mk
