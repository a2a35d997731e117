EXTRA_DIST += tests/cli tests/dist tests/fixtures tests/fuzz/corpus tests/slow

check_LIBRARIES += libsupport.a
libsupport_a_SOURCES = \
	tests/support/check.h \
	tests/support/fake_host.c tests/support/fake_host.h \
	tests/support/fake_node.c tests/support/fake_node.h \
	tests/support/scratch.h \
	tests/support/snapshot.h \
	tests/support/fuzz.h

# What a program links to unless it says otherwise, which only tests do not.
LDADD = libsupport.a libdaemon.a $(COMMON_LIBS) $(CMOCKA_LIBS)

unit_tests += tests/unit/base_test tests/unit/model_test tests/unit/reconcile_test
unit_tests += tests/unit/prom_counters_test tests/unit/wrap_test
tests_unit_wrap_test_SOURCES = tests/unit/wrap_test.c tests/unit/jobs_world.c
fuzz_targets += tests/fuzz/config_fuzz tests/fuzz/formula_fuzz tests/fuzz/layout_fuzz \
	tests/fuzz/value_fuzz

check_PROGRAMS += tests/tools/workload
tests_tools_workload_LDADD =
EXTRA_DIST += tests/tools/check_openapi.py

if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS = $(unit_tests)
# Tests find their fixtures from the top of the source tree.
LOG_COMPILER = sh -c 'program=$$PWD/$$0 && cd "$(abs_srcdir)" && exec "$$program"'
endif
if FUZZ
check_PROGRAMS += $(fuzz_targets)
$(fuzz_targets): private LDFLAGS += -Wc,-fsanitize=fuzzer
endif

# Not "all", which runs a second make that would race with this one.
test-tools: all-am $(filter-out $(unit_tests) $(fuzz_targets),$(check_PROGRAMS))
test-programs: test-tools $(check_PROGRAMS)
.PHONY: test-programs test-tools

installcheck-local:
	$(srcdir)/tests/dist/installcheck $(sbindir)/hwtallyd $(bindir)/hwtally

include tests/rig/local.mk
