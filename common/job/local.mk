libcommon_a_SOURCES += \
	common/job/evaluator.c common/job/evaluator.h \
	common/job/filter.c common/job/filter.h \
	common/job/findings.c common/job/findings.h \
	common/job/gpu_follower.c common/job/gpu_follower.h \
	common/job/gpus.c common/job/gpus.h \
	common/job/process_list.c common/job/process_list.h \
	common/job/process_report.c common/job/process_report.h \
	common/job/record.c common/job/record.h \
	common/job/report_reader.c common/job/report_reader.h \
	common/job/usage.c common/job/usage.h

unit_tests += tests/unit/job_gpus_test
tests_unit_job_gpus_test_LDADD = $(CLIENT_LIBS) $(LDADD)
