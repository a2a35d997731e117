libcommon_a_SOURCES += \
	common/source/cpu/counters.c common/source/cpu/counters.h \
	common/source/cpu/cpu.c \
	common/source/cpu/cpu_id.c common/source/cpu/cpu_id.h \
	common/source/cpu/family.c common/source/cpu/family.h \
	common/source/cpu/family_file.c common/source/cpu/family_file.h \
	common/source/cpu/formulas.c common/source/cpu/formulas.h \
	common/source/cpu/group_probe.c common/source/cpu/group_probe.h \
	common/source/cpu/hardware_groups.c common/source/cpu/hardware_groups.h \
	common/source/cpu/packing.c common/source/cpu/packing.h \
	common/source/cpu/probe_work.c common/source/cpu/probe_work.h

unit_tests += tests/unit/cpu_family_test tests/unit/cpu_files_test tests/unit/cpu_hybrid_test \
	tests/unit/cpu_schedule_test tests/unit/cpu_uncounted_test tests/unit/cpu_uncore_test
cpu_machine = tests/unit/cpu_machine.c tests/unit/cpu_machine.h
tests_unit_cpu_family_test_SOURCES = tests/unit/cpu_family_test.c $(cpu_machine)
tests_unit_cpu_files_test_SOURCES = tests/unit/cpu_files_test.c $(cpu_machine)
tests_unit_cpu_hybrid_test_SOURCES = tests/unit/cpu_hybrid_test.c $(cpu_machine)
tests_unit_cpu_schedule_test_SOURCES = tests/unit/cpu_schedule_test.c $(cpu_machine)
tests_unit_cpu_uncore_test_SOURCES = tests/unit/cpu_uncore_test.c $(cpu_machine)
tests_unit_cpu_uncounted_test_SOURCES = tests/unit/cpu_uncounted_test.c $(cpu_machine)
fuzz_targets += tests/fuzz/cpu_family_fuzz
unit_tests += tests/unit/family_reload_test
