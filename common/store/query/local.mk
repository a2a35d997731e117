libcommon_a_SOURCES += \
	common/store/query/aggregate.c common/store/query/aggregate.h \
	common/store/query/extremes.c common/store/query/extremes.h \
	common/store/query/history.c common/store/query/history.h \
	common/store/query/history_buckets.c common/store/query/history_buckets.h \
	common/store/query/node_history.c common/store/query/node_history.h \
	common/store/query/process_history.c common/store/query/process_history.h \
	common/store/query/history_request.c common/store/query/history_request.h \
	common/store/query/history_series.c common/store/query/history_series.h \
	common/store/query/job_history.c common/store/query/job_history.h

unit_tests += tests/unit/history_extremes_test
tests_unit_history_extremes_test_SOURCES = tests/unit/history_extremes_test.c $(store_world)
