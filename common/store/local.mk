libcommon_a_SOURCES += \
	common/store/batch.c common/store/batch.h \
	common/store/chunk.c common/store/chunk.h \
	common/store/cursor.c common/store/cursor.h \
	common/store/database.c common/store/database.h \
	common/store/job_queue.c common/store/job_queue.h \
	common/store/job_records.c common/store/job_records.h \
	common/store/job_table.c common/store/job_table.h \
	common/store/minute_extremes.c common/store/minute_extremes.h \
	common/store/process_table.c common/store/process_table.h \
	common/store/record.c common/store/record.h \
	common/store/wal.c common/store/wal.h

unit_tests += tests/unit/chunk_test tests/unit/history_test tests/unit/store_open_test \
	tests/unit/store_crash_test tests/unit/store_fault_test tests/unit/store_long_test \
	tests/unit/store_recorder_test tests/unit/store_test tests/unit/store_wal_test \
	tests/unit/store_migration_test
store_world = tests/unit/store_world.c tests/unit/store_world.h
store_disk = tests/unit/store_disk.c tests/unit/store_disk.h $(store_world)
tests_unit_history_test_SOURCES = tests/unit/history_test.c $(store_world)
tests_unit_store_crash_test_SOURCES = tests/unit/store_crash_test.c $(store_disk)
tests_unit_store_migration_test_SOURCES = tests/unit/store_migration_test.c $(store_disk)
tests_unit_store_long_test_SOURCES = tests/unit/store_long_test.c $(store_disk)
tests_unit_store_recorder_test_SOURCES = tests/unit/store_recorder_test.c $(store_disk)
tests_unit_store_recorder_test_LDADD = libreader.a $(LDADD)
tests_unit_store_fault_test_SOURCES = tests/unit/store_fault_test.c $(store_disk)
tests_unit_store_open_test_SOURCES = tests/unit/store_open_test.c $(store_world)
tests_unit_store_test_SOURCES = tests/unit/store_test.c $(store_world)
tests_unit_store_wal_test_SOURCES = tests/unit/store_wal_test.c $(store_disk)
if HAVE_CMOCKA
check_PROGRAMS += tests/tools/wide_history
endif
tests_tools_wide_history_SOURCES = tests/tools/wide_history.c $(store_world)
fuzz_targets += tests/fuzz/chunk_fuzz tests/fuzz/history_request_fuzz

include common/store/export/local.mk
include common/store/query/local.mk
include common/store/write/local.mk
