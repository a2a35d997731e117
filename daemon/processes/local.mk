libdaemon_a_SOURCES += \
	daemon/processes/census.c daemon/processes/census.h \
	daemon/processes/guarded_reader.c daemon/processes/guarded_reader.h \
	daemon/processes/namer.c daemon/processes/namer.h \
	daemon/processes/watcher.c daemon/processes/watcher.h

unit_tests += tests/unit/processes_test tests/unit/process_store_test
tests_unit_process_store_test_SOURCES = tests/unit/process_store_test.c $(store_world)
fuzz_targets += tests/fuzz/processes_fuzz
tests_fuzz_processes_fuzz_LDADD = $(CLIENT_LIBS)
