libcommon_a_SOURCES += \
	common/source/perf/tracing.h \
	common/source/perf/diagnose.c common/source/perf/diagnose.h \
	common/source/perf/group.c common/source/perf/group.h \
	common/source/perf/pmu.c common/source/perf/pmu.h \
	common/source/perf/source.c common/source/perf/source.h \
	common/source/perf/spec.c common/source/perf/spec.h \
	common/source/perf/turns.c common/source/perf/turns.h

unit_tests += tests/unit/turns_test tests/unit/turns_thread_test
tests_unit_turns_test_SOURCES = tests/unit/turns_test.c tests/unit/cpu_machine.c tests/unit/cpu_machine.h
