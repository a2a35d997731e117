AM_CPPFLAGS += $(SNAPPY_CFLAGS)

libclient_a_SOURCES += \
	client/push/checkpoint.c client/push/checkpoint.h \
	client/push/push.c \
	client/push/remote.c client/push/remote.h \
	client/push/write_batch.c client/push/write_batch.h
man_pages += man/hwtally-push.1
EXTRA_DIST += examples/cluster

unit_tests += tests/unit/exposition_test tests/unit/push_test
tests_unit_exposition_test_SOURCES = tests/unit/exposition_test.c $(store_world)
tests_unit_push_test_SOURCES = tests/unit/push_test.c $(store_world)
tests_unit_push_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/push_fuzz
tests_fuzz_push_fuzz_LDADD = $(CLIENT_LIBS)

check_PROGRAMS += tests/tools/simulated_node
tests_tools_simulated_node_SOURCES = tests/tools/simulated_node.c $(cpu_machine)
bench-programs: tests/tools/simulated_node
